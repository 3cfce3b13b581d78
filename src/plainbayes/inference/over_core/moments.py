"""Means and variances over a core, and whether they exist."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plainbayes.distributions import Beta, Exponential, Gamma, HalfNormal, Normal, Uniform
from plainbayes.distributions.symbolic import Answer, concrete, parents
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import Apply, Call, Expression, Points, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.discreteness import has_separate_values, properties_of
from plainbayes.expressions.linear import linear_pieces
from plainbayes.expressions.logarithms import log_size_of, without_overflow
from plainbayes.expressions.operations import EVERYWHERE, Span
from plainbayes.expressions.rows import take
from plainbayes.inference.conditionals.base import poles_in
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.divergence import Tails
from plainbayes.inference.cores.nodes import DEEPEST, Nodes
from plainbayes.inference.over_core.expectation import mean_of
from plainbayes.inference.terms import Sealed
from plainbayes.inference.traits import Traits, is_rough
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature import LATTICE, NESTED, QuadratureRule
from plainbayes.numerics.modes import climb
from plainbayes.numerics.roots import Bracket, find_root
from plainbayes.numerics.tail_decay import tail_decay
from plainbayes.numerics.tolerances import DEPTH, LEAST_SPREAD
from plainbayes.numerics.weighted_points import weighted_quantiles

_NEAR_OVERFLOW = 650.0
_PATHS, _STRETCHES = 32, (1, 1.5, 2, 3, 4, 6, 8)
# Where a pole is probed along a path. So near, rounding blurs its rate of decay by up to this.
_FROM_POLE, _LEAST_POLE_DECAY = np.array([1e-5, 1e-7, 1e-9]), 0.075
_LIGHT_TAILED = {Normal, HalfNormal, Exponential, Gamma, Beta, Uniform}


class Moments(NamedTuple):
    """`error` is in units of the standard deviation."""

    mean: Array
    variance: Array
    error: float


def moments(core: Core, mean: Expression, variance: Expression, about: Expression) -> Moments:
    """The moments of a quantity that has this mean and variance, given the core's unknowns."""
    return begin_moments(core, mean, variance, about)[1]()


def begin_moments(
    core: Core, mean: Expression, variance: Expression, about: Expression
) -> tuple[bool, Callable[[], Moments]]:
    """Whether the core's own nodes settle them, and a function that does what is left to do."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    if _crosses_a_pole(core, mean):
        return True, lambda: Moments(np.full((), np.nan), np.full((), np.nan), core.error)
    mean = without_overflow(mean)
    core = core.with_breaks_of(mean)
    rises, falls, spreads = _divergences(core, mean, variance, about.range)
    limits = np.where(rises, np.where(falls, np.nan, np.inf), -np.inf)
    if np.all(rises | falls):
        return True, lambda: Moments(limits[()], np.abs(limits)[()], core.error)
    figures, errors, is_heavy = _settled(core, mean, variance, about)

    def finish() -> Moments:
        centre, spread, error = map(np.array, (*figures, errors))
        for row in np.flatnonzero(is_heavy & ~(rises | falls)):
            own = take(mean, row, shape), take(variance, row, shape)
            found = _heavy_moments(core, *own, about, bool(spreads.flat[row]))
            centre.flat[row], spread.flat[row], error.flat[row] = found
        is_judged = (np.isfinite(spread) | is_heavy) & ~(rises | falls)
        worst = core.checked(float(np.max(np.where(is_judged, error, 0))), about)
        centre = np.where(rises | falls, limits, centre)
        square = np.where(np.isnan(centre), np.nan, np.where(spreads, np.inf, spread**2))
        return Moments(centre[()], square[()], max(worst, core.error))

    return not np.any(is_heavy & ~(rises | falls)), finish


def _divergences(core: Core, mean: Expression, variance: Expression, within: Span) -> Array:
    """By the form of the tails: whether the mean diverges upward, or downward, and the variance."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    is_bounded = np.isfinite(within).all()
    is_safe = not core.dims or is_bounded or _has_all_moments(core, [mean, variance])
    found = np.zeros((3, *shape), bool)
    for tails in () if is_safe else core.tails:
        found |= _divergences_in(tails, mean, variance, within)
    return found


def _divergences_in(tails: Tails, mean: Expression, variance: Expression, within: Span) -> Array:
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    points, zeros = tails.points, np.zeros((*shape, tails.u.shape[1]))

    def log_size(expression: Expression) -> Array:
        logs = np.log(np.abs(points[expression] + zeros))
        return (
            logs
            if np.all(logs < np.inf)
            else np.where(logs < np.inf, logs, points[log_size_of(expression)])
        )

    centres, widths = log_size(mean), log_size(variance) / 2
    by_centre, by_width = tails.outrun_by(centres), tails.outrun_by(widths).any(axis=-1)
    signs = (points[mean] + zeros)[..., 2::3]
    # A width that diverges takes the mean with it, unless the values all lie to one side.
    by_width &= within == EVERYWHERE
    rises, falls = (by_width | (by_centre & (side * signs > 0)).any(axis=-1) for side in (1, -1))
    spreads = tails.outrun_by(2 * np.logaddexp(centres, widths)).any(axis=-1)
    return np.array([rises, falls, spreads | rises | falls])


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


