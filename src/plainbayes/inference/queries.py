"""The posterior distribution of any expression, by the most exact route that there is."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.distributions import Bernoulli, Distribution, Mixture, Pmf
from plainbayes.distributions.arguments import as_whole
from plainbayes.distributions.series import Series
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import ImpossibleDataError, LimitError
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Points,
    Variable,
    as_expression,
    in_order,
)
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.averaging import Average, compounded
from plainbayes.inference.chances import chance
from plainbayes.inference.conditionals import Closed, Law, components
from plainbayes.inference.core import Core
from plainbayes.inference.graph import table_of, variable_for
from plainbayes.inference.marginal import Batch, Marginal, Resolved
from plainbayes.inference.moments import Moments, moments
from plainbayes.inference.shapes import has_separate_values, is_all_discrete, is_step
from plainbayes.inference.slices import density_of
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import blocks, work_of

_ARITHMETIC = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
}
_MOST_CASES = 1000
_ZERO = as_expression(0)


class Query:
    """Answers questions about a solution, and keeps the steps that it took."""

    def __init__(self, solution: Solution, steps: list[Callable[[], Step]] | None = None) -> None:
        self.solution, self.steps = solution, [] if steps is None else steps

    def say(self, narrate: Callable[..., Step], *facts: Any) -> None:
        self.steps.append(lambda: narrate(*facts))

    def aside(self, solution: Solution | None = None) -> Query:
        """A query for work on the way, whose steps are not part of the story."""
        return Query(solution or self.solution)

    def marginal(self, expression: Expression, about: Any = None) -> Distribution:
        """`about` is the expression as the user knows it, if that differs."""
        about = expression if about is None else about
        expression = self.solution.plan.expand(expression)
        if isinstance(expression, Constant):
            return _known(expression)
        conditional = self.solution.youngest(expression.variables)
        law = conditional.law(expression, self.solution.plan) if conditional else None
        if law is not None:
            return self.averaged(law, expression, about)
        if expression.shape:
            return self._batch(expression, about)
        return (
            self._by_arithmetic(expression, about)
            or self._by_cases(expression, about)
            or self._over_core(expression, about)
        )

    def predict(self, distribution: Distribution, name: str = "new") -> Distribution:
        """The distribution of a new draw, which is an unknown that nothing depends on."""
        distribution = self.solution.plan.expand_distribution(distribution)
        if not parents(distribution):
            return concrete(distribution)
        variable = variable_for(name, distribution)
        return Query(self.solution.with_leaf(Closed(variable, distribution)), self.steps).marginal(
            variable
        )

    def averaged(self, law: Law, expression: Expression, about: Any) -> Distribution:
        """The marginal of an expression that has this law, given other unknowns."""
        distribution = law.distribution and compounded(self, law.distribution)
        if distribution is not None and not parents(distribution):
            return spread_to(concrete(distribution), expression.shape)
        if distribution is not None and distribution.event_shape:
            distribution = components(distribution)
            if distribution is None:
                return self._batch(expression, about)
        if distribution is not None and table_of(distribution) is not None:
            return (
                self._batch(expression, about)
                if expression.shape
                else self._over_core(expression, about)
            )
        law = law if distribution is law.distribution else Law.of(distribution)  # type: ignore[arg-type]
        given = law.mean.variables | law.variance.variables
        if expression.shape and any(
            variable.shape for variable in given if variable not in self.solution.core_of
        ):
            return self._batch(expression, about)
        if not given:
            known = Moments(
                *(Points({}, 0)[each.folded()] for each in (law.mean, law.variance)), 0.0
            )
            find_moments: Any = lambda: known  # noqa: E731
        else:
            find_moments = None
        average = Average(self, law, about)
        if distribution is not None and hasattr(law.mean, "method") | hasattr(
            distribution, "constraints"
        ):
            is_finite_sum = (
                all(v.is_discrete for v in given)
                and not average.core.dims
                and not average.core.domains.long_sum
            )
            if is_finite_sum:
                mixture = average.mixture(average.core.rule)
                self.say(
                    narration.mixed, about, distribution, mixture, average.core, self.solution.plan
                )
                is_single = mixture.weights.shape == (1,) and not mixture.shape
                return mixture.components[0] if is_single else spread_to(mixture, expression.shape)
        find_moments = cache(find_moments or average.moments)
        member = self._member_finder(expression, about)

        def resolve() -> Resolved:
            if distribution is None:
                return self._without_mixture(expression, about, member)
            mixture, error = (
                average.resolve(find_moments())
                if not expression.shape or distribution.shape
                else (None, np.inf)
            )
            is_large = bool(expression.shape) and expression.shape[0] > 100 and error < 1e-3
            if mixture is not None and (error <= average.good_enough or is_large):
                return mixture, error
            if expression.shape or not distribution.is_discrete:
                return self._without_mixture(expression, about, member)
            mixture, error = average.resolve(find_moments(), thoroughly=True)
            return mixture, average.core.checked(error, about)

        is_discrete = (
            distribution.is_discrete
            if distribution is not None
            else has_separate_values(expression)
        )
        marginal = Marginal(
            expression.shape, expression.range, is_discrete, find_moments, resolve, member
        )
        self.say(narration.averaged, about, distribution, average, marginal)
        return marginal

    def _member_finder(self, expression: Expression, about: Any) -> Any:
        if not expression.shape:
            return None
        return cache(
            lambda position: self.aside().marginal(
                _member(expression, position), _member(about, position)
            )
        )

    def _without_mixture(self, expression: Expression, about: Any, member: Any) -> Resolved:
        if expression.shape:
            return _batch_of([member(position) for position in range(expression.shape[0])]), 0.0
        found = self.aside()._by_cases(expression, about) or self.aside()._over_core(
            expression, about
        )
        return found._resolution if isinstance(found, Marginal) else (found, 0.0)

    def _batch(self, expression: Expression, about: Any) -> Distribution:
        """The members' marginals, each found alone, though moments may be found all at once."""
        member, solution = self._member_finder(expression, about), self.solution
        if expression.ndim > 1 or any(variable.categories for variable in expression.variables):
            return Batch([member(position) for position in range(expression.shape[0])])

        def find_moments() -> Moments:
            is_plain = not any(
                node.is_event or is_step(node) for node in expression.nodes() if node.variables
            )
            if is_plain and all(not variable.shape for variable in expression.variables):
                core, (moved,) = solution.core_for([expression])
                return moments(core, moved, _ZERO, about)
            members = Batch([member(position) for position in range(expression.shape[0])])
            return Moments(members.mean(), members.var(), members.error)

        resolve = lambda: self._without_mixture(expression, about, member)  # noqa: E731
        return Marginal(
            expression.shape,
            expression.range,
            has_separate_values(expression),
            find_moments,
            resolve,
            member,
        )

    def _by_arithmetic(self, expression: Expression, about: Any) -> Distribution | None:
        """Combine the marginals of independent parts, as distributions combine."""
        if expression.is_event:
            return Bernoulli(chance(self, expression))
        if not isinstance(expression, Call):
            return None
        unknown = [child for child in expression.children if child.variables]
        function, inner = expression.function, unknown[0]
        is_affine = len(unknown) == 1 and function in _ARITHMETIC
        is_affine = is_affine and not (function is np.divide and inner is expression.children[1])
        if len(unknown) == 2 and (
            function not in _ARITHMETIC
            or self.solution.sources(inner) & self.solution.sources(unknown[1])
        ):
            return None
        if len(unknown) > 2 or (
            not is_affine
            and all(v in self.solution.core_of for v in inner.variables)
            and len(unknown) == 1
            and not is_step(expression)
        ):
            return None
        steps = len(self.steps)
        parts = [
            self.marginal(child) if child.variables else child.value[()]
            for child in expression.children
        ]  # type: ignore[attr-defined]
        if (
            len(unknown) == 1
            and not is_affine
            and not is_step(expression)
            and any(isinstance(p, Marginal) for p in parts)
        ):
            del self.steps[steps:]
            return None
        if len(unknown) == 2 or is_affine:
            result = _ARITHMETIC[function](*parts)
        else:
            own = next(part for part in parts if isinstance(part, Distribution))
            result = own.map(lambda x: function(*[x if part is own else part for part in parts]))
        self.say(narration.combined, about, expression, parts, result)
        return result

    def _by_cases(self, expression: Expression, about: Any) -> Distribution | None:
        """Where an event about continuous unknowns switches the expression, take each side in turn."""
        events = (
            n
            for n in reversed(expression.nodes())
            if n.is_event and not n.shape and not is_all_discrete(n)
        )
        event = next(events, None)
        if event is None:
            return None
        mixture = self._mixed(
            [(event, {event: Constant(True)}), (~event, {event: Constant(False)})], expression
        )
        self.say(narration.by_cases, about, event)
        return mixture

    def _mixed(
        self, cases: list[tuple[Expression, dict[Any, Expression]]], expression: Expression
    ) -> Distribution:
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
        if is_all_discrete(expression):
            core, (moved,) = self.solution.core_for([expression])
            result = self._discrete(core, moved, about)
            self.say(narration.over_core, about, expression, lambda: core, result)
            return result
        unfolded = cache(lambda: self.solution.core_for([expression]))

        def resolve() -> Resolved:
            core, (moved,) = unfolded()
            discrete = in_order(variable for variable in moved.variables if variable.is_discrete)
            if not discrete:
                return density_of(core, moved)
            return self.aside(Solution.of(core))._by_values(core, discrete, moved), core.error

        marginal = Marginal(
            (),
            expression.range,
            False,
            lambda: moments(unfolded()[0], unfolded()[1][0], _ZERO, about),
            resolve,
        )
        self.say(narration.over_core, about, expression, lambda: unfolded()[0], marginal)
        return marginal

    def _by_values(
        self, core: Core, discrete: list[Variable], expression: Expression
    ) -> Distribution:
        """A mixture over the values of the discrete unknowns in an expression."""
        nodes = core.nodes(core.rule, discrete)
        nodes = nodes.where(nodes.log_shares > -25)
        settings = list(
            dict.fromkeys(
                zip(*[nodes.values[variable].tolist() for variable in discrete], strict=True)
            )
        )
        if len(settings) > _MOST_CASES:
            raise LimitError(
                f"`{expression}` mixes continuous unknowns with {len(settings):,} settings of discrete "
                "ones. Its mean and sd are available; for quantiles, use post.sample()."
            )
        cases = []
        for setting in settings:
            known = {
                v: Constant(np.fromiter([x], nodes.values[v].dtype).reshape(()))
                for v, x in zip(discrete, setting, strict=True)
            }
            cases.append((as_expression([v == x for v, x in known.items()]), known))
        return self._mixed(cases, expression)

    def _discrete(self, core: Core, expression: Expression, about: Any) -> Distribution:
        long_sum = core.domains.long_sum
        has_tail = (
            long_sum is not None and long_sum.variable in expression.variables and long_sum.has_tail
        )
        if long_sum is not None and long_sum.variable is expression and has_tail:
            return Series(long_sum.log_f, long_sum.lower, long_sum.upper, **long_sum.options)

        def table(rule: Any) -> Pmf:
            nodes = core.nodes(rule, expression.variables)
            if isinstance(expression, Variable):
                values, logs = (
                    core.integrand.sums.domains[expression].values,
                    core.log_shares_of(expression, rule),
                )
            else:
                parts = [
                    nodes.points(block)[expression]
                    for block in blocks(len(nodes.log_shares), work_of([expression]))
                ]
                values, logs = np.concatenate(parts), nodes.log_shares
            is_whole = values.dtype == float and np.all(values == np.floor(values))
            return Pmf.from_logs(as_whole(values) if is_whole else values, logs)

        def settled() -> Resolved:
            if not core.dims:
                return table(core.rule), 0.0
            variable = in_order(expression.variables)[0]
            estimate = core.refine(
                lambda rule: (np.exp(core.log_shares_of(variable, rule)).cumsum(), 0.5)
            )
            return table(estimate.rule), core.checked(estimate.error, about)

        if not has_tail:
            return settled()[0]
        return Marginal(
            (), expression.range, True, lambda: moments(core, expression, _ZERO, about), settled
        )


def _known(constant: Constant) -> Distribution:
    values = constant.value * 1 if constant.value.dtype == bool else constant.value
    return (
        Batch([_known(Constant(value)) for value in values]) if values.shape else Pmf([values[()]])
    )


def _member(expression: Any, position: int) -> Expression:
    return take(expression, position) if expression.ndim == 1 else expression.at(position)


def _batch_of(members: list[Distribution]) -> Distribution:
    """One batch of a family, if the members are all of it."""
    first: Any = members[0]
    if hasattr(first, "constraints") and all(type(member) is type(first) for member in members):
        return first.unchecked(
            *map(np.array, zip(*[member.parameters for member in members], strict=True))
        )
    return Batch(members)


def spread_to(distribution: Distribution, shape: tuple[int, ...]) -> Distribution:
    """A batch of this shape, even where every member has the same distribution."""
    shape = shape[: len(shape) - len(distribution.event_shape)]
    if distribution.shape == shape:
        return distribution
    if not distribution.parameters or isinstance(distribution, Mixture):
        return Batch([distribution] * shape[0])
    return distribution.map_parameters(
        lambda x, n: np.broadcast_to(x, shape + np.shape(x)[np.ndim(x) - n :])
    )
