"""Evaluating expressions over many points in pieces that suit the processor."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from plainbayes.expressions.base import Expression, Variable
from plainbayes.expressions.rows import take
from plainbayes.numerics import Array

# Work goes in blocks of about this many numbers, which outweigh the cost of the calls.
BLOCK = 1 << 17
# Where calls are cheap, smaller is faster: the few arrays that are needed at once then stay in the
# processor's cache, and the allocator reuses their memory rather than fetch new pages.
SMALL_BLOCK = 1 << 14
# NumPy is slow along a short last axis, unless it is a single point.
_FEWEST_POINTS, _MOST_WORK_TOGETHER = 32, 1 << 17


def work_of(expressions: Iterable[Expression], sizes: Mapping[Variable, int] | None = None) -> int:
    """About how many numbers it takes to evaluate the expressions at one point.

    The unknowns in `sizes` take so many values at each point, in every combination.
    """
    return max(_sizes_of_parts(expressions, sizes), default=1) or 1


def steps_in(expressions: Iterable[Expression], sizes: Mapping[Variable, int]) -> int:
    """The same for all their parts together, which a long formula makes far more."""
    return sum(_sizes_of_parts(expressions, sizes))


def _sizes_of_parts(
    expressions: Iterable[Expression], sizes: Mapping[Variable, int] | None
) -> Iterator[int]:
    for node in {node: None for each in expressions for node in each.nodes() if node.variables}:
        cells = math.prod(sizes.get(v, 1) for v in node.variables) if sizes else 1
        yield (math.prod(node.shape) + node.workspace) * cells


def _points_at_once(work: int, block: int) -> int:
    return max(block // work, _FEWEST_POINTS) if work <= _MOST_WORK_TOGETHER else 1


def blocks(count: int, work: int, block: int = BLOCK) -> Iterator[slice]:
    """Slices of `count` points, each small enough to evaluate at once."""
    size = _points_at_once(work, block)
    size = -(-count // max(round(count / size), 1))
    return (slice(start, start + size) for start in range(0, count, max(size, 1)))


def in_chunks(term: Expression) -> list[Expression]:
    """A term's rows in consecutive parts, if they are too many to take a block of points."""
    rows = term.shape[0] if term.ndim == 1 and term.row_axes else 1
    count = round(rows * _points_at_once(rows, SMALL_BLOCK) / SMALL_BLOCK)
    if count < 2:
        return [term]
    return [take(term, chunk) for chunk in np.array_split(np.arange(rows), count)]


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
