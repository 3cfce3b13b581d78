"""Integrals in up to about twenty dimensions, by ever finer rules of the cheapest kind that works.

The error is estimated from the differences between successive rules. Refinement stops at the aim,
or where the next rule is over the budget.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.budget import SECOND, Budget
from plainbayes.numerics.cubature_kinds import (
    EXACT,
    HERMITE,
    LATTICE,
    NESTED,
    REDUCED,
    SOBOL,
    QuadratureRule,
    RuleMaker,
    reductions,
)
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.nested import Breaks
from plainbayes.numerics.tolerances import FAIR_ERROR

_WORTH_A_SLOW_RULE = 3e-5
_FEWEST_SOBOL, _USUAL_REDUCED = 4096, 512
# About how many points the first two rules of a kind take, in one, two and three dimensions.
_FIRST_POINTS = {LATTICE: (200, 2000, 12_000), NESTED: (1000, 2e5, 2e6), SOBOL: (12_000,) * 3}
# A table takes several measures, which must share the budget.
_MEASURES = 10


class Measured(NamedTuple):
    """What a measure gave under the best rule, and its error in the measure's own units."""

    value: Any
    error: float
    rule: QuadratureRule


# A measure gives some figures, and the units in which their errors count.
Measure = Callable[[QuadratureRule], tuple[Array, Numbers]]


class _Goal(NamedTuple):
    """What is to be found, and how well; the work that it takes at a node, and what it may take."""

    measure: Measure
    tol: float
    most_nodes: float
    work: float
    budget: Budget


