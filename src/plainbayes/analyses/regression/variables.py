"""The variables of a formula: columns, arithmetic on them, and calls of a few listed functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from formulae import expr, transforms

from plainbayes.analyses.regression.traced import OPERATORS, Traced, call, traced
from plainbayes.data.columns import Columns, Reading
from plainbayes.data.groups import natural_order
from plainbayes.data.request import as_text
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array

# A node of the tree that `formulae` parses.
Node: TypeAlias = (
    "expr.Assign | expr.Binary | expr.Call | expr.Grouping | expr.Literal | expr.QuotedName"
    " | expr.Unary | expr.Variable"
)

_PLAIN = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
# Each of these learns from the data that it first sees. It has these options, in order.
_LEARNED: dict[str, tuple[type, dict[str, int]]] = {
    "center": (transforms.Center, {}),
    "scale": (transforms.Scale, {}),
    "standardize": (transforms.Scale, {}),
    "poly": (transforms.Polynomial, {"degree": 2}),
    "bs": (transforms.BSpline, {"df": 5, "degree": 3}),
    "ns": (transforms.NaturalCubicSpline, {"df": 4}),
    "cr": (transforms.NaturalCubicSpline, {"df": 4}),
}
_FACTORS = ("C", "factor")
_MOST_BASIS_COLUMNS = 100
FUNCTIONS = (*_PLAIN, "I", *_LEARNED, *_FACTORS, "offset")


class Variable:
    """A column or a function of columns, which has numbers, rows of numbers, or labels.

    Attributes
    ----------
    name
        As it was written, without any `C()` around it.
    columns
        Those that it is made from, each with how to read it.
    first
        The levels that `C()` puts first.
    is_smooth
        False if it jumps as a column's number changes.
    """

    def __init__(self, node: Node, reading: Reading = "either") -> None:
        self.first: list[str] = []
        if callee_of(node) in _FACTORS and node.args:
            self.first = [as_text(_constant(arg, node)) for arg in node.args[1:]]
            node, reading = node.args[0], "labels"
            node = expr.Grouping(node) if isinstance(node, expr.Binary) else node
        self.name, self.columns = column_of(node) or text_of(node), dict[str, Reading]()
        self._may_be_basis = reading == "either"
        self.is_factor = reading == "labels"
        self.is_smooth = not self.is_factor
        self._node, self._evaluate = node, self._compiled(node, reading)
        if not self.columns and reading != "numbers":
            raise PlainBayesError(f"{self.name} in the formula names no column.")

    def as_factor(self) -> Variable:
        """The same, with its values taken as labels."""
        factor = Variable(self._node, "labels")
        factor.first = self.first
        return factor

    def traced(self, data: Columns) -> Traced:
        """Its value in each row."""
        with np.errstate(all="ignore"):
            found = self._evaluate(data)
        values = np.asarray(found.value)
        if values.dtype.kind == "U" or values.ndim == 0:
            return found
        if values.ndim > 1 and not self._may_be_basis:
            raise PlainBayesError(
                f"{self.name} has several columns, so it can only be a predictor."
            )
        is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        self.require(is_finite, data, "a finite number")
        return _as_labels(found) if self.is_factor else _as_number(found)

    def values(self, data: Columns) -> Array:
        found = np.asarray(self.traced(data).value)
        return found if found.ndim else np.full(len(data.rows), found)

    def levels(self, data: Columns) -> list[str]:
        """The labels that occur, in order: as asked, as the column has them, or sorted."""
        seen = np.unique(self.values(data)).tolist()
        for level in set(self.first) - set(seen):
            raise PlainBayesError(
                f"{self.name!r} has no row with the level {level!r}. It has {listing(seen)}."
            )
        seen.sort(key=float if are_numbers(seen) else natural_order)
        known = set(seen)
        ordered = dict.fromkeys([*self.first, *data.order_of(self.name).categories, *seen])
        return [level for level in ordered if level in known]

    def require(self, holds: Array, data: Columns, meaning: str, advice: str = "") -> None:
        """Raise, and name a row, unless the condition `holds` in all."""
        if len(failed := np.flatnonzero(~holds)):
            i, others = failed[0], len(failed) - 1
            cells = ", ".join(f"{x} = {as_text(data.values[x][i].item())}" for x in self.columns)
            more = f", nor in {others:,} more" if others else ""
            raise PlainBayesError(
                f"{self.name} must be {meaning}, but is not in row {data.rows[i] + 1:,} of the "
                f"data ({cells}){more}. {advice or 'Correct the data, or change the formula.'}"
            )

    def _compiled(self, node: Node, reading: Reading = "numbers") -> Callable[[Columns], Traced]:
        if name := column_of(node):
            add_reading(self.columns, name, reading)
            return lambda data: Traced(data.values[name], f"data[{name!r}]")
        if isinstance(node, expr.Grouping):
            return self._compiled(node.expression, reading)
        if isinstance(node, expr.Literal) and isinstance(node.value, int | float):
            return lambda _: traced(np.float64(node.value))
        if isinstance(node, expr.Variable) and node.level is None:
            return lambda _: Traced(np.pi, "np.pi")
        if isinstance(node, expr.Unary):
            inner = self._compiled(node.right)
            return inner if node.operator.lexeme == "+" else lambda x: call(np.negative, inner(x))
        if isinstance(node, expr.Binary) and node.operator.lexeme in OPERATORS:
            return self._operation(node.left, node.operator.lexeme, node.right)
        if isinstance(node, expr.Call):
            return self._call(node)
        raise PlainBayesError(f"{text_of(node)} is out of place in the formula.")

    def _operation(self, left: Node, sign: str, right: Node) -> Callable[[Columns], Traced]:
        if sign == "**" and isinstance(left, expr.Unary):  # The parser reads -x**2 as (-x)**2.
            power = self._operation(left.right, sign, right)
            return power if left.operator.lexeme == "+" else lambda x: call(np.negative, power(x))
        self.is_smooth &= OPERATORS[sign][1] > 0
        if sign in ("==", "!=") and isinstance(label := getattr(right, "value", None), str):
            labels = self._compiled(left, "labels")
            return lambda data: _as_labels(labels(data)).combined(sign, label)
        first, second = self._compiled(left), self._compiled(right)
        return lambda data: _as_number(first(data)).combined(sign, _as_number(second(data)))

    def _call(self, node: expr.Call) -> Callable[[Columns], Traced]:
        name = callee_of(node)
        if name not in (*_PLAIN, "I", *_LEARNED):
            problem = "is out of place" if name in FUNCTIONS else "is not a function for formulas"
            raise PlainBayesError(
                f"{text_of(node.callee)}() {problem}. They are {', '.join(FUNCTIONS)}; and for "
                "the outcome, p and censored. Work out anything else as a column first."
            )
        kind, defaults = _LEARNED.get(name, (None, {}))
        options = _options(node, defaults)
        inner = self._compiled(node.args[0])
        if kind is None:
            return inner if name == "I" else lambda data: call(getattr(np, name), inner(data))
        transform = Traced(kind(), f"transforms.{kind.__name__}()")

        def evaluate(data: Columns) -> Traced:
            try:
                return call(transform, inner(data), **options)
            except ValueError as error:
                raise PlainBayesError(f"{text_of(node)} cannot be worked out: {error}.") from None

        return evaluate


def _as_number(found: Traced) -> Traced:
    """NumPy would add two conditions as `or` does."""
    return found * 1.0 if np.asarray(found.value).dtype == bool else found


def _as_labels(found: Traced) -> Traced:
    if found.value.dtype.kind == "U":
        return found
    if found.value.dtype == bool:
        return found.method("astype", Traced(str, "str"))
    return call(Traced(np.char.mod, "np.char.mod"), "%.15g", found)


def _options(node: expr.Call, defaults: dict[str, int]) -> dict[str, int]:
    """What follows a function's first argument: small whole numbers, by name or in order."""
    options, places = dict(defaults), iter(defaults)
    for arg in node.args[1:] if node.args else [None]:
        name = text_of(arg.name) if isinstance(arg, expr.Assign) else next(places, None)
        value = arg and name in defaults and _constant(arg, node)
        if type(value) is not int or not 1 <= value <= _MOST_BASIS_COLUMNS:
            usage = "".join(f", {option}={default}" for option, default in defaults.items())
            limit = f", with whole numbers up to {_MOST_BASIS_COLUMNS}" if defaults else ""
            raise PlainBayesError(f"Write {text_of(node)} as {callee_of(node)}(x{usage}){limit}.")
        options[str(name)] = value
    return options


