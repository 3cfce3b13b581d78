"""The density of one quantity over a core: at each value, an integral over the slice that has it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from plainbayes.distributions.density import Density
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression
from plainbayes.inference.core import Core
from plainbayes.inference.terms import blocks, work_of
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import NESTED, Integral, Rule, methods_for, weighted_quantiles
from plainbayes.numerics.logsums import log_sum, log_sum_by_group
from plainbayes.numerics.modes import Frame
from plainbayes.numerics.nested import Nested, OverBudgetError
from plainbayes.numerics.roots import Bracket, find_root
from plainbayes.numerics.rules import stretch

# Takes values t of shape (T, 1) and other coordinates of shape (dims − 1, 1 or T, L).
OnSlices = Callable[[Array, Array], Array]

_TEST_LEVELS = np.array([0.002, 0.03, 0.2, 0.5, 0.8, 0.97, 0.998])
_ALONG = np.concatenate([[-1e12, -1e6], stretch(np.linspace(-12, 12, 41))[0], [1e6, 1e12]])
_NUDGE = 1e-4


def density_of(
    core: Core, quantity: Expression, within: tuple[float, float]
) -> tuple[Density, float] | None:
    """The distribution of a continuous function of the core's continuous unknowns, and its error."""
    nodes = core.nodes(core.rule, ())
    shares, values = (
        np.exp(nodes.log_shares),
        _evaluate(core, quantity, core.rule.points[:, core.rule.log_shares > -np.inf]),
    )
    tests = weighted_quantiles(values, shares, _TEST_LEVELS)
    scale = (tests[4] - tests[2]) / 1.7 or 1.0
    axes = core.integrand.coordinates.axes
    own = next(
        (i for i, axis in enumerate(axes) if axis.variable is quantity and axis.is_fixed), None
    )
    (lower, upper), breaks = within, [np.zeros(0)]
    if own is None:
        frame, on_slices = _along_lines(
            core, quantity, np.arcsinh((values - tests[3]) / (3 * scale)), shares
        )
    else:
        frame, on_slices = _along_axis(core, own)
        breaks += [
            np.ravel(s.value) for s in core.integrand.coordinates.switches(own) if not s.variables
        ]  # type: ignore[attr-defined]
    if len(core.frames) > 1:
        around = [
            peak.place(np.hstack([np.eye(core.dims), -np.eye(core.dims)]) * 3)
            for peak in core.frames
        ]
        breaks.append(_evaluate(core, quantity, np.hstack(around)))
    places = np.concatenate(breaks)
    options: Any = {
        "centre": tests[3],
        "scale": scale,
        "max_panels": 400 if core.dims == 1 else 40,
        "breaks": places[(places > lower) & (places < upper)],
    }
    best = None
    with core.progress:
        for log_f, error in _marginalisers(core, frame, on_slices, tests, scale):
            try:
                density = Density(
                    log_f, lower, upper, tol=max(core.aim / 30, error / 30), **options
                )
            except (OverBudgetError, AccuracyError):
                continue
            error = max(error, density.error, abs(density.log_total - core.log_total))
            best = (density, error) if best is None or error < best[1] else best
            if error <= core.good_enough:
                break
    return best


def _evaluate(core: Core, quantity: Expression, u: Array) -> Array:
    flat = u.reshape(len(u), -1)
    place = core.integrand.coordinates.place
    parts = [
        place(flat[:, block])[0][quantity]
        for block in blocks(flat.shape[1], work_of([quantity]) * 2)
    ]
    return np.concatenate(parts).reshape(u.shape[1:])


def _position(frame: Frame, along: Array, across: Array) -> Array:
    """Points in the core's coordinates, from the frame's first coordinate and its others."""
    offsets = np.tensordot(frame.axes[:, 1:], across, 1) + np.multiply.outer(
        frame.axes[:, 0], along
    )
    return frame.centre.reshape(-1, *(1,) * (offsets.ndim - 1)) + offsets


def _log_f(core: Core, u: Array) -> Array:
    return core.integrand.log_f(u.reshape(len(u), -1)).reshape(u.shape[1:])


def _along_axis(core: Core, own: int) -> tuple[Frame, OnSlices]:
    """Slices on which one coordinate is fixed."""
    whole, axis = core.whole_frame(), core.integrand.coordinates.axes[own]
    order = np.array([own, *(i for i in range(core.dims) if i != own)])
    triangle = Frame(whole.centre[order], whole.axes[order]).triangular()
    frame = Frame(whole.centre, triangle.axes[np.argsort(order)])
    log_area = frame.log_volume - np.log(frame.axes[own, 0])

    def on_slices(t: Array, across: Array) -> Array:
        u, log_slope = axis.locate(t, core.integrand.coordinates.place(np.zeros((0, 0)))[0])
        points = _position(frame, (u - frame.centre[own]) / frame.axes[own, 0], across)
        points[own] = u
        return np.fmax(_log_f(core, points) - log_slope + log_area, -np.inf)

    return frame, on_slices


