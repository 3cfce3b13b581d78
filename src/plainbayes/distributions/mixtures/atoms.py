"""Distributions that have both point masses and a density.

Whatever is done to one is done to each of those parts, and the results are mixed.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from plainbayes.distributions.accuracy import worst
from plainbayes.distributions.arguments import plain
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.mixtures.weighted import Weighted
from plainbayes.distributions.numerical.density import Density, cuts, interpolated
from plainbayes.distributions.parameterised import Interval, ParameterMap, Places
from plainbayes.distributions.protocol import Bulk
from plainbayes.distributions.sensitivity import error_of
from plainbayes.distributions.tables.conversion import as_table
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import AccuracyError, ImpossibleDataError, ImproperError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import estimate
from plainbayes.numerics.tolerances import AIM

_MOST_ATOMS = 2000


class WithAtoms(Weighted):
    """A mixture of which some parts are discrete. Its density is that of the other parts."""

    has_atoms, is_integer_valued = True, False

    def __init__(self, parts: list[Distribution], weights: Array) -> None:
        self._set(tuple(parts), np.maximum(weights, 0), in_logs=False)
        self.parts, self.is_discrete = parts, False
        if not all(part.is_exact for part in parts):
            self.adopt_errors(worst(parts))

    def map_parameters(self, fn: ParameterMap) -> Self:
        return self

    def average(self, answer: Callable[[Distribution], Numbers]) -> Numbers:
        """The weighted average of each part's answer."""
        answers = [answer(part) for part in self.parts]
        mean = plain(sum(w * own for w, own in zip(self.weights, answers, strict=True)))
        error = self.weights @ [error_of(own) for own in answers]
        return estimate(mean, error) if error else mean

    def support(self) -> Interval:
        lowers, uppers = zip(*[part.support() for part in self.parts], strict=True)
        return float(min(lowers)), float(max(uppers))

    def kinks(self) -> Places:
        places: list[Any] = []
        for part in self.parts:
            table = as_table(part, _MOST_ATOMS) if part.is_discrete else None
            places += table.values.tolist() if table else [*part.kinks(), *part.support()]
        return tuple(sorted({float(x) for x in places if abs(x) < np.inf}))

    def log_density(self, x: Array) -> Array:
        def continuous_part(part: Distribution, x: Array) -> Array:
            return np.full(x.shape, -np.inf) if part.is_discrete else part.log_density(x)

        return self._average(continuous_part, x, in_logs=True)

    def bulk(self) -> Bulk:
        return min(self.parts, key=lambda part: part.is_discrete).bulk()

    def landmarks(self) -> Array:
        return np.concatenate([part.landmarks() for part in self.parts])


def mixture_of(parts: list[Distribution], log_weights: Array | list[float]) -> Distribution:
    """The mixture of single distributions, which may be of any kinds."""
    if len({part.is_discrete for part in parts}) == 1 and not any(p.has_atoms for p in parts):
        return Mixture.from_logs(parts, log_weights) if len(parts) > 1 else parts[0]
    return WithAtoms(parts, softmax(log_weights))


def separated(d: Distribution) -> WithAtoms:
    """A single distribution with atoms, as a table of them and an interpolated density."""
    if isinstance(d, WithAtoms):
        return d
    if not d.is_single:
        d.require_density()
    with np.errstate(all="ignore"):
        x = np.unique([place for place in (*d.support(), *d.kinks()) if np.abs(place) < np.inf])
        centre, width = d.bulk()
        rest = _density_of(d)
        share = np.exp(rest.log_total) if rest else 0.0
        # A shift may have rounded the atoms' places, but a wide margin takes in part of a pole.
        for margin in (1e-300, 1e-14 * (np.abs(centre) + width)):
            near = margin + 1e-15 * abs(x)
            masses = d.raw_cdf(x + near) - d.raw_cdf(d.just_below(x - near))
            if abs(masses.sum() + share - 1) < AIM and (masses > 1e-12).any():
                table = Pmf(x[masses > 1e-12], masses[masses > 1e-12])
                weights = np.array([masses.sum(), 1 - masses.sum()])
                return WithAtoms([table, rest], weights) if rest else WithAtoms([table], np.ones(1))
    raise AccuracyError(
        f"{d!r} is partly piled on single values, which could not be told from the rest of it. "
        "Use its cdf, quantiles or draws."
    )


def _density_of(d: Distribution) -> Density | None:
    centre, scale = d.bulk()
    options: Any = {"centre": centre, "scale": scale, "breaks": cuts(d), "depth": 1e-30}
    with suppress(AccuracyError, ImproperError):
        return Density(
            d.without_far_tails.log_density, *map(float, d.support()), **options
        ).following(d)
    return None


def part_by_part(
    d: Distribution,
    operation: Callable[[Distribution], Distribution],
    weight: Callable[[Distribution], Numbers] = lambda _: 1.0,
) -> Distribution:
    """The mixture of `operation(part)`, with each part's weight multiplied by `weight(part)`."""
    whole = separated(d)
    pieces: dict[bool, list[tuple[Distribution, float]]] = {True: [], False: []}
    for part, share in zip(whole.parts, whole.weights * [*map(weight, whole.parts)], strict=True):
        if share > 0:
            result = operation(part)
            result = separated(result) if result.has_atoms else WithAtoms([result], np.ones(1))
            for piece, own in zip(result.parts, result.weights, strict=True):
                pieces[piece.is_discrete].append((piece, share * own))
    # Pieces of a kind are joined, or their number would double with each operation.
    kinds = [(*zip(*kind, strict=True),) for kind in pieces.values() if kind]
    if not kinds:
        raise ImpossibleDataError(f"No part of {d!r} is left with any probability.")
    joined = [_joined(list(parts), np.log(shares)) for parts, shares in kinds]
    return mixture_of(joined, np.log([sum(shares) for _, shares in kinds]))


def _joined(parts: list[Distribution], log_weights: Array) -> Distribution:
    """The mixture of parts of one kind, in a form that is cheap to use again."""
    if len(parts) == 1:
        return parts[0]
    mixture = Mixture.from_logs(parts, log_weights)
    return as_table(mixture) or mixture if mixture.is_discrete else interpolated(mixture)
