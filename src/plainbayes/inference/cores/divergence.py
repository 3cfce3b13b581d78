"""Telling from its tails whether a density has a finite total, and finite moments."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from plainbayes.errors import AccuracyError, ImproperError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.logarithms import log_size_of
from plainbayes.inference import narration
from plainbayes.inference.cores.coordinates import Axis
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.terms import is_prior
from plainbayes.numerics import Array
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.tail_decay import tail_decay
from plainbayes.numerics.tolerances import LEAST_DECAY, ROUNDING
from plainbayes.numerics.weighted_points import systematic_picks

_STEPS = 12
# The integrand may hold integrals of its own, whose errors can pass for a slight decay.
_LEAST_DECAY = 10 * LEAST_DECAY
_PROBES = 32
# Past this much of the way to the end of floats, a square would soon overflow.
_FAR = 0.6


def check_peak(integrand: Integrand, peak: LaplaceFit) -> None:
    """Refuse a peak that is a level ridge, that ran away, or from which the density never falls."""
    if integrand.dims > 1 and np.isfinite(peak.axes).all():
        directions, strengths, _ = np.linalg.svd(peak.axes / peak.spread[:, None])
        if strengths[-1] < 1e-11 and integrand.plan.may_diverge:
            along_ridge = _on_axes(integrand, np.abs(directions[:, -1]) > 1e-3)
            raise ImproperError(narration.not_identified(along_ridge))
    is_near = np.abs(peak.centre) + peak.spread < _FAR * integrand.coordinates.farthest
    if not (is_near.all() or integrand.plan.may_diverge or _data_rise(integrand, peak, ~is_near)):
        raise AccuracyError(narration.beyond_floats(_on_axes(integrand, ~is_near)))
    _refuse(integrand, ~is_near)
    if integrand.plan.may_diverge and integrand.dims:
        _refuse(integrand, Tails(integrand, peak).is_level | _is_at_overflow(integrand, peak))


def _data_rise(integrand: Integrand, peak: LaplaceFit, is_far: Array) -> bool:
    """Whether the likelihood drew the peak so far. A prior's funnel does too, and has a total."""
    terms = [x for x in integrand.terms if not is_prior(x)]
    u = np.column_stack([np.where(is_far, peak.centre / 2, peak.centre), peak.centre])
    alone = integrand.over(integrand.sums.domains, terms)
    halfway, there = alone.tables(u, frozenset(), for_mode=True)
    return not there < halfway + 1


def check_nodes(integrand: Integrand, peak: LaplaceFit, points: Array, shares: Array) -> None:
    """Refuse mass that lies near the end of what floats can hold."""
    ways = np.abs(points) / integrand.coordinates.farthest[:, None]
    if ways.max(initial=0) > _FAR:
        far, nearer = (ways > _FAR) @ shares, ((ways > _FAR / 2) & (ways <= _FAR)) @ shares
        # On a line, the rays along it are the whole test. In a plane, a ridge may run between them.
        refuse_far_mass(integrand, peak, far > 1e-9, (far < nearer / 10) | (len(points) == 1))


def refuse_far_mass(
    integrand: Integrand, peak: LaplaceFit, is_far: Array, is_tame: Array | bool = False
) -> None:
    """Under proper priors, or where its mass `is_tame`, a tail that falls along each axis has a
    finite total, even if floats end first."""
    if is_far.any():
        may_diverge = integrand.plan.may_diverge & np.logical_not(is_tame)
        _refuse(integrand, is_far & (may_diverge | Tails(integrand, peak).is_level))
        raise AccuracyError(narration.beyond_floats(_on_axes(integrand, is_far)))


def power_law_error(integrand: Integrand, u: Array, shares: Array) -> float:
    """Past its cut, an axis falls as its prior does. The data may still steepen it there."""
    error, coordinates = 0.0, integrand.coordinates
    for i, axis in ((i, x) for i, x in enumerate(coordinates.axes) if x.edge_powers):
        points, _ = coordinates.place(u)
        cuts = axis.locate(points[axis.variable], points)[0]
        past_cut = shares * (np.abs(u[i] - cuts) * axis.scale > 1e-3)
        if past_cut.any():
            picks = systematic_picks(past_cut, _PROBES)
            probes, outward = np.tile(u[:, picks], 3), np.sign(u[i] - cuts)[picks] / axis.scale
            probes[i] = (cuts[picks] + np.arange(-1, 2)[:, None] * outward).ravel()
            inside, beyond = np.diff(integrand.log_f(probes).reshape(3, -1), axis=0)
            error += past_cut.sum() * np.fmin(np.abs(1 - beyond / inside), 1).mean()
    return 2 * float(error)  # that is only its first order


def _refuse(integrand: Integrand, is_endless: Array) -> None:
    if is_endless.any():
        raise ImproperError(narration.not_normalisable(_on_axes(integrand, is_endless)))


