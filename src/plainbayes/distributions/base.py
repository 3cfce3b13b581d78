"""The questions that every distribution answers."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import searches, sensitivity
from plainbayes.distributions.accuracy import inherit_density
from plainbayes.distributions.arguments import (
    Seed,
    Size,
    as_generator,
    as_levels,
    as_mass,
    as_size,
    plain,
)
from plainbayes.distributions.functions import Function
from plainbayes.distributions.parameterised import Interval, Parameter, keeps_labels
from plainbayes.distributions.parametric.constraints import Argument, bound
from plainbayes.distributions.protocol import Primitives
from plainbayes.distributions.sensitivity import chance_with_error, error_of
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, has_unknowns
from plainbayes.expressions.order import Order, require_one_order
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import Estimate
from plainbayes.numerics.special import unit_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What arithmetic takes on either side.
Operand: TypeAlias = "Distribution | Argument"


class Operations:
    """The operations whose results or methods are subclasses of `Distribution`.

    They are declared here and bound in `operations.py`, so that no import runs from the base class
    to a subclass.
    """

    combine: Callable[[np.ufunc, Operand, Operand], Distribution]
    sum_of: Callable[[Distribution, int], Distribution]
    with_errors_of_terms: Callable[[Distribution, Distribution, int], Distribution]
    extreme_of: Callable[[Distribution, int, bool], Distribution]
    transform: Callable[[Distribution, Function], Distribution]
    truncate: Callable[[Distribution, Parameter, Parameter], Distribution]
    reweight: Callable[[Distribution, Function], Distribution]
    expect: Callable[[Distribution, Function], Numbers]
    prob_gt: Callable[[Operand, Operand], Numbers]
    prob_eq: Callable[[Distribution, object], Numbers]
    on_grid: Callable[[Distribution, ArrayLike], Distribution]
    group: Callable[[Distribution, int | Collection], object]
    ordered: Callable[[Distribution, int | Collection], object]
    defer: Callable[[Distribution, str, tuple], Expression]
    plot: Callable[..., Axes]


general = Operations()


def _applied(function: Callable, independently: Callable, *operands: Operand) -> Distribution:
    """What `independently` gives, unless an operand is from a posterior, which then has its say."""
    for operand in operands:
        if isinstance(operand, Distribution) and operand.origin is not None:
            return operand.origin.apply(function, independently, *operands)
    return independently(*operands)


def _operator(
    ufunc: np.ufunc, is_reflected: bool = False
) -> Callable[[Distribution, Operand], Distribution]:
    def method(self: Distribution, other: Operand) -> Distribution:
        operands = (other, self) if is_reflected else (self, other)
        return _applied(ufunc, partial(general.combine, ufunc), *operands)

    return method


class Distribution(Primitives):
    """An immutable probability distribution, or a batch of them.

    Operators treat distributions as independent draws: `a + a` is the sum of two. An answer is a
    number, an array for a batch, or an expression while a parameter is unknown. `protocol.py` says
    what a subclass must supply.
    """

    # Summaries

    def mean(self) -> Any:
        """The mean: infinite if it diverges, and nan if it is undefined."""
        return self._summarise("mean", self.raw_mean)

    def var(self) -> Any:
        """The variance: infinite if it diverges, and nan if it is undefined."""
        return self._summarise("var", self.raw_var)

    def std(self) -> Any:
        """The standard deviation."""
        return self._summarise("std", self.raw_std)

    def median(self) -> Any:
        """The quantile at one half."""
        return self.quantile(0.5)

    def mode(self) -> Any:
        """The most probable value, or one of them if several tie."""
        return self._summarise("mode", self.raw_mode, numeric=False)

    def expect(self, fn: Function) -> Any:
        """The mean of `fn(x)`, where `fn` takes an array of values."""
        self.require_proper("expect", numeric=False)
        return sensitivity.mean_with_error(self.raw_expect(fn), self, fn)

    # Probabilities

    def logpdf(self, x: Argument) -> Any:
        """The log of the density at `x`."""
        self.require_kind(is_discrete=False)
        return self.checked_answer("logpdf", self.log_density, x, ordered=False)

    def pdf(self, x: Argument) -> Any:
        """The density at `x`."""
        self.require_kind(is_discrete=False)
        return self._exponentiated("pdf", self.log_density, x)

    def logpmf(self, x: Argument) -> Any:
        """The log of the probability of exactly `x`."""
        self.require_kind(is_discrete=True)
        return self.checked_answer("logpmf", self.raw_logpmf, x, ordered=False)

    def pmf(self, x: Argument) -> Any:
        """The probability of exactly `x`."""
        self.require_kind(is_discrete=True)
        return self._exponentiated("pmf", self.raw_logpmf, x)

    def cdf(self, x: Argument) -> Any:
        """The probability of at most `x`."""
        return self.checked_answer("cdf", self.raw_cdf, x)

    def sf(self, x: Argument) -> Any:
        """The probability of more than `x`."""
        return self.checked_answer("sf", self.raw_sf, x)

    def logcdf(self, x: Argument) -> Any:
        """The log of `cdf`, accurate far into both tails."""
        return self.checked_answer("logcdf", self.raw_logcdf, x)

    def logsf(self, x: Argument) -> Any:
        """The log of `sf`, accurate far into both tails."""
        return self.checked_answer("logsf", self.raw_logsf, x)

    def quantile(self, q: Argument) -> Any:
        """The smallest value whose cdf reaches `q`."""
        return self.checked_answer("quantile", lambda q: self.raw_quantile(as_levels(q)), q)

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
        self.require_proper("hdi")
        self.require_density()
        if self.shape:
            lower, upper = np.moveaxis(self.map_members(lambda one: one.hdi(mass)), -1, 0)
            return lower, upper
        with np.errstate(all="ignore"):
            lower, upper = self.raw_hdi(as_mass(mass))
        return plain(lower), plain(upper)

    def hdr(self, mass: float = 0.9) -> list:
        """The most probable values that together hold `mass`, as intervals from left to right."""
        self.require_proper("hdr")
        self.require_density()
        if self.shape:
            return [member.hdr(mass) for member in self]
        with np.errstate(all="ignore"):
            return [(plain(lower), plain(upper)) for lower, upper in self.raw_hdr(as_mass(mass))]

    # New distributions, draws and pictures

    @keeps_labels
    def truncate(
        self, lower: Argument | None = None, upper: Argument | None = None
    ) -> Distribution:
        """This distribution, given that its value is from `lower` to `upper`, both included."""
        self.require_ordered("truncate")
        bounds = (
            bound().accept(-np.inf if lower is None else lower, "The lower bound"),
            bound().accept(np.inf if upper is None else upper, "The upper bound"),
        )
        magnification = 1.0 if self.is_exact else sensitivity.narrowing_of_cut(self, *bounds)
        sensitivity.require_enough_mass(self, magnification)
        with np.errstate(all="ignore"):
            cut = inherit_density(self.raw_truncate(*bounds), self, magnification=magnification)
        return cut.with_order(require_one_order(self, lower, upper))

    def reweight(self, fn: Function) -> Distribution:
        """The distribution in proportion to this one times `fn(x)`."""
        result = self.raw_reweight(fn)
        magnification = sensitivity.narrowing(result, self, fn)
        sensitivity.require_enough_mass(self, magnification)
        return inherit_density(result, self, magnification=magnification)

    def on_grid(self, points: ArrayLike) -> Any:
        """A `Pmf` on `points`, in proportion to the density there."""
        return general.on_grid(self, points)

    def each(self, size: int | Collection, ordered: bool = False) -> Any:
        """A group of independent variables with this distribution: give a number or labels.

        If they are `ordered`, they are such draws given that they rise.
        """
        return (general.ordered if ordered else general.group)(self, size)

    def sample(self, size: Size = None, rng: Seed = None) -> Any:
        """Independent draws, of shape `size + shape + event_shape`; `rng` may be a seed."""
        self.require_proper("sample", numeric=False)
        shape = as_size(size, self.shape + self.event_shape) + self.shape
        with np.errstate(all="ignore"):
            return plain(self.raw_sample(shape, as_generator(rng)))

    def plot(self, ax: Axes | None = None, **options: object) -> Axes:
        """Draw the distribution, and return the axes."""
        return general.plot(self, ax, **options)

    # Arithmetic on independent draws

    # NumPy and pandas then leave `array + distribution` to us.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    __add__, __radd__ = _operator(np.add), _operator(np.add, is_reflected=True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, is_reflected=True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, is_reflected=True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, is_reflected=True)

    def __neg__(self) -> Distribution:
        return self * -1

    @keeps_labels
    def sum_of(self, n: int) -> Distribution:
        """The distribution of the sum of `n` independent draws."""
        total = self.raw_sum_of(n)
        return total if self.is_exact else general.with_errors_of_terms(total, self, n)

    @keeps_labels
    def max_of(self, n: int) -> Distribution:
        """The distribution of the greatest of `n` independent draws."""
        return inherit_density(self.raw_extreme_of(n, greatest=True), self, magnification=n)

    @keeps_labels
    def min_of(self, n: int) -> Distribution:
        """The distribution of the least of `n` independent draws."""
        return inherit_density(self.raw_extreme_of(n, greatest=False), self, magnification=n)

    def map(self, fn: Function) -> Distribution:
        """The distribution of `fn(x)`."""
        if not isinstance(fn, np.ufunc):
            return inherit_density(self.raw_map(fn), self)
        return _applied(fn, lambda d: inherit_density(d.raw_map(fn), d), self)

    def prob_gt(self, other: Operand) -> Any:
        """The probability that a draw exceeds `other`, a number or an independent draw."""
        return chance_with_error(general.prob_gt(self, other), self, other)

    def prob_lt(self, other: Operand) -> Any:
        """The probability that a draw is below `other`, a number or an independent draw."""
        return chance_with_error(general.prob_gt(other, self), self, other)

    def prob_eq(self, other: object) -> Any:
        """The probability that a draw equals `other`, a number or an independent draw."""
        return chance_with_error(general.prob_eq(self, other), self, other)

    # The steps that all questions share

    @np.errstate(all="ignore")
    def _summarise(self, question: str, hook: Callable, numeric: bool = True) -> object:
        if self.has_unknowns:
            return general.defer(self, question, ())
        if not self.is_proper or (numeric and self.labels is not None):
            self.require_proper(question)
        answer = hook()
        if self.shape and np.ndim(answer) <= len(self.shape) + len(self.event_shape):
            answer = np.full(self.shape + self.event_shape, answer)
        return plain(answer)

    @np.errstate(all="ignore")
    def checked_answer(self, question: str, hook: Callable, x: Any, ordered: bool = True) -> Any:
        if self.has_unknowns or has_unknowns(x):
            return general.defer(self, question, (x,))
        if ordered:
            self.require_proper(question)
        if self.order is not None:
            require_one_order(self, x)
        x = self.checked_points(x, question)
        if getattr(x, "size", 1) == 0 and not self.event_shape:
            return np.empty(np.broadcast_shapes(x.shape, self.shape))
        answer = hook(x)
        if not self.is_exact and question != "quantile":
            sensitivity.require_known(self, question, x, answer)
        return plain(answer)

    def _exponentiated(self, question: str, hook: Callable, x: Argument) -> object:
        if self.has_unknowns or has_unknowns(x):
            return np.exp(getattr(self, "log" + question)(x))
        return self.checked_answer(question, lambda x: np.exp(hook(x)), x, ordered=False)

    def require_kind(self, is_discrete: bool) -> None:
        if self.is_discrete and not is_discrete:
            raise PlainBayesError(f"{self!r} is discrete, so it has no density. Use pmf or logpmf.")
        if is_discrete and not self.is_discrete:
            raise PlainBayesError(
                f"{self!r} is continuous, so no single value has a probability. Use pdf or cdf."
            )
        if not is_discrete:
            self.require_density()

    def with_order(self, order: Order) -> Self:
        """The same, with the order of the rows that it was made from."""
        if not order:
            return self
        copy = self.shallow_copy()
        vars(copy)["order"] = order
        return copy

    # The primitives that make a new distribution

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        """The bounds may be unknown, and are infinite where there is none."""
        return general.truncate(self, lower, upper)

    def raw_reweight(self, fn: Function) -> Distribution:
        return general.reweight(self, fn)

    def raw_map(self, fn: Function) -> Distribution:
        return general.transform(self, fn)

    def raw_sum_of(self, n: int) -> Distribution:
        return general.sum_of(self, n)

    def raw_extreme_of(self, n: int, greatest: bool) -> Distribution:
        return general.extreme_of(self, n, greatest)

    # The defaults that take a search or an integral

    def raw_quantile(self, q: Array) -> Array:
        return searches.quantile(self, q)

    def raw_expect(self, fn: Function) -> Numbers:
        return general.expect(self, fn)

    def raw_mean(self) -> Numbers:
        return self.map_members(Distribution.mean) if self.shape else float(self._integrated_mean)

    def raw_var(self) -> Numbers:
        if self.shape:
            return self.map_members(Distribution.var)
        return np.square(self._integrated_std)

    @cached_property
    def _integrated_mean(self) -> Estimate:
        # Far from 0, an integral's relative error would be large beside the spread.
        centre, width = map(float, self.bulk())
        origin = centre if abs(centre) > 100 * width else 0.0
        shift = self.raw_expect(lambda x: x - origin)
        return Estimate(float(origin + shift), error_of(shift))

    @cached_property
    def _integrated_std(self) -> Estimate:
        mean, unit = float(self.raw_mean()), float(unit_for(self.bulk()[1]))
        if not np.isfinite(mean):
            return Estimate(abs(mean), 0.0)
        var = self.raw_expect(lambda x: ((x - mean) / unit) ** 2)
        std = float(np.sqrt(var))
        return Estimate(unit * std, unit * error_of(var) / (2 * std or 1.0))

    def raw_mode(self) -> Numbers:
        self.require_density()
        if self.shape:
            return self.map_members(Distribution.mode)
        return self.stand_in.raw_mode() if self.stand_in else searches.mode(self)

    def raw_hdi(self, mass: float) -> Interval:
        if mass < 1 and self.stand_in:
            return self.stand_in.raw_hdi(mass)
        return searches.shortest_interval(self, mass)

    def raw_hdr(self, mass: float) -> list[Interval]:
        return self.stand_in.raw_hdr(mass) if self.stand_in else searches.densest_region(self, mass)

    @property
    def stand_in(self) -> Distribution | None:
        """The same distribution in a form that is easier to search, if there is one."""
        return None
