"""Batches of distributions that were found one by one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions import Distribution, Mixture
from plainbayes.distributions.parameterised import Interval, ParameterMap
from plainbayes.distributions.protocol import Bulk
from plainbayes.expressions import Constant
from plainbayes.numerics import Array, Numbers


def _memberwise(hook: str) -> Any:
    return lambda self, x: self._answers(hook, np.asarray(x))


class Batch(Distribution):
    """A batch of distributions, which need not be of one kind.

    `positions` say which of the `members` is at each place. They are the batch's one parameter, so
    that it can be indexed and broadcast like any other.
    """

    def __init__(self, members: Sequence[Distribution], positions: Array | None = None) -> None:
        self.members = members
        self.positions: Any = np.arange(len(members)) if positions is None else positions
        self.shape = self.positions.shape + members[0].shape
        self.is_discrete, self.labels = all(each.is_discrete for each in members), members[0].labels

    def map_parameters(self, fn: ParameterMap) -> Any:
        if self.members[0].shape:
            return self
        positions: Any = fn(self.positions, 0)
        is_single = isinstance(positions, np.ndarray | np.generic) and not positions.ndim
        return self.members[int(positions)] if is_single else Batch(self.members, positions)

    def __getitem__(self, index: Any) -> Any:
        if not self.members[0].shape or isinstance(index, str):
            return super().__getitem__(index)
        if not isinstance(index, tuple) or len(index) == 1:
            rows = self.positions[index]
            return Batch(self.members, rows) if rows.ndim else self.members[rows]
        cells = np.arange(math.prod(self.shape)).reshape(self.shape)[index]
        places = zip(*np.unravel_index(cells.ravel(), self.shape), strict=True)
        split = self.positions.ndim
        singles = [self.members[self.positions[at[:split]]][at[split:]] for at in places]
        return (
            Batch(singles, np.arange(cells.size).reshape(cells.shape)) if cells.ndim else singles[0]
        )

    @cached_property
    def _places(self) -> Array:
        is_symbolic = isinstance(self.positions, Constant)
        return np.asarray(self.positions.value if is_symbolic else self.positions, np.intp)

    @cached_property
    def _used(self) -> list[Distribution]:
        return [self.members[i] for i in np.unique(self._places)]

    def _gathered(
        self, shape: tuple[int, ...], answer: Callable[[Distribution, Array], Numbers]
    ) -> Array:
        """An array of this shape, from each member's `answer` for the flat indices that are its."""
        outer = shape[: len(shape) - len(self.members[0].shape)]
        places = np.broadcast_to(self._places, outer).ravel()
        order = np.argsort(places, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(places[order])) + 1)
        answers = np.concatenate([answer(self.members[places[own[0]]], own) for own in runs])
        return answers[np.argsort(order)].reshape(shape)

    def _answers(self, hook: str, x: Array) -> Array:
        shape = np.broadcast_shapes(x.shape, self.shape)
        rows = np.broadcast_to(x, shape).reshape(-1, *self.members[0].shape)
        return self._gathered(shape, lambda member, own: getattr(member, hook)(rows[own]))

    def _each(self, question: Callable[[Distribution], Numbers]) -> Array:
        def answer(member: Distribution, own: Array) -> Array:
            return np.broadcast_to(question(member), own.shape + member.shape)

        return self._gathered(self.shape, answer)

    def prob_eq(self, other: object) -> Numbers:
        if self.is_discrete or isinstance(other, Distribution):
            return super().prob_eq(other)
        x = np.asarray(other)
        return self.cdf(x) - self.prob_lt(x)  # some members may have point masses

    @property
    def is_integer_valued(self) -> bool:
        return all(member.is_integer_valued for member in self._used)

    @property
    def error(self) -> float:
        return max(member.error for member in self._used)

    @property
    def quantile_error(self) -> float:
        return max(member.quantile_error for member in self._used)

    def support(self) -> Interval:
        return self._each(lambda each: each.support()[0]), self._each(
            lambda each: each.support()[1]
        )

    @property
    def finite_moments(self) -> Numbers:
        return self._each(lambda member: member.finite_moments)

    def formula(self) -> Formula:
        return as_formula([self.members[i] for i in self._places.ravel()])

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        return self.members[0].checked_points(x, question)

    def bulk(self) -> Bulk:
        return self._each(lambda each: each.bulk()[0]), self._each(lambda each: each.bulk()[1])

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self._gathered(shape, lambda each, own: each.raw_sample(own.shape + each.shape, rng))

    def raw_mean(self) -> Numbers:
        return self._each(lambda member: member.mean())

    def raw_var(self) -> Numbers:
        return self._each(lambda member: member.var())

    log_density, raw_logpmf, raw_quantile = map(
        _memberwise, ("log_density", "raw_logpmf", "raw_quantile")
    )
    raw_cdf, raw_sf, raw_logcdf, raw_logsf = map(
        _memberwise, ("raw_cdf", "raw_sf", "raw_logcdf", "raw_logsf")
    )
    just_below = _memberwise("just_below")


def spread_to(distribution: Distribution, shape: tuple[int, ...]) -> Distribution:
    """A batch for a quantity of this shape, even where every member has the same distribution."""
    shape = shape[: len(shape) - len(distribution.event_shape)]
    if distribution.shape == shape:
        return distribution
    is_row = 0 < len(distribution.shape) < len(shape)
    if is_row or not distribution.parameters or isinstance(distribution, Mixture):
        return Batch([distribution], np.zeros(shape[0], np.intp))
    return distribution.map_parameters(
        lambda x, n: np.broadcast_to(x, shape + np.shape(x)[np.ndim(x) - n :])
    )
