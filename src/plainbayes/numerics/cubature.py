"""Integrals in up to about twenty dimensions, by ever finer rules of the cheapest kind that works.

The kinds are Gauss-Hermite, trapezoid, nested adaptive and quasi-Monte Carlo. The error is
estimated from the differences between successive rules. Several modes share out the integrand by
a partition of unity.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.cubature_rules import Nodes, hermite_rules, sobol_rules
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.nested import Breaks, Nested, OverBudgetError
from plainbayes.numerics.trapezoid import lattice_rules

EXACT, HERMITE, LATTICE = "an exact sum", "a Gauss-Hermite rule", "a stretched trapezoid rule"
NESTED, SOBOL = "adaptive quadrature", "scrambled Sobol points"

_MOST_NODES = 1 << 20
_MOST_IN_LATTICE = {1: 4000, 2: 100_000, 3: 500_000}
_WORTH_A_SLOW_RULE = 3e-5
_FEWEST_SOBOL = 4096


class QuadratureRule:
    """Points as columns, each with its share of the integral."""

    def __init__(self, method: str, points: Array, log_weights: Array) -> None:
        self.method, self.points = method, points
        self.log_total = float(log_sum(log_weights))
        self.log_shares = log_weights - self.log_total
        self.shares = np.exp(self.log_shares)

    def thinned(self, count: int) -> Nodes:
        """A few of the points with log weights, chosen so that the tails are among them."""
        ends = np.sqrt(self.shares).cumsum()
        chosen = ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1])
        return self.points[:, chosen], self.log_shares[chosen] / 2


class Measured(NamedTuple):
    """What a measure gave under the best rule, and its error in the measure's own units."""

    value: Any
    error: float
    rule: QuadratureRule


# A measure gives some figures, and the units in which their errors count.
Measure = Callable[[QuadratureRule], tuple[Array, Numbers]]


class DivergesError(Exception):
    """The integral is infinite."""


