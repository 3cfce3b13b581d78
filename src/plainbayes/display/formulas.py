"""Formulas that are written once and shown as plain text or as LaTeX."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from numbers import Real
from typing import SupportsFloat

import numpy as np

from plainbayes.numerics import Numbers

_MOST_ITEMS = 8
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA").lower()
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_GREEK |= {letter: _GREEK[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΦΨΩ"}
_NAME = re.compile(rf"([A-Za-z]+|[{''.join(_GREEK)}])(?:_?([0-9]+)|_([a-z]))?(′*)")
_WORDS = re.compile(r" *[A-Za-z]{2,}(?: [A-Za-z]+)* *|: ")
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "\n": " ",
}
_SIGNS = {
    "~": r"\sim",
    "|": r"\mid",
    "∝": r"\propto",
    "·": r"\cdot",
    "×": r"\times",
    "−": "-",
    "′": "'",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "…": r"\dots",
    "∞": r"\infty",
    "∫": r"\int",
    "∏": r"\prod",
    **{letter: "\\" + name for letter, name in _GREEK.items()},
    "Σ": r"\sum",
}


class Binding(IntEnum):
    """How tightly a formula holds together, which decides where brackets go."""

    RELATION = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Formula:
    """A piece of mathematics, in Unicode `text` and in `latex`.

    Arithmetic tidies as a person would: numbers are collected, and a needless 0 or 1 is left out.

    Examples
    --------
    >>> x = symbol("x")
    >>> x ** (number(3) - 1) * (10 + (2 - x))
    x^2 · (12 − x)
    """

    __slots__ = ("binding", "latex", "terms", "text", "value")
    __array_ufunc__ = None

    def __init__(self, text: str, latex: str, binding: int = Binding.ATOM) -> None:
        self.text, self.latex, self.binding = text, latex, binding
        # A number keeps its value, and a sum its signed terms, so that more can be added tidily.
        self.value: float | None = None
        self.terms: list[tuple[int, Formula]] = []

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"

    def within(self, binding: int) -> Formula:
        """This formula, in brackets if it binds less tightly than `binding`."""
        if self.binding >= binding:
            return self
        return Formula(f"({self.text})", rf"\left({self.latex}\right)")

    def __add__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        return _sum((self.terms or [(1, self)]) + (other.terms or [(1, other)]))

    def __sub__(self, other: Formula | Numbers) -> Formula:
        return self + -as_formula(other)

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
        sign = " · " if " " in self.text + other.text else "·"
        return infix(self, sign, other, Binding.PRODUCT)

    def __truediv__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if other.value == 1:
            return self
        below = other if (other.value or 0) > 0 else other.within(Binding.POWER)
        text = f"{self.within(Binding.PRODUCT)} / {below}"
        return Formula(text, rf"\frac{{{self.latex}}}{{{other.latex}}}", Binding.PRODUCT)

    def __pow__(self, other: Formula | Numbers) -> Formula:
        other = as_formula(other)
        if other.value in (0, 1) or self.value == 1:
            return number(1) if other.value == 0 else self
        base = self.within(Binding.ATOM)
        is_short = re.fullmatch(r"−?[\w.′]+", other.text)
        exponent = other if is_short else other.within(Binding.ATOM)
        return Formula(f"{base}^{exponent}", f"{{{base.latex}}}^{{{other.latex}}}", Binding.POWER)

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
        shown = term.within(Binding.SUM if sign > 0 else Binding.PRODUCT)
        mark = "+" if sign > 0 else "−"
        text += (f" {mark} " if text else mark * (sign < 0)) + shown.text
        latex += (_translate(mark) if latex or sign < 0 else "") + shown.latex
    result = Formula(text, latex, Binding.SUM)
    result.terms = terms
    return result


def escape_latex(text: str) -> str:
    """Users' text, made safe inside a LaTeX document."""
    return "".join(_ESCAPES.get(character, character) for character in text)


def words(text: object) -> Formula:
    """Upright text inside a formula."""
    return Formula(str(text), rf"\text{{{escape_latex(str(text))}}}")


def symbol(name: str) -> Formula:
    """A name: `mu` becomes a Greek letter in LaTeX, and `p1` gets a subscript."""
    parts = _NAME.fullmatch(name)
    if not parts:
        return words(name)
    stem, subscript = _GREEK.get(parts[1], parts[1]), parts[2] or parts[3]
    if stem in _GREEK.values():
        stem = "\\" + stem
    elif len(stem) > 1:
        stem = rf"\mathit{{{stem}}}"
    stem = "{" + stem + "'" * len(parts[4]) + "}"
    return Formula(name, f"{stem}_{{{subscript}}}" if subscript else stem)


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
    result.value = value
    return result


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
        return words(value)
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > _MOST_ITEMS:
        return words(f"[{'×'.join(map(str, value.shape))} numbers]")
    if len(value) > _MOST_ITEMS:
        value = [*value[:3], template("…", None), words(f"{len(value)} in all")]
    return template("[{}]", None, listed(value))


def listed(items: Iterable[object], separator: str = ", ") -> Formula:
    """The items one after another."""
    parts = [as_formula(item) for item in items]
    latex = _translate(separator).join(part.latex for part in parts)
    return Formula(separator.join(part.text for part in parts), latex, Binding.RELATION)


def infix(left: object, sign: str, right: object, binding: int) -> Formula:
    """Two formulas with a sign between them."""
    left, right = as_formula(left).within(binding), as_formula(right).within(binding)
    return Formula(f"{left}{sign}{right}", left.latex + _translate(sign) + right.latex, binding)


def call(name: str, /, *arguments: object, **named: object) -> Formula:
    """A function or a constructor applied to its arguments."""
    keywords = [template("{}={}", None, words(key), value) for key, value in named.items()]
    inside = listed([*arguments, *keywords])
    head = symbol(name).latex if len(name) == 1 else rf"\mathrm{{{escape_latex(name)}}}"
    return Formula(f"{name}({inside})", rf"{head}\left({inside.latex}\right)")


def template(text: str, latex: str | None, *parts: object, binding: int = Binding.ATOM) -> Formula:
    """Put `parts` in the `{}` (or `{0}`) of both patterns; `latex=None` translates `text`."""
    formulas = [as_formula(part) for part in parts]
    pattern = _translate(text, "{{", "}}") if latex is None else latex
    return Formula(
        text.format(*(formula.text for formula in formulas)),
        pattern.format(*(formula.latex for formula in formulas)),
        binding,
    )


def _translate(pattern: str, opening: str = "{", closing: str = "}") -> str:
    """LaTeX for one of our own patterns: signs become commands, and words stand upright."""
    upright = _WORDS.sub(rf"\\text{opening}\g<0>{closing}", pattern)
    return "".join(f" {_SIGNS[sign]} " if sign in _SIGNS else sign for sign in upright)
