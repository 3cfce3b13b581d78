"""Independent joint draws: from each core, and then from each conditional in turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points
from plainbayes.expressions.workload import blocks
from plainbayes.inference.cores.core import Core
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import HERMITE, LATTICE, weighted_quantiles
from plainbayes.numerics.proposals import UNCOVERED, Proposal

_TRIES_A_DRAW = 3000
# About how much of a core's mass its draws may leave out.
# A Normal score that a few of the first thousand proposals pass.
_OFTEN = 2.0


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
    has_long_tails = core.rule.method != HERMITE or core.dims > 3
    proposal = Proposal(_log_density(core), core.frames, core.whole_frame(), has_long_tails)
    # The rule has followed the tails, and the widest bell must often reach as far as they do.
    distances = np.abs(proposal.frames[-1].whiten(core.rule.points)).max(axis=0)
    reach = weighted_quantiles(distances, core.rule.shares, 1 - UNCOVERED / 10)
    bends = proposal.bends[-1] * 0.9 ** np.arange(20)
    if has_long_tails and (too_short := np.sum((bends * np.sinh(_OFTEN / bends))[:-1] < reach)):
        proposal.frames.append(proposal.frames[-1])
        proposal.bends.append(float(bends[too_short]))
        proposal.weights = np.append(0.8 * proposal.weights, 0.2)
    return proposal


def _log_density(core: Core) -> Callable[[Array], Array]:
    if core.rule.method != LATTICE:
        return core.integrand.log_f
    # A lattice reaches as far as the mass does, and sums at points beyond it can be very long.
    lower, upper = core.rule.points.min(axis=1)[:, None], core.rule.points.max(axis=1)[:, None]

    def log_f(u: Array) -> Array:
        inside = np.clip(u, lower, upper)
        return np.where((inside == u).all(axis=0), core.integrand.log_f(inside), -np.inf)

    return log_f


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
