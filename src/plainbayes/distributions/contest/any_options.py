"""A contest between distributions of any kind, by adaptive quadrature or sums."""

from __future__ import annotations

import math
import operator
from contextlib import suppress
from typing import Any

import numpy as np

from plainbayes.distributions.base import Distribution
from plainbayes.distributions.contest.shared import checked, sum_of_others
from plainbayes.distributions.mixtures.atoms import WithAtoms, separated
from plainbayes.distributions.mixtures.mixture import Mixture
from plainbayes.distributions.numerical.averages import corners, log_average, log_integral, members
from plainbayes.distributions.numerical.density import interpolated
from plainbayes.distributions.tables.conversion import table_for
from plainbayes.errors import AccuracyError
from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_complement, log_sum

_SMALL = 1e-8


def of_any_options(options: list[Any], shape: tuple[int, ...], with_losses: bool) -> Array:
    """The chances and losses. A batch of tables goes one member at a time."""
    if not (shape and any(option.is_discrete or option._has_atoms for option in options)):
        return _at_once(options, shape, with_losses)
    results = np.empty((2, len(options), *shape))
    for index in np.ndindex(shape):
        chosen = [_member(option, index) for option in options]
        results[(..., *index)] = _at_once(chosen, (), with_losses)
    return results


def _member(d: Distribution, index: tuple[int, ...]) -> Distribution:
    own = index[len(index) - len(d.shape) :]
    return d[tuple(i % n for i, n in zip(own, d.shape, strict=True))] if d.shape else d


def _at_once(options: list[Any], shape: tuple[int, ...], with_losses: bool) -> Array:
    shallow = [d._shallow for d in options]
    if any(map(operator.is_not, shallow, options)):
        # Far tails are costly, and only the smallest answers need them.
        with suppress(AccuracyError):
            results = _integrated(shallow, shape, with_losses)
            if results[: 1 + with_losses].min() > _SMALL:
                return results
    return _integrated(options, shape, with_losses)


def _integrated(options: list[Any], shape: tuple[int, ...], with_losses: bool) -> Array:
    given, options = options, [_prepared(getattr(d, "resolved", d)) for d in options]
    columns = [members(d, shape) for d in options]
    places = [
        x
        for option in options
        for _, d in _parts(option)
        for x in (d.values if d.is_discrete else [*corners(d), d._bulk()[0]])
    ]
    results = np.zeros((2, len(options), *shape))
    for i, option in enumerate(options):
        others = columns[:i] + columns[i + 1 :]
        for weight, part in _parts(option):

            def log_wins(x: Array, rows: Array, others: Any = others, part: Any = part) -> Array:
                return _log_wins([other(rows) for other in others], x, part.is_discrete)

            results[0, i] += weight * np.exp(log_average(part, log_wins, shape, places=places))
    if with_losses:
        is_infinite, losses = _has_infinite_loss(given, shape), _losses(options, shape, places)
        if not np.all(is_infinite | np.isfinite(losses)):
            raise AccuracyError(
                "The expected losses are finite, but the options' tails are too irregular to "
                "integrate. Truncate them, or use tables, from on_grid."
            )
        results[1] = np.where(is_infinite, np.inf, losses)
    return checked(results)


def _prepared(d: Distribution) -> Distribution:
    """A table, a density that is cheap to evaluate, or a mixture of those two kinds."""
    if d._has_atoms:
        whole = separated(d)
        return WithAtoms([_prepared(part) for part in whole.parts], whole.weights)
    if d.is_discrete:
        return table_for(d, "A contest")
    return interpolated(d) if type(d) is Mixture else d


def _parts(d: Distribution) -> list[tuple[float, Any]]:
    """The tables and densities that make up an option, each with its weight."""
    if not isinstance(d, WithAtoms):
        return [(1.0, d)]
    pairs = zip(d.weights, d.parts, strict=True)
    return [(weight * own, each) for weight, part in pairs for own, each in _parts(part)]


def _share_at(d: Distribution, x: Array) -> Array:
    """The chance that a draw is `x`, given that it is no greater."""
    logs = [np.log(weight) + part._logpmf(x) for weight, part in _parts(d) if part.is_discrete]
    return np.exp(np.fmin(log_sum(np.array(logs), axis=0) - d._logcdf(x), 0))


def _log_wins(others: list[Any], x: Array, may_tie: bool) -> Any:
    """The log chance that a draw of `x` is the one picked as best."""
    logs = sum(other._logcdf(x) for other in others)
    tables = [other for other in others if may_tie and (other.is_discrete or other._has_atoms)]
    if not tables:
        return logs
    # Ties are broken by a uniform draw u for each option; the mean over u is of a polynomial.
    u, weights = np.polynomial.legendre.leggauss(len(tables) // 2 + 1)
    ties = [_share_at(table, x) for table in tables]
    return logs + np.log(math.prod(1 - tie[..., None] * (1 + u) / 2 for tie in ties) @ weights / 2)


def _has_infinite_loss(options: list[Any], shape: tuple[int, ...]) -> Array:
    """Where the option's own mean is −inf, or another's is +inf. An undefined mean is both."""
    means = np.zeros((len(options), *shape))
    for i, option in enumerate(options):
        if not np.all(option.finite_moments > 1):
            means[i] = option._mean()
    return ~(means > -np.inf) | (sum_of_others(1.0 * ~(means < np.inf)) > 0)


def _losses(options: list[Any], shape: tuple[int, ...], places: list[Any]) -> Array:
    def log_shortfalls(x: Array, chosen: list[Any]) -> Array:
        logs = np.array([d._logcdf(x) for d in chosen])
        return logs + log_complement(sum_of_others(logs))

    if all(d.is_discrete for d in options):
        x = np.unique(np.array(places, dtype=float))
        return np.exp(log_shortfalls(x[:-1], options)) @ np.diff(x)
    whole = (len(options), *shape)
    columns = [members(d, whole) for d in options]

    def log_f(x: Array, rows: Array) -> Array:
        logs = log_shortfalls(x, [column(rows) for column in columns])
        return logs[rows // math.prod(shape), np.arange(len(rows))]

    bulks = np.array([[np.broadcast_to(v, shape) for v in d._bulk()] for d in options])
    bulk = bulks[:, 0], bulks[:, 1].max(axis=0)
    return np.exp(log_integral(log_f, whole, (-np.inf, np.inf), places, bulk))
