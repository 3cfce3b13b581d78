"""A distribution cut to a range."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Binding, Formula, as_formula, template
from plainbayes.distributions import searches
from plainbayes.distributions.arguments import as_whole, everywhere
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived import cut_moments
from plainbayes.distributions.derived.base import Integrated
from plainbayes.distributions.derived.known import is_same
from plainbayes.distributions.derived.ranges import log_between
from plainbayes.distributions.mixtures.atoms import part_by_part
from plainbayes.distributions.numerical.averages import batch_moments
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap
from plainbayes.distributions.parametric.family import Pearson
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, has_unknowns
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import sharpen_log_tail
from plainbayes.numerics.special import Mask, repair, within
from plainbayes.numerics.tolerances import EPS


class Truncated(Integrated):
    """`base`, given that its value is from `lower` to `upper`.

    Make one with `truncate`: the constructor trusts that the bounds lie within the support.

    Examples
    --------
    >>> from plainbayes import Gamma
    >>> Gamma(16, rate=0.1).truncate(1, 500)
    Gamma(16, rate=0.1), cut to [1, 500]
    """

    lower: Parameter
    upper: Parameter

    def __init__(
        self, base: Distribution, lower: Numbers | Expression, upper: Numbers | Expression
    ) -> None:
        lower, upper = (
            np.float64(e) if type(e) is int or type(e) is float else e for e in (lower, upper)
        )
        super().__init__(base)
        vars(self).update(lower=lower, upper=upper)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Truncated)
            and self.base == other.base
            and all(map(is_same, self.support(), other.support()))
        )

    def __hash__(self) -> int:
        return hash(self.base)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A truncated distribution cannot be changed. Make a new one.")

    def map_parameters(self, fn: ParameterMap) -> Self:
        return type(self)(self.base.map_parameters(fn), fn(self.lower, 0), fn(self.upper, 0))

    def valid(self) -> Mask:
        return self.base.valid() & (self.log_mass > -np.inf)

    def support(self) -> Interval:
        return self.plain_support(self.lower, self.upper)

    def parameter_floor(self, x: Array) -> dict[str, Numbers]:
        return self.base.parameter_floor(x)

    @property
    def finite_moments(self) -> Numbers:
        bounded = all(has_unknowns(e) or everywhere(np.abs(e) < np.inf) for e in self.support())
        return np.inf if bounded else self.base.finite_moments

    @cached_property
    def log_mass(self) -> Array:
        """The log of the probability that `base` gives to the range."""
        with np.errstate(all="ignore"):
            return log_between(self.base, self._start, self.upper)

    def log_density(self, x: Array) -> Array:
        # Far out both logs are huge, and their rounding must not pass for mass.
        logs = self.base.log_density(x) - self.log_mass * (1 - 4 * EPS)
        if self.is_discrete:
            logs = np.where((self.lower == self.upper) & (logs > -1), 0.0, logs)  # a sure value
        return within((x >= self.lower) & (x <= self.upper), logs)

    def formula(self) -> Formula:
        lower, upper = as_formula(self.lower), as_formula(self.upper)
        left, right = "(" if lower.text == "−∞" else "[", ")" if upper.text == "∞" else "]"
        pattern = f"{{}}, cut to {left}{{}}, {{}}{right}"
        return template(pattern, None, self.base, lower, upper, binding=Binding.CASES)

    def density_formula(self, x: Formula) -> Formula:
        mass = template("P({} ≤ {} ≤ {})", None, self.lower, x, self.upper)
        return self.base.density_formula(x) / mass

    @property
    def _start(self) -> Array:
        """The point whose cdf is the mass cut off on the left."""
        return self.base.just_below(self.lower)

    def _log_share(self, x: Array, upper: bool) -> Array:
        x = np.minimum(np.maximum(x, self._start), self.upper)
        logs = log_between(self.base, *((x, self.upper) if upper else (self._start, x)))
        everything = x <= self._start if upper else x >= self.upper
        return np.where(everything, 0.0, np.minimum(logs - self.log_mass, 0))

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return np.exp(self._log_share(x, upper))

    def raw_log_tail(self, x: Array, upper: bool) -> Array:
        return sharpen_log_tail(self._log_share(x, upper), lambda: self._log_share(x, not upper))

    def raw_quantile(self, q: Array) -> Array:
        mass = np.exp(self.log_mass)
        # The base's own quantile serves unless its level would lose the digits of q.
        lost = np.asarray(mass * np.minimum(q, 1 - q) < 1e-5)
        if self.is_discrete or lost.all() or (self.shape and lost.any()):
            return searches.quantile(self, q)
        level = np.minimum(self.base.raw_cdf(self.lower) + q * mass, 1)
        found = np.clip(self.base.raw_quantile(level), self.lower, self.upper)
        return repair(found, lost, lambda q: searches.quantile(self, q), q)

    @cached_property
    def _moments(self) -> tuple[Array, Array] | None:
        """The mean and variance, where the whole batch's can be had at once."""
        if isinstance(self.base, Pearson):
            mean, var, lost = cut_moments.moments(self.base, self.lower, self.upper, self.log_mass)
            if everywhere(~lost):
                return mean, var
            if everywhere(lost):
                return batch_moments(self)
            mean, var = np.array(mean), np.array(var)
            mean[lost], var[lost] = batch_moments(self.members_where(lost))
            return mean, var
        is_light = self.base.turns_once and everywhere(self.finite_moments == np.inf)
        return batch_moments(self) if self.shape and is_light else None

    @property
    def _integrates_moments(self) -> bool:
        return not isinstance(self.base, Pearson)

    def raw_mean(self) -> Numbers:
        return self._moments[0] if self._moments else super().raw_mean()

    def raw_var(self) -> Numbers:
        return self._moments[1] if self._moments else super().raw_var()

    def raw_mode(self) -> Numbers:
        if not self.base.turns_once:
            return super().raw_mode()
        peak = np.clip(self.base.raw_mode(), self.lower, self.upper)
        options = np.stack([np.broadcast_to(x, self.shape) for x in (peak, self.lower, self.upper)])
        best = np.take_along_axis(options, self.base.log_density(options).argmax(0)[None], 0)[0]
        return as_whole(best) if self.is_discrete else best

    def bulk(self) -> Bulk:
        centre, width = self.base.bulk()
        inside = np.clip(centre, self.lower, self.upper)
        if isinstance(self.base, Pearson):
            # Far out in a tail, the density falls by an e-fold in about this distance.
            fall = self.base.stein_kernel(inside)[0] / abs(inside - centre)
            width = np.where(fall > 0, np.fmin(width, fall), width)[()]
        return inside, np.minimum(width, (self.upper - self.lower) / 2)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        mass, size = np.exp(self.log_mass), math.prod(shape)
        if self.shape or self.base.turns_once or mass < 0.02:
            return super().raw_sample(shape, rng)
        # The base's quantiles may each take a search, and drawing from it is far cheaper.
        parts: list[Array] = []
        while not parts or sum(map(len, parts)) < size:
            x = self.base.raw_sample((int(np.minimum(1.1 * size / mass, 1e6)) + 20,), rng)
            parts.append(x[(x >= self.lower) & (x <= self.upper)])
        return np.concatenate(parts)[:size].reshape(shape)

    def raw_truncate(self, lower: Parameter, upper: Parameter) -> Distribution:
        return self.base.raw_truncate(*narrowed(self, lower, upper))


