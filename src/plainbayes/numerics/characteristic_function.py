"""Smooth densities from the nodes and weights of a rule, by inverting the characteristic function.

A rule that integrates smooth functions well also gives E[exp(−iωt)] for slow waves. Those fall to
nothing as ω grows if the density of t is smooth, until the gaps between nodes make them rise again.
The series is cut at the lowest point between, and its height there is the error.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import TINY

STEP = 1 / 16
_TERMS = 7
_FASTEST = 30.0
# The coefficients must stay low over this range of ω, and not just pass through zero.
_VALLEY = 2.5
_RISE, _SLIGHT_RISE = 4.0, 1.05
# How many values a sum usually has, and how many sds lie between them.
_SUM_NODES, _SUM_GAP = 48, 0.45
# The kurtosis less the squared skewness is 1.8 for a uniform density, and 1 for two points.
_FLATTEST = 1.75


class CharacteristicFunctions:
    """Weighted values of t from −`reach` to `reach`, in several rows, gathered block by block."""

    def __init__(self, rows: int, reach: int) -> None:
        self.rows, self.cells = rows, round(2 * reach / STEP)
        self.t = STEP * (np.arange(self.cells) - self.cells // 2)
        # Powers of each value's offset in its cell, so that binning loses nothing.
        self._powers = np.zeros((_TERMS, rows * self.cells))
        self._lost, self.count = np.zeros(rows), 0
        omega = 2 * np.pi * np.fft.rfftfreq(self.cells, STEP)
        self.omega = omega[omega < _FASTEST]

    def add(self, t: Array, shares: Array) -> None:
        """Both have a first axis over the rows."""
        t, shares = (a.reshape(self.rows, -1) for a in np.broadcast_arrays(t, shares))
        self.count += t.size
        is_inside = np.abs(t) < self.t[-1]
        if not is_inside.all():
            self._lost += np.where(is_inside, 0, shares).sum(axis=1)
            t, shares = np.where(is_inside, t, 0), np.where(is_inside, shares, 0)
        cell = np.rint(t / STEP)
        offsets, weights = (t - cell * STEP).ravel(), shares.ravel()
        index = (cell + self.cells * (np.arange(self.rows)[:, None] + 0.5)).astype(np.intp).ravel()
        for power in self._powers:
            power += np.bincount(index, weights, len(power))
            weights = weights * offsets

    @cached_property
    def coefficients(self) -> Array:
        """Each row's E[exp(−iωt)], up to a phase. No more values may be added after this."""
        total, factor = 0.0, np.ones(len(self.omega), complex)
        spectra = np.fft.rfft(self._powers.reshape(_TERMS, self.rows, -1))[..., : len(self.omega)]
        for order, spectrum in enumerate(spectra, start=1):
            total, factor = total + factor * spectrum, factor * -1j * self.omega / order
        return np.asarray(total)

    def densities(
        self, fineness: int, other: CharacteristicFunctions | None = None, is_coarse: bool = False
    ) -> tuple[Array, Array]:
        """Each row's density at `fineness` points in every STEP, and the error of its cdf.

        A row of even peaks makes the coefficients rise again too. To tell that from the gaps
        between nodes, give the spectra under some `other` rule: what both show is real. If the rule
        `is_coarse`, with few nodes to an axis, any rise is taken for aliasing, even if it fades.
        """
        width = int(_VALLEY / self.omega[1])

        def envelope(coefficients: Array) -> Array:
            return sliding_window_view(np.abs(coefficients), width, axis=1).max(axis=2)

        heights = envelope(self.coefficients)
        if other is not None:
            change = envelope(self.coefficients - other.coefficients)
            real = heights * ((change < heights / 10) & (heights > 1e-7))
            heights = np.maximum(heights, np.maximum.accumulate(real[:, ::-1], axis=1)[:, ::-1])
        lowest = np.minimum.accumulate(heights, axis=1)
        rise = _SLIGHT_RISE if is_coarse else _RISE
        has_risen = np.logical_or.accumulate(heights > rise * lowest, axis=1)
        # Noise counts in every term that is kept, so of two valleys alike the earlier is better.
        costs = heights * (1 + self.omega[: heights.shape[1]] / 8)
        cut = np.where(has_risen, np.inf, costs).argmin(axis=1)
        noise = heights[np.arange(self.rows), cut]
        is_kept = np.arange(len(self.omega)) < (cut + width // 2)[:, None]
        densities = np.fft.irfft(self.coefficients * is_kept, self.cells * fineness)
        densities *= fineness / STEP
        return _with_clean_tails(densities, noise, 4 * fineness), noise / 2 + self._lost


def cloud_of_sum(clouds: list[tuple[Array, Array]], closeness: float) -> tuple[Array, Array]:
    """Evenly spaced values of a sum of independent terms, and their shares, at each point.

    The terms' axes are: term, node, point. Their characteristic functions multiply.
    The values are NaN where a term has two lumps, since the sum may then be a comb too fine to see.
    """
    clouds = [(np.where(shares > 0, x, 0), shares) for x, shares in clouds]
    means = [(x * shares).sum(axis=1, keepdims=True) for x, shares in clouds]
    centred = [(x - mean, shares) for (x, shares), mean in zip(clouds, means, strict=True)]
    second, third, fourth = np.concatenate([_moments(*each) for each in centred], axis=1)
    has_lumps = (fourth * second - third**2 < _FLATTEST * second**3).any(axis=0)
    sd = np.sqrt(second.sum(axis=0))
    half, gap = round(_SUM_NODES * closeness / 2), _SUM_GAP / closeness**0.5
    spectrum = np.ones((half + 1, len(sd)), complex)
    for x, shares in centred:
        turn = np.exp(-1j * np.pi / (half * gap) * x / np.maximum(sd, TINY))
        wave = shares * turn
        for row in spectrum[1:]:
            row *= wave.sum(axis=1).prod(axis=0)
            wave *= turn
    values = sum(mean.sum(axis=0) for mean in means) + gap * np.arange(-half, half)[:, None] * sd
    masses = np.fft.fftshift(np.fft.irfft(spectrum, axis=0), axes=0)
    return np.where(has_lumps, np.nan, values), masses


def _moments(x: Array, shares: Array) -> list[Array]:
    """The second, third and fourth. Products take a fraction of the time that powers do."""
    squares = x * x
    return [(shares * squares * more).sum(axis=1) for more in (1, x, squares)]


def _with_clean_tails(densities: Array, noise: Array, back: int) -> Array:
    """Where a tail has sunk into the noise, let it fall steadily, with the mass that it has."""
    floor = np.minimum(8 * noise + 1e-13, 1e-2 * densities.max(axis=1))[:, None]
    cells, rows = np.arange(densities.shape[1]), np.arange(len(densities))[:, None]
    for _ in ("upper", "lower"):
        last = np.where(densities > floor, cells, back).max(axis=1, keepdims=True)
        height = densities[rows, last]
        mass = np.maximum((densities * (cells > last)).sum(axis=1, keepdims=True), TINY)
        rate = np.clip(mass / (mass + np.abs(height)), 1e-4 ** (1 / back), 0.9 ** (1 / back))
        tail = height * rate ** np.maximum(cells - last, 0)
        densities = np.where(cells > last, tail, densities)[:, ::-1]
    return np.maximum(densities, 0)
