"""The density of one quantity over a core: at each value, an integral over that slice."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.numerical.density import Density
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError
from plainbayes.expressions import Constant, Expression, Points
from plainbayes.expressions.linear import Piece, linear_pieces, offset_of, total_slope
from plainbayes.expressions.operations import Span
from plainbayes.expressions.workload import blocks
from plainbayes.inference.cores.breaks import Breaks
from plainbayes.inference.cores.core import Core
from plainbayes.inference.routes import Approximation, Route, most_accurate, within
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.cubature import Integral
from plainbayes.numerics.cubature_kinds import NESTED, QuadratureRule, methods_for
from plainbayes.numerics.logsums import log_sum, log_sum_by_group
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.nested import Nested, OverBudgetError
from plainbayes.numerics.roots import Bracket, find_root
from plainbayes.numerics.tolerances import AIM
from plainbayes.numerics.transforms import stretch, to_line
from plainbayes.numerics.weighted_points import weighted_quantiles

_TEST_LEVELS = np.array([0.002, 0.03, 0.2, 0.5, 0.8, 0.97, 0.998])
_ALONG = np.concatenate([[-1e12, -1e6], stretch(np.linspace(-12, 12, 41))[0], [1e6, 1e12]])
_NUDGE = 1e-4
# About how many slices a density takes.
_SLICES = 200

# Normalises a log density that has this error.
Normaliser = Callable[[ArrayFunction, float], Approximation[Distribution] | None]


class Slices:
    """The core's space in a `fit` whose first axis crosses the slices; others lie in them."""

    fit: LaplaceFit
    # About how many evaluations of the integrand one point of a slice is worth.
    cost = 1

    def __init__(self, core: Core) -> None:
        self.core = core

    @property
    def most_points(self) -> int:
        return self.core.integrand.most_points // (5 * self.cost)

    def log_f(self, t: Array, across: Array) -> Array:
        """The density at values t, of shape (T, 1), and other coordinates (dims − 1, 1 or T, L)."""
        raise NotImplementedError

    def straightened(self) -> Slices:
        """The same slices, found in a way that meets each only once, if there is one."""
        return self

    def _position(self, along: Array, across: Array) -> Array:
        axes = self.fit.axes
        offsets = np.tensordot(axes[:, 1:], across, 1) + np.multiply.outer(axes[:, 0], along)
        return self.fit.centre.reshape(-1, *(1,) * (offsets.ndim - 1)) + offsets

    def _integrand(self, u: Array) -> Array:
        return self.core.integrand.log_f(u.reshape(len(u), -1)).reshape(u.shape[1:])


class AlongAxis(Slices):
    """Slices on which one coordinate is fixed."""

    def __init__(self, core: Core, own: int) -> None:
        super().__init__(core)
        self.own, self.fit = own, _fit_in_order(core, own, is_first=True)
        self._log_area = self.fit.log_volume - np.log(self.fit.axes[own, 0])

    def log_f(self, t: Array, across: Array) -> Array:
        own, fit = self.own, self.fit
        u, log_slope = self.core.integrand.coordinates.axes[own].locate(t, Points({}))
        points = self._position((u - fit.centre[own]) / fit.axes[own, 0], across)
        points[own] = u
        return np.fmax(self._integrand(points) - log_slope + self._log_area, -np.inf)