def cut(base: Distribution, lower: Parameter, upper: Parameter) -> Distribution:
    """`base` cut to the range, or `base` itself if that removes nothing."""
    if base.has_atoms:
        if has_unknowns([lower, upper]) or np.ndim(lower) or np.ndim(upper):
            base.require_density()
        return part_by_part(
            base,
            lambda part: part.raw_truncate(lower, upper),
            lambda part: np.exp(log_between(part, part.just_below(lower), upper)),
        )
    if base.is_discrete and not base.is_integer_valued:
        return table_for(base, "truncate").truncate(lower, upper)
    truncated = Truncated(base, *narrowed(base, lower, upper))
    if all(map(is_same, truncated.support(), base.support())):
        return base
    if not truncated.has_unknowns and not everywhere(truncated.log_mass > -np.inf):
        raise _empty(base, lower, upper)
    return truncated


def narrowed(base: Distribution, lower: Parameter, upper: Parameter) -> tuple[Parameter, Parameter]:
    """The part of the range that lies in the support of `base`."""
    least, greatest = base.support()
    try:
        start = _tighter(np.maximum, least, np.ceil(lower) if base.is_discrete else lower, -np.inf)
        stop = _tighter(
            np.minimum, greatest, np.floor(upper) if base.is_discrete else upper, np.inf
        )
        np.broadcast_shapes(np.shape(start), np.shape(stop), base.shape)
    except ValueError:
        raise PlainBayesError(
            f"The shapes of the bounds do not fit each other, or the batch's, {base.shape}."
        ) from None
    if not has_unknowns([start, stop]) and not everywhere(
        start <= stop if base.is_discrete else start < stop
    ):
        raise _empty(base, lower, upper)
    return start, stop


def _tighter(pick: np.ufunc, edge: Any, limit: Parameter, unbounded: float) -> Parameter:
    if is_same(limit, unbounded):
        return edge
    return limit if is_same(edge, unbounded) else pick(edge, limit)


def _empty(base: Distribution, lower: Parameter, upper: Parameter) -> PlainBayesError:
    return PlainBayesError(
        f"{base!r} has no probability from {as_formula(lower)} to {as_formula(upper)}. "
        "Check the bounds and their order."
    )
