"""The rows of a linear-Gaussian block, laid out as matrices and reduced once where they can be."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.errors import LimitError
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.expressions.linear import Piece, linear_pieces
from plainbayes.limits import MAX_COEFFICIENTS
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.least_squares import Rows, compress


class Residual(NamedTuple):
    """Rows of Σ pieces ~ Normal(0, scale), each counted so many times."""

    pieces: list[Piece]
    scale: Expression
    counts: Array
    log_constant: float

    @classmethod
    def of(
        cls, pieces: list[Piece], scale: Expression, counts: Array, log_constant: float
    ) -> Residual:
        """The residual, with the known part of each row's scale moved into the pieces."""
        parts = linear_pieces(scale, set()) or []
        if len(parts) == 1 and np.all(parts[0].weights > 0):
            known, scale = parts[0].weights, parts[0].factor
            if np.any(known != 1):
                pieces = [piece.times(Constant(1 / known)) for piece in pieces]
            log_constant -= float(np.sum(counts * np.log(known)))
        return cls(pieces, scale, counts, log_constant - counts.sum() * math.log(2 * math.pi) / 2)

    @property
    def is_separable(self) -> bool:
        """Whether the unknown factors are alike in every row, so the rows can be reduced once."""
        return not self.scale.shape and not any(piece.factor.shape for piece in self.pieces)


class Columns:
    """Which columns each unknown has: those of one group are local, and the rest shared."""

    def __init__(self, variables: list[Variable], residuals: list[Residual]) -> None:
        self.local: list[Variable] = []
        for variable in sorted(variables, key=lambda v: -math.prod(v.shape)):
            is_like = variable.shape == (self.local[0].shape if self.local else variable.shape)
            more = [*self.local, variable]
            if variable.shape and is_like and all(_is_local(more, r) for r in residuals):
                self.local = more
        self.members = self.local[0].shape[0] if self.local else 0
        self.columns: dict[Variable | None, slice] = {}
        start = 0
        for variable in variables:
            if not any(variable is each for each in self.local):
                self.columns[variable] = slice(start, start + math.prod(variable.shape))
                start += math.prod(variable.shape)
        self.shared, self.columns[None] = start, slice(start, start + 1)
        self.place = {variable: column for column, variable in enumerate(self.local)}
        if start > MAX_COEFFICIENTS:
            raise LimitError(
                f"There are {start:,} coupled coefficients in {listed(variables)}, apart from one "
                f"set of group effects; the limit is {MAX_COEFFICIENTS:,}. Use fewer, or a sampler."
            )


def _is_local(variables: list[Variable], residual: Residual) -> bool:
    pieces = [piece for piece in residual.pieces if piece.variable in set(variables)]
    if any(piece.is_matrix for piece in pieces) or len({p.variable for p in pieces}) < len(pieces):
        return False
    return all(np.all(piece.positions == pieces[0].positions) for piece in pieces)


class Part:
    """One residual as a matrix: the layout's columns, and then columns that unknowns multiply."""

    def __init__(self, residual: Residual, layout: Columns) -> None:
        rows, local = len(residual.counts), len(layout.local)
        self.width, self.local = local + layout.shared + 1, local
        self.owners: GroupIndex | None = None
        self.factors: list[Expression] = []
        # For each factor: the columns that it multiplies, and those that the product is added to.
        self.targets: list[tuple[slice, slice | None]] = []
        columns = [np.zeros((rows, self.width), order="F")]
        for piece in residual.pieces:
            if piece.variable in layout.place:
                column = layout.place[piece.variable]
                columns[0][:, column] = piece.weights
                self.owners = GroupIndex(np.broadcast_to(piece.positions, rows), layout.members)
                source, target = slice(column, column + 1), None
            else:
                own = layout.columns[piece.variable]
                target, matrix = slice(local + own.start, local + own.stop), piece.matrix(rows)
                if not piece.factor.variables:
                    columns[0][:, target] += matrix
                    continue
                start = sum(each.shape[1] for each in columns)
                source = slice(start, start + matrix.shape[1])
                columns.append(matrix)
            if piece.factor.variables:
                self.factors.append(piece.factor)
                self.targets.append((source, target))
        matrix = np.hstack(columns) if len(columns) > 1 else columns[0]
        matrix *= np.sqrt(residual.counts)[:, None]
        self.matrix = matrix[:, :, None]
        self.scale, self.counts, self.total = residual.scale, residual.counts, residual.counts.sum()
        # How many rows there are to factorise at each point.
        self.rows, self.reduced = rows, None
        if residual.is_separable:
            self.reduced = self._without_rounding(self._compress(self.matrix))
            self.rows = len(self.reduced.shared) + sum(map(len, self.reduced.per_member))

    def _compress(self, matrix: Array) -> Rows:
        if self.owners is None:
            return compress(matrix[:, self.local :], None, 0)
        return compress(matrix, self.owners, self.local)

    def _without_rounding(self, rows: Rows) -> Rows:
        """Rounding would make a perfect fit, or equal columns, look like very good information."""
        if rows.per_member or len(self.matrix) > len(rows.shared):
            columns = self.matrix[:, self.local :]
            sizes = np.sqrt(np.einsum("ijk,ijk->jk", columns, columns))
            shared = np.where(np.abs(rows.shared) > 2e-15 * sizes, rows.shared, 0.0)
            return rows._replace(shared=shared[shared.any(axis=(1, 2))])
        return rows

    def at(self, scale: Array, factors: list[Array]) -> tuple[Rows, Array]:
        """The rows at some points, and the log of the Normals' constants there."""

        def combined(matrix: Array, skipped: int) -> Array:
            rows = matrix[:, : self.width - skipped] * inverse
            for (source, target), factor in zip(self.targets, factors, strict=True):
                if target is not None:
                    extra = matrix[:, source.start - skipped : source.stop - skipped]
                    columns = slice(target.start - skipped, target.stop - skipped)
                    rows[:, columns] += extra * (factor[..., None, :] * inverse)
                elif not skipped:
                    rows[:, source] *= factor[..., None, :]
            return rows

        inverse = 1 / scale[..., None, :]
        log_scale = self.counts @ np.log(scale) if scale.ndim > 1 else self.total * np.log(scale)
        if self.reduced is None:
            return self._compress(combined(self.matrix, 0)), -log_scale
        per_member = [combined(rows, 0) for rows in self.reduced.per_member]
        return Rows(per_member, combined(self.reduced.shared, self.local)), -log_scale
