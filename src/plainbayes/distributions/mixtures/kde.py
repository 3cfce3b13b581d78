"""A smooth density estimated from samples."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, call, template, words
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.derived.truncated import Truncated
from plainbayes.distributions.families.normal import Normal
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.parameterised import Interval, forwarded
from plainbayes.distributions.parametric.constraints import (
    Constraint,
    bound,
    non_negative,
    positive,
    real,
    vector,
)
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import has_unknowns
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Array

# A kernel is under 1e-17 of its height at this many bandwidths.
_REACH = 9.0


class Kde(Distribution):
    """A Gaussian kernel density estimate, reflected at any bounds.

    Parameters
    ----------
    samples
        The numbers to smooth.
    bandwidth
        The standard deviation of each kernel. By default it is Scott's: sd · n^(−1/5).
    weights
        One for each sample, in any units.
    lower, upper
        The least and greatest possible values. What would spill over a bound is folded back.

    Attributes
    ----------
    components, weights
        A batch of Normals, mirror images included, and their weights. Between the bounds, the
        density is in proportion to their mixture.

    Examples
    --------
    >>> Kde([0.1, 0.4, 2.0], bandwidth=0.5, lower=0).cdf(0)
    0.0
    """

    has_unknowns = False
    shape = ()

    def __init__(
        self,
        samples: ArrayLike,
        bandwidth: float | None = None,
        weights: ArrayLike | None = None,
        lower: float | None = None,
        upper: float | None = None,
    ) -> None:
        if has_unknowns([samples, bandwidth, weights, lower, upper]):
            raise PlainBayesError("A Kde is built from known numbers, not a model's variables.")
        require_one_order(samples, weights)
        x = vector(real()).accept(samples, "A Kde's samples")
        w = vector(non_negative()).accept(
            np.ones(x.shape) if weights is None else weights, "weights"
        )
        if x.ndim != 1 or w.shape != x.shape or not w.any():
            raise PlainBayesError(
                "A Kde needs a flat list of samples, and one weight for each, not all of them 0. "
                f"The samples have shape {x.shape}, and the weights {w.shape}."
            )
        self.samples, x, w = x, x[w > 0], w[w > 0] / w.max()
        self.lower = _one(bound(), -np.inf if lower is None else lower, "lower")
        self.upper = _one(bound(), np.inf if upper is None else upper, "upper")
        if not (self.lower <= x.min() <= x.max() <= self.upper and self.lower < self.upper):
            raise PlainBayesError(
                f"The samples run from {x.min():g} to {x.max():g}, which does not fit between the "
                f"bounds {self.lower:g} and {self.upper:g}. Check both."
            )
        self.bandwidth = (
            _scott(x, w) if bandwidth is None else _one(positive(), bandwidth, "bandwidth")
        )
        if len(x) > 1000:
            x, places = np.unique(x, return_inverse=True)
            w = np.bincount(places, w)
        # Folded between two bounds, any wider kernel is just as flat.
        width = min(self.bandwidth, 3 * (self.upper - self.lower))
        self._kernels = Mixture(Normal.unchecked(x, width), w)
        images = self._images(x, width)
        self._mixture = self._kernels
        if len(images) > 1:
            mirrored = Normal.unchecked(np.concatenate(images), width)
            self._mixture = Mixture(mirrored, np.tile(w, len(images)))
        self.components, self.weights = self._mixture.components, self._mixture.weights

    def _images(self, x: Array, width: float) -> list[Array]:
        """The samples, and their images in the bounds as mirrors."""
        span = self.upper - self.lower
        if span == np.inf:
            return [x] + [2 * edge - x for edge in self.support() if math.isfinite(edge)]
        count = math.ceil(_REACH * width / span)
        mirrored = 2 * self.lower + span - x
        return [(mirrored if k % 2 else x) + k * span for k in range(-count, count + 1)]

    @cached_property
    def _cut(self) -> Distribution:
        is_whole = self._mixture is self._kernels
        return self._mixture if is_whole else Truncated(self._mixture, self.lower, self.upper)

    def support(self) -> Interval:
        return self.lower, self.upper

    log_density, raw_quantile = forwarded("_cut", "log_density", "raw_quantile")
    raw_cdf, raw_sf, raw_logcdf, raw_logsf = forwarded(
        "_cut", "raw_cdf", "raw_sf", "raw_logcdf", "raw_logsf"
    )
    bulk, sketch, landmarks = forwarded("_kernels", "bulk", "sketch", "landmarks")
    raw_mean, raw_var, raw_std = forwarded("_pieces", "raw_mean", "raw_var", "raw_std")

    @property
    def may_hide_mass(self) -> bool:
        return self._kernels.may_hide_mass

    def formula(self) -> Formula:
        bounds = {"lower": self.lower, "upper": self.upper}
        named = {name: edge for name, edge in bounds.items() if math.isfinite(edge)}
        return call(
            "Kde", words(f"{len(self.samples):,} samples"), bandwidth=self.bandwidth, **named
        )

    def density_formula(self, x: Formula) -> Formula:
        latex = r"\sum_i w_i \, \mathrm{{Normal}}({} \mid x_i, {})"
        return template("Σ wᵢ · Normal({} | xᵢ, {})", latex, x, self.bandwidth)

    @cached_property
    def _pieces(self) -> Mixture:
        """The same distribution as a mixture of cut Normals, whose moments are closed forms."""
        if self._mixture is self._kernels:
            return self._mixture
        cut = Truncated(self.components, self.lower, self.upper)
        kept = np.flatnonzero(cut.log_mass > -(_REACH**2) / 2)
        return Mixture.from_logs(cut[kept], (self._mixture.log_weights + cut.log_mass)[kept])

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        x, span = self._kernels.raw_sample(shape, rng), self.upper - self.lower
        if span < np.inf:
            return (self.upper - abs((x - self.lower) % (2 * span) - span)).clip(self.lower)
        x = np.where(x < self.lower, 2 * self.lower - x, x)
        return np.where(x > self.upper, 2 * self.upper - x, x)


def _one(constraint: Constraint, given: float, name: str) -> float:
    value = constraint.accept(given, f"A Kde's {name}")
    if value.ndim:
        raise PlainBayesError(f"A Kde's {name} is one number, not an array.")
    return float(value)


def _scott(x: Array, w: Array) -> float:
    """Scott's rule, with the effective number of samples where they are weighted."""
    if x.max() - x.min() <= 1e-15 * abs(x).max():
        raise PlainBayesError(
            f"The samples are all equal (to {x[0]:g}), so they have no spread to choose a "
            "bandwidth from. Give bandwidth=."
        )
    w, unit = w / w.sum(), x.max() - x.min()
    offsets = (x - w.dot(x)) / unit
    # 1 − Σ w², written so that it does not cancel when one weight dwarfs the rest.
    unshared = 2 * w[1:].dot(w[:-1].cumsum())
    return float(unit * math.sqrt(w.dot(offsets**2) / unshared) * w.dot(w) ** 0.2)
