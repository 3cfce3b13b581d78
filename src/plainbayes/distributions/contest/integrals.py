"""The integrals of a contest: each option's chance, and the loss of the one with the greatest mean.

Arrays have an axis of options and then one of a batch's members. The caller silences warnings.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from plainbayes.distributions.numerical.averages import log_integral
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.transforms import unstretch
from plainbayes.numerics.trapezoid import trapezoid

# The steps of the trapezoid rule, in widths of the narrowest option.
_STEPS = 0.3 / 3 ** np.arange(5)
# How many widths to each side of its centre hold an option's mass, unless its tails are long.
_REACH = 8
# The trapezoid rule takes this many nodes, for about this many distributions, at once.
_BLOCK = 512


class Logs(NamedTuple):
    """At points t of some scale: each option's log density and log cdf, and log dx/dt."""

    densities: Array
    cdfs: Array
    slope: Numbers


class Options(Protocol):
    """Independent options on one scale t, with the rough `centre` and `width` of each there."""

    centre: Array
    width: Array
    # The mean of x, up to a shift that all the options share.
    mean: Array

    def at(self, t: Array, members: Array) -> Logs:
        """`t` has a row of points for each of the `members`."""


def sum_of_others(logs: Array) -> Array:
    """For each entry of the first axis, the sum of all the others, without subtracting."""
    sums = np.zeros(logs.shape)
    sums[1:] = logs[:-1].cumsum(axis=0)
    sums[:-1] += logs[:0:-1].cumsum(axis=0)[::-1]
    return sums


def log_integrands(options: Options, t: Array, members: Array) -> Array:
    """The integrand of each option's chance, and last that of the favourite's loss."""
    densities, cdfs, slope = options.at(t, members)
    others = sum_of_others(cdfs)
    favourite = options.mean[:, members].argmax(axis=0), np.arange(len(members))
    shortfall = cdfs[favourite] + log_complement(others[favourite]) + slope
    return np.concatenate([densities + others, shortfall[None]])


def by_quadrature(options: Options, lower: Array, upper: Array, places: list[Numbers]) -> Array:
    """Adaptive quadrature between each integral's limits, cut at the `places`.

    Each integral has its own panels, and needs every option there, so the work is at least
    quadratic in the options.
    """

    def log_f(t: Array, rows: Array) -> Array:
        integral, members = np.unravel_index(rows, lower.shape)
        return log_integrands(options, t, members)[integral, np.arange(len(rows))]

    favourite = np.take_along_axis(options.centre, options.mean.argmax(axis=0)[None], 0)
    centre = np.vstack([options.centre, favourite])
    width = np.vstack([options.width, options.width.max(axis=0)])
    return np.exp(log_integral(log_f, lower.shape, (lower, upper), places, (centre, width)))


def on_the_line(options: Options) -> Array:
    """The integrals for options that are analytic on the whole line, each with one peak.

    They can share the nodes of a trapezoid rule, which makes the work linear in the options.
    """
    count, size = options.centre.shape
    totals, todo = np.empty((count + 1, size)), np.arange(size)
    # The fewer the options, the sooner adaptive quadrature is cheaper than a finer step.
    for step in _STEPS[:count]:
        failed = [todo[:0]]
        for first in range(0, len(todo), length := _BLOCK // count + 1):
            members = todo[first : first + length]
            totals[:, members], is_settled = _by_trapezoid(options, members, step)
            failed.append(members[~is_settled])
        if not len(todo := np.concatenate(failed)):
            return totals
    # The other members get an empty range.
    limit = np.zeros(totals.shape)
    limit[:, todo] = np.inf
    middle = (options.centre.min(axis=0) + options.centre.max(axis=0)) / 2
    totals[:, todo] = by_quadrature(options, -limit, limit, [*options.centre, middle])[:, todo]
    return totals


def _by_trapezoid(options: Options, members: Array, step: float) -> tuple[Array, Array]:
    """The integrals of these members, and the members for which this step is fine enough."""
    centre, width = options.centre[:, members], options.width[:, members]
    first, last, unit = centre.min(axis=0), centre.max(axis=0), width.min(axis=0)
    middle = (first + last) / 2
    half = int(unstretch(((abs(centre - middle) + _REACH * width) / unit).max()) / step) + 1

    def log_f(z: Array, _: object) -> Array:
        t = middle[:, None] + unit[:, None] * z
        blocks = (t[:, i : i + _BLOCK] for i in range(0, z.size, _BLOCK))
        logs = np.concatenate([log_integrands(options, t, members) for t in blocks], axis=-1)
        return logs.reshape(-1, z.size, 1)

    lattice = trapezoid(log_f, np.arange(-half, half + 1)[None], step, leap=int(3 / step))
    assert lattice is not None
    terms = np.exp(lattice.log_weights).reshape(len(centre) + 1, len(members), -1)
    totals = terms.sum(axis=-1) * unit
    # The rule errs by aliasing waves of one cell, which are about the square of those of two cells.
    waves = np.hypot(terms @ np.cos(3 * lattice.cells[0]), terms @ np.sin(3 * lattice.cells[0]))
    is_rough = ~(waves * unit <= 1e-5 * totals + 1e-290)
    # An option that is far ahead need not be resolved: its chance is what the others leave.
    rest = totals[:-1].sum(axis=0, where=~is_rough[:-1])
    is_implied = (is_rough[:-1].sum(axis=0) == 1) & (rest < 0.5)
    totals[:-1] = np.where(is_rough[:-1], 1 - rest, totals[:-1] / np.where(is_implied, 1, rest))
    is_whole = is_implied | (~is_rough[:-1].any(axis=0) & (abs(rest - 1) < 1e-9))
    # Steps that are many widths long could pass over an option and see nothing but zeros.
    is_seen = step * (last - middle) < 100 * unit
    return totals, is_whole & is_seen & ~is_rough[-1]
