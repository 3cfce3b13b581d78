"""Expressions whose values come from integrating over each member of a group."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.errors import LimitError
from plainbayes.expressions import Constant, Expression, Layout, Points, Variable, in_order
from plainbayes.expressions.linear import linear_pieces, slopes_of
from plainbayes.expressions.operations import EVERYWHERE
from plainbayes.expressions.rows import merged_owners, owners_of
from plainbayes.expressions.solving import sign_of
from plainbayes.expressions.vectors import Segments
from plainbayes.expressions.workload import blocks, flattened, without_repeats
from plainbayes.inference import narration
from plainbayes.inference.conditionals.plate_terms import PlateTerms
from plainbayes.limits import MAX_PLATE_NODES
from plainbayes.numerics import Array
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.plate_rules import CUT_OFF, beyond_ends
from plainbayes.numerics.tolerances import AIM, ROUNDING, TOLERANCE

_LAST_STEP = 0.03
_MANY_MEMBERS = 300
_WHOLE_ERROR_UP_TO = 1000
# A density needs closer nodes than a total does.
_CLOUD_STEP = 0.2
# Rules reach as far as a square needs, or failing that, as far as steeper functions do.
_POWERS = (2, 12, 200)
_LEAST_SHARE = 1e-280


class _OverMembers(Expression):
    """A result of the members' rules. Its children are the values of the other unknowns."""

    def __init__(self, terms: PlateTerms, inputs: list[Variable], shape: tuple[int, ...]) -> None:
        super().__init__(tuple(inputs), shape)
        self.terms, self.inputs = terms, inputs

    @property
    def workspace(self) -> int:  # type: ignore[override]
        return self.terms.work

    def compute(self, layout: Layout, *values: Array) -> Array:
        flat, grid = flattened(self.children, values, layout.rank)
        flat, which = without_repeats(flat, int(np.prod(grid)))
        count = int(which[-1]) + 1
        # Continuous points come in blocks, but a table of discrete unknowns comes whole.
        if count > 1 and count * self.workspace > MAX_PLATE_NODES:
            raise LimitError(
                f"Each member of {self.terms.variable} needs an integral at {count:,} settings of "
                f"the discrete unknowns, which takes over {MAX_PLATE_NODES:,} nodes. Use fewer "
                "values, or write hidden labels as a Mixture."
            )
        result = self.result(dict(zip(self.inputs, flat, strict=True)), count)
        result = result if result.shape[-1] == len(which) else result.take(which, -1, mode="clip")
        return result.reshape(self.shape + grid)

    def result(self, values: dict[Variable, Array], count: int) -> Array:
        raise NotImplementedError

    def rebuilt(self, *children: Expression) -> Expression:
        other = copy.copy(self)
        Expression.__init__(other, children, self.shape)
        return other

    def owners_in(self, group: Variable) -> Array | None:
        """The member of an outer group that each of these members depends on, if it is only one."""
        is_indirect = any(group in c.variables and c is not group for c in self.children)
        if is_indirect or group not in set(self.inputs):
            return None
        rows: Any = [
            (owners_of(t, group), own) for t, own in self.terms.rows if group in t.variables
        ]
        if any(outer is None for outer, _ in rows):
            return None
        inner = GroupIndex(np.concatenate([own.index for _, own in rows]), self.terms.size)
        return merged_owners(inner, np.concatenate([outer.index for outer, _ in rows]))

    def write(self, *parts: Formula) -> Formula:
        return narration.marginal_likelihood(self.terms.variable, self.variables)


class LogIntegrals(_OverMembers):
    """The log of the integral over each member."""

    def __init__(self, terms: PlateTerms) -> None:
        super().__init__(terms, terms.inputs, (terms.size,))

    def result(self, values: dict[Variable, Array], count: int) -> Array:
        return self.terms.log_totals(values, count)

    def by_value(self, most: int) -> list[Expression]:
        """For members with few values, the log of each one's terms at each value."""
        variable, (lower, upper) = self.terms.variable, self.terms.variable.range
        if not variable.is_discrete or (variable.table is None and upper - lower >= most):
            return []
        values = np.arange(lower, upper + 1) if variable.table is None else variable.table[:most]
        inputs, found = dict(zip(self.inputs, self.children, strict=True)), []
        for value in values:
            known = inputs | {
                variable: Constant(np.broadcast_to(np.array([value]), variable.shape))
            }
            # The prior goes last, as a mixture's weight does.
            rows = [(term.substitute(known), own) for term, own in reversed(self.terms.rows)]
            sums = [Segments(term + np.zeros(len(own.index)), own).folded() for term, own in rows]
            found.append(sum(sums[1:], sums[0]))
        return found

    def with_terms(self, terms: PlateTerms) -> LogIntegrals:
        other = copy.copy(self)
        other.terms = terms
        return other

    def calibrate(self, points: Points, shares: Array, aim: float) -> float:
        """Shorten the rules' step until, at these weighted points, a shorter one changes little.

        Returns the error that is left.
        """
        flat, (count,) = flattened(self.children, [points[child] for child in self.children], 1)

        def log_totals(terms: PlateTerms) -> Array:
            parts = []
            for block in blocks(count, terms.work):
                values = {v: x[..., block] for v, x in zip(self.inputs, flat, strict=True)}
                parts.append(terms.log_totals(values, len(range(count)[block])))
            return np.concatenate(parts, axis=-1)

        terms = self.terms
        totals, earlier = log_totals(terms), 0.0
        while True:
            finer = log_totals(terms.finer())
            changes = np.nan_to_num(finer - totals, posinf=0, neginf=0)
            # Members' errors may cancel in the total, but not in each one's own posterior.
            sums, worst = changes.sum(axis=0), np.abs(changes).max(axis=0)
            # What all points share moves only the log evidence, which grows with the members.
            sums -= np.sum(sums * shares) * max(1 - _WHOLE_ERROR_UP_TO / terms.size, 0)
            error = 2 * float(np.sum((np.abs(sums) + worst) * shares))
            error, earlier = max(error, min(earlier, 1) ** 2), error
            if error <= aim or terms.step < _LAST_STEP:
                return max(error, CUT_OFF)
            totals = finer
            terms.shorten_step()


