"""The function that is integrated: coupled terms, in coordinates, with discrete sums done."""

from __future__ import annotations

import copy

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.display.progress import Progress
from plainbayes.expressions import Expression, Variable
from plainbayes.expressions.workload import BLOCK, SMALL_BLOCK, blocks
from plainbayes.inference.conditionals.plate_terms import integrals_in
from plainbayes.inference.cores.coordinates import Coordinates
from plainbayes.inference.cores.elimination import Domain, Sums
from plainbayes.inference.plan import Plan
from plainbayes.inference.terms import Indicator
from plainbayes.inference.traits import Traits
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit

# How many numbers one attempt at an integral may take, which is some seconds' work.
_WORK = 4e8
_VERY_COSTLY = 5000
_WORK_OF_AXIS = 3
_POINTS = (400, 20_000_000)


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
        # The points evaluated and their work, which copies add to; plates keep their own count.
        self._tally, self._plates = [0, 0], integrals_in(terms) if has_workspace else []
        self._spent_before = sum(node.terms.spent for node in self._plates)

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
        return self.sums.work() > _VERY_COSTLY

    @property
    def reach(self) -> Array:
        """How far out along each axis a scan goes. Far points cost the members' rules most."""
        return np.minimum(self.coordinates.farthest / 4, 6 if self.is_costly else 1e12)

    @property
    def most_points(self) -> int:
        return int(np.clip(_WORK / (self.sums.work() + self.coordinates.work + 20), *_POINTS))

    def spent(self) -> float:
        """How many numbers it has evaluated so far."""
        by_plates = sum(node.terms.spent for node in self._plates) - self._spent_before
        return float(self._tally[1] + by_plates)

    @property
    def work(self) -> float:
        """How many a point has taken, on average."""
        return self.spent() / max(self._tally[0], 1)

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
        parts, work = [], self.sums.work(keep)
        self._tally[0] += u.shape[1]
        self._tally[1] += u.shape[1] * (work * (not self._plates) + _WORK_OF_AXIS * self.dims)
        for block in blocks(u.shape[1], work, self._block):
            points, log_slope = self.coordinates.place(u[:, block])
            points.values.update({variable: x[block] for variable, x in (fixed or {}).items()})
            logs = self.sums.table(points, keep, np.max if for_mode else log_sum)
            parts.append(logs + log_slope * (not for_mode) + np.zeros(u[:, block].shape[1]))
            self.progress.advance(logs.shape[-1])
        logs = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
        is_near = (np.abs(u) < self.coordinates.farthest[:, None]).all(axis=0)
        return np.where(is_near & (logs < np.inf), logs, -np.inf)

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
