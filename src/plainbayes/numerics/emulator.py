"""A cheap stand-in for a costly log likelihood of a few parameters, and for what goes with it.

It finds the posterior's mode, and a box outside which the mass is negligible. Within that, it fits
polynomials of rising degree, each on points that are spread as the one before suggests.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cubature_rules import sobol_uniforms
from plainbayes.numerics.modes import LaplaceFit, climb
from plainbayes.numerics.response_surface import TEMPERING, Regression, basis, exponents
from plainbayes.numerics.tolerances import HUGE
from plainbayes.numerics.transforms import from_line, to_line

# The box ends where the density, times a parameter's squared distance in sds, is this far down.
_DEPTH = 11.0
# The distances from the mode, in sds, at which that is looked for: a few in each round.
_DISTANCES = [[3.5, 5.3], [7.5, 11.0], [16.0, 24.0, 36.0]]
_LENGTHS = np.array([0.1, 0.4, 1, 2.5])
_DEGREES = (2, 4, 6, 8, 10)
_CANDIDATES = 2048
# For each dimension, the least chance that a candidate is kept, so that the whole box is covered.
_LEAST_CHANCE = 0.5
_CROWDING, _RIM = 1.2, 0.05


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

    def mode(self, start: LaplaceFit) -> LaplaceFit:
        return climb(self.heights, [start], lengths=_LENGTHS, steps=20)[0]


class Box(NamedTuple):
    """Coordinates from −1 to 1, on a log or logit scale whose ends lie beyond the parameters'.

    A likelihood is then smooth up to an end, as at a spread of 0, and nearly quadratic far from it.
    Beyond each face the log likelihood falls at its `slope` there, which makes a power law.
    """

    ends: tuple[Array, Array]
    middle: Array
    half_width: Array
    slopes: Array
    # Whether the parameter can go beyond each face.
    is_open: Array

    def locate(self, values: Array) -> Array:
        line = to_line(values, self.ends[0][:, None], self.ends[1][:, None])[0]
        return (line - self.middle[:, None]) / self.half_width[:, None]

    def place(self, x: Array) -> tuple[Array, Array]:
        line = self.middle[:, None] + self.half_width[:, None] * x
        values, log_slopes = from_line(line, self.ends[0][:, None], self.ends[1][:, None])
        return values, (log_slopes + 0 * x).sum(axis=0)


def box_around(posterior: Posterior, mode: LaplaceFit) -> Box | None:
    """Follow each parameter out both ways, with the others at their best. None if mass remains."""
    lower, upper, spread = posterior.lower, posterior.upper, mode.spread
    centre, log_slopes = from_line(mode.centre, lower, upper)
    sd, dims = spread * np.exp(log_slopes), len(centre)
    ends = lower - sd, upper + sd
    directions = mode.axes @ mode.axes.T / spread
    directions, own = np.hstack([-directions, directions]), np.tile(np.arange(dims), 2)
    limits, (faces, slopes) = np.append(lower, upper), np.zeros((2, 2 * dims))
    at_mode = mode.height - posterior.place(mode.centre[:, None])[1][0]
    # For each ray, its last point inside: the coordinate, the log likelihood, and the depth.
    last = [(to_line(centre, *ends)[0][axis], at_mode, 0.0) for axis in own]
    pending, is_open = list(range(2 * dims)), np.ones(2 * dims, bool)
    for distances in _DISTANCES:
        rays = np.repeat(pending, len(distances))
        u = mode.centre[:, None] + directions[:, rays] * np.tile(distances, len(pending))
        values, log_priors = posterior.place(u)
        logs = posterior.log_likelihood(values)
        for ray, point, log, log_prior in zip(rays, values.T, logs, log_priors, strict=True):
            if ray not in pending:
                continue
            axis = own[ray]
            line, leverage = to_line(point, *ends)[0][axis], 1 + ((point - centre) / sd)[axis] ** 2
            depth, (start, first_log, first_depth) = (
                mode.height - log - log_prior - np.log(leverage),
                last[ray],
            )
            if depth > _DEPTH:
                # The root of the depth is nearly straight.
                roots = np.sqrt([max(first_depth, 0), _DEPTH, depth])
                faces[ray] = (
                    np.interp(roots[1], roots[::2], [start, line]) if depth < np.inf else line
                )
                slopes[ray] = np.clip((first_log - log) / abs(line - start), 0, HUGE**0.5)
                pending.remove(ray)
            elif abs(point[axis] - limits[ray]) < sd[axis] / 4:
                faces[ray] = to_line(limits[ray], ends[0][axis], ends[1][axis])[0]
                is_open[ray] = False
                pending.remove(ray)
            last[ray] = line, log, depth
        if not pending:
            (first, second), slopes = faces.reshape(2, dims), slopes.reshape(2, dims)
            half_width = (second - first) / 2
            return Box(
                ends, first + half_width, half_width, slopes * half_width, is_open.reshape(2, -1)
            )
    return None


def has_mass_outside(posterior: Posterior, mode: LaplaceFit, box: Box, prior: LaplaceFit) -> bool:
    """Whether a second mode shows, with a parameter's sign flipped or where its prior has mass."""
    lower, upper = posterior.lower[:, None], posterior.upper[:, None]
    centre, is_own = mode.centre[:, None], np.eye(len(mode.centre), dtype=bool)
    mirrored = to_line(-from_line(centre, lower, upper)[0], lower, upper)[0]
    others = [mirrored, *[(prior.centre + z * prior.spread)[:, None] for z in (-1.5, 0, 1.5)]]
    u = np.hstack([mirrored, *[np.where(is_own, other, centre) for other in others]])
    u = u[:, (np.abs(box.locate(from_line(u, lower, upper)[0])) > 1).any(axis=0)]
    u = u[:, np.isfinite(u).all(axis=0)]
    return u.size > 0 and bool(posterior.heights(u).max() > mode.height - _DEPTH)


