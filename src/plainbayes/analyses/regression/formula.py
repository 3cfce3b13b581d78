"""A formula as its outcome, terms, offsets and group effects, in Wilkinson and Rogers' notation.

`formulae` parses the text. Its own terms are not used, since they would lose which group effects
share brackets, and so are correlated, and could call any function.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from formulae import expr
from formulae.parser import ParseError, Parser
from formulae.scanner import ScanError, Scanner
from formulae.token import Token

from plainbayes.analyses.regression.variables import (
    Node,
    Variable,
    add_reading,
    callee_of,
    column_of,
    text_of,
)
from plainbayes.data.columns import Reading
from plainbayes.data.request import simplified
from plainbayes.errors import LimitError, PlainBayesError
from plainbayes.limits import MAX_COEFFICIENTS

# The variables that are multiplied. The intercept has none.
Term = tuple[Variable, ...]

# R's sign for a power, and a number such as 1e3, unless they are in quotes.
_UNKNOWN_TO_SCANNER = re.compile(
    r"""(?P<quoted>`[^`]*`|'[^']*'|"[^"]*")|\^|(?<![\w.])\d+(\.\d+)?[eE][-+]?\d\d?\b"""
)
_FORM = "Write it as in 'y ~ x + colour + (1 | site)', with a name such as `net pay` in backticks."


class Grouped(NamedTuple):
    """`(terms | factors)`: effects that vary from group to group."""

    terms: list[Term]
    factors: Term
    are_correlated: bool


class Formula:
    """What a formula says. A dot in it stands for the `others` among the table's columns.

    Examples
    --------
    >>> formula = Formula("y ~ x * colour - colour + (1 | site / plot)")
    >>> [name_of(term) for term in formula.terms], [name_of(x.factors) for x in formula.grouped]
    (['intercept', 'x', 'x:colour'], ['site', 'site:plot'])
    """

    def __init__(self, text: str, others: Sequence[str] = ()) -> None:
        self.outcome, right = _parsed(text)
        self.offsets: list[Variable] = []
        self.grouped: list[Grouped] = []
        self.has_dot, self._others = False, others
        self._variables: dict[tuple[str, bool], Variable] = {}
        self.terms = self._sum(right, [()], is_whole=True)
        if not (self.terms or self.grouped or self.has_dot):
            raise PlainBayesError(f"The formula has no term, not even an intercept. {_FORM}")

    @property
    def predictors(self) -> list[Variable]:
        """The variables of all terms, those that vary by group included."""
        terms = [*self.terms, *(term for each in self.grouped for term in each.terms)]
        return list(dict.fromkeys(variable for term in terms for variable in term))

    @property
    def readings(self) -> dict[str, Reading]:
        """The columns right of the `~`, and how to read them."""
        return readings_of([*self.predictors, *self.apart])

    @property
    def apart(self) -> list[Variable]:
        """The offsets and what names groups, whose columns a dot leaves out."""
        return [*self.offsets, *(x for each in self.grouped for x in each.factors)]

    def _sum(self, node: Node, terms: list[Term], is_whole: bool = False) -> list[Term]:
        for is_added, part in _summands(node):
            if isinstance(part, expr.Literal) and part.value in (0, 1):
                rest = [term for term in terms if term]
                terms = [(), *rest] if is_added == bool(part.value) else rest
            elif is_whole and is_added and _sign_of(inner := _unwrapped(part)) in ("|", "||"):
                self._add_grouped(inner)
            elif is_whole and is_added and callee_of(part) == "offset" and len(part.args) == 1:
                self.offsets.append(Variable(part.args[0], "numbers"))
            elif is_added:
                terms = _distinct([*terms, *self._expanded(part)])
            else:
                removed = set(map(frozenset, self._expanded(part)))
                terms = [term for term in terms if frozenset(term) not in removed]
        return sorted(terms, key=len)

    def _expanded(self, node: Node) -> list[Term]:
        node = _unwrapped(node)
        if isinstance(node, expr.Variable) and node.name.lexeme == ".":
            self.has_dot = True
            quoted = (expr.QuotedName(Token("BQNAME", f"`{name}`")) for name in self._others)
            return [(self._variable(name),) for name in quoted]
        if (sign := _sign_of(node)) in ("+", "-"):
            return self._sum(node, [])
        if sign in ("*", ":", "/"):
            left, right = self._expanded(node.left), self._expanded(node.right)
            if sign == "/":
                return _distinct([*left, *_crossed([sum(left, ())], right)])
            return _distinct([*(left + right if sign == "*" else []), *_crossed(left, right)])
        if sign == "**":
            return self._power(node)
        if sign in ("|", "||"):
            raise PlainBayesError(f"({text_of(node)}) must be added, as a term of its own.")
        return [(self._variable(node),)]

    def _power(self, node: Node) -> list[Term]:
        base = terms = self._expanded(node.left)
        power = getattr(node.right, "value", None)
        if type(power) is not int or power < 1 or (len(base) < 2 and not self.has_dot):
            raise PlainBayesError(
                f"For a power of a number, write I({text_of(node)}). Outside I(), (a + b + c) ** 2 "
                "is those terms and their interactions."
            )
        for _ in range(min(power, len(base)) - 1):
            terms = _distinct([*terms, *_crossed(terms, base)])
        return terms

    def _add_grouped(self, node: Node) -> None:
        if not (terms := self._sum(node.left, [()])):
            raise PlainBayesError(f"In ({text_of(node)}), nothing varies by group.")
        for term in self._expanded(node.right):
            factors = tuple(variable.as_factor() for variable in term)
            self.grouped.append(Grouped(terms, factors, _sign_of(node) == "|"))

    def _variable(self, node: Node) -> Variable:
        """One object for each variable, however often it is named."""
        variable = Variable(node)
        name = simplified(variable.name) if column_of(node) and self._others else variable.name
        return self._variables.setdefault((name, variable.is_factor), variable)


def name_of(term: Term) -> str:
    return ":".join(variable.name for variable in term) or "intercept"


def readings_of(variables: Iterable[Variable]) -> dict[str, Reading]:
    """The columns of some variables, and how to read them."""
    readings: dict[str, Reading] = {}
    for variable in variables:
        for name, reading in variable.columns.items():
            add_reading(readings, name, reading)
    return readings


def _parsed(text: str) -> tuple[Node, Node]:
    """The two sides of a formula."""
    if not isinstance(text, str) or "~" not in text:
        raise PlainBayesError(f"A formula needs an outcome, a ~ and predictors. {_FORM}")
    spelled = _UNKNOWN_TO_SCANNER.sub(_respelled, text)
    try:
        parser = Parser(list(_with_r_signs(Scanner(spelled).scan(add_intercept=False))))
        tree = parser.parse()
        if not parser.at_end():
            raise ParseError(f"{parser.peek().lexeme!r} is out of place")
    except (ScanError, ParseError, IndexError, RecursionError) as error:
        reasons = {IndexError: "a backtick is not closed", RecursionError: "it is nested too deep"}
        reason = reasons.get(type(error), str(error)).replace("parse ''", "parse its end")
        raise PlainBayesError(f"Cannot read the formula ({reason.rstrip('.')}). {_FORM}") from None
    if _sign_of(tree) != "~":
        raise PlainBayesError(f"The ~ of the formula must be outside all brackets. {_FORM}")
    return tree.left, tree.right


def _respelled(found: re.Match[str]) -> str:
    return found["quoted"] or ("**" if found[0] == "^" else f"{Decimal(found[0]):f}")


def _with_r_signs(tokens: list[Token]) -> Iterator[Token]:
    kinds = ["", *(token.kind for token in tokens), ""]
    for before, token, after in zip(kinds, tokens, kinds[2:], strict=False):
        if token.kind == "PERIOD":
            yield Token("IDENTIFIER", ".")
        elif token.kind == after == "PIPE":
            yield Token("PIPE", "||")
        elif not token.kind == before == "PIPE":
            yield token


def _summands(node: Node) -> list[tuple[bool, Node]]:
    """The parts of a sum in order, each with whether it is added."""
    parts = []
    while (sign := _sign_of(node)) in ("+", "-"):
        parts.append((sign == "+", node.right))
        node = node.left
    is_signed = isinstance(node, expr.Unary)
    return [(node.operator.lexeme == "+", node.right) if is_signed else (True, node), *parts[::-1]]


def _sign_of(node: Node) -> str:
    return node.operator.lexeme if isinstance(node, expr.Binary) else ""


def _unwrapped(node: Node) -> Node:
    return _unwrapped(node.expression) if isinstance(node, expr.Grouping) else node


def _crossed(left: list[Term], right: list[Term]) -> Iterator[Term]:
    return (tuple(dict.fromkeys(a + b)) for a, b in product(left, right))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Variable], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), term)
        if len(found) > MAX_COEFFICIENTS:
            raise LimitError(f"The formula has more than {MAX_COEFFICIENTS:,} terms. Use fewer.")
    return list(found.values())
