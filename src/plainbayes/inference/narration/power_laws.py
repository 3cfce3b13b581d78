"""The update of a power law by values that it bounds, as in the German tank problem."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Binding, Formula, as_formula, call, cases, infix
from plainbayes.display.statements import equal, proportional
from plainbayes.distributions import Distribution, PowerLaw
from plainbayes.distributions.parametric.notation import summed
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.expressions import Variable
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.factors import between
from plainbayes.inference.narration.notation import density, probability
from plainbayes.inference.narration.updates import seen_so_far
from plainbayes.inference.narration.values import exp_of
from plainbayes.inference.terms import LogDensity


def updated_power_law(
    board: Board,
    variable: Variable,
    before: float,
    count: float,
    largest: float,
    posterior: Distribution,
) -> Step:
    x = board.formula(variable)
    a = board.let("a α", before, "the power with which the prior falls")
    m = board.let("m n", count, "the number of values seen")
    big, s = board.let("M L", largest, "the largest of them"), board.let("s t", a + m)
    seen = None if seen_so_far(board, variable, posterior, []) is None else [m, big]
    lower, upper = concrete(posterior).support()
    least = big if lower == largest else as_formula(lower)
    inside = (
        between(least, x, as_formula(upper))
        if upper < np.inf
        else infix(x, " ≥ ", least, Binding.RELATION)
    )
    name = density(x, board.data if seen is None else seen)
    name = name.standing_for(exp_of([LogDensity(posterior, variable)]))
    is_final = variable.is_discrete and seen is None
    return board.step(
        f"Update {x}. A value seen has {'chance' if variable.is_discrete else 'density'} 1/{x} if "
        f"it is at most {x}, and else none, so the posterior depends only on the number of values "
        "and on the largest",
        a,
        m,
        big,
        proportional(name, cases(inside, x**-a * x**-m, as_formula(0)), over=[variable]),
        *(_power_sums(board, variable, name, (a, s), posterior) if is_final else []),
        board.distributed(variable, posterior, seen=seen),
    )


def _power_sums(
    board: Board,
    variable: Variable,
    name: Formula,
    powers: Sequence[Formula],
    posterior: Distribution,
) -> list[Formula]:
    """The total, the mean and the evidence of a power law, by Hurwitz's zeta function."""
    d, (a, s), x, j = concrete(posterior), powers, board.formula(variable), board.index("j k")
    assert isinstance(d, PowerLaw)
    (lower, upper), power = d.support(), d.exponent

    def log_total(d: PowerLaw) -> float:
        return -d.exponent * np.log(float(d.lower)) - d.log_density(np.asarray(d.lower, float))

    sides = [summed(j, lower, upper, j**-s)]
    if power == 1:
        sides.append(call("ψ", upper + 1) - call("ψ", lower))
    elif power > 1:
        sides.append(call("ζ", s, lower) - (call("ζ", s, upper + 1) if upper < np.inf else 0))
    size = probability(log_total(d))
    whole = board.define("S T", "the total", size.evaluate, *sides, size)
    mean = summed(j, lower, upper, j ** (1 - s)) / whole
    lines = [equal(board.of("E", x), mean, d.mean())]
    prior = PowerLaw(a.evaluate(), *variable.range) if variable.range[0] >= 1 else None
    stated = board.post.graph.priors.get(variable)
    if prior is not None and prior.is_proper and stated and not parents(stated):
        log = log_total(d) - log_total(prior)
        ratio = whole / summed(j, *variable.range, j**-a)
        lines.append(equal(board.factor([variable], [], log), ratio, probability(log)))
    return [whole, *lines]
