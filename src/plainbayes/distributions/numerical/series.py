"""A distribution of whole numbers that is known only up to a constant."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import searches
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.numerical.base import Numerical
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.interpolation import Interpolant
from plainbayes.numerics.series import GREGORY, summation_rule
from plainbayes.numerics.tolerances import HUGE, TOLERANCE

_FLOOR = 1e-30


class Series(Numerical):
    """The whole numbers from `lower` to `upper`, with probabilities in proportion to exp(log_f(k)).

    `log_f` takes a 1-D array and is smooth between whole numbers; `start` is a guess of where the
    mass is. The function is not kept.

    Examples
    --------
    >>> Series(lambda k: -4 * np.log(k), 90, np.inf).interval(0.9)
    (91, 243)
    """

    is_discrete = True

    def __init__(
        self,
        log_f: ArrayFunction,
        lower: float,
        upper: float,
        *,
        start: float | None = None,
        head: int = 128,
        tol: float = TOLERANCE / 10,
        marks: ArrayLike = (),
    ) -> None:
        rule = summation_rule(log_f, lower, upper, start=start, head=head, tol=tol, marks=marks)
        super().__init__(lower, upper, rule.log_total, rule.error)
        self.finite_moments = rule.finite_moments
        count = len(rule.log_terms)
        self._values, self._logs = rule.nodes[:count], rule.log_terms - rule.log_total
        with np.errstate(all="ignore"):
            self._weights = np.exp(rule.log_weights[:count] - rule.log_total)
            self._rest = rule.rest and Interpolant(rule.rest)
        self._log_rest = rule.rest.log_total[0] - rule.log_total if rule.rest else -np.inf

    @property
    def tail_error(self) -> float:
        return max(self._error * np.exp(self._log_rest), self.probability_floor)

    @property
    def probability_floor(self) -> float:
        if self._rest:
            # The integral goes on as a power law, which is right only for a heavy tail.
            return _FLOOR if self.finite_moments == np.inf else 0.0
        cut = self._logs[[0, -1]][self._values[[0, -1]] != (self.lower, self.upper)]
        return max(np.exp(cut.max()), 1e-320) if (cut > -np.inf).any() else 0.0

    def log_density(self, x: Numbers) -> Array:
        logs = np.interp(x, self._values, np.maximum(self._logs, -HUGE))
        logs = np.where(logs > -1e200, logs, -np.inf)
        listed = self._is_listed(x)
        if not listed.all():
            others = self._rest.log_value(x) + self._log_rest if self._rest else -np.inf
            logs = np.where(listed, logs, others)
        return np.where((x >= self.lower) & (x <= self.upper), logs, -np.inf)

    def _is_listed(self, x: Numbers) -> Array:
        """Whether `x` is in one of the windows whose terms were added one by one."""
        below, above = np.floor(x), np.ceil(x)
        return (
            self._values.searchsorted(above, "right") - self._values.searchsorted(below)
            > above - below
        )

    @cached_property
    def _running_sums(self) -> tuple[Array, Array, Array]:
        """Where the terms and the corrections at the windows' ends lie, and their running sums."""
        probs = np.exp(self._logs)
        steps = np.flatnonzero(np.diff(self._values) > 1)
        firsts, lasts = np.append(0, steps + 1), np.append(steps, len(probs) - 1)
        places, masses = [self._values], [probs]
        for ends, inward in ((firsts, 1), (lasts, -1)) if self._rest else ():
            near = ends[:, None] + inward * np.arange(len(GREGORY))
            places.append(self._values[ends] - inward / 2)
            masses.append((self._weights - probs)[near].sum(axis=1))
        order = np.argsort(np.concatenate(places), kind="stable")
        mass = np.concatenate(masses)[order]
        below, above = np.append(0, mass.cumsum()), np.append(mass[::-1].cumsum()[::-1], 0)
        return np.concatenate(places)[order], below, above

    def raw_tail(self, x: Array, upper: bool) -> Array:
        k = np.floor(x)
        places, below, above = self._running_sums
        share = (above if upper else below)[places.searchsorted(k, "right")]
        if self._rest:
            share = share + np.exp(self._log_rest) * self._rest.share(k, upper)
            listed = self._is_listed(k)
            if not listed.all():
                terms = np.exp(self.log_density(k[..., None] - np.arange(len(GREGORY))))
                share = share + np.where(listed, 0, terms @ (-GREGORY if upper else GREGORY))
        share = np.where(k < self.lower, upper, np.where(k >= self.upper, not upper, share))
        return share.clip(0, 1)

    def raw_quantile(self, q: Array) -> Array:
        places, below, _ = self._running_sums
        if self._rest:
            below = below[1:] + np.exp(self._log_rest) * self._rest.share(places, upper=False)
        else:
            below = below[1:]
        step = np.maximum.accumulate(below).searchsorted(q * (1 - 1e-12)).clip(max=len(places) - 1)
        found = np.ceil(places[step])
        is_right = (self.raw_cdf(found) >= q * (1 - 1e-12)) & (
            self.raw_cdf(found - 1) < q * (1 - 1e-12)
        )
        if np.all(is_right & (q < 0.999)):
            return as_whole(found)
        return searches.quantile(self, q, found)

    def _moment(self, order: int, about: float, unit: float = 1.0) -> float:
        listed = float(self._weights @ ((self._values - about) / unit) ** order)
        if not self._rest:
            return listed
        beyond = self._rest.moment(order, about, unit)
        return listed + np.exp(self._log_rest) * beyond if np.isfinite(beyond) else beyond

    def _points_and_shares(self) -> tuple[Array, Array]:
        if not self._rest:
            return self._values, self._weights
        shares = np.exp(self._log_rest) * self._rest.shares.ravel()
        return np.append(self._values, self._rest.nodes), np.append(self._weights, shares)

    def raw_mode(self) -> Numbers:
        if self._rest and self._rest.logs.max() + self._log_rest > self._logs.max() - 1e-3:
            return super().raw_mode()
        return as_whole(self._values[self._logs.argmax()])
