"""Moments that lie beyond a core's nodes, from integrals of the density tilted toward them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plainbayes.errors import ImproperError
from plainbayes.expressions import Call, Expression, as_expression
from plainbayes.expressions.rows import take
from plainbayes.inference.cores.coordinates import has_power_tails
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.nodes import DEEPEST
from plainbayes.inference.over_core.expectation import mean_of
from plainbayes.inference.terms import Sealed
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.modes import climb
from plainbayes.numerics.tolerances import TINY
from plainbayes.numerics.weighted_points import weighted_quantiles

_NEAR_OVERFLOW = 650.0
_PATHS, _STRETCHES = 32, (1, 1.5, 2, 3, 4, 6, 8)
# Rows share their integrals if the average of their squares is at most so many times each one's.
_ALIKE = 10

# Means, standard deviations, and the errors of both in units of the latter.
_Figures = tuple[Numbers, Numbers, Numbers]


def heavy_rows(
    core: Core,
    mean: Expression,
    variance: Expression,
    about: Expression,
    rows: Array,
    has_no_variance: bool,
) -> Iterator[tuple[Array, _Figures]]:
    """The figures for these rows: all from the same integrals, or else in halves."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    pending = [rows] if len(rows) else []
    while pending:
        some = pending.pop()
        picked = some if len(some) > 1 else some[0]
        own = take(mean, picked, shape), take(variance, picked, shape)
        found = _heavy_moments(core, *own, about, has_no_variance)
        if found is None:
            pending += np.array_split(some, 2)
        else:
            yield some, found


def _heavy_moments(
    core: Core, mean: Expression, variance: Expression, about: Expression, has_no_variance: bool
) -> _Figures | None:
    """Integrate the density times the quantity's size, so that the rule goes where the moment is.

    If that integral diverges, the moment does not exist. None for rows whose tails are unalike.
    """
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    middle, unit = _rough_place(core, mean, variance)
    # With no variance to find, the widths must not count: theirs may be the only mean to diverge.
    offset, width = (mean - middle) / unit, 0 if has_no_variance else np.sqrt(variance) / unit
    # The mean and the variance follow from the totals with 1 + offset² + width², or its root.
    squares = as_expression(offset**2 + width**2)
    log_square = Call.of(np.log1p, squares.mean() if shape else squares)

    def average(values: Expression, power: float) -> tuple[Numbers, Numbers, float] | None:
        """The mean of values that grow as this power of the square, that of it, and the error."""
        if (tilted := _tilted(core, log_square, power)) is None:
            return None
        size = np.exp(tilted.log_total - core.log_total)
        share, error = mean_of(tilted, values * np.exp(-power * log_square))
        return size * share, size, size * max(error, tilted.error)

    if (first := average(offset, 0.5)) is not None:
        shift, size, error = first
        if has_no_variance or (second := average(squares, 1)) is None:
            is_alike = not shape or (has_no_variance and size < _ALIKE)
            return (middle + unit * shift, np.inf, error / size) if is_alike else None
        square, size, square_error = second
        spread = np.sqrt(np.maximum(square - shift**2, TINY))
        errors = np.maximum(error / spread, square_error / spread**2 / 2)
        is_alike = size < _ALIKE * (1 + np.min(square))
        return (middle + unit * shift, unit * spread, errors) if is_alike else None
    if shape:
        return None
    lower, upper = about.range
    rises, falls = (
        abs(edge) == np.inf
        and _tilted(core, np.log1p(np.maximum(sign * offset, 0) ** 2 + width**2), 0.5, True) is None
        for sign, edge in ((1, upper), (-1, lower))
    )
    if rises == falls:
        return np.nan, np.nan, core.error
    return np.inf if rises else -np.inf, np.inf, core.error


def _rough_place(core: Core, mean: Expression, variance: Expression) -> tuple[Array, Array]:
    """A centre and a width for each row, by quantiles, which heavy tails leave alone."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    nodes = core.nodes(core.rule, mean.variables | variance.variables)
    points, shares, found = nodes.points(), np.exp(nodes.log_shares), []
    both = (np.broadcast_to(points[e], (*shape, len(shares))) for e in (mean, variance**0.5))
    for centres, widths in zip(*map(np.atleast_2d, both), strict=True):
        low, middle, high = weighted_quantiles(centres, shares, [0.16, 0.5, 0.84])
        unit = (high - low) / 2 + weighted_quantiles(widths, shares, 0.5)
        found.append((middle, unit or np.abs(centres - middle) @ shares or 1.0))
    middles, units = np.transpose(found).reshape(2, *shape)
    return middles, units


def _tilted(
    core: Core, log_square: Expression, power: float, is_rough: bool = False
) -> Core | None:
    """The core times a power of a square; None if its total is infinite, or would overflow."""
    if _climbs_to_overflow(core, log_square, power):
        return None
    plan, terms = core.plan.copy(), [*core.terms, Sealed(power * log_square)]
    plan.may_diverge = True
    if is_rough:
        plan.settings = plan.settings._replace(tol=0.1, slack=0.0)
    # The tilt may raise a far peak, and lengthens a power tail. Sobol points follow neither.
    modes = None if core.has_dense_nodes or core.dims > 3 else core.modes
    if modes is None and any(
        has_power_tails(plan.initial_distributions[v]) for v in core.variables
    ):
        plan.settings = plan.settings._replace(fallback_coordinates=True)
    try:
        tilted = Core(plan, core.variables, terms, core.aim, modes)
    except ImproperError:
        return None
    nodes = tilted.nodes(tilted.rule, log_square.variables)
    lost = (nodes.points()[log_square] > _NEAR_OVERFLOW) * np.exp(nodes.log_shares)
    return None if lost.sum() > 1e-9 else tilted


def _climbs_to_overflow(core: Core, log_square: Expression, power: float) -> bool:
    """Whether the tilted density rises until floats end, along a ridge that no axis follows.

    That of exp(σ·z) does where σ and z grow together, past a valley beyond the core's nodes.
    """
    if not core.dims or any(variable.is_discrete for variable in log_square.variables):
        return False

    def log_f(u: Array) -> Array:
        logs = core.integrand.log_f(u) + power * core.values_at(log_square, u)
        return np.where(logs < np.inf, logs, -np.inf)

    peak, nodes = core.modes[0], core.rule.thinned(_PATHS)[0] - core.modes[0].centre[:, None]
    u = peak.centre[:, None] + np.hstack([stretch * nodes for stretch in _STRETCHES])
    u = u[:, core.values_at(log_square, u) > DEEPEST]
    if not u.size or (heights := log_f(u)).max() == -np.inf:
        return False
    (top,) = climb(log_f, [peak._replace(centre=u[:, heights.argmax()])])
    return bool(core.values_at(log_square, top.centre[:, None])[0] > _NEAR_OVERFLOW)