class AlongLines(Slices):
    """Slices found as roots, along lines that point the way in which the quantity grows most."""

    cost = 30

    def __init__(self, core: Core, quantity: Expression, limits: Span) -> None:
        super().__init__(core)
        self.quantity, self.limits = quantity, limits
        whole, rule = core.moment_matched(), core.rule
        values = np.nan_to_num(self._on_line(rule.points))
        low, middle, high = weighted_quantiles(values, rule.shares, [0.2, 0.5, 0.8])
        self._unit = high - low or 1.0
        tamed = np.arcsinh((values - middle) / self._unit).clip(-9, 9)
        pulls = rule.shares * (tamed - tamed @ rule.shares)
        direction = np.arcsinh(whole.whiten(rule.points)) @ pulls
        turn, _ = np.linalg.qr(np.column_stack([direction + 1e-9, np.eye(core.dims)]))
        self.fit = whole._replace(axes=whole.axes @ turn)

    def straightened(self) -> Slices:
        axes = self.core.integrand.coordinates.axes
        for own, axis in reversed(list(enumerate(axes))):
            pieces = linear_pieces(self.quantity, {axis.variable})
            is_last = all(later.is_fixed for later in axes[own + 1 :])
            if pieces and is_last and axis.variable in self.quantity.variables:
                return AlongUnknown(self.core, own, pieces)
        return self

    def _on_line(self, u: Array) -> Array:
        values = np.clip(self.core.values_at(self.quantity, u), *self.limits)
        return to_line(values, *self.limits)[0]

    def log_f(self, t: Array, across: Array) -> Array:
        (w, log_slope), lines = to_line(t, *self.limits), across.shape[2]
        table = self._on_line(self._position(_ALONG[None, None], across[..., None]))
        is_above, is_defined = table > w[:, :, None], ~np.isnan(table)
        crosses = np.diff(is_above) & is_defined[..., 1:] & is_defined[..., :-1]
        row, line, cell = np.nonzero(crosses)
        if not len(row):
            return np.full((len(t), lines), -np.inf)
        own, targets = across[:, row % across.shape[1], line], w[row, 0]

        def excess(along: Array) -> Array:
            return self._on_line(self._position(along, own)) - targets

        is_rising = is_above[row, line, cell + 1]
        ends = [cell + ~is_rising, cell + is_rising]
        gaps = [table[row % len(table), line, end] - targets for end in ends]
        bracket = Bracket(*[_ALONG[end] for end in ends], *gaps)
        root = find_root(excess, bracket, 1e-10 * self._unit).above
        nudge = _NUDGE * np.maximum(np.abs(root) / 3, 1)
        slope = np.abs(excess(root + nudge) - excess(root - nudge)) / (2 * nudge)
        logs = self._integrand(self._position(root, own)) - np.log(slope)
        logs = np.where(logs < np.inf, logs, -np.inf)
        logs = log_sum_by_group(logs, row * lines + line, len(t) * lines)
        return logs.reshape(len(t), lines) + (self.fit.log_volume - log_slope)


class AlongUnknown(Slices):
    """Slices through a quantity that is linear in one unknown, which its value then fixes."""

    def __init__(self, core: Core, own: int, pieces: list[Piece]) -> None:
        super().__init__(core)
        self.own, self.fit = own, _fit_in_order(core, own, is_first=False)
        self._log_area = self.fit.log_volume - np.log(self.fit.axes[own, 0])
        self._offset = offset_of(pieces)
        self._slope = total_slope(pieces)

    def log_f(self, t: Array, across: Array) -> Array:
        coordinates, u = self.core.integrand.coordinates, self._position(0 * t, across)
        points, _ = coordinates.place(u.reshape(len(u), -1))
        slope, values = points[self._slope], np.broadcast_to(t, u.shape[1:]).ravel()
        solved = (values - points[self._offset]) / slope
        own, log_slope = coordinates.axes[self.own].locate(solved, points)
        u[self.own] = own.reshape(u.shape[1:])
        logs = self._integrand(u).ravel() - log_slope - np.log(np.abs(slope)) + self._log_area
        return np.where(logs < np.inf, logs, -np.inf).reshape(u.shape[1:])


def _fit_in_order(core: Core, own: int, is_first: bool) -> LaplaceFit:
    """The core's Normal approximation, turned so that only its first axis moves coordinate `own`
    (`is_first`), or so that its first axis moves only that one."""
    whole, others = core.moment_matched(), [i for i in range(core.dims) if i != own]
    order = [own, *others] if is_first else [*others, own]
    axes = LaplaceFit(whole.centre[order], whole.axes[order]).triangular().axes[np.argsort(order)]
    return LaplaceFit(whole.centre, axes if is_first else np.roll(axes, 1, axis=1))


def points_in_slices(core: Core) -> float:
    """About how many a density takes, if each slice needs as fine a rule as the core did."""
    in_slice = len(core.rule.shares) ** (1 - 1 / max(core.dims, 1))
    return min(_SLICES * in_slice, Slices(core).most_points)


def by_slices(core: Core, quantity: Expression) -> Approximation[Distribution] | None:
    """The distribution of a function of the core's continuous unknowns."""
    core = _with_outermost(core, quantity)
    (lower, upper), axes = core.range_of(quantity), core.integrand.coordinates.axes
    values = core.values_at(quantity, core.rule.points)
    tests = weighted_quantiles(values, core.rule.shares, _TEST_LEVELS)
    scale = (tests[4] - tests[2]) / 1.7 or 1.0
    own = [i for i, axis in enumerate(axes) if axis.variable is quantity and axis.is_fixed]
    slices = AlongAxis(core, own[0]) if own else AlongLines(core, quantity, (lower, upper))
    places = _breaks(core, quantity, own[0] if own else None)
    # A heavy tail is followed as far as the core's nodes go. It is not asked for its moments here.
    ends = np.array([np.nanmin(values), np.nanmax(values)])
    is_heavy = np.isinf([lower, upper]) & (np.abs(ends - tests[3]) > scale / AIM)
    lower, upper = np.where(is_heavy, ends, [lower, upper])

    def normalised(log_f: ArrayFunction, error: float) -> Approximation[Distribution] | None:
        try:
            density = Density(
                log_f,
                lower,
                upper,
                tol=max(core.within_reach, error) / 30,
                centre=tests[3],
                scale=scale,
                breaks=places[(places > lower) & (places < upper)],
                max_panels=400 if core.dims == 1 else 40,
            )
        except (OverBudgetError, ImproperError, ImpossibleDataError):
            return None  # the core's total is known to be finite and positive
        lost = abs(density.log_total - core.log_total)
        return Approximation(density, max(error, density.error, lost))

    is_good = within(core.good_enough)
    routes = [
        Route(partial(_by_one_rule, slices, normalised, tests, scale), is_good),
        Route(partial(_by_nested_rules, slices, normalised), is_good),
    ]
    with core.progress:
        return most_accurate(routes).best


