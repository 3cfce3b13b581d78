"""Differences and ratios of two rates, where a density is infinite at an end.

Much of the mass may then be closer to an end than floats can tell. On the scale of
t = logit(x) a Beta's density is smooth and bounded, and both x and 1 − x are exact, as logs.
"""

import numpy as np
from scipy.special import expit, log_expit

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.numerical.averages import flat, log_integral
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import log_beta_tail
from plainbayes.numerics.logsums import log_complement, log_difference
from plainbayes.numerics.special import LARGE, log_beta, log_beta_density, repair

# Below this log x, the first term of a tail's series is exact.
_FAR = -600.0

Pair = tuple[Beta | Gamma, Beta | Gamma]


def with_poles(a: Distribution, b: Distribution | None) -> Pair | None:
    """The pair, if they are two Betas or two Gammas and some member has an infinite density."""
    if not (isinstance(a, Beta | Gamma) and isinstance(b, Beta | Gamma) and type(a) is type(b)):
        return None
    shapes = (a.alpha, b.alpha) if type(a) is Gamma else a.parameters + b.parameters
    return (a, b) if any(np.any(shape < 1) for shape in shapes) else None


def log_tail(a: Beta | Gamma, b: Beta | Gamma, z: Array, upper: bool, is_ratio: bool) -> Array:
    """The log chance that a − b, or a / b, is above `z` if `upper`, else at most `z`."""
    if isinstance(a, Gamma) and isinstance(b, Gamma):
        # With their rates made equal, a / (a + b) is a Beta.
        t, alpha, beta = np.broadcast_arrays(np.log(z) + np.log(a.rate / b.rate), a.alpha, b.alpha)
        return _log_tail_at(alpha, beta, log_expit(t), log_expit(-t), upper)
    shape = np.broadcast_shapes(np.shape(z), a.shape, b.shape)
    columns = [flat(value, shape)[:, None] for value in (z, *a.parameters, *b.parameters)]
    (a_alpha, a_beta), (b_alpha, b_beta) = a.parameters, b.parameters
    moved = _scaled if is_ratio else _shifted

    def log_f(t: Array, rows: Array) -> Array:
        z, a_alpha, a_beta, alpha, beta = (column[rows] for column in columns)
        log_x, log_rest = log_expit(t), log_expit(-t)
        density = alpha * log_x + beta * log_rest - log_beta(alpha, beta)
        density = repair(
            density,
            (np.minimum(alpha, beta) > LARGE) & (abs(t) < 40),
            _exact_density,
            alpha,
            beta,
            t,
        )
        return density + _log_tail_at(a_alpha, a_beta, *moved(log_x, log_rest, z), upper)

    # Where b puts the point that a is compared with at an end, or at the centre of a.
    log_mean, log_rest = -np.log1p(a_beta / a_alpha), -np.log1p(a_alpha / a_beta)
    back = 1 / z if is_ratio else -z
    marks = (-np.inf, 0.0), (0.0, -np.inf), (log_mean, log_rest)
    places = [np.subtract(*moved(log_x, log_rest, back)) for log_x, log_rest in marks]
    # The point turns from following b to following z where they are of one size.
    size = np.log(abs(z - is_ratio))
    places += [size, -size, np.zeros(())]
    bulk = np.log(b_alpha / b_beta), np.sqrt(1 / b_alpha + 1 / b_beta)
    return log_integral(log_f, shape, (-np.inf, np.inf), places, bulk)


def _exact_density(alpha: Array, beta: Array, t: Array) -> Array:
    """The log density of t, where the terms of the plain formula are large enough to cancel."""
    own, other = np.where(t > 0, [beta, alpha], [alpha, beta])
    return log_beta_density(own, other, expit(-abs(t))) + log_expit(t) + log_expit(-t)


def _shifted(log_x: Numbers, log_rest: Numbers, z: Array) -> tuple[Array, Array]:
    """The logs of x + z and of 1 less that, or −inf for one that is below 0."""
    return _log_plus(log_x, z), _log_plus(log_rest, -z)


def _scaled(log_x: Numbers, log_rest: Numbers, z: Array) -> tuple[Array, Array]:
    """The same for x · z."""
    log_w = log_x + np.log(z)
    near_one = _log_plus(log_rest + np.log(z), 1 - z)
    return log_w, np.where(log_x < -1, log_complement(log_w), near_one)


def _log_plus(logs: Numbers, z: Array) -> Array:
    size = np.log(abs(z))
    return np.where(z < 0, log_difference(logs, size), np.logaddexp(logs, size))


def _log_tail_at(alpha: Array, beta: Array, log_x: Array, log_rest: Array, upper: bool) -> Array:
    """A Beta's log tail, measured from whichever end is nearer."""
    is_high = log_x > log_rest
    near, own, other = np.minimum(log_x, log_rest), *np.where(is_high, [beta, alpha], [alpha, beta])
    inner = own * near - np.log(own) - log_beta(own, other)
    inner = np.where(near < _FAR, inner, log_beta_tail(own, other, np.exp(near), upper=False))
    # The tail that faces away from the near end keeps its digits only if it is found itself.
    outer = repair(
        log_complement(inner), (inner > -0.01) & (near >= _FAR), _outer, own, other, near
    )
    return np.where(is_high == upper, inner, outer)


def _outer(alpha: Array, beta: Array, log_x: Array) -> Array:
    return log_beta_tail(alpha, beta, np.exp(log_x), upper=True)
