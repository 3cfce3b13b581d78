"""The posterior distribution of any expression, by the most exact route that there is."""

from __future__ import annotations

import operator
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, Normal, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.numerical.skewed import Skewed
from plainbayes.distributions.symbolic import concrete, is_fraction_of_count, parents
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Points, as_expression
from plainbayes.expressions.calls import Columns
from plainbayes.expressions.discreteness import is_step
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.answers.average_density import (
    GROUP_AIM,
    density_of_average,
    density_of_members,
    member_tables,
)
from plainbayes.inference.answers.averaging import (
    Average,
    compounded,
    conditional_of,
)
from plainbayes.inference.answers.batches import Batch, spread_to
from plainbayes.inference.answers.chains import mixed_over_states, of_steps
from plainbayes.inference.answers.columns import ByColumns
from plainbayes.inference.answers.composition import by_cases, by_parts, by_terms, by_values
from plainbayes.inference.answers.drawn_marginals import by_draws
from plainbayes.inference.answers.marginal import Marginal, Member
from plainbayes.inference.answers.query import Query
from plainbayes.inference.answers.ratings import average_rating
from plainbayes.inference.answers.shared_noise import with_shared_noise
from plainbayes.inference.answers.sums import as_sum_of_terms, by_convolution
from plainbayes.inference.conditionals.base import ConditionalDistribution
from plainbayes.inference.conditionals.closed_form import Closed, components
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.cores.core import Core
from plainbayes.inference.graph import table_of, variable_for
from plainbayes.inference.over_core.density import density
from plainbayes.inference.over_core.existence import changes_sign
from plainbayes.inference.over_core.mixtures import mixture
from plainbayes.inference.over_core.moments import Moments, moments
from plainbayes.inference.over_core.smoothing import smoothed
from plainbayes.inference.over_core.tables import table
from plainbayes.inference.predictors import predictors_of, with_stand_in
from plainbayes.inference.routes import Approximation
from plainbayes.inference.rules.subtotals import is_wide
from plainbayes.inference.solution import Solution
from plainbayes.inference.traits import is_rough, poles_in
from plainbayes.numerics import Array

_ZERO = as_expression(0)
# Up to this many members are each worth an integral of their own.
_FEW_MEMBERS = 12


