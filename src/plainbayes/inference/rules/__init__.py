"""The exact steps. Each rewrites a plan in place, and says whether it found anything to do."""

from __future__ import annotations

from collections.abc import Callable

from plainbayes.expressions import Variable
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.conjugacy import update
from plainbayes.inference.rules.gaussian import compress_normal_rows, integrate_gaussian_blocks
from plainbayes.inference.rules.groups import integrate_members
from plainbayes.inference.rules.leaves import release, release_within_limits, thin
from plainbayes.inference.rules.margins import take_margin
from plainbayes.inference.rules.reduction import reduce_rows, use_logits
from plainbayes.inference.rules.stretches import sum_over_stretches
from plainbayes.inference.rules.vectors import decorrelate, split_if_used_singly, split_vector


def simplify(plan: Plan, keep: frozenset[Variable] = frozenset()) -> None:
    """Apply the rules until none applies. The unknowns in `keep` are not removed."""

    def each(rule: Callable[[Plan, Variable], bool]) -> bool:
        if rule.__name__ in plan.skipped:
            return False
        # Children before parents, so that a chain unravels in one pass.
        candidates = [variable for variable in reversed(plan.unknowns) if variable not in keep]
        return (
            sum(variable in plan.unknowns and rule(plan, variable) for variable in candidates) > 0
        )

    def whole(rule: Callable[..., bool], *arguments: object) -> bool:
        return rule.__name__ not in plan.skipped and rule(plan, *arguments)

    each(decorrelate)
    each(split_if_used_singly)
    while plan.unknowns and (
        each(release)
        or each(thin)
        or each(sum_over_stretches)
        or whole(integrate_gaussian_blocks, keep)
        or each(update)
        or each(take_margin)
        or whole(release_within_limits, keep)
        or whole(integrate_members, keep)
        or each(split_vector)
    ):
        pass
    split_vectors(plan)
    whole(reduce_rows)
    whole(compress_normal_rows)
    whole(use_logits)


def split_vectors(plan: Plan) -> None:
    """Leave only single numbers as unknowns."""
    while vectors := [variable for variable in plan.unknowns if variable.shape]:
        for variable in vectors:
            decorrelate(plan, variable) or split_vector(plan, variable)
