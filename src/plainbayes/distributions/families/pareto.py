import numpy as np

from plainbayes.display.formulas import Formula
from plainbayes.distributions.arguments import everywhere, plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import narrowed
from plainbayes.distributions.parameterised import Interval, Parameter
from plainbayes.distributions.parametric.constraints import positive
from plainbayes.distributions.parametric.family import Continuous
from plainbayes.distributions.protocol import Bulk
from plainbayes.expressions import has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_complement
from plainbayes.numerics.special import within


class Pareto(Continuous):
    """A power law from `scale` upwards, with P(X > x) = (scale / x)^α.

    The first parameter is kept as `alpha`, because `shape` is the shape of a batch.

    Examples
    --------
    >>> Pareto(3, 10).mean()
    15.0
    """

    alpha: Parameter = positive(alias="shape")
    scale: Parameter = positive(default=1.0)

    @property
    def finite_moments(self) -> Numbers:
        return plain(self.alpha)

    def support(self) -> Interval:
        return plain(self.scale), np.inf

    def log_density(self, x: Array) -> Array:
        logs = np.log(self.alpha / self.scale) - (self.alpha + 1) * self._log_ratio(x)
        return within(x >= self.scale, logs)

    def density_formula(self, x: Formula) -> Formula:
        alpha, scale = self.parameter_formulas()
        return alpha * scale**alpha / x ** (alpha + 1)

    def _log_ratio(self, x: Array) -> Array:
        return np.log1p((x - self.scale) / self.scale)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        log_sf = -self.alpha * self._log_ratio(x)
        return log_sf if upper else log_complement(log_sf)

    def raw_quantile(self, q: Array) -> Array:
        return self.scale * np.exp(-np.log1p(-q) / self.alpha)

    def raw_mean(self) -> Array:
        return self.scale * self.alpha / np.maximum(self.alpha - 1, 0)

    def raw_var(self) -> Array:
        return self.raw_mean() ** 2 / (self.alpha * np.maximum(self.alpha - 2, 0))

    def raw_mode(self) -> Array:
        return self.scale

    def bulk(self) -> Bulk:
        return self.scale * (1 + 1 / self.alpha), self.scale / self.alpha

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        start, stop = narrowed(self, lower, upper)
        if not has_unknowns(stop) and everywhere(stop == np.inf):
            return Pareto(self.alpha, start)
        return super().raw_truncate(lower, upper)
