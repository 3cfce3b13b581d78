"""A plate of group effects with no closed form: their posterior, given the other unknowns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, listed, template
from plainbayes.distributions import Distribution
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, points_last, support_of, uncut
from plainbayes.expressions import Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.rows import owners_of
from plainbayes.expressions.workload import blocks, flattened
from plainbayes.inference.conditionals.base import (
    ConditionalDistribution,
    Context,
    Memberwise,
)
from plainbayes.inference.conditionals.plate_expressions import LogIntegrals, MemberMoments
from plainbayes.inference.conditionals.plate_terms import PlateTerms, Rows
from plainbayes.inference.terms import LogDensity, variables_of
from plainbayes.inference.traits import Traits, poles_in, traits_of
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.polynomial_chaos import draw_from, fitted_series, hermite_series
from plainbayes.numerics.transforms import from_line, to_line

_ONE_ROW = GroupIndex(np.zeros(1, np.intp), 1)


class Plate(Memberwise):
    """A group that was integrated out, each member by a rule of its own."""

    def __init__(self, terms: PlateTerms) -> None:
        self.terms, self.variable, self.variables = terms, terms.variable, (terms.variable,)
        self.log_integrals, self.work = LogIntegrals(terms), terms.work

    @classmethod
    def of(cls, group: Variable, distribution: Distribution) -> Plate:
        """A group with a closed form, as a plate: its rules serve any function of a member."""
        (size,) = group.shape
        each = GroupIndex(np.arange(size), size)
        is_multimodal = not isinstance(uncut(distribution), Family)
        kinks = [(as_expression(x) + np.zeros(size), each) for x in concrete(distribution).kinks()]
        rows: Rows = [(LogDensity(distribution, group), each)]
        return cls(
            PlateTerms(group, rows, distribution, *support_of(distribution), kinks, is_multimodal)
        )

    def parents(self, plan: Context) -> frozenset[Variable]:
        return plan.expand(self.log_integrals).variables

    def member(self, position: int | None, plan: Context) -> Distribution:
        assert position is not None
        one = self.terms.only(position)
        moments = MemberMoments(one, self.variable.at(position), _ONE_ROW).folded()
        log_total = LogIntegrals(one).folded().at(0)
        parts = [log_total, moments.at(0), moments.at(1), one.lower, one.upper, *one.inputs]
        return MemberPosterior(one, [plan.expand(part) for part in parts])

    def distribution_of(
        self, expression: Expression, plan: Context
    ) -> ConditionalDistribution | None:
        owners = owners_of(expression, self.variable) if expression.ndim < 2 else None
        is_rough = Traits.NON_SMOOTH in traits_of(expression)[self.variable]
        is_rough |= any(self.variable in below.variables for below in poles_in(expression))
        if owners is None or (is_rough and not self.variable.is_discrete):
            return None
        used, places = np.unique(owners.index, return_inverse=True)
        terms = self.terms
        if not expression.shape or 2 * len(used) <= terms.size:
            terms = terms.only(used if len(used) > 1 else int(used[0]))
            owners = GroupIndex(places, len(used))
        stated = MemberMoments(terms, expression, owners)
        source = stated.rebuilt(*map(plan.expand, stated.children))
        moments = source.folded()
        return ConditionalDistribution(None, moments.at(0), moments.at(1), source)

    def draw(
        self, points: Points, size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        return [self.terms.for_draws().draw(self._inputs(points, plan), size, rng)]

    def draws(
        self, given: dict[Variable, Array], size: int, rng: np.random.Generator, plan: Context
    ) -> list[Array]:
        """A rule for each draw is costly, so many draws come from a fit to a few, if that holds."""
        terms, limits = self.terms.for_draws(), self.variable.range

        def series_at(columns: Array) -> Array:
            parts = []
            for some in (columns[block] for block in blocks(len(columns), self.work)):
                inputs = self._inputs(Points({v: x[..., some] for v, x in given.items()}), plan)
                nodes, shares, _ = terms.rules(inputs, len(some)).at_each_of(len(some))
                parts.append(hermite_series(to_line(nodes, *limits)[0], shares))
            return np.concatenate(parts, axis=-1)

        has_edges = terms.kinks or variables_of([terms.lower, terms.upper])
        is_smooth = not (has_edges or any(v.is_discrete for v in (self.variable, *given)))
        if given and is_smooth and size * self.work > SECOND / 10:
            on_line = [to_line(given[v], *v.range)[0].reshape(-1, size) for v in in_order(given)]
            if series := fitted_series(series_at, np.vstack(on_line)):
                parts = [draw_from(series(block), rng) for block in blocks(size, terms.size)]
                return [from_line(np.hstack(parts), *limits)[0]]
        return super().draws(given, size, rng, plan)

    def _inputs(self, points: Points, plan: Context) -> dict[Variable, Array]:
        inputs = self.terms.inputs
        flat, _ = flattened(inputs, [points[plan.expand(variable)] for variable in inputs], 1)
        return dict(zip(inputs, flat, strict=True))


class MemberPosterior(Distribution):
    """One member, given the other unknowns. `parts` are its log total, mean, variance, limits, and
    then the values of those unknowns."""

    def __init__(self, terms: PlateTerms, parts: list[Any]) -> None:
        self.terms, self.parts = terms, parts
        self.is_discrete, self.labels = terms.variable.is_discrete, terms.variable.categories
        if terms.variable.table is not None:
            self.values = terms.variable.table

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        axes = [0] * 5 + [variable.ndim for variable in self.terms.inputs]
        return type(self)(self.terms, list(map(fn, self.parts, axes)))

    def support(self) -> Interval:
        return self.parts[3], self.parts[4]

    def log_density(self, x: Numbers) -> Array:
        rank = max(np.ndim(x), len(self.shape), 1)

        def lifted(value: Numbers, own: int) -> Array:
            value = np.asarray(value)
            padded = value.reshape((1,) * (rank + own - value.ndim) + value.shape)
            return points_last(padded, own, rank)

        pairs = zip(self.terms.inputs, self.parts[5:], strict=True)
        given = Points({variable: lifted(value, variable.ndim) for variable, value in pairs}, rank)
        logs = self.terms.log_f(lifted(x, 0)[None], given)[0] - self.parts[0]
        return logs if np.ndim(x) or self.shape else logs[0]

    def integrated_between(self, a: Numbers, b: Numbers) -> Array:
        inputs = self.terms.inputs
        grid = np.broadcast_shapes(np.shape(a), np.shape(b), self.shape)
        values = {}
        for variable, value in zip(inputs, self.parts[5:], strict=True):
            flat = np.broadcast_to(value, grid + variable.shape).reshape(-1, *variable.shape)
            values[variable] = points_last(flat, variable.ndim, 1)
        within = [np.broadcast_to(end, grid).reshape(1, 1, -1) for end in (a, b)]
        rules = self.terms.finer(0.5).rules(values, within[0].size, within=within)
        return np.fmax(np.minimum(rules.log_totals.reshape(grid) - self.parts[0], 0), -np.inf)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return self.integrated_between(x, np.inf) if upper else self.integrated_between(-np.inf, x)

    def raw_mean(self) -> Array:
        return self.parts[1]

    def raw_var(self) -> Array:
        return self.parts[2]

    def formula(self) -> Formula:
        return template(
            "p({} | {})", None, self.terms.variable, listed([*self.terms.inputs, "data"])
        )
