"""Where a Gaussian times likelihoods that are not log-concave may have a second mode.

Each likelihood has one peak. Where they disagree, a mode fits some rows and discounts the others,
which lie where their logs curve upward. So a rival fits other rows, and is sought from those.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.expectation_propagation import LEAST_SHARE, Problem, Sites, laplace_sites

# In sds of a predictor: where its own row's peak is first looked for.
_OUTWARD = np.sinh(np.linspace(-22, 22, 33))
_SCANS, _SPLITS, _MOST_ALONE, _CONCENTRATIONS = 6, 11, 16, 5
# A rise in a log likelihood that is not worth following, as toward a limit.
_LEVEL = 1e-2
# How much more precise than its predictor a site is that holds it in place.
_HOLD = 1e4
# In sds, how far apart two modes are that count as two.
_APART = 2.0


class Modes(NamedTuple):
    """For each column: the predictors at a mode, their sds, and its mass by Laplace's method."""

    sites: Sites
    mean: Array
    sd: Array
    log_mass: Array

    @classmethod
    def near(cls, start: Sites, problem: Problem, columns: Array) -> Modes:
        sites = laplace_sites(problem, columns, start)
        mean, sd, log_total = problem.marginals(sites, columns)
        ratios = problem.log_likelihood(mean[:, None], columns)[:, 0] - sites.log_at(mean)
        return cls(sites, mean, sd, np.fmax(log_total + ratios.sum(axis=0), -np.inf))


class Rivals:
    """Those of the mode near the `start`, in a problem with one column."""

    def __init__(self, problem: Problem, start: Sites) -> None:
        self._problem, self.mode = problem, Modes.near(start, problem, np.zeros(1, np.intp))

    def log_share(self) -> float:
        """The mass of the heaviest that fits some discounted rows, against that of the mode.

        They are held all together, by the way that they pull, and then singly: a rival that moves
        many groups at once hides one that moves only the group that is in doubt.
        """
        sites, mean, sd, _ = self.mode
        is_discounted = sites.precision * sd**2 < 10 * LEAST_SHARE
        if not is_discounted.any():
            return -np.inf
        is_below = self._peaks > mean
        logs, has_moved = self._from(is_discounted & np.hstack([is_below, ~is_below, sd > 0]))
        if len(moved := np.flatnonzero(has_moved.any(axis=1))):
            chosen = np.unique(moved[np.linspace(0, len(moved) - 1, _MOST_ALONE, dtype=int)])
            logs = np.append(logs, self._from(np.arange(len(mean))[:, None] == chosen)[0])
        return float(logs.max())

    def trimmed_fit(self, coefficients: int, starts: int) -> tuple[Sites, Array]:
        """The sites and predictors that fit a third of the rows best: least trimmed squares.

        As in Rousseeuw and Van Driessen's method, each start is a few rows at random.
        """
        rows, columns = len(self._peaks), np.zeros(starts, np.intp)
        ranks = np.random.default_rng(0).random((rows, starts)).argsort(axis=0)
        is_held = ranks < [rows, *[coefficients] * (starts - 1)]
        for _ in range(_CONCENTRATIONS):
            sites = self._holding(is_held, LEAST_SHARE)
            mean = self._problem.marginals(sites, columns).mean
            misses = np.abs(mean - self._peaks)
            is_held = misses <= (reach := np.quantile(misses, 1 / 3, axis=0))
        best = [int(np.fmin(reach, np.inf).argmin())]
        return sites.at(best), mean[:, best]

    def _holding(self, is_held: Array, share: float = 1.0) -> Sites:
        """Sites that hold these rows at their peaks. The others keep a `share` of their own."""
        (precision, shift), held = self.mode.sites, _HOLD / self.mode.sd**2
        return Sites(
            np.where(is_held, held, share * precision),
            np.where(is_held, held * self._peaks, share * shift),
        )

    def _from(self, is_held: Array) -> tuple[Array, Array]:
        """The log share of the mode that each start leads to, if new; and the held rows moved."""
        columns, mode = np.zeros(is_held.shape[1], np.intp), self.mode
        found = Modes.near(self._holding(is_held), self._problem, columns)
        has_moved = np.abs(found.mean - mode.mean) > _APART * np.minimum(mode.sd, found.sd)
        logs = np.where(has_moved.any(axis=0), found.log_mass - mode.log_mass, -np.inf)
        return logs, has_moved & is_held

    @cached_property
    def _peaks(self) -> Array:
        """Where each row's likelihood is highest or levels off, by ever finer scans."""
        _, mean, sd, _ = self.mode
        places = mean + sd * _OUTWARD
        for _ in range(_SCANS):
            logs = self._problem.log_likelihood(places[..., None], np.zeros(1, np.intp))[..., 0]
            logs = np.fmax(logs, -np.inf) - _LEVEL * np.abs(np.arcsinh((places - mean) / sd))
            around = np.clip(logs.argmax(axis=1)[:, None] + [-1, 1], 0, places.shape[1] - 1)
            lower, upper = np.take_along_axis(places, around, axis=1).T
            places = np.linspace(lower, upper, _SPLITS, axis=1)
        return places.mean(axis=1, keepdims=True)
