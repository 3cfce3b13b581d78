"""The steps from a posterior to one answer."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from scipy.special import betaln

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, call, number, symbol, template, words
from plainbayes.distributions import Beta, Distribution, Mixture
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Variable, in_order
from plainbayes.inference.narration.notation import (
    accuracy,
    density,
    figure,
    given,
    line,
    names,
    symbols,
)
from plainbayes.inference.narration.steps import integrated

_MOST_COMPONENTS = 8
_LONGEST_SUM = 10_000


def result(about: Any, marginal: Any) -> Step:
    if (
        marginal.labels is not None
        or marginal.shape
        or marginal.event_shape
        or not marginal.is_proper
    ):
        return Step(f"So the posterior of {about} is", line("{} ~ {}", given(about), marginal))
    error = getattr(marginal, "error", 0.0)
    ends = [figure(end, error) for end in marginal.interval(0.9)]
    return Step(
        f"So, for {about}",
        line("mean = {}, sd = {}", figure(marginal.mean(), error), figure(marginal.std(), error)),
        line("{} {} to {}", words("90% interval:"), *ends),
    )


def compounded(distribution: Any, parameter: Any, prior: Any, named: Any) -> Step:
    kinds = [type(each).__name__ for each in (distribution, prior, named)]
    y, formulas = symbol("y"), [line("{} ~ {}", given(parameter, parents(prior)), prior)]
    if not named.shape:
        symbols_only = named.unchecked(
            *[Variable({"alpha": "α", "beta": "β"}.get(name, name)) for name in named.constraints]
        )
        formulas.append(
            line(
                "p({}) = ∫ p({} | {}) · {} d{} = {}",
                y,
                y,
                parameter,
                density(parameter),
                parameter.formula().within(Binding.ATOM),
                symbols_only.density_formula(y),
            )
        )
    return Step(
        f"Average over {parameter} in closed form (a {kinds[0]} whose parameter is {kinds[1]} is a {kinds[2]})",
        *formulas,
        line("{} ~ {}", given(y, parents(named)), named),
    )


def _average_formula(about: Any, distribution: Any, is_sum: bool) -> Formula:
    over = symbols(in_order(parents(distribution)))
    shown = concrete(distribution).formula().within(Binding.ATOM)
    if is_sum:
        return line("{} ~ Σ {} · {}", given(about), density(over), shown)
    return line("{} ~ ∫ {} · {} d({})", given(about), density(over), shown, over)


def mixed(about: Any, distribution: Any, mixture: Mixture, core: Any, plan: Any) -> Step:
    over, count = in_order(parents(distribution)), mixture.weights.shape[-1]
    formulas = [_average_formula(about, distribution, True)]
    if count <= _MOST_COMPONENTS and not mixture.shape:
        parts = [
            number(weight) * part.formula()
            for weight, part in zip(mixture.weights, mixture.components, strict=True)
        ]
        formulas += _likelihood_polynomial(about, mixture, core, plan.first_priors.get(about))
        formulas.append(line("{} ~ {}", given(about), reduce(Formula.__add__, parts)))
    if not mixture.shape and not mixture.event_shape:
        formulas.append(line("mean = {}, sd = {}", mixture.mean(), mixture.std()))
    return Step(
        f"Average over {names(over)} to get {about}, which is exactly a mixture of {count:,}",
        *formulas,
    )


def _likelihood_polynomial(about: Any, mixture: Mixture, core: Any, prior: Any) -> list[Formula]:
    """For a Beta prior that became a mixture of Betas, the likelihood that did it, term by term."""
    parts = mixture.components
    prior = prior and concrete(prior)
    if (
        not isinstance(parts, Beta)
        or prior is None
        or prior.has_unknowns
        or prior.support() != (0, 1)
    ):
        return []
    if not isinstance(prior, Beta) and type(prior).__name__ != "Uniform":
        return []
    alpha, beta = (prior.alpha, prior.beta) if isinstance(prior, Beta) else (1, 1)
    x, terms, weights = about.formula(), [], []
    for part, log_weight in zip(parts, mixture.log_weights, strict=True):
        times = number(
            np.exp(
                log_weight + core.log_total + betaln(alpha, beta) - betaln(part.alpha, part.beta)
            )
        )
        terms.append(times * x ** (part.alpha - alpha) * (1 - x) ** (part.beta - beta))
        weights.append(times * call("B", part.alpha, part.beta))
    return [
        line("{} = {}", call("L", x), reduce(Formula.__add__, terms)),
        line("weights ∝ {}", symbols(weights)),
        line(
            "evidence = {} = {}",
            reduce(Formula.__add__, weights) / call("B", alpha, beta),
            np.exp(core.log_total),
        ),
    ]


def _method(core: Any, error: float) -> str:
    if not core.dims:
        return "a sum over their posterior"
    return (
        f"quadrature in {core.dims} dimension{'s' * (core.dims > 1)}, by {core.rule.method} with "
        f"{core.rule.points.shape[1]:,} nodes, and {accuracy(error)}"
    )


def averaged(about: Any, distribution: Any, average: Any, marginal: Any) -> Step:
    over = in_order(average.law.mean.variables | average.law.variance.variables)
    if not over:
        return Step(f"The rules for the members of {about} give their means and spreads too.")
    is_named = distribution is not None and all(
        not p.variables or "fit(" not in str(p) for p in distribution.parameters
    )
    formulas = (
        [_average_formula(about, distribution, not average.core.dims)]
        if is_named and len(repr(distribution)) < 100
        else []
    )
    formulas.append(
        line("E[{0}] = E[E[{1}]], Var[{0}] = E[Var[{1}]] + Var[E[{1}]]", about, given(about, over))
    )
    if not marginal.shape:
        formulas.append(
            line(
                "mean = {}, sd = {}",
                figure(marginal.mean(), marginal.error),
                figure(marginal.std(), marginal.error),
            )
        )
    return Step(
        f"Average over {names(over)} to get {about}: {_method(average.core, marginal.error)}",
        *formulas,
    )


def combined(about: Any, expression: Any, parts: list[Any], result: Any) -> Step:
    known = [
        (child, part)
        for child, part in zip(expression.children, parts, strict=True)
        if isinstance(part, Distribution)
    ]
    why = (
        f"{names(child for child, _ in known)} are independent"
        if len(known) > 1
        else f"it is a function of {known[0][0]} alone"
    )
    formulas = [line("{} = {}", about, expression)] if str(about) != str(expression) else []
    formulas += [line("{} ~ {}", given(child), part) for child, part in known]
    if result.labels is None:
        formulas.append(line("mean of {} = {}, sd = {}", about, result.mean(), result.std()))
    return Step(f"Find {about} from its parts: {why}", *formulas)


def by_cases(about: Any, event: Any) -> Step:
    return Step(
        f"Find {about} where {event} holds and where it does not, and mix the two by their chances."
    )


def over_core(about: Any, expression: Any, find_core: Any, marginal: Any) -> Step:
    core, over = find_core(), in_order(expression.variables)
    if isinstance(expression, Variable):
        rest = [variable for variable in core.variables if variable is not expression]
        return Step(
            f"Get {about} by summing or integrating over {names(rest)}."
            if rest
            else f"That is the posterior of {about}."
        )
    sign = "∫" if core.dims else "Σ"
    formulas = []
    if marginal.labels is None:
        error = getattr(marginal, "error", core.error)
        weighted = expression.formula() * density(symbols(over))
        formulas.append(
            line(f"E[{{}}] = {sign} {{}} = {{}}", about, weighted, figure(marginal.mean(), error))
        )
    return Step(
        f"Evaluate {about} across the posterior of {names(over)}: {_method(core, core.error)}",
        *formulas,
    )


def either(first: Any, second: Any) -> Step:
    chances = [call("P", event) for event in (first | second, first, second, first & second)]
    return Step(
        "The chance of either event is the sum of theirs, less the overlap",
        line("{} = {} + {} − {}", *chances),
    )


def compared(
    event: Any, sides: tuple[Any, Any], pair: tuple[Any, Any], function: Any, probability: Any
) -> Step:
    chance, (a, b) = call("P", event), pair
    if not all(isinstance(each, Distribution) for each in pair):
        own = a if isinstance(a, Distribution) else b
        quantity = sides[0] if sides[0].variables else sides[1]
        return Step(
            f"Read the chance from the distribution of {quantity}",
            line("{} ~ {}", given(quantity), own),
            line("{} = {}", chance, probability),
        )
    first, second = (
        sides if function in (np.greater, np.less_equal, np.equal, np.not_equal) else sides[::-1]
    )
    x = symbol("t")
    relation = {
        np.greater: "<",
        np.less: "<",
        np.greater_equal: "≥",
        np.less_equal: "≥",
        np.equal: "=",
        np.not_equal: "≠",
    }[function]
    inner = call("P", line(f"{{}} {relation} {{}}", second, x))
    total = (
        line("Σ {} · {}", call("P", line("{} = {}", first, x)), inner)
        if a.is_discrete
        else line("∫ {} · {} d{}", call("p", line("{} = {}", first, x)), inner, x)
    )
    formulas = [
        line("{} ~ {}", given(first), a),
        line("{} ~ {}", given(second), b),
        line("{} = {} = {}", chance, total, probability),
    ]
    sentence = f"{first} and {second} are independent, so weigh each value of one by the chance that the other is on the right side of it"
    if relation == "≥" and not a.is_discrete:
        a, b = b, a
    if (
        isinstance(a, Beta)
        and isinstance(b, Beta)
        and relation in "<≥"
        and a.alpha % 1 == 0
        and a.alpha < _LONGEST_SUM
    ):
        return Step(
            sentence + ". For two Betas with a whole α₁, that integral is also a finite sum",
            *formulas,
            *_beta_sum(chance, a, b),
        )
    return Step(sentence, *formulas)


def _beta_sum(chance: Formula, a: Beta, b: Beta) -> list[Formula]:
    i = np.arange(a.alpha)
    logs = (
        betaln(b.alpha + i, a.beta + b.beta)
        - np.log(a.beta + i)
        - betaln(1 + i, a.beta)
        - betaln(b.alpha, b.beta)
    )

    def written(a1: Any, b1: Any, a2: Any, b2: Any) -> Formula:
        k = symbol("i")
        term = call("B", a2 + k, b1 + b2) / ((b1 + k) * call("B", 1 + k, b1) * call("B", a2, b2))
        return template("Σ {0}, for i = 0…{1}", r"\sum_{{i=0}}^{{{1}}} {0}", term, a1 - 1)

    numbers = written(*map(float, (a.alpha, a.beta, b.alpha, b.beta)))
    return [
        line("{} = {}", chance, written(*map(symbol, ("α1", "β1", "α2", "β2")))),
        line("{} = {} = {}", chance, numbers, np.exp(logs).sum()),
    ]


def chance_by_evidence(event: Any, solution: Any, probability: float) -> Step:
    if solution is None:
        return Step(
            f"No values that the posterior allows make {event} true",
            line("{} = 0", call("P", event)),
        )
    inner = [narrate() for narrate in solution.plan.steps] + [
        integrated(core) for core in solution.cores
    ]
    return Step(
        " ".join(
            [
                f"The chance of {event} is the share of the posterior's total that is left when it is required.",
                *(step.sentence.rstrip(":.") + "." for step in inner),
            ]
        ),
        *[formula for step in inner for formula in step.formulas],
        line("{} = {}", call("P", event), figure(probability, solution.error)),
    )
