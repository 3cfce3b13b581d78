"""Computing parameters from their logs, so that no spelling of a link overflows or rounds to 1."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plainbayes.distributions import (
    Bernoulli,
    BetaBinomial,
    Binomial,
    Categorical,
    Distribution,
    Mixture,
    Multinomial,
    Poisson,
)
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import OfDistribution
from plainbayes.expressions import Call, Expression, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.logarithms import log_odds_of, log_of, may_saturate, without_overflow
from plainbayes.expressions.operations import OPERATIONS, Operation
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import LogDensity, Sealed, unweighted, weighted
from plainbayes.numerics import Array
from plainbayes.numerics.log_arrays import bounded_exp, from_log_odds, from_logs
from plainbayes.numerics.special import log_choose

# The families whose densities go on falling where an amount is too small for a float.
_READ_LOGS = Poisson, BetaBinomial, Categorical, Multinomial

OPERATIONS[from_logs] = OPERATIONS[bounded_exp] = OPERATIONS[np.exp]._replace(inverse=None)
OPERATIONS[from_log_odds] = Operation(span=lambda x: (0, 1))


def in_logs(plan: Plan, term: Expression) -> Expression:
    """The same term, with each chance found from its log odds and each amount from its log."""
    counts, density = unweighted(term)
    if not isinstance(density, OfDistribution) or not any(map(may_saturate, density.children)):
        return term
    family, may_fuse = density.distribution, "use_logits" not in plan.settings.skipped
    if may_fuse and isinstance(density, LogDensity) and isinstance(family, Bernoulli | Binomial):
        successes, chance = density.value, as_expression(family.p)
        trials = as_expression(family.n if isinstance(family, Binomial) else 1)
        if not successes.variables | trials.variables:
            logs: Expression = Call(
                log_logistic, successes, successes - trials, trials, log_odds_of(chance)
            )
            if isinstance(family, Binomial):
                logs = logs + Call.of(log_choose, trials, successes)
            return weighted(Sealed(logs, density.formula), counts)
    changes = dict(parameters_in_logs(density.distribution))
    changes = {old: new for old, new in changes.items() if new is not old}
    return (
        weighted(Sealed(density.substitute(changes), density.formula), counts) if changes else term
    )


def parameters_in_logs(
    part: object, is_component: bool = False
) -> Iterator[tuple[Expression, Expression]]:
    """A component whose parameter overflowed would take the mass of its whole mixture with it."""
    if isinstance(part, Family):
        for constraint, value in zip(part.constraints.values(), part.parameters, strict=True):
            if not may_saturate(value) or constraint.event_ndim > 1:
                continue
            trial = np.ones((1,) * constraint.event_ndim)
            if constraint.holds(-trial) or constraint.whole:
                yield value, without_overflow(value)
            elif not constraint.holds(2 * trial) and not constraint.event_ndim:
                yield value, Call(from_log_odds, log_odds_of(value))
            elif isinstance(part, _READ_LOGS):
                yield value, Call(from_logs, log_of(value))
            elif is_component:
                yield value, Call(bounded_exp, log_of(value))
            elif not is_call(value, np.exp):
                yield value, Call.of(np.exp, log_of(value))
    elif isinstance(part, Distribution | list | tuple):
        if isinstance(part, Mixture) and not part.in_logs:
            weights = as_expression(part.weights)
            if may_saturate(weights):
                yield weights, Call(from_logs, log_of(weights))
        for inner in vars(part).values() if isinstance(part, Distribution) else part:
            yield from parameters_in_logs(inner, is_component or isinstance(part, Mixture))


def log_logistic(wins: Array, less_losses: Array, trials: Array, x: Array) -> Array:
    """wins · log p + losses · log(1 − p), where x is the log odds of p."""
    # In place, since this is most of the work of a logistic regression.
    shape = np.broadcast(wins, less_losses, x).shape
    logs, cost = (np.empty_like(x, float, shape=shape) for _ in range(2))
    np.minimum(x, 0, out=logs)
    np.maximum(x, 0, out=cost)
    logs *= wins
    cost *= less_losses
    logs += cost
    if not np.isfinite(x).all():
        # No count, times an infinite log, adds nothing.
        logs[np.isinf(x) & np.isnan(logs)] = 0
    np.exp(np.copysign(x, -1.0, out=cost), out=cost)
    cost += 1
    np.log(cost, out=cost)
    cost *= trials
    logs -= cost
    return logs


OPERATIONS[log_logistic] = Operation()
