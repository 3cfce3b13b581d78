"""The density of a nearly Normal quantity, as a Gram-Charlier series from Gauss-Hermite rules.

Such rules have too few nodes for a Fourier series, but they give high moments very well.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial.hermite_e import hermeval, hermevander
from scipy.special import factorial

from plainbayes.distributions import Distribution
from plainbayes.distributions.numerical.gridded import Gridded, Scale
from plainbayes.expressions import Expression
from plainbayes.inference.cores.core import Core
from plainbayes.inference.routes import Approximation
from plainbayes.inference.traits import is_rough
from plainbayes.numerics import Array
from plainbayes.numerics.characteristic_function import STEP
from plainbayes.numerics.cubature_kinds import HERMITE, QuadratureRule
from plainbayes.numerics.transforms import stretch, to_line

_DEGREE, _NEXT_TERMS = 30, 4
_NORMS = np.sqrt(factorial(np.arange(_DEGREE + 1)))
# The most by which a unit of each coefficient moves a quantile within 2.5 sds, in sds.
_SWAYS = np.append(0, np.abs(hermevander(np.linspace(-2.5, 2.5, 51), _DEGREE - 1)).max(0)) / _NORMS
_FINENESS, _FARTHEST = 2, 40.0
_T = STEP / _FINENESS * np.arange(-1024, 1024)


def by_hermite_series(core: Core, quantity: Expression) -> Approximation[Distribution] | None:
    """The series ends where its next terms, and its change from the rule before, are least."""
    if core.rule.method != HERMITE or is_rough(quantity):
        return None
    limits = core.range_of(quantity)

    def on_line(rule: QuadratureRule) -> Array:
        return to_line(core.values_at(quantity, rule.points), *limits)[0]

    w, shares = on_line(core.rule), core.rule.shares
    centre = w @ shares
    sd = np.sqrt((w - centre) ** 2 @ shares)
    lean = ((w - centre) / sd) ** 3 @ shares / 3

    def unskewed(z: Array) -> Array:
        """The inverse Cornish-Fisher expansion, after which the series ends far sooner."""
        return z * (1 - lean * z / 2 + (lean * z) ** 2 / 3) + lean / 2

    def coefficients(rule: QuadratureRule) -> Array:
        return rule.shares @ hermevander(unskewed((on_line(rule) - centre) / sd), _DEGREE) / _NORMS

    earlier, best, least = coefficients(core.integral.rule_before(core.rule)), None, np.inf
    for rule in core.finer_rules():
        if rule.method != HERMITE:
            break
        found = coefficients(rule)
        beyond = np.convolve(np.abs(found) * _SWAYS, np.ones(_NEXT_TERMS), "valid")[1:]
        errors = (np.abs(found - earlier) * _SWAYS).cumsum()[: len(beyond)] + 2 * beyond
        degree = int(errors.argmin())
        gain = least / errors[degree]
        if gain > 1:
            best, least = (found / _NORMS)[: degree + 1], errors[degree]
        if least <= core.good_enough or not gain > 3:
            break
        earlier = found
    if best is None:
        return None
    z, log_slopes = stretch(_T)
    # Further out there is no mass, and the series would overflow.
    t = unskewed(z).clip(-_FARTHEST, _FARTHEST)
    heights = hermeval(t, best) * np.exp(log_slopes - t * t / 2) * (1 - lean * z + (lean * z) ** 2)
    density = Gridded(Scale(*limits, centre, sd), STEP / _FINENESS, np.maximum(heights, 0))
    return Approximation(density, max(least, core.error))
