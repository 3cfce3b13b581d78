"""A group's members, each integrated by a rule of its own, given the other unknowns."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions import Distribution, Normal
from plainbayes.distributions.symbolic import at_points, members_of
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import merged_owners, owners_of, take
from plainbayes.inference import narration
from plainbayes.inference.terms import flattened, rough_bulk, variables_of, without_repeats, work_of
from plainbayes.numerics import Array, many
from plainbayes.numerics.links import from_line, guess_on_line
from plainbayes.numerics.owners import Owners

if TYPE_CHECKING:
    pass

_FIRST_STEP, _LAST_STEP, _FINER = 0.8, 0.03, 0.7
_NARROWEST = 1e-9
# A density needs closer nodes than a total does.
_CLOUD_STEP = 0.2


class MemberTerms:
    """The terms that hold a group, its prior first, with the member that each row belongs to."""

    def __init__(
        self,
        variable: Variable,
        rows: list[tuple[Expression, Any]],
        prior: Distribution,
        lower: Expression,
        upper: Expression,
        may_have_two_peaks: bool = False,
    ) -> None:
        self.variable, self.rows, self.prior = variable, rows, prior
        self.lower, self.upper, self.size = lower, upper, variable.shape[0]
        # The step of the members' rules, which `LogIntegrals.calibrate` shortens as needed.
        self.step, self.inner = _FIRST_STEP, integrals_in(term for term, _ in rows)
        self.may_have_two_peaks = may_have_two_peaks and len(rows) > 1
        self.inputs = in_order(
            variables_of([lower, upper, *(term for term, _ in rows)]) - {variable}
        )

    @property
    def work(self) -> int:
        table = self.variable.table
        nodes = int(12 / self.step) * (1 + self.may_have_two_peaks) if table is None else len(table)
        return work_of(term for term, _ in self.rows) * nodes

    def finer(self, ratio: float = _FINER) -> MemberTerms:
        """The same, with rules of a shorter step."""
        other = copy.copy(self)
        other.step *= ratio
        changes = {node: node.with_terms(node.terms.finer(ratio)) for node in self.inner}
        other.inner = list(changes.values())
        other.rows = (
            [(term.substitute(changes), own) for term, own in self.rows] if changes else self.rows
        )
        return other

    def shorten_step(self) -> None:
        self.step *= _FINER
        for node in self.inner:
            node.terms.shorten_step()

    def only(self, position: int) -> MemberTerms:
        """The same for a group of one member."""
        one = copy.copy(self)
        one.size, one.rows = 1, []
        for term, owners in self.rows:
            rows = np.flatnonzero(owners.index == position)
            if len(rows):
                one.rows.append((take(term, rows), Owners(np.zeros(len(rows), np.intp), 1)))
        one.inner = integrals_in(term for term, _ in one.rows)
        one.prior = members_of(self.prior, position, self.variable.shape)
        one.lower, one.upper = (
            take(e, position, self.variable.shape) for e in (self.lower, self.upper)
        )
        return one

    def at(self, x: Array, given: Points) -> Points:
        """The points at which the members are `x`. For a group of one, every member is."""
        return Points(
            {**given.values, self.variable: np.broadcast_to(x, self.variable.shape + x.shape[1:])},
            given.rank,
        )

    def log_f(self, x: Array, given: Points, with_prior: bool = True) -> Array:
        """The log of each member's terms."""
        points, rows = self.at(x, given), self.rows if with_prior else self.rows[1:]
        total = sum(owners.reduce(points[t] if t.shape else points[t][None]) for t, owners in rows)
        return np.where(total < np.inf, total, -np.inf)

    def rules(
        self, values: dict[Any, Array], count: int, power: int = 0, within: Any = None
    ) -> many.Rules:
        """The members' rules at each of `count` points, with nodes on the variable's own scale.

        They cover each member's whole range, or the part that is `within` two arrays of limits.
        """
        if self.variable.is_discrete:
            return self._sums(values, count)
        rules, (lower, upper) = self._line_rules(values, count, power, within)
        return rules._replace(nodes=from_line(rules.nodes, lower, upper)[0])

    def draw(self, values: dict[Any, Array], count: int, rng: np.random.Generator) -> Array:
        if self.variable.is_discrete:
            rules = self._sums(values, count)
            nodes = np.broadcast_to(rules.nodes, rules.shares.shape)
            return np.take_along_axis(nodes, many.pick(rules.shares, rng), 1)[:, 0]
        rules, (lower, upper) = self.finer(0.4)._line_rules(values, count, 0)
        return from_line(many.draw_between(rules, rng)[:, None], lower, upper)[0][:, 0]

    def _setting(self, values: dict[Any, Array], count: int) -> tuple[Points, list[Array]]:
        """The other unknowns, with an axis for nodes; and the limits and the prior's bulk."""
        given = Points({variable: value[..., None, :] for variable, value in values.items()}, 2)
        bulk = (
            (0.0, 1.0)
            if self.variable.table is not None
            else rough_bulk(at_points(self.prior, given))
        )
        return given, [given[self.lower], given[self.upper], *bulk]

    def _line_rules(
        self, values: dict[Any, Array], count: int, power: int, within: Any = None
    ) -> tuple[many.Rules, tuple[Array, Array]]:
        given, (lower, upper, *bulk) = self._setting(values, count)
        if within is not None:
            lower, upper = np.maximum(lower, within[0]), np.minimum(upper, within[1])

        guess = guess_on_line(*bulk, lower, upper)
        centre, scale = (np.broadcast_to(each, (self.size, 1, count))[:, 0] for each in guess)
        # A prior too narrow for floats to resolve is as good as a slightly wider bell.
        is_point = (scale < _NARROWEST * np.abs(centre))[:, None]
        scale = np.maximum(scale, _NARROWEST * np.abs(centre))

        def log_f(w: Array, with_prior: bool = True) -> Array:
            x, log_slope = from_line(w, lower, upper)
            logs = self.log_f(x, given, with_prior)
            logs = np.fmax(logs + log_slope, -np.inf) if np.ndim(log_slope) else logs
            if with_prior and is_point.any():
                bell = Normal.unchecked(centre[:, None], scale[:, None]).log_density(w)
                return np.where(is_point, self.log_f(x, given, with_prior=False) + bell, logs)
            return logs

        if not self.may_have_two_peaks:
            return many.line_rules(log_f, *many.peaks(log_f, centre, scale), self.step, power), (
                lower,
                upper,
            )
        # With heavy tails, the prior and the data may each keep a peak of their own.
        wide = np.maximum(scale, np.abs(centre) * 1e-3 + 1)

        def data_alone(w: Array) -> Array:
            return (
                log_f(w, with_prior=False)
                - np.sqrt(1 + ((w - centre[:, None]) / wide[:, None]) ** 2) / 30
            )

        places = [(centre, scale), many.peaks(data_alone, centre, wide)]
        return many.joined_rules(log_f, places, self.step, power), (lower, upper)

    def _sums(self, values: dict[Any, Array], count: int) -> many.Rules:
        given, setting = self._setting(values, count)

        def log_f(x: Array) -> Array:
            return np.broadcast_to(self.log_f(x, given), (self.size, x.shape[1], count))

        if self.variable.table is not None:
            return many.listed_rules(log_f, self.variable.table[None, :, None])
        lower, upper, centre = (
            np.broadcast_to(a, (self.size, 1, count))[:, 0] for a in setting[:3]
        )
        rules = many.whole_number_rules(log_f, lower, upper, np.nan_to_num(centre))
        if rules is None:
            raise LimitError(
                f"A member of {self.variable} spreads over more whole numbers than can be summed "
                "for a group. Give its prior a cap, or use a continuous distribution."
            )
        return rules


