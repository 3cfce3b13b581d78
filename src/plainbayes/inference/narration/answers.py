"""The steps from a posterior to one answer."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeGuard

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    exactly,
    infix,
    number,
    words,
)
from plainbayes.display.meanings import SIGNS
from plainbayes.display.statements import Claim, FormulaTable, equal, matrix, side_by_side
from plainbayes.distributions import (
    Bernoulli,
    Beta,
    Categorical,
    Distribution,
    Gamma,
    Mixture,
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    Pmf,
)
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.parametric.notation import product, root, squared
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Expression, Total, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.inference.narration import identities
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import can_be_evaluated, is_opaque
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    averaged_over,
    by_member,
    cells,
    definition,
    density,
    figure,
    given,
    line,
    names,
    one,
    symbols,
)
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.narration.writer import family
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics import Array, Numbers

# The parameter that a closed form averages over, where it is not a chance.
_AVERAGED = {
    "Normal": "mean",
    "Poisson": "rate",
    "Exponential": "rate",
    "Categorical": "list of chances",
}
# How the second side of a comparison must lie to the first, once a "less" is turned round.
_RELATIONS: dict[Callable[..., Array], str] = {
    np.greater: "<",
    np.less: "<",
    np.greater_equal: "≥",
    np.less_equal: "≥",
    np.equal: "=",
    np.not_equal: "≠",
}
_LONGEST_SHOWN, _LONGEST_EVENT = 100, 20
_ROUNDING, _MOST_ENTRIES, _MOST_STATES = 1e-12, 25, 5


def _has_moments(marginal: Distribution) -> bool:
    return marginal.labels is None and marginal.is_proper and not marginal.event_shape


def _few_values(marginal: Distribution) -> list[tuple[Hashable, float]]:
    """The values and their chances, for a short table or for yes or no; else nothing."""
    if isinstance(marginal, Categorical) and not marginal.shape:
        return [*enumerate(marginal.probs)] if len(marginal.probs) <= MOST_NAMED else []
    if isinstance(marginal, Pmf):
        return [x for x in marginal.items() if x[1] > 0] * int(
            np.count_nonzero(marginal.probs) <= MOST_NAMED
        )
    is_single = marginal.is_integer_valued and not (marginal.shape or marginal.event_shape)
    if is_single and marginal.support() == (0, 1):
        return [(value, float(marginal.pmf(value))) for value in (0, 1)]
    return []


def _chance(board: Board, value: Numbers, error: float = 0.0) -> list[Formula]:
    """A probability, first as a fraction if it is a simple one."""
    slack = error + board.post.solution.plan.bias.of_chance(value)
    is_exact = not np.ndim(value) and slack < _ROUNDING
    if not (is_exact or np.ndim(value)) and 0 < value < slack:
        # A bare 0 would say that it is impossible.
        return [line("{} ± {}", number(0), number(slack, 1))]
    return [exactly(value), number(value)] if is_exact else [figure(value, slack)]


def _with_bias(board: Board, about: Expression, marginal: Distribution) -> Distribution:
    """With the error of any approximate step, which limits the digits that are shown."""
    bias, is_unknown = board.post.solution.plan.bias, about in board.post.graph.priors
    return (
        inherit(marginal, bias.errors(None if is_unknown else marginal))
        if bias.quantiles
        else marginal
    )


def _is(x: Formula, value: object) -> Formula:
    return infix(x, " = ", value, Binding.RELATION)


def _chances(
    board: Board, x: Formula, pairs: Iterable[tuple[Hashable, float]], error: float
) -> list[Formula]:
    return [equal(board.of("P", _is(x, value)), *_chance(board, p, error)) for value, p in pairs]


def _chances_by_member(
    board: Board, about: Expression, marginal: Distribution
) -> list[Formula] | None:
    """For a vector of states, or of yes and no, whose means would say little."""
    if isinstance(marginal, Categorical) and np.shape(marginal.probs)[-1] <= _MOST_STATES:
        columns = dict(enumerate(np.transpose(marginal.probs)))
    elif about.range == (0, 1) and is_always_whole(about):
        columns = {1: marginal.mean()}
    else:
        return None
    shown = {f"chance of {k}": cells(p, marginal.error / 2) for k, p in columns.items()}
    return [by_member(about, board.formula(about), shown)]


def summary_of(board: Board, about: Expression, marginal: Distribution) -> list[Formula]:
    """The chance of each of a few values; else the mean and the sd."""
    x = board.formula(about)
    if pairs := _few_values(marginal):
        return _chances(board, x, pairs, marginal.error)
    if marginal.event_shape and (members := getattr(marginal, "marginals", None)) is not None:
        marginal = members() if callable(members) else members
    if not _has_moments(marginal):
        return [board.distributed(about, marginal)]
    marginal = _with_bias(board, about, marginal)
    mean, sd = marginal.mean(), marginal.std()
    error = np.where(np.isfinite(sd), sd, 0) * max(marginal.error, _ROUNDING)
    if len(marginal.shape) == 1 and about.shape == marginal.shape:
        columns = {"mean": cells(mean, error), "sd": cells(sd, error)}
        return _chances_by_member(board, about, marginal) or [by_member(about, x, columns)]
    if marginal.shape:
        write = (
            matrix if len(marginal.shape) == 2 and np.size(mean) <= _MOST_ENTRIES else as_formula
        )
        return [equal(board.of(name, x), write(each)) for name, each in (("E", mean), ("sd", sd))]
    lines = (
        equal(board.of("E", x), figure(mean, error)),
        equal(board.of("sd", x), figure(sd, error)),
    )
    return [side_by_side(*lines)] if len(x.text) < 15 else [*lines]


def _law(board: Board, about: Expression, marginal: Distribution) -> list[Formula]:
    """Its distribution, if that has a name."""
    is_named = isinstance(uncut(marginal), Family) and not marginal.shape
    return [board.distributed(about, marginal)] if is_named and _can_show(marginal) else []


def result(board: Board, about: Expression, marginal: Distribution) -> Step:
    title, is_stated = board.title(about), str(about) in map(str, board.stated)
    lines = [] if is_stated or _few_values(marginal) else _law(board, about, marginal)
    lines += summary_of(board, about, marginal)
    if _has_moments(marginal) and not marginal.shape and not _few_values(marginal):
        lower, upper = marginal.interval(0.9)
        error = (upper - lower) * _with_bias(board, about, marginal).quantile_error
        ends = figure(lower, error), figure(upper, error)
        lines.append(line("{}: {} to {}", words("central 90% interval"), *ends))
    return board.step(f"So, for {title}", *lines)


def results(board: Board, marginals: dict[Variable, Distribution]) -> Step:
    first = [*marginals.items()][:MOST_NAMED]
    lines = [each for pair in first for each in summary_of(board, *pair)]
    return board.step(f"So, for {names(variable for variable, _ in first)}", *lines)


def likewise(board: Board, first: Variable, marginals: dict[Variable, Distribution]) -> Step:
    lines = [line for pair in marginals.items() for line in _law(board, *pair)]
    return board.step(f"Get {names(marginals)} in the same way as {first}", *lines)


def predicted(
    board: Board, about: Variable, distribution: Distribution, found: Distribution
) -> Step:
    """A new vector, whose members the engine takes one at a time."""
    title, y, over = board.title(about), board.formula(about), in_order(parents(distribution))
    unknowns = board.unknowns(over)
    term = density(y, unknowns) * board.posterior(symbols(unknowns))
    lines = [line("{} ~ {}", given(y, unknowns), board.distribution(distribution))]
    if not over:
        return board.step(f"Nothing that is unknown bears on {title}", *lines)
    lines.append(equal(board.posterior(y), board.total(over, term)))
    sentence = f"Average over {names(unknowns)} to get {title}"
    found = getattr(found.origin, "normal", None) or found
    if isinstance(found, MultivariateNormal) and np.size(found.cov) <= _MOST_ENTRIES:
        sentence += ". Its mean is Normal, so it is too, and the two covariances add"
        mean = board.let("m μ", matrix(found.loc), "the posterior mean of its mean")
        noise = as_expression(distribution.cov)  # type: ignore[attr-defined]
        spread = matrix(found.cov - value_of(noise)({}))
        whole = board.let("V S", spread, "the posterior covariance of its mean")
        whole += board.formula(noise)
        lines.append(line("{} ~ {}", given(y, board.data), call("MultivariateNormal", mean, whole)))
    board.stated.add(about)
    return board.step(sentence, *lines)


def of_members(board: Board, total: Total) -> Step:
    """The sum, the least or the greatest of independent members."""
    x, whole = board.formula(total.children[0]), board.formula(total)
    opening = f"The members of {x} are independent{' given the data' * bool(board.data)}, so"
    if total.operation is np.add:
        return board.step(f"{opening} the distribution of {whole} is the convolution of theirs")
    t, sign = board.index("t u"), " ≤ " if total.operation is np.maximum else " > "
    left, right = (board.of("P", infix(each, sign, t, Binding.RELATION)) for each in (whole, x))
    claim = equal(left, product(right))
    claim.binds = (t,)
    return board.step(f"{opening} for any {t} their chances multiply", claim)


def compounded(
    board: Board,
    distribution: Distribution,
    parameter: Expression,
    prior: Distribution | None,
    named: Distribution,
    about: Expression,
) -> Step:
    assert prior is not None
    kinds = [type(each).__name__ for each in (distribution, prior, named)]
    title, y, rest = board.title(about), board.formula(about), in_order(parents(named))
    is_new = isinstance(about, Variable) and about.name not in board.post.graph.names
    is_stated = about in board.stated
    closed = _closed_form(board, about, (distribution, prior, named)) if _can_show(named) else []
    if isinstance(named, Normal) and not isinstance(about, Variable):
        opening = f"Given {names(board.unknowns(rest))}, since" if rest else "Since"
        return board.step(
            f"{opening} {title} is linear in unknowns that are jointly Normal, it is Normal too. "
            "The variances of its independent parts add",
            *closed,
        )
    theta, seen, lines = board.let("θ φ", parameter), [] if is_new else board.data, []
    if not is_stated and _can_show(distribution):
        name = given(y, [*board.unknowns(parents(distribution)), *seen])
        lines.append(line("{} ~ {}", name, board.distribution(distribution)))
    if _can_show(prior) and parameter not in board.stated:
        conditions = [*board.unknowns(parents(prior)), *board.data]
        lines.append(Claim("~", [given(theta, conditions), board.distribution(prior)]))
    others = [v for v in rest if v in parents(distribution)]
    integrand = density(y, [theta, *board.unknowns(others), *seen]) * board.posterior(theta, rest)
    lines += [equal(board.posterior(y, rest), averaged_over(theta, integrand, False)), *closed]
    return board.step(
        f"{'Member by member, average' if about.shape else 'Average'} over "
        f"{board.formula(parameter)} to get {title}, in closed form: {one(kinds[0])} "
        f"whose {_AVERAGED.get(kinds[0], 'chance')} is {kinds[1]} is {one(kinds[2])}",
        *lines,
    )


def _closed_form(
    board: Board, about: Expression, distributions: Sequence[Distribution]
) -> list[Formula]:
    own, prior, named = distributions
    if isinstance(own, Normal) and isinstance(prior, Normal):
        spreads = [squared(board.formula(each.scale)) for each in (prior, own)]
        spelling = family(Normal, board.formula(prior.loc), root(spreads[0] + spreads[1]))
        return [board.distributed(about, named, spelling)]
    spellings = []
    if isinstance(prior, Beta | Gamma) and not (parents(prior) or named.shape):
        a, b = (board.formula(as_expression(each)) for each in prior.parameters)
        if isinstance(named, Bernoulli):
            spellings = [family(Bernoulli, a / (a + b))]
        elif type(named) is NegativeBinomial:
            spellings = [family(NegativeBinomial, a, b / (b + 1))]
    lines = [board.distributed(about, named, *spellings)]
    written = board.density_formula(named, board.formula(about))
    if (
        isinstance(about, Variable)
        and can_be_evaluated(written)
        and len(written.text) < _LONGEST_SHOWN
    ):
        name = board.posterior(about, parents(named)).standing_for(
            exp_of([LogDensity(named, about)])
        )
        lines = (
            lines
            if about.shape or isinstance(named, Bernoulli | Categorical)
            else [*lines, equal(name, written)]
        )
    return lines


def _can_show(distribution: Distribution | None) -> TypeGuard[Distribution]:
    """A conditional that only the engine's own arrays can spell out is better left unnamed."""
    if distribution is None or repr(distribution).startswith(("p(", "Marginal(", "Skewed(")):
        return False
    return not any(is_opaque(as_expression(each)) for each in distribution.parameters)


