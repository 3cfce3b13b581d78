"""Components with weights: how they are checked, and the answers that are averages of theirs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, template, words
from plainbayes.distributions.accuracy import worst
from plainbayes.distributions.arguments import everywhere, plain, whole_edge
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.ranges import log_between
from plainbayes.distributions.functions import Function
from plainbayes.distributions.mixtures.components import (
    Components,
    Listed,
    Question,
    as_components,
    gathered,
)
from plainbayes.distributions.parameterised import (
    Interval,
    Parameter,
    ParameterMap,
    Places,
    as_parameter,
)
from plainbayes.distributions.parametric.constraints import (
    Argument,
    Constraint,
    non_negative,
    vector,
)
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.sensitivity import error_of
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.storage import SMALLEST
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.expressions.order import order_of, order_of_draws
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import estimate
from plainbayes.numerics.log_arrays import log_of
from plainbayes.numerics.logsums import log_sum, log_tail
from plainbayes.numerics.special import Mask

_WEIGHTS = vector(non_negative())
_LOG_WEIGHTS = vector(Constraint("finite or -inf", lambda x: x < np.inf))
# Components times points in one evaluation: enough to hide the overhead, and few enough to cache.
_BLOCK = 1 << 17


def _barely_below(part: Distribution, x: Array) -> Array:
    """`just_below`, but not so far for a whole part that it passes the values of the others."""
    if not part.is_integer_valued:
        return part.just_below(x)
    return keys.just_below(getattr(part, "values", np.zeros(1)), x)


class Weighted(Distribution):
    """Components with weights, either of which may depend on unknowns."""

    def __init__(self, components: Components, weights: Argument | None = None) -> None:
        self._build(components, weights, _WEIGHTS)

    @classmethod
    def from_logs(cls, components: Components, log_weights: Argument) -> Self:
        """The mixture with these log weights, which may be far too small to exponentiate."""
        mixture = object.__new__(cls)
        mixture._build(components, log_weights, _LOG_WEIGHTS)
        return mixture

    def _build(
        self, components: Components, weights: Argument | None, constraint: Constraint
    ) -> None:
        components = as_components(components)
        # The last axis of a batch of components, and of the weights, runs over the components.
        is_batch = isinstance(components, Distribution)
        members = [components] if isinstance(components, Distribution) else components
        orders = [(order_of(member), len(member.event_shape) + is_batch) for member in members]
        self.order = (
            order_of_draws([*orders, (order_of(weights), 1)], members[0].event_shape) or None
        )
        count = members[0].shape[-1] if is_batch else len(members)
        given = constraint.accept(
            np.ones(count) if weights is None else weights, "A mixture's weights"
        )
        try:
            self._set(components, given, constraint is _LOG_WEIGHTS)
            fits = given.shape[-1] == count
        except ValueError:
            fits = False
        if not fits:
            raise PlainBayesError(
                f"The mixture has {count} components, but its weights have shape {given.shape}. "
                "Give one weight for each component, and batches whose shapes broadcast together."
            )
        zero = -np.inf if self.in_logs else 0
        if not isinstance(given, Expression) and not everywhere(given.max(axis=-1) > zero):
            raise PlainBayesError("Every weight of the mixture is zero. Give one some weight.")
        if not all(member.is_exact for member in members):
            self.adopt_errors(worst(members))

    def _set(self, components: Components, given: Any, in_logs: bool) -> None:
        self._components, self._parts = components, gathered(components)
        self._given, self.in_logs = given, in_logs
        members, shape = self._parts.members, self._parts.shape
        full = shape if shape == given.shape else np.broadcast_shapes(shape, given.shape)
        self.shape, self.component_count = full[:-1], full[-1]
        self.is_discrete, self.event_shape = members[0].is_discrete, members[0].event_shape
        self.has_unknowns = isinstance(given, Expression) or any(m.has_unknowns for m in members)
        if members[0].labels is not None:
            self.labels = tuple(dict.fromkeys(label for m in members for label in m.labels or ()))

    @property
    def components(self) -> Any:
        """The components as they were given: a batch, or a tuple of distributions."""
        return self._components

    def one_by_one(self) -> Iterable[Distribution]:
        """The components, each on its own."""
        return self._parts.one_by_one()

    @cached_property
    def weights(self) -> Parameter:
        """The probability of each component."""
        if isinstance(self._given, Expression):
            return as_parameter(self._given)
        top = self._given.max(axis=-1, keepdims=True)
        weights = np.exp(self._given - top) if self.in_logs else self._given / top
        weights /= weights.sum(axis=-1, keepdims=True)
        weights.setflags(write=False)
        return weights

    @cached_property
    def log_weights(self) -> Array:
        """The log of each weight, which is exact even where `weights` has underflowed to 0."""
        with np.errstate(divide="ignore"):
            logs = self._given if self.in_logs else log_of(self._given)
        logs = logs - logs.max(axis=-1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))

    @property
    def is_integer_valued(self) -> bool:
        return all(member.is_integer_valued for member in self._parts.members)

    @property
    def has_atoms(self) -> bool:
        return any(member.has_atoms for member in self._parts.members)

    def just_below(self, x: Array) -> Array:
        if self.is_integer_valued or not self.has_jumps:
            return super().just_below(x)
        return self._parts.answers(_barely_below, x).min(axis=-1)

    def map_parameters(self, fn: ParameterMap) -> Self:
        mixture = object.__new__(type(self))
        mixture._set(self._parts.map_parameters(fn), fn(self._given, 1), self.in_logs)
        return mixture

    def valid(self) -> Mask:
        parts_valid = np.atleast_1d(self._parts.answers(lambda d, _: d.valid())).all(axis=-1)
        if self.in_logs:
            return parts_valid
        return parts_valid & (self._given >= 0).all(axis=-1) & (self._given.sum(axis=-1) > 0)

    def support(self) -> Interval:
        return self._edge(0, np.minimum, np.inf), self._edge(1, np.maximum, -np.inf)

    def _edge(self, side: int, pick: np.ufunc, never: float) -> Numbers:
        edges: list[Any] = [member.support()[side] for member in self._parts.members]
        if any(isinstance(edge, Expression) for edge in edges):
            if isinstance(self._components, Distribution) and edges[0].shape:
                edges = [edges[0][k] for k in range(len(edges[0]))] if not self.shape else [-never]
            return reduce(pick, edges)
        edge = edges[0]
        if len(edges) > 1 or np.ndim(edge):
            edge = self._parts.answers(lambda d, _: d.support()[side])
            edge = edge if self.has_unknowns else np.where(self.log_weights > -np.inf, edge, never)
            edge = pick.reduce(edge, axis=-1)
        is_whole = self.is_discrete and everywhere(edge == np.floor(edge))
        return whole_edge(edge) if is_whole else plain(edge)

    def kinks(self) -> Places:
        places: list[Any] = []
        for member in self._parts.members:
            edges = () if self.is_discrete or self.event_shape else member.support()
            for place in (*member.kinks(), *edges):
                if isinstance(place, Expression):
                    places.append(place)
                elif not self.shape or not np.ndim(place):
                    places += np.ravel(place).tolist()
        outer = (
            [edge for edge in self.support() if isinstance(edge, (int, float))] if places else []
        )
        numbers = {place for place in places if not isinstance(place, Expression)} - set(outer)
        unknown = [as_parameter(place) for place in places if isinstance(place, Expression)]
        return (*sorted(filter(math.isfinite, numbers)), *unknown)

    @property
    def finite_moments(self) -> Numbers:
        orders = self._parts.answers(lambda d, _: d.finite_moments)
        if not np.ndim(orders):
            return orders
        return np.where(self.log_weights > -np.inf, orders, np.inf).min(axis=-1)

    def formula(self) -> Formula:
        if self.component_count > 4 or (self.shape and isinstance(self._components, Distribution)):
            kinds = dict.fromkeys(type(member).__name__ for member in self._parts.members)
            return call("Mixture", words(f"{self.component_count:,} × {' or '.join(kinds)}"))
        return call("Mixture", list(self._components), self.weights)

    def density_formula(self, x: Formula) -> Formula:
        # A derivation may have put one letter in the place of all the weights.
        if self.component_count > 4 or self.shape or not self.weights.shape:
            return template("Σ wᵢ · pᵢ({})", r"\sum_i w_i \, p_i({})", x)
        # Each formula holds only on its own support.
        if len({as_formula(member.support()).text for member in self._components}) > 1:
            return super().density_formula(x)
        terms = [
            as_formula(self.weights[k]) * member.density_formula(x)
            for k, member in enumerate(self._components)
        ]
        return reduce(Formula.__add__, terms)

    # Probabilities

    def log_density(self, x: Array) -> Array:
        return self._average(lambda d, x: d.log_density(x), x, in_logs=True)

    def raw_logpmf(self, x: Array) -> Array:
        return self._average(lambda d, x: d.raw_logpmf(x), x, in_logs=True)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.minimum(
            self._average(lambda d, x: d.raw_sf(x) if upper else d.raw_cdf(x), x), 1.0
        )

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        share = self.raw_tail(x, upper)
        logs = log_tail(share, lambda: self.raw_tail(x, not upper))
        if everywhere(share > SMALLEST):
            return logs
        far = self._average(
            lambda d, x: d.raw_logsf(x) if upper else d.raw_logcdf(x), x, in_logs=True
        )
        return np.where(share > SMALLEST, logs, far)

    def integrated_between(self, a: Array, b: Array) -> Array:
        """By components: in a valley between them, the mixture's own tails cancel."""
        # The two ends go through the blocks as one array.
        ends = np.empty(np.broadcast_shapes(np.shape(a), np.shape(b)), complex)
        ends.real, ends.imag = a, b
        logs = self._average(lambda d, x: log_between(d, x.real, x.imag), ends, in_logs=True)
        return np.minimum(logs, 0)

    def _average(self, ask: Question, x: Array, in_logs: bool = False) -> Array:
        """The weighted average of the components' answers at `x`, in blocks of bounded size."""
        x = np.asarray(x, dtype=None if self.labels is None else object)
        points = x.shape[: x.ndim - len(self.event_shape)]
        full = np.broadcast_shapes(points, self.shape) if self.shape else points
        step = max(_BLOCK // self.component_count, 1)
        if math.prod(full) <= (8 * step if self.shape else step) or self.shape[:1] == (1,):
            answers = self._parts.answers(ask, x)
            if in_logs:
                return log_sum(answers + self.log_weights, axis=-1)
            is_plain = self.weights.shape == answers.shape[-1:]
            return answers.dot(self.weights) if is_plain else (answers * self.weights).sum(axis=-1)
        if not self.shape:
            flat = x.reshape(-1, *x.shape[len(points) :])
            parts = [
                self._average(ask, flat[i : i + step], in_logs) for i in range(0, len(flat), step)
            ]
            return np.concatenate(parts).reshape(full)
        axis, step = len(full) - len(self.shape), max(step * len(self) // math.prod(full), 1)
        x = np.broadcast_to(x, full + x.shape[len(points) :])
        parts = [
            self[i : i + step]._average(
                ask, x[(slice(None),) * axis + (slice(i, i + step),)], in_logs
            )
            for i in range(0, len(self), step)
        ]
        return np.concatenate(parts, axis=axis)

    # Summaries

    def _weighted(self, answers: Array) -> Array:
        """The average of one number or vector a component; any infinity with some weight wins."""
        lift = (..., *[None] * len(self.event_shape))
        terms = answers * self.weights[lift]
        if not np.isfinite(terms).all():
            terms = np.where(np.isfinite(answers), terms, answers)
            terms = np.where(self.log_weights[lift] > -np.inf, terms, 0.0)
        return terms.sum(axis=-1 - len(self.event_shape))

    @cached_property
    def _means(self) -> Array:
        return self._parts.answers(lambda d, _: d.raw_mean())

    def raw_mean(self) -> Numbers:
        return self._weighted(self._means)

    def raw_expect(self, fn: Function) -> Numbers:
        members = self._parts.members
        is_plain = all(isinstance(d, Continuous) for d in members)
        if self.is_single and isinstance(self._parts, Listed) and not is_plain:
            # Each kind of component knows best how to average.
            pairs = zip(members, self.log_weights, strict=True)
            means = [d.expect(fn) if log > -np.inf else 0.0 for d, log in pairs]
            with np.errstate(invalid="ignore"):
                error = self.weights @ [error_of(mean) for mean in means]
                return estimate(self._weighted(np.array(means)), error)
        return super().raw_expect(fn)

    def raw_var(self) -> Numbers:
        return self._spread(self._means, self._parts.answers(lambda d, _: d.raw_var()))[1]

    def raw_std(self) -> Numbers:
        var = self.raw_var()
        if self.event_shape or everywhere((var > 1e-290) & (var < np.inf)):
            return np.sqrt(var)
        return self._wide_spread(self._means, self._parts.answers(lambda d, _: d.raw_std()))

    def _wide_spread(self, means: Array, widths: Array) -> Array:
        """The standard deviation, where its square may be out of a float's range."""
        mean = self._weighted(means)
        sizes = np.hypot(means - np.asarray(mean)[..., None], widths) * np.exp(self.log_weights / 2)
        sizes = np.where(self.log_weights > -np.inf, sizes, 0.0)
        return np.where(np.isfinite(mean), np.hypot.reduce(sizes, axis=-1), abs(mean))

    def _spread(self, means: Array, variances: Array) -> tuple[Array, Array]:
        mean = self._weighted(means)
        offsets = means - np.asarray(mean)[(..., None, *[slice(None)] * len(self.event_shape))]
        return mean, np.where(np.isinf(mean), np.inf, self._weighted(variances + offsets**2))

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        ends = self.weights.cumsum(axis=-1)
        u = rng.random(shape) * ends[..., -1]
        if ends.ndim == 1:
            return self._parts.draws(np.asarray(ends.searchsorted(u, "right")), rng)
        chosen = np.zeros(shape, dtype=np.intp)
        for end in np.moveaxis(ends, -1, 0)[:-1]:
            chosen += u >= end
        return self._parts.draws(chosen, rng)
