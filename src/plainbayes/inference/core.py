"""A set of coupled unknowns that no exact step removed, and the rules that integrate over it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.inference import narration
from plainbayes.inference.domains import Domains
from plainbayes.inference.integrand import Integrand
from plainbayes.inference.members import LogIntegrals
from plainbayes.inference.plan import Plan
from plainbayes.inference.shapes import Traits
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import (
    DivergesError,
    Estimate,
    Integral,
    Measure,
    Rule,
    methods_for,
)
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import Frame, fit_frame

WORST_ERROR = 1e-2
_COSTLY = 100
_NEGLIGIBLE = -60.0


class Nodes(NamedTuple):
    """Values of some unknowns at points whose shares sum to one."""

    values: dict[Any, Array]
    log_shares: Array

    def points(self, block: slice = slice(None)) -> Points:
        return Points({variable: value[block] for variable, value in self.values.items()})

    def where(self, mask: Array) -> Nodes:
        return Nodes(
            {variable: x[mask] for variable, x in self.values.items()}, self.log_shares[mask]
        )


def default_aim(dims: int) -> float:
    # One more rule in one dimension costs next to nothing.
    return 1e-7 if dims <= 1 else 1e-6 if dims <= 3 else 1e-3


class Core:
    """Solved when it is made: its `log_total`, with an `error`, under the rule that settled it."""

    def __init__(
        self,
        plan: Plan,
        variables: list[Variable],
        terms: list[Expression],
        aim: float | None = None,
    ) -> None:
        self.plan, self.variables, self.terms = plan, variables, terms
        self.limit = plan.tol or WORST_ERROR
        unsummed = Integrand(plan, variables, terms)
        self.dims, self.progress = unsummed.dims, unsummed.progress
        self.aim = plan.tol or aim or default_aim(self.dims)
        self.domains = Domains(unsummed)
        with self.progress:
            while True:
                self.integrand = unsummed.over(self.domains.current())
                self._nodes: dict[Any, Nodes] = {}
                is_possible = self._integrate()
                if not self.domains.widen(self.log_shares_of if is_possible else None):
                    break
            if not is_possible:
                raise ImpossibleDataError(narration.impossible(variables, terms))
            long_sum = self.domains.long_sum
            self.floor = max(long_sum.error if long_sum else 0.0, self._members_error())
        self.error = self.checked(self.error, variables)

    def _integrate(self) -> bool:
        integrand = self.integrand
        if not all(len(domain.values) for domain in integrand.sums.domains.values()):
            return False
        self.frames = integrand.peaks()
        if not self.frames:
            return False
        self.probes = self._check_tails() if self.dims else None
        is_smooth, is_costly = Traits.ROUGH not in integrand.traits, integrand.sums.work() > _COSTLY
        methods = methods_for(self.dims, is_smooth, is_costly, len(self.frames))
        self.integral = Integral(
            integrand.log_f,
            self.frames,
            methods,
            integrand.most_points,
            integrand.coordinates.breaks,
        )
        try:
            estimate = self.integral.settle(self._overall, self.aim)
        except DivergesError:
            raise ImproperError(narration.not_normalisable(integrand.continuous)) from None
        if estimate is None or estimate.rule.log_total == -np.inf:
            return False
        self.rule, self.error, self.log_total = (
            estimate.rule,
            estimate.error,
            estimate.rule.log_total,
        )
        return True

    def _overall(self, rule: Rule) -> tuple[Array, Any]:
        """The total, and each coordinate's mean and spread on a scale that tames its tails."""
        frame, shares = self.frames[0], rule.shares
        is_far = np.abs(rule.points) > 0.6 * self.integrand.coordinates.farthest[:, None]
        if is_far.any() and (is_far @ shares > 1e-9).any():
            self._refuse_improper(is_far @ shares > 1e-9)
        z = np.arcsinh((rule.points - frame.centre[:, None]) / (8 * frame.spread[:, None]))
        mean = z @ shares
        spread = np.sqrt((z - mean[:, None]) ** 2 @ shares)
        return np.concatenate([[rule.log_total], mean, spread]), np.concatenate(
            [[1], spread, spread]
        )

    def _check_tails(self) -> tuple[Array, Array]:
        """Look far out along each axis, and refuse a density that does not fall off there.

        Returns the points, as (dims, near or far, rays), and the log of the mass around each.
        """
        coordinates, frame = self.integrand.coordinates, self.frames[0]
        has_run_off = ~(np.abs(frame.centre) + frame.spread < 0.6 * coordinates.farthest)
        is_free = np.zeros(self.dims, bool)
        if self.dims > 1 and np.isfinite(frame.axes).all():
            directions, strengths, _ = np.linalg.svd(frame.axes / frame.spread[:, None])
            is_free = (np.abs(directions[:, -1]) > 1e-3) & (strengths[-1] < 1e-11)
        if is_free.any():
            raise ImproperError(narration.not_pinned_down(self._on_axes(is_free)))
        if has_run_off.any():
            self._refuse_improper(has_run_off)
        is_bounded = np.array([axis.is_bounded for axis in coordinates.axes])
        is_boxed = np.array(
            [
                axis.lower.range[1] > -np.inf and axis.upper.range[0] < np.inf
                for axis in coordinates.axes
            ]
        )
        scales = np.array([axis.scale for axis in coordinates.axes])
        near = np.where(
            is_bounded, np.where(is_boxed, 10, 30) / scales, 1e7 * np.minimum(frame.spread, 1e20)
        )
        distances = np.stack([near, near * np.where(is_bounded, 2, 1e7)])
        rays = np.hstack([np.eye(self.dims), -np.eye(self.dims)])
        points = frame.centre[:, None, None] + rays[:, None, :] * distances.T[:, :, None]
        logs = self.integrand.log_f(points.reshape(self.dims, -1)).reshape(2, -1)
        logs += np.tile(np.where(is_bounded, 0, np.log(distances / frame.spread)), 2)
        is_level = (logs[1] > logs[0] - 1e-3) & (logs[0] > -np.inf)
        if not self.plan.may_diverge:
            is_level &= logs[1] > frame.height - 30
        if is_level.any():
            self._refuse_improper(is_level.reshape(2, -1).any(axis=0))
        return points, logs

    def _on_axes(self, mask: Array) -> list[Variable]:
        return in_order(
            axis.variable
            for axis, flag in zip(self.integrand.coordinates.axes, mask, strict=True)
            if flag
        )

    def _refuse_improper(self, mask: Array) -> None:
        raise ImproperError(narration.not_normalisable(self._on_axes(mask)))

    def _members_error(self) -> float:
        """The error of the rules inside the integrand, where the mass is."""
        inner = [
            node for term in self.terms for node in term.nodes() if isinstance(node, LogIntegrals)
        ]
        inner = [node for node in inner if not node.terms.variable.is_discrete]
        if not inner:
            return 0.0
        nodes = self.nodes(self.rule, frozenset().union(*[node.variables for node in inner]))
        ends = np.exp(nodes.log_shares).cumsum()
        typical = ends.searchsorted([0.05, 0.5, 0.95])
        points = Points({variable: value[typical] for variable, value in nodes.values.items()})
        return sum(node.error_at(points) for node in inner)

    def refine(self, measure: Measure, quickly: bool = False) -> Estimate:
        """A measure of the posterior, under rules that are made finer until it settles."""
        with self.progress:
            estimate = self.integral.refine(measure, max(self.aim, 2 * self.error), quickly)
        assert estimate is not None
        return estimate

    def checked(self, error: float, about: Any) -> float:
        """The error, with that of the inner sums; it raises if that is more than is allowed."""
        error = max(error, self.floor)
        if not error <= self.limit:
            raise AccuracyError(narration.inaccurate(about, self.variables, error, self.limit))
        return error

    def nodes(self, rule: Rule, variables: Iterable[Variable]) -> Nodes:
        """The rule's points, each split among the values of whichever `variables` are discrete."""
        keep = frozenset(variable for variable in variables if variable.is_discrete)
        if (rule, keep) not in self._nodes:
            points, _ = self.integrand.coordinates.place(rule.points)
            values, logs = {v: points.values[v] for v in self.integrand.continuous}, rule.log_shares
            if keep:
                tables = self.integrand.tables(rule.points, keep)
                tables += logs - log_sum(tables, axis=tuple(range(len(keep))))
                *cells, columns = np.nonzero(tables > (_NEGLIGIBLE if self.dims else -np.inf))
                values, logs = {v: x[columns] for v, x in values.items()}, tables[(*cells, columns)]
                domains = self.integrand.sums.domains
                values |= {
                    v: domains[v].values[cell]
                    for v, cell in zip(in_order(keep), cells, strict=True)
                }
            self._nodes[rule, keep] = Nodes(values, logs).where(logs > -np.inf)
        return self._nodes[rule, keep]

    def log_shares_of(self, variable: Variable, rule: Rule | None = None) -> Array:
        """The log posterior probability of each value in a discrete unknown's domain."""
        rule = rule or self.rule
        table = self.integrand.tables(rule.points, frozenset([variable]))
        return log_sum(np.fmax(table + (rule.log_shares - log_sum(table, axis=0)), -np.inf), axis=1)

    def whole_frame(self) -> Frame:
        """A bell with the posterior's mean and covariance, unless heavy tails make those useless."""
        peak, fitted = self.frames[0], fit_frame(self.rule.points, self.rule.shares)
        is_heavy = len(self.frames) == 1 and np.any(fitted.spread > 30 * peak.spread)
        is_sound = Traits.ROUGH not in self.integrand.traits
        return peak if (is_heavy and is_sound) or not np.isfinite(fitted.log_volume) else fitted
