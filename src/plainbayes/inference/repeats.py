"""An unknown that was seen many times has one more axis, which not every operation can carry."""

from __future__ import annotations

from typing import NoReturn

from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Apply, Expression, Index, MatMul, Variable, in_order

# For what was seen many times, and what follows from that: the length of its extra axis. It is 0
# if the repeats have paired up with the members of a vector, and None if it has no meaning.
Repeats = dict[Variable, int | None]


def refuse_repeats(repeats: Repeats, among: frozenset[Variable]) -> NoReturn:
    causes = [v for v in in_order(among.intersection(repeats)) if repeats[v]] or list(repeats)
    raise PlainBayesError(
        f"{causes[0]} has many values, and what depends on it cannot take them in turn. "
        "Declare it with .each(n), or put its values in the model as plain numbers."
    )


def count_repeats(expression: Expression, repeats: Repeats) -> int:
    """The length of the expression's extra axis. It raises if that would be lost among others."""

    def visit(node: Expression, *counts: int) -> int:
        if isinstance(node, Variable):
            count = repeats.get(node, 0)
            if count is not None:
                return count
        elif all(_carries(node, place) for place, count in enumerate(counts) if count):
            return max(counts, default=0)
        elif all(_pairs_up(node, place, count) for place, count in enumerate(counts) if count):
            return 0
        refuse_repeats(repeats, node.variables)

    return expression.fold(visit)


def _carries(node: Expression, place: int) -> bool:
    """Whether one more first axis in this child would be one more first axis in the result."""
    child = node.children[place]
    if node.row_axes is not None:
        return child.ndim - node.row_axes[place] == node.ndim
    if isinstance(node, MatMul):
        return place == 0 and child.ndim == 1
    # A user's own function gets all of the repeats.
    return isinstance(node, Apply) or (isinstance(node, Index) and place == 1)


def _pairs_up(node: Expression, place: int, count: int) -> bool:
    """Whether this child is one value for a whole vector, and has a repeat for each member."""
    is_shared = node.row_axes is not None and node.children[place].ndim == node.row_axes[place]
    return is_shared and node.ndim == 1 and count in (1, node.shape[0])
