"""A cheap stand-in for a costly log likelihood of a few parameters, and for what goes with it.

It finds the posterior's mode, and a box outside which the mass is negligible. Within that, it fits
polynomials of rising degree, each on points that are spread as the one before suggests.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cubature_rules import kronecker_uniforms
from plainbayes.numerics.modes import LaplaceFit, climb
from plainbayes.numerics.response_surface import TEMPERING, Regression, basis, exponents, polynomial
from plainbayes.numerics.tolerances import FAIR_ERROR, HUGE
from plainbayes.numerics.transforms import from_line, to_line

# The box ends where the density, times a point's leverage, is this far down.
_DEPTH = 11.0
# The distances from the mode, in sds, at which that is looked for: a few in each round.
_DISTANCES = [[3.5, 5.3], [7.5, 11.0], [16.0, 24.0, 36.0]]
# The farthest that a parameter on a log or logit scale is followed.
_WIDEST = 14.0
# Two distances from a limit, in sds, and how much the log likelihood may differ between them.
_NEAR_LIMIT, _LEVEL = np.array([1e-5, 1e-7]), 0.05
_LENGTHS = np.array([0.1, 0.4, 1, 2.5])
_DEGREES = (2, 4, 6, 8, 10, 13, 16, 20, 25)
_CANDIDATES = 2048
# For each dimension, the least chance that a candidate is kept, so that the whole box is covered.
_LEAST_CHANCE = 0.5
_CROWDING, _RIM = 1.2, 0.05
_WIDENINGS = 4


class Posterior(NamedTuple):
    """Both functions take parameters as columns, which lie between `lower` and `upper`."""

    log_likelihood: ArrayFunction
    log_prior: ArrayFunction
    lower: Array
    upper: Array

    def place(self, u: Array) -> tuple[Array, Array]:
        """The parameters for coordinates on the whole line, and the log prior of those."""
        values, log_slopes = from_line(u, self.lower[:, None], self.upper[:, None])
        return values, self.log_prior(values) + (log_slopes + 0 * u).sum(axis=0)

    def heights(self, u: Array) -> Array:
        values, log_prior = self.place(u)
        return np.fmax(self.log_likelihood(values) + log_prior, -np.inf)

    def log_leverage(self, values: Array, mode: LaplaceFit) -> Array:
        """How much more than by its mass each value counts, in a variance.

        That is its squared distance in sds; or on a half-line, as for a precision, its reciprocal.
        """
        lower, upper, centre = self.lower[:, None], self.upper[:, None], mode.centre[:, None]
        middle, log_slopes = from_line(centre, lower, upper)
        scores = (values - middle) / (mode.spread[:, None] * np.exp(log_slopes))
        folds = np.abs(to_line(values, lower, upper)[0] - centre)
        return np.maximum(np.log1p(scores**2), folds * (np.isfinite(lower) ^ np.isfinite(upper)))

    def mode(self, start: LaplaceFit) -> LaplaceFit:
        return climb(self.heights, [start], lengths=_LENGTHS, steps=20)[0]


class Box(NamedTuple):
    """Coordinates from −1 to 1, on a log or logit scale between two `ends`.

    An end is the parameter's own limit, or lies beyond it where the box reaches that limit.
    `faces` are the parameters' least and greatest values in the box. Beyond each, the log
    likelihood falls at its `slope` on the parameter's own log or logit scale: a power law.
    Where it levels off toward infinity, as in a negative binomial's shape, the box reaches that
    limit too: the parameter's distance from its end is squeezed to below its `ceiling`.
    """

    ends: Array
    faces: Array
    slopes: Array
    ceilings: Array

    def _on_line(self, values: Array) -> Array:
        u, top = to_line(values, *self.ends[..., None])[0], np.log(self.ceilings)[:, None]
        return -np.logaddexp(-u, -top)

    def locate(self, values: Array) -> Array:
        first, last = self._on_line(self.faces[..., None])
        return 2 * (self._on_line(values) - first) / (last - first) - 1

    def place(self, x: Array) -> tuple[Array, Array]:
        first, last = self._on_line(self.faces[..., None])
        squeezed = first + (last - first) * (x + 1) / 2
        log_stretch = -np.log1p(-np.exp(squeezed - np.log(self.ceilings)[:, None]))
        values, log_slopes = from_line(squeezed + log_stretch, *self.ends[..., None])
        return values, (log_slopes + log_stretch).sum(axis=0)

    def widened(self, which: Array, posterior: Posterior, mode: LaplaceFit) -> Box:
        """With some faces twice as far from the mode."""
        limits = posterior.lower, posterior.upper
        farther = from_line(2 * to_line(self.faces, *limits)[0] - mode.centre, *limits)[0]
        return self._replace(faces=np.where(which, farther, self.faces))


class Goal(NamedTuple):
    """The error to aim at, that past which a fit is of no use, and the points that are quick."""

    tol: float
    limit: float
    points: int

    def most_points(self, error: float) -> int:
        """A poor fit is worth twice the points, and one that would be refused far more."""
        return self.points * (8 if error > self.limit else 2 if error > FAIR_ERROR else 1)


def emulate(
    posterior: Posterior, mode: LaplaceFit, prior: LaplaceFit, goal: Goal
) -> Emulator | None:
    """A ridge that curves may leave the box by a face, which is then moved out. None if it fails.

    The `posterior` is evaluated last at the emulator's `points`, in their order.
    """
    box = box_around(posterior, mode)
    if box is None:
        return None
    outliers, logs = _mass_outside(posterior, mode, box, prior)
    for _ in range(_WIDENINGS):
        x = box.locate(outliers)
        is_crossed: Array = np.array([-x, x]).max(axis=-1, initial=0) > 1
        if not is_crossed.any():
            found = Emulator(posterior, mode, box, goal)
            is_crossed = found.spills > goal.tol
            if not is_crossed.any():
                is_seen = found.error < np.inf and np.all(found.log_likelihood(outliers) > logs - 1)
                return found if is_seen else None
        box = box.widened(is_crossed, posterior, mode)
    return None


def box_around(posterior: Posterior, mode: LaplaceFit) -> Box | None:
    """Follow each parameter out both ways, with the others at their best. None if mass remains."""
    limits, dims = np.array([posterior.lower, posterior.upper]), len(mode.centre)
    centre, log_slopes = from_line(mode.centre, *limits)
    sd, directions = mode.spread * np.exp(log_slopes), mode.axes @ mode.axes.T / mode.spread
    farthest = np.where(np.isfinite(limits).any(axis=0), _WIDEST / mode.spread, np.inf)
    faces, slopes, ends = limits.copy(), np.zeros((2, dims)), limits.copy()
    ceilings = np.full(dims, np.inf)
    at_mode = mode.height - posterior.place(mode.centre[:, None])[1][0]
    # For each side and axis, the last point inside: its coordinate, log likelihood and depth.
    rays = {
        (side, axis): (u, at_mode, 0.0) for side in (0, 1) for axis, u in enumerate(mode.centre)
    }
    for distances in _DISTANCES:
        steps = [(side, axis, min(d, farthest[axis])) for side, axis in rays for d in distances]
        u = np.array([mode.centre + (2 * s - 1) * d * directions[:, a] for s, a, d in steps]).T
        values, log_priors = posterior.place(u)
        logs = posterior.log_likelihood(values)
        depths = mode.height - logs - log_priors - posterior.log_leverage(values, mode)
        for i, (side, axis, _) in enumerate(steps):
            if (last := rays.pop((side, axis), None)) is None:
                continue
            (start, start_log, start_depth), end, depth = last, u[axis, i], depths[axis, i]
            inward, limit = (1 - 2 * side) * sd[axis], limits[side, axis]
            is_near = abs(values[axis, i] - limit) < sd[axis] / 4
            lower, distance = limits[0, axis], centre[axis] - limits[0, axis]
            is_far = limit == np.inf and depth < _DEPTH and values[axis, i] - lower > 4 * distance
            if is_near and _is_level(posterior, centre, axis, limit + inward * _NEAR_LIMIT):
                ends[side, axis] -= inward
            elif is_far and _is_level(posterior, centre, axis, lower + distance / _NEAR_LIMIT):
                ceilings[axis] = distance + sd[axis]
            elif depth > _DEPTH:
                # The root of the depth is nearly straight.
                roots = np.sqrt([max(start_depth, 0), min(depth, HUGE)])
                face = np.interp(_DEPTH**0.5, roots, [start, end])
                faces[side, axis] = from_line(face, *limits[:, axis])[0]
                slopes[side, axis] = np.clip((start_log - logs[i]) / abs(end - start), 0, HUGE**0.5)
            elif np.isnan(depth):
                return None
            else:
                rays[side, axis] = end, logs[i], depth
        if not rays:
            return Box(ends, faces, slopes, ceilings)
    return None


def _is_level(posterior: Posterior, centre: Array, axis: int, values: Array) -> bool:
    """Whether the likelihood tends to a limit there, as in a spread of 0, and not to a power."""
    points = np.column_stack([centre] * len(values))
    points[axis] = values
    return bool(np.ptp(posterior.log_likelihood(points)) < _LEVEL)


def _mass_outside(
    posterior: Posterior, mode: LaplaceFit, box: Box, prior: LaplaceFit
) -> tuple[Array, Array]:
    """Points that have mass, with a sign flipped or where the prior is; their log likelihoods."""
    lower, upper = posterior.lower[:, None], posterior.upper[:, None]
    centre, is_own = mode.centre[:, None], np.eye(len(mode.centre), dtype=bool)
    mirrored = to_line(-from_line(centre, lower, upper)[0], lower, upper)[0]
    others = [mirrored, *[(prior.centre + z * prior.spread)[:, None] for z in (-1.5, 0, 1.5)]]
    u = np.hstack([mirrored, *[np.where(is_own, other, centre) for other in others]])
    u = u[:, (np.abs(box.locate(from_line(u, lower, upper)[0])) > 1).any(axis=0)]
    values, log_priors = posterior.place(u[:, np.isfinite(u).all(axis=0)])
    logs = posterior.log_likelihood(values) if values.size else np.zeros(0)
    has_mass = logs + log_priors > mode.height - 0.75 * _DEPTH
    return values[:, has_mass], logs[has_mass]


def _ceiling(x: Array, logs: Array, degree: int) -> ArrayFunction:
    """A rough polynomial that lies well above these values, all over the box."""
    coefficients = Regression(x, 0 * logs, degree, logs).coefficients(logs)
    margin = 1 + 3 * np.abs(logs - coefficients @ basis(x, degree)).max()
    fit = polynomial(coefficients, len(x), degree)
    return lambda x: fit(x) + margin


class Emulator:
    """`points` are the parameters at which it was fitted, and `error` is in posterior sds.

    It includes the `spills`: for each face that is no limit, the share of the mass that lies by it.
    """

    def __init__(self, posterior: Posterior, mode: LaplaceFit, box: Box, goal: Goal) -> None:
        self.box, dims = box, len(mode.centre)
        self._limits = np.array([posterior.lower, posterior.upper])
        uniforms = kronecker_uniforms(dims + 1, _CANDIDATES << dims)
        # As with Chebyshev nodes, more points near the faces keep a polynomial from swinging there.
        self._candidates = np.sin(_CROWDING * (2 * uniforms[1:] - 1)) / np.sin(_CROWDING)
        log_widths = np.log(np.cos(_CROWDING * (2 * uniforms[1:] - 1))).sum(axis=0)
        values, log_slopes = box.place(self._candidates)
        # An error counts by the posterior and the leverage, which is nil toward a level limit.
        reaches = self._limits == box.faces
        is_level = np.where(
            values < from_line(mode.centre, *self._limits)[0][:, None], *reaches[..., None]
        )
        log_leverage = np.where(is_level, 0, posterior.log_leverage(values, mode)).max(axis=0)
        log_priors = posterior.log_prior(values) + log_slopes + log_leverage
        u = to_line(values, posterior.lower[:, None], posterior.upper[:, None])[0]
        guesses = -(mode.whiten(u) ** 2).sum(axis=0) / 2
        chosen, logs, self.error = np.zeros(0, np.intp), np.zeros(0), np.inf
        is_near, self.spills = np.ones(len(guesses), bool), np.zeros((2, dims))
        is_on_rim = np.array([-self._candidates, self._candidates]) > 1 - _RIM
        for degree in _DEGREES:
            count = 2 * len(exponents(dims, degree)) + 2
            most = goal.most_points(self.error) if degree > _DEGREES[1] else np.inf
            if self.error <= max(goal.tol, self.spills.max()) or count > most:
                break
            # Thinning keeps the candidates evenly spread, and favours those with mass.
            chances = np.maximum(np.exp(TEMPERING * (guesses - guesses.max())), _LEAST_CHANCE**dims)
            is_kept = (uniforms[0] < chances) & is_near
            is_kept[chosen] = False
            new = np.flatnonzero(is_kept)[: count - len(chosen)]
            chosen = np.append(chosen, new)
            if len(chosen) == count:
                logs = np.append(logs, posterior.log_likelihood(values[:, new]))
            if len(chosen) < count or not np.isfinite(logs).all():
                self.error = np.inf
                break
            self.points, x = values[:, chosen], self._candidates[:, chosen]
            self.regression = Regression(x, logs + log_priors[chosen], degree, logs)
            self._fit = polynomial(self.regression.coefficients(logs), dims, degree)
            if degree <= _DEGREES[1]:
                self._ceiling = _ceiling(x, logs, degree)
            if degree == _DEGREES[1]:
                # Later points are not spent on corners that surely have no mass.
                roof = self._ceiling(self._candidates) + log_priors
                is_near = roof > (logs + log_priors[chosen]).max() - _DEPTH
            guesses = self._within(self._candidates) + log_priors
            shares = softmax(guesses + log_widths)
            # A systematic sample, in which a light candidate stands for several.
            hits = np.diff(np.floor(_CANDIDATES * shares.cumsum() + 0.5), prepend=0) / _CANDIDATES
            self._spread = self.regression.spread(self._candidates[:, hits > 0], hits[hits > 0])
            self.error = float(self.error_of(logs)) if degree > _DEGREES[0] else np.inf
            self.spills = np.where(reaches, 0, is_on_rim @ shares)
        self.error += self.spills.sum()

    @property
    def work(self) -> int:
        """About how many numbers a fitted function works out at one point."""
        return 2 * len(exponents(len(self.points), self.regression.degree))

    @property
    def work_of_likelihood(self) -> int:
        return 2 * len(exponents((len(self.points) + 1) // 2, self.regression.degree))

    def _within(self, x: Array) -> Array:
        """The fit gives no weight to points with no mass, and there it may swing without limit."""
        return np.minimum(self._fit(x), self._ceiling(x))

    def error_of(self, values: Array) -> Array:
        """The posterior root mean square error of the fit to values at the `points`."""
        return self.regression.error(values, self._spread)

    def fitted(self, values: Array) -> ArrayFunction:
        """A function from its values at the `points`. Beyond the box it stays as on the faces."""
        coefficients, degree = self.regression.coefficients(values), self.regression.degree
        # Where there is no mass the fit may swing without limit, and a variance would magnify that.
        least, most = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)

        def at(given: Array) -> Array:
            found = coefficients @ basis(np.clip(self.box.locate(given), -1, 1), degree)
            return np.clip(found, 2 * least - most, 2 * most - least, out=found)

        return at

    def log_likelihood(self, given: Array) -> Array:
        box, limits = self.box, self._limits[..., None]
        within = self._within(np.clip(box.locate(given), -1, 1))
        faces, u = (to_line(x, *limits)[0] for x in (box.faces[..., None], given))
        beyond = np.clip(np.nan_to_num([faces[0] - u, u - faces[1]]), 0, HUGE**0.5)
        return within - np.tensordot(box.slopes, beyond, 2)
