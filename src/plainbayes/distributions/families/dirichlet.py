import numpy as np
from scipy.special import softmax

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.accuracy import keeps_errors
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import (
    SUM_TOLERANCE,
    positive,
    vector,
)
from plainbayes.distributions.parametric.multivariate import Multivariate, sum_of_others
from plainbayes.distributions.parametric.notation import product
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask, log_gamma_density, within


class Dirichlet(Multivariate):
    """Shares that sum to 1, with density ∝ ∏ x[i]^(alphas[i] − 1).

    Examples
    --------
    >>> Dirichlet([4, 3, 2])[0]
    Beta(4, 5)
    """

    alphas: Parameter = vector(positive())
    _relation = "it needs at least two shares"

    def _related(self) -> Mask:
        return self.alphas.shape[-1] > 1

    def support(self) -> Interval:
        return 0.0, 1.0

    @keeps_errors
    def marginals(self) -> Beta:
        return Beta.unchecked(self.alphas, sum_of_others(self.alphas))

    def log_density(self, x: Array) -> Array:
        # Independent Gammas given their sum, in a form that stays accurate for huge alphas.
        strength = self.alphas.sum(-1)
        parts = log_gamma_density(self.alphas, strength[..., None] * x).sum(-1)
        logs = parts - log_gamma_density(strength, strength) + (x.shape[-1] - 1) * np.log(strength)
        # In a corner where a pole meets a zero, the zero wins.
        logs = np.fmax(logs, -np.inf)
        return within((x >= 0).all(-1) & (abs(x.sum(-1) - 1) <= SUM_TOLERANCE), logs)

    def density_formula(self, x: Formula) -> Formula:
        (alphas,) = self.parameter_formulas()
        return product(x ** (alphas - 1)) / call("B", alphas)

    def raw_mode(self) -> Array:
        excess = np.maximum(self.alphas - 1, 0)
        corner = np.arange(excess.shape[-1]) == self.alphas.argmax(-1, keepdims=True)
        flat = (self.alphas == 1).all(-1, keepdims=True)
        weights = np.where(excess.any(-1, keepdims=True), excess, corner | flat)
        return weights / weights.sum(-1, keepdims=True)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        # Gamma(α) is Gamma(α + 1) · U^(1/α), whose log does not underflow for a small α.
        shape += self.event_shape
        logs = np.log(rng.gamma(self.alphas + 1, 1.0, shape))
        return softmax(logs - rng.standard_exponential(shape) / self.alphas, axis=-1)