class Integral:
    """∫ exp(log_f), given the Laplace approximations at its modes."""

    def __init__(
        self,
        log_f: ArrayFunction,
        fits: list[LaplaceFit],
        methods: list[str],
        most_points: int,
        breaks: Breaks = lambda *_: None,
        is_smooth: bool = False,
    ) -> None:
        self.log_f, self.breaks = log_f, breaks
        self.fits = [fit.triangular() if len(fit.centre) > 1 else fit for fit in fits]
        self.dims, self.most_points = len(fits[0].centre), most_points
        self._sequences = [_Sequence(method, self._rules(method)) for method in methods]
        self._settled, self.is_smooth = (0, 0.0), is_smooth
        # Whether some rule was given up for the points that it would take.
        self.ran_out = False

    def settle(self, measure: Measure, tol: float) -> Measured | None:
        """As `refine`, and later refinements start from the rule that this one ends on."""
        estimate = self.refine(measure, tol)
        if estimate is not None:
            while self._sequences[0].method != estimate.rule.method:
                del self._sequences[0]
            sequence = self._sequences[0]
            sequence.drop_before(max(sequence.rules.index(estimate.rule) - 1, 0))
            self._settled = (estimate.rule.points.shape[1], estimate.error)
        return estimate

    def refine(
        self, measure: Measure, tol: float, most_nodes: float = np.inf, is_smooth: bool = True
    ) -> Measured | None:
        """The measure under ever finer rules, until two agree to `tol` or none is left.

        It leaves a kind of rule after one with `most_nodes` nodes, and skips kinds that need more.
        `is_smooth` says whether the measure is.
        """
        best = None
        for sequence in self._sequences:
            is_last = sequence is self._sequences[-1]
            is_slow = sequence.method == SOBOL or (sequence.method == NESTED and self.dims == 3)
            if is_slow and best and best.error < max(_WORTH_A_SLOW_RULE, 10 / most_nodes):
                break
            if sequence.method == HERMITE and not is_smooth:
                continue
            is_too_large = sequence.method == NESTED and self.dims > 1 and most_nodes < np.inf
            if is_too_large and best is not None:
                continue
            last = self._run(sequence, measure, tol, is_last, most_nodes)
            best = last if best is None or (last and last.error < best.error) else best
            is_cut_short = most_nodes < _FEWEST_SOBOL and sequence.method != HERMITE
            if best is not None and (best.error <= tol or is_cut_short):
                break
        return best

    def rule_before(self, rule: QuadratureRule) -> QuadratureRule:
        """The rule against which this one was checked, or itself if there was none."""
        rules = self._sequences[0].rules
        return rules[max(rules.index(rule) - 1, 0)]

    def rules_from(self, first: QuadratureRule) -> Iterator[QuadratureRule]:
        """A rule, and those after it that need no new adaptive search."""
        for sequence in self._sequences:
            if sequence.method != NESTED:
                is_own = sequence.method == first.method
                yield from (r for r in sequence if not is_own or len(r.shares) >= len(first.shares))
            elif first.method == NESTED:
                yield first
            if sequence.method != HERMITE:
                return

    def _run(
        self, sequence: _Sequence, measure: Measure, tol: float, is_last: bool, most_nodes: float
    ) -> Measured | None:
        """The estimate under the last rule of one kind that was worth trying."""
        estimate, previous, gaps = None, None, []
        for rule in sequence:
            value, units = measure(rule)
            if sequence.method == EXACT:
                return Measured(value, 0.0, rule)
            if previous is not None:
                gaps.append(largest_gap(value, previous, units))
                estimate = Measured(value, self._error(rule, gaps), rule)
                # Past three dimensions the next kind of rule starts large, so small ones go on.
                may_stop = not is_last and (self.dims <= 3 or len(rule.shares) > _FEWEST_SOBOL / 2)
                is_hopeless = may_stop and _is_hopeless(sequence.method, gaps, tol)
                if estimate.error <= tol or is_hopeless or len(rule.shares) >= most_nodes:
                    break
            previous = value
        return estimate

    def _error(self, rule: QuadratureRule, gaps: list[float]) -> float:
        """The error of a rule, from the gaps so far, with guards against agreement by chance."""
        gap, earlier = gaps[-1], gaps[-2] if len(gaps) > 1 else 0.0
        if rule.method == SOBOL:
            count, settled = self._settled
            # A few heavy weights mean that the points missed the shape, whatever the gaps say.
            heaviest = -np.sort(np.partition(-rule.shares, 200)[:201])
            lumps = float(max(heaviest[0], (heaviest[:20] - 2 * heaviest[-1]).sum()))
            return max(2 * gap, earlier / 2, lumps, settled * count / len(rule.shares))
        # At best each rule doubles the digits of the one before, so any greater gain is luck.
        least = min(earlier, 1) ** 2
        if rule.method == NESTED:
            return max(2 * gap, least, earlier / 3 * (gap > earlier / 100))
        if rule.method == LATTICE:
            return _lattice_error(gap, earlier, least, self.is_smooth)
        # If the two smallest rules all but agree, the peak is Gaussian, where they gain most.
        is_first = self.dims <= 3 and len(rule.shares) <= 7**self.dims
        gain = 0.2 if self.is_smooth and is_first and gap < 1e-5 else 1.5
        # Hermite rules reach heavy tails slowly, so each further one is trusted less.
        return max(gap * gain, least, earlier * (len(gaps) - 2) / 4)

    def _rules(self, method: str) -> Iterator[QuadratureRule]:
        if method == EXACT:
            points = np.zeros((0, 1))
            yield QuadratureRule(method, points, self.log_f(points))
        elif method == NESTED:
            yield from self._nested_rules()
        else:
            for parts in zip(
                *[self._around(i, method) for i in range(len(self.fits))], strict=False
            ):
                nodes = [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]
                if not np.isfinite(nodes[1]).any():
                    return
                yield QuadratureRule(method, *nodes)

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
            rules = lattice_rules(log_f, self.dims, min(most, _MOST_IN_LATTICE[self.dims]))
        else:
            rules = (hermite_rules if method == HERMITE else sobol_rules)(log_f, self.dims, most)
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
                most_points=self.most_points,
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


class _Sequence:
    """The rules of one kind that have been made so far, and a way to make the next."""

    def __init__(self, method: str, source: Iterator[QuadratureRule]) -> None:
        self.method, self._source = method, source
        self.rules: list[QuadratureRule] = []

    def __iter__(self) -> Iterator[QuadratureRule]:
        yield from self.rules[:]
        for rule in self._source:
            self.rules.append(rule)
            yield rule

    def drop_before(self, position: int) -> None:
        del self.rules[:position]


def largest_gap(figures: Array, others: Array, units: Numbers) -> float:
    """How far apart two results of a measure are, leaving out figures that are not finite."""
    return float(np.fmax.reduce(np.abs(figures - others) / units, axis=None, initial=0))


def _lattice_error(gap: float, earlier: float, least: float, is_smooth: bool) -> float:
    """A gap is the error of the coarser rule, and a smooth integrand's errors fall ever faster."""
    if earlier and not is_smooth and gap > 1e-9:
        return max(gap, earlier / 2)
    gain = min(max(20 * gap / earlier, 0.2), 1) if earlier and is_smooth else 1.5
    return max(gap * gain, least)


def _is_hopeless(method: str, gaps: list[float], tol: float) -> bool:
    """Whether the gaps shrink too slowly for this kind of rule to reach `tol`."""
    if method == HERMITE:
        return gaps[-1] > (3 * tol**0.5 if len(gaps) == 1 else min(gaps[-2] / 3, 100 * tol))
    return method == LATTICE and len(gaps) > 3 and gaps[-1] > max(gaps[-4] / 30, 10 * tol)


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


def weighted_quantiles(values: Array, shares: Array, levels: Numbers | Sequence[float]) -> Array:
    order = np.argsort(values)
    middles = np.cumsum(shares[order]) - shares[order] / 2
    return np.asarray(np.interp(levels, middles, values[order]))[()]
