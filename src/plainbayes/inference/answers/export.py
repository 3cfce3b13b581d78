"""Joint draws in the forms that users and other tools take."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression
from plainbayes.numerics import Array

# Arrays by name, for each of ArviZ's groups.
Groups = dict[str, dict[str, Array]]


def as_result(quantity: Expression, values: Array) -> Array:
    """A fresh array, of integers if the quantity is a whole number."""
    is_discrete = values.dtype == float and quantity.is_all_discrete
    is_whole = is_discrete and np.all((values % 1 == 0) & (np.abs(values) < 2**62))
    return values.astype(np.int64 if is_whole else values.dtype)


def for_arviz(groups: Groups, quantities: dict[str, Expression]) -> Any:
    """ArviZ's container. Apart from the observed data, arrays start with (chains, draws)."""
    try:
        import arviz
    except ImportError:
        raise PlainBayesError("to_arviz needs ArviZ. Install it with: pip install arviz") from None
    coords, dims = {}, {}
    for name, values in (groups["posterior"] | groups.get("posterior_predictive", {})).items():
        quantity = quantities[name]
        if values.dtype == object:
            # ArviZ's summaries take numbers alone, so labels go as their positions.
            order = getattr(quantity, "categories", None) or dict.fromkeys(values.flat)
            position = np.vectorize({label: i for i, label in enumerate(order)}.get)
            for group in groups.values():
                if name in group and group[name].dtype == object:
                    group[name] = position(group[name])
        dims[name] = [f"{name}_dim_{axis}" for axis in range(values.ndim - 2)]
        if quantity.labels and dims[name]:
            dims[name][0] = f"{name}_member"
            # ArviZ would take tuples for the rows of a table.
            labels = quantity.labels
            has_tuples = any(isinstance(x, tuple) for x in labels)
            coords[dims[name][0]] = list(map(str, labels) if has_tuples else labels)
    for name in dims.keys() & {"chain", "draw"}.union(*dims.values()):
        raise PlainBayesError(
            f"ArviZ has a dimension called {name}, and would drop the variable of that name. "
            "Declare it under another name, or use post.sample()."
        )
    from_dict: Callable[..., object] = arviz.from_dict
    if arviz.__version__.startswith("0."):
        return from_dict(**groups, coords=coords, dims=dims)
    return from_dict(groups, coords=coords, dims=dims)
