"""A conditional distribution, averaged over the posterior of the unknowns that it depends on."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from plainbayes.distributions import Distribution, MultivariateNormal, Normal
from plainbayes.distributions.numerical.skewed import Skewed
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import parents, substituted, symbolic
from plainbayes.expressions import Call, Expression, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.inference import narration
from plainbayes.inference.answers.query import Query
from plainbayes.inference.answers.shared_noise import with_shared_noise
from plainbayes.inference.conditionals.base import ConditionalDistribution
from plainbayes.inference.conditionals.closed_form import components
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.cores.core import Core
from plainbayes.inference.narration.scales import student
from plainbayes.inference.over_core.expectation import heaviest_node, holds_at_nodes
from plainbayes.inference.over_core.moments import Moments, begin_moments
from plainbayes.inference.rules.exponential_families import COMPOUNDED, compound
from plainbayes.inference.rules.links import parameters_in_logs
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import may_be_invalid
from plainbayes.inference.traits import is_rough
from plainbayes.inference.validity import validity_events

# The log of the least share of a node at which an invalid parameter counts.
_LIGHTEST_INVALID = -21.0


def conditional_of(solution: Solution, expression: Expression) -> ConditionalDistribution | None:
    """Its distribution given unknowns that were removed later, if that can be had directly.

    A choice among options of one family is of that family, with its parameters chosen alike.
    """
    own = solution.first_eliminated(expression.variables)
    law = own.distribution_of(expression, solution.plan) if own else None
    if law or not is_call(expression, np.where):
        return law
    chooser, *options = expression.children
    if not (chooser.is_all_discrete and chooser.variables <= solution.core_of.keys()):
        return None
    first, second = (
        law and law.distribution for law in map(partial(conditional_of, solution), options)
    )
    if not isinstance(first, Family) or first.event_shape or type(second) is not type(first):
        return None
    others = iter(second.parameters)
    chosen = first.map_parameters(lambda own, _: Call.of(np.where, chooser, own, next(others)))
    return ConditionalDistribution.of(chosen)


def compounded(query: Query, distribution: Distribution, about: Expression) -> Distribution:
    """The distribution with as many parents averaged out as have a closed form for that."""
    if isinstance(distribution, MultivariateNormal) and parents(distribution):
        inner, marginals = query.aside(), components(distribution)
        named = marginals and compounded(inner, marginals, about)
        if named and not parents(named):
            query.adopt(inner)
            return named
    while named := _compounded_once(query, distribution, about):
        distribution = symbolic(named)
    return distribution


def _compounded_once(query: Query, family: Distribution, about: Expression) -> Distribution | None:
    solution = query.solution
    if not isinstance(family, Family) or type(family) not in COMPOUNDED:
        return None
    if (conditional := solution.first_eliminated(parents(family))) is None:
        return None
    holders = [
        (name, value)
        for name, value in zip(family.constraints, family.parameters, strict=True)
        if not as_expression(value).variables.isdisjoint(conditional.variables)
    ]
    (name, parameter), *others = holders
    if others or name not in COMPOUNDED[type(family)]:
        return None
    law = conditional.distribution_of(parameter, solution.plan)
    named = compound(law.distribution, family, 1.0, 0.0, parameter=name) if law else None
    if law and named and name == "scale":
        priors = law.distribution, getattr(conditional, "distribution", None)
        query.say(student, family, parameter, priors, named, about)
    elif law and named:
        query.say(narration.compounded, family, parameter, law.distribution, named, about)
    return named


def _over_predictor(
    solution: Solution, law: ConditionalDistribution, shape: tuple[int, ...]
) -> tuple[Solution, ConditionalDistribution]:
    """Rows whose parameters share one linear predictor, given that predictor's noise."""
    given = law.distribution
    if given is None or not (found := with_shared_noise(solution, list(given.parameters), shape)):
        return solution, law
    parameters = iter(found[1])
    return found[0], ConditionalDistribution.of(given.map_parameters(lambda *_: next(parameters)))


def over_plates(solution: Solution, law: ConditionalDistribution) -> ConditionalDistribution | None:
    """The moments of rows that each depend on one member of a plate, with that averaged out.

    None if they depend on a group in any other way.
    """
    while any(parent.shape for parent in law.parents):
        outer = solution.first_eliminated(law.parents)
        if not isinstance(outer, Plate):
            return None
        means = outer.distribution_of(law.mean, solution.plan)
        variances = outer.distribution_of(law.variance, solution.plan)
        if means is None or variances is None:
            return None
        law = ConditionalDistribution(None, means.mean, means.variance + variances.mean)
    return law


