"""Which values each discrete unknown is summed over, where there are too many to list."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.distributions.derived.affine import Affine
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import concrete, parents, uncut
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.curvature import AFFINE, curvature_of
from plainbayes.expressions.solving import limits_on
from plainbayes.expressions.workload import work_of
from plainbayes.inference.cores.elimination import Domain
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.cores.landmarks import landmarks_of
from plainbayes.inference.cores.long_sums import LongSum
from plainbayes.inference.cores.mode_search import search_modes
from plainbayes.inference.cores.typical_values import TypicalValues
from plainbayes.inference.cores.whole_limits import whole_limits
from plainbayes.inference.terms import Indicator, LogDensity
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array
from plainbayes.numerics.nested import Nested
from plainbayes.numerics.tolerances import LOG_REMOTE, ROUNDING
from plainbayes.numerics.windows import variance_beyond

# Ranges up to this long are listed, with no continuous unknowns and with some.
_SHORT = (20_000, 2_000)
_LONGEST_WINDOW = 5_000_000
# A first window reaches this many of the prior's values past 8 of its widths.
_RIM = 16
# Each node of a long sum takes a pass over the other windows' tables. So among more windows than
# this, one becomes a long sum only once it has had to grow long.
_FEW_WINDOWS = 2


class Domains:
    """Tables and short ranges are listed, one long range may be a `LongSum`, and any others are
    windows that widen until their ends hold no mass."""

    def __init__(self, integrand: Integrand, may_integrate: bool = True) -> None:
        self.integrand = integrand
        self.long_sum: LongSum | None = None
        self.listed: dict[Variable, Domain] = {}
        self.windows: dict[Variable, tuple[float, float]] = {}
        self._starts: dict[Variable, float] = {}
        self._variances_beyond: dict[Variable, float] = {}
        self._long: Variable | None = None
        self._may_integrate = may_integrate and integrand.dims <= 2
        typical = self._typical = TypicalValues(integrand.plan)
        required = [term.event for term in integrand.terms if isinstance(term, Indicator)]
        counts = [v for v in integrand.variables if v.is_discrete and v.table is None]
        stated, self.limits = whole_limits(counts, required + integrand.plan.edges)
        for variable in integrand.variables:
            if variable.table is not None:
                self.listed[variable] = Domain(variable.table)
            elif variable.is_discrete:
                lower, upper = self.limits[variable]
                # A range that only others' ranges narrow may still be far wider than the mass.
                if (
                    np.diff(stated[variable]) < _SHORT[integrand.dims > 0]
                    or upper - lower < 2 * _RIM
                ):
                    self.listed[variable] = self._between(variable, lower, upper)
                    continue
                centre, spread = typical.bulk(variable)
                start = self._starts[variable] = float(np.clip(np.round(centre), lower, upper))
                rim = _RIM * _widest_step(typical.prior(variable))
                half = float(np.ceil(np.minimum(8 * spread, 2000) + rim))
                self.windows[variable] = max(start - half, lower), min(start + half, upper)
        self._landmarks = {variable: self._landmarks_of(variable) for variable in self.windows}
        if not integrand.dims and len(self.windows) == 1 and self._cover_prior(*self.windows):
            return
        if len(self.windows) <= _FEW_WINDOWS:
            self._integrate_one_of(self.windows)
        for variable in self.windows.keys() - {self._long}:
            marks, prior = self._landmarks[variable], typical.prior(variable)
            if not parents(integrand.plan.initial_distributions[variable]):
                marks = marks[prior.log_density(marks) > LOG_REMOTE]
            ends = np.hstack([self.windows[variable], marks - _RIM, marks + _RIM])
            self.windows[variable] = tuple(
                np.clip([ends.min(), ends.max()], *self.limits[variable])
            )

    def _landmarks_of(self, variable: Variable) -> Array:
        marks = landmarks_of(variable, self.integrand.terms, self.listed, self._typical)
        lower, upper = self.limits[variable]
        return marks[(marks >= lower) & (marks <= upper)]

    def _integrate_one_of(self, variables: Iterable[Variable]) -> None:
        if self._may_integrate and self._long is None:
            self._long = next(filter(self._is_smooth_in, variables), None)

    @property
    def are_complete(self) -> bool:
        """Whether every value that the limits allow is listed."""
        return self._long is None and all(w == self.limits[v] for v, w in self.windows.items())

    @property
    def error(self) -> float:
        """About the share of the mass, or of a variance, that the domains leave out."""
        beyond = 0.0 if self.are_complete else ROUNDING + sum(self._variances_beyond.values())
        return beyond + (self.long_sum.error if self.long_sum else 0.0)

    def _cover_prior(self, variable: Variable) -> bool:
        """Where a search could miss a peak, take all that the prior allows, if that is cheap."""
        plan, (lower, upper) = self.integrand.plan, self.limits[variable]
        prior = concrete(plan.initial_distributions[variable])
        is_doubtful = (
            plan.traits[variable] & (Traits.NON_SMOOTH | Traits.OPAQUE) or self._has_narrow_parts
        )
        if not is_doubtful or prior.has_unknowns or not prior.is_proper:
            return False
        first, last = np.clip(prior.quantile([ROUNDING, 1 - ROUNDING]), lower, upper)
        cells = (last - first) * math.prod(len(d.values) for d in self.listed.values())
        if cells * work_of(self.integrand.terms) > _LONGEST_WINDOW / 5:
            return False
        self.windows[variable] = float(first), float(last)
        return True

    @property
    def _has_narrow_parts(self) -> bool:
        return any(_may_be_narrow(node) for term in self.integrand.terms for node in term.nodes())

    def _window_domains(self, but: Variable | None = None) -> dict[Variable, Domain]:
        windows = {v: self._between(v, *ends) for v, ends in self.windows.items() if v is not but}
        return self.listed | windows

    def _between(self, variable: Variable, first: float, last: float) -> Domain:
        shift, step = self._lattice_of(variable)
        first += (shift - first) % step
        return Domain(np.arange(first, max(last, first) + 1, step))

    def _lattice_of(self, variable: Variable) -> tuple[float, float]:
        """One of its values, and their spacing, which is 1 unless it is a scaled count."""
        prior = uncut(concrete(self.integrand.plan.initial_distributions[variable]))
        if isinstance(prior, Affine) and all(map(np.isscalar, (prior.factor, prior.shift))):
            return float(prior.shift), abs(float(prior.factor))
        return 0.0, 1.0

    def _is_smooth_in(self, variable: Variable) -> bool:
        """Whether the terms join up smoothly between whole numbers, as a tail integral needs."""
        traits = self.integrand.plan.traits[variable]
        for term in self.integrand.terms:
            if isinstance(term, Indicator) and variable in term.variables:
                is_limit = len(term.variables) == 1 and limits_on(variable, term.event)
                traits |= Traits.NONE if is_limit else Traits.NON_SMOOTH
        edges = (edge.variables for edge in self.integrand.plan.edges if variable in edge.variables)
        # An edge that moves with another unknown leaves stretches of zeros, where a search is lost.
        if Traits.NON_SMOOTH in traits or any(len(held - self.listed.keys()) > 1 for held in edges):
            return False
        # A long sum sees gaps only if they are short, and nothing else fills them.
        prior = self._typical.prior(variable)
        if _widest_step(prior) > (_RIM if isinstance(uncut(prior), Affine) else 1):
            return False
        if Traits.OPAQUE not in traits and not self._has_narrow_parts:
            return True
        k = (self._starts[variable] + np.array([200.0, 3000.0, 1e5])[:, None] + [0, 0.5, 1]).ravel()
        integrand = self.integrand.over(self._window_domains(variable))
        try:
            logs = integrand.log_f(np.zeros((integrand.dims, len(k))), {variable: k})
        except (TypeError, ValueError, IndexError):  # the user's function wants whole numbers
            return False
        left, middle, right = logs.reshape(3, 3).T
        is_bent = np.abs(left + right - 2 * middle) > 0.01
        return bool(np.isfinite(middle).any() and not is_bent.any())

    def current(self) -> dict[Variable, Domain]:
        if self._long is None:
            return self._window_domains()
        variable, others = self._long, self._window_domains(self._long)
        log_f, is_costly = self._log_marginal(variable, others), self.integrand.dims > 0
        start, marks = self._starts[variable], self._landmarks[variable]
        self.long_sum = LongSum(variable, log_f, self.limits[variable], start, marks, is_costly)
        return others | {variable: self.long_sum.domain}

    def _log_marginal(
        self, variable: Variable, others: dict[Variable, Domain]
    ) -> Callable[[Array], Array]:
        integrand = self.integrand.over(others)
        if not integrand.dims:
            return lambda k: integrand.log_f(np.zeros((0, len(k))), {variable: k})
        steps = np.round(1.5 ** np.arange(40))
        around = self._starts[variable] + np.append(steps - 1, -steps)
        coarse = np.unique(np.clip(around, *self.limits[variable]))
        modes = search_modes(self.integrand.over(others | {variable: Domain(coarse)}))[:1]
        if not modes:
            return lambda k: np.full(len(k), -np.inf)
        nested = Nested(
            lambda rows: integrand.log_f(rows[1:], {variable: rows[0]}), modes, 1e-8, given=1
        )
        return lambda k: nested.log_totals(k[None])

    def rims_with_mass(self, log_shares: Callable[[Variable], Array]) -> dict[Variable, Array]:
        """For each window, whether its lower and its upper end hold some of the posterior."""
        rims, self._variances_beyond = {}, {}
        for variable in self.windows.keys() - {self._long}:
            k, logs = self._between(variable, *self.windows[variable]).values, log_shares(variable)
            beyond = variance_beyond(k[None], logs[None], *self.limits[variable])
            self._variances_beyond[variable], shares = beyond.item(), np.exp(logs)
            rim = (len(shares) - 1) // 10 + 1
            has_mass = np.array([shares[:rim].sum(), shares[-rim:].sum()]) > ROUNDING
            rims[variable] = has_mass | self._end_in_gaps(variable, rim)
        return rims

    def _end_in_gaps(self, variable: Variable, rim: int) -> Array:
        """Whether the prior has mass past each end but none at it, so an empty rim says nothing."""
        prior, (first, last) = self._typical.prior(variable), self.windows[variable]
        if isinstance(uncut(prior), Family) or not prior.is_proper:
            return np.zeros(2, bool)
        below = prior.raw_cdf(np.array([first - 1, first + rim]))
        outer, inner = np.column_stack([below, prior.raw_sf(np.array([last, last - rim]))])
        return (outer > ROUNDING) & (inner - outer <= 100 * ROUNDING * outer)

    def widen(self, ends: dict[Variable, Array] | None) -> bool:
        """Widen windows at these ends (at all, if no mass was found); say if any could be."""
        changed = False
        for variable, (first, last) in self.windows.items():
            if variable is self._long:
                continue
            width = last - first + 1
            below, above = (True, True) if ends is None else ends[variable]
            lower, upper = self.limits[variable]
            wider = (
                max(first - 2 * width, lower) if below else first,
                min(last + 2 * width, upper) if above else last,
            )
            if wider[1] - wider[0] > _LONGEST_WINDOW * self._lattice_of(variable)[1]:
                if ends is None:
                    return False
                raise LimitError(
                    f"{variable} spreads over more than {_LONGEST_WINDOW:,} whole numbers, and the "
                    "model is not smooth in it, so its tail cannot be integrated. Cap its prior."
                )
            changed |= wider != (first, last)
            if len(self.windows) > _FEW_WINDOWS and wider[1] - wider[0] > _SHORT[1]:
                self._integrate_one_of([variable])
            self.windows[variable] = wider
        return changed


def _widest_step(part: object) -> float:
    """The greatest factor by which a count in it is scaled. A rim must be wider than that gap."""
    if not isinstance(part, Distribution | list | tuple) or isinstance(part, Family):
        return 1.0
    inner = vars(part).values() if isinstance(part, Distribution) else part
    own = float(np.abs(part.factor).max()) if isinstance(part, Affine) else 1.0
    return own * max(map(_widest_step, inner), default=1.0)


def _may_be_narrow(node: Expression) -> bool:
    """Whether a peak may hide from a scan: all but a family with affine arguments can make one."""
    if not isinstance(node, LogDensity):
        return False
    counts = {variable for variable in node.variables if variable.is_discrete}
    is_plain = all(curvature_of(child, counts) is AFFINE for child in node.children)
    return bool(counts) and not (is_plain and isinstance(uncut(node.distribution), Family))
