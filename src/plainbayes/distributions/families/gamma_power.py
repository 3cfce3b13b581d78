"""The powers of a Gamma, which include the InverseGamma and the posterior of a Normal's sd."""

import numpy as np
from scipy.special import gammainccinv, gammaincinv, polygamma

from plainbayes.display.formulas import Formula, as_formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.exponential import Exponential
from plainbayes.distributions.families.gamma import Gamma
from plainbayes.distributions.families.inverse_gamma import InverseGamma
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import Argument, positive, real
from plainbayes.distributions.parametric.family import Positive
from plainbayes.distributions.parametric.notation import root
from plainbayes.distributions.protocol import Bulk
from plainbayes.expressions import as_expression
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import gamma_tail, log_gamma_tail
from plainbayes.numerics.special import log_poisson, log_rising, within

# Gauss-Legendre's rule on [0, 1].
_NODES, _WEIGHTS = (np.array(np.polynomial.legendre.leggauss(8)) + np.c_[[1, 0]]) / 2


class GammaPower(Positive):
    """The x for which x^power is Gamma(α, rate): Stacy's generalised gamma distribution.

    Its density is ∝ x^(α·power − 1) · exp(−rate · x^power). All of a batch share one power.

    Examples
    --------
    >>> GammaPower(3, 4, -2).mode() == (8 / 7) ** 0.5
    True
    """

    alpha: Parameter = positive(alias="shape")
    rate: Parameter = positive()
    power: Parameter = real()

    @property
    def exponent(self) -> float:
        """The power, as one number."""
        return as_expression(self.power).range[0]

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.alpha * -self.exponent) if self.exponent < 0 else np.inf

    def formula(self) -> Formula:
        size = abs(self.exponent)
        inner = gamma_power(self.alpha, self.rate, np.sign(self.exponent)).formula()
        return root(inner) if size == 2 else inner ** (1 / as_formula(size))

    def density_formula(self, x: Formula) -> Formula:
        alpha, rate, power = self.parameter_formulas()
        kernel = x ** (alpha * power - 1) * call("exp", -(rate * x**power))
        return abs(self.exponent) * rate**alpha * kernel / call("Γ", alpha)

    def _events(self, x: Array) -> Array:
        return self.rate * x**self.power

    def log_density(self, x: Array) -> Array:
        events, order = self._events(x), self.alpha * self.power
        logs = log_poisson(self.alpha, events) + np.log(abs(order) / x)
        return within((x > 0) & (events < np.inf), logs)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return gamma_tail(self.alpha, self._events(x), upper == (self.exponent > 0))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return log_gamma_tail(self.alpha, self._events(x), upper == (self.exponent > 0))

    def raw_quantile(self, q: Array) -> Array:
        events = (gammaincinv if self.exponent > 0 else gammainccinv)(self.alpha, q)
        return searches.checked_quantile(self, q, (events / self.rate) ** (1 / self.power))

    def raw_mean(self) -> Array:
        step = 1 / self.power
        ratio = np.sign(step) * log_rising(self.alpha + np.minimum(step, 0), abs(step))
        return np.where(self.alpha + step > 0, np.exp(ratio - step * np.log(self.rate)), np.inf)

    def raw_var(self) -> Array:
        return self.raw_std() ** 2

    def raw_std(self) -> Array:
        step = abs(1 / self.exponent)
        start = self.alpha + 2 * min(1 / self.exponent, 0)
        # log(E[x²] / E[x]²) is a second difference of log Γ. Where its terms would cancel, it is
        # found as the integral of the second derivative under a triangle.
        direct = log_rising(start + step, step) - log_rising(start, step)
        middle = np.asarray(start + step)[..., None]
        curvature = polygamma(1, middle + step * _NODES) + polygamma(1, middle - step * _NODES)
        logs = np.where(start > 4 * step, step**2 * curvature @ ((1 - _NODES) * _WEIGHTS), direct)
        return np.where(start > 0, self.raw_mean() * np.sqrt(np.expm1(logs)), np.inf)

    def raw_mode(self) -> Array:
        return (np.maximum(self.alpha - 1 / self.power, 0) / self.rate) ** (1 / self.power)

    def bulk(self) -> Bulk:
        centre = (self.alpha / self.rate) ** (1 / self.power)
        return centre, centre / (abs(self.power) * np.sqrt(self.alpha))

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return (rng.gamma(self.alpha, 1.0, shape) / self.rate) ** (1 / self.power)


def gamma_power(shape: Argument, rate: Argument, power: float) -> Positive:
    """The x for which x^power is Gamma(shape, rate), by its usual name. Nothing is checked."""
    if abs(power) == 1:
        return (Gamma if power > 0 else InverseGamma).unchecked(shape, rate)
    return GammaPower.unchecked(shape, rate, float(power))


def as_gamma_power(d: Distribution | None) -> tuple[Numbers, Numbers, float] | None:
    """Undo `gamma_power`: the shape, the rate and the power, if it is of that family."""
    if isinstance(d, Gamma | GammaPower):
        return d.alpha, d.rate, d.exponent if isinstance(d, GammaPower) else 1.0
    if isinstance(d, InverseGamma):
        return d.alpha, d.scale, -1.0
    return (1.0, d.rate, 1.0) if isinstance(d, Exponential) else None
