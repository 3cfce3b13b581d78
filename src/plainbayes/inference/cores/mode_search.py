"""A multi-start search for the modes of an integrand, from every start that the model suggests."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from plainbayes.distributions.symbolic import concrete
from plainbayes.errors import LimitError
from plainbayes.expressions import Constant, Expression, Variable, apply, where
from plainbayes.inference import narration
from plainbayes.inference.conditionals.plate_terms import plates_in
from plainbayes.inference.cores.alternatives import (
    comparisons_in,
    components_of,
    reflections_in,
    scales_that_follow,
    settings_of,
    swaps_in,
    with_heaviest_tails,
)
from plainbayes.inference.cores.constraints import peaks_of_case, peaks_within
from plainbayes.inference.cores.coordinates import Symmetry
from plainbayes.inference.cores.integrand import Integrand
from plainbayes.inference.terms import is_prior, variables_of
from plainbayes.inference.traits import Traits
from plainbayes.limits import MAX_PEAKS
from plainbayes.numerics import Array
from plainbayes.numerics.maximum import local_maxima
from plainbayes.numerics.modes import (
    MOST_STEPS,
    LaplaceFit,
    climb,
    covered,
    distinct,
    find_modes,
    past_a_valley,
    step_lengths,
)
from plainbayes.numerics.tolerances import LOG_NEGLIGIBLE

# How many numbers one round of evaluations may take, over all the starts of one kind.
_WORK = 2e6
_FEWEST_STARTS, _FIRST_STEPS = 32, 8
# What is left of the priors in the search for the likelihood's own mode.
_FAINT = 1e-4
# A peak this many of its prior's widths out may have a rival near the prior's own.
_CONFLICT = 2.5


def search_modes(integrand: Integrand) -> list[LaplaceFit]:
    """The Laplace approximations at the peaks, heaviest first; none if no mass was found."""
    if not integrand.dims:
        return [LaplaceFit(np.zeros(0), np.zeros((0, 0)))]
    free = integrand.without_constraints()
    if Traits.MULTIMODAL in integrand.traits:
        peaks = _Search(free).everywhere()
    else:
        peaks = find_modes(free.log_f, free.reach, 0, free.is_costly)
    peaks = peaks_within(integrand, peaks) if integrand.constraints or not peaks else peaks
    integrand.note_edges(peaks)
    return peaks


@dataclass
class _Search:
    integrand: Integrand

    @property
    def most_starts(self) -> int:
        stencil = 1 + self.integrand.dims * (self.integrand.dims + 1)
        return max(int(_WORK / stencil / self.integrand.sums.work() / 4), _FEWEST_STARTS)

    @property
    def is_irregular(self) -> bool:
        """Whether its peaks may be many and small, so that only a close look finds them."""
        return not self.integrand.is_analytic or Traits.OSCILLATING in self.integrand.traits

    @property
    def scans(self) -> bool:
        """Whether blind scans can be afforded. Scattered points share no members' rules."""
        integrand = self.integrand
        has_many_members = integrand.is_costly and any(
            x.terms.is_open_ended or not x.terms.variable.is_discrete
            for x in plates_in(integrand.terms)
        )
        return self.is_irregular or integrand.dims == 1 or not has_many_members

    @property
    def climb(self) -> partial[list[LaplaceFit]]:
        return partial(climb, lengths=step_lengths(not self.scans))

    def everywhere(self) -> list[LaplaceFit]:
        integrand, dims = self.integrand, self.integrand.dims
        most = 2048 // min(dims, 2) if self.is_irregular else 96 * dims
        effort = int(np.clip(_WORK / 4 / integrand.sums.work(), 16 * dims, most)) * self.scans
        spikes = list(self._of_priors())
        cases = self._of_cases() + (self.climb(integrand.log_f, spikes) if spikes else [])
        peaks = find_modes(
            integrand.log_f, integrand.reach, effort, integrand.is_costly, cases, self.is_irregular
        )
        if not peaks:
            return peaks
        peaks = self._with_each_side(peaks)
        peaks = self._with_more(peaks, self._of_outliers(peaks[0]) + self._of_close_fit(peaks[0]))
        parts = self._of_components(peaks[0])
        followers = self._of_conflict(peaks[0]) + self._reflections(peaks[0]) if dims > 1 else []
        peaks = self._with_more(peaks, parts + followers)
        # A narrow part counts even where it is only a bump on the slope of a wide one.
        return self._with_symmetries(distinct(peaks, parts + cases))

    def _with_more(self, peaks: list[LaplaceFit], starts: list[LaplaceFit]) -> list[LaplaceFit]:
        starts = distinct([s for s in starts if not covered(s, peaks, 3)], depth=np.inf)
        found = self.climb(self.integrand.log_f, starts) if starts else []
        # A climb that stalls on a jump or a kink ends in a sliver, which is no new peak.
        found = [peak for peak in found if not covered(peak, peaks, narrowest=0)]
        return distinct(peaks + found) if found else peaks

    def _with_each_side(self, peaks: list[LaplaceFit]) -> list[LaplaceFit]:
        """Each case that continuous unknowns choose. On a line, the scan has seen them all."""
        switches = comparisons_in(self.integrand) if self.integrand.dims > 1 else []
        for switch, holds in itertools.product(switches, (True, False)):
            found = peaks_of_case(self.integrand, switch, holds, peaks[0])
            peaks = distinct(peaks + [peak for peak in found if not covered(peak, peaks, 3, 0)])
        return peaks

    def _climb(
        self,
        integrand: Integrand,
        start: LaplaceFit,
        fixed: dict[Variable, Array],
        steps: int = MOST_STEPS,
    ) -> list[LaplaceFit]:
        """One climb for each setting of the `fixed` unknowns."""
        count = len(next(iter(fixed.values())))
        found = self.climb(
            lambda u, which: integrand.log_f(u, {v: x[which] for v, x in fixed.items()}),
            [start] * count,
            are_distinct=True,
            steps=steps,
        )
        return [peak for peak in found if np.isfinite(peak.log_mass)]

    def _of_cases(self) -> list[LaplaceFit]:
        """The peak at each setting of the discrete unknowns that can move it."""
        integrand, dims = self.integrand, self.integrand.dims
        settings = settings_of(integrand, self.most_starts)
        if not settings:
            return []
        rest = {v: domain for v, domain in integrand.sums.domains.items() if v not in settings}
        found = self._climb(
            integrand.over(rest), LaplaceFit(np.zeros(dims), np.eye(dims) / 2), settings
        )
        return distinct(found)

    def _of_components(self, peak: LaplaceFit) -> list[LaplaceFit]:
        """The peak when a mixture's rows, together or one at a time, come from one component."""
        integrand, part, row = self.integrand, Variable("part"), Variable("row")
        changes: dict[Expression, Expression] = {}
        whole: list[tuple[int, int]] = []
        single: list[tuple[int, int]] = []
        for node, components in components_of(integrand.terms):
            rows = node.shape[0] if node.ndim == 1 else 1
            changes[node], is_picked = node, (row < 0) | (row == np.arange(rows).squeeze())
            for component in components:
                number = len(whole)
                changes[node] = where((part == number) & is_picked, component, changes[node])
                whole.append((number, -1))
                single += [(number, each) for each in range(rows if rows > 1 else 0)]
        if not changes:
            return []
        starts = np.array(whole + single[:: len(single) // self.most_starts + 1], float).T
        terms = [term.substitute(changes) for term in integrand.terms]
        forced = integrand.over(integrand.sums.domains, terms)
        found = self._climb(forced, peak, {part: starts[0], row: starts[1]})
        # A component that moves with a discrete unknown has a peak at each of its settings.
        moves = any(variable.is_discrete for variable in variables_of(changes))
        if moves and (settings := settings_of(integrand, self.most_starts // len(whole) + 1)):
            rest = {v: domain for v, domain in integrand.sums.domains.items() if v not in settings}
            fixed = {v: np.tile(values, len(whole)) for v, values in settings.items()}
            parts = np.arange(len(whole) * 1.0).repeat(len(next(iter(settings.values()))))
            fixed |= {part: parts, row: np.full(len(parts), -1.0)}
            found += self._climb(integrand.over(rest, terms), peak, fixed)
        return found

    def _of_outliers(self, peak: LaplaceFit) -> list[LaplaceFit]:
        """Peaks that fit some rows closely, and leave the others to a heavy tail.

        As in robust regression, each start fits a few rows at random, and then all of them under
        the heaviest of tails.
        """
        integrand, start, dims = self.integrand, Variable("start"), self.integrand.dims
        heavier = with_heaviest_tails(integrand.terms)
        if not heavier or dims == 1:
            return []
        count = int(np.clip(_WORK / 2 / dims**2 / integrand.sums.work(), 1, _FEWEST_STARTS))
        subsets: dict[Expression, Expression] = {}
        for node, rows in heavier.items():
            ranks = np.random.default_rng(0).random((len(node), count)).argsort(axis=0)
            is_kept = ranks <= [len(node), *[dims] * (count - 1)]
            subsets[node] = rows * apply(
                lambda i, x=is_kept: x[:, i.astype(int)], start, shape=node.shape
            )

        def over(changes: dict[Expression, Expression]) -> Integrand:
            terms = [term.substitute(changes) for term in integrand.terms]
            return integrand.over(integrand.sums.domains, terms)

        found = self._climb(over(subsets), peak, {start: np.arange(count * 1.0)}, _FIRST_STEPS)
        robust = over(heavier).log_f
        found = (
            distinct(self.climb(robust, found, steps=2 * _FIRST_STEPS), depth=np.inf)
            if found
            else []
        )
        return found[:4]

    def _of_close_fit(self, peak: LaplaceFit) -> list[LaplaceFit]:
        """A scale that moves with its location can be wide and far off, or narrow and on the data.

        The second is near the peak that is left when the scale is held at a small value.
        """
        integrand = self.integrand
        scales = scales_that_follow(integrand.terms)
        scales = {node: x for node, x in scales.items() if x.variables <= {*integrand.continuous}}
        if not scales:
            return []
        points, _ = integrand.coordinates.place(peak.centre[:, None])
        held: dict[Expression, Expression] = {}
        for node, scale in scales.items():
            small = Constant(points[scale][..., 0] * _FAINT**0.5)
            held[node] = node.rebuilt(*[small if x is scale else x for x in node.children])
        terms = [term.substitute(held) for term in integrand.terms]
        return self.climb(integrand.over(integrand.sums.domains, terms).log_f, [peak])

    def _of_conflict(self, peak: LaplaceFit) -> list[LaplaceFit]:
        """The peak of the data alone, and those with one unknown held where its prior is."""
        integrand = self.integrand
        terms = [_FAINT * term if is_prior(term) else term for term in integrand.terms]
        data_alone = integrand.over(integrand.sums.domains, terms)
        held = np.flatnonzero(np.abs(peak.centre) > _CONFLICT)[: self.most_starts]
        is_held = np.eye(integrand.dims, dtype=bool)[held]
        starts = [LaplaceFit(peak.centre * ~own, np.eye(integrand.dims) / 4) for own in is_held]
        return self.climb(data_alone.log_f, [peak], steps=6) + self._holding(starts, is_held)

    def _holding(self, starts: list[LaplaceFit], is_held: Array) -> list[LaplaceFit]:
        """Where each start leads with some of its coordinates held, while the others follow."""
        if not starts:
            return []
        centres = np.array([start.centre for start in starts]).T

        def log_f(u: Array, which: Array) -> Array:
            pinned = np.where(is_held[which].T, centres[:, which], u)
            return self.integrand.log_f(pinned) - ((u - pinned) ** 2).sum(axis=0)

        return self.climb(log_f, starts, are_distinct=True, steps=20)

    def _of_priors(self) -> Iterator[LaplaceFit]:
        """A start at each peak among a prior's landmarks."""
        coordinates, dims = self.integrand.coordinates, self.integrand.dims
        for axis, unit in zip(coordinates.axes, np.eye(dims), strict=True):
            prior = concrete(self.integrand.plan.initial_distributions[axis.variable])
            x = np.unique(prior.landmarks() if prior.is_single else ())
            if len(x) < 3:
                continue
            typical, _ = coordinates.place(np.zeros((dims, 1)))
            logs, u = prior.log_density(x), axis.locate(x, typical)[0]
            tops, gaps = np.flatnonzero(local_maxima(logs)), np.abs(np.diff(u))
            for top in tops[np.argsort(-logs[tops])][: self.most_starts]:
                width = np.fmin(gaps[max(top - 1, 0) : top + 1].min(), 0.1)
                if np.isfinite(u[top]) and width > 0:
                    yield LaplaceFit(u[top] * unit, np.diag(np.where(unit, width, 0.1)))

    def _with_symmetries(self, peaks: list[LaplaceFit]) -> list[LaplaceFit]:
        """Each peak leads to others, until no new one is found."""
        fresh, is_line = peaks, self.integrand.dims == 1
        while fresh:
            starts = self._mirror_images(fresh, peaks[0].height)
            starts += self._along_axes(fresh[:4]) if self.scans and not is_line else []
            before, peaks = peaks, self._with_more(peaks, starts)
            fresh = [peak for peak in peaks if all(peak is not old for old in before)]
            fresh = [peak for peak in fresh if not covered(peak, before, 3, narrowest=0)]
            # Where the density is not smooth, climbs stall in ever new places.
            fresh = fresh if self.integrand.is_analytic or swaps_in(self.integrand) else []
            if fresh and len(peaks) > MAX_PEAKS and not is_line:
                raise LimitError(narration.too_many_peaks(self.integrand.continuous, MAX_PEAKS))
        return peaks

    def _mirror_images(self, peaks: list[LaplaceFit], top: float) -> list[LaplaceFit]:
        """Where components are swapped; and where any two unknowns are, or signs are flipped."""
        swaps, variables = swaps_in(self.integrand), self.integrand.continuous
        pairs = [(a, b) for a, b in itertools.combinations(variables, 2) if a.range == b.range]
        guesses: list[Symmetry] = [{a: b, b: a} for a, b in pairs]
        signed = [variable for variable in variables if variable.range[0] < 0 < variable.range[1]]
        flipped = [*itertools.combinations(signed, 2), *zip(signed), *[signed] * (len(signed) > 2)]
        guesses += [{variable: -variable for variable in own} for own in flipped]
        guesses += reflections_in(self.integrand)
        if not swaps + guesses:
            return []
        images = self.integrand.coordinates.images(peaks, swaps + guesses)
        centres = np.array([image.centre for image in images]).T
        is_valid, heights = np.isfinite(centres).all(axis=0), np.full(len(images), -np.inf)
        if is_valid.any():
            heights[is_valid] = self.integrand.log_f(centres[:, is_valid])
        # A swap may need the weights to follow, but a guess must be nearly right as it is.
        lowest = np.tile([-np.inf] * len(swaps) + [top + LOG_NEGLIGIBLE] * len(guesses), len(peaks))
        found = [images[i]._replace(height=heights[i]) for i in np.flatnonzero(heights > lowest)]
        is_dear = self.integrand.is_costly and not swaps and not self.is_irregular
        return past_a_valley(self.integrand.log_f, found, peaks[0]) if is_dear else found

    def _reflections(self, peak: LaplaceFit) -> list[LaplaceFit]:
        """Where what is squared has its other sign. Other unknowns may have far to follow."""
        if not (reflections := reflections_in(self.integrand)):
            return []
        images = self.integrand.coordinates.images([peak], reflections)
        images = [image for image in images if np.isfinite([image.centre, *image.axes]).all()]
        has_moved = [np.abs(image.centre - peak.centre) > peak.spread / 100 for image in images]
        return self._holding(images, np.array(has_moved))

    def _along_axes(self, peaks: list[LaplaceFit]) -> list[LaplaceFit]:
        """The other peaks on each line through these, on which only one unknown moves."""
        dims, starts = self.integrand.dims, []
        most = 128 if self.is_irregular else 32
        count = int(np.clip(_WORK / self.integrand.sums.work() / dims / 16, 12, most))
        line = np.sinh(np.arcsinh(min(self.integrand.reach.max(), 200)) * np.linspace(-1, 1, count))
        for peak in peaks:
            u = np.where(np.eye(dims)[:, :, None], line, peak.centre[:, None, None])
            logs = self.integrand.log_f(u.reshape(dims, -1)).reshape(dims, count)
            rises = np.diff(logs)
            for axis, top in np.argwhere((rises[:, :-1] > 1e-6) & (rises[:, 1:] < -1e-6)):
                if not line[top] < peak.centre[axis] < line[top + 2]:
                    cell = (line[top + 1] - line[top]) / 2
                    widths = np.where(np.arange(dims) == axis, cell, peak.spread)
                    starts.append(
                        LaplaceFit(u[:, axis, top + 1], np.diag(widths), logs[axis, top + 1])
                    )
        return sorted(starts, key=lambda start: -start.height)[:_FEWEST_STARTS]
