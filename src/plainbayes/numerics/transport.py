"""Proposals for importance sampling: mixtures of triangular maps from a standard Normal.

Given the earlier coordinates, each has a quadratic mean, a log-linear scale, and Johnson's S_U
shape. So one map straightens a curved ridge, a funnel and a skew. It is fitted to weighted points.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from plainbayes.numerics import Array, ArrayFunction
from plainbayes.numerics.cubature_rules import Nodes, sobol_uniforms
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.modes import LaplaceFit, match_moments
from plainbayes.numerics.special import LOG_2PI
from plainbayes.numerics.weighted_points import effective_count, thinned

# In standard deviations: curvature is not extrapolated beyond this.
_REACH = 5.0
# Later coordinates enter only by their squares, or the terms would outnumber the points.
_MOST_CROSSED = 12
# The offsets and bends among which a coordinate's shape is chosen.
_SHAPES = np.array([(a, b) for b in (1.5, 3.5) for a in (-4, -2, -1, -0.4, 0, 0.4, 1, 2, 4)]).T
# For each so many points of a map, one more is drawn wider, which bounds the weights in the tails.
PER_WIDE = 4
_PILOT, _ROUNDS, _MOST_FITTED = 2048, 12, 1 << 14
# Effective shares of the points: one that is hard to better, and one that needs another map.
_GOOD, _POOR = 0.8, 0.6
# So many times the mean weight shows a corner that needs a map of its own.
_HEAVY = 15
_WORK_OF_AXIS = 3.0


class _Conditional(NamedTuple):
    """y = mean + scale · (offset + bend · sinh(shift + slope · n)), for a standard Normal n."""

    of_mean: Array
    of_log_scale: Array
    offset: float
    bend: float
    shift: float
    slope: float

    def setting(self, features: _Features) -> tuple[Array, Array]:
        mean = self.of_mean @ features.of_mean[: len(self.of_mean)]
        return mean, self.of_log_scale @ features.of_scale[: len(self.of_log_scale)]

    def place(self, normal: Array, features: _Features) -> tuple[Array, Array]:
        """y, and log dy/dn. NumPy's hyperbolic functions take several times as long as exp."""
        (mean, log_scale), up = self.setting(features), np.exp(self.shift + self.slope * normal)
        down = 1 / up
        y = mean + np.exp(log_scale) * (self.offset + self.bend / 2 * (up - down))
        return y, log_scale + np.log(self.bend * self.slope / 2 * (up + down))

    def locate(self, y: Array, features: _Features) -> tuple[Array, Array]:
        """n, and again log dy/dn."""
        mean, log_scale = self.setting(features)
        angle, cosh = _angle(((y - mean) * np.exp(-log_scale) - self.offset) / self.bend)
        return (angle - self.shift) / self.slope, log_scale + np.log(self.bend * self.slope * cosh)


def _angle(sinh: Array) -> tuple[Array, Array]:
    """That which has this sinh, and its cosh."""
    cosh = np.sqrt(1 + sinh * sinh)
    return np.copysign(np.log(np.abs(sinh) + cosh), sinh), cosh


class _Features:
    """The regressors that the coordinates so far give to the next one."""

    def __init__(self, dims: int, count: int) -> None:
        most = 2 * dims + math.comb(min(dims, _MOST_CROSSED), 2)
        self._tables = np.empty((1 + most, count)), np.empty((1 + 2 * dims, count))
        self.of_mean, self.of_scale = (table[:1] for table in self._tables)
        self.of_mean[0] = self.of_scale[0] = 1

    def add(self, y: Array) -> None:
        earlier = self.of_scale[1::2]
        earlier = earlier if len(earlier) < _MOST_CROSSED else earlier[:0]
        first, c = len(self.of_mean), y.clip(-_REACH, _REACH)
        self.of_mean = self._tables[0][: first + 2 + len(earlier)]
        self.of_mean[first], self.of_mean[first + 1] = y, c * c - 1
        np.multiply(earlier, c, out=self.of_mean[first + 2 :])
        self.of_scale = self._tables[1][: len(self.of_scale) + 2]
        self.of_scale[-2], self.of_scale[-1] = c, np.sqrt(1 + c * c) - 1.35


