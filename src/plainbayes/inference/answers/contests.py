"""Which of several dependent quantities is the greatest, and by how much each falls short."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from plainbayes.distributions import Dirichlet, Distribution, Gamma, Pmf
from plainbayes.distributions.accuracy import inherit
from plainbayes.distributions.contest import Standings, standings_of
from plainbayes.distributions.symbolic import concrete, parents
from plainbayes.errors import AccuracyError, ImpossibleDataError
from plainbayes.expressions import Expression, Index, Stack, Variable
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.layout import compare_loosely
from plainbayes.expressions.rows import take
from plainbayes.expressions.vectors import Position
from plainbayes.inference.answers.batches import Batch
from plainbayes.inference.answers.conditional_contests import contest_given_parents
from plainbayes.inference.answers.corners import is_worth_cases, wins
from plainbayes.inference.answers.marginalization import PosteriorQuery, marginal_of
from plainbayes.inference.answers.monte_carlo import (
    STANDARD_ERRORS,
    bias_of_draws,
    can_draw,
    monte_carlo,
)
from plainbayes.inference.answers.origins import Origin
from plainbayes.inference.answers.probabilities import chance
from plainbayes.inference.conditionals.closed_form import Closed
from plainbayes.inference.cores.core import Core
from plainbayes.inference.log_joint import never_tie
from plainbayes.inference.over_core.expectation import NodeFunction, expectation
from plainbayes.inference.routes import Approximation, Route, most_accurate, unless_within, within
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array
from plainbayes.numerics.tolerances import FAIR_ERROR, TINY

# Draws beat no error that is under this, so they are not tried.
_ERROR_OF_DRAWS = 2e-3


class Contest:
    """The members of a vector in one fit, as options."""

    def __init__(self, origin: Origin, with_losses: bool) -> None:
        self.origin, self.with_losses = origin, with_losses
        self.solution, self.vector = origin.solution, origin.quantity
        self.size, self.tol = self.vector.shape[0], self.solution.plan.settings.tol

    @np.errstate(all="ignore")
    def standings(self) -> Standings:
        """The first result that is good enough, or else the best that is allowed."""
        limit, is_good = self.tol or WORST_ERROR, within(self.tol or _ERROR_OF_DRAWS)
        order = by_gammas, by_shared_parents, by_their_gap, by_winner, by_nodes
        routes = [Route(partial(find, self), is_good) for find in order]
        fair = self.tol or FAIR_ERROR
        routes.append(Route(partial(by_draws, self), is_good, unless_within(fair)))
        found = most_accurate(routes, self.solution.plan.settings.skipped).best
        if found is None or found.error > limit:
            raise self._refusal(np.inf if found is None else found.error)
        best = found.value
        if added := self.origin.required_fit().bias.quantiles:
            errors = best.chance_error + added, best.loss_error + added * self.unit
            return Standings(best.chances, best.losses, *errors)
        return best

    @cached_property
    def options(self) -> list[Expression]:
        return [take(self.vector, i) for i in range(self.size)]

    @cached_property
    def marginals(self) -> Distribution:
        query = PosteriorQuery(self.solution)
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
        return float(np.max(spread.bulk()[1])) or 1.0

    @property
    def has_variances(self) -> bool:
        """Whether any losses that are wanted have them, as an average over points needs."""
        return not self.with_losses or bool(np.isfinite(self.marginals.var()).all())

    def averaged(
        self,
        core: Core,
        at: NodeFunction,
        of: list[Expression],
        work: int | None = None,
        most_nodes: float = np.inf,
        is_smooth: bool = True,
    ) -> Approximation[Standings]:
        """The expectation over a core of the chances and losses `at` its nodes."""
        units = np.array([[1.0], [self.unit]])
        (chances, losses), error = expectation(
            core, at, of, units=units, work=work, most_nodes=most_nodes, is_smooth=is_smooth
        )
        error = max(error, core.error, self.solution.error, abs(chances.sum() - 1))
        return self.rated(
            Standings(chances / chances.sum(), losses, error, error and error * self.unit)
        )

    def rated(self, found: Standings) -> Approximation[Standings]:
        """With one error for chances and losses together."""
        of_losses = found.loss_error / self.unit if self.with_losses and found.loss_error else 0.0
        return Approximation(found, max(found.chance_error, of_losses))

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


def by_their_gap(contest: Contest) -> Approximation[Standings] | None:
    """Two options compete as their difference does with 0."""
    if contest.size != 2:
        return None
    (first, second), query = contest.options, PosteriorQuery(contest.solution)
    found = standings_of(
        [marginal_of(contest.solution, first - second), Pmf([0])], contest.with_losses
    )
    worse = int(found.chances.argmin())
    if found.chances[worse] < 100 * found.chance_error:
        # That density is accurate only in absolute terms, and a rare event keeps its digits.
        a, b = contest.options[worse], contest.options[1 - worse]
        found.chances[worse] = (chance(query, a > b) + chance(query, a >= b)) / 2
        found.chances[1 - worse] = 1 - found.chances[worse]
    return contest.rated(found)


def by_gammas(contest: Contest) -> Approximation[Standings] | None:
    """A Dirichlet's shares are independent Gammas over a total that is independent of them."""
    own = contest.solution.first_eliminated(contest.vector.variables)
    if not isinstance(own, Closed) or own.variable is not contest.vector:
        return None
    shares = concrete(own.member(None, contest.solution.plan))
    if not isinstance(shares, Dirichlet) or parents(shares):
        return None
    gammas = Gamma(shares.alphas, rate=shares.alphas.sum())
    return contest.rated(standings_of(gammas, contest.with_losses))


