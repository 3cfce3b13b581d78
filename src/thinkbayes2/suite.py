"""Tables of hypotheses, and of tuples."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from plainbayes import PlainBayesError
from thinkbayes2.cdf import as_fraction
from thinkbayes2.normalising import Weights, normalised
from thinkbayes2.pmf import Pmf
from thinkbayes2.table import added_up, by_rank
from thinkbayes2.weights import SMALL, from_log, log_of


class Suite(Pmf):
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

    def Likelihood(self, data: Any, hypo: Any) -> Any:
        """The probability of the data under one hypothesis."""
        raise NotImplementedError(f"{type(self).__name__} must define Likelihood(data, hypo).")

    def LogLikelihood(self, data: Any, hypo: Any) -> Any:
        """The log of that probability."""
        raise NotImplementedError(f"{type(self).__name__} must define LogLikelihood(data, hypo).")

    def Update(self, data: Any) -> Any:
        """Multiply in the likelihood and normalise; return the total before normalising.

        Impossible data raise a ValueError, and leave the table as it was.
        """
        weights, total = self._updated(self._current(), data)
        self._store(weights)
        return total

    def UpdateSet(self, dataset: Iterable[Any]) -> Any:
        """`Update` with many observations; the total is that of all of them together."""
        weights, total = normalised(self._current())
        for data in dataset:
            weights, factor = self._updated(weights, data)
            product = total * factor
            is_plain = SMALL < product < 1 / SMALL or not isinstance(product, float)
            total = product if is_plain else from_log(log_of(total) + log_of(factor))
        self._store(weights)
        return total

    def _updated(self, weights: Weights, data: Any) -> tuple[Weights, Any]:
        likelihood = self.Likelihood
        likes = [likelihood(data, hypo) for hypo in self._dict or self._d]
        try:
            return normalised(weights, likes)
        except TypeError as error:
            raise PlainBayesError(
                f"Likelihood must return a number for every hypothesis ({error})."
            ) from error

    def LogUpdate(self, data: Any) -> None:
        """Add `LogLikelihood` to weights that are logs."""
        self._store([log + self.LogLikelihood(data, hypo) for hypo, log in self._d.items()])

    def LogUpdateSet(self, dataset: Iterable[Any]) -> None:
        """`LogUpdate` with many observations."""
        for data in dataset:
            self.LogUpdate(data)


class Joint(Pmf):
    """A Pmf whose values are tuples."""

    def Marginal(self, i: int, label: Any = None, *, name: Any = None) -> Pmf:
        """The distribution of coordinate `i`, not renormalised."""
        return Pmf._holding(
            added_up((value[i], weight) for value, weight in self._d.items()), label or name
        )

    def Conditional(self, i: int, j: int, val: Any, label: Any = None, *, name: Any = None) -> Pmf:
        """The distribution of coordinate `i`, where coordinate `j` is exactly `val`."""
        weights = added_up((x[i], weight) for x, weight in self._d.items() if x[j] == val)
        if not weights:
            raise PlainBayesError(f"No value has {val!r} as coordinate {j}. Floats match exactly.")
        return Pmf(weights, label, name=name)

    def MaxLikeInterval(self, percentage: float = 90) -> list[Any]:
        """The heaviest values, in that order, that together hold `percentage` of the mass."""
        values = sorted(self.Render()[0], key=self._d.__getitem__)[::-1]
        return values[: by_rank(self.Probs(values)).quantile(as_fraction(percentage)) + 1]
