"""One of several values or distributions, as an unknown decides."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import reduce
from itertools import product
from math import isclose
from operator import and_, getitem
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.display.formulas import Formula, as_formula, call, template
from plainbayes.distributions.base import Distribution
from plainbayes.distributions.parameterised import Interval, Parameter, ParameterMap, Places
from plainbayes.distributions.parametric.constraints import real
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import Group, order_of_values
from plainbayes.distributions.tables.pmf import Pmf
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import (
    Expression,
    Index,
    Variable,
    as_expression,
    has_unknowns,
    where,
)
from plainbayes.expressions.base import as_one_value
from plainbayes.expressions.calls import is_constant
from plainbayes.expressions.discreteness import is_always_whole
from plainbayes.expressions.layout import compare_loosely
from plainbayes.expressions.order import broadcast_orders
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.special import Mask

_MOST_CHECKED = 10_000


def choose(
    selector: Expression | tuple[Expression, ...] | list[Expression], options: Mapping[Any, Any]
) -> Any:
    """The option whose key the unknown `selector` equals: an expression or a distribution.

    With a tuple of unknowns, each key is a tuple of their values, as in a probability table.

    Examples
    --------
    >>> import plainbayes as pb
    >>> m = pb.Model()
    >>> m.bowl = pb.Pmf(["first", "second"])
    >>> m.vanilla = pb.Bernoulli(pb.choose(m.bowl, {"first": 0.75, "second": 0.5}))
    >>> round(m.given(vanilla=1)["bowl"]["first"], 6)
    0.6
    """
    is_table = isinstance(selector, tuple | list)
    selectors: list[Expression] = (
        list(selector) if isinstance(selector, tuple | list) else [selector]
    )
    are_unknowns = selectors and all(isinstance(each, Expression) for each in selectors)
    if not are_unknowns or not isinstance(options, Mapping) or not options:
        raise PlainBayesError(
            "choose takes an unknown and a dict, as in choose(m.kind, {'a': 1}); or several "
            "unknowns, as in choose((m.a, m.b), {(0, 1): 0.9})."
        )
    keys = list(options) if is_table else [(key,) for key in options]
    for key in keys:
        if not isinstance(key, tuple) or len(key) != len(selectors):
            raise PlainBayesError(
                f"choose has {len(selectors)} unknowns, so each key must be a tuple of "
                f"{len(selectors)} values, and not {key!r}."
            )
    if any(isinstance(option, Group) for option in options.values()):
        raise PlainBayesError("An option cannot be a group. Put .each() after the choice itself.")
    is_covered = _is_covered(selectors, keys)
    # The cases share their tests, so that a large table is quick to evaluate.
    tests = [
        {value: each == as_one_value(value) for value in dict.fromkeys(values)}
        for each, values in zip(selectors, zip(*keys, strict=True), strict=True)
    ]
    cases = [reduce(and_, map(getitem, tests, key)) for key in keys]
    if any(isinstance(option, Distribution) for option in options.values()):
        return Choice.of(cases, [_as_distribution(option) for option in options.values()])
    return by_case(cases, list(options.values()), is_covered)


def by_case(
    cases: Sequence[Expression], values: Sequence[Expression | ArrayLike], is_covered: bool
) -> Expression:
    """The value whose case holds. Where none does, it is NaN, which has no mass."""
    pairs = list(zip(cases, values, strict=True))
    result = pairs.pop()[1] if is_covered else np.nan
    for case, value in reversed(pairs):
        result = where(case, value, result)
    return as_expression(result)


class Point(Family):
    """The option of being exactly this value."""

    value: Parameter = real()
    is_discrete, is_integer_valued = True, False

    def support(self) -> Interval:
        return self.value, self.value

    def log_density(self, x: Array) -> Array:
        is_equal = compare_loosely(np.equal, np.asarray(x), np.asarray(self.value))
        return np.where(is_equal, 0.0, -np.inf)

    def formula(self) -> Formula:
        return as_formula(self.value)

    def raw_mean(self) -> Numbers:
        return self.value

    def raw_tail(self, x: Array, upper: bool) -> Array:
        return 0 * self.value

    def raw_var(self) -> Numbers:
        return 0 * self.value

    def raw_quantile(self, q: Array) -> Array:
        return self.value + 0 * q

    raw_logpmf = log_density


class Choice(Distribution):
    """The option whose case holds.

    If the options are not all densities, all tables or all whole numbers, it `is_mixed`.
    """

    def __init__(self, cases: Sequence[Any], options: Sequence[Distribution]) -> None:
        self.cases, self.options, self.event_shape = cases, options, options[0].event_shape
        self.is_proper = all(option.is_proper for option in options)
        are_tables = all(isinstance(option, Pmf) for option in options)
        self.is_discrete = are_tables or self.is_integer_valued
        self.is_mixed = not self.is_discrete and any(option.is_discrete for option in options)
        self.has_atoms = self.is_mixed or any(option.has_atoms for option in options)
        if any(option.labels for option in options):
            if not are_tables:
                raise PlainBayesError("choose cannot mix labels with numbers that have no table.")
            values = (getattr(option, "values", ()) for option in options)
            self.labels = tuple(dict.fromkeys(value for each in values for value in each))

    @classmethod
    def of(cls, cases: Sequence[Expression], options: Sequence[Distribution]) -> Choice:
        """The choice, with any choices among its options opened out."""
        pairs: list[tuple[Expression, Distribution]] = []
        for case, option in zip(cases, options, strict=True):
            if isinstance(option, Choice):
                pairs += zip([case & inner for inner in option.cases], option.options, strict=True)
            else:
                pairs.append((case, option))
        choice = cls([case for case, _ in pairs], [option for _, option in pairs])
        choice.order = broadcast_orders(map(order_of_values, [choice, *options])) or None
        return choice

    @property
    def is_integer_valued(self) -> bool:
        return all(option.is_integer_valued for option in self.options)

    def map_parameters(self, fn: ParameterMap) -> Self:
        cases = [fn(case, 0) for case in self.cases]
        return type(self)(cases, [option.map_parameters(fn) for option in self.options])

    def _chosen(
        self,
        answer: Callable[[Distribution], ArrayLike],
        otherwise: float = np.nan,
        event_ndim: int = 0,
    ) -> Array:
        chosen = np.asarray(otherwise)
        for case, option in zip(self.cases, self.options, strict=True):
            case = np.reshape(case, np.shape(case) + (1,) * event_ndim) if event_ndim else case
            chosen = np.where(case, answer(option), chosen)
        return chosen

    def valid(self) -> Mask:
        return self._chosen(lambda option: option.valid(), False)

    def log_density(self, x: Array) -> Array:
        def continuous_part(option: Distribution) -> Numbers:
            return -np.inf if self.is_mixed and option.is_discrete else option.log_density(x)

        return self._chosen(continuous_part, -np.inf)

    def raw_logpmf(self, x: Array) -> Array:
        return self._chosen(lambda option: option.raw_logpmf(x), -np.inf)

    def landmarks(self) -> Array:
        return np.concatenate([option.landmarks() for option in self.options])

    def support(self) -> Interval:
        if self.labels:
            return -np.inf, np.inf
        lowers, uppers = zip(*[option.support() for option in self.options], strict=True)
        return reduce(np.minimum, lowers), reduce(np.maximum, uppers)

    def kinks(self) -> Places:
        return tuple(x for option in self.options for x in (*option.kinks(), *option.support()))

    @property
    def finite_moments(self) -> Numbers:
        return reduce(np.minimum, [option.finite_moments for option in self.options])

    def formula(self) -> Formula:
        pairs = zip(self.options, self.cases, strict=True)
        return call("choose", *[template("{} if {}", None, *pair) for pair in pairs])

    def raw_cdf(self, x: Array) -> Array:
        return self._chosen(lambda option: option.raw_cdf(x))

    def raw_sf(self, x: Array) -> Array:
        return self._chosen(lambda option: option.raw_sf(x))

    def raw_mean(self) -> Numbers:
        return self._chosen(lambda option: option.raw_mean(), event_ndim=len(self.event_shape))

    def raw_var(self) -> Numbers:
        return self._chosen(lambda option: option.raw_var(), event_ndim=len(self.event_shape))

    def raw_sample(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        draws = np.zeros(shape + self.event_shape, object if self.labels else float)
        for case, option in zip(self.cases, self.options, strict=True):
            chosen = np.broadcast_to(case, shape).astype(bool)
            draws[chosen] = option.members_where(chosen).raw_sample((int(chosen.sum()),), rng)
        return draws


def decided(distribution: Distribution) -> Distribution:
    """The option itself, if it is a choice whose case is known."""
    if type(distribution) is Choice:
        for case, option in zip(distribution.cases, distribution.options, strict=True):
            if is_constant(as_expression(case), True):
                return option
    return distribution


class ObservedChoice(Choice):
    """A mixed choice as a likelihood, in which each row's density counts by `log_weight`.

    That is −inf where the row came from a discrete option, and else 0.
    """

    log_weight: Any

    def map_parameters(self, fn: ParameterMap) -> Self:
        other = super().map_parameters(fn)
        other.log_weight = fn(self.log_weight, 0)
        return other

    def require_density(self) -> None:
        for option in self.options:
            option.require_density()

    def log_density(self, x: Array) -> Array:
        mass = self._chosen(lambda one: one.raw_logpmf(x) if one.is_discrete else -np.inf, -np.inf)
        density = np.where(self.log_weight > -np.inf, super().log_density(x), -np.inf)
        return np.maximum(mass, density + self.log_weight)


def _as_distribution(option: Any) -> Distribution:
    if isinstance(option, Distribution):
        return option
    is_array = isinstance(option, list) or (hasattr(option, "shape") and option.shape)
    return Point(option) if has_unknowns(option) or is_array else Pmf([option])


def _is_covered(selectors: list[Expression], keys: list[tuple[Hashable, ...]]) -> bool:
    """Whether every value has an option. It raises if one that is known to be possible has none."""
    columns = list(map(_as_keyed, selectors, zip(*keys, strict=True)))
    if any(column is None for column in columns):
        return False
    known = set(keys)
    missing = next((key for key in product(*filter(None, columns)) if key not in known), None)
    if missing is None:
        return True
    # The range of a sum, or of a whole group, may hold values that a selector never takes.
    if any(_is_loosely_bounded(each) for each in selectors):
        return False
    names, values = (", ".join(as_formula(x).text for x in row) for row in (selectors, missing))
    what = f"({names}) can be ({values})" if selectors[1:] else f"{names} can be {values}"
    raise PlainBayesError(f"{what}, but choose has no option for that. Give one for every value.")


def _source(selector: Expression) -> Expression:
    return selector.children[0] if isinstance(selector, Index) else selector


def _is_loosely_bounded(selector: Expression) -> bool:
    source = _source(selector)
    is_listed = source.is_event or (isinstance(source, Variable) and source.table is not None)
    return bool(selector.children) and not is_listed


def _as_keyed(selector: Expression, keys: Sequence[Hashable]) -> Sequence[Hashable] | None:
    """The selector's values, if they are known; any that is a key but for rounding, as that key."""
    source = _source(selector)
    lower, upper = source.range
    if source.is_event:
        return [False, True]
    if isinstance(source, Variable) and source.table is not None:
        numbers = [key for key in keys if isinstance(key, int | float)]

        def nearest(value: Hashable) -> Hashable:
            if not isinstance(value, float):
                return value
            return next((key for key in numbers if isclose(key, value, rel_tol=1e-12)), value)

        return [nearest(value) for value in source.table.tolist()]
    if is_always_whole(source) and upper - lower < _MOST_CHECKED:
        return range(int(lower), int(upper) + 1)
    if isinstance(source, Variable):
        raise PlainBayesError(f"{selector} has too many values to choose by. Use pb.where.")
    return None
