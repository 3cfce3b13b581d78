"""Declarations of a family's parameters, from which validation follows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from plainbayes.distributions.arguments import as_floats, everywhere
from plainbayes.distributions.parameterised import Parameter, Parameterised, as_parameter
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Expression, as_expression, has_unknowns
from plainbayes.expressions.calls import broadcast_shape
from plainbayes.expressions.discreteness import as_count
from plainbayes.expressions.order import require_one_order
from plainbayes.numerics import Array
from plainbayes.numerics.special import Mask

# What a user may give for a parameter or a point.
Argument = ArrayLike | Expression | Sequence[Expression | float]

# Probabilities that were rounded to single precision still pass.
SUM_TOLERANCE = 1e-6


class Constraint(NamedTuple):
    """What one parameter must be."""

    words: str
    holds: Callable[[Array], Any]
    default: float | None = None
    # The constructor's keyword, where it differs from the attribute.
    alias: str | None = None
    whole: bool = False
    event_ndim: int = 0
    sums_to_one: bool = False

    def accept(self, value: Argument, name: str) -> Parameter:
        """The value as a parameter: an expression, or checked floats that cannot change."""
        if isinstance(value, (float, int)) or not has_unknowns(value):
            return self._accept_constant(value, name)
        unknown = as_expression(value)
        self._check_axes(unknown.shape, name)
        return as_parameter(as_count(unknown, name) if self.whole else unknown)

    def _accept_constant(self, value: Argument, name: str) -> Parameter:
        if isinstance(value, Parameterised):
            raise PlainBayesError(
                f"{name} is a distribution, {value!r}. Name it in a model first, as in "
                "m.x = distribution, and pass m.x."
            )
        value = as_floats(value, name)
        self._check_axes(value.shape, name)
        good = self.holds(value)
        if self.whole:
            good = good & (value == np.floor(value))
        if not everywhere(good):
            index = tuple(np.argwhere(~good)[0].tolist())
            place = f" (at position {', '.join(map(str, index))})" if index else ""
            shown = np.array2string(value[index], separator=", ", formatter={"all": _in_full})
            raise PlainBayesError(f"{name} must be {self.words}, not {shown}{place}.")
        if self.sums_to_one and not everywhere(abs(value.sum(-1) - 1) < 1e-14):
            value = value / value.sum(-1, keepdims=True)
        if value.ndim:
            value = value.copy()
            value.flags.writeable = False
        return value

    def _check_axes(self, shape: tuple[int, ...], name: str) -> None:
        if self.event_ndim and (len(shape) < self.event_ndim or not shape[-1]):
            raise PlainBayesError(f"{name} must be {self.words}, but its shape is {shape}.")


class Options(TypedDict, total=False):
    """The fields of a constraint that a family may set."""

    default: float
    alias: str


def _in_full(number: object) -> str:
    return repr(float(np.asarray(number))).removesuffix(".0")


# As with `dataclasses.field`, each of these is assigned to a field of the parameter's own type.


def real(**options: Unpack[Options]) -> Any:
    return Constraint("a finite number", lambda x: abs(x) < np.inf, **options)


def positive(**options: Unpack[Options]) -> Any:
    return Constraint("positive and finite", lambda x: (x > 0) & (x < np.inf), **options)


def non_negative(**options: Unpack[Options]) -> Any:
    return Constraint("finite and at least 0", lambda x: (x >= 0) & (x < np.inf), **options)


def probability(**options: Unpack[Options]) -> Any:
    return Constraint("from 0 to 1", lambda x: (x >= 0) & (x <= 1), **options)


def positive_probability(**options: Unpack[Options]) -> Any:
    return Constraint("above 0 and at most 1", lambda x: (x > 0) & (x <= 1), **options)


def bound(whole: bool = False, **options: Unpack[Options]) -> Any:
    return Constraint("a number or infinity", lambda x: x == x, whole=whole, **options)


def integer(**options: Unpack[Options]) -> Any:
    return Constraint("a whole number", lambda x: abs(x) < np.inf, whole=True, **options)


def count(least: int = 0, **options: Unpack[Options]) -> Any:
    words = f"a whole number, at least {least}"
    return Constraint(words, lambda x: (x >= least) & (x < np.inf), whole=True, **options)


def vector(element: Constraint) -> Any:
    words = f"a list in which each is {element.words}"
    return Constraint(words, lambda x: element.holds(x).all(-1), event_ndim=1)


def simplex() -> Any:
    def holds(x: Array) -> Array:
        return (x >= 0).all(-1) & (abs(x.sum(-1) - 1) <= SUM_TOLERANCE)

    return Constraint(
        "a list of probabilities that sum to 1", holds, event_ndim=1, sums_to_one=True
    )


@np.errstate(all="ignore")
def is_symmetric(cov: Array) -> Any:
    """Whether it is so in any units, with a finite and positive diagonal."""
    sd = np.sqrt(cov.diagonal(axis1=-2, axis2=-1))
    return (abs(cov - cov.mT) < 1e-8 * sd[..., None] * sd[..., None, :]).all((-2, -1))


def covariance() -> Any:
    def holds(cov: Array) -> Array:
        if cov.shape[-1] != cov.shape[-2]:
            return np.zeros(cov.shape[:-2], dtype=bool)
        # Judged as correlations, so that units do not matter.
        with np.errstate(all="ignore"):
            sd = np.sqrt(cov.diagonal(axis1=-2, axis2=-1))
            corr = cov / sd[..., None] / sd[..., None, :]
        least = np.linalg.eigvalsh(np.where(is_symmetric(cov)[..., None, None], corr, 0))[..., 0]
        return least > 1e-15 * cov.shape[-1]

    return Constraint("a symmetric, positive definite matrix", holds, event_ndim=2)


def correlation() -> Any:
    def holds(corr: Array) -> Array:
        has_ones = (abs(corr.diagonal(axis1=-2, axis2=-1) - 1) < 1e-8).all(-1)
        return has_ones & covariance().holds(corr)

    words = "a correlation matrix: symmetric, positive definite, and with 1s on its diagonal"
    return Constraint(words, holds, event_ndim=2)


def rising() -> Any:
    def holds(x: Array) -> Mask:
        return np.isfinite(x).all(-1) & (np.diff(x) > 0).all(-1)

    return Constraint("a list of finite numbers that rise", holds, event_ndim=1)


def accepted(family: str, **given: tuple[Constraint, Argument]) -> list[Any]:
    """Checked values, from which a family's own parameters are to be computed."""
    checked = {name: c.accept(value, f"{family}'s {name}") for name, (c, value) in given.items()}
    if len(given) > 1:
        broadcast_shape(list(map(as_expression, checked.values())))
        require_one_order(*[value for _, value in given.values()])
    # A series stays one, so that its order is checked.
    return [
        value if hasattr(value, "axes") else checked[name] for name, (_, value) in given.items()
    ]


def rate_or_scale(family: str, unnamed: tuple[Argument, ...], rate: Any, scale: Any) -> Argument:
    """The rate, from whichever was given. Libraries differ on which comes first, so it is named."""
    if unnamed or (rate is None) == (scale is None):
        raise PlainBayesError(
            f"{family} needs either rate= or scale=, by name. The scale is 1 / rate."
        )
    if scale is None:
        return rate
    return 1 / accepted(family, scale=(positive(), scale))[0]
