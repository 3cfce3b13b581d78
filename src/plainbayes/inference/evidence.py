"""What can be learnt: data, which may be censored or counted, events, and likelihoods."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions import Distribution, Multinomial
from plainbayes.distributions.parametric.plated import Series
from plainbayes.distributions.symbolic import parents
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Apply, Expression, Operand, Variable, has_unknowns
from plainbayes.expressions.discreteness import has_separate_values
from plainbayes.expressions.functions import UserFunction, as_arguments
from plainbayes.expressions.labels import Label, as_labels, as_objects, boxed, lookup_key
from plainbayes.expressions.missing import as_array, is_masked, missing_in, unseen_in
from plainbayes.expressions.order import (
    Order,
    broadcast_orders,
    order_of,
    padded,
    paired,
    require_one_order,
)
from plainbayes.inference.alignment import (
    axes_in,
    axes_of_repeats,
    in_label_order,
    require_one_order_a_group,
)
from plainbayes.inference.graph import Graph
from plainbayes.numerics import Array


class Censored:
    """Values of which some are only bounds.

    Where `right` is true the value was more than the one given; where `left` is, at most that.

    Examples
    --------
    >>> import plainbayes as pb
    >>> m = pb.Model()
    >>> m.rate = pb.Gamma(1, rate=1)
    >>> m.life = pb.Exponential(rate=m.rate)
    >>> m.given(life=pb.Censored([2, 3, 4], right=[False, False, True]))["rate"]
    Gamma(3, rate=10)
    """

    order: Order = ()

    def __init__(
        self, values: ArrayLike, right: ArrayLike = False, left: ArrayLike = False
    ) -> None:
        self.order = require_one_order(values, right, left)
        values = _numbers(values, "The censored data")
        right, left = _mask(right, "right", values), _mask(left, "left", values)
        if np.any(right & left):
            raise PlainBayesError(
                "A value cannot be censored on both sides. Use Censored.between(lower, upper)."
            )
        self.lower, self.upper = np.where(left, -np.inf, values), np.where(right, np.inf, values)

    @classmethod
    def between(cls, lower: ArrayLike, upper: ArrayLike) -> Censored:
        """Values above `lower` and at most `upper`, or exact where those are equal."""
        order = require_one_order(lower, upper)
        lower, upper = _numbers(lower, "The lower bounds"), _numbers(upper, "The upper bounds")
        if lower.shape and upper.shape and lower.shape != upper.shape:
            raise PlainBayesError(f"There are {lower.size} lower bounds, but {upper.size} upper.")
        if np.any(lower > upper):
            raise PlainBayesError("A lower bound is above its upper bound. Check their order.")
        censored = cls(0)
        censored.order = order
        censored.lower, censored.upper = np.broadcast_arrays(lower, upper)
        return censored


class Repeated:
    """Values, censored or not, with the number of times that each was seen."""

    def __init__(
        self, values: ArrayLike | Censored | Mapping[Label, ArrayLike], counts: ArrayLike
    ) -> None:
        self.values, self.counts = values, _numbers(counts, "The counts")
        # The counts go with the first axes of the values, since the last may be those of a vector.
        self.rows = padded(order_of(counts), self.counts.ndim)
        paired([*order_of(values)[:1], *self.rows[:1]])
        if not np.all((self.counts >= 0) & (self.counts < np.inf)):
            raise PlainBayesError("The counts of Repeated must be finite, and not negative.")


class LogLikelihood:
    """Evidence whose log likelihood is `function(*variables)`.

    The function gets one array a variable, with the points along the first axis, and returns one
    log value a point.
    """

    def __init__(self, function: UserFunction, *variables: Operand) -> None:
        if not callable(function) or not any(has_unknowns(each) for each in variables):
            raise PlainBayesError(
                "LogLikelihood takes a function and then its unknowns: LogLikelihood(fn, m.a, m.b)."
            )
        self.expression = Apply.of(function, (), as_arguments(variables))


# Evidence other than data. An expression must be an event.
Fact = Expression | LogLikelihood


class Data(NamedTuple):
    """Rows that were above `lower` and at most `upper`, or exact where the two are equal.

    Each has the shape of the variable, after one more axis if the variable was seen repeatedly.
    """

    lower: Array
    upper: Array
    counts: Array | None
    is_repeated: bool
    order: Order
    # For a mixed choice: the log weight of a density, in rows that equal one of its point masses.
    beside_atoms: Array | float = -np.inf
    # The members of one vector that were None or masked. Any such row has a count of 0.
    unseen: Array = np.array(False)

    @property
    def is_exact(self) -> bool:
        return self.lower is self.upper

    def joined(self, later: Data, row_axes: int) -> Data:
        """These rows and then the later ones, as repeats."""
        parts = [each._as_repeats(row_axes) for each in (self, later)]
        lower, upper, counts = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        is_counted = self.counts is not None or later.counts is not None
        is_exact = self.is_exact and later.is_exact
        # The earlier repeats have been paired already.
        order = broadcast_orders([padded(later.order, lower.ndim), self.order[self.is_repeated :]])
        return Data(
            lower, lower if is_exact else upper, counts if is_counted else None, True, order
        )

    def _as_repeats(self, row_axes: int) -> list[Array]:
        rows = self.lower.shape[: row_axes + self.is_repeated]
        arrays = [self.lower, self.upper, np.ones(rows) if self.counts is None else self.counts]
        return arrays if self.is_repeated else [array[None] for array in arrays]


class Evidence(NamedTuple):
    """All that has been learnt so far."""

    data: dict[Variable, list[Data]]
    events: tuple[Expression, ...] = ()
    log_likelihoods: tuple[Expression, ...] = ()
    # Named continuous expressions, and the exact values that they were seen to have.
    readings: tuple[tuple[Expression, float], ...] = ()

    def __bool__(self) -> bool:
        return any(len(part) for part in self)


def with_more(
    evidence: Evidence, graph: Graph, facts: Iterable[Fact], named: dict[str, Any]
) -> Evidence:
    """The evidence, with the arguments of one more call of `given` added."""
    data, events = dict(evidence.data), list(evidence.events)
    log_likelihoods, readings = list(evidence.log_likelihoods), list(evidence.readings)
    for fact in facts:
        if isinstance(fact, LogLikelihood):
            log_likelihoods.append(graph.find(fact.expression))
        elif isinstance(fact, Expression) and fact.is_event:
            events.append(graph.find(fact))
        else:
            raise PlainBayesError(
                f"`{fact!r}` is not an event or a LogLikelihood. Give data by name, as in "
                "given(y=[1, 2]), and events as comparisons, as in given(m.a > m.b)."
            )
    for name, given in named.items():
        quantity = graph.find(name)
        if isinstance(quantity, Variable):
            prior, earlier = graph.priors[quantity], data.get(quantity, [])
            later = _read_data(quantity, prior, given)
            if earlier and prior.event_shape != (-1,):
                _check_pairing(quantity, graph, evidence.data)
                if prior.event_shape and (earlier[0].unseen.any() or later.unseen.any()):
                    raise PlainBayesError(
                        f"More data for {name} would be a second series, and one has gaps. To "
                        "fill gaps, give the model the whole series again."
                    )
                data[quantity] = [earlier[0].joined(later, quantity.ndim - len(prior.event_shape))]
            elif later.lower.size or prior.event_shape == (-1,):
                data[quantity] = [*earlier, later]
            continue
        require_one_order(quantity, given)
        value = given if isinstance(given, str) else _numbers(given, f"The value of {name}")
        if np.shape(value) != quantity.shape:
            raise PlainBayesError(
                f"{name} is an expression, with no chance of its own, so it takes one value of "
                f"shape {quantity.shape}, and not repeats."
            )
        if quantity.is_event and not quantity.shape:
            if value not in (0, 1):
                raise PlainBayesError(f"{name} is an event, so it is True or False, not {given!r}.")
            events.append(quantity if value else ~quantity)
        elif has_separate_values(quantity):
            events.append(quantity == value)
        else:
            rows = list(quantity) if quantity.shape else [quantity]
            readings += zip(rows, np.ravel(value).tolist(), strict=True)
    evidence = Evidence(data, tuple(events), tuple(log_likelihoods), tuple(readings))
    require_aligned(graph, evidence)
    return evidence


def require_aligned(graph: Graph, evidence: Evidence, *asked: Expression) -> None:
    """Refuse rows in two orders that meet only through the model, in a group or as repeats."""
    # A question with no rows cannot clash, and would pay for a walk over the whole model.
    if asked and not any(axes_in(asked)):
        return
    if not any(variable.shape for variable in graph.priors) and len(evidence.data) < 2:
        return
    orders = {variable: parts[-1].order for variable, parts in evidence.data.items()}
    axes = [axis for order in orders.values() for axis in order]
    if any(axis and axis.labels for axis in axes):
        axes += axes_of_repeats(graph.priors, orders)
    parameters = [value for prior in graph.priors.values() for value in prior.parameters]
    facts = [*evidence.events, *evidence.log_likelihoods]
    require_one_order_a_group(axes + axes_in([*graph.names.values(), *parameters, *facts, *asked]))


def _read_data(variable: Variable, prior: Distribution, given: Any) -> Data:
    """The user's data for a variable, checked for form but not yet against the model."""
    name, counts, event_shape = variable.name, None, prior.event_shape
    unseen = np.array(False)
    counted: Order = ()
    if isinstance(given, Repeated):
        given, counts, counted = given.values, given.counts, given.rows
    if counted and (members := order_of(given)):
        # Values cannot be sorted by label while their counts go by position.
        is_dict = isinstance(given, Mapping)
        broadcast_orders([variable.order, members + (None,) * len(event_shape) * is_dict])
    if isinstance(given, Censored):
        if variable.categories or event_shape:
            raise PlainBayesError(f"{name} is not a single number, so it cannot be censored.")
        lower, upper, order = given.lower, given.upper, given.order
    else:
        (given, order), what = in_label_order(variable, prior, given), f"The data for {name}"
        if variable.shape:
            given, unseen = _without_gaps(given, variable.categories)
        if variable.categories:
            lower = upper = _labels(given, what, variable.categories)
        else:
            lower = upper = _numbers(given, what)
            if unseen.any():
                lower = upper = np.where(unseen, np.nan, lower)
    shape = lower.shape[-1:] if event_shape == (-1,) else variable.shape
    is_repeated = lower.shape != shape
    if (is_repeated and lower.shape[1:] != shape) or lower.ndim < len(event_shape):
        wanted = f"shape {shape}, or rows of that shape" if shape else "one value or a flat list"
        raise PlainBayesError(
            f"The data for {name} have shape {lower.shape}, but {name} takes {wanted}."
        )
    if counts is not None:
        rows = lower.shape[: lower.ndim - len(event_shape)]
        if counts.shape not in ((), rows):
            raise PlainBayesError(f"{name} has values of shape {rows}, but {counts.size} counts.")
        counts = np.broadcast_to(counts, rows)
    is_one_vector = lower.ndim == variable.ndim == 1 and counts is None
    if unseen.any() and not event_shape:
        counts = np.where(unseen, 0.0, 1.0 if counts is None else counts)
    elif isinstance(prior, Multinomial):
        unseen = np.array(False)  # its own density sums over them
    elif unseen.any() and not (isinstance(prior, Series) and is_one_vector):
        raise PlainBayesError(
            f"Part of a value of {name} is missing, and its components depend on one another. "
            "Drop that row, or declare each component given the earlier ones."
        )
    counted += (None,) * len(event_shape)
    orders = [variable.order + (None,) * event_shape.count(-1), order, counted]
    order = padded(broadcast_orders(orders), lower.ndim)
    return Data(lower, upper, counts, is_repeated, order, unseen=unseen & is_one_vector)


