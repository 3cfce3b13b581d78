"""The terms of a log density, as a product of named factors and a line that defines each."""

from __future__ import annotations

from functools import reduce

import numpy as np

from plainbayes.display.formulas import (
    Binding,
    Formula,
    Scope,
    Symbol,
    Value,
    as_formula,
    call,
    cases,
    infix,
    template,
    words,
)
from plainbayes.display.statements import Claim, equal, proportional
from plainbayes.distributions import (
    Bernoulli,
    Distribution,
    Multinomial,
    SpeciesCounts,
    WithoutReplacement,
)
from plainbayes.distributions.parametric.notation import product
from plainbayes.distributions.symbolic import parents, support_of
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_call, is_constant
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.notation import (
    MOST_NAMED,
    density,
    exponential,
    given,
    has_value,
    probability,
    symbols,
)
from plainbayes.inference.narration.values import factor_of, value_of
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    LogMass,
    Marker,
    unweighted,
    variables_of,
)
from plainbayes.numerics import Array

_LONGEST_DENSITY = 90


def factored(
    board: Board, terms: list[Expression], *, each: tuple[int, ...] = ()
) -> tuple[Formula, list[Formula]]:
    """The product, and the definitions. For a member of a group, `each` is the group's shape."""
    terms = [term for term in terms if not isinstance(term, Marker)]
    factors, definitions = [], []
    for term in terms if len(terms) <= MOST_NAMED else terms[:4]:
        counts, inner = unweighted(term)
        factor, definition = _named(board, as_stated(inner), _case(board, counts))
        factor = factor ** board.weights(counts)
        factors.append(product(factor) if term.shape not in ((), each) else factor)
        definitions += definition
    if len(terms) > MOST_NAMED:
        factors.append(words(f"({len(terms) - 4:,} more factors)"))
    # A product over rows would take in the factors after it.
    factors.sort(key=lambda factor: factor.binding == Binding.OPERATOR)
    factors = [*[factor.within(Binding.PRODUCT) for factor in factors[:-1]], *factors[-1:]]
    whole = reduce(Formula.__mul__, factors, as_formula(1))
    return whole, [*{line.text: line for line in definitions}.values()]


def as_in_model(board: Board, terms: list[Expression]) -> list[Expression]:
    """The terms, with the model's own likelihood for any data that were only reduced or split."""
    unknowns, plan, kept = variables_of(terms), board.post.solution.plan, list(terms)
    for variable, (data, *more) in board.post.evidence.data.items():
        prior = board.post.graph.priors[variable]
        if more or not data.is_exact or data.counts is not None or data.unseen.any():
            continue
        needed = parents(plan.expand_distribution(prior))
        own = [term for term in kept if is_about(board, term, variable)]
        if own and needed <= unknowns and needed == variables_of(own):
            kept = [term for term in kept if term not in set(own)]
            kept.append(LogDensity(prior, Constant(data.lower, variable.name)))
    return kept


def is_about(board: Board, term: Expression, variable: Variable) -> bool:
    """The parts into which a series or a vector is split may have other names, or none."""
    inner, graph = as_stated(unweighted(term)[1]), board.post.graph
    if not isinstance(inner, LogDensity) or not isinstance(inner.value, Constant):
        return False
    if (name := (inner.value.name or "").partition("[")[0]) in graph.names:
        return name == variable.name
    return [variable] == [v for v in board.post.evidence.data if graph.priors[v].event_shape]


def as_stated(term: Expression) -> Expression:
    """A term that was only rewritten for speed is shown by the original's own method."""
    return getattr(getattr(term, "shown", None), "__self__", term)


def _case(board: Board, counts: Expression) -> list[Formula]:
    """Where a factor counts, if unknowns decide that. Elsewhere its datum has another density."""
    if not counts.variables:
        return []
    if is_call(counts, np.multiply):
        return [case for factor in counts.children for case in _case(board, factor)]
    if is_call(counts, np.subtract) and is_constant(counts.children[0], 1):
        counts = ~counts.children[1] if counts.children[1].is_event else counts
    return [board.formula(counts if counts.is_event else counts > 0)]


