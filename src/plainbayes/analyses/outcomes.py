"""The kinds of outcome that arms are compared on, each a short model of the arms' totals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plainbayes.analyses.arguments import POSITIVE, checked
from plainbayes.data.groups import sums_by
from plainbayes.data.request import AMOUNT, COUNT, MEASUREMENT, OUTCOME, Request, Rule, Term
from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import Formula, listed, number, template, words
from plainbayes.distributions import (
    Beta,
    BetaBinomial,
    Binomial,
    Distribution,
    Flat,
    Gamma,
    NegativeBinomial,
    Poisson,
    StudentT,
)
from plainbayes.errors import PlainBayesError
from plainbayes.inference.answers.vectors import marginals_of
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model
from plainbayes.numerics import Array

Sums = dict[str, Array]
# A Beta or a Gamma, its two numbers, or text such as "2,2".
Prior = Distribution | Sequence[float] | str | None

ARMS_NAMED = 6
# With fewer degrees of freedom than this, a variance is too uncertain to rely on. So is a mean
# that is more skewed than a count of this many events.
_FEW_DEGREES = 10
# More rows than two months have days are taken for users.
_MANY_ROWS = 62
# A Normal's 99th percentile.
_BEYOND_CHANCE = 2.326


class Outcome:
    """A model of all the arms at once.

    Attributes
    ----------
    values
        The posterior of what is compared, as a batch with a member for each arm.
    totals, sizes
        Each arm's sum of outcomes, and the trials that it has had.
    is_rough
        Whether each arm's data are too few or too skewed for its interval to be relied on.
    """

    quantity: str
    unit = "trials"
    is_share = False
    # What an arm needs before it can be compared, in words.
    need = ""
    # The data that the summary shows beside each arm.
    shown: Sums
    assumed: str
    notes: Sequence[str] = ()
    posterior: Posterior
    values: Distribution
    totals: Array
    sizes: Array
    is_rough: Array

    def __init__(self, labels: list[str], sums: Sums, prior: Prior) -> None:
        raise NotImplementedError

    @staticmethod
    def request(labels: Sequence[str], outcome: str, size: str | None = None) -> Request:
        """The totals that it needs of these columns. Without `size`, a row is one trial."""
        raise NotImplementedError

    @staticmethod
    def has_enough(sums: Sums) -> Array:
        return np.full(len(sums["rows"]), True)

    def explain(self) -> Derivation:
        return self.posterior.explain()

    def mean_after(self, arm: int, more: float) -> Distribution:
        """The preposterior distribution: of the arm's posterior mean after `more` trials."""
        return self.smooth_mean_after(arm, more)

    def smooth_mean_after(self, arm: int, more: float) -> Distribution:
        """`mean_after`, as the posterior shrunk toward its mean: exact for measurements.

        The new trials would settle the share more / (size + more) of its variance.
        """
        value = self.values[arm]
        share = np.sqrt(more / (self.sizes[arm] + more))
        return value * share + (1 - share) * value.mean()


class Counts(Outcome):
    """Counts whose rows may vary more than their model allows, and then count for less.

    This is a quasi-likelihood. Where no row varies so, `posterior` is the `_plain` one.
    """

    _labels: list[str]
    _plain: Posterior
    _dispersion: Array

    @staticmethod
    def _squares(count: str, size: str | None) -> dict[str, Term]:
        """The sums that `_residuals` needs, of these roles."""
        terms: dict[str, Term] = {"count_squared": lambda c: c(count) * c(count)}
        if size is not None:
            terms["count_by_size"] = lambda c: c(count) * c(size)
            terms["size_squared"] = lambda c: c(size) * c(size)
        return terms

    def _residuals(self, sums: Sums) -> Array:
        """Σ(count − rate · size)², over each arm's rows."""
        rate, squares = self.totals / self.sizes, sums.get("size_squared", sums["rows"])
        products = sums.get("count_by_size", self.totals)
        return sums["count_squared"] - rate * (2 * products - rate * squares)

    def _overdispersion(self, sums: Sums, variance: Array) -> tuple[Array, Array]:
        """The variance of each arm's total over the model's, and its degrees of freedom.

        The first is the sandwich estimate: the residuals, times n / (n − 1).
        """
        n, variance = sums["rows"], np.maximum(variance, 1)
        ratio = self._residuals(sums) * n * (n > 1) / np.maximum(n - 1, 1) / variance
        excess = np.maximum(ratio - 1, 0)
        degrees = np.minimum(variance / (1 + excess), np.maximum(n - 1, 1))
        return 1 + excess * _student_factor(degrees), degrees

    def explain(self) -> Derivation:
        step = Step(
            "Rows that vary more than this model allows say less about the rate. So each arm's "
            "data are divided by its dispersion φ, the variance of its total over the model's. "
            "So is the default prior, which counts as data",
            for_arms("φ({}) = {}", self._labels, self._dispersion),
            for_arms("sd({}) = {}", self._labels, self.values.std()),
        )
        return self._plain.explain() + [step] * (self.posterior is not self._plain)


