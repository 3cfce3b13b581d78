"""Small tools for samples and data files."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes import PlainBayesError
from plainbayes.numerics import Array, Numbers

if TYPE_CHECKING:
    from pandas import DataFrame

Sample = Sequence[float] | Array


def RandomSeed(x: int) -> None:
    """Seed both Python's `random` and NumPy's global generator."""
    random.seed(x)
    np.random.seed(x)


def Mean(xs: Iterable[float]) -> float:
    """The mean of a sample."""
    return float(_as_sample(xs).mean())


def MeanVar(xs: Iterable[float], ddof: int = 0) -> tuple[float, float]:
    """The mean and variance of a sample."""
    sample = _as_sample(xs, ddof + 1)
    return float(sample.mean()), float(sample.var(ddof=ddof))


def _as_sample(xs: Iterable[float], least: int = 1) -> Array:
    sample = np.array(list(xs.dropna() if hasattr(xs, "dropna") else xs), float)
    if sample.size < least:
        raise PlainBayesError(f"The sample has {sample.size} values, but needs {least} or more.")
    return sample


def TrimmedMeanVar(t: Sample, p: float = 0.01) -> tuple[float, float]:
    """`MeanVar` without the share `p` of the points at each end."""
    dropped = int(p * len(t))
    return MeanVar(np.sort(t)[dropped : len(t) - dropped])


def Jitter(values: Sample, jitter: float = 0.5) -> Array:
    """The values plus Normal noise of standard deviation `jitter`."""
    return np.random.normal(0, jitter, len(values)) + values


def NormalProbability(ys: Sample, jitter: float = 0) -> tuple[Array, Array]:
    """Sorted standard Normal draws and the sorted `ys`, for a Normal probability plot."""
    return np.sort(np.random.normal(0, 1, len(ys))), np.sort(Jitter(ys, jitter) if jitter else ys)


def FitLine(xs: ArrayLike, inter: float, slope: float) -> tuple[Array, Array]:
    """The sorted `xs`, and the line's heights there."""
    xs = np.sort(xs)
    return xs, inter + slope * xs


class Interpolator:
    """Straight lines between sorted points, held constant beyond the ends."""

    def __init__(self, xs: ArrayLike, ys: ArrayLike) -> None:
        self.xs, self.ys = xs, ys

    def Lookup(self, x: Numbers) -> Numbers:
        """The y at `x`."""
        return _interpolated(x, self.xs, self.ys)

    def Reverse(self, y: Numbers) -> Numbers:
        """The x at `y`."""
        return _interpolated(y, self.ys, self.xs)


def _interpolated(at: Numbers, known: ArrayLike, wanted: ArrayLike) -> Numbers:
    known, wanted = np.asarray(known, float), np.asarray(wanted, float)
    for order in (1, -1):
        if (np.diff(known[::order]) >= 0).all():
            return np.interp(at, known[::order], wanted[::order])
    raise PlainBayesError("An Interpolator looks up only among values that are sorted.")


class FixedWidthVariables:
    """The layout of a file of fixed-width columns. It needs pandas.

    `variables` is a frame with columns name, start and end; an end is just past its column.
    """

    def __init__(self, variables: DataFrame, index_base: int = 0) -> None:
        self.variables, self.names = variables, list(variables["name"])
        edges = zip(variables["start"], variables["end"], strict=True)
        self.colspecs = [(int(start) - index_base, int(end) - index_base) for start, end in edges]

    def ReadFixedWidth(self, filename: str | PathLike[str] | IO[str], **options: Any) -> DataFrame:
        """The file as a frame; the options go to `pandas.read_fwf`."""
        import pandas as pd

        return pd.read_fwf(filename, colspecs=self.colspecs, names=self.names, **options)