def _crosses_a_pole(core: Core, quantity: Expression) -> bool:
    """Whether it grows with a ratio whose denominator passes through zero, and so has no mean."""
    for node, below in poles_in(quantity) if not quantity.shape else ():
        ratio = Variable("ratio")
        is_linear = linear_pieces(quantity.substitute({node: ratio}), {ratio})
        if is_linear and changes_sign(core, below) and _grows_at_root(core, quantity, below):
            return True
    return False


def changes_sign(core: Core, quantity: Expression) -> bool:
    """Whether it, or one of its rows, has both signs among the nodes."""
    signs = np.zeros((2, *quantity.shape), bool)
    for _, points in core.nodes(core.rule, quantity.variables).blocks([quantity]):
        signs |= [(points[quantity] < 0).any(axis=-1), (points[quantity] > 0).any(axis=-1)]
    return bool(signs.all(axis=0).any())


def _grows_at_root(core: Core, quantity: Expression, below: Expression) -> bool:
    """Whether quantity times density has a pole on the way between nodes at which `below` differs
    in sign. That of sin(x) / x has none, nor has that of 1 / x where x keeps clear of zero."""
    u = core.rule.points[:, np.argsort(-core.rule.shares)]
    drawn = core.integrand.points_at(u)
    sides = [np.flatnonzero(sign * drawn[below] > 0)[:_PATHS] for sign in (1, -1)]
    if not all(map(len, sides)):
        return False
    starts, ends = (np.resize(side, _PATHS) for side in sides)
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
    logs = np.log(np.abs([values for values, _ in probes])).T + heights + np.log(_FROM_POLE)
    is_reached = heights[:, -1] > core.integrand.log_f(u[:, :1]) - DEPTH - 5
    has_pole = tail_decay(np.log(_FROM_POLE), logs).is_level(_LEAST_POLE_DECAY)
    return bool(np.any(is_reached & has_pole & (logs[:, 0] > -np.inf)))


def _settled(
    core: Core, mean: Expression, variance: Expression, about: Expression
) -> tuple[Array, Array, Array]:
    """The means and spreads, their errors, and where the tails leave them in doubt."""
    variables, beyond = mean.variables | variance.variables, {}
    least = LEAST_SPREAD if has_separate_values(about) else 0.0
    # A bounded quantity has all its moments, so its far nodes add only to the error.
    is_bounded = np.isfinite(about.range).all()
    slight = np.inf if is_bounded else max(core.aim, core.plan.bias.moments)

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        centre, square, rest = weighted_moments(core.nodes(rule, variables), mean, variance, about)
        has_tails = rule.method in (LATTICE, NESTED) or core.long_sum_in([mean, variance])
        units = np.maximum(np.sqrt(square), 1e-9 * np.abs(centre) + 1e-300 + least)
        share = np.fmax(rest / np.maximum(square, least**2) / 2, 0)
        beyond[rule] = share if has_tails else np.zeros(np.shape(square))
        # Where the tail counts, finer rules would only chase it.
        return np.array([centre, np.sqrt(square)]), np.where(beyond[rule] > slight, np.inf, units)

    # Sobol points reach a heavy tail by chance, so a lone quantity does better with its own rule.
    has_other_way = core.has_dense_nodes and not (is_bounded or mean.shape or variance.shape)
    most = 2 * len(core.rule.shares) if has_other_way else np.inf
    figures, error, rule = core.refine(measure, [mean, variance], most, not is_rough(mean))
    is_doubtful = (beyond[rule] > slight) | (error > core.limit and figures.ndim == 1)
    return (
        figures,
        error + beyond[rule],
        is_doubtful & np.isfinite(figures).all(axis=0) & ~is_bounded,
    )


def weighted_moments(
    nodes: Nodes, mean: Expression, variance: Expression, about: Expression
) -> tuple[Array, Array, Array]:
    """Σ share · mean, the variance about that, and how much more of it lies beyond the nodes."""
    shape = np.broadcast_shapes(mean.shape, variance.shape)
    # The two lightest bands of nodes show how fast the tail's part in the variance is falling.
    weights = np.array([np.exp(nodes.log_shares), *nodes.lightest_shares()]).T
    origin: Any = None
    first, second = np.zeros(shape), np.zeros((*shape, 3))
    # The heaviest block goes first, so that sums are taken about a value near the mean.
    for block, points in nodes.blocks([mean, variance]):
        own = weights[block]
        x, within = points[mean] + np.zeros((*shape, len(own))), points[variance]
        if origin is None:
            origin = x[..., own[:, 0].argmax()]
            origin = np.where(np.isfinite(origin), origin, 0.0)
        x -= origin[..., None]
        squares = x * x + within
        if not np.isfinite(squares).all():
            x, squares = _without_overflow(x, squares, own[:, 0], variance, about)
        first, second = first + x @ own[:, 0], second + squares @ own
    total, inner, outer = (second[..., band] for band in range(3))
    beyond = np.where(outer > 0, outer**2 / np.maximum(inner - outer, outer / 1e6), 0.0)
    square = np.where(np.isinf(first**2), np.inf, np.maximum(total - first**2, 0))
    return origin + first, square, beyond


