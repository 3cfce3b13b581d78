"""Expectation propagation (EP) for a Gaussian times likelihoods of its linear predictors.

Each row's likelihood is stood in for by a site, a Normal in its predictor. EP moves the sites until
putting any one likelihood back in its site's place (the tilted distribution) changes neither the
mean nor the variance of that predictor. Every array has a row for each site, and a column for each
of several problems that are solved together.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermevander

from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI

_MOST_STEPS, _MOST_HALVINGS, _MOST_SWEEPS = 100, 60, 50
# A site's least share of its predictor's precision, which keeps it a proper Normal.
LEAST_SHARE = 1e-6
# Derivatives are differences over this share of a predictor's sd, or of 1 if that is less.
_SPACING = 0.05
# Newton's method hands over to EP within this many sds of the mode.
_NEAR_MODE = 0.2
# One sweep moves a mean by at most so many sds, and changes a variance by at most this factor.
_LONGEST_STEP, _LARGEST_FACTOR = 2.0, 4.0


class Sites(NamedTuple):
    """exp(shift · η − precision · η² / 2), normalised."""

    precision: Array
    shift: Array

    @property
    def mean(self) -> Array:
        return self.shift / self.precision

    def log_at(self, predictors: Array) -> Array:
        squares = self.precision * (predictors - self.mean) ** 2
        return (np.log(self.precision) - LOG_2PI - squares) / 2

    def at(self, columns: Array | list[int]) -> Sites:
        return Sites(self.precision[:, columns], self.shift[:, columns])


class Marginals(NamedTuple):
    """The predictors under the Gaussian times the sites, and the log of that product's integral."""

    mean: Array
    sd: Array
    log_total: Array


class Problem(Protocol):
    def marginals(self, sites: Sites, columns: Array) -> Marginals: ...

    def log_likelihood(self, predictors: Array, columns: Array) -> Array:
        """For predictors of shape (rows, values, columns)."""


class Tilted(NamedTuple):
    """For each row, the log of E[likelihood / site], and the tilted means of Hermite polynomials.

    `moments[k]` is that of He_k in the standardised predictor. EP makes the first two vanish, and
    the next two are then the skewness and the excess kurtosis.
    """

    log_ratio: Array
    moments: Array


class Solved(NamedTuple):
    """Where the sweeps did not converge, the `rough_total` is the log total at the last."""

    sites: Sites
    mean: Array
    sd: Array
    rough_total: Array
    has_converged: Array

    @property
    def log_total(self) -> Array:
        return np.where(self.has_converged, self.rough_total, np.nan)


@cache
def _hermite(order: int, degree: int) -> tuple[Array, Array, Array]:
    """The nodes z; columns of their log weights, z and z²/2; and the polynomials at them."""
    z, weights = hermegauss(order)
    powers = np.column_stack([np.log(weights / weights.sum()), z, z * z / 2])
    return z, powers, hermevander(z, degree).T


def tilted(
    problem: Problem, columns: Array, sites: Sites, q: Marginals, order: int, degree: int = 2
) -> Tilted:
    """By a Gauss-Hermite rule on each predictor's marginal, which is close to the tilted one."""
    nodes, powers, polynomials = _hermite(order, degree)
    # The nodes' axis is first in memory, where NumPy reduces a short one quickly.
    x = np.multiply.outer(nodes, q.sd)
    x += q.mean
    # The site is taken relative to its value at the mean, since its own centre may be far away.
    slope, bend = sites.precision * q.sd * np.array([q.mean - sites.mean, q.sd])
    logs = np.tensordot(powers, [np.ones_like(slope), slope, bend], 1)
    logs += problem.log_likelihood(x.swapaxes(0, 1), columns).swapaxes(0, 1)
    logs -= (top := logs.max(axis=0))
    sums = np.tensordot(polynomials, np.exp(logs, out=logs), 1)
    return Tilted(top + np.log(sums[0]) - sites.log_at(q.mean), sums / sums[0])


def first_sites(problem: Problem, columns: Array, rows: int) -> Sites:
    """A predictor that must be positive, such as the gap between two cuts, is held at 1."""
    at_zero = problem.log_likelihood(np.zeros((rows, 1, len(columns))), columns)[:, 0]
    hold = np.where(at_zero > -np.inf, 0.0, 100.0 * rows)
    return Sites(1 + hold, hold)


