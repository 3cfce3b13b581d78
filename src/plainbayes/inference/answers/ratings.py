"""A predicted rating, from the chance of being under each cut, which has one linear predictor."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from plainbayes.distributions import Categorical, Distribution, OrderedLogit
from plainbayes.distributions.accuracy import inherit
from plainbayes.expressions import Expression, as_expression
from plainbayes.inference.answers.query import Query
from plainbayes.inference.narration.rewrites import rated
from plainbayes.inference.validity import validity_events


def average_rating(query: Query, rating: Distribution, about: Expression) -> Distribution | None:
    """None, unless it is a rating whose cuts are sure to rise."""
    if not isinstance(rating, OrderedLogit) or rating.cuts.ndim > 1:
        return None
    if validity_events(rating, query.solution.plan.first_priors):
        return None
    chances = [
        query.aside().marginal(expit(cut - rating.eta)) for cut in as_expression(rating.cuts)
    ]
    cdf = np.maximum.accumulate([chance.mean() for chance in chances])
    found = Categorical.unchecked(np.moveaxis(np.diff(cdf, axis=0, prepend=0, append=1), 0, -1))
    error = sum(chance.error * chance.std() for chance in chances)
    query.say(rated, about, rating, found)
    return inherit(found, float(np.max(error / np.minimum(found.std(), 1))))
