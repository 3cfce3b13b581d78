"""Which rows of an expression a missing value reaches, where no `where` keeps it out."""

from __future__ import annotations

from functools import reduce

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.base import Constant, Expression
from plainbayes.expressions.calls import Columns, Stack, is_call
from plainbayes.expressions.functions import Apply
from plainbayes.expressions.missing import is_missing, missing_in
from plainbayes.expressions.vectors import Index, MatMul, Position
from plainbayes.numerics import Array

# A missing value shows as NaN, until a comparison hides it by calling it false.
AS_NAN, AS_FALSE = 1, 2


def require_present(expression: Expression, level: int, rows: Array | bool = True) -> None:
    """Refuse a missing value that is at least so bad, in any of these rows."""
    if level == AS_FALSE and not expression.children:
        return
    if not any(map(_holds_missing, expression.nodes())):
        return
    is_lost = np.atleast_1d((expression.fold(_missing_rows) >= level) & rows)
    if is_lost.any():
        raise PlainBayesError(
            f"`{expression}` has a missing or NaN value in {is_lost.sum()} of its rows (the first "
            f"at position {np.argwhere(is_lost)[0, 0]}). Drop or fill those rows, or guard them "
            "with pb.where."
        )


def may_be(event: Expression, truth: bool) -> Array | bool:
    """The rows in which the event's known parts let it be true, or false."""
    if isinstance(event, Constant):
        return np.where(missing_in(event.value), truth, event.value).astype(bool) == truth
    if is_call(event, np.logical_not):
        return may_be(event.children[0], not truth)
    if is_call(event, np.logical_and if truth else np.logical_or):
        return may_be(event.children[0], truth) & may_be(event.children[1], truth)
    return True


def _holds_missing(node: Expression) -> bool:
    if not isinstance(node, Constant):
        return False
    return bool(missing_in(node.value).any()) if node.shape else is_missing(node.value.item())


def _missing_rows(node: Expression, *parts: Array) -> Array:
    levels = np.broadcast_to(_passed_on(node, *parts), node.shape)
    hides = (node.is_event or isinstance(node, Position)) and not isinstance(node, Apply)
    return np.where(levels, AS_FALSE, 0) if hides else levels


def _passed_on(node: Expression, *parts: Array) -> Array | int:
    if isinstance(node, Constant):
        return AS_NAN * missing_in(node.value)
    if isinstance(node, Apply) or is_call(node, np.isnan, np.isfinite, np.fmax, np.fmin):
        # These can see a NaN, and deal with it.
        return AS_FALSE * any((part == AS_FALSE).any() for part in parts)
    if is_call(node, np.where):
        test, *options = node.children
        # One NaN for a whole case is how a choice says that it has no such option.
        kept = [
            part * may_be(test, truth)
            for option, part, truth in zip(options, parts[1:], (True, False), strict=True)
            if option.shape or option.variables
        ]
        return reduce(np.maximum, kept, parts[0])
    if is_call(node, np.logical_and, np.logical_or):
        is_open = is_call(node, np.logical_and)
        left, right = (may_be(child, is_open) for child in node.children)
        return np.maximum(parts[0] * right, parts[1] * left)
    if isinstance(node, Index) and node.positions is not None:
        return parts[0][node.positions]
    if isinstance(node, Stack | Columns):
        return np.stack(np.broadcast_arrays(*parts), axis=int(isinstance(node, Columns)))
    if isinstance(node, MatMul):
        return np.maximum.outer(parts[0].max(axis=-1), parts[1].max(axis=0))
    axes = node.row_axes or [part.ndim for part in parts]
    rows = [part.max(tuple(range(-n, 0)), initial=0) for part, n in zip(parts, axes, strict=True)]
    return reduce(np.maximum, rows, 0)
