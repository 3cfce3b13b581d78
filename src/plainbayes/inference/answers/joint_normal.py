"""The MultivariateNormal that a vector from a posterior is, where it is one."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import MultivariateNormal
from plainbayes.expressions import Constant, Expression, Points, as_expression
from plainbayes.expressions.linear import linear_pieces
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.solution import Solution
from plainbayes.numerics import Array


def joint_normal(solution: Solution, vector: Expression) -> MultivariateNormal | None:
    """For a vector that is linear in a Gaussian block with known scales, or a draw about one."""
    found = _moments(solution, solution.plan.expand(vector)) if vector.ndim == 1 else None
    return None if found is None else MultivariateNormal.unchecked(*found)


def _moments(solution: Solution, vector: Expression) -> tuple[Array, Array] | None:
    source, plan = solution.first_eliminated(vector.variables), solution.plan
    if isinstance(source, Closed) and vector is source.variable:
        draw = source.member(None, plan)
        if not isinstance(draw, MultivariateNormal) or draw.shape:
            return None
        noise = as_expression(draw.cov).folded()
        centre = _moments(solution, as_expression(draw.loc))
        return (centre[0], centre[1] + noise.value) if centre and type(noise) is Constant else None
    if not isinstance(source, Block) or source.factorised.variables:
        return None
    own = set(source.variables)
    if not vector.variables <= own or (pieces := linear_pieces(vector, own)) is None:
        return None
    with np.errstate(all="ignore"):
        projection = source.projector(pieces, vector.shape[0], is_joint=True)(Points({}))
        root = projection.root[..., 0]
    return projection.mean[:, 0], root @ root.T
