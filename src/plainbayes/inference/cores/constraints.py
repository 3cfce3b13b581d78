"""Finding the mass within constraints that could not become limits, by a penalty method."""

from __future__ import annotations

import numpy as np
from scipy.special import log_expit

from plainbayes.expressions import Call, Expression, Variable, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.expressions.solving import conjuncts, normalised
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.terms import Indicator, LogDensity
from plainbayes.numerics import Array
from plainbayes.numerics.modes import LaplaceFit, climb, distinct, find_modes
from plainbayes.numerics.tolerances import LOG_NEGLIGIBLE

_ROUNDS, _SHARPER, _SCANNED = 12, 5.0, 256


def peaks_within(integrand: Integrand, peaks: list[LaplaceFit]) -> list[LaplaceFit]:
    """Peaks inside the constraints, from those found without them."""
    events = [term.event for term in integrand.constraints]
    terms = [term for term in integrand.terms if term not in integrand.constraints]
    if not peaks:
        # The data rule out all that was tried, so their edges are the guide.
        events += [e for e in integrand.plan.edges if e.variables <= set(integrand.variables)]
        terms = [t for t in terms if isinstance(t, LogDensity) and isinstance(t.value, Variable)]
    cases = _cases([normalised(event) for event in events])
    inside = distinct([x for case in cases for x in _moved_inside(integrand, case, terms, peaks)])
    if not inside:
        return peaks
    return inside if peaks else distinct(climb(integrand.log_f, inside))


def peaks_of_case(
    integrand: Integrand, switch: Expression, holds: bool, peak: LaplaceFit
) -> list[LaplaceFit]:
    """The peaks on one side of a comparison, unless that case is far worse than this peak.

    No slope leads across a jump, and every unknown may have to move before a case fits better.
    """
    side, domains = normalised(switch, not holds), integrand.sums.domains
    terms = [term.substitute({switch: as_expression(holds)}) for term in integrand.terms]
    # A climb that stalled on the jump has left no widths to go by.
    start = LaplaceFit(peak.centre, np.eye(integrand.dims) / 4)
    (best,) = climb(integrand.over(domains, terms).log_f, [start])
    if not best.log_mass > peak.log_mass + LOG_NEGLIGIBLE:
        return []
    case = integrand.over(domains, [*terms, Indicator(side)])
    is_inside = case.log_f(best.centre[:, None])[0] > -np.inf
    return [best] if is_inside else _moved_inside(case, [side], terms, [best])


def _cases(events: list[Expression]) -> list[list[Expression]]:
    """The events, with each side of an `or` in turn: the nearest side need not hold most mass."""
    cases = []
    for place, event in enumerate(events):
        if is_call(event, np.logical_or) and not (event.shape or event.is_all_discrete):
            sides = [normalised(x, True) for x in conjuncts(normalised(event, True))]
            cases += [[*events[:place], side, *events[place + 1 :]] for side in sides]
    return cases or [events]


def _moved_inside(
    integrand: Integrand, events: list[Expression], terms: list[Expression], peaks: list[LaplaceFit]
) -> list[LaplaceFit]:
    """Each event is first a gentle slope, which steepens until the peak has moved inside."""
    domains, dims = integrand.sums.domains, integrand.dims
    start = peaks[0] if peaks else LaplaceFit(np.zeros(dims), np.eye(dims))
    steepness = Variable("steepness")
    slopes = [_softened(event, steepness, integrand, start) for event in events]
    soft = integrand.over(domains, terms + [slope for slope in slopes if slope.variables])

    def log_f(u: Array) -> Array:
        return soft.log_f(u, {steepness: np.full(u.shape[1], level)})

    level, inside = 2.0, []
    outside = find_modes(log_f, integrand.reach, _SCANNED, integrand.is_costly, peaks)
    for _ in range(_ROUNDS):
        if not outside:
            break
        heights = integrand.log_f(np.array([peak.centre for peak in outside]).T)
        pairs = list(zip(outside, heights.tolist(), strict=True))
        inside += [peak._replace(height=height) for peak, height in pairs if height > -np.inf]
        outside, level = [peak for peak, height in pairs if height == -np.inf], level * _SHARPER
        outside = distinct(climb(log_f, outside, steps=20)) if outside else []
    return inside


def _softened(
    event: Expression, steepness: Variable, integrand: Integrand, peak: LaplaceFit
) -> Expression:
    """The log of a smooth step in each comparison, over about its spread at the peak."""
    if is_call(event, np.logical_and, np.logical_or):
        parts = [_softened(part, steepness, integrand, peak) for part in event.children]
        return Call.of(np.add if is_call(event, np.logical_and) else np.logaddexp, *parts)
    if event.is_all_discrete or not is_call(event, *ORDERINGS):
        return as_expression(np.log(event * 1.0) if event.is_all_discrete else 0)
    lesser, greater = event.children[:: 1 if is_call(event, np.less, np.less_equal) else -1]
    gap, points = greater - lesser, integrand.coordinates.place(peak.star([-1, 0, 1]))[0]
    for variable in gap.variables & integrand.sums.domains.keys():
        values = integrand.sums.domains[variable].values
        points.values[variable] = values[[len(values) // 2]]
    spread = np.ptp(points[gap], axis=-1)
    return log_expit(steepness * gap / np.where((spread > 0) & (spread < np.inf), spread, 1.0))
