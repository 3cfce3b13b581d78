"""Which of several independent draws is the greatest, and by how much each falls short.

With f and F for the densities and cdfs of the options,

    P(i is best) = ∫ fᵢ · ∏ⱼ≠ᵢ Fⱼ dx        E[best − i] = ∫ Fᵢ · (1 − ∏ⱼ≠ᵢ Fⱼ) dx

Neither subtracts nearly equal numbers, so small answers keep their relative accuracy.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.contest.any_options import of_any_options
from plainbayes.distributions.contest.one_family import of_one_family
from plainbayes.distributions.contest.scores import SCORES
from plainbayes.distributions.derived.arithmetic import require_broadcast
from plainbayes.numerics import Array


class Standings(NamedTuple):
    """Each option's chance of being best and its expected loss, and their absolute errors."""

    chances: Array
    losses: Array
    chance_error: float
    loss_error: float


def standings_of(options: Any, with_losses: bool) -> Standings:
    """The `contest`, with the errors that it takes on from the options."""
    chances, losses = contest(options, with_losses)
    inexact = [d for d in (options if isinstance(options, list) else [options]) if d.quantile_error]
    if not inexact:
        return Standings(chances, losses, 0.0, 0.0)
    # An option's chance rests on its own distribution, and on that of the best of the others.
    errors = 2 * np.array([d.quantile_error for d in inexact])
    widths = [np.max(d._bulk()[1]) for d in inexact] if with_losses else 0.0
    return Standings(chances, losses, float(errors.max()), float(np.max(errors * widths)))


@np.errstate(all="ignore")
def contest(options: Any, with_losses: bool = True) -> Array:
    """Each option's chance of being best, with ties split evenly, and then its expected loss.

    `options` is a list, or a batch whose last axis runs over them. The answer has the shape
    (2, options, *members).
    """
    if isinstance(options, Distribution):
        if type(options) in SCORES and options.shape[-1] > 1:
            options._require("chance of being best")
            parameters = _parameters(options, options.shape)
            order = 0, -1, *range(1, len(options.shape))
            return of_one_family(SCORES[type(options)], parameters.transpose(order))
        options = [options[..., i] for i in range(options.shape[-1])]
    shape, family = require_broadcast(options), type(options[0])
    for option in options:
        option._require("chance of being best")
    if len(options) == 1:
        return np.array([np.ones((1, *shape)), np.zeros((1, *shape))])
    if family in SCORES and all(type(option) is family for option in options):
        parameters = np.array([_parameters(option, shape) for option in options])
        return of_one_family(SCORES[family], parameters.swapaxes(0, 1))
    return of_any_options(options, shape, with_losses)


def _parameters(option: Distribution, shape: tuple[int, ...]) -> Array:
    both = np.empty((2, *shape))
    both[0], both[1] = option.parameters
    return both