def _average(
    board: Board, about: Expression, over: list[Variable], distribution: Distribution | None
) -> list[Formula]:
    """The law of total probability, and the conditional that goes in it."""
    term = board.posterior(about, over) * board.posterior(symbols(board.unknowns(over)))
    lines = [equal(board.posterior(about), board.total(over, term))]
    if about not in board.stated and _can_show(distribution):
        conditional = board.distributed(about, distribution)
        lines = [conditional, *lines] if len(conditional.text) < _LONGEST_SHOWN else lines
    return lines


def mixed(
    board: Board,
    about: Expression,
    distribution: Distribution | None,
    mixture: Mixture,
    core: Any,
    plan: Any,
) -> Step:
    assert distribution is not None
    over, count = in_order(parents(distribution)), mixture.weights.shape[-1]
    is_finite = all(np.isfinite(variable.range).all() or variable.categories for variable in over)
    sentence = (
        f"Average over {names(board.unknowns(over))} to get {board.title(about)}, which is "
        + (f"exactly a mixture of {count:,}." if is_finite else "a mixture.")
    )
    lines = _average(board, about, over, distribution)
    if count <= MOST_NAMED and not mixture.shape:
        pairs = zip(mixture.weights, mixture.components, strict=True)
        parts = [exactly(weight) * part.formula() for weight, part in pairs]
        prior = plan.first_priors.get(about)
        polynomial = identities.likelihood_polynomial(board, about, mixture, core.log_total, prior)
        if polynomial:
            sentence += " Each term of the likelihood gives one Beta."
        name = given(board.formula(about), board.data)
        whole = reduce(Formula.__add__, parts)
        if len(whole.text) < _LONGEST_SHOWN:
            lines += [*polynomial, line("{} ~ {}", name, whole)]
        else:
            pairs = zip(mixture.weights, mixture.components, strict=True)
            rows = [[part.formula(), exactly(weight)] for weight, part in pairs]
            lines += [*polynomial, FormulaTable([words("component"), words("weight")], rows)]
    return board.step(sentence, *lines)


