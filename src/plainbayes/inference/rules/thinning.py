"""Binomial thinning: a count of which each item is noticed with some chance."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Binomial, Distribution, Poisson
from plainbayes.expressions import Variable, as_expression
from plainbayes.expressions.solving import may_vanish
from plainbayes.inference import narration
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.graph import variable_for
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity
from plainbayes.numerics.tolerances import TINY


def thin(plan: Plan, variable: Variable) -> bool:
    """The items that are noticed, and those that are missed, are counts of the same family."""
    own, others = plan.uses(variable)
    if own is None or len(others) != 1 or not isinstance(others[0], LogDensity):
        return False
    total, noticing, seen = own.distribution, others[0].distribution, others[0].value
    if not (isinstance(total, Poisson | Binomial) and isinstance(noticing, Binomial)):
        return False
    chance = as_expression(noticing.p)
    if (
        as_expression(noticing.n) is not variable
        or seen.shape != variable.shape
        or variable in chance.variables
    ):
        return False
    if chance.range[0] < 0 or chance.range[1] > 1:
        return False
    # Thinning keeps a negative rate negative, but could bring a chance above 1 back under it.
    if own.may_be_invalid and (isinstance(total, Binomial) or may_vanish(chance)):
        return False
    noticed: Distribution
    missed: Distribution
    if isinstance(total, Poisson):
        noticed = Poisson.unchecked(chance * total.rate)
        missed = Poisson.unchecked((1 - chance) * total.rate)
    else:
        noticed = Binomial.unchecked(total.n, chance * total.p)
        rest = total.p * (1 - chance) / np.maximum(1 - chance * total.p, TINY)
        missed = Binomial.unchecked(total.n - seen, rest)
    unseen = variable_for(f"missed {variable}", missed, variable.shape, variable.labels)
    plan.replace([own, *others])
    plan.learn(LogDensity(noticed, seen))
    plan.define(variable, seen + unseen)
    plan.unknowns[unseen], plan.initial_distributions[unseen] = None, missed
    plan.remove(Closed(unseen, missed))
    plan.say(narration.thinned, variable, seen, noticed, missed)
    return True
