"""What the signs and the named functions in formulas compute."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from plainbayes.numerics import Array, Numbers


def from_log(logs: Numbers) -> Numbers:
    """exp(logs) in the widest floats, since a textbook's factors overflow before they cancel."""
    return np.exp(np.asarray(logs, np.longdouble))


def raised(base: Numbers, power: Numbers) -> Numbers:
    return np.asarray(base, np.longdouble) ** power


def log_gamma(x: Numbers) -> Array:
    return special.gammaln(np.asarray(x, float))


def _beta(*sizes: Numbers) -> Numbers:
    """Of two numbers, or of one vector."""
    each = np.asarray(np.broadcast_arrays(*sizes) if sizes[1:] else sizes[0], float)
    return from_log(log_gamma(each).sum(axis=0) - log_gamma(each.sum(axis=0)))


def _on_floats(function: Callable[..., Numbers]) -> Callable[..., Numbers]:
    return lambda *values: function(*[np.asarray(value, float) for value in values])


SIGNS: dict[str, Callable[..., Numbers]] = {
    "<": np.less,
    "≤": np.less_equal,
    ">": np.greater,
    "≥": np.greater_equal,
    "=": np.equal,
    "≠": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
}
FUNCTIONS: dict[str, Callable[..., Numbers]] = {
    "exp": from_log,
    "log": np.log,
    "not": np.logical_not,
    "I": lambda event: event * 1.0,
    "max": np.maximum,
    "min": np.minimum,
    "len": lambda x: np.shape(x)[-1],
    "diag": lambda *parts: np.diag(parts[0] if np.ndim(parts[0]) > 1 else np.hstack(parts)),
    "det": _on_floats(np.linalg.det),
    "expit": _on_floats(special.expit),
    "B": _beta,
    "Γ": lambda x: from_log(log_gamma(x)),
    "ζ": _on_floats(special.zeta),
    "ψ": _on_floats(special.digamma),
    "Φ": _on_floats(special.ndtr),
    "gammainc": _on_floats(special.gammainc),
}
# What a reader is told of a function or a family, where a derivation first uses it.
GLOSSARY = {
    "B": "B is the beta function.",
    "C": "In plain text, C is the binomial coefficient.",
    "Γ": "Γ is the gamma function.",
    "ζ": "ζ is Hurwitz's zeta function.",
    "ψ": "ψ is the digamma function.",
    "gammainc": "The regularised lower incomplete gamma function is written gammainc.",
    "I": "I(…) is 1 where its condition holds, and else 0.",
    "whole": "What is in whole(…) must be a whole number.",
    "choose": "Of the distributions in choose(…), the one whose condition holds is taken.",
    "expit": "The logistic function is written expit.",
    "logit": "The log of the odds is written logit.",
    "round": "The nearest whole number is written round.",
    "floor": "The floor is the greatest whole number that is no greater.",
    "ceil": "The least whole number that is no less is written ceil.",
    "remainder": "The remainder is what is left when the first is divided by the second.",
    "Φ": "Φ is the standard Normal cdf.",
    "ndtri": "The inverse of the standard Normal cdf is written ndtri.",
    "erf": "The error function is written erf.",
    "erfc": "One less the error function is written erfc.",
    # Books differ on these families' parameters.
    "Normal": "A Normal is written with its mean and its sd.",
    "Geometric": "A Geometric counts trials, up to and with the first success.",
    "NegativeBinomial": "A NegativeBinomial counts the failures before so many successes.",
    "Hypergeometric": "A Hypergeometric is written with the number of items, of those marked, and "
    "of those drawn.",
    "ZeroInflated": "A ZeroInflated is 0 with the chance that is written second, and else a draw "
    "from the distribution that is written first.",
    "LogNormal": "A LogNormal is written with the mean and the sd of its log.",
    "StudentT": "A StudentT is written with its degrees of freedom, centre and scale.",
    "Cauchy": "A Cauchy is written with its centre and its scale.",
    "Laplace": "A Laplace is written with its centre and its mean distance from that.",
    "InverseGamma": "An InverseGamma is written with its shape and its scale.",
    "MultivariateNormal": "A MultivariateNormal is written with its mean, and then its covariance "
    "or its sds and correlations.",
    "Weibull": "A Weibull is written with its shape and its scale.",
    "Pareto": "A Pareto is written with its shape and its least value.",
    "RandomWalk": "A RandomWalk is written with its length and the sd of the Normal noise that "
    "each step adds.",
    "AR1": "An AR1 is written with its length, the multiple of each value that the next one keeps, "
    "and the sd of the noise that is added.",
    "MarkovChain": "A MarkovChain is written with its length, the chances of its first state, and "
    "a row of chances for the move from each state.",
}
