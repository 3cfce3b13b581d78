"""Batches of functions that can be evaluated for some of their columns alone.

Far from the mass, a few columns take many more steps than the rest, which need not wait for them.
"""

from collections.abc import Callable

import numpy as np

from plainbayes.numerics import Array, Numbers

Columns = slice | Array
# It takes and returns arrays of shape (rows, nodes, those columns).
BatchFunction = Callable[[Array, Columns], Array]

EVERY = slice(None)


def in_columns(values: Numbers, columns: Columns) -> Array:
    """Those of an array whose last axis may also be one for them all."""
    values = np.asarray(values)
    return values if values.shape[-1:] in ((), (1,)) else values[..., columns]


def left_of(columns: Columns, is_open: Array) -> Columns:
    """The open ones among these, once they are so few that to pick them out saves work."""
    if is_open.mean() > 0.6:
        return columns
    return np.flatnonzero(is_open) if isinstance(columns, slice) else columns[is_open]
