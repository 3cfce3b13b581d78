"""The terms whose sum is a model's log density. Each is an expression, summed over its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeGuard

import numpy as np

from plainbayes.display.formulas import Binding, Formula, call, template
from plainbayes.distributions import Distribution, Mixture
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.symbolic import (
    OfDistribution,
    at_points,
    concrete,
    event_last,
    members_of,
    support_of,
    uncut,
)
from plainbayes.expressions import (
    Call,
    Constant,
    Expression,
    Layout,
    Operand,
    Points,
    Variable,
    as_expression,
)
from plainbayes.expressions.calls import is_call, is_constant
from plainbayes.expressions.discreteness import whole
from plainbayes.expressions.linear import ONE
from plainbayes.expressions.operations import OPERATIONS, Function, Operation
from plainbayes.expressions.program import Program
from plainbayes.expressions.solving import may_vanish
from plainbayes.expressions.workload import in_chunks
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_difference
from plainbayes.numerics.tolerances import HUGE, TINY

# A search starts from each of up to this many components.
MOST_COMPONENTS = 12


class _OfChecked(OfDistribution):
    """A log probability, which is −inf where an unknown makes a parameter invalid."""

    @cached_property
    def may_be_invalid(self) -> bool:
        return may_be_invalid(self.distribution)

    def compiled(self, layout: Layout) -> Function:
        count, rank = len(self.arguments), layout.rank
        parameters = self.children[count:]
        # Known parameters make one batch for every call, which keeps what it works out from them.
        is_known = not variables_of(parameters)
        known = at_points(self.distribution, Points({}, rank)) if is_known else None

        def compute(*values: Array) -> Array:
            batch = known
            if batch is None:
                given = Points(dict(zip(parameters, values[count:], strict=True)), rank)
                batch = at_points(self.distribution, given)
            logs = self.log_probability(batch, rank, *values[:count])
            if self.may_be_invalid:
                logs = np.where(batch.valid(), logs, -np.inf)
            logs = np.asarray(logs)
            if logs.shape[: self.ndim] == self.shape and logs.ndim == self.ndim + rank:
                return logs
            return logs + np.zeros(self.shape + (1,) * rank)

        return compute

    def log_probability(self, batch: Distribution, rank: int, *values: Array) -> Numbers:
        raise NotImplementedError


class LogDensity(_OfChecked):
    """log p(value)."""

    @property
    def value(self) -> Expression:
        return self.arguments[0]

    def log_probability(self, batch: Distribution, rank: int, *values: Array) -> Numbers:
        batch.require_density()
        return batch.log_density(event_last(values[0], len(batch.event_shape), rank))

    def write(self, *parts: Formula) -> Formula:
        distribution = concrete(self.distribution)
        density = distribution.density_formula(parts[0])
        if density.text != call("p", parts[0]).text:
            return density
        return template("{}({})", None, distribution.formula().within(Binding.ATOM), parts[0])


class UpdatedPrior(LogDensity):
    """An unknown's own term, once a conjugate update has taken its likelihoods into it."""


class LogMass(_OfChecked):
    """log P(lower < value ≤ upper); a whole number may equal `lower` too."""

    def log_probability(self, batch: Distribution, rank: int, *values: Array) -> Numbers:
        lower, upper = values
        if is_constant(self.arguments[0], -np.inf):
            return batch.raw_logcdf(upper)
        if is_constant(self.arguments[1], np.inf):
            return batch.raw_logsf(np.ceil(lower) - 1 if batch.is_integer_valued else lower)
        if (batch.is_discrete or batch.has_atoms) and not batch.is_integer_valued:
            return log_difference(batch.raw_logcdf(upper), batch.raw_logcdf(lower))
        return Truncated(batch, lower, upper).log_mass

    def write(self, *parts: Formula) -> Formula:
        draw = concrete(self.distribution).formula().within(Binding.ATOM)
        if is_constant(self.arguments[0], -np.inf):
            return template("P({} ≤ {})", None, draw, parts[1])
        above, below = "≥≤" if self.distribution.is_integer_valued else "><"
        if is_constant(self.arguments[1], np.inf):
            return template(f"P({{}} {above} {{}})", None, draw, parts[0])
        return template(f"P({{}} {below} {{}} ≤ {{}})", None, parts[0], draw, parts[1])


