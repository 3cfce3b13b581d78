"""The questions that every distribution answers."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plainbayes.distributions import searches, sensitivity
from plainbayes.distributions.accuracy import inherit_density
from plainbayes.distributions.arguments import (
    as_generator,
    as_levels,
    as_mass,
    as_points,
    as_size,
    plain,
)
from plainbayes.distributions.core import keeps_labels
from plainbayes.distributions.operators import IndependentDraws
from plainbayes.distributions.sensitivity import error_of
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import has_unknowns
from plainbayes.expressions.order import Order, require_one_order
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import Estimate
from plainbayes.numerics.logsums import log_tail
from plainbayes.numerics.special import unit_for

if TYPE_CHECKING:
    from plainbayes.distributions.tables.pmf import Pmf

# The relative error that integrals aim for.
TOLERANCE = 1e-10


class Distribution(IndependentDraws):
    """An immutable probability distribution, or a batch of them.

    A subclass gives `log_density`, `support`, `formula`, and `_tail` or `_log_tail`. The other
    hooks, at the end of this class, have general defaults. A hook gets checked float arrays, runs
    with NumPy's warnings off, and is never called while a parameter is unknown.
    """

    # Whether the density has at most one peak or valley between the ends of its support.
    _turns_once = False

    @property
    def _may_hide_mass(self) -> bool:
        """Whether an integral could miss part of the density, so its total is checked first."""
        return getattr(vars(self).get("base"), "_may_hide_mass", False)

    # Summaries

    def mean(self) -> Any:
        """The mean: infinite if it diverges, and nan if it is undefined."""
        return self._summarise("mean", self._mean)

    def var(self) -> Any:
        """The variance: infinite if it diverges, and nan if it is undefined."""
        return self._summarise("var", self._var)

    def std(self) -> Any:
        """The standard deviation."""
        return self._summarise("std", self._std)

    def median(self) -> Any:
        """The quantile at one half."""
        return self.quantile(0.5)

    def mode(self) -> Any:
        """The most probable value, or one of them if several tie."""
        return self._summarise("mode", self._mode, numeric=False)

    def expect(self, fn: Callable[[Array], Any]) -> Any:
        """The mean of `fn(x)`, where `fn` takes an array of values."""
        self._require("expect", numeric=False)
        return sensitivity.mean_with_error(self._expect(fn), self, fn)

    # Probabilities

    def logpdf(self, x: Any) -> Any:
        """The log of the density at `x`."""
        self._require_kind(is_discrete=False)
        return self._evaluate("logpdf", self.log_density, x, ordered=False)

    def pdf(self, x: Any) -> Any:
        """The density at `x`."""
        self._require_kind(is_discrete=False)
        return self._exponentiated("pdf", self.log_density, x)

    def logpmf(self, x: Any) -> Any:
        """The log of the probability of exactly `x`."""
        self._require_kind(is_discrete=True)
        return self._evaluate("logpmf", self._logpmf, x, ordered=False)

    def pmf(self, x: Any) -> Any:
        """The probability of exactly `x`."""
        self._require_kind(is_discrete=True)
        return self._exponentiated("pmf", self._logpmf, x)

    def cdf(self, x: Any) -> Any:
        """The probability of at most `x`."""
        return self._evaluate("cdf", self._cdf, x)

    def sf(self, x: Any) -> Any:
        """The probability of more than `x`."""
        return self._evaluate("sf", self._sf, x)

    def logcdf(self, x: Any) -> Any:
        """The log of `cdf`, accurate far into both tails."""
        return self._evaluate("logcdf", self._logcdf, x)

    def logsf(self, x: Any) -> Any:
        """The log of `sf`, accurate far into both tails."""
        return self._evaluate("logsf", self._logsf, x)

    def quantile(self, q: Any) -> Any:
        """The smallest value whose cdf reaches `q`."""
        return self._evaluate("quantile", lambda q: self._quantile(as_levels(q)), q)

    # Intervals

    def interval(self, mass: float = 0.9) -> tuple[Any, Any]:
        """The interval that holds `mass` and leaves equal tails."""
        # Rounding recovers the decimal that was typed: in floats, (1 − 0.9) / 2 is not 0.05.
        tail = round((1 - as_mass(mass)) / 2, 16)
        if self.has_unknowns or self.shape:
            return self.quantile(tail), self.quantile(1 - tail)
        lower, upper = self.quantile(np.array([tail, 1 - tail])).tolist()
        return lower, upper

    def hdi(self, mass: float = 0.9) -> tuple[Any, Any]:
        """The shortest interval that holds `mass`."""
        self._require("hdi")
        self._require_density()
        if self.shape:
            lower, upper = np.moveaxis(self._each_member(lambda one: one.hdi(mass)), -1, 0)
            return lower, upper
        with np.errstate(all="ignore"):
            lower, upper = self._hdi(as_mass(mass))
        return plain(lower), plain(upper)

    def hdr(self, mass: float = 0.9) -> list[Any]:
        """The most probable values that together hold `mass`, as intervals from left to right."""
        self._require("hdr")
        self._require_density()
        if self.shape:
            return [member.hdr(mass) for member in self]
        with np.errstate(all="ignore"):
            return [(plain(lower), plain(upper)) for lower, upper in self._hdr(as_mass(mass))]

    # New distributions, draws and pictures

    @keeps_labels
    def truncate(self, lower: Any = None, upper: Any = None) -> Distribution:
        """This distribution, given that its value is from `lower` to `upper`, both included."""
        from plainbayes.distributions.derived.truncated import as_bounds

        self._require_order("truncate")
        bounds = as_bounds(lower, upper)
        magnification = 1.0 if self._is_exact else sensitivity.narrowing_of_cut(self, *bounds)
        sensitivity.require_enough_mass(self, magnification)
        with np.errstate(all="ignore"):
            cut = inherit_density(self._truncate(*bounds), self, magnification=magnification)
        return cut._in_order(require_one_order(self, lower, upper))

    def reweight(self, fn: Callable[[Array], Any]) -> Distribution:
        """The distribution in proportion to this one times `fn(x)`."""
        result = self._reweight(fn)
        magnification = sensitivity.narrowing(result, self, fn)
        sensitivity.require_enough_mass(self, magnification)
        return inherit_density(result, self, magnification=magnification)

    def on_grid(self, points: Any) -> Pmf:
        """A table on `points`, in proportion to the density there."""
        from plainbayes.distributions.tables.conversion import on_grid

        return on_grid(self, points)

    def each(self, size: Any) -> Any:
        """A group of independent variables with this distribution: give a number or labels."""
        from plainbayes.distributions.symbolic import Group

        return Group(self, size)

    def sample(self, size: Any = None, rng: Any = None) -> Any:
        """Independent draws, of shape `size + shape + event_shape`; `rng` may be a seed."""
        self._require("sample", numeric=False)
        shape = as_size(size, self.shape + self.event_shape) + self.shape
        with np.errstate(all="ignore"):
            return plain(self._sample(shape, as_generator(rng)))

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the distribution, and return the axes."""
        from plainbayes.distributions import plotting

        return plotting.plot_distribution(self, ax, **options)

    # The steps that all questions share

    @np.errstate(all="ignore")
    def _summarise(self, question: str, hook: Callable[[], Any], numeric: bool = True) -> Any:
        if self.has_unknowns:
            return self._defer(question)
        if not self.is_proper or (numeric and self.labels is not None):
            self._require(question)
        answer = hook()
        if self.shape and np.ndim(answer) <= len(self.shape) + len(self.event_shape):
            answer = np.full(self.shape + self.event_shape, answer)
        return plain(answer)

    @np.errstate(all="ignore")
    def _evaluate(self, question: str, hook: Callable, x: Any, ordered: bool = True) -> Any:
        if self.has_unknowns or has_unknowns(x):
            return self._defer(question, x)
        if ordered:
            self._require(question)
        if self.order is not None:
            require_one_order(self, x)
        x = self._points(x, question)
        if getattr(x, "size", 1) == 0 and not self.event_shape:
            return np.empty(np.broadcast_shapes(x.shape, self.shape))
        answer = hook(x)
        if not self._is_exact and question != "quantile":
            sensitivity.require_known(self, question, x, answer)
        return plain(answer)

    def _exponentiated(self, question: str, hook: Callable, x: Any) -> Any:
        if self.has_unknowns or has_unknowns(x):
            return np.exp(getattr(self, "log" + question)(x))
        return self._evaluate(question, lambda x: np.exp(hook(x)), x, ordered=False)

    def _require_kind(self, is_discrete: bool) -> None:
        if self.is_discrete and not is_discrete:
            raise PlainBayesError(f"{self!r} is discrete, so it has no density. Use pmf or logpmf.")
        if is_discrete and not self.is_discrete:
            raise PlainBayesError(
                f"{self!r} is continuous, so no single value has a probability. Use pdf or cdf."
            )
        if not is_discrete:
            self._require_density()

    def _in_order(self, order: Order) -> Self:
        """The same, with the order of the rows that it was made from."""
        if not order:
            return self
        copy = self._copy()
        vars(copy)["order"] = order
        return copy

    def _defer(self, question: str, *arguments: Any) -> Any:
        from plainbayes.distributions.symbolic import Answer

        return Answer(self, question, arguments)

    # Hooks

    def _points(self, x: Any, question: str) -> Any:
        """The argument of a question, checked and converted."""
        return as_points(x, question, self.shape)

    def _logpmf(self, x: Array) -> Any:
        return np.where(x == np.floor(x), self.log_density(x), -np.inf)

    def _tail(self, x: Array, upper: bool) -> Any:
        """P(X > x) if `upper`, else P(X ≤ x)."""
        return np.exp(self._log_tail(x, upper))

    def _log_tail(self, x: Array, upper: bool) -> Any:
        tail, other = (self._sf, self._cdf) if upper else (self._cdf, self._sf)
        return log_tail(tail(x), lambda: other(x))

    def _cdf(self, x: Array) -> Any:
        return self._tail(x, upper=False)

    def _sf(self, x: Array) -> Any:
        return self._tail(x, upper=True)

    def _logcdf(self, x: Array) -> Any:
        return self._log_tail(x, upper=False)

    def _logsf(self, x: Array) -> Any:
        return self._log_tail(x, upper=True)

    def _quantile(self, q: Array) -> Any:
        return searches.quantile(self, q)

    def _expect(self, fn: Callable[[Array], Any]) -> Any:
        from plainbayes.distributions.numerical import expectations

        return expectations.expect(self, fn)

    def _reweight(self, fn: Callable[[Array], Any]) -> Distribution:
        from plainbayes.distributions.numerical import expectations

        return expectations.reweight(self, fn)

    def _mean(self) -> Any:
        return self._each_member(Distribution.mean) if self.shape else float(self._integrated_mean)

    def _var(self) -> Any:
        if self.shape:
            return self._each_member(Distribution.var)
        return np.square(self._integrated_std)

    @cached_property
    def _integrated_mean(self) -> Estimate:
        # Far from 0, an integral's relative error would be large beside the spread.
        centre, width = self._bulk()
        origin = centre if abs(centre) > 100 * width else 0.0
        shift = self._expect(lambda x: x - origin)
        return Estimate(origin + shift, error_of(shift))

    @cached_property
    def _integrated_std(self) -> Estimate:
        mean, unit = self._mean(), unit_for(self._bulk()[1])
        if not np.isfinite(mean):
            return Estimate(abs(mean), 0.0)
        var = self._expect(lambda x: ((x - mean) / unit) ** 2)
        return Estimate(unit * np.sqrt(var), unit * error_of(var) / (2 * np.sqrt(var) or 1.0))

    def _std(self) -> Any:
        return np.sqrt(self._var())

    def _mode(self) -> Any:
        self._require_density()
        if self.shape:
            return self._each_member(Distribution.mode)
        return self._stand_in._mode() if self._stand_in else searches.mode(self)

    def _hdi(self, mass: float) -> tuple[Any, Any]:
        if mass < 1 and self._stand_in:
            return self._stand_in._hdi(mass)
        return searches.shortest_interval(self, mass)

    def _hdr(self, mass: float) -> list[tuple[Any, Any]]:
        return self._stand_in._hdr(mass) if self._stand_in else searches.densest_region(self, mass)

    @property
    def _stand_in(self) -> Distribution | None:
        """The same distribution in a form that is easier to search, if there is one."""
        return None

    @property
    def _shallow(self) -> Distribution:
        """The same distribution with a higher floor, if that makes its far tails cheaper."""
        base = vars(self).get("base")
        if base is None or (shallow := base._shallow) is base:
            return self
        copy = self._copy()
        vars(copy)["base"] = shallow
        return copy

    @cached_property
    def _nesting(self) -> int:
        """How many sums and products, one inside another, its far tails come through."""
        return getattr(vars(self).get("base"), "_nesting", 0)

    def _may_have_left_out(self, x: Array) -> Any:
        """Where a probability of 0 may be only for want of a lower floor."""
        lower, upper = self.support()
        is_inside = (x > lower) & (x < upper)
        return is_inside & (x == np.floor(x)) if self._is_whole else is_inside

    def _bulk(self) -> tuple[Any, Any]:
        """A cheap, rough centre and width, from which searches start."""
        if np.all(self.finite_moments > 2):
            return self._mean(), self._std()
        return 0.0, 1.0

    def _landmarks(self) -> Any:
        """Places where a search should look for peaks, such as the centres of a mixture's parts."""
        return ()

    def _sketch(self) -> Distribution:
        """A distribution with roughly the same quantiles, and cheaper ones if there can be."""
        return self

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        """Draws of shape `shape + event_shape`, where `shape` ends with the batch's."""
        return self._quantile(rng.random(shape))

    def _truncate(self, lower: Any, upper: Any) -> Distribution:
        """The bounds are float arrays or expressions, and infinite where there is none."""
        from plainbayes.distributions.derived.truncated import cut

        return cut(self, lower, upper)
