"""Continuous densities that can be drawn, or turned into a Pmf."""

from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

import plainbayes as pb
from plainbayes.numerics import Array, Numbers
from thinkbayes2.discrete import Pmf
from thinkbayes2.table import Label, Labelled


class Grid(TypedDict, total=False):
    """The points `xs`, or `n` even points from `low` to `high`."""

    xs: ArrayLike
    low: float
    high: float
    n: int


class Pdf(Labelled):
    """A density. A subclass writes `Density`, and `GetLinspace` for its default grid."""

    def Density(self, xs: Numbers) -> Numbers:
        """The density at a point or an array."""
        raise NotImplementedError(f"{type(self).__name__} must define Density(xs).")

    def GetLinspace(self) -> Array:
        """The default grid."""
        raise pb.PlainBayesError("This density has no default grid. Give xs=, or low= and high=.")

    def Render(
        self,
        *,
        xs: ArrayLike | None = None,
        low: float | None = None,
        high: float | None = None,
        n: int | None = None,
    ) -> tuple[Array, Array]:
        """A grid and the density on it."""
        if xs is None and (low, high, n) == (None, None, None):
            xs = self.GetLinspace()
        elif xs is None:
            start = self.GetLinspace()[0] if low is None else low
            xs = np.linspace(start, self.GetLinspace()[-1] if high is None else high, n or 101)
        return np.asarray(xs), np.asarray(self.Density(np.asarray(xs)))

    def Items(self, **grid: Unpack[Grid]) -> list[tuple[float, float]]:
        """The points of a grid, each with the density there."""
        xs, densities = self.Render(**grid)
        return list(zip(xs.tolist(), densities.tolist(), strict=True))

    def MakePmf(self, *, label: Label = None, name: Label = None, **grid: Unpack[Grid]) -> Pmf:
        """The densities on a grid, normalised. The grid is `xs`, or `low`, `high` and `n`."""
        return Pmf(dict(self.Items(**grid)), label or name or self.label)


class NormalPdf(Pdf):
    """The Normal density."""

    def __init__(
        self, mu: float = 0, sigma: float = 1, label: Label = None, *, name: Label = None
    ) -> None:
        self.mu, self.sigma = mu, sigma
        self._set_label(label, name)

    def Density(self, xs: Numbers) -> Numbers:
        return pb.Normal(self.mu, self.sigma).pdf(xs)

    def GetLinspace(self) -> Array:
        return np.linspace(self.mu - 3 * self.sigma, self.mu + 3 * self.sigma, 101)


class EstimatedPdf(Pdf):
    """A Gaussian kernel estimate with Scott's bandwidth; `kde` is the `plainbayes.Kde`."""

    def __init__(self, sample: ArrayLike, label: Label = None, *, name: Label = None) -> None:
        self.kde = pb.Kde(sample)
        self._set_label(label, name)

    def Density(self, xs: Numbers) -> Numbers:
        return self.kde.pdf(xs)

    def GetLinspace(self) -> Array:
        return np.linspace(self.kde.samples.min(), self.kde.samples.max(), 101)