class Indicator(Expression):
    """0 where an event holds, and −inf where it does not."""

    row_axes = (0,)

    def __init__(self, event: Expression) -> None:
        super().__init__((event,), event.shape)
        self.event = event

    def compute(self, layout: Layout, *values: Array) -> Array:
        return np.where(values[0], 0.0, -np.inf)

    def rebuilt(self, *children: Expression) -> Expression:
        return type(self)(*children)

    def write(self, *parts: Formula) -> Formula:
        return template("[{}]", None, parts[0])


class Validity(Indicator):
    """An event that only keeps a parameter valid, and so seldom cuts off any mass."""


class Sealed(Expression):
    """A term that no rule may take apart, shown as `shown` (a function that gives a formula)."""

    row_axes = (0,)

    def __init__(self, logs: Expression, shown: Callable[[], Formula] | None = None) -> None:
        super().__init__((logs,), logs.shape)
        self.shown = shown

    def compute(self, layout: Layout, *values: Array) -> Array:
        return values[0]

    def rebuilt(self, *children: Expression) -> Expression:
        return Sealed(children[0], self.shown)

    def write(self, *parts: Formula) -> Formula:
        return self.shown() if self.shown else call("exp", parts[0])


class Marker(Expression):
    """A term of 0, which only shows where a quantity has its kinks and jumps."""

    def __init__(self, quantity: Expression) -> None:
        super().__init__((quantity,), ())

    def compute(self, layout: Layout, *values: Array) -> Array:
        return layout.lift(np.zeros(()))

    def rebuilt(self, *children: Expression) -> Expression:
        return Marker(*children)

    def write(self, *parts: Formula) -> Formula:
        return template("1", None)


def is_prior(term: Expression) -> bool:
    """Whether it is the density of something unknown, and not of data."""
    return isinstance(term, LogDensity) and bool(term.value.variables)


def is_density_of(term: Expression, family: type[Distribution]) -> TypeGuard[LogDensity]:
    """Whether the term is the log density of this family, or of one derived from it."""
    return isinstance(term, LogDensity) and isinstance(term.distribution, family)


def is_prior_of_vector(term: Expression) -> bool:
    """Whether the term must stay whole, until that vector is itself removed or split."""
    return (
        isinstance(term, LogDensity) and isinstance(term.value, Variable) and bool(term.value.shape)
    )


def summands_of(term: Expression) -> list[Expression]:
    """For the log density of a mixture of a few components, the log of each one's part in it."""
    if not isinstance(term, LogDensity):
        return []
    whole = uncut(term.distribution)
    if isinstance(whole, Affine) and not whole.is_discrete:
        unscaled = LogDensity(whole.base, (term.value - whole.shift) / whole.factor)
        return [each - np.log(abs(whole.factor)) for each in summands_of(unscaled)]
    if not isinstance(whole, Mixture) or whole.component_count > MOST_COMPONENTS:
        return []
    parts, weights = whole.components, whole.parameters[-1]
    if isinstance(parts, Distribution):
        count = whole.component_count * (len(parts.shape) == 1)
        parts = [members_of(parts, k, parts.shape) for k in range(count)]
    if weights.ndim > 1:
        return [LogDensity(part, term.value) for part in parts]
    logs = weights if whole.in_logs else np.log(weights / weights.sum())
    return [LogDensity(part, term.value) + logs.at(k) for k, part in enumerate(parts)]


def repeated(counts: Array, logs: Array) -> Array:
    """counts · logs, where a row that counts for nothing may be impossible."""
    return counts * logs if counts.all() else np.where(counts == 0, 0.0, counts * logs)


OPERATIONS[repeated] = Operation()


def weighted(term: Expression, counts: Operand) -> Expression:
    """The term, with each row counted so many times."""
    earlier, inner = unweighted(term)
    counts = earlier * counts
    return inner if is_constant(counts, 1) else Call(repeated, counts, inner)


def unweighted(term: Expression) -> tuple[Expression, Expression]:
    """How many times each row counts, and the term without that."""
    if is_call(term, repeated):
        return term.children[0], term.children[1]
    return ONE, term