def _without_gaps(given: Any, categories: tuple[Label, ...] | None) -> tuple[Any, Array]:
    """The data with a stand-in for each value that is None or masked, and where those are."""
    unseen = unseen_in(given) if None not in (categories or ()) else np.array(False)
    if not unseen.ndim or not unseen.any():
        return given, np.array(False)
    try:
        is_flat = categories and unseen.ndim == 1
        values = as_objects(given) if is_flat else as_array(given).astype(object)
    except ValueError:  # rows of unequal lengths, which are refused later
        return given, np.array(False)
    if values.shape != unseen.shape:
        return given, np.array(False)
    values[unseen] = boxed(categories[0] if categories else 0)
    return values, unseen


def _check_pairing(variable: Variable, graph: Graph, known: dict[Variable, list[Data]]) -> None:
    """Values of a child that shared one value of the variable would come to pair with several."""

    def was_repeated(each: Variable) -> bool:
        return any(data.is_repeated and len(data.lower) > 1 for data in known.get(each, ()))

    if was_repeated(variable):
        return
    descendants = {variable}
    for other, prior in graph.priors.items():
        if not parents(prior).isdisjoint(descendants):
            descendants.add(other)
            has_members = other in known and other.ndim - len(prior.event_shape) > variable.ndim
            if has_members or was_repeated(other):
                raise PlainBayesError(
                    f"The values of {other} so far share one {variable}, so a second {variable} "
                    f"cannot be added. Give them all again, with one {variable} for each {other}."
                )


