"""The action with the greatest expected gain."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.decisions.explanation import explain, list_searched, range_searched
from plainbayes.decisions.gains import Action, Breaks, Gain, Gains
from plainbayes.decisions.perfect_information import best_in_list, best_in_range
from plainbayes.display.derivation import Derivation
from plainbayes.display.formulas import as_formula
from plainbayes.display.plots import gain_curve
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.arguments import as_floats, plain
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_ACTIONS
from plainbayes.numerics import Array
from plainbayes.numerics.maximum import Maximum, maximise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EVEN_SCAN, _TABLE_SCAN = 101, 1001
_MOST_VALUES_SCANNED = 1000


class Between:
    """Every number from `lower` to `upper`, as the actions of `decide`."""

    def __init__(self, lower: float, upper: float) -> None:
        ends = as_floats([lower, upper], "The ends of Between")
        if ends.ndim > 1 or not 0 < float(ends[1]) - float(ends[0]) < np.inf:
            raise PlainBayesError(
                f"Between takes two finite numbers, the lower one first, not {lower} and {upper}."
            )
        self.lower, self.upper = ends.tolist()

    def __repr__(self) -> str:
        return f"Between({as_formula(self.lower)}, {as_formula(self.upper)})"


class Decision:
    """What `decide` found: the `best` action and its expected `gain`."""

    best: Any
    gain: float

    def __init__(self, dist: Distribution, actions: Between | list[Action], gains: Gains) -> None:
        self.dist, self.actions, self._gains = dist, actions, gains
        if isinstance(actions, Between):
            scan = _scan(actions, gains)
            self._curve = {action: gains.rough(action) for action in scan.tolist()}
            heights = np.array(list(self._curve.values()))
            top = maximise(gains.exact, scan, heights)
            for value in _values_near_the_top(gains.dist, scan, heights).tolist():
                if gains.rough(value) > top.height + 1e-12 * abs(top.height):
                    top = Maximum(value, gains.exact(value), False)
            self.best, self.gain, self._is_smooth = float(top.place), top.height, top.is_smooth
        else:
            self._curve = {action: gains.exact(action) for action in actions}
            self.best, self.gain = max(self._curve.items(), key=lambda pair: pair[1])
        if self.gain == -np.inf:
            raise PlainBayesError(
                f"Every action has an infinite expected loss under {dist!r}, so none is best. "
                "Use a loss that grows more slowly, or truncate the distribution."
            )

    @cached_property
    def error(self) -> float:
        """The estimated error of `gain`, in its own units, with that of the distribution."""
        with np.errstate(all="ignore"):
            return self._gains.error(self.best)

    def gain_at(self, action: Action) -> float:
        """The expected gain of any action."""
        with np.errstate(all="ignore"):
            return self._gains.exact(action)

    @cached_property
    def gains(self) -> dict[Any, float]:
        """The expected gain of each action; for a range, of 101 evenly spaced ones."""
        if not isinstance(self.actions, Between):
            return dict(self._curve)
        actions = np.linspace(self.actions.lower, self.actions.upper, _EVEN_SCAN)
        return {action: self.gain_at(action) for action in actions.tolist()}

    @cached_property
    def value_of_information(self) -> float:
        """How much more one would gain, on average, by learning the unknown before acting."""
        if self.gain == np.inf:
            raise PlainBayesError(
                "The expected gain is infinite already, so information has no value to add. "
                "Bound the gain, or truncate the distribution."
            )
        gains = self._gains
        with np.errstate(all="ignore"):
            if isinstance(self.actions, Between):
                best = partial(best_in_range, gains, np.array(list(self._curve)))
                informed = gains.mean(
                    best, None if gains.dist.is_discrete else np.empty(0), tol=1e-8
                )
            else:
                best = partial(best_in_list, gains, self.actions)
                informed = gains.mean(best, gains.breaks_of_any(self.actions))
        return max(informed - self.gain, 0.0)

    def explain(self) -> Derivation:
        """The formula for the expected gain, and how its maximum was found."""
        if isinstance(self.actions, Between):
            ends = self.actions.lower, self.actions.upper
            search = range_searched(*ends, len(self._curve), self._is_smooth)
        else:
            search = list_searched(self._curve)
        with np.errstate(all="ignore"):
            return explain(self._gains, self.best, self.gain, search)

    def plot(self, ax: Axes | None = None, **options: Any) -> Axes:
        """Draw the expected gain of each action, with the best one marked, and return the axes."""
        curve = self._curve | {self.best: self.gain}
        return gain_curve(list(curve), list(curve.values()), self.best, self.gain, ax, **options)

    def __repr__(self) -> str:
        return f"Decision(best={as_formula(self.best)}, gain={as_formula(self.gain)})"


def decide(
    dist: Distribution,
    actions: Between | Iterable[Action],
    gain: Gain,
    breaks: Breaks | None = None,
) -> Decision:
    """The action whose gain is greatest on average over `dist`.

    Parameters
    ----------
    dist
        What is believed about the unknown.
    actions
        A list of numbers or labels, or `Between(lower, upper)`.
    gain
        `gain(action, values)` gets one action and an array of values of the unknown.
    breaks
        `breaks(action)` may list the values at which the gain jumps, which saves finding them.

    Examples
    --------
    >>> from plainbayes import Normal
    >>> decide(Normal(3, 2), Between(0, 10), lambda guess, x: -((guess - x) ** 2))
    Decision(best=3, gain=−4)
    """
    if not isinstance(dist, Distribution):
        raise PlainBayesError(
            f'decide takes a distribution, such as post["x"], not {reprlib.repr(dist)}.'
        )
    dist.require_single("decide")
    dist.require_proper("best action", numeric=dist.labels is None)
    if not callable(gain) or not (breaks is None or callable(breaks)):
        raise PlainBayesError("decide takes functions: gain(action, values) and breaks(action).")
    choices = actions if isinstance(actions, Between) else _listed(actions)
    with np.errstate(all="ignore"):
        return Decision(dist, choices, Gains(dist, gain, breaks))


def _listed(actions: Iterable[Action]) -> list[Action]:
    is_list = isinstance(actions, Iterable) and not isinstance(actions, str)
    items = list(map(plain, islice(actions, MAX_ACTIONS + 1))) if is_list else []
    if len(items) > MAX_ACTIONS:
        raise LimitError(f"decide takes at most {MAX_ACTIONS:,} actions. Use Between for a range.")
    if not items or not _is_hashable(tuple(items)):
        raise PlainBayesError(
            "The actions must be Between(lower, upper), or a list with at least one number, label "
            f"or tuple in it, not {reprlib.repr(actions)}."
        )
    return items


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _values_near_the_top(dist: Distribution, scan: Array, heights: Array) -> Array:
    """The values of a table too long to scan whole, where a jump in the gain could be the best."""
    if not isinstance(dist, Pmf) or dist.labels is not None or len(dist) <= _MOST_VALUES_SCANNED:
        return np.empty(0)
    changes = np.pad(abs(np.diff(heights)), 2, mode="edge")
    swings = np.lib.stride_tricks.sliding_window_view(changes, 5).max(axis=1)
    is_hopeful = (np.maximum(heights[:-1], heights[1:]) + swings >= heights.max()) & (swings > 0)
    values = dist.values[(dist.values > scan[0]) & (dist.values < scan[-1]) & (dist.probs > 1e-15)]
    return values[is_hopeful[scan.searchsorted(values) - 1]] * 1.0


def _scan(actions: Between, gains: Gains) -> Array:
    """Evenly spaced actions, and more among the likely values, near which the best often is."""
    dist, step = gains.dist, (actions.upper - actions.lower) / (_EVEN_SCAN - 1)
    scan = np.linspace(actions.lower, actions.upper, _EVEN_SCAN)
    if isinstance(dist, Pmf):
        # A table's expected gain may jump many times, but it is cheap.
        scan = np.linspace(actions.lower, actions.upper, _TABLE_SCAN)
        likeliest = np.argsort(-dist.probs)[:_MOST_VALUES_SCANNED]
        likely = dist.values[likeliest] if dist.labels is None else np.empty(0)
    else:
        likely = gains.quantiles[::64]
        likely = likely[np.gradient(likely) < step / 2]
    scan = np.union1d(scan, likely[(likely > actions.lower) & (likely < actions.upper)])
    return scan[np.append(np.diff(scan) > 1e-12 * step, True)]
