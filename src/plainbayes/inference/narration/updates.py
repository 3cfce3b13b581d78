"""Closed-form updates, first in symbols and then in numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, call, number, symbol, template
from plainbayes.distributions import Beta, Flat, Gamma, Kde, Uniform
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Variable, as_expression, in_order
from plainbayes.inference.narration.notation import (
    chance_of_data,
    density,
    given,
    line,
    names,
    symbols,
)
from plainbayes.inference.terms import LogDensity, unweighted

_ALPHA, _BETA = symbol("α"), symbol("β")
# What the two statistics of each likelihood are, for data y.
_STATISTICS = {
    "Bernoulli": ("Σ {0}", "Σ (1 − {0})"),
    "Binomial": ("Σ {0}", "Σ (trials − {0})"),
    "Geometric": ("the number of waits", "Σ ({0} − 1)"),
    "NegativeBinomial": ("Σ successes", "Σ {0}"),
    "Poisson": ("Σ {0}", "Σ exposure"),
    "Exponential": ("the number of events", "Σ time"),
    "Gamma": ("Σ shape", "Σ {0}"),
}


def updated(
    variable: Variable,
    prior: Any,
    matches: list[Any],
    sums: list[Any],
    posterior: Any,
    marginal: Any,
) -> Step:
    family, base = getattr(posterior, "base", posterior), getattr(prior, "base", prior)
    kinds = list(dict.fromkeys(type(found.family).__name__ for found in matches))
    kind = "flat" if isinstance(base, Flat | Uniform) else type(base).__name__
    x, (a, b), drawn = variable.formula(), sums, unweighted(matches[0].term)[1].arguments[0]
    name = symbol(drawn.name) if getattr(drawn, "name", None) else drawn.formula()
    each = "each member of " if variable.shape else ""
    sentence = f"Update {each}{variable} (a {kind} prior and a {names(kinds)} likelihood give a {type(family).__name__})"
    if isinstance(family, Beta | Gamma):
        formulas = _powers(x, name, kinds, a, b, family, kind == "flat")
    else:
        formulas = _precisions(x, name, matches, base, kind == "flat")
    formulas.append(line("{} ~ {}", given(variable, parents(posterior)), posterior))
    if isinstance(marginal, LogDensity) and marginal.variables:
        formulas.append(
            line(
                "{} ~ {}",
                line("{} | {}", name, symbols(in_order(parents(marginal.distribution))))
                if parents(marginal.distribution)
                else name,
                marginal.distribution,
            )
        )
    elif marginal.variables and isinstance(family, Beta) and kind != "flat":
        ratio = call("B", family.alpha, family.beta) / call("B", base.alpha, base.beta)
        formulas.append(line("{} ∝ {}", chance_of_data(variable, marginal.variables), ratio))
    return Step(sentence, *formulas)


def _powers(
    x: Formula, y: Formula, kinds: list[str], a: Any, b: Any, family: Any, is_flat: bool
) -> list[Formula]:
    def kernel(first: Any, second: Any) -> Formula:
        return x**first * (
            (1 - x) ** second
            if isinstance(family, Beta)
            else call("exp", -(as_formula(second) * x))
        )

    own, (first, second) = [symbol("a"), symbol("b")], _STATISTICS[kinds[0]]
    own = [symbol(name.text + "′") for name in own] if {x.text, y.text} & {"a", "b"} else own
    prior = (
        as_formula(1)
        if is_flat
        else kernel(_ALPHA - 1, _BETA - 1 if isinstance(family, Beta) else _BETA)
    )
    if isinstance(family, Beta):
        result = call(
            "Beta", (1 if is_flat else _ALPHA) + own[0], (1 if is_flat else _BETA) + own[1]
        )
        numbers = kernel(family.alpha - 1, family.beta - 1)
    else:
        result = call(
            "Gamma", (1 if is_flat else _ALPHA) + own[0], rate=(0 if is_flat else _BETA) + own[1]
        )
        numbers = kernel(family.alpha - 1, family.rate)
    meanings = [line(each, y) for each in (first, second)]
    lines = [line("{} ∝ {} ∝ {}", density(x), prior * kernel(*own), result)]
    lines += [
        line("{} = {} = {}", *each) if len(kinds) == 1 else line("{0} = {2}", *each)
        for each in zip(own, meanings, (a, b), strict=True)
    ]
    return (
        lines
        if as_expression(a).shape
        else [*lines, line("{} ∝ {}", density(x, parents(family)), numbers)]
    )


def _precisions(
    x: Formula, y: Formula, matches: list[Any], prior: Any, is_flat: bool
) -> list[Formula]:
    c, h, s, m, t = map(symbol, "chsmt")
    first = matches[0]
    is_direct = len(matches) == 1 and first.slope.range == (1, 1) and first.offset.range == (0, 0)
    known = (
        [] if is_flat else [line("{} = {}, {} = {}", c, getattr(prior, "loc", 0), h, prior.scale)]
    )
    if is_direct and not first.term.shape and not is_flat:
        v = h**2 + s**2
        return [
            line("prior {}, and {} ~ {}", call("Normal", c, h), y, call("Normal", x, s)),
            line("{} ~ {}", given(x), call("Normal", m, t)),
            line("{} = {}", m, (c * s**2 + y * h**2) / v),
            line("{} = {}", t, h * s / call("sqrt", v)),
            *known,
            line("{} = {}, {} = {}", s, first.family.scale, y, first.term.value),
        ]
    slope, residual = (
        (as_formula(1), y) if is_direct else (line("slope").within(4), line("({} − offset)", y))
    )
    gained, pulled = (
        line("Σ {}", slope**2 / s**2),
        line("Σ {}", slope * Formula(residual.text, residual.latex) / s**2),
    )
    return [
        line("{} ~ {}, since precisions add", given(x), call("Normal", m, t)),
        line("{} = {}", 1 / t**2, gained if is_flat else line("{} + {}", 1 / h**2, gained)),
        line("{} = {}", m / t**2, pulled if is_flat else line("{} + {}", c / h**2, pulled)),
        *known,
    ]


def unmixed(variable: Variable, prior: Any, first: Any, count: int) -> Step:
    kind = type(getattr(first, "base", first)).__name__
    origin = ", one kernel on each sample" if isinstance(getattr(prior, "base", prior), Kde) else ""
    return Step(
        f"The prior of {variable} is a mixture of {count:,} {kind}s{origin}. Each component can be "
        "updated on its own, and then reweighted by how well it predicted the data",
        template("p({0}) = Σᵢ wᵢ · pᵢ({0})", r"p({0}) = \sum_i w_i \, p_i({0})", variable),
        template(
            "p({0} | data) ∝ Σᵢ wᵢ · pᵢ(data) · pᵢ({0} | data)",
            r"p({0} \mid \text{{data}}) \propto \sum_i w_i \, p_i(\text{{data}}) \, p_i({0} \mid \text{{data}})",
            variable,
        ),
    )


def updated_shares(variable: Variable, prior: Any, totals: Any, posterior: Any) -> Step:
    return Step(
        f"Update {variable} (a Dirichlet prior and counts of each kind give a Dirichlet)",
        line("{} ~ {}", given(variable), call("Dirichlet", _ALPHA + line("counts").within(4))),
        line("{} = {}, counts = {}", _ALPHA, prior.alphas, totals),
        line("{} ~ {}", given(variable, parents(posterior)), posterior),
    )


def updated_largest(
    variable: Variable, before: float, seen: float, largest: float, posterior: Any
) -> Step:
    x, (a, m, s, big) = (
        variable.formula(),
        (symbol(name if name != variable.name else name + "′") for name in "amsM"),
    )
    lower, upper = concrete(posterior).support()
    power = before + seen
    formulas = [
        line("{} ∝ {} · {} = {}, for {} ≥ {}", density(x), x**-a, x**-m, x**-s, x, big),
        line(
            "{} = {}, {} = {}, {} = {} = {}, {} = {}",
            a,
            before,
            m,
            seen,
            s,
            a + m,
            power,
            big,
            largest,
        ),
    ]
    if variable.is_discrete:
        tail = call("ζ", s, lower) - (call("ζ", s, upper + 1) if upper < np.inf else 0)
        total = template(
            "Σ {0} over {1} = {2}…{3}", r"\sum_{{{1} = {2}}}^{{{3}}} {0}", x**-s, x, lower, upper
        )
        with np.errstate(all="ignore"):
            value = np.exp(-power * np.log(float(lower)) - posterior.log_density(np.float64(lower)))
        formulas += [
            line("{} = {} = {}", call("S", s), total, tail)
            if power > 1
            else line("{} = {}", call("S", s), total),
            line(
                "{} = {} = {}",
                density(x),
                x**-s / call("S", s),
                x ** number(-power) / number(value),
            ),
            line("{} = {} = {}", call("E", x), call("S", s - 1) / call("S", s), posterior.mean()),
        ]
    return Step(
        f"Update {variable}. A value seen has chance 1/{variable} if it is at most {variable}, and else none, so the "
        f"posterior depends only on the number of sightings, {m}, and on the largest, {big}",
        *formulas,
        line("{} ~ {}", given(variable), posterior),
    )