class Average:
    """The conditional of `quantity`, which the user knows as `about`, and its core.

    Where the `law` has a plate averaged out, `given_plate` is the distribution before that.
    """

    def __init__(
        self,
        solution: Solution,
        law: ConditionalDistribution,
        quantity: Expression,
        about: Expression,
        given_plate: Distribution | None = None,
    ) -> None:
        self.solution, self.law, self.quantity, self.about = solution, law, quantity, about
        self.given_plate = given_plate

    @classmethod
    def of(
        cls,
        solution: Solution,
        law: ConditionalDistribution,
        quantity: Expression,
        about: Expression,
    ) -> Average | None:
        """With predictors and plates taken row by row. None for rows that cannot be so taken."""
        if quantity.shape:
            solution, law = _over_predictor(solution, law, quantity.shape)
        given = law.distribution
        is_plain = isinstance(given, Family) and not (given.event_shape or may_be_invalid(given))
        averaged = over_plates(solution, law) if quantity.shape or is_plain else None
        if averaged is None:
            return None if quantity.shape else cls(solution, law, quantity, about)
        return cls(solution, averaged, quantity, about, given if is_plain else None)

    @cached_property
    def unfolded(self) -> tuple[Core, ConditionalDistribution]:
        """The core, and the conditional in that core's unknowns."""
        distribution, mean, variance, source = self.law
        if distribution is None:
            core, parts = self.solution.core_for([mean, variance] + [source] * (source is not None))
            return core, ConditionalDistribution(None, *parts)
        core, parameters = self.solution.core_for(list(distribution.parameters))
        core, remaining = core.with_breaks_of(*parameters), iter(parameters)
        moved = distribution.map_parameters(lambda *_: next(remaining))
        return core, ConditionalDistribution.of(substituted(moved, dict(parameters_in_logs(moved))))

    @property
    def core(self) -> Core:
        return self.unfolded[0]

    @property
    def conditional(self) -> Distribution:
        """The quantity's distribution given the core's unknowns, if it has a closed form."""
        distribution = self.unfolded[1].distribution
        assert distribution is not None
        return distribution

    @property
    def is_finite_sum(self) -> bool:
        """Whether the average is exactly a mixture, with no integral in it."""
        distribution = self.law.distribution
        if distribution is None or not all(parent.is_discrete for parent in parents(distribution)):
            return False
        return self.core.is_finite_sum

    @property
    def has_point_mass(self) -> bool:
        """Whether a Normal has no spread at some nodes, as that of z·b has where z is 0."""
        if not isinstance(self.law.distribution, Normal | Skewed) or not self.quantity.children:
            return False
        # By its sign, since a comparison takes a variance of 1e-15 for a rounded 0.
        has_spread = as_expression(np.sign(self.unfolded[1].variance)) > 0
        # A smooth variance that is 0 on a set with some mass is 0 everywhere.
        is_smooth = not any(v.is_discrete for v in has_spread.variables | self.quantity.variables)
        if len(self.quantity.variables) == 1 or (is_smooth and not is_rough(self.quantity)):
            return not np.all(heaviest_node(self.core, has_spread.variables)[has_spread])
        return not holds_at_nodes(self.core, has_spread)

    def broken_conditions(self) -> list[Expression]:
        """What a prediction's parameters need in order to be valid, if some nodes lack it."""
        distribution, initial = self.law.distribution, self.solution.plan.initial_distributions
        is_new = self.quantity.variables & self.solution.new_draws
        if not is_new or not isinstance(distribution, Family) or self.is_finite_sum:
            return []
        if not (conditions := validity_events(distribution, initial)):
            return []
        events = validity_events(self.conditional, self.core.plan.initial_distributions)
        is_valid = all(holds_at_nodes(self.core, event, _LIGHTEST_INVALID) for event in events)
        return [] if is_valid else conditions

    @cached_property
    def _begun(self) -> tuple[bool, Callable[[], Moments]]:
        core, law = self.unfolded
        return begin_moments(core, law.mean, law.variance, self.about)

    @property
    def has_quick_moments(self) -> bool:
        return self._begun[0]

    @cached_property
    def moments(self) -> Moments:
        found = self._begun[1]()
        mean, variance = (np.broadcast_to(each, self.quantity.shape) for each in found[:2])
        return Moments(mean, variance, found.error)