def averaged(
    board: Board,
    about: Expression,
    distribution: Distribution | None,
    average: Any,
    marginal: Distribution,
) -> Step:
    over, title = (
        in_order(average.law.mean.variables | average.law.variance.variables),
        board.title(about),
    )
    if not over:
        return board.step(f"The same sums or integrals give the mean and the spread of {title}")
    is_sum = all(variable.is_discrete for variable in over)
    lines = _average(board, about, over, distribution)
    also, identity = identities.poisson_of_cut_gamma(
        board, about, distribution, average.solution, marginal
    )
    how = "term by term" if is_sum else "numerically"
    sentence = f"Average over {names(board.unknowns(over))}, {how}, to get {title}. {also}"
    return board.step(sentence.strip(), *lines, *identity)


def combined(
    board: Board,
    about: Expression,
    expression: Expression,
    parts: Sequence[Distribution | Numbers],
    result: Distribution,
) -> Step:
    pairs = zip(expression.children, parts, strict=True)
    known = {child: part for child, part in pairs if isinstance(part, Distribution)}
    why = f", which are independent{' given the data' * bool(board.data)}" if len(known) > 1 else ""
    title, sources = board.title(about), names(map(board.title, known))
    sentence = f"Get the distribution of {title} from {'those' if why else 'that'} of {sources}"
    name, written = board.formula(about), board.formula(expression)
    lines = [definition(name, written)] if name.text != written.text else []
    known[about] = result
    lines += [
        board.distributed(x, d)
        for x, d in known.items()
        if isinstance(uncut(d), Family) and _can_show(d) and x not in board.stated
    ]
    is_linear = is_call(expression, np.add, np.subtract) and len(known) > 2
    if is_linear and all(_has_moments(x) and np.isfinite(x.var()) for x in known.values()):
        why += ". The variances add"
        lines += _moments_of_sum(board, about, expression, [*known.values()])
    elif not why and not result.is_discrete and not is_call(expression, np.add, np.subtract):
        why = ", by a change of variables"
    return board.step((sentence + why) * (title != sources), *lines)


