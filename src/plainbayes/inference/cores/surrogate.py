"""A stand-in for a costly integrand: its priors as they are, and a polynomial for the rest.

The polynomial is fitted by least squares at a few hundred points, which are spread as the fit
before it suggests. Its leave-one-out residuals give the error that it leaves in the answers.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import log_softmax, ndtri, softmax

from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.workload import blocks
from plainbayes.inference.cores.integrand import Integrand, Meter
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics import Array
from plainbayes.numerics.cubature_rules import sobol_uniforms
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit, match_moments
from plainbayes.numerics.monomials import count_of_monomials, monomials
from plainbayes.numerics.tolerances import FAIR_ERROR, LOG_TINY
from plainbayes.numerics.transport import PER_WIDE, Map, Transport, log_thickness, width_of_tails

_FIRST_DEGREE, _MOST_TERMS, _POINTS_A_TERM = 3, 800, 2
_FEWEST_POINTS, _MOST_POINTS = 50, 1 << 13
# An error estimate is noisy, so one that rises does not yet end a poor or a cheap fit.
_MOST_SETBACKS = 2
# A point counts by its importance weight to this power, so that the tails are fitted too.
_TEMPERING = 0.5
# The scores at which a cdf is tested, and the Normal density there, which turns its error to sds.
_TESTED = [(-1.645, 0.103), (0.0, 0.399), (1.645, 0.103)]


class Surrogate:
    """Each `improve` evaluates the integrand at `next_count` more points. `error` is in sds."""

    def __init__(self, integrand: Integrand, peak: LaplaceFit) -> None:
        self._integrand, self._dims = integrand, integrand.dims
        self._values = integrand.coordinates.values
        priors: list[Expression] = [
            t for t in integrand.terms if isinstance(t, LogDensity) and type(t.value) is Variable
        ]
        self._priors = integrand.over({}, priors)
        self._priors.meter = Meter([])
        # A likelihood is smooth up to an end, as at a spread of 0, and nearly quadratic on a log
        # scale far from it.
        self._chart = integrand.coordinates.chart(peak)
        self._map, self._degree, self.error = Map.around(peak), _FIRST_DEGREE - 1, np.inf
        self._width = 1.06 + 0.7 / self._dims
        self._normals = ndtri(sobol_uniforms(self._dims, _MOST_POINTS, 0))
        self._is_wide = np.arange(_MOST_POINTS) % (PER_WIDE + 1) == 1
        self._normals[:, self._is_wide] *= width_of_tails(self._dims)
        self._points, self._logs = np.zeros((self._dims, 0)), np.zeros(0)
        self._designs: list[tuple[Map, int]] = []
        # The least error so far, and how many fits in a row have failed to better it.
        self._least, self._setbacks = np.inf, 0

    @property
    def next_count(self) -> int:
        """As many as one more degree needs; or as many again, if that has too many terms."""
        terms = count_of_monomials(self._dims, self._degree + 1)
        count = _POINTS_A_TERM * terms - len(self._logs)
        return max(count, _FEWEST_POINTS) if terms <= _MOST_TERMS else len(self._logs)

    @property
    def can_improve(self) -> bool:
        is_patient = self._least > FAIR_ERROR or self.next_count == _FEWEST_POINTS
        has_stalled = self._setbacks >= (_MOST_SETBACKS if is_patient else 1)
        return not has_stalled and 0 < self.next_count <= _MOST_POINTS - len(self._logs)

    @property
    def work(self) -> float:
        """Of one point. A term is one product and one sum, where a density takes dozens."""
        return 4 * self._dims + count_of_monomials(self._dims, self._degree) / 10

    def improve(self) -> None:
        done, count, earlier = len(self._logs), self.next_count, self.error
        self._degree += count_of_monomials(self._dims, self._degree + 1) <= _MOST_TERMS
        new, _ = self._map.place(self._width * self._normals[:, done : done + count])
        self._designs.append((self._map, count))
        self._points = np.hstack([self._points, new])
        self._logs, self.error = np.append(self._logs, self._integrand.log_f(new)), np.inf
        if np.isfinite(self._logs).any():
            self._fit()
        self._setbacks = 0 if self.error < self._least else self._setbacks + 1
        self._least = min(self._least, self.error)
        # Few points test the tails, so a far greater gain is luck.
        self.error = max(self.error, earlier / 6 if done else 0.0)

    def log_f(self, u: Array) -> Array:
        return np.fmax(self._priors.log_f(u) + self._likelihood(u), -np.inf)

    def _radii(self, u: Array) -> tuple[Array, Array]:
        y = self._frame.whiten(self._chart(u))
        return y, np.sqrt((y * y).sum(axis=0))

    def _likelihood(self, u: Array) -> Array:
        """Past the farthest point that was fitted, it goes on falling as it did there."""
        y, radii = self._radii(u)
        y *= np.minimum(self._radius / radii, 1)
        logs, is_far = self._polynomial(y), radii > self._radius
        if is_far.any():
            slopes = (self._polynomial(0.8 * y[:, is_far]) - logs[is_far]) / (0.2 * self._radius)
            logs[is_far] -= np.maximum(slopes, 1) * (radii[is_far] - self._radius)
        return logs

    def _polynomial(self, y: Array) -> Array:
        parts = blocks(y.shape[1], len(self._coefficients) // 4)
        fits = (self._coefficients.T @ monomials(y[:, own] / 2, self._degree) for own in parts)
        return np.concatenate([each.min(axis=0) for each in fits])

    def _fit(self) -> None:
        """The wide points that lie beyond all the others are kept back, to test the tails."""
        u, thickness = self._points, []
        heights = np.maximum(self._logs, self._logs.max() + LOG_TINY)
        for design, count in self._designs:
            normal, log_jacobian = design.locate(u)
            thickness.append(log_thickness(normal / self._width, log_jacobian, count))
        log_shares = log_softmax(heights - log_sum(np.array(thickness), axis=0))
        tempered = softmax(_TEMPERING * np.maximum(log_shares, -25))
        self._frame = match_moments(self._chart(u), tempered)
        y, radii = self._radii(u)
        self._radius = radii[~self._is_wide[: len(radii)]].max()
        if not np.isfinite(self._radius):  # the weight is on too few points to give a frame
            return
        inner = radii <= self._radius
        roots = np.sqrt(tempered[inner])
        design = monomials(y[:, inner] / 2, self._degree) * roots
        try:
            factor = np.linalg.cholesky(design @ design.T + 1e-13 * np.eye(len(design)))
        except np.linalg.LinAlgError:
            return
        basis = solve_triangular(factor, design, lower=True, check_finite=False)
        likelihoods = (heights - self._priors.log_f(u))[inner]
        level = likelihoods.max()
        scores = basis @ (targets := (likelihoods - level) * roots)
        # A polynomial swings where points are few. So the fit of each lower degree is a ceiling,
        # once it is raised to clear every point.
        sizes = [count_of_monomials(self._dims, degree) for degree in range(2, self._degree + 1)]
        nested = scores[:, None] * (np.arange(len(scores))[:, None] < sizes)
        self._coefficients = solve_triangular(factor.T, nested, check_finite=False)
        self._coefficients[0] += level
        self._coefficients[0, :-1] += ((targets - nested.T @ basis) / roots).max(axis=1)[:-1]
        left_out = (targets - scores @ basis) / np.maximum(1 - (basis**2).sum(axis=0), 1e-9)
        proposal = Transport([self._map], np.ones(1))
        cloud, logs, parts = proposal.weighed(self.log_f, 4096, len(self._designs))
        if np.isfinite(logs).any():
            (self._map,) = proposal.refitted(cloud, logs, parts).maps
            # Each point's share of the mass, less that which the surrogate gives it.
            misses = np.exp(log_shares) - np.exp(log_shares + self.log_f(u) - heights)
            misses[inner] = np.exp(log_shares[inner]) * left_out / roots
            effects = _tests(self._values(u), np.exp(log_shares)) * misses
            in_tails = np.abs(effects[:, ~inner]).sum(axis=1).max()
            noise = self._effect(left_out, basis, factor, cloud, softmax(logs))
            error = max(noise, np.abs(effects[:, inner].sum(axis=1)).max()) + 2 * in_tails
            self.error = float(np.fmin(error, np.inf))

    def _effect(self, noise: Array, basis: Array, factor: Array, u: Array, shares: Array) -> float:
        """How far noise of this size at each point may move the answers, and the guessed tails."""
        y, radii = self._radii(u)
        is_inside = radii < self._radius
        tests = np.nan_to_num(_tests(self._values(u), shares) * shares)
        terms = monomials(y[:, is_inside] / 2, self._degree) @ tests[:, is_inside].T
        pulls = solve_triangular(factor, terms, lower=True, check_finite=False).T @ basis
        guessed = np.abs(tests[:, ~is_inside]).sum(axis=1)
        return float(2 * (np.sqrt(pulls**2 @ noise**2) + 5 * guessed).max())


def _tests(y: Array, shares: Array) -> Array:
    """Functions whose means are the total, and the shifts of means, sds and quantiles, in sds."""
    z = y - (y @ shares)[:, None]
    z /= np.sqrt(z**2 @ shares)[:, None]
    tests = np.vstack([z, z * z / 2, *[(z < score) / density for score, density in _TESTED]])
    return np.vstack([np.ones(len(shares)), tests - (tests @ shares)[:, None]])