def laplace_sites(problem: Problem, columns: Array, sites: Sites) -> Sites:
    """The sites of the Laplace approximation, by Newton's method with step halving from these."""
    centre, sd, _ = problem.marginals(sites, columns)
    # At a Gaussian's mean the prior's gradient balances the sites', so the rows give it.
    pull = sites.shift - sites.precision * centre
    for _ in range(_MOST_STEPS):
        spacing = _SPACING * np.minimum(sd, 1)
        around = centre[:, None] + spacing[:, None] * np.array([[-1], [0], [1]])
        low, middle, high = np.moveaxis(problem.log_likelihood(around, columns), 1, 0)
        precision = np.fmax((2 * middle - low - high) / spacing**2, LEAST_SHARE / sd**2)
        sites = Sites(precision, (high - low) / (2 * spacing) + precision * centre)
        target, sd, _ = problem.marginals(sites, columns)
        step, turn = target - centre, sites.shift - precision * target - pull
        if not np.any(np.abs(step) > _NEAR_MODE * sd):
            break
        length = np.ones(len(columns))
        for _ in range(_MOST_HALVINGS):
            logs = problem.log_likelihood((centre + length * step)[:, None], columns)[:, 0]
            gain = (logs - middle - length * step * (pull + length * turn / 2)).sum(axis=0)
            if np.all(gain >= 0):
                break
            length = np.where(gain >= 0, length, length / 2)
        centre, pull = centre + length * step, pull + length * turn
    return sites


def propagate(problem: Problem, columns: Array, start: Sites, order: int, tol: float) -> Solved:
    """Update all sites at once, until no predictor's mean or sd moves by `tol` sds.

    A problem's steps are damped whenever they turn back on themselves.
    """
    sites, count = Sites(start.precision.copy(), start.shift.copy()), len(columns)
    mean, sd, last_step = np.zeros((3, *sites.precision.shape))
    log_total, damping, live = np.full(count, np.nan), np.ones(count), np.arange(count)
    has_converged = np.zeros(count, bool)
    for sweep in range(_MOST_SWEEPS):
        own = sites.at(live)
        q = problem.marginals(own, columns[live])
        log_ratio, (_, first, second) = tilted(problem, columns[live], own, q, order)
        step = (q.mean - mean[:, live]) / q.sd * (sweep > 0)
        moved = np.maximum(np.abs(step), np.abs(sd[:, live] / q.sd - 1)).max(axis=0)
        is_done = moved < tol * damping[live]
        log_total[live], has_converged[live] = q.log_total + log_ratio.sum(axis=0), is_done
        mean[:, live], sd[:, live] = q.mean, q.sd
        earlier = last_step[:, live]
        is_swinging = (step * earlier).sum(axis=0) < -0.5 * (earlier**2).sum(axis=0)
        damping[live] *= np.where(is_swinging, 0.5, 1)
        # Steps that are damped further would not add up to one whole step.
        can_arrive = np.isfinite(moved) & (damping[live] * _MOST_SWEEPS > 1)
        last_step[:, live], goes_on = step, ~is_done & can_arrive
        matched = _matched(own, q, first, second)
        for whole, old, new in zip(sites, own, matched, strict=True):
            whole[:, live] = np.where(goes_on, old + damping[live] * (new - old), old)
        if not len(live := live[goes_on]):
            break
    return Solved(sites, mean, sd, log_total, has_converged)


def _matched(sites: Sites, q: Marginals, first: Array, second: Array) -> Sites:
    """The sites that would each give its predictor the tilted mean and variance."""
    ratio = np.clip(1 + second - first**2, 1 / _LARGEST_FACTOR, _LARGEST_FACTOR)
    variance = q.sd**2
    precision = np.maximum(sites.precision + (1 / ratio - 1) / variance, LEAST_SHARE / variance)
    gain, move = precision - sites.precision, q.sd * np.clip(first, -_LONGEST_STEP, _LONGEST_STEP)
    return Sites(precision, sites.shift + gain * (q.mean + move) + move / variance)


def pair_terms(correlations: Array, own: Array, others: Array) -> tuple[Array, Array, Array, Array]:
    """The series for pairs of rows, to the fourth power of their predictors' `correlations`.

    Each of the two sets of rows has its tilted moments up to the sixth. For each of its `own` rows,
    the result has the terms in the log total, in that predictor's mean and in its variance; and
    last, the terms in the covariance of each pair. The second moment is left over in a row that
    curves upward, since no Normal site can follow that.
    """
    square = correlations * correlations
    powers = {1: correlations, 2: square, 3: square * correlations, 4: square * square}
    reach = {n: powers[n] @ others[n] / math.factorial(n) for n in (2, 3, 4)}
    log_total, mean, variance = sum(own[n : n + 3] * reach[n] for n in reach) + np.zeros((3, 1))
    linked = np.zeros_like(square)
    for n in reach:
        linked += powers[n - 1] * np.outer(own[n], others[n] / math.factorial(n - 1))
    return log_total, mean, variance, linked