def _moments_of_sum(
    board: Board, about: Expression, call: Expression, marginals: list[Distribution]
) -> list[Formula]:
    *parts, whole = marginals
    (a, b), x = [board.formula(child) for child in call.children], board.formula(about)
    means = [figure(each.mean(), each.error * each.std()) for each in parts]
    sds = [squared(figure(each.std(), each.error * each.std())) for each in parts]
    sign, error = " + " if is_call(call, np.add) else " − ", whole.error * whole.std()
    pairs = (board.of("E", a), board.of("E", b)), (means[0], means[1].within(Binding.PRODUCT))
    mean = [infix(first, sign, second, Binding.SUM) for first, second in pairs]
    sd = root(squared(board.of("sd", a)) + squared(board.of("sd", b))), root(sds[0] + sds[1])
    return [
        equal(board.of("E", x), *mean, figure(whole.mean(), error)),
        equal(board.of("sd", x), *sd, figure(whole.std(), error)),
    ]


def by_cases(board: Board, about: Expression, event: Expression) -> Step:
    return board.step(
        f"Find {board.title(about)} where {board.formula(event)} holds and where it does not, and "
        "mix the two by their chances."
    )


def over_core(
    board: Board, about: Expression, expression: Expression, find_core: Any, marginal: Distribution
) -> Step:
    over, title = in_order(expression.variables), board.title(about)
    is_sum = expression.is_all_discrete
    if isinstance(expression, Variable):
        rest = [variable for variable in find_core().variables if variable is not expression]
        if not rest:
            return board.step("")
        joint = board.posterior(symbols(board.unknowns([expression, *rest])))
        return board.step(
            f"{_verb(rest)} the posterior over {names(board.unknowns(rest))} to get {title}",
            equal(board.posterior(about), board.total(rest, joint)),
        )
    unknowns, lines = symbols(board.unknowns(over)), []
    if _has_moments(marginal) and not _few_values(marginal):
        term = board.formula(expression) * board.posterior(unknowns)
        lines.append(equal(board.of("E", about), board.total(over, term)))
    return board.step(
        f"Work out {title} at each value of {names(board.unknowns(over))}, and weigh it by the "
        f"posterior{'' if is_sum else ', numerically'}",
        *lines,
    )


