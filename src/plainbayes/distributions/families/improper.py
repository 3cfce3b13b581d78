"""The limits of the conjugate priors as a parameter goes to 0, such as Haldane's Beta(0, 0).

Their totals are infinite. They are classes of their own so that nothing takes one for the proper
family, but they print as the call that made them.
"""

import numpy as np
from scipy.special import xlog1py, xlogy

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import Argument, non_negative
from plainbayes.distributions.parametric.family import Continuous, Positive
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array
from plainbayes.numerics.special import within


def is_any(value: Argument | None, number: float) -> bool:
    """Whether the value is known to be this number, or holds it. It need not have been checked."""
    if isinstance(value, int | float):
        return value == number
    try:
        return not has_unknowns(value) and bool((as_floats(value, "") == number).any())
    except PlainBayesError:  # the constructor will say what is wrong with it
        return False


def is_limit(first: Argument | None, second: Argument | None) -> bool:
    """Whether both parameters are given and known, and one of them is 0."""
    if first is None or second is None:
        return False
    return (is_any(first, 0) or is_any(second, 0)) and not has_unknowns([first, second])


class Improper(Continuous):
    """A prior that is known only up to a constant."""

    is_proper = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__name__ = cls.__name__.removeprefix("Improper")

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        raise ImproperError(
            f"{self!r} is improper, so it cannot be cut. Use LogUniform(lower, upper) or positive "
            "parameters, or give the bounds as events, as in m.given(m.x > 0.1, ...)."
        )


class ImproperBeta(Improper):
    alpha: Parameter = non_negative()
    beta: Parameter = non_negative()

    def support(self) -> Interval:
        return 0.0, 1.0

    def log_density(self, x: Array) -> Array:
        return within((x >= 0) & (x <= 1), xlogy(self.alpha - 1, x) + xlog1py(self.beta - 1, -x))

    def density_formula(self, x: Formula) -> Formula:
        alpha, beta = self.parameter_formulas()
        return x ** (alpha - 1) * (1 - x) ** (beta - 1)


class ImproperGamma(Improper, Positive):
    alpha: Parameter = non_negative(alias="shape")
    rate: Parameter = non_negative()
    _named = ("rate",)

    def log_density(self, x: Array) -> Array:
        return within((x >= 0) & (x < np.inf), xlogy(self.alpha - 1, x) - self.rate * x)

    def density_formula(self, x: Formula) -> Formula:
        alpha, rate = self.parameter_formulas()
        return x ** (alpha - 1) * (1 if rate.text == "0" else call("exp", -(rate * x)))


class ImproperInverseGamma(Improper, Positive):
    alpha: Parameter = non_negative(alias="shape")
    scale: Parameter = non_negative()

    def log_density(self, x: Array) -> Array:
        return within(x > 0, -(self.alpha + 1) * np.log(x) - self.scale / x)

    def density_formula(self, x: Formula) -> Formula:
        alpha, scale = self.parameter_formulas()
        return x ** -(alpha + 1) * (1 if scale.text == "0" else call("exp", -(scale / x)))
