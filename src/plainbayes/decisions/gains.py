"""The expected gain of an action, worked out to full accuracy or roughly."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.derived.ranges import outward
from plainbayes.distributions.functions import Function, applied
from plainbayes.distributions.numerical import density, expectations
from plainbayes.distributions.sensitivity import error_of, mean_with_error
from plainbayes.distributions.tables.conversion import as_table, leaves_out_little
from plainbayes.errors import AccuracyError, PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import Estimate
from plainbayes.numerics.jumps import find_jumps
from plainbayes.numerics.tolerances import TOLERANCE

# A number, a label or a tuple.
Action = Hashable
# The user's own functions, which know what kind of action they take.
Gain = Callable[[Any, Array], ArrayLike]
Breaks = Callable[[Any], ArrayLike | set[float]]

_LEVELS = ndtr(np.linspace(-6, 6, 2049))
_ROUGH, _FAR_SLICES = 1e-2, 40


class Gains:
    """A gain function, and the distribution to average it over. The caller silences warnings."""

    def __init__(self, dist: Distribution, gain: Gain, breaks: Breaks | None) -> None:
        self.given, self._gain, self._breaks = dist, gain, breaks
        table = as_table(dist, most=100_000, exact=True) if dist.is_discrete else None
        self.dist = table or density.interpolated(dist)

    def of(self, action: Action, x: Array) -> Array:
        """The gain of one action at each value."""
        gains = applied(lambda values: self._gain(action, values), x)
        return as_floats(gains, f"The gain of the action {action!r}")

    def breaks(self, action: Action) -> Array | None:
        """Where the gain of an action jumps, if the user said."""
        if self._breaks is None or isinstance(self.dist, Pmf):
            return None
        places = self._breaks(action)
        places = list(places) if isinstance(places, (set, range)) else places
        return np.ravel(as_floats(places, "What breaks returns"))

    def breaks_of_any(self, actions: list[Action]) -> Array | None:
        """The same for several actions, and enough other cuts to find where the best changes."""
        places = [found for found in map(self.breaks, actions) if found is not None]
        return np.concatenate([*places, self._cuts]) if places else None

    def found_jumps(self, action: Action) -> Array:
        """Where the gain is seen to jump. Cutting there is much faster than refining panels."""
        return find_jumps(partial(self.of, action), self.quantiles[::2])

    def mean(self, fn: Function, breaks: Array | None, tol: float = TOLERANCE) -> float:
        """The mean of any function of the unknown."""
        # A table or an interpolation is quicker, but may fail near a pole or far out in a tail.
        if self.dist is not self.given:
            with suppress(AccuracyError):
                mean = _expectation(self.dist, fn, breaks, tol)
                if np.isfinite(mean) and self._reaches_far_enough(fn):
                    return mean
        return _expectation(self.given, fn, breaks, tol)

    def _reaches_far_enough(self, fn: Function) -> bool:
        table = self.dist
        if not isinstance(table, Pmf) or self._is_whole_table:
            return True
        return leaves_out_little(self.given, table, abs(fn(table.values)))

    @cached_property
    def _is_whole_table(self) -> bool:
        return self.dist.labels is not None or self.dist.support() == self.given.support()

    def exact(self, action: Action) -> float:
        """The expected gain of an action."""
        breaks = self.breaks(action)
        if breaks is None and not self.dist.is_discrete:
            breaks = np.append(self.found_jumps(action), self._cuts)
        mean = self.mean(partial(self.of, action), breaks)
        if np.isnan(mean):
            raise PlainBayesError(
                f"The action {action!r} has no expected gain: its gains and its losses are both "
                "infinite on average. Bound the gain, or truncate the distribution."
            )
        return mean

    def error(self, action: Action) -> float:
        """The error of `exact`: its integral's, an interpolation's, and the distribution's own."""
        mean: Numbers = self.exact(action)
        for dist in (self.dist, self.given):
            mean = mean_with_error(mean, dist, partial(self.of, action))
        return error_of(mean)

    def rough(self, action: Action) -> float:
        """The expected gain to about three digits, by the midpoint rule between quantiles."""
        if isinstance(self.dist, Pmf):
            values, probs = self.dist.possible_part(in_logs=False)
            mean = float(self.of(action, values) @ probs)
            return mean if np.isfinite(mean) else self.exact(action)
        cuts, levels, breaks = self.quantiles, _LEVELS, self.breaks(action)
        if breaks is not None:
            if self.dist.is_integer_valued:
                breaks = np.append(np.ceil(breaks) - 1, np.floor(breaks))
            cuts = np.sort(np.append(cuts, breaks[(breaks > cuts[0]) & (breaks < cuts[-1])]))
            levels = np.interp(cuts, self.quantiles, _LEVELS)
        x = cuts[1:] if self.dist.is_discrete else cuts[:-1] / 2 + cuts[1:] / 2
        far, far_masses = self._far_slices
        gains = self.of(action, np.append(x, far))
        terms = gains[: len(x)] * np.diff(levels)
        # The tails are sliced too coarsely to add up, but well enough to show that they count.
        is_fair = np.nansum(abs(gains[len(x) :]) * far_masses) <= _ROUGH * abs(terms).sum()
        mean = float(terms.sum())
        return mean if is_fair and not np.isnan(mean) else self.exact(action)

    @cached_property
    def _far_slices(self) -> tuple[Array, Array]:
        """Points in the tails beyond the quantiles, and the mass beyond each."""
        d, ends = self.dist.without_far_tails, self.quantiles[[0, -1]]
        step = max(np.ptp(self.quantiles[[512, -512]]) / 30, d.is_discrete)
        sides = [
            outward(edge, end, step)[:_FAR_SLICES]
            for edge, end in zip(d.support(), ends, strict=True)
        ]
        below, above = (np.round(side) if d.is_discrete else side for side in sides)
        x, masses = np.append(below, above), np.append(d.raw_cdf(below), d.raw_sf(above))
        return x[masses > 1e-300], masses[masses > 1e-300]

    @cached_property
    def _cuts(self) -> Array:
        """A few quantiles, but none so near an edge that a pole there would be lost in rounding."""
        cuts, (lower, upper) = self.quantiles[::64], map(float, self.dist.support())
        margins = 1e-4 * np.clip(np.abs([lower, upper]), 1e-20 * np.ptp(cuts), np.ptp(cuts))
        return cuts[(cuts > lower + margins[0]) & (cuts < upper - margins[1])]

    @cached_property
    def quantiles(self) -> Array:
        """Values that slice the distribution thinly."""
        return self.dist.raw_quantile(_LEVELS) * 1.0


def _expectation(d: Distribution, fn: Function, breaks: Array | None, tol: float) -> float:
    if isinstance(d, Pmf):
        return d.raw_expect(fn)
    if d.is_discrete and (breaks is None or not d.is_integer_valued):
        return d.expect(fn)
    mean = expectations.expect(d, fn, breaks, tol)
    return Estimate(float(mean), float(error_of(mean)))
