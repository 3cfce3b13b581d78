"""Batches of distributions that were found one by one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions import Distribution, Mixture
from plainbayes.numerics import Array


def _memberwise(hook: str) -> Any:
    def answer(self: Batch, x: Any) -> Array:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        axis = -len(self.shape)
        pairs = zip(self.members, np.moveaxis(x, axis, 0), strict=True)
        return np.stack([getattr(each, hook)(own) for each, own in pairs], axis=axis)

    return answer


class Batch(Distribution):
    """A batch of single distributions, which need not be of one kind."""

    has_unknowns = False

    def __init__(self, members: Sequence[Distribution]) -> None:
        self.members, self.shape = members, (len(members), *members[0].shape)
        self.is_discrete, self.labels = all(each.is_discrete for each in members), members[0].labels

    def prob_eq(self, other: Any) -> Any:
        if self.is_discrete or isinstance(other, Distribution):
            return super().prob_eq(other)
        return self.cdf(other) - self.prob_lt(other)  # some members may have point masses

    @property
    def _is_whole(self) -> bool:
        return all(member._is_whole for member in self.members)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return super().__getitem__(index)
        if isinstance(index, tuple) and len(index) > 1:
            return self[index[0]][index[1:]]
        positions = np.arange(len(self.members))[index]
        if np.ndim(positions):
            return Batch([self.members[i] for i in positions])
        return self.members[positions]

    @property
    def error(self) -> float:
        return max(member.error for member in self.members)

    def _each(self, answer: Callable[[Any], Any]) -> Any:
        return np.array([answer(member) for member in self.members]).T

    def support(self) -> tuple[Any, Any]:
        return tuple(self._each(lambda member: member.support()))

    @property
    def finite_moments(self) -> Any:
        return self._each(lambda member: member.finite_moments)

    def formula(self) -> Formula:
        return as_formula(list(self.members))

    def _points(self, x: Any, question: str) -> Any:
        return self.members[0]._points(x, question)

    def _bulk(self) -> tuple[Any, Any]:
        return tuple(self._each(lambda member: member._bulk()))

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        axis = len(shape) - len(self.shape)
        own = shape[:axis] + shape[axis + 1 :]
        return np.stack([member._sample(own, rng) for member in self.members], axis=axis)

    def _mean(self) -> Any:
        return np.array([member.mean() for member in self.members])

    def _var(self) -> Any:
        return np.array([member.var() for member in self.members])

    log_density, _logpmf, _quantile = map(_memberwise, ("log_density", "_logpmf", "_quantile"))
    _cdf, _sf, _logcdf, _logsf = map(_memberwise, ("_cdf", "_sf", "_logcdf", "_logsf"))
    _just_below = _memberwise("_just_below")


def spread_to(distribution: Distribution, shape: tuple[int, ...]) -> Distribution:
    """A batch for a quantity of this shape, even where every member has the same distribution."""
    shape = shape[: len(shape) - len(distribution.event_shape)]
    if distribution.shape == shape:
        return distribution
    if not distribution.parameters or isinstance(distribution, Mixture):
        return Batch([distribution] * shape[0])
    return distribution.map_parameters(
        lambda x, n: np.broadcast_to(x, shape + np.shape(x)[np.ndim(x) - n :])
    )
