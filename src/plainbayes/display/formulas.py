"""Formulas that are written once and shown as plain text or as LaTeX."""

from __future__ import annotations

import math
import re
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

_MOST_ITEMS = 8
_GREEK = dict(
    zip(
        "αβγδεζηθκλμνξπρστφχψωΓΣΦ",
        "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau "  # noqa: SIM905
        "phi chi psi omega Gamma Sigma Phi".split(),
        strict=True,
    )
)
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
    "−": "-",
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
    """A piece of mathematics, in Unicode `text` and in `latex`."""

    __slots__ = ("binding", "latex", "text")
    __array_ufunc__ = None

    def __init__(self, text: str, latex: str, binding: int = Binding.ATOM) -> None:
        self.text, self.latex, self.binding = text, latex, binding

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"${self.latex}$"

    def within(self, binding: int) -> Formula:
        """This formula, in brackets if it binds less tightly than `binding`."""
        if self.binding >= binding:
            return self
        return Formula(f"({self.text})", rf"\left({self.latex}\right)")

    def __add__(self, other: Any) -> Formula:
        other = as_formula(other)
        if "0" in (self.text, other.text):
            return other if self.text == "0" else self
        if other.text.startswith("−"):
            return Formula(f"{self} − {other.text[1:]}", self.latex + other.latex, Binding.SUM)
        return infix(self, " + ", other, Binding.SUM)

    def __sub__(self, other: Any) -> Formula:
        other = as_formula(other)
        if other.text == "0":
            return self
        if self.text == "0":
            return -other
        return infix(self, " − ", other.within(Binding.PRODUCT), Binding.SUM)

    def __neg__(self) -> Formula:
        inner = self.within(Binding.PRODUCT)
        return Formula("−" + inner.text, "-" + inner.latex, Binding.SUM)

    def __mul__(self, other: Any) -> Formula:
        other = as_formula(other)
        if "1" in (self.text, other.text):
            return other if self.text == "1" else self
        sign = " · " if " " in self.text + other.text else "·"
        return infix(self, sign, other, Binding.PRODUCT)

    def __truediv__(self, other: Any) -> Formula:
        other = as_formula(other)
        if other.text == "1":
            return self
        text = f"{self.within(Binding.PRODUCT)} / {other.within(Binding.POWER)}"
        return Formula(text, rf"\frac{{{self.latex}}}{{{other.latex}}}", Binding.PRODUCT)

    def __pow__(self, other: Any) -> Formula:
        other = as_formula(other)
        if other.text in ("0", "1"):
            return self if other.text == "1" else number(1)
        base = self.within(Binding.ATOM)
        is_short = re.fullmatch(r"−?[\w.]+", other.text)
        exponent = other if is_short else other.within(Binding.ATOM)
        return Formula(f"{base}^{exponent}", f"{{{base.latex}}}^{{{other.latex}}}", Binding.POWER)

    def __radd__(self, other: Any) -> Formula:
        return as_formula(other) + self

    def __rsub__(self, other: Any) -> Formula:
        return as_formula(other) - self

    def __rmul__(self, other: Any) -> Formula:
        return as_formula(other) * self

    def __rtruediv__(self, other: Any) -> Formula:
        return as_formula(other) / self

    def __rpow__(self, other: Any) -> Formula:
        return as_formula(other) ** self


def escape_latex(text: str) -> str:
    """Users' text, made safe inside a LaTeX document."""
    return "".join(_ESCAPES.get(character, character) for character in text)


def words(text: Any) -> Formula:
    """Upright text inside a formula."""
    return Formula(str(text), rf"\text{{{escape_latex(str(text))}}}")


def symbol(name: str) -> Formula:
    """A name: `mu` becomes a Greek letter in LaTeX, and `p1` gets a subscript."""
    parts = re.fullmatch(r"([A-Za-zα-ωΓΣΦ]+)(?:_?(\d+)|_([a-z]))?", name)
    if not parts:
        return words(name)
    stem, subscript = _GREEK.get(parts[1], parts[1]), parts[2] or parts[3]
    if stem in _GREEK.values():
        stem = "\\" + stem
    elif len(stem) > 1:
        stem = rf"\mathit{{{stem}}}"
    return Formula(name, f"{{{stem}}}_{{{subscript}}}" if subscript else f"{{{stem}}}")


def number(value: Any, digits: int = 6) -> Formula:
    """A number to `digits` significant digits; whole numbers are given in full."""
    value = float(value)
    if value < 0:
        return -number(-value, digits)
    if not math.isfinite(value):
        return Formula("∞", r"\infty") if value > 0 else words("undefined")
    text = str(int(value)) if value.is_integer() and value < 1e15 else f"{value:.{digits}g}"
    if "e" not in text:
        return Formula(text, text)
    mantissa, exponent = text.split("e")
    return Formula(text, rf"{mantissa} \times 10^{{{int(exponent)}}}", Binding.PRODUCT)


def as_formula(value: Any) -> Formula:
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


def listed(items: Any, separator: str = ", ") -> Formula:
    """The items one after another."""
    parts = [as_formula(item) for item in items]
    latex = _translate(separator).join(part.latex for part in parts)
    return Formula(separator.join(part.text for part in parts), latex, Binding.RELATION)


def infix(left: Any, sign: str, right: Any, binding: int) -> Formula:
    """Two formulas with a sign between them."""
    left, right = as_formula(left).within(binding), as_formula(right).within(binding)
    return Formula(f"{left}{sign}{right}", left.latex + _translate(sign) + right.latex, binding)


def call(name: str, /, *arguments: Any, **named: Any) -> Formula:
    """A function or a constructor applied to its arguments."""
    keywords = [template("{}={}", None, words(key), value) for key, value in named.items()]
    inside = listed([*arguments, *keywords])
    head = symbol(name).latex if len(name) == 1 else rf"\mathrm{{{escape_latex(name)}}}"
    return Formula(f"{name}({inside})", rf"{head}\left({inside.latex}\right)")


def template(text: str, latex: str | None, *parts: Any, binding: int = Binding.ATOM) -> Formula:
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
    upright = re.sub(r" *[A-Za-z]{2,}(?: [A-Za-z]+)* *", rf"\\text{opening}\g<0>{closing}", pattern)
    return "".join(f" {_SIGNS[sign]} " if sign in _SIGNS else sign for sign in upright)
