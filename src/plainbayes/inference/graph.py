"""A model's unknowns and their distributions. A posterior keeps a copy that never changes."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plainbayes.display.formulas import as_formula
from plainbayes.distributions import Distribution
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.parametric.plated import Plated
from plainbayes.distributions.symbolic import Group, concrete, order_of_values, parents, symbolic
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, Operand, Variable, as_expression, in_order
from plainbayes.expressions.labels import Label
from plainbayes.expressions.missing_rows import AS_FALSE, require_present
from plainbayes.expressions.order import broadcast_orders
from plainbayes.numerics import Array


class Graph(NamedTuple):
    """`priors` has every variable, parents first; `names` also has the named expressions."""

    priors: dict[Variable, Distribution]
    names: dict[str, Expression]
    tol: float | None

    @property
    def improper(self) -> list[Variable]:
        return [variable for variable, prior in self.priors.items() if not prior.is_proper]

    def copy(self) -> Graph:
        return Graph(dict(self.priors), dict(self.names), self.tol)

    def declare(self, name: str, prior: Distribution | Group | Operand) -> Variable:
        """Add an unknown that has this distribution, or a group of them."""
        shape, labels, group = None, None, None
        if isinstance(prior, Group):
            shape, labels, group, prior = (prior.size,), prior.labels, prior, prior.distribution
        if not isinstance(prior, Distribution):
            hint = "Data go in given(), and a known number needs no name."
            hint = "Wrap it in pb.from_scipy." if hasattr(prior, "cdf") else hint
            raise PlainBayesError(
                f"{name} must be a distribution or an expression, "
                f"and not {type(prior).__name__}. {hint}"
            )
        order, prior = group.order if group else order_of_values(prior), symbolic(prior)
        for parent in parents(prior):
            self.owned(parent)
        for value in prior.parameters:
            require_present(value, AS_FALSE)
        if shape is None and prior.shape:
            alike = (value for value in prior.parameters if value.shape == prior.shape)
            labels = next((value.labels for value in alike if value.labels), None)
        variable = variable_for(name, prior, shape, labels)
        if variable.shape:
            own = order[: len(order) - prior.event_shape.count(-1)]
            variable.order = broadcast_orders([own, variable.order])
        self.priors[variable] = prior
        return variable

    def find(self, key: str | Operand) -> Expression:
        """The expression for a name, checked to be of this model."""
        if isinstance(key, str) and key not in self.names:
            raise PlainBayesError(no_such_name(key, self.names))
        expression = self.names[key] if isinstance(key, str) else self.owned(as_expression(key))
        require_present(expression, AS_FALSE)
        return expression

    def owned(self, expression: Expression) -> Expression:
        for variable in in_order(expression.variables.difference(self.priors)):
            raise PlainBayesError(
                f"{variable.name} belongs to another model, or was declared after this posterior "
                "was found. Use this model's variables, and call given() again after adding one."
            )
        return expression


def no_such_name(name: str, names: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(names), 1)
    hint = f"Did you mean {close[0]}?" if close else f"Its names are {as_formula(list(names))}."
    return f"The model has no {name}. {hint}"


def variable_for(
    name: str,
    distribution: Distribution,
    shape: tuple[int, ...] | None = None,
    labels: tuple[Label, ...] | None = None,
) -> Variable:
    """A new unknown that can take the values of the distribution."""
    if isinstance(distribution, Plated) and not shape:
        labels = distribution.member_labels
    event_shape = tuple(size for size in distribution.event_shape if size >= 0)
    shape = (distribution.shape if shape is None else shape) + event_shape
    within = (-np.inf, np.inf)
    if not distribution.labels:
        lower, upper = concrete(distribution).support()
        within = _end(lower, 0), _end(upper, 1)
    table = table_of(distribution) if distribution.is_discrete else None
    if table is None and distribution.is_discrete and not distribution.is_integer_valued:
        raise PlainBayesError(
            f"{name} has endless values that are not whole numbers. Declare the count itself, and "
            "name the rest as an expression, as in m.x = m.count / 2; or use pb.choose."
        )
    is_discrete = distribution.is_discrete
    return Variable(name, shape, is_discrete=is_discrete, labels=labels, table=table, within=within)


def _end(edge: Operand, side: int) -> float:
    return float(edge) if isinstance(edge, int | float) else as_expression(edge).range[side]


def table_of(distribution: Distribution) -> Array | None:
    """A discrete distribution's values, unless they are simply the whole numbers in its support."""
    if distribution.labels:
        return np.fromiter(distribution.labels, object, len(distribution.labels))
    if isinstance(distribution, Family):
        return None
    if hasattr(distribution, "values"):
        return np.asarray(distribution.values, dtype=float)
    parts = getattr(distribution, "options", None) or getattr(distribution, "components", None)
    if not isinstance(parts, list | tuple):
        return None
    tables = [table_of(part) for part in parts]
    known = [table for table in tables if table is not None]
    return np.unique(np.concatenate(known)) if len(known) == len(tables) else None
