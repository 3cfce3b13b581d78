"""Comparing arms after taking out what covariates predict: CUPED, or analysis of covariance."""

from __future__ import annotations

import numpy as np

from plainbayes.analyses.outcomes import Measurements, Outcome, Prior, Sums, for_arms, over_segment
from plainbayes.analyses.split import FALSE_ALARMS
from plainbayes.data.groups import outer
from plainbayes.data.request import MEASUREMENT, Request, simplified
from plainbayes.display.derivation import Derivation, Step
from plainbayes.distributions import Normal
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_COVARIATES
from plainbayes.numerics import Array

_COVARIATE = MEASUREMENT._replace(
    meaning="a finite number, or yes or no (give a category as a column of 0 and 1 for each kind)",
    takes_words=True,
)
# A smaller share of a sum of squares is taken for rounding.
_ROUNDING = 1e-12


def with_covariates(request: Request, covariates: list[str]) -> Request:
    """A request for an outcome, with its covariances with these columns."""
    if len(request.numbers) > 1:
        raise PlainBayesError("--adjust needs a row for each user, with no --trials or --exposure.")
    if len(covariates) > MAX_COVARIATES:
        raise LimitError(
            f"compare adjusts for at most {MAX_COVARIATES} covariates. Combine them into one "
            "prediction of the outcome, or use regress."
        )
    for name in covariates:
        if simplified(name) in map(simplified, request.columns):
            raise PlainBayesError(
                f"{name!r} is the outcome or names the groups, so it cannot be adjusted for. "
                "Give a column from before the experiment."
            )
    roles = {f"covariate{i}": (name, _COVARIATE) for i, name in enumerate(covariates)}
    numbers = {**request.numbers, **roles}
    return request._replace(numbers=numbers, terms={}, spread=list(numbers))


class Adjusted(Measurements):
    """outcome = the arm's mean + slopes · (covariates − their average) + noise.

    The arms of a segment share the slopes, and each has its own spread. An arm's mean is the one
    that it would have if it were given to all the rows.
    """

    need = "3 rows and one more for each covariate, with outcomes that are not all the same"

    def __init__(
        self, labels: list[str], sums: Sums, prior: Prior, kind: type[Outcome], names: list[str]
    ) -> None:
        if prior is not None:
            raise PlainBayesError("--adjust takes no prior. Leave out one or the other.")
        self.quantity, self.unit, self.is_share = kind.quantity, "rows", kind.is_share
        self._labels = labels
        n, covariates = sums["rows"][:, None], sums["means"][:, 1:]
        self._imbalance = covariates - over_segment(sums, n * covariates) / over_segment(sums, n)
        super().__init__(labels, sums, prior)
        self.shown["unadjusted"], unadjusted, _ = super()._averages(sums)
        self.notes = self._note_on_imbalance(sums, names)
        ratio = np.sqrt(np.mean((self._error / unadjusted) ** 2))
        gain = f"narrows the intervals by {1 - ratio:.0%}" if ratio < 0.99 else "gains nothing"
        self.assumed = (
            f"each arm's mean is flat, and so is the log of its spread. The mean is adjusted "
            f"to the overall average of {', '.join(map(repr, names))} by a linear regression "
            f"(CUPED), which {gain}."
        )

    def _averages(self, sums: Sums) -> tuple[Array, Array, Array]:
        n, products, imbalance = sums["rows"], sums["products"], self._imbalance
        squares = products[:, 0, 0]
        # An arm counts for less the more it varies, so that its outliers do not move the others.
        weights = (n - 1) / squares
        pooled = over_segment(sums, weights[:, None, None] * products)
        inverse, rank = _pseudo_inverse(pooled[:, 1:, 1:])
        slopes = np.einsum("aij,aj->ai", inverse, pooled[:, 0, 1:])
        residuals = _quadratic(products, np.column_stack([np.ones(len(n)), -slopes]))
        if (is_exact := residuals < _ROUNDING * squares).any():
            raise PlainBayesError(
                f"The covariates give the outcome of {self._labels[is_exact.argmax()]!r} exactly. "
                "Adjust only for columns from before the experiment."
            )
        degrees = n - 1 - rank * n / over_segment(sums, n)
        variance = residuals / degrees
        noise = over_segment(
            sums, (weights * variance * weights)[:, None, None] * products[:, 1:, 1:]
        )
        of_slopes = _quadratic(noise, np.einsum("aij,aj->ai", inverse, imbalance))
        self._shift = np.sum(slopes * imbalance, axis=1)
        # The slopes' error is shared, but arms are compared as independent. Counting it twice is
        # exact for the difference of two equal arms, and never too little.
        self._error = np.sqrt(variance / n + 2 * of_slopes)
        return sums["means"][:, 0] - self._shift, self._error, degrees

    def _note_on_imbalance(self, sums: Sums, names: list[str]) -> list[str]:
        """Under random assignment, an arm's covariates are a sample of its segment's."""
        n, gaps = sums["rows"][:, None], self._imbalance
        total = over_segment(sums, n)
        squares = over_segment(sums, np.einsum("aii->ai", sums["products"])[:, 1:] + n * gaps**2)
        variance = squares / (total - 1) * (1 / n - 1 / total)
        bound = Normal(0, 1).quantile(FALSE_ALARMS / (2 * gaps.size))
        is_real = np.abs(gaps) > _ROUNDING * np.abs(sums["means"][:, 1:])
        is_off = (is_real & (gaps**2 > bound**2 * variance)).any(axis=0)
        return [
            f"{names[i]!r} differs between the arms by more than random assignment explains. If "
            "the experiment could have changed it, adjusting for it biases the answer."
            for i in np.flatnonzero(is_off)
        ]

    def explain(self) -> Derivation:
        step = Step(
            "Regress the outcome on the covariates within the arms. An arm's luck is the slopes "
            "times how far its covariates lie from the overall average. Take that off its average, "
            "whose standard error then comes from the residuals and from the slopes",
            for_arms("luck({}) = {}", self._labels, self._shift),
            for_arms("se({}) = {}", self._labels, self._error),
        )
        return Derivation([step]) + self.posterior.explain()


def _pseudo_inverse(matrices: Array) -> tuple[Array, Array]:
    """Inverses and ranks, whatever the units. A constant or repeated covariate drops out."""
    scales = np.sqrt(np.einsum("aii->ai", matrices))
    scales[scales == 0] = 1
    correlations = matrices / outer(scales, scales)
    inverse = np.linalg.pinv(correlations, _ROUNDING, hermitian=True)
    return inverse / outer(scales, scales), np.einsum("aij,aji->a", inverse, correlations).round()


def _quadratic(matrices: Array, vectors: Array) -> Array:
    return np.einsum("ai,aij,aj->a", vectors, matrices, vectors)
