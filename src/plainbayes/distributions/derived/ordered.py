"""Independent draws, given that they rise."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, ndtr

from plainbayes.display.formulas import Binding, Formula, call, template
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.families.beta import Beta
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap, Places
from plainbayes.distributions.parametric.plated import Plated
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.symbolic import Group
from plainbayes.errors import PlainBayesError
from plainbayes.expressions.labels import Label
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask, within

# Below this chance of rising, draws by rejection take too long and its digits are unsure.
_LEAST_CHANCE = 1e-5


class Ordered(Plated):
    """What `.each(n, ordered=True)` returns: the density of the draws, over their chance to rise.

    Either all are from `base`, or it is a known batch with a distribution for each (`is_varied`).
    """

    def __init__(self, base: Distribution, members: int | Collection[Label]) -> None:
        Group(base, members)  # for its checks
        super().__init__(members, ".each()")
        if base.has_jumps or base.event_shape:
            raise PlainBayesError(
                f"ordered=True takes a continuous distribution of single numbers, not {base!r}."
            )
        self.base = base[0] if base.shape == (1,) else base
        self.is_varied = bool(self.base.shape)
        self.log_chance = -float(gammaln(self.event_shape[0] + 1))
        if not base.is_proper:
            self.log_chance = 0.0
        elif self.is_varied:
            chance = 0.0 if base.has_unknowns else _chance_to_rise(base)
            if not chance > _LEAST_CHANCE:
                raise PlainBayesError(
                    f"Ordered members whose priors differ, as in {base!r}, need known parameters "
                    "under which they are not unlikely to rise. Give them one prior, or state the "
                    "order as evidence, as in given(m.x[0] < m.x[1])."
                )
            self.log_chance = float(np.log(chance))

    @property
    def is_proper(self) -> bool:  # type: ignore[override]
        return self.base.is_proper

    @property
    def may_be_barren(self) -> bool:  # type: ignore[override]
        return not (self.is_varied and self.is_proper)

    def map_parameters(self, fn: ParameterMap) -> Self:
        base = self.base if self.is_varied else self.base.map_parameters(fn)
        return self._with(base=base, is_varied=self.is_varied, log_chance=self.log_chance)

    def valid(self) -> Mask:
        return self.is_varied or self.base.valid()

    def support(self) -> Interval:
        lower, upper = self.base.support()
        return (np.min(lower), np.max(upper)) if self.is_varied else (lower, upper)

    def formula(self) -> Formula:
        each = call("each", self._members_formula(), ordered=True)
        return template("{}.{}", None, self.base.formula().within(Binding.ATOM), each)

    def log_density(self, x: Array) -> Array:
        logs = self._by_member().base.log_density(x).sum(-1) - self.log_chance
        return within((np.diff(x) > 0).all(-1), logs)

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if not self.is_varied:
            return np.sort(self._by_member().base.raw_sample(shape + self.event_shape, rng))
        count, kept = int(np.prod(shape)), [np.empty((0, *self.event_shape))]
        while sum(map(len, kept)) < count:
            draws = self.base.raw_sample((1 << 14, *self.event_shape), rng)
            kept.append(draws[(np.diff(draws) > 0).all(-1)])
        return np.concatenate(kept)[:count].reshape(shape + self.event_shape)

    def marginals(self) -> Distribution:
        if not self.is_proper:
            self.require_proper("marginals")
        if self.is_varied:
            raise PlainBayesError(
                f"The members of {self!r} have no closed form, since their priors differ. "
                "Declare it in a model and ask the posterior, or use sample()."
            )
        (size,) = self.event_shape
        return OrderStatistic(self._by_member().base, np.arange(1.0, size + 1), size)

    def raw_mean(self) -> Numbers:
        return self.marginals().raw_mean()

    def raw_var(self) -> Numbers:
        return self.marginals().raw_var()

    def mode(self) -> Any:
        self.require_ordered("mode")


class OrderStatistic(Distribution):
    """The `rank`-th least of so many draws, whose cdf under `base` is a Beta."""

    def __init__(self, base: Distribution, rank: Any, size: int) -> None:
        self.base, self.rank, self.size = base, rank, size

    def map_parameters(self, fn: ParameterMap) -> Self:
        return type(self)(self.base.map_parameters(fn), fn(self.rank, 0), self.size)

    @property
    def _from_top(self) -> Parameter:
        return self.size + 1 - self.rank

    def valid(self) -> Mask:
        return self.base.valid()

    def support(self) -> Interval:
        return self.base.support()

    def kinks(self) -> Places:
        return self.base.kinks()

    def bulk(self) -> Bulk:
        lower, upper = self.raw_quantile(np.array(0.16)), self.raw_quantile(np.array(0.84))
        return (lower + upper) / 2, (upper - lower) / 2

    def formula(self) -> Formula:
        return call("OrderStatistic", self.base, rank=plain(self.rank), of=self.size)

    def log_density(self, x: Array) -> Array:
        logs = gammaln(self.size + 1) - gammaln(self.rank) - gammaln(self._from_top)
        logs = logs + np.where(self.rank > 1, (self.rank - 1) * self.base.raw_logcdf(x), 0)
        logs += np.where(self._from_top > 1, (self._from_top - 1) * self.base.raw_logsf(x), 0)
        return np.fmax(logs + self.base.log_density(x), -np.inf)

    def raw_tail(self, x: Array, upper: bool) -> Array:
        if upper:
            return Beta.unchecked(self._from_top, self.rank).raw_cdf(self.base.raw_sf(x))
        return Beta.unchecked(self.rank, self._from_top).raw_cdf(self.base.raw_cdf(x))

    def raw_quantile(self, q: Array) -> Array:
        return self.base.raw_quantile(Beta.unchecked(self.rank, self._from_top).raw_quantile(q))


def _chance_to_rise(batch: Distribution) -> float:
    """Nested Stieltjes integrals by the trapezoid rule, with Richardson's extrapolation."""
    knots = np.unique(batch.quantile(ndtr(np.linspace(-7.5, 7.5, 1001))[:, None]))
    finer = np.sort(np.concatenate([knots, (knots[1:] + knots[:-1]) / 2]))

    def on(grid: Array) -> float:
        first, *others = batch.cdf(grid[:, None]).T
        for cdf in others:
            first = np.append(0, np.cumsum(np.diff(cdf) * (first[1:] + first[:-1]) / 2))
        return first[-1]

    return (4 * on(finer) - on(knots)) / 3
