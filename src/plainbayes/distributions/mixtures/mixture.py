"""A weighted average of distributions."""

from __future__ import annotations

import math
import operator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import searches
from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.core import Places
from plainbayes.distributions.functions import Function
from plainbayes.distributions.mixtures.components import Batched, Listed, Question
from plainbayes.distributions.mixtures.weighted import Weighted
from plainbayes.distributions.parametric.family import Continuous, Family
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.sensitivity import error_of
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.conversion import as_table, table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.distributions.tables.storage import SMALLEST
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import Estimate
from plainbayes.numerics.logsums import log_sum, log_tail
from plainbayes.numerics.newton import newton_quantile

# Components times points in one evaluation: enough to hide the overhead, and few enough to cache.
_BLOCK = 1 << 17
_MOST_LANDMARKS, _SKETCHED = 2000, 24


class Mixture(Weighted):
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

    # Probabilities

    def log_density(self, x: Array) -> Array:
        return self._average(lambda d, x: d.log_density(x), x, in_logs=True)

    def _logpmf(self, x: Array) -> Array:
        return self._average(lambda d, x: d._logpmf(x), x, in_logs=True)

    def _pdf(self, x: Array) -> Array:
        return self._average(lambda d, x: np.exp(d.log_density(x)), x)

    def _tail(self, x: Array, upper: bool) -> Array:
        return np.minimum(self._average(lambda d, x: d._sf(x) if upper else d._cdf(x), x), 1.0)

    def _log_tail(self, x: Array, upper: bool) -> Array:
        share = self._tail(x, upper)
        logs = log_tail(share, lambda: self._tail(x, not upper))
        if everywhere(share > SMALLEST):
            return logs
        far = self._average(lambda d, x: d._logsf(x) if upper else d._logcdf(x), x, in_logs=True)
        return np.where(share > SMALLEST, logs, far)

    def _points(self, x: ArrayLike, question: str) -> Array:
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

    def _mean(self) -> Numbers:
        return self._weighted(self._means)

    def _expect(self, fn: Function) -> Numbers:
        members = self._parts.members
        is_plain = all(isinstance(d, Continuous) for d in members)
        if self._is_single and isinstance(self._parts, Listed) and not is_plain:
            # Each kind of component knows best how to average.
            pairs = zip(members, self.log_weights, strict=True)
            means = [d.expect(fn) if log > -np.inf else 0.0 for d, log in pairs]
            with np.errstate(invalid="ignore"):
                error = self.weights @ [error_of(mean) for mean in means]
                return Estimate(self._weighted(np.array(means)), error)
        return super()._expect(fn)

    def _var(self) -> Numbers:
        return self._spread(self._means, self._parts.answers(lambda d, _: d._var()))[1]

    def _std(self) -> Numbers:
        var = self._var()
        if self.event_shape or everywhere((var > 1e-290) & (var < np.inf)):
            return np.sqrt(var)
        return self._wide_spread(self._means, self._parts.answers(lambda d, _: d._std()))

    def _wide_spread(self, means: Any, widths: Any) -> Any:
        """The standard deviation, where its square may be out of a float's range."""
        mean = self._weighted(means)
        sizes = np.hypot(means - np.asarray(mean)[..., None], widths) * np.exp(self.log_weights / 2)
        sizes = np.where(self.log_weights > -np.inf, sizes, 0.0)
        return np.where(np.isfinite(mean), np.hypot.reduce(sizes, axis=-1), abs(mean))

    def _spread(self, means: Any, variances: Any) -> tuple[Any, Any]:
        mean = self._weighted(means)
        offsets = means - np.asarray(mean)[(..., None, *[slice(None)] * len(self.event_shape))]
        return mean, np.where(np.isinf(mean), np.inf, self._weighted(variances + offsets**2))

    @cached_property
    def _bulks(self) -> tuple[Any, Any]:
        """The rough centre and width of each component."""
        return self._parts.bulks()

    def _bulk(self) -> Bulk:
        centres, widths = self._bulks
        centre, variance = self._spread(centres, widths**2)
        is_usual = self.event_shape or everywhere((variance > 1e-290) & (variance < np.inf))
        return centre, np.sqrt(variance) if is_usual else self._wide_spread(centres, widths)

    def _landmarks(self) -> Places | Array:
        centres, widths, logs = np.broadcast_arrays(*self._bulks, self.log_weights)
        widths = np.fmax(widths, 1e-15 * abs(centres) + 1e-300)
        # Points on grids of powers of two coincide, so components that are alike share theirs.
        cells = 2.0 ** np.floor(np.log2(widths))
        places = (np.round(2 * centres / cells)[:, None] + np.arange(-3, 4)) * cells[:, None] / 2
        places, which = np.unique(places.ravel(), return_inverse=True)
        heights = np.bincount(which, (np.exp(logs) / widths).repeat(7))
        nested = [np.ravel(member._landmarks()) for member in self._parts.members]
        return np.concatenate([places[np.argsort(-heights)[:_MOST_LANDMARKS]], *nested])

    @cached_property
    def _may_hide_mass(self) -> bool:
        if any(member._may_hide_mass for member in self._parts.members):
            return True
        return self._count > 200 and len(self._landmarks()) >= _MOST_LANDMARKS

    @cached_property
    def _table(self) -> Pmf | None:
        """The same as a table, where searches and sums over the whole numbers would not do."""
        members = self._parts.members
        if not (self._is_single and self.is_discrete):
            return None
        if self._is_whole and not any(isinstance(getattr(m, "_table", m), Pmf) for m in members):
            return None
        singles = [one for member in members for one in (member if member.shape else [member])]
        tables = [
            as_table(one) if self._is_whole else table_for(one, "A mixture") for one in singles
        ]
        if not all(tables):
            return None
        values = keys.distinct(np.concatenate([table.values for table in tables if table]))[0]
        with np.errstate(all="ignore"):
            return Pmf.from_logs(values, self._logpmf(values))

    def _quantile(self, q: Array) -> Array:
        inner = (q > 0) & (q < 1)
        if self._table:
            found = self._table._quantile(q)
            return found if inner.all() else np.select([q == 0, q == 1], self.support(), found)
        if self.is_discrete or self._has_atoms or not inner.any():
            return searches.quantile(self, q)
        if q.shape[-1:] in ((), (1,)) and (repeats := self._repeats):
            return repeats[0]._quantile(q)[..., repeats[1]]
        found, settled = newton_quantile(
            self._cdf, self._sf, self._pdf, q, self._bulk(), self.support(), bool(self.shape)
        )
        if settled.all():
            return found
        if not found.ndim or self.shape not in ((), found.shape):
            return searches.quantile(self, q)
        rest = np.nonzero(~settled)
        levels = np.broadcast_to(q, found.shape)[rest]
        found[rest] = searches.quantile(self[rest] if self.shape else self, levels)
        return found

    @cached_property
    def _repeats(self) -> tuple[Mixture, Array] | None:
        """The distinct members of a long batch and which each one is, if many are the same.

        Among thousands of groups of counts, most have the same data as some other.
        """
        if len(self.shape) != 1 or len(self) < 200 or not isinstance(self.components, Family):
            return None
        centres, widths = self._bulk()
        marks = np.broadcast_to(centres + 1j * widths, self.shape)
        _, first, which = np.unique(marks, return_index=True, return_inverse=True)
        if len(first) > 0.9 * len(self):
            return None
        twins = first[which]
        rows = (value for value in self.parameters if np.shape(value)[:-1] == self.shape)
        is_same = all(np.array_equal(value[twins], value) for value in rows)
        return (self[first], which) if is_same else None

    @property
    def _shallow(self) -> Self:
        members = [member._shallow for member in self._parts.members]
        if all(map(operator.is_, members, self._parts.members)):
            return self
        copy = self._copy()
        copy._parts = Listed(members) if isinstance(self._parts, Listed) else Batched(members[0])
        return copy

    @cached_property
    def _nesting(self) -> int:
        return max(member._nesting for member in self._parts.members)

    def _sketch(self) -> Distribution:
        if self._count <= 2 * _SKETCHED or not isinstance(self._parts.given, Family):
            return self
        order = np.argsort(np.broadcast_to(self._bulks[0], self._count))
        steps = self.weights[order].cumsum().searchsorted((np.arange(_SKETCHED) + 0.5) / _SKETCHED)
        return Mixture(self._parts.given[order[steps],])

    def _mode(self) -> Numbers:
        if self.event_shape:
            self._require_order("The mode of a mixture")
        return super()._mode()

    @property
    def _stand_in(self) -> Pmf | None:
        return self._table

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        ends = self.weights.cumsum(axis=-1)
        u = rng.random(shape) * ends[..., -1]
        if ends.ndim == 1:
            return self._parts.draws(np.asarray(ends.searchsorted(u, "right")), rng)
        chosen = np.zeros(shape, dtype=np.intp)
        for end in np.moveaxis(ends, -1, 0)[:-1]:
            chosen += u >= end
        return self._parts.draws(chosen, rng)
