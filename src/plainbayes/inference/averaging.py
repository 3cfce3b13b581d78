"""A distribution averaged over the posterior of its parameters."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plainbayes.distributions import Bernoulli, Binomial, Distribution, Mixture, Normal, Poisson
from plainbayes.distributions.density import Density
from plainbayes.distributions.series import Series
from plainbayes.distributions.symbolic import at_points, concrete, members_of, parents
from plainbayes.expressions import as_expression
from plainbayes.inference import narration
from plainbayes.inference.conditionals import Law
from plainbayes.inference.core import Core
from plainbayes.inference.members import MemberPosterior
from plainbayes.inference.moments import Moments, moments
from plainbayes.inference.rules.kernels import compound
from plainbayes.inference.terms import blocks, flattened, may_be_invalid, variables_of, work_of
from plainbayes.numerics import Array
from plainbayes.numerics.cubature import Rule

if TYPE_CHECKING:
    from plainbayes.inference.queries import Query

_COMPOUNDED = {Normal: "loc", Poisson: "rate", Binomial: "p", Bernoulli: "p"}
_TEST_POINTS = np.array([-1.7, -0.6, 0.13, 0.9, 1.9])
_MOST_TESTED = 32
_LIGHTEST = -30.0


def compounded(query: Query, distribution: Distribution) -> Distribution:
    """The distribution with as many parents averaged out as have a closed form for that."""
    solution = query.solution
    while type(distribution) in _COMPOUNDED and (
        conditional := solution.youngest(parents(distribution))
    ):
        name = _COMPOUNDED[type(distribution)]
        rest = [getattr(distribution, other) for other in distribution.constraints if other != name]  # type: ignore[attr-defined]
        if not variables_of(rest).isdisjoint(conditional.variables):
            break
        law = conditional.law(getattr(distribution, name), solution.plan)
        named = compound(law.distribution, distribution, 1.0, 0.0) if law else None
        if law is None or named is None:
            break
        query.say(
            narration.compounded, distribution, getattr(distribution, name), law.distribution, named
        )
        distribution = named.map_parameters(lambda value, _: as_expression(value))
    return distribution


class Average:
    """A law, and the core over which it is averaged."""

    def __init__(self, query: Query, law: Law, about: Any) -> None:
        self.query, self.law, self.about = query, law, about

    @cached_property
    def _unfolded(self) -> tuple[Core, Law]:
        distribution, solution = self.law.distribution, self.query.solution
        parameters = [] if distribution is None else list(distribution.parameters)
        if isinstance(distribution, MemberPosterior) or distribution is None:
            core, (mean, variance, *rest) = solution.core_for(
                [self.law.mean, self.law.variance, *parameters]
            )
        else:
            core, rest = solution.core_for(parameters)
        replaced = iter(rest)
        moved = distribution and distribution.map_parameters(lambda *_: next(replaced))
        return core, Law.of(moved) if moved and not isinstance(moved, MemberPosterior) else Law(
            moved, mean, variance
        )

    @property
    def core(self) -> Core:
        return self._unfolded[0]

    def moments(self) -> Moments:
        core, law = self._unfolded
        return moments(core, law.mean, law.variance, self.about)

    def mixture(self, rule: Rule, distribution: Distribution | None = None) -> Mixture:
        """The mixture with one component at each of the rule's nodes."""
        distribution = distribution or self._unfolded[1].distribution
        assert distribution is not None
        nodes = self.core.nodes(rule, parents(distribution))
        if self.core.dims:
            nodes = nodes.where(nodes.log_shares > _LIGHTEST)
        unknown = [value for value in distribution.parameters if value.variables]
        parts = []
        for block in blocks(len(nodes.log_shares), work_of(unknown)):
            points = nodes.points(block)
            parts.append(flattened(unknown, [points[value] for value in unknown], 1)[0])
        points = nodes.points()
        points.values.update(
            {e: np.concatenate(each, axis=-1) for e, *each in zip(unknown, *parts, strict=True)}
        )
        batch, log_shares = at_points(distribution, points), nodes.log_shares
        if may_be_invalid(distribution) and not np.all(batch.valid()):
            is_valid = (
                np.broadcast_to(batch.valid(), batch.shape).reshape(-1, len(log_shares)).all(axis=0)
            )
            batch, log_shares = (
                batch[(slice(None),) * (len(batch.shape) - 1) + (is_valid,)],
                log_shares[is_valid],
            )
        return Mixture.from_logs(batch, log_shares)

    def resolve(self, known: Moments, thoroughly: bool = False) -> tuple[Distribution, float]:
        """The mixture on rules so fine that it has no lumps, and its error.

        Components that are narrow beside the gaps between nodes leave that error large.
        """
        core, distribution = self.core, self._unfolded[1].distribution
        assert distribution is not None
        tested, rows = distribution, ()
        if distribution.shape:
            rows = np.unique(np.linspace(0, distribution.shape[0] - 1, _MOST_TESTED).astype(int))  # type: ignore[assignment]
            tested = members_of(distribution, rows, distribution.shape)
        centre, spread = np.asarray(known.mean)[rows], np.sqrt(known.variance)[rows]
        if not np.all(np.isfinite(spread)):
            centre, spread = self._typical_bulk(tested)
        x = centre + np.multiply.outer(_TEST_POINTS, spread)
        x = np.round(x) if distribution.is_discrete else x
        has_cdf = not isinstance(distribution, MemberPosterior)

        def measure(rule: Rule) -> tuple[Array, Any]:
            mixture = self.mixture(rule, tested)
            return (
                (mixture._cdf(x), 0.2) if has_cdf else (np.exp(mixture.log_density(x)), 1 / spread)
            )

        estimate = core.refine(measure, quickly=not thoroughly)
        mixture, error = self.mixture(estimate.rule), max(estimate.error, core.error)
        if has_cdf or (error > self.good_enough and not thoroughly):
            return mixture, error
        if distribution.is_discrete:
            return Series(mixture.log_density, *self.about.range, start=float(centre)), error
        options: Any = {"centre": centre, "scale": spread, "tol": max(core.aim / 100, error / 10)}
        return Density(mixture.log_density, *map(float, mixture.support()), **options), error

    @property
    def good_enough(self) -> float:
        return max(10 * self.core.aim, 3 * self.core.error)

    def _typical_bulk(self, distribution: Distribution) -> tuple[Array, Array]:
        mixture = self.mixture(self.core.rule, distribution)
        heaviest = (*[slice(None)] * len(distribution.shape), int(mixture.log_weights.argmax()))
        return concrete(mixture.components[heaviest])._bulk()