def by_shared_parents(contest: Contest) -> Approximation[Standings] | None:
    """Options that are independent given a few unknowns hold a contest at each of their values."""
    found = contest_given_parents(contest.origin, contest.with_losses)
    return None if found is None else contest.averaged(*found)


def by_winner(contest: Contest) -> Approximation[Standings] | None:
    """A few options win by events. Each falls short by the mean of the greatest less its own."""
    solution, options = contest.solution, contest.options
    if not is_worth_cases(solution, contest.vector):
        return None
    if not all(never_tie(*pair) for pair in combinations(options, 2)):
        return None
    if not contest.has_variances:
        return None
    chances, tops, errors = np.zeros((3, contest.size))
    for i, option in enumerate(options):
        kept = [option] * contest.with_losses
        with suppress(ImpossibleDataError):
            given, moved, log_chance = solution.given(wins(options, i), kept)
            chances[i], errors[i] = max(np.exp(log_chance), TINY), given.error + solution.error
            for top in map(PosteriorQuery(given).marginal, moved):
                tops[i], errors[i] = top.mean(), errors[i] + top.error * top.std() / contest.unit
    error = float(max(chances @ errors, abs(chances.sum() - 1)))
    chances /= chances.sum()
    if not contest.with_losses:
        return contest.rated(Standings(chances, tops, error, 0.0))
    centres = contest.marginals.mean()
    losses = np.maximum(chances @ tops - centres, 0)
    spread = contest.unit + float(chances @ np.abs(tops - chances @ tops))
    loss_error = error * spread + contest.marginals.error * contest.unit
    return contest.rated(Standings(chances, losses, error, loss_error))


def by_nodes(contest: Contest) -> Approximation[Standings] | None:
    """Discrete unknowns take every setting in turn, and many continuous ones their Sobol points."""
    solution, vector = contest.solution, contest.vector
    core, *others = {solution.core_of.get(variable) for variable in vector.variables}
    is_dense = core is not None and not others and core.has_dense_nodes
    if not (vector.is_all_discrete or is_dense):
        return None
    if is_dense and not contest.has_variances:
        return None
    core, (vector,) = solution.core_for([vector])
    found = contest.averaged(
        core,
        lambda points, _: _outcomes(points[vector]),
        [vector],
        is_smooth=vector.is_all_discrete,
    )
    # That an option won at no node does not prove that it cannot.
    return found if vector.is_all_discrete or found.value.chances.all() else None


def by_draws(contest: Contest) -> Approximation[Standings] | None:
    """The last resort, for continuous unknowns: independent draws with a fixed seed."""
    solution, vector = contest.solution, contest.vector
    if vector.is_all_discrete or not (contest.has_variances and can_draw(solution, vector)):
        return None
    count, sums = 0, np.zeros((2, 2, contest.size + 1))
    # A fixed rival that never wins shows how well the greatest value itself is known.
    level = np.max(contest.marginals.mean()) if contest.with_losses else 0.0

    def add(values: Array) -> Approximation[Standings]:
        nonlocal count, sums
        rival = [[np.zeros(values.shape[1])], [values.max(axis=0) - level]]
        outcomes = np.concatenate([_outcomes(values), rival], axis=1)
        count += values.shape[1]
        sums += [outcomes.sum(axis=-1), (outcomes**2).sum(axis=-1)]
        return contest.rated(_from_draws(contest, sums[0] / count, sums[1] / count, count))

    return monte_carlo(solution, vector, add, contest.tol or _ERROR_OF_DRAWS, enough=0)


def _from_draws(contest: Contest, means: Array, squares: Array, count: int) -> Standings:
    errors = STANDARD_ERRORS * np.sqrt(np.maximum(squares - means**2, 0) / count)
    # Draws say nothing of an event that is rarer than about one in so many.
    floor = bias_of_draws(contest.solution) + STANDARD_ERRORS**2 / count
    # With one win shared among all, as by Perks's prior, no option is called impossible.
    chances = (count * means[0, :-1] + 1 / contest.size) / (count + 1)
    if not contest.with_losses:
        return Standings(chances, means[1, :-1], errors[0].max() + floor, 0.0)
    # Losses differ as the options' means do, so the one that is known best gives them all.
    centres, surest = contest.marginals.mean(), errors[1].argmin()
    losses = np.maximum(means[1, surest] + (np.append(centres, centres.max())[surest] - centres), 0)
    loss_error = errors[1, surest] + (floor + 2 * contest.marginals.error) * contest.unit
    return Standings(chances, losses, errors[0].max() + floor, loss_error)


def _outcomes(values: Array) -> Array:
    """Each option's share of the win, and its shortfall, at each column of values."""
    values = np.asarray(values, dtype=float)
    best = values.max(axis=0)
    is_best = compare_loosely(np.equal, values, best)
    return np.array([is_best / is_best.sum(axis=0), best - values])


def position_of_greatest(origin: Origin) -> Distribution | None:
    """The argmax of a continuous group, whose members never tie, is the winner of a contest."""
    if not isinstance(origin.quantity, Position):
        return None
    (vector,) = origin.quantity.children
    group = vector.children[0] if is_call(vector, np.negative) else vector
    if isinstance(group, Index) and len(np.unique(group.positions)) == len(group):
        group = group.children[0]
    if not isinstance(group, Variable) or group.is_discrete:
        return None
    found = Contest(Origin(origin.fit, vector), with_losses=False).standings()
    return inherit(Pmf(range(len(vector)), found.chances), found.chance_error)
