"""Which arm leads in each segment of a comparison, and how surely."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plainbayes.analyses.outcomes import Outcome
from plainbayes.decisions import best_and_loss
from plainbayes.distributions import Beta, Distribution
from plainbayes.errors import LimitError
from plainbayes.numerics import Array

SURE = 0.95


class Questions(NamedTuple):
    """What is asked beyond the best arm. See `compare`."""

    baseline: str | None
    margin: float | None
    more: float | None
    lower_is_better: bool
    has_own_prior: bool


class Ranking:
    """`segments` has the places of each segment's arms in the outcome's batch."""

    def __init__(self, outcome: Outcome, segments: dict[str, list[int]], asked: Questions) -> None:
        self._outcome, self._segments, self._asked = outcome, segments, asked

    @cached_property
    def standings(self) -> tuple[Array, Array]:
        """Each arm's chance of being best in its segment, and its expected loss."""
        values = self._outcome.values
        if len(self._segments) == 1:
            return self._contest(values)
        results = np.empty((2, len(values)))
        for size in set(map(len, self._segments.values())):
            places = np.array([arms for arms in self._segments.values() if len(arms) == size])
            results[:, places] = self._contest(values[places])
        return results[0], results[1]

    @cached_property
    def choices(self) -> dict[str, int]:
        """In each segment, the arm with the least expected loss."""
        losses = self.standings[1].tolist()
        return {name: min(arms, key=losses.__getitem__) for name, arms in self._segments.items()}

    @cached_property
    def worths(self) -> dict[str, float]:
        """In each segment, how far `more` trials should cut that loss."""
        if not (more := self._asked.more):
            return {}

        # Staying with today's choice would lose, against the best by tomorrow's means, just this.
        def worth(arms: list[int], mean_after: Callable[[int, float], Distribution]) -> float:
            return min(self._contest([mean_after(arm, more) for arm in arms])[1])

        worths = {}
        for name, arms in self._segments.items():
            try:
                worths[name] = worth(arms, self._outcome.mean_after)
            except LimitError:  # With too many outcomes to sum over, their steps no longer show.
                worths[name] = worth(arms, self._outcome.smooth_mean_after)
        return worths

    def is_ahead(self, segment: str) -> bool:
        """Whether the choice has a rival, and is not tied with it."""
        arms, choice = self._segments[segment], self.choices[segment]
        return len(arms) > 1 and sum(self._is_tied(arm, choice) for arm in arms) == 1

    def is_prior_led(self, segment: str) -> bool:
        """Whether the choice is ahead only because the default prior flatters its scant data.

        Then it has no trials, or it was seen to do no better than a rival's raw and posterior mean.
        """
        if self._asked.has_own_prior:
            return False
        choice, (raw, means) = self.choices[segment], self._scores
        rivals = (arm for arm in self._segments[segment] if not self._is_tied(arm, choice))
        return np.isnan(raw[choice]) or any(
            raw[choice] <= raw[arm] and raw[choice] <= means[arm] for arm in rivals
        )

    def is_sure(self, segment: str) -> bool:
        is_rough = self._outcome.is_rough[self._segments[segment]].any()
        return self.standings[0][self.choices[segment]] >= SURE and not is_rough

    def is_won(self, segment: str) -> bool:
        return self.is_ahead(segment) and not self.is_prior_led(segment)

    def _is_tied(self, arm: int, choice: int) -> bool:
        losses = self.standings[1]
        return losses[arm] <= losses[choice] * (1 + 1e-9)

    @cached_property
    def _scores(self) -> Array:
        """Each arm's raw average and posterior mean, with the sign that makes higher better."""
        totals, sizes = self._outcome.totals, self._outcome.sizes
        raw = np.divide(totals, sizes, out=np.full(len(sizes), np.nan), where=sizes > 0)
        sign = -1 if self._asked.lower_is_better else 1
        return sign * np.array([raw, self._outcome.values.mean()])

    def _contest(self, options: Distribution | list[Distribution]) -> tuple[Array, Array]:
        """The chances and losses of a list or a batch."""
        if self._asked.lower_is_better:
            options = (
                [*map(_reversed, options)] if isinstance(options, list) else _reversed(options)
            )
        return best_and_loss(options)


def _reversed(value: Distribution) -> Distribution:
    """1 − x keeps a Beta a Beta, but would round away the digits of any other small value."""
    return 1 - value if isinstance(value, Beta) else -value
