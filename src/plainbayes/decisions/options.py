"""Which of several uncertain options is best, and what a wrong choice costs."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.contest import Standings, standings_of
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_OPTIONS
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import estimate

# A number is an option that is certain.
Option = Distribution | float
Options = Distribution | Iterable[Option] | Mapping[Any, Option]


def prob_best(options: Options) -> Any:
    """The chance that each option has the greatest value. Ties are split evenly.

    Parameters
    ----------
    options
        A list or dict of distributions, or one batch whose last axis runs over the options. Those
        from one posterior keep their dependence, and others are independent. A number stands for
        an option that is certain. Options that are batches give an answer for each member.

    Returns
    -------
    A list, dict or array, in the same shape as `options`. Where the options or the answer
    were found numerically, each number or array has an absolute `error`.

    Examples
    --------
    >>> from plainbayes import Beta
    >>> round(prob_best({"A": Beta(10, 4), "B": Beta(8, 6)})["A"], 4)
    0.7945
    """
    found = _standings(options, with_losses=False)
    return _in_shape_of(options, found.chances, found.chance_error)


def expected_loss(options: Options) -> Any:
    """How far each option falls short of the best one, on average: E[max − option].

    It takes what `prob_best` takes, and answers in the same shape.
    """
    return best_and_loss(options)[1]


def best_and_loss(options: Options) -> tuple[Any, Any]:
    """`prob_best` and `expected_loss` together, for the price of one."""
    found = _standings(options, with_losses=True)
    chances = _in_shape_of(options, found.chances, found.chance_error)
    return chances, _in_shape_of(options, found.losses, found.loss_error)


def _standings(options: Options, with_losses: bool) -> Standings:
    given = options if isinstance(options, Distribution) and _length(options) else _listed(options)
    if (len(given) if isinstance(given, list) else _length(given)) > MAX_OPTIONS:
        raise LimitError(f"At most {MAX_OPTIONS:,} options can be compared. Drop the hopeless.")
    if not any(option.origin for option in (given if isinstance(given, list) else [given])):
        return standings_of(given, with_losses)
    from plainbayes.inference.answers.options import standings

    return standings(given, with_losses)


def _length(batch: Distribution) -> int:
    """How many options lie along the last axis."""
    shape = batch.origin.expression.shape if batch.origin else batch.shape
    return shape[-1] if shape else 0


def _listed(options: Options) -> list[Distribution]:
    items: list[Option] = []
    if isinstance(options, Iterable) and not isinstance(options, str | Distribution):
        given = options.values() if isinstance(options, Mapping) else options
        items = list(islice(given, MAX_OPTIONS + 1))
    if not items or not all(isinstance(d, (Distribution, int, float, np.number)) for d in items):
        raise PlainBayesError(
            "The options must be a list, a dict or a batch of distributions, with at least one in "
            f'it, not {reprlib.repr(options)}. For a variable of a model, pass post["name"].'
        )
    return [d if isinstance(d, Distribution) else Pmf([d]) for d in items]


def _in_shape_of(
    options: Options, answers: Array, error: float
) -> Array | list[Numbers] | dict[Hashable, Numbers]:
    if isinstance(options, Distribution):
        answers = answers if answers.ndim == 1 else np.moveaxis(answers, 0, -1)
        return estimate(answers, error) if error else answers
    items = answers.tolist() if answers.ndim == 1 else list(answers)
    items = [estimate(item, error) for item in items] if error else items
    return dict(zip(options, items, strict=True)) if isinstance(options, Mapping) else items
