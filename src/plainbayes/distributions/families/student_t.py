import numpy as np
from scipy.special import stdtr, stdtrit

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.parameterised import Parameter
from plainbayes.distributions.parametric.constraints import positive, real
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.parametric.notation import root
from plainbayes.distributions.protocol import Bulk
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.incomplete_functions import FAR, log_beta_tail
from plainbayes.numerics.special import log1p_square, log_beta, repair


class StudentT(Continuous):
    """Student's t, which has heavy tails: density ∝ (1 + z²/df)^(−(df+1)/2), z = (x − loc) / scale.

    Examples
    --------
    >>> StudentT(4, 0, 1).var()
    2.0
    """

    df: Parameter = positive()
    loc: Parameter = real(default=0.0)
    scale: Parameter = positive(default=1.0)

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.df)

    def log_density(self, x: Array) -> Array:
        width = self.scale * np.sqrt(self.df)
        log_total = np.log(width) + log_beta(self.df / 2, 0.5)
        return -(self.df + 1) / 2 * log1p_square((x - self.loc) / width) - log_total

    def density_formula(self, x: Formula) -> Formula:
        df, loc, scale = self.parameter_formulas()
        kernel = (1 + ((x - loc) / scale) ** 2 / df) ** -((df + 1) / 2)
        return kernel / (scale * root(df) * call("B", df / 2, 0.5))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        z = (self.loc - x if upper else x - self.loc) / self.scale
        return repair(
            stdtr(self.df, z), z < -1e100, lambda df, z: np.exp(_far_tail(df, z)), self.df, z
        )

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        logs = super().raw_log_tail(x, upper)
        return repair(logs, logs < FAR, _far_tail, self.df, (x - self.loc) / self.scale)

    def raw_quantile(self, q: Array) -> Array:
        return searches.checked_quantile(self, q, self.loc + self.scale * stdtrit(self.df, q))

    def raw_mean(self) -> Array:
        return np.where(self.df > 1, self.loc, np.nan)

    def raw_var(self) -> Array:
        return np.where(self.df > 1, self.scale**2 * self.df / np.maximum(self.df - 2, 0), np.nan)

    def raw_mode(self) -> Array:
        return self.loc

    def bulk(self) -> Bulk:
        return self.loc, self.scale

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, shape)


def _far_tail(df: Array, z: Array) -> Array:
    """log P(T > |z|), from whichever form of the incomplete beta function keeps its digits."""
    ratio = z * z / df
    near = log_beta_tail(0.5, df / 2, ratio / (1 + ratio), upper=True)
    far = log_beta_tail(df / 2, 0.5, 1 / (1 + ratio), upper=False)
    limit = -df * np.log(abs(z) / np.sqrt(df)) - np.log(df / 2) - log_beta(df / 2, 0.5)
    return np.select([ratio < 1, ratio < 1e30], [near, far], limit) - np.log(2)
