"""A Normal that is bent just enough to have a given small skewness."""

from functools import cached_property

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import log_ndtr, ndtr, ndtri

from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.expressions.operations import OPERATIONS, Operation
from plainbayes.numerics import Array
from plainbayes.numerics.special import LOG_2PI
from plainbayes.numerics.tolerances import HUGE

# Far out, one tail is wider than the middle by this share, and the other narrower.
_SLOPE = 0.75


def _length(x: Array, square: float) -> Array:
    """√(x² + square), which does not overflow, and is several times quicker than `hypot`."""
    return np.maximum(np.sqrt(np.minimum(x * x, HUGE) + square), abs(x))


def _bent(z: Array, bend: Array) -> Array:
    """z + 0.375 · bend · z² near 0, and straight beyond 1 / bend."""
    return z + _SLOPE * bend * z * z / (1 + _length(bend * z, 1))


def _moments(bends: Array) -> tuple[Array, Array, Array]:
    z, weights = hermegauss(100)
    y, weights = _bent(z, bends[:, None]), weights / weights.sum()
    mean = y @ weights
    sd = np.sqrt((y - mean[:, None]) ** 2 @ weights)
    return mean, sd, (y - mean[:, None]) ** 3 @ weights / sd**3


_BENDS = np.linspace(-1, 1, 1001)
_MEANS, _SDS, _SKEWS = _moments(_BENDS)


def _shape(skewness: Array) -> tuple[Array, Array, Array]:
    """The bend that gives this skewness, and the mean and sd of the Normal so bent."""
    bend, mean, sd = (np.interp(skewness, _SKEWS, x) for x in (_BENDS, _MEANS, _SDS))
    return bend, mean, sd


def standardised(z: Array, skewness: Array) -> Array:
    """What a standard Normal's value becomes, with mean 0, sd 1 and this skewness."""
    bend, mean, sd = _shape(skewness)
    return np.where(np.isinf(z), z, (_bent(z, bend) - mean) / sd)


OPERATIONS[standardised] = Operation()


class Skewed(Continuous):
    """A sinh-arcsinh distribution (Jones and Pewsey, 2009), given its first three moments.

    For a small skewness it is the Cornish-Fisher expansion, but it is a distribution for any. A
    skewness beyond about ±1.1 is taken as that.
    """

    loc: Parameter = real()
    scale: Parameter = positive()
    skewness: Parameter = real()

    @cached_property
    def _bending(self) -> tuple[Array, Array, Array]:
        """The bend, and the origin and unit of what is bent."""
        bend, mean, sd = _shape(self.skewness)
        return bend, self.loc - self.scale * mean / sd, self.scale / sd

    def _score(self, x: Array) -> Array:
        bend, origin, unit = self._bending
        y, rest = (x - origin) / unit, 1 - _SLOPE**2
        w = bend * y + _SLOPE
        root = _SLOPE * _length(w, rest)
        # Two forms of one root, each where it does not cancel.
        z = np.where(w > 0, y * ((w + _SLOPE) / (w + root)), (w - root) / (rest * bend))
        return np.where(np.isinf(y), y, z)

    def log_density(self, x: Array) -> Array:
        (bend, _, unit), z = self._bending, self._score(x)
        slope = unit * (1 + _SLOPE * bend * z / _length(bend * z, 1))
        return np.fmax(-(z * z + LOG_2PI) / 2 - np.log(slope), -np.inf)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return ndtr(-self._score(x) if upper else self._score(x))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_ndtr(-self._score(x) if upper else self._score(x))

    def raw_quantile(self, q: Array) -> Array:
        return self.loc + self.scale * standardised(ndtri(q), self.skewness)

    def raw_mean(self) -> Array:
        return self.loc

    def raw_var(self) -> Array:
        return self.scale**2
