"""The member of a family that has two given quantiles."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from scipy.special import ndtri

from plainbayes.distributions.arguments import as_floats
from plainbayes.distributions.protocol import Primitives
from plainbayes.errors import PlainBayesError
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.roots import find_bracket, find_root

F = TypeVar("F", bound=Primitives)
# The member with the given parameters.
Member = Callable[..., Primitives]
Parameters = tuple[Numbers, ...]


def fitted(
    name: str, names: tuple[str, ...], family: Callable[..., F], quantiles: Mapping[float, float]
) -> F:
    """The member whose quantile at each level (a key) is the value given.

    `names` are those of the parameters, from which `family` makes a member.
    """
    if names not in _SOLVERS:
        raise PlainBayesError(
            "from_quantiles fits a continuous family with one or two parameters, not "
            f"{name}. Try Beta, Gamma, Normal or LogNormal."
        )
    if not isinstance(quantiles, Mapping) or len(quantiles) != len(names):
        raise PlainBayesError(
            f"{name}.from_quantiles takes one quantile for each of its {len(names)} "
            f"parameters, as a dict from level to value, such as {{0.05: 0.01, 0.95: 0.08}}."
        )
    q, x = as_floats(sorted(quantiles.items()), "Each level and value").T
    if not (q[0] > 0 and q[-1] < 1 and np.isfinite(x).all() and (np.diff(x) > 0).all()):
        raise PlainBayesError(
            f"In {quantiles}, the levels must lie between 0 and 1, and the values must rise with "
            f"them. The level comes first, as in {{0.05: 0.01, 0.95: 0.08}}."
        )
    with np.errstate(all="ignore"):
        member = family(*map(float, _SOLVERS[names](family, q, x)))
        if not (member.valid() and np.allclose(member.raw_cdf(x), q, rtol=1e-6, atol=0)):
            raise PlainBayesError(
                f"No {name} has the quantiles {quantiles}. Check that the values lie "
                "inside its support."
            )
    return member


def _location_scale(family: Member, q: Array, x: Array) -> Parameters:
    z = family(0, 1).raw_quantile(q)
    scale = (x[1] - x[0]) / (z[1] - z[0])
    return x[0] - scale * z[0], scale


def _log_location_scale(family: Member, q: Array, x: Array) -> Parameters:
    sigma = np.log(x[1] / x[0]) / (ndtri(q[1]) - ndtri(q[0]))
    return np.log(x[0]) - sigma * ndtri(q[0]), sigma


def _two_edges(family: Member, q: Array, x: Array) -> Parameters:
    lower, width = _location_scale(family, q, x)
    return lower, lower + width


def _scale(family: Member, q: Array, x: Array, *shape: Array) -> Parameters:
    unit = family(*shape, 1)
    scale = x[0] / unit.raw_quantile(q[0])
    return *shape, 1 / scale if hasattr(unit, "rate") else scale


def _shape_scale(family: Member, q: Array, x: Array) -> Parameters:
    return _tune_shape(family, q, x, lambda shape: _scale(family, q, x, shape))


def _two_shapes(family: Member, q: Array, x: Array) -> Parameters:
    def through_first(alpha: Array) -> Parameters:
        return alpha, _solve(lambda beta: family(alpha, beta).raw_cdf(x[0]) - q[0], alpha / x[0])

    return _tune_shape(family, q, x, through_first)


def _tune_shape(
    family: Member, q: Array, x: Array, through_first: Callable[[Array], Parameters]
) -> Parameters:
    """Of the members that have the first quantile, the one narrow enough to have the second."""
    return through_first(
        _solve(lambda shape: family(*through_first(shape)).raw_cdf(x[1]) - q[1], 1.0)
    )


def _solve(increasing: Callable[[Array], Array], start: Numbers) -> Array:
    """The positive root of an increasing function."""

    def f(log: Array) -> Array:
        return increasing(np.exp(log))

    return np.exp(find_root(f, find_bracket(f, np.log(start), 0.5, -100, 100), ftol=1e-14).above)


_SOLVERS: dict[tuple[str, ...], Callable[..., Parameters]] = {
    ("loc", "scale"): _location_scale,
    ("mu", "sigma"): _log_location_scale,
    ("lower", "upper"): _two_edges,
    ("scale",): _scale,
    ("rate",): _scale,
    ("alpha", "scale"): _shape_scale,
    ("alpha", "rate"): _shape_scale,
    ("alpha", "beta"): _two_shapes,
}