def either(board: Board, event: Expression, first: Expression, second: Expression) -> Step:
    whole, *parts = [board.of("P", each) for each in (event, first, second)]
    return board.step(
        "Split the event into two that cannot both happen", equal(whole, parts[0] + parts[1])
    )


def compared(
    board: Board,
    event: Expression,
    sides: tuple[Expression, Expression],
    pair: tuple[Distribution | Numbers, Distribution | Numbers],
    function: Callable[..., Array],
    probability: Numbers,
) -> Step:
    (a, b), relation = pair, _RELATIONS[function]
    error = sum(side.quantile_error for side in pair if isinstance(side, Distribution))
    chance, found = (
        board.of("P", event).standing_for(lambda _: probability),
        _chance(board, probability, error),
    )

    def known(quantity: Expression, marginal: Distribution) -> list[Formula]:
        if _few_values(marginal):
            return summary_of(board, quantity, marginal)
        return _law(board, quantity, marginal)

    if not (isinstance(a, Distribution) and isinstance(b, Distribution)):
        quantity = sides[0] if sides[0].variables else sides[1]
        marginal = a if isinstance(a, Distribution) else b
        assert isinstance(marginal, Distribution)
        sentence = f"Read the chance from the distribution of {board.title(quantity)}"
        if pairs := _few_values(marginal):
            holds = SIGNS[relation]
            inside = [
                (x, p) for x, p in pairs if np.all(holds(b, x) if marginal is a else holds(x, a))
            ]
            lines = _chances(board, board.formula(quantity), inside, marginal.error)
            return board.step(
                sentence, *lines[: len(lines) * (len(lines) > 1)], equal(chance, *found)
            )
        is_above = (relation == "<") == (marginal is a)
        working = _area(board, quantity, marginal, b if marginal is a else a, is_above)
        working *= relation in "<≥"
        return board.step(sentence, *known(quantity, marginal), equal(chance, *working, *found))
    ordered = sides[::-1] if function in (np.less, np.greater_equal) else sides
    first, second, t = *map(board.formula, ordered), board.index("t u v")
    at = given(infix(first, " = ", t, Binding.RELATION), board.data)
    term = call("P" if a.is_discrete else "p", at)
    term *= board.of("P", infix(second, f" {relation} ", t, Binding.RELATION))
    whole = averaged_over(t, term, a.is_discrete)
    whole.binds = (t,)
    sentence = (
        f"Since {first} and {second} are independent{' given the data' * bool(board.data)}, take "
        f"each value {t} of {first}, and weigh it by the chance that {second} {relation} {t}"
    )
    lines = [*known(ordered[0], a), *known(ordered[1], b), equal(chance, whole)]
    betas = (a, b) if relation == "<" else (b, a)
    if relation in "<≥" and (finite_sum := identities.beta_comparison(board, chance, *betas)):
        greater = first if relation == "<" else second
        sentence += f". For two Betas that is a finite sum in their parameters, first {greater}'s"
        lines += finite_sum
    return board.step(sentence, *lines, equal(chance, *found))


