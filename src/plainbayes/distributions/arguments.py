"""Checks and conversions of what users pass to a distribution, and of what they get back."""

import math
import operator
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.expressions.missing import is_masked
from plainbayes.limits import MAX_DRAWS
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask

# How many draws, and where they come from.
Size = int | Sequence[int] | None
Seed = np.random.Generator | int | None

# A NumPy scalar has the attributes of an array with no axes, and passes for one throughout.
as_scalar: Callable[[float], Array] = np.float64  # type: ignore[assignment]


def as_floats(value: object, name: str) -> Array:
    """A number, list, array or dataframe column as float64, which cannot overflow as int64 does."""
    try:
        if isinstance(value, (float, int)):
            return as_scalar(value)
        if not is_masked(value) and (array := np.asarray(value)).dtype.kind in "biufO":
            return array.astype(float, copy=False)[()]
    except (TypeError, ValueError, OverflowError):
        pass
    if is_masked(value):
        raise PlainBayesError(f"{name} must be known, but has masked values. Drop or fill them.")
    raise PlainBayesError(
        f"{name} must be a number or an array of numbers, not {reprlib.repr(value)}."
    )


def as_points(points: object, question: str, batch_shape: tuple[int, ...] = ()) -> Array:
    """The places at which a question is asked."""
    x = as_floats(points, f"The argument of {question}")
    if np.isnan(x).any() if x.ndim else x != x:
        raise PlainBayesError(f"The argument of {question} holds NaN. Drop the missing values.")
    if batch_shape and x.shape[-len(batch_shape) :] not in ((), (1,), batch_shape):
        try:
            np.broadcast_shapes(x.shape, batch_shape)
        except ValueError:
            raise PlainBayesError(
                f"The argument of {question} has shape {x.shape}, which does not fit a batch of "
                f"shape {batch_shape}. To ask every member about every value, pass x[:, None]."
            ) from None
    return x


def as_levels(q: Array) -> Array:
    """The levels of quantiles."""
    if not everywhere((q >= 0) & (q <= 1)):
        worst = np.max(q) if np.max(q) > 1 else np.min(q)
        raise PlainBayesError(f"A quantile's level is from 0 to 1, not {worst:g}: 95% is 0.95.")
    return q


def as_mass(given: float) -> float:
    """The probability that an interval holds."""
    mass = as_floats(given, "An interval's mass")
    if mass.ndim or not 0 < mass <= 1:
        raise PlainBayesError(
            f"An interval's mass is one number above 0 and at most 1, not {mass}: 90% is 0.9."
        )
    return float(mass)


def as_size(size: Size, each: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The shape of a sample, in which one draw has the shape `each`."""
    lengths: Sequence = size if isinstance(size, (tuple, list)) else () if size is None else [size]
    try:
        shape = tuple(map(operator.index, lengths))
    except TypeError:
        shape = (-1,)
    if min(shape, default=0) < 0:
        raise PlainBayesError(f"size must be a whole number or a tuple of them, not {size!r}.")
    if abs(math.prod(shape + each)) > MAX_DRAWS:
        raise LimitError(f"A sample holds at most {MAX_DRAWS:,} numbers. Draw it in parts.")
    return shape


def as_count(n: float, question: str, least: int) -> int:
    """The number of draws that a question is about."""
    number = n if type(n) is int else as_floats(n, f"The argument of {question}")
    if getattr(number, "ndim", 0) or not least <= number < 1e300 or number % 1:
        raise PlainBayesError(f"{question} takes a whole number, at least {least}, not {n!r}.")
    return int(number)


def as_generator(rng: Seed) -> np.random.Generator:
    """The source of randomness."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise PlainBayesError(f"rng must be a NumPy generator or a seed, not {rng!r}.") from None


def everywhere(mask: Mask) -> bool:
    """`np.all`, without its microseconds of overhead on a scalar."""
    return bool(mask.all() if isinstance(mask, np.ndarray) else mask)


def select(values: ArrayLike, mask: Array) -> Array:
    """The entries of `values`, spread to the shape of `mask`, where it holds."""
    return np.broadcast_to(values, mask.shape)[mask]


def as_whole(values: ArrayLike) -> Array:
    """Whole numbers as int64, unless one is infinite or too large for that."""
    values = np.asarray(values)
    return values.astype(np.int64)[()] if (np.abs(values) < 2.0**63).all() else values[()]


def plain(answer: object) -> Any:
    """A NumPy scalar as a Python one, and anything else as it is."""
    # A date in nanoseconds would become an int.
    if (
        isinstance(answer, (np.generic, np.ndarray))
        and not answer.ndim
        and answer.dtype.kind not in "Mm"
    ):
        return answer.item()
    return answer


def whole_edge(edge: Numbers) -> Numbers:
    """An edge of a discrete support: an int where it can be one, and an unknown as it is."""
    if isinstance(edge, float):
        return int(edge) if abs(edge) < 2.0**63 else float(edge)
    return plain(as_whole(edge)) if isinstance(edge, (np.ndarray, np.generic)) else edge
