"""Integrals over each row's own unknowns, under their cavity: the posterior without that row.

The nodes are a stretched trapezoid rule around the posterior. They are close together there, where
the row's likelihood changes, and ever further apart in a cavity that may be far wider.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from plainbayes.distributions import Distribution
from plainbayes.expressions import Expression, Points, Variable
from plainbayes.inference.checks.rows import Question, Rows
from plainbayes.inference.plan import Plan
from plainbayes.inference.rules.links import in_logs
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.logsums import log_sum
from plainbayes.numerics.transforms import stretch

_STEP = 0.6
# How many nodes lie on each side. These reach 7, 35, 330 and 8,000 sds.
HALVES = (8, 16, 27, 43)
# A rule is made longer if more than a few cavities have this much of their mass at its ends.
_AT_ENDS, _A_FEW = 1e-6, 2e-3
# Past this, nothing can be said of the rest.
_MOST_AT_RIM = 1e-4
# And closer, up to so many times, if the mean error is over this.
_MOST_CLOSENESS, _FAIR_ERROR = 8, 1e-3


class Given(NamedTuple):
    """For each row and point, given the other rows: its log probability, and some chances."""

    log_density: Array
    chances: list[Array]
    error: Numbers = 0.0


class Cavity(NamedTuple):
    """What is `Given` the `parents`, as a function of them, which takes so much `work` a point."""

    parents: frozenset[Variable]
    at: Callable[[Points], Given]
    work: int


class Grid(NamedTuple):
    """Nodes in columns, in posterior sds. Along the first axis, every other one `is_coarse`."""

    z: Array
    log_weights: Array
    is_end: Array
    is_coarse: Array


@cache
def grid(half: int, dims: int = 1, closeness: int = 1) -> Grid:
    """Any axis after the first is short and coarse."""
    first = np.arange(-half * closeness, half * closeness + 1) / closeness
    axes = [first, *[np.arange(-HALVES[0], HALVES[0] + 1, 2)] * (dims - 1)]
    steps = np.reshape(np.meshgrid(*axes, indexing="ij"), (dims, -1))
    z, log_slopes = stretch(_STEP * steps)
    is_end = (np.abs(steps) == steps.max(axis=1, keepdims=True)).any(axis=0)
    return Grid(z, log_slopes.sum(axis=0)[:, None], is_end[:, None], steps[0] * closeness % 2 == 0)


class AtNodes(NamedTuple):
    """Arrays of shape (rows, nodes, points). The cavity is NaN where it cannot be known."""

    log_cavity: Array
    log_likelihood: Array
    log_chances: Callable[[], list[Array]]


class Integrator:
    """It keeps the length and the closeness of the rule that it last needed."""

    def __init__(self, dims: int = 1, is_smooth: bool = True) -> None:
        self.dims, self.is_smooth = dims, is_smooth
        self._halves, self._closeness = list(HALVES), 1

    def __call__(self, evaluate: Callable[[Grid], AtNodes]) -> Given:
        while True:
            rule = grid(self._halves[0], self.dims, self._closeness)
            found = evaluate(rule)
            logs = np.fmax(found.log_cavity + rule.log_weights, -np.inf)
            logs -= log_sum(logs, axis=1, keepdims=True)
            shares = np.exp(logs)
            beyond = (shares * rule.is_end).sum(axis=1) * self._closeness
            if self._halves[1:] and np.mean(beyond > _AT_ENDS) > _A_FEW:
                del self._halves[0]
                continue
            tilted = np.fmax(logs + found.log_likelihood, -np.inf)
            log_density = log_sum(tilted, axis=1)
            coarse = np.exp(log_sum(tilted[:, rule.is_coarse], axis=1) - log_density)
            gap = np.abs(2 * coarse - 1) + np.abs(2 * shares[:, rule.is_coarse].sum(axis=1) - 1)
            # Halving the step squares the error, if the integrand is smooth.
            error = gap * (np.minimum(10 * gap, 1) if self.is_smooth else 1)
            if self._closeness == _MOST_CLOSENESS or not np.nan_to_num(error).mean() > _FAIR_ERROR:
                break
            self._closeness *= 2
        is_unknown = np.isnan(found.log_cavity)
        is_last = np.roll(is_unknown, 1, axis=1) | np.roll(is_unknown, -1, axis=1)
        beyond += (shares * is_last).sum(axis=1) * self._closeness
        return Given(
            log_density, averages(shares, found.log_chances()), error + mass_beyond(beyond)
        )


def mass_beyond(at_rim: Array) -> Array:
    """How much of a cavity a rule may miss, if this much of it is on the rule's outermost nodes.

    A likelihood can fall so steeply that the rim is thin, and holds far less than lies beyond it.
    """
    return np.where(at_rim < _MOST_AT_RIM, 30 * at_rim, np.inf)


def row_terms(
    plan: Plan, members: Distribution, rows: Rows, question: Question
) -> list[Expression]:
    """The rows' log likelihood, and then the logs of the chances that are asked about."""
    terms = [rows.log_likelihood(members), *question.log_chances(members)]
    return [in_logs(plan, term) for term in terms]


def averages(shares: Array, log_chances: list[Array]) -> list[Array]:
    return [(shares * np.exp(np.fmax(logs, -np.inf))).sum(axis=1) for logs in log_chances]
