"""Notation that several families' formulas share."""

import operator
from collections import ChainMap
from functools import reduce

import numpy as np

from plainbayes.display.formulas import (
    Binding,
    Formula,
    NoValueError,
    Scope,
    Symbol,
    Value,
    as_formula,
    template,
)
from plainbayes.display.meanings import from_log, log_gamma
from plainbayes.numerics import Numbers

Term = Formula | Numbers

PI = template("π", None, compute=lambda: np.pi)
_MOST_TERMS = 10**6


def _after(x: Term, text: str, latex: str, compute: Value) -> Formula:
    """A sign that follows its argument as a power does."""
    inside = as_formula(x).within(Binding.ATOM)
    result = template("{}" + text, "{{{}}}" + latex, inside, binding=Binding.POWER)
    return result.made_of([as_formula(x)], lambda y: _after(y, text, latex, compute), compute)


def factorial(n: Term) -> Formula:
    return _after(n, "!", "!", lambda x: from_log(log_gamma(x + 1)))


def squared(x: Term) -> Formula:
    if isinstance(x, Formula) and x.rebuild is root:
        return x.parts[0]
    return _after(x, "²", "^2", np.square)


def transposed(x: Term) -> Formula:
    return _after(x, "ᵀ", r"^\top", np.transpose)


def inverse(matrix: Term) -> Formula:
    return _after(matrix, "⁻¹", "^{{-1}}", lambda x: np.linalg.inv(np.asarray(x, float)))


def times(*matrices: Formula) -> Formula:
    """A product of matrices and vectors, written with no sign."""
    shown = [each.within(Binding.POWER) for each in matrices]
    text = "".join(f"{each}{'' if each.text.endswith('ᵀ') else '·'}" for each in shown)
    result = Formula(text.rstrip("·"), r" \, ".join(x.latex for x in shown), Binding.PRODUCT)
    return result.made_of(matrices, times, lambda *values: reduce(operator.matmul, values))


def choose(n: Term, k: Term) -> Formula:
    def compute(n: Numbers, k: Numbers) -> Numbers:
        return from_log(log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1))

    return template("C({}, {})", r"\binom{{{}}}{{{}}}", n, k, compute=compute)


def root(x: Term) -> Formula:
    x = as_formula(x)
    result = Formula(f"√{x.within(Binding.ATOM)}", rf"\sqrt{{{x.latex}}}", Binding.POWER)
    return result.made_of([x], root, np.sqrt)


def absolute(x: Term) -> Formula:
    return template("|{}|", r"\left|{}\right|", x, compute=np.abs)


def entry(vector: Formula, position: Formula) -> Formula:
    """One entry, counted from 0."""

    def compute(values: Value, at: Value) -> Value:
        values, at = np.asarray(values), np.clip(np.asarray(at, int), 0, np.shape(values)[-1] - 1)
        return values[at] if values.ndim == 1 else values[np.arange(len(values)), at]

    return template("{}[{}]", None, vector.within(Binding.ATOM), position, compute=compute)


def product(term: Formula) -> Formula:
    """The product of the entries of a vector."""
    inside = term.within(Binding.OPERATOR)
    return template(
        "∏ {}", None, inside, binding=Binding.OPERATOR, compute=lambda x: np.prod(x, -1)
    )


def total(term: Formula, count: int = 1) -> Formula:
    """The sum of the entries of a vector. One number stands for `count` that are alike."""

    def add_up(x: Value) -> Value:
        return np.sum(x + np.zeros(count), -1)

    inside = term.within(Binding.OPERATOR)
    return template("Σ {}", None, inside, binding=Binding.OPERATOR, compute=add_up)


def summed(index: Formula, lower: Term, upper: Term, term: Formula) -> Formula:
    """The sum of `term` as `index` runs over the whole numbers from `lower` to `upper`."""
    assert isinstance(index, Symbol)
    pattern = "Σ[{0} = {1} to {2}] {3}", r"\sum_{{{0} = {1}}}^{{{2}}} {3}"
    inside = term.within(Binding.OPERATOR)
    result = template(*pattern, index, lower, upper, inside, binding=Binding.OPERATOR)

    def add_up(scope: Scope) -> Value:
        first, last = (as_formula(end).evaluate(scope) for end in (lower, upper))
        if np.ndim(first) or np.ndim(last) or last - first > _MOST_TERMS:
            raise NoValueError(result.text)
        values = np.arange(first, last + 1)
        return np.sum(term.evaluate(ChainMap({index.key: values}, scope)) + 0 * values)  # type: ignore[arg-type]

    result.binds, result.meaning = (index,), add_up
    result.rebuild = lambda _, *others: summed(index, *others)
    return result
