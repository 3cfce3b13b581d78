"""Formulas that are written once, and then shown as plain text or as LaTeX, or evaluated."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from enum import IntEnum
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

from plainbayes.display.latex import escape_latex, name_in_latex, pattern_in_latex, upright
from plainbayes.display.meanings import FUNCTIONS, SIGNS, raised
from plainbayes.numerics import Numbers

# What a formula comes to: a number, an array, a label or a distribution.
Value: TypeAlias = Any
# The values of its symbols, by their keys.
Scope: TypeAlias = Mapping[Hashable, Value]

_MOST_ITEMS = 8
_LARGEST_DENOMINATOR = 10_000


class Binding(IntEnum):
    """How tightly a formula holds together, which decides where brackets go."""

    # It holds commas of its own, as in "a if b, else c".
    CASES = 0
    RELATION = 1
    SUM = 2
    # Σ, ∏ and ∫, which take in every factor on their right.
    OPERATOR = 3
    PRODUCT = 4
    POWER = 5
    ATOM = 6


class NoValueError(LookupError):
    """A formula holds words, an integral, or a symbol that was given no value."""


class Formula:
    """A piece of mathematics, in Unicode `text` and in `latex`, that can be evaluated.

    Arithmetic tidies as a person would: numbers are collected, and a needless 0 or 1 is left out.

    Examples
    --------
    >>> x = symbol("x")
    >>> formula = x ** (number(3) - 1) * (10 + (2 - x))
    >>> formula, float(formula.evaluate({"x": 2}))
    (x² · (12 − x), 40.0)
    """

    __array_ufunc__ = None
    # A number keeps its value, and a sum its signed terms, so that more can be added tidily.
    value: float | None = None
    terms: tuple[tuple[int, Formula], ...] = ()
    # The formulas in it, and how to write the same of others.
    parts: tuple[Formula, ...] = ()
    rebuild: Callable[..., Formula] | None = None
    # The symbols that mean something only inside it, such as the index of a sum.
    binds: tuple[Formula, ...] = ()
    meaning: Callable[[Scope], Value] | None = None

    def __init__(self, text: str, latex: str, binding: int = Binding.ATOM) -> None:
        self.text, self.latex, self.binding = text, latex, binding

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"

    def __reduce__(self) -> tuple[type[Formula], tuple[str, str, int]]:
        """Only what is shown can be pickled."""
        return Formula, (self.text, self.latex, self.binding)

    def evaluate(self, scope: Scope | None = None) -> Value:
        """What it comes to, given the values of its symbols."""
        if self.meaning is None:
            raise NoValueError(self.text)
        return self.meaning({} if scope is None else scope)

    def standing_for(self, meaning: Callable[[Scope], Value]) -> Formula:
        """The same writing, as the name of a value that is found in another way."""
        named = Formula(self.text, self.latex, self.binding)
        named.parts, named.meaning = (self,), meaning
        return named

    def made_of(
        self,
        parts: Iterable[Formula],
        rebuild: Callable[..., Formula] | None,
        compute: Callable[..., Value] | None = None,
    ) -> Formula:
        """This formula, which must be new, as `compute` of the values of its parts."""
        self.parts, self.rebuild = (own := tuple(parts)), rebuild
        if compute is not None:
            self.meaning = lambda scope: compute(*[part.evaluate(scope) for part in own])
        return self

    def nodes(self) -> Iterator[Formula]:
        """Itself and all that is in it, from left to right."""
        yield self
        for part in self.parts:
            yield from part.nodes()

    def symbols(self) -> list[Symbol]:
        """Those of its symbols that must get their meaning from elsewhere."""
        bound = {each.text for each in self.binds}
        return [each for part in self.parts for each in part.symbols() if each.text not in bound]

    def replaced(self, change: Callable[[Symbol], Formula]) -> Formula:
        """The formula with something else in the place of each symbol."""
        return self.rebuild(*[p.replaced(change) for p in self.parts]) if self.rebuild else self

    def within(self, binding: int) -> Formula:
        """This formula, in brackets if it binds less tightly than `binding`."""
        if self.binding >= binding:
            return self
        inside = Formula(f"({self.text})", rf"\left({self.latex}\right)")
        return inside.made_of([self], lambda part: part.within(binding), lambda value: value)

    def __add__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        return _sum([*(self.terms or [(1, self)]), *(other.terms or [(1, other)])])

    def __sub__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if other.terms and _unknown_part(self) == _unknown_part(other) != []:
            return number(_known_part(self) - _known_part(other))
        return self + -other

    def __neg__(self) -> Formula:
        if self.value is not None:
            return number(-self.value)
        return self.terms[0][1] if len(self.terms) == 1 else _signed([(-1, self)])

    def __mul__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if 1 in (self.value, other.value):
            return other if self.value == 1 else self
        if len(self.terms) == 1:
            return -(-self * other)
        left, right = self.within(Binding.PRODUCT), other.within(Binding.OPERATOR)
        sign = " · " if " " in self.text + other.text or re.search(r"[\^)]", self.text) else "·"
        text, latex = f"{_closed(left)}{sign}{right}", rf"{left.latex} \cdot {right.latex}"
        product = Formula(text, latex, min(right.binding, Binding.PRODUCT))
        return product.made_of([self, other], operator.mul, np.multiply)

    def __truediv__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if other.value == 1:
            return self
        if len(self.terms) == 1 and self.value is None:
            return -(-self / other)
        is_plain = (other.value or 0) > 0 and "/" not in other.text
        below = other if is_plain else other.within(Binding.POWER)
        text = f"{_closed(self.within(Binding.PRODUCT))} / {below}"
        quotient = Formula(text, rf"\frac{{{self.latex}}}{{{other.latex}}}", Binding.PRODUCT)
        return quotient.made_of([self, other], operator.truediv, np.divide)

    def __pow__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if other.value in (0, 1) or self.value == 1:
            return number(1) if other.value == 0 else self
        base = self.within(Binding.ATOM)
        is_short = re.fullmatch(r"−?[\w.′]+", other.text)
        exponent = other if is_short else other.within(Binding.ATOM)
        text = f"{base}²" if other.value == 2 else f"{base}^{exponent}"
        power = Formula(text, f"{{{base.latex}}}^{{{other.latex}}}", Binding.POWER)
        return power.made_of([self, other], operator.pow, raised)

    def __radd__(self, other: Formula | Numbers) -> Formula:
        return as_formula(other) + self

    def __rsub__(self, other: Formula | Numbers) -> Formula:
        return as_formula(other) - self

    def __rmul__(self, other: Formula | Numbers) -> Formula:
        return as_formula(other) * self

    def __rtruediv__(self, other: Formula | Numbers) -> Formula:
        return as_formula(other) / self

    def __rpow__(self, other: Formula | Numbers) -> Formula:
        return as_formula(other) ** self


class Symbol(Formula):
    """A name, whose value a scope holds under its `key`. That is the name itself, unless given."""

    def __init__(self, name: str, key: Hashable = None) -> None:
        super().__init__(name, name_in_latex(name))
        self.key = name if key is None else key

    def evaluate(self, scope: Scope | None = None) -> Value:
        try:
            return ({} if scope is None else scope)[self.key]
        except KeyError:
            return super().evaluate(scope)

    def symbols(self) -> list[Symbol]:
        return [self]

    def replaced(self, change: Callable[[Symbol], Formula]) -> Formula:
        return change(self)


def _closed(factor: Formula) -> str:
    """The text of a left factor. A reader could take a / b · c in two ways."""
    is_quotient = factor.rebuild is operator.truediv or (factor.value and "/" in factor.text)
    return f"({factor})" if is_quotient else factor.text


def _unknown_part(formula: Formula) -> list[tuple[int, str]]:
    return [(sign, x.text) for sign, x in formula.terms or [(1, formula)] if x.value is None]


def _known_part(formula: Formula) -> float:
    return sum(sign * (x.value or 0) for sign, x in formula.terms or [(1, formula)])


def _sum(terms: list[tuple[int, Formula]]) -> Formula:
    """The terms added up, with the numbers among them collected into one."""
    others = [(sign, term) for sign, term in terms if term.value is None]
    total = sum(sign * term.value for sign, term in terms if term.value is not None)
    if not others:
        return number(total)
    constant = [(1 if total > 0 else -1, number(abs(total)))] if total else []
    leads = total > 0 and (terms[0][1].value is not None or others[0][0] < 0)
    return _signed(constant + others if leads else others + constant)


def _signed(terms: list[tuple[int, Formula]]) -> Formula:
    if len(terms) == 1 and terms[0][0] > 0:
        return terms[0][1]
    text = latex = ""
    for sign, term in terms:
        shown = term.within(Binding.SUM if sign > 0 else Binding.OPERATOR)
        mark = "+" if sign > 0 else "−"
        text += (f" {mark} " if text else mark * (sign < 0)) + shown.text
        latex += (pattern_in_latex(mark) if latex or sign < 0 else "") + shown.latex
    result = Formula(text, latex, Binding.SUM)
    result.terms = tuple(terms)

    def add(*parts: Value) -> Value:
        pairs = zip(terms, parts, strict=True)
        return sum(part * 1 if sign > 0 else -(part * 1) for (sign, _), part in pairs)

    return result.made_of([term for _, term in terms], add, add)


def words(text: object) -> Formula:
    """Upright text inside a formula."""
    return Formula(str(text), upright(str(text)))


def symbol(name: str) -> Formula:
    """A name: `mu` becomes a Greek letter in LaTeX, and `p1` gets a subscript."""
    return Symbol(name)


def number(value: SupportsFloat, digits: int = 6) -> Formula:
    """A number to `digits` significant digits; whole numbers are given in full."""
    value = float(value)
    if math.isnan(value):
        return words("undefined")
    text = str(int(value)) if value.is_integer() and value < 1e15 else f"{value:.{digits}g}"
    mantissa, _, exponent = text.partition("e")
    if value < 0:
        result = _signed([(-1, number(-value, digits))])
    elif exponent:
        result = Formula(text, rf"{mantissa} \times 10^{{{int(exponent)}}}", Binding.PRODUCT)
    else:
        result = Formula("∞", r"\infty") if math.isinf(value) else Formula(text, text)
    return _worth(result, value)


def fraction(value: SupportsFloat, largest: int = _LARGEST_DENOMINATOR) -> Formula | None:
    """A number from 0 up as a ratio of small whole numbers, if it is one but for rounding."""
    value = float(value)
    if not 0 <= value < _LARGEST_DENOMINATOR:
        return None
    above, below = Fraction(value).limit_denominator(largest).as_integer_ratio()
    if abs(above / below - value) > 1e-13 * min(value, 10):
        return None
    ratio = Formula(f"{above}/{below}", rf"\frac{{{above}}}{{{below}}}", Binding.PRODUCT)
    return _worth(ratio, value) if below > 1 else number(above)


def exactly(value: SupportsFloat, largest: int = 1000) -> Formula:
    """A number as a decimal, or as a fraction where only that is exact: 0.75, but 2/3."""
    is_short = math.isclose(float(f"{float(value):.6g}"), value, rel_tol=1e-13)
    return (None if is_short else fraction(value, largest)) or number(value)


def _worth(formula: Formula, value: float) -> Formula:
    formula.value, formula.rebuild, formula.meaning = value, None, lambda _: np.float64(value)
    return formula


def as_formula(value: object) -> Formula:
    """A formula for a number, an array, a label, or anything with a `formula()` method."""
    if isinstance(value, Formula):
        return value
    if hasattr(value, "formula"):
        return value.formula()
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, Real) and not isinstance(value, bool):
        return number(value)
    if not isinstance(value, np.ndarray | list | tuple):
        label = words(value).standing_for(lambda _: value)
        # Without brackets, age = <65 would read as a comparison.
        label.binding = Binding.RELATION if label.text.startswith(tuple("<≤>≥=")) else Binding.ATOM
        return label
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > _MOST_ITEMS:
        shown = words(f"[{'×'.join(map(str, value.shape))} numbers]")
    elif len(value) > _MOST_ITEMS:
        shown = template("[{}, …, {}]", None, listed(value[:3]), words(f"{len(value)} in all"))
    else:
        shown = template("[{}]", None, listed(value))

    def whole(scope: Scope) -> Value:
        is_array = isinstance(value, np.ndarray)
        return value if is_array else np.array([as_formula(x).evaluate(scope) for x in value])

    return shown.standing_for(whole)


def listed(items: Iterable[object], separator: str = ", ") -> Formula:
    """The items one after another."""
    parts = [as_formula(item) for item in items]
    shown = [part.within(Binding.RELATION) for part in parts] if len(parts) > 1 else parts
    latex = pattern_in_latex(separator).join(part.latex for part in shown)
    result = Formula(separator.join(part.text for part in shown), latex, Binding.RELATION)
    return result.made_of(parts, lambda *others: listed(others, separator))


def infix(left: object, sign: str, right: object, binding: int) -> Formula:
    """Two formulas with a sign between them. A relation among relations gets brackets."""
    parts = as_formula(left), as_formula(right)
    first, second = (part.within(max(binding, Binding.SUM)) for part in parts)
    result = Formula(
        f"{first}{sign}{second}", first.latex + pattern_in_latex(sign) + second.latex, binding
    )
    return result.made_of(parts, lambda a, b: infix(a, sign, b, binding), SIGNS.get(sign.strip()))


def cases(condition: Formula, if_true: Formula, if_false: Formula) -> Formula:
    """One value or another, as in "a if b, else c". The second may go on to further cases."""
    if if_true.value is not None and if_true.value == if_false.value:
        return if_true
    first = if_true.within(Binding.SUM), condition.within(Binding.RELATION)
    is_list = if_false.rebuild is cases and if_true.rebuild is not cases
    shown = (*first, if_false if is_list else if_false.within(Binding.SUM))
    pattern = "{} if {}, {}" if is_list else "{} if {}, else {}"
    result = template(pattern, None, *shown, binding=Binding.CASES)
    return result.made_of([condition, if_true, if_false], cases, np.where)


def call(name: str, /, *arguments: object, **named: object) -> Formula:
    """A function or a constructor applied to its arguments."""
    parts = [as_formula(each) for each in (*arguments, *named.values())]
    keywords = [
        template("{}={}", None, words(key), value.within(Binding.RELATION))
        for key, value in zip(named, parts[len(arguments) :], strict=True)
    ]
    inside = listed([*parts[: len(arguments)], *keywords])
    head = name_in_latex(name) if len(name) == 1 else rf"\mathrm{{{escape_latex(name)}}}"

    def rebuild(*others: Formula) -> Formula:
        values = dict(zip(named, others[len(arguments) :], strict=True))
        return call(name, *others[: len(arguments)], **values)

    result = Formula(f"{name}({inside})", rf"{head}\left({inside.latex}\right)")
    return result.made_of(parts, rebuild, FUNCTIONS.get(name))


def template(
    text: str,
    latex: str | None,
    *parts: object,
    binding: int = Binding.ATOM,
    compute: Callable[..., Value] | None = None,
) -> Formula:
    """Put `parts` in the `{}` (or `{0}`) of both patterns; `latex=None` translates `text`.

    `compute` gives its value from theirs.
    """
    formulas = [as_formula(part) for part in parts]
    pattern = pattern_in_latex(text, "{{", "}}") if latex is None else latex
    result = Formula(
        text.format(*(formula.text for formula in formulas)),
        pattern.format(*(formula.latex for formula in formulas)),
        binding,
    )
    rebuild = partial(template, text, latex, binding=binding, compute=compute)
    return result.made_of(formulas, rebuild, compute)