class PosteriorQuery(Query):
    """Tries a conditional distribution, then independent parts or cases, and last a core."""

    def marginal(self, expression: Expression, about: Expression | None = None) -> Distribution:
        about = expression if about is None else about
        expression = self.solution.plan.expand(expression)
        if isinstance(expression, Constant):
            return _known(expression)
        if isinstance(expression, Columns):
            return ByColumns([self.marginal(column) for column in expression.children])
        found = of_steps(self, expression, about) or by_convolution(self, expression, about)
        if not found and not self._has_separate_cores(expression):
            found = self._by_conditional(expression, about)
        if expression.shape:
            return found or self._member_by_member(expression, about)
        for route in (by_parts, by_terms, by_cases):
            if not found and route.__name__ not in self.solution.plan.settings.skipped:
                found = route(self, expression, about)
        found = found or self.over_core(expression, about)
        if isinstance(found, Marginal) and found.transformed is None:
            found.transformed = lambda function: self.aside().marginal(function(expression))
        return found

    def predict(self, distribution: Distribution, name: str = "prediction") -> Distribution:
        distribution = self.solution.plan.expand_distribution(distribution)
        if not parents(distribution):
            return concrete(distribution)
        if is_fraction_of_count(distribution):
            own, scaled = distribution.base, concrete(distribution).scaled  # type: ignore[attr-defined]
        else:
            own, scaled = distribution, as_expression
        leaf = Closed(variable_for(name, own), own)
        inner = self.aside(self.solution.with_leaf(leaf))
        found = inner.marginal(scaled(leaf.variable))
        self.adopt(inner)
        return found

    def _has_separate_cores(self, vector: Expression) -> bool:
        """Whether the members of a short vector are coupled only by being asked for together."""
        cores = {core for core in self.solution.cores if core.dims}
        if len(cores) < 2 or vector.ndim != 1 or len(vector) > 2 * _FEW_MEMBERS:
            return False
        first, whole = (cores & self.solution.sources(x) for x in (take(vector, 0), vector))
        return len(first) < len(whole) > 1

    def _by_conditional(self, expression: Expression, about: Expression) -> Distribution | None:
        """Average the distribution that the expression has, given other unknowns."""
        law = conditional_of(self.solution, expression)
        if law is not None and law.distribution is not None:
            closed = mixed_over_states(self.solution, compounded(self, law.distribution, about))
            if not parents(closed):
                known = concrete(closed)
                is_point = isinstance(known, Normal | Skewed) and not np.all(known.scale)
                return None if is_point else spread_to(known, expression.shape)
            if rating := average_rating(self, closed, about):
                self.is_exact = False
                return spread_to(rating, expression.shape)
            single = components(closed) if closed.event_shape else closed
            law = (
                None
                if single is None or table_of(single) is not None
                else ConditionalDistribution.of(single)
            )
        if law and law.mean.shape and is_wide(law.mean) and not is_wide(take(law.mean, 0)):
            return None  # each row has a far smaller table than they all have together
        average = None if law is None else Average.of(self.solution, law, expression, about)
        if average is None or average.has_point_mass:
            return None
        if conditions := average.broken_conditions():
            return None if expression.shape else self._where_valid(average, conditions)
        return self._averaged(average)

    def _where_valid(self, average: Average, conditions: list[Expression]) -> Distribution:
        """A prediction with no mass where a parameter is invalid, as if it were in the model."""
        distribution: Any = average.law.distribution
        event = reduce(operator.and_, conditions)
        try:
            solution, parameters, _ = self.solution.given(event, list(distribution.parameters))
        except ImpossibleDataError:
            raise PlainBayesError(
                f"{average.about} needs `{event}`, which the posterior never allows. Check its "
                "parameters for a scale of 0 or a negative rate."
            ) from None
        remaining = iter(parameters)
        moved = distribution.map_parameters(lambda *_: next(remaining))
        self.is_exact = False
        return PosteriorQuery(solution, self.steps).predict(moved, str(average.about))

    def _averaged(self, average: Average) -> Distribution:
        law, expression, about = average.law, average.quantity, average.about
        if average.is_finite_sum:
            core, plan = average.core, self.solution.plan
            mixed = mixture(core, average.conditional)
            self.say(narration.mixed, about, law.distribution, mixed, core, plan)
            is_single = mixed.weights.shape == (1,) and not mixed.shape
            whole = spread_to(mixed.components[0] if is_single else mixed, expression.shape)
            return inherit(whole, core.error)
        if law.source is not None and law.source.terms.variable.categories:
            return inherit(*member_tables(average))
        member = self._member_finder(expression, about)
        find_density = partial(density_of_average, self.aside(), average, member)
        marginal = Marginal(expression, lambda: average.moments, find_density, member)
        self.is_exact = False
        self.say(narration.averaged, about, law.distribution, average, marginal)
        return marginal

    def _member_finder(self, expression: Expression, about: Expression) -> Member:
        def member(position: int) -> Distribution:
            parts = (
                take(e, position) if e.ndim == 1 else e.at(position) for e in (expression, about)
            )
            return self.aside().marginal(*parts)

        return cache(member)

    def _member_by_member(self, expression: Expression, about: Expression) -> Distribution:
        """A batch whose members are found one by one, though their moments may be found at once."""
        member, size = self._member_finder(expression, about), expression.shape[0]
        if expression.ndim > 1 or any(variable.categories for variable in expression.variables):
            return Batch([member(position) for position in range(size)])

        @cache
        def on_shared_noise() -> tuple[Core, Expression] | None:
            if self._has_separate_cores(expression):
                return None
            found = with_shared_noise(self.solution, [expression], expression.shape)
            if found is None or is_rough(expression) or poles_in(expression):
                return None
            core, (moved,) = found[0].core_for(found[1])
            return core, moved

        def find_density() -> Approximation[Distribution]:
            if size > _FEW_MEMBERS and (found := on_shared_noise()):
                core, moved = found
                cloud = partial(_one_value_each, moved)
                smooth = smoothed(core, moved, cloud, expression.range, expression.shape)
                if smooth.error <= (
                    self.solution.plan.settings.tol or max(GROUP_AIM, core.good_enough)
                ):
                    return smooth
            return density_of_members(member, size)

        def find_moments() -> Moments:
            if found := on_shared_noise():
                return moments(*found, _ZERO, about)
            continuous = (node for node in expression.nodes() if not node.is_all_discrete)
            has_jumps = any(node.is_event or is_step(node) for node in continuous)
            has_groups = any(variable.shape for variable in expression.variables)
            # One core for all would couple members that are each on a smaller one.
            are_apart = self.solution.sources(take(expression, 0)) < self.solution.sources(
                expression
            )
            if not (has_jumps or has_groups or is_wide(expression) or are_apart):
                core, (moved,) = self.solution.core_for([expression])
                if not any(changes_sign(core, below).any() for below in poles_in(moved)):
                    return moments(core, moved, _ZERO, about)
            return Moments.of(Batch([member(position) for position in range(size)]))

        return Marginal(expression, find_moments, find_density, member)

    def _through_predictor(self, expression: Expression) -> Approximation[Distribution] | None:
        """A function of one linear predictor alone, from the density of that."""
        block = self.solution.first_eliminated(expression.variables)
        if not isinstance(block, Block | Latent) or not block.parents(self.solution.plan):
            return None
        predictor, *others = predictors_of([expression], set(block.variables))
        if others or predictor.shape or predictor is expression:
            return None
        (body,), stand_in = with_stand_in([expression], predictor, ())
        own = self.aside().marginal(predictor) if body.variables == {stand_in} else None
        if not isinstance(own, Marginal):
            return None
        found = own.resolved.map(lambda x: Points({stand_in: 1.0 * x}, np.ndim(x))[body])
        return Approximation(found, own.quantile_error)

    def over_core(self, expression: Expression, about: Expression) -> Distribution:
        by_rules = partial(self.aside()._by_rules, expression, about)
        return by_draws(self, expression, about, by_rules) or self._by_rules(expression, about)

    def _by_rules(self, expression: Expression, about: Expression) -> Distribution:
        @cache
        def unfolded() -> tuple[Core, Expression]:
            core, (moved,) = self.solution.core_for([expression])
            return core, moved

        def find_density() -> Approximation[Distribution]:
            found = self._through_predictor(expression)
            return found or density(*unfolded(), about, partial(by_values, self))

        marginal = table(*unfolded(), about) if expression.is_all_discrete else None
        if marginal is None:
            marginal = Marginal(
                expression, lambda: moments(*unfolded(), _ZERO, about), find_density
            )
        self.is_exact &= not isinstance(marginal, Marginal)
        self.say(narration.over_core, about, expression, lambda: unfolded()[0], marginal)
        return marginal


def marginal_of(solution: Solution, expression: Expression) -> Distribution:
    """The distribution of an expression, by way of its terms if it is a sum with no closed form."""
    query, expression = PosteriorQuery(solution), solution.plan.expand(expression)
    otherwise = partial(query.marginal, expression)
    return as_sum_of_terms(query, expression, otherwise) or otherwise()


def _one_value_each(rows: Expression, points: Points, _: float) -> tuple[Array, float]:
    return points[rows][:, None], 1.0


def _known(constant: Constant) -> Distribution:
    values = constant.value * 1 if constant.value.dtype == bool else constant.value
    return Batch([_known(Constant(row)) for row in values]) if values.shape else Pmf([values[()]])
