"""The steps from a model to its posterior."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable
from functools import reduce
from itertools import starmap
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    infix,
    listed,
    symbol,
    words,
)
from plainbayes.display.statements import FormulaTable, equal, proportional
from plainbayes.distributions import Cauchy, Distribution, Laplace, Poisson, StudentT
from plainbayes.distributions.choice import Choice
from plainbayes.distributions.parametric.notation import squared
from plainbayes.distributions.symbolic import parents, uncut
from plainbayes.expressions import Constant, Expression, Variable, as_expression, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import as_in_model, conditions_of, factored
from plainbayes.inference.narration.identities import of_whole_list
from plainbayes.inference.narration.notation import (
    DATA,
    MOST_NAMED,
    MOST_ROWS,
    NOT_SEEN,
    averaged_over,
    definition,
    given,
    line,
    marginal_likelihood,
    names,
    probability,
    symbols,
    written_out,
)
from plainbayes.inference.narration.shrinkage import note_pull
from plainbayes.inference.narration.tables import bayes_table
from plainbayes.inference.narration.values import value_of
from plainbayes.inference.terms import (
    Indicator,
    LogDensity,
    LogMass,
    parameter_edges,
    size_of,
    unweighted,
    variables_of,
)
from plainbayes.numerics import Array

_MOST_LINES, _LONGEST_CHOICE = 30, 70
_LISTS = {"n": "n N", "scale": "σ s", "transitions": "A P"}


def declarations(graph: Graph, board: Board | None = None) -> list[Formula]:
    """A line for each name. On a board, long lists get letters."""
    named = [*graph.names.items()]
    shown = named if len(named) <= _MOST_LINES else named[:10]
    lines = [line for each in shown for line in _declaration(graph, board, *each)]
    return lines + [words(f"and {len(named) - 10:,} more")] * (shown is not named)


def _declaration(
    graph: Graph, board: Board | None, name: str, quantity: Expression
) -> list[Formula]:
    if not isinstance(quantity, Variable) or quantity.name != name:
        return [definition(symbol(name), board.call(quantity, name) if board else quantity)]
    prior = graph.priors[quantity]
    count = math.prod(quantity.shape[: quantity.ndim - len(prior.event_shape)])
    shown = board.distribution(prior) if board else prior
    table = []
    if board and isinstance(prior, Choice) and len(str(shown)) > _LONGEST_CHOICE:
        pairs = zip(prior.cases, prior.options, strict=True)
        rows = [[board.formula(case), board.distribution(option)] for case, option in pairs]
        table = [FormulaTable([words("if"), line("{} ~", quantity)], rows, keys=2)]
        shown = words("as in this table")
    pattern = "{} ~ {}, for each of {}" if count > 1 else "{} ~ {}"
    return [line(pattern, quantity, shown, count), *table]


def model(
    board: Board,
    graph: Graph,
    evidence: Evidence,
    set_aside: list[Variable],
    terms: list[Expression],
    cuts: list[Expression],
) -> Step:
    _name_lists(board, graph)
    lines, board.terms = declarations(graph, board), terms
    board.forget_names()
    sentences = [
        "Start from the model and the evidence."
        if evidence
        else "Start from the model. There is no evidence, so the posterior is the prior."
    ]
    facts, repeated = [], {v for v, batches in evidence.data.items() if batches[0].is_repeated}
    for variable, batches in evidence.data.items():
        for data in batches:
            facts.append(_fact(variable, data))
            sentences += _how_data_count(variable, data, graph.priors[variable], repeated)
    facts += [board.formula(event) for event in evidence.events]
    facts += [line("log likelihood = {}", board.formula(each)) for each in evidence.log_likelihoods]
    facts += [_is(board, e, value) for e, value in evidence.readings]
    families = [getattr(unweighted(term)[1], "distribution", None) for term in terms]
    limits = [edge for family in families if family for edge in parameter_edges(family)]
    edges = {str(edge): edge for edge in limits + cuts}
    if edges:
        sentences.append("The model has no mass where a parameter would be invalid.")
        needs = [board.formula(edge) for edge in [*edges.values()][:MOST_NAMED]]
        lines += [line("{}: {}", words("it needs"), each) for each in needs]
    set_aside = [variable for variable in set_aside if variable in graph.priors]
    if evidence and set_aside:
        sentences.append(
            f"No evidence depends on {names(board.unknowns(set_aside))}, which can wait."
        )
    facts = [line("{}: {}", DATA, fact) for fact in facts[:_MOST_LINES]]
    return board.step(" ".join(dict.fromkeys(sentences)), *lines, *facts)


def _name_lists(board: Board, graph: Graph) -> None:
    """Give the model's predictors, and its lists of parameters, their customary letters."""
    slopes: dict[Hashable, Constant] = {}
    for quantity in [*graph.names.values()][:_MOST_LINES]:
        prior = graph.priors.get(quantity) if isinstance(quantity, Variable) else None
        for role, letters in _LISTS.items():
            values = getattr(prior, "__dict__", {}).get(role)
            if isinstance(values, Constant) and values.shape:
                board.keep(values, letters)
        for value in prior.parameters if prior else [quantity]:
            nodes = reversed(as_expression(value).nodes())
            products = (node for node in nodes if is_call(node, np.multiply))
            factors = (child for each in products for child in each.children)
            slopes |= {x.kind: x for x in factors if isinstance(x, Constant) and x.ndim == 1}
    for count, values in enumerate(slopes.values(), 1):
        board.keep(values, f"x{count} z{count}" if len(slopes) > 1 else "x z c")


