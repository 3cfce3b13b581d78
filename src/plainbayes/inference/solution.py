"""A plan carried out: independent cores, and the conditionals that hang from them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import ndtr

from plainbayes.display.formulas import listed
from plainbayes.distributions.parametric.family import Family
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError, LimitError
from plainbayes.expressions import Call, Expression, Variable, in_order
from plainbayes.expressions.operations import ORDERINGS
from plainbayes.inference import narration
from plainbayes.inference.conditionals.base import Conditional, members_picked, picks_of
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.linear_gaussian import Block
from plainbayes.inference.conditionals.plate import Plate
from plainbayes.inference.conditionals.plate_expressions import LogIntegrals
from plainbayes.inference.cores.coordinates import has_power_tails
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.network import whole_network
from plainbayes.inference.evidence import Evidence
from plainbayes.inference.graph import Graph
from plainbayes.inference.log_joint import state
from plainbayes.inference.over_core.moments import weighted_moments
from plainbayes.inference.plan import Plan, Settings, connected
from plainbayes.inference.rules import simplify, split_vectors
from plainbayes.inference.rules.subtotals import is_wide, narrow_tables, with_subtotals
from plainbayes.inference.terms import Indicator, edges_of, is_density_of, variables_of
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Numbers
from plainbayes.numerics.cubature_kinds import HERMITE
from plainbayes.numerics.tolerances import AIM, FAIR_ERROR


def solve(
    graph: Graph,
    evidence: Evidence,
    skipped: frozenset[str] = frozenset(),
    keep: frozenset[Variable] = frozenset(),
) -> Solution:
    """The posterior. Bounds on linear coefficients are ignored at first, and kept if they bind."""
    binding: frozenset[str] = frozenset()
    while True:
        plan = Plan(Settings(graph.tol, skipped, binding_bounds=binding))
        state(graph, evidence, plan)
        try:
            solution = Solution(plan, keep=keep)
        except ImproperError:
            if not plan.assumed_within:
                raise
            binding |= set(map(str, plan.assumed_within))
            continue
        assumed = plan.assumed_within.items()
        found = {str(v) for v, bounds in assumed if _reaches(solution, v, *bounds)}
        if not found:
            return solution
        binding |= found


def _integrated(
    plan: Plan, variables: list[Variable], terms: list[Expression], aim: float | None
) -> Core:
    """The core, in other coordinates if the usual ones fail or do poorly."""

    def in_others() -> Core:
        other = plan.copy(plan.settings._replace(fallback_coordinates=True))
        return Core(other, variables, terms, aim)

    # A limit that cuts correlated or spiked unknowns bends their mass: a jump can be better.
    is_cut = any(isinstance(term, Indicator) for term in terms)
    try:
        core = Core(plan, variables, terms, aim)
    except AccuracyError:
        if not (is_cut or any(has_power_tails(plan.initial_distributions[v]) for v in variables)):
            raise
        return in_others()
    if is_cut and core.error > max(FAIR_ERROR, core.aim, core.floor):
        with suppress(AccuracyError, LimitError):
            return min(core, in_others(), key=attrgetter("error"))
    return core


class Solution:
    """The posterior of a plan, solved when it is made. No rule removes the unknowns in `keep`."""

    # Unknowns that were added afterwards, so that nothing yet keeps their parameters valid.
    new_draws: frozenset[Variable] = frozenset()

    def __init__(
        self, plan: Plan, aim: float | None = None, keep: frozenset[Variable] = frozenset()
    ) -> None:
        self.plan, terms = plan, list(plan.terms)
        simplify(plan, keep)
        if plan.log_constant == -np.inf:
            raise ImpossibleDataError(narration.impossible(in_order(variables_of(terms)), terms))
        parts = connected(plan.terms, plan.unknowns)
        self._adopt([_integrated(plan, *part, aim) for part in parts])

    @classmethod
    def of(cls, core: Core) -> Solution:
        """The solution that is just this core."""
        solution = object.__new__(cls)
        solution.plan = core.plan
        solution._adopt([core])
        return solution

    def with_leaf(self, leaf: Closed) -> Solution:
        """This solution, with one more unknown on which nothing depends."""
        solution = object.__new__(Solution)
        solution.plan = self.plan.copy()
        solution.plan.conditionals.insert(0, leaf)
        solution.plan.initial_distributions[leaf.variable] = leaf.distribution
        solution.new_draws = frozenset(leaf.variables)
        solution._adopt(self.cores)
        return solution

    def _adopt(self, cores: list[Core]) -> None:
        plan, self.cores = self.plan, cores
        self.log_total = plan.log_constant + sum(core.log_total for core in self.cores)
        self.error = max([plan.inner_error, *(core.error for core in self.cores)])
        self.core_of = {variable: core for core in self.cores for variable in core.variables}
        self._rank = {
            v: rank for rank, each in enumerate(plan.conditionals) for v in each.variables
        }

    def first_eliminated(self, variables: Iterable[Variable]) -> Conditional | None:
        """Of their conditionals, the first in elimination order: no other depends on it."""
        ranks = [self._rank[variable] for variable in variables if variable in self._rank]
        return self.plan.conditionals[min(ranks)] if ranks else None

    def sources(self, expression: Expression) -> set[Hashable]:
        """The independent parts of the posterior that an expression draws on."""
        found: set[Hashable] = set()
        pending = [expression]
        while pending:
            part = pending.pop()
            for variable in part.variables:
                conditional = self.first_eliminated([variable])
                if conditional is None:
                    found.add(self.core_of[variable])
                    continue
                own, givens = conditional.draws_on(part, self.plan)
                pending += givens if not own <= found else []
                found |= own
        return found

    def unfolded(
        self, expressions: list[Expression], keeps_plates: bool = False
    ) -> tuple[Plan, list[Expression], list[Core]]:
        """A new plan for just the part of the posterior that the expressions depend on.

        Also the expressions in that plan's unknowns, and the cores that went into it. If it
        `keeps_plates`, their members have distributions, by which rules can remove them again.
        """
        base = self.plan
        plan = Plan(Settings(base.settings.tol, base.settings.skipped))
        plan.initial_distributions, plan.traits = (
            base.initial_distributions.copy(),
            base.traits.copy(),
        )
        plan.bias = base.bias
        done: set[Variable] = set()
        gone: set[Expression] = set()
        while conditional := self.first_eliminated(variables_of(expressions + plan.terms) - done):
            done.update(conditional.variables)
            if not keeps_plates and (own := self._undo(conditional, expressions, plan)):
                gone |= own
                continue
            changes = conditional.unfold(expressions + plan.terms, base, plan)
            if changes:
                expressions = [expression.substitute(changes) for expression in expressions]
                plan.substitute(changes)
        used = variables_of(expressions + plan.terms)
        cores = [core for core in self.cores if not used.isdisjoint(core.variables)]
        ancestors = [variable for core in cores for variable in core.variables]
        plan.unknowns = dict.fromkeys([*ancestors, *reversed(plan.unknowns)])
        plan.terms += [term for core in cores for term in core.terms if term not in gone]
        plan.edges += [edge for edge in base.edges if edge.variables <= set(ancestors)]
        split_vectors(plan)
        narrow_tables(plan)
        return plan, [with_subtotals(plan, plan.expand(e)) for e in expressions], cores

    def _undo(
        self, plate: Conditional, expressions: list[Expression], into: Plan
    ) -> set[Expression]:
        """Put a plate's own terms back, if all its members are needed; and give their integral.

        That integral is a core's term, which the members' distributions would only divide out.
        """
        if not isinstance(plate, Plate) or plate.variable.is_discrete:
            return set()
        group, terms, expand = plate.variable, plate.terms, self.plan.expand
        picks = picks_of(group, expressions + into.terms)
        if picks and len(members_picked(picks)) < len(group):
            return set()
        found: set[Expression] = {
            term
            for core in self.cores
            for term in core.terms
            if isinstance(term, LogIntegrals) and term.terms is terms
        }
        if found:
            into.declare(group, self.plan.expand_distribution(terms.prior))
            into.edges += [edge for term in terms.stated[1:] for edge in edges_of(expand(term))]
            into.terms += [expand(term) for term, _ in terms.rows[1:]]
        return found

    def dims_of(self, expressions: list[Expression]) -> int:
        """How many continuous unknowns a core over all that they depend on would have."""
        return sum(not variable.is_discrete for variable in self.unfolded(expressions)[0].unknowns)

    def aim_within(self, cores: list[Core], plan: Plan) -> float | None:
        """A question aims as high as the posterior did, unless it adds many dimensions."""
        dims = sum(not variable.is_discrete for variable in plan.unknowns)
        return max([AIM, *(core.aim for core in cores)]) if 3 < dims <= 5 else None

    def given(
        self, event: Expression, expressions: list[Expression], limit: float = 0.0
    ) -> tuple[Solution, list[Expression], float]:
        """The solution given an event too, the expressions in its terms, and the log chance.

        Its error may be up to `limit`, where that is more than the posterior's may be.
        """
        written = event
        plan, (event, *expressions), cores = self.unfolded(
            [self._as_gaps(event), *expressions], keeps_plates=not expressions
        )
        aim, log_before = self.aim_within(cores, plan), sum(core.log_total for core in cores)
        if _may_lose_mass(plan, cores):
            log_before = Solution(plan.copy(), aim).log_total
        plan.settings = plan.settings._replace(slack=limit)
        plan.require(event)
        plan.constraints += [written, *self.plan.constraints]
        with self._known_proper(plan):
            solution = Solution(plan, aim, variables_of(expressions))
        return solution, expressions, solution.log_total - log_before

    @contextmanager
    def _known_proper(self, plan: Plan) -> Iterator[None]:
        """Where a part of a proper posterior seems improper, it is floats that gave out."""
        variables = list(plan.unknowns)
        try:
            yield
        except ImproperError:
            if plan.may_diverge or self.plan.may_diverge:
                raise
            raise AccuracyError(narration.beyond_floats(variables)) from None

    def _as_gaps(self, event: Expression) -> Expression:
        """Two sides that come from one Gaussian block need only one dimension, for their gap."""
        changes = {}
        for node in event.nodes():
            if isinstance(node, Call) and node.function in ORDERINGS:
                left, right = node.children
                block = self.first_eliminated(left.variables)
                if isinstance(block, Block | Latent) and block is self.first_eliminated(
                    right.variables
                ):
                    changes[node] = Call.of(node.function, left - right, 0)
        return event.substitute(changes)

    @cached_property
    def _network(self) -> Core | None:
        return None if self.new_draws else whole_network(self.plan, self.cores)

    def core_for(self, expressions: list[Expression]) -> tuple[Core, list[Expression]]:
        """One core over all that the expressions depend on, and the expressions in its unknowns."""
        owners = {self.core_of.get(variable) for variable in variables_of(expressions)}
        owner = owners.pop() if len(owners) == 1 else None
        if owner is not None and not any(map(is_wide, expressions)):
            return owner, expressions
        network = self._network
        is_listed = network and variables_of(expressions) <= network.integrand.sums.domains.keys()
        if network and is_listed and not any(map(is_wide, expressions)):
            return network, expressions
        plan, expressions, cores = self.unfolded(expressions)
        variables = list(plan.unknowns)
        with self._known_proper(plan):
            core = Core(plan, variables, plan.terms, self.aim_within(cores, plan))
        # Conditionals integrate to 1, so a smaller total shows that a peak was missed.
        lost = -np.expm1(plan.log_constant + core.log_total - sum(x.log_total for x in cores))
        if lost > WORST_ERROR + 3 * (core.error + self.error) and not _may_lose_mass(plan, cores):
            raise AccuracyError(
                f"The posterior of {listed(variables)} has peaks so far apart that {lost:.0%} of "
                "it was not found. Ask about each unknown alone, or use post.sample()."
            )
        return core, expressions


def _may_lose_mass(plan: Plan, cores: list[Core]) -> bool:
    """Whether the conditionals that were unfolded beside these cores can be invalid."""
    own: set[Any] = set(plan.terms).difference(*[core.terms for core in cores])
    return any(is_density_of(term, Family) and term.may_be_invalid for term in own)


def _reaches(solution: Solution, linear: Expression, lower: Numbers, upper: Numbers) -> bool:
    """Whether a sum of coefficients has enough mass past its bounds to move its moments."""
    block: Any = solution.first_eliminated(linear.variables)
    normal = block.distribution_of(linear, solution.plan).distribution
    mean, spread = normal.loc, normal.scale
    gaps = [np.minimum(gap, 1e100) for gap in (mean - lower, upper - mean)]
    mass: Any = sum(ndtr(-gap / spread) for gap in gaps)
    leverage: Any = sum(ndtr(-gap / spread) * (gap**2 + spread**2) for gap in gaps)
    core, (mean, variance, mass, leverage) = solution.core_for([mean, spread**2, mass, leverage])
    nodes = core.nodes(core.rule, mean.variables | variance.variables)
    _, square, rest = weighted_moments(nodes, mean, variance, linear)
    outside, moved = (weighted_moments(nodes, x, x * 0, linear)[0] for x in (mass, leverage))
    effect = outside + (moved + rest * (core.rule.method != HERMITE)) / square
    return not np.all(effect < (solution.plan.settings.tol or AIM) / 30)
