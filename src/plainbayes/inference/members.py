"""A group's members, each integrated by a rule of its own, given the other unknowns."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, listed, template
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import at_points, members_of, points_last
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import merged_owners, owners_of, take
from plainbayes.inference import narration
from plainbayes.inference.conditionals import Law, Memberwise
from plainbayes.inference.shapes import Traits, traits_of
from plainbayes.inference.terms import flattened, rough_bulk, variables_of, work_of
from plainbayes.numerics import Array, many
from plainbayes.numerics.links import from_line, guess_on_line
from plainbayes.numerics.owners import Owners

if TYPE_CHECKING:
    from plainbayes.inference.plan import Plan

_USUAL_NODES = 21


class MemberTerms:
    """The terms that hold a group, with the member that each of their rows belongs to."""

    def __init__(
        self,
        variable: Variable,
        rows: list[tuple[Expression, Any]],
        prior: Distribution,
        lower: Expression,
        upper: Expression,
        tol: float | None,
    ) -> None:
        self.variable, self.rows, self.prior = variable, rows, prior
        self.lower, self.upper, self.size = lower, upper, variable.shape[0]
        self.tol, self.extra_halvings = min(tol or 1e-6, 1e-6) / 4, 0
        self.inputs = in_order(
            variables_of([lower, upper, *(term for term, _ in rows)]) - {variable}
        )

    @property
    def work(self) -> int:
        table = self.variable.table
        return work_of(term for term, _ in self.rows) * (
            _USUAL_NODES if table is None else len(table)
        )

    def only(self, position: int) -> MemberTerms:
        """The same for a group of one member."""
        one = copy.copy(self)
        one.size, one.rows = 1, []
        for term, owners in self.rows:
            rows = np.flatnonzero(owners.index == position)
            if len(rows):
                one.rows.append((take(term, rows), Owners(np.zeros(len(rows), np.intp), 1)))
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

    def log_f(self, x: Array, given: Points) -> Array:
        """The log of each member's terms."""
        points = self.at(x, given)
        total = sum(
            owners.reduce(points[t] if t.shape else points[t][None]) for t, owners in self.rows
        )
        return np.where(total < np.inf, total, -np.inf)

    def rules(self, values: dict[Any, Array], count: int, power: int = 0) -> many.Rules:
        """The members' rules at each of `count` points, with nodes on the variable's own scale."""
        if self.variable.is_discrete:
            return self._sums(values, count)
        rules, (lower, upper) = self._line_rules(values, count, power, self.extra_halvings)
        return rules._replace(nodes=from_line(rules.nodes, lower, upper)[0])

    def draw(self, values: dict[Any, Array], count: int, rng: np.random.Generator) -> Array:
        if self.variable.is_discrete:
            rules = self._sums(values, count)
            nodes = np.broadcast_to(rules.nodes, rules.shares.shape)
            return np.take_along_axis(nodes, many.pick(rules.shares, rng), 1)[:, 0]
        rules, (lower, upper) = self._line_rules(values, count, 0, extra_halvings=1)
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
        self, values: dict[Any, Array], count: int, power: int, extra_halvings: int
    ) -> tuple[many.Rules, tuple[Array, Array]]:
        given, (lower, upper, *bulk) = self._setting(values, count)

        def log_f(w: Array) -> Array:
            x, log_slope = from_line(w, lower, upper)
            logs = self.log_f(x, given)
            return np.fmax(logs + log_slope, -np.inf) if np.ndim(log_slope) else logs

        guess = (
            np.broadcast_to(a, (self.size, 1, count))[:, 0]
            for a in guess_on_line(*bulk, lower, upper)
        )
        centre, scale = many.peaks(log_f, *guess)
        return many.line_rules(log_f, centre, scale, self.tol, extra_halvings, power), (
            lower,
            upper,
        )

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
        self.terms, self.inputs, self.workspace = terms, inputs, terms.work

    def compute(self, points: Points, *values: Any) -> Any:
        flat, grid = flattened(self.children, values, points.rank)
        result = self.result(dict(zip(self.inputs, flat, strict=True)), int(np.prod(grid)))
        return result.reshape(self.shape + grid)

    def result(self, values: dict[Any, Array], count: int) -> Array:
        raise NotImplementedError

    def rebuilt(self, *children: Expression) -> Expression:
        other = copy.copy(self)
        vars(other).pop("range", None)
        Expression.__init__(other, children, self.shape)
        return other

    def write(self, *parts: Formula) -> Formula:
        return narration.chance_of_data(self.terms.variable, self.variables)


class LogIntegrals(_OverMembers):
    def __init__(self, terms: MemberTerms) -> None:
        super().__init__(terms, terms.inputs, (terms.size,))

    def result(self, values: dict[Any, Array], count: int) -> Array:
        return self.terms.rules(values, count).log_totals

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

    def error_at(self, points: Points) -> float:
        """How much the rules' total changes between these points when their step is halved."""
        finer: Any = self.rebuilt(*self.children)
        finer.terms = copy.copy(self.terms)
        finer.terms.extra_halvings = 1
        changes = np.nan_to_num(points[finer] - points[self], posinf=0, neginf=0)
        return 2 * float(np.abs(changes.sum(axis=0)).max() + np.abs(changes).max())


