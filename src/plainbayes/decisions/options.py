"""Which of several uncertain options is best, and what a wrong choice costs."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_OPTIONS


def prob_best(options: Any) -> Any:
    """The chance that each option has the greatest value. Ties are split evenly.

    Parameters
    ----------
    options
        A list or dict of independent distributions, or one batch whose last axis runs over the
        options. A number stands for an option that is certain. Options that are batches give an
        answer for each member.

    Returns
    -------
    A list, dict or array, in the same shape as `options`.

    Examples
    --------
    >>> from plainbayes import Beta
    >>> round(prob_best({"A": Beta(10, 4), "B": Beta(8, 6)})["A"], 4)
    0.7945
    """
    return _in_shape_of(options, _contest(options, with_losses=False)[0])


def expected_loss(options: Any) -> Any:
    """How far each option falls short of the best one, on average: E[max − option].

    It takes what `prob_best` takes, and answers in the same shape.
    """
    return best_and_loss(options)[1]


def best_and_loss(options: Any) -> tuple[Any, Any]:
    """`prob_best` and `expected_loss` together, for the price of one."""
    results = _contest(options, with_losses=True)
    return _in_shape_of(options, results[0]), _in_shape_of(options, results[1])


def _contest(options: Any, with_losses: bool) -> Any:
    # Imported here to keep `import plainbayes` quick.
    from plainbayes.distributions.contest import contest

    if isinstance(options, Distribution) and options.shape and options.shape[-1]:
        given, count = options, options.shape[-1]
    else:
        given = _listed(options)
        count = len(given)
    if count > MAX_OPTIONS:
        raise LimitError(f"At most {MAX_OPTIONS:,} options can be compared. Drop the hopeless.")
    return contest(given, with_losses)


def _listed(options: Any) -> Any:
    items = []
    if isinstance(options, Iterable) and not isinstance(options, str | Distribution):
        given = options.values() if isinstance(options, Mapping) else options
        items = list(islice(given, MAX_OPTIONS + 1))
    if not items or not all(isinstance(d, (Distribution, int, float, np.number)) for d in items):
        raise PlainBayesError(
            "The options must be a list, a dict or a batch of distributions, with at least one in "
            f'it, not {reprlib.repr(options)}. For a variable of a model, pass post["name"].'
        )
    return [d if isinstance(d, Distribution) else Pmf([d]) for d in items]


def _in_shape_of(options: Any, answers: Any) -> Any:
    if isinstance(options, Distribution):
        return answers if answers.ndim == 1 else np.moveaxis(answers, 0, -1)
    items = answers.tolist() if answers.ndim == 1 else list(answers)
    return dict(zip(options, items, strict=True)) if isinstance(options, Mapping) else items