class Integral:
    """∫ exp(log_f), given the Laplace approximations at its modes.

    The `chart` puts points on the scale on which their distances matter to the answers.
    """

    def __init__(
        self,
        log_f: ArrayFunction,
        fits: list[LaplaceFit],
        methods: list[str],
        most_points: int,
        breaks: Breaks = lambda *_: None,
        is_smooth: bool = False,
        budget: Budget | None = None,
        chart: ArrayFunction = np.asarray,
    ) -> None:
        self.budget, self.dims = budget or Budget(), len(fits[0].centre)
        self.maker = RuleMaker(log_f, fits, most_points, breaks, chart, self.budget.work)
        self._sequences = [self._sequence(method, self.maker.rules(method)) for method in methods]
        self._reduced = self._sequence(REDUCED, iter(()))
        self._settled, self._settled_method, self.is_smooth = (0, 0.0), "", is_smooth
        # Whether the budget ended the settling, short of its aim.
        self.is_cut_short = False
        # The same for the refinement in hand.
        self._is_over_budget = False

    def settle(self, measure: Measure, tol: float) -> Measured | None:
        """As `refine`, and later refinements start from the rule that this one ends on."""
        estimate = self._best(self._sequences, _Goal(measure, tol, np.inf, 0, self.budget), True)
        self.is_cut_short, self.budget.spent = self._is_over_budget, 0.0
        if estimate is not None:
            while self._sequences[0].method != estimate.rule.method:
                del self._sequences[0]
            sequence = self._sequences[0]
            sequence.drop_before(max(sequence.rules.index(estimate.rule) - 1, 0))
            self._settled = (estimate.rule.points.shape[1], estimate.error)
            self._settled_method = estimate.rule.method
            self._reduced = self._sequence(REDUCED, reductions(estimate.rule))
        return estimate

    def refine(
        self,
        measure: Measure,
        tol: float,
        most_nodes: float = np.inf,
        is_smooth: bool = True,
        work: float = 0.0,
    ) -> Measured | None:
        """The measure under ever finer rules, until two agree to `tol` or none is left.

        It leaves a kind of rule after one with `most_nodes` nodes, and skips kinds that need more.
        `is_smooth` says whether the measure is, and `work` what it takes at each node.
        """
        goal = _Goal(measure, tol, most_nodes, _MEASURES * work, replace(self.budget))
        first = [self._reduced] if is_smooth and self.is_worth_reducing(work) else []
        best = self._best(first + self._sequences, goal, is_smooth)
        if first and best and best.error > WORST_ERROR / 2:
            # Rather than be refused, it may have the whole budget to itself.
            goal = goal._replace(tol=max(tol, FAIR_ERROR), work=work, budget=replace(self.budget))
            return _better(best, self._best(first + self._sequences, goal, is_smooth))
        return best

    def is_worth_reducing(self, work: float) -> bool:
        """Whether a function is too costly for every node. Few nodes reach only a modest aim."""
        most = SECOND / _MEASURES / (1 if self.dims <= 3 and not self.is_cut_short else 20)
        return self.dims > 1 and not self.budget.is_strict and work * self._settled[0] > most

    def reduced_rules(self) -> Iterator[QuadratureRule]:
        return iter(self._reduced)

    def _best(self, sequences: list[_Sequence], goal: _Goal, is_smooth: bool) -> Measured | None:
        best, most_nodes, self._is_over_budget = None, goal.most_nodes, False
        spent = None
        for sequence in sequences:
            if sequence is spent:
                break
            is_slow = sequence.method == SOBOL or (sequence.method == NESTED and self.dims == 3)
            if is_slow and best and best.error < self._least_error(sequence, goal, best.error):
                break
            if sequence.method == HERMITE and not is_smooth:
                continue
            is_too_large = sequence.method == NESTED and self.dims > 1 and most_nodes < np.inf
            if is_too_large and best is not None:
                continue
            if is_slow and sequence is not sequences[-1] and (not best or best.error > FAIR_ERROR):
                # A fair answer comes far sooner from the last kind, and bounds the work on this.
                fair = goal._replace(tol=max(goal.tol, FAIR_ERROR))
                found = self._run(sequences[-1], fair, np.inf)
                # A second run could only stop sooner, at a rule that a larger one has belied.
                spent = sequences[-1] if found and found.error > fair.tol else None
                best = _better(best, found)
            if best and not self._allows(goal, best.error, self._first_cost(sequence, goal)):
                continue
            # An adaptive rule may run out with nothing to show, so a rival cuts its share.
            has_rival = best is not None and best.error < WORST_ERROR
            left = goal.budget.left(0.0 if has_rival else np.inf)
            is_poor = best is not None and best.error > FAIR_ERROR
            self.maker.work_allowed = max(left, SECOND) if is_poor else left
            best = _better(best, self._run(sequence, goal, best.error if best else np.inf))
            is_cut_short = most_nodes < _FEWEST_SOBOL and sequence.method not in (HERMITE, REDUCED)
            if best is not None and (best.error <= goal.tol or is_cut_short):
                break
        return best

    def _least_error(self, sequence: _Sequence, goal: _Goal, error: float) -> float:
        """What a slow kind of rule may reach, with the nodes that it can have to better `error`."""
        nodes, work = goal.most_nodes, self._work_of_point(goal)
        if sequence.method == SOBOL != self._settled_method and work:
            nodes = min(nodes, max(goal.budget.left(error) / work, _FEWEST_SOBOL))
        return max(_WORTH_A_SLOW_RULE, 10 / nodes)

    def _first_cost(self, sequence: _Sequence, goal: _Goal) -> float:
        """About what it takes to get a first estimate from this kind of rule."""
        if sequence.method == self._settled_method:
            return 1.5 * self._settled[0] * goal.work
        points = _FIRST_POINTS.get(sequence.method, (0, 0, 0))[min(self.dims, 3) - 1]
        return points * self._work_of_point(goal)

    def _work_of_point(self, goal: _Goal) -> float:
        """That of the integrand and the measure, at a point of a rule that is yet to be made."""
        return self.budget.work + goal.work / 5

    def _allows(self, goal: _Goal, error: float, cost: float) -> bool:
        is_allowed = cost <= goal.budget.left(error)
        self._is_over_budget |= not is_allowed
        return is_allowed

    def _sequence(self, method: str, source: Iterator[QuadratureRule]) -> _Sequence:
        return _Sequence(method, source, self.budget.meter)

    def rule_before(self, rule: QuadratureRule) -> QuadratureRule:
        """The rule against which this one was checked, or itself if there was none."""
        rules = self._sequences[0].rules
        return rules[max(rules.index(rule) - 1, 0)]

    def rules_from(self, first: QuadratureRule, *skipped: str) -> Iterator[QuadratureRule]:
        """A rule, and those after it that need no new adaptive search and are not `skipped`."""
        for sequence in self._sequences:
            if sequence.method not in (NESTED, *skipped):
                is_own = sequence.method == first.method
                yield from (r for r in sequence if not is_own or len(r.shares) >= len(first.shares))
            elif first.method == sequence.method:
                yield first
            if sequence.method != HERMITE:
                return

    def _run(self, sequence: _Sequence, goal: _Goal, least: float) -> Measured | None:
        """The estimate under the last rule of one kind that was worth trying.

        Another kind has an error of `least` already.
        """
        estimate, previous, gaps = None, None, []
        tol, is_last = goal.tol, self._is_last_resort(sequence, goal)
        for rule in sequence:
            value, units = goal.measure(rule)
            goal.budget.spent += (cost := rule.cost + goal.work * len(rule.shares))
            if sequence.method == EXACT:
                return Measured(value, 0.0, rule)
            if previous is not None:
                gaps.append(largest_gap(value, previous, units))
                estimate = Measured(value, self._error(rule, gaps), rule)
                # Past three dimensions the next kind of rule starts large, so small ones go on.
                may_stop = not is_last and (self.dims <= 3 or len(rule.shares) > _FEWEST_SOBOL / 8)
                is_hopeless = may_stop and _is_hopeless(sequence.method, gaps, tol)
                most = max(goal.most_nodes, _USUAL_REDUCED * (sequence.method == REDUCED))
                if estimate.error <= tol or is_hopeless or len(rule.shares) >= most:
                    break
                cost = _needed(
                    sequence.method, self.dims, cost, gaps, goal, min(least, estimate.error)
                )
                if not self._allows(goal, min(least, estimate.error), cost):
                    break
            previous = value
        return estimate

    def _is_last_resort(self, sequence: _Sequence, goal: _Goal) -> bool:
        """Whether no later kind of rule could give an estimate with the work that is left."""
        kinds = [self._reduced, *self._sequences]
        later = kinds[kinds.index(sequence) + 1 :]
        return all(self._first_cost(x, goal) > goal.budget.left(np.inf) for x in later)

    def _error(self, rule: QuadratureRule, gaps: list[float]) -> float:
        """The error of a rule, from the gaps so far, with guards against agreement by chance."""
        gap, earlier = gaps[-1], gaps[-2] if len(gaps) > 1 else 0.0
        if rule.method == SOBOL:
            count, settled = self._settled
            return max(1.5 * gap, earlier / 3, rule.lumps, settled * count / len(rule.shares))
        if rule.method == REDUCED:
            return max(2 * gap, earlier / 4) + self._settled[1]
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