def _along_lines(
    core: Core, quantity: Expression, tamed: Array, shares: Array
) -> tuple[Frame, OnSlices]:
    """Slices found as roots along lines that point the way in which the quantity grows most."""
    whole = core.whole_frame()
    z = whole.whiten(core.rule.points[:, core.rule.log_shares > -np.inf])
    direction = np.arcsinh(z) @ (shares * (tamed - tamed @ shares)) + 1e-9
    turn, _ = np.linalg.qr(np.column_stack([direction, np.eye(core.dims)]))
    frame = whole._replace(axes=whole.axes @ turn)
    log_volume = frame.log_volume

    def on_slices(t: Array, across: Array) -> Array:
        lines = across.shape[2]
        table = _evaluate(core, quantity, _position(frame, _ALONG[None, None], across[..., None]))
        is_above = table > t[:, :, None]
        is_defined = ~np.isnan(table)
        row, line, cell = np.nonzero(
            (is_above[..., 1:] != is_above[..., :-1]) & is_defined[..., 1:] & is_defined[..., :-1]
        )
        if not len(row):
            return np.full((len(t), lines), -np.inf)
        own, targets = across[:, row % across.shape[1], line], t[row, 0]

        def excess(along: Array) -> Array:
            return _evaluate(core, quantity, _position(frame, along, own)) - targets

        is_rising = is_above[row, line, cell + 1]
        ends = [cell + ~is_rising, cell + is_rising]
        gaps = [table[row % len(table), line, end] - targets for end in ends]
        root = find_root(excess, Bracket(_ALONG[ends[0]], _ALONG[ends[1]], *gaps)).above
        nudge = _NUDGE * np.maximum(np.abs(root) / 3, 1)
        slope = np.abs(excess(root + nudge) - excess(root - nudge)) / (2 * nudge)
        logs = _log_f(core, _position(frame, root, own)) - np.log(slope) + log_volume
        logs = np.where(logs < np.inf, logs, -np.inf)
        return log_sum_by_group(logs, row * lines + line, len(t) * lines).reshape(len(t), lines)

    return frame, on_slices


def _marginalisers(
    core: Core, frame: Frame, on_slices: OnSlices, tests: Array, scale: float
) -> Any:
    """Functions for the log density at an array of values, the cheapest first, with their errors."""
    dims = core.dims - 1
    if not dims:
        yield lambda t: on_slices(t[:, None], np.zeros((0, 1, 1)))[:, 0], 0.0
        return
    unit = Frame(np.zeros(dims), np.eye(dims))
    can_nest = dims <= 2
    shared = None
    if core.rule.method != NESTED or not can_nest:
        shared = _shared_rule(core, unit, on_slices, tests, scale)
        if shared[1] <= core.good_enough or not can_nest:
            yield shared
    if can_nest:
        peaks = [unit] + [
            _across(frame, peak) for peak in core.frames[: 8 * (len(core.frames) > 1)]
        ]
        nested = Nested(
            lambda rows: on_slices(rows[0][:, None], rows[1:, :, None])[:, 0],
            peaks,
            max(core.aim, core.error) / 10 if dims == 1 else max(core.aim, core.error, 1e-5),
            given=1,
            most_points=core.integrand.most_points // 20,
        )
        yield lambda t: nested.log_totals(t[None]), 0.0
        yield shared or _shared_rule(core, unit, on_slices, tests, scale)


def _across(frame: Frame, peak: Frame) -> Frame:
    """A peak, in the frame's coordinates other than the first."""
    return Frame(
        frame.whiten(peak.centre[:, None])[1:, 0], np.linalg.solve(frame.axes, peak.axes)[1:]
    ).triangular()


def _shared_rule(
    core: Core, unit: Frame, on_slices: OnSlices, tests: Array, scale: float
) -> tuple[Any, float]:
    """One rule for all slices, made finer until the density at some test values settles."""
    weights = {}

    def on_all(t: Array, across: Array) -> Array:
        parts = [
            on_slices(t[block, None], across[:, None])
            for block in blocks(len(t), across.shape[1] // 8 + 1)
        ]
        return np.vstack(parts)

    def measure(rule: Rule) -> tuple[Array, Any]:
        logs = on_all(tests, rule.points)
        weights[rule] = np.fmax(rule.log_shares + rule.log_total - log_sum(logs, axis=0), -np.inf)
        return np.exp(log_sum(logs + weights[rule], axis=1) - core.log_total), 1 / scale

    methods = [m for m in methods_for(core.dims - 1, True, True) if m != NESTED]
    integral = Integral(
        lambda r: log_sum(on_all(tests, r), axis=0),
        [unit],
        methods,
        max(core.integrand.most_points // 200, 64),
    )
    estimate = integral.refine(measure, max(core.aim, core.error))
    if estimate is None:
        return lambda t: np.zeros(len(t)) - t * t, np.inf
    rule = estimate.rule
    return lambda t: log_sum(on_all(t, rule.points) + weights[rule], axis=1), estimate.error
