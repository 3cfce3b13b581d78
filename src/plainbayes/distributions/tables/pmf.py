"""A distribution given as a table, and Bayes's rule on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.display.text import Printer
from plainbayes.distributions.accuracy import inherit, inherit_density, leaving_out, worst
from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.base import Distribution, Operand
from plainbayes.distributions.functions import Function, applied
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.sensitivity import FRINGE, chance_with_error
from plainbayes.distributions.tables import arithmetic, display, keys
from plainbayes.distributions.tables.keys import Values
from plainbayes.distributions.tables.likelihoods import PerValue, checked, per_value
from plainbayes.distributions.tables.means import mean_of
from plainbayes.distributions.tables.storage import SMALLEST, Tabulated
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.expressions import has_unknowns
from plainbayes.expressions.labels import is_shuffled
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Array, Numbers

Weights = Iterable[float]


class Pmf(Tabulated):
    """A table of values and their probabilities, always normalised.

    Parameters
    ----------
    values
        Numbers or hashable labels, or a dict from each to its weight. Repeats add up, so
        `Pmf(samples)` counts. Numbers that differ only by rounding are one value.
    weights
        One for each value, in any units. They are equal by default.

    Examples
    --------
    >>> bowls = Pmf(["first", "second"]).update({"first": 0.75, "second": 0.5})
    >>> round(bowls["first"], 3)
    0.6
    """

    # The inexact table that this one came from by updates.
    _prior: Pmf | None = None

    def __init__(self, values: Values, weights: Weights | None = None) -> None:
        if hasattr(values, "to_plainbayes"):
            values = values.to_plainbayes()
        if type(values) is not np.ndarray and isinstance(values, (Mapping, Tabulated)):
            if weights is not None:
                raise PlainBayesError("Give a dict of weights, or values and weights, not both.")
            if isinstance(values, Tabulated):
                vars(self).update(vars(values))
                return
            weights, values = list(values.values()), list(values)
        if weights is not None:
            require_one_order(values, weights)
            if isinstance(values, (set, frozenset)):
                raise PlainBayesError(
                    "A set has no order to match the weights. Use a list or dict."
                )
        values = keys.as_values(values)
        if weights is None:
            self._values, counts = keys.tally(values)
            self._probs = counts / len(values)
        else:
            vars(self).update(vars(self._merged(values, _as_weights(weights, values))))

    @classmethod
    def from_logs(cls, values: Values, log_weights: Weights) -> Self:
        """The table with these log weights, which may be far too small to exponentiate."""
        values = keys.as_values(values)
        return cls._merged(values, _as_weights(log_weights, values, -np.inf), in_logs=True)

    # Bayes's rule

    def update(
        self, likelihood: PerValue | None = None, *, log_likelihood: PerValue | None = None
    ) -> Self:
        """The posterior: a new table in proportion to this one times the likelihood.

        Either argument is an array in the order of `values`, a dict, or a function of `values`.
        Give `log_likelihood` when the likelihood itself may underflow.
        """
        if likelihood is not None and log_likelihood is None:
            table = self._times(likelihood, "The likelihood")
        elif likelihood is None and log_likelihood is not None:
            logs = per_value(self, log_likelihood, "The log likelihood")
            table = self._times_exp(checked(logs, self._values, "The log likelihood", -np.inf))
        else:
            raise PlainBayesError("update takes either a likelihood or log_likelihood=.")
        return table if self.is_exact else self._with_errors(table)

    def reweight(self, fn: Function) -> Self:
        """The table in proportion to this one times `fn(values)`, which does not count as data."""
        table = self._times(fn, "The weight")
        table._log_evidence = self._log_evidence
        return table if self.is_exact else self._with_errors(table)

    def _with_errors(self, table: Self) -> Self:
        """A reweighting of this table, whose error grows as it moves into the prior's tails.

        That is measured from the first prior, since a product over many updates would overstate it.
        """
        table._prior = prior = self._prior or self
        if 0 < prior.tail_error <= prior.probability_floor:
            # All that is wrong is what lies beyond the ends, which now weighs as they do.
            ends = table._probs[[0, -1]][prior._probs[[0, -1]] < FRINGE * prior.probability_floor]
            return inherit(table, worst([self, leaving_out(ends.sum())]))
        possible = table._possible()
        with np.errstate(over="ignore"):
            narrowing = np.exp(2 * table._logs[possible] - prior._logs[possible]).sum()
        return inherit(inherit_density(table, prior, magnification=narrowing), self)

    def _times(self, given: PerValue, name: str) -> Self:
        factors = per_value(self, given, name)
        if not self._in_logs and factors[factors.argmin()] >= 0:
            product = _normalised_product(self._probs, factors)
            if product is not None:
                table = self._of(self._values, product[0])
                table._log_evidence = self._log_evidence + math.log(product[1])
                return table
        with np.errstate(divide="ignore"):
            return self._times_exp(np.log(checked(factors, self._values, name)))

    def _times_exp(self, log_factors: Array) -> Self:
        top = log_factors[log_factors.argmax()]
        # Shifted first, or a log likelihood near −1e12 would round the prior away.
        logs = self._logs + (log_factors - top if top > -np.inf else log_factors)
        if logs[logs.argmax()] == -np.inf:
            raise ImpossibleDataError(
                "The data are impossible: they have zero probability under every hypothesis. "
                "Check the data and widen the prior; if the likelihood may have underflowed to 0, "
                "pass log_likelihood= instead."
            )
        table = self._of_logs(self._values, logs)
        table._log_evidence = self._log_evidence + float(top) + table._log_total
        return table

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        if has_unknowns(lower) or has_unknowns(upper) or np.ndim(lower) or np.ndim(upper):
            if (self._values % 1).any():
                raise PlainBayesError(
                    "A table of fractions can be cut only at two known numbers. "
                    "In a model, give the bound as evidence, as in m.given(m.x > m.low)."
                )
            return super().raw_truncate(lower, upper)
        kept = slice(self._count_up_to(lower, "left"), self._count_up_to(upper))
        if not self._possible()[kept].any():
            raise ImpossibleDataError(
                f"The table has no probability from {lower:g} to {upper:g}: its values run from "
                "{:g} to {:g}. Move the bounds.".format(*self.support())
            )
        return self._of_logs(self._values[kept], self._logs[kept])

    # Exact arithmetic on independent draws

    def combine(self, ufunc: np.ufunc, other: Pmf | Numbers, reflected: bool = False) -> Pmf:
        """The table of `ufunc(self, other)`, or of `ufunc(other, self)` if `reflected`.

        `other` is a number or an independent table.
        """
        other = other if isinstance(other, Pmf) else _certain(other)
        table = arithmetic.combine(ufunc, *((other, self) if reflected else (self, other)))
        return inherit_density(table, self, other)

    def __add__(self, other: Operand) -> Any:
        if type(other) is Pmf and self.is_exact and other.is_exact and not self.origin:
            return arithmetic.combine(np.add, self, other)
        return super().__add__(other)

    def raw_sum_of(self, n: int) -> Pmf:
        return arithmetic.sum_of(self, n)

    def raw_extreme_of(self, n: int, greatest: bool) -> Pmf:
        return arithmetic.extreme_of(self, n, greatest)

    def raw_map(self, fn: Function) -> Pmf:
        """The table of `fn(x)`, where `fn` takes an array or one value, and may return labels."""
        values, weights = self.possible_part(self._in_logs)
        results = keys.as_values(applied(fn, values))
        results = keys.whole_if_all(results) if self.is_integer_valued else results
        return self._merged(results, weights, self._in_logs)

    def raw_expect(self, fn: Function) -> float:
        return mean_of(self, fn)

    def prob_gt(self, other: Operand) -> Any:
        """The probability that a draw exceeds `other`, a number or an independent draw."""
        if isinstance(other, Pmf):
            return chance_with_error(arithmetic.prob_gt(self, other), self, other)
        if isinstance(other, Distribution):
            return super().prob_gt(other)
        return chance_with_error(self.sf(other), self)

    def prob_lt(self, other: Operand) -> Any:
        """The probability that a draw is below `other`, a number or an independent draw."""
        if isinstance(other, Distribution):
            return other.prob_gt(self)
        return chance_with_error(self.checked_answer("prob_lt", self._less_than, other), self)

    def _less_than(self, x: Array) -> Array:
        return self._below[self._count_up_to(x, "left")]

    def prob_eq(self, other: object) -> Any:
        """The probability that a draw equals `other`: a value, or an independent draw."""
        if isinstance(other, Pmf):
            return chance_with_error(arithmetic.prob_eq(self, other), self, other)
        return super().prob_eq(other)

    # Display

    def grid_warning(self) -> str | None:
        """Why the values may be a poor grid for this distribution, or None if they look fine."""
        return display.grid_warning(self)

    def formula(self) -> Formula:
        return display.formula(self)

    def __str__(self) -> str:
        return display.listing(self).text()

    def __format__(self, spec: str) -> str:
        # Inside a sentence, such as an error message, one line reads better than a table.
        return format(repr(self), spec)

    def _repr_html_(self) -> str:
        return display.listing(self).html()

    def _repr_pretty_(self, printer: Printer, cycle: bool) -> None:
        printer.text(str(self))


def _as_weights(weights: Weights, values: Array, least: float = 0.0) -> Array:
    name = "The weight" if least == 0 else "The log weight"
    if has_unknowns(weights):
        raise PlainBayesError("A Pmf's weights must be known numbers. Use pb.Categorical(probs).")
    series: Any = weights
    if values.dtype == object and hasattr(series, "axes") and is_shuffled(values, series.index):
        weights = series.loc[values]
    weights = as_floats(weights, name)
    if weights.shape != values.shape:
        raise PlainBayesError(
            f"There are {len(values)} values, but the weights have shape {weights.shape}. "
            "Give one weight for each value."
        )
    if checked(weights, values, name, least)[weights.argmax()] == least:
        raise PlainBayesError("Every weight is zero, so the table cannot be normalised.")
    return weights


def _certain(number: Numbers) -> Pmf:
    return Pmf._of(keys.as_values([number]), np.ones(1))


@np.errstate(all="raise")
def _normalised_product(probs: Array, factors: Array) -> tuple[Array, float] | None:
    """The product, scaled to sum to 1, and its total; None if plain floats cannot hold them."""
    try:
        product = probs * factors
        total = float(np.add.reduce(product))
        if not SMALLEST < total < np.inf:
            return None
        product /= total
    except FloatingPointError:
        return None
    return product, total