class _Sequence:
    """The rules of one kind that have been made so far, and a way to make the next."""

    def __init__(
        self, method: str, source: Iterator[QuadratureRule], meter: Callable[[], float]
    ) -> None:
        self.method, self._source, self._meter = method, source, meter
        self.rules: list[QuadratureRule] = []

    def __iter__(self) -> Iterator[QuadratureRule]:
        yield from self.rules[:]
        before = self._meter()
        for rule in self._source:
            rule.cost += self._meter() - before
            self.rules.append(rule)
            yield rule
            before = self._meter()

    def drop_before(self, position: int) -> None:
        del self.rules[:position]


def _better(first: Measured | None, second: Measured | None) -> Measured | None:
    return second if first is None or (second and second.error < first.error) else first


def largest_gap(figures: Array, others: Array, units: Numbers) -> float:
    """How far apart two results of a measure are, leaving out figures that are not finite."""
    return float(np.fmax.reduce(np.abs(figures - others) / units, axis=None, initial=0))


def _lattice_error(gap: float, earlier: float, least: float, is_smooth: bool) -> float:
    """A gap is the error of the coarser rule, and a smooth integrand's errors fall ever faster."""
    if earlier and not is_smooth and gap > 1e-9:
        return max(gap, earlier / 2)
    gain = min(max(20 * gap / earlier, 0.2), 1) if earlier and is_smooth else 1.5
    return max(gap * gain, least)


def _needed(
    method: str, dims: int, cost: float, gaps: list[float], goal: _Goal, error: float
) -> float:
    """The work that must be left for one more rule, after one of this `cost`.

    To better a fair answer, that is all the way to the aim, unless the whole is still small.
    """
    growth = 2 if method in (SOBOL, REDUCED) else 1.4**dims
    if error > FAIR_ERROR or goal.budget.is_strict:
        return growth * cost
    seen = gaps[-2] / gaps[-1] if len(gaps) > 1 and gaps[-1] else np.inf
    steps = np.log(error / goal.tol) / np.log(2 if method == SOBOL else max(2 * seen, 4))
    is_small = goal.budget.spent + growth * cost < SECOND / 5
    return float(growth * cost if is_small else cost * growth ** np.clip(np.ceil(steps), 1, 20))


def _is_hopeless(method: str, gaps: list[float], tol: float) -> bool:
    """Whether the gaps shrink too slowly for this kind of rule to reach `tol`."""
    if method == HERMITE:
        return gaps[-1] > (3 * tol**0.5 if len(gaps) == 1 else min(gaps[-2] / 3, 100 * tol))
    return method == LATTICE and len(gaps) > 3 and gaps[-1] > max(gaps[-4] / 30, 10 * tol)
