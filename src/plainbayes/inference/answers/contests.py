"""Which of several dependent quantities is the greatest, and by how much each falls short.

Each route gives the chances and the expected losses with their errors, or declines with None.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from plainbayes.distributions import Distribution, Pmf
from plainbayes.distributions.contest import Standings, standings_of
from plainbayes.errors import AccuracyError, LimitError
from plainbayes.expressions import Expression, Stack
from plainbayes.expressions.points import compare_loosely
from plainbayes.expressions.rows import take
from plainbayes.expressions.workload import work_of
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.chances import chance
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.answers.given_parents import contest_given_parents
from plainbayes.inference.answers.origins import Origin
from plainbayes.inference.answers.queries import Query
from plainbayes.inference.answers.sums import marginal_of
from plainbayes.inference.cores.core import Core, Nodes
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule
from plainbayes.numerics.proposals import UNCOVERED

# Draws beat no error that is under this, so they are not tried.
_ERROR_OF_DRAWS = 2e-3
# About how many numbers are worked out in a second, and the seconds that draws may take.
_WORK, _MOST_SECONDS = 5e7, 20
_STANDARD_ERRORS = 3


class Contest:
    """The members of a vector in one fit, as options."""

    def __init__(self, origin: Origin, with_losses: bool) -> None:
        self.origin, self.with_losses = origin, with_losses
        self.solution, self.vector = origin.solution, origin.quantity
        self.size, self.tol = self.vector.shape[0], self.solution.plan.tol

    @np.errstate(all="ignore")
    def standings(self) -> Standings:
        """The first result that is good enough, or else the best that is allowed."""
        best, least = None, np.inf
        for route in (_given_parents, _by_their_gap, _by_enumeration, _by_draws):
            with suppress(AccuracyError, LimitError):
                if (found := route(self)) and (error := self.error_of(found)) < least:
                    best, least = found, error
            if least <= (self.tol or _ERROR_OF_DRAWS):
                break
        if best is None or least > (self.tol or WORST_ERROR):
            raise self._refusal(least)
        if added := self.origin.required_fit().prior_error:
            errors = best.chance_error + added, best.loss_error + added * self.unit
            return Standings(best.chances, best.losses, *errors)
        return best

    @cached_property
    def options(self) -> list[Expression]:
        return [take(self.vector, i) for i in range(self.size)]

    @cached_property
    def marginals(self) -> Distribution:
        query = Query(self.solution)
        if isinstance(self.vector, Stack):
            return Batch([query.marginal(option) for option in self.options])
        return query.marginal(self.vector)

    @cached_property
    def unit(self) -> float:
        """The spread beside which an error in a loss counts."""
        if not self.with_losses:
            return np.inf
        spread = self.marginals
        if not np.isfinite(spread.mean()).all():  # what has no mean may be common to all
            gaps = (option - self.options[0] for option in self.options[1:])
            spread = Batch([marginal_of(self.solution, gap) for gap in gaps])
        if not np.isfinite(spread.mean()).all():
            raise self._refusal(np.inf)
        return float(np.max(spread._bulk()[1])) or 1.0

    def averaged(
        self, core: Core, of: list[Expression], at: Callable[[Nodes], Array], most_nodes: float
    ) -> Standings:
        """The standings `at` the nodes of a core, under ever finer rules until they settle."""
        variables = frozenset().union(*[expression.variables for expression in of])
        units = np.array([[1.0], [self.unit]])

        def measure(rule: Rule) -> tuple[Array, Array]:
            return at(core.nodes(rule, variables)), units

        (chances, losses), error, _ = core.refine(measure, of, most_nodes)
        error = max(error, core.error, self.solution.error, abs(chances.sum() - 1))
        return Standings(chances / chances.sum(), losses, error, error and error * self.unit)

    def error_of(self, found: Standings) -> float:
        is_inexact = self.with_losses and found.loss_error
        return max(found.chance_error, found.loss_error / self.unit if is_inexact else 0.0)

    def _refusal(self, error: float) -> AccuracyError:
        about, limit = f"The members of `{self.origin.expression}`", self.tol or WORST_ERROR
        if error < np.inf:
            return AccuracyError(
                f"{about} depend on one another, and which is best can be found only to about "
                f"{error:.1g}, where {limit:g} is allowed. Raise tol, or compare two at a time."
            )
        return AccuracyError(
            f"{about} depend on one another, and their tails are too long or their values too many "
            "to find how each compares with the best. Compare two at a time, or use sample()."
        )


def _by_their_gap(contest: Contest) -> Standings | None:
    """Two options compete as their difference does with 0."""
    if contest.size != 2:
        return None
    (first, second), query = contest.options, Query(contest.solution)
    found = standings_of(
        [marginal_of(contest.solution, first - second), Pmf([0])], contest.with_losses
    )
    worse = int(found.chances.argmin())
    if found.chances[worse] < 100 * found.chance_error:
        # That density is accurate only in absolute terms, and a rare event keeps its digits.
        a, b = contest.options[worse], contest.options[1 - worse]
        found.chances[worse] = (chance(query, a > b) + chance(query, a >= b)) / 2
        found.chances[1 - worse] = 1 - found.chances[worse]
    return found


def _given_parents(contest: Contest) -> Standings | None:
    """Options that are independent given a few unknowns hold a contest at each of their values."""
    found = contest_given_parents(contest.origin, contest.with_losses)
    return None if found is None else contest.averaged(*found)


def _by_enumeration(contest: Contest) -> Standings | None:
    """Discrete unknowns take every setting in turn."""
    if not contest.vector.is_all_discrete:
        return None
    core, (vector,) = contest.solution.core_for([contest.vector])

    def at(nodes: Nodes) -> Array:
        shares = np.exp(nodes.log_shares)
        parts = [_outcomes(x[vector]) @ shares[block] for block, x in nodes.blocks([vector])]
        return np.sum(parts, axis=0)

    return contest.averaged(core, [vector], at, np.inf)


def _by_draws(contest: Contest) -> Standings | None:
    """The last resort, for continuous unknowns: independent draws with a fixed seed."""
    solution, vector, rng = contest.solution, contest.vector, np.random.default_rng(0)
    if vector.is_all_discrete or (contest.with_losses and not _has_variance(contest.marginals)):
        return None
    work = work_of([vector]) + sum(each.work for each in solution.plan.conditionals)
    work += 10 * sum(core.integrand.sums.work() for core in solution.cores)
    size = int(np.clip(_WORK / work / 10, 1000, 50_000))
    floor = solution.error + UNCOVERED * any(core.dims for core in solution.cores)
    found, (sums, squares) = None, np.zeros((2, 2, contest.size + 1))
    # A fixed rival that never wins shows how well the greatest value itself is known.
    level = np.max(contest.marginals.mean()) if contest.with_losses else 0.0
    for count in range(size, int(_MOST_SECONDS * _WORK / work), size):
        (values,) = draw(solution, [vector], size, rng)
        rival = [[np.zeros(size)], [values.max(axis=0) - level]]
        outcomes = np.concatenate([_outcomes(values), rival], axis=1)
        sums, squares = sums + outcomes.sum(axis=-1), squares + (outcomes**2).sum(axis=-1)
        found = _from_draws(contest, sums / count, squares / count, count, floor)
        error, is_long = contest.error_of(found), count * work > _WORK
        aim = contest.tol or (WORST_ERROR if is_long else _ERROR_OF_DRAWS)
        is_hopeless = (error - floor) * (count * work / _MOST_SECONDS / _WORK) ** 0.5 > aim - floor
        if error <= aim or (is_hopeless and (is_long or contest.tol)):
            break
    return found


def _from_draws(
    contest: Contest, means: Array, squares: Array, count: int, floor: float
) -> Standings:
    errors = _STANDARD_ERRORS * np.sqrt(np.maximum(squares - means**2, 0) / count)
    # Draws say nothing of an event that is rarer than about one in so many.
    floor += _STANDARD_ERRORS**2 / count
    # With one win shared among all, as by Perks's prior, no option is called impossible.
    chances = (count * means[0, :-1] + 1 / contest.size) / (count + 1)
    if not contest.with_losses:
        return Standings(chances, means[1, :-1], errors[0].max() + floor, 0.0)
    # Losses differ as the options' means do, so the one that is known best gives them all.
    centres, surest = contest.marginals.mean(), errors[1].argmin()
    losses = np.maximum(means[1, surest] + (np.append(centres, centres.max())[surest] - centres), 0)
    loss_error = errors[1, surest] + (floor + 2 * contest.marginals.error) * contest.unit
    return Standings(chances, losses, errors[0].max() + floor, loss_error)


def _has_variance(marginals: Distribution) -> bool:
    return bool(np.isfinite(marginals.var()).all())


def _outcomes(values: Array) -> Array:
    """Each option's share of the win, and its shortfall, at each column of values."""
    values = np.asarray(values, dtype=float)
    best = values.max(axis=0)
    is_best = compare_loosely(np.equal, values, best)
    return np.array([is_best / is_best.sum(axis=0), best - values])