class _OverMembers(Expression):
    """A result of the members' rules. Its children are the values of the other unknowns."""

    def __init__(self, terms: MemberTerms, inputs: list[Variable], shape: tuple[int, ...]) -> None:
        super().__init__(tuple(inputs), shape)
        self.terms, self.inputs = terms, inputs

    @property
    def workspace(self) -> int:  # type: ignore[override]
        return self.terms.work

    def compute(self, points: Points, *values: Any) -> Any:
        flat, grid = flattened(self.children, values, points.rank)
        flat, which = without_repeats(flat, int(np.prod(grid)))
        result = self.result(dict(zip(self.inputs, flat, strict=True)), int(which[-1]) + 1)
        return (result if result.shape[-1] == len(which) else result[..., which]).reshape(
            self.shape + grid
        )

    def result(self, values: dict[Any, Array], count: int) -> Array:
        raise NotImplementedError

    def rebuilt(self, *children: Expression) -> Expression:
        other = copy.copy(self)
        vars(other).pop("range", None)
        Expression.__init__(other, children, self.shape)
        return other

    def owners_in(self, group: Variable) -> Array | None:
        """The member of an outer group that each of these members depends on, if it is only one."""
        if any(group in c.variables and c is not group for c in self.children) or group not in set(
            self.inputs
        ):
            return None
        rows = [(owners_of(t, group), own) for t, own in self.terms.rows if group in t.variables]
        if any(outer is None for outer, _ in rows):
            return None
        inner = Owners(np.concatenate([own.index for _, own in rows]), self.terms.size)
        return merged_owners(inner, np.concatenate([outer.index for outer, _ in rows]))  # type: ignore[union-attr]

    def write(self, *parts: Formula) -> Formula:
        return narration.chance_of_data(self.terms.variable, self.variables)