class Map(NamedTuple):
    """The conditionals are of the coordinates that `fit` whitens, in turn."""

    fit: LaplaceFit
    conditionals: list[_Conditional]

    @classmethod
    def around(cls, fit: LaplaceFit, bend: float | None = None) -> Map:
        """A Normal whose tails are longer, past about `bend` sds."""
        dims = len(fit.centre)
        bend = bend or usual_bend(dims)
        return cls(fit, [_Conditional(np.zeros(1), np.zeros(1), 0, bend, 0, 1 / bend)] * dims)

    def place(self, normal: Array) -> tuple[Array, Array]:
        """The images of standard Normal points, and the log Jacobian."""
        features, (y, log_slopes) = _Features(*normal.shape), np.empty((2, *normal.shape))
        for i, conditional in enumerate(self.conditionals):
            y[i], log_slopes[i] = conditional.place(normal[i], features)
            features.add(y[i])
        return self.fit.place(y), log_slopes.sum(axis=0) + self.fit.log_volume

    def locate(self, points: Array) -> tuple[Array, Array]:
        """The inverse of `place`, and again the log Jacobian."""
        features, y = _Features(*points.shape), self.fit.whiten(points)
        normal, log_slopes = np.empty((2, *y.shape))
        for i, conditional in enumerate(self.conditionals):
            normal[i], log_slopes[i] = conditional.locate(y[i], features)
            features.add(y[i])
        return normal, log_slopes.sum(axis=0) + self.fit.log_volume


def _fitted_map(points: Array, log_weights: Array) -> Map | None:
    """The likelier of two orders: a funnel needs its scale first, and a ridge its height last."""
    is_heavy = log_weights > log_weights.max() - 12
    points, log_weights, dims = points[:, is_heavy], log_weights[is_heavy], len(points)
    if len(log_weights) <= 4 * dims:
        return None
    if len(log_weights) > _MOST_FITTED:
        points, log_weights = thinned(points, log_weights, _MOST_FITTED)
    # Tempered weights spread over enough points to give a covariance.
    power = 1.0
    while effective_count(power * log_weights) < 8 * dims and power > 1e-3:
        power /= 2
    weights = softmax(power * log_weights)
    whole = match_moments(points, weights)
    if not np.isfinite(whole.log_volume):
        return None
    if 1 / (weights @ weights) < 30 * dims:
        return Map.around(whole)
    # Each coordinate's residual given all the others, and how much each sways the others' sizes.
    residuals = np.linalg.solve(whole.axes.T, whole.whiten(points))
    sizes = np.abs(residuals) / (np.abs(residuals) @ weights)[:, None]
    sway = ((points - whole.centre[:, None]) * weights / whole.spread[:, None]) @ sizes.T
    order = np.argsort((sway**2).sum(axis=1) - sway.diagonal() ** 2)
    maps = [_in_order(points, weights, whole, each) for each in (order, order[::-1])]
    return min(maps, key=lambda found: found[1])[0]


def _in_order(points: Array, weights: Array, whole: LaplaceFit, order: Array) -> tuple[Map, float]:
    """The map with its coordinates in this order, and its cross-entropy but for a constant."""
    axes = LaplaceFit(whole.centre[order], whole.axes[order]).triangular().axes
    fit = LaplaceFit(whole.centre, axes[np.argsort(order)])
    features, conditionals, entropy = _Features(*points.shape), [], 0.0
    for y in fit.whiten(points):
        of_scale, log_scale = np.zeros(len(features.of_scale)), np.zeros(len(y))
        for _ in range(3):
            of_mean = _regression(features.of_mean, y, weights * np.exp(-2 * log_scale))
            sizes = np.abs(y - of_mean @ features.of_mean) * np.exp(-log_scale) * (np.pi / 2) ** 0.5
            # Fisher scoring, with the sizes' mean taken out first so that no step is long.
            typical = sizes @ weights
            working = log_scale + np.log(typical) + np.minimum(sizes / typical, 6) - 1
            of_scale = _regression(features.of_scale, working, weights)
            log_scale = of_scale @ features.of_scale
        residuals = (y - of_mean @ features.of_mean) * np.exp(-log_scale)
        angles, cosh = _angle((residuals - _SHAPES[0, :, None]) / _SHAPES[1, :, None])
        shifts = angles @ weights
        slopes = np.sqrt(angles**2 @ weights - shifts**2)
        entropies = np.log(_SHAPES[1] * slopes) + np.log(cosh) @ weights
        best = int(entropies.argmin())
        offset, bend = _SHAPES[:, best]
        conditionals += [_Conditional(of_mean, of_scale, offset, bend, shifts[best], slopes[best])]
        entropy += entropies[best] + log_scale @ weights
        features.add(y)
    return Map(fit, conditionals), np.nan_to_num(entropy, nan=np.inf)


