"""A weighted average of distributions."""

from __future__ import annotations

import operator
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import searches
from plainbayes.distributions.arguments import everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.mixtures.components import Batched, Listed
from plainbayes.distributions.mixtures.weighted import Weighted
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables import keys
from plainbayes.distributions.tables.conversion import as_table, table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.numerics import Array, Numbers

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

    def checked_points(self, x: ArrayLike, question: str) -> Array:
        member = self._parts.members[0]
        if self.labels is None and not self.event_shape:
            return super().checked_points(x, question)
        return (member[(0,) * len(member.shape)] if member.shape else member).checked_points(
            x, question
        )

    @cached_property
    def _bulks(self) -> tuple[Array, Array]:
        """The rough centre and width of each component."""
        return self._parts.bulks()

    def bulk(self) -> Bulk:
        centres, widths = self._bulks
        centre, variance = self._spread(centres, widths**2)
        is_usual = self.event_shape or everywhere((variance > 1e-290) & (variance < np.inf))
        return centre, np.sqrt(variance) if is_usual else self._wide_spread(centres, widths)

    def landmarks(self) -> Array:
        centres, widths, logs = map(np.ravel, np.broadcast_arrays(*self._bulks, self.log_weights))
        widths = np.fmax(widths, 1e-15 * abs(centres) + 1e-300)
        # Points on grids of powers of two coincide, so components that are alike share theirs.
        cells = 2.0 ** np.floor(np.log2(widths))
        places = (np.round(2 * centres / cells)[:, None] + np.arange(-3, 4)) * cells[:, None] / 2
        places, which = np.unique(places.ravel(), return_inverse=True)
        heights = np.bincount(which, (np.exp(logs) / widths).repeat(7))
        nested = [member.landmarks() for member in self._parts.members]
        return np.concatenate([places[np.argsort(-heights)[:_MOST_LANDMARKS]], *nested])

    @cached_property
    def may_hide_mass(self) -> bool:
        if any(member.may_hide_mass for member in self._parts.members):
            return True
        return self.component_count > 200 and len(self.landmarks()) >= _MOST_LANDMARKS

    @cached_property
    def _table(self) -> Pmf | None:
        """The same as a table, where searches and sums over the whole numbers would not do."""
        members = self._parts.members
        if not (self.is_single and self.is_discrete):
            return None
        if self.is_integer_valued and not any(
            isinstance(getattr(m, "_table", m), Pmf) for m in members
        ):
            return None
        singles = [one for member in members for one in (member if member.shape else [member])]
        tables = [
            as_table(one) if self.is_integer_valued else table_for(one, "A mixture")
            for one in singles
        ]
        if not all(tables):
            return None
        values = keys.distinct(np.concatenate([table.values for table in tables if table]))[0]
        with np.errstate(all="ignore"):
            return Pmf.from_logs(values, self.raw_logpmf(values))

    def raw_quantile(self, q: Array) -> Array:
        inner = (q > 0) & (q < 1)
        if self._table:
            found = self._table.raw_quantile(q)
            return found if inner.all() else np.select([q == 0, q == 1], self.support(), found)
        if self.has_jumps or not inner.any():
            return searches.quantile(self, q)
        if q.shape[-1:] in ((), (1,)) and (repeats := self._repeats):
            return repeats[0].raw_quantile(q)[..., repeats[1]]
        return searches.smooth_quantile(self, q)

    @cached_property
    def _repeats(self) -> tuple[Mixture, Array] | None:
        """The distinct members of a long batch and which each one is, if many are the same.

        Among thousands of groups of counts, most have the same data as some other.
        """
        if len(self.shape) != 1 or len(self) < 200 or not isinstance(self.components, Family):
            return None
        centres, widths = self.bulk()
        marks = np.broadcast_to(centres + 1j * widths, self.shape)
        _, first, which = np.unique(marks, return_index=True, return_inverse=True)
        if len(first) > 0.9 * len(self):
            return None
        twins = first[which]
        rows = (value for value in self.parameters if np.shape(value)[:-1] == self.shape)
        is_same = all(np.array_equal(value[twins], value) for value in rows)
        return (self[first], which) if is_same else None

    @property
    def without_far_tails(self) -> Self:
        members = [member.without_far_tails for member in self._parts.members]
        if all(map(operator.is_, members, self._parts.members)):
            return self
        copy = self.shallow_copy()
        copy._parts = Listed(members) if isinstance(self._parts, Listed) else Batched(members[0])
        return copy

    @cached_property
    def nesting_depth(self) -> int:
        return max(member.nesting_depth for member in self._parts.members)

    def sketch(self) -> Distribution:
        if self.component_count <= 2 * _SKETCHED or not isinstance(self._parts.given, Family):
            return self
        order = np.argsort(np.broadcast_to(self._bulks[0], self.component_count))
        steps = self.weights[order].cumsum().searchsorted((np.arange(_SKETCHED) + 0.5) / _SKETCHED)
        return Mixture(self._parts.given[order[steps],])

    def raw_mode(self) -> Numbers:
        if self.event_shape:
            self.require_ordered("The mode of a mixture")
        return super().raw_mode()

    @property
    def stand_in(self) -> Pmf | None:
        return self._table
