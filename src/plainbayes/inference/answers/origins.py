"""Where in a posterior a distribution came from, so that what is made from it stays joint."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, MultivariateNormal
from plainbayes.distributions.accuracy import inherit, inherit_density
from plainbayes.distributions.arguments import Seed, Size
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, is_fraction_of_count, parents, symbolic
from plainbayes.errors import AccuracyError, ImpossibleDataError, PlainBayesError
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.indexing import positions_of
from plainbayes.expressions.linear import linear_pieces
from plainbayes.expressions.order import Axis, Order, require_one_order
from plainbayes.expressions.rows import take
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.dependence import members_share
from plainbayes.inference.answers.draws import samples
from plainbayes.inference.answers.joint_normal import joint_normal
from plainbayes.inference.answers.marginal import Marginal
from plainbayes.inference.answers.marginalization import PosteriorQuery, marginal_of
from plainbayes.inference.answers.numerical_priors import magnification
from plainbayes.inference.answers.vectors import Vector, marginals_of
from plainbayes.inference.bias import Bias
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.evidence import Evidence, with_more
from plainbayes.inference.graph import Graph, variable_for
from plainbayes.inference.over_core.moments import Moments
from plainbayes.inference.routes import Approximation
from plainbayes.inference.solution import Solution, solve
from plainbayes.inference.traits import poles_in
from plainbayes.inference.validity import validity_events
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array

# Unknowns that stand for predictions, each with its distribution.
NewDraws = Mapping[Variable, Distribution]
Labels = tuple[Hashable, ...] | None
Function = Callable[..., Any]

_NEGLIGIBLE_LOSS = 1e-3


class Fit:
    """A model solved for some evidence, to which new draws can be added."""

    def __init__(self, graph: Graph, evidence: Evidence, skipped: frozenset[str]) -> None:
        self.graph, self.evidence, self.skipped = graph, evidence, skipped
        try:
            self.solution = solve(graph, evidence, skipped)
        except ImpossibleDataError:
            _require_whole_tables(graph)
            raise
        # What the errors of numerical priors add to that of any answer, in standard deviations.
        self.prior_error = sum(map(self._error_from, graph.priors, graph.priors.values()))
        self.bias = self.solution.plan.bias + Bias(*[self.prior_error] * 3)
        self._others: dict[Hashable, Solution] = {}

    def _error_from(self, variable: Variable, prior: Distribution) -> float:
        if prior.is_exact or not self.evidence or not (error := prior.tail_error):
            return 0.0
        if variable not in self.evidence.data and not parents(prior) and not prior.event_shape:
            error *= magnification(
                concrete(prior), PosteriorQuery(self.solution).marginal(variable)
            )
        if not error <= (limit := self.graph.tol or WORST_ERROR):
            raise AccuracyError(
                f"The data put {variable} far out in the tail of its prior, a numerical posterior "
                f"that is not accurate enough there for an error of {limit:g}. Give that posterior "
                "the new data instead, with post.given(...)."
            )
        return error

    def new_draw(
        self, name: str, distribution: Distribution, shape: tuple[int, ...] | None, labels: Labels
    ) -> Origin:
        """The origin of a prediction, which is an unknown that nothing depends on."""
        expanded: Any = self.solution.plan.expand_distribution(distribution)
        written: Any = symbolic(distribution) if distribution.shape == expanded.shape else expanded
        if shape is None and written.shape:
            alike = (x.labels for x in written.parameters if x.shape == written.shape)
            labels = next(filter(None, alike), None)
        if is_fraction_of_count(expanded):
            fraction: Any = concrete(expanded)
            count = variable_for(name, expanded.base, shape or expanded.shape)
            return Origin(self, fraction.scaled(count), labels, {count: written.base})
        variable = variable_for(name, expanded, shape, labels)
        return Origin(self, variable, labels, {variable: written})

    def graph_with(self, new: NewDraws) -> Graph:
        names = self.graph.names | {variable.name: variable for variable in new}
        return self.graph._replace(priors={**self.graph.priors, **new}, names=names)

    def with_leaves(self, new: NewDraws) -> Solution:
        """The solution with the new draws hung from it, whether or not they are valid."""
        return reduce(Solution.with_leaf, map(Closed, new, new.values()), self.solution)

    @np.errstate(all="ignore")
    def solution_with(self, new: NewDraws, keep: frozenset[Variable] = frozenset()) -> Solution:
        """The solution as if the new draws were in the model, with `keep` left in its cores."""
        needs = [validity_events(each, self.graph.priors) for each in new.values()]
        if not keep and not any(needs):
            return self.with_leaves(new)
        if (key := (frozenset(new), keep)) not in self._others:
            self._others[key] = solve(self.graph_with(new), self.evidence, self.skipped, keep)
        # Each prediction leaves out only what makes its own parameters invalid.
        lost = -np.expm1(self._others[key].log_total - self.solution.log_total)
        events = [event for own in needs for event in own if event.shape or len(needs) > 1]
        if events and lost > (self.graph.tol or _NEGLIGIBLE_LOSS) + 3 * self.solution.error:
            raise PlainBayesError(
                f"These predictions need `{events[0]}`, which fails for some of them with a chance "
                f"of {lost:.1g}, so they have no joint distribution. Declare them in the model, "
                "which then has no mass there, or keep the parameter valid, as with np.exp."
            )
        return self._others[key]


def _require_whole_tables(graph: Graph) -> None:
    """A table that leaves out its far tails proves nothing to be impossible."""
    for variable, prior in graph.priors.items():
        if variable.table is not None and not prior.is_exact and prior.probability_floor:
            raise AccuracyError(
                f"The evidence is impossible, or lies beyond the table of {variable}, which leaves "
                f"out chances under {prior.probability_floor:.1g}. Check the data; or declare the "
                f"counts that make up {variable}, and name it as an expression in them."
            ) from None


@dataclass(eq=False)
class Origin:
    """A distribution's expression in a fit.

    Once it is detached from the fit, the expression is a stand-in that only has the shape.
    """

    fit: Fit | None
    expression: Expression
    labels: Labels = None
    new: NewDraws = field(default_factory=dict)
    # The vector that it was taken from, and a key for which part of that it is.
    whole: Origin | None = None
    part: Hashable = ()

    @cached_property
    def solution(self) -> Solution:
        return self.required_fit().solution_with(self.new)

    def required_fit(self) -> Fit:
        if self.fit is None:
            raise PlainBayesError(
                f"The members of {(self.whole or self).expression} depend on one another, but this "
                "batch has only their marginals: it was pickled, cut, or combined with other "
                "draws. Ask the posterior, with post[expression] or post.predict(distribution); "
                "or, to take the members as independent, use its .marginals."
            )
        return self.fit

    @property
    def quantity(self) -> Expression:
        return self.solution.plan.expand(self.expression)

    @property
    def order(self) -> Order:
        if not self.labels:
            return self.expression.order
        return Axis.of(self.labels, "a posterior's group"), *[None] * (self.expression.ndim - 1)

    @cached_property
    def is_independent(self) -> bool:
        """Whether the members are proved to be independent of one another."""
        vector = self.expression
        return not vector.shape or not members_share(
            self.required_fit().with_leaves(self.new), vector
        )

    def attached(self, marginals: Distribution, kind: type[Vector] = Vector) -> Distribution:
        """The distribution of the expression, from the marginals of its members."""
        if self.fit is not None and self.fit.prior_error:
            marginals = inherit(marginals, self.fit.prior_error)
        if self.fit is not None and (bias := self.fit.solution.plan.bias).quantiles:
            unknowns = self.expression.variables
            is_linear = not self.new and linear_pieces(self.expression, unknowns) is not None
            marginals = inherit(marginals, bias.errors(None if is_linear else marginals))
        is_family = isinstance(marginals, Family) and kind is Vector
        if not marginals.shape or (is_family and (marginals.event_shape or self.is_independent)):
            return marginals.with_origin(self, self.order)
        return kind(marginals, self)

    def detached(self, marginals: Distribution) -> Distribution:
        """A batch that was made from this one, and whose joint distribution is not known."""
        if not marginals.shape:
            return marginals
        labels = self.labels if marginals.shape == self.expression.shape else None
        origin = Origin(None, Variable(str(self.expression), marginals.shape), labels)
        origin.is_independent = self.is_independent
        return origin.attached(marginals)

    def __getstate__(self) -> dict[str, Any]:
        """The posterior stays behind, since it is large and may hold any function."""
        stand_in = Variable(str(self.expression), self.expression.shape)
        state = vars(Origin(None, stand_in, self.labels, {}, self.whole, self.part))
        return state | {"is_independent": self.is_independent}

    @np.errstate(all="ignore")
    def draws(self, size: Size, rng: Seed) -> Array:
        (draws,) = samples(self.solution, [self.quantity], size, rng)
        return draws

    @cached_property
    def normal(self) -> MultivariateNormal | None:
        """The joint distribution, if it is Normal."""
        return None if self.fit is None else joint_normal(self.solution, self.expression)

    def log_density(self, value: Array) -> float:
        """The density at a value is the factor by which seeing it would change the evidence."""
        before, fit = self.solution, self.required_fit()
        graph = fit.graph_with(self.new)
        try:
            evidence = with_more(fit.evidence, graph, (), {str(self.expression): value})
            return solve(graph, evidence, fit.skipped).log_total - before.log_total
        except ImpossibleDataError:
            return -np.inf

    # What a distribution leaves to its origin

    def pick(self, vector: Distribution, key: Any) -> Distribution:
        marginals, shape = marginals_of(vector), self.expression.shape
        if not isinstance(key, tuple) or key in (self.labels or ()):
            return self.at(marginals, self._positions(key))
        if len(key) == 1:  # the package's own way to ask for a marginal by position
            return marginals[key]
        if not any(part is None or part is ... for part in key):
            key = key[0] if isinstance(key[0], slice) else self._positions(key[0]), *key[1:]
        cells = np.arange(math.prod(shape)).reshape(shape)[key]
        return self._part(take(self.expression, cells), repr(key))._picked(marginals, key)

    def members(self, vector: Distribution) -> Iterator[Distribution]:
        marginals = marginals_of(vector)
        return (self.at(marginals, np.array(i)) for i in range(len(marginals)))

    def at(self, marginals: Distribution, positions: Array) -> Distribution:
        """The members at these positions, whatever the labels are."""
        vector, labels = self.expression, None
        if self.labels and positions.ndim == 1 and len(set(positions)) == len(positions):
            labels = tuple(self.labels[i] for i in positions)
        picked = take(vector, positions) if vector.ndim == 1 else vector.at(positions)
        origin = self._part(picked, positions.tobytes(), labels)
        return origin._picked(marginals, positions if positions.ndim else int(positions))

    def _picked(self, marginals: Distribution, key: Any) -> Distribution:
        if self.fit is not None and self.expression.ndim < 2:
            return self.attached(marginals[key])
        # A table of members, or one with no posterior to ask, comes from the batch's density.
        density = getattr(marginals, "resolved", marginals)
        return self.attached(inherit_density(density[key], marginals))

    def _positions(self, key: Any) -> Array:
        """By label, as in a model; and a whole number that cannot be a label is a position."""
        size = self.expression.shape[0]
        if isinstance(key, str | int) and key in self._places:
            return np.array(self._places[key])
        if type(key) is int and not self._has_whole_labels:
            return np.array(range(size)[key])
        if isinstance(key, slice):
            return np.arange(size)[key]
        is_position = np.asarray(key).dtype.kind in "iu" and not self._has_whole_labels
        return positions_of(key, None if is_position else self.labels, size, f"`{self.expression}`")

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self.labels or ())}

    @cached_property
    def _has_whole_labels(self) -> bool:
        return any(isinstance(x, Real | np.bool_) and x % 1 == 0 for x in self.labels or ())

    def total(self, vector: Distribution, axis: int | None) -> Distribution:
        total = self._part(self.expression.sum(axis), ("sum", axis))
        if self.is_independent:
            return total.attached(marginals_of(vector).sum(axis))
        return total._marginal()

    def apply(self, function: Function, independently: Function, *operands: Any) -> Distribution:
        """A function of numbers and distributions, one of which has this origin.

        Different parts of one vector keep their dependence. Other distributions are separate
        draws, which `independently` combines.
        """
        require_one_order(*operands)
        origins = [getattr(operand, "origin", None) for operand in operands]
        first, last, pairs = origins[0], origins[-1], list(zip(operands, origins, strict=True))
        if first and last and first.is_tied_to(last):
            expression = function(first.expression, last.expression)
            alike = (o.labels for o in (first, last) if o.expression.shape == expression.shape)
            return self._part(expression, object(), next(alike, None))._marginal()
        result = independently(*[marginals_of(x) if o else x for x, o in pairs])
        is_alone = sum(isinstance(x, Distribution) for x in operands) == 1
        is_spread = result.shape != self.expression.shape and self.is_independent
        if is_alone and not is_spread and not result.has_unknowns:
            expression = function(*[self.expression if o else x for x, o in pairs])
            labels = self.labels if expression.shape == self.expression.shape else None
            derived = self._derived(expression, labels, self.part)
            if function is np.divide and last and self.fit and result.shape and not result.is_exact:
                result = derived._quotients(operands[0], marginals_of(operands[1]), result)
            return derived.attached(result)
        telling = [o for o in origins if o and (o.labels or not o.is_independent)]
        return min(telling, key=lambda o: o.is_independent).detached(result) if telling else result

    def _quotients(self, above: Any, below: Distribution, density: Distribution) -> Distribution:
        """A pole magnifies tails that a batch's density hardly knows. The posterior knows them."""
        has_members = below.shape == density.shape[:1] == density.shape

        def moments() -> Moments:
            # Each member's own density shows at once whether it passes through zero.
            if has_members and poles_in(self.expression):
                return Moments.of(Batch([member(position) for position in range(len(below))]))
            return Moments.of(marginal_of(self.solution, self.expression))

        def member(position: int) -> Distribution:
            return np.broadcast_to(above, below.shape)[position].item() / below[position]

        return Marginal(
            self.expression,
            moments,
            lambda: Approximation(density, density.quantile_error),
            member if has_members else None,
        )

    def is_tied_to(self, other: Origin) -> bool:
        """Whether the two are different parts of one vector whose members are dependent."""
        whole = self.whole or self
        is_apart = whole is (other.whole or other) and self.part != other.part
        return is_apart and not whole.is_independent

    def _part(self, expression: Expression, key: Hashable, labels: Labels = None) -> Origin:
        return self._derived(expression, labels, (self.part, key))

    def _derived(self, expression: Expression, labels: Labels, part: Hashable) -> Origin:
        origin = Origin(self.fit, expression, labels, self.new, self.whole or self, part)
        if self.fit is None:
            origin.is_independent = self.is_independent or not expression.shape
        return origin

    @np.errstate(all="ignore")
    def _marginal(self) -> Distribution:
        return self.attached(marginal_of(self.solution, self.expression))