class MemberMoments(_OverMembers):
    """The mean and the variance of each row of an expression."""

    def __init__(self, terms: PlateTerms, expression: Expression, owners: GroupIndex) -> None:
        inputs = in_order({*terms.inputs, *expression.variables} - {terms.variable})
        super().__init__(terms, inputs, (2, *expression.shape))
        self.expression, self.owners = expression, owners

    def owners_in(self, group: Variable) -> Array | None:
        outer = None if group in self.expression.variables else super().owners_in(group)
        if outer is None:
            return None
        return np.array([outer[self.owners.index].reshape(self.expression.shape)] * 2)

    def cloud(self, points: Points, closeness: float = 1.0) -> tuple[Array, Array]:
        """The expression's values at the nodes of finer rules, and their shares."""
        flat, (count,) = flattened(self.children, [points[child] for child in self.children], 1)
        terms = self.terms.finer(min(_CLOUD_STEP / closeness / self.terms.step, 1))
        return self._at_nodes(terms, dict(zip(self.inputs, flat, strict=True)), count)[:2]

    @property
    def has_densities(self) -> bool:
        """Whether each row is linear in a member of its own, which is smooth on the whole line."""
        terms = self.terms
        is_free = (terms.lower.range[1], terms.upper.range[0]) == EVERYWHERE
        is_smooth = is_free and not (terms.kinks or terms.variable.is_discrete)
        slopes = slopes_of(linear_pieces(self.expression, {terms.variable}))
        # A slope that can be 0 makes a point mass, or a pole.
        are_signed = [np.all(slope.weights) and sign_of(slope.factor) for slope in slopes]
        return is_smooth and self.owners.is_one_each and len(slopes) == 1 and all(are_signed)

    def log_densities(self, points: Points, x: Array) -> Array:
        """Those of the rows at their rows of `x`, but for a constant at each of the points."""
        flat, _ = flattened(self.children, [points[child] for child in self.children], 1)
        given = Points({v: own[..., None, :] for v, own in zip(self.inputs, flat, strict=True)}, 2)
        offset, at_one = (
            self.terms.at(np.full((1, 1, 1), member), given)[self.expression]
            for member in (0.0, 1.0)
        )
        return self.terms.log_f((x[..., None] - offset) / (at_one - offset), given)

    def _at_nodes(
        self, terms: PlateTerms, values: dict[Variable, Array], count: int, power: int = 0
    ) -> tuple[Array, Array, Array]:
        rules = terms.rules(values, count, power)
        given = Points({variable: value[..., None, :] for variable, value in values.items()}, 2)
        x = terms.at(rules.nodes, given)[self.expression]
        return (
            x if self.expression.shape else x[None],
            self.owners.spread(rules.shares),
            rules.nodes,
        )

    def result(self, values: dict[Variable, Array], count: int) -> Array:
        # The step suits the members' total, which for many members asks more than one's moments do.
        terms = self.terms if self.terms.size > _MANY_MEMBERS else self.terms.finer()
        for power in _POWERS:
            x, shares, nodes = self._at_nodes(terms, values, count, power)
            is_weighed = shares > _LEAST_SHARE
            x = np.zeros(1) if x.dtype == object else x
            x = x if is_weighed.all() else np.where(is_weighed, x, 0.0)
            mean = (shares * x).sum(axis=1)
            squares = x - mean[:, None]
            squares *= squares
            squares *= shares
            variance = squares.sum(axis=1)
            if terms.variable.is_discrete:
                return np.stack([mean, variance])
            # A variance under the square of the mean's rounding is only noise.
            least = TOLERANCE * variance + (ROUNDING * mean) ** 2
            ends = self.owners.spread(nodes), is_weighed
            more, error = beyond_ends(squares, *ends, least)
            if not np.any(error > AIM * variance):
                break
            terms = terms.finer(0.5)
        if np.any(more > AIM * variance):
            moments = shares * (x - mean[:, None])
            mean += beyond_ends(moments, *ends, TOLERANCE * np.abs(moments).sum(axis=1))[0]
        return np.stack([mean, variance + more])
