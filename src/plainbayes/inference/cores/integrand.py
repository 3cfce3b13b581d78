"""The function that is integrated: coupled terms, in coordinates, with discrete sums done."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.display.progress import Progress
from plainbayes.distributions.symbolic import parents
from plainbayes.errors import LimitError
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.expressions.workload import BLOCK, SMALL_BLOCK, blocks
from plainbayes.inference import narration
from plainbayes.inference.conditionals.plate_terms import plates_in
from plainbayes.inference.cores.coordinates import Coordinates
from plainbayes.inference.cores.elimination import Domain, Sums
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator, is_prior, variables_of
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit

# How many numbers one attempt at an integral may take, which is some seconds' work.
_WORK = 4e8
_VERY_COSTLY = 5000
_WORK_OF_AXIS = 3
_POINTS = (400, 20_000_000)


class Meter:
    """Counts the numbers that an integrand and its copies evaluate. Plates keep their own count."""

    def __init__(self, plates: list[Any]) -> None:
        self.plates, self.most, self._points = plates, np.inf, 0
        self._own = -sum(node.terms.spent for node in plates)

    def admits(self, u: Array, work: int) -> bool:
        """Count some more points, and say whether the `most` allows them, and a first answer.

        That takes as many points as a cubic has terms, several times over.
        """
        is_hopeless = self.work * len(u) ** 3 > self.most
        self._points += u.shape[1]
        self._own += u.shape[1] * (work * (not self.plates) + _WORK_OF_AXIS * len(u))
        return self.spent() <= self.most and not is_hopeless

    def spent(self) -> float:
        return float(self._own + sum(node.terms.spent for node in self.plates))

    @property
    def work(self) -> float:
        """That of a point, on average."""
        return self.spent() / max(self._points, 1)


class Integrand:
    """It can be evaluated once `over` has given its discrete unknowns their values."""

    def __init__(self, plan: Plan, variables: list[Variable], terms: list[Expression]) -> None:
        self.plan, self.variables = plan, variables
        self.continuous = [variable for variable in variables if not variable.is_discrete]
        plan.check_size(self.continuous, len(self.continuous))
        self.coordinates = Coordinates(plan, self.continuous, terms)
        self.terms = [term for term in terms if term not in self.coordinates.absorbed]
        self.dims = len(self.continuous)
        # Plates and Gaussian blocks, which have a workspace, cost much per call.
        has_workspace = any(node.workspace for term in terms for node in term.nodes())
        self._block = BLOCK if has_workspace else SMALL_BLOCK
        self.progress = Progress(f"Integrating over {listed(variables)}")
        # Events that did not become limits, and so are jumps in the density.
        self.constraints = {
            t: None for t in self.terms if isinstance(t, Indicator) and not t.is_all_discrete
        }
        self.traits = Traits.NON_SMOOTH | Traits.DISCONTINUOUS if self.constraints else Traits.NONE
        for variable in self.continuous:
            self.traits |= plan.traits[variable]
        if self.dims < len(variables):
            self.traits |= Traits.MULTIMODAL
        self.sums: Sums
        self.meter = Meter(plates_in(terms) if has_workspace else [])

    def over(
        self, domains: dict[Variable, Domain], terms: list[Expression] | None = None
    ) -> Integrand:
        """The integrand with these values for its discrete unknowns."""
        other = copy.copy(self)
        other.terms = self.terms if terms is None else terms
        other.sums = Sums(other.terms, domains)
        return other

    @property
    def is_analytic(self) -> bool:
        """Whether its form shows it to be smooth everywhere."""
        return not self.traits & (Traits.NON_SMOOTH | Traits.OPAQUE)

    @property
    def is_costly(self) -> bool:
        return self.sums.work() > _VERY_COSTLY or any(
            x.terms.is_open_ended for x in self.meter.plates
        )

    @property
    def reach(self) -> Array:
        """How far out along each axis a scan goes. Far points cost the members' rules most."""
        return np.minimum(self.coordinates.farthest / 4, 6 if self.is_costly else 1e12)

    @property
    def most_points(self) -> int:
        return int(np.clip(_WORK / (self.sums.work() + self.coordinates.work + 20), *_POINTS))

    def log_f(self, u: Array, fixed: dict[Variable, Array] | None = None) -> Array:
        """The log density at the columns of `u`. `fixed` holds unknowns with no domain."""
        return self.tables(u, frozenset(), fixed)

    def tables(
        self,
        u: Array,
        keep: frozenset[Variable],
        fixed: dict[Variable, Array] | None = None,
        for_mode: bool = False,
    ) -> Array:
        """The same, with an axis for each discrete unknown in `keep` before that of the points.

        `for_mode` takes the best of the other values, not their sum, and leaves out dx/du.
        """
        parts, work = [], max(self.sums.work(keep), self.sums.work_of_steps)
        for block in blocks(u.shape[1], self.sums.largest(keep), self._block):
            if not self.meter.admits(u[:, block], work):
                raise LimitError(narration.too_costly(self.continuous))
            points, log_slope = self.coordinates.place(u[:, block])
            points.values.update({variable: x[block] for variable, x in (fixed or {}).items()})
            logs = self.sums.table(points, keep, np.max if for_mode else log_sum)
            parts.append(logs + log_slope * (not for_mode) + np.zeros(u[:, block].shape[1]))
            self.progress.advance(logs.shape[-1])
        logs = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        is_near = (np.abs(u) < self.coordinates.farthest[:, None]).all(axis=0)
        return np.where(is_near & (logs < np.inf), logs, -np.inf)

    def points_at(self, u: Array) -> Points:
        """The continuous unknowns at the columns of `u`, with a draw of the discrete ones."""
        sums, (points, _) = self.sums, self.coordinates.place(u)
        chosen = sums.choose(points, u.shape[1], np.random.default_rng(0)) if sums.domains else {}
        points.values |= {v: sums.domains[v].values[at] for v, at in chosen.items()}
        return points

    def in_other_coordinates(self) -> Iterator[Integrand]:
        """The same, where an unknown that moves takes other ones along with it, or fewer."""
        plan, terms, domains = self.plan, self.coordinates.terms, self.sums.domains
        centred = [axis.variable for axis in self.coordinates.axes if not axis.non_centred_on]
        children = frozenset(v for v in centred if parents(plan.initial_distributions[v]))
        held_by_data = variables_of(term for term in terms if not is_prior(term))
        for followers in filter(None, dict.fromkeys([children, children - held_by_data])):
            other = plan.copy()
            for variable in followers:
                other.traits[variable] |= Traits.NON_CENTRED
            yield Integrand(other, self.variables, terms).over(domains)
        if limits := {t for t in self.coordinates.absorbed if len(t.variables) > 1}:
            free = Integrand(plan, self.variables, [term for term in terms if term not in limits])
            yield free.over(domains, free.terms + [term for term in terms if term in limits])

    def note_edges(self, peaks: list[LaplaceFit]) -> None:
        """An edge that did not become a limit is a jump, if it comes near a peak."""
        if self.coordinates.unabsorbed_edges and peaks:
            points, _ = self.coordinates.place(np.hstack([x.star([-6, -2, 2, 6]) for x in peaks]))
            if not all(points[edge].all() for edge in self.coordinates.unabsorbed_edges):
                self.traits |= Traits.NON_SMOOTH

    def without_constraints(self) -> Integrand:
        """The integrand without its constraints, whose jumps would stall Newton's method."""
        terms = [term for term in self.terms if term not in self.constraints]
        return self.over(self.sums.domains, terms) if self.constraints else self
