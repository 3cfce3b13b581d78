"""The marginals of many rows at once, where each row is a function of one Gaussian predictor.

A row's marginal does not depend on how it moves with the other rows. So one standard Normal can
drive every predictor, each through its own quantile function: one dimension in place of many.
"""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Normal
from plainbayes.distributions.numerical.skewed import Skewed, standardised
from plainbayes.distributions.symbolic import symbolic
from plainbayes.expressions import Call, Expression
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.graph import variable_for
from plainbayes.inference.predictors import is_by_row, predictors_of, with_stand_in
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import variables_of


def with_shared_noise(
    solution: Solution, expressions: list[Expression], shape: tuple[int, ...]
) -> tuple[Solution, list[Expression]] | None:
    """A solution with that noise in it, and expressions whose rows have the same marginals."""
    own = solution.first_eliminated(variables_of(expressions))
    if not isinstance(own, Block | Latent) or len(shape) != 1:
        return None
    predictor, *others = predictors_of(expressions, set(own.variables))
    if others or predictor.shape != shape:
        return None
    bodies, stand_in = with_stand_in(expressions, predictor, shape)
    given = own.distribution_of(predictor, solution.plan)
    if given is None or not all(is_by_row(x, stand_in) for x in bodies if stand_in in x.variables):
        return None
    prior = symbolic(Normal(0, 1))
    leaf = Closed(variable_for("noise", prior), prior)
    noise: Expression = leaf.variable
    if isinstance(given.distribution, Skewed):
        noise = Call.of(standardised, noise, given.distribution.skewness)
    value, wider = given.mean + np.sqrt(given.variance) * noise, solution.with_leaf(leaf)
    wider.new_draws = solution.new_draws
    return wider, [body.substitute({stand_in: value}) for body in bodies]
