"""For the value of perfect information: the greatest gain at each value of the unknown."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import numpy as np

from plainbayes.decisions.gains import Action, Gains
from plainbayes.numerics import Array, Numbers

_HALVINGS = 36


def best_in_list(gains: Gains, actions: Iterable[Action], x: Array) -> Array:
    """The greatest gain of any of the actions, at each value."""
    return reduce(np.maximum, (gains.of(action, x) for action in actions))


def best_in_range(gains: Gains, scan: Array, x: Array) -> Array:
    """The greatest gain at each value, by a compass search from the best action of the scan."""
    places, tops = np.full(len(x), scan[0]), np.full(len(x), -np.inf)

    def attempt(actions: Numbers, found: Array, rows: Array | slice) -> None:
        places[rows] = np.where(found > tops[rows], actions, places[rows])
        tops[rows] = np.fmax(tops[rows], found)

    def move(rows: Array, actions: Array) -> None:
        actions = actions.clip(scan[0], scan[-1])
        attempt(actions, _paired(gains, actions, x[rows]), rows)

    for action in scan.tolist():
        attempt(action, gains.of(action, x), slice(None))
    rows, steps = np.arange(len(x)), np.diff(scan).max() / 2.0 ** np.arange(1, _HALVINGS + 1)
    if gains.dist.labels is None:
        # Hitting the value exactly is often best, and may pay in too narrow a range to be found.
        move(rows, x.astype(float))
        hits = rows[places == x]
        for nudge in (-steps[_HALVINGS // 2], steps[_HALVINGS // 2], -steps[-1], steps[-1]):
            move(hits, x[hits] + nudge)
        rows = rows[places != x]
    for step in steps:
        for actions in (places[rows] - step, places[rows] + step):
            move(rows, actions)
    return tops


def _paired(gains: Gains, actions: Array, x: Array) -> Array:
    """The gain of each action at its own value. Values that share an action go in one call."""
    order, found = np.argsort(actions), np.empty(len(x))
    for rows in np.split(order, np.flatnonzero(np.diff(actions[order])) + 1) if len(x) else ():
        found[rows] = gains.of(float(actions[rows[0]]), x[rows])
    return found