class YesNo(Counts):
    """Successes in trials: the Beta-Binomial model, or quasi-Binomial for users who differ."""

    quantity = "rate"
    is_share = True

    @staticmethod
    def request(labels: Sequence[str], outcome: str, size: str | None = None) -> Request:
        if size is None:
            return Request(labels, {"successes": (outcome, OUTCOME)})
        numbers = {"successes": (outcome, COUNT), "trials": (size, COUNT)}
        rule = Rule(lambda c: c("successes") <= c("trials"), "{successes} is more than {trials}")
        return Request(labels, numbers, [rule], Counts._squares("successes", "trials"))

    @staticmethod
    def counts(sums: Sums) -> tuple[Array, Array]:
        return sums["successes"], sums.get("trials", sums["rows"])

    def __init__(self, labels: list[str], sums: Sums, prior: Prior) -> None:
        self.totals, self.sizes = self.counts(sums)
        given = _parameters(Beta, prior)
        belief = Beta(*given or (1, 1))
        m = Model()
        m.rate = belief.each(labels)
        m.successes = Binomial(self.sizes, m.rate)
        self.posterior = self._plain = m.given(successes=self.totals)
        self._labels, self._dispersion = labels, np.ones(len(labels))
        self.is_rough = self._is_outweighed(sums) & (prior is None)
        if "size_squared" in sums:
            self._allow_for_users(sums, given)
        self.values = marginals_of(self.posterior["rate"])
        self.shown = {"successes": self.totals.astype(int), "trials": self.sizes.astype(int)}
        self.assumed = f"each rate is {belief!r}, independently."

    def _is_outweighed(self, sums: Sums) -> Array:
        """A uniform prior does not expect a rare outcome, and it takes several to outweigh it.

        An arm with few trials cannot show that the outcome is rare, but its rivals can.
        """
        own = np.array([self.totals, self.sizes - self.totals]) + 1
        pooled = np.array([over_segment(sums, x) for x in own])
        is_rare = (10 * own < self.sizes) | (10 * pooled < pooled.sum(0))
        return ((own <= 5) & is_rare).any(0)

    def _allow_for_users(self, sums: Sums, given: tuple[float, float] | None) -> None:
        """Widen the arms whose rows have rates of their own, by Tarone's test of that.

        A few rows may be days or sites that the arms share, whose differences would cancel.
        """
        rows, pairs = sums["rows"], sums["size_squared"] - self.sizes
        with np.errstate(all="ignore"):
            variance = self.totals * (1 - self.totals / self.sizes)
            excess = (self._residuals(sums) / variance - 1) * self.sizes
            dispersion, degrees = self._overdispersion(sums, variance)
        can_tell = (pairs > 0) & (variance > 0) & (rows > _FEW_DEGREES)
        # The arms of a segment are tested together, since they have the same kind of rows.
        excess, pairs = (over_segment(sums, np.where(can_tell, x, 0)) for x in (excess, pairs))
        differ = can_tell & (excess > _BEYOND_CHANCE * np.sqrt(2 * pairs))
        is_wider = differ & (rows > _MANY_ROWS)
        ways = {
            "They are taken as users, which widens the intervals. If they are days or sites that "
            "the arms share, add them up first, or give --by.": is_wider,
            "That does no harm if they are days or sites that the arms share. If they are users, "
            "the intervals are too narrow: give --events and --exposure.": differ & ~is_wider,
        }
        self.notes = [
            f"The rows of {first_of(np.compress(arms, self._labels).tolist())} differ in their "
            f"rates by more than chance. {way}"
            for way, arms in ways.items()
            if arms.any()
        ]
        if is_wider.any():
            self._dispersion = scale = np.where(is_wider, dispersion, 1)
            self.is_rough |= is_wider & (degrees < _FEW_DEGREES)
            alpha, beta = given or (1 / scale, 1 / scale)
            m = Model()
            rate = Beta(alpha + self.totals / scale, beta + (self.sizes - self.totals) / scale)
            m.rate = rate.each(self._labels)
            self.posterior = m.given()

    def mean_after(self, arm: int, more: float) -> Distribution:
        now, more = self.values[arm], np.ceil(more / self._dispersion[arm])
        successes = BetaBinomial(more, now.alpha, now.beta)
        return (successes + now.alpha) / (now.alpha + now.beta + more)


