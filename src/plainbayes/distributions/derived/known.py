"""What is known for certain of a parameter, which may be an array or an unknown."""

from typing import Any

import numpy as np

from plainbayes.distributions.arguments import everywhere
from plainbayes.expressions import Expression


def is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Expression) or isinstance(b, Expression):
        return a is b
    return np.shape(a) == np.shape(b) and everywhere(a == b)


def is_positive(value: Any) -> bool:
    return not isinstance(value, Expression) and everywhere(value > 0)


def is_infinite(value: Any) -> bool:
    return not isinstance(value, Expression) and everywhere(abs(value) == np.inf)