class Density:
    """Terms that are evaluated again and again, and so are compiled once."""

    def __init__(self, terms: Iterable[Expression]) -> None:
        self.terms = list(terms)
        self._nodes = frozenset(node for term in self.terms for node in term.nodes())
        self._programs: dict[tuple[bool, Layout, frozenset[Expression]], Program] = {}

    def __reduce__(self) -> tuple[type[Density], tuple[list[Expression]]]:
        """Compiled calls cannot be pickled, and are soon made again."""
        return Density, (self.terms,)

    def rows(self, points: Points) -> Iterator[Array]:
        """Each term in turn, with its own axes and then those of the points."""
        return self._run(points, is_chunked=False)

    def total(self, points: Points) -> Array:
        """The sum of all the rows of all the terms, at each point."""
        total = np.zeros((1,) * points.rank)
        for logs in self._run(points, is_chunked=True):
            own_axes = tuple(range(logs.ndim - points.rank))
            total = total + (logs.sum(axis=own_axes) if own_axes else logs)
        return total

    def _run(self, points: Points, is_chunked: bool) -> Iterator[Array]:
        # The points may hold costly parts of the terms already, as well as the unknowns.
        given = self._nodes.intersection(points.values)
        key = is_chunked, points.layout, given
        if key not in self._programs:
            chunks = (chunk for term in self.terms for chunk in in_chunks(term))
            outputs = chunks if is_chunked else self.terms
            self._programs[key] = Program(outputs, given, points.layout)
        return self._programs[key].run(points.values)


def may_be_invalid(distribution: Distribution) -> bool:
    """Whether, for all that their ranges show, the unknowns can make a parameter invalid."""
    constraints = getattr(distribution, "constraints", None)
    values = [as_expression(value) for value in distribution.parameters]
    if constraints is None or distribution._relation:  # type: ignore[attr-defined]
        return not all(isinstance(value, Constant) for value in values)
    for constraint, value in zip(constraints.values(), values, strict=True):
        # A constant may be invalid too, if it took the place of an unknown.
        if value.variables or not constraint.event_ndim:
            lower, upper = value.range
            if lower == 0 and value.variables and not may_vanish(value):
                lower = TINY
            if constraint.event_ndim or is_call(value, whole):
                return True
            if not (constraint.holds(max(lower, -HUGE)) and constraint.holds(min(upper, HUGE))):
                return True
    return False


def edges_of(term: Expression) -> list[Expression]:
    """Events that must hold for the term to be finite, and that may serve as limits."""
    counts, density = unweighted(term)
    if not isinstance(density, _OfChecked) or counts.variables or counts.range[0] <= 0:
        return []
    distribution = density.distribution
    edges = parameter_edges(distribution) if density.may_be_invalid else []
    if distribution.labels:
        return edges
    least, greatest = density.arguments[0], density.arguments[-1]
    if not distribution.event_shape:
        lower, upper = support_of(distribution)
        if lower.variables or (greatest.variables and greatest.range[0] < lower.range[1]):
            edges.append(greatest >= lower)
        if upper.variables or (least.variables and least.range[1] > upper.range[0]):
            edges.append(least <= upper)
    if isinstance(least, Constant) and distribution.is_discrete and least is greatest:
        for name, floor in distribution.parameter_floor(least.value).items():
            parameter = getattr(uncut(distribution), name)
            if parameter.variables and not parameter.shape:
                edges.append(parameter >= floor)
    return edges


def parameter_edges(distribution: Distribution) -> list[Expression]:
    """Events that keep the parameters valid, where their ranges leave that in doubt."""
    edges = []
    for name, constraint in getattr(distribution, "constraints", {}).items():
        value = getattr(distribution, name)
        if value.variables and not constraint.event_ndim:
            if value.range[0] < 0 and not constraint.holds(-1.0):
                edges.append(value >= 0)
            if value.range[1] > 1 and not constraint.holds(2.0):
                edges.append(value <= 1)
            if is_call(value, whole):
                edges.append(value.children[0] == np.rint(value.children[0]))
    return edges


def variables_of(expressions: Iterable[Expression]) -> frozenset[Variable]:
    return frozenset().union(*[expression.variables for expression in expressions])


def size_of(expressions: Iterable[Expression]) -> int:
    """How many numbers they hold in all."""
    return sum(math.prod(each.shape) for each in expressions)


def rough_bulk(batch: Distribution) -> tuple[Array, Array]:
    """A rough centre and width for any distribution, improper and multivariate ones too."""
    batch = uncut(batch)
    if not batch.is_proper:
        return np.zeros(()), np.ones(())
    return (batch.raw_mean(), np.ones(())) if batch.event_shape else batch.bulk()
