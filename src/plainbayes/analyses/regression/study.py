"""A formula together with its data: all that a regression knows before it declares a model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.analyses.reading import named_columns
from plainbayes.analyses.regression.design import Design
from plainbayes.analyses.regression.families import COUNTS
from plainbayes.analyses.regression.formula import Formula, Grouped, Term, name_of, readings_of
from plainbayes.analyses.regression.outcome import Outcome
from plainbayes.analyses.regression.traced import Traced
from plainbayes.analyses.regression.variables import add_reading, listing
from plainbayes.data.columns import Columns, Reading, Tabular, read_columns
from plainbayes.data.request import Options, option, simplified
from plainbayes.data.totals import ReadHeader
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array


class Grouping(NamedTuple):
    """The `design` of what varies by group, and the `factors` that name the groups."""

    design: Design
    factors: Term
    are_correlated: bool

    @property
    def name(self) -> str:
        return name_of(self.factors)

    def labels(self, data: Columns) -> Traced:
        """The group of each row."""
        return reduce(lambda a, b: a + ":" + b, (factor.traced(data) for factor in self.factors))


class Study:
    """The rows, the outcome `y`, and the designs of the coefficients and of the group effects.

    Attributes
    ----------
    centre, unit
        A typical value of the linear predictor, and a typical change in it.
    weights
        How many times each row counts, or None for once.
    """

    def __init__(
        self,
        data: Tabular,
        formula: str,
        family: str,
        weights: str | ArrayLike | None,
        **reading: Unpack[Options],
    ) -> None:
        self.source, self.options, self.filtering = data, reading, list[str]()
        self.formula = Formula(formula)
        self.outcome = Outcome(self.formula.outcome, family)

        def wanted(read_header: ReadHeader) -> dict[str, Reading]:
            own = self.outcome.readings
            if isinstance(weights, str):
                own[weights] = "numbers"
            if self.formula.has_dot:
                header = named_columns(read_header(list(own)))
                taken = set(map(simplified, own | readings_of(self.formula.apart)))
                self.formula = Formula(formula, [x for x in header if simplified(x) not in taken])
            for name, how in self.formula.readings.items():
                add_reading(own, name, how)
            return own

        self.data = read_columns(data, wanted, **reading)
        self.notes = list(self.data.notes)
        self.weights = None if weights is None else self._weights(weights)
        self.counts = np.ones(len(self.data.rows)) if self.weights is None else self.weights.value
        self.y = self.outcome.read(self.data)
        terms = self.formula.terms
        if self.outcome.kind == "ordinal" and () not in terms:
            terms = [(), *terms]  # The cuts are one.
        self.design = Design(terms, self.data, self.counts)
        self.groupings = [self._grouping(each) for each in self.formula.grouped]
        self._refuse_circularity()
        self.centre, self.unit = self._scale()
        self.notes += [*self._on_levels(), *self._on_separation()]
        if family == "normal" and np.isin(self.y.value, (0, 1)).all():
            self.notes.append(
                f"The outcome is 0 or 1, which {option('family', 'bernoulli')} suits."
            )

    def offset(self, data: Columns) -> Array:
        return sum((x.values(data) for x in self.formula.offsets), np.zeros(len(data.rows)))

    @property
    def tries(self) -> Array:
        return self.outcome.trials.values(self.data) if self.outcome.trials else np.ones(1)

    @property
    def observed(self) -> Array:
        """The outcomes on the scale of their mean: shares of any trials, or categories' scores."""
        if self.outcome.kind == "ordinal":
            return self.outcome.scores[self.y.value]
        return self.y.value / np.where(self.tries, self.tries, np.nan)

    @property
    def _is_discrete(self) -> bool:
        return self.outcome.family.range in (COUNTS, None) and not self.outcome.family.has_units

    def count_of(self, grouping: Grouping) -> int:
        return len(np.unique(grouping.labels(self.data).value))

    def _weights(self, weights: str | ArrayLike) -> Traced:
        if isinstance(weights, str):
            name, code, values = repr(weights), f"data[{weights!r}]", self.data.values[weights]
        else:
            name, code = "the array", "np.asarray(weights)[table.rows]"
            given = read_columns({"weights": weights}, {"weights": "numbers"}, keep_totals=True)
            if len(given.rows) != self.data.size:
                raise PlainBayesError(
                    f"There are {len(given.rows):,} weights for {self.data.size:,} rows. Give one "
                    "for each row, or the name of a column."
                )
            values = given.values["weights"][self.data.rows]
        if (values < 0).any() or not values.any():
            raise PlainBayesError(
                f"The weights in {name} say how many times each row counts, so none can be "
                f"negative and some must be above 0, but the least is {values.min():g}."
            )
        if not values.all():
            self.data = self.data.where(values > 0)
            self.filtering = [f"table = table.where({code.replace('data', 'table.values', 1)} > 0)"]
        return Traced(values[values > 0], code)

    def _grouping(self, grouped: Grouped) -> Grouping:
        design = Design(grouped.terms, self.data, self.counts)
        design.undetermined()
        grouping = Grouping(design, grouped.factors, grouped.are_correlated)
        count = self.count_of(grouping)
        if count < 2:
            raise PlainBayesError(
                f"{grouping.name!r} has only one group, so the spread of groups cannot be learned. "
                "Leave it out of the formula."
            )
        if count == self.counts.sum() and self.outcome.kind in ("normal", "lognormal"):
            raise PlainBayesError(
                f"Each row has its own {grouping.name!r}, so the spread of the groups cannot be "
                "told from sigma. Leave it out of the formula."
            )
        return grouping

    def _refuse_circularity(self) -> None:
        name = self.outcome.variable.name
        if simplified(name) in (simplified(x.name) for x in self.formula.predictors):
            raise PlainBayesError(f"{name!r} is the outcome, so it cannot be a predictor too.")

    def _scale(self) -> tuple[float, float]:
        family, y, offset = self.outcome.family, self.y.value, self.offset(self.data)
        name, is_seen = self.outcome.variable.name, self.outcome.is_seen(self.data)
        rest = family.link(y) - offset if not self._is_discrete else y
        if not self._is_discrete and is_seen.all() and self.design.fits_exactly(rest):
            cause = (
                "follows exactly from the predictors" if np.ptp(y) else "is the same in every row"
            )
            raise PlainBayesError(f"{name!r} {cause}, so it has no spread to fit. Check the data.")
        if family.has_units:
            centre = np.average(rest, weights=self.counts)
            sd = np.sqrt(np.average((rest - centre) ** 2, weights=self.counts))
            # Censoring all but a share q of a Normal shrinks its sd by about q ** (2 / 3).
            return centre, sd / (np.average(is_seen, weights=self.counts) or 1) ** (2 / 3) or 1.0
        # With half a count more, the link is finite even if nothing happened.
        half = 0.5 * self._is_discrete
        mean = (self.counts @ y + half) / ((self.counts * self.tries).sum() + 2 * half)
        return float(family.link(np.array(mean))) - np.average(offset, weights=self.counts), 1.0

    def _on_levels(self) -> Iterator[str]:
        factors = self.design.levels | {self.outcome.variable: self.outcome.categories}
        for variable, levels in factors.items():
            if levels and (
                unused := [
                    x for x in self.data.order_of(variable.name).categories if x not in levels
                ]
            ):
                yield f"{variable.name!r} has no row with {listing(unused)}, which is left out."
        if names := self.design.undetermined():
            yield (
                f"The data cannot tell {listing(names, 5)} from the other coefficients, for want "
                "of rows. There the answer rests on the prior."
            )

    def _on_separation(self) -> Iterator[str]:
        """Predictors along which the likelihood has no peak, and the prior alone sets a limit."""
        y, kind = self.y.value, self.outcome.kind
        if self.outcome.event:
            is_low, is_high = np.zeros(len(y), bool), ~self.outcome.is_seen(self.data)
        elif self._is_discrete:
            is_bounded = kind in ("bernoulli", "binomial", "ordinal")
            top = y.max() if kind == "ordinal" else self.tries
            is_low, is_high = y == 0, (y == top) & is_bounded
        else:
            return
        if is_low.all() or is_high.all():
            yield "All outcomes are at one extreme, so the answer rests largely on the priors."
            return
        found = []
        for (variable,) in (term for term in self.formula.terms if len(term) == 1):
            x = variable.values(self.data)
            if variable in self.design.levels:
                mixed = set(x[~is_low].tolist()) & set(x[~is_high].tolist())
                levels = self.design.levels[variable]
                found += [f"{variable.name}[{level}]" for level in levels if level not in mixed]
            elif x.ndim == 1:
                above, below = x[~is_low], x[~is_high]
                found += [variable.name] * bool(
                    above.min() >= below.max() or above.max() <= below.min()
                )
        if found:
            yield (
                f"There is separation on {listing(found, 5)}: the outcomes there are all at one "
                "extreme. The data give the direction of the effect, but the prior limits its size."
            )
