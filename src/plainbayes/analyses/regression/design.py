"""From terms to the columns of a design matrix, with the centre and the spread of each."""

from __future__ import annotations

import math
import operator
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from plainbayes.analyses.regression.formula import Term, name_of, readings_of
from plainbayes.analyses.regression.traced import Program, Traced
from plainbayes.analyses.regression.variables import Variable, listing
from plainbayes.data.columns import Columns
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_COEFFICIENTS, MAX_DESIGN_CELLS
from plainbayes.numerics import Array

# What is left of a column, as a share of it, when only rounding is left: after centring, and after
# taking out all the columns before it.
_ROUNDING, _ALIASED = 1e-13, 1e-7
_MANY_LEVELS = 20


class Column(NamedTuple):
    """One column of a term. Of each variable it `picks` a level, a column of a basis, or None."""

    term: Term
    picks: tuple[str | int | None, ...]

    @property
    def name(self) -> str:
        parts = (
            variable.name + ("" if x is None else f"[{x + 1 if isinstance(x, int) else x}]")
            for variable, x in zip(self.term, self.picks, strict=True)
        )
        return ":".join(parts) or "intercept"

    def pieces(self, values: dict[Variable, Traced]) -> list[Traced]:
        """What is multiplied to make it."""

        def piece(value: Traced, pick: str | int | None) -> Traced:
            if isinstance(pick, str):
                return value.combined("==", pick)
            return value if pick is None else value[:, pick]

        return [piece(values[x], pick) for x, pick in zip(self.term, self.picks, strict=True)]