def _without_overflow(
    x: Array, squares: Array, shares: Array, variance: Expression, about: Expression
) -> tuple[Array, Array]:
    """Drop what floats cannot hold at weightless nodes; keep infinities that are really there."""
    matters = shares > 1e-9
    if variance.range == (0, 0) and np.isnan(x[..., matters]).any():
        raise PlainBayesError(
            f"`{about}` is not defined for some values that the posterior allows. Check for a log "
            "or a root of a negative number, or for 0 / 0."
        )
    is_kept = matters | np.isfinite(squares)
    return np.where(is_kept, x, 0.0), np.where(is_kept, squares, 0.0)


def _heavy_moments(
    core: Core, mean: Expression, variance: Expression, about: Expression, has_no_variance: bool
) -> tuple[float, float, float]:
    """Integrate the density times the quantity's size, so that the rule goes where the moment is.

    If that integral diverges, the moment does not exist.
    """
    nodes = core.nodes(core.rule, mean.variables | variance.variables)
    points, shares = nodes.points(), np.exp(nodes.log_shares)
    centres, widths = (np.broadcast_to(points[e], shares.shape) for e in (mean, variance**0.5))
    low, middle, high = weighted_quantiles(centres, shares, [0.16, 0.5, 0.84])
    unit = (high - low) / 2 + weighted_quantiles(widths, shares, 0.5)
    unit = unit or np.abs(centres - middle) @ shares or 1.0
    # With no variance to find, the widths must not count: theirs may be the only mean to diverge.
    offset, width = (mean - middle) / unit, 0 if has_no_variance else np.sqrt(variance) / unit
    # The mean and the variance follow from the totals with 1 + offset² + width², or its root.
    log_square = np.log1p(offset**2 + width**2)
    if (by_size := _tilted(core, log_square, 0.5)) is not None:
        size, sign = np.exp(by_size.log_total - core.log_total), offset * np.exp(-log_square / 2)
        lean, error = mean_of(by_size, sign)
        shift, error = size * lean, size * max(error, by_size.error)
        if has_no_variance or (by_square := _tilted(core, log_square, 1)) is None:
            return middle + unit * shift, np.inf, error / size
        square = np.exp(by_square.log_total - core.log_total)
        spread = np.sqrt(max(square - 1 - shift**2, 1e-300))
        error = max(error / spread, by_square.error * square / spread**2 / 2)
        return middle + unit * shift, unit * spread, error
    lower, upper = about.range
    rises, falls = (
        abs(edge) == np.inf
        and _tilted(core, np.log1p(np.maximum(sign * offset, 0) ** 2 + width**2), 0.5, True) is None
        for sign, edge in ((1, upper), (-1, lower))
    )
    if rises == falls:
        return np.nan, np.nan, core.error
    return np.inf if rises else -np.inf, np.inf, core.error


def _tilted(
    core: Core, log_square: Expression, power: float, is_rough: bool = False
) -> Core | None:
    """The core times a power of a square; None if its total is infinite, or would overflow."""
    if _climbs_to_overflow(core, log_square, power):
        return None
    plan, terms = core.plan.copy(), [*core.terms, Sealed(power * log_square)]
    plan.may_diverge = True
    if is_rough:
        plan.settings = plan.settings._replace(tol=0.1, slack=0.0)
    try:
        # The tilt may raise a far peak. Only in few dimensions does a rule follow the mass there.
        tilted = Core(plan, core.variables, terms, core.aim, core.modes if core.dims <= 3 else None)
    except ImproperError:
        return None
    nodes = tilted.nodes(tilted.rule, log_square.variables)
    lost = (nodes.points()[log_square] > _NEAR_OVERFLOW) * np.exp(nodes.log_shares)
    return None if lost.sum() > 1e-9 else tilted


def _climbs_to_overflow(core: Core, log_square: Expression, power: float) -> bool:
    """Whether the tilted density rises until floats end, along a ridge that no axis follows.

    That of exp(σ·z) does where σ and z grow together, past a valley beyond the core's nodes.
    """
    if not core.dims or any(variable.is_discrete for variable in log_square.variables):
        return False

    def log_f(u: Array) -> Array:
        logs = core.integrand.log_f(u) + power * core.values_at(log_square, u)
        return np.where(logs < np.inf, logs, -np.inf)

    peak, nodes = core.modes[0], core.rule.thinned(_PATHS)[0] - core.modes[0].centre[:, None]
    u = peak.centre[:, None] + np.hstack([stretch * nodes for stretch in _STRETCHES])
    u = u[:, core.values_at(log_square, u) > DEEPEST]
    if not u.size or (heights := log_f(u)).max() == -np.inf:
        return False
    (top,) = climb(log_f, [peak._replace(centre=u[:, heights.argmax()])])
    return bool(core.values_at(log_square, top.centre[:, None])[0] > _NEAR_OVERFLOW)
