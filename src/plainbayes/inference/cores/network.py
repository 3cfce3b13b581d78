"""One core for all of a large discrete network, so that its marginals share their work."""

from __future__ import annotations

import numpy as np

from plainbayes.errors import LimitError
from plainbayes.expressions import Variable
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.domains import Domains
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.plan import Plan, Settings
from plainbayes.inference.rules.subtotals import narrow_tables

# With no more barren nodes than this, or with larger tables, each question is better off alone.
_FEW_NODES, _MOST_CELLS = 20, 1_000_000


def whole_network(base: Plan, cores: list[Core]) -> Core | None:
    """The exact sums, joined by the barren nodes below them that have few values.

    Otherwise a question on a barren node sums over its ancestors afresh, which is quadratic in
    the length of a chain.
    """
    core_of = {v: core for core in cores if core.is_finite_sum for v in core.variables}
    barren: dict[Variable, Closed] = {}
    for each in reversed(base.conditionals):
        is_listed = isinstance(each, Closed) and _has_few_values(each.variable)
        if is_listed and all(v in barren or v in core_of for v in each.parents(base)):
            assert isinstance(each, Closed)
            barren[each.variable] = each
    above = {parent for each in barren.values() for parent in each.parents(base)}
    if len(above & barren.keys()) <= _FEW_NODES:
        return None
    plan = Plan(Settings(base.settings.tol, base.settings.skipped))
    plan.initial_distributions, plan.traits = base.initial_distributions.copy(), base.traits.copy()
    for core in [core for core in cores if core.is_finite_sum and above & set(core.variables)]:
        plan.unknowns |= dict.fromkeys(core.variables)
        plan.terms += core.terms
    plan.edges += [edge for edge in base.edges if edge.variables <= plan.unknowns.keys()]
    for variable, each in barren.items():
        plan.declare(variable, each.member(None, base))
    narrow_tables(plan)
    unsummed = Integrand(plan, list(plan.unknowns), plan.terms)
    try:
        sums = unsummed.over(Domains(unsummed, may_integrate=False).current()).sums
        is_small = sums.largest() <= _MOST_CELLS
    except LimitError:
        is_small = False
    return Core(plan, list(plan.unknowns), plan.terms) if is_small else None


def _has_few_values(variable: Variable) -> bool:
    size = np.ptp(variable.range) + 1 if variable.table is None else len(variable.table)
    return variable.is_discrete and not variable.shape and size**2 <= _MOST_CELLS
