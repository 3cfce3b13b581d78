from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, as_formula
from plainbayes.distributions.arguments import as_floats, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.families.uniform import Uniform
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import Argument, bound
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask


class Flat(Continuous):
    """An improper prior, with the same weight on every value from `lower` to `upper`.

    With two finite bounds it is proper, and the call gives a `Uniform`.

    Examples
    --------
    >>> Flat(0).truncate(upper=5)
    Uniform(0, 5)
    """

    lower: Parameter = bound(default=-np.inf)
    upper: Parameter = bound(default=np.inf)
    _relation = "lower must be less than upper"
    is_proper = False

    def __new__(cls, lower: Argument = -np.inf, upper: Argument = np.inf) -> Any:
        finite = (
            has_unknowns(edge) or np.isfinite(as_floats(edge, "A bound")).all()
            for edge in (lower, upper)
        )
        return Uniform(lower, upper) if all(finite) else super().__new__(cls)

    def _related(self) -> Mask:
        return self.lower < self.upper

    def support(self) -> Interval:
        return plain(self.lower), plain(self.upper)

    def log_density(self, x: Array) -> Array:
        return np.where((x >= self.lower) & (x <= self.upper), 0.0, -np.inf)

    def density_formula(self, x: Formula) -> Formula:
        return as_formula(1)

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        return Flat(*narrowed(self, lower, upper))
