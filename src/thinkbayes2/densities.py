"""Continuous densities that can be drawn, or turned into a Pmf."""

from typing import Any

import numpy as np

import plainbayes as pb
from plainbayes.numerics import Array
from thinkbayes2.pmf import Pmf
from thinkbayes2.table import Labelled


class Pdf(Labelled):
    """A density. A subclass writes `Density`, and `GetLinspace` for its default grid."""

    def Density(self, xs: Any) -> Any:
        """The density at a point or an array."""
        raise NotImplementedError(f"{type(self).__name__} must define Density(xs).")

    def GetLinspace(self) -> Array:
        """The default grid."""
        raise pb.PlainBayesError("This density has no default grid. Give xs=, or low= and high=.")

    def Render(
        self, *, xs: Any = None, low: Any = None, high: Any = None, n: int | None = None
    ) -> tuple[Array, Array]:
        """A grid and the density on it."""
        if xs is None and (low is None or high is None):
            xs = self.GetLinspace()
            if (low, high, n) != (None, None, None):
                low, high = xs[0] if low is None else low, xs[-1] if high is None else high
                xs = None
        xs = np.linspace(low, high, n or 101) if xs is None else np.asarray(xs)
        return xs, self.Density(xs)

    def Items(self, **grid: Any) -> list[tuple[Any, float]]:
        """The points of a grid, each with the density there."""
        xs, densities = self.Render(**grid)
        return list(zip(xs.tolist(), np.asarray(densities).tolist(), strict=True))

    def MakePmf(self, *, label: Any = None, name: Any = None, **grid: Any) -> Pmf:
        """The densities on a grid, normalised. The grid is `xs`, or `low`, `high` and `n`."""
        return Pmf(dict(self.Items(**grid)), label or name or self.label)


class NormalPdf(Pdf):
    """The Normal density."""

    def __init__(
        self, mu: float = 0, sigma: float = 1, label: Any = None, *, name: Any = None
    ) -> None:
        self.mu, self.sigma = mu, sigma
        self._set_label(label, name)

    def Density(self, xs: Any) -> Any:
        return pb.Normal(self.mu, self.sigma).pdf(xs)

    def GetLinspace(self) -> Array:
        return np.linspace(self.mu - 3 * self.sigma, self.mu + 3 * self.sigma, 101)


class EstimatedPdf(Pdf):
    """A Gaussian kernel estimate with Scott's bandwidth; `kde` is the `plainbayes.Kde`."""

    def __init__(self, sample: Any, label: Any = None, *, name: Any = None) -> None:
        self.kde = pb.Kde(sample)
        self._set_label(label, name)

    def Density(self, xs: Any) -> Any:
        return self.kde.pdf(xs)

    def GetLinspace(self) -> Array:
        return np.linspace(self.kde.samples.min(), self.kde.samples.max(), 101)