def _is(board: Board, expression: Expression | Formula, value: float) -> Formula:
    return infix(board.formula(expression), " = ", value, Binding.RELATION)


def _row_count(data: Data, rows: Array | bool = True) -> float:
    counts = 1 if data.counts is None else data.counts
    return float(np.sum(np.ones(data.lower.shape) * counts * rows))


def _how_data_count(
    variable: Variable, data: Data, prior: Distribution, repeated: set[Variable]
) -> list[str]:
    causes, is_group = in_order(parents(prior)), variable.ndim > len(prior.event_shape)
    shared = [cause for cause in causes if not cause.shape and cause not in repeated]
    own = [cause for cause in causes if cause.shape == variable.shape != () and is_group]
    sentences = []
    if data.is_repeated and shared:
        count = len(data.lower) if data.counts is None else data.counts.sum()
        sentences += [
            f"The {count:,.10g} values of {variable} are repeats that share one {names(shared)}."
        ] * int(count != 1)
    elif own:
        sentences.append(f"Each member of {variable} has its own {names(own)}.")
    if not data.is_exact:
        sentences.append(f"A censored value of {variable} counts by the probability of its range.")
    return sentences


def _fact(variable: Variable, data: Data) -> Formula:
    is_plain = data.counts is None or np.all(data.counts == ~data.unseen)
    is_short = is_plain and data.lower.ndim <= 1 and data.lower.size <= MOST_ROWS
    if is_short and (data.unseen.any() or not data.is_exact):
        readings = starmap(_reading, np.broadcast(data.lower, data.upper, data.unseen))
        return line("{} = [{}]", variable, listed(readings))
    if data.unseen.any():
        return line(
            "{} = {}, and {} not seen", variable, data.lower[~data.unseen], data.unseen.sum()
        )
    if data.is_exact and data.counts is not None:
        return line("{} = {}, with counts {}", variable, data.lower, data.counts)
    if data.is_exact:
        return definition(variable, written_out(data.lower))
    counts = _row_count(data), _row_count(data, data.lower != data.upper)
    return line("{1} values of {0}, with {2} censored", variable, *counts)


def _reading(lower: float, upper: float, is_unseen: bool) -> Formula:
    """A value, or the range that it is known to lie in."""
    if is_unseen:
        return NOT_SEEN
    if lower == upper:
        return as_formula(lower)
    if np.isinf(upper - lower):
        return line("(over {})", lower) if upper == np.inf else line("({} or less)", upper)
    return line("(over {}, up to {})", lower, upper)


def options_named(
    board: Board, variable: Variable, chosen: Expression, priors: dict[Variable, Distribution]
) -> Step:
    x = board.formula(variable)
    for own in priors:
        about = f"{x} under option {own.name.rpartition('_')[2]}, in the order written above"
        board.introduce(own, own.name.replace(" ", "_"), about)
    return board.step(
        f"The options of {x} are not of one kind, so give each its own unknown",
        *[line("{} ~ {}", board.formula(v), board.distribution(d)) for v, d in priors.items()],
        definition(x, board.formula(chosen)),
    )


def solved_for(
    board: Board, variable: Variable, expression: Expression, value: float, solution: Expression
) -> Step:
    x, why = board.formula(variable), ""
    if expression is variable:
        return board.step(f"Put the value that was seen in the place of {x}", _is(board, x, value))
    if not variable.is_discrete:
        why = ". Its density is then divided by the size of the equation's slope in it"
    return board.step(
        f"Solve an equation for {x}, and put the solution in its place{why}",
        _is(board, expression, value),
        definition(x, board.formula(solution)),
    )


