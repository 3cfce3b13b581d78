"""The steps from a model to its posterior."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    listed,
    symbol,
    template,
    words,
)
from plainbayes.distributions import Distribution, Poisson
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Constant, Expression, Variable, in_order
from plainbayes.inference.evidence import Data, Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.narration.factors import factored
from plainbayes.inference.narration.identities import of_whole_list
from plainbayes.inference.narration.legend import Legend
from plainbayes.inference.narration.notation import (
    DATA,
    MOST_NAMED,
    averaged_over,
    density,
    equal,
    given,
    line,
    marginal_likelihood,
    name_of,
    names,
    quadrature,
    symbols,
)
from plainbayes.inference.terms import parameter_edges, unweighted, variables_of
from plainbayes.numerics import Array

_MOST_LINES = 30


def declarations(graph: Graph) -> list[Formula]:
    lines = [_declaration(graph, name, quantity) for name, quantity in graph.names.items()]
    if len(lines) > _MOST_LINES:
        return [*lines[:10], words(f"and {len(lines) - 10:,} more")]
    return lines


def _declaration(graph: Graph, name: str, quantity: Expression) -> Formula:
    if not isinstance(quantity, Variable) or quantity.name != name:
        return line("{} = {}", symbol(name), quantity)
    prior = graph.priors[quantity]
    count = math.prod(quantity.shape[: quantity.ndim - len(prior.event_shape)])
    if count > 1:
        return line("{} ~ {}, for each of {}", quantity, prior, count)
    return line("{} ~ {}", quantity, prior)


def model(
    graph: Graph,
    evidence: Evidence,
    set_aside: list[Variable],
    terms: list[Expression],
    cuts: list[Expression],
) -> Step:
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
    facts += [event.formula() for event in evidence.events]
    facts += [line("log likelihood = {}", each) for each in evidence.log_likelihoods]
    facts += [line("{} = {}", *reading) for reading in evidence.readings]
    families = [getattr(unweighted(term)[1], "distribution", None) for term in terms]
    limits = [edge for family in families if family for edge in parameter_edges(family)]
    edges = dict.fromkeys(map(str, limits + cuts))
    if edges:
        sentences.append(
            f"The model has no mass where a parameter would be invalid, so it needs {names(edges)}."
        )
    if evidence and set_aside:
        sentences.append(
            f"No evidence depends on {names(set_aside)}, which can wait until asked for."
        )
    facts = [line("{}: {}", DATA, fact) for fact in facts[:_MOST_LINES]]
    return Step(" ".join(dict.fromkeys(sentences)), *declarations(graph), *facts)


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
        sentences.append(
            f"The {count:,.10g} values of {variable} are repeats that share one {names(shared)}."
        )
    elif own:
        sentences.append(f"Each member of {variable} has its own {names(own)}.")
    if not data.is_exact:
        sentences.append(f"A censored value of {variable} counts by the probability of its range.")
    return sentences


def _fact(variable: Variable, data: Data) -> Formula:
    if data.unseen.any():
        return line(
            "{} = {}, and {} not seen", variable, data.lower[~data.unseen], data.unseen.sum()
        )
    if data.is_exact and data.counts is not None:
        return line("{} = {}, with counts {}", variable, data.lower, data.counts)
    if data.is_exact:
        return line("{} = {}", variable, data.lower)
    counts = _row_count(data), _row_count(data, data.lower != data.upper)
    return line("{1} values of {0}, with {2} censored", variable, *counts)


def options_named(
    variable: Variable, chosen: Expression, priors: dict[Variable, Distribution]
) -> Step:
    return Step(
        f"The options of {variable} are not of one kind, so give each its own unknown",
        line("{} = {}", variable, chosen),
        *[line("{} ~ {}", *pair) for pair in priors.items()],
    )


def solved_for(
    variable: Variable, expression: Expression, value: float, solution: Expression
) -> Step:
    return Step(
        f"Since {expression} is exactly {as_formula(value)}, the others fix {variable}",
        line("{} = {}", variable, solution),
    )


def reduced(term: Expression, shorter: Expression, is_summarised: bool) -> Step:
    found = [node.name for node in term.nodes() if isinstance(node, Constant) and node.name]
    subject = f"the {term.shape[0]:,} rows" + (f" of {found[0]}" if found else "")
    if is_summarised:
        return Step(
            f"Reduce {subject} to their sufficient statistics: the likelihood depends on nothing "
            f"else, so {shorter.shape[0]:,} weighted values stand in for them."
        )
    return Step(f"Reduce {subject} to the {shorter.shape[0]:,} that differ, each with its count.")


def thinned(
    variable: Variable, seen: Expression, noticed: Distribution, missed: Distribution
) -> Step:
    why = (
        "a thinned Poisson is Poisson: those noticed and those missed are independent counts"
        if isinstance(noticed, Poisson)
        else "a thinned Binomial is Binomial: two chances in a row multiply"
    )
    name, others = name_of(seen), in_order(parents(noticed))
    return Step(
        f"Sum out {variable} ({why})",
        line("{} ~ {}", given(name, others), noticed),
        line("{} ~ {} + {}", given(variable, [*others, name]), seen, missed),
    )


def stretched(variable: Variable, stretch: Variable, edges: Array) -> Step:
    return Step(
        f"Integrate out {variable}. It is only compared with fixed numbers, so the likelihood is "
        f"level on each of the {len(edges) - 1:,} stretches between them. What is left is a sum "
        f"over the {stretch}, each weighted by its prior mass",
        line("{} = {}", symbol("ends"), edges),
    )


def subtotalled(expression: Expression, count: int) -> Step:
    return Step(
        f"A table over all of {names(in_order(expression.variables))} would be large. So combine "
        f"them a few at a time, in {count:,} subtotals, each of which needs only a small table."
    )


def margin_taken(variable: Variable, total: Expression, margin: Distribution) -> Step:
    return Step(
        f"Add up the cells that have {variable} as a factor. The others have 1 − {variable}, so "
        f"only that total says anything about {variable}",
        line("{} ~ {}", total, margin),
    )


def confined(
    variable: Variable, events: list[Expression], cut: Distribution, mass: Expression
) -> Step:
    return Step(
        f"Integrate out {variable}. Only {names(events)} bears on it, so that goes in the limits "
        "of the integral, which is then a value of its cdf",
        line("{} ~ {}", given(variable, [*in_order(parents(cut)), DATA]), cut),
        line("{} = {}", call("P", given(listed(events), in_order(mass.variables))), mass),
    )


def gaussian_block(block: Any, bounded: list[Variable]) -> Step:
    variables, scales, layout = block.variables, in_order(block.factorised.variables), block.layout
    count = sum(math.prod(variable.shape) for variable in variables)
    w, a, z, q, r = map(Legend(*variables, *scales).letter, "wAzQR")
    enters, result = (
        ("It enters", "it is")
        if count == 1
        else (f"These {count:,} numbers enter", "they are jointly")
    )
    sentences = [
        f"Integrate out {names(variables)} exactly. {enters} only the means of Normals, and "
        f"linearly, so {f'for any one {names(scales)} ' if scales else ''}{result} Normal, as in "
        f"least squares. Divide each of the {block.rows:,} rows of data and priors by its scale, "
        f"stack them as {a * w} = {z} + noise, and factorise {a} = {q * r}."
    ]
    if layout.local and layout.shared:
        sentences.append(
            f"Each row holds one member of {names(layout.local)}, so those go one at a time."
        )
    wide = [variable for variable in bounded if np.isfinite(variable.range).any()]
    if wide:
        sentences.append(
            f"The bounds on {names(wide)} were checked, and cut off no mass that matters."
        )
    q_turned, r_turned = (template("{}ᵀ", r"{}^\top", each) for each in (q, r))
    normal = call("Normal", mean=r**-1 * q_turned * z, cov=(r_turned * r) ** -1)
    formulas = [
        line("{} = ({})" if len(variables) > 1 else "{} = {}", w, symbols(variables)),
        line("{} ~ {}", given(w, [*scales, DATA]), normal),
    ]
    if scales:
        left = call("exp", -(words("residual sum of squares") / 2))
        left /= template(
            "|det {}| · ∏ scales",
            r"|\det {}| \cdot \prod \text{{scales}}",
            r,
            binding=Binding.PRODUCT,
        )
        formulas.append(line("{} ∝ {}", marginal_likelihood(listed(variables), scales), left))
        sentences.append(f"The integral, Z, says how well each {names(scales)} explains the data.")
    return Step(" ".join(sentences), *formulas)


def plate_integrated(variable: Variable, terms: list[Expression]) -> Step:
    others, legend = in_order(variables_of(terms) - {variable}), Legend(*terms)
    verb, how = ("Sum", "sum") if variable.is_discrete else ("Integrate", "adaptive rule")
    owner = f"Given {names(others)}, its" if others else "Its"
    product, definitions = factored(terms, legend, by_row=True)
    return Step(
        f"{verb} out {variable}, member by member. {owner} "
        f"{variable.shape[0]:,} members are independent, so each gets one {how} over its own rows. "
        "The result, Z, says how well the data are explained",
        equal(
            marginal_likelihood(variable, others),
            averaged_over(variable, product, variable.is_discrete),
        ),
        *definitions,
        *legend.lines,
    )


def integrated(core: Any) -> Step:
    """The step for a core."""
    legend, sentences = Legend(*core.terms), _how_summed(core)
    if core.dims:
        sentences.append(
            f"No closed form is left for {names(core.integrand.continuous)}, so integrate by "
            f"{quadrature(core, core.error)}."
        )
    unknowns = symbols(legend.unknowns(core.variables))
    product, formulas = factored(core.terms, legend)
    for term in core.terms:
        sentence, more = of_whole_list(term, core.terms, legend)
        sentences += [sentence] if sentence else []
        formulas += more
    posterior = line("{} ∝ {}", density(unknowns), product)
    return Step(" ".join(sentences), posterior, *formulas, *legend.lines)


def _how_summed(core: Any) -> list[str]:
    domains, long_sum, sentences = dict(core.integrand.sums.domains), core.domains.long_sum, []
    if long_sum and long_sum.has_tail:
        del domains[long_sum.variable]
        sentences.append(
            f"Sum over {long_sum.variable}, which has a long tail: {long_sum.exact_terms:,} terms "
            "are added one by one, and the rest as an integral (Euler-Maclaurin)."
        )
    if domains:
        sizes = " × ".join(f"{len(each.values):,}" for each in [*domains.values()][:MOST_NAMED])
        order = ", one unknown at a time" if len(domains) > 2 else ""
        sentences.append(
            f"Weigh every value of {names(domains)} by Bayes's rule ({sizes} values{order}), "
            "and divide by the total."
        )
    return sentences


def latent_gaussian(
    variables: list[Variable], hyperparameters: list[Variable], rows: int, error: float
) -> Step:
    count = sum(math.prod(variable.shape) for variable in variables)
    w, a, m, s = map(Legend(*variables, *hyperparameters).letter, "wams")
    each = f", for any one {names(hyperparameters)}" if hyperparameters else ""
    sentence = (
        f"Integrate out {names(variables)} by expectation propagation{each}. These {count:,} "
        f"numbers have Normal or flat priors, and each of {rows:,} rows of data depends on one "
        f"linear predictor, {a * w}. Put a Normal curve in the place of each row's likelihood, "
        f"so that they are jointly Normal. Adjust its {m} and {s} until putting any one row "
        "back changes neither the mean nor the variance of its predictor. The rows' third moments "
        "then give each marginal its skewness, and the next terms of that series give the error: "
        f"about {error:.1g} of a standard deviation."
    )
    predictor = template("({})", None, a * w)
    return Step(
        sentence,
        line("{} = ({})" if len(variables) > 1 else "{} = {}", w, symbols(variables)),
        line(
            "{} ≈ {}", words("a row's likelihood"), call("exp", -(((predictor - m) / s) ** 2) / 2)
        ),
    )
