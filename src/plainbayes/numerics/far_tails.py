"""The tail of a density beyond where its mass is negligible, kept in logs.

With t the log of the distance from the centre, or from a bounded end, let g(t) be the log of the
mass per unit of t. Whether the tail is a power, an exponential or a Normal's, asinh(g) is nearly a
straight line, so a few panels of doubling length hold it to the end of the floats. The caller
silences NumPy's warnings.
"""

import numpy as np
from numpy.polynomial.laguerre import laggauss

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.interpolation import polynomial
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.panels import NODES, ORDER, resolution
from plainbayes.numerics.tolerances import HUGE

# A light tail is far past underflow after the first stage.
_STAGES = np.array([0, 0.25, 0.6, 1.2, 2.2, 4, 8]), 2.0 ** np.arange(3, 11)
_LOWEST_FOLLOWED, _NO_MASS = -1e3, -700.0
_RESOLVED, _STEP, _DISTANT = 1e-8, 1e-4, 8.0
_ROOTS, _WEIGHTS = laggauss(12)
# A function need not be defined, or accurate, where there is next to no probability.
_FAILURES = ArithmeticError, LookupError, ValueError


class FarTail:
    """log f from `start` to the `edge` of the support, on the side away from `centre`.

    Attributes
    ----------
    floor
        The probability below which the tail is not smooth enough to have been resolved, or 0.
    """

    def __init__(self, log_f: ArrayFunction, centre: float, start: float, edge: float) -> None:
        self.start, self.edge, self.is_upper = start, edge, edge > start
        is_distant = abs(edge - start) > _DISTANT * abs(start - centre)
        self._anchor, self._way = (centre, 1) if is_distant else (edge, -1)
        self._arm = start - self._anchor
        # Closer to an edge than this, floats are too sparse to follow it.
        reach = min(abs(edge - centre) / 2, HUGE) if is_distant else max(1e-6 * abs(edge), 1e-290)
        last = max(self._way * (np.log(reach) - np.log(abs(self._arm))), _STAGES[0][1])
        self._cuts, self._heights = np.zeros(1), np.empty((0, ORDER))
        is_cut_short = is_distant
        for stage in _STAGES:
            cuts = np.unique(np.minimum(stage, last))
            t = cuts[:-1, None] + np.diff(cuts)[:, None] * NODES
            x = self._anchor + self._arm * np.exp(self._way * t.ravel())
            try:
                g = log_f(x).reshape(t.shape) + self._log_stretch(t)
            except _FAILURES:
                if stage is _STAGES[0]:
                    raise
                is_cut_short = True
                break
            # A node may happen to hit a pole.
            g = np.where(g == np.inf, np.median(g, axis=1, keepdims=True), g)
            self._cuts = np.append(self._cuts, cuts[1:])
            self._heights = np.vstack([self._heights, np.fmax(np.arcsinh(g), _NO_MASS)])
            if cuts[-1] == last or not g[-1, -1] > _LOWEST_FOLLOWED:
                break
        self._is_smooth = resolution(self._heights)[0] < _RESOLVED
        unknown = self._heights[~np.logical_and.accumulate(self._is_smooth)].ravel()
        if not unknown.size and is_cut_short and self._heights[-1, -1] > _NO_MASS:
            unknown = self._heights[-1, -1:]
        self.floor = max(float(np.exp(np.sinh(unknown.max()))), 1e-320) if unknown.size else 0.0

    def holds(self, x: Array) -> Array:
        """Whether each point is in this tail."""
        return (x > min(self.start, self.edge)) & (x < max(self.start, self.edge))

    def log_value(self, x: Array) -> Array:
        """log f at points in the tail."""
        t = self._t(x)
        return self._g(t) - self._log_stretch(t)

    def log_mass(self, x: Array) -> Array:
        """The log of the integral from each point to the edge, by Gauss-Laguerre."""
        t = self._t(x)
        g = self._g(t)
        slope = np.fmax((g - self._g(t + _STEP)) / _STEP, 1e-3)[..., None]
        # Where rounding swamps the differences of g, it also dwarfs what they would add.
        terms = self._g(t[..., None] + _ROOTS / slope) + _ROOTS + np.log(_WEIGHTS / slope)
        return log_sum(terms, axis=-1)

    def _t(self, x: Array) -> Array:
        return self._way * (np.log(abs(x - self._anchor)) - np.log(abs(self._arm)))

    def _log_stretch(self, t: Array) -> Array:
        """log |dx/dt|."""
        return np.log(abs(self._arm)) + self._way * t

    def _g(self, t: Array) -> Array:
        flat, cuts, heights = np.ravel(t), self._cuts, self._heights
        panel = (cuts.searchsorted(flat) - 1).clip(0, len(heights) - 1)
        fractions = (flat - cuts[panel]) / np.diff(cuts)[panel]
        found = polynomial(heights[panel], fractions.clip(0, 1))
        if not self._is_smooth[panel].all():
            nodes = cuts[:-1, None] + np.diff(cuts)[:, None] * NODES
            joined = np.interp(flat, nodes.ravel(), heights.ravel())
            found = np.where(self._is_smooth[panel], found, joined)
        g = np.sinh(found)
        if (fractions > 1).any():
            ends, steps = heights[-1, [-3, -1]], np.fmax(fractions - 1, 0) / (1 - NODES[-3])
            # At an edge a density goes on as a power, and else its log does.
            if self._way < 0:
                g = g + steps * min(np.diff(np.sinh(ends))[0], 0)
            else:
                g = np.sinh(found + steps * min(np.diff(ends)[0], 0))
        return np.where(found > _NO_MASS + 1, g, -np.inf).reshape(np.shape(t))


def far_tail(log_f: ArrayFunction, centre: float, start: float, edge: float) -> FarTail | None:
    """The tail, or None if `log_f` fails near its start."""
    try:
        return FarTail(log_f, centre, start, edge)
    except _FAILURES:
        return None
