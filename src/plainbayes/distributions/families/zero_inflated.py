from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions.accuracy import worst
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap, Places
from plainbayes.distributions.parametric.constraints import Argument, probability
from plainbayes.distributions.protocol import Bulk
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.log_arrays import log_complement_of, log_of
from plainbayes.numerics.special import Mask


class ZeroInflated(Distribution):
    """0 with chance `p`, and else a draw from `dist`, which may be 0 too.

    Examples
    --------
    >>> from plainbayes import Poisson
    >>> ZeroInflated(Poisson(4), 0.25).mean()
    3.0
    """

    def __init__(self, dist: Distribution, p: Argument) -> None:
        is_plain = isinstance(dist, Distribution) and dist.is_proper and not dist.event_shape
        if not is_plain or dist.has_atoms or dist.is_discrete != dist.is_integer_valued:
            raise PlainBayesError(
                "ZeroInflated takes a proper distribution of counts or of amounts, such as "
                f"pb.Poisson(3), and not {dist!r}."
            )
        self._set(dist, probability().accept(p, "ZeroInflated's p"))
        if dist.shape and self.p.shape not in ((), (1,), dist.shape[-1:], dist.shape):
            raise PlainBayesError(
                f"ZeroInflated's p has shape {self.p.shape}, but its distribution has shape "
                f"{dist.shape}. Give one chance, or one for each."
            )
        self.order = require_one_order(dist, p) or None
        if not dist.is_exact:
            self.adopt_errors(worst([dist]))

    def _set(self, dist: Distribution, p: Any) -> Self:
        self.dist, self.is_discrete, self.has_atoms = dist, dist.is_discrete, not dist.is_discrete
        self.p: Parameter = p
        return self

    def map_parameters(self, fn: ParameterMap) -> Self:
        return object.__new__(type(self))._set(self.dist.map_parameters(fn), fn(self.p, 0))

    def valid(self) -> Mask:
        return self.dist.valid() & probability().holds(self.p)

    @property
    def finite_moments(self) -> Numbers:
        return self.dist.finite_moments

    def support(self) -> Interval:
        lower, upper = self.dist.support()
        return self.plain_support(np.minimum(lower, 0), np.maximum(upper, 0))

    def kinks(self) -> Places:
        return (0.0, *self.dist.support(), *self.dist.kinks()) if self.has_atoms else ()

    def landmarks(self) -> Array:
        return np.append(self.dist.landmarks(), [0, *np.ravel(self.dist.bulk()[0])])

    def bulk(self) -> Bulk:
        centre, width = self.dist.bulk()
        return (1 - self.p) * centre, np.hypot(width, np.sqrt(self.p * (1 - self.p)) * centre)

    def formula(self) -> Formula:
        return call("ZeroInflated", self.dist, plain(self.p))

    def _mixed(self, has_zero: Mask, logs: Array) -> Array:
        return np.logaddexp(
            np.where(has_zero, log_of(self.p), -np.inf), log_complement_of(self.p) + logs
        )

    def log_density(self, x: Array) -> Array:
        return self._mixed((x == 0) & self.is_discrete, self.dist.log_density(x))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        logs = self.dist.raw_logsf(x) if upper else self.dist.raw_logcdf(x)
        return np.minimum(self._mixed((x < 0) == upper, logs), 0)

    def raw_mean(self) -> Numbers:
        return (1 - self.p) * self.dist.raw_mean()

    def raw_var(self) -> Numbers:
        return (1 - self.p) * (self.dist.raw_var() + self.p * self.dist.raw_mean() ** 2)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return np.where(rng.random(shape) < self.p, 0, self.dist.raw_sample(shape, rng))