def _labels(given: ArrayLike | Label, what: str, categories: tuple[Label, ...]) -> Array:
    """The data as the categories spell them, which matters for dates."""
    if isinstance(given, tuple | range) and given not in categories:
        given = list(given)
    labels, spellings = as_labels(given), map(lookup_key, categories)
    _require_present(missing_in(labels), what)
    known = dict(zip(spellings, categories, strict=True))
    return as_objects([known.get(lookup_key(x), x) for x in labels.flat]).reshape(labels.shape)


def _numbers(given: ArrayLike, what: str) -> Array:
    if has_unknowns(given) if not isinstance(given, list) else has_unknowns(given[:1]):
        raise PlainBayesError(f"{what} must be known. To equate unknowns, write given(m.a == m.b).")
    if is_masked(given):
        raise PlainBayesError(f"{what} have masked, missing values. Drop those rows, or fill them.")
    try:
        raw = np.asarray(given)
        if raw.dtype.kind not in "biufO":
            raise ValueError
        values = raw.astype(float)
    except (TypeError, ValueError):
        raise PlainBayesError(
            f"{what} must be numbers, in rows of one length, with no text and nothing missing."
        ) from None
    _require_present(np.isnan(values), what)
    return values


def _require_present(is_missing: Array, what: str) -> None:
    if is_missing.any():
        first = np.flatnonzero(is_missing)[0]
        place = f" (the first at position {first})" if is_missing.ndim else ""
        raise PlainBayesError(
            f"{what} have {is_missing.sum()} missing or NaN{place}. Drop those rows, or fill them."
        )


def _mask(given: ArrayLike, name: str, values: Array) -> Array:
    mask = _numbers(given, f"The marks in {name}=")
    if mask.shape not in ((), values.shape) or not np.all((mask == 0) | (mask == 1)):
        raise PlainBayesError(f"{name}= needs one True or False for each of {values.size} values.")
    return mask == 1