def _named(board: Board, term: Expression, case: list[Formula]) -> tuple[Formula, list[Formula]]:
    if isinstance(term, LogDensity):
        return _density(board, term, case)
    if is_call(term, np.add) and not np.any(getattr(term.children[1], "value", 1)):
        return _named(board, term.children[0], case)  # only spread over rows
    if term.signature in board.spellings:
        factor = board.spellings[term.signature]
    elif isinstance(term, LogMass) and (own := _variable_of(board, term.arguments[0])) is not None:
        factor = _censored(board, own, term)
    elif not (term.variables or isinstance(term, Indicator | LogMass)):
        return _known(board, value_of(term)({}), case), []
    elif term.workspace or getattr(term, "shown", None):
        factor = board.renamed(term.formula(), term.variables)  # the Z of an earlier step
    elif is_opaque(term):
        unnamed = words("the factor that is left on")
        factor = board.remainders.get(term.variables) or template(
            "({} {})", r"({} \; {})", unnamed, symbols(board.unknowns(term.variables))
        )
    else:
        factor = exponential(board.formula(term))
    if can_be_evaluated(factor):
        return factor, []  # so that a check sees what the reader does
    return factor.standing_for(factor_of(term)), []


def _known(board: Board, logs: Array, case: list[Formula]) -> Formula:
    """A factor that is only numbers. It stands for those, so a check sees what the reader does."""
    where = " if " * bool(case) + " and ".join(each.text for each in case)
    if np.ndim(logs):
        return board.let("L K", np.exp(logs), f"the likelihood of each row{where}")
    factor = probability(float(logs))
    return board.let("L K", factor, f"the likelihood of the data{where}") if case else factor


def _censored(board: Board, own: Variable, term: LogMass) -> Formula:
    """The chance of the range that some data lie in, written with their name."""
    lower, upper = term.arguments
    x, is_whole = board.formula(own), term.distribution.is_integer_valued
    low, high = (end if isinstance(end, Constant) and end.shape else None for end in (lower, upper))
    sides = "above" if low is None else "below" if high is None else "on both sides"
    which = f"limits of the values of {x} that are bounded {sides}"
    least = None if low is None else board.keep(low, "l", f"the lower {which}")
    most = None if high is None else board.keep(high, "u", f"the upper {which}")
    above = template("{} ≤ {}" if is_whole else "{} < {}", None, least, x) if least else x
    event = template("{} ≤ {}", None, above, most) if most else above
    return call("P", given(event, conditions_of(board, lower, term.distribution)))


def _density(board: Board, term: LogDensity, case: list[Formula]) -> tuple[Formula, list[Formula]]:
    value, distribution = term.value, term.distribution
    family, x = board.stand_in(distribution), board.name(value)
    if isinstance(value, Constant) and value.name and not _is_of_model(board, value.name):
        # A summary of the data has this factor in the likelihood, but not this distribution.
        mass = template("(the mass at {} of {})", None, x, board.distribution(distribution))
        return mass.standing_for(factor_of(term)), []
    conditions = [*conditions_of(board, value, distribution), *case]
    subject, solved = x, board.post.solution.plan.definitions
    if not isinstance(value, Variable | Constant):
        # The density of an unknown, at the value that an equation gives it.
        for variable in [v for v, own in solved.items() if own.signature == value.signature][:1]:
            subject = has_value(board.formula(variable), x)
    if isinstance(family, Bernoulli) and isinstance(value, Constant) and not value.shape:
        x = as_formula(value.value * 1)
        subject = has_value(words(value.name) if subject.text.endswith("′") else subject, x)

    def engine(scope: Scope) -> Value:
        """NaN where a parameter is invalid, since the formula is not meant for there."""
        is_valid = board.distribution(distribution).evaluate(scope).valid()
        return np.where(is_valid, factor_of(term)(scope), np.nan)

    name = density(subject, conditions).standing_for(engine)
    if isinstance(family, SpeciesCounts | WithoutReplacement):
        return name, []
    written = board.density_formula(distribution, x)
    has_cases = sum(node.binding == Binding.CASES for node in written.nodes() if node.rebuild)
    is_plain = len(written.text) <= _LONGEST_DENSITY and (not has_cases or x.value is not None)
    if not (is_plain and can_be_evaluated(written)):
        is_declared = _variable_of(board, value) is not None and not _is_derived(board, term)
        line = Claim("~", [given(x, conditions), board.distribution(distribution)])
        is_declared |= subject.binding == Binding.RELATION
        return name, [] if is_declared or line.text in board.distribution_lines else [line]
    written = within_support(board, written, x, value, distribution)
    if distribution.is_proper:
        return name, [equal(name, written)]
    return name, [proportional(name, written, over=value.variables)]


def _is_of_model(board: Board, name: str) -> bool:
    return name.partition("[")[0] in board.post.graph.names


