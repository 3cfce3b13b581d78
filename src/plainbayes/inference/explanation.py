"""The derivation of a posterior or of one answer, and the Bayes factor between two models."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plainbayes.display.derivation import Derivation
from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.symbolic import Group
from plainbayes.errors import PlainBayesError
from plainbayes.inference import narration
from plainbayes.inference.answers.marginalization import PosteriorQuery
from plainbayes.inference.answers.probabilities import chance
from plainbayes.inference.queries import Key, Queries

if TYPE_CHECKING:
    pass


@np.errstate(all="ignore")
def explain(post: Queries, query: Key | Distribution | Group | None = None) -> Derivation:
    """The steps to the posterior, and then those for one event, expression or prediction."""
    steps = [narrate() for narrate in post.solution.plan.steps]
    steps += [narration.integrated(core) for core in post.solution.cores]
    asked = PosteriorQuery(post.solution)
    if isinstance(query, Distribution | Group):
        post.prediction(asked, query)
    elif query is not None and post.graph.find(query).is_event:
        chance(asked, post.quantity(query))
    elif query is not None:
        title = post.titled(query, post.graph.find(query))
        asked.say(narration.result, title, asked.marginal(post.quantity(query), title))
    else:
        solved = {*post.solution.core_of, *post.evidence.data}
        for variable in post.graph.priors:
            if variable not in solved and (post.evidence or not post.improper):
                asked.marginal(variable)
        named = {v: post[v] for v in post.solution.core_of if v in post.graph.priors}
        if named:
            asked.say(narration.results, named)
    return Derivation(steps + [narrate() for narrate in asked.steps])


def bayes_factor(first: Queries | Pmf, second: Queries | Pmf) -> float:
    """How many times more probable the evidence is under the first model than under the second."""
    if not all(isinstance(each, Queries | Pmf) for each in (first, second)):
        raise PlainBayesError("bayes_factor takes two results of given(), or two updated tables.")
    with np.errstate(over="ignore"):
        return float(np.exp(first.log_evidence - second.log_evidence))
