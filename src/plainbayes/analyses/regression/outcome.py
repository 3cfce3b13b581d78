"""The left side of a formula: the outcome, with any trials or censoring, checked for its family."""

from __future__ import annotations

import numpy as np
from formulae import expr
from formulae.token import Token

from plainbayes.analyses.regression.families import COUNTS, FAMILIES
from plainbayes.analyses.regression.formula import readings_of
from plainbayes.analyses.regression.traced import Traced, call
from plainbayes.analyses.regression.variables import (
    Node,
    Variable,
    are_numbers,
    callee_of,
    listing,
    text_of,
)
from plainbayes.data.columns import Columns, Reading
from plainbayes.data.request import option
from plainbayes.errors import PlainBayesError
from plainbayes.inference.evidence import Censored
from plainbayes.numerics import Array

_WITH_TRIALS = ("p", "prop", "proportion", "cbind")
_MOST_CATEGORIES = 30


class Outcome:
    """`y`, `y["yes"]`, `p(successes, trials)`, `cbind(wins, losses)` or `censored(time, event)`.

    Attributes
    ----------
    categories
        In order, for an outcome that has them. `read` finds them.
    """

    def __init__(self, node: Node, family: str) -> None:
        if family not in FAMILIES:
            raise PlainBayesError(
                f"There is no family {family!r}. The families are {', '.join(FAMILIES)}."
            )
        callee, self.trials, self.event = callee_of(node), None, None
        self.categories: list[str] = []
        if callee in (*_WITH_TRIALS, "censored"):
            if len(node.args) != 2:
                raise PlainBayesError(
                    f"Write {text_of(node)} as p(successes, trials) or censored(time, event)."
                )
            node, second = node.args
            if callee == "censored":
                self.event = Variable(second, "flags")
            else:
                both = expr.Binary(node, Token("PLUS", "+"), second)
                self.trials = Variable(both if callee == "cbind" else second, "numbers")
        elif isinstance(node, expr.Variable) and node.level:
            node = expr.Binary(expr.Variable(node.name), Token("EQUAL_EQUAL", "=="), node.level)
        if self.trials and family != "binomial":
            raise PlainBayesError(f"Successes out of trials need {option('family', 'binomial')}.")
        if self.event and family in ("bernoulli", "binomial", "ordinal"):
            raise PlainBayesError(f"A {family} outcome cannot be censored. Try the weibull family.")
        self.kind = "bernoulli" if family == "binomial" and not self.trials else family
        self.family = FAMILIES[self.kind]
        self.variable = Variable(node, "flags" if family == "bernoulli" else "either")
        if not self.variable.columns:
            raise PlainBayesError(f"The outcome, {self.variable.name}, names no column.")

    @property
    def readings(self) -> dict[str, Reading]:
        return readings_of(filter(None, [self.variable, self.trials, self.event]))

    @property
    def scores(self) -> Array:
        """What the categories of an ordinal outcome count as: their numbers, or else 0, 1, 2…"""
        if are_numbers(self.categories):
            return np.array(self.categories, float)
        return np.arange(len(self.categories), dtype=float)

    @property
    def is_chance(self) -> bool:
        return self.kind in ("bernoulli", "binomial")

    @property
    def quantity(self) -> str:
        """The mean outcome, in words."""
        name, categories = self.variable.name, self.categories
        if self.kind == "ordinal" and not are_numbers(categories):
            return (
                f"{name} (from 0 for {categories[0]} to {len(categories) - 1} for {categories[-1]})"
            )
        if self.is_chance:
            return (
                f"the chance that {name} is {categories[1]}"
                if categories
                else f"the chance of {name}"
            )
        return name

    def read(self, data: Columns) -> Traced:
        """The numbers that the family's likelihood takes."""
        y, variable = self.variable.traced(data), self.variable
        if self.kind == "ordinal" or (self.kind == "bernoulli" and y.value.dtype.kind == "U"):
            return self._codes(data)
        if y.value.dtype.kind == "U":
            raise PlainBayesError(
                f"{variable.name!r} holds text ({listing(variable.levels(data), 4)}), and a "
                f"{self.kind} outcome is a number. For two labels use "
                f"{option('family', 'bernoulli')}, and for ratings the ordinal family."
            )
        if y.value.ndim != 1:
            raise PlainBayesError(f"A {self.kind} outcome is one number, unlike {variable.name}.")
        if self.kind == "bernoulli":
            advice = "For successes out of trials, write p(successes, trials)."
            variable.require((y.value == 0) | (y.value == 1), data, "1 or 0", advice)
        elif limits := self.family.range:
            meaning = f"{limits.meaning} for the {self.kind} family"
            variable.require(limits.holds(y.value), data, meaning, limits.advice)
        if self.trials:
            is_within = y.value <= self.tries(data)[0].value
            variable.require(is_within, data, f"at most {self.trials.name}")
        return y

    def tries(self, data: Columns) -> list[Traced]:
        """The trials of these rows, if the likelihood takes any."""
        if not self.trials:
            return []
        self.trials.require(COUNTS.holds(self.trials.values(data)), data, COUNTS.meaning)
        return [self.trials.traced(data)]

    def is_seen(self, data: Columns) -> Array:
        """Where the outcome was seen, and is not only known to be more than its value."""
        if not self.event:
            return np.ones(len(data.rows), bool)
        events = self.event.values(data)
        advice = "It says whether the time was seen. A condition will do, as in status == 'died'."
        is_flag = np.isin(events, (0, 1)) if events.dtype.kind != "U" else events == ""
        self.event.require(is_flag, data, "yes or no, true or false, 1 or 0", advice)
        return events == 1

    def as_evidence(self, y: Traced, data: Columns) -> Traced:
        if self.event and not self.is_seen(data).all():
            return call(Censored, y, right=self.event.traced(data).combined("==", 0))
        return y

    def _codes(self, data: Columns) -> Traced:
        variable, labels = self.variable, self.variable.as_factor()
        name, self.categories = variable.name, labels.levels(data)
        most = 2 if self.kind == "bernoulli" else _MOST_CATEGORIES
        if not 2 <= len(self.categories) <= most:
            way_out = f"Name the one that counts, as in {name}[{self.categories[0]!r}]."
            raise PlainBayesError(
                f"{name!r} has {len(self.categories):,} different values "
                f"({listing(self.categories)}), and the {self.kind} family takes "
                + (f"2. {way_out}" if most == 2 else f"2 to {most}. Try another family.")
            )
        is_ordered = (
            data.order_of(name).is_ranked or len(variable.first) >= len(self.categories) - 1
        )
        if not (is_ordered or most == 2 or are_numbers(self.categories)):
            raise PlainBayesError(
                f"The order of the labels in {name!r} is not known. List them from lowest to "
                f"highest, as in C({name}, {listing(self.categories)})."
            )
        column = labels.traced(data)[:, None]
        return column.combined("==", self.categories).method("argmax", axis=1)
