"""A weighted average of distributions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, template, words
from plainbayes.distributions import keys, searches
from plainbayes.distributions.arguments import everywhere, plain, whole_edge
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.components import Question, as_components, gathered
from plainbayes.distributions.constraints import Constraint, non_negative, vector
from plainbayes.distributions.pmf import Pmf
from plainbayes.distributions.tabulated import SMALLEST
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum, log_tail
from plainbayes.numerics.newton import newton_quantile

# Components times points in one evaluation: enough to hide the overhead, and few enough to cache.
_BLOCK = 1 << 17
_MOST_LANDMARKS = 1000
_WEIGHTS = vector(non_negative())
_LOG_WEIGHTS = vector(Constraint("finite or -inf", lambda x: x < np.inf))


class Mixture(Distribution):
    """A draw from one of several distributions, picked at random.

    Parameters
    ----------
    components
        A list of distributions, or one batch whose last axis runs over the components. Any other
        axes make a batch of mixtures.
    weights
        One for each component, in any units. They are equal by default.

    Examples
    --------
    >>> from plainbayes import Normal
    >>> Mixture([Normal(0, 1), Normal(10, 2)], [3, 1]).mean()
    2.5
    """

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
            logs = self._given if self._in_logs else np.log(self._given)
        logs = logs - logs.max(axis=-1, keepdims=True)
        return logs - np.log(np.exp(logs).sum(axis=-1, keepdims=True))

    # What inference needs

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        mixture = object.__new__(type(self))
        mixture._set(self._parts.map_parameters(fn), fn(self._given, 1), self._in_logs)
        return mixture

    def valid(self) -> Any:
        parts_valid = np.atleast_1d(self._parts.answers(lambda d, _: d.valid())).all(axis=-1)
        if self._in_logs:
            return parts_valid
        return parts_valid & (self._given >= 0).all(axis=-1) & (self._given.sum(axis=-1) > 0)

    def support(self) -> tuple[Any, Any]:
        lower, upper = self._edge(0, np.minimum, np.inf), self._edge(1, np.maximum, -np.inf)
        return lower, upper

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

    def kinks(self) -> tuple[Any, ...]:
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
    def finite_moments(self) -> Any:  # type: ignore[override]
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
        if self._count > 4 or self.shape:
            return template("Σ wᵢ · pᵢ({})", r"\sum_i w_i \, p_i({})", x)
        terms = [
            as_formula(self.weights[k]) * member.density_formula(x)
            for k, member in enumerate(self._components)
        ]
        return reduce(Formula.__add__, terms)

    # Probabilities

    def log_density(self, x: Any) -> Any:
        return self._average(lambda d, x: d.log_density(x), x, in_logs=True)

    def _logpmf(self, x: Array) -> Any:
        return self._average(lambda d, x: d._logpmf(x), x, in_logs=True)

    def _cdf(self, x: Array) -> Any:
        return np.minimum(self._average(lambda d, x: d._cdf(x), x), 1.0)

    def _sf(self, x: Array) -> Any:
        return np.minimum(self._average(lambda d, x: d._sf(x), x), 1.0)

    def _logcdf(self, x: Array) -> Any:
        return self._log_tail(x, self._cdf, self._sf, lambda d, x: d._logcdf(x))

    def _logsf(self, x: Array) -> Any:
        return self._log_tail(x, self._sf, self._cdf, lambda d, x: d._logsf(x))

    def _log_tail(self, x: Array, tail: Callable, other_tail: Callable, ask: Question) -> Any:
        share = tail(x)
        logs = log_tail(share, lambda: other_tail(x))
        if everywhere(share > SMALLEST):
            return logs
        return np.where(share > SMALLEST, logs, self._average(ask, x, in_logs=True))

    def _points(self, x: Any, question: str) -> Any:
        member = self._parts.members[0]
        if self.labels is None and not self.event_shape:
            return super()._points(x, question)
        return (member[(0,) * len(member.shape)] if member.shape else member)._points(x, question)

    def _average(self, ask: Question, x: Any, in_logs: bool = False) -> Any:
        """The weighted average of the components' answers at `x`, in blocks of bounded size."""
        x = np.asarray(x, dtype=None if self.labels is None else object)
        points = x.shape[: x.ndim - len(self.event_shape)]
        full = np.broadcast_shapes(points, self.shape) if self.shape else points
        step = max(_BLOCK // self._count, 1)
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

    def _weighted(self, answers: Any) -> Any:
        """The average of one number or vector a component; any infinity with some weight wins."""
        lift = (..., *[None] * len(self.event_shape))
        terms = answers * self.weights[lift]
        if not np.isfinite(terms).all():
            terms = np.where(np.isfinite(answers), terms, answers)
            terms = np.where(self.log_weights[lift] > -np.inf, terms, 0.0)
        return terms.sum(axis=-1 - len(self.event_shape))

    @cached_property
    def _means(self) -> Any:
        return self._parts.answers(lambda d, _: d._mean())

    def _mean(self) -> Any:
        return self._weighted(self._means)

    def _var(self) -> Any:
        return self._spread(self._means, self._parts.answers(lambda d, _: d._var()))[1]

    def _spread(self, means: Any, variances: Any) -> tuple[Any, Any]:
        mean = self._weighted(means)
        offsets = means - np.asarray(mean)[(..., None, *[slice(None)] * len(self.event_shape))]
        return mean, np.where(np.isinf(mean), np.inf, self._weighted(variances + offsets**2))

    @cached_property
    def _bulks(self) -> tuple[Any, Any]:
        """The rough centre and width of each component."""
        return self._parts.bulks()

    def _bulk(self) -> tuple[Any, Any]:
        centres, widths = self._bulks
        centre, variance = self._spread(centres, widths**2)
        return centre, np.sqrt(variance)

    def _landmarks(self) -> Any:
        centres, widths, logs = np.broadcast_arrays(*self._bulks, self.log_weights)
        # Components of like width at like places make one hump, so one of them stands for all.
        cell = 2.0 ** np.floor(np.log2(widths / 2))
        tallest = np.argsort(np.log(widths) - logs)
        kept = np.unique((np.round(centres / cell) + 1j * cell)[tallest], return_index=True)[1]
        kept = tallest[np.sort(kept)[:_MOST_LANDMARKS]]
        steps = np.arange(-2, 3) if len(kept) < _MOST_LANDMARKS // 5 else np.zeros(1)
        nested = [np.ravel(member._landmarks()) for member in self._parts.members]
        return np.concatenate([(centres[kept] + steps[:, None] * widths[kept]).ravel(), *nested])

    @cached_property
    def _table(self) -> Pmf | None:
        """The same as a table, if a component is one, since searches assume whole numbers."""
        members = self._parts.members
        tables = [m._table if isinstance(m, Mixture) else m for m in members]
        if self.shape or not any(isinstance(table, Pmf) for table in tables):
            return None
        parts = []
        for member, table in zip(members, tables, strict=True):
            if not isinstance(table, Pmf):
                first, last = member._quantile(np.array([1e-16, 1 - 1e-16])).tolist()
                if last - first > 1e6 and all(_is_whole(table) for table in tables):
                    return None
                keys.check_size(last - first, f"A table of {member!r}")
            parts.append(table.values if isinstance(table, Pmf) else np.arange(first, last + 1))
        values = keys.distinct(np.concatenate(parts))[0]
        return Pmf.from_logs(values, self._logpmf(values))

    def _quantile(self, q: Array) -> Any:
        if self._table is not None:
            found, (least, greatest) = self._table._quantile(q), self.support()
            return (
                found
                if everywhere((q > 0) & (q < 1))
                else np.select([q == 0, q == 1], [least, greatest], found)
            )
        if self.is_discrete or not everywhere((q > 0) & (q <= 0.9999)):
            return searches.quantile(self, q)
        density = lambda x: self._average(lambda d, x: np.exp(d.log_density(x)), x)  # noqa: E731
        found, settled = newton_quantile(self._cdf, density, q, *self._bulk(), *self.support())
        if everywhere(settled):
            return found
        if found.shape != self.shape or not self.shape:
            return searches.quantile(self, q)
        rest = np.nonzero(~settled)
        found[rest] = searches.quantile(self[rest], np.broadcast_to(q, self.shape)[rest])
        return found

    def _mode(self) -> Any:
        if self.event_shape:
            self._require_order("The mode of a mixture")
        return super()._mode() if self._table is None else self._table._mode()

    def _hdi(self, mass: float) -> tuple[Any, Any]:
        return super()._hdi(mass) if self._table is None or mass == 1 else self._table._hdi(mass)

    def _hdr(self, mass: float) -> list[tuple[Any, Any]]:
        return super()._hdr(mass) if self._table is None else self._table._hdr(mass)

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        ends = self.weights.cumsum(axis=-1)
        u = rng.random(shape) * ends[..., -1]
        if ends.ndim == 1:
            return self._parts.draws(np.asarray(ends.searchsorted(u, "right")), rng)
        chosen = np.zeros(shape, dtype=np.intp)
        for end in np.moveaxis(ends, -1, 0)[:-1]:
            chosen += u >= end
        return self._parts.draws(chosen, rng)


def _is_whole(table: Any) -> bool:
    return not isinstance(table, Pmf) or table.values.dtype.kind == "i"