def reduced(board: Board, term: Expression, shorter: Expression, is_summarised: bool) -> Step:
    found = [node.name for node in term.nodes() if isinstance(node, Constant) and node.name]
    subject = f"the {term.shape[0]:,} rows" + (f" of {found[0]}" if found else "")
    if not is_summarised:
        return board.step(
            f"For speed, count how often each of {subject} occurs: {shorter.shape[0]:,} differ."
        )
    values = unweighted(shorter)[1].children[0]
    if isinstance(values, Constant) and values.name:
        board.keep(values, values.name, f"the values that stand in for {values.name}")
    return board.step(
        f"For speed, reduce {subject} to their sufficient statistics: the likelihood depends on "
        f"nothing else, so {shorter.shape[0]:,} weighted values stand in for them."
    )


def thinned(
    board: Board, variable: Variable, seen: Expression, noticed: Distribution, missed: Distribution
) -> Step:
    why = (
        "a thinned Poisson is Poisson: those noticed and those missed are independent counts, "
        "and each has its chance times the rate"
        if isinstance(noticed, Poisson)
        else "a thinned Binomial is Binomial: two chances in a row multiply"
    )
    x, name, others = board.formula(variable), board.name(seen), conditions_of(board, seen, noticed)
    rest = board.distribution(missed).within(Binding.SUM)
    return board.step(
        f"Sum out {x} ({why})",
        line("{} ~ {}", given(name, others), board.distribution(noticed)),
        line("{} ~ {} + {}", given(x, [*others, name]), board.formula(seen), rest),
    )


def stretched(board: Board, variable: Variable, stretch: Variable, edges: Array) -> Step:
    x = board.formula(variable)
    return board.step(
        f"Integrate out {x}. It is only compared with fixed numbers, so the likelihood is "
        f"level on each of the {len(edges) - 1:,} stretches between them. What is left is a sum "
        "over the stretches, each weighted by its prior mass",
        equal(words("the ends of the stretches"), edges),
        board.introduce(stretch, "j k l", f"the number of the stretch that {x} is in, from 0"),
    )


def subtotalled(board: Board, expression: Expression, count: int) -> Step:
    return board.step(
        f"A table over all of {names(board.unknowns(expression.variables))} would be large. So "
        f"combine them a few at a time, in {count:,} subtotals, each of which needs only a small "
        "table."
    )


def margin_taken(board: Board, variable: Variable, total: Expression, margin: Distribution) -> Step:
    x = board.formula(variable)
    count = board.let("k t", total, f"the total of the cells that have {x} as a factor")
    return board.step(
        f"Add up the cells that have {x} as a factor. The others have 1 − {x}, so "
        f"only that total says anything about {x}. Given the total, the chance of the cells is the "
        f"same at any {x}: it is their mass at {x} = 0.5, over that of the total",
        line("{} ~ {}", given(count, board.unknowns(parents(margin))), board.distribution(margin)),
    )


def confined(
    board: Board, variable: Variable, events: list[Expression], cut: Distribution, mass: Expression
) -> Step:
    if (
        isinstance(mass, LogMass)
        and np.ptp(variable.range) < 100
        and variable.is_discrete
        and not (mass.variables or variable.shape)
    ):
        terms = [LogDensity(mass.distribution, variable), *map(Indicator, events)]
        values = np.arange(variable.range[0], variable.range[1] + 1)
        if table := bayes_table(board, terms, {variable: values}, float(value_of(mass)({}))):
            return table
    x, others = board.formula(variable), board.unknowns(mass.variables)
    event = reduce(operator.and_, events[:MOST_NAMED])
    lines = [board.distributed(variable, cut)]
    if others:
        # The engine's limits for a count are rounded, and unfit to print.
        lines = [] if variable.is_discrete else lines
        is_whole = len(events) <= MOST_NAMED and isinstance(mass, LogMass)
        if is_whole:
            known = [*others, *board.absorbed.get(variable.name, [])]
            board.spellings[mass.signature] = call("P", given(board.formula(event), known))
        kept = [factored(board, [mass])[0]]
    else:
        log = float(np.sum(value_of(mass)({})))
        board.factors.append((probability(log), log))
        kept = [factored(board, [mass])[0], probability(log)]
    return board.step(
        f"Cut the distribution of {x} to the values that meet a condition, and divide by the mass "
        "that is kept." + f" That mass is the likelihood of {names(others)}." * bool(others),
        line("{}: {}", words("condition"), board.formula(event)),
        *lines,
        equal(words("the mass kept"), *kept),
    )


