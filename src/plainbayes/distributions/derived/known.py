"""What is known for certain of a parameter, which may be an array or an unknown."""

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.expressions import Expression
from plainbayes.numerics import Numbers


def is_same(a: Numbers, b: Numbers) -> bool:
    if isinstance(a, Expression) or isinstance(b, Expression):
        return a is b
    return np.shape(a) == np.shape(b) and everywhere(a == b)


def is_positive(value: Numbers) -> bool:
    return not isinstance(value, Expression) and everywhere(value > 0)


def is_infinite(value: Numbers) -> bool:
    return not isinstance(value, Expression) and everywhere(np.abs(value) == np.inf)
