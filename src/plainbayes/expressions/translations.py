"""The NumPy functions, other than ufuncs, that can take an unknown."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.errors import PlainBayesError
from plainbayes.expressions.core import Expression, as_expression, where


def _clipped(value: Any, lower: Any, upper: Any) -> Any:
    value = value if lower is None else np.maximum(value, lower)
    return value if upper is None else np.minimum(value, upper)


_METHODS = ("sum", "mean", "prod", "min", "max", "argmax", "argmin")
_TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(Expression, name) for name in _METHODS},
    np.where: where,
    np.dot: lambda left, right: as_expression(left) @ right,
    np.shape: lambda value: value.shape,
    np.ndim: lambda value: value.ndim,
    np.round: lambda value, decimals=0: round(value, decimals),
    np.clip: _clipped,
    np.stack: as_expression,
}


def translated(function: Any, unknown: Expression, arguments: Any, options: Any) -> Any:
    """What the function gives, where `unknown` is among its arguments."""
    try:
        return _TRANSLATIONS[function](*arguments, **options)
    except (KeyError, TypeError):  # the latter for arguments that only NumPy knows
        raise PlainBayesError(
            f"np.{function.__name__} cannot take the unknown `{unknown}`. "
            "Wrap the call in pb.apply(fn, ...)."
        ) from None
