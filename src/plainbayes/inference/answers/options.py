"""Options for a contest, of which some came from one posterior and may depend on one another."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.contest import Standings, standings_of
from plainbayes.distributions.derived.arithmetic import require_broadcast
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Stack
from plainbayes.expressions.rows import take
from plainbayes.inference.answers.contests import Contest
from plainbayes.inference.answers.dependence import shared_sources
from plainbayes.inference.answers.origins import Fit, NewDraws, Origin
from plainbayes.inference.answers.vectors import marginals_of


def standings(options: Distribution | list[Distribution], with_losses: bool) -> Standings:
    """`standings_of` a list of options, or of a vector whose last axis runs over them."""
    if isinstance(options, Distribution):
        origin: Any = options.origin
        if origin.is_independent:
            return standings_of(marginals_of(options), with_losses)
        _require_numbers(options)
        *shape, size = origin.expression.shape
        rows = np.arange(math.prod(shape) * size).reshape(-1, size)
        vectors = [take(origin.expression, row) for row in rows] if shape else [origin.expression]
        return _of_each(origin.fit, origin.new, vectors, tuple(shape), with_losses)
    fits = _fits_that_tie(options)
    if not fits:
        return standings_of([marginals_of(option) for option in options], with_losses)
    if len(fits) > 1:
        raise PlainBayesError(
            "These options come from several posteriors, and depend on one another within each. "
            "Put the models in one, or compare the draws of each posterior's sample()."
        )
    (fit,), shape = fits, require_broadcast(options)
    origins = [_within(fit, option) for option in options]
    new = {variable: each for origin in origins for variable, each in origin.new.items()}
    vectors = [
        Stack(*[take(origin.expression, row, shape) for origin in origins])
        for row in range(math.prod(shape))
    ]
    return _of_each(fit, new, vectors, shape, with_losses)


def _fits_that_tie(options: list[Distribution]) -> list[Fit]:
    """The fits in which some of the options depend on one another."""
    groups: dict[Any, list[Origin]] = {}
    for origin in (option.origin for option in options):
        if isinstance(origin, Origin):
            groups.setdefault(origin.fit or origin.whole or origin, []).append(origin)
    return [fit for fit, origins in groups.items() if len(origins) > 1 and _are_tied(origins)]


def _are_tied(origins: list[Origin]) -> bool:
    first = origins[0]
    if first.fit is None and (first.whole or first).is_independent:
        return False
    new = {variable: each for origin in origins for variable, each in origin.new.items()}
    solution = first.required_fit().with_leaves(new)
    numbered = [(origin.expression, np.array(i, float)) for i, origin in enumerate(origins)]
    return bool(shared_sources(solution, numbered))


def _within(fit: Fit, option: Distribution) -> Origin:
    """An option as a quantity in the fit. One from elsewhere is a new draw."""
    _require_numbers(option)
    if isinstance(option.origin, Origin) and option.origin.fit is fit:
        return option.origin
    if isinstance(option, Pmf) and len(option) == 1:
        return Origin(fit, Constant(option.values[0] * 1.0))
    return fit.new_draw("option", marginals_of(option), None, None)


def _require_numbers(option: Distribution) -> None:
    option.require_proper(
        "chance of being best", numeric=option.labels is not None or not option.origin
    )


def _of_each(
    fit: Fit, new: NewDraws, vectors: list[Expression], shape: tuple[int, ...], with_losses: bool
) -> Standings:
    """A contest for each vector, with the results in this shape after the axis of the options."""
    found = [Contest(Origin(fit, vector, new=new), with_losses).standings() for vector in vectors]
    chances, losses, chance_errors, loss_errors = map(np.array, zip(*found, strict=True))
    chances, losses = (each.T.reshape(-1, *shape) for each in (chances, losses))
    return Standings(chances, losses, chance_errors.max(), loss_errors.max())
