"""The mean outcome, averaged over the data's rows with one column changed: effects, and curves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from plainbayes.analyses.regression.declaration import Declaration
from plainbayes.analyses.regression.formula import readings_of
from plainbayes.analyses.regression.variables import Variable, listing
from plainbayes.data.columns import Columns
from plainbayes.data.request import simplified
from plainbayes.distributions import Distribution
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression
from plainbayes.expressions.workload import blocks
from plainbayes.inference.answers.draws import work_of_draw
from plainbayes.inference.answers.linearised import with_linear_part
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.posterior import Posterior
from plainbayes.numerics import Array

# The draws that place a linear part or a plot's band, and the rows that set the band's width.
_DRAWS, _ROWS = 600, 200
# The point at which slopes are taken need only be near the posterior mean.
_FOR_CENTRE = 64
_STEP = 1e-4


class Change(NamedTuple):
    """A column's values `before` and `after`, and for a slope the `step` between them."""

    column: str
    label: str
    words: str
    before: Array | float | str
    after: Array | float | str
    step: Array | float = 1.0


class Predictor(NamedTuple):
    """The rows' linear predictor: `matrix` times the unknowns, plus an `offset`.

    The unknowns are the coefficients, the family's own, and then the group effects.
    """

    matrix: sparse.csr_array
    offset: Array


