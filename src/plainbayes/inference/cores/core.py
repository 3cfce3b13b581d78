"""A set of coupled unknowns that no exact step removed, and the rules that integrate over it."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from plainbayes.errors import AccuracyError, ImpossibleDataError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.operations import Span
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference import narration
from plainbayes.inference.conditionals.plate_terms import integrals_in
from plainbayes.inference.cores.breaks import Breaks
from plainbayes.inference.cores.divergence import (
    Tails,
    check_nodes,
    check_peak,
    power_law_error,
    refuse_far_mass,
)
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.cores.long_sums import LongSum
from plainbayes.inference.cores.mode_search import search_modes
from plainbayes.inference.cores.nodes import Nodes
from plainbayes.inference.cores.surrogate import Surrogate
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Marker
from plainbayes.inference.traits import Traits, is_rough, switches_of
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.budget import SECOND, Budget
from plainbayes.numerics.cubature import (
    HERMITE,
    LATTICE,
    NESTED,
    SOBOL,
    DivergesError,
    Integral,
    Measure,
    Measured,
    QuadratureRule,
    methods_for,
)
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit, match_moments
from plainbayes.numerics.rejection_sampling import FIRST_TRIES
from plainbayes.numerics.tolerances import (
    AIM,
    FAIR_ERROR,
    LOG_REMOTE,
    QUANTILE_SLACK,
    default_aim,
)

_COSTLY = 100
# An error that is under the standard error of 160,000 draws.
_UNSEEN = FAIR_ERROR / 4
# About how many points the rules take to settle a smooth peak in two, three, and more dimensions.
_USUAL_POINTS = {2: 1500, 3: 5000, 4: 200_000}
# In two or three, Hermite rules of so many points often reach the aim.
_FEW_POINTS = 400


class Core:
    """Solved when it is made: its `log_total`, with an `error`, under the rule that settled it.

    `modes` may give the peaks of a similar integrand, which saves the search for them.
    """

    error: float
    rule: QuadratureRule

    def __init__(
        self,
        plan: Plan,
        variables: list[Variable],
        terms: list[Expression],
        aim: float | None = None,
        modes: list[LaplaceFit] | None = None,
    ) -> None:
        self._known_modes = modes
        self.plan, self.variables, self.terms = plan, variables, terms
        self.limit = plan.settings.limit
        # A tol that any fair answer meets leaves the budget and its economies as they are.
        self._is_strict = (plan.settings.tol or FAIR_ERROR) < FAIR_ERROR
        # The error of the sums and integrals inside the integrand.
        self.floor, self._inner = plan.inner_error, integrals_in(terms)
        unsummed = Integrand(plan, variables, terms)
        self.dims, self.progress = unsummed.dims, unsummed.progress
        self.aim = plan.settings.tol or max(aim or default_aim(self.dims), plan.bias.moments / 10)
        self.domains = Domains(unsummed)
        # Rules with another domain for the long sum, and the integrand that goes with each.
        self._resummed: dict[tuple[QuadratureRule, int], QuadratureRule] = {}
        self._integrands: dict[QuadratureRule, Integrand] = {}
        # A finite sum is exact, and its size is checked beforehand.
        unsummed.meter.most = Budget(is_strict=self._is_strict).most if self.dims else np.inf
        with self.progress:
            while True:
                self.integrand = unsummed.over(self.domains.current())
                self._nodes: dict[tuple[QuadratureRule, frozenset[Variable]], Nodes] = {}
                is_possible = self._integrate()
                rims = self.domains.rims_with_mass(self.log_shares_of) if is_possible else None
                if not self.domains.widen(rims):
                    break
            if not is_possible:
                if self.domains.are_complete and self.integrand.sums.rule_out_every_setting:
                    raise ImpossibleDataError(narration.impossible(variables, terms))
                raise plan.no_mass(variables, terms)
        unsummed.meter.most = np.inf
        # About as much again lies beyond, where floats cannot reach.
        blurred = unsummed.coordinates.blurred_shares(self.rule.points, self.rule.shares)
        refuse_far_mass(self.integrand, self.modes[0], blurred > WORST_ERROR)
        self.floor += blurred.sum()
        self.floor += power_law_error(self.integrand, self.rule.points, self.rule.shares)
        self.floor += self.domains.error + (self.surrogate.error if self.surrogate else 0.0)
        self.error = self.checked(self.error, variables)

    def _integrate(self) -> bool:
        integrand = self.integrand
        if not all(len(domain.values) for domain in integrand.sums.domains.values()):
            return False
        self.modes = self._known_modes or search_modes(integrand)
        if not self.modes:
            return False
        check_peak(integrand, self.modes[0])
        self.surrogate: Surrogate | None = None
        if self._is_out_of_reach(1) and not self._has_quick_rules:
            self.aim = max(
                self.aim, FAIR_ERROR / 2 if self._is_out_of_reach(10) else default_aim(4)
            )
        if self._inner:
            star = self.modes[0].star([-2.5, 0, 2.5]) if self.dims else np.zeros((0, 1))
            self._calibrate(star, integrand.log_f(star))
        count = int(min(max(2e5 / integrand.sums.work(), 8), 200))
        while self._settle():
            if not self._inner or not self._calibrate(*self.rule.thinned(count)):
                return True
        return False

    def _settle(self) -> bool:
        """By the rules; but on a surrogate, if that will do where they would take too long."""
        self.surrogate = None
        if self._has_quick_rules or not self._is_out_of_reach(1):
            is_possible = self._by_rules()
            is_costly = is_possible and (self._is_out_of_reach(1) or self.integral.is_cut_short)
            if not (is_costly and self.error > default_aim(4)) or self._is_strict:
                return is_possible
            self.surrogate = self._stand_in(self._budget())
            return self._by_rules() if self.surrogate else True
        self.surrogate = self._stand_in(self._budget())
        return self._by_rules()

    def _budget(self) -> Budget:
        integrand = self.integrand
        return Budget(
            integrand.meter.spent, integrand.meter.work, self._is_strict, integrand.meter.spent()
        )

    def _by_rules(self) -> bool:
        integrand, budget = self.integrand, self._budget()
        is_smooth, is_costly = (
            Traits.NON_SMOOTH not in integrand.traits,
            integrand.sums.work() > _COSTLY,
        )
        *methods, last = methods_for(self.dims, is_smooth, is_costly, len(self.modes))
        methods = [
            x for x in methods if x != LATTICE or Traits.DISCONTINUOUS not in integrand.traits
        ]
        log_f: ArrayFunction = integrand.log_f
        most_points = integrand.most_points
        if self.surrogate:
            self.aim = max(self.aim, self.surrogate.error / 2, default_aim(4))
            log_f, most_points = self.surrogate.log_f, int(SECOND / self.surrogate.work / 8)
            budget, methods = Budget(), [x for x in methods if x != HERMITE]
        self.integral = Integral(
            log_f,
            self.modes,
            [method for method in methods if method not in self.plan.settings.skipped] + [last],
            most_points,
            Breaks(integrand, self.modes),
            integrand.is_analytic,
            budget,
        )
        try:
            estimate = self.integral.settle(self._overall, self.aim)
        except DivergesError:
            refuse_far_mass(integrand, self.modes[0], np.ones(self.dims, bool))
        if estimate is None and self.integral.ran_out:
            raise self.plan.no_mass(self.variables, self.terms, ran_out=True)
        if estimate is None or estimate.rule.log_total == -np.inf:
            return False
        _, self.error, self.rule = estimate
        self.log_total = self.rule.log_total
        return True

    def _is_out_of_reach(self, seconds: float) -> bool:
        """Whether the rules are likely to take longer than this to reach the usual aim."""
        work = self.integrand.meter.work * _USUAL_POINTS.get(min(self.dims, 4), 0)
        return work > seconds * SECOND and not self._is_strict

    @property
    def _has_quick_rules(self) -> bool:
        dims = self.dims + bool(self._inner)
        return dims <= 3 and self.integrand.meter.work * _FEW_POINTS < SECOND

    @cached_property
    def surrogate_for_draws(self) -> Surrogate | None:
        """That of its rules; or for a costly integrand, one whose error draws hardly show."""
        work = self.integrand.meter.work
        if self.surrogate or self._is_strict or work * FIRST_TRIES < SECOND / 10:
            return self.surrogate
        found = self._stand_in(Budget(work=work))
        return found if found and found.error <= _UNSEEN else None

    @property
    def work_of_try(self) -> float:
        """That of one point of the density from which draws come."""
        return (self.surrogate_for_draws or self.integrand.meter).work

    def _stand_in(self, budget: Budget) -> Surrogate | None:
        """A surrogate that is accurate enough, if the integrand is one smooth peak."""
        integrand = self.integrand
        is_plain = integrand.is_analytic and len(self.modes) == 1 and not integrand.sums.domains
        if not is_plain or "surrogate" in self.plan.settings.skipped:
            return None
        best = trial = Surrogate(integrand, self.modes[0])
        while trial.can_improve and best.error > max(self.aim, default_aim(4)):
            # As much again is kept for the rules, in case it fails.
            if 2 * trial.next_count * budget.work > budget.left(best.error):
                break
            budget.spent += trial.next_count * budget.work
            (trial := copy.copy(trial)).improve()
            best = min(best, trial, key=lambda x: x.error)
        has_rival = 2 * budget.work * _USUAL_POINTS[3] < budget.left(np.inf)
        return best if best.error <= (FAIR_ERROR if has_rival else self.limit / 2) else None

    def _overall(self, rule: QuadratureRule) -> tuple[Array, Numbers]:
        """The total, and each coordinate's mean and spread on a scale that tames its tails."""
        mode, shares = self.modes[0], rule.shares
        check_nodes(self.integrand, mode, rule.points, shares)
        z = np.arcsinh((rule.points - mode.centre[:, None]) / (8 * mode.spread[:, None]))
        mean = z @ shares
        spread = np.sqrt((z - mean[:, None]) ** 2 @ shares)
        figures = np.concatenate([[rule.log_total], mean, spread])
        return figures, np.concatenate([[1], spread, spread])

    def _calibrate(self, u: Array, log_weights: Array) -> bool:
        """Make the members' rules fine enough at these points; say if any had to change."""
        inner = self._inner
        steps, is_live = [node.terms.step for node in inner], log_weights > -np.inf
        if inner and is_live.any():
            points = self.points_at(u[:, is_live])
            shares = np.exp(log_weights[is_live] - log_sum(log_weights))
            self.floor = sum(node.calibrate(points, shares, self.aim / 2) for node in inner)
        has_changed = steps != [node.terms.step for node in inner]
        if has_changed:
            # The tables that it has kept are from the coarser rules.
            self.integrand = self.integrand.over(self.integrand.sums.domains)
        return has_changed

    def points_at(self, u: Array) -> Points:
        """The continuous unknowns at the columns of `u`, with a draw of the discrete ones."""
        sums, (points, _) = self.integrand.sums, self.integrand.coordinates.place(u)
        chosen = sums.choose(points, u.shape[1], np.random.default_rng(0)) if sums.domains else {}
        points.values |= {v: sums.domains[v].values[at] for v, at in chosen.items()}
        return points

    def refine(
        self,
        measure: Measure,
        of: Sequence[Expression],
        most_nodes: float = np.inf,
        is_smooth: bool = True,
    ) -> Measured:
        """A measure `of` some expressions, under rules that are made finer until it settles."""
        with self.progress:
            estimate = self.integral.refine(
                measure, self.within_reach, most_nodes, is_smooth, self.work_of(of)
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
        is_costly = self.work > _COSTLY and self.integral.is_worth_reducing(self.work)
        is_costly |= self.dims > 3 or self.integral.is_cut_short or bool(self.surrogate)
        fair = min(10 * max(self.within_reach, 1e-4), FAIR_ERROR) if is_costly else AIM
        fair = max(fair, self.plan.bias.quantiles / 3)
        return self.plan.settings.tol or min(max(2 * self.within_reach, fair), self.limit)

    @property
    def work_of_rule(self) -> float:
        """That of one pass over its rule."""
        return len(self.rule.shares) * self.integrand.meter.work

    def is_worth(self, work: float, error: float) -> bool:
        """Whether it is worth this work to better quantiles that have this error."""
        budget = Budget(is_strict=self._is_strict)
        return error > self.limit or work <= budget.left(error / QUANTILE_SLACK)

    def checked(self, error: float, about: Expression | list[Variable]) -> float:
        """The error, with that of the inner sums; it raises if that is more than is allowed."""
        error = max(error, self.floor)
        if not error <= self.limit:
            raise AccuracyError(narration.inaccurate(about, self.variables, error, self.limit))
        return error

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

    def log_shares_of(self, variable: Variable, rule: QuadratureRule | None = None) -> Array:
        """The log posterior probability of each value in a discrete unknown's domain."""
        rule = rule or self.rule
        table = self.integrand.tables(rule.points, frozenset([variable]))
        return log_sum(np.fmax(table + (rule.log_shares - log_sum(table, axis=0)), -np.inf), axis=1)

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
    def tails(self) -> Tails:
        return Tails(self.integrand, self.modes[0])

    @cached_property
    def far_points(self) -> Points:
        """The unknowns where the tails were probed."""
        return self.points_at(self.tails.points)

    def moment_matched(self) -> LaplaceFit:
        """A Normal with the posterior's mean and covariance, unless heavy tails spoil those."""
        peak, fitted = self.modes[0], match_moments(self.rule.points, self.rule.shares)
        is_heavy = len(self.modes) == 1 and np.any(fitted.spread > 30 * peak.spread)
        is_sound = self.rule.method != NESTED and Traits.NON_SMOOTH not in self.integrand.traits
        return peak if (is_heavy and is_sound) or not np.isfinite(fitted.log_volume) else fitted