class LogIntegrals(_OverMembers):
    def __init__(self, terms: MemberTerms) -> None:
        super().__init__(terms, terms.inputs, (terms.size,))

    def result(self, values: dict[Any, Array], count: int) -> Array:
        return self.terms.rules(values, count).log_totals

    def with_terms(self, terms: MemberTerms) -> LogIntegrals:
        other = copy.copy(self)
        other.terms = terms
        return other

    def calibrate(self, points: Points, shares: Array, aim: float) -> float:
        """Shorten the rules' step until, at these weighted points, a shorter one changes little.

        Returns the error that is left.
        """
        flat, (count,) = flattened(self.children, [points[child] for child in self.children], 1)
        values, terms = dict(zip(self.inputs, flat, strict=True)), self.terms
        totals, earlier = terms.rules(values, count).log_totals, 0.0
        while True:
            finer = terms.finer().rules(values, count).log_totals
            changes = np.nan_to_num(finer - totals, posinf=0, neginf=0)
            # Errors of different members may cancel in the total, but not in each one's own posterior.
            error = 2 * float(
                np.sum((np.abs(changes.sum(axis=0)) + np.abs(changes).max(axis=0)) * shares)
            )
            error, earlier = max(error, min(earlier, 1) ** 2), error
            if error <= aim or terms.step < _LAST_STEP:
                return error
            totals = finer
            terms.shorten_step()


def integrals_in(terms: Iterable[Expression]) -> list[LogIntegrals]:
    """The integrals over members that the terms hold, whose rules may need to be made finer."""
    found = [node for term in terms for node in term.nodes() if isinstance(node, LogIntegrals)]
    return [node for node in found if node.terms.inner or not node.terms.variable.is_discrete]


class MemberMoments(_OverMembers):
    """The mean and the variance of each row of an expression."""

    def __init__(self, terms: MemberTerms, expression: Expression, owners: Owners) -> None:
        inputs = in_order({*terms.inputs, *expression.variables} - {terms.variable})
        super().__init__(terms, inputs, (2, *expression.shape))
        self.expression, self.owners = expression, owners

    def owners_in(self, group: Variable) -> Array | None:
        outer = None if group in self.expression.variables else super().owners_in(group)
        return (
            None
            if outer is None
            else np.array([outer[self.owners.index].reshape(self.expression.shape)] * 2)
        )

    def cloud(self, points: Points, closeness: float = 1.0) -> tuple[Array, Array]:
        """The expression's values at the nodes of finer rules, and their shares."""
        flat, (count,) = flattened(self.children, [points[child] for child in self.children], 1)
        return self._at_nodes(
            self.terms.finer(min(_CLOUD_STEP / closeness / self.terms.step, 1)),
            dict(zip(self.inputs, flat, strict=True)),
            count,
        )

    def _at_nodes(
        self, terms: MemberTerms, values: dict[Any, Array], count: int
    ) -> tuple[Array, Array]:
        rules = terms.rules(values, count, power=2)
        given = Points({variable: value[..., None, :] for variable, value in values.items()}, 2)
        x = terms.at(rules.nodes, given)[self.expression]
        return x if self.expression.shape else x[None], self.owners.spread(rules.shares)

    def result(self, values: dict[Any, Array], count: int) -> Array:
        x, shares = self._at_nodes(self.terms.finer(), values, count)
        x = np.zeros(shares.shape) if x.dtype == object else np.where(shares > 0, x, 0.0)
        mean = (shares * x).sum(axis=1)
        squares = shares * (x - mean[:, None]) ** 2
        variance = squares.sum(axis=1)
        if self.terms.variable.is_discrete:
            return np.stack([mean, variance])
        # The rules go out as far as a variance needs, so what is left at their ends diverges.
        ends = (shares * x)[:, [0, -1]]
        spread = (shares * np.abs(x)).sum(axis=1, keepdims=True)
        mean = mean + np.where(np.abs(ends) > 1e-4 * spread, ends * np.inf, 0).sum(axis=1)
        return np.stack(
            [mean, np.where(squares[:, [0, -1]].max(axis=1) > 1e-4 * variance, np.inf, variance)]
        )
