"""The density of a smooth quantity, as a Fourier series from the nodes that a core already has."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.numerical.gridded import Gridded, Scale
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, as_expression
from plainbayes.expressions.operations import EVERYWHERE
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference.cores.core import Core
from plainbayes.inference.routes import Approximation
from plainbayes.inference.traits import is_rough
from plainbayes.limits import MAX_GROUP_DENSITIES
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.budget import Budget
from plainbayes.numerics.characteristic_function import STEP, CharacteristicFunctions, cloud_of_sum
from plainbayes.numerics.cubature_kinds import HERMITE, REDUCED, SOBOL, QuadratureRule
from plainbayes.numerics.tolerances import AIM, FAIR_ERROR
from plainbayes.numerics.transforms import to_line

# At some points: values of shape (rows, values a point, points), and their shares of each point.
# The number says how many times closer together than usual a point's values should be.
Cloud = Callable[[Points, float], tuple[Array, Numbers]]

_PILOT = (np.arange(24) + 0.5) / 24
_FEW_ROWS = 500
_LIGHTEST = -28.0
_CLOSER, _AT_KINK = 1.5, 1.5
_MOST_WORK, _WORK_OF_VALUE = 1.5e6, 10
# The work that each term adds to a sum's spectrum.
_WORK_OF_WAVES = 500
# An error in a cdf moves the 5% quantile of a Normal by this many sds for each unit.
_IN_SPREADS = 10


def by_smoothing(core: Core, quantity: Expression) -> Approximation[Distribution]:
    def cloud(points: Points, _: float) -> tuple[Array, Numbers]:
        return points[quantity][None, None], 1.0

    return smoothed(core, quantity, cloud, core.range_of(quantity), ())


def density_of_sum(
    core: Core, shift: Expression, sources: list[Any]
) -> Approximation[Distribution]:
    """That of `shift` plus all the rows of the `sources`, which are independent at each node."""
    whole = as_expression([shift, *(source.sum() for source in sources)])
    whole.workspace = sum(work_of([x]) + _WORK_OF_WAVES * x.owners.index.size for x in sources)

    def cloud(points: Points, closeness: float) -> tuple[Array, Numbers]:
        x, shares = cloud_of_sum([each.cloud(points, closeness) for each in sources], closeness)
        return (x + points[shift])[None], shares[None]

    return smoothed(core, whole, cloud, EVERYWHERE, ())


def smoothed(
    core: Core,
    source: Expression,
    cloud: Cloud,
    within: tuple[float, float],
    shape: tuple[int, ...],
    has_kinks: bool = False,
) -> Approximation[Distribution]:
    """The density of each row of a cloud that is computed from `source`, and the largest error.

    It `has_kinks` in the core's unknowns if `source` shows them, or holds them out of sight.
    """
    has_kinks |= is_rough(source)
    rows = shape[0] if shape else 1
    if rows > MAX_GROUP_DENSITIES:
        raise LimitError(
            f"Quantiles for {rows:,} groups at once are past the limit of {MAX_GROUP_DENSITIES:,}. "
            "Their means and sds are available, and so is any one group, as in post[m.effect[0]]."
        )
    scale = _rough_scale(core, source, cloud, within)
    reach, fineness = (32, 2) if rows < _FEW_ROWS else (12, 1)

    def under(rule: QuadratureRule, closeness: float) -> CharacteristicFunctions:
        nodes, spectra = core.nodes(rule, source.variables), CharacteristicFunctions(rows, reach)
        nodes = nodes.where(nodes.log_shares > _LIGHTEST)
        for block in blocks(len(nodes.log_shares), work_of([source])):
            values, shares = cloud(nodes.points(block), closeness)
            spectra.add(scale.to_t(values)[0], shares * np.exp(nodes.log_shares[block]))
        return spectra

    has_peaks = len(core.modes) > 1 or core.dims < len(core.variables)
    # Where each node has a cloud of its own, a few nodes may do.
    is_reduced = source.workspace > 0 and core.integral.is_worth_reducing(core.work_of([source]))
    finer = core.integral.rules_from(core.rule, HERMITE)
    rules = chain(core.integral.reduced_rules() if is_reduced else (), finer)
    goal = max(2 * core.within_reach, core.good_enough / 2, AIM)
    goal = core.good_enough if is_reduced else core.plan.settings.tol or goal
    node_work = core.work_of([source]) / 5 if is_reduced else core.work
    best, least, earlier, heights = None, np.inf, None, None
    closeness, values_a_node = 1 / _CLOSER if is_reduced else 1.0, 0.0
    with core.progress:
        if has_peaks and not is_reduced:
            earlier = under(core.integral.rule_before(core.rule), closeness / _CLOSER)
        for rule in rules if core.dims else [core.rule] * 4:
            if is_reduced and rule.method != REDUCED and _IN_SPREADS * least < core.limit:
                break
            if rule.method == HERMITE and best is not None:
                continue
            if _WORK_OF_VALUE * values_a_node * len(rule.shares) > Budget().most:
                break
            spectra, others = under(rule, closeness), heights
            values_a_node = spectra.count / len(rule.shares)
            heights, errors = spectra.densities(fineness, earlier, rule.method == HERMITE)
            error, earlier = float(errors.max()), spectra if has_peaks else None
            # Coarse rules all look alike, but once the error falls it must go on falling.
            has_stalled = error > least / 2 and (least < 1e-3 or len(rule.shares) > 1500)
            has_stalled &= rule.method not in (SOBOL, REDUCED)
            if not is_reduced or _IN_SPREADS * error > goal:
                closeness = min(closeness * _CLOSER, 4)
            if has_kinks or is_reduced:
                # The rule's own error, at a kink or with few nodes, does not show in the spectrum.
                if others is None and rule.method == REDUCED:
                    continue
                if others is None:
                    rival = under(core.integral.rule_before(core.rule), closeness / _CLOSER)
                    others = rival.densities(fineness)[0]
                gaps = np.abs((heights - others).cumsum(axis=1)) * STEP / fineness
                # Few nodes err most where the density is high, which moves a quantile least.
                error += float((gaps / np.maximum(_IN_SPREADS * heights * is_reduced, 1)).max())
            best, least = (heights, error) if best is None or error < least else (best, least)
            is_close = least < (1e-4 if core.dims <= 3 else 5e-4)
            is_poor = _IN_SPREADS * least > core.limit / 2 and rule.method in (SOBOL, REDUCED)
            most = _MOST_WORK * (1 if is_close else 10 if is_poor else 3)
            is_costly = spectra.count + len(rule.shares) * node_work > most
            is_costly &= rule.method != HERMITE or _IN_SPREADS * least < FAIR_ERROR
            if _IN_SPREADS * least <= goal or has_stalled or is_costly:
                break
    assert best is not None
    # Past a kink the spectrum falls slowly, so more of it lies beyond the cut.
    least *= 1.0 if core.integrand.is_analytic and not has_kinks else _AT_KINK
    flat = scale._replace(centre=scale.centre.reshape(shape), width=scale.width.reshape(shape))
    density = Gridded(flat, STEP / fineness, best.reshape(*shape, -1))
    return Approximation(density, max(_IN_SPREADS * least, core.error))


def _rough_scale(
    core: Core, source: Expression, cloud: Cloud, within: tuple[float, float]
) -> Scale:
    nodes = core.nodes(core.rule, source.variables)
    picks = np.exp(nodes.log_shares).cumsum().searchsorted(_PILOT)
    values, shares = cloud(nodes.points(picks), 0.5)
    w, shares = np.broadcast_arrays(np.clip(to_line(values, *within)[0], -1e150, 1e150), shares)
    w, shares = np.nan_to_num(w), shares / shares.sum(axis=(1, 2), keepdims=True)
    centre = (w * shares).sum(axis=(1, 2), keepdims=True)
    width = 1.25 * (np.abs(w - centre) * shares).sum(axis=(1, 2), keepdims=True)
    return Scale(*within, centre, np.where(width > 0, width, 1.0))
