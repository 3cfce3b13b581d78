"""Evaluating expressions over many points in pieces that suit the processor."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from plainbayes.expressions.core import Expression
from plainbayes.numerics import Array

# Work goes in blocks of about this many numbers, which stay in the processor's cache.
_BLOCK = 1 << 15
# glibc hands freed memory back to the system until it has seen a larger array freed, and each block
# would then fault its pages in again. This one is never touched, so it costs nothing.
np.empty(64 * _BLOCK)


def work_of(expressions: Iterable[Expression], sizes: Mapping[Any, int] | None = None) -> int:
    """About how many numbers it takes to evaluate the expressions at one point.

    The unknowns in `sizes` take so many values at each point, in every combination.
    """

    def work(node: Expression, *_: int) -> int:
        cells = math.prod(sizes.get(v, 1) for v in node.variables) if sizes else 1
        return (math.prod(node.shape) + node.workspace) * cells if node.variables else 0

    seen: dict[Any, int] = {}
    for expression in expressions:
        expression.fold(work, seen)
    return max(seen.values(), default=1) or 1


def blocks(count: int, work: int) -> Iterator[slice]:
    """Slices of `count` points, each small enough to evaluate at once."""
    # NumPy is slow along a short last axis, unless it is a single point.
    size = max(_BLOCK // work, 32) if work <= 4 * _BLOCK else 1
    size = -(-count // max(round(count / size), 1))
    return (slice(start, start + size) for start in range(0, count, max(size, 1)))


def flattened(
    expressions: Iterable[Expression], values: Iterable[Array], rank: int
) -> tuple[list[Array], tuple[int, ...]]:
    """The values with their axes of points run together into one, and the shape that those had."""
    values = [np.asarray(value) for value in values]
    grids = {value.shape[value.ndim - rank :] for value in values}
    grid = np.broadcast_shapes(*grids) if len(grids) != 1 else grids.pop()
    flat = []
    for expression, value in zip(expressions, values, strict=True):
        whole = expression.shape + grid
        value = value if value.shape == whole else np.broadcast_to(value, whole)
        flat.append(value.reshape(*expression.shape, math.prod(grid)))
    return flat, grid or (1,) * rank


def without_repeats(values: list[Array], count: int) -> tuple[list[Array], Array]:
    """The values with each run of equal points given once, and which of those each point is.

    A product rule repeats the earlier unknowns for every value of the later ones.
    """
    is_new = np.zeros(count, bool)
    is_new[0] = True
    for value in values if count > 1 else ():
        is_new[1:] |= (value[..., 1:] != value[..., :-1]).reshape(-1, count - 1).any(axis=0)
    return [value[..., is_new] for value in values], is_new.cumsum() - 1
