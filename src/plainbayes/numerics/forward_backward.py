"""The forward-backward and Viterbi algorithms for hidden Markov chains, in logs.

With K states and T steps, `start` has shape (K, …), `transitions` (K, K, …) and `emissions`
(T, K, …). The further axes broadcast, and run over chains or over values of the parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plainbayes.numerics import Array
from plainbayes.numerics.logsums import log_sum

# `log_sum` for sums over paths, or `np.max` for the best one.
Reduction = Callable[..., Array]

# A step of a Python loop takes as long as about this many numbers do.
_WORK_OF_CALLS = 3000


class Trellis(NamedTuple):
    """The logs of a chain's first probabilities, its transitions, and each state's likelihood."""

    start: Array
    transitions: Array
    emissions: Array

    def log_total(self, reduce: Reduction = log_sum) -> Array:
        """The log probability of the data; with `np.max`, that of the data and the best path."""
        first, moves, arrivals = self.start + self.emissions[0], self._moves, self.emissions[1:]
        while _is_worth_pairing(arrivals):
            if len(arrivals) % 2:
                first = _advance(first, moves[0], arrivals[0], reduce)
                moves, arrivals = moves[1:], arrivals[1:]
            moves, arrivals = _paired(moves, arrivals, reduce)
        return reduce(_scan(first, moves, arrivals, reduce)[-1], axis=0)

    def forward(self) -> Array:
        """For each step and state, log p(state, the data up to that step)."""
        return _scan(self.start + self.emissions[0], self._moves, self.emissions[1:], log_sum)

    def backward(self, reduce: Reduction = log_sum) -> Array:
        """For each step and state, log p(the data from that step on | state)."""
        reverse = self.emissions[::-1]
        return _scan(reverse[0], self._moves.swapaxes(1, 2), reverse[1:], reduce)[::-1]

    def after(self) -> Array:
        """For each step and state, log p(the data after that step | state)."""
        later = log_sum(self.transitions + self.backward()[1:, None], axis=2)
        return np.concatenate([later, np.zeros_like(self.emissions[:1])])

    def marginals(self) -> Array:
        """For each step and state, its probability given all the data."""
        logs = self.forward() + self.backward() - self.emissions
        return _normalised(np.where(self.emissions > -np.inf, logs, -np.inf), axis=1)

    def links(self) -> Array:
        """For each step, P(its state | the state before it, all the data), with that state first.

        The first step has none before it, so its rows are all the same.
        """
        rest = self.backward()[:, None]
        logs = self.transitions + rest
        logs[0] = self.start + rest[0]
        return _normalised(logs, axis=2)

    def path(self, rng: np.random.Generator | None, shape: tuple[int, ...] = ()) -> Array:
        """A draw of the states, for each place in `shape`; with no `rng`, the likeliest path."""
        rest = self.backward(log_sum if rng else np.max)
        shape = np.broadcast_shapes(shape, rest.shape[2:], self.start.shape[1:])
        rows = np.broadcast_to(self.transitions, self.transitions.shape[:2] + shape)
        path, row = np.empty((len(rest), *shape), np.intp), self.start
        for step, logs in enumerate(rest):
            noise = rng.gumbel(size=(len(row), *shape)) if rng else 0.0
            path[step] = (row + logs + noise).argmax(axis=0)
            row = np.take_along_axis(rows, path[step][None, None], axis=0)[0]
        return path

    @property
    def _moves(self) -> Array:
        return np.broadcast_to(self.transitions, (len(self.emissions) - 1, *self.transitions.shape))


def trellis(start: Array, transitions: Array, emissions: Array) -> Trellis:
    """From probabilities and log likelihoods, whose further axes are as many in each."""
    rest = np.broadcast_shapes(start.shape[1:], transitions.shape[2:], emissions.shape[2:])
    with np.errstate(all="ignore"):
        logs = np.log(start), np.log(transitions)
    return Trellis(*logs, np.broadcast_to(emissions, emissions.shape[:2] + rest))


def products(tables: Array, firsts: Array, lasts: Array) -> Array:
    """The matrix product of the tables after each first step, up to and with its last."""
    tables, places = np.moveaxis(tables, (1, 2), (-2, -1)), firsts + 1
    found = tables[places]
    for row in np.flatnonzero(lasts > places):
        run = tables[places[row] : lasts[row] + 1]
        while len(run) > 1:
            run = np.concatenate([run[:-1:2] @ run[1::2], run[len(run) // 2 * 2 :]])
        found[row] = run[0]
    return np.moveaxis(found, (-2, -1), (1, 2))


def score_distribution(links: Array, scores: Array, join: np.ufunc) -> Array:
    """The chance of each total, from 0 up, if a move from i to j at step t scores[t, i, j].

    `join` is `np.add`, or `np.maximum` for the greatest score.
    """
    # For each state, the chance of being in it with each total so far.
    chances, reach = np.zeros((links.shape[1], 1, *links.shape[3:])), scores.max(axis=(1, 2))
    chances[0] = 1
    for link, score, most in zip(links, scores, reach, strict=True):
        before, width = chances, chances.shape[1]
        chances = np.zeros((len(before), join(width - 1, most) + 1, *before.shape[2:]))
        for (i, j), gain in np.ndenumerate(score):
            moved = link[i, j] * before[i]
            if join is np.maximum:
                chances[j, gain] += moved[:gain].sum(axis=0)
                moved = moved[gain:]
            chances[j, gain : gain + len(moved)] += moved
    return chances.sum(axis=0)


def work_of_pass(steps: int, states: int) -> int:
    """About how many numbers one pass along a chain takes."""
    return steps * states * min(states**2 // 2 + 1, 4 * states)


def _advance(message: Array, move: Array, arrival: Array, reduce: Reduction) -> Array:
    return reduce(message[:, None] + move, axis=0) + arrival


def _is_worth_pairing(arrivals: Array) -> bool:
    """Two steps become one at the price of a product of matrices, which spares a loop's calls."""
    return len(arrivals) > 1 and arrivals.shape[1] ** 2 * arrivals[0].size < _WORK_OF_CALLS


def _paired(moves: Array, arrivals: Array, reduce: Reduction) -> tuple[Array, Array]:
    end = len(arrivals) // 2 * 2
    halfway = moves[:end:2] + arrivals[:end:2, None]
    return reduce(halfway[:, :, :, None] + moves[1::2, None], axis=2), arrivals[1::2]


def _scan(first: Array, moves: Array, arrivals: Array, reduce: Reduction) -> Array:
    """The first message and all that follow from it, by a parallel prefix sum where that pays."""
    messages = np.empty((len(arrivals) + 1, *first.shape))
    if _is_worth_pairing(arrivals):
        messages[::2] = _scan(first, *_paired(moves, arrivals, reduce), reduce)
        messages[1::2] = reduce(messages[:-1:2, :, None] + moves[::2], axis=1) + arrivals[::2]
        return messages
    messages[0] = first
    for step, arrival in enumerate(arrivals):
        messages[step + 1] = _advance(messages[step], moves[step], arrival, reduce)
    return messages


def _normalised(logs: Array, axis: int) -> Array:
    """Probabilities along the axis. Those that follow from something impossible are even."""
    logs = np.where(logs.max(axis=axis, keepdims=True) > -np.inf, logs, 0.0)
    weights = np.exp(logs - logs.max(axis=axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)
