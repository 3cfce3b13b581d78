"""Independent joint draws: from each core, and then from each conditional in turn."""

from __future__ import annotations

from typing import Any

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points
from plainbayes.expressions.workload import blocks
from plainbayes.inference.cores.core import Core
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import HERMITE, LATTICE
from plainbayes.numerics.proposals import Proposal

_TRIES_A_DRAW = 3000


def draw(
    solution: Solution, expressions: list[Expression], size: int, rng: np.random.Generator
) -> list[Array]:
    """Draws of the expressions, each with the draws along its last axis."""
    plan = solution.plan
    values: dict[Any, Array] = {}
    for core in solution.cores:
        values |= _from_core(core, size, rng)
    for conditional in reversed(plan.conditionals):
        given, parts = conditional.parents(plan), []
        for block in blocks(size, conditional.work):
            points = Points({variable: values[variable][..., block] for variable in given})
            parts.append(conditional.draw(points, len(range(size)[block]), rng, plan))
        for variable, *each in zip(conditional.variables, *parts, strict=True):
            values[variable] = np.concatenate(each, axis=-1)
    points = Points(values)
    return [
        np.broadcast_to(points[plan.expand(e)], (*plan.expand(e).shape, size)) for e in expressions
    ]


def proposal_for(core: Core) -> Proposal:
    whole = core.whole_frame()
    has_long_tails = core.rule.method != HERMITE or core.dims > 3
    if core.rule.method != LATTICE:
        return Proposal(core.integrand.log_f, core.frames, whole, has_long_tails)
    # A lattice reaches as far as the mass does, and sums at points beyond it can be very long.
    lower, upper = core.rule.points.min(axis=1)[:, None], core.rule.points.max(axis=1)[:, None]

    def log_f(u: Array) -> Array:
        inside = np.clip(u, lower, upper)
        return np.where((inside == u).all(axis=0), core.integrand.log_f(inside), -np.inf)

    return Proposal(log_f, core.frames, whole, has_long_tails)


def _from_core(core: Core, size: int, rng: np.random.Generator) -> dict[Any, Array]:
    u: Array | None = np.zeros((0, size))
    if core.dims:
        with core.progress:
            u = proposal_for(core).draw(size, rng, max(_TRIES_A_DRAW * size, 2_000_000))
    if u is None:
        raise AccuracyError(
            f"The posterior of {listed(core.variables)} is too thin and curved to draw from. "
            "Its summaries are still right; for joint draws, use a sampler."
        )
    integrand, sums = core.integrand, core.integrand.sums
    points, _ = integrand.coordinates.place(u)
    values = {variable: points.values[variable] for variable in integrand.continuous}
    parts = [
        sums.choose(Points({v: x[block] for v, x in values.items()}), len(range(size)[block]), rng)
        for block in (blocks(size, sums.work()) if core.dims else [slice(None)])
        if sums.domains
    ]
    for variable, domain in sums.domains.items():
        positions = np.concatenate([part[variable] for part in parts])
        values[variable] = domain.values[positions]
        if domain.log_weights is not None:
            # A node in a tail stands for all the whole numbers around it.
            reach = np.exp(domain.log_weights[positions]) * (values[variable] % 1 != 0)
            values[variable] = np.round(values[variable] + reach * (rng.random(size) - 0.5))
    return values
