"""Textbook formulas that hold for a result, though the engine reached it by a general route.

Each function gives no formulas where its conditions are not met.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from scipy.special import betaln

from plainbayes.display.formulas import (
    Binding,
    Formula,
    as_formula,
    call,
    number,
    symbol,
    template,
    words,
)
from plainbayes.distributions import (
    Beta,
    Distribution,
    Gamma,
    Mixture,
    Poisson,
    PowerLaw,
    SpeciesCounts,
    Truncated,
    Uniform,
    WithoutReplacement,
)
from plainbayes.distributions.parametric.notation import choose, factorial
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.linear import linear_pieces
from plainbayes.inference.narration.legend import Legend
from plainbayes.inference.narration.notation import (
    averaged_over,
    density,
    equal,
    given,
    line,
    name_of,
    summed,
    symbols,
)
from plainbayes.inference.terms import LogDensity

_LONGEST_SUM = 10_000


def of_whole_list(
    term: Expression, terms: list[Expression], legend: Legend
) -> tuple[str, list[Formula]]:
    """What a likelihood for a whole list takes from it, in words and in formulas."""
    if not isinstance(term, LogDensity) or not isinstance(term.value, Constant):
        return "", []
    if isinstance(term.distribution, WithoutReplacement) and term.value.ndim == 1:
        others = [other for other in terms if other is not term]
        total = as_expression(term.distribution.population)
        return _serial_numbers(total, term.value, others, legend)
    if isinstance(term.distribution, SpeciesCounts) and term.value.ndim == 1:
        return _species(term.distribution, term.value, legend)
    return "", []


def _serial_numbers(
    total: Expression, value: Constant, others: list[Expression], legend: Legend
) -> tuple[str, list[Formula]]:
    data = value.value
    n, m, big = total.formula(), legend.letter("m"), legend.letter("M")
    name = density(name_of(value), [n])
    sentence = f"Only the number of sightings, {m}, and the largest of them, {big}, matter."
    formulas = [
        line(
            "{} = {}, for {} ≥ {}",
            name,
            1 / line("{} … {}", n * (n - 1), (n - m + 1).within(Binding.ATOM)),
            n,
            big,
        ),
        line("{} = {}, {} = {}", m, len(data), big, data.max()),
    ]
    own = others[0] if len(others) == 1 else None
    prior = (
        concrete(own.distribution) if isinstance(own, LogDensity) and own.value is total else None
    )
    if not isinstance(prior, PowerLaw) or prior.has_unknowns or prior.exponent != 0:
        return sentence, formulas
    if prior.upper < np.inf or prior.lower > data.max() or len(data) <= 2:
        return sentence, formulas
    k, seen, largest = legend.letter("nkj"), len(data), data.max()
    return sentence + " With a flat prior and no cap, the sum telescopes.", [
        *formulas,
        equal(
            call("P", line("{} > {}", n, k)),
            choose(big - 1, m - 1) / choose(k, m - 1),
            choose(largest - 1, seen - 1) / choose(k, seen - 1),
        ),
        equal(
            line("E[{}]", n), (big - 1) * (m - 1) / (m - 2), (largest - 1) * (seen - 1) / (seen - 2)
        ),
    ]


def _species(family: SpeciesCounts, value: Constant, legend: Legend) -> tuple[str, list[Formula]]:
    data = value.value
    n, counts = as_formula(family.species), name_of(value)
    name = density(counts, legend.unknowns(parents(family)))
    sentence = (
        "The shares of the species are integrated out exactly (Dirichlet with multinomial), and "
        f"those seen could be any of the {n}."
    )
    if not is_constant(as_expression(family.concentration), 1):
        return sentence, [equal(name, concrete(family).density_formula(counts))]
    m, big, d, t = map(legend.letter, "mNdt")

    def kernel(seen: Formula | float, size: Formula | float) -> Formula:
        return choose(n, seen) * factorial(n - 1) / factorial(n + size - 1)

    seen, size = int(np.count_nonzero(data)), data.sum()
    return f"{sentence} Only the number of species seen, {m}, and of individuals, {big}, matter.", [
        equal(name, factorial(big) * kernel(m, big)),
        line("{} = {}, {} = {}", m, seen, big, size),
        line("{} ∝ {}", name, kernel(seen, size)),
        line(
            "share of a species seen {} times | {} ~ {}", d, n, call("Beta", 1 + d, n + big - d - 1)
        ),
        line("E[new species in {} more | {}] = {}", t, n, (n - m) * t / (n + big + t - 1)),
    ]


def beta_comparison(chance: Formula, a: Distribution, b: Distribution) -> list[Formula]:
    """P(a > b) for two Betas, as a finite sum."""
    if not (isinstance(a, Beta) and isinstance(b, Beta)) or a.shape or b.shape:
        return []
    if a.alpha % 1 or a.alpha > _LONGEST_SUM:
        return []

    def written(
        a1: Formula | float, b1: Formula | float, a2: Formula | float, b2: Formula | float
    ) -> Formula:
        i = symbol("i")
        term = call("B", a2 + i, b1 + b2) / ((b1 + i) * call("B", 1 + i, b1) * call("B", a2, b2))
        return summed(i, 0, a1 - 1, term)

    i = np.arange(float(a.alpha))
    logs = betaln(b.alpha + i, a.beta + b.beta) - np.log(a.beta + i) - betaln(1 + i, a.beta)
    total = np.exp(logs - betaln(b.alpha, b.beta)).sum()
    return [
        equal(chance, written(*map(symbol, ("α1", "β1", "α2", "β2")))),
        equal(chance, written(*map(float, (a.alpha, a.beta, b.alpha, b.beta))), total),
    ]


def likelihood_polynomial(
    about: Expression, mixture: Mixture, log_evidence: float, prior: Distribution | None
) -> list[Formula]:
    """For a Beta prior that became a mixture of Betas, the likelihood that did it."""
    parts: Any = mixture.components
    prior = prior and concrete(prior)
    if not isinstance(parts, Beta) or not isinstance(prior, Beta | Uniform) or prior.has_unknowns:
        return []
    if prior.support() != (0, 1):
        return []
    alpha, beta = (prior.alpha, prior.beta) if isinstance(prior, Beta) else (1, 1)
    logs = mixture.log_weights + log_evidence + betaln(alpha, beta)
    sizes = np.exp(logs - betaln(parts.alpha, parts.beta))
    rows = [
        (number(float(f"{c:.9g}")), a, b)
        for c, a, b in zip(sizes, parts.alpha, parts.beta, strict=True)
    ]
    x = about.formula()
    terms = [size * x ** (a - alpha) * (1 - x) ** (b - beta) for size, a, b in rows]
    weights = [size * call("B", a, b) for size, a, b in rows]
    return [
        equal(call("L", x), reduce(Formula.__add__, terms)),
        line("weights ∝ {}", symbols(weights)),
        equal(
            averaged_over(x, density(x, ()) * call("L", x), is_sum=False),
            reduce(Formula.__add__, weights) / call("B", alpha, beta),
            np.exp(log_evidence),
        ),
    ]


def poisson_of_cut_gamma(
    about: Expression, count: Distribution | None, solution: Any
) -> tuple[str, list[Formula]]:
    """A Poisson count whose rate is a multiple of an unknown with a cut Gamma distribution."""
    if not isinstance(count, Poisson) or count.shape or len(parents(count)) != 1:
        return "", []
    (rate,) = parents(count)
    conditional = getattr(solution.first_eliminated([rate]), "distribution", None)
    pieces = linear_pieces(as_expression(count.rate), {rate}) or []
    if (
        not isinstance(conditional, Truncated)
        or parents(conditional)
        or rate.shape
        or len(pieces) != 1
    ):
        return "", []
    cut: Any = concrete(conditional)
    if not isinstance(cut.base, Gamma) or not isinstance(about, Variable):
        return "", []
    slope = pieces[0].coefficient.range[0]
    legend, r = Legend(about, rate), rate.formula()
    j, a, b, c = map(legend.letter, "jabc")

    def written(
        a: Formula | float, share: Formula, lower: Formula | float, upper: Formula | float
    ) -> Formula:
        return choose(j + a - 1, j) * share**j * (call("P", j + a, upper) - call("P", j + a, lower))

    alpha, both = float(cut.base.alpha), cut.base.rate + slope
    name = call("P", given(equal(about, j)))
    mean, variance = template("E[{}]", None, r), template("Var[{}]", None, r)
    ends = [(b + c) * words(end) for end in ("lower", "upper")]
    return "The integral is also a difference of regularised incomplete gamma functions P(·, ·).", [
        line("{} ∝ {}", name, written(a, c / (b + c), *ends)),
        line("{} = {}, {} = {}, {} = {}", a, alpha, b, cut.base.rate, c, slope),
        line(
            "{} ∝ {}",
            name,
            written(alpha, number(slope / both), both * cut.lower, both * cut.upper),
        ),
        line("E[{}] = {}", about, slope * mean),
        line("Var[{}] = {}", about, slope * mean + number(slope) ** 2 * variance),
    ]
