"""Vectors that are declared, as groups are, by a count or by labels."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parametric.multivariate import Vectors
from plainbayes.distributions.symbolic import levels_of, members_named
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.indexing import positions_of
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array


class Plated(Distribution):
    """A vector of dependent members. For a single one, `d[label]` is a member's marginal."""

    # Whether a model can set it aside while no evidence bears on it, and ask it directly.
    may_be_barren = True
    _allows_gaps = False
    checked_points = Vectors.checked_points

    def __init__(self, members: int | Collection[Label], caller: str) -> None:
        size, self.member_labels = members_named(members, caller)
        self.event_shape = (size,)

    def _with(self, **parameters: object) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(
            parameters, member_labels=self.member_labels, event_shape=self.event_shape
        )
        return copy

    def _by_member(self) -> Self:
        """The same, with parameters that broadcast along the members."""
        if self.has_unknowns:
            return self
        return self.map_parameters(lambda x, ndim: np.expand_dims(x, -1 - ndim))

    def marginals(self) -> Distribution:
        """The distributions of the members, as a batch."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        if self.shape or self.origin:
            return super().__getitem__(index)
        if not isinstance(index, slice | tuple):
            index = positions_of(index, self.member_labels, len(self), repr(self))[()]
        return self.marginals()[index]

    def __iter__(self) -> Any:
        return super().__iter__() if self.shape or self.origin else iter(self.marginals())

    def __len__(self) -> int:
        return (self.shape + self.event_shape)[0]

    def _members_formula(self) -> Formula:
        return as_formula(self.member_labels or self.event_shape[0])


class Series(Plated):
    """One whose members are steps in time."""

    def __init__(self, steps: int | Collection[Label]) -> None:
        super().__init__(levels_of(steps) or steps, type(self).__name__)
        if self.member_labels and _are_jumbled(self.member_labels):
            raise PlainBayesError(
                f"The steps of {type(self).__name__} come as {as_formula(self.member_labels)}. "
                "List them in the order of time, as with np.unique(steps)."
            )

    @property
    def places(self) -> Array:
        """Where the steps go on an axis: numbers and dates as they are, and names by position."""
        labels = self.member_labels
        return np.array(labels) if labels and _are_times(labels) else np.arange(self.event_shape[0])


def _are_times(labels: tuple[Any, ...]) -> bool:
    return all(isinstance(x, Real | date | np.datetime64) for x in labels)


def _are_jumbled(labels: tuple[Any, ...]) -> bool:
    """Whether numbers or dates neither rise nor fall. Names have no order but that given."""
    return _are_times(labels) and len({earlier < later for earlier, later in pairwise(labels)}) > 1