class Tails:
    """The density far out along each axis, both ways, where it has taken its asymptotic form."""

    def __init__(self, integrand: Integrand, peak: LaplaceFit) -> None:
        axes, dims = integrand.coordinates.axes, integrand.dims
        # Off the peak, where a quantity may vanish by symmetry.
        start = peak.centre + peak.spread * np.linspace(0.3, 0.6, dims)
        at_start, _ = integrand.coordinates.place(start[:, None])
        # A non-centred unknown goes out with its scale, to whichever side it starts on.
        sides = np.array([-1 if axis.non_centred_on else 1 for axis in axes])
        starts = np.array([start, start * sides][: 1 + (sides < 0).any()]).T
        pairs = list(zip(axes, peak.spread, strict=True))
        rays = [_ray(*pair, at_start, sign) for sign in (1, -1) for pair in pairs]
        distances, folds, log_slopes = np.array(rays * starts.shape[1]).swapaxes(0, 1)
        ways = np.tile(np.hstack([np.eye(dims), -np.eye(dims)]), starts.shape[1])
        u = starts.repeat(2 * dims, axis=1)[:, :, None] + ways[:, :, None] * distances
        logs = integrand.log_f(u.reshape(dims, -1)).reshape(distances.shape) + log_slopes
        # A smooth density ends only by overflow, so its last three values show its form.
        finite = np.isfinite(logs).cumprod(axis=1).sum(axis=1)
        ends = np.maximum(finite, _STEPS // 3 if integrand.is_analytic else _STEPS)
        last = np.arange(len(logs))[:, None], ends[:, None] - np.arange(3, 0, -1)
        folds, logs = folds[last], logs[last]
        # For each axis, whether the mass fails to fall with distance.
        self.is_level = (tail_decay(folds, logs).rate < _LEAST_DECAY).reshape(-1, dims).any(axis=0)
        is_far = finite >= np.maximum(ends, _STEPS // 2)
        self.u, self._integrand = u[:, *last][:, is_far].reshape(dims, -1), integrand
        self._folds, self._logs = folds[is_far], logs[is_far]

    @cached_property
    def points(self) -> Points:
        """The unknowns where the tails were probed."""
        return self._integrand.points_at(self.u)

    def log_size(self, quantity: Expression) -> Array:
        """log |quantity| at the points, even where it overflows."""
        logs = np.log(np.abs(self.points[quantity] + np.zeros(self.u.shape[1])))
        if np.all(logs < np.inf):
            return logs
        return np.where(logs < np.inf, logs, self.points[log_size_of(quantity)])

    def outrun_by(self, log_sizes: Array) -> Array:
        """For each ray, whether density times size fails to fall and shows no sign of turning."""
        logs = self._logs + log_sizes.reshape(*log_sizes.shape[:-1], -1, 3)
        rate, drift = decay = tail_decay(self._folds, logs)
        is_steady = drift < abs(rate - drift) / 100 + _LEAST_DECAY
        # The density has a finite total, so where it does not fall, that is only rounding.
        is_sound = (np.diff(self._logs) < 0).all(axis=-1)
        # A size that just cancels a steep fall, as exp(σ²/2) can, leaves nothing but rounding.
        noise = ROUNDING * np.abs(self._logs)
        is_sound = is_sound & ~((noise > 1) & (np.abs(logs) < noise)).any(axis=-1)
        return decay.is_level(_LEAST_DECAY) & (rate > -np.inf) & is_steady & is_sound


def _ray(axis: Axis, spread: float, at_start: Points, sign: int) -> tuple[Array, Array, Array]:
    """Distances along an axis, the e-folds of the unknown that they make, and log du/dfold.

    They go out to 60 e-folds on a bounded axis, and on a plain one to 1e14 times the wider of
    the prior and the peak, which at a jump may have next to no width.
    """
    if axis.is_bounded:
        # Near a limit other than 0, floats run out of digits much sooner than out of range.
        limit = axis.upper if sign > 0 else axis.lower
        is_blurred = axis.is_boxed or limit.range not in ((0, 0), (sign * np.inf,) * 2)
        scale = np.max(axis.setting(at_start)[3])
        reach = min((20 if is_blurred else 60) / scale, 0.9 * axis.farthest)
        distances = reach * np.linspace(0.3, 1, _STEPS)
        return distances, scale * distances, np.zeros(_STEPS)
    near = 4 * min(spread, 1) * 2.0 ** np.arange(_STEPS - 4)
    distances = np.append(near, np.geomspace(4 * near[-1], 1e14 * np.clip(spread, 1, 1e20), 4))
    return distances, np.log(distances), np.log(distances)


def _is_at_overflow(integrand: Integrand, peak: LaplaceFit) -> Array:
    """For each axis, whether the density rose until it could no longer be computed."""
    if not integrand.is_analytic or np.abs(peak.centre).max() < 20:
        return np.zeros(integrand.dims, bool)
    nudges = np.diag(peak.centre * 1e-3)
    points = peak.centre[:, None] + np.hstack([-nudges, nudges])
    before, beyond = integrand.log_f(points).reshape(2, -1)
    return (beyond == -np.inf) & (before > peak.height - 100)


def _on_axes(integrand: Integrand, mask: Array) -> list[Variable]:
    pairs = zip(integrand.coordinates.axes, mask, strict=True)
    return in_order(axis.variable for axis, is_chosen in pairs if is_chosen)
