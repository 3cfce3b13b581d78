"""The steps from a model to its posterior."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, call, listed, symbol, words
from plainbayes.distributions import Poisson, SpeciesCounts, WithoutReplacement
from plainbayes.distributions.symbolic import parents
from plainbayes.expressions import Constant, Variable, in_order
from plainbayes.inference.narration.notation import (
    accuracy,
    chance_of_data,
    density,
    given,
    line,
    names,
    product,
    symbols,
)
from plainbayes.inference.terms import LogDensity, parameter_edges, unweighted, variables_of

_MOST_LINES = 30


def declarations(graph: Any) -> list[Formula]:
    lines = []
    for name, quantity in graph.names.items():
        if not isinstance(quantity, Variable) or quantity.name != name:
            lines.append(line("{} = {}", symbol(name), quantity))
            continue
        prior = graph.priors[quantity]
        count = math.prod(quantity.shape[: quantity.ndim - len(prior.event_shape)])
        each = words(f", for each of {count:,}" if count > 1 else "")
        lines.append(
            line("{} ~ {}{}", quantity, prior, each)
            if each.text
            else line("{} ~ {}", quantity, prior)
        )
    return (
        lines
        if len(lines) <= _MOST_LINES
        else [*lines[:10], words(f"and {len(lines) - 10:,} more")]
    )


def model(graph: Any, evidence: Any, set_aside: list[Variable], terms: list[Any]) -> Step:
    sentences, facts = (
        ["Start from the model" + (" and the evidence." if evidence else ", with no evidence.")],
        [],
    )
    for variable, batches in evidence.data.items():
        for data in batches:
            facts.append(_fact(variable, data))
            shared = [
                parent for parent in in_order(parents(graph.priors[variable])) if not parent.shape
            ]
            own = [
                parent
                for parent in in_order(parents(graph.priors[variable]))
                if parent.shape == variable.shape != ()
            ]
            if data.is_repeated and shared:
                count = len(data.lower) if data.counts is None else data.counts.sum()
                sentences.append(
                    f"The {count:,g} values of {variable} are repeats that share one {names(shared)}."
                )
            elif own:
                sentences.append(f"Each member of {variable} has its own {names(own)}.")
            if not data.is_exact:
                sentences.append(
                    f"A censored value of {variable} counts by the probability of its range."
                )
    facts += [event.formula() for event in evidence.events]
    facts += [line("log likelihood = {}", each) for each in evidence.log_likelihoods]
    facts += [line("{} = {}", *reading) for reading in evidence.readings]
    priors = [
        term.distribution
        for term in (unweighted(t)[1] for t in terms)
        if hasattr(term, "distribution")
    ]
    edges = dict.fromkeys(str(edge) for prior in priors for edge in parameter_edges(prior))
    if edges:
        sentences.append(
            f"The model has no mass where a parameter would be invalid, so it needs {names(edges)}."
        )
    if evidence and set_aside:
        sentences.append(
            f"No evidence depends on {names(set_aside)}, which can wait until asked for."
        )
    return Step(" ".join(sentences), *declarations(graph), *facts[:_MOST_LINES])


def _fact(variable: Variable, data: Any) -> Formula:
    if data.is_exact and data.counts is None:
        return line("{} = {}", variable, data.lower)
    if data.is_exact:
        return line("{} = {}, with counts {}", variable, data.lower, data.counts)
    censored = int(np.sum(data.lower != data.upper))
    return line(
        "{}: {}", variable, words(f"{data.lower.size:,} rows, of which {censored:,} are censored")
    )


def solved_for(variable: Variable, expression: Any, value: float, solution: Any) -> Step:
    return Step(
        f"Since {expression} is exactly {as_formula(value)}, the others fix {variable}",
        line("{} = {}", variable, solution),
    )


def reduced(term: Any, shorter: Any, is_summarised: bool) -> Step:
    found = [node.name for node in term.nodes() if isinstance(node, Constant) and node.name]
    subject = f"the {term.shape[0]:,} rows" + (f" of {found[0]}" if found else "")
    if is_summarised:
        return Step(
            f"Reduce {subject} to their sufficient statistics: the likelihood depends on nothing "
            f"else, so {shorter.shape[0]:,} weighted values stand in for them."
        )
    return Step(f"Reduce {subject} to the {shorter.shape[0]:,} that differ, each with its count.")


def thinned(variable: Variable, seen: Any, noticed: Any, missed: Any) -> Step:
    kind = "Poisson" if isinstance(noticed, Poisson) else "Binomial"
    why = (
        "those noticed and those missed are independent Poisson counts"
        if kind == "Poisson"
        else "two chances in a row multiply"
    )
    name = symbol(seen.name) if getattr(seen, "name", None) else seen.formula()
    others = in_order(parents(noticed))
    return Step(
        f"Sum out {variable} (a thinned {kind} is {kind}: {why})",
        line("{} | {} ~ {}", name, symbols(others), noticed)
        if others
        else line("{} ~ {}", name, noticed),
        line("{} | {} ~ {} + {}", variable, listed([*others, name]), seen, missed),
    )


def confined(variable: Variable, events: list[Any], cut: Any, mass: Any) -> Step:
    return Step(
        f"Integrate out {variable}. Only {names(events)} bears on it, so that goes in the limits, "
        "and leaves a difference of its cdf",
        line("{} ~ {}", given(variable, parents(cut)), cut),
        line("{} = {}", call("P", listed(events)), mass),
    )


def gaussian_block(block: Any, bounded: list[Variable]) -> Step:
    variables, scales, layout = block.variables, block.factorised.variables, block.layout
    count = sum(math.prod(variable.shape) for variable in variables)
    sentences = [
        f"Integrate out {names(variables)} exactly ({count:,} in all). They enter only the means of "
        f"Normals, and linearly, so{f', given {names(in_order(scales))},' if scales else ''} they are jointly Normal. "
        f"With the {block.rows:,} rows of data and priors scaled to A·x = b + noise, a QR factorisation gives A = Q·R."
    ]
    if layout.local and layout.shared:
        sentences.append(
            f"Each row holds one member of {names(layout.local)}, so those are removed one at a time."
        )
    wide = [variable for variable in bounded if np.isfinite(variable.range).any()]
    if wide:
        sentences.append(
            f"The bounds on {names(wide)} were checked, and cut off no mass that matters."
        )
    x = symbols(variables)
    return Step(
        " ".join(sentences),
        line(
            "{} ~ {}", given(x, scales), call("Normal", mean=line("R⁻¹ Qᵀ b"), cov=line("(Rᵀ R)⁻¹"))
        ),
        line(
            "{} ∝ exp(−{} / 2) / (|det R| · ∏ scales)",
            chance_of_data(x, scales),
            words("residual sum of squares"),
        ),
    )


def members_integrated(variable: Variable, terms: list[Any]) -> Step:
    others = variables_of(terms) - {variable}
    verb, how = (
        ("Sum", "sum")
        if variable.is_discrete
        else ("Integrate", "adaptive rule, centred on its own peak")
    )
    return Step(
        f"{verb} out {variable}, member by member. Given {names(in_order(others))}, its "
        f"{variable.shape[0]:,} members are independent, so each gets one {how}",
        line("{} = ∏ ∫ {} d{}", chance_of_data(variable, others), product(terms), variable),
    )


def integrated(core: Any) -> Step:
    """The step for a core."""
    domains, long_sum = core.integrand.sums.domains, core.domains.long_sum
    sentences = []
    for variable in domains:
        if long_sum and variable is long_sum.variable and long_sum.has_tail:
            sentences.append(
                f"Sum over {variable}, which has a long tail: {long_sum.exact_terms:,} terms are added "
                "one by one, and the rest as an integral (Euler-Maclaurin)."
            )
    listed_ones = [
        v for v in domains if not (long_sum and v is long_sum.variable and long_sum.has_tail)
    ]
    if listed_ones:
        sizes = " × ".join(f"{len(domains[variable].values):,}" for variable in listed_ones[:8])
        order = ", one unknown at a time" if len(listed_ones) > 2 else ""
        sentences.append(
            f"Sum over {names(listed_ones)} exactly ({sizes} values{order}), and divide by the total."
        )
    if core.dims:
        peaks = f" around {len(core.frames)} peaks" if len(core.frames) > 1 else ""
        sentences.append(
            f"No closed form is left for {names(core.integrand.continuous)}, so integrate in "
            f"{core.dims} dimension{'s' * (core.dims > 1)} by {core.rule.method}{peaks}, with "
            f"{core.rule.points.shape[1]:,} nodes and {accuracy(core.error)}."
        )
    formulas = [line("{} ∝ {}", density(symbols(core.variables)), product(core.terms))]
    for term in core.terms:
        sentence, statistics = _statistics(unweighted(term)[1])
        sentences += [sentence] if sentence else []
        formulas += statistics
    return Step(" ".join(sentences), *formulas)


def _statistics(term: Any) -> tuple[str, list[Formula]]:
    """What a likelihood for a whole list takes from it."""
    if not isinstance(term, LogDensity) or not isinstance(term.value, Constant):
        return "", []
    data, family = term.value, term.distribution
    seen = line("{} = {}", call("len", data), np.count_nonzero(data.value))
    if isinstance(family, WithoutReplacement):
        largest = line("{} ≥ {} = {}", family.population, call("max", data), data.value.max())
        return "Only the number of sightings and the largest of them matter.", [seen, largest]
    if isinstance(family, SpeciesCounts):
        only = " Only the number of species seen and the number of individuals matter." * (
            family.concentration.range == (1, 1)
        )
        return (
            "The shares of the species are integrated out exactly (Dirichlet with multinomial), and "
            f"those seen could be any of the {family.species}.{only}",
            [seen, line("Σ {} = {}", data, data.value.sum())],
        )
    return "", []
