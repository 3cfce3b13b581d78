"""Means and variances over a core."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.expressions.logarithms import without_overflow
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.nodes import Nodes
from plainbayes.inference.over_core.existence import divergences, lacks_moment, pole_divergences
from plainbayes.inference.over_core.heavy_tails import heavy_rows
from plainbayes.inference.traits import is_rough
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.cubature_kinds import LATTICE, NESTED, QuadratureRule
from plainbayes.numerics.tolerances import LEAST_SPREAD, default_aim

# The integrals that follow a heavy tail take about the work of so many of the core's rules.
_RULES_FOR_TAILS = 8


class Moments(NamedTuple):
    """`error` is in units of the standard deviation."""

    mean: Array
    variance: Array
    error: float

    @staticmethod
    def of(found: Distribution) -> Moments:
        return Moments(found.mean(), found.var(), found.error)


def moments(core: Core, mean: Expression, variance: Expression, about: Expression) -> Moments:
    """The moments of a quantity that has this mean and variance, given the core's unknowns."""
    return begin_moments(core, mean, variance, about)[1]()


def begin_moments(
    core: Core, mean: Expression, variance: Expression, about: Expression
) -> tuple[bool, Callable[[], Moments]]:
    """Whether the core's own nodes settle them, and a function that does what is left to do."""
    rises, falls = pole_divergences(core, mean)
    if not (rises and falls):
        mean = without_overflow(mean)
        core = core.with_breaks_of(mean)
        up, down, spreads = divergences(core, mean, variance, about.range)
        rises, falls = rises | up, falls | down
    limits = np.where(rises, np.where(falls, np.nan, np.inf), -np.inf)
    if np.all(rises | falls):
        return True, lambda: Moments(limits[()], np.abs(limits)[()], core.error)
    figures, errors, is_heavy = _settled(core, mean, variance, about)
    has_pole = pole_divergences(core, mean * mean)[0]
    is_heavy, spreads = is_heavy | has_pole, spreads | has_pole

    def finish() -> Moments:
        centre, spread, error = map(np.array, (*figures, errors))
        for has_no_variance in (False, True):
            rows = np.flatnonzero(is_heavy & ~(rises | falls) & (spreads == has_no_variance))
            for some, found in heavy_rows(core, mean, variance, about, rows, has_no_variance):
                centre.flat[some], spread.flat[some], error.flat[some] = found
        is_judged = (np.isfinite(spread) | is_heavy) & ~(rises | falls)
        worst = core.checked(float(np.max(np.where(is_judged, error, 0))), about)
        centre = np.where(rises | falls, limits, centre)
        square = np.where(np.isnan(centre), np.nan, np.where(spreads, np.inf, spread**2))
        return Moments(centre[()], square[()], max(worst, core.error))

    return not np.any(is_heavy & ~(rises | falls)), finish


def _settled(
    core: Core, mean: Expression, variance: Expression, about: Expression
) -> tuple[Array, Array, Array]:
    """The means and spreads, their errors, and where the tails leave them in doubt."""
    variables, beyond = mean.variables | variance.variables, {}
    least = LEAST_SPREAD if has_separate_values(about) else 0.0
    # A bounded quantity has all its moments, so its far nodes add only to the error.
    is_bounded = np.isfinite(about.range).all()
    slight = np.inf if is_bounded else max(core.aim, core.plan.bias.moments)

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        centre, square, rest = weighted_moments(core.nodes(rule, variables), mean, variance, about)
        has_tails = rule.method in (LATTICE, NESTED) or core.long_sum_in([mean, variance])
        units = np.maximum(np.sqrt(square), 1e-9 * np.abs(centre) + 1e-300 + least)
        share = np.fmax(rest / np.maximum(square, least**2) / 2, 0)
        beyond[rule] = share if has_tails else np.zeros(np.shape(square))
        # Where the tail counts, finer rules would only chase it.
        return np.array([centre, np.sqrt(square)]), units * slack(rule)

    def slack(rule: QuadratureRule) -> Array:
        return np.maximum(beyond[rule] / slight, 1)

    # Sobol points reach a heavy tail by chance, so a lone quantity does better with its own rule.
    has_other_way = core.has_dense_nodes and not (is_bounded or mean.shape or variance.shape)
    most = 2 * len(core.rule.shares) if has_other_way else np.inf
    figures, gap, rule = core.refine(measure, [mean, variance], most, not is_rough(mean))
    error, work = gap * slack(rule), core.work_of([mean, variance]) * len(rule.shares)
    is_costly = _RULES_FOR_TAILS * (work + core.work_of_rule) > SECOND
    most_beyond = max(slight, core.plan.settings.tol or default_aim(4) * is_costly)
    is_doubtful = (beyond[rule] > most_beyond) | ((error > core.limit) & (figures.ndim == 1))
    figures[1] *= 1 + np.where(beyond[rule] > slight, beyond[rule], 0)
    if has_other_way and not is_doubtful:
        # With no third moment, so much of the second lies past the points that gaps miss it.
        is_doubtful = lacks_moment(core, mean, variance, 3)
    return (
        figures,
        error + beyond[rule],
        is_doubtful & np.isfinite(figures).all(axis=0) & ~is_bounded,
    )


def weighted_moments(
    nodes: Nodes, mean: Expression, variance: Expression, about: Expression
) -> tuple[Array, Array, Array]:
    """Σ share · mean, the variance about that, and how much more of it lies beyond the nodes."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    # The two lightest bands of nodes show how fast the tail's part in the variance is falling.
    weights = np.array([np.exp(nodes.log_shares), *nodes.lightest_shares()]).T
    origin: Any = None
    first, second = np.zeros(shape), np.zeros((*shape, 3))
    # The heaviest block goes first, so that sums are taken about a value near the mean.
    for block, points in nodes.blocks([mean, variance]):
        own = weights[block]
        x, within = points[mean] + np.zeros((*shape, len(own))), points[variance]
        if origin is None:
            origin = x[..., own[:, 0].argmax()]
            origin = np.where(np.isfinite(origin), origin, 0.0)
        x -= origin[..., None]
        squares = x * x + within
        if not np.isfinite(squares).all():
            x, squares = _without_overflow(x, squares, own[:, 0], variance, about)
        first, second = first + x @ own[:, 0], second + squares @ own
    total, inner, outer = (second[..., band] for band in range(3))
    beyond = np.where(outer > 0, outer**2 / np.maximum(inner - outer, outer / 1e6), 0.0)
    square = np.where(np.isinf(first**2), np.inf, np.maximum(total - first**2, 0))
    return origin + first, square, beyond


def _without_overflow(
    x: Array, squares: Array, shares: Array, variance: Expression, about: Expression
) -> tuple[Array, Array]:
    """Drop what floats cannot hold at weightless nodes; keep infinities that are really there."""
    matters = shares > 1e-9
    if variance.range == (0, 0) and np.isnan(x[..., matters]).any():
        raise PlainBayesError(
            f"`{about}` is not defined for some values that the posterior allows. Check for a log "
            "or a root of a negative number, or for 0 / 0."
        )
    is_kept = matters | np.isfinite(squares)
    return np.where(is_kept, x, 0.0), np.where(is_kept, squares, 0.0)
