"""One panel of a quadrature: its nodes, how well they resolve a function, and where to cut it.

A panel runs from `near` to `far`, and its nodes are evenly spread in the log of the distance from
an `anchor` that lies behind `near`. A distant anchor makes that a plain interval; a close one makes
a power law smooth. The rule is Lobatto's, since a node at each end leaves no gap for a jump or a
peak to hide in. The caller silences NumPy's warnings.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import eval_legendre

from plainbayes.numerics import Array
from plainbayes.numerics.tail_decay import Decay, tail_decay
from plainbayes.numerics.tolerances import EPS, HUGE, TINY

ORDER = 20
# Relatively closer than this to a pole, floats are too sparse to sample it.
_CLOSEST = 1e-11


def _lobatto_nodes() -> Array:
    x = -np.cos(np.pi * np.arange(ORDER) / (ORDER - 1))
    for _ in range(6):
        last = eval_legendre(ORDER - 1, x)
        x = x - (x * last - eval_legendre(ORDER - 2, x)) / (ORDER * last)
    # The end nodes sit just inside, on the right side of any jump at the end.
    return np.clip((x + 1) / 2, 1e-9, 1 - 1e-9)


NODES = _lobatto_nodes()
_LEGENDRE = eval_legendre(np.arange(ORDER)[:, None], 2 * NODES - 1)
TO_LEGENDRE = np.linalg.inv(_LEGENDRE)
WEIGHTS = TO_LEGENDRE[:, 0].copy()
_TO_HIGH_ORDERS = TO_LEGENDRE[:, -8:].copy()
_TO_MISFIT = _TO_HIGH_ORDERS @ _LEGENDRE[-8:] * WEIGHTS**0.5
_IN_FOURS = np.repeat(np.eye(2), 4, axis=0) / 4
_END_NODES = np.array([4, 2, 0])
_SPACING = np.gradient(NODES) * 1.3


def _parabolas() -> tuple[Array, Array]:
    """Matrices that give the slope and the bend at each node, from three nodes near it.

    The end nodes are left out, since a power law bends sharply there and hides nothing.
    """
    slope = np.gradient(np.eye(ORDER)[:, 1:-1], NODES[1:-1], axis=1, edge_order=2)
    secants = np.diff(np.eye(ORDER)) / np.diff(NODES)
    bend = 2 * np.diff(secants) / (NODES[2:] - NODES[:-2])
    bend = bend[:, np.clip(np.arange(ORDER), 2, ORDER - 3) - 1]
    inner = np.clip(np.arange(ORDER), 1, ORDER - 2)
    return slope[:, inner - 1] + bend * (NODES - NODES[inner]), bend


_TO_SLOPE, _TO_BEND = _parabolas()
_TO_FALL = -_TO_BEND * _SPACING


class Mesh(NamedTuple):
    """Panels, as arrays with one entry each.

    `opening` is +1 where the integral goes on from `far` to infinity, −1 where it goes on from
    `near` to the anchor, and else 0. What lies there is taken to be a power law.
    """

    anchor: Array
    near: Array
    far: Array
    opening: Array

    def take(self, rows: Array | tuple[Array, ...]) -> "Mesh":
        return Mesh(*(column[rows] for column in self))

    def span(self) -> Array:
        """The length of each panel in the log of the distance from its anchor."""
        return np.log1p((self.far - self.near) / (self.near - self.anchor))

    def place(self, fractions: Array) -> tuple[Array, Array]:
        """The points at these fractions of each panel, and log |dx / dfraction| there."""
        arm, span = (self.near - self.anchor)[:, None], self.span()[:, None]
        steps = span * fractions
        x = np.expm1(steps)
        x *= arm
        x += self.near[:, None]
        steps += np.log(abs(arm) * span)
        return x, steps

    def nodes(self) -> tuple[Array, Array, Array | None]:
        """`place` at the rule's nodes, and how far rounding moved them, where that matters."""
        x, log_slopes = self.place(NODES)
        if not (self.graininess() > 1e-11).any():
            return x, log_slopes, None
        pad = np.minimum(2 * EPS * abs(self.near), abs(self.far - self.near) / 2)
        low, high = np.minimum(self.near, self.far) + pad, np.maximum(self.near, self.far) - pad
        x = x.clip(low[:, None], high[:, None])
        return x, log_slopes, self.fractions(x) - NODES

    def fractions(self, x: Array) -> Array:
        """The inverse of `place`."""
        arm = (self.near - self.anchor)[:, None]
        return np.log1p((x - self.near[:, None]) / arm) / self.span()[:, None]

    def graininess(self) -> Array:
        """The gap between floats, relative to the finest detail of each panel."""
        finest = np.minimum(abs(self.far - self.near), abs(self.near - self.anchor))
        return EPS * abs(self.near) / finest

    def reach(self) -> tuple[Array, Array]:
        """How far the open end is from the anchor, and how far floats would let it be."""
        outward = self.opening > 0
        closest = np.maximum(_CLOSEST * abs(self.anchor), TINY)
        distance = abs(np.where(outward, self.far, self.near) - self.anchor)
        return distance, np.where(outward, HUGE, closest)


def resolution(values: Array) -> tuple[Array, Array]:
    """The size of each row's last Legendre coefficients, and their ratio to those before."""
    before, last = (abs(_times(values, _TO_HIGH_ORDERS)) @ _IN_FOURS).T
    return last, last / (before + TINY)


