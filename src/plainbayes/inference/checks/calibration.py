"""Whether the data look like what the model predicts for each row from the others.

If the model is right, a row's place in that prediction (its probability integral transform) is
uniform, and the Normal score of that place, its quantile residual, is standard. A count or a
censored value has a range of places, over which each statistic is averaged (Czado, Gneiting and
Held, 2009).
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv, chdtr, chdtrc, ndtri

from plainbayes.display import plots
from plainbayes.display.text import in_words, last_place
from plainbayes.distributions import Categorical, MultivariateNormal, OrderedLogit
from plainbayes.distributions.parametric.multivariate import Multivariate
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import as_expression
from plainbayes.expressions.labels import as_objects
from plainbayes.inference.answers.draws import draw
from plainbayes.inference.checks.finding import Finding
from plainbayes.inference.checks.leave_one_out import leave_one_out
from plainbayes.inference.checks.rows import Question, Rows, expanded, observed
from plainbayes.inference.queries import Key, Queries
from plainbayes.limits import WORST_ERROR
from plainbayes.numerics import Array
from plainbayes.numerics.estimates import estimate
from plainbayes.numerics.special import LOG_2PI

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The chance of any false alarm, which the statistics share equally.
_LEVEL = 0.05
# Two rows of one group have all but the same residual, with opposite signs. So that such rows
# raise no more alarms, each counts as this much of an independent one.
_WORTH_OF_ROW = 0.5
# A smaller tail is lost in rounding, so no residual is past about 7.
_LEAST_TAIL = 1e-12
_LEAST_SHOWN = 1e-4
_MOST_CATEGORIES, _MOST_DOTS, _MOST_DOTS_A_ROW = 12, 1000, 100


class _Statistic(NamedTuple):
    """With the chances of one as low and of one as high, and what either would mean."""

    name: str
    observed: float
    expected: float | None
    tails: tuple[float, float]
    meanings: tuple[str, str]

    @property
    def p(self) -> float:
        return min(2 * min(self.tails), 1.0)


class _Places(NamedTuple):
    """Each row's place in its prediction is from `lower` to `upper`."""

    rows: Rows
    lower: Array
    upper: Array
    worth: float

    def statistics(self) -> Iterator[_Statistic]:
        counts = self.rows.counts
        total, size = counts.sum(), self.worth * counts.sum()
        square = float(counts @ self._squares() / total)
        tails = chdtr(size, size * square), chdtrc(size, size * square)
        meanings = "the data vary less than predicted", "the data vary more than predicted"
        yield _Statistic("spread of residuals", square**0.5, 1.0, tails, meanings)
        yield self._extreme(self.lower, self.upper, "low")
        yield self._extreme(1 - self.upper, 1 - self.lower, "high")
        for mass in (0.5, 0.9):
            share = float(
                counts @ (self._below((1 + mass) / 2) - self._below((1 - mass) / 2)) / total
            )
            few, many = (f"too {x} rows are inside their intervals" for x in ("few", "many"))
            tails = _binomial_tails(share * size, size, mass)
            yield _Statistic(f"inside {mass:.0%} intervals", share, mass, tails, (few, many))

    def _below(self, level: float) -> Array:
        width = self.upper - self.lower
        return np.where(width > 0, (level - self.lower) / width, level > self.lower).clip(0, 1)

    def _squares(self) -> Array:
        """The mean of each squared residual, from the moments of a truncated Normal."""
        ends, width = ndtri([self.lower, self.upper]), self.upper - self.lower
        low, high = ends * np.exp(-(ends**2 + LOG_2PI) / 2)
        return np.where(ends[1] - ends[0] > 1e-2, 1 + (low - high) / width, ends.mean(axis=0) ** 2)

    def _extreme(self, far: Array, near: Array, side: str) -> _Statistic:
        """Given the tail beyond each row's far end, and that beyond its near end."""
        row, total = int(near.argmin()), self.rows.counts.sum()
        sign = 1 if side == "low" else -1
        usual = sign * ndtri(1 - 0.5 ** (1 / total)) if np.array_equal(far, near) else None
        # The first is Bonferroni's bound, which holds however the rows depend on one another.
        tails = max(total, 1) * near[row], (1 - far.min()) ** (self.worth * total)
        meanings = f"{self.rows.name(row)} is too {side}", f"no row is as {side} as some should be"
        residual = sign * ndtri((far[row] + near[row]) / 2)
        return _Statistic(f"{side}est residual", residual, usual, tails, meanings)

    def dots(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """A place drawn for each row, or for each of its first repeats, and the weights."""
        repeats = np.ceil(np.minimum(self.rows.counts, _MOST_DOTS_A_ROW)).astype(int)
        lower, upper, weights = np.repeat([*self[1:3], self.rows.counts / repeats], repeats, axis=1)
        return lower + (upper - lower) * rng.random(len(weights)), weights


def _binomial_tails(k: float, n: float, p: float) -> tuple[float, float]:
    """P(K ≤ k) and P(K ≥ k), where neither k nor n need be whole."""
    return (
        betainc(n - k, k + 1, 1 - p) if k < n else 1.0,
        betainc(k, max(n - k, 0) + 1, p) if k > 0 else 1.0,
    )


def _count(name: str, rows: Rows, is_seen: Array, chances: Array) -> _Statistic:
    """How many rows have some value, against a Binomial of the right mean and variance."""
    chances = chances.clip(_LEAST_TAIL, 1 - _LEAST_TAIL)
    seen, mean = float(rows.counts @ is_seen), float(rows.counts @ chances)
    p = rows.counts @ chances**2 / mean
    trials = max(mean / p, seen)
    tails = _binomial_tails(_WORTH_OF_ROW * seen, _WORTH_OF_ROW * trials, mean / trials)
    return _Statistic(
        name, seen, mean, tails, (f"there are too few {name}", f"there are too many {name}")
    )


def _examine(post: Queries, rows: Rows) -> tuple[list[_Statistic], _Places | None]:
    family, variable = rows.distribution, rows.variable
    if family.event_shape:
        return _examine_components(post, rows)
    if variable.categories or isinstance(family, Categorical):
        values = variable.categories or range(int(variable.range[1]) + 1)
        totals = {value: rows.counts @ [x == value for x in rows.lower] for value in values}
        common = sorted(totals, key=lambda value: -totals[value])[:_MOST_CATEGORIES]
        columns = [as_objects([x] * rows.size).astype(rows.lower.dtype) for x in common]
        chances = leave_one_out(post, rows, Question((), tuple(columns)), WORST_ERROR).chances
        found = zip(common, columns, chances, strict=True)
        return [_count(f"rows of {x}", rows, rows.lower == own, p) for x, own, p in found], None
    before = np.where(rows.is_exact, family.just_below(rows.lower), rows.lower)
    ends = (before,) if np.array_equal(before, rows.upper) else (before, rows.upper)
    has_zeros = family.has_jumps and variable.range[0] == 0 and variable.range[1] > 1
    has_zeros &= not isinstance(family, OrderedLogit) and bool(
        np.all(rows.is_exact | (before >= 0))
    )
    zeros = (np.zeros(rows.size),) * has_zeros
    # Zeros are the lowest values, so either form will do, and a count's own chance costs far less.
    question = Question(ends, zeros) if family.is_integer_valued else Question(ends + zeros)

    def is_far(chances: Array) -> Array:
        return (chances[0] > 1 - _LEAST_TAIL) | (chances[len(ends) - 1] < _LEAST_TAIL)

    chances = leave_one_out(post, rows, question, WORST_ERROR, is_far).chances
    lower, upper = chances[[0, len(ends) - 1]].clip(_LEAST_TAIL, 1 - _LEAST_TAIL)
    places = _Places(rows, lower, np.maximum(upper, lower), _worth_of_row(post, rows))
    counted = [_count("zeros", rows, rows.upper == 0, chances[-1])] if zeros else []
    return [*places.statistics(), *counted], places


def _worth_of_row(post: Queries, rows: Rows) -> float:
    """The residuals of a smooth Gaussian process depend on one another more than pairs do."""
    prior = expanded(post, rows.variable)
    if not (isinstance(prior, MultivariateNormal) and rows.are_steps(post.graph)):
        return _WORTH_OF_ROW
    parameters = list(map(as_expression, prior.parameters))
    drawn = iter(draw(post.solution, parameters, 1, np.random.default_rng(0)))
    precision = np.linalg.inv(prior.map_parameters(lambda *_: next(drawn)[..., 0]).cov)
    squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    return float(min(_WORTH_OF_ROW, len(squares) / squares.sum()))


def _examine_components(post: Queries, rows: Rows) -> tuple[list[_Statistic], _Places]:
    """They depend on one another, so a whole vector counts for no more than one row."""
    if rows.lower.ndim > 2 or not isinstance(rows.distribution, Multivariate):
        raise PlainBayesError(
            f"A row of {rows.variable} is a whole series or table, so it has no one place in its "
            "prediction. Use post.loo() to find the rows that surprise the model."
        )
    values, is_seen = np.nan_to_num(rows.lower.T), ~np.isnan(rows.lower.ravel())
    ends = (*(values - 1), *values) if rows.variable.is_discrete else tuple(values)
    chances = leave_one_out(post, rows, Question(ends), WORST_ERROR).chances
    size, chances = len(values), chances.clip(_LEAST_TAIL, 1 - _LEAST_TAIL)
    lower, upper = (x.T.ravel()[is_seen] for x in (chances[:size], chances[-size:]))
    cells = rows.at(np.repeat(np.arange(rows.size), size)[is_seen])
    places = _Places(cells, lower, np.maximum(upper, lower), _WORTH_OF_ROW / size)
    return list(places.statistics()), places


class Check(Finding):
    """Statistics of the data, each beside what the model expects. It `passed` if none is odd."""

    @np.errstate(all="ignore")
    def __init__(self, post: Queries, name: Key | None = None) -> None:
        parts, self._places = observed(post, name), []
        found: list[tuple[str, _Statistic]] = []
        for rows in parts:
            statistics, places = _examine(post, rows)
            found += [(f"{rows.variable}: " * (len(parts) > 1), each) for each in statistics]
            self._places += [places] if places else []
        level = _LEVEL / len(found)
        odd = sorted((x for x in found if x[1].p < level), key=lambda x: max(x[1].p, _LEAST_SHOWN))
        faults = [f"in {of[:-2]}, " * bool(of) + x.meanings[np.argmin(x.tails)] for of, x in odd]
        self.passed = not faults
        self.answer = "The data look like what the model predicts."
        if faults:
            reasons = in_words(list(dict.fromkeys(faults)), 9)
            self.answer = f"The data do not look like what the model predicts: {reasons}."
        notes = [
            "Each row is predicted from the others, and its residual is its Normal score in that "
            f"prediction. A p under {level:.1g} is flagged."
        ]
        if any(rows.variable.range == (0, 1) and rows.variable.is_discrete for rows in parts):
            notes.append("Yes-or-no rows can show little misfit. Compare with a richer model too.")
        table = {
            of + x.name: {
                "observed": x.observed if x.observed % 1 == 0 else _rough(x.observed),
                "expected": None if x.expected is None else _rough(x.expected),
                "p": estimate(x.p, 10.0 ** last_place(np.clip(x.p, 10 * _LEAST_SHOWN, 0.5), 2) / 2),
                "flag": "!" if x.p < level else None,
            }
            for of, x in found
        }
        super().__init__(table, None, notes)

    def shown(self, label: Hashable, column: str) -> str:
        is_tiny = column == "p" and self[label][column] < _LEAST_SHOWN
        return f"<{_LEAST_SHOWN}" if is_tiny else super().shown(label, column)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the residuals in order, against those of a right model; or counts of labels."""
        if not self._places:
            seen, expected = ([row[x] for row in self.values()] for x in ("observed", "expected"))
            ax = plots.labelled_bars(list(self), expected, ax, label="expected", alpha=0.5)
            ax.plot(range(len(seen)), seen, "o", color="0.2", label="observed")
            return plots.finish(ax, None, "count")
        rng = np.random.default_rng(0)
        places, weights = np.hstack([each.dots(rng) for each in self._places])
        order, total = np.argsort(places), weights.sum()
        ranks = (weights[order].cumsum() - weights[order] / 2) / total
        # Evenly in the Normal score, so that thinning keeps the tails.
        scores = np.linspace(ndtri(ranks[0]), ndtri(ranks[-1]), _MOST_DOTS)
        kept = np.unique(ndtri(ranks).searchsorted(scores).clip(0, len(ranks) - 1))
        x, below = ndtri(ranks[kept]), ranks[kept] * total
        edges = ndtri(betaincinv(below + 0.5, total - below + 0.5, [[0.005], [0.995]]))
        ax = plots.band(x, x, {"99% for each": (edges[0], edges[1])}, ax, label="a right model")
        plots.points(x, ndtri(places[order][kept]), ax)
        return plots.finish(ax, "expected residual", "residual, given the other rows")


def _rough(value: float) -> float:
    """A statistic, which prints with no more digits than the rows' places have."""
    return estimate(value, max(10.0 ** last_place(max(abs(value), 1), 3), 1e-2) / 2)
