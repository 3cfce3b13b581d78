"""Numerical kernels: arrays in, arrays out."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
# One number, or an array of them for a batch. What a user passes is NumPy's `ArrayLike`.
Numbers = float | Array
ArrayFunction = Callable[[Array], Array]
