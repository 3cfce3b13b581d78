"""A law averaged over the posterior of the unknowns that it depends on."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.distributions import (
    Bernoulli,
    Binomial,
    Distribution,
    Mixture,
    Normal,
    Pmf,
    Poisson,
)
from plainbayes.distributions.mixtures.atoms import mixture_of, separated
from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.parametric.summed import Summed
from plainbayes.distributions.symbolic import (
    at_points,
    concrete,
    members_of,
    parents,
    substituted,
    support_of,
    symbolic,
    uncut,
)
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.errors import AccuracyError
from plainbayes.expressions import Expression, Points, Variable, as_expression
from plainbayes.expressions.workload import blocks, flattened, work_of
from plainbayes.inference import narration
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.marginal import Resolved, table_of_values
from plainbayes.inference.answers.smoothing import smoothed
from plainbayes.inference.conditionals.base import Law
from plainbayes.inference.conditionals.member_integrals import MemberMoments
from plainbayes.inference.conditionals.member_terms import MemberTerms
from plainbayes.inference.conditionals.members import Members
from plainbayes.inference.cores.core import Core
from plainbayes.inference.cores.moments import Moments, moments
from plainbayes.inference.graph import variable_for
from plainbayes.inference.rules.kernels import compound
from plainbayes.inference.rules.links import parameters_in_logs
from plainbayes.inference.solution import Solution
from plainbayes.inference.terms import LogDensity, may_be_invalid, variables_of
from plainbayes.inference.validity import validity_events
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule
from plainbayes.numerics.owners import Owners
from plainbayes.numerics.quadrature import integrate

if TYPE_CHECKING:
    from plainbayes.inference.answers.queries import Query

_COMPOUNDED = {Normal: "loc", Poisson: "rate", Binomial: "p", Bernoulli: "p"}
_TEST_POINTS = np.array([-2.9, -1.7, -0.6, 0.13, 0.9, 1.9, 3.1])
_RANKS_TESTED = 5
# The share of the aim that a group's mixtures may lose with their lightest nodes.
_SPARED = 0.01
_LIGHTEST, _LIGHTEST_INVALID = -30.0, -21.0
_LONGEST_TABLE = 2000


def compounded(query: Query, distribution: Any, about: Any) -> Distribution:
    """The distribution with as many parents averaged out as have a closed form for that."""
    solution = query.solution
    while type(distribution) in _COMPOUNDED:
        conditional = solution.youngest(parents(distribution))
        name = _COMPOUNDED[type(distribution)]
        parameter = getattr(distribution, name)
        rest = [getattr(distribution, other) for other in distribution.constraints if other != name]
        if conditional is None or not variables_of(rest).isdisjoint(conditional.variables):
            break
        law = conditional.law(parameter, solution.plan)
        named = compound(law.distribution, distribution, 1.0, 0.0) if law else None
        if law is None or named is None:
            break
        query.say(narration.compounded, distribution, parameter, law.distribution, named, about)
        distribution = symbolic(named)
    return distribution


def over_outer_groups(solution: Solution, law: Law) -> Law | None:
    """The law of members that each depend on one member of an outer group, with that averaged out.

    None if they depend on a group in any other way.
    """
    while any(parent.shape for parent in law.parents):
        outer = solution.youngest(law.parents)
        if not isinstance(outer, Members):
            return None
        means = outer.law(law.mean, solution.plan)
        variances = outer.law(law.variance, solution.plan)
        if means is None or variances is None:
            return None
        law = Law(None, means.mean, means.variance + variances.mean)
    return law


_FAR_LEVELS = [1e-4, 1e-3, 0.01, 0.1, 0.9, 0.99, 0.999, 0.9999]


class Average:
    """The law of `quantity`, which the user knows as `about`, and the core to average it over."""

    def __init__(self, solution: Solution, law: Law, quantity: Expression, about: Any) -> None:
        self.solution, self.law, self.quantity, self.about = solution, law, quantity, about

    @cached_property
    def _unfolded(self) -> tuple[Core, Law]:
        """The core, and the law in that core's unknowns."""
        distribution, mean, variance, source = self.law
        if distribution is None:
            core, parts = self.solution.core_for([mean, variance] + [source] * (source is not None))
            return core, Law(None, *parts)
        core, parameters = self.solution.core_for(list(distribution.parameters))
        remaining = iter(parameters)
        moved = distribution.map_parameters(lambda *_: next(remaining))
        return core, Law.of(substituted(moved, dict(parameters_in_logs(moved))))

    @property
    def core(self) -> Core:
        return self._unfolded[0]

    @property
    def is_finite_sum(self) -> bool:
        """Whether the average is exactly a mixture, with no integral in it."""
        distribution = self.law.distribution
        if distribution is None or not all(parent.is_discrete for parent in parents(distribution)):
            return False
        return not self.core.dims and not self.core.long_sum_in(self.core.variables)

    @property
    def has_point_mass(self) -> bool:
        """Whether a Normal law has no spread at some nodes, as that of z·b has where z is 0."""
        if not isinstance(self.law.distribution, Normal) or not self.quantity.children:
            return False
        return self._fails(self._unfolded[1].variance > 0, _LIGHTEST)

    def broken_conditions(self) -> list[Expression]:
        """What a prediction's parameters need in order to be valid, if some nodes lack it."""
        distribution, guides = self.law.distribution, self.solution.plan.guides
        is_new = self.quantity.variables & self.solution.new_draws
        if not is_new or not isinstance(distribution, Family) or self.is_finite_sum:
            return []
        if not (conditions := validity_events(distribution, guides)):
            return []
        unfolded: Any = self._unfolded[1].distribution
        events = validity_events(unfolded, self.core.plan.guides)
        return conditions if any(self._fails(e, _LIGHTEST_INVALID) for e in events) else []

    def _fails(self, event: Expression, lightest: float) -> bool:
        nodes = self.core.nodes(self.core.rule, event.variables)
        nodes = nodes.where(nodes.log_shares > lightest)
        return any(not np.all(at[event]) for _, at in nodes.blocks([event]))

    @property
    def is_below_rounding(self) -> bool:
        """Whether the law is so narrow, for its place, that a rule inside it would be noise."""
        core, law = self._unfolded
        nodes = core.nodes(core.rule, law.parents)
        points = nodes.points(slice(heaviest := int(nodes.log_shares.argmax()), heaviest + 1))
        return bool(np.any(points[law.variance] < (1e-8 * points[law.mean]) ** 2))

    @cached_property
    def moments(self) -> Moments:
        core, law = self._unfolded
        found = moments(core, law.mean, law.variance, self.about)
        mean, variance = (np.broadcast_to(each, self.quantity.shape) for each in found[:2])
        return Moments(mean, variance, found.error)

    def mixture(self, rule: Rule, distribution: Any = None) -> Mixture:
        """The mixture with one component at each of the rule's nodes."""
        distribution = distribution or self._unfolded[1].distribution
        nodes = self.core.nodes(rule, parents(distribution))
        if self.core.dims:
            # Every member of a group pays for every node, so those that are too light to matter go.
            spared = np.log(self.core.aim * _SPARED / len(nodes.log_shares))
            nodes = nodes.where(nodes.log_shares > (spared if distribution.shape else _LIGHTEST))
        unknown = [value for value in distribution.parameters if value.variables]
        parts = []
        for block in blocks(len(nodes.log_shares), work_of(unknown)):
            points = nodes.points(block)
            parts.append(flattened(unknown, [points[value] for value in unknown], 1)[0])
        points, log_shares = nodes.points(), nodes.log_shares
        for value, *each in zip(unknown, *parts, strict=True):
            points.values[value] = np.concatenate(each, axis=-1)
        batch = at_points(distribution, points)
        if may_be_invalid(distribution) and not np.all(batch.valid()):
            validity = np.broadcast_to(batch.valid(), batch.shape)
            is_valid = validity.reshape(-1, len(log_shares)).all(axis=0)
            batch = batch[(*[slice(None)] * len(distribution.shape), is_valid)]
            log_shares = log_shares[is_valid]
        return Mixture.from_logs(batch, log_shares)

    def fine_mixture(self, most_nodes: float) -> Resolved:
        """The mixture on a rule so fine that it has no lumps, and its error.

        Components that are narrow beside the gaps between nodes leave that error large.
        """
        core, tested = self.core, self._unfolded[1].distribution
        assert tested is not None
        rows: Any = (0,) * self.quantity.ndim
        if tested.shape:
            rows = self._telling_members(tested.shape[0])
            tested = members_of(tested, rows, tested.shape)
        centre, spread = np.nan, np.nan
        with suppress(AccuracyError):  # moments can be out of reach where probabilities are not
            centre, spread = self.moments.mean[rows], np.sqrt(self.moments.variance[rows])
        far = np.zeros((0, *tested.shape))
        if not np.all(np.isfinite(spread)):
            rough = self.mixture(core.rule, tested)
            heaviest = (*[slice(None)] * len(tested.shape), int(rough.log_weights.argmax()))
            centre, spread = rough.components[heaviest]._bulk()
            # Tails so heavy hold mass far beyond the heaviest component.
            centres = np.broadcast_to(rough.components._bulk()[0], rough.components.shape)
            weights = np.exp(rough.log_weights)
            far = np.quantile(centres, _FAR_LEVELS, -1, method="inverted_cdf", weights=weights)
        x = np.concatenate([centre + np.multiply.outer(_TEST_POINTS, spread), far])

        cdfs: dict[Rule, Array] = {}

        def measure(rule: Rule) -> tuple[Array, Any]:
            mixture = self.mixture(rule, tested)
            if self._has_costly_cdf:
                return np.exp(mixture.log_density(np.round(x))), 0.2 / max(spread, 1)
            return cdfs.setdefault(rule, mixture._cdf(x)), 0.2

        best, error, rule = core.refine(measure, tested.parameters, most_nodes)
        # A group's quantiles are costly, so they take the first rule that proved good enough.
        for earlier, cdf in cdfs.items() if tested.shape else ():
            if (gap := error + float(np.abs(cdf - best).max()) / 0.2) <= core.aim / 2:
                rule, error = earlier, gap
                break
        mixture: Any = self.mixture(rule)
        if core.long_sum_in(tested.parameters) and not tested.shape:
            # Other nodes of the long sum give the same density, unless the components are narrow.
            rival, places = self.mixture(core.resummed(core.rule, 0)), np.round(x)
            logs, rival_logs = mixture.log_density(places), rival.log_density(places)
            is_whole = not core.integral.dims and len(mixture.weights) > np.ptp(x) * 2
            mixture.is_lumpy = not (is_whole or np.allclose(logs, rival_logs, atol=1e-2))
        if self._has_costly_cdf:
            mixture = Series(mixture.log_density, *mixture.support(), start=centre, tol=1e-8)
        spared = core.aim * _SPARED if tested.shape and core.dims else 0.0
        return mixture, max(error, mixture.error, core.error, spared)

    def _telling_members(self, size: int) -> Array:
        """A few members to test: those with the least, middling and greatest mean, and variance."""
        ranks = np.linspace(0, size - 1, _RANKS_TESTED).astype(int)
        with suppress(AccuracyError):
            if self.quantity.shape == (size,):
                ranks = np.argsort(self.moments[:2])[:, ranks]
        return np.unique(ranks)

    @cached_property
    def _has_costly_cdf(self) -> bool:
        """Whether each component would sum a long table, where the mixture need sum only one."""
        distribution = self._unfolded[1].distribution
        if not isinstance(distribution, Summed) or distribution.shape or distribution._is_table:
            return False
        lower, upper = self.quantity.range
        return upper - lower > _LONGEST_TABLE

    def through(self, parameter: Expression, marginal: Distribution) -> Resolved:
        """For a count with one unknown parameter, a sum or integral over that for each value."""
        assert self.law.distribution is not None
        single, marginal = Variable("parameter"), getattr(marginal, "resolved", marginal)
        given_single = substituted(self.law.distribution, {parameter: single})
        if marginal._has_atoms:
            whole = separated(marginal)
            parts, errors = zip(*[self.through(parameter, p) for p in whole.parts], strict=True)
            return mixture_of(list(parts), np.log(whole.weights)), max(errors)
        if marginal.is_discrete:
            table = table_for(marginal, "A prediction")
            batch = at_points(given_single, Points({single: table.values * 1.0}))
            is_valid = np.broadcast_to(batch.valid(), batch.shape)
            return Mixture.from_logs(batch[is_valid], table.log_probs[is_valid]), 0.0
        (centre, scale), ends = marginal._bulk(), np.sort([*marginal.support(), *marginal.kinks()])

        def log_f(counts: Array) -> Array:
            def joint(x: Array, owner: Array) -> Array:
                batch = at_points(given_single, Points({single: x}, 2))
                logs = batch.log_density(counts[owner, None]) + marginal.log_density(x)
                return np.where(batch.valid(), logs, -np.inf)

            edges = np.broadcast_to(ends, (len(counts), len(ends)))
            panels = integrate(joint, edges, centre=centre, scale=scale, tol=1e-8, noise=1e-8)
            return panels.log_total

        start = float(at_points(given_single, Points({single: np.asarray(centre)}, 0))._mean())
        series = Series(log_f, *self.quantity.range, start=start, head=32, tol=1e-7)
        # Where no parameter is invalid, the probabilities must add up to 1 as they are.
        lost = 0.0 if may_be_invalid(self.law.distribution) else abs(series.log_total)
        return series, max(series.error, lost)

    def from_members(self, is_discrete: bool) -> Resolved:
        """The distribution, from a rule for each member at each of the core's nodes."""
        core, (distribution, *_, source) = self._unfolded
        if distribution is not None:
            size = distribution.shape[0] if distribution.shape else 1
            draw, each = variable_for("draw", distribution, (size,)), Owners(np.arange(size), size)
            rows: Any = [(LogDensity(distribution, draw), each)]
            places = concrete(distribution).kinks()
            kinks = [(as_expression(place) + np.zeros(size), each) for place in places]
            is_multimodal = not isinstance(uncut(distribution), Family)
            terms = MemberTerms(
                draw, rows, distribution, *support_of(distribution), kinks, is_multimodal
            )
            source = MemberMoments(terms, draw, each)
        if is_discrete:
            tables = _tables_of_members(core, source)
            return Batch(tables) if self.quantity.shape else tables[0], core.error
        shape = self.quantity.shape if distribution is None else distribution.shape
        return smoothed(core, source, source.cloud, self.quantity.range, shape)


def _tables_of_members(core: Core, source: MemberMoments) -> list[Pmf]:
    nodes = core.nodes(core.rule, source.variables)
    # For each value, its probability in each member.
    chances: dict[Any, Any] = {}
    for block in blocks(len(nodes.log_shares), work_of([source])):
        values, shares = np.broadcast_arrays(*source.cloud(nodes.points(block)))
        shares = shares * np.exp(nodes.log_shares[block])
        for value in set(values.ravel().tolist()):
            chances[value] = chances.get(value, 0.0) + (shares * (values == value)).sum(axis=(1, 2))
    labels = [label for label in source.terms.variable.categories or () if label in chances]
    listed = np.array(list(dict.fromkeys([*labels, *chances])), dtype=values.dtype)
    return [table_of_values(listed, row) for row in np.log([chances[x] for x in listed]).T]
