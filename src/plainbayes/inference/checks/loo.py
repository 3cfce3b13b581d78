"""How well a model predicts each row from the others, and which of several models does so best."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np

from plainbayes.display import plots
from plainbayes.display.text import in_words, last_place, rounded
from plainbayes.errors import PlainBayesError
from plainbayes.inference.checks.finding import Finding
from plainbayes.inference.checks.leave_one_out import leave_one_out
from plainbayes.inference.checks.rows import Question, Rows, observed
from plainbayes.inference.queries import Key, Queries
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SURPRISING = 5
# A difference is clear if it is past this many standard errors, and past this size, under which
# its standard error is not to be trusted (Sivula, Magnusson, Matamoros and Vehtari, 2020).
_CLEAR_ERRORS, _CLEAR_SIZE = 2, 4


class Loo(Finding):
    """Leave-one-out predictive accuracy. As a table, it has the rows that surprise the model most.

    Attributes
    ----------
    elpd
        The expected log predictive density: the sum of `pointwise` times `counts`.
    se
        Its standard error, for having only these rows to judge by.
    error
        Its numerical error.
    pointwise
        log p(row | other rows), in the order of the data, without those that are missing.
    errors_by_row, counts
        The numerical error of each, and how many times each row was seen.
    """

    def __init__(self, post: Queries, name: Key | None = None) -> None:
        self._parts = observed(post, name)
        scores = [leave_one_out(post, rows, Question()) for rows in self._parts]
        logs, _, errors, drift = map(np.hstack, zip(*scores, strict=True))
        self.counts = np.hstack([rows.counts for rows in self._parts])
        units = self.counts / np.minimum(self.counts, 1)
        self.errors_by_row = errors * units / self.counts
        self.pointwise = estimate(logs * units / self.counts, self.errors_by_row)
        # The rows' errors have both signs, apart from what the last rule changed in them all.
        scatter = 2 * np.sqrt(units @ errors**2) + 2 * abs(units @ drift)
        self.error = float(min(units @ errors, scatter))
        self.elpd = estimate(units @ logs, self.error)
        self.se = _standard_error(self.pointwise, self.counts)
        self._worst = np.argsort(np.round(self.pointwise, 9), kind="stable")[:_SURPRISING]
        super().__init__(dict(map(self._row, self._worst)))
        self.notes = ("These are the rows that the others predict least well.",)
        self.answer = (
            f"The leave-one-out score (elpd) is {_shown(self.elpd, self.se, self.error)}, with a "
            f"standard error of {_shown(self.se, self.se)}, over {self.counts.sum():,.10g} "
            f"row{'s' * int(self.counts.sum() != 1)}. Higher is better."
        )

    def _row(self, place: int) -> tuple[str, dict[str, object]]:
        score = estimate(self.pointwise[place], self.errors_by_row[place])
        for rows in self._parts:
            if place < rows.size:
                break
            place -= rows.size
        return rows.name(place), {"observed": rows.shown(place), "log probability": score}

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each row's score, and name the lowest."""
        ax = plots.points(np.arange(len(self.pointwise)), self.pointwise, ax, label=None)
        ax.plot(self._worst, self.pointwise[self._worst], "o", color="C3", markersize=4)
        for name, place in zip(list(self)[:3], self._worst, strict=False):
            side = -1 if place > len(self.pointwise) / 2 else 1
            point, ha = (place, self.pointwise[place]), "left" if side > 0 else "right"
            style: plots.Style = {"textcoords": "offset points", "ha": ha, "va": "center"}
            ax.annotate(plots.plain(name), point, (5 * side, 0), fontsize="small", **style)
        ax.locator_params(axis="x", integer=True)
        return plots.finish(ax, "row", "log probability, given the other rows")


def _standard_error(values: Array, counts: Array) -> float:
    """That of the total."""
    return float(np.sqrt(counts @ (values - np.average(values, weights=counts)) ** 2))


def _shown(value: float, se: float, error: float = 0.0) -> str:
    place = min(last_place(se, 2), -1) if se > 1e-2 else -3
    return rounded(value, max(place, math.ceil(math.log10(error))) if error else place)


class _Analysis(Protocol):
    @property
    def posterior(self) -> Queries: ...


