"""Closed-form updates, first in symbols and then in numbers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, call, number, template, words
from plainbayes.distributions import (
    Beta,
    Binomial,
    Dirichlet,
    Distribution,
    Flat,
    Gamma,
    HalfNormal,
    Kde,
    Normal,
    PowerLaw,
    Uniform,
)
from plainbayes.distributions.parametric.notation import choose, root
from plainbayes.distributions.symbolic import concrete, parents, uncut
from plainbayes.expressions import Expression, Variable
from plainbayes.inference.narration.legend import Legend
from plainbayes.inference.narration.notation import (
    DATA,
    averaged_over,
    density,
    equal,
    given,
    line,
    marginal_likelihood,
    name_of,
    names,
    one,
    summed,
    symbols,
)
from plainbayes.inference.terms import LogDensity, unweighted
from plainbayes.numerics import Array

# What the two statistics of each likelihood count.
_STATISTICS = {
    "Bernoulli": ("successes", "failures"),
    "Binomial": ("successes", "failures"),
    "Geometric": ("successes", "failures"),
    "NegativeBinomial": ("successes", "failures"),
    "Poisson": ("events", "exposure"),
    "Exponential": ("events", "exposure"),
    "Gamma": ("total shape", "weighted total"),
}


class Likelihood(Protocol):
    """A term in which a parameter of the `family` is slope · x + offset."""

    @property
    def term(self) -> Expression: ...
    @property
    def family(self) -> Distribution: ...
    @property
    def slope(self) -> Expression: ...
    @property
    def offset(self) -> Expression: ...


def updated(
    variable: Variable,
    prior: Distribution,
    matches: Sequence[Likelihood],
    sums: Sequence[Expression | float],
    posterior: Distribution,
    marginal: Expression,
) -> Step:
    family, base = uncut(posterior), uncut(prior)
    legend = Legend(variable, *prior.parameters, *[found.term for found in matches])
    kinds = list(dict.fromkeys(type(found.family).__name__ for found in matches))
    is_flat = isinstance(base, Flat | Uniform)
    x, y = variable.formula(), name_of(unweighted(matches[0].term)[1].children[0])
    sentence = (
        f"Update {'each member of ' if variable.shape else ''}{variable} "
        f"({one('flat' if is_flat else type(base).__name__)} prior and {one(names(kinds))} "
        f"likelihood give {one(type(family).__name__)}"
    )
    conditions = [*legend.unknowns(parents(posterior)), DATA]
    if isinstance(family, Beta | Gamma):
        sentence += ", since powers add)"
        meanings = _STATISTICS[kinds[0]][:: -1 if matches[0].slope.range[1] < 0 else 1]
        formulas = _powers(x, meanings, sums, family, is_flat, legend)
    else:
        sentence += ", since precisions add)"
        formulas = _precisions(
            x, y, matches, None if is_flat else base, family is not posterior, legend
        )
    if family is not posterior:
        sentence += ". The prior's bounds then cut it"
    formulas.append(line("{} ~ {}", given(x, conditions), legend.distribution(posterior, "mn")))
    if marginal.variables:
        sentence += f". What is left, once {variable} is integrated out, weighs the other unknowns"
        formulas.append(_left_over(variable, y, prior, matches, posterior, marginal, legend))
    return Step(sentence, *formulas, *legend.lines)


def _powers(
    x: Formula,
    meanings: Sequence[str],
    sums: Sequence[Expression | float],
    family: Beta | Gamma,
    is_flat: bool,
    legend: Legend,
) -> list[Formula]:
    is_beta, (a, b, alpha, beta) = isinstance(family, Beta), map(legend.letter, "abαβ")

    def kernel(first: Formula, second: Formula) -> Formula:
        return x**first * ((1 - x) ** second if is_beta else call("exp", -(second * x)))

    prior = as_formula(1) if is_flat else kernel(alpha - 1, beta - is_beta * 1)
    first, second = (1 + a, is_beta * 1 + b) if is_flat else (alpha + a, beta + b)
    result = call("Beta", first, second) if is_beta else call("Gamma", first, rate=second)
    name = density(x, [*legend.unknowns(parents(family)), DATA])
    lines = [line("{} ∝ {} ∝ {}", name, prior * kernel(a, b), result)]
    for letter, meaning, total in zip((a, b), meanings, sums, strict=True):
        shown = legend.formula(total) if getattr(total, "variables", None) else total
        lines.append(equal(letter, words(meaning), shown))
        legend.shorten(total, letter)
    if not family.shape and not parents(family):
        numbers = [family.alpha - 1, family.beta - 1 if isinstance(family, Beta) else family.rate]
        lines.append(line("{} ∝ {}", density(x), kernel(*map(as_formula, numbers))))
    return lines


def _precisions(
    x: Formula,
    y: Formula,
    matches: Sequence[Likelihood],
    prior: Normal | HalfNormal | None,
    is_cut: bool,
    legend: Legend,
) -> list[Formula]:
    first = matches[0]
    is_direct = len(matches) == 1 and first.slope.range == (1, 1) and first.offset.range == (0, 0)
    c = legend.formula(prior.loc if isinstance(prior, Normal) else 0)
    h, s = legend.letter("h"), legend.letter("s")
    known = [equal(h, legend.formula(prior.scale))] if prior else []
    if prior and c.value is not None:
        known.insert(0, equal(letter := legend.letter("c"), c))
        c = letter
    lines = [line("prior: {}", call("Normal", c, h))] if prior else []
    if is_direct and not first.term.shape and prior:
        v = legend.letter("v")
        updated = call("Normal", (c * s**2 + y * h**2) / v, h * s / root(v))
        return [
            line("{}, and {} ~ {}", lines[0], y, call("Normal", x, s)),
            line("posterior: {}, where {} = {}", updated, v, h**2 + s**2),
            *([] if is_cut else [line("predicted for {}: {}", y, call("Normal", c, root(v)))]),
            symbols([*known, equal(s, legend.formula(first.family.parameters[-1]))]),
        ]
    slope = as_formula(1) if is_direct else words("slope")
    residual = y if is_direct else y - words("offset")
    gained, pulled = (template("Σ {}", None, each / s**2) for each in (slope**2, slope * residual))
    return [
        *lines,
        line("{} = {}", 1 / words("sd") ** 2, 1 / h**2 + gained if prior else gained),
        line("{} = {}", words("mean") / words("sd") ** 2, c / h**2 + pulled if prior else pulled),
        line("{} = the scale of each {}", s, y),
        *([symbols(known)] if known else []),
    ]


def _left_over(
    variable: Variable,
    y: Formula,
    prior: Distribution,
    matches: Sequence[Likelihood],
    posterior: Distribution,
    marginal: Expression,
    legend: Legend,
) -> Formula:
    """The probability of the data, given the other unknowns."""
    if isinstance(marginal, LogDensity):
        conditions = legend.unknowns(parents(marginal.distribution))
        return line("{} ~ {}", given(y, conditions), legend.distribution(marginal.distribution))
    name, terms = (
        marginal_likelihood(variable, marginal.variables),
        [found.term for found in matches],
    )
    counts = [
        choose(as_formula(term.distribution.n), term.value.formula())
        for term in terms
        if isinstance(term, LogDensity)
        and isinstance(term.distribution, Binomial)
        and not term.shape
    ]
    if len(counts) == len(terms) and isinstance(prior, Beta) and isinstance(posterior, Beta):
        ways = reduce(Formula.__mul__, counts)
        ratio = call("B", posterior.alpha, posterior.beta) / call("B", prior.alpha, prior.beta)
        return equal(name, ways * ratio)
    product = density(variable, ()) * words("likelihood")
    return equal(name, averaged_over(variable, product, is_sum=False))


def unmixed(variable: Variable, prior: Distribution, first: Distribution, count: int) -> Step:
    kind, base = type(uncut(first)).__name__, uncut(prior)
    i = Legend(variable).letter("ijkl")
    own, weight = density(variable, [i]), density(i, ())
    sentence = f"The prior of {variable} is a mixture of {count:,} {kind}s"
    formulas = [
        equal(density(variable, ()), averaged_over(i, weight * own, is_sum=True)),
        equal(density(variable), averaged_over(i, density(i) * density(variable, [i, DATA]), True)),
    ]
    if isinstance(base, Kde) and count > 1:
        mirrored = (
            " and on its mirror images" if np.isfinite([base.lower, base.upper]).any() else ""
        )
        sentence += f", one on each sample{mirrored}, whose common width is the bandwidth"
        spread = np.std(base.components.loc, ddof=1)
        if np.isclose(base.bandwidth, spread * count**-0.2, rtol=1e-9, atol=0):
            power = -(number(1) / 5)
            rules = (
                call("sd", words("samples")) * words("count") ** power,
                spread * number(count) ** power,
            )
            formulas.append(equal(words("bandwidth"), *rules, base.bandwidth))
    return Step(
        f"{sentence}. So update each component, {i}, on its own, and then weigh it by how well it "
        "predicted the data",
        *formulas,
    )


def updated_dirichlet(
    variable: Variable, prior: Dirichlet, totals: Expression | Array, posterior: Distribution
) -> Step:
    alpha, conditions = Legend(variable).letter("α"), [*Legend().unknowns(parents(posterior)), DATA]
    return Step(
        f"Update {variable} (a Dirichlet prior and counts of each kind give a Dirichlet)",
        line("{} ~ {}", given(variable), call("Dirichlet", alpha + words("counts"))),
        line("{} = {}, counts = {}", alpha, prior.alphas, totals),
        line("{} ~ {}", given(variable, conditions), posterior),
    )


def updated_power_law(
    variable: Variable, before: float, seen: float, largest: float, posterior: Distribution
) -> Step:
    x, (a, m, s, big) = variable.formula(), map(Legend(variable).letter, "amsM")
    numbers = equal(a, before), equal(m, seen), equal(s, a + m, before + seen), equal(big, largest)
    return Step(
        f"Update {variable}, whose prior falls with power {a}. A value seen has chance "
        f"1/{variable} if it is at most {variable}, and else none, so the posterior depends only "
        f"on the number of sightings, {m}, and on the largest, {big}",
        line("{} ∝ {} · {} = {}, for {} ≥ {}", density(x), x**-a, x**-m, x**-s, x, big),
        line("{}, {}, {}, {}", *numbers),
        *(_power_sums(variable, a, s, before, posterior) if variable.is_discrete else []),
        line("{} ~ {}", given(variable), posterior),
    )


def _power_sums(
    variable: Variable, a: Formula, s: Formula, before: float, posterior: Distribution
) -> list[Formula]:
    """The total, the moments and the evidence of a power law, by Hurwitz's zeta function."""
    d = concrete(posterior)
    assert isinstance(d, PowerLaw)
    x, j = variable.formula(), Legend(variable).letter("j")
    (lower, upper), power, total = d.support(), d.exponent, call("S", s)

    def log_total(d: PowerLaw) -> float:
        return -d.exponent * np.log(float(d.lower)) - d.log_density(np.asarray(d.lower, float))

    sides = [total, summed(x, lower, upper, x**-s)]
    if power == 1:
        sides.append(call("ψ", upper + 1) - call("ψ", lower))
    elif power > 1:
        sides.append(call("ζ", s, lower) - (call("ζ", s, upper + 1) if upper < np.inf else 0))
    size = np.exp(log_total(d))
    moment = equal(line("E[{}]", x**j), call("S", s - j) / total)
    lines = [
        equal(*sides, *([size] if size else [])),
        equal(density(x), x**-s / total),
        moment if upper < np.inf else line("{}, which is finite only for {} > 1", moment, s - j),
        line("E[{}] = {}, mode = {}", x, d.mean(), d.mode()),
    ]
    prior = PowerLaw(before, *variable.range) if variable.range[0] >= 1 else None
    if prior is not None and prior.is_proper and size:
        ratio = total / summed(x, *variable.range, x**-a)
        lines.append(equal(words("evidence"), ratio, size / np.exp(log_total(prior))))
    return lines


def mirrored(variable: Variable, posterior: Distribution) -> Step:
    return Step(
        f"Update {variable}. Its prior is flat, and the likelihood depends only on how far the "
        "reading is from it, so its posterior is the same curve, centred on the reading",
        line("{} ~ {}", given(variable, parents(posterior)), posterior),
    )
