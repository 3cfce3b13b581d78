"""The distribution of a quantity in a core's discrete unknowns."""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.tables.keys import whole_if_all
from plainbayes.errors import LimitError
from plainbayes.expressions import Apply, Constant, Expression, Variable, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.workload import blocks, work_of
from plainbayes.inference.conditionals.plate_expressions import MemberMoments
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.long_sums import LongSum
from plainbayes.inference.routes import Approximation
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_kinds import QuadratureRule
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.tolerances import DEPTH, LEAST_SPREAD

_MOST_SETTINGS, _FEW_UNKNOWNS = 1000, 3


def table(core: Core, quantity: Expression, about: Expression) -> Distribution | None:
    """None for a function of a whole number whose values are too many to list."""
    if long_sum := core.long_sum_in([quantity]):
        return inherit(long_sum.marginal, core.error) if long_sum.variable is quantity else None
    rule, error, first = core.rule, 0.0, in_order(quantity.variables)[0]
    if core.dims:

        def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
            shares = np.exp(_log_shares(core, rule, first))
            # Where one value is all but certain, the sd rests on the small chance of the others.
            spread = np.sqrt(np.sort(shares)[:-1].sum())
            units = np.append(np.full(len(shares), 0.5), max(spread, LEAST_SPREAD))
            return np.append(shares.cumsum(), spread), units

        _, error, rule = core.refine(measure, [])
    error = core.checked(max(error, core.error), about)
    if not isinstance(quantity, Variable):
        return inherit(_table_of_nodes(core, rule, quantity), error)
    values = core.integrand.sums.domains[quantity].values
    return inherit(table_of_values(values, _log_shares(core, rule, quantity)), error)


def _log_shares(core: Core, rule: QuadratureRule, variable: Variable) -> Array:
    """Of each value. Where the unknowns are many, the first to be asked for pays for them all."""
    sums, place = core.integrand.sums, core.integrand.coordinates.place
    if not core.dims or len(sums.domains) <= _FEW_UNKNOWNS:
        return core.log_shares_of(variable, rule)
    if rule not in sums.shares:
        shares: dict[Variable, Array] = dict.fromkeys(sums.domains, np.array(-np.inf))
        for block in blocks(len(rule.log_shares), sums.largest()):
            for each, logs in sums.marginals(place(rule.points[:, block])[0]).items():
                logs = np.fmax(logs + (rule.log_shares[block] - log_sum(logs, axis=0)), -np.inf)
                shares[each] = np.logaddexp(shares[each], log_sum(logs, axis=1))
        sums.shares[rule] = shares
    return sums.shares[rule][variable]


def by_lumps(core: Core, long_sum: LongSum, quantity: Expression) -> Approximation[Distribution]:
    """The longest table that can be afforded, in whose tail a value stands for several."""
    size = long_sum.most_values(core.rule)
    lumps = long_sum.lumps(size)
    # A quantity that goes up and down gathers an error from each lump, and not only from one.
    is_uneven = any(isinstance(node, Apply) or is_call(node, np.mod) for node in quantity.nodes())
    error = 3 * np.linalg.norm(lumps) if is_uneven else lumps.max(initial=0)
    found = _table_of_nodes(core, core.resummed(core.rule, size), quantity)
    return Approximation(found, max(float(error), core.error))


def _table_of_nodes(core: Core, rule: QuadratureRule, quantity: Expression) -> Pmf:
    nodes = core.nodes(rule, quantity.variables)
    parts = blocks(len(nodes.log_shares), work_of([quantity]))
    values = np.concatenate([nodes.points(block)[quantity] for block in parts])
    return table_of_values(values, nodes.log_shares)


def tables_of_members(core: Core, source: MemberMoments) -> list[Pmf]:
    """A table for each member of a group of discrete unknowns that was summed out."""
    nodes = core.nodes(core.rule, source.variables)
    # For each value, its probability in each member.
    chances: dict[object, Array] = {}
    for block in blocks(len(nodes.log_shares), work_of([source])):
        values, shares = np.broadcast_arrays(*source.cloud(nodes.points(block)))
        shares = shares * np.exp(nodes.log_shares[block])
        for value in set(values.ravel().tolist()):
            chances[value] = chances.get(value, 0.0) + (shares * (values == value)).sum(axis=(1, 2))
    labels = [label for label in source.terms.variable.categories or () if label in chances]
    listed = np.array(list(dict.fromkeys([*labels, *chances])), dtype=values.dtype)
    return [table_of_values(listed, row) for row in np.log([chances[x] for x in listed]).T]


def likely_settings(core: Core, quantity: Expression) -> list[dict[Expression, Expression]]:
    """The values that a quantity's discrete unknowns take together, apart from the negligible."""
    discrete = in_order(variable for variable in quantity.variables if variable.is_discrete)
    long_sum, size = core.long_sum_in([quantity]), 4 * _MOST_SETTINGS
    nodes = core.nodes(core.resummed(core.rule, size) if long_sum else core.rule, discrete)
    nodes = nodes.where(nodes.log_shares > -DEPTH)
    settings = zip(*[nodes.values[variable].tolist() for variable in discrete], strict=True)
    rows = {setting: row for row, setting in enumerate(settings)}.values()
    if len(rows) > _MOST_SETTINGS or (long_sum and long_sum.lumps(size).sum() > core.aim):
        raise LimitError(
            f"`{quantity}` mixes continuous unknowns with too many settings of discrete "
            "ones. Its mean and sd are available; for more, use post.prob or post.sample()."
        )
    return [{v: Constant(nodes.values[v][row, ...]) for v in discrete} for row in rows]


def table_of_values(values: Array, log_weights: Array) -> Pmf:
    """A table, of integers if the values are all whole."""
    return Pmf.from_logs(whole_if_all(values), log_weights)
