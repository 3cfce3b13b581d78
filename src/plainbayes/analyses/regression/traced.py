"""Values that carry the Python code that makes them, so that a model can print as a program."""

from __future__ import annotations

import keyword
import operator
import re
from collections.abc import Callable, Iterable
from functools import partialmethod, reduce
from typing import Any

import numpy as np

from plainbayes.distributions import Distribution, HalfNormal, Normal
from plainbayes.inference.posterior import Posterior
from plainbayes.model import Model

# For each sign, its function and how tightly it binds.
OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], int]] = {
    "==": (operator.eq, 0),
    "!=": (operator.ne, 0),
    "<": (operator.lt, 0),
    "<=": (operator.le, 0),
    ">": (operator.gt, 0),
    ">=": (operator.ge, 0),
    "+": (operator.add, 1),
    "-": (operator.sub, 1),
    "*": (operator.mul, 2),
    "/": (operator.truediv, 2),
    "**": (operator.pow, 3),
}
_ATOM = 4
_LINE_WIDTH = 100


class Traced:
    """A `value`, and the `code` that gives it. The code is only ever printed."""

    def __init__(self, value: Any, code: str, binding: int = _ATOM) -> None:
        self.value, self.code, self.binding = value, code, binding

    def combined(self, sign: str, other: object) -> Traced:
        (function, binding), right = OPERATORS[sign], traced(other)
        left = self._within(binding + (binding in (0, 3)))
        code = f"{left} {sign} {right._within(binding + 1)}"
        return Traced(function(self.value, right.value), code, binding)

    __add__ = partialmethod(combined, "+")
    __sub__ = partialmethod(combined, "-")
    __mul__ = partialmethod(combined, "*")
    __truediv__ = partialmethod(combined, "/")

    def __getitem__(self, key: object) -> Traced:
        parts = [traced(part) for part in (key if isinstance(key, tuple) else [key])]
        index = tuple(part.value for part in parts) if isinstance(key, tuple) else parts[0].value
        code = ", ".join(part.code for part in parts)
        return Traced(self.value[index], f"{self._within(_ATOM)}[{code}]")

    def method(self, name: str, /, *args: object, **named: object) -> Traced:
        bound = Traced(getattr(self.value, name), f"{self._within(_ATOM)}.{name}")
        return call(bound, *args, **named)

    def _within(self, binding: int) -> str:
        return self.code if self.binding >= binding else f"({self.code})"


def traced(value: object) -> Traced:
    """A number, a text, a list, a function or a distribution, with its code."""
    if isinstance(value, Traced):
        return value
    if isinstance(value, list):
        items = [traced(item) for item in value]
        return Traced([x.value for x in items], f"[{', '.join(x.code for x in items)}]")
    if isinstance(value, float | np.floating | np.ndarray):
        return Traced(value, f"{value:.12g}", 2 if value < 0 else _ATOM)
    if (
        isinstance(value, Normal | HalfNormal) and not value.shape
    ):  # Their own text has too few digits.
        return Traced(value, call(type(value), *value.parameters).code)
    if isinstance(value, Distribution):
        text = re.sub(r"\b(?=[A-Z]\w*\()", "pb.", repr(value).replace("∞", "np.inf"))
        return Traced(value, re.sub(r", cut to [\[(](.*?)[\])]", r".truncate(\1)", text))
    if callable(value):
        name = getattr(value, "__name__", "")
        return Traced(value, f"pb.{name}" if name[0].isupper() else _of_numpy(name))
    return Traced(value, ":" if isinstance(value, slice) else repr(value))


def _of_numpy(name: str) -> str:
    return f"np.{name}" if hasattr(np, name) else name


def call(function: object, /, *args: object, **named: object) -> Traced:
    """The result of a function, with the code that calls it."""
    callee, given = traced(function), [traced(x) for x in args]
    keywords = {name: traced(x) for name, x in named.items()}
    value = callee.value(*(x.value for x in given), **{k: x.value for k, x in keywords.items()})
    codes = [*(x.code for x in given), *(f"{name}={x.code}" for name, x in keywords.items())]
    return Traced(value, f"{callee.code}({', '.join(codes)})")


def total(parts: Iterable[Traced]) -> Traced:
    return reduce(operator.add, parts)


class Program:
    """A `model` as it is declared, and the `lines` of code that do the same."""

    def __init__(self) -> None:
        self.model, self.lines = Model(), ["m = pb.Model()"]

    def declare(self, name: str, value: object) -> Traced:
        """`m[name] = value`, and then `m[name]`."""
        self.model[name] = traced(value).value
        self.lines.append(f"{self[name].code} = {traced(value).code}")
        return self[name]

    def let(self, name: str, *parts: Traced) -> Traced:
        """A Python variable for a sum, with a line for each part if it is long."""
        found = total(parts)
        if len(line := f"{name} = {found.code}") > _LINE_WIDTH and len(parts) > 1:
            line = f"{name} = (\n    " + "\n    + ".join(x._within(2) for x in parts) + "\n)"
        self.lines.append(line)
        return Traced(found.value, name)

    def given(self, name: str, data: Traced) -> Posterior:
        is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
        evidence = f"{name}={data.code}" if is_plain else f"**{{{name!r}: {data.code}}}"
        self.lines.append(f"post = m.given({evidence})")
        return self.model.given(**{name: data.value})

    def __getitem__(self, name: str) -> Traced:
        return Traced(self.model[name], f"m[{name!r}]")
