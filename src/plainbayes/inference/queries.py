"""The questions that a posterior answers with numbers. Its other methods are built on these."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from plainbayes.display.formulas import listed
from plainbayes.display.tables import Table
from plainbayes.distributions import Distribution
from plainbayes.distributions.arguments import Seed, Size, as_mass
from plainbayes.distributions.symbolic import Group, parents
from plainbayes.errors import ImproperError, PlainBayesError
from plainbayes.expressions import Constant, Expression, Variable
from plainbayes.expressions.discreteness import has_separate_values, is_always_whole
from plainbayes.inference.answers import summary
from plainbayes.inference.answers.batches import spread_to
from plainbayes.inference.answers.contests import position_of_greatest
from plainbayes.inference.answers.draws import samples
from plainbayes.inference.answers.export import as_result
from plainbayes.inference.answers.joint import Joint
from plainbayes.inference.answers.marginalization import PosteriorQuery
from plainbayes.inference.answers.origins import Fit, Origin
from plainbayes.inference.answers.probabilities import chance
from plainbayes.inference.answers.vectors import MultivariateVector, Vector
from plainbayes.inference.evidence import Evidence, require_aligned, with_more
from plainbayes.inference.graph import Graph
from plainbayes.inference.joint_mode import joint_mode, unknown_names
from plainbayes.inference.point_masses import with_most_point_masses
from plainbayes.inference.predictors import with_rows_taken
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.estimates import estimate

if TYPE_CHECKING:
    from collections.abc import Iterator


# A quantity, or its name.
Key = str | Expression

_quietly = np.errstate(all="ignore")
_MOST_RECENT = 8


class Queries:
    """A solved model, and the distributions, chances and draws that can be asked of it."""

    @_quietly
    def __init__(
        self, graph: Graph, evidence: Evidence, skipped: frozenset[str] = frozenset()
    ) -> None:
        priors = {variable: _as_prior(variable, prior) for variable, prior in graph.priors.items()}
        self.graph, self.evidence, self._skipped = graph._replace(priors=priors), evidence, skipped
        self._fit = Fit(self.graph, evidence, skipped)
        self.solution = self._fit.solution
        self._marginals: dict[Expression, Distribution] = {}
        # By their signatures, since each question about one is likely to write it afresh.
        self._recent: dict[int, tuple[Expression, Distribution]] = {}

    def __reduce__(self) -> tuple[type[Self], tuple[Graph, Evidence]]:
        return type(self), (self.graph, self.evidence)

    def given(self, /, *facts: Any, **data: Any) -> Self:
        """The posterior after more evidence. More data for a variable are further repeats."""
        evidence = with_more(self.evidence, self.graph, facts, data)
        find = partial(type(self), skipped=self._skipped)
        return with_most_point_masses(find, self.graph, evidence)

    def prior(self) -> Self:
        """The same model, with no evidence."""
        return type(self)(self.graph, Evidence({}), self._skipped)

    @property
    def names(self) -> list[str]:
        """The names of the unknowns, and of the named expressions that depend on them."""
        return list(unknown_names(self.graph, self.evidence, self.solution.plan))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.names

    def quantity(self, key: Key) -> Expression:
        """The expression for a name or an expression, with the data put in."""
        return self.solution.plan.expand(self._with_readings(self.graph.find(key)))

    def _with_readings(self, quantity: Expression) -> Expression:
        if quantity.children:
            require_aligned(self.graph, self.evidence, quantity)
        observed = quantity.variables.intersection(self.evidence.data)
        for variable in observed.difference(self.solution.plan.definitions):
            raise PlainBayesError(
                f"{variable} was observed, censored or with counts, so it has no one value. For a "
                f"new observation, ask post.predict(m.{variable})."
            )
        if self.evidence.readings:
            quantity = quantity.substitute({e: Constant(x) for e, x in self.evidence.readings})
        return with_rows_taken(quantity)

    @_quietly
    def __getitem__(self, key: Key) -> Distribution:
        """The distribution of an unknown or of any expression; for a vector, a joint batch."""
        written: Any = self.graph.find(key)
        if isinstance(key, str) or isinstance(written, Variable):
            if written not in self._marginals:
                self._marginals[written] = self._marginal(written, titled(key, written))
            return self._marginals[written]
        if written.shape:  # a signature leaves out its labels
            return self._marginal(written, written)
        if (signature := written.signature) not in self._recent:
            self._recent = dict([*self._recent.items()][-_MOST_RECENT:])
            # The expression is kept, as its signature holds the addresses of its parts.
            self._recent[signature] = written, self._marginal(written, written)
        return self._recent[signature][1]

    def _marginal(self, written: Any, title: Expression) -> Distribution:
        origin = self._origin_of(written)
        query = PosteriorQuery(self.solution)
        marginal = position_of_greatest(origin) or query.marginal(origin.expression, title)
        return _attached(marginal, origin, self.graph.priors.get(written))

    def _origin_of(self, written: Expression) -> Origin:
        expression = self._with_readings(written)
        quantity = self.solution.plan.expand(expression)
        if quantity.shape != written.shape:  # it has a member for each repeat of a parent
            return Origin(self._fit, quantity)
        return Origin(self._fit, expression, written.labels)

    @_quietly
    def prob(self, event: Key) -> Numbers:
        """The probability of an event, such as `m.a > m.b`; an array for a vector of events."""
        found = chance(PosteriorQuery(self.solution), self._event(event))
        bias = self._fit.prior_error + self.solution.plan.bias.of_chance(found)
        return estimate(found, found.error + bias)

    def _event(self, event: Key) -> Expression:
        quantity = self.quantity(event)
        is_flag = isinstance(quantity, Variable) and is_always_whole(quantity)
        if not (quantity.is_event or (is_flag and quantity.range == (0, 1))):
            raise PlainBayesError(f"prob takes an event, such as m.x > 0, and not `{quantity}`.")
        return quantity if quantity.is_event else quantity == 1

    @_quietly
    def predict(self, distribution: Key | Distribution | Group) -> Distribution:
        """The distribution of a new draw from `distribution`, or of a variable seen once more."""
        return prediction(self, PosteriorQuery(self.solution), distribution)

    @_quietly
    def joint(self, first: Key, second: Key) -> Joint:
        """The table of two quantities together, with `corr()` and `plot()`."""
        quantities = self.quantity(first), self.quantity(second)
        return Joint(
            PosteriorQuery(self.solution),
            *quantities,
            (str(first), str(second)),
            self._fit.bias.quantiles,
        )

    @property
    def log_evidence(self) -> float:
        """The log of the probability, or density, of all the evidence so far."""
        if (improper := self.graph.improper) and self.evidence:
            raise ImproperError(
                f"The evidence is not defined, since the prior of {listed(improper)} is improper. "
                "Give a proper prior, for example by bounding it."
            )
        return estimate(self.solution.log_total, self.solution.error + self._fit.bias.evidence)

    @cached_property
    def error(self) -> float:
        """The estimated largest error of the unknowns' means and standard deviations, in units of
        their standard deviations. It is 0 where every step was exact."""
        variables = [v for v in self.graph.priors if v not in self.evidence.data]
        errors = [self[variable].error for variable in variables]
        return float(max([self.solution.error, *errors]))

    @_quietly
    def mode(self) -> dict[str, Any]:
        """The values of the unknowns at which their joint density is highest."""
        points = joint_mode(self.graph, self.evidence, self.__getitem__)
        quantities = {name: self.graph.names[name] for name in self.names}
        return {name: as_result(q, np.asarray(points[q]))[()] for name, q in quantities.items()}

    def summary(self, *names: str, mass: float = 0.9) -> Table:
        """The mean, sd, median and central interval of each unknown, or of those named."""
        return self._table(names, mass, is_overview=False)

    @_quietly
    def _table(self, names: tuple[str, ...], mass: float, is_overview: bool) -> Table:
        named = [
            summary.Named(x, self.graph.find(x), self.quantity(x)) for x in names or self.names
        ]
        error = self.solution.error
        return summary.summary(named, self.__getitem__, error, as_mass(mass), is_overview)

    @_quietly
    def sample(self, size: Size, rng: Seed = None) -> dict[str, Array]:
        """Independent joint draws: an array for each name, with draws along the first axis."""
        quantities = [self.quantity(name) for name in self.names]
        return dict(zip(self.names, samples(self.solution, quantities, size, rng), strict=True))


def titled(key: Key, written: Expression) -> Expression:
    """What to call a quantity in steps and messages."""
    if isinstance(key, str) and not isinstance(written, Variable):
        options: Any = {"within": written.range, "labels": written.labels}
        return Variable(key, written.shape, is_discrete=has_separate_values(written), **options)
    return written


def prediction(
    post: Queries, query: PosteriorQuery, distribution: Key | Distribution | Group
) -> Distribution:
    """The predictive distribution. `query` keeps the steps to it."""
    shape, labels, name = None, None, "prediction"
    if isinstance(distribution, Group):
        shape, labels = (distribution.size,), distribution.labels
        distribution = distribution.distribution
    elif not isinstance(distribution, Distribution):
        variable: Any = post.graph.find(distribution)
        if variable not in post.graph.priors:
            marginal = query.marginal(post.quantity(variable), variable)
            return post._origin_of(variable).attached(marginal)
        name, distribution = f"new {variable}", post.graph.priors[variable]
        shape = variable.shape[: variable.ndim - len(distribution.event_shape)] or None
        labels = variable.labels
    for value in distribution.parameters:
        if isinstance(value, Expression):
            post.quantity(value)
    predicted = query.predict(distribution, name)
    if shape is not None:
        predicted = spread_to(predicted, shape + distribution.event_shape)
    if not parents(distribution) and not labels:
        return predicted
    origin = post._fit.new_draw(name, distribution, shape, labels)
    return _attached(predicted, origin, distribution)


def _as_prior(variable: Variable, prior: Distribution) -> Distribution:
    """A prior is a fresh draw, with no ties to the posterior that it may have come from."""
    if isinstance(prior, Vector):
        raise PlainBayesError(
            f"The prior of {variable} is a vector from a posterior, whose members depend on one "
            "another. Give that posterior the new data instead, with post.given(...); or, to take "
            "the members as independent, use the vector's .marginals."
        )
    return prior if prior.origin is None else prior.with_origin(None)


def _attached(found: Distribution, origin: Origin, family: Distribution | None) -> Distribution:
    """What was found, with its origin. One draw of a multivariate `family` keeps its density."""
    is_one_draw = family is not None and family.event_shape and found.shape == family.event_shape
    is_one_draw = is_one_draw and origin.expression.shape == found.shape
    return origin.attached(found, MultivariateVector if is_one_draw else Vector)