class Events(Counts):
    """Counts of events over some exposure: a quasi-Poisson model, with each arm's dispersion."""

    quantity = "rate"
    unit = "units of exposure"
    need = "an exposure above 0"

    @staticmethod
    def request(labels: Sequence[str], outcome: str, size: str | None = None) -> Request:
        terms = Counts._squares("events", None if size is None else "exposure")
        if size is None:
            return Request(labels, {"events": (outcome, COUNT)}, terms=terms)
        rule = Rule(
            lambda c: (c("exposure") > 0) | (c("events") == 0),
            "{events} is above 0 with no {exposure}",
        )
        numbers = {"events": (outcome, COUNT), "exposure": (size, AMOUNT)}
        return Request(labels, numbers, [rule], terms)

    @staticmethod
    def has_enough(sums: Sums) -> Array:
        return sums.get("exposure", sums["rows"]) > 0

    def __init__(self, labels: list[str], sums: Sums, prior: Prior) -> None:
        self.totals, self.sizes = sums["events"], sums.get("exposure", sums["rows"])
        given = _parameters(Gamma, prior)
        belief = Gamma(given[0], rate=given[1]) if given else Flat(0)
        m = Model()
        m.rate = belief.each(labels)
        m.events = Poisson(m.rate * self.sizes)
        self.posterior = self._plain = m.given(events=self.totals)
        self._labels, (self._dispersion, degrees) = labels, self._overdispersion(sums, self.totals)
        if (is_wider := self._dispersion > 1).any():
            # The flat prior counts as one event, so it is scaled as the events are.
            shape, rate = given or (1 / self._dispersion, 0)
            shape += self.totals / self._dispersion
            m = Model()
            m.rate = Gamma(shape, rate=rate + self.sizes / self._dispersion).each(labels)
            self.posterior = m.given()
        self.is_rough = np.where(is_wider, degrees, self.totals + 1) < _FEW_DEGREES
        self.values = marginals_of(self.posterior["rate"])
        self.shown = {"events": self.totals.astype(int), "exposure": self.sizes}
        self.assumed = (
            f"each rate is {repr(belief) if given else 'flat from 0 up'}, independently. An arm's "
            "counts are Poisson, unless its rows vary more than that: then its posterior is "
            "widened to match (quasi-Poisson)."
        )

    def mean_after(self, arm: int, more: float) -> Distribution:
        now, exposure = self.values[arm], more / self._dispersion[arm]
        events = NegativeBinomial(mean=now.mean() * exposure, shape=now.alpha)
        return (events + now.alpha) / (now.rate + exposure)


class Measurements(Outcome):
    """Numbers that scatter about each arm's mean: the Behrens-Fisher model."""

    quantity = "mean"
    unit = "measurements"
    need = "at least 3 measurements, not all the same"
    assumed = (
        "each mean is flat, and so is the log of each arm's spread, which favours no units and no "
        "origin. The measurements are Normal."
    )

    @staticmethod
    def request(labels: Sequence[str], outcome: str, size: str | None = None) -> Request:
        return Request(labels, {"value": (outcome, MEASUREMENT)}, spread=["value"])

    @staticmethod
    def has_enough(sums: Sums) -> Array:
        return (sums["rows"] >= 2 + sums["means"].shape[1]) & (sums["products"][:, 0, 0] > 0)

    def __init__(self, labels: list[str], sums: Sums, prior: Prior) -> None:
        if prior is not None:
            raise PlainBayesError(
                "Measurements take no prior here. For one, state a model of your own."
            )
        self.sizes, self.shown = sums["rows"], {"rows": sums["rows"].astype(int)}
        average, error, degrees = self._averages(sums)
        m = Model()
        m.mean = Flat().each(labels)
        # With the spread integrated out, the average misses the mean by a Student t.
        m.average = StudentT(degrees, m.mean, error)
        self.posterior = m.given(average=average)
        self.values, self.totals = marginals_of(self.posterior["mean"]), self.sizes * average
        self.is_rough = _FEW_DEGREES * sums["skew"] ** 2 > 1

    def _averages(self, sums: Sums) -> tuple[Array, Array, Array]:
        """Each arm's average, its standard error, and the degrees of freedom of that."""
        n = sums["rows"]
        return sums["means"][:, 0], np.sqrt(sums["products"][:, 0, 0] / (n - 1) / n), n - 1


