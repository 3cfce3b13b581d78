"""The test of a tail or a pole: how fast its mass falls, as a power of the distance.

A pole is a tail in the log of the distance from it, so one test serves both.
"""

from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import LEAST_DECAY


class Decay(NamedTuple):
    """The tail index: the mass per e-fold of distance falls as exp(−rate · e-folds).

    `drift` is how much the rate grew over the last step. It is 0 for a power law, so it is the
    error of taking the tail to be one.
    """

    rate: Array
    drift: Array

    def is_level(self, least: float = LEAST_DECAY) -> Array:
        """Whether the mass fell in neither step, so that the total is infinite if it goes on so."""
        return np.maximum(self.rate, self.rate - self.drift) <= least


def tail_decay(folds: Array, logs: Array) -> Decay:
    """The decay, from the log mass per e-fold at three log distances, going out along a last axis.

    The caller silences NumPy's warnings.
    """
    rates = -np.diff(logs) / abs(np.diff(folds))
    return Decay(rates[..., 1], rates[..., 1] - rates[..., 0])
