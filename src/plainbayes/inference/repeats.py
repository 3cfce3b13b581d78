"""An unknown that was seen many times has one more axis, which not every operation can carry."""

from __future__ import annotations

from collections.abc import Set

from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Apply, Expression, Index, MatMul, Variable, in_order


def check_repeats(expression: Expression, repeated: Set[Variable]) -> None:
    """Refuse an expression that would mix the repeats up with the members of a vector."""
    for node in expression.nodes():
        for place, child in enumerate(node.children):
            if not child.variables.isdisjoint(repeated) and not _carries(node, place):
                raise PlainBayesError(
                    f"{in_order(child.variables & repeated)[0]} has many values, and what depends "
                    "on it cannot take them in turn. Declare it with .each(n), or put its values "
                    "in the model as plain numbers."
                )


def _carries(node: Expression, place: int) -> bool:
    """Whether one more first axis in this child would be one more first axis in the result."""
    child = node.children[place]
    if node.row_axes is not None:
        return child.ndim - node.row_axes[place] == node.ndim
    if isinstance(node, MatMul):
        return place == 0 and child.ndim == 1
    # A user's own function gets all of the repeats.
    return isinstance(node, Apply) or (isinstance(node, Index) and place == 1)
