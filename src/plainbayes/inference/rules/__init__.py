"""Rewrite rules, the exact steps. Each changes a plan in place, and says whether it applied."""

from __future__ import annotations

from collections.abc import Callable

from plainbayes.expressions import Variable
from plainbayes.expressions.extremes import unrolled
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.barren import (
    are_many_confined,
    integrate_confined,
    remove_barren,
)
from plainbayes.inference.rules.capture_recapture import take_margin
from plainbayes.inference.rules.chains import sum_chain
from plainbayes.inference.rules.change_points import sum_over_stretches
from plainbayes.inference.rules.conjugacy import update
from plainbayes.inference.rules.equations import solve_equation
from plainbayes.inference.rules.gaussian import (
    compress_normal_rows,
    correlated_coefficients,
    integrate_gaussian_blocks,
)
from plainbayes.inference.rules.latent import integrate_latent_gaussian
from plainbayes.inference.rules.links import in_logs
from plainbayes.inference.rules.mixtures import unmix_vector
from plainbayes.inference.rules.ordinal import with_ratings_factorised
from plainbayes.inference.rules.plates import integrate_plate
from plainbayes.inference.rules.subtotals import narrow_tables
from plainbayes.inference.rules.sufficient_statistics import reduce_rows
from plainbayes.inference.rules.thinning import thin
from plainbayes.inference.rules.vectors import (
    factorise,
    split_if_apart,
    split_if_one_is_used,
    split_if_used_singly,
    split_vector,
    unpack_vector,
    whiten,
)

_FEW_TERMS = 4


def simplify(plan: Plan, keep: frozenset[Variable] = frozenset()) -> None:
    """Apply the rules until none applies. The unknowns in `keep` are not removed."""

    def each(rule: Callable[[Plan, Variable], bool], spared: frozenset[Variable] = keep) -> bool:
        if rule.__name__ in plan.settings.skipped:
            return False
        # Children before parents, so that a chain unravels in one pass.
        candidates = [variable for variable in reversed(plan.unknowns) if variable not in spared]
        results = [rule(plan, variable) for variable in candidates if variable in plan.unknowns]
        return any(results)

    def whole(rule: Callable[[Plan, frozenset[Variable]], bool]) -> bool:
        return rule.__name__ not in plan.settings.skipped and rule(plan, keep)

    may_approximate = plan.settings.binding_bounds is not None

    def approximated() -> bool:
        """It is costly, so it is not tried again once it has declined."""
        nonlocal may_approximate
        terms, factorised = plan.terms, with_ratings_factorised(plan.terms)
        plan.terms = factorised or terms
        may_approximate = factorised is not None and whole(integrate_latent_gaussian)
        if not may_approximate:
            plan.terms = terms
        return may_approximate

    each(unmix_vector)
    each(whiten, keep | correlated_coefficients(plan))
    each(split_if_used_singly)
    while plan.unknowns and (
        each(factorise)
        or each(sum_chain)
        or each(remove_barren)
        or each(solve_equation)
        or (are_many_confined(plan) and whole(integrate_confined))
        or each(thin)
        or each(sum_over_stretches)
        or whole(integrate_gaussian_blocks)
        or each(whiten)
        or (may_approximate and approximated())
        or each(update)
        or each(take_margin)
        or whole(integrate_confined)
        or each(split_if_one_is_used)
        or whole(split_if_apart)
        or whole(integrate_plate)
        or each(split_vector)
    ):
        pass
    split_vectors(plan)
    shorten_terms(plan)


def shorten_terms(plan: Plan) -> None:
    """Make the terms cheaper to evaluate, without removing any unknown."""
    for rule in (narrow_tables, reduce_rows, compress_normal_rows):
        if rule.__name__ not in plan.settings.skipped:
            rule(plan)
    plan.terms = [in_logs(plan, term) for term in plan.terms]


def split_vectors(plan: Plan) -> None:
    """Leave only single numbers as unknowns."""
    while vectors := [variable for variable in plan.unknowns if variable.shape]:
        for variable in vectors:
            unpack_vector(plan, variable)
    plan.terms = [unrolled(term, _FEW_TERMS) for term in plan.terms]
    plan.edges = [unrolled(edge, _FEW_TERMS) for edge in plan.edges]
