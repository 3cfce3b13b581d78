"""Finding latent Gaussian models: regressions, mixed models, smooths and time series.

Unknowns on the whole line, most with Normal priors, enter each row through one linear predictor.
"""

from __future__ import annotations

from itertools import chain

import numpy as np

from plainbayes.distributions import Cauchy, Flat, Laplace, Normal, StudentT
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import uncut
from plainbayes.expressions import Apply, Expression, Variable, in_order
from plainbayes.expressions.intervals import EVERYWHERE
from plainbayes.expressions.linear import Piece, linear_pieces
from plainbayes.expressions.rows import owners_of
from plainbayes.inference import narration
from plainbayes.inference.concavity import is_log_concave, is_unimodal_by_row
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.latent_fit import LatentFit
from plainbayes.inference.conditionals.latent_model import LatentModel, Likelihood
from plainbayes.inference.cores.typical_values import TypicalValues
from plainbayes.inference.plan import Plan, connected
from plainbayes.inference.predictors import is_by_row, may_vary_by_row, predictors_of, with_stand_in
from plainbayes.inference.rules.gaussian import NormalRows
from plainbayes.inference.rules.links import in_logs
from plainbayes.inference.rules.sufficient_statistics import reduced
from plainbayes.inference.rules.vectors import cholesky, split_vector, whiten
from plainbayes.inference.terms import Indicator, LogDensity, is_density_of, size_of, variables_of
from plainbayes.inference.traits import Traits, is_rough, traits_of
from plainbayes.limits import MAX_HYPERPARAMETERS
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.tolerances import FAIR_ERROR, QUANTILE_SLACK, default_aim
from plainbayes.numerics.transforms import guess_on_line

# The priors that a coefficient may have. Any but the first two count as further rows.
_ON_THE_LINE = Normal, Flat, StudentT, Cauchy, Laplace
# Quadrature is quick, and exact to six digits, in up to this many dimensions. A plate is one.
_FEW_DIMS = 3
# In more, its nodes for each dimension, in all, and for a plate's member.
_NODES_AN_AXIS, _FEWEST_NODES, _MOST_NODES, _NODES_OF_MEMBER = 9, 5000, 1_000_000, 60
# A member that may have several peaks takes so many times the work, in the search for them.
_FOR_SEARCH = 8
# About how many rows it works out in a second.
_FAIR_WORK = 1e7


def integrate_latent_gaussian(plan: Plan, keep: frozenset[Variable]) -> bool:
    """Integrate them out by expectation propagation, where it is accurate and quadrature costly."""
    found = False
    for variables, terms in connected(plan.terms, plan.unknowns):
        if size_of(variables) > _FEW_DIMS and not any(v.is_discrete for v in variables):
            found |= _integrate(plan, variables, terms, keep)
    return found


def _integrate(
    plan: Plan, unknowns: list[Variable], terms: list[Expression], keep: frozenset[Variable]
) -> bool:
    candidates = {
        term.value
        for term in terms
        if isinstance(term, LogDensity) and isinstance(term.distribution, _ON_THE_LINE)
    }
    chosen = {v for v in unknowns if v in candidates and v.range == EVERYWHERE and v.ndim < 2}
    chosen = _latent(chosen - keep, [term for term in terms if not is_density_of(term, Flat)])
    hyperparameters = [v for v in unknowns if v not in chosen]
    rest = [term for term in terms if chosen.isdisjoint(term.variables)]
    held = [t for t in terms if not (chosen.isdisjoint(t.variables) or is_density_of(t, Flat))]
    rows = [term for term in held if not _is_gaussian(term, chosen)]
    limit = rows and _error_allowed(plan, unknowns, rows)
    has_edges = any(edge.variables <= set(unknowns) for edge in plan.edges)
    if not limit or has_edges or size_of(hyperparameters) > MAX_HYPERPARAMETERS:
        return False
    for vector in (v for v in hyperparameters if v.shape):
        return whiten(plan, vector) or split_vector(plan, vector)
    normals = [NormalRows.of(term) for term in held if _is_gaussian(term, chosen)]
    residuals = [each.residual(chosen) for each in normals if each]
    likelihoods = [_likelihood(plan, reduced(plan, term), chosen) for term in rows]
    pieces = chain(*[x.pieces for x in residuals], *[x.pieces for x in likelihoods])
    if not all(map(_has_one_peak, rest)) or any(map(_may_ripple, pieces)):
        return False
    model = LatentModel(in_order(chosen), residuals, likelihoods, hyperparameters)
    if len(held) + len(rest) < len(terms):
        model.block.check_identified()
    fit = LatentFit(model, rest, _priors(plan, hyperparameters), limit)
    slack = 1 if plan.settings.tol else QUANTILE_SLACK
    if not (fit.bias.moments <= limit and fit.bias.quantiles <= slack * limit):
        return False
    latent = Latent(fit)
    plan.replace(
        [term for term in terms if not chosen.isdisjoint(term.variables)], latent.log_integral
    )
    plan.bias += fit.bias
    plan.remove(latent)
    plan.say(
        narration.latent_gaussian, in_order(chosen), hyperparameters, model.rows, fit.bias.moments
    )
    return True


