"""Integrating over coupled unknowns: their domains, their modes, and a rule that settles."""

from __future__ import annotations

import copy

import numpy as np

from plainbayes.errors import AccuracyError, ImpossibleDataError
from plainbayes.expressions import Expression, Variable
from plainbayes.inference import narration
from plainbayes.inference.conditionals.plate_terms import integrals_in
from plainbayes.inference.cores.breaks import Breaks
from plainbayes.inference.cores.divergence import (
    check_nodes,
    check_peak,
    power_law_error,
    refuse_far_mass,
)
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.cores.mode_search import search_modes
from plainbayes.inference.cores.surrogate import Surrogate
from plainbayes.inference.plan import Plan
from plainbayes.inference.traits import Traits
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.budget import SECOND, Budget
from plainbayes.numerics.cubature import Integral
from plainbayes.numerics.cubature_kinds import (
    HERMITE,
    LATTICE,
    SOBOL,
    DivergesError,
    QuadratureRule,
    methods_for,
)
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.tolerances import FAIR_ERROR, default_aim

# An integrand is costly past this many numbers at each point.
COSTLY = 100
# About how many points the rules take to settle a smooth peak in two, three, and more dimensions.
_USUAL_POINTS = {2: 1500, 3: 5000, 4: 200_000}
# In two or three, Hermite rules of so many points often reach the aim.
_FEW_POINTS = 400


class SettledIntegral:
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
        # A finite sum is exact, and its size is checked beforehand.
        unsummed.meter.most = Budget(is_strict=self._is_strict).most if self.dims else np.inf
        with self.progress:
            while True:
                self.integrand = unsummed.over(self.domains.current())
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
            is_slow = self.integral.is_cut_short and self.integrand.meter.work > COSTLY
            is_costly = is_possible and (self._is_out_of_reach(1) or is_slow)
            if not (is_costly and self.error > default_aim(4)) or self._is_strict:
                return is_possible
            self.surrogate = self._stand_in()
            return self._by_rules() if self.surrogate else True
        self.surrogate = self._stand_in()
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
            integrand.sums.work() > COSTLY,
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
            self._chart,
        )
        try:
            estimate = self.integral.settle(self._overall, self.aim)
        except DivergesError:
            refuse_far_mass(integrand, self.modes[0], np.ones(self.dims, bool))
        if estimate is None and self.integral.maker.ran_out:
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

    def _stand_in(self) -> Surrogate | None:
        """A surrogate that is accurate enough, if the integrand is one smooth peak."""
        integrand, budget = self.integrand, self._budget()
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

    def _chart(self, u: Array) -> Array:
        return np.nan_to_num(self.integrand.coordinates.chart(self.modes[0])(u), posinf=0, neginf=0)

    def _overall(self, rule: QuadratureRule) -> tuple[Array, Numbers]:
        """The total, and each coordinate's mean and spread on a scale that tames its tails."""
        mode, shares = self.modes[0], rule.shares
        check_nodes(self.integrand, mode, rule.points, shares)
        points, centre, spread = rule.points, mode.centre[:, None], mode.spread
        if rule.method == SOBOL:
            # Scattered points meet a tail by chance, and one toward a limit moves no answer.
            points, centre, star = map(self._chart, (points, centre, mode.star([-1, 1])))
            spread = np.linalg.norm(star - centre, axis=1) / 2**0.5
        z = np.arcsinh((points - centre) / (8 * spread[:, None]))
        mean = z @ shares
        spread = np.sqrt((z - mean[:, None]) ** 2 @ shares)
        figures = np.concatenate([[rule.log_total], mean, spread])
        return figures, np.concatenate([[1], spread, spread])

    def _calibrate(self, u: Array, log_weights: Array) -> bool:
        """Make the members' rules fine enough at these points; say if any had to change."""
        inner = self._inner
        steps, is_live = [node.terms.step for node in inner], log_weights > -np.inf
        if inner and is_live.any():
            points = self.integrand.points_at(u[:, is_live])
            shares = np.exp(log_weights[is_live] - log_sum(log_weights))
            self.floor = sum(node.calibrate(points, shares, self.aim / 2) for node in inner)
        has_changed = steps != [node.terms.step for node in inner]
        if has_changed:
            # The tables that it has kept are from the coarser rules.
            self.integrand = self.integrand.over(self.integrand.sums.domains)
        return has_changed

    def checked(self, error: float, about: Expression | list[Variable]) -> float:
        """The error, with that of the inner sums; it raises if that is more than is allowed."""
        error = max(error, self.floor)
        if not error <= self.limit:
            raise AccuracyError(narration.inaccurate(about, self.variables, error, self.limit))
        return error

    def log_shares_of(self, variable: Variable, rule: QuadratureRule | None = None) -> Array:
        """The log posterior probability of each value in a discrete unknown's domain."""
        rule = rule or self.rule
        table = self.integrand.tables(rule.points, frozenset([variable]))
        return log_sum(np.fmax(table + (rule.log_shares - log_sum(table, axis=0)), -np.inf), axis=1)
