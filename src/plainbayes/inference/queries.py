"""The posterior distribution of any expression, by the most exact route that there is."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.distributions import Bernoulli, Distribution, Pmf
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError, LimitError
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Index,
    Total,
    Variable,
    as_expression,
    in_order,
)
from plainbayes.expressions.rows import take
from plainbayes.expressions.vectors import Position
from plainbayes.inference import narration
from plainbayes.inference.averaging import Average, compounded
from plainbayes.inference.chances import chance
from plainbayes.inference.conditionals import Closed, Law, components
from plainbayes.inference.core import Core
from plainbayes.inference.direct import continuous_density, discrete_marginal
from plainbayes.inference.effects import Members
from plainbayes.inference.graph import table_of, variable_for
from plainbayes.inference.marginal import Batch, Marginal, Resolved, batch_of, mixture_of, spread_to
from plainbayes.inference.moments import Moments, moments
from plainbayes.inference.shapes import (
    has_separate_values,
    is_all_discrete,
    is_step,
    without_corners,
)
from plainbayes.inference.solution import Solution
from plainbayes.limits import MAX_GROUP_DENSITIES

_ARITHMETIC = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
}
_MOST_CASES = 1000
# Past this many members, or at this error, one more integral a member is not worth its time.
_MANY_MEMBERS, _FAIR_ERROR = 100, 1e-3
# A mixture with few components is quick to query; one with many is a last resort.
_FEW_NODES, _MANY_NODES = 150, 1e5
_OF_MANY = {np.add: "sum_of", np.minimum: "min_of", np.maximum: "max_of"}
_ZERO = as_expression(0)


class Query:
    """Answers questions about a solution, and keeps the steps that it took.

    `about` is an expression as the user knows it, for steps and messages.
    """

    def __init__(self, solution: Solution, steps: list[Callable[[], Step]] | None = None) -> None:
        self.solution, self.steps = solution, [] if steps is None else steps
        # Whether no answer so far needs a density to be found numerically.
        self.is_exact = True

    def say(self, narrate: Callable[..., Step], *facts: Any) -> None:
        self.steps.append(lambda: narrate(*facts))

    def aside(self, solution: Solution | None = None) -> Query:
        """A query for work on the way, whose steps are not part of the story."""
        return Query(solution or self.solution)

    def marginal(self, expression: Expression, about: Any = None) -> Distribution:
        about = expression if about is None else about
        expression = self.solution.plan.expand(expression)
        if isinstance(expression, Constant):
            return _known(expression)
        conditional = self.solution.youngest(expression.variables)
        law = conditional.law(expression, self.solution.plan) if conditional else None
        by_law = self._by_law(law, expression, about) if law else None
        if expression.shape:
            return by_law or self._member_by_member(expression, about)
        return (
            by_law
            or self._by_arithmetic(expression, about)
            or self._by_cases(expression, about)
            or self._over_core(expression, about)
        )

    def predict(self, distribution: Distribution, name: str = "prediction") -> Distribution:
        """The distribution of a new draw, which is an unknown that nothing depends on."""
        distribution = self.solution.plan.expand_distribution(distribution)
        if not parents(distribution):
            return concrete(distribution)
        leaf = Closed(variable_for(name, distribution), distribution)
        return Query(self.solution.with_leaf(leaf), self.steps).marginal(leaf.variable)

    def _by_law(self, law: Law, expression: Expression, about: Any) -> Distribution | None:
        """Average the distribution that the expression has, given other unknowns."""
        distribution = law.distribution and compounded(self, law.distribution, about)
        if distribution is not None:
            if not parents(distribution):
                return spread_to(concrete(distribution), expression.shape)
            distribution = components(distribution) if distribution.event_shape else distribution
            if distribution is None or table_of(distribution) is not None:
                return None
            law = Law.of(distribution)
        while expression.shape and any(parent.shape for parent in law.parents):
            # Each member depends on a member of an outer group, whose own rules can average over it.
            outer = self.solution.youngest(law.parents)
            parts = (
                [outer.law(part, self.solution.plan) for part in (law.mean, law.variance)]
                if isinstance(outer, Members)
                else [None]
            )
            if parts[0] is None or parts[-1] is None:
                return None
            law, distribution = Law(None, parts[0].mean, parts[0].variance + parts[-1].mean), None
        average = Average(self, law, expression, about)
        if average.is_finite_sum:
            mixture = average.mixture(average.core.rule)
            self.say(
                narration.mixed, about, distribution, mixture, average.core, self.solution.plan
            )
            only = (
                mixture.components[0]
                if mixture.weights.shape == (1,) and not mixture.shape
                else mixture
            )
            return spread_to(only, expression.shape)
        if law.source is not None and law.source.terms.variable.categories:
            return average.from_members(is_discrete=True)[0]
        member = self._member_finder(expression, about)
        marginal = Marginal(
            expression, lambda: average.moments, lambda: self._resolve(average, member), member
        )
        self.is_exact = False
        self.say(narration.averaged, about, distribution, average, marginal)
        return marginal

    def _resolve(self, average: Average, member: Any) -> Resolved:
        """An average's density, by the cheapest way that is accurate enough."""
        expression, core, closed = average.quantity, average.core, average.law.distribution
        size, is_discrete = math.prod(expression.shape), has_separate_values(expression)
        ways: list[Callable[[], Resolved]] = [lambda: average.from_members(is_discrete)]
        if closed is None and average.law.source is None:
            return self._resolve_slowly(average, member)
        if closed is not None:
            ways = [] if is_discrete or size > MAX_GROUP_DENSITIES else ways
            ways = [
                lambda: average.fine_mixture(_FEW_NODES),
                *ways,
                lambda: average.fine_mixture(_MANY_NODES / size),
            ]
        best = None
        for way in ways:
            best = min(filter(None, [best, way()]), key=operator.itemgetter(1))
            if best[1] <= core.good_enough or (
                size > 1 and way is not ways[0] and best[1] <= (core.plan.tol or _FAIR_ERROR)
            ):
                break
        assert best is not None
        is_fair = best[1] <= (
            core.plan.tol or (_FAIR_ERROR if size > 1 or closed is None else 10 * core.good_enough)
        )
        if not is_fair and size <= _MANY_MEMBERS:
            # The slower ways can fail on densities that a mixture takes in its stride, such as poles.
            with suppress(ImproperError, AccuracyError):
                best = min(best, self._resolve_slowly(average, member), key=operator.itemgetter(1))
        return spread_to(best[0], expression.shape), core.checked(best[1], average.about)

    def _resolve_slowly(self, average: Average, member: Any) -> Resolved:
        expression, closed = average.quantity, average.law.distribution
        if expression.shape:
            return batch_of([member(position) for position in range(expression.shape[0])])
        effects = self.solution.youngest(expression.variables)
        if isinstance(effects, Members) and isinstance(expression, Index) and closed is None:
            own = effects.member(expression.positions, self.solution.plan)
            if not parents(own):
                return concrete(own), self.solution.error
            return Average(self, Law.of(own), expression, average.about).fine_mixture(_FEW_NODES)
        unknown = [value for value in closed.parameters if value.variables] if closed else []
        if has_separate_values(expression) and len(unknown) == 1 and not unknown[0].shape:
            found: Any = average.through(unknown[0], self.aside().marginal(unknown[0]))
        else:
            found = self.aside()._over_core(expression, average.about)
        return (
            found.resolution
            if isinstance(found, Marginal)
            else (found, getattr(found, "error", 0.0))
        )

    def _member_finder(self, expression: Expression, about: Any) -> Any:
        def member(position: int) -> Distribution:
            parts = (
                take(e, position) if e.ndim == 1 else e.at(position) for e in (expression, about)
            )
            return self.aside().marginal(*parts)

        return cache(member) if expression.shape else None

    def _member_by_member(self, expression: Expression, about: Any) -> Distribution:
        """A batch whose members are found one by one, though their moments may be found at once."""
        member, positions = self._member_finder(expression, about), range(expression.shape[0])
        if expression.ndim > 1 or any(variable.categories for variable in expression.variables):
            return Batch([member(position) for position in positions])

        def find_moments() -> Moments:
            has_jumps = any(
                n.is_event or is_step(n) for n in expression.nodes() if not is_all_discrete(n)
            )
            if not has_jumps and not any(variable.shape for variable in expression.variables):
                core, (moved,) = self.solution.core_for([expression])
                return moments(core, moved, _ZERO, about)
            members = Batch([member(position) for position in positions])
            return Moments(members.mean(), members.var(), members.error)

        return Marginal(
            expression, find_moments, lambda: batch_of([*map(member, positions)]), member
        )

    def _by_arithmetic(self, expression: Expression, about: Any) -> Distribution | None:
        """Combine the marginals of independent parts, as distributions combine."""
        if expression.is_event:
            return Bernoulli(chance(self, expression))
        if isinstance(expression, Position):
            positions = range(expression.children[0].shape[0])
            return Pmf(positions, [chance(self.aside(), expression == i) for i in positions])
        if isinstance(expression, Total):
            return self._of_independent_members(expression)
        if not isinstance(expression, Call):
            return None
        function, children = expression.function, expression.children
        first, *others = [child for child in children if child.variables]
        is_arithmetic = function in _ARITHMETIC and (
            others or function is not np.divide or first is children[0]
        )
        if others and (
            not is_arithmetic or self.solution.sources(first) & self.solution.sources(others[0])
        ):
            return None
        # A smooth function of a numerical marginal is better taken at the nodes themselves.
        prefers_nodes = not is_arithmetic and not is_step(expression)
        if prefers_nodes and (
            len(first.variables) > 1 or not first.variables.isdisjoint(self.solution.core_of)
        ):
            return None
        inner = Query(self.solution)
        parts: Any = [
            child.value[()] if isinstance(child, Constant) else inner.marginal(child)
            for child in children
        ]
        own = next(part for part in parts if isinstance(part, Distribution))
        has_long_tail = own.is_discrete and np.all(own.finite_moments < np.inf)
        if prefers_nodes and (not inner.is_exact or has_long_tail):
            return None
        if is_arithmetic:
            result = _ARITHMETIC[function](*parts)
        else:
            result = own.map(lambda x: function(*[x if part is own else part for part in parts]))
        self.steps += inner.steps
        self.is_exact &= inner.is_exact
        self.say(narration.combined, about, expression, parts, result)
        return result

    def _of_independent_members(self, total: Total) -> Distribution | None:
        """The sum, least or greatest of a vector whose members share nothing."""
        vector, name = total.children[0], _OF_MANY.get(total.operation)
        conditional = self.solution.youngest([vector]) if isinstance(vector, Variable) else None
        if (
            not isinstance(conditional, Closed)
            or not conditional.is_group()
            or vector.ndim > 1
            or name is None
        ):
            return None
        each = concrete(conditional.member(None, self.solution.plan))
        if each.has_unknowns or (each.shape and name != "sum_of"):
            return None
        return reduce(operator.add, each) if each.shape else getattr(each, name)(vector.shape[0])

    def _by_cases(self, expression: Expression, about: Any) -> Distribution | None:
        """Where an event about continuous unknowns switches the expression, take each side in turn."""
        expression = without_corners(expression)
        for event in reversed(expression.nodes()):
            if event.is_event and not event.shape and not is_all_discrete(event):
                self.is_exact = False
                self.say(narration.by_cases, about, event)
                sides = [(event, {event: Constant(True)}), (~event, {event: Constant(False)})]
                return self._mixed(sides, expression)
        return None

    def _mixed(
        self, cases: list[tuple[Expression, dict[Any, Any]]], expression: Expression
    ) -> Distribution:
        """The mixture over some events, each with what it makes known."""
        parts, log_weights = [], []
        for event, known in cases:
            try:
                solution, (moved,), log_chance = self.solution.given(
                    event, [expression.substitute(known)]
                )
            except ImpossibleDataError:
                continue
            parts.append(self.aside(solution).marginal(moved))
            log_weights.append(log_chance)
        return parts[0] if len(parts) == 1 else mixture_of(parts, log_weights)

    def _over_core(self, expression: Expression, about: Any) -> Distribution:
        """Evaluate the expression at the nodes of a core that has all of its unknowns."""

        @cache
        def unfolded() -> tuple[Core, Expression]:
            core, (moved,) = self.solution.core_for([expression])
            return core, moved

        def resolve() -> Resolved:
            return continuous_density(*unfolded()) or _by_values(*unfolded())

        if is_all_discrete(expression):
            marginal = discrete_marginal(*unfolded(), about)
        else:
            marginal = Marginal(expression, lambda: moments(*unfolded(), _ZERO, about), resolve)
        self.is_exact &= not isinstance(marginal, Marginal)
        self.say(narration.over_core, about, expression, lambda: unfolded()[0], marginal)
        return marginal


def _by_values(core: Core, expression: Expression) -> Resolved:
    """A mixture over the values of the discrete unknowns in a continuous expression."""
    discrete = in_order(variable for variable in expression.variables if variable.is_discrete)
    nodes = core.nodes(core.rule, discrete)
    nodes = nodes.where(nodes.log_shares > -25)
    columns = [nodes.values[variable] for variable in discrete]
    examples = dict(
        zip(
            zip(*[column.tolist() for column in columns], strict=True),
            range(len(columns[0])),
            strict=True,
        )
    )
    if len(examples) > _MOST_CASES:
        raise LimitError(
            f"`{expression}` mixes continuous unknowns with {len(examples):,} settings of discrete "
            "ones. Its mean and sd are available; for quantiles, use post.sample()."
        )
    cases = []
    for row in examples.values():
        known = {v: Constant(column[row, ...]) for v, column in zip(discrete, columns, strict=True)}
        cases.append((as_expression([v == value for v, value in known.items()]), known))
    return Query(Solution.of(core))._mixed(cases, expression), core.error


def _known(constant: Constant) -> Distribution:
    values = constant.value * 1 if constant.value.dtype == bool else constant.value
    return Batch([_known(Constant(row)) for row in values]) if values.shape else Pmf([values[()]])
