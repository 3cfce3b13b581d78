"""Rough values for the unknowns, from which searches start."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import at_points, parents
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import rough_bulk
from plainbayes.numerics import Array, Numbers


class TypicalValues:
    """A centre and a spread for any unknown: its prior's, with its parents at their centres."""

    def __init__(self, plan: Plan) -> None:
        self._priors = plan.initial_distributions
        self._values: dict[Variable, Array] = {}
        self._bulks: dict[Variable, tuple[Array, Array]] = {}

    def of(self, expression: Expression) -> Array:
        for variable in expression.variables:
            self.bulk(variable)
        return Points(self._values, 0)[expression]

    def prior(self, variable: Variable) -> Distribution:
        """Its prior, with its parents at their centres."""
        self.bulk(variable)
        return at_points(self._priors[variable], Points(self._values, 0))

    def bulk(self, variable: Variable) -> tuple[Array, Array]:
        ancestors, pending = set(), [variable]
        while pending:
            each = pending.pop()
            if each not in ancestors and each not in self._bulks:
                ancestors.add(each)
                pending += parents(self._priors[each])
        # An updated unknown's distribution may hold a later one, which needs a value by then.
        for each in ancestors if len(ancestors) > 1 else ():
            self._note(each, 0.0, 1.0)
        for each in in_order(ancestors):
            if each.categories:
                self._note(each, 0.0, 1.0)
            else:
                prior = at_points(self._priors[each], Points(self._values, 0))
                self._note(each, *rough_bulk(prior))
        return self._bulks[variable]

    def _note(self, variable: Variable, centre: Numbers, spread: Numbers) -> None:
        (lower, upper), table = variable.range, variable.table
        spread = np.where((spread > 0) & (spread < np.inf), spread, 1.0)
        margin = np.minimum(spread, upper - lower) / 2
        centre = np.where(np.isfinite(centre), centre, 0.0)
        centre = np.where(centre < upper, centre, upper - margin)
        centre = np.where(centre > lower, centre, lower + margin)
        value = np.round(centre) if variable.is_discrete else centre
        value = value if table is None else table[[len(table) // 2]].reshape(())
        self._bulks[variable] = centre, spread
        self._values[variable] = np.broadcast_to(value, variable.shape) if variable.shape else value