def _regression(x: Array, y: Array, weights: Array) -> Array:
    """Weighted least squares, with slopes shrunk to 0 as far as they may be noise (a garrote)."""
    weights = weights / weights.sum()
    weighted = x * weights
    inverse = np.linalg.inv(weighted @ x.T + 1e-9 * np.eye(len(x)))
    found = inverse @ (weighted @ y)
    noise = inverse.diagonal() * (weights**2 @ (y - found @ x) ** 2)
    found *= np.fmax(1 - 2 * noise / found**2, 0)
    found[0] += weights @ (y - found @ x)
    return found


class Transport(NamedTuple):
    """A mixture of maps, with their shares of the mass."""

    maps: list[Map]
    shares: Array

    @classmethod
    def around(cls, fits: Sequence[LaplaceFit]) -> Transport:
        shares = softmax([fit.log_mass for fit in fits])
        return cls([Map.around(fit) for fit in fits], shares)

    @property
    def dims(self) -> int:
        return len(self.maps[0].conditionals)

    @property
    def work(self) -> float:
        """About how many numbers a point takes: one map places it, and each one locates it."""
        return _WORK_OF_AXIS * self.dims * (1 + len(self.maps))

    @property
    def _portions(self) -> Array:
        """Each map's share of the points. Small peaks may be larger than they look."""
        portions = np.sqrt(self.shares) + 0.05
        return np.asarray(portions / portions.sum())

    def _counts(self, count: int) -> Array:
        """Sobol points come in powers of two."""
        return np.asarray(2 ** np.round(np.log2(count * self._portions)).clip(4).astype(int))

    def nodes(self, count: int, seed: int) -> tuple[Array, Array]:
        """About `count` Sobol points, and the log of how thickly each map lays its own there."""
        dims, counts, normals = self.dims, self._counts(count), []
        for i, own in enumerate(counts, start=seed):
            wide = width_of_tails(dims) * _normals(dims, own // PER_WIDE, 2 * i + 1)
            normals.append(np.hstack([_normals(dims, own, 2 * i), wide]))
        return self._placed(normals, counts)

    def sample(self, count: int, rng: np.random.Generator) -> Nodes:
        """Independent points, and their log density but for a constant."""
        is_wide = rng.random(count) < 1 / (PER_WIDE + 1)
        normal = rng.standard_normal((self.dims, count))
        normal[:, is_wide] *= width_of_tails(self.dims)
        ends = rng.multinomial(count, self._portions).cumsum()
        points, logs = self._placed(np.hsplit(normal, ends[:-1]), self._portions)
        order = rng.permutation(count)
        return points[:, order], log_sum(logs, axis=0)[order]

    def _placed(self, normals: list[Array], counts: Array) -> tuple[Array, Array]:
        parts = list(map(Map.place, self.maps, normals))
        points = np.hstack([own for own, _ in parts])
        if len(parts) == 1:
            return points, log_thickness(normals[0], parts[0][1], counts[0])[None]
        pairs = zip(self.maps, counts, strict=True)
        return points, np.array([log_thickness(*each.locate(points), own) for each, own in pairs])

    def weighed(self, log_f: ArrayFunction, count: int, seed: int) -> tuple[Array, Array, Array]:
        """Points, their log weights by the balance heuristic, and each map's log part in them."""
        points, logs = self.nodes(count, seed)
        total = log_sum(logs, axis=0)
        return points, np.fmax(log_f(points) - total, -np.inf), np.fmax(logs - total, -np.inf)

    def cloud(self, log_f: ArrayFunction, count: int) -> Nodes:
        """Points and log weights, in such an order that each quarter is a smaller rule."""
        points, log_weights, _ = self.weighed(log_f, count, 0)
        runs = [size for own in self._counts(count) for size in (own, own // PER_WIDE)]
        quarters = np.concatenate([np.arange(4).repeat(size // 4) for size in runs])
        order = np.argsort(quarters, kind="stable")
        return points[:, order], log_weights[order]

    def refitted(self, points: Array, log_weights: Array, parts: Array) -> Transport:
        """One step of expectation-maximisation. A map with too few points stays as it is."""
        pairs = zip(self.maps, log_weights + parts, strict=True)
        maps = [_fitted_map(points, logs) or each for each, logs in pairs]
        return Transport(maps, softmax(log_sum(log_weights + parts, axis=1)))

    def extended(self, points: Array, log_weights: Array) -> Transport:
        """With one more map, on the points that add most to the variance."""
        more = _fitted_map(points, 2 * log_weights)
        if more is None:
            return self
        return Transport([*self.maps, more], np.append(0.95 * self.shares, 0.05))

    def adapted(self, log_f: ArrayFunction, most_points: float) -> Transport:
        """Refitted until its weights are nearly even, with a new map where they stay heavy."""
        current, best, highest = self, self, 0.0
        for turn in range(_ROUNDS):
            count = _PILOT * min(1 + len(current.maps) // 2, 4)
            if turn and (most_points := most_points - count) < count:
                break
            points, logs, parts = current.weighed(log_f, count, turn)
            if np.isfinite(logs).sum() <= 4 * len(points):
                fits = [each.fit._replace(axes=2 * each.fit.axes) for each in current.maps]
                current = best = Transport.around(fits)
                continue
            share = effective_count(logs) / len(logs)
            if turn and share > _GOOD:
                return current
            has_stalled = turn > 1 and share < 1.1 * highest
            current = current.refitted(points, logs, parts)
            best, highest = (current, share) if share > highest else (best, highest)
            if has_stalled and highest > _POOR:
                break
            current = current.extended(points, logs) if has_stalled else current
        return best


def usual_bend(dims: int) -> float:
    """Tails that are too heavy waste points, and the waste multiplies over the dimensions."""
    return 1 + dims**0.5


def width_of_tails(dims: int) -> float:
    return 1 + 2 / dims**0.5


def log_thickness(normal: Array, log_jacobian: Array, count: float) -> Array:
    """How many points to a unit of volume a map lays, from `count` plain ones and the wide ones."""
    dims, squares = len(normal), (normal * normal).sum(axis=0) / 2
    width = width_of_tails(dims)
    both = np.logaddexp(-squares, -squares / width**2 - np.log(PER_WIDE * width**dims))
    return np.fmax(both - log_jacobian + np.log(count) - dims * LOG_2PI / 2, -np.inf)


@lru_cache(256)
def _few_normals(dims: int, count: int, seed: int) -> Array:
    return ndtri(sobol_uniforms(dims, count, seed))


def _normals(dims: int, count: int, seed: int) -> Array:
    """Scrambling takes longer than a small rule does, so those are kept."""
    return (_few_normals if count <= _PILOT else _few_normals.__wrapped__)(dims, count, seed)


def sobol_rules(
    log_f: ArrayFunction, fits: Sequence[LaplaceFit], most_points: int
) -> Iterator[tuple[Array, Array, Transport]]:
    """Ever larger rules of scrambled Sobol points, each with its proposal, fitted to the mass."""
    proposal, count = Transport.around(fits).adapted(log_f, most_points / 4), _PILOT
    while count <= most_points:
        points, logs, _ = proposal.weighed(log_f, count, count)
        yield points, logs, proposal
        # A larger rule finds corners that a smaller one did not.
        if logs.max() - log_sum(logs) > np.log(_HEAVY / len(logs)):
            proposal = proposal.extended(points, logs)
        count *= 2
