"""Beta and Dirichlet distributions, which are updated by adding counts."""

import random
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

import plainbayes as pb
from plainbayes.numerics import Array, Numbers
from thinkbayes2.combining import V, added_up
from thinkbayes2.discrete import Cdf, Pmf, as_fraction
from thinkbayes2.families import tabulated
from thinkbayes2.table import Label, Labelled
from thinkbayes2.weights import from_log


class Beta(Labelled):
    """A Beta distribution whose `alpha` and `beta` change in place."""

    def __init__(
        self, alpha: float = 1, beta: float = 1, label: Label = None, *, name: Label = None
    ) -> None:
        self.alpha, self.beta = alpha, beta
        self._set_label(label, name)

    def __repr__(self) -> str:
        return f"Beta({self.alpha}, {self.beta})"

    def to_plainbayes(self) -> pb.Beta:
        """The same distribution as a `plainbayes.Beta`."""
        return pb.Beta(self.alpha, self.beta)

    def Update(self, data: Sequence[float]) -> None:
        """Add the counts (heads, tails)."""
        heads, tails = _as_counts(data).tolist()
        self.alpha += heads
        self.beta += tails

    def Mean(self) -> float:
        """The mean."""
        return self.to_plainbayes().mean()

    def MAP(self) -> float:
        """The mode."""
        return self.to_plainbayes().mode()

    def Percentile(self, ps: ArrayLike) -> Numbers:
        """The value at one percent, or an array of those at many."""
        return self.to_plainbayes().quantile(as_fraction(ps))

    def Random(self) -> float:
        """One draw, from Python's `random`."""
        return random.betavariate(self.alpha, self.beta)

    def Sample(self, n: int) -> Array:
        """An array of `n` draws, from NumPy's global generator."""
        return np.random.beta(self.alpha, self.beta, n)

    def MakePmf(self, steps: int = 101, label: Label = None) -> Pmf:
        """The density on `steps` even points, normalised.

        A density that is infinite at an end gives instead the steps of the CDF on 101 points.
        """
        if self.alpha < 1 or self.beta < 1:
            return self.MakeCdf().MakePmf(label)
        return tabulated(
            self.to_plainbayes(), _fractions(steps), self.label if label is None else label
        )

    def MakeCdf(self, steps: int = 101) -> Cdf:
        """The exact CDF on `steps` even points."""
        xs = _fractions(steps)
        return Cdf(xs, self.to_plainbayes().cdf(xs), self.label)


class Dirichlet(Labelled):
    """The shares of `n` categories, with parameters `params` that start at `conc`."""

    def __init__(
        self, n: int, conc: Numbers = 1, label: Label = None, *, name: Label = None
    ) -> None:
        if n < 2:
            raise pb.PlainBayesError(f"A Dirichlet needs at least 2 categories, not {n}.")
        self.n, self.params = n, np.ones(n) * conc
        self._set_label(label, name)

    def to_plainbayes(self) -> pb.Dirichlet:
        """The same distribution as a `plainbayes.Dirichlet`."""
        return pb.Dirichlet(self.params)

    def Update(self, counts: Sequence[float]) -> None:
        """Add the counts to the leading parameters."""
        if len(counts) > self.n:
            raise pb.PlainBayesError(f"{len(counts)} counts are too many for {self.n} categories.")
        self.params[: len(counts)] += _as_counts(counts)

    def Mean(self) -> Array:
        """The mean of each share."""
        return self.to_plainbayes().mean()

    def MarginalBeta(self, i: int) -> Beta:
        """The distribution of share `i`."""
        return Beta(float(self.params[i]), float(np.delete(self.params, i).sum()))

    def PredictivePmf(self, xs: Iterable[V], label: Label = None) -> Pmf[V]:
        """The chance that the next draw is of each category, named by `xs`."""
        return Pmf(added_up(zip(xs, self.Mean().tolist(), strict=False)), label)

    def Random(self) -> Array:
        """One draw of the shares, from NumPy's global generator."""
        return np.random.dirichlet(self.params)

    def LogLikelihood(self, counts: Sequence[float]) -> float:
        """The log of `Likelihood`."""
        if len(counts) > self.n:
            return -np.inf
        return float(xlogy(counts, self.Random()[: len(counts)]).sum())

    def Likelihood(self, counts: Sequence[float]) -> float:
        """The probability of a sequence with these counts, under one random draw of the shares."""
        return from_log(self.LogLikelihood(counts))


def _fractions(steps: int) -> Array:
    if steps < 2:
        raise pb.PlainBayesError(f"A grid from 0 to 1 needs at least 2 steps, not {steps}.")
    return np.arange(steps) / (steps - 1)


def _as_counts(data: Sequence[float]) -> Array:
    counts = np.asarray(data)
    if not (counts >= 0).all():
        raise pb.PlainBayesError(f"Counts cannot be negative or missing, but they are {data}.")
    return counts
