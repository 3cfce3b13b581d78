"""How a mixture is built and checked, and what inference needs to know of it."""

from __future__ import annotations

import math
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, template, words
from plainbayes.distributions.accuracy import worst
from plainbayes.distributions.arguments import Mask, everywhere, plain, whole_edge
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.core import Interval, ParameterMap, Places
from plainbayes.distributions.mixtures.components import as_components, gathered
from plainbayes.distributions.parametric.constraints import Constraint, non_negative, vector
from plainbayes.distributions.tables import keys
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.expressions.order import order_of, order_of_draws
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logged import log_of

_WEIGHTS = vector(non_negative())
_LOG_WEIGHTS = vector(Constraint("finite or -inf", lambda x: x < np.inf))


def barely_below(part: Distribution, x: Any) -> Any:
    """`_just_below`, but not so far for a whole part that it passes the values of the others."""
    if not part._is_whole:
        return part._just_below(x)
    return keys.just_below(getattr(part, "values", np.zeros(1)), x)


class Weighted(Distribution):
    """Components with weights, either of which may depend on unknowns."""

    def __init__(self, components: Any, weights: Any = None) -> None:
        self._build(components, weights, _WEIGHTS)

    @classmethod
    def from_logs(cls, components: Any, log_weights: Any) -> Self:
        """The mixture with these log weights, which may be far too small to exponentiate."""
        mixture = object.__new__(cls)
        mixture._build(components, log_weights, _LOG_WEIGHTS)
        return mixture

    def _build(self, components: Any, weights: Any, constraint: Constraint) -> None:
        components = as_components(components)
        # The last axis of a batch of components, and of the weights, runs over the components.
        is_batch = isinstance(components, Distribution)
        parts = [components] if is_batch else components
        orders = [(order_of(part), len(part.event_shape) + is_batch) for part in parts]
        self.order = order_of_draws([*orders, (order_of(weights), 1)], parts[0].event_shape) or None
        count = components.shape[-1] if isinstance(components, Distribution) else len(components)
        given = np.ones(count) if weights is None else weights
        given = constraint.accept(given, "A mixture's weights")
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
        zero = -np.inf if self._in_logs else 0
        if not isinstance(given, Expression) and not everywhere(given.max(axis=-1) > zero):
            raise PlainBayesError("Every weight of the mixture is zero. Give one some weight.")
        members = [components] if isinstance(components, Distribution) else components
        if not all(member._is_exact for member in members):
            self._inherit(worst(members))

    def _set(self, components: Any, given: Any, in_logs: bool) -> None:
        self._components, self._parts = components, gathered(components)
        self._given, self._in_logs = given, in_logs
        members, shape = self._parts.members, self._parts.shape
        full = shape if shape == given.shape else np.broadcast_shapes(shape, given.shape)
        self.shape, self._count = full[:-1], full[-1]
        self.is_discrete, self.event_shape = members[0].is_discrete, members[0].event_shape
        self.has_unknowns = isinstance(given, Expression) or any(m.has_unknowns for m in members)
        if members[0].labels is not None:
            self.labels = tuple(dict.fromkeys(label for m in members for label in m.labels or ()))

    @property
    def components(self) -> Any:
        """The components as they were given: a batch, or a tuple of distributions."""
        return self._components

    @cached_property
    def weights(self) -> Any:
        """The probability of each component."""
        if isinstance(self._given, Expression):
            return self._given
        top = self._given.max(axis=-1, keepdims=True)
        weights = np.exp(self._given - top) if self._in_logs else self._given / top
        weights /= weights.sum(axis=-1, keepdims=True)
        weights.setflags(write=False)
        return weights

    @cached_property
    def log_weights(self) -> Array:
        """The log of each weight, which is exact even where `weights` has underflowed to 0."""
        with np.errstate(divide="ignore"):
            logs = self._given if self._in_logs else log_of(self._given)
        logs = logs - logs.max(axis=-1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))

    @property
    def _is_whole(self) -> bool:
        return all(member._is_whole for member in self._parts.members)

    @property
    def _has_atoms(self) -> bool:
        return any(member._has_atoms for member in self._parts.members)

    def _just_below(self, x: Array) -> Array:
        if self._is_whole or not (self.is_discrete or self._has_atoms):
            return super()._just_below(x)
        return self._parts.answers(barely_below, x).min(axis=-1)

    def map_parameters(self, fn: ParameterMap) -> Self:
        mixture = object.__new__(type(self))
        mixture._set(self._parts.map_parameters(fn), fn(self._given, 1), self._in_logs)
        return mixture

    def valid(self) -> Mask:
        parts_valid = np.atleast_1d(self._parts.answers(lambda d, _: d.valid())).all(axis=-1)
        if self._in_logs:
            return parts_valid
        return parts_valid & (self._given >= 0).all(axis=-1) & (self._given.sum(axis=-1) > 0)

    def support(self) -> Interval:
        return self._edge(0, np.minimum, np.inf), self._edge(1, np.maximum, -np.inf)

    def _edge(self, side: int, pick: np.ufunc, never: float) -> Any:
        edges = [member.support()[side] for member in self._parts.members]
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
        places = []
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
        unknown = [place for place in places if isinstance(place, Expression)]
        return (*sorted(filter(math.isfinite, numbers)), *unknown)

    @property
    def finite_moments(self) -> Numbers:
        orders = self._parts.answers(lambda d, _: d.finite_moments)
        if not np.ndim(orders):
            return orders
        return np.where(self.log_weights > -np.inf, orders, np.inf).min(axis=-1)

    def formula(self) -> Formula:
        if self._count > 4 or (self.shape and isinstance(self._components, Distribution)):
            kinds = dict.fromkeys(type(member).__name__ for member in self._parts.members)
            return call("Mixture", words(f"{self._count:,} × {' or '.join(kinds)}"))
        return call("Mixture", list(self._components), self.weights)

    def density_formula(self, x: Formula) -> Formula:
        # A derivation may have put one letter in the place of all the weights.
        if self._count > 4 or self.shape or not self.weights.shape:
            return template("Σ wᵢ · pᵢ({})", r"\sum_i w_i \, p_i({})", x)
        terms = [
            as_formula(self.weights[k]) * member.density_formula(x)
            for k, member in enumerate(self._components)
        ]
        return reduce(Formula.__add__, terms)