class Design:
    """The columns of some terms, with R's treatment contrasts.

    A column is centred by taking out its regression on the terms that are marginal to it: on the
    intercept; for `x:z` on `x` and `z` too; for `I(x ** 2)` on `x`. What is left does not depend on
    any variable's origin, so nor does a prior that is stated for it.

    Attributes
    ----------
    levels
        Of each variable that has labels.
    shifts
        Column j is its centred self plus `shifts[k, j]` times each centred column k before it.
    spreads
        A typical change in each centred column: its sd, or the step between its two values.
    base
        The columns that add up to 1, if any: the intercept, or else all levels of a factor.
    """

    def __init__(self, terms: list[Term], data: Columns, weights: Array) -> None:
        self.variables = list(dict.fromkeys(variable for term in terms for variable in term))
        values = {variable: variable.values(data) for variable in self.variables}
        self.levels = {x: _levels(x, data) for x in values if values[x].dtype.kind == "U"}
        # The intercept comes first, or else a factor, which stands in for it.
        base = [term for term in terms if self.levels.keys() >= set(term)][:1]
        terms = base + [term for term in terms if term not in base]
        self.columns: list[Column] = []
        for i, term in enumerate(terms):
            self._add_columns(term, terms[:i], values, len(weights))
        self.base = [j for j, x in enumerate(self.columns) if x.term in base]
        self.names = [column.name for column in self.columns]
        self._roots = np.sqrt(weights / weights.sum())[:, None]
        self.shifts = np.zeros((len(self.names),) * 2)
        self._centred = self.matrix(data) * self._roots
        for term in terms[len(base) :]:
            self._centre(term)
        traced = self._traced(data)
        self.spreads = np.array([self._spread(j, traced) for j in range(len(self.names))])

    def pieces(self, data: Columns, program: Program | None = None) -> list[list[Traced]]:
        """For each column, what is multiplied to make it. A `program` gets a line for a basis."""
        values = self._traced(data)
        for i, (variable, found) in enumerate(values.items(), 1):
            if program and found.value.ndim > 1:
                values[variable] = program.let(f"basis{i}", found)
        return [column.pieces(values) for column in self.columns]

    def matrix(self, data: Columns) -> Array:
        found = np.empty((len(data.rows), len(self.columns)), order="F")
        for j, pieces in enumerate(self.pieces(data)):
            found[:, j] = reduce(operator.mul, (piece.value for piece in pieces), 1.0)
        return found

    def fits_exactly(self, y: Array) -> bool:
        """Whether the columns leave nothing of `y`, though there are rows to spare."""
        y, sizes = y * self._roots[:, 0], np.linalg.norm(self._centred, axis=0)
        units = self._centred / np.where(sizes, sizes, 1)
        slopes, _, rank, _ = np.linalg.lstsq(units, y, rcond=_ALIASED)
        rest = np.linalg.norm(y - units @ slopes)
        return bool(rank < len(y) and rest <= _ROUNDING * np.linalg.norm(y))

    def undetermined(self) -> list[str]:
        """The columns that earlier ones imply. If a whole term is, and need not be, this raises."""
        sizes = np.linalg.norm(self._centred, axis=0)
        units, basis = self._centred / np.where(sizes, sizes, 1), np.zeros_like(self._centred)
        aliased: list[int] = []
        for j, column in enumerate(self.columns):
            rest = units[:, j]
            for _ in range(2):  # Gram-Schmidt is accurate if it is done twice.
                rest = rest - basis[:, :j] @ (rest @ basis[:, :j])
            if (size := np.linalg.norm(rest)) > _ALIASED:
                basis[:, j] = rest / size
                continue
            aliased.append(j)
            own = [k for k, other in enumerate(self.columns) if other.term == column.term]
            if set(own) <= set(aliased) and (j + 1 - len(aliased) < len(rest) or not sizes[j]):
                shares = np.linalg.lstsq(units[:, : own[0]], units[:, j], rcond=_ALIASED)[0]
                raise self._refusal(column.term, np.flatnonzero(abs(shares) > 1e-5))
        return [self.names[j] for j in aliased]

    def _refusal(self, term: Term, sources: Array) -> PlainBayesError:
        names = [name_of(self.columns[k].term) for k in sources if self.columns[k].term]
        if names:
            cause = f"follows exactly from {listing(list(dict.fromkeys(names)))}"
        elif len(term) == 1 and len(readings_of(term)) == 1 and term[0].name in term[0].columns:
            cause = "is constant"
        else:
            cause = "is constant, or follows exactly from the terms that it is made of"
        return PlainBayesError(
            f"{name_of(term)!r} {cause}, so the data say nothing about its effect. Leave it out of "
            "the formula."
        )

    def _traced(self, data: Columns) -> dict[Variable, Traced]:
        values = {variable: variable.traced(data) for variable in self.variables}
        for variable, levels in self.levels.items():
            advice = "A predictor has effects only for the levels that it was fitted to."
            is_known = np.isin(values[variable].value, levels)
            variable.require(is_known, data, f"one of {listing(levels)}", advice)
        return values

    def _add_columns(
        self, term: Term, earlier: list[Term], values: dict[Variable, Array], rows: int
    ) -> None:
        def is_spanned(part: set[Variable]) -> bool:
            """Whether an earlier term differs from this part only by more factors."""
            return any(part <= set(x) and self.levels.keys() >= set(x) - part for x in earlier)

        choices: list[list[str] | list[int] | list[None]] = []
        for variable in term:
            if variable in self.levels:
                choices.append(self.levels[variable][is_spanned(set(term) - {variable}) :])
            else:
                width = values[variable].shape[1:]
                choices.append(list(range(*width)) if width else [None])
        count = len(self.columns) + math.prod(map(len, choices))
        if count > MAX_COEFFICIENTS or count * rows > MAX_DESIGN_CELLS:
            raise LimitError(
                f"With {name_of(term)!r} there are {count:,} coefficients for {rows:,} rows. The "
                f"limits are {MAX_COEFFICIENTS:,} coefficients, and {MAX_DESIGN_CELLS:,} for "
                "coefficients times rows. Write a factor with many levels as (1 | name)."
            )
        factors = [(x, len(own)) for x, own in zip(term, choices, strict=True) if x in self.levels]
        is_full = all(count == len(self.levels[x]) for x, count in factors)
        has_baseline = factors and is_full and is_spanned(set(term) - self.levels.keys())
        baseline = [self.levels[x][0] for x, _ in factors]
        for picks in product(*choices):
            if not (has_baseline and baseline == [x for x in picks if isinstance(x, str)]):
                self.columns.append(Column(term, picks))

    def _centre(self, term: Term) -> None:
        own = [j for j, column in enumerate(self.columns) if column.term == term]
        made_of = readings_of(term).keys()
        marginal = [
            k
            for k, column in enumerate(self.columns[: own[0]])
            if k in self.base or readings_of(column.term).keys() <= made_of
        ]
        before, sizes = self._centred[:, marginal], np.linalg.norm(self._centred[:, own], axis=0)
        units = np.linalg.norm(before, axis=0)
        units[units == 0] = 1
        slopes = np.linalg.lstsq(before / units, self._centred[:, own], rcond=_ALIASED)[0]
        slopes = np.where(abs(slopes) > _ROUNDING * sizes, slopes, 0) / units[:, None]
        rest = self._centred[:, own] - before @ slopes
        self._centred[:, own] = rest * (np.linalg.norm(rest, axis=0) > 10 * _ROUNDING * sizes)
        self.shifts[np.ix_(marginal, own)] = slopes

    def _spread(self, j: int, values: dict[Variable, Traced]) -> float:
        pieces = [piece.value for piece in self.columns[j].pieces(values)]
        numbers = [piece for piece in pieces if piece.dtype != bool]
        if all(((x == x.min()) | (x == x.max())).all() for x in numbers):
            return math.prod(np.ptp(x) or abs(x[0]) or 1.0 for x in numbers)
        # Only the rows at its levels count, or a rare level would get a far wider prior.
        is_on = reduce(operator.and_, (x for x in pieces if x.dtype == bool), np.True_)
        size, share = np.linalg.norm(self._centred[:, j]), (self._roots[:, 0] ** 2 * is_on).sum()
        return float(size / np.sqrt(share) if size else math.prod(x.std() or 1 for x in numbers))


def _levels(variable: Variable, data: Columns) -> list[str]:
    levels = variable.levels(data)
    if len(levels) == 1:
        raise PlainBayesError(
            f"{variable.name!r} is constant: it is {levels[0]!r} in every row, so the data say "
            "nothing about its effect. Leave it out of the formula."
        )
    if len(levels) > max(_MANY_LEVELS, 0.75 * len(data.rows)) and not variable.is_factor:
        raise PlainBayesError(
            f"{variable.name!r} holds text that differs in nearly every row, such as "
            f"{listing(levels, 2)}. If it is dates or amounts, make it a column of plain numbers. "
            f"If it names groups, write (1 | {variable.name}) or C({variable.name})."
        )
    return levels
