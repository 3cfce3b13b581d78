"""The posterior distribution of any expression, by the most exact route that there is."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.distributions import Bernoulli, Distribution, Mixture, Pmf
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import ImpossibleDataError, LimitError
from plainbayes.expressions import Call, Constant, Expression, as_expression, in_order
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.averaging import Average, compounded
from plainbayes.inference.chances import chance
from plainbayes.inference.conditionals import Closed, Law, components
from plainbayes.inference.core import Core
from plainbayes.inference.direct import continuous_density, discrete_marginal
from plainbayes.inference.graph import table_of, variable_for
from plainbayes.inference.marginal import Batch, Marginal, Resolved, batch_of, spread_to
from plainbayes.inference.moments import Moments, moments
from plainbayes.inference.shapes import has_separate_values, is_all_discrete, is_step
from plainbayes.inference.solution import Solution

_ARITHMETIC = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
}
_MOST_CASES = 1000
# Past this many members, or at this error, one more integral a member is not worth its time.
_MANY_MEMBERS, _FAIR_ERROR = 100, 1e-3
_ZERO = as_expression(0)


class Query:
    """Answers questions about a solution, and keeps the steps that it took.

    `about` is an expression as the user knows it, for steps and messages.
    """

    def __init__(self, solution: Solution, steps: list[Callable[[], Step]] | None = None) -> None:
        self.solution, self.steps = solution, [] if steps is None else steps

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

    def predict(self, distribution: Distribution, name: str = "new") -> Distribution:
        """The distribution of a new draw, which is an unknown that nothing depends on."""
        distribution = self.solution.plan.expand_distribution(distribution)
        if not parents(distribution):
            return concrete(distribution)
        leaf = Closed(variable_for(name, distribution), distribution)
        return Query(self.solution.with_leaf(leaf), self.steps).marginal(leaf.variable)

    def _by_law(self, law: Law, expression: Expression, about: Any) -> Distribution | None:
        """Average the distribution that the expression has, given other unknowns."""
        distribution = law.distribution and compounded(self, law.distribution)
        if distribution is not None:
            if not parents(distribution):
                return spread_to(concrete(distribution), expression.shape)
            distribution = components(distribution) if distribution.event_shape else distribution
            if distribution is None or table_of(distribution) is not None:
                return None
            law = Law.of(distribution)
        given = law.mean.variables | law.variance.variables
        if expression.shape and any(parent.shape for parent in given):
            return None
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
        if distribution is None and law.source.terms.variable.categories:
            return average.from_members(is_discrete=True)[0]
        member = self._member_finder(expression, about)
        marginal = Marginal(
            expression, lambda: average.moments, lambda: self._resolve(average, member), member
        )
        self.say(narration.averaged, about, distribution, average, marginal)
        return marginal

    def _resolve(self, average: Average, member: Any) -> Resolved:
        """An average's density: as a mixture if that is smooth enough, and else by a slower way."""
        expression, is_closed = average.quantity, average.law.distribution is not None
        is_discrete = has_separate_values(expression)
        found, error = average.fine_mixture() if is_closed else average.from_members(is_discrete)
        is_costly = not is_closed or (expression.shape and expression.shape[0] > _MANY_MEMBERS)
        if error <= (
            average.core.plan.tol or _FAIR_ERROR if is_costly else average.core.good_enough
        ):
            return spread_to(found, expression.shape), error
        if expression.shape:
            return batch_of([member(position) for position in range(expression.shape[0])])
        if is_closed and is_discrete:
            found, error = average.fine_mixture(thoroughly=True)
            return found, average.core.checked(error, average.about)
        slower = self.aside()._over_core(expression, average.about)
        return slower.resolution if isinstance(slower, Marginal) else (slower, 0.0)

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
        if prefers_nodes and not first.variables.isdisjoint(self.solution.core_of):
            return None
        inner = Query(self.solution)
        parts: Any = [
            child.value[()] if isinstance(child, Constant) else inner.marginal(child)
            for child in children
        ]
        own = next(part for part in parts if isinstance(part, Distribution))
        if prefers_nodes and isinstance(own, Marginal):
            return None
        if is_arithmetic:
            result = _ARITHMETIC[function](*parts)
        else:
            result = own.map(lambda x: function(*[x if part is own else part for part in parts]))
        self.steps += inner.steps
        self.say(narration.combined, about, expression, parts, result)
        return result

    def _by_cases(self, expression: Expression, about: Any) -> Distribution | None:
        """Where an event about continuous unknowns switches the expression, take each side in turn."""
        for event in reversed(expression.nodes()):
            if event.is_event and not event.shape and not is_all_discrete(event):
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
        return parts[0] if len(parts) == 1 else Mixture.from_logs(parts, log_weights)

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
