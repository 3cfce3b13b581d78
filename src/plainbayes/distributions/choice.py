"""One of several values or distributions, as an unknown decides."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np

from plainbayes.display.formulas import Formula, as_formula, call, template
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import (
    Expression,
    Variable,
    as_expression,
    has_unknowns,
    where,
)
from plainbayes.expressions.core import as_one_value
from plainbayes.numerics import Array

_MOST_CHECKED = 10_000


def choose(selector: Expression, options: Mapping[Any, Any]) -> Any:
    """The option whose key the unknown `selector` equals: an expression or a distribution.

    Examples
    --------
    >>> import plainbayes as pb
    >>> m = pb.Model()
    >>> m.bowl = pb.Pmf(["first", "second"])
    >>> m.vanilla = pb.Bernoulli(pb.choose(m.bowl, {"first": 0.75, "second": 0.5}))
    >>> round(m.given(vanilla=1)["bowl"]["first"], 6)
    0.6
    """
    if not isinstance(selector, Expression) or not isinstance(options, Mapping) or not options:
        raise PlainBayesError("choose takes an unknown and a dict, as in choose(m.kind, {'a': 1}).")
    _check_covered(selector, options)
    cases = [selector == as_one_value(key) for key in options]
    if any(isinstance(option, Distribution) for option in options.values()):
        if any(map(has_unknowns, options.values())):
            return MixedChoice(selector, options)
        kinds = [x if isinstance(x, Distribution) else Pmf([x]) for x in options.values()]
        is_one_kind = len({kind.is_discrete for kind in kinds}) == 1
        return Choice(cases, kinds) if is_one_kind else MixedChoice(selector, options)
    *others, (_, result) = pairs = list(zip(cases, options.values(), strict=True))
    if not isinstance(selector, Variable) and not selector.is_event:
        others, result = pairs, np.nan
    for case, option in reversed(others):
        result = where(case, option, result)
    return as_expression(result)


class MixedChoice:
    """Options that make no one distribution, such as a point and a density.

    It is an expression, once a model has given each distribution an unknown of its own.
    """

    def __init__(self, selector: Expression, options: Mapping[Any, Any]) -> None:
        self.selector, self.options = selector, options

    def as_expression(self, declare: Callable[[Any, Any], Expression]) -> Expression:
        """`declare(key, prior)` gives the unknown for an option."""

        def drawn(key: Any, prior: Distribution) -> Expression:
            members = self.selector.labels or sum(self.selector.shape)
            return declare(key, prior.each(members) if members else prior)

        options = self.options.items()
        named = {key: drawn(key, x) if isinstance(x, Distribution) else x for key, x in options}
        return choose(self.selector, named)

    def __repr__(self) -> str:
        return "an unnamed choice"


class Choice(Distribution):
    """The option whose case holds."""

    def __init__(self, cases: Sequence[Any], options: Sequence[Distribution]) -> None:
        self.cases, self.options = cases, options
        self.is_discrete, self.event_shape = options[0].is_discrete, options[0].event_shape
        self.is_proper = all(option.is_proper for option in options)
        if any(option.labels for option in options):
            values = (getattr(option, "values", ()) for option in options)
            self.labels = tuple(dict.fromkeys(value for each in values for value in each))

    def map_parameters(self, fn: Callable[[Any, int], Any]) -> Self:
        cases = [fn(case, 0) for case in self.cases]
        return type(self)(cases, [option.map_parameters(fn) for option in self.options])

    def _chosen(self, answer: Callable[[Distribution], Any], otherwise: Any = np.nan) -> Any:
        for case, option in zip(self.cases, self.options, strict=True):
            otherwise = np.where(case, answer(option), otherwise)
        return otherwise

    def valid(self) -> Any:
        return self._chosen(lambda option: option.valid(), False)

    def log_density(self, x: Any) -> Any:
        return self._chosen(lambda option: option.log_density(x), -np.inf)

    def support(self) -> tuple[Any, Any]:
        if self.labels:
            return -np.inf, np.inf
        lowers, uppers = zip(*[option.support() for option in self.options], strict=True)
        return reduce(np.minimum, lowers), reduce(np.maximum, uppers)

    def kinks(self) -> tuple[Any, ...]:
        return tuple(x for option in self.options for x in (*option.kinks(), *option.support()))

    @property
    def finite_moments(self) -> Any:
        return reduce(np.minimum, [option.finite_moments for option in self.options])

    def formula(self) -> Formula:
        pairs = zip(self.options, self.cases, strict=True)
        return call("choose", *[template("{} if {}", None, *pair) for pair in pairs])

    def _cdf(self, x: Array) -> Any:
        return self._chosen(lambda option: option._cdf(x))

    def _sf(self, x: Array) -> Any:
        return self._chosen(lambda option: option._sf(x))

    def _mean(self) -> Any:
        return self._chosen(lambda option: option._mean())

    def _var(self) -> Any:
        return self._chosen(lambda option: option._var())

    def _sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Any:
        draws = np.zeros(shape + self.event_shape, object if self.labels else float)
        for case, option in zip(self.cases, self.options, strict=True):
            chosen = np.broadcast_to(case, shape).astype(bool)

            def pick(value: Any, ndim: int, chosen: Array = chosen) -> Array:
                event = np.shape(value)[np.ndim(value) - ndim :]
                return np.broadcast_to(value, shape + event)[chosen]

            draws[chosen] = option.map_parameters(pick)._sample((int(chosen.sum()),), rng)
        return draws


def _check_covered(selector: Expression, options: Mapping[Any, Any]) -> None:
    if selector.is_event:
        possible: Any = [False, True]
    elif not isinstance(selector, Variable):
        return
    elif selector.table is not None:
        possible = selector.table.tolist()
    elif selector.is_discrete and selector.range[1] - selector.range[0] < _MOST_CHECKED:
        possible = range(int(selector.range[0]), int(selector.range[1]) + 1)
    else:
        raise PlainBayesError(f"{selector} has too many values to choose by. Use pb.where.")
    numbers = np.array([key for key in options if isinstance(key, int | float)], dtype=float)
    for value in possible:
        is_near = isinstance(value, float) and np.isclose(numbers, value, 1e-12, 0).any()
        if value not in options and not is_near:
            raise PlainBayesError(
                f"{selector} can be {as_formula(value)}, but choose has no option for that. "
                "Give one for every value."
            )
