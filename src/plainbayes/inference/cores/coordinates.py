"""The unconstraining transform: coordinates on the whole line, for unknowns that have limits.

An unknown that follows its parents closely is non-centred.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.distributions import Beta, Cauchy, Distribution, Flat, Gamma, Normal, StudentT
from plainbayes.distributions.symbolic import at_points, parents
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression, in_order
from plainbayes.expressions.logarithms import without_overflow
from plainbayes.expressions.solving import Limit, limits_on
from plainbayes.expressions.workload import work_of
from plainbayes.inference.cores.typical_values import TypicalValues
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.barren import tightest
from plainbayes.inference.terms import Indicator, LogDensity, rough_bulk, unweighted
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.transforms import from_line, guess_on_line, stretch, to_line, unstretch

_FARTHEST_LOG, _FARTHEST_PLAIN = 250.0, 1e100
# Past these, on the line, a prior that is infinite at its edge is continued as a power law.
_POWER_LAW_FROM = (-200.0, 20.0)
# So no unknown with such a prior comes nearer to its upper limit than this share of it.
NEAREST_TO_POLE = np.exp(-_POWER_LAW_FROM[1])
_PASSES_PER_PRIOR = 100
# With more data than this, a scale's tail is too light for its funnel to matter.
_FEW_ROWS = 10

# Within this share of a limit, an unknown's distance from it has three digits left.
_BLURRED = 1e-13

# New values for some unknowns, in terms of the old.
Symmetry = dict[Variable, Expression]


class Axis(NamedTuple):
    """An unknown at w = centre + scale · u on the line, which is then mapped between its limits."""

    variable: Variable
    lower: Expression
    upper: Expression
    centre: float
    scale: float
    # For a non-centred axis, the prior whose centre and width at each point replace those two.
    non_centred_on: Distribution | None
    edge_powers: tuple[float, float] | None = None
    # Where u is stretched, so that a prior's power tails become exponential ones.
    bend: float | None = None

    @property
    def is_bounded(self) -> bool:
        return self.lower.range[1] > -np.inf or self.upper.range[0] < np.inf

    @property
    def is_boxed(self) -> bool:
        return self.lower.range[1] > -np.inf and self.upper.range[0] < np.inf

    @property
    def is_fixed(self) -> bool:
        """Whether the coordinate alone decides the unknown."""
        return not (self.lower.variables or self.upper.variables or self.non_centred_on)

    @property
    def farthest(self) -> float:
        """How far u may go before floats give out."""
        if self.edge_powers:
            return np.inf
        if self.is_bounded:
            return _FARTHEST_LOG / self.scale
        return _FARTHEST_LOG / 2 * self.bend if self.bend else _FARTHEST_PLAIN

    @property
    def can_blur(self) -> bool:
        """Whether it has a limit other than 0, near which floats run out of digits."""
        exact = (0, 0), (-np.inf, -np.inf), (np.inf, np.inf)
        return not self.edge_powers and any(x.range not in exact for x in (self.lower, self.upper))

    def is_blurred(self, points: Points) -> Array:
        """Where it is so near a limit that it will soon round to it, and its mass be lost."""
        x, lower, upper = (points[each] for each in (self.variable, self.lower, self.upper))
        return (x - lower < _BLURRED * abs(lower)) | (upper - x < _BLURRED * abs(upper))

    def setting(self, points: Points) -> tuple[Numbers, Numbers, Numbers, Numbers]:
        lower, upper = (
            e.value[()] if isinstance(e, Constant) else points[e] for e in (self.lower, self.upper)
        )
        if self.non_centred_on is None:
            return lower, upper, self.centre, self.scale
        bulk = rough_bulk(at_points(self.non_centred_on, points))
        return lower, upper, *guess_on_line(*bulk, lower, upper)

    def place(self, u: Array, points: Points) -> tuple[Array, Array]:
        """The unknown's values, and log dx/du."""
        lower, upper, centre, scale = self.setting(points)
        z, log_stretch = stretch(u, self.bend) if self.bend else (u, 0.0)
        w, log_scale = centre + scale * z, np.log(scale) + log_stretch
        if self.edge_powers:
            inside = np.clip(w, _POWER_LAW_FROM[0], _POWER_LAW_FROM[1] if upper < np.inf else None)
            log_scale = log_scale - np.abs(w - inside) * np.where(w < 0, *self.edge_powers)
            w = inside
        x, log_slope = from_line(w, lower, upper)
        return x, log_slope + log_scale

    def locate(self, x: Array, points: Points) -> tuple[Array, Array]:
        """The inverse of `place`, and again log dx/du."""
        lower, upper, centre, scale = self.setting(points)
        w, log_slope = to_line(x, lower, upper)
        u, log_slope = (w - centre) / scale, log_slope + np.log(scale)
        if self.bend:
            u = unstretch(u, self.bend)
            log_slope = log_slope + stretch(u, self.bend)[1]
        return u, log_slope


