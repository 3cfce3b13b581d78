"""Whether moments exist, from the form of the tails and from poles."""

from __future__ import annotations

import itertools

import numpy as np

from plainbayes.distributions import Beta, Exponential, Gamma, HalfNormal, Normal, Uniform
from plainbayes.distributions.symbolic import Answer, concrete, parents
from plainbayes.expressions import Apply, Call, Expression, Points
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import properties_of
from plainbayes.expressions.operations import EVERYWHERE, Span
from plainbayes.expressions.rows import take
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.divergence import Tails
from plainbayes.inference.traits import Traits, poles_in
from plainbayes.numerics import Array
from plainbayes.numerics.roots import Bracket, find_root
from plainbayes.numerics.tail_decay import tail_decay
from plainbayes.numerics.tolerances import DEPTH

_PATHS, _MOST_POLES = 32, 8
# Where a pole is probed along a path. So near, rounding blurs its rate of decay by up to this.
_FROM_POLE, _LEAST_POLE_DECAY = np.array([1e-5, 1e-7, 1e-9]), 0.075
_LIGHT_TAILED = {Normal, HalfNormal, Exponential, Gamma, Beta, Uniform}


def divergences(core: Core, mean: Expression, variance: Expression, within: Span) -> Array:
    """By the form of the tails: whether the mean diverges upward, or downward, and the variance."""
    found = np.zeros((3, *np.broadcast_shapes(mean.shape, variance.shape)), bool)
    if np.isfinite(within).all():
        return found
    for tails in _tails(core, mean, variance):
        by_centre = tails.outrun_by(tails.log_size(mean))
        # A width that diverges takes the mean with it, unless the values all lie to one side.
        by_width = tails.outrun_by(tails.log_size(variance) / 2).any(axis=-1)
        signs = (tails.points[mean] + np.zeros(tails.u.shape[1]))[..., 2::3]
        for row, side in enumerate((1, -1)):
            found[row] |= (by_centre & (side * signs > 0)).any(axis=-1)
            found[row] |= by_width & (within == EVERYWHERE)
    found[2] = found[0] | found[1] | lacks_moment(core, mean, variance, 2)
    return found


def lacks_moment(core: Core, mean: Expression, variance: Expression, order: int) -> Array:
    """For each row, whether the moment of this order diverges in one of the tails."""
    found = np.zeros(np.broadcast_shapes(mean.shape, variance.shape), bool)
    for tails in _tails(core, mean, variance):
        sizes = np.logaddexp(tails.log_size(mean), tails.log_size(variance) / 2)
        found |= tails.outrun_by(order * sizes).any(axis=-1)
    return found


def _tails(core: Core, mean: Expression, variance: Expression) -> list[Tails]:
    """The core's tails, unless they are known to leave the quantity all its moments."""
    return core.tails if core.dims and not _has_all_moments(core, [mean, variance]) else []


def _has_all_moments(core: Core, expressions: list[Expression]) -> bool:
    """Whether the tails are light, and the expressions grow no faster than polynomials."""
    priors = (concrete(core.plan.initial_distributions[variable]) for variable in core.variables)
    are_light = Traits.MULTIMODAL not in core.integrand.traits or all(
        type(prior) in _LIGHT_TAILED and not parents(prior) for prior in priors
    )
    return are_light and all(map(_is_polynomial, expressions))


def _is_polynomial(expression: Expression) -> bool:
    """Whether it is at most one. Members' moments are taken to grow as their quantity does."""
    for node in expression.nodes():
        if isinstance(node, MemberMoments) and not _is_polynomial(node.expression):
            return False
        if (
            not node.variables
            or is_call(node, np.sqrt, np.hypot)
            or properties_of(node).keeps_whole
        ):
            continue
        if is_call(node, np.divide, np.power):
            last = node.children[1]
            if last.variables or (is_call(node, np.power) and last.range[0] < 0):
                return False
        elif isinstance(node, Call | Apply | Answer):
            return False
    return True


def pole_divergences(core: Core, quantity: Expression) -> Array:
    """Whether the mean diverges upward, and downward, where a denominator passes through zero."""
    found = np.zeros(2, bool)
    for below in dict.fromkeys(poles_in(quantity)) if not quantity.shape else ():
        rows = np.flatnonzero(changes_sign(core, below))[:_MOST_POLES]
        for row, side in itertools.product(rows, (1, -1)):
            signs = _signs_at_poles(core, quantity, side * take(below, row))
            found |= [(signs > 0).any(), (signs < 0).any()]
    return found


def changes_sign(core: Core, quantity: Expression) -> Array:
    """For each of its rows, whether that has both signs among the nodes."""
    signs = np.zeros((2, *quantity.shape), bool)
    for _, points in core.nodes(core.rule, quantity.variables).blocks([quantity]):
        signs |= [(points[quantity] < 0).any(axis=-1), (points[quantity] > 0).any(axis=-1)]
    return signs[0] & signs[1]


def _signs_at_poles(core: Core, quantity: Expression, below: Expression) -> Array:
    """The quantity's sign on each path where it times the density has a pole, as `below` falls to
    zero. That of sin(x) / x has none, nor has that of 1 / x where x keeps clear of zero."""
    u = core.rule.points[:, np.argsort(-core.rule.shares)]
    drawn = core.integrand.points_at(u)
    sides = [np.flatnonzero(sign * drawn[below] > 0) for sign in (1, -1)]
    if not all(map(len, sides)):
        return np.zeros(0)
    # From the heaviest nodes to the lightest, where the numerator may have its other sign.
    starts, ends = (side[np.geomspace(1, len(side), _PATHS).astype(int) - 1] for side in sides)
    discrete = {v: drawn[v][starts] for v in core.variables if v.is_discrete}

    def at(expression: Expression, along: Array) -> tuple[Array, Array]:
        place = u[:, starts] + along * (u[:, ends] - u[:, starts])
        values = core.integrand.coordinates.place(place)[0].values
        return Points(values | discrete)[expression], place

    def falling(along: Array) -> Array:
        return -at(below, along)[0]

    first, last = np.zeros(_PATHS), np.ones(_PATHS)
    root = find_root(falling, Bracket(first, last, falling(first), falling(last))).below
    probes = [at(quantity, root - distance) for distance in _FROM_POLE]
    heights = np.array([core.integrand.log_f(place) for _, place in probes]).T
    values = np.array([own for own, _ in probes]).T
    logs = np.log(np.abs(values)) + heights + np.log(_FROM_POLE)
    is_reached = heights[:, -1] > core.integrand.log_f(u[:, :1]) - DEPTH - 5
    has_pole = tail_decay(np.log(_FROM_POLE), logs).is_level(_LEAST_POLE_DECAY)
    has_pole |= logs[:, -1] == np.inf
    return np.sign(values[is_reached & has_pole & (logs[:, 0] > -np.inf), -1])
