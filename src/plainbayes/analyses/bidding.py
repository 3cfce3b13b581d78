"""What should I bid, given past rounds?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

import numpy as np

from plainbayes import limits
from plainbayes.analyses.arguments import checked
from plainbayes.analyses.result import Facts, Result, Rows
from plainbayes.data.request import AMOUNT, Data, GroupLimit, Options, Request
from plainbayes.data.totals import read_totals
from plainbayes.decisions import Between, Decision, decide
from plainbayes.display import plots
from plainbayes.display.derivation import Derivation, Step
from plainbayes.display.formulas import number, symbol, template
from plainbayes.display.text import last_place, rounded
from plainbayes.distributions import Kde, Normal
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model
from plainbayes.numerics import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A guess is far from a past price at this many standard deviations of the gap to expect.
_FAR = 2


def bid(
    data: Data,
    *,
    guess: float,
    price: str,
    bid: str,
    rival_price: str | None = None,
    rival_bid: str | None = None,
    bonus_within: float = 250.0,
    interval: float = 0.9,
    **reading: Unpack[Options],
) -> Bid:
    """The bid with the highest expected gain, when the closer bid that is not over wins.

    You and a rival each bid on a prize of your own. The winner gains their prize's price.

    Parameters
    ----------
    data
        A dataframe or a path, with one past round in each row.
    guess
        Your guess of the price. It is taken to miss as the past bids did.
    price, bid
        The columns of past prices and bids in your seat.
    rival_price, rival_bid
        Those in the rival's seat. By default, the rival plays as your seat did.
    bonus_within
        A winning bid this near the price gains it twice.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> bid("rounds.csv", guess=20000, price="price1", bid="bid1").best_bid  # doctest: +SKIP
    """
    guess = checked(guess, "The guess", AMOUNT)
    bonus_within = checked(bonus_within, "The distance that earns the bonus", AMOUNT)
    if (rival_price is None) != (rival_bid is None):
        raise PlainBayesError("Name both the rival's price and the rival's bid, or neither.")
    columns = {"price": price, "bid": bid, "their_price": rival_price, "their_bid": rival_bid}
    past, notes = _rounds(data, {k: v for k, v in columns.items() if v is not None}, reading)
    misses = past["price"] - past["bid"]
    rival_misses = np.sort(past["their_price"] - past["their_bid"] if rival_bid else misses)
    # Misses that are all 0.10 still differ by the rounding of the subtraction.
    if min(np.ptp(past["price"]), np.ptp(misses)) <= 1e-12 * past["price"].max():
        raise PlainBayesError(
            "The past prices, and the amounts by which the bids missed, must both vary. "
            "Give more rounds, and check the columns."
        )

    m = Model()
    m.price = prior = Kde(past["price"])
    m.guess = Normal(m.price, misses.std())
    posterior = m.given(guess=guess)

    if np.abs(past["price"] - guess).min() > _FAR * np.hypot(prior.bandwidth, misses.std()):
        notes += (
            f"The guess of {guess:,.15g} is far from every past price, which run from "
            f"{past['price'].min():,.15g} to {past['price'].max():,.15g}, so the answer depends on "
            "the tails of the prior and of the error. Check the guess and its units.",
        )

    overbids = int(np.sum(rival_misses < 0))
    jumps = np.unique([0, bonus_within, *rival_misses[overbids:]])

    def gain(bid: float, prices: Array) -> Array:
        miss = prices - bid
        beaten = overbids + len(rival_misses) - np.searchsorted(rival_misses, miss, side="right")
        prizes = (miss >= 0) * (1 + (miss <= bonus_within))
        return prizes * prices * beaten / len(rival_misses)

    bids = Between(0, posterior["price"].quantile(0.999))
    decision = decide(posterior["price"], bids, gain, breaks=lambda bid: bid + jumps)
    assumed = (
        f"the price is like the {len(misses):,} past ones (a kernel density), and the guess misses "
        f"it by a Normal error with sd {rounded(misses.std())}, as the past bids did."
    )
    rules = _rules(bonus_within, overbids, len(rival_misses))
    return Bid(posterior, prior, decision, rules, assumed, interval, notes)


def _rounds(
    data: Data, columns: dict[str, str], reading: Options
) -> tuple[dict[str, Array], tuple[str, ...]]:
    """The rounds themselves, since a kernel density has no shorter summary."""
    numbers = {role: (name, AMOUNT) for role, name in columns.items()}
    refusal = f"bid takes at most {limits.MAX_ROUNDS:,} rounds. Give the latest ones."
    # With room for flawed rows, which may yet be skipped.
    limit = GroupLimit(10 * limits.MAX_ROUNDS, refusal)
    totals = read_totals(data, Request([], numbers, limit=limit), **reading)
    sizes = totals.sums["rows"].astype(int)
    if sizes.sum() > limits.MAX_ROUNDS:
        raise LimitError(refusal)
    rounds = np.repeat(np.array(totals.labels, float), sizes, axis=0)
    return dict(zip(columns, rounds.T, strict=True)), totals.notes


def _rules(bonus_within: float, overbids: int, rounds: int) -> Step:
    price, miss = symbol("price"), symbol("price") - symbol("bid")
    win = template("win({})", None, miss)
    return Step(
        f"A bid that is not over wins if the rival overbids, as in {overbids:,} of {rounds:,} past "
        "rounds, or misses by more. D is the rival's miss, price minus bid, in one of those rounds",
        template("win(d) = P(D < 0) + P(D > d)", None),
        template("gain = 0 when {} < 0", None, miss),
        template("gain = {} when 0 ≤ {} ≤ {}", None, 2 * price * win, miss, number(bonus_within)),
        template("gain = {} otherwise", None, price * win),
    )


class Bid(Result):
    """The row "price"; `best_bid` and its expected `best_gain`; and the whole `decision`."""

    command = "bid"
    question = "What should I bid, given past rounds?"

    def __init__(
        self,
        posterior: Posterior,
        prior: Kde,
        decision: Decision,
        rules: Step,
        assumed: str,
        interval: float,
        notes: tuple[str, ...],
    ) -> None:
        super().__init__(posterior, assumed, interval, notes)
        self._prior, self._rules, self.decision = prior, rules, decision
        self.best_bid, self.best_gain = decision.best, decision.gain

    @property
    def answer(self) -> str:
        table = self.summary()
        place = min(last_place(table["price"]["sd"], 3), 0)
        return (
            f"Bid {rounded(self.best_bid, place)}, for an expected gain of "
            f"{rounded(self.best_gain, place)}. The price is about "
            f"{table.shown('price', 'median')}, {self._likely('price')}."
        )

    def explain(self) -> Derivation:
        return self.posterior.explain() + [self._rules] + self.decision.explain()  # noqa: RUF005

    def _rows(self) -> Rows:
        return self._describe(["price"], self.posterior["price"])

    def _facts(self) -> Facts:
        return {"best_bid": self.best_bid, "best_gain": self.best_gain}

    def _draw(self) -> Axes:
        left, right = plots.panels(2)
        self.posterior["price"].plot(
            left, prior=self._prior, interval=self.interval, xlabel="price"
        )
        return plots.finish(self.decision.plot(right), "bid")