class Coordinates:
    """One axis per unknown, in an order in which each one's limits hold only earlier ones."""

    def __init__(self, plan: Plan, variables: list[Variable], terms: list[Expression]) -> None:
        self.terms, self._typical = terms, TypicalValues(plan)
        own = {t.value: t.distribution for t in terms if isinstance(t, LogDensity)}
        followers = {
            v: own[v]
            for v in variables
            if Traits.NON_CENTRED in plan.traits[v] and v in own and parents(own[v])
            if parents(own[v]) <= set(variables)
        }
        followers |= _locations(plan, variables, terms)
        self._needs = {v: set(parents(followers[v]) if v in followers else ()) for v in variables}
        self._limits: dict[Variable, list[Limit]] = {variable: [] for variable in variables}
        self._outermost = {v for v in variables if Traits.OUTERMOST in plan.traits[v]}
        edges = [edge for edge in plan.edges if edge.variables and edge.variables <= set(variables)]
        self.unabsorbed_edges = [edge for edge in edges if not self._absorb(edge)]
        # Events that became limits need not be evaluated.
        events = [
            t for t in terms if isinstance(t, Indicator) and not plan.settings.fallback_coordinates
        ]
        self.absorbed = {term for term in events if self._absorb(term.event)}
        order: dict[Variable, None] = {}
        for variable in variables:
            order |= dict.fromkeys(self._with_needs(variable))
        self.axes = [self._axis(v, own.get(v), followers.get(v)) for v in order]
        if plan.settings.fallback_coordinates:
            self.axes = [
                _with_short_tails(axis, plan.initial_distributions[axis.variable])
                for axis in self.axes
            ]
        self.farthest = np.array([axis.farthest for axis in self.axes])

    @property
    def work(self) -> int:
        """About how many numbers it takes to place a point, where priors hold a plate's rules."""
        parameters = [
            value
            for axis in self.axes
            if axis.non_centred_on
            for value in axis.non_centred_on.parameters
        ]
        return _PASSES_PER_PRIOR * (work_of(parameters) - 1)

    def _with_needs(self, variable: Variable) -> list[Variable]:
        """The unknowns that this one's axis depends on, and then itself."""
        order: dict[Variable, None] = {}
        for need in in_order(self._needs[variable]):
            order |= dict.fromkeys(self._with_needs(need))
        return [*order, variable]

    def _absorb(self, event: Expression) -> bool:
        if not event.variables <= self._limits.keys():
            return False
        options = []
        for variable in event.variables:
            others = event.variables - {variable}
            limits = None if others and variable in self._outermost else limits_on(variable, event)
            if limits and not any(variable is need for v in others for need in self._with_needs(v)):
                # Two moving limits on one side would meet in a kink.
                clashes = sum(
                    old.is_lower == limits[0].is_lower
                    for old in self._limits[variable]
                    if old.bound.variables
                )
                options.append((clashes, -variable.serial, variable, limits))
        if options:
            *_, variable, limits = min(options, key=lambda option: option[:2])
            self._limits[variable] += limits
            self._needs[variable] |= event.variables - {variable}
        return bool(options)

    def _axis(
        self, variable: Variable, own: Distribution | None, non_centred_on: Distribution | None
    ) -> Axis:
        least, greatest = map(as_expression, variable.range)
        lower, upper = tightest(variable, self._limits[variable], least, greatest)
        lower, upper, typical = without_overflow(lower), without_overflow(upper), self._typical
        centre, scale = guess_on_line(*typical.bulk(variable), typical.of(lower), typical.of(upper))
        if non_centred_on is not None:
            return Axis(variable, lower, upper, 0.0, min(float(scale), 1.0), non_centred_on)
        powers = _edge_powers(own) if lower is least and upper is greatest else None
        return Axis(variable, lower, upper, float(centre), float(scale), None, powers)

    def place(self, u: Array) -> tuple[Points, Numbers]:
        """The unknowns at the columns of `u` (or of its first rows), and log |dx/du|."""
        points = Points({}, snaps_ties=False)
        log_slope: Numbers = 0.0
        for axis, row in zip(self.axes, u, strict=False):
            points.values[axis.variable], own_slope = axis.place(row, points)
            log_slope = log_slope + own_slope
        return points, log_slope

    def values(self, u: Array) -> Array:
        """The unknowns at the columns of `u`, a row for each axis."""
        points, _ = self.place(u)
        return np.array([points[axis.variable] for axis in self.axes])

    def chart(self, peak: LaplaceFit) -> ArrayFunction:
        """The unknowns on a log or logit scale whose ends lie one sd beyond their own.

        That is like their coordinates far from a limit, but has no long tail toward it.
        """
        values = self.values(peak.star([-1, 1])).reshape(len(self.axes), -1, 2)
        sd = np.linalg.norm(np.diff(values)[..., 0], axis=1)[:, None] / 2
        lower, upper = np.array([axis.variable.range for axis in self.axes], float).T[..., None]
        return lambda u: to_line(self.values(u), lower - sd, upper + sd)[0]

    def blurred_shares(self, u: Array, shares: Array) -> Array:
        """For each axis, the share of the mass at these points that all but rounds to a limit."""
        found = np.zeros(len(self.axes))
        if at_risk := [i for i, axis in enumerate(self.axes) if axis.can_blur]:
            points, _ = self.place(u)
            found[at_risk] = [self.axes[i].is_blurred(points) @ shares for i in at_risk]
        return found

    def images(
        self, peaks: list[LaplaceFit], swaps: list[Symmetry], source: Coordinates | None = None
    ) -> list[LaplaceFit]:
        """The image of each peak under each symmetry. They may be in a `source`'s coordinates."""
        dims, nudge = len(self.axes), 1e-2
        u = np.hstack([peak.place(nudge * np.eye(dims, dims + 1, 1)) for peak in peaks])
        before, after, rows = (source or self).place(u)[0], Points({}, snaps_ties=False), []
        for axis in self.axes:
            x = np.array([before[swap.get(axis.variable, axis.variable)] for swap in swaps])
            x = after.values[axis.variable] = (
                x.reshape(len(swaps), -1, dims + 1).swapaxes(0, 1).ravel()
            )
            rows.append(axis.locate(x, after)[0])
        images = np.array(rows).reshape(dims, -1, dims + 1).swapaxes(0, 1)
        return [LaplaceFit(x[:, 0], (x[:, 1:] - x[:, :1]) / nudge) for x in images]


