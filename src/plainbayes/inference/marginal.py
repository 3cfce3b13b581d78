"""Posterior distributions that were found numerically, and batches of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, number, words
from plainbayes.distributions import Distribution, Mixture, Pmf
from plainbayes.distributions.arguments import as_whole, plain, whole_edge
from plainbayes.distributions.family import Family
from plainbayes.distributions.tabulation import has_atoms, is_whole
from plainbayes.expressions import Expression
from plainbayes.inference.moments import Moments
from plainbayes.inference.shapes import has_separate_values
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

Resolved = tuple[Distribution, float]


def _from_density(hook: str) -> Any:
    return lambda self, *arguments: getattr(self.resolved, hook)(*arguments)


class Marginal(Distribution):
    """A distribution whose moments, and whose density, are each worked out when first needed.

    Attributes
    ----------
    error
        The estimated error of the mean and standard deviation, in standard deviations.
    """

    has_unknowns = False

    def __init__(
        self,
        quantity: Expression,
        find_moments: Callable[[], Moments],
        resolve: Callable[[], Resolved],
        find_member: Callable[[int], Distribution] | None = None,
    ) -> None:
        self.shape, self._within = quantity.shape, quantity.range
        self.is_discrete = has_separate_values(quantity)
        self._find_moments, self._resolve, self._find_member = find_moments, resolve, find_member

    @cached_property
    def _moments(self) -> Moments:
        with np.errstate(all="ignore"):
            return self._find_moments()

    @cached_property
    def resolution(self) -> Resolved:
        """`resolved`, and its error."""
        with np.errstate(all="ignore"):
            return self._resolve()

    @property
    def resolved(self) -> Distribution:
        """The mixture or interpolated density that gives probabilities and quantiles."""
        return self.resolution[0]

    @property
    def error(self) -> float:
        return self._moments.error

    @property
    def quantile_error(self) -> float:
        """The estimated error of probabilities and quantiles, in the same units."""
        return max(self.resolution[1], self.error)

    def __getstate__(self) -> dict[str, Any]:
        names = "shape", "_within", "is_discrete", "_moments", "resolution"
        return {name: getattr(self, name) for name in names} | {"_find_member": None}

    def __getitem__(self, index: Any) -> Any:
        if not self.shape:
            return super().__getitem__(index)
        positions = np.arange(self.shape[0])[index]
        if self._find_member is None:
            return self.resolved[index]
        if np.ndim(positions):
            return Batch([self._find_member(position) for position in positions.tolist()])
        return self._find_member(int(positions))

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Any:
        return self.resolved.map_parameters(fn) if self.shape else self

    @property
    def parameters(self) -> tuple[Any, ...]:
        return self.resolved.parameters if self.shape else ()

    def support(self) -> tuple[Any, Any]:
        lower, upper = map(
            whole_edge if self._is_whole and self.is_discrete else plain, self._within
        )
        return lower, upper

    @property
    def _is_whole(self) -> bool:
        return not self.is_discrete or is_whole(self.resolved)

    @property
    def finite_moments(self) -> Any:  # type: ignore[override]
        mean, variance, _ = self._moments
        return np.where(np.isfinite(variance), np.inf, np.where(np.isfinite(mean), 2.0, 1.0))[()]

    def formula(self) -> Formula:
        if self.shape:
            return call("Marginal", words(f"{self.shape[0]:,} members"))
        return call("Marginal", mean=number(self.mean(), 4), sd=number(self.std(), 4))

    def _mean(self) -> Any:
        return np.copy(self._moments.mean)[()]

    def _var(self) -> Any:
        return np.copy(self._moments.variance)[()]

    def _bulk(self) -> tuple[Any, Any]:
        is_light = np.all(np.isfinite(self._moments.variance))
        return (self._mean(), self._std()) if is_light else self.resolved._bulk()

    def expect(self, fn: Callable[[Array], Any]) -> Any:
        return self.resolved.expect(fn)

    log_density, kinks, _logpmf = map(_from_density, ("log_density", "kinks", "_logpmf"))
    _cdf, _sf, _logcdf, _logsf = map(_from_density, ("_cdf", "_sf", "_logcdf", "_logsf"))
    _quantile, _mode, _hdi, _hdr = map(_from_density, ("_quantile", "_mode", "_hdi", "_hdr"))
    _landmarks, _sample = map(_from_density, ("_landmarks", "_sample"))


def _memberwise(hook: str) -> Any:
    def answer(self: Batch, x: Any) -> Array:
        x = np.broadcast_to(x, np.broadcast_shapes(np.shape(x), self.shape))
        return np.stack(
            [getattr(each, hook)(x[..., i]) for i, each in enumerate(self.members)], axis=-1
        )

    return answer


class Batch(Distribution):
    """A batch of single distributions, which need not be of one kind."""

    has_unknowns = False

    def __init__(self, members: Sequence[Distribution]) -> None:
        self.members, self.shape = members, (len(members),)
        self.is_discrete, self.labels = members[0].is_discrete, members[0].labels

    def __getitem__(self, index: Any) -> Any:
        positions = np.arange(len(self.members))[index]
        return (
            Batch([self.members[i] for i in positions])
            if np.ndim(positions)
            else self.members[positions]
        )

    @property
    def error(self) -> float:
        return max(getattr(member, "error", 0.0) for member in self.members)

    def _each(self, answer: Callable[[Any], Any]) -> Any:
        return np.array([answer(member) for member in self.members]).T

    def support(self) -> tuple[Any, Any]:
        return tuple(self._each(lambda member: member.support()))

    @property
    def finite_moments(self) -> Any:  # type: ignore[override]
        return self._each(lambda member: member.finite_moments)

    def formula(self) -> Formula:
        return as_formula(list(self.members))

    def _points(self, x: Any, question: str) -> Any:
        return self.members[0]._points(x, question)

    def _bulk(self) -> tuple[Any, Any]:
        return tuple(self._each(lambda member: member._bulk()))

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        return np.stack([member._sample(shape[:-1], rng) for member in self.members], axis=-1)

    log_density, _logpmf, _quantile = map(_memberwise, ("log_density", "_logpmf", "_quantile"))
    _cdf, _sf, _logcdf, _logsf = map(_memberwise, ("_cdf", "_sf", "_logcdf", "_logsf"))


class WithAtoms(Distribution):
    """A mixture of which some parts are discrete. Its density is that of the other parts."""

    has_unknowns, shape, _has_atoms = False, (), True

    def __init__(self, parts: list[Distribution], weights: Array) -> None:
        self.parts, self.weights = parts, weights

    def _average(self, answer: Callable[[Distribution], Any]) -> Any:
        return sum(
            weight * answer(part) for weight, part in zip(self.weights, self.parts, strict=True)
        )

    def support(self) -> tuple[Any, Any]:
        lowers, uppers = zip(*[part.support() for part in self.parts], strict=True)
        return float(min(lowers)), float(max(uppers))

    def formula(self) -> Formula:
        return call("Mixture", self.parts, self.weights)

    def log_density(self, x: Any) -> Any:
        return np.log(
            self._average(lambda part: 0.0 if part.is_discrete else np.exp(part.log_density(x)))
        )

    def expect(self, fn: Callable[[Array], Any]) -> Any:
        return self._average(lambda part: part.expect(fn))

    def _cdf(self, x: Array) -> Any:
        return self._average(lambda part: part._cdf(x))

    def _sf(self, x: Array) -> Any:
        return self._average(lambda part: part._sf(x))

    def _mean(self) -> Any:
        return self._average(lambda part: part._mean())

    def _var(self) -> Any:
        return self._average(lambda part: part._var() + (part._mean() - self._mean()) ** 2)

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        chosen = rng.choice(len(self.parts), shape, p=self.weights)
        return np.select(
            [chosen == i for i in range(len(self.parts))],
            [part._sample(shape, rng) for part in self.parts],
        )


def mixture_of(parts: list[Distribution], log_weights: list[float]) -> Distribution:
    if len({part.is_discrete for part in parts}) == 1 and not any(map(has_atoms, parts)):
        return Mixture.from_logs(parts, log_weights)
    return WithAtoms(parts, np.exp(log_weights - log_sum(log_weights)))


def batch_of(members: list[Distribution]) -> Resolved:
    """One batch, which is of a family if the members are all of it."""
    first: Any = members[0]
    if isinstance(first, Family) and all(type(member) is type(first) for member in members):
        columns = zip(*[member.parameters for member in members], strict=True)
        return first.unchecked(*map(np.array, columns)), 0.0
    return Batch(members), max(getattr(member, "quantile_error", 0.0) for member in members)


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


def table_of_values(values: Array, log_weights: Array) -> Pmf:
    """A table, of integers if the values are all whole."""
    is_whole = values.dtype == float and np.all(values == np.floor(values))
    return Pmf.from_logs(as_whole(values) if is_whole else values, log_weights)
