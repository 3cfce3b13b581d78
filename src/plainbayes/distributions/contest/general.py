"""A contest between distributions of any kinds, which may have kinks, poles and atoms."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.contest.integrals import (
    Logs,
    by_quadrature,
    log_integrands,
    sum_of_others,
)
from plainbayes.distributions.mixtures.atoms import WithAtoms, separated
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical import averages
from plainbayes.distributions.numerical.density import interpolated
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.tolerances import AIM, ROUNDING

_SMALL = 1e-8


class AnyOptions:
    """Options on their own scale. A batch has no atoms."""

    def __init__(
        self, given: list[Distribution], shape: tuple[int, ...], with_losses: bool
    ) -> None:
        self.shape, self.with_losses = shape, with_losses
        self.options = [_prepared(getattr(d, "resolved", d)) for d in given]
        self.columns = [averages.members(d, shape) for d in self.options]
        centres, widths = zip(*[d.bulk() for d in self.options], strict=True)
        self.centre, self.width = self._stacked(centres), self._stacked(widths)
        self.mean = self._stacked([d.raw_mean() if with_losses else 0.0 for d in given])

    def _stacked(self, values: Iterable[Numbers]) -> Array:
        return np.array([averages.flat(value, self.shape) for value in values])

    def at(self, t: Array, members: Array) -> Logs:
        densities, cdfs = np.empty((2, len(self.options), *t.shape))
        for i, column in enumerate(self.columns):
            d = column(members)
            densities[i], cdfs[i] = _log_mass(d, t, of_atoms=False), d.raw_logcdf(t)
        return Logs(densities, cdfs, 0.0)

    def totals(self) -> Array:
        """Each option's chance, and last the favourite's loss."""
        atoms = np.unique(np.concatenate([[], *(x for d in self.options for x, _ in _atoms(d))]))
        totals = np.zeros((len(self.options) + 1, math.prod(self.shape)))
        if curves := [part for d in self.options for _, part in _parts(d) if not part.is_discrete]:
            ranges = [(0.0, 0.0) if d.is_discrete else d.support() for d in self.options]
            ranges.append((-np.inf, np.inf) if self.with_losses else (0.0, 0.0))
            lower, upper = map(self._stacked, zip(*ranges, strict=True))
            places = self._stacked(x for d in curves for x in (*averages.corners(d), d.bulk()[0]))
            totals = by_quadrature(self, lower, upper, [*places, *self._steps()])
        elif self.with_losses:
            # Between the atoms, the integrand is level.
            logs = log_integrands(self, atoms[None, :-1], np.zeros(1, int))
            totals[-1] = np.exp(logs[-1]) @ np.diff(atoms)
        if len(atoms):
            totals[:-1, 0] += self._chances_of_atoms(atoms)
        return totals

    def _steps(self) -> Array:
        """The atoms at which some cdf jumps by a share that an integral would notice."""
        steps = [
            values[probs > ROUNDING * d.raw_cdf(values)]
            for d in self.options
            for values, probs in _atoms(d)
        ]
        return np.unique(np.concatenate([[], *steps]))

    def _chances_of_atoms(self, x: Array) -> Array:
        """The chance that each option wins with one of its atoms, which are all among `x`."""
        own, cdfs, shares = np.zeros((3, len(self.options), len(x)))
        for i, d in enumerate(self.options):
            for values, probs in _atoms(d):
                np.add.at(own[i], x.searchsorted(values), probs)
            cdfs[i] = d.raw_logcdf(x)
            shares[i] = np.exp(np.fmin(_log_mass(d, x, of_atoms=True) - cdfs[i], 0))
        # Ties are broken by a uniform draw u for each option. The mean over u is of a polynomial,
        # for which a Gauss-Legendre rule is exact.
        most_tied = ((shares > 0) & (cdfs > -np.inf)).sum(axis=0).max()
        chances = np.zeros(len(own))
        for u, weight in zip(*np.polynomial.legendre.leggauss(most_tied // 2 + 1), strict=True):
            beaten = sum_of_others(cdfs + np.log1p(-shares * (1 + u) / 2))
            chances += weight / 2 * (own * np.exp(beaten)).sum(axis=1)
        return chances


def of_any_options(
    options: list[Distribution], shape: tuple[int, ...], with_losses: bool
) -> tuple[Array, Array]:
    """The totals and the means. A batch with atoms goes one member at a time."""
    if shape and any(option.is_discrete or option.has_atoms for option in options):
        members = ([_member(option, index) for option in options] for index in np.ndindex(shape))
        totals, means = zip(*[of_any_options(m, (), with_losses) for m in members], strict=True)
        return np.hstack(totals), np.hstack(means)
    shallow = [d.without_far_tails for d in options]
    if any(map(operator.is_not, shallow, options)):
        # Far tails are costly, and only the smallest answers need them.
        with suppress(AccuracyError):
            cheaper = AnyOptions(shallow, shape, with_losses)
            found = cheaper.totals()
            if found[: len(options) + with_losses].min() > _SMALL and adds_up(found[:-1]):
                return found, cheaper.mean
    whole = AnyOptions(options, shape, with_losses)
    return whole.totals(), whole.mean


def adds_up(chances: Array) -> bool:
    return bool(np.all(abs(chances.sum(axis=0) - 1) < AIM))


def _member(d: Distribution, index: tuple[int, ...]) -> Distribution:
    own = index[len(index) - len(d.shape) :]
    return d[tuple(i % n for i, n in zip(own, d.shape, strict=True))] if d.shape else d


def _prepared(d: Distribution) -> Distribution:
    """A table, a density that is cheap to evaluate, or a mixture of those two kinds."""
    if d.has_atoms:
        whole = separated(d)
        return WithAtoms([_prepared(part) for part in whole.parts], whole.weights)
    if d.is_discrete:
        return table_for(d, "A contest")
    return interpolated(d) if type(d) is Mixture else d


def _parts(d: Distribution) -> list[tuple[float, Distribution]]:
    """The tables and densities that make up an option, each with its weight."""
    if not isinstance(d, WithAtoms):
        return [(1.0, d)]
    pairs = zip(d.weights, d.parts, strict=True)
    return [(weight * own, each) for weight, part in pairs for own, each in _parts(part)]


def _atoms(d: Distribution) -> list[tuple[Array, Array]]:
    """The values and probabilities of each of an option's tables."""
    return [(t.values * 1.0, weight * t.probs) for weight, t in _parts(d) if isinstance(t, Pmf)]


def _log_mass(d: Distribution, x: Array, of_atoms: bool) -> Numbers:
    """The log probability of `x` under an option's tables, or else its log density."""
    logs = [
        np.log(w) + part.log_density(x) for w, part in _parts(d) if part.is_discrete == of_atoms
    ]
    return reduce(np.logaddexp, logs) if logs else -np.inf