def _with_outermost(core: Core, quantity: Expression) -> Core:
    """The same core, in coordinates in which the quantity has an axis of its own, if it can."""
    for axis in core.integrand.coordinates.axes:
        if axis.variable is quantity and axis.non_centred_on is None and not axis.is_fixed:
            plan = core.plan.copy()
            plan.traits[axis.variable] |= Traits.OUTERMOST
            with suppress(AccuracyError):
                return Core(plan, core.variables, core.terms, core.aim)
    return core


def _breaks(core: Core, quantity: Expression, axis: int | None) -> Array:
    """Values at which the density may not be smooth, or has a narrow peak."""
    breaks = [np.zeros(int(axis is None))]  # where a product has its pole
    if axis is not None:
        known = Breaks(core.integrand, core.modes).places(axis)
        breaks += [np.ravel(place.value) for place in known if isinstance(place, Constant)]
    if len(core.modes) > 1:
        around_peaks = np.hstack([peak.star([-3, 3]) for peak in core.modes])
        breaks.append(core.values_at(quantity, around_peaks))
    return np.concatenate(breaks)


def _by_nested_rules(slices: Slices, normalised: Normaliser) -> Approximation[Distribution] | None:
    """An adaptive integral over each slice."""
    core, dims = slices.core, slices.core.dims - 1
    if not dims:
        return normalised(lambda t: slices.log_f(t[:, None], np.zeros((0, 1, 1)))[:, 0], 0.0)
    slices = slices.straightened()
    if dims > 2 or (dims == 2 and slices.cost > 1):
        return None
    peaks = [_across(slices.fit, peak) for peak in core.modes[: 8 * (len(core.modes) > 1)]]
    tol = max(core.aim, core.error) / 10 if dims == 1 else max(core.aim, core.error, 1e-5)

    def at_rows(rows: Array) -> Array:
        return slices.log_f(rows[0][:, None], rows[1:, :, None])[:, 0]

    unit = LaplaceFit(np.zeros(dims), np.eye(dims))
    nested = Nested(at_rows, [unit, *peaks], tol, given=1, most_points=slices.most_points)
    return normalised(lambda t: nested.log_totals(t[None]), 0.0)


def _across(fit: LaplaceFit, peak: LaplaceFit) -> LaplaceFit:
    """A peak, in the fit's coordinates other than the first."""
    axes = np.linalg.solve(fit.axes, peak.axes)
    return LaplaceFit(fit.whiten(peak.centre[:, None])[1:, 0], axes[1:]).triangular()


def _by_one_rule(
    slices: Slices, normalised: Normaliser, tests: Array, scale: float
) -> Approximation[Distribution] | None:
    """One rule for all slices, made finer until the density at some test values settles."""
    core, dims, weights = slices.core, slices.core.dims - 1, {}
    if not dims or core.rule.method == NESTED:
        return None

    def on_all(t: Array, across: Array) -> Array:
        parts = blocks(len(t), across.shape[1] // 8 + 1)
        return np.vstack([slices.log_f(t[block, None], across[:, None]) for block in parts])

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        logs = on_all(tests, rule.points)
        weights[rule] = np.fmax(rule.log_shares + rule.log_total - log_sum(logs, axis=0), -np.inf)
        return np.exp(log_sum(logs + weights[rule], axis=1) - core.log_total), 1 / scale

    methods = [method for method in methods_for(dims, True, True) if method != NESTED]
    unit = LaplaceFit(np.zeros(dims), np.eye(dims))
    most_points = max(slices.most_points // _SLICES, 64)
    integral = Integral(lambda r: log_sum(on_all(tests, r), axis=0), [unit], methods, most_points)
    estimate = integral.refine(measure, max(core.aim, core.error))
    if estimate is None or (estimate.error > core.good_enough and dims <= 2):
        return None
    _, error, rule = estimate
    return normalised(lambda t: log_sum(on_all(t, rule.points) + weights[rule], axis=1), error)