def plate_integrated(board: Board, variable: Variable, terms: list[Expression]) -> Step:
    x, others = board.formula(variable), variables_of(terms) - {variable}
    verb, how = (
        ("Sum", "sum") if variable.is_discrete else ("Integrate", "integral, by quadrature,")
    )
    owner = f"Given {names(board.unknowns(others))}, its" if others else "Its"
    product, definitions = factored(board, terms, each=variable.shape)
    note_pull(board, variable, terms[1:])
    name = board.renamed(marginal_likelihood(variable, others), [variable, *others])
    return board.step(
        f"{verb} out {x}, member by member. {owner} {variable.shape[0]:,} members are "
        f"independent, so each gets one {how} over its own rows. The result, Z, says how well that "
        "member's data are explained",
        *definitions,
        equal(name, averaged_over(x, product, variable.is_discrete)),
    )


def integrated(board: Board, core: Any) -> Step:
    """The step for a core."""
    domains = {v: domain.values for v, domain in core.integrand.sums.domains.items()}
    sentences, lines = [], []
    for term in core.terms:
        sentence, more = of_whole_list(board, term, core.terms)
        sentences += [sentence] if sentence else []
        lines += more
    is_listed = not (core.dims or lines or getattr(core.domains.long_sum, "has_tail", False))
    if is_listed and (table := bayes_table(board, core.terms, domains, core.log_total)):
        return table
    unknowns, (product, definitions) = (
        symbols(board.unknowns(core.variables)),
        factored(board, core.terms if board.shows_evidence else as_in_model(board, core.terms)),
    )
    posterior = proportional(board.posterior(unknowns), product, over=core.variables)
    if board.shows_evidence:
        name = board.factor(core.variables, [], core.log_total)
        whole = board.total(core.variables, product)
        lines.append(equal(name, whole, probability(core.log_total, core.error)))
    sentence = " ".join([*_how_totalled(board, core), *sentences])
    return board.step(sentence, posterior, *definitions, *lines)


def _how_totalled(board: Board, core: Any) -> list[str]:
    domains, long_sum = dict(core.integrand.sums.domains), core.domains.long_sum
    sentences = [
        "By Bayes's rule, the posterior is the prior times the likelihood, divided by its total."
    ]
    if long_sum and long_sum.has_tail:
        del domains[long_sum.variable]
        sentences.append(
            f"Sum over {board.formula(long_sum.variable)}, which has a long tail: "
            f"{long_sum.exact_terms:,} terms are added one by one, and the rest as an integral "
            "(Euler-Maclaurin)."
        )
    if domains:
        sizes = " × ".join(f"{len(each.values):,}" for each in [*domains.values()][:MOST_NAMED])
        sizes += " × …" * (len(domains) > MOST_NAMED)
        order = ", one unknown at a time" if len(domains) > 2 else ""
        sentences.append(f"Sum over {names(board.unknowns(domains))} ({sizes} values{order}).")
    if core.dims:
        peaks = f" around {len(core.modes)} peaks" if len(core.modes) > 1 else ""
        sentences.append(
            f"Integrate over {names(board.unknowns(core.integrand.continuous))} numerically, by "
            f"quadrature in {core.dims} dimension{'s' * (core.dims > 1)} ({core.rule.method}{peaks}"
            f", with {core.rule.points.shape[1]:,} nodes and an estimated error of "
            f"{max(core.error, 1e-15):.0e} standard deviations)."
        )
    return sentences


def latent_gaussian(
    board: Board,
    variables: list[Variable],
    hyperparameters: list[Variable],
    rows: int,
    error: float,
) -> Step:
    each = f", given {names(board.unknowns(hyperparameters))}" if hyperparameters else ""
    priors = [uncut(board.post.graph.priors[v]) for v in variables if v in board.post.graph.priors]
    has_others = any(isinstance(prior, StudentT | Cauchy | Laplace) for prior in priors)
    sentence = (
        f"Integrate out {names(board.unknowns(variables))} by expectation propagation{each}. The "
        f"likelihood has {rows:,} rows, and each depends on these {size_of(variables):,} numbers "
        "only through one linear predictor. "
        + "A prior that is neither Normal nor flat counts as one more row. "
        * has_others
        + "Put a Normal curve in the place of each row, so that the numbers are jointly Normal. "
        "Adjust each curve until swapping it for the true row changes neither the mean nor the "
        "variance of its predictor. The rows' third moments then give each marginal its skewness, "
        f"and the next terms of that series give the error: about {error:.1g} of a standard "
        "deviation."
    )
    predictor = board.let("η t", about="a row's linear predictor")
    centre = board.let("m c", about="the centre of its curve")
    width = board.let("s h", about="the width of its curve")
    curve = call("exp", -(squared((predictor - centre) / width) / 2))
    lines = [predictor, centre, width]
    lines.append(line("{} ≈ {}", words("its likelihood"), words("a constant") * curve))
    if hyperparameters:
        name = board.factor(variables, hyperparameters, 0.0)
        lines.append(equal(name, words("the integral of their prior times the likelihood")))
    return board.step(sentence, *lines)
