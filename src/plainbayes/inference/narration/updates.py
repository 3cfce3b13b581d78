"""Closed-form updates, first in symbols and then in numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from plainbayes.display.derivation import Step
from plainbayes.display.formulas import Formula, as_formula, call, number, words
from plainbayes.display.statements import Claim, equal, proportional, worked
from plainbayes.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Dirichlet,
    Distribution,
    Exponential,
    Flat,
    Gamma,
    Geometric,
    Kde,
    Poisson,
    Uniform,
)
from plainbayes.distributions.parametric.notation import choose, factorial, product
from plainbayes.distributions.symbolic import concrete, parents, uncut
from plainbayes.expressions import Constant, Expression, Variable, as_expression
from plainbayes.inference.narration.board import Board
from plainbayes.inference.narration.evidence import by_identity
from plainbayes.inference.narration.factors import conditions_of, factored, within_support
from plainbayes.inference.narration.normal_means import (
    Readings,
    WeightedMean,
    normal_prior,
    weighted_average,
)
from plainbayes.inference.narration.notation import (
    averaged_over,
    density,
    given,
    line,
    names,
    one,
    probability,
    written_out,
)
from plainbayes.inference.narration.shrinkage import note_shrinkage
from plainbayes.inference.narration.values import exp_of, value_of
from plainbayes.inference.narration.writer import family
from plainbayes.inference.terms import LogDensity, unweighted
from plainbayes.numerics import Array

# What the two statistics of each likelihood count.
_TRIALS = "the number of successes", "the number of failures"
_STATISTICS = {
    **dict.fromkeys(("Bernoulli", "Binomial", "Geometric", "NegativeBinomial"), _TRIALS),
    "Gamma": ("the total of the shapes", "the total of the values"),
    "Poisson": ("the number of events", "the exposure"),
    "Exponential": ("the number of events", "the total time"),
}


class Likelihood(Protocol):
    """A term in which a parameter of the `family` is slope · x + offset."""

    @property
    def term(self) -> Expression: ...
    @property
    def family(self) -> Distribution: ...
    @property
    def slope(self) -> Expression: ...


def seen_so_far(
    board: Board, variable: Variable, posterior: Distribution, terms: Sequence[Expression]
) -> list[Formula] | None:
    """The data in these terms, if more evidence is still to bear on the unknown; else None."""
    final = getattr(board.post.solution.first_eliminated([variable]), "distribution", None)

    def form(distribution: Distribution) -> tuple[type, list[int]]:
        return type(distribution), [as_expression(x).signature for x in distribution.parameters]

    if final is not None and form(final) == form(posterior):
        return None
    values = [unweighted(term)[1].children[0] for term in terms]
    return [board.name(value) for value in values if not value.variables]


def updated(
    board: Board,
    variable: Variable,
    prior: Distribution,
    matches: Sequence[Likelihood],
    sums: Sequence[Expression | float],
    posterior: Distribution,
    marginal: Expression,
) -> Step:
    kind, base, terms = uncut(posterior), uncut(prior), [found.term for found in matches]
    kinds = list(dict.fromkeys(type(found.family).__name__ for found in matches))
    x, seen = board.formula(variable), seen_so_far(board, variable, posterior, terms)
    sentence = (
        f"Update {'each member of ' if variable.shape else ''}{x}: "
        f"{one('flat' if isinstance(base, Flat | Uniform) else type(base).__name__)} prior and "
        f"{one(names(kinds))} likelihood give {one(type(kind).__name__)}"
    )
    integral: Callable[[], Formula] | None = None
    if isinstance(kind, Beta | Gamma):
        sentence += ", since powers add."
        powers = _Powers(board, variable, prior, kind, matches, sums)
        lines, result = powers.lines(posterior, seen), powers.result
        if kind is posterior and prior.is_proper:
            integral = powers.integral
    else:
        readings = [each for term in terms if (each := Readings.of(variable, term))]
        start = normal_prior(prior)
        is_one_reading = isinstance(marginal, LogDensity) and not marginal.variables
        lines, result, *_ = weighted_average(
            board, prior, readings, predicts=is_one_reading and board.shows_evidence
        )
        sentence += ". Precisions add" + (
            ", and the mean is a weighted average of the prior mean and the data's estimate."
            if start
            else ", and a flat prior has none, so the mean is the data's estimate."
        )
        if start and kind is posterior and seen is None:
            estimate, precision = WeightedMean.of(readings)
            note_shrinkage(board, variable, estimate, 1 / (1 + precision * start[1] ** 2))
    if kind is posterior:
        lines.append(board.distributed(variable, posterior, result, seen=seen))
        if isinstance(kind, Beta | Gamma) and seen is None and not (parents(kind) or kind.shape):
            lines.append(powers.mean())
    else:
        sentence += " The prior's bounds then cut it."
        lines.append(
            Claim(
                "~", [line("{}: {}", words("before the cut"), x), result, *_in_numbers(board, kind)]
            )
        )
        lines.append(board.distributed(variable, posterior, seen=seen))
    if marginal.variables:
        others = names(board.unknowns(marginal.variables))
        sentence += f" Integrating {x} out leaves the likelihood of {others}."
    if marginal.variables or board.shows_evidence:
        lines.append(_left_over(board, variable, prior, terms, posterior, marginal, integral))
    return board.step(sentence, *lines)


def _in_numbers(board: Board, distribution: Distribution) -> list[Formula]:
    return [] if parents(distribution) or distribution.shape else [board.distribution(distribution)]


class _Powers:
    """The update of a Beta or a Gamma, in which the prior's α and β gain the data's a and b."""

    def __init__(
        self,
        board: Board,
        variable: Variable,
        prior: Distribution,
        kind: Beta | Gamma,
        matches: Sequence[Likelihood],
        sums: Sequence[Expression | float],
    ) -> None:
        self.board, self.variable, self.x, self.kind = (
            board,
            variable,
            board.formula(variable),
            kind,
        )
        self.is_beta, self.matches = isinstance(kind, Beta), matches
        base, self.sums = uncut(prior), [as_expression(each) for each in sums]
        if isinstance(base, Beta | Gamma):
            self.start = list(map(as_expression, base.parameters))
        elif isinstance(base, Exponential):
            self.start = [as_expression(1), as_expression(base.rate)]
        else:
            pairs = zip(kind.parameters, self.sums, strict=True)
            self.start = [as_expression(1), as_expression(self.is_beta * 1)]
            if not isinstance(base, Flat | Uniform):
                self.start = [(whole - part).folded() for whole, part in pairs]
        self.alpha, self.beta = map(board.let, ("α α0", "β β0"), self.start)
        self.prior = prior
        self.a, self.b = map(
            board.let, ("a s", "b f" if self.is_beta else "b t"), self.sums, self._meanings()
        )
        self.result = family(type(kind), self.alpha + self.a, self.beta + self.b)

    @property
    def terms(self) -> list[Expression]:
        return [found.term for found in self.matches]

    def _meanings(self) -> Sequence[str]:
        found = {
            _STATISTICS.get(type(each.family).__name__, ("", ""))[
                :: -1 if each.slope.range[1] < 0 else 1
            ]
            for each in self.matches
        }
        is_scaled = any(
            isinstance(x.family, Exponential | Gamma) and x.slope.range != (1, 1)
            for x in self.matches
        )
        if len(found) > 1 or ("", "") in found:
            rest = f"the power of 1 − {self.x}" if self.is_beta else "the rate of decay"
            return f"the power of {self.x} in the likelihood", f"{rest} there"
        first, second = found.pop()
        return first, "the exposure" if is_scaled else second

    def kernel(self, first: Formula, second: Formula) -> Formula:
        x = self.x
        return x**first * ((1 - x) ** second if self.is_beta else call("exp", -(second * x)))

    def lines(self, posterior: Distribution, seen: list[Formula] | None) -> list[Formula]:
        board, variable, over = self.board, self.variable, [self.variable]
        alpha, beta, less = self.alpha, self.beta, self.is_beta * 1
        above = board.unknowns(parents(self.prior))
        prior = density(self.x, above).standing_for(exp_of([LogDensity(self.prior, variable)]))
        conditions = [*board.unknowns(parents(posterior)), *(board.data if seen is None else seen)]
        name = density(self.x, conditions).standing_for(exp_of([LogDensity(posterior, variable)]))

        def inside(kernel: Formula) -> Formula:
            is_cut = self.kind is not posterior
            return within_support(board, kernel, self.x, variable, posterior) if is_cut else kernel

        both = self.kernel(alpha + self.a - 1, beta + self.b - less)
        lines = [
            proportional(prior, inside(self.kernel(alpha - 1, beta - less)), over=over),
            proportional(
                words("likelihood").standing_for(exp_of(self.terms)),
                self.kernel(self.a, self.b),
                over=over,
            ),
            proportional(name, inside(both), over=over),
        ]
        (first, second), (events, rest) = self.start, self.sums
        own, shared = (events + rest, first + second) if self.is_beta else (rest, second)
        if self.kind is posterior and seen is None:
            note_shrinkage(board, variable, events / own, shared / (shared + own))
        return lines

    def mean(self) -> Formula:
        first, second = self.alpha + self.a, self.beta + self.b
        name = self.board.of("E", self.x).standing_for(lambda _: concrete(self.kind).mean())
        return equal(name, *worked(first / (first + second if self.is_beta else second)))

    def integral(self) -> Formula:
        """The prior times the likelihood, integrated over the unknown."""
        alpha, beta, a, b = self.alpha, self.beta, self.a, self.b
        if self.is_beta:
            ratio = call("B", alpha + a, beta + b) / call("B", alpha, beta)
        else:
            ratio = (
                beta**alpha * call("Γ", alpha + a) / ((beta + b) ** (alpha + a) * call("Γ", alpha))
            )
        whole = product(ratio) if self.variable.shape else ratio
        return self._constant() * whole

    def _constant(self) -> Formula:
        """The factors of the likelihood that are free of the unknown."""
        known = [self._constant_of(found) for found in self.matches]
        if all(known):
            return reduce(Formula.__mul__, filter(None, known))
        point = Constant(np.full(self.variable.shape, 0.5))
        events, rest = self.sums
        kernel = events * np.log(0.5) + rest * (np.log(0.5) if self.is_beta else -0.5) + 0 * point
        logs = (
            sum(term.substitute({self.variable: point}).sum() for term in self.terms) - kernel.sum()
        )
        about = f"the factors of the likelihood that are free of {self.x}"
        if not logs.variables:
            return self.board.let("c k", probability(float(value_of(logs)({}))), about)
        about = f"the factors free of {self.x}, from the rows that depend on it"
        return self.board.define("c k", about, exp_of([logs]))

    def _constant_of(self, found: Likelihood) -> Formula | None:
        counts, inner = unweighted(found.term)
        if not isinstance(inner, LogDensity):
            return None
        draws, y = inner.distribution, self.board.formula(inner.value)
        if isinstance(draws, Bernoulli | Geometric):
            return as_formula(1)
        if isinstance(draws, Binomial):
            factor = choose(self.board.formula(draws.n), y)
        elif isinstance(draws, Poisson):
            factor = self.board.formula(found.slope) ** y / factorial(y)
        else:
            return None
        factor = factor ** self.board.weights(counts)
        return product(factor) if found.term.shape else factor


def _left_over(
    board: Board,
    variable: Variable,
    prior: Distribution,
    terms: list[Expression],
    posterior: Distribution,
    marginal: Expression,
    integral: Callable[[], Formula] | None,
) -> Formula:
    """The probability of the data, given the other unknowns."""
    if isinstance(marginal, LogDensity) and marginal.variables:
        value, compound = marginal.value, marginal.distribution
        name = given(board.name(value), conditions_of(board, value, compound))
        return Claim("~", [name, board.distribution(compound)])
    log = 0.0 if marginal.variables else float(np.sum(value_of(marginal)({})))
    name = board.factor([variable], marginal.variables, log).standing_for(exp_of([marginal]))
    whole, _ = factored(board, [LogDensity(prior, variable), *terms])
    sides = [averaged_over(board.formula(variable), whole, is_sum=False)]
    if integral:
        sides = worked(integral())[:2]
    elif isinstance(marginal, LogDensity) and not marginal.shape:
        sides.append(board.density_formula(marginal.distribution, board.formula(marginal.value)))
    elif not marginal.variables and not variable.shape:
        identity = by_identity(board, variable, prior, terms, posterior)
        sides += identity
    if variable.shape and marginal.variables:
        name = product(name).standing_for(exp_of([marginal]))
    return equal(name, *sides, *[probability(log)] * (not marginal.variables))


def unmixed(
    board: Board, variable: Variable, prior: Distribution, first: Distribution, count: int
) -> Step:
    kind, base, x = type(uncut(first)).__name__, uncut(prior), board.formula(variable)
    (component,) = (
        v for v in board.post.solution.plan.first_priors if v.name == f"component of {variable}"
    )
    i = board.introduce(component, "i j k l", "the number of the component, from 0")
    sentence = f"The prior of {x} is a mixture of {count:,} {kind}s"
    before = averaged_over(i, density(i) * density(x, [i]), is_sum=True)
    after = averaged_over(i, board.posterior(i) * board.posterior(x, [component]), is_sum=True)
    lines = [equal(density(x), before), equal(board.posterior(x), after)]
    if isinstance(base, Kde) and count > 1:
        is_bounded = np.isfinite([base.lower, base.upper]).any()
        sentence += f", one on each sample{' and on its mirror images' * int(is_bounded)}"
        sentence += ", whose common width is the bandwidth"
        spread = np.std(base.components.loc, ddof=1)
        if np.isclose(base.bandwidth, spread * count**-0.2, rtol=1e-9, atol=0):
            s = board.let("s", spread, "the sd of the samples")
            n = board.let("n", count, "their number")
            rule = worked(s * n ** -(number(1) / 5))
            lines.append(equal(words("bandwidth"), *rule[:2], base.bandwidth))
    return board.step(
        f"{sentence}. So update each component on its own, and then weigh it by how well it "
        "predicted the data",
        *lines,
    )


def updated_dirichlet(
    board: Board,
    variable: Variable,
    prior: Dirichlet,
    totals: Expression | Array,
    posterior: Distribution,
) -> Step:
    x = board.formula(variable)
    alpha = board.let("α α0", prior.alphas, "the prior's counts")
    known = as_expression(totals)
    shown = written_out(known.value) if isinstance(known, Constant) else known
    counts = board.let("n k", shown, "the counts of each kind in the data")
    seen = seen_so_far(board, variable, posterior, [])
    seen = None if seen is None else [counts]
    return board.step(
        f"Update {x}: a Dirichlet prior and counts of each kind give a Dirichlet, since powers add",
        board.distributed(variable, posterior, family(Dirichlet, alpha + counts), seen=seen),
    )


def mirrored(board: Board, variable: Variable, posterior: Distribution) -> Step:
    seen = seen_so_far(board, variable, posterior, [])
    return board.step(
        f"Update {board.formula(variable)}. Its prior is flat, and the likelihood depends only on "
        "how far the reading is from it, so its posterior is the same curve around the reading",
        board.distributed(
            variable, posterior, seen=None if seen is None else [words("the reading")]
        ),
    )