class _Moments(_OverMembers):
    """The mean and the variance of each row of an expression."""

    def __init__(self, terms: MemberTerms, expression: Expression, owners: Owners) -> None:
        inputs = in_order({*terms.inputs, *expression.variables} - {terms.variable})
        super().__init__(terms, inputs, (2, *expression.shape))
        self.expression, self.owners = expression, owners

    def result(self, values: dict[Any, Array], count: int) -> Array:
        rules = self.terms.rules(values, count, power=2)
        given = Points({variable: value[..., None, :] for variable, value in values.items()}, 2)
        shares = self.owners.spread(rules.shares)
        x = np.where(shares > 0, self.terms.at(rules.nodes, given)[self.expression], 0.0)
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


class Members(Memberwise):
    def __init__(self, terms: MemberTerms) -> None:
        self.terms, self.variable, self.variables = terms, terms.variable, (terms.variable,)
        self.log_integrals, self.work = LogIntegrals(terms), terms.work

    def parents(self, plan: Plan) -> frozenset[Variable]:
        return plan.expand(self.log_integrals).variables

    def member(self, position: Any, plan: Plan) -> Distribution:
        one = self.terms.only(position)
        moments = self._moments(one, self.variable.at(position), plan)
        log_total = plan.expand(LogIntegrals(one)).folded().at(0)
        parts = [log_total, moments.at(0), moments.at(1), one.lower, one.upper, *one.inputs]
        return MemberPosterior(one, [plan.expand(part) for part in parts])

    def _moments(self, terms: MemberTerms, expression: Expression, plan: Plan) -> Expression:
        if self.variable.categories and any(
            node is self.variable for node in (expression, *expression.children)
        ):
            expression = self.variable.at(0) == self.variable.categories[0]
        owners = (
            Owners(np.zeros(1, np.intp), 1)
            if terms.size == 1
            else owners_of(expression, self.variable)
        )
        assert owners is not None
        return plan.expand(_Moments(terms, expression, owners)).folded()

    def law(self, expression: Expression, plan: Plan) -> Law | None:
        owners = owners_of(expression, self.variable) if expression.ndim < 2 else None
        is_rough = Traits.ROUGH in traits_of(expression).get(self.variable, Traits.NONE)
        if (
            owners is None
            or self.variable.categories
            or (is_rough and not self.variable.is_discrete)
        ):
            return None
        position = None if expression.shape else int(owners.index[0])
        if (
            position is not None
            and expression.children[0] is self.variable
            and not hasattr(expression, "function")
        ):
            distribution: Any = self.member(position, plan)
            return Law(distribution, *distribution.parts[1:3])
        moments = self._moments(
            self.terms if position is None else self.terms.only(position), expression, plan
        )
        return Law(None, moments.at(0), moments.at(1))

    def draw(self, points: Points, size: int, rng: np.random.Generator, plan: Plan) -> list[Array]:
        inputs = self.terms.inputs
        flat, _ = flattened(inputs, [points[plan.expand(variable)] for variable in inputs], 1)
        return [self.terms.draw(dict(zip(inputs, flat, strict=True)), size, rng)]


class MemberPosterior(Distribution):
    """One member, given the other unknowns. `parts` are its log total, mean, variance, limits, and
    then the values of those unknowns."""

    def __init__(self, terms: MemberTerms, parts: list[Any]) -> None:
        self.terms, self.parts = terms, parts
        self.is_discrete, self.labels = terms.variable.is_discrete, terms.variable.categories
        if terms.variable.table is not None:
            self.values = terms.variable.table

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        axes = [0] * 5 + [variable.ndim for variable in self.terms.inputs]
        return type(self)(
            self.terms, [fn(part, n) for part, n in zip(self.parts, axes, strict=True)]
        )

    def support(self) -> tuple[Any, Any]:
        return self.parts[3], self.parts[4]

    def log_density(self, x: Any) -> Any:
        rank = max(np.ndim(x), len(self.shape), 1)

        def lifted(value: Any, own: int) -> Array:
            value = np.asarray(value)
            return points_last(
                value.reshape((1,) * (rank + own - value.ndim) + value.shape), own, rank
            )

        pairs = zip(self.terms.inputs, self.parts[5:], strict=True)
        given = Points({variable: lifted(value, variable.ndim) for variable, value in pairs}, rank)
        return self.terms.log_f(lifted(x, 0)[None], given)[0] - self.parts[0]

    def _mean(self) -> Any:
        return self.parts[1]

    def _var(self) -> Any:
        return self.parts[2]

    def formula(self) -> Formula:
        return template(
            "p({} | {})", None, self.terms.variable, listed([*self.terms.inputs, "data"])
        )
