"""A set of coupled unknowns that no exact step removed, and what can be asked of its rules."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Variable, in_order
from plainbayes.expressions.operations import Span
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference import narration
from plainbayes.inference.cores.divergence import Tails
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.cores.long_sums import LongSum
from plainbayes.inference.cores.nodes import Nodes
from plainbayes.inference.cores.settling import COSTLY, SettledIntegral
from plainbayes.inference.terms import Marker
from plainbayes.inference.traits import Traits, is_rough, switches_of
from plainbayes.numerics import Array
from plainbayes.numerics.budget import Budget
from plainbayes.numerics.cubature import Measure, Measured
from plainbayes.numerics.cubature_kinds import NESTED, SOBOL, QuadratureRule
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit, match_moments
from plainbayes.numerics.tolerances import AIM, FAIR_ERROR, LOG_REMOTE, QUANTILE_SLACK


class Core(SettledIntegral):
    """A solved integral, with its nodes, finer rules for other functions, and what those cost."""

    @cached_property
    def _nodes(self) -> dict[tuple[QuadratureRule, frozenset[Variable]], Nodes]:
        return {}

    @cached_property
    def _resummed(self) -> dict[tuple[QuadratureRule, int], QuadratureRule]:
        """Rules with another domain for the long sum."""
        return {}

    @cached_property
    def _integrands(self) -> dict[QuadratureRule, Integrand]:
        """The integrand that goes with each of those."""
        return {}

    @cached_property
    def clouds(self) -> dict[int, tuple[Array, Array]]:
        """Points that are dense enough to count, and their log weights, by their number."""
        return {}

    def refine(
        self,
        measure: Measure,
        of: Sequence[Expression],
        most_nodes: float = np.inf,
        is_smooth: bool = True,
        enough: float = 0.0,
    ) -> Measured:
        """A measure `of` some expressions, under rules that are made finer until it settles.

        For one with errors of its own, an error short of the aim may be `enough`.
        """
        with self.progress:
            estimate = self.integral.refine(
                measure, max(self.within_reach, enough), most_nodes, is_smooth, self.work_of(of)
            )
            assert estimate is not None
            long_sum = self.long_sum_in(of)
            if long_sum is None:
                return estimate
            rule = estimate.rule
            return long_sum.refine(
                measure, of, estimate, partial(self.resummed, rule), self.aim, most_nodes
            )

    def long_sum_in(self, expressions: Iterable[Expression]) -> LongSum | None:
        """The whole number among their unknowns whose nodes stand for the values around them."""
        long_sum = self.domains.long_sum
        if long_sum is None or not long_sum.has_tail:
            return None
        return long_sum if any(long_sum.variable in e.variables for e in expressions) else None

    @property
    def is_finite_sum(self) -> bool:
        return not self.dims and not self.long_sum_in(self.variables)

    @property
    def has_dense_nodes(self) -> bool:
        """Whether its rule is of Sobol points, among which an event can be counted."""
        return self.rule.method == SOBOL

    @property
    def work(self) -> int:
        """About how many numbers it takes to evaluate the integrand at one point."""
        return int(self.surrogate.work) if self.surrogate else self.integrand.sums.work()

    @property
    def work_of_try(self) -> float:
        """That of one point of the density from which draws come, with its plates' rules."""
        own = (self.surrogate or self.integrand.meter).work
        return own + (self.rule.proposal.work if self.rule.proposal else 0.0)

    def work_of(self, expressions: Sequence[Expression]) -> float:
        """The same for these. A plate's rules take what they have been seen to take."""
        work, meter = work_of(expressions), self.integrand.meter
        has_plate = meter.plates and any(x.workspace for each in expressions for x in each.nodes())
        return max(work, meter.work) if has_plate else work

    def resummed(self, rule: QuadratureRule, size: int) -> QuadratureRule:
        """The same points, with about `size` values for the long sum."""
        long_sum = self.domains.long_sum
        if long_sum is not None and (rule, size) not in self._resummed:
            other = self._resummed[rule, size] = copy.copy(rule)
            domains = self.integrand.sums.domains | {long_sum.variable: long_sum.other_domain(size)}
            self._integrands[other] = self.integrand.over(domains)
        return self._resummed.get((rule, size), rule)

    def finer_rules(self) -> Iterator[QuadratureRule]:
        """The rule that settled the total, then finer ones of its kind or the next smooth kind."""
        return self.integral.rules_from(self.rule)

    @property
    def within_reach(self) -> float:
        """The aim, unless the total itself fell short of it."""
        return self.aim if self.error <= self.aim else 2 * self.error

    @property
    def good_enough(self) -> float:
        """An error in a probability or a quantile that is not worth a slower method."""
        is_costly = self.work > COSTLY and self.integral.is_worth_reducing(self.work)
        is_costly |= self.dims > 3 or self.integral.is_cut_short or bool(self.surrogate)
        fair = min(10 * max(self.within_reach, 1e-4), FAIR_ERROR) if is_costly else AIM
        fair = max(fair, self.plan.bias.quantiles / 3)
        return self.plan.settings.tol or min(max(2 * self.within_reach, fair), self.limit)

    @property
    def work_of_rule(self) -> float:
        """That of one pass over its rule."""
        return len(self.rule.shares) * self.integrand.meter.work

    @contextmanager
    def allowance(self, work: float, error: float) -> Iterator[None]:
        """Refuse work that is more than it is worth, to better quantiles that have this error.

        The `work` is a forecast, so the integrand is also stopped once it takes twice what it may.
        """
        meter, left = self.integrand.meter, Budget(is_strict=self._is_strict).left
        most, before = left(error / QUANTILE_SLACK) if error <= self.limit else np.inf, meter.most
        if work > most:
            raise LimitError(narration.too_costly(self.integrand.continuous))
        meter.most = min(meter.spent() + 2 * most, before)
        try:
            yield
        finally:
            meter.most = before

    def nodes(self, rule: QuadratureRule, variables: Iterable[Variable]) -> Nodes:
        """The values that these unknowns take under the rule, with their shares."""
        wanted = frozenset(variables)
        whole = wanted.union(self.integrand.continuous)
        if (rule, wanted) not in self._nodes and wanted != whole:
            self._nodes[rule, wanted] = self.nodes(rule, whole).merged(wanted)
        if (rule, wanted) not in self._nodes:
            keep = frozenset(variable for variable in wanted if variable.is_discrete)
            integrand = self._integrands.get(rule, self.integrand)
            points, _ = integrand.coordinates.place(rule.points)
            values: dict[Expression, Array] = {v: points.values[v] for v in integrand.continuous}
            logs = rule.log_shares
            if keep:
                tables = integrand.tables(rule.points, keep)
                tables += logs - log_sum(tables, axis=tuple(range(len(keep))))
                *cells, columns = np.nonzero(tables > (LOG_REMOTE if self.dims else -np.inf))
                values, logs = {v: x[columns] for v, x in values.items()}, tables[(*cells, columns)]
                domains = integrand.sums.domains
                values |= {
                    v: domains[v].values[cell]
                    for v, cell in zip(in_order(keep), cells, strict=True)
                }
            self._nodes[rule, wanted] = Nodes(values, logs).where(logs > -np.inf)
        return self._nodes[rule, wanted]

    def values_at(self, quantity: Expression, u: Array) -> Array:
        """A function of the continuous unknowns, at coordinates along the first axis of `u`."""
        flat, place = u.reshape(len(u), -1), self.integrand.coordinates.place
        parts = blocks(flat.shape[1], 2 * work_of([quantity]))
        values = [np.broadcast_to(place(flat[:, x])[0][quantity], flat[0, x].shape) for x in parts]
        return np.concatenate(values).reshape(u.shape[1:])

    def range_of(self, quantity: Expression) -> Span:
        """The quantity's range, narrowed where it takes one value all along an unknown's limit."""
        (lower, upper), coordinates = quantity.range, self.integrand.coordinates
        if any(variable.is_discrete for variable in quantity.variables):
            return lower, upper
        u, _ = self.rule.thinned(32)
        inside = coordinates.place(u)[0][quantity]
        for row, axis in enumerate(coordinates.axes):
            for end in (-np.inf, np.inf) if axis.is_bounded else ():
                moved = u.copy()
                moved[row] = end
                edge = coordinates.place(moved)[0][quantity]
                if np.ptp(edge) <= 1e-12 * np.ptp(inside):
                    lower = max(lower, edge[0]) if edge[0] <= inside.min() else lower
                    upper = min(upper, edge[0]) if edge[0] >= inside.max() else upper
        values = self.nodes(self.rule, quantity.variables).points()[quantity]
        is_respected = lower <= np.nanmin(values) and np.nanmax(values) <= upper
        return (float(lower), float(upper)) if is_respected else quantity.range

    def with_breaks_of(self, *quantities: Expression) -> Core:
        """The same core; in one or two dimensions, with panels that end where these are rough."""
        rough = [each for each in quantities if 0 < self.dims <= 2 and is_rough(each)]
        known = {x.signature for term in self.terms for x in switches_of(term)} if rough else ()
        markers = [
            Marker(each)
            for each in rough
            if not (own := switches_of(each)) or any(x.signature not in known for x in own)
        ]
        if not markers:
            return self
        plan = self.plan.copy()
        for marker in markers:
            plan.note_traits(marker)
        return Core(plan, self.variables, [*self.terms, *markers], self.aim, self.modes)

    @cached_property
    def tails(self) -> list[Tails]:
        """A heavy tail may lie where an unknown goes out alone, or where it takes others along."""
        found = [Tails(self.integrand, self.modes[0])]
        for other in self.integrand.in_other_coordinates():
            images = other.coordinates.images(self.modes[:1], [{}], self.integrand.coordinates)
            found.append(Tails(other, *images))
        return [tails for tails in found if tails.u.size]

    def moment_matched(self) -> LaplaceFit:
        """A Normal with the posterior's mean and covariance, unless heavy tails spoil those."""
        peak, fitted = self.modes[0], match_moments(self.rule.points, self.rule.shares)
        is_heavy = len(self.modes) == 1 and np.any(fitted.spread > 30 * peak.spread)
        is_sound = self.rule.method != NESTED and Traits.NON_SMOOTH not in self.integrand.traits
        return peak if (is_heavy and is_sound) or not np.isfinite(fitted.log_volume) else fitted