def _has_one_peak(term: Expression) -> bool:
    """Whether a term in the hyperparameters alone is a family's prior, or is log-concave."""
    if isinstance(term, LogDensity) and isinstance(term.value, Variable):
        return isinstance(uncut(term.distribution), Family)
    return is_log_concave(term, term.variables) and not is_rough(term)


def _may_ripple(piece: Piece) -> bool:
    """Whether hyperparameters may shape the rows in any way, as a frequency does.

    Their posterior may then have many peaks. A covariance matrix only smooths the rows.
    """
    factor = piece.factor
    is_root = any(isinstance(x, Apply) and x.function is cholesky for x in factor.nodes())
    return is_rough(factor) or (bool(factor.shape and factor.variables) and not is_root)


def _latent(chosen: set[Variable], terms: list[Expression]) -> set[Variable]:
    """As many of the candidates as can be had, such that each term has one linear predictor."""
    for term in terms:
        if chosen.isdisjoint(term.variables) or _is_gaussian(term, chosen):
            continue
        parts = predictors_of([term], chosen)
        # Of a product of two unknowns, or of a mean and a scale, the larger stays.
        parts.sort(key=lambda part: (part.shape != term.shape, -size_of(part.variables & chosen)))
        lost = variables_of(parts[1:])
        if lost or not _has_one_peak_a_row(term, parts[0]):
            return _latent(chosen - (lost or term.variables), terms)
    return chosen


def _is_gaussian(term: Expression, chosen: set[Variable]) -> bool:
    rows = NormalRows.of(term)
    if rows is None or not chosen.isdisjoint(rows.scale.variables):
        return False
    return linear_pieces(rows.difference, chosen) is not None


def _has_one_peak_a_row(term: Expression, predictor: Expression) -> bool:
    """Whether each row is a function of its own predictor, with one peak and no jump."""
    if term.ndim > 1 or predictor.shape not in (term.shape, ()):
        return False
    if not may_vary_by_row(term, predictor):
        return False
    (rows,), stand_in = with_stand_in([term], predictor, term.shape or (1,))
    has_jumps = Traits.DISCONTINUOUS in traits_of(rows)[stand_in] or isinstance(rows, Indicator)
    return is_by_row(rows, stand_in) and not has_jumps and is_unimodal_by_row(rows, stand_in)


def _likelihood(plan: Plan, term: Expression, chosen: set[Variable]) -> Likelihood:
    (predictor,) = predictors_of([term], chosen)
    (rows,), stand_in = with_stand_in([term], predictor, term.shape or (1,))
    linear, pieces = predictor + np.zeros(stand_in.shape), linear_pieces(predictor, chosen)
    assert pieces is not None
    return Likelihood(
        in_logs(plan, rows), stand_in, linear, pieces, is_log_concave(rows, {stand_in})
    )


def _error_allowed(plan: Plan, unknowns: list[Variable], rows: list[Expression]) -> float:
    """The error past which quadrature is worth its time, with one plate integrated out."""
    plates = [v for v in unknowns if v.ndim == 1 and all(_is_by_member(t, v) for t in plan.terms)]
    members = max(map(len, plates), default=0)
    dims = size_of(unknowns) - members
    if dims + bool(members) <= _FEW_DIMS:
        return 0.0
    nodes = min(max(_NODES_AN_AXIS**dims, _FEWEST_NODES), _MOST_NODES)
    work = size_of(rows) * nodes
    if members:
        has_one_peak = all(is_log_concave(term, {max(plates, key=len)}) for term in rows)
        work *= _NODES_OF_MEMBER * (1 if has_one_peak else _FOR_SEARCH)
    if plan.settings.tol or dims > plan.settings.most_coupled or work > 10 * _FAIR_WORK:
        return plan.settings.limit
    return default_aim(dims) if work < _FAIR_WORK else FAIR_ERROR


def _is_by_member(term: Expression, group: Variable) -> bool:
    return group not in term.variables or (term.ndim == 1 and owners_of(term, group) is not None)


def _priors(plan: Plan, hyperparameters: list[Variable]) -> LaplaceFit:
    """Their rough centres and spreads, on the whole line."""
    typical = TypicalValues(plan)
    guesses = [guess_on_line(*typical.bulk(each), *each.range) for each in hyperparameters]
    table = np.array(guesses, float).reshape(-1, 2)
    return LaplaceFit(table[:, 0], np.diag(table[:, 1]))
