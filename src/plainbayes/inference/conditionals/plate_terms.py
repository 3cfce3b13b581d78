"""The log terms of a plate, whose members are each integrated out given the other unknowns."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import at_points, members_of, uncut
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable, in_order
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import work_of
from plainbayes.inference.terms import Density, rough_bulk, summands_of, variables_of
from plainbayes.numerics import Array
from plainbayes.numerics.columns import Columns, in_columns
from plainbayes.numerics.group_index import GroupIndex
from plainbayes.numerics.plate_integrals import PlateIntegrals
from plainbayes.numerics.plate_rules import PlateRules, listed_rules, pick
from plainbayes.numerics.tolerances import ROUNDING
from plainbayes.numerics.trapezoid import FINER
from plainbayes.numerics.windows import widening_sum

_FIRST_STEP = 0.8
# With more kinks than this in a member, each is slight, and one rule takes them all.
_MOST_KINKS = 12
_USUAL_WINDOW = 256
_WORK_OF_CALL = 4000

# Terms, each with the member that each of its rows belongs to.
Rows = list[tuple[Expression, GroupIndex]]


class PlateTerms:
    """The terms that hold a group, its prior first, with the member that each row belongs to."""

    def __init__(
        self,
        variable: Variable,
        rows: Rows,
        prior: Distribution,
        lower: Expression,
        upper: Expression,
        kinks: Sequence[tuple[Expression, GroupIndex]] = (),
        is_multimodal: bool = False,
    ) -> None:
        self.variable, self.rows, self.prior = variable, rows, prior
        self.lower, self.upper, self.size = lower, upper, variable.shape[0]
        # The step of the members' rules, which `LogIntegrals.calibrate` shortens as needed.
        self.step, self.inner = _FIRST_STEP, integrals_in(term for term, _ in rows)
        # Places where the terms are not smooth, with the member that each belongs to.
        self.kinks = kinks
        self.is_multimodal = is_multimodal
        # Where many members have the same data: one of each kind, and the kind of each member.
        self.distinct: tuple[PlateTerms, Array] | None = None
        # The terms before they were rewritten for speed, whose form shows their shape.
        self.stated = [term for term, _ in rows]
        # The work that its rules have taken, in a list so that its copies add to it.
        self._tally = [0]
        # Where each of the group's members is, among those that these terms keep.
        self._places = np.arange(self.size)
        self.inputs = in_order(
            variables_of([lower, upper, *(term for term, _ in rows)]) - {variable}
        )

    @property
    def work(self) -> int:
        table = self.variable.table
        nodes = int(12 / self.step) * (1 + self.is_multimodal + 3 * bool(self.kinks))
        if self.variable.is_discrete:
            lower, upper = self.variable.range
            nodes = int(min(upper - lower + 1, _USUAL_WINDOW)) if table is None else len(table)
        return work_of(term for term, _ in self.rows) * nodes

    @property
    def is_open_ended(self) -> bool:
        """Whether its work far from the posterior's mass can be many times what is usual."""
        variable = self.variable
        is_long = variable.table is None and np.ptp(variable.range) > _USUAL_WINDOW
        return bool(self.inner or (variable.is_discrete and is_long))

    @property
    def spent(self) -> int:
        return self._tally[0] + sum(node.terms.spent for node in self.inner)

    def _with_rows(self, rows: Rows) -> PlateTerms:
        other = copy.copy(self)
        other.stated = [term for term, _ in rows]
        other.rows, other.inner = rows, integrals_in(term for term, _ in rows)
        for cached in ("_densities", "_components"):
            vars(other).pop(cached, None)
        return other

    def finer(self, ratio: float = FINER) -> PlateTerms:
        """The same, with rules of a shorter step."""
        changes: dict[Expression, Expression] = {
            node: node.with_terms(node.terms.finer(ratio)) for node in self.inner
        }
        rows = [(term.substitute(changes), own) for term, own in self.rows] if changes else None
        other = self._with_rows(rows) if rows else copy.copy(self)
        other.step *= ratio
        return other

    def for_draws(self) -> PlateTerms:
        """The same, with nodes close enough to give each member's shape as well as its total."""
        other = copy.copy(self)
        other.step = min(self.step, 0.35)
        return other

    def shorten_step(self) -> None:
        self.step *= FINER
        for node in self.inner:
            node.terms.shorten_step()

    def only(self, positions: int | Array) -> PlateTerms:
        """The same for one member, or for those at some rising positions."""
        kept, shape = np.atleast_1d(positions), self.variable.shape
        some = self._with_rows(_owned(self.rows, kept))
        some.size, some.kinks, some.distinct = len(kept), _owned(self.kinks, kept), None
        some.prior = members_of(self.prior, positions, shape)
        some.lower, some.upper = (take(e, positions, shape) for e in (self.lower, self.upper))
        some._places = kept.searchsorted(np.arange(shape[0])).clip(0, len(kept) - 1)
        # Its step was tried with a rule on each component's peak, even in another member's rows.
        some._components = [each.only(positions) for each in self._components]
        return some

    def at(self, x: Array, given: Points) -> Points:
        """The points at which the members are `x`. One that was left out copies another."""
        x = x[self._places] if 1 < len(x) < len(self._places) else x
        members = np.broadcast_to(x, self.variable.shape + x.shape[1:])
        return Points(given.values | {self.variable: members}, given.rank)

    @cached_property
    def _densities(self) -> tuple[Density, Density]:
        """The terms with the prior, and without."""
        terms = [term for term, _ in self.rows]
        return Density(terms), Density(terms[1:])

    def log_f(self, x: Array, given: Points, with_prior: bool = True) -> Array:
        """The log of each member's terms."""
        first = 0 if with_prior else 1
        rows = list(self._densities[first].rows(self.at(x, given)))
        self._tally[0] += _WORK_OF_CALL + sum(logs.size for logs in rows)
        pairs = zip(self.rows[first:], rows, strict=True)
        parts = [own.reduce(logs if term.shape else logs[None]) for (term, own), logs in pairs]
        total = reduce(np.add, parts) if parts else np.zeros(())
        is_sound = total.max(initial=0) < np.inf
        return total if is_sound else np.where(total < np.inf, total, -np.inf)

    def rules(
        self,
        values: dict[Variable, Array],
        count: int,
        power: int = 0,
        within: Sequence[Array] | None = None,
    ) -> PlateRules:
        """The members' rules at each of `count` points.

        They cover each member's whole range, or the part that is `within` two arrays of limits.
        """
        if self.variable.is_discrete:
            whole = self._sums(values, count, for_variance=power > 0)
            if within is None:
                return whole
            logs = np.log(whole.shares) + whole.log_totals[:, None]
            is_within = (whole.nodes > within[0]) & (whole.nodes <= within[1])
            return listed_rules(whole.nodes, np.where(is_within, logs, -np.inf))
        if self.distinct is None or within is not None:
            return self._integrals(values, count, within).rules(self.step, power)
        examples, kinds = self.distinct
        rules = examples._integrals(values, count).rules(self.step, power)
        return PlateRules(*[part[kinds] for part in rules])

    def log_totals(self, values: dict[Variable, Array], count: int) -> Array:
        if self.distinct is None:
            return self.rules(values, count).log_totals
        examples, kinds = self.distinct
        return examples._integrals(values, count).rules(self.step).log_totals[kinds]

    def draw(self, values: dict[Variable, Array], count: int, rng: np.random.Generator) -> Array:
        if not self.variable.is_discrete:
            return self._integrals(values, count).draw(self.step, rng)
        rules = self._sums(values, count)
        nodes = np.broadcast_to(rules.nodes, rules.shares.shape)
        return np.take_along_axis(nodes, pick(rules.shares, rng), 1)[:, 0]

    def _setting(self, values: dict[Variable, Array]) -> tuple[Points, list[Array]]:
        """The other unknowns, with an axis for nodes; and the limits and the prior's bulk."""
        given = Points({variable: value[..., None, :] for variable, value in values.items()}, 2)
        has_bulk = self.variable.table is None
        bulk = rough_bulk(at_points(self.prior, given)) if has_bulk else (0.0, 1.0)
        return given, [given[self.lower], given[self.upper], *bulk]

    def _integrals(
        self, values: dict[Variable, Array], count: int, within: Sequence[Array] | None = None
    ) -> PlateIntegrals:
        given, (lower, upper, *bulk) = self._setting(values)
        if within is not None:
            lower, upper = np.maximum(lower, within[0]), np.minimum(upper, within[1])
        edges = [lower, upper]
        if self.kinks:
            places = [
                own.padded(np.broadcast_to(given[at], (len(own.index), 1, count))[:, 0], np.inf)
                for at, own in self.kinks
            ]
            table = np.sort(np.clip(np.concatenate(places, axis=1), lower, upper), axis=1)
            if table.shape[1] <= _MOST_KINKS:
                edges[1:1] = np.split(table, table.shape[1], axis=1)

        def log_f(terms: PlateTerms, x: Array, columns: Columns, with_prior: bool = True) -> Array:
            own = {v: in_columns(given.values[v], columns) for v in values}
            return terms.log_f(x, Points(own, 2), with_prior)

        whole, *parts = (partial(log_f, each) for each in (self, *self._components))
        return PlateIntegrals(whole, edges, bulk, (self.size, count), self.is_multimodal, parts)

    @cached_property
    def _components(self) -> list[PlateTerms]:
        """The same terms, with each component of a mixture in the place of the whole in turn."""
        found = []
        for i, (term, owners) in enumerate(self.rows if self.is_multimodal else ()):
            for node in term.nodes():
                for summand in summands_of(node) if self.variable in node.variables else ():
                    rows = [*self.rows]
                    rows[i] = term.substitute({node: summand + np.zeros(node.shape)}), owners
                    found.append(self._with_rows(rows))
                    found[-1]._components = []
        return found

    def _sums(
        self, values: dict[Variable, Array], count: int, for_variance: bool = False
    ) -> PlateRules:
        given, setting = self._setting(values)

        def log_f(x: Array) -> Array:
            return np.broadcast_to(self.log_f(x, given), (self.size, x.shape[1], count))

        if self.variable.table is not None:
            table = self.variable.table[None, :, None]
            return listed_rules(table, log_f(table))
        lower, upper, centre = (
            np.broadcast_to(a, (self.size, 1, count))[:, 0] for a in setting[:3]
        )
        # A mixture, or a scaled count, may have more mass past a stretch with none.
        beyond = None if isinstance(uncut(self.prior), Family) else partial(self._beyond, given)
        centre = np.nan_to_num(centre)
        found = widening_sum(
            log_f, lower, upper, centre, tol=ROUNDING, log_beyond=beyond, for_variance=for_variance
        )
        if (found.error > ROUNDING).any():
            raise LimitError(
                f"A member of {self.variable} spreads over more whole numbers than can be summed "
                "for a group. Give its prior a cap, or use a continuous distribution."
            )
        return listed_rules(found.values, found.logs)

    def _beyond(self, given: Points, k: Array) -> Array:
        """The logs of the prior's mass past each end of k, times the last likelihood within it."""
        prior = at_points(self.prior, given)
        logs = self.log_f(k, given, with_prior=False) + np.zeros(k.shape)
        tails = prior.raw_logcdf(k[:, :1] - 1), prior.raw_logsf(k[:, -1:])
        last = [
            np.take_along_axis(own, (own > -np.inf).argmax(axis=1)[:, None], 1)
            for own in (logs, logs[:, ::-1])
        ]
        return np.add(tails, last)[:, :, 0]


def _owned(rows: Sequence[tuple[Expression, GroupIndex]], kept: Array) -> Rows:
    """The rows that belong to some members, as those of a group of these alone."""
    return [
        (take(each, own), GroupIndex(kept.searchsorted(owners.index[own]), len(kept)))
        for each, owners in rows
        if len(own := np.flatnonzero(np.isin(owners.index, kept)))
    ]


def plates_in(terms: Iterable[Expression]) -> list[Any]:
    """The sums and integrals over members that the terms hold."""
    return [node for term in terms for node in term.nodes() if hasattr(node, "calibrate")]


def integrals_in(terms: Iterable[Expression]) -> list[Any]:
    """Those whose rules may need to be made finer."""
    return [x for x in plates_in(terms) if x.terms.inner or not x.terms.variable.is_discrete]
