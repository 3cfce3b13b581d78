"""How much the answers depend on the priors, by power scaling (Kallioinen and others, 2024)."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr, ndtri_exp

from plainbayes.display import plots
from plainbayes.display.tables import Row
from plainbayes.display.text import in_words
from plainbayes.distributions import DiscreteUniform, Uniform
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import AccuracyError, ImproperError, LimitError, PlainBayesError
from plainbayes.inference.checks.finding import Finding
from plainbayes.inference.checks.powers import scalable, with_powers
from plainbayes.inference.conditionals.base import member_names
from plainbayes.inference.point_masses import with_most_point_masses
from plainbayes.inference.queries import Queries

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POWERS = {"weaker": 0.5, "stronger": 2.0}
# The prior matters if a mean moves by so many sds, or an sd changes by this factor.
_MATTERS, _WIDENS = 0.3, 1.2
# In a conflict the data are so many sds out in the prior's prediction, and the prior has an effect.
_CONFLICT, _ANY_EFFECT = 2.5, 0.1
_ONE_SD = float(ndtr(1) - ndtr(-1))
_MOST_PLOTTED = 30
_FLAT = Uniform | DiscreteUniform


class Sensitivity(Finding):
    """For each unknown, how its mean and sd change with the strength of the priors."""

    @np.errstate(all="ignore")
    def __init__(self, post: Queries, *names: str) -> None:
        if not post.evidence:
            raise PlainBayesError(
                "With no evidence, all is prior. Give data, as in m.given(y=[1])."
            )
        if not (scaled_priors := {v: post.graph.priors[v] for v in scalable(post)}):
            raise PlainBayesError(
                "No unknown that bears on the evidence has a prior to make weaker or stronger. "
                "Give a prior to a parameter that is now fixed."
            )
        base = post.summary(*names, mass=_ONE_SD)
        notes = [
            "weaker and stronger are how far the mean moves, in sds, with the priors to the power "
            "1/2 and 2. sd ratio is the largest factor by which the sd changes."
        ]
        others: dict[str, dict[Hashable, Row]] = {}
        caveats: list[str] = []
        for column, power in _POWERS.items():
            try:
                scaled = with_powers(post, power)
                found = with_most_point_masses(Queries, *scaled)
                others[column] = found.summary(*names, mass=_ONE_SD).to_dict()
            except (ImproperError, AccuracyError, LimitError) as refusal:
                if caveats:
                    raise
                what = "improper" if isinstance(refusal, ImproperError) else "out of reach"
                caveats.append(f"The posterior under {column} priors is {what}, so is not counted.")
        if flat := [v.name for v, x in scaled_priors.items() if isinstance(x, _FLAT)]:
            caveats.append(f"No power moves the bounds of {in_words(flat)}: try others by hand.")
        surprises = _surprises(post)
        rows = {
            label: _row(row, {k: x[label] for k, x in others.items()}, surprises.get(label, 0.0))
            for label, row in base.items()
        }
        errors = {
            label: max(base.errors.get(label, 0) / (_bulk(row)[1] or 1), 5e-3)
            for label, row in base.items()
        }
        order = sorted(rows, key=lambda label: rows[label]["verdict"] is None)
        super().__init__({label: rows[label] for label in order}, errors, notes)
        conflicts, leaning = (
            [str(label) for label in rows if rows[label]["verdict"] == verdict]
            for verdict in ("conflict", "prior matters")
        )
        said = [f"The data conflict with the prior of {in_words(conflicts)}."] if conflicts else []
        said += [f"The priors matter to {in_words(leaning)}."] if leaning else []
        said = said or ["The answers depend little on the strength of the priors."]
        self.answer = " ".join(said + caveats)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how far each mean moves; of many unknowns, those that move most."""
        moves = np.array([[row[x] for x in _POWERS] for row in self.values()], float)
        kept = np.sort(np.argsort(-np.fmax.reduce(np.abs(moves), axis=1))[:_MOST_PLOTTED])
        labels, (weaker, stronger) = [list(self)[i] for i in kept], moves[kept].T
        ax = plots.axes(ax, (6.4, max(0.22 * len(kept) + 1.4, 3)))
        for edge in (-_MATTERS, _MATTERS):
            ax.axvline(edge, color=plots.GREY, linestyle="--", linewidth=1)
        plots.intervals(labels, weaker, 0 * weaker, weaker, ax, label="weaker priors")
        plots.intervals(labels, stronger, 0 * stronger, stronger, ax, label="stronger priors")
        return plots.finish(ax, "change in the mean, in sds")


def _bulk(row: Row, is_robust: bool = False) -> tuple[float, float]:
    """The mean and sd; or where those do not exist, the median and half of the middle."""
    if "probability" in row:
        return row["probability"], np.sqrt(row["probability"] * (1 - row["probability"]))
    if is_robust or not np.isfinite(row["sd"]):
        return row["median"], (row["upper"] - row["lower"]) / 2
    return row["mean"], row["sd"]


def _row(base: Row, others: dict[str, Row], surprise: float) -> Row:
    is_robust = not all(np.isfinite(row.get("sd", 0)) for row in (base, *others.values()))
    mean, sd = _bulk(base, is_robust)
    scaled = {column: _bulk(row, is_robust) for column, row in others.items()}
    moves = {
        column: float((x - mean) / sd) if x != mean else 0.0 for column, (x, _) in scaled.items()
    }
    ratios = [max(np.divide(x, sd), np.divide(sd, x)) for _, x in scaled.values() if x != sd]
    ratio, most = float(max(ratios, default=1)), max(map(abs, moves.values()), default=0)
    verdict = "prior matters" if most > _MATTERS or ratio > _WIDENS else None
    verdict = "conflict" if surprise > _CONFLICT and most > _ANY_EFFECT else verdict
    return dict.fromkeys(_POWERS) | moves | {"sd ratio": ratio, "verdict": verdict}


def _surprises(post: Queries) -> dict[Hashable, float]:
    """For each prior, how many sds the data are from what it predicts.

    On the scale where the prior is a standard Normal, a posterior mean has a variance, over the
    data that the model might give, of one less the posterior's.
    """
    found: dict[Hashable, float] = {}
    for variable in scalable(post):
        prior = post.graph.priors[variable]
        if parents(prior) or prior.event_shape or prior.labels or not prior.is_proper:
            continue
        levels = ndtr([-1, 0, 1]).reshape(3, *[1] * variable.ndim)
        x, prior = np.asarray(post[variable].quantile(levels), float), concrete(prior)
        # A discrete value counts as little out as it can.
        below, above = prior.raw_logcdf(x), prior.raw_logsf(prior.just_below(x))
        low, middle, high = np.minimum(ndtri_exp(below), 0) - np.minimum(ndtri_exp(above), 0)
        # Where the data say little, so slight a narrowing is not measured well.
        scores = np.abs(middle) / np.sqrt(np.fmax(1 - (high - low) ** 2 / 4, 0.1))
        names = member_names(variable.name, variable) if variable.shape else [variable.name]
        found |= zip(names, np.ravel(scores).tolist(), strict=False)
    return found
