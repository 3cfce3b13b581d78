"""The steps from a posterior to one answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeGuard

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, call, number, words
from plainbayes.distributions import Distribution, Mixture, Pmf
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.inference.narration import identities
from plainbayes.inference.narration.legend import Legend
from plainbayes.inference.narration.notation import (
    DATA,
    MOST_NAMED,
    averaged_over,
    density,
    equal,
    figure,
    given,
    line,
    moments_of,
    names,
    one,
    quadrature,
    symbols,
)
from plainbayes.inference.narration.steps import integrated
from plainbayes.numerics import Array, Numbers

_PARAMETER_LETTERS = {"alpha": "α", "beta": "β", "loc": "μ", "scale": "σ"}
# How the second side of a comparison must lie to the first, once a "less" is turned round.
_RELATIONS: dict[Callable[..., Array], str] = {
    np.greater: "<",
    np.less: "<",
    np.greater_equal: "≥",
    np.less_equal: "≥",
    np.equal: "=",
    np.not_equal: "≠",
}
_LONGEST_SHOWN = 100


def _has_moments(marginal: Distribution) -> bool:
    return marginal.labels is None and marginal.is_proper and not marginal.event_shape


def _numbers(about: Expression, marginal: Distribution) -> list[Formula]:
    return [moments_of(about, marginal)] if _has_moments(marginal) else []


def result(about: Expression, marginal: Distribution) -> Step:
    if not _has_moments(marginal):
        return Step(f"So the posterior of {about} is", line("{} ~ {}", given(about), marginal))
    formulas = [moments_of(about, marginal)]
    if not marginal.shape:
        ends = [figure(end, marginal.error) for end in marginal.interval(0.9)]
        formulas.append(line("{}: {} to {}", words("90% interval"), *ends))
    return Step(f"So, for {about}", *formulas)


def results(marginals: dict[Variable, Distribution]) -> Step:
    formulas = []
    for about, marginal in [*marginals.items()][:MOST_NAMED]:
        is_short = isinstance(marginal, Pmf) and len(marginal) <= MOST_NAMED
        if is_short or not _has_moments(marginal):
            formulas.append(line("{} ~ {}", given(about), marginal))
        formulas += _numbers(about, marginal)
    return Step(f"Read {names(marginals)} from the weighted values", *formulas)


def compounded(
    distribution: Distribution,
    parameter: Expression,
    prior: Distribution | None,
    named: Distribution,
    about: Expression,
) -> Step:
    assert prior is not None and isinstance(named, Family)
    kinds = [type(each).__name__ for each in (distribution, prior, named)]
    legend = Legend(parameter, *distribution.parameters, *prior.parameters)
    y, conditions = legend.letter("yzu"), [*legend.unknowns(parents(named)), DATA]
    integrand = density(y, [parameter]) * density(parameter, conditions)
    letters = [legend.letter(_PARAMETER_LETTERS.get(name, name[0])) for name in named.constraints]
    general = named.unchecked(*[Variable(letter.text) for letter in letters])
    name = density(equal(about, y), conditions)
    formulas = [equal(name, averaged_over(parameter, integrand, is_sum=False))]
    # A conditional that only the engine's own arrays can spell out is better left unnamed.
    if _can_show(named):
        shown = legend.distribution(named)
        values = [equal(*pair) for pair in zip(letters, shown.parameters, strict=True)]
        formulas += [
            equal(name, general.density_formula(y)),
            symbols(values),
            line("{} ~ {}", given(about, conditions), shown),
        ]
    return Step(
        f"Average over {parameter} to get {about}, in closed form ({one(kinds[0])} whose parameter "
        f"is {kinds[1]} is {one(kinds[2])})",
        *formulas,
        *legend.lines,
        *([] if parents(named) else _numbers(about, concrete(named))),
    )


def _can_show(distribution: Distribution | None) -> TypeGuard[Distribution]:
    return distribution is not None and "fit(" not in repr(distribution)


def _average(
    about: Expression, over: list[Variable], distribution: Distribution | None, is_sum: bool
) -> list[Formula]:
    """The law of total probability, and the conditional that goes in it."""
    legend = Legend(*over, *([about] if isinstance(about, Variable) else []))
    unknowns = legend.unknowns(over)
    term = density(symbols(unknowns)) * density(about, [*unknowns, DATA])
    formulas = [equal(density(about), averaged_over(symbols(unknowns), term, is_sum))]
    if _can_show(distribution):
        shown = legend.distribution(distribution, "mnuv")
        if len(repr(shown)) < _LONGEST_SHOWN:
            conditional = line("{} ~ {}", given(about, [*unknowns, DATA]), shown)
            return [*formulas, conditional, *legend.lines]
    return formulas


def mixed(
    about: Expression, distribution: Distribution | None, mixture: Mixture, core: Any, plan: Any
) -> Step:
    assert distribution is not None
    over, count = in_order(parents(distribution)), mixture.weights.shape[-1]
    formulas = _average(about, over, distribution, is_sum=True)
    sentence = (
        f"Average over {names(over)} to get {about}, which is exactly a mixture of {count:,}."
    )
    if count <= MOST_NAMED and not mixture.shape:
        pairs = zip(mixture.weights, mixture.components, strict=True)
        parts = [number(weight) * part.formula() for weight, part in pairs]
        prior = plan.first_priors.get(about)
        polynomial = identities.likelihood_polynomial(about, mixture, core.log_total, prior)
        if polynomial:
            sentence += (
                " Each term of the likelihood, L, gives one Beta, and the evidence is the integral "
                "of the prior times L."
            )
        formulas += [*polynomial, line("{} ~ {}", given(about), reduce(Formula.__add__, parts))]
    return Step(sentence, *formulas, *_numbers(about, mixture))


def _method(core: Any, error: float) -> str:
    return quadrature(core, error) if core.dims else "a sum"


def averaged(
    about: Expression, distribution: Distribution | None, average: Any, marginal: Distribution
) -> Step:
    over = in_order(average.law.mean.variables | average.law.variance.variables)
    if not over:
        return Step(
            f"The rules for the members of {about} give their means and spreads too",
            *_numbers(about, marginal),
        )
    also, identity = identities.poisson_of_cut_gamma(about, distribution, average.solution)
    return Step(
        f"Average over {names(over)} to get {about}, by {_method(average.core, marginal.error)}. "
        f"{also}".strip(),
        *_average(about, over, distribution, is_sum=not average.core.dims),
        *identity,
        *_numbers(about, marginal),
    )


def combined(
    about: Expression,
    expression: Expression,
    parts: Sequence[Distribution | Numbers],
    result: Distribution,
) -> Step:
    pairs = zip(expression.children, parts, strict=True)
    known = {child: part for child, part in pairs if isinstance(part, Distribution)}
    why = ", which are independent" if len(known) > 1 else ""
    formulas = [equal(about, expression)] if str(about) != str(expression) else []
    formulas += [
        line("{} ~ {}", given(child), part)
        for child, part in known.items()
        if isinstance(part, Family)
    ]
    return Step(f"Find {about} from {names(known)}{why}", *formulas, *_numbers(about, result))


def by_cases(about: Expression, event: Expression) -> Step:
    return Step(
        f"Find {about} where {event} holds and where it does not, and mix the two by their chances."
    )


def over_core(
    about: Expression, expression: Expression, find_core: Any, marginal: Distribution
) -> Step:
    core, over = find_core(), in_order(expression.variables)
    if isinstance(expression, Variable):
        rest = [variable for variable in core.variables if variable is not expression]
        if rest:
            return Step(f"Get {about} by summing or integrating over {names(rest)}.")
        return Step(f"Those weights are the posterior of {about}.")
    formulas = []
    if _has_moments(marginal):
        mean = figure(marginal.mean(), marginal.error or core.error)
        term = density(symbols(over)) * expression.formula().within(Binding.PRODUCT)
        total = averaged_over(symbols(over), term, is_sum=not core.dims)
        formulas.append(equal(line("E[{}]", about), total, mean))
    return Step(
        f"Average {about} over the posterior of {names(over)}, by {_method(core, core.error)}",
        *formulas,
    )


def either(event: Expression, first: Expression, second: Expression) -> Step:
    chances = [call("P", each) for each in (event, first, second)]
    return Step("Split the event into two that cannot both happen", line("{} = {} + {}", *chances))


def compared(
    event: Expression,
    sides: tuple[Expression, Expression],
    pair: tuple[Distribution | Numbers, Distribution | Numbers],
    function: Callable[..., Array],
    probability: Numbers,
) -> Step:
    chance, (a, b), relation = call("P", event), pair, _RELATIONS[function]
    if not (isinstance(a, Distribution) and isinstance(b, Distribution)):
        quantity = sides[0] if sides[0].variables else sides[1]
        return Step(
            f"Read the chance from the distribution of {quantity}",
            line("{} ~ {}", given(quantity), a if isinstance(a, Distribution) else b),
            equal(chance, probability),
        )
    first, second = sides[::-1] if function in (np.less, np.greater_equal) else sides
    t = Legend(*sides).letter("tuv")
    term = call("P" if a.is_discrete else "p", equal(first, t))
    term *= call("P", line(f"{{}} {relation} {{}}", second, t))
    sentence = (
        f"Since {first} and {second} are independent, take each value {t} of {first}, and weigh it "
        f"by the chance that {second} {relation} {t}"
    )
    finite_sum = (
        identities.beta_comparison(chance, *((a, b) if relation == "<" else (b, a)))
        if relation in "<≥"
        else []
    )
    if finite_sum:
        sentence += ". For two Betas, the greater with a whole α, the integral is also a finite sum"
    return Step(
        sentence,
        line("{} ~ {}", given(first), a),
        line("{} ~ {}", given(second), b),
        equal(chance, averaged_over(t, term, a.is_discrete), probability),
        *finite_sum,
    )


def chance_by_evidence(event: Expression, solution: Any, probability: float) -> Step:
    if solution is None:
        return Step(
            f"No values that the posterior allows make {event} true", equal(call("P", event), 0)
        )
    inner = [narrate() for narrate in solution.plan.steps]
    inner += [integrated(core) for core in solution.cores]
    sentences = [
        f"To find the chance of {event}, add it to the data, and see what share of the "
        "posterior's total is left.",
        *(step.sentence.rstrip(":.") + "." for step in inner),
    ]
    return Step(
        " ".join(sentences),
        *[formula for step in inner for formula in step.formulas],
        equal(call("P", event), figure(probability, solution.error)),
    )


def counted(event: Expression, core: Any, probability: float, error: float) -> Step:
    return Step(
        f"Add up the weights of the quasi-random nodes ({core.dims} dimensions) at which {event}",
        line("{} = {}", call("P", event), figure(probability, error)),
    )


def drawn(event: Expression, count: int, probability: float, error: float) -> Step:
    return Step(
        f"No integral for {event} is within reach, so count it among {count:,} independent draws "
        f"with a fixed seed. The error is about {error:.0e}",
        line("{} = {}", call("P", event), figure(probability, 1e-3)),
    )
