"""Cavities in a latent Gaussian model, where a row depends on its own linear predictors.

EP's Normal for them is a cavity times the row's site, and has the moments of the cavity times the
row's likelihood. So the site is found again by matching those moments. That holds however the rows
were merged or factorised for the fit.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import softmax

from plainbayes.distributions import OrderedLogit
from plainbayes.expressions import Expression, Points, Variable, as_expression
from plainbayes.expressions.calls import Columns
from plainbayes.expressions.linear import linear_pieces
from plainbayes.inference.checks.grids import HALVES, AtNodes, Cavity, Given, Grid, Integrator, grid
from plainbayes.inference.checks.rows import Question, Rows
from plainbayes.inference.conditionals.latent import Latent
from plainbayes.inference.conditionals.latent_corrections import Corrections
from plainbayes.inference.conditionals.latent_model import AtParameters
from plainbayes.inference.plan import Plan
from plainbayes.inference.predictors import is_by_row, predictors_of, with_stand_in
from plainbayes.inference.rules.links import in_logs
from plainbayes.inference.terms import Density, variables_of
from plainbayes.numerics import Array
from plainbayes.numerics.expectation_propagation import Sites, propagate
from plainbayes.numerics.tolerances import AIM, EPS, HUGE, TINY

# The nodes for each row in EP's sweeps; and about how many sweeps and rounds of matching it takes.
_ORDER, _USUAL_ROUNDS, _MOST_ROUNDS = 16, 5, 40
# In sds: how well EP is converged, if no row has much leverage.
_CONVERGED = 1e-3


def latent_cavity(plan: Plan, latent: Latent, rows: Rows, question: Question) -> Cavity | None:
    members, own = rows.members, set(latent.variables)
    if isinstance(members, OrderedLogit) and as_expression(members.cuts).variables & own:
        terms, predictors = _between_cuts(members, rows, question)
    else:
        terms = [rows.log_likelihood(members), *question.log_chances(members)]
        linear = predictors_of(terms, own)[0]
        if linear.shape not in ((), (rows.size,)):
            return None
        terms, stand_in = with_stand_in(terms, linear, (rows.size,))
        predictors = {stand_in: linear} if is_by_row(terms[0], stand_in) else {}
    is_linear = all(linear_pieces(x, own) is not None for x in predictors.values())
    if not (predictors and is_linear and own.isdisjoint(variables_of(terms))):
        return None
    cavities = _Cavities(plan, latent, [in_logs(plan, x) for x in terms], predictors, rows.left_out)
    if not cavities.others <= set(latent.model.hyperparameters):
        return None
    nodes = len(grid(HALVES[1], len(predictors)).is_end)
    work = _USUAL_ROUNDS * (latent.model.block.work + _ORDER * latent.model.rows)
    work += rows.size * nodes * (_USUAL_ROUNDS + 1 + question.work)
    return Cavity(latent.parents(plan), cavities.at, work)


def _between_cuts(
    members: OrderedLogit, rows: Rows, question: Question
) -> tuple[list[Expression], dict[Variable, Expression]]:
    """A rating depends on how far its predictor is above the cut below it, and on the next gap."""
    eta, cuts = map(as_expression, members.parameters)
    if cuts.ndim > 1 or question.values or not rows.is_exact.all():
        return [], {}
    first = np.clip(rows.lower - 1, 0, max(len(cuts) - 2, 0)).astype(np.intp)
    excess, gap = (Variable(name, (rows.size,)) for name in ("excess", "gap"))
    predictors, near = {excess: eta - cuts.at(first)}, as_expression(np.zeros(1))
    if len(cuts) > 1:
        predictors[gap] = cuts.at(first + 1) - cuts.at(first)
        near = Columns(*map(as_expression, (np.zeros(rows.size), np.maximum(gap, TINY))))
    local, ratings = OrderedLogit.unchecked(excess, near), rows.lower - first
    asked = Question(tuple(end - first for end in question.ends))
    likelihood = rows._replace(lower=ratings, upper=ratings).log_likelihood(local)
    return [likelihood, *asked.log_chances(local)], predictors


class _Cavities:
    def __init__(
        self,
        plan: Plan,
        latent: Latent,
        terms: list[Expression],
        predictors: dict[Variable, Expression],
        powers: Array,
    ) -> None:
        self.plan, self.fit, self.model = plan, latent.fit, latent.model
        self.stand_ins, self.powers = list(predictors), powers[:, None, None]
        self.others = variables_of(terms).difference(predictors)
        self.likelihood, self.chances = Density(terms[:1]), Density(terms[1:])
        # The variance of the sum of two gives their covariance.
        linear = [*predictors.values(), *(a + b for a, b in combinations(predictors.values(), 2))]
        self.projectors = [
            self.model.block.projector(linear_pieces(x, set(latent.variables)) or [], len(powers))
            for x in linear
        ]
        self.integrate = Integrator(len(predictors))
        # A cavity magnifies an error in its site, as much as it is wider than the posterior.
        sites, _, sd, *_ = self.fit.solved
        self.tol = max(_CONVERGED * np.median((1 - sites.precision * sd**2).min(axis=0)), AIM / 100)
        anchors = np.array([self._corrections(anchor.points) for anchor in self.fit.anchors])
        self.correction, self.bias = self.fit.between_anchors(list(anchors[:, 0])), anchors[:, 1].T

    def at(self, points: Points) -> Given:
        values = [points[self.plan.expand(v)] for v in self.model.hyperparameters]
        parameters = np.array(np.broadcast_arrays(*values)) if values else np.zeros((0, 1))
        found = self.integrate(self._evaluator(parameters, self._sites(parameters)))
        error = found.error + self.bias[:, self.fit.nearest_anchor(parameters)]
        return Given(found.log_density + self.correction(parameters), found.chances, error)

    def _sites(self, parameters: Array) -> Sites:
        """From those of the nearest point of the fit, by the ranks of the hyperparameters."""
        known, columns = self.fit.parameters, np.arange(parameters.shape[1])
        gaps = np.zeros((known.shape[1], len(columns)))
        for old, new in zip(known, parameters, strict=True):
            gaps += np.subtract.outer(*[np.sort(old).searchsorted(x) for x in (old, new)]) ** 2
        start = self.fit.solved.sites.at(gaps.argmin(axis=0))
        solved = propagate(AtParameters(self.model, parameters), columns, start, _ORDER, self.tol)
        return Sites(solved.sites.precision, solved.sites.shift + 0 * solved.log_total)

    def _evaluator(self, parameters: Array, sites: Sites) -> Callable[[Grid], AtNodes]:
        inputs = self.model.points(parameters, sites)
        first, *rest = (project(inputs) for project in self.projectors)
        pairs = zip(self.model.hyperparameters, parameters[:, None], strict=True)
        given: dict[Expression, Array] = dict(pairs)

        def place(rule: Grid) -> Points:
            z = rule.z[:, :, None]
            values = [first.mean[:, None] + first.sd[:, None] * z[0]]
            if rest:
                second, both = rest
                along = (both.variance - first.variance - second.variance) / (2 * first.sd)
                across = np.sqrt(np.maximum(second.variance - along**2, 0))
                values.append(second.mean[:, None] + along[:, None] * z[0] + across[:, None] * z[1])
            return Points(given | dict(zip(self.stand_ins, values, strict=True)), 2)

        def log_likelihood(points: Points) -> Array:
            return self.powers * np.fmax(next(self.likelihood.rows(points)), -HUGE)

        short = grid(HALVES[0], len(self.stand_ins))
        site = _matching_site(short, log_likelihood(place(short)), self.tol)

        def evaluate(rule: Grid) -> AtNodes:
            points = place(rule)
            cavity = -(rule.z**2).sum(axis=0)[:, None] / 2 - _features(rule).T @ site
            return AtNodes(cavity, log_likelihood(points), lambda: list(self.chances.rows(points)))

        return evaluate

    def _corrections(self, anchor: Points) -> tuple[Array, Array]:
        """What the other rows' departures from their sites add to each score, with its error.

        These are the terms of Opper, Paquet and Winther's series that leaving the row out changes.
        """
        parameters = np.reshape([anchor[v] for v in self.model.hyperparameters], (-1, 1))
        sites, rule = (
            self._sites(parameters),
            grid(HALVES[-1 if self.tol < 10 * AIM else -2], len(self.stand_ins)),
        )
        series = Corrections(self.model, parameters, sites, _ORDER)
        found = self._evaluator(parameters, sites)(rule)
        logs = (found.log_cavity + rule.log_weights)[..., 0]
        cavity, tilted = softmax(logs, 1), softmax(logs + found.log_likelihood[..., 0], 1)
        means = np.concatenate([x.mean[:, 0] for x in self.model.project(series.points)])
        parts, moves = [], []
        for z, project in zip(rule.z, self.projectors, strict=False):
            predictor = project(series.points)
            wide, own = ((shares @ hermevander(z, 4)).T for shares in (cavity, tilted))
            # A wide cavity magnifies what is left of the row's own part, so none must be.
            site, is_same = _nearest(predictor.mean[:, 0] + own[3], means + series.moments[3])
            own[3:] = np.where(is_same, series.moments[3:5, site], own[3:])
            shift, stretch, skewness = series.of(loadings := predictor.standardised())
            others = shift, 2 * stretch, skewness - own[3], series._sums(loadings, (4,))[0] - own[4]
            parts += [x * (own - wide)[k] / math.factorial(k) for k, x in enumerate(others, 1)]
            variance = 1 + wide[2] - wide[1] ** 2
            moves.append(np.abs(wide[1]) / np.sqrt(variance) + np.abs(1 - 1 / variance))
        # The larger its first terms, the more of a series is left.
        size = np.abs(parts).sum(axis=0)
        error = size * (0.5 + 3 * size) + self.fit.bias.moments * np.sum(moves, axis=0) / 2
        return np.sum(parts, axis=0), error


def _nearest(values: Array, among: Array) -> tuple[Array, Array]:
    """The position of the nearest to each value, and whether that is all but the same."""
    order = np.argsort(among)
    found = order[((among[order][1:] + among[order][:-1]) / 2).searchsorted(values)]
    return found, np.abs(among[found] - values) < 10 * AIM


def _features(rule: Grid) -> Array:
    """The linear and quadratic functions that are orthonormal under a standard Normal."""
    z = rule.z
    return np.array([*z, *((z * z - 1) / math.sqrt(2)), *(a * b for a, b in combinations(z, 2))])


def _matching_site(rule: Grid, log_likelihood: Array, tol: float) -> Array:
    """The weights of the features in a log site, such that Normal · likelihood / site is standard.

    That is nearly Normal, so each round is nearly a step of Newton's method. It is NaN where the
    rounds do not converge.
    """
    features = _features(rule)
    base = rule.log_weights - (rule.z**2).sum(axis=0)[:, None] / 2
    normal = softmax(base)
    # The first guess is a least-squares fit near the centre, where the likelihood is tame.
    near = np.sqrt(normal * (np.abs(rule.z).max(axis=0) < 2)[:, None])
    design = np.column_stack([features.T, np.ones(len(base))])
    site = (np.linalg.pinv(design * near, EPS**0.5)[:-1] * near.T) @ np.maximum(
        log_likelihood, -1e9
    )
    logs, damping, last = base + log_likelihood, np.ones(site[:, :1].shape), np.zeros(site.shape)
    for _ in range(_MOST_ROUNDS):
        step = features @ softmax(logs - features.T @ site, axis=1)
        size = np.abs(step).max(axis=1, keepdims=True)
        if not np.any(size > tol):
            break
        is_swinging = (step * last).sum(1, keepdims=True) < -(last**2).sum(1, keepdims=True) / 2
        damping, last = np.where(is_swinging, damping / 2, np.minimum(1.2 * damping, 1)), step
        site += damping * step / np.maximum(2 * size, 1)
    return np.where(size <= 10 * tol, site, np.nan)
