"""Points that are spread as a core's posterior is: independent draws, or weighted points."""

from __future__ import annotations

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points
from plainbayes.expressions.workload import blocks
from plainbayes.inference.cores.core import Core
from plainbayes.inference.terms import variables_of
from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.cubature_kinds import LATTICE, SOBOL, QuadratureRule
from plainbayes.numerics.cubature_rules import Nodes
from plainbayes.numerics.rejection_sampling import FIRST_TRIES, UNCOVERED, rejection_sample
from plainbayes.numerics.transport import Map, Transport, usual_bend, width_of_tails
from plainbayes.numerics.weighted_points import effective_count, weighted_quantiles

_TRIES_A_DRAW = 3000
# A Normal score that a few of a map's first hundred wide points pass.
_OFTEN = 1.5
# For weighted points: how many, the most work, and the most values of a long sum at each.
_POINTS, _MOST_WORK, _MOST_COUNTS = 1 << 18, 10_000_000, 4000


def draws(core: Core, size: int, rng: np.random.Generator) -> dict[Expression, Array]:
    """Continuous unknowns by rejection sampling, and then discrete ones given those."""
    u: Array | None = np.zeros((0, size))
    if _are_in_rule(core, size):
        u = core.rule.points[:, rng.choice(len(core.rule.shares), size, p=core.rule.shares)]
    elif core.dims:
        with core.progress:
            most_tries = max(_TRIES_A_DRAW * size, 2_000_000)
            u = rejection_sample(_log_density(core), _proposal(core), size, rng, most_tries)
    if u is None:
        raise AccuracyError(
            f"The posterior of {listed(core.variables)} is too thin and curved to draw from. "
            "Its summaries are still right; for joint draws, use a sampler."
        )
    integrand, sums = core.integrand, core.integrand.sums
    points, _ = integrand.coordinates.place(u)
    values: dict[Expression, Array]
    values = {variable: points.values[variable] for variable in integrand.continuous}
    parts = [
        sums.choose(Points({v: x[block] for v, x in values.items()}), len(range(size)[block]), rng)
        for block in (blocks(size, sums.largest()) if core.dims else [slice(None)])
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


def _are_in_rule(core: Core, size: int) -> bool:
    """Whether new points are costly, and the rule has enough to pick from by their weights."""
    work = FIRST_TRIES * core.integrand.meter.work
    is_costly = core.has_dense_nodes and not core.surrogate and work > SECOND / 10
    return is_costly and size <= effective_count(core.rule.log_shares)


def weighted_points(core: Core, quantities: list[Expression]) -> tuple[Points, Array]:
    """Points so dense that they can be counted in cells, with the logs of their weights."""
    rule, variables = core.rule, variables_of(quantities)
    long_sum, size = core.long_sum_in(quantities), 0
    if all(variable.is_discrete for variable in variables):
        size = long_sum.most_values(rule) if long_sum else 0
    else:
        work = core.integrand.sums.work(frozenset(v for v in variables if v.is_discrete))
        if long_sum:
            size, work = _MOST_COUNTS, work * _MOST_COUNTS // len(long_sum.domain.values)
        u, logs = cloud(core, min(_POINTS, max(_MOST_WORK // work, 1024)))
        rule = QuadratureRule(SOBOL, u[:, logs > -np.inf], logs[logs > -np.inf])
    nodes = core.nodes(core.resummed(rule, size) if size else rule, variables)
    return nodes.points(), nodes.log_shares


def cloud(core: Core, count: int) -> Nodes:
    """About `count` Sobol points with their log weights. The core keeps them."""
    if count not in core.clouds:
        core.clouds[count] = _proposal(core).cloud(_log_density(core), count)
    return core.clouds[count]


def _proposal(core: Core) -> Transport:
    """That of the core's Sobol points; or else one map on each mode, and one on the whole."""
    if core.rule.proposal:
        maps, shares = core.rule.proposal
    else:
        maps, shares = Transport.around(core.modes)
        maps, shares = [*maps, Map.around(core.moment_matched())], np.append(shares, 4)
    # The rule has followed the tails, and the widest map must often reach as far as they do.
    distances = np.abs(core.modes[0].whiten(core.rule.points)).max(axis=0)
    reach = weighted_quantiles(distances, core.rule.shares, 1 - UNCOVERED / 10)
    bends = usual_bend(core.dims) * 0.9 ** np.arange(40)
    often = bends * np.sinh(_OFTEN * width_of_tails(core.dims) / bends)
    if too_short := np.sum(often[:-1] < reach):
        widest = Map.around(core.modes[0], float(bends[too_short]))
        maps, shares = [*maps, widest], np.append(shares, shares.sum() / 5)
    return Transport(maps, shares / shares.sum())


def _log_density(core: Core) -> ArrayFunction:
    """The density that the core was settled on. A surrogate's error is part of the core's."""
    if core.surrogate:
        return core.surrogate.log_f
    if core.rule.method != LATTICE:
        return core.integrand.log_f
    # A lattice reaches as far as the mass does, and sums at points beyond it can be very long.
    lower, upper = core.rule.points.min(axis=1)[:, None], core.rule.points.max(axis=1)[:, None]

    def log_f(u: Array) -> Array:
        inside = np.clip(u, lower, upper)
        return np.where((inside == u).all(axis=0), core.integrand.log_f(inside), -np.inf)

    return log_f