def _variable_of(board: Board, value: Expression) -> Variable | None:
    """The model's variable of which this is the value."""
    found = board.post.graph.names.get(getattr(value, "name", ""))
    return found if isinstance(found, Variable) else None


def _is_derived(board: Board, term: LogDensity) -> bool:
    """Whether its distribution is other than the one that the model states."""
    stated = board.post.graph.priors[_variable_of(board, term.value)]  # type: ignore[index]
    is_alike = type(stated) is type(term.distribution) and type(term) is LogDensity
    return not (is_alike and parents(term.distribution) <= parents(stated))


def conditions_of(board: Board, value: Expression, distribution: Distribution) -> list[Formula]:
    """The unknowns in a distribution, and the data that have taken the place of any others."""
    unknowns, observed = parents(distribution), board.post.evidence.data
    own, priors = _variable_of(board, value), board.post.graph.priors
    above: set[Variable] = set()
    pending = [] if own is None else list(parents(priors[own]))
    kept = {variable.name.partition("[")[0] for variable in unknowns}
    while pending:
        if (variable := pending.pop()) not in above and variable.name not in kept:
            above.add(variable)
            pending += [] if variable in observed else parents(priors[variable])
    absorbed = board.absorbed.get(str(value).partition("[")[0], [])
    return [*board.unknowns([*unknowns, *above.intersection(observed)]), *absorbed]


def can_be_evaluated(formula: Formula) -> bool:
    if isinstance(formula, Symbol):
        return True
    is_whole = formula.rebuild is None or all(map(can_be_evaluated, formula.parts))
    return formula.meaning is not None and is_whole


def within_support(
    board: Board, written: Formula, x: Formula, value: Expression, distribution: Distribution
) -> Formula:
    """A density with the limits outside which it is 0, but for those that data plainly keep."""
    if isinstance(distribution, Multinomial) and _may_miss_total(distribution, value):
        return cases(_adds_up_to(x, board.formula(distribution.n)), written, as_formula(0))
    if distribution.labels or distribution.event_shape:
        return written
    lower, upper = (
        board.formula(end) if _may_bind(end, value) else None
        for end in map(as_expression, support_of(distribution))
    )
    if lower is None and upper is None:
        return written
    if lower is None or upper is None:
        bound = (" ≤ ", upper) if lower is None else (" ≥ ", lower)
        return cases(infix(x, *bound, Binding.RELATION), written, as_formula(0))
    within = _whole_between if distribution.is_integer_valued and value.variables else between
    return cases(within(lower, x, upper), written, as_formula(0))


def _may_bind(end: Expression, value: Expression) -> bool:
    return bool(end.variables or (value.variables and np.isfinite(end.range).any()))


def _may_miss_total(table: Multinomial, counts: Expression) -> bool:
    """Unseen cells make up any total, so it takes a row with none."""
    has_full_row = not isinstance(counts, Constant) or np.isfinite(counts.value).all(-1).any()
    return bool(has_full_row and (counts.variables or as_expression(table.n).variables))


def _adds_up_to(counts: Formula, trials: Formula) -> Formula:
    def holds(cells: Array, n: Array) -> Array:
        return np.isnan(cells).any(-1) | (np.sum(cells, -1) == n)

    return template("Σ {} = {}", None, counts, trials, binding=Binding.RELATION, compute=holds)


def _whole_between(lower: Formula, x: Formula, upper: Formula) -> Formula:
    is_pair = (lower.text, upper.text) == ("0", "1")
    return template(
        "{1} ∈ {{{0}, " + "…, " * (not is_pair) + "{2}}}",
        r"{1} \in \{{{0}, " + r"\ldots, " * (not is_pair) + r"{2}\}}",
        *(lower, x, upper),
        binding=Binding.RELATION,
        compute=lambda a, b, c: (a <= b) & (b <= c) & (b % 1 == 0),
    )


def between(lower: Formula, x: Formula, upper: Formula) -> Formula:
    parts = [part.within(Binding.SUM) for part in (lower, x, upper)]
    return template(
        "{} ≤ {} ≤ {}",
        None,
        *parts,
        binding=Binding.RELATION,
        compute=lambda a, b, c: (a <= b) & (b <= c),
    )


def is_opaque(expression: Expression) -> bool:
    """Whether it holds a fit or an integral that only the engine's own arrays can spell out."""
    return any(".conditionals." in type(node).__module__ for node in expression.nodes())