class Comparison(Finding):
    """Models by their leave-one-out scores, the `best` first."""

    def __init__(self, posteriors: Mapping[Hashable, Queries], name: str | None) -> None:
        (first, data), *others = ((key, observed(x, name)) for key, x in posteriors.items())
        for other in others:
            _require_same_data(first, data, *other)
        scores = {key: Loo(post, name) for key, post in posteriors.items()}
        ranked = sorted(scores, key=lambda key: -scores[key].elpd)
        self.best, rows = ranked[0], {}
        for key in ranked:
            own, best, post = scores[key], scores[self.best], posteriors[key]
            error = (own.error + best.error) * (own is not best)
            rows[key] = {
                "elpd": own.elpd,
                "difference": estimate(own.elpd - best.elpd, error),
                "se": _standard_error(own.pointwise - best.pointwise, own.counts),
                "log evidence": None if post.graph.improper else post.log_evidence,
            }
        note = "difference is from the best elpd, and se is the standard error of that difference."
        super().__init__(rows, dict.fromkeys(rows, 0.1), [note])
        close = [
            str(key)
            for key in ranked[1:]
            if -self[key]["difference"] < max(_CLEAR_ERRORS * self[key]["se"], _CLEAR_SIZE)
        ]
        rest = f"but not clearly better than {in_words(close)}" if close else "by a clear margin"
        self.answer = f"Of these models, {self.best} predicts left-out rows best, {rest}."

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each model's difference from the best, with two standard errors on either side."""
        gaps, errors = (np.array([row[x] for row in self.values()]) for x in ("difference", "se"))
        ends = gaps - _CLEAR_ERRORS * errors, gaps + _CLEAR_ERRORS * errors
        ax = plots.intervals(list(self), gaps, *ends, ax, shade_label="± 2 standard errors")
        ax.axvline(0, color=plots.GREY, linestyle="--", linewidth=1)
        return plots.finish(ax, "difference in elpd from the best")


def compare_models(
    models: Mapping[Hashable, Queries | _Analysis], name: str | None = None
) -> Comparison:
    """Rank posteriors for the same data by how well each predicts a row from the others.

    Parameters
    ----------
    models
        For each name, a posterior or the result of an analysis.
    name
        The observed variable to judge by; by default, every outcome.

    Examples
    --------
    >>> import plainbayes as pb
    >>> def fit(prior):
    ...     m = pb.Model()
    ...     m.rate = prior
    ...     m.y = pb.Poisson(m.rate)
    ...     return m.given(y=[3, 5, 4, 6, 2])
    >>> wide, high = fit(pb.Gamma(1, rate=0.2)), fit(pb.Gamma(200, rate=10))
    >>> pb.compare_models({"wide": wide, "high": high}).best
    'wide'
    """
    given = models if isinstance(models, Mapping) else {}
    found = {key: getattr(each, "posterior", each) for key, each in given.items()}
    posteriors = {key: each for key, each in found.items() if isinstance(each, Queries)}
    if len(posteriors) < max(len(found), 2):
        raise PlainBayesError(
            "compare_models takes two or more posteriors by name, as in "
            'compare_models({"line": m.given(y=y), "curve": other.given(y=y)}).'
        )
    return Comparison(posteriors, name)


def _require_same_data(first: Hashable, data: list[Rows], key: Hashable, own: list[Rows]) -> None:
    has_counts = any(rows.distribution.is_integer_valued for rows in data + own)

    def columns(parts: list[Rows]) -> list[Array]:
        lower, upper, counts = (
            np.hstack([getattr(x, name).ravel() for x in parts])
            for name in ("lower", "upper", "counts")
        )
        if has_counts and lower.dtype == float:
            # A count is the same as an interval that holds no other whole number.
            lower, upper = np.where(lower == upper, [lower, upper], np.floor([lower + 1, upper]))
        return [lower, upper, counts]

    if not all(map(np.array_equal, columns(data), columns(own))):
        raise PlainBayesError(
            f"{first} and {key} were given different data, so their scores cannot be compared. "
            "Give both the same rows, in the same order and on the same scale: for a model of "
            "log(y), use LogNormal on y itself."
        )
    if len({_densities(parts) for parts in (data, own)}) > 1:
        raise PlainBayesError(
            f"One of {first} and {key} gives these data probabilities, and the other densities, "
            "which cannot be compared. Give the continuous model each value as an interval, "
            "with pb.Censored.between(y - 0.5, y + 0.5)."
        )


def _densities(parts: list[Rows]) -> int:
    """How many rows are scored by a density, and not by a probability."""
    count = 0
    for rows in parts:
        if not rows.variable.is_discrete:
            is_atom = rows.lower == 0 if rows.distribution.has_atoms else False
            count += int(np.sum(rows.is_exact & np.logical_not(is_atom)))
    return count
