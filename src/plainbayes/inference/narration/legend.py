"""Letters for the things that would clutter a formula."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from plainbayes.display.formulas import Formula, symbol, template
from plainbayes.distributions import Distribution
from plainbayes.distributions.symbolic import concrete
from plainbayes.expressions import Constant, Expression, Points, Variable, as_expression, in_order
from plainbayes.inference.narration.notation import equal
from plainbayes.numerics import Numbers

_LONGEST_IN_PLACE = 16
_FOR_LISTS = "cdefgh"


class Legend:
    """One step's letters, none of which is the name of an unknown or of data in `expressions`.

    A list of numbers gets a letter, and so does the choice of a mixture's component. `lines` says
    what those stand for.
    """

    def __init__(self, *expressions: Expression | Numbers) -> None:
        nodes = [node for each in expressions for node in as_expression(each).nodes()]
        self._taken = {getattr(node, "name", None) for node in nodes}
        self._known: dict[Expression, Formula] = {}
        self._meanings: list[tuple[Formula, Formula]] = []

    @property
    def lines(self) -> list[Formula]:
        return [equal(*pair) for pair in self._meanings]

    def letter(self, choices: str) -> Formula:
        """The first of these letters that is free, with primes if none is."""
        free = [name for name in choices if name not in self._taken] or [choices[0]]
        name = free[0]
        while name in self._taken:
            name += "′"
        self._taken.add(name)
        return symbol(name)

    def shorten(self, expression: Expression | Numbers, letter: Formula) -> None:
        """Write `letter` for the expression from now on, if it holds a list."""
        if isinstance(expression, Expression) and any(node.shape for node in expression.nodes()):
            self._known[expression] = letter

    def unknowns(self, variables: Iterable[Variable]) -> list[Formula]:
        return [self.formula(variable) for variable in in_order(variables)]

    def formula(self, value: Expression | Numbers, choices: str = _FOR_LISTS) -> Formula:
        """The formula of an expression, in which a component's parameter is one of `choices`."""
        expression = as_expression(value)
        if expression in self._known:
            return self._known[expression]
        index: Any = next(iter(expression.variables), None)
        if len(expression.variables) == 1 and _is_component(index) and not expression.shape:
            if index is expression:
                self._known[index] = self._define("ijkl", index.formula())
            else:
                column = Constant(Points({index: index.table})[expression])
                parts = self._define(choices, column.formula()), self.formula(index)
                self._known[expression] = template("{}[{}]", "{}_{{{}}}", *parts)
            return self._known[expression]
        for node in expression.nodes():
            is_list = isinstance(node, Constant) and node.shape and not node.name
            if is_list and node not in self._known and len(str(node)) > _LONGEST_IN_PLACE:
                self._known[node] = self._define(_FOR_LISTS, node.formula())
        return expression.formula(self._known)

    def distribution(self, distribution: Distribution, choices: str = _FOR_LISTS) -> Distribution:
        """A stand-in for the distribution, whose formulas use the letters."""

        def shown(value: Expression | Numbers, _: int) -> Expression:
            value = as_expression(value)
            is_number = isinstance(value, Constant) and not value.shape
            return value if is_number else _Written(self.formula(value, choices))

        return concrete(distribution.map_parameters(shown))

    def _define(self, choices: str, meaning: Formula) -> Formula:
        self._meanings.append((self.letter(choices), meaning))
        return self._meanings[-1][0]


def _is_component(variable: Variable) -> bool:
    """Whether this is the unknown that the engine adds to pick a component of a mixed prior."""
    return variable.name.startswith("component of ") and variable.table is not None


class _Written(Variable):
    def __init__(self, shown: Formula) -> None:
        super().__init__(shown.text)
        self.shown = shown

    def write(self, *parts: Formula) -> Formula:
        return self.shown