def _area(
    board: Board, quantity: Expression, marginal: Distribution, edge: Any, is_above: bool
) -> list[Formula]:
    """The area under a density on one side of a number."""
    if marginal.is_discrete or marginal.shape or np.ndim(edge):
        return []
    if isinstance(marginal, Normal):
        centre, spread = number(marginal.loc), number(marginal.scale)
        gap = infix(edge, " − ", centre.within(Binding.PRODUCT), Binding.SUM)
        below = call("Φ", gap / spread)
        return [1 - below if is_above else below]
    lower, upper = marginal.support()
    if not isinstance(quantity, Variable) or not lower < edge < upper:
        return []
    ends = (edge, upper) if is_above else (lower, edge)
    x = board.formula(quantity)
    area = averaged_over(x, board.posterior(x), False, ends)
    return [area.standing_for(lambda _: (marginal.sf if ends[0] == edge else marginal.cdf)(edge))]


def chance_by_evidence(board: Board, event: Expression, solution: Any, probability: float) -> Step:
    chance, condition = board.of("P", event), board.formula(event)
    if solution is None:
        return board.step(
            "No values that the posterior allows make the event true", equal(chance, 0)
        )
    over = in_order(event.variables)
    if len(condition.text) > _LONGEST_EVENT:
        condition = board.let("A E", condition.within(Binding.SUM), "the event")
    whole = board.total(over, call("I", condition) * board.posterior(symbols(board.unknowns(over))))
    error = probability * (solution.error + board.post.solution.error)
    return board.step(
        f"{_verb(over)} the posterior wherever the event holds",
        equal(board.of("P", condition), whole, *_chance(board, probability, error)),
    )


def _verb(over: list[Variable]) -> str:
    kinds = {"Sum" if variable.is_discrete else "Integrate" for variable in over}
    return kinds.pop() if len(kinds) == 1 else "Sum and integrate"


def counted(board: Board, event: Expression, core: Any, probability: float, error: float) -> Step:
    return board.step(
        f"Add up the weights of the quasi-random nodes ({core.dims} dimensions) in the event",
        equal(board.of("P", event), figure(probability, error)),
    )


def drawn(board: Board, event: Expression, count: int, probability: float, error: float) -> Step:
    return board.step(
        f"No integral for the event is within reach, so count it among {count:,} independent draws "
        f"with a fixed seed. The error is about {error:.0e}",
        equal(board.of("P", event), figure(probability, error)),
    )


def chance_found(board: Board, event: Expression, probability: Numbers, error: float) -> Step:
    return board.step("So", equal(board.of("P", event), *_chance(board, probability, error)))