def _locations(
    plan: Plan, variables: list[Variable], terms: list[Expression]
) -> dict[Variable, Distribution]:
    """Locations with flat priors, which spread about their data as far as an unknown scale does.

    In units of that scale the funnel is straight, and so its tail lies along the scale's axis.
    """
    found: dict[Variable, Distribution] = {}
    for _, term in map(unweighted, terms) if plan.may_diverge else ():
        if isinstance(term, LogDensity) and isinstance(term.value, Constant):
            loc, scale = (getattr(term.distribution, name, None) for name in ("loc", "scale"))
            if not isinstance(loc, Variable) or not isinstance(scale, Expression) or scale.shape:
                continue
            others = set(variables) - {loc, *found}
            is_free = loc.range == (-np.inf, np.inf) and set() < scale.variables <= others
            is_flat, data = isinstance(plan.initial_distributions[loc], Flat), term.value.value
            if is_free and is_flat and data.size <= _FEW_ROWS and loc in set(variables):
                found[loc] = Normal.unchecked(
                    Constant(np.median(data)), np.hypot(scale, np.std(data))
                )
    return found


def has_power_tails(prior: Distribution) -> bool:
    return isinstance(prior, Cauchy | StudentT)


def _with_short_tails(axis: Axis, prior: Distribution) -> Axis:
    if axis.is_bounded or not has_power_tails(prior):
        return axis
    degrees = as_expression(getattr(prior, "df", 1.0)).range[0]
    return axis._replace(bend=float(np.sqrt(np.clip(degrees, 1, 100))))


def _edge_powers(own: Distribution | None) -> tuple[float, float] | None:
    """For a prior with mass so near an edge that floats cannot reach it, its two exponents."""
    if not isinstance(own, Beta | Gamma) or parents(own):
        return None
    alpha, beta = own.alpha, own.beta if isinstance(own, Beta) else 1.0
    powers = as_expression(alpha).range[0], as_expression(beta).range[0]
    return powers if powers[0] < 0.2 or powers[1] < 1 else None
