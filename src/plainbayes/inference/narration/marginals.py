"""The steps from a posterior to the distribution of one quantity."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, call, exactly, infix, words
from plainbayes.display.statements import Claim, FormulaTable, equal, matrix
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
)
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.parametric.notation import product, root, squared
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Expression, Total, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.inference.narration import identities
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import can_be_evaluated
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    averaged_over,
    definition,
    density,
    figure,
    given,
    line,
    names,
    one,
    summing_verb,
    symbols,
)
from plainbayes.inference.narration.summaries import MOST_ENTRIES, can_show, few_values, has_moments
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.narration.writer import family
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics import Numbers

# The parameter that a closed form averages over, where it is not a chance.
_AVERAGED = {
    "Normal": "mean",
    "Poisson": "rate",
    "Exponential": "rate",
    "Categorical": "list of chances",
}
_LONGEST_SHOWN = 100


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
    if isinstance(found, MultivariateNormal) and np.size(found.cov) <= MOST_ENTRIES:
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
    closed = _closed_form(board, about, (distribution, prior, named)) if can_show(named) else []
    if isinstance(named, Normal) and not isinstance(about, Variable):
        opening = f"Given {names(board.unknowns(rest))}, since" if rest else "Since"
        return board.step(
            f"{opening} {title} is linear in unknowns that are jointly Normal, it is Normal too. "
            "The variances of its independent parts add",
            *closed,
        )
    theta, seen, lines = board.let("θ φ", parameter), [] if is_new else board.data, []
    if not is_stated and can_show(distribution):
        name = given(y, [*board.unknowns(parents(distribution)), *seen])
        lines.append(line("{} ~ {}", name, board.distribution(distribution)))
    if can_show(prior) and parameter not in board.stated:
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


def _average(
    board: Board, about: Expression, over: list[Variable], distribution: Distribution | None
) -> list[Formula]:
    """The law of total probability, and the conditional that goes in it."""
    term = board.posterior(about, over) * board.posterior(symbols(board.unknowns(over)))
    lines = [equal(board.posterior(about), board.total(over, term))]
    if about not in board.stated and can_show(distribution):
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
        if isinstance(uncut(d), Family) and can_show(d) and x not in board.stated
    ]
    is_linear = is_call(expression, np.add, np.subtract) and len(known) > 2
    if is_linear and all(has_moments(x) and np.isfinite(x.var()) for x in known.values()):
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


def convolved(board: Board, about: Expression) -> Step:
    return board.step(
        f"The terms of {board.title(about)} are independent given the unknowns that they share. So "
        "convolve their distributions at each value of those, and weigh that by the posterior."
    )


def from_draws(board: Board, about: Expression, has_linear_part: bool) -> Step:
    line = (
        "Find the posterior of the linear combination of them that predicts it best, and take how "
        "it departs from that"
    )
    return board.step(
        f"Too many unknowns enter {board.title(about)} to integrate over them all. "
        f"{line if has_linear_part else 'Take its distribution'} from independent draws with a "
        "fixed seed."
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
            f"{summing_verb(rest)} the posterior over {names(board.unknowns(rest))} to get {title}",
            equal(board.posterior(about), board.total(rest, joint)),
        )
    unknowns, lines = symbols(board.unknowns(over)), []
    if has_moments(marginal) and not few_values(marginal):
        term = board.formula(expression) * board.posterior(unknowns)
        lines.append(equal(board.of("E", about), board.total(over, term)))
    return board.step(
        f"Work out {title} at each value of {names(board.unknowns(over))}, and weigh it by the "
        f"posterior{'' if is_sum else ', numerically'}",
        *lines,
    )