def _constant(arg: Node, within: Node) -> str | float:
    arg = arg.value if isinstance(arg, expr.Assign) else arg
    if not isinstance(arg, expr.Literal):
        raise PlainBayesError(
            f"In {text_of(within)}, {text_of(arg)} must be a number, or a label in quotes."
        )
    return arg.value


def add_reading(readings: dict[str, Reading], name: str, reading: Reading) -> None:
    """Of two ways to read a column, keep the one from which the other can be had."""
    strictest_first: list[Reading] = ["numbers", "flags", "either", "labels"]
    readings[name] = min(reading, readings.get(name, reading), key=strictest_first.index)


def column_of(node: Node) -> str | None:
    """The column that a node names, if it is only that."""
    if isinstance(node, expr.QuotedName):
        return node.expression.lexeme[1:-1]
    is_name = isinstance(node, expr.Variable) and node.level is None
    return node.name.lexeme if is_name and node.name.lexeme != "np.pi" else None


def callee_of(node: Node) -> str:
    """The name of the function that a node calls, if any. `np.log` is `log`."""
    return text_of(node.callee).removeprefix("np.") if isinstance(node, expr.Call) else ""


def text_of(node: Node) -> str:
    """A node as it was written, with even spacing."""
    match node:
        case expr.Assign():
            return f"{text_of(node.name)}={text_of(node.value)}"
        case expr.Binary():
            return f"{text_of(node.left)} {node.operator.lexeme} {text_of(node.right)}"
        case expr.Call():
            return f"{text_of(node.callee)}({', '.join(map(text_of, node.args))})"
        case expr.Grouping():
            return f"({text_of(node.expression)})"
        case expr.Literal():
            return node.lexeme or str(node.value)
        case expr.QuotedName():
            return node.expression.lexeme
        case expr.Unary():
            return node.operator.lexeme + text_of(node.right)
    return node.name.lexeme + (f"[{text_of(node.level)}]" if node.level else "")


def are_numbers(labels: list[str]) -> bool:
    try:
        return bool(np.isfinite(np.array(labels, float)).all())
    except ValueError:
        return False


def listing(names: list[str], most: int = 12) -> str:
    """Some names in quotes, for a message."""
    return ", ".join(map(repr, names[:most])) + (", …" if len(names) > most else "")