class Emulator:
    """`points` are the parameters at which it was fitted, and `error` is in posterior sds."""

    def __init__(
        self, posterior: Posterior, mode: LaplaceFit, box: Box, tol: float, most_points: int
    ) -> None:
        self.box, dims = box, len(mode.centre)
        uniforms = sobol_uniforms(dims + 1, _CANDIDATES << dims, seed=0)
        # As with Chebyshev nodes, more points near the faces keep a polynomial from swinging there.
        self._candidates = np.sin(_CROWDING * (2 * uniforms[1:] - 1)) / np.sin(_CROWDING)
        log_widths = np.log(np.cos(_CROWDING * (2 * uniforms[1:] - 1))).sum(axis=0)
        values, log_slopes = box.place(self._candidates)
        # An error counts by the posterior, and in a variance by the squared distance too.
        centre, log_units = from_line(mode.centre, posterior.lower, posterior.upper)
        scores = (values - centre[:, None]) / (mode.spread * np.exp(log_units))[:, None]
        log_priors = posterior.log_prior(values) + log_slopes + np.log1p((scores**2).max(axis=0))
        u = to_line(values, posterior.lower[:, None], posterior.upper[:, None])[0]
        guesses = -(mode.whiten(u) ** 2).sum(axis=0) / 2
        chosen, logs, self.error = np.zeros(0, np.intp), np.zeros(0), np.inf
        for degree in _DEGREES:
            count = 2 * len(exponents(dims, degree)) + 2
            if self.error <= tol or (count > most_points and degree > _DEGREES[1]):
                break
            # Thinning keeps the candidates evenly spread, and favours those with mass.
            chances = np.maximum(np.exp(TEMPERING * (guesses - guesses.max())), _LEAST_CHANCE**dims)
            is_kept = uniforms[0] < chances
            is_kept[chosen] = False
            new = np.flatnonzero(is_kept)[: count - len(chosen)]
            chosen = np.append(chosen, new)
            logs = np.append(logs, posterior.log_likelihood(values[:, new]))
            if len(chosen) < count or not np.isfinite(logs).all():
                self.error = np.inf
                break
            self.points, x = values[:, chosen], self._candidates[:, chosen]
            self.regression = Regression(x, logs + log_priors[chosen], degree)
            self._of_logs = self.regression.coefficients(logs)
            guesses = self._of_logs @ basis(self._candidates, degree) + log_priors
            self._shares = softmax(guesses + log_widths)
            self.error = float(self.error_of(logs)) if degree > _DEGREES[0] else np.inf
        if self.error < np.inf:
            # A ridge that curves may leave by a face, though no straight ray found mass there.
            is_near = np.array([-self._candidates, self._candidates]) > 1 - _RIM
            self.error += self._shares @ (is_near & box.is_open[..., None]).any(axis=(0, 1))

    def error_of(self, values: Array) -> Array:
        """The posterior root mean square error of the fit to values at the `points`."""
        heavy = self._shares > 1e-3 / len(self._shares)
        return self.regression.error(values, self._candidates[:, heavy], self._shares[heavy])

    def fitted(self, values: Array) -> ArrayFunction:
        """A function from its values at the `points`. Beyond the box it stays as on the faces."""
        coefficients, degree = self.regression.coefficients(values), self.regression.degree
        return lambda given: coefficients @ basis(np.clip(self.box.locate(given), -1, 1), degree)

    def log_likelihood(self, given: Array) -> Array:
        x = self.box.locate(given)
        within = self._of_logs @ basis(np.clip(x, -1, 1), self.regression.degree)
        return within - np.tensordot(self.box.slopes, np.maximum(np.array([-x, x]) - 1, 0), 2)
