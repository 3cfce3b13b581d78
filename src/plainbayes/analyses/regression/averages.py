"""The mean outcome, averaged over the data's rows with one column changed: effects, and curves."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from plainbayes.analyses.regression.declaration import Declaration
from plainbayes.analyses.regression.formula import readings_of
from plainbayes.analyses.regression.variables import listing
from plainbayes.data.columns import Columns
from plainbayes.data.request import as_text, simplified
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.posterior import Posterior
from plainbayes.numerics import Array

_DRAWS, _ROWS = 4000, 500
_STEP = 1e-4


class Change(NamedTuple):
    """A column's values `before` and `after`, and for a slope the `step` between them."""

    column: str
    label: str
    words: str
    before: Array | float | str
    after: Array | float | str
    step: Array | float = 1.0


class Averages:
    def __init__(self, declaration: Declaration, posterior: Posterior) -> None:
        self.declaration, self.study, self.posterior = declaration, declaration.study, posterior
        self.columns = list(readings_of(self.study.formula.predictors))
        self._shares = self.study.counts * self.study.tries
        self._shares = self._shares / self._shares.sum()

    @cached_property
    def changes(self) -> list[Change]:
        return [
            change
            for column in self.columns
            for change in self._changes(column)
            if self._matters(change)
        ]

    @property
    def are_coefficients(self) -> bool:
        """Whether the effects would only repeat the coefficients."""
        is_plain = {x.label for x in self.changes} == {*self.study.design.names} - {"intercept"}
        return is_plain and self.study.outcome.kind in ("normal", "student")

    def changes_named(self, name: str) -> list[Change]:
        """Those of a column, or the one with a label."""
        for spelled in (str, simplified):
            found = [x for x in self.changes if spelled(name) in map(spelled, (x.column, x.label))]
            if found:
                return found
        raise PlainBayesError(
            f"{name!r} is no predictor's column. Those are {listing(self.columns) or 'none'}."
        )

    def levels(self, column: str) -> list[str] | list[float] | None:
        """The values of a column that is taken as labels, or that has only two. Else None."""
        values = self.study.data.values[column]
        for variable in self.study.formula.predictors:
            if variable.name == column and values.dtype.kind == "U":
                return variable.levels(self.study.data)
            if variable.name == column and variable.is_factor:
                return [float(level) for level in variable.levels(self.study.data)]
        distinct = np.unique(values).tolist()
        return distinct if len(distinct) == 2 or values.dtype.kind == "U" else None

    def _changes(self, column: str) -> list[Change]:
        """From the baseline to each other level; or a small step, for a slope."""
        values, levels = self.study.data.values[column], self.levels(column)
        uses = [x for x in self.study.formula.predictors if column in x.columns]
        if levels is None and all(variable.is_smooth for variable in uses):
            # The step stays short of 0, where a log or a root would end.
            step = _STEP * np.minimum(values.std(), np.where(values, abs(values), np.inf))
            before, after = np.where(values, values - step, 0), values + step
            return [
                Change(column, column, f"for each unit of {column}", before, after, after - before)
            ]
        first, *rest = levels or [values.min(), values.max()]
        return [
            Change(
                column,
                f"{column}[{x}]" if isinstance(x, str) or len(rest) > 1 else column,
                f"where {column} is {as_text(x)} rather than {as_text(first)}",
                first,
                x,
            )
            for x in rest
        ]

    def effects(self, changes: list[Change]) -> Distribution:
        """The average change in the mean outcome for each, per unit of any step."""
        sides = ((*self._sides(change), self._shares / change.step) for change in changes)
        if self.study.outcome.kind in ("normal", "student"):
            return self.posterior[as_expression([self._linear(*each) for each in sides])]
        draws = (self._total(after, x) - self._total(before, x) for before, after, x in sides)
        error = np.hypot(self.posterior.solution.error, 3 / _DRAWS**0.5)
        return inherit(Batch([inherit(Pmf(each), error) for each in draws]), error)

    def _sides(self, change: Change) -> tuple[Columns, Columns]:
        return self._with({change.column: change.before}), self._with({change.column: change.after})

    def _matters(self, change: Change) -> bool:
        """False for a level that the formula does not tell from the baseline."""
        (before, after), predictors = self._sides(change), self.study.formula.predictors
        uses = (x for x in predictors if change.column in x.columns)
        return not all(np.array_equal(x.values(before), x.values(after)) for x in uses)

    def mean(self, settings: dict[str, float | str]) -> Array:
        """Draws of the average outcome, were these columns set so in every row."""
        return self._total(self._with(settings), self._shares, _DRAWS // 4)

    def _with(self, settings: Mapping[str, Array | float | str]) -> Columns:
        data = self.study.data
        changed = {name: np.broadcast_to(x, len(data.rows)) for name, x in settings.items()}
        return data._replace(values=data.values | changed)

    def _linear(self, before: Columns, after: Columns, shares: Array) -> Expression:
        (a, offset_a), (b, offset_b) = self._matrix(before), self._matrix(after)
        weights = shares @ (b - a)
        model, start = self.declaration.program.model, len(self.declaration.coefficients)
        parts = [
            w * model[x]
            for w, x in zip(weights, self.declaration.coefficients.values(), strict=False)
            if w
        ]
        for block in self.declaration.blocks:
            effects: Any = model[block.name]
            for k in range(len(block.columns)):
                own, start = weights[start : start + len(effects)], start + len(effects)
                if own.any():
                    vector = effects[list(effects.labels), k] if len(block.columns) > 1 else effects
                    parts.append((own * vector).sum())
        return sum(parts[1:], parts[0]) + shares @ (offset_b - offset_a)

    def _matrix(self, data: Columns) -> tuple[sparse.csr_array, Array]:
        study, rows = self.study, len(data.rows)
        parts = [
            sparse.csr_array(study.design.matrix(data)[:, list(self.declaration.coefficients)])
        ]
        for block in self.declaration.blocks:
            known = np.array(self.declaration.program.model[block.name].labels)
            order = known.argsort()
            codes = order[known.searchsorted(block.grouping.labels(study.data).value, sorter=order)]
            for column in (block.grouping.design.matrix(data)[:, block.columns] @ block.centring).T:
                parts.append(sparse.csr_array((column, (range(rows), codes)), (rows, len(known))))
        return sparse.hstack(parts, format="csr"), study.offset(data)

    @cached_property
    def _draws(self) -> tuple[Array, list[Array]]:
        found, declaration = self.posterior.sample(_DRAWS, rng=0), self.declaration
        latent = [found[name][None] for name in declaration.coefficients.values()]
        latent += [found[block.name].T.reshape(-1, _DRAWS) for block in declaration.blocks]
        return np.vstack(latent), [found[name] for name in declaration.others]

    def _total(self, data: Columns, shares: Array, size: int = _DRAWS) -> Array:
        (matrix, offset), (latent, others) = self._matrix(data), self._draws
        latent, others, mean = latent[:, :size], [x[:size] for x in others], self.declaration.mean
        if len(shares) <= _ROWS:
            return shares @ mean(matrix @ latent + offset[:, None], others)
        centre, typical = latent.mean(axis=1), [np.median(x) for x in others]
        eta, gaps = matrix @ centre + offset, latent - centre[:, None]
        value = mean(eta, typical)
        slope = (mean(eta + _STEP, typical) - mean(eta - _STEP, typical)) / (2 * _STEP)
        picks = np.random.default_rng(0).choice(len(shares), _ROWS, p=self._shares)
        moves = matrix[picks] @ gaps
        rest = (
            mean(eta[picks, None] + moves, others) - value[picks, None] - slope[picks, None] * moves
        )
        return (
            shares @ value
            + (shares * slope) @ matrix @ gaps
            + (shares[picks] / self._shares[picks]) @ rest / _ROWS
        )
