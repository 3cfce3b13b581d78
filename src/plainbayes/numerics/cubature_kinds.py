"""The kinds of rule for an integral: Gauss-Hermite, trapezoid, nested adaptive, quasi-Monte Carlo.

Several modes share out the integrand by a partition of unity. `cubature.py` chooses a kind.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.budget import SECOND
from plainbayes.numerics.cubature_rules import Nodes, hermite_rules
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.nested import Breaks, Nested, OverBudgetError
from plainbayes.numerics.reduction import reduced_rules
from plainbayes.numerics.transport import Transport, sobol_rules
from plainbayes.numerics.trapezoid import lattice_rules
from plainbayes.numerics.weighted_points import sway_of_heaviest, thinned, weighted_quantiles

EXACT, HERMITE, LATTICE = "an exact sum", "a Gauss-Hermite rule", "a stretched trapezoid rule"
NESTED, SOBOL = "adaptive quadrature", "scrambled Sobol points"
REDUCED = "a few nodes with the moments of many"

_MOST_NODES = 1 << 20
_MOST_IN_LATTICE = {1: 4000, 2: 100_000, 3: 500_000}
# A point that takes more work than this costs more than another call of the integrand does.
_WORK_OF_CALL = 2000


class QuadratureRule:
    """Points as columns, each with its share of the integral."""

    # For scattered points: how far their few heaviest may move an answer.
    lumps = 0.0

    def __init__(
        self, method: str, points: Array, log_weights: Array, proposal: Transport | None = None
    ) -> None:
        self.method, self.points, self.proposal = method, points, proposal
        # The work that it took to make. That of the integrand is added later.
        self.cost = proposal.work * len(log_weights) if proposal else 0.0
        self.log_total = float(log_sum(log_weights))
        self.log_shares = log_weights - self.log_total
        self.shares = np.exp(self.log_shares)

    def thinned(self, count: int) -> Nodes:
        return thinned(self.points, self.log_shares, count)


class DivergesError(Exception):
    """The integral is infinite."""


class RuleMaker:
    """Rules for ∫ exp(log_f), which takes this much `work` at a point."""

    def __init__(
        self,
        log_f: ArrayFunction,
        fits: list[LaplaceFit],
        most_points: int,
        breaks: Breaks,
        chart: ArrayFunction,
        work: float,
    ) -> None:
        self.log_f, self.breaks, self._chart, self._work = log_f, breaks, chart, work
        self.fits = [fit.triangular() if len(fit.centre) > 1 else fit for fit in fits]
        self.dims, self.most_points = len(fits[0].centre), most_points
        # Whether some rule was given up for the points that it would take.
        self.ran_out = False
        # What the next adaptive rule may take, since its size is not known beforehand.
        self.work_allowed = SECOND

    def rules(self, method: str) -> Iterator[QuadratureRule]:
        """Ever finer ones of this kind."""
        if method == EXACT:
            points = np.zeros((0, 1))
            yield QuadratureRule(method, points, self.log_f(points))
        elif method == NESTED:
            yield from self._nested_rules()
        elif method == SOBOL:
            most = min(self.most_points, _MOST_NODES // len(self.fits))
            for points, log_weights, proposal in sobol_rules(self.log_f, self.fits, most):
                if not np.isfinite(log_weights).any():
                    return
                rule = QuadratureRule(method, points, log_weights, proposal)
                rule.lumps = sway_of_heaviest(self._chart(points), rule.shares)
                yield rule
            self.ran_out = True
        else:
            for parts in zip(
                *[self._around(i, method) for i in range(len(self.fits))], strict=False
            ):
                points, log_weights = map(np.hstack, zip(*parts, strict=True))
                if not np.isfinite(log_weights).any():
                    return
                yield QuadratureRule(method, points, log_weights)

    def _around(self, mode: int, method: str) -> Iterator[Nodes]:
        """Rules for one peak's share of the integrand."""
        fit = self.fits[mode]

        def log_f(z: Array) -> Array:
            points = fit.place(z)
            if len(self.fits) == 1:
                return self.log_f(points)
            gaussians = [
                each.height - (each.whiten(points) ** 2).sum(axis=0) / 2 for each in self.fits
            ]
            return self.log_f(points) + gaussians[mode] - log_sum(gaussians, axis=0)

        most = min(self.most_points, _MOST_NODES) // len(self.fits)
        if method == LATTICE:
            is_costly = self._work > _WORK_OF_CALL
            rules = lattice_rules(
                log_f, self.dims, min(most, _MOST_IN_LATTICE[self.dims]), is_costly
            )
        else:
            rules = hermite_rules(log_f, self.dims, most)
        log_volume = fit.log_volume
        for z, log_weights in rules:
            yield fit.place(z), log_weights + log_volume
        self.ran_out = True

    def _nested_rules(self) -> Iterator[QuadratureRule]:
        exponents = {1: (8, 10, 11, 12), 2: (4, 6, 8, 9)}.get(self.dims, (2, 4, 6, 8))
        marks = np.zeros((1, 0))

        def breaks(outer: Array, centre: Array, scale: float) -> Array | None:
            known = self.breaks(outer, centre, scale)
            return known if len(outer) else marks if known is None else np.hstack([known, marks])

        for level, exponent in enumerate(exponents):
            nested = Nested(
                self.log_f,
                self.fits,
                10.0**-exponent,
                breaks=breaks,
                most_points=min(self.most_points, self.work_allowed / 2 / max(self._work, 1)),
                widen=0.83**level,
            )
            try:
                points, log_weights = nested.nodes()
            except OverBudgetError:
                self.ran_out = True
                return
            if nested.diverges:
                raise DivergesError
            if not len(log_weights):
                return
            rule = QuadratureRule(NESTED, points, log_weights)
            yield rule
            if self.dims == 1:
                levels = np.linspace(0, 1, 8 * 4**level + 1)[1:-1]
                marks = weighted_quantiles(points[0], rule.shares, levels)[None]


def reductions(rule: QuadratureRule) -> Iterator[QuadratureRule]:
    is_live = rule.shares > 0
    for points, log_shares in reduced_rules(rule.points[:, is_live], rule.shares[is_live]):
        yield QuadratureRule(REDUCED, points, log_shares + rule.log_total)


def methods_for(dims: int, is_smooth: bool, is_costly: bool, peaks: int = 1) -> list[str]:
    """The kinds of rule worth trying, in order."""
    if not dims:
        return [EXACT]
    methods = []
    if is_smooth and peaks == 1 and dims <= 6 and (is_costly or dims > 2):
        methods.append(HERMITE)
    if dims == 3 or (dims < 3 and is_smooth and peaks == 1):
        methods.append(LATTICE)
    if dims <= 3:
        methods.append(NESTED)
    return methods if dims == 1 else [*methods, SOBOL]
