"""The kinds of outcome that arms are compared on, each a short model of the arms' totals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plainbayes.analyses.arguments import POSITIVE, checked
from plainbayes.data.request import AMOUNT, COUNT, MEASUREMENT, OUTCOME, Request, Rule
from plainbayes.display.text import rounded
from plainbayes.distributions import (
    Beta,
    BetaBinomial,
    Binomial,
    Flat,
    Gamma,
    NegativeBinomial,
    Poisson,
    StudentT,
)
from plainbayes.errors import PlainBayesError
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.model import Model
from plainbayes.numerics import Array

Sums = dict[str, Array]


class Outcome:
    """A model of all the arms at once.

    Attributes
    ----------
    values
        The posterior of what is compared, as a batch with a member for each arm.
    sizes
        The trials that each arm has had.
    """

    quantity: str
    unit = "trials"
    # What an arm needs before it can be compared, in words.
    need = ""
    # The data that the summary shows beside each arm.
    shown: Sums
    assumed: str
    posterior: Any
    values: Any
    sizes: Array

    def __init__(self, labels: list[str], sums: Sums, prior: Any) -> None:
        raise NotImplementedError

    @staticmethod
    def has_enough(sums: Sums) -> Any:
        return sums["rows"] > 0

    def mean_after(self, arm: int, more: float) -> Any:
        """The distribution of what the arm's posterior mean will be after `more` trials."""
        return self.smooth_mean_after(arm, more)

    def smooth_mean_after(self, arm: int, more: float) -> Any:
        """`mean_after`, as the posterior shrunk toward its mean: exact for measurements.

        The new trials would settle the share more / (size + more) of its variance.
        """
        value = self.values[arm]
        share = np.sqrt(more / (self.sizes[arm] + more))
        return value * share + (1 - share) * value.mean()


class YesNo(Outcome):
    """Successes in trials."""

    quantity = "rate"

    @staticmethod
    def request(labels: Sequence[str], successes: str, trials: str | None) -> Request:
        if trials is None:
            return Request(labels, {"successes": (successes, OUTCOME)})
        numbers = {"successes": (successes, COUNT), "trials": (trials, COUNT)}
        rule = Rule(lambda c: c("successes") <= c("trials"), "{successes} is more than {trials}")
        return Request(labels, numbers, [rule])

    @staticmethod
    def counts(sums: Sums) -> tuple[Array, Array]:
        return sums["successes"], sums.get("trials", sums["rows"])

    def __init__(self, labels: list[str], sums: Sums, prior: Any) -> None:
        successes, self.sizes = self.counts(sums)
        prior = _as_prior(Beta, (1, 1) if prior is None else prior)
        m = Model()
        m.rate = prior.each(labels)
        m.successes = Binomial(self.sizes, m.rate)
        self.posterior = m.given(successes=successes)
        self.values = marginals_of(self.posterior["rate"])
        self.shown = {"successes": successes.astype(int), "trials": self.sizes.astype(int)}
        self.assumed = f"each rate is {prior!r}, independently."

    def mean_after(self, arm: int, more: float) -> Any:
        now = self.values[arm]
        successes = BetaBinomial(more, now.alpha, now.beta)
        return (successes + now.alpha) / (now.alpha + now.beta + more)


class Events(Outcome):
    """Counts of events, over some exposure."""

    quantity = "rate"
    unit = "units of exposure"
    need = "an exposure above 0"

    @staticmethod
    def request(labels: Sequence[str], events: str, exposure: str | None) -> Request:
        if exposure is None:
            return Request(labels, {"events": (events, COUNT)})
        rule = Rule(
            lambda c: (c("exposure") > 0) | (c("events") == 0),
            "{events} is above 0 with no {exposure}",
        )
        return Request(labels, {"events": (events, COUNT), "exposure": (exposure, AMOUNT)}, [rule])

    @staticmethod
    def has_enough(sums: Sums) -> Any:
        return sums.get("exposure", sums["rows"]) > 0

    def __init__(self, labels: list[str], sums: Sums, prior: Any) -> None:
        self.sizes = sums.get("exposure", sums["rows"])
        belief = Flat(0) if prior is None else _as_prior(Gamma, prior)
        m = Model()
        m.rate = belief.each(labels)
        m.events = Poisson(m.rate * self.sizes)
        self.posterior = m.given(events=sums["events"])
        self.values = marginals_of(self.posterior["rate"])
        self.shown = {"events": sums["events"].astype(int), "exposure": self.sizes}
        words = "flat from 0 up" if prior is None else repr(belief)
        self.assumed = f"each rate is {words}, independently, and the counts are Poisson."

    def mean_after(self, arm: int, more: float) -> Any:
        now = self.values[arm]
        events = NegativeBinomial(mean=now.mean() * more, shape=now.alpha)
        return (events + now.alpha) / (now.rate + more)


