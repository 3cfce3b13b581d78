"""Sums of members that are independent, given the few unknowns that they share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete
from plainbayes.expressions import Expression, Points, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.expressions.operations import EVERYWHERE
from plainbayes.expressions.rows import take
from plainbayes.inference import narration
from plainbayes.inference.answers.averaging import over_plates
from plainbayes.inference.answers.composition import by_terms
from plainbayes.inference.answers.dependence import (
    Source,
    is_sum,
    is_sum_of_drawn_counts,
    is_sum_of_members,
    rescaled_part,
    rows_share,
    terms_of,
)
from plainbayes.inference.answers.marginal import Marginal
from plainbayes.inference.answers.member_distributions import (
    MOST_EVENTS,
    MOST_SHARED,
    distribution_given,
    inputs_of,
    on_one_core,
)
from plainbayes.inference.answers.query import Query
from plainbayes.inference.conditionals.base import ConditionalDistribution, Memberwise
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.over_core.expectation import expectation
from plainbayes.inference.over_core.moments import Moments, moments
from plainbayes.inference.over_core.smoothing import density_of_sum
from plainbayes.inference.over_core.tables import table_of_values
from plainbayes.inference.routes import Approximation, Route, most_accurate, within
from plainbayes.inference.traits import is_rough
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import FAIR_ERROR, QUANTILE_SLACK, TINY

_MOST_TERMS, _FEW_VALUES, _MOST_WORK = 2000, 200, 2e7
_TAILS = np.array([1e-11, 1 - 1e-11])


def by_convolution(query: Query, expression: Expression, about: Expression) -> Distribution | None:
    """A sum over a group that is drawn given continuous unknowns, with no joint table or rule."""
    solution, aside = query.solution, query.aside()
    is_of_counts = is_sum_of_drawn_counts(solution, expression)
    if not (is_of_counts or is_sum_of_members(solution, expression)):
        return None
    total = _Sum(
        aside,
        expression,
        lambda: by_terms(aside, expression, about) or aside.over_core(expression, about),
    )
    # Continuous members are left to other routes, unless each term's distribution is known.
    found = total.marginal() if is_of_counts or all(total.laws) else None
    if found:
        query.is_exact = False
        query.say(narration.convolved, about)
    return found


def as_sum_of_terms(
    query: Query, expression: Expression, otherwise: Callable[[], Distribution]
) -> Marginal | None:
    """For a sum with no closed form. What its terms cannot give comes from `otherwise`."""
    return _Sum(query, expression, otherwise).marginal() if is_sum(expression) else None


class _Sum:
    """Given what the terms share, their means and variances add, and their densities convolve."""

    def __init__(
        self, query: Query, expression: Expression, otherwise: Callable[[], Distribution]
    ) -> None:
        self.query, self.solution = query, query.solution
        self.expression, self.otherwise = expression, cache(otherwise)

    def marginal(self) -> Marginal | None:
        """None if it has a closed form, or holds only the cores' own unknowns."""
        own = self.solution.first_eliminated(self.expression.variables)
        if own is None:
            return None
        law = own.distribution_of(self.expression, self.solution.plan)
        if law is not None and law.distribution is not None:
            return None
        return Marginal(self.expression, lambda: self.moments, self.resolve)

    @cached_property
    def terms(self) -> list[Expression]:
        """Rough ones, such as events, are taken one by one, as a plate needs."""
        terms = []
        for term in terms_of(self.expression):
            is_split = term.ndim == 1 and len(term) <= MOST_EVENTS and is_rough(term)
            terms += [take(term, i) for i in range(len(term))] if is_split else [term]
        return terms

    @cached_property
    def shared(self) -> set[Source]:
        return rows_share(self.solution, self.terms)

    @cached_property
    def laws(self) -> list[ConditionalDistribution | None]:
        return [self._conditional_of(term) or self.by_rules(term) for term in self.terms]

    def _conditional_of(self, term: Expression) -> ConditionalDistribution | None:
        solution, own = self.solution, self.solution.first_eliminated(term.variables)
        if own is None or own in self.shared:
            return ConditionalDistribution(None, term, as_expression(0))
        if (part := rescaled_part(term)) is not None and (inner := self._conditional_of(part)):
            is_scaled = is_call(term, np.multiply, np.divide)
            slope = term.substitute({part: as_expression(1)}) if is_scaled else 1
            return ConditionalDistribution(
                None, term.substitute({part: inner.mean}), slope**2 * inner.variance
            )
        if (named := distribution_given(solution, self.shared, term)) and named.source is None:
            return ConditionalDistribution.of(named.distribution)
        law = own.distribution_of(term, solution.plan)
        groups = {solution.first_eliminated([x]) for x in law.parents if x.shape} if law else set()
        return over_plates(solution, law) if law and not groups & self.shared else None

    def by_rules(self, term: Expression) -> ConditionalDistribution | None:
        """A smooth function of a continuous member, from that member's own rule."""
        own, plan = self.solution.first_eliminated(term.variables), self.solution.plan
        if not isinstance(own, Memberwise) or own.variable.is_discrete or own.variable.ndim != 1:
            return None
        if isinstance(own, Closed) and own.is_group():
            own = Plate.of(own.variable, own.member(None, plan))
        law = own.distribution_of(term, plan) if isinstance(own, Plate) else None
        return None if law is None or any(parent.shape for parent in law.parents) else law

    @cached_property
    def moments(self) -> Moments:
        means, variances = [], []
        for term, law in zip(self.terms, self.laws, strict=True):
            if law is None:
                return Moments.of(self.otherwise())
            means.append((law.mean + np.zeros(term.shape)).sum())
            variances.append((law.variance + np.zeros(term.shape)).sum())
        sums = [as_expression(each).sum() for each in (means, variances)]
        core, (mean, variance) = self.solution.core_for(sums)
        return moments(core, mean, variance, self.expression)

    def resolve(self) -> Approximation[Distribution]:
        if has_separate_values(self.expression):
            return self._convolved() or self._with_all_terms()
        is_fair = within(self.solution.plan.settings.tol or QUANTILE_SLACK * FAIR_ERROR)
        routes = (Route(find, is_fair) for find in (self._by_spectra, self._with_all_terms))
        return most_accurate(routes, self.solution.plan.settings.skipped).required(str)

    def _with_all_terms(self) -> Approximation[Distribution]:
        other = self.otherwise()
        return Approximation(getattr(other, "resolved", other), other.quantile_error)

    def _by_spectra(self) -> Approximation[Distribution] | None:
        """The density of a sum of amounts. Its misfit to the moments shows a tail that was cut."""
        solution, sources, shift = self.solution, [], as_expression(0)
        for term in self.terms:
            if solution.first_eliminated(term.variables) in (None, *self.shared):
                shift += term.sum()
            elif (law := self.by_rules(term)) and not law.source.terms.is_multimodal:
                sources.append(law.source)
            else:
                return None
        if not sources or solution.dims_of([shift, *sources]) > MOST_SHARED:
            return None
        mean, variance, _ = self.moments
        if not variance < np.inf:
            return None
        core, (shift, *sources) = solution.core_for([shift, *sources])
        found = density_of_sum(core, shift, sources)
        gaps = np.subtract([found.value.mean(), found.value.std()], [mean, variance**0.5])
        error, limits = max(found.error, np.abs(gaps).max() / variance**0.5), self.expression.range
        density = found.value if limits == EVERYWHERE else found.value.truncate(*limits)
        return Approximation(density, error)

    def _convolved(self) -> Approximation[Distribution] | None:
        """The table of a sum of whole numbers."""
        unknown = [term for term in self.terms if term.variables]
        if sum(math.prod(term.shape) for term in unknown) > _MOST_TERMS:
            return None
        singles, laws = [take(x, i) for x in unknown for i in range(math.prod(x.shape))], []
        singles = [single for single in singles if single.range != (0, 0)]
        for single in singles:
            law = distribution_given(self.solution, self.shared, single)
            if law is None or not concrete(law.distribution).is_integer_valued:
                return None
            laws.append(law)
        core, laws = on_one_core(self.solution, laws)
        values = [self._values_of(single) for single in singles]
        work = sum(map(len, values)) * (50 if any(law.source is not None for law in laws) else 10)

        def cdf_at(points: Points, closeness: float) -> Array:
            pairs = zip(laws, values, strict=True)
            return _convolution([law.probs(x, points, closeness) for law, x in pairs]).cumsum(
                axis=0
            )

        cdf, error = expectation(
            core, cdf_at, inputs_of(laws), work=work // 10, most_nodes=_MOST_WORK / work
        )
        known = sum(term.sum().folded().range[0] for term in self.terms if not term.variables)
        totals = known + sum(x[0] for x in values) + np.arange(len(cdf))
        error = core.checked(max(error, core.error, abs(1 - cdf[-1]), _TAILS[0]), self.expression)
        log_probs = np.log(np.maximum(np.diff(cdf, prepend=0), TINY))
        return Approximation(table_of_values(totals, log_probs), error)

    def _values_of(self, single: Expression) -> Array:
        lower, upper = single.range
        if upper - lower > _FEW_VALUES:
            # What these leave out is measured afterwards, so they need no integrals of their own.
            marginal = self.query.aside().marginal(single)
            lower, upper = getattr(marginal, "resolved", marginal).quantile(_TAILS)
        return np.arange(lower, upper + 1.0)


def _convolution(tables: list[Array]) -> Array:
    """Of probabilities that run along the first axis, by FFT and in pairs."""
    if len(tables) == 1:
        return tables[0]
    halves = _convolution(tables[::2]), _convolution(tables[1::2])
    length = sum(map(len, halves)) - 1
    size = 1 << length.bit_length()
    first, second = (np.fft.rfft(half, size, axis=0) for half in halves)
    return np.fft.irfft(first * second, size, axis=0)[:length]
