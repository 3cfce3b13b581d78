"""SciPy's distributions, with our interface."""

from functools import cached_property
from typing import Any

import numpy as np

from plainbayes.display.formulas import Formula, call, words
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.families.power_law import PowerLaw
from plainbayes.distributions.parameterised import Interval
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import within

# What the newer generation of SciPy's distributions calls the older one's methods.
_RENAMED = {"sf": "ccdf", "logsf": "logccdf", "ppf": "icdf", "var": "variance"}
_FAR = np.array([1e30, 1e60, 1e90])


def from_scipy(distribution: Any) -> Distribution:
    """Wrap one univariate distribution of `scipy.stats`, of either generation.

    It is as accurate as SciPy is, and no closed-form rule applies to it, so prefer our own family
    where there is one.

    Examples
    --------
    >>> from scipy import stats
    >>> from_scipy(stats.logistic(3, 2)).median()
    3.0
    """
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):
        return Pmf(family.xk - family.xk[0] + distribution.support()[0], family.pk)
    try:
        edges = np.array(distribution.support(), dtype=float)
    except (AttributeError, TypeError):
        raise PlainBayesError(
            "from_scipy takes a univariate distribution with its parameters given, such as "
            f"scipy.stats.gumbel_r(0, 2), not {type(distribution).__name__}."
        ) from None
    if edges.shape != (2,):
        raise PlainBayesError("from_scipy takes one distribution, not a batch. Wrap each in turn.")
    if np.isnan(edges).any():
        raise PlainBayesError("SciPy says that this distribution's parameters are not valid.")
    if type(distribution).__name__ == "Normal":
        # SciPy's own comes back from a pickle as the standard normal.
        return Normal(distribution.mu, distribution.sigma)
    if getattr(family, "name", None) == "zipf" and edges[0] == 1:
        # SciPy's cdf adds the terms one by one, which never ends in so heavy a tail.
        return PowerLaw(distribution.args[0] if distribution.args else distribution.kwds["a"])
    if getattr(family, "name", None) == "vonmises":
        raise PlainBayesError("SciPy's vonmises repeats for ever. Use vonmises_line for one turn.")
    wrapped = FromScipy(distribution, *edges.tolist())
    if wrapped.is_discrete and distribution.median() % 1:
        raise PlainBayesError("A discrete distribution must have whole values. Use a Pmf instead.")
    return wrapped


class FromScipy(Distribution):
    """A distribution that passes its questions on to SciPy."""

    def __init__(self, source: Any, lower: float, upper: float) -> None:
        self.source = source
        kinds = type(getattr(source, "dist", source)).__mro__
        self.is_discrete = any("discrete" in kind.__name__.lower() for kind in kinds)
        self._edges = (lower, upper)

    def support(self) -> Interval:
        return self.plain_support(*self._edges)

    def log_density(self, x: Array) -> Array:
        if not self.is_discrete:
            return within(abs(x) < np.inf, self.source.logpdf(x))
        # SciPy knows only whole numbers, so a straight line joins their logs.
        whole, part = np.floor(x), x % 1
        logs = self.source.logpmf(whole)
        if np.any(part):
            logs = np.where(
                part > 0, (1 - part) * logs + part * self.source.logpmf(whole + 1), logs
            )
        return within(abs(x) < np.inf, logs)

    def formula(self) -> Formula:
        source = self.source
        if hasattr(source, "dist"):
            return call("from_scipy", call(source.dist.name, *source.args, **source.kwds))
        return call("from_scipy", words(getattr(source, "name", source)))

    @cached_property
    def finite_moments(self) -> Numbers:
        # SciPy does not say which moments exist, but the first two are the ones that matter.
        with np.errstate(all="ignore"):
            finite = [np.isfinite(self._ask(moment)) for moment in ("mean", "var")]
        return min(np.inf if all(finite) else 1.0 + finite[0], *self._tail_powers)

    @cached_property
    def _tail_powers(self) -> list[float]:
        """The power at which each tail falls, or inf if it is not a power law.

        For a moment that diverges, SciPy's formulas can give NaN, or any number at all.
        """
        powers = []
        for side, edge in zip((-1, 1), self._edges, strict=True):
            with np.errstate(all="ignore"):
                logs = self.log_density(side * _FAR) if np.isinf(edge) else np.nan * _FAR
                inner, outer = -np.diff(logs) / np.diff(np.log(_FAR)) - 1
                powers.append(round(outer, 3) if abs(inner - outer) < 1e-3 < outer else np.inf)
        return powers

    def _ask(self, method: str, *arguments: Array) -> Array:
        name = method if hasattr(self.source, method) else _RENAMED[method]
        return getattr(self.source, name)(*arguments)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        tail = self._ask("sf" if upper else "cdf", np.floor(x) if self.is_discrete else x)
        # Some of SciPy's formulas give NaN at infinity.
        return np.where(np.isinf(x), (x < 0) == upper, tail)

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        logs = self._ask("logsf" if upper else "logcdf", np.floor(x) if self.is_discrete else x)
        return np.where(np.isinf(x), np.where((x < 0) == upper, 0.0, -np.inf), logs)

    def raw_quantile(self, q: Array) -> Array:
        # SciPy's discrete quantile falls outside the support at 0, and past a step by rounding.
        return super().raw_quantile(q) if self.is_discrete else self._ask("ppf", q)

    def raw_mean(self) -> Numbers:
        if self.finite_moments > 1:
            return self._ask("mean")
        is_heavy = np.array(self._tail_powers) <= 1
        falls, rises = is_heavy if is_heavy.any() else np.isinf(self._edges)
        return np.nan if falls == rises else np.inf if rises else -np.inf

    def raw_var(self) -> Numbers:
        if self.finite_moments > 2:
            return self._ask("var")
        return np.nan if np.isnan(self.raw_mean()) else np.inf

    def bulk(self) -> Bulk:
        left, middle, right = self._ask("ppf", np.array([0.16, 0.5, 0.84]))
        return middle, (right - left) / 2
