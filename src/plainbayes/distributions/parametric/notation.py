"""Notation that several families' formulas share."""

from plainbayes.display.formulas import Binding, Formula, as_formula, template
from plainbayes.numerics import Numbers

PI = template("π", None)


def factorial(n: Formula | Numbers) -> Formula:
    return template("{}!", None, as_formula(n).within(Binding.ATOM), binding=Binding.POWER)


def choose(n: Formula | Numbers, k: Formula | Numbers) -> Formula:
    return template("C({}, {})", r"\binom{{{}}}{{{}}}", n, k)


def root(x: Formula | Numbers) -> Formula:
    x = as_formula(x)
    return Formula(f"√{x.within(Binding.ATOM)}", rf"\sqrt{{{x.latex}}}")


def element(vector: Formula, index: str = "i") -> Formula:
    return template(f"{{}}[{index}]", f"{{{{{{}}}}}}_{index}", vector.within(Binding.ATOM))


def product(term: Formula) -> Formula:
    """The product of `term` over the index of its elements."""
    return template("∏ {}", r"\prod_i {}", term.within(Binding.PRODUCT), binding=Binding.PRODUCT)


def total(vector: Formula) -> Formula:
    return template("Σ{}", None, vector.within(Binding.ATOM), binding=Binding.POWER)
