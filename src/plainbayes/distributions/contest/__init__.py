"""Which of several independent draws is the greatest, and by how much each falls short.

With f and F for the densities and cdfs of the options,

    P(i is best) = ∫ fᵢ · ∏ⱼ≠ᵢ Fⱼ dx        E[best − i] = ∫ Fᵢ · (1 − ∏ⱼ≠ᵢ Fⱼ) dx

Only the favourite, whose mean is greatest, needs the second integral: each other loss is larger by
the difference of the means. Nothing cancels, so small answers keep their relative accuracy.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.contest.general import adds_up, of_any_options
from plainbayes.distributions.contest.integrals import on_the_line, sum_of_others
from plainbayes.distributions.contest.unconstrained import UNCONSTRAINED
from plainbayes.distributions.derived.arithmetic import require_broadcast
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array


class Standings(NamedTuple):
    """Each option's chance of being best and its expected loss, and their absolute errors."""

    chances: Array
    losses: Array
    chance_error: float
    loss_error: float


def standings_of(options: Distribution | list[Distribution], with_losses: bool) -> Standings:
    """The `contest`, with the errors that it takes on from the options."""
    chances, losses = contest(options, with_losses)
    inexact = [d for d in (options if isinstance(options, list) else [options]) if d.quantile_error]
    if not inexact:
        return Standings(chances, losses, 0.0, 0.0)
    # An option's chance rests on its own distribution, and on that of the best of the others.
    errors = 2 * np.array([d.quantile_error for d in inexact])
    widths = [np.max(d.bulk()[1]) for d in inexact] if with_losses else 0.0
    return Standings(chances, losses, float(errors.max()), float(np.max(errors * widths)))


@np.errstate(all="ignore")
def contest(options: Distribution | list[Distribution], with_losses: bool = True) -> Array:
    """Each option's chance of being best, with ties split evenly, and then its expected loss.

    `options` is a list, or a batch whose last axis runs over them. The answer has the shape
    (2, options, *members).
    """
    listed = options if isinstance(options, list) else [options]
    for option in listed:
        option.require_proper("chance of being best")
    family, shape = type(listed[0]), require_broadcast(listed)
    count, shape = (len(listed), shape) if listed is options else (shape[-1], shape[:-1])
    if count == 1:
        return np.array([np.ones((1, *shape)), np.zeros((1, *shape))])
    if family in UNCONSTRAINED and all(type(option) is family for option in listed):
        if isinstance(options, list):
            parameters = np.stack([_parameters(option, shape) for option in options], axis=1)
        else:
            parameters = np.moveaxis(_parameters(options, options.shape), -1, 1)
        unconstrained = UNCONSTRAINED[family](parameters.reshape(2, count, -1))
        totals, means = on_the_line(unconstrained), unconstrained.mean
    else:
        listed = listed if listed is options else [listed[0][..., i] for i in range(count)]
        totals, means = of_any_options(listed, shape, with_losses)
    results = _chances(totals[:-1]), _losses(totals[-1], means)
    return np.array(results).reshape(2, count, *shape)


def _chances(totals: Array) -> Array:
    if not adds_up(totals):
        miss = abs(totals.sum(axis=0) - 1).max()
        raise AccuracyError(
            f"The chances of being best miss a total of 1 by {miss:.1g}, since the options are "
            "too irregular to integrate. Truncate them, or use tables, from on_grid."
        )
    return np.minimum(totals, 1)


def _losses(least: Array, means: Array) -> Array:
    """Every option's loss, from the favourite's."""
    top = means.max(axis=0)
    losses = least + np.where(means == top, 0.0, top - means)
    if np.isfinite(losses).all() and np.isfinite(means).all():
        return losses
    # A loss is infinite where the own mean is −∞, or another is +∞. An undefined mean is both.
    is_infinite = ~(means > -np.inf) | (sum_of_others(1.0 * ~(means < np.inf)) > 0)
    if not np.all(is_infinite | np.isfinite(losses)):
        raise AccuracyError(
            "The expected losses are finite, but the options' tails are too irregular to "
            "integrate. Truncate them, or use tables, from on_grid."
        )
    return np.where(is_infinite, np.inf, losses)


def _parameters(option: Distribution, shape: tuple[int, ...]) -> Array:
    both = np.empty((2, *shape))
    both[0], both[1] = option.parameters
    return both