class Measurements(Outcome):
    """Numbers that scatter about each arm's mean."""

    quantity = "mean"
    unit = "measurements"
    need = "at least 3 measurements, not all the same"
    assumed = (
        "each mean is flat, and so is the log of each arm's spread, which favours no units and no "
        "origin. The measurements are Normal."
    )

    @staticmethod
    def request(labels: Sequence[str], values: str) -> Request:
        return Request(labels, {"value": (values, MEASUREMENT)}, spread="value")

    @staticmethod
    def has_enough(sums: Sums) -> Any:
        return (sums["rows"] >= 3) & (sums["squares"] > 0)

    def __init__(self, labels: list[str], sums: Sums, prior: Any) -> None:
        _refuse_prior(prior)
        n = self.sizes = sums["rows"]
        m = Model()
        m.mean = Flat().each(labels)
        # With the spread integrated out, the average misses the mean by a Student t.
        m.average = StudentT(n - 1, m.mean, np.sqrt(sums["squares"] / (n - 1) / n))
        self.posterior = m.given(average=sums["mean"])
        self.values = marginals_of(self.posterior["mean"])
        self.shown = {"rows": n.astype(int)}


class Revenue(Outcome):
    """What each visitor spent, which for most is nothing."""

    quantity = "revenue a visitor"
    unit = "visitors"
    # The prior on an arm's orders weighs as much as this many orders.
    _ORDERS = 3

    @staticmethod
    def request(labels: Sequence[str], revenue: str) -> Request:
        tallies = {"buyers": lambda c: c("spent") > 0}
        return Request(labels, {"spent": (revenue, AMOUNT)}, tallies=tallies, spread="spent")

    def __init__(self, labels: list[str], sums: Sums, prior: Any) -> None:
        self.sizes, buyers, spent = sums["rows"], sums["buyers"], sums["spent"]
        if not buyers.any():
            raise PlainBayesError("No visitor spent anything, so there is no revenue to compare.")
        overall, shape = spent.sum() / buyers.sum(), self._shape_of_orders(sums)
        # Each segment has its own typical order, since it may have its own prices or currency.
        segment = sums["segment"]
        takings, orders = (np.bincount(segment, x)[segment] for x in (spent, buyers))
        typical = np.divide(takings, orders, out=np.full(len(labels), overall), where=orders > 0)
        prior = _as_prior(Beta, (1, 1) if prior is None else prior)
        bought = [label for label, count in zip(labels, buyers, strict=True) if count]
        m = Model()
        m.buys = prior.each(labels)
        m.buyers = Binomial(self.sizes, m.buys)
        # The reciprocal of the mean order, whose prior makes that mean the typical one.
        m.thrift = Gamma(self._ORDERS + 1, rate=self._ORDERS * typical).each(labels)
        some = buyers > 0
        m.spent = Gamma((shape * buyers)[some], rate=shape[some] * m.thrift[bought])
        self.posterior = m.given(buyers=buyers, spent=spent[some])
        self.values = marginals_of(self.posterior["buys"]) / marginals_of(self.posterior["thrift"])
        self.shown = {"buyers": buyers.astype(int), "visitors": self.sizes.astype(int)}
        centre = "that of its segment" if segment.any() else f"the overall {rounded(overall)}"
        self.assumed = (
            f"each chance of buying is {prior!r}, and each mean order is near "
            f"{centre}, with the weight of {self._ORDERS} orders. Orders are Gamma, "
            "with a shape that matches their spread in that arm."
        )

    def _shape_of_orders(self, sums: Sums) -> Array:
        """mean² / variance of the orders, drawn toward an exponential's 1 where they are few."""
        buyers, spent = np.maximum(sums["buyers"], 1), sums["spent"]
        about_zero = sums["squares"] + spent**2 / sums["rows"]
        scatter = np.divide(about_zero * buyers**2, spent**2, out=buyers.copy(), where=spent > 0)
        return (buyers - 1 + self._ORDERS) / (np.maximum(scatter - buyers, 0) + self._ORDERS)


def _as_prior(family: Any, prior: Any) -> Any:
    """A member of `family`, from itself, a pair of numbers or text such as "2,2"."""
    if isinstance(prior, family) and not prior.shape:
        return prior
    parts = prior.split(",") if isinstance(prior, str) else prior
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise PlainBayesError(
            f"The prior must be the two numbers of a {family.__name__}, such as 2,2, not {prior!r}."
        )
    first, second = (checked(part, "Each number of the prior", POSITIVE) for part in parts)
    return Gamma(first, rate=second) if family is Gamma else Beta.unchecked(first, second)


def _refuse_prior(prior: Any) -> None:
    if prior is not None:
        raise PlainBayesError(
            "Measurements take no prior here. For one, state a model of your own."
        )