class Averages:
    """Averages in which each row stays in its group.

    Group slopes count as departures from their own average, so that an effect is about groups in
    general, and is as uncertain as its coefficient.
    """

    def __init__(self, declaration: Declaration, posterior: Posterior) -> None:
        self.declaration, self.study, self.posterior = declaration, declaration.study, posterior
        self.columns = list(readings_of(self.study.design.variables))
        self._common = [*declaration.coefficients.values(), *declaration.others]
        self._others = slice(len(declaration.coefficients), len(self._common))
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
        for variable in self.study.design.variables:
            if variable.name == column and values.dtype.kind == "U":
                return variable.levels(self.study.data)
            if variable.name == column and variable.is_factor:
                return [float(level) for level in variable.levels(self.study.data)]
        distinct = np.unique(values).tolist()
        return distinct if len(distinct) == 2 or values.dtype.kind == "U" else None

    def _changes(self, column: str) -> list[Change]:
        """From the baseline to each other level; a small step, for a slope; or else end to end."""
        values, levels = self.study.data.values[column], self.levels(column)
        if levels is None:
            # The step stays short of 0, where a log or a root would end.
            step = _STEP * np.minimum(values.std(), np.where(values, abs(values), np.inf))
            if self._has_slope(column, step):
                before, after = np.where(values, values - step, 0), values + step
                words = f"for each unit of {column}"
                return [Change(column, column, words, before, after, after - before)]
        first, *rest = levels or [values.min(), values.max()]
        start = "" if levels else f"{_short(first)} to "
        is_plain = not start and len(rest) == 1 and not isinstance(first, str)
        return [
            Change(
                column,
                column if is_plain else f"{column}[{start}{_short(x) if start else x}]",
                f"where {column} is {_short(x)} rather than {_short(first)}",
                first,
                x,
            )
            for x in rest
        ]

    def _has_slope(self, column: str, step: Array) -> bool:
        """False if a term jumps, or is ever steeper over a shorter step, as a root is at 0."""
        data = self.study.data

        def steepest(variable: Variable, step: Array) -> float:
            moved = variable.values(self._with({column: data.values[column] + step}))
            return float(np.abs((moved - variable.values(data)).T / step).max())

        uses = (x for x in self.study.design.variables if column in x.columns)
        return all(x.is_smooth and steepest(x, step / 100) <= 2 * steepest(x, step) for x in uses)

    def effects(self, changes: list[Change]) -> Distribution:
        """The average change in the mean outcome for each, per unit of any step."""
        gradients, offsets = map(np.array, zip(*map(self._slopes, changes), strict=True))
        solution, count = self.posterior.solution, len(self._common)
        if self.study.outcome.kind in ("normal", "student"):
            return self.posterior[self._linear(gradients[:, :count]) + offsets]
        whole = solution.plan.expand(self._linear(gradients))
        is_normal = isinstance(solution.first_eliminated(whole.variables), Latent | Block)
        if self._members and not is_normal:
            # A sum over a plate has no quick marginal, so the coefficients stand in for it.
            common, groups = np.vsplit(self._pilot, [count])
            common = common - common.mean(axis=1, keepdims=True)
            slopes, by_group = np.hsplit(gradients, [count])
            gradients = slopes + np.linalg.lstsq(common.T, (by_group @ groups).T)[0].T
        rng = np.random.default_rng(1)

        def draw(size: int, places: list[int]) -> Array:
            draws = self._draws(size, rng)
            totals = [
                np.sum([self._total(*side, draws) for side in self._sides(changes[i])], axis=0)
                for i in places
            ]
            return np.stack([gradients[places] @ draws[: gradients.shape[1]], totals], 1)

        linear = self._linear(gradients)
        work = 2 * len(changes) * len(self._shares) + work_of_draw(solution, linear)
        return with_linear_part(self.posterior[linear], draw, work, solution.error)

    def _linear(self, slopes: Array) -> Expression:
        """These times the unknowns of a `Predictor`, or times those before the group effects."""
        model = self.declaration.program.model
        own, rest = np.hsplit(slopes, [len(self._common)])
        (used,) = np.nonzero(own.any(axis=0) | (np.arange(own.shape[1]) < self._others.start))
        found = own[:, used] @ as_expression([model[self._common[i]] for i in used])
        pairs = zip(self.declaration.blocks, self._members, strict=True)
        for block, members in pairs if rest.size else ():
            count, effects = len(block.columns), model[block.name]
            *each, averages, rest = np.hsplit(rest, np.cumsum([len(effects)] * count + [count]))
            for j, own in enumerate(each):
                weights = own + np.outer(averages[:, j], self._shares @ members)
                found = found + weights @ (effects[:, j] if count > 1 else effects)
        return found

    def mean(self, settings: dict[str, float | str]) -> Array:
        """Draws of the average outcome, were these columns set so in every row, for a plot."""
        whole, count = self._predictor(settings, keeps_level=False), min(len(self._shares), _ROWS)
        picks = self._shares.cumsum().searchsorted((np.arange(count) + 0.5) / count)
        some, even = Predictor(*(x[picks] for x in whole)), np.full(count, 1 / count)
        found = self._total(some, even, self._pilot) - self._total(some, even, self._centre)
        return found + self._total(whole, self._shares, self._centre)

    def _matters(self, change: Change) -> bool:
        """False for a level that the formula does not tell from the baseline."""
        before, after = (self._with({change.column: x}) for x in (change.before, change.after))
        uses = (x for x in self.study.design.variables if change.column in x.columns)
        return not all(np.array_equal(x.values(before), x.values(after)) for x in uses)

    def _sides(self, change: Change) -> Iterator[tuple[Predictor, Array]]:
        """The rows before and after, each with the weights that make the effect their sum."""
        for sign, value in ((-1, change.before), (1, change.after)):
            yield self._predictor({change.column: value}), sign * self._shares / change.step

    def _slopes(self, change: Change) -> tuple[Array, float]:
        """An effect's gradient near the posterior mean, and what it has from the offsets."""
        gradient, constant = np.zeros(1), 0.0
        for (matrix, offset), shares in self._sides(change):
            own = shares @ matrix
            if self.study.outcome.kind not in ("normal", "student"):
                eta, others = (matrix @ self._centre)[:, 0] + offset, self._centre[self._others, 0]
                steps = _STEP * np.append(1, np.where(others, np.abs(others), 1))
                by_eta, *by_others = (
                    self.declaration.mean(eta + move[0], list(others + move[1:]))
                    - self.declaration.mean(eta - move[0], list(others - move[1:]))
                    for move in np.diag(steps / 2)
                )
                own = shares * by_eta / _STEP @ matrix
                own[self._others] = [shares @ each for each in by_others] / steps[1:]
            gradient, constant = gradient + own, constant + shares @ offset
        return gradient, constant

    def _with(self, settings: Mapping[str, Array | float | str]) -> Columns:
        data = self.study.data
        changed = {name: np.broadcast_to(x, len(data.rows)) for name, x in settings.items()}
        return data._replace(values=data.values | changed)

    def _predictor(
        self, settings: Mapping[str, Array | float | str], keeps_level: bool = True
    ) -> Predictor:
        """Unless it keeps these groups' level, their intercepts too count only as departures."""
        study, data = self.study, self._with(settings)
        parts = [study.design.matrix(data)[:, list(self.declaration.coefficients)]]
        parts.append(np.zeros((len(data.rows), len(self.declaration.others))))
        for block, members in zip(self.declaration.blocks, self._members, strict=True):
            new, old = (
                block.grouping.design.matrix(x)[:, block.columns] @ block.centring
                for x in (data, study.data)
            )
            parts += [*(members * column[:, None] for column in new.T), keeps_level * old - new]
        matrix = sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
        return Predictor(matrix, study.offset(data))

    @cached_property
    def _members(self) -> list[sparse.csr_array]:
        """For each block of group effects, a matrix with a 1 for each row at its group."""
        found = []
        for block in self.declaration.blocks:
            known = self.declaration.program.model[block.name].labels or ()
            places = {label: i for i, label in enumerate(known)}
            codes = [places[x] for x in block.grouping.labels(self.study.data).value.tolist()]
            found.append(sparse.eye_array(len(known), format="csr")[codes])
        return found

    def _draws(self, size: int, rng: np.random.Generator) -> Array:
        """Of the unknowns of a `Predictor`, in columns."""
        found = self.posterior.sample(size, rng)
        rows = [found[name][None] for name in self._common]
        for block, members in zip(self.declaration.blocks, self._members, strict=True):
            effects = found[block.name].T.reshape(len(block.columns), -1, size)
            rows += [*effects, self._shares @ members @ effects]
        return np.vstack(rows)

    @cached_property
    def _pilot(self) -> Array:
        return self._draws(_DRAWS, np.random.default_rng(0))

    @cached_property
    def _centre(self) -> Array:
        draws = self._draws(_FOR_CENTRE, np.random.default_rng(2))
        centre = draws.mean(axis=1, keepdims=True)
        centre[self._others, 0] = np.median(draws[self._others], axis=1)
        return centre

    def _total(self, rows: Predictor, shares: Array, draws: Array) -> Array:
        def of(some: Array) -> Array:
            eta = rows.matrix @ some + rows.offset[:, None]
            return shares @ self.declaration.mean(eta, list(some[self._others]))

        return np.concatenate([of(draws[:, x]) for x in blocks(draws.shape[1], len(shares))])


def _short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.7g}"
