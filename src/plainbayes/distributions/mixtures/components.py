"""The components of a mixture, which may be one batch or a list, behind one interface."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Parameter, ParameterMap
from plainbayes.distributions.parametric.family import stacked
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.numerics import Array, Numbers

# `ask(distribution, x)` gives one number, or one vector, for each member of a batch.
Question = Callable[[Distribution, Any], Any]
Components = Distribution | Sequence[Distribution]


class Batched:
    """Components along the last axis of one batch."""

    def __init__(self, batch: Distribution) -> None:
        self.given: Any = batch
        self.members = [batch]
        self.shape = batch.shape

    def answers(self, ask: Question, x: Array | None = None) -> Array:
        """The answer of each component, along an axis that follows those of `x` and the batch."""
        if x is not None:
            x = np.asarray(x)[(..., None) + (slice(None),) * len(self.given.event_shape)]
        return ask(self.given, x)

    def bulks(self) -> tuple[Array, Array]:
        return self.given.bulk()

    def one_by_one(self) -> Iterable[Distribution]:
        return (self.given[..., k] for k in range(self.shape[-1]))

    def map_parameters(self, fn: ParameterMap) -> Components:
        def with_component_axis(value: Parameter, event_ndim: int) -> Numbers | Expression:
            if len(getattr(value, "shape", ())) == event_ndim:
                value = value + np.zeros((1,) * (event_ndim + 1))
            return fn(value, event_ndim + 1)

        return self.given.map_parameters(with_component_axis)

    def draws(self, chosen: Array, rng: np.random.Generator) -> Array:
        """One draw from each chosen component; `chosen` ends with the axes of the mixtures."""
        rows = [np.arange(n).reshape(-1, *[1] * k) for k, n in enumerate(self.shape[-2::-1])]
        column = chosen if self.shape[-1] > 1 else np.zeros_like(chosen)
        return self.given[(*rows[::-1], column)].raw_sample(chosen.shape, rng)


class Listed:
    """Components of any kinds, in a list."""

    def __init__(self, members: Iterable[Distribution]) -> None:
        self.given = self.members = tuple(members)
        shapes = {member.shape for member in self.members}
        self.shape = (*np.broadcast_shapes(*shapes), len(self.members))

    def answers(self, ask: Question, x: Array | None = None) -> Array:
        answers = np.broadcast_arrays(*[ask(member, x) for member in self.members])
        has_vectors = x is None and answers[0].ndim and self.members[0].event_shape
        # The components' axis is first in memory, where NumPy reduces a short one quickly.
        return np.moveaxis(np.array(answers), 0, -2 if has_vectors else -1)

    def bulks(self) -> tuple[Array, Array]:
        return self.answers(lambda d, _: d.bulk()[0]), self.answers(lambda d, _: d.bulk()[1])

    def one_by_one(self) -> Iterable[Distribution]:
        return self.members

    def map_parameters(self, fn: ParameterMap) -> Components:
        return [member.map_parameters(fn) for member in self.members]

    def draws(self, chosen: Array, rng: np.random.Generator) -> Array:
        parts = []
        for k, member in enumerate(self.members):
            here = chosen == k
            size = chosen.shape if member.shape else (int(here.sum()),)
            drawn = np.asarray(member.raw_sample(size, rng))
            parts.append((here, drawn[here] if member.shape else drawn))
        kind = np.result_type(*[drawn for _, drawn in parts])
        result = np.empty(chosen.shape + self.members[0].event_shape, kind)
        for here, drawn in parts:
            result[here] = drawn
        return result


def gathered(components: Components) -> Batched | Listed:
    """The components in the fastest form: a list from one family becomes a batch."""
    if isinstance(components, Distribution):
        return Batched(components)
    are_plain = not any(one.has_unknowns or one.shape or one.event_shape for one in components)
    if len(components) >= 4 and are_plain:
        # Categoricals of different lengths do not stack.
        with suppress(ValueError):
            if batch := stacked(components):
                return Batched(batch)
    return Listed(components)


def as_components(components: Distribution | Iterable[Distribution]) -> Components:
    """A batch or a tuple of distributions that can be mixed."""
    if isinstance(components, Distribution):
        members: Sequence[Distribution] = [components] if components.shape else []
    else:
        is_listed = isinstance(components, Iterable) and not isinstance(components, Expression)
        members = tuple(components) if is_listed else ()
    if not members or not all(isinstance(member, Distribution) for member in members):
        raise PlainBayesError(
            "A mixture's components are a list of distributions, or one batch. "
            "For a fixed number x, use Pmf([x])."
        )
    for member in members:
        if not member.is_proper:
            raise ImproperError(f"{member!r} is improper, so it cannot be mixed. Give it bounds.")
        if _kind(member) != _kind(members[0]):
            raise PlainBayesError(
                f"{members[0]!r} is {_kind(members[0])} and {member!r} is {_kind(member)}, so "
                "their mixture has neither a density nor a table. Mix distributions of one kind; "
                "a narrow Normal can stand in for a point."
            )
    return components if isinstance(components, Distribution) else members


def _kind(member: Distribution) -> str:
    if member.labels is not None:
        return "labelled"
    kind = "discrete" if member.is_discrete else "continuous"
    return f"{kind}, of length {member.event_shape[0]}" if member.event_shape else kind
