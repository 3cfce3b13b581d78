"""A conditional whose rows each depend on one member of a plate, averaged over that and the core.

The mixture has a component at each of the member's nodes, for each of the core's.
"""

from __future__ import annotations

import itertools

import numpy as np

from plainbayes.distributions import Distribution, Mixture
from plainbayes.expressions import Expression
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.mixtures import CDF_PER_SD
from plainbayes.inference.routes import Approximation
from plainbayes.inference.terms import variables_of
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_kinds import QuadratureRule

_TEST_LEVELS = np.array([0.003, 0.05, 0.3, 0.55, 0.8, 0.97, 0.998])
_MOST_NODES = 500
# The share of the aim that is lost with the lightest components.
_SPARED = 0.1


def plate_mixture(
    core: Core, family: Distribution, parameters: list[Expression]
) -> Approximation[Distribution]:
    """The family with these parameters, where `MemberMoments` stands for a function of a member."""
    variables, closenesses = variables_of(parameters), itertools.count(0.5, 0.25)
    shape = next(each.expression.shape for each in parameters if isinstance(each, MemberMoments))
    mixtures: dict[QuadratureRule, Mixture] = {}
    tests: list[Array] = []

    def mixture(rule: QuadratureRule, closeness: float) -> Mixture:
        nodes = core.nodes(rule, variables)
        least = core.aim * _SPARED / len(nodes.log_shares)
        nodes = nodes.where(nodes.log_shares > np.log(least))
        points, values = nodes.points(), []
        for each in parameters:
            if isinstance(each, MemberMoments):
                value, shares = each.cloud(points, closeness)
            else:
                value = points[each][..., None, :]
            values.append(value)
        weights = shares * np.exp(nodes.log_shares)
        is_kept = weights.max(axis=0) > least / weights.shape[1]
        *columns, weights = (
            np.broadcast_to(x, weights.shape)[:, is_kept].reshape(*shape, -1)
            for x in (*values, weights)
        )
        # A node that weighs nothing in its own row may lie where no parameter is valid.
        heaviest = weights.argmax(axis=-1)[..., None]
        safe = (np.where(weights > 0, x, np.take_along_axis(x, heaviest, -1)) for x in columns)
        return Mixture.from_logs(family.map_parameters(lambda *_: next(safe)), np.log(weights))

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        found = mixtures[rule] = mixture(rule, next(closenesses))
        if not tests:
            tests.append(found.raw_quantile(_TEST_LEVELS.reshape(-1, *[1] * len(shape))))
        return found.raw_cdf(tests[0]), CDF_PER_SD

    _, error, rule = core.refine(measure, parameters, _MOST_NODES)
    return Approximation(mixtures[rule], max(error, core.error, core.aim * _SPARED))
