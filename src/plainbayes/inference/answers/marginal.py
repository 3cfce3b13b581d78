"""Posterior distributions that were found numerically."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, call, number, words
from plainbayes.distributions import Distribution
from plainbayes.distributions.accuracy import inherit, inherit_density
from plainbayes.distributions.functions import values_of
from plainbayes.distributions.mixtures.atoms import WithAtoms
from plainbayes.distributions.parameterised import Interval, ParameterMap, forwarded
from plainbayes.distributions.protocol import Bulk
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.expressions.functions import traced
from plainbayes.inference import narration
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.far_tails import MOST_POINTS, far_quantile
from plainbayes.inference.cores.coordinates import NEAREST_TO_POLE
from plainbayes.inference.over_core.moments import Moments
from plainbayes.inference.routes import Approximation
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.estimates import estimate
from plainbayes.numerics.tolerances import FAIR_ERROR
from plainbayes.numerics.transforms import from_line, guess_on_line

_MARGIN, _THIN, _AT_EDGE = 10, 1e-2, 1e-5
# A density is checked at a few places, which vouches for no less than this at all the others.
_LEAST_ERROR = 2e-7

# The marginal of the member at a position.
Member = Callable[[int], Distribution]


class Marginal(Distribution):
    """A distribution whose moments, and whose density, are each worked out when first needed.

    Attributes
    ----------
    error
        The estimated error of the mean and standard deviation, in standard deviations.
    """

    has_unknowns = False
    # Gives the posterior of a function of the quantity, while the posterior is at hand.
    transformed: Callable[[Callable[[Expression], Expression]], Distribution] | None = None

    def __init__(
        self,
        quantity: Expression,
        find_moments: Callable[[], Moments],
        resolve: Callable[[], Approximation[Distribution]],
        find_member: Member | None = None,
    ) -> None:
        self.shape, self._within = quantity.shape, quantity.range
        self.is_discrete = has_separate_values(quantity)
        self._find_moments, self._resolve, self._find_member = find_moments, resolve, find_member

    @cached_property
    def _moments(self) -> Moments:
        with np.errstate(all="ignore"):
            return self._find_moments()

    @cached_property
    def resolution(self) -> Approximation[Distribution]:
        """`resolved`, and its error."""
        with np.errstate(all="ignore"):
            found, error = self._resolve()
        is_piled = found.is_discrete and not self.is_discrete and not self.shape
        found = WithAtoms([found], np.ones(1)) if is_piled else found
        return Approximation(found, error and max(error, _LEAST_ERROR))

    @property
    def resolved(self) -> Distribution:
        """The mixture or interpolated density that gives probabilities and quantiles."""
        return self.resolution.value

    @property
    def error(self) -> float:
        return self._moments.error

    @property
    def quantile_error(self) -> float:
        """The estimated error of probabilities and quantiles, in the same units."""
        return self.resolution.error

    def __getstate__(self) -> dict[str, Any]:
        names = "shape", "_within", "is_discrete", "_moments", "resolution"
        return {name: getattr(self, name) for name in names} | {"_find_member": None}

    @np.errstate(all="ignore")
    def __getitem__(self, index: Any) -> Any:
        if not self.shape or isinstance(index, str):
            return super().__getitem__(index)
        positions = np.arange(self.shape[0])[index]
        if self._find_member is None:
            return self.resolved[index]
        if np.ndim(positions):
            return Batch([self._find_member(position) for position in positions.tolist()])
        return self._find_member(int(positions))

    def map_parameters(self, fn: ParameterMap) -> Any:
        return inherit_density(self.resolved.map_parameters(fn), self) if self.shape else self

    @property
    def parameters(self) -> tuple[Any, ...]:
        return self.resolved.parameters if self.shape else ()

    def support(self) -> Interval:
        return self.plain_support(*self._within)

    @property
    def has_atoms(self) -> bool:
        return self.resolved.has_atoms

    @property
    def is_integer_valued(self) -> bool:
        return self.is_discrete and self.resolved.is_integer_valued

    @property
    def finite_moments(self) -> Numbers:
        mean, variance, _ = self._moments
        return np.where(np.isfinite(variance), np.inf, np.where(np.isfinite(mean), 2.0, 1.0))[()]

    def formula(self) -> Formula:
        if self.shape:
            return call("Marginal", words(f"{self.shape[0]:,} members"))
        return call("Marginal", mean=number(self.mean(), 4), sd=number(self.std(), 4))

    def raw_mean(self) -> Numbers:
        return np.copy(self._moments.mean)[()]

    def raw_var(self) -> Numbers:
        return np.copy(self._moments.variance)[()]

    def raw_mode(self) -> Numbers:
        """A numerical density stops just short of a pole at its edge."""
        mode, near = self.resolved.raw_mode(), _AT_EDGE * self.resolved.bulk()[1]
        ends = zip(self._within, self.resolved.support(), strict=True)
        for end, last in () if self.is_discrete else ends:
            gap = np.where(mode == last, 2 * NEAREST_TO_POLE * abs(end), 0)
            mode = np.where(np.abs(mode - end) < near + gap, end, mode)[()]
        return mode

    def bulk(self) -> Bulk:
        is_light = np.all(np.isfinite(self._moments.variance))
        return (self.raw_mean(), self.raw_std()) if is_light else self.resolved.bulk()

    def checked_answer(
        self, question: str, hook: ArrayFunction, x: ArrayLike, ordered: bool = True
    ) -> Numbers:
        def checked(x: Array) -> Array:
            return self._where_known(question, x, np.array(hook(x)))[()]

        return super().checked_answer(question, checked, x, ordered)

    def _where_known(self, question: str, x: Array, answers: Array) -> Array:
        """The density's error is absolute, so an answer far out in a tail needs an integral."""
        if question.endswith(("pdf", "pmf")) and getattr(self.resolved, "is_lumpy", False):
            raise AccuracyError(narration.lumpy(question))
        if self.shape or question in ("pdf", "pmf", "logpmf") or not self.resolution.error:
            return answers
        is_log, (lower, upper) = question.startswith("log"), self._within
        if question == "quantile":
            shares, is_inside = np.minimum(x, 1 - x), (x > 0) & (x < 1)
        else:
            shares, is_inside = np.exp(answers) if is_log else answers, (x > lower) & (x < upper)
        shares = shares * self.resolved.bulk()[1] if question == "logpdf" else shares
        is_far = is_inside & (shares < min(_MARGIN * self.resolution.error, 1e-3))
        is_few_and_continuous = x.size <= MOST_POINTS and not self.is_discrete
        if question == "quantile" and self.transformed and is_few_and_continuous:
            is_far = is_far | (is_inside & self._are_loose(answers))
        can_integrate = self.transformed and question != "logpdf" and is_far.sum() <= MOST_POINTS
        if not can_integrate and is_far.any() and (is_log or question == "quantile"):
            raise AccuracyError(narration.too_far_out(question, self.resolution.error))
        for place in map(tuple, np.argwhere(is_far) if can_integrate else ()):
            if question == "quantile":
                found = far_quantile(
                    self._tail_chance,
                    x[place],
                    answers[place],
                    float(self.resolved.bulk()[1]),
                    self._within,
                )
            else:
                found = self._tail_chance(x[place], question.endswith("sf"))
            answers[place] = np.log(found) if is_log else found
        return answers

    def _are_loose(self, quantiles: Array) -> Array:
        """In a heavy tail the density is so low that a slight error moves a quantile far."""
        density, error = self.resolution
        heights = np.exp(density.log_density(quantiles)) * density.bulk()[1]
        if density.has_atoms:
            atoms = density.raw_cdf(quantiles) - density.raw_cdf(density.just_below(quantiles))
            heights = np.where(atoms > error, np.inf, heights)
        # The moments may be far harder to find than these quantiles, so they come last.
        is_heavy = np.any(heights < error) and self.finite_moments <= 2
        return heights < max(error * is_heavy, min(_THIN, error / FAIR_ERROR))

    def _tail_chance(self, x: float, upper: bool) -> float:
        assert self.transformed is not None
        return self.transformed(lambda quantity: quantity > x if upper else quantity <= x).mean()

    def prob_eq(self, other: object) -> Numbers:
        return inherit(self.resolved, self).prob_eq(other)

    def expect(self, fn: ArrayFunction) -> Numbers:
        """The mean of `fn(x)`. A function that grows is averaged over the posterior itself, since
        the density knows its tails only to within its error."""
        if self.transformed is None or self.is_discrete or self._is_bounded(fn):
            return inherit(self.resolved, self).expect(fn)
        found = inherit(self.transformed(partial(traced, fn)), self.inherited_errors or 0.0)
        mean, spread = found.mean(), found.std()
        return estimate(
            mean, found.error * (spread if spread < np.inf else np.nan_to_num(abs(mean), posinf=0))
        )

    @np.errstate(all="ignore")
    def _is_bounded(self, fn: ArrayFunction) -> bool:
        """Whether it is little larger far out, and near the edges, than where the mass is."""
        centre, width = guess_on_line(*self.bulk(), *self._within)
        farthest = 30 if np.isfinite(self._within).any() else 1e6 * width
        w = centre + np.array([-farthest, farthest, *(width * np.linspace(-5, 5, 8))])
        sizes = np.abs(values_of(fn, from_line(w, *self._within)[0]))
        return bool(sizes[:2].max() <= 2 * sizes[2:].max() < np.inf)

    log_density, kinks, raw_logpmf = forwarded("resolved", "log_density", "kinks", "raw_logpmf")
    raw_cdf, raw_sf, raw_logcdf, raw_logsf = forwarded(
        "resolved", "raw_cdf", "raw_sf", "raw_logcdf", "raw_logsf"
    )
    raw_quantile, raw_hdi, raw_hdr = forwarded("resolved", "raw_quantile", "raw_hdi", "raw_hdr")
    landmarks, raw_sample, just_below = forwarded(
        "resolved", "landmarks", "raw_sample", "just_below"
    )