def undo_rounding(logs: Array, moved: Array) -> Array:
    """The logs at the rule's nodes, from those at nodes that rounding has moved a little."""
    change = _times(logs, _TO_SLOPE) * moved
    return logs - np.where(abs(change) < 0.01, change, 0.0)


def roughest_node(logs: Array, values: Array) -> Array:
    """The node of each row next to a jump, a kink or a spike, or −1 if it is merely too wavy."""
    last, ratio = resolution(values)
    relative = last / (abs(values) @ WEIGHTS)
    is_smooth = (ratio < 0.1) | ((resolution(logs)[0] < relative / 100) & (relative < 1))
    worst = abs(_times(values, _TO_MISFIT)).argmax(axis=1)
    return np.where(is_smooth, -1, worst)


def hidden_peaks(logs: Array) -> tuple[Array, Array, Array]:
    """Peaks that are too narrow for the nodes: their rows, nearest nodes and possible heights.

    However low its nodes are, the log of a narrow Gaussian is a parabola that points to its top.
    """
    slope, fall = _times(logs, _TO_SLOPE), _times(logs, _TO_FALL)
    rows, nodes = np.nonzero(abs(slope) + 8 / _SPACING < fall)
    if not rows.size:
        return rows, nodes, np.empty(0)
    slope, fall = slope[rows, nodes], fall[rows, nodes]
    step = slope / fall * _SPACING[nodes]
    # A top on the line between two panels must not be left by each to the other.
    inside = abs(NODES[nodes] + step - 0.5) < 0.502
    # The margin is for peaks that are more pointed than a parabola.
    heights = logs[rows, nodes] + slope * step / 2 + fall * _SPACING[nodes] / 8
    return rows[inside], nodes[inside], heights[inside]


def power_law(mesh: Mesh, x: Array, logs: Array) -> tuple[Array, Decay]:
    """At each open end: log(f · distance), and how that decays beyond."""
    picks = np.where(mesh.opening[:, None] > 0, ORDER - 1 - _END_NODES, _END_NODES)
    rows = np.arange(len(x))[:, None]
    folds = np.log(abs(x[rows, picks] - mesh.anchor[:, None]))
    heights = logs[rows, picks] + folds
    decay, gap = tail_decay(folds, heights), abs(np.log(mesh.reach()[0]) - folds[:, -1])
    return heights[:, -1] - np.where(np.isfinite(decay.rate), decay.rate * gap, 0.0), decay


def subdivide(mesh: Mesh, logs: Array, roughest: Array, extend: Array) -> tuple[Mesh, Array]:
    """The panels that replace these, and the parent of each.

    A panel is cut on both sides of its `roughest` node, or in three where that is −1. Where
    `extend` holds, it also grows at its open end.
    """
    node, rough = np.clip(roughest, 2, ORDER - 3), (roughest >= 0) & ~extend
    cuts = np.where(rough[:, None], NODES[node[:, None] + np.array([-1, 1])], (1 / 3, 2 / 3))
    roomy = rough & (abs(mesh.far - mesh.near) > 1e-9 * abs(mesh.near) + 1e-280)
    at_near = roomy & (roughest <= 2) & (mesh.opening >= 0) & _is_singular(logs[:, :3])
    at_far = roomy & (roughest >= ORDER - 3) & (mesh.opening <= 0) & _is_singular(logs[:, :-4:-1])
    cuts[at_near], cuts[at_far] = 0.2, 0.8
    ends = np.column_stack([mesh.near, mesh.place(cuts)[0], mesh.far])

    if extend.any():
        distance, limit = mesh.reach()
        grown = distance * np.exp(mesh.opening * np.clip(2 * mesh.span(), 3, 60))
        outward, inward = extend & (mesh.opening > 0), extend & (mesh.opening < 0)
        grown = np.where(outward, np.minimum(grown, limit), np.maximum(grown, limit))
        end = mesh.anchor + np.copysign(grown, mesh.far - mesh.near)
        ends[outward, 2], ends[outward, 3] = mesh.far[outward], end[outward]
        ends[inward, 1], ends[inward, 0] = mesh.near[inward], end[inward]

    anchor = np.repeat(mesh.anchor[:, None], 3, 1)
    near = ends[:, :3].copy()
    far = ends[:, 1:].copy()
    opening = np.zeros(anchor.shape)
    opening[:, 0], opening[:, 2] = np.minimum(mesh.opening, 0), np.maximum(mesh.opening, 0)
    for singular, child, end, other in ((at_near, 0, 0, 1), (at_far, 2, 3, 2)):
        if singular.any():
            pole, rim = ends[singular, end], ends[singular, other]
            gap = np.copysign(np.maximum(1e-7 * abs(rim - pole), _CLOSEST * abs(pole)), rim - pole)
            anchor[singular, child], opening[singular, child] = pole, -1
            near[singular, child], far[singular, child] = pole + gap, rim
    kept = np.nonzero(near != far)
    return Mesh(anchor, near, far, opening).take(kept), kept[0]


def _is_singular(logs: Array) -> Array:
    """Whether the first of three nodes from an end breaks the trend of the next two."""
    return abs(logs[:, 0] - logs[:, 1]) > 4 * abs(logs[:, 1] - logs[:, 2])


def _times(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, in slices too small for BLAS to start threads, which would only slow it."""
    if len(rows) <= 600:
        return rows @ matrix
    return np.concatenate([rows[i : i + 600] @ matrix for i in range(0, len(rows), 600)])
