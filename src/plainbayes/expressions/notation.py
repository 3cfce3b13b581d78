"""How each elementwise operation is written."""

from typing import Any

from plainbayes.display.formulas import Binding, Formula, call, infix, template

_ARITHMETIC = {
    "add": Formula.__add__,
    "subtract": Formula.__sub__,
    "multiply": Formula.__mul__,
    "divide": Formula.__truediv__,
    "power": Formula.__pow__,
    "negative": Formula.__neg__,
}
_RELATIONS = {
    "less": " < ",
    "less_equal": " ≤ ",
    "greater": " > ",
    "greater_equal": " ≥ ",
    "equal": " = ",
    "not_equal": " ≠ ",
}
_CONNECTIVES = {"logical_and": " and ", "logical_or": " or "}


def write_call(function: Any, parts: tuple[Formula, ...]) -> Formula:
    name = function.__name__
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*parts)  # type: ignore[operator]
    if name in _RELATIONS:
        return infix(parts[0], _RELATIONS[name], parts[1], Binding.RELATION)
    if name in _CONNECTIVES:
        left, right = (part.within(Binding.SUM) for part in parts)
        return infix(left, _CONNECTIVES[name], right, Binding.RELATION)
    if name == "where":
        return template("{1} if {0}, else {2}", None, *parts, binding=Binding.RELATION)
    return call("not" if name == "logical_not" else name, *parts)
