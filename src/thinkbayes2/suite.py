"""Tables of hypotheses, and of tuples."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from plainbayes import PlainBayesError
from thinkbayes2.combining import V, added_up
from thinkbayes2.discrete import Pmf, as_fraction
from thinkbayes2.table import Label, by_rank
from thinkbayes2.weights import SMALL, from_log, log_of, normalised

Data = TypeVar("Data")


class Suite(Pmf[V], Generic[V, Data]):
    """Hypotheses and their probabilities. A subclass writes `Likelihood`.

    Examples
    --------
    >>> class Dice(Suite):
    ...     def Likelihood(self, data, hypo):
    ...         return 1 / hypo if data <= hypo else 0
    >>> dice = Dice([4, 8])
    >>> dice.Update(6), dice[8]
    (0.0625, 1.0)
    """

    def Likelihood(self, data: Data, hypo: V) -> float:
        """The probability of the data under one hypothesis."""
        raise NotImplementedError(f"{type(self).__name__} must define Likelihood(data, hypo).")

    def LogLikelihood(self, data: Data, hypo: V) -> float:
        """The log of that probability."""
        raise NotImplementedError(f"{type(self).__name__} must define LogLikelihood(data, hypo).")

    def Update(self, data: Data) -> float:
        """Multiply in the likelihood and normalise; return the total before normalising.

        Impossible data raise a ValueError, and leave the table as it was.
        """
        weights, total = self._updated(list(self._weights().values()), data)
        self._store(weights)
        return total

    def UpdateSet(self, dataset: Iterable[Data]) -> float:
        """`Update` with many observations; the total is that of all of them together."""
        weights, total = normalised(list(self._weights().values()))
        for data in dataset:
            weights, factor = self._updated(weights, data)
            product = total * factor
            is_plain = not isinstance(product, float) or SMALL < product < 1 / SMALL
            total = product if is_plain else from_log(log_of(total) + log_of(factor))
        self._store(weights)
        return total

    def _updated(self, weights: list[float], data: Data) -> tuple[list[float], float]:
        likelihood = self.Likelihood
        likes = [likelihood(data, hypo) for hypo in self.d]
        try:
            return normalised(weights, likes)
        except TypeError as error:
            raise PlainBayesError(
                f"Likelihood must return a number for every hypothesis ({error})."
            ) from error

    def LogUpdate(self, data: Data) -> None:
        """Add `LogLikelihood` to weights that are logs."""
        self._store([log + self.LogLikelihood(data, hypo) for hypo, log in self.d.items()])

    def LogUpdateSet(self, dataset: Iterable[Data]) -> None:
        """`LogUpdate` with many observations."""
        for data in dataset:
            self.LogUpdate(data)


class Joint(Pmf[tuple[Hashable, ...]]):
    """A Pmf whose values are tuples."""

    def Marginal(self, i: int, label: Label = None, *, name: Label = None) -> Pmf:
        """The distribution of coordinate `i`, not renormalised."""
        return Pmf._holding(
            added_up((value[i], weight) for value, weight in self.d.items()), label or name
        )

    def Conditional(
        self, i: int, j: int, val: Hashable, label: Label = None, *, name: Label = None
    ) -> Pmf:
        """The distribution of coordinate `i`, where coordinate `j` is exactly `val`."""
        weights = added_up((x[i], weight) for x, weight in self.d.items() if x[j] == val)
        if not weights:
            raise PlainBayesError(f"No value has {val!r} as coordinate {j}. Floats match exactly.")
        return Pmf(weights, label, name=name)

    def MaxLikeInterval(self, percentage: float = 90) -> list[tuple[Hashable, ...]]:
        """The heaviest values, in that order, that together hold `percentage` of the mass."""
        values = sorted(self.Render()[0], key=self.d.__getitem__)[::-1]
        return values[: by_rank(self.Probs(values)).quantile(as_fraction(percentage)) + 1]