class Revenue(Outcome):
    """What each visitor spent: a hurdle model, the chance of buying times the mean order.

    The mean order is a Gamma with the average and the standard error of the arm's own orders,
    much as the Bayesian bootstrap would give, so that no shape is assumed for them. Since only
    those two moments are known, the product is taken as a Gamma with its own two.
    """

    quantity = "revenue per visitor"
    unit = "visitors"
    # A few skewed orders seldom include a large one, and so understate their spread. They get the
    # squared deviation, in squared averages, of one order that is yet to be seen.
    _UNSEEN = 3

    @staticmethod
    def request(labels: Sequence[str], outcome: str, size: str | None = None) -> Request:
        terms: dict[str, Term] = {
            "buyers": lambda c: c("spent") > 0,
            "spent_squared": lambda c: c("spent") * c("spent"),
        }
        return Request(labels, {"spent": (outcome, AMOUNT)}, terms=terms)

    def __init__(self, labels: list[str], sums: Sums, prior: Prior) -> None:
        self.totals, self.sizes, buyers = sums["spent"], sums["rows"], sums["buyers"]
        if not buyers.any():
            raise PlainBayesError("No visitor spent anything, so there is no revenue to compare.")
        average, shape, degrees = self._mean_orders(sums)
        belief = Beta(*_parameters(Beta, prior) or (1, 1))
        m = Model()
        m.buys = belief.each(labels)
        m.buyers = Binomial(self.sizes, m.buys)
        m.order = Gamma(shape, rate=shape / average).each(labels)
        self.posterior = m.given(buyers=buyers)
        buys = marginals_of(self.posterior["buys"])
        # The squared coefficients of variation of the chance, and of the product.
        of_buys = buys.var() / buys.mean() ** 2
        of_both = of_buys + (1 + of_buys) / shape
        self.values = Gamma(1 / of_both, rate=1 / (of_both * buys.mean() * average))
        self.shown = {"buyers": buyers.astype(int), "visitors": self.sizes.astype(int)}
        self.is_rough = degrees < _FEW_DEGREES
        self._labels, self._average, self._error = labels, average, average / np.sqrt(shape)
        self.assumed = (
            f"each chance of buying is {belief!r}. Each mean order is known only from that arm's "
            "own orders, by their average and spread."
        ) + " An arm with no order takes the average of the other arms." * (not buyers.all())

    def _mean_orders(self, sums: Sums) -> tuple[Array, Array, Array]:
        """Each arm's average order, its square over its variance, and the degrees of freedom."""
        spent, buyers = sums["spent"], sums["buyers"]
        # An arm with no order borrows within its segment, which may have its own prices.
        takings, orders = over_segment(sums, spent), over_segment(sums, buyers)
        average = np.full(len(spent), spent.sum() / buyers.sum())
        np.divide(takings, orders, out=average, where=orders > 0)
        np.divide(spent, buyers, out=average, where=buyers > 0)
        squares = np.maximum(sums["spent_squared"] / average**2 - buyers, 0)
        effective = np.maximum(buyers**2 / (squares + self._UNSEEN), 1)
        degrees = np.clip(buyers, 1, effective)
        return average, effective / _student_factor(degrees), degrees

    def explain(self) -> Derivation:
        step = Step(
            "Revenue per visitor is the chance of buying times the mean order, and is taken as a "
            "Gamma with that product's mean and sd. The mean order has the average of the arm's "
            "orders, and an sd from their spread",
            for_arms("average({}) = {}", self._labels, self._average),
            for_arms("sd({}) = {}", self._labels, self._error),
        )
        return self.posterior.explain() + [step]  # noqa: RUF005


def over_segment(sums: Sums, values: Array) -> Array:
    """For each arm, the sum of the values of all the arms of its segment."""
    segment = sums.get("segment", np.zeros(len(values), int))
    return sums_by(segment, values)[segment]


def _student_factor(degrees: Array) -> Array:
    """The allowance for an estimated variance, which makes a 95% interval about a Student t's.

    Skewed data have few degrees however many rows they have, as a few rows make up the total.
    """
    return (degrees + 4) / degrees


def _parameters(family: type[Beta | Gamma], prior: Prior) -> tuple[float, float] | None:
    """The two numbers of a prior, if one is given: for a Gamma, its shape and rate."""
    if prior is None:
        return None
    if isinstance(prior, family) and not prior.shape:
        return float(prior.alpha), float(prior.beta if isinstance(prior, Beta) else prior.rate)
    parts = prior.split(",") if isinstance(prior, str) else prior
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise PlainBayesError(
            f"The prior must be the two numbers of a {family.__name__}, such as 2,2, not {prior!r}."
        )
    first, second = (checked(part, "Each number of the prior", POSITIVE) for part in parts)
    return first, second


def first_of(labels: list[str]) -> str:
    """The first of some arms, and how many more there are."""
    return repr(labels[0]) + f" and {len(labels) - 1:,} more" * (len(labels) > 1)


def for_arms(pattern: str, labels: list[str], values: Array) -> Formula:
    """A formula for each of the first few arms, from its label and its value."""
    named = zip(labels[:ARMS_NAMED], values, strict=False)
    return listed(template(pattern, None, words(arm), number(x, 4)) for arm, x in named)
