"""Proving that a term is log-concave. A product of such terms has one peak."""

from __future__ import annotations

from collections.abc import Callable, Set
from typing import Any

import numpy as np
from scipy.special import expit

from plainbayes import distributions as families
from plainbayes.distributions.families.multivariate_normal import ByScales
from plainbayes.distributions.families.negative_binomial import ByMean
from plainbayes.distributions.symbolic import Answer, parents, uncut
from plainbayes.expressions import Expression, Variable, as_expression
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.curvature import AFFINE, curvature_of
from plainbayes.expressions.intervals import EVERYWHERE
from plainbayes.expressions.logarithms import log_odds_of, log_of
from plainbayes.expressions.operations import ORDERINGS, Curvature
from plainbayes.inference.terms import Indicator, LogDensity, LogMass, unweighted, variables_of

# For some arguments of a family, the scale on which each is taken.
Scales = dict[str, Callable[[Expression], Expression]]


def _plain(x: Expression) -> Expression:
    return x


_LOCATION: list[Scales] = [{"value": _plain, "loc": _plain}, {"scale": log_of}]
# Their log densities are positive multiples of log p and log(1 − p).
_TRIALS = families.Bernoulli, families.Binomial, families.Geometric, families.NegativeBinomial
_BY_RATE: list[Scales] = [{"value": log_of, "rate": log_of}, {"rate": _plain}]
_BY_SCALE: Scales = {"value": log_of, "scale": log_of}
# For each family: sets of arguments in which its log density is concave, each on some scale.
_CONCAVE_IN: dict[type, list[Scales]] = {
    families.Normal: _LOCATION,
    families.Laplace: _LOCATION,
    **dict.fromkeys((families.MultivariateNormal, ByScales), _LOCATION[:1]),
    families.LogNormal: [{"value": log_of, "mu": _plain}],
    families.LogUniform: [{"value": log_of}],
    families.Flat: [{"value": _plain}],
    families.Uniform: [{"value": _plain}, {"value": log_odds_of}],
    families.HalfNormal: [{"value": _plain}, _BY_SCALE],
    families.HalfCauchy: [_BY_SCALE],
    families.Exponential: [{"value": _plain}, *_BY_RATE],
    families.Gamma: _BY_RATE,
    families.InverseGamma: [_BY_SCALE],
    families.Weibull: [_BY_SCALE],
    families.Beta: [{"value": log_odds_of}],
    families.OrderedLogit: [{"eta": _plain, "cuts": _plain}],
    ByMean: [{"mu": log_of}],
    families.Poisson: [{"rate": _plain}, {"rate": log_of}],
    **{family: [{"p": log_odds_of}] for family in _TRIALS},
}
# These are also log-concave in their plain values, where these shapes are at least 1.
_BY_SHAPE = {
    families.Gamma: ["alpha"],
    families.Weibull: ["alpha"],
    families.Beta: ["alpha", "beta"],
}


def is_log_concave(term: Expression, unknowns: Set[Variable]) -> bool:
    """Whether its form shows it to be so in the unknowns together, with any others held fixed."""
    counts, term = unweighted(term)
    if any(v.is_discrete for v in unknowns) or not counts.variables.isdisjoint(unknowns):
        return False
    if isinstance(term, Indicator):
        return _is_convex(term.event, unknowns)
    if not isinstance(term, LogDensity | LogMass):
        return False
    family = uncut(term.distribution)
    is_cut = family is not term.distribution
    if type(family) not in _CONCAVE_IN or (is_cut and parents(term.distribution) & unknowns):
        return False
    arguments = [("value", value) for value in term.arguments]
    arguments += [(name, getattr(family, name)) for name in family.constraints]
    moving = [(name, x) for name, x in arguments if not x.variables.isdisjoint(unknowns)]
    if type(family) in _BY_SHAPE and _is_affine_value(moving, unknowns):
        return all(getattr(family, name).range[0] >= 1 for name in _BY_SHAPE[type(family)])
    if any(
        all(
            name in scales and curvature_of(scales[name](x), unknowns) is AFFINE
            for name, x in moving
        )
        for scales in _CONCAVE_IN[type(family)]
    ):
        return True
    has_link = type(family) in _TRIALS and [name for name, _ in moving] == ["p"]
    if not has_link or not isinstance(term, LogDensity):
        return False
    return all(_is_concave(log_of(chance), unknowns) for chance in (family.p, 1 - family.p))


def is_unimodal_by_row(term: Expression, predictor: Variable) -> bool:
    """Whether each row has one peak in the predictor, though a sum of rows may have several."""
    (_, rows), unknowns = unweighted(term), {predictor}
    if is_log_concave(term, unknowns) or not isinstance(rows, LogDensity | LogMass):
        return is_log_concave(term, unknowns)
    family: Any = rows.distribution
    if isinstance(rows.distribution, families.ZeroInflated) and isinstance(rows, LogDensity):
        base = LogDensity(family.dist, rows.value)
        return predictor not in family.p.variables and is_log_concave(base, unknowns)
    if type(family) in (families.StudentT, families.Cauchy):
        fixed = [getattr(family, name) for name in family.constraints if name != "loc"]
        moving = rows.arguments[-1] - family.loc
    elif isinstance(rows.distribution, families.Beta) and is_call(family.alpha, np.multiply):
        # It is concave in its mean, at a fixed strength.
        share, strength = family.alpha.children
        if family.beta.signature != ((1 - share) * strength).signature:
            return False
        fixed, moving = [*rows.arguments, strength], log_odds_of(share)
    else:
        return False
    return curvature_of(moving, unknowns) is AFFINE and predictor not in variables_of(fixed)


def _is_concave(logs: Expression, unknowns: Set[Variable]) -> bool:
    if isinstance(logs, Answer) and logs.method in ("logcdf", "logsf"):
        tail = LogMass(logs.distribution, as_expression(-np.inf), *logs.arguments)
        return is_log_concave(tail, unknowns)
    return Curvature.CONCAVE in curvature_of(logs, unknowns)


def has_one_peak(terms: list[Expression], variable: Variable) -> bool:
    """Whether the terms are log-concave in one unknown, on its own scale or its log or logit."""
    if all(is_log_concave(term, {variable}) for term in terms):
        return True
    line = Variable(variable.name, variable.shape, within=EVERYWHERE)
    back = {(0.0, np.inf): np.exp, (0.0, 1.0): expit}.get(variable.range)
    return back is not None and all(
        is_log_concave(term.substitute({variable: back(line)}), {line}) for term in terms
    )


def _is_affine_value(moving: list[tuple[str, Expression]], unknowns: Set[Variable]) -> bool:
    return all(name == "value" and curvature_of(x, unknowns) is AFFINE for name, x in moving)


def _is_convex(event: Expression, unknowns: Set[Variable]) -> bool:
    if not is_call(event, *ORDERINGS):
        return False
    lesser, greater = event.children[:: 1 if is_call(event, np.less, np.less_equal) else -1]
    return Curvature.CONVEX in curvature_of(lesser - greater, unknowns)
