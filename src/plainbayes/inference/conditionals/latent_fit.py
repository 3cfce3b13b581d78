"""Expectation propagation for a latent Gaussian model, wherever its hyperparameters lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from plainbayes.expressions import Expression, Points
from plainbayes.expressions.linear import linear_pieces, slopes_of
from plainbayes.expressions.rows import take
from plainbayes.inference.bias import Bias
from plainbayes.inference.conditionals.latent_corrections import Corrections
from plainbayes.inference.conditionals.latent_model import AtParameters, LatentModel
from plainbayes.inference.conditionals.latent_rivals import has_rival
from plainbayes.inference.conditionals.projection import Loadings, Projection
from plainbayes.inference.terms import Density, size_of
from plainbayes.numerics import Array, ArrayFunction, Numbers
from plainbayes.numerics.emulator import Emulator, Goal, Posterior, emulate
from plainbayes.numerics.expectation_propagation import (
    Marginals,
    Sites,
    Solved,
    first_sites,
    laplace_sites,
    propagate,
    tilted,
)
from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.tolerances import FAIR_ERROR, HUGE, default_aim
from plainbayes.numerics.transforms import to_line

_ORDERS = (5, 8, 12, 20, 32)
# In sds: how little the last sweep moves a predictor, in the search and in the fit.
_ROUGH, _FINE = 2e-2, 3e-4
# The anchors, where corrections are found, are at the mode and this many sds along each axis.
# Beyond the reach, in sds, a correction levels off.
_SPAN, _REACH = 1.3, 6.0
# The bias is found for this many of the unknowns, and of the most skewed predictors.
_PROBES, _SKEWED_PROBES = 64, 16
# The least share of a correction that is taken to be left, and how a wrong kurtosis and a squared
# skewness move quantiles. They are set above what quadrature showed on random small models.
_LEAST_LEFT, _LEAST_OF_UPWARD = 0.3, 0.05
_BY_KURTOSIS, _BY_SKEWNESS = 0.15, 0.1
# About how many numbers are worked out in a sweep that takes a fifth of a second.
_FAIR_WORK, _MOST_POINTS = 1e7, 400
_UNKNOWN = Bias(np.inf, np.inf, np.inf)

Projecting = Callable[[Points], Projection]


class LatentFit:
    """If the `bias` of the moments is past `limit`, the work stops and nothing else is valid."""

    emulator: Emulator | None = None
    anchors: list[Corrections]

    def __init__(
        self, model: LatentModel, priors: list[Expression], prior: LaplaceFit, limit: float
    ) -> None:
        self.model, self._order, self._tol = model, _ORDERS[2], _ROUGH
        self._known: list[tuple[Array, Solved]] = []
        self.bias = _UNKNOWN
        density, names = Density(priors), model.hyperparameters
        lower, upper = np.reshape([each.range for each in names], (-1, 2)).T
        self._posterior = Posterior(
            lambda values: self._solve(values).log_total,
            lambda values: density.total(Points(dict(zip(names, values, strict=True)))),
            lower,
            upper,
        )
        start = self._start_within(prior) if names else prior
        if names:
            self._choose_order(self._posterior.place(start.centre[:, None])[0])
        mode = self._posterior.mode(start) if names else start
        if not np.isfinite(mode.height):
            return
        self._mode = mode
        star = mode.centre[:, None] + _SPAN * np.hstack(
            [np.zeros((len(names), 1)), mode.axes, -mode.axes]
        )
        self.parameters = self._posterior.place(star)[0] if names else star
        self._choose_order(self.parameters[:, :1])
        self._tol = _FINE
        self.solved = self._solve(self.parameters)
        if np.isfinite(self.solved.log_total).all():
            self.anchors = [
                Corrections(model, self.parameters[:, [i]], self.solved.sites.at([i]), self._order)
                for i in range(star.shape[1])
            ]
            self.bias = self._bias()
        is_in_doubt = self.bias.moments <= limit and not model.is_log_concave
        if is_in_doubt and has_rival(model, self._posterior, mode, self.solved.sites.at([0])):
            self.bias = _UNKNOWN
        if names and self.bias.moments <= limit:
            self._emulate(mode, prior, limit)

    def _start_within(self, prior: LaplaceFit) -> LaplaceFit:
        """At the middle of a vague prior the rows may overflow, as they do not at a shape of 1."""
        places = (share * prior.centre for share in (1, 0.5, 0))
        usable = (u for u in places if self._posterior.heights(u[:, None])[0] > -np.inf)
        axes = np.diag(np.minimum(prior.spread, 1) / 4)
        return prior._replace(centre=next(usable, prior.centre), axes=axes)

    def fitted(self, values: Array) -> ArrayFunction:
        """A function of the hyperparameters, from its values at the `parameters`."""
        return self.emulator.fitted(values) if self.emulator else lambda _: values

    @cached_property
    def points(self) -> list[Points]:
        """The `parameters` with their sites, a few at a time. Each keeps its factorisation."""
        parts = self.model.blocks(self.parameters.shape[1])
        return [self.model.points(self.parameters[:, i], self.solved.sites.at(i)) for i in parts]

    def _tamed(self, project: Projecting) -> tuple[Array, Array]:
        """Means and sds at the `parameters`, on a scale that suits a polynomial; and its unit.

        An sd may fall to 0 with one spread, and grow without limit with another.
        """
        unit = project(self.anchors[0].points).sd
        mean, sd = np.dstack([[x.mean, x.sd] for x in map(project, self.points)])
        unit = np.where(unit > 0, unit, 1)
        return np.array([mean / unit, np.arcsinh(sd / unit)]), unit

    def normal(self, project: Projecting) -> ArrayFunction:
        """The means and sds of some combinations under EP's Normal."""
        values, unit = self._tamed(project)
        fitted = self.fitted(values)

        def at(given: Array) -> Array:
            mean, spread = fitted(given)
            return unit * np.array([mean, np.abs(np.sinh(spread))])

        return at

    def _scores(self, given: Array) -> Array:
        """Distances from the mode, with 1 at an anchor, squeezed so that they stay bounded."""
        if not len(given):
            return given
        lower, upper = self._posterior.lower[:, None], self._posterior.upper[:, None]
        z = self._mode.whiten(np.clip(to_line(given, lower, upper)[0], -(HUGE**0.5), HUGE**0.5))
        return np.tanh(z / _REACH) / np.tanh(_SPAN / _REACH)

    def between_anchors(self, values: Sequence[Numbers]) -> ArrayFunction:
        """A small correction as a function of the hyperparameters: a parabola along each axis."""
        centre, *others = values
        above, below = np.moveaxis(
            np.array(others).reshape((2, -1, *np.shape(centre))) - centre, 1, -1
        )
        slope, curve = (above - below)[..., None] / 2, (above + below)[..., None] / 2
        # Where it has died away, as at a spread of 0, it must not rise again.
        vertex = np.nan_to_num(-slope / (2 * curve), nan=np.inf)
        least = np.where(vertex < 0, np.minimum(vertex, -1), -np.inf)
        most = np.where(vertex < 0, np.inf, np.maximum(vertex, 1))

        def at(given: Array) -> Array:
            z = np.clip(self._scores(given), least, most)
            return np.asarray(centre)[..., None] + (z * (slope + curve * z)).sum(axis=-2)

        return at

    def nearest_anchor(self, given: Array) -> Array:
        z = self._scores(given)
        return np.vstack([np.full((1, z.shape[1]), 0.5), z, -z]).argmax(axis=0)

    def log_integral(self) -> ArrayFunction:
        correction = self.between_anchors([anchor.log_total for anchor in self.anchors])
        own = self.emulator.log_likelihood if self.emulator else self.fitted(self.solved.log_total)
        return lambda given: own(given) + correction(given)

    def _solve(self, parameters: Array) -> Solved:
        """Each problem starts from the sites of the nearest that was solved before."""
        problem, parts = AtParameters(self.model, parameters), []
        for columns in self.model.blocks(parameters.shape[1]):
            if any(np.isfinite(solved.log_total).any() for _, solved in self._known):
                start = self._nearest_sites(parameters[:, columns])
            else:
                first = first_sites(problem, columns[:1], self.model.rows)
                start = laplace_sites(problem, columns[:1], first).at(0 * columns)
            parts.append(propagate(problem, columns, start, self._order, self._tol))
            self._known.append((parameters[:, columns], parts[-1]))
        return _joined(parts)

    def _nearest_sites(self, parameters: Array) -> Sites:
        lower, upper = self._posterior.lower[:, None], self._posterior.upper[:, None]
        # Of those that are equally near, the latest is the best converged.
        batches = [(x, own.sites, np.isfinite(own.log_total)) for x, own in reversed(self._known)]
        known = [(sites, i) for _, sites, kept in batches for i in np.flatnonzero(kept).tolist()]
        places = np.hstack([values[:, kept] for values, _, kept in batches])
        if len(parameters):
            places, parameters = (to_line(x, lower, upper)[0] for x in (places, parameters))
        gaps = (places[:, :, None] - parameters[:, None]) / (places.std(axis=1) + 1e-9)[
            :, None, None
        ]
        nearest = [known[i] for i in (gaps**2).sum(axis=0).argmin(axis=0)]
        return Sites(*np.stack([[part[..., i] for part in sites] for sites, i in nearest], axis=-1))

    def _choose_order(self, centre: Array) -> None:
        """The least number of nodes for each row at which the tilted moments settle."""
        is_known = self._known and np.array_equal(self._known[-1][0], centre)
        solved = self._known[-1][1] if is_known else self._solve(centre)
        problem, column = AtParameters(self.model, centre), np.zeros(1, int)
        q = Marginals(solved.mean, solved.sd, solved.log_total)
        last = None
        for self._order, finer in zip(_ORDERS, [*_ORDERS[1:], 2 * _ORDERS[-1]], strict=True):
            last = last or tilted(problem, column, solved.sites, q, self._order)
            found = tilted(problem, column, solved.sites, q, finer)
            gaps, last = (found.moments - last.moments)[1:3], found
            if np.sqrt((gaps**2).sum()) < _FINE:
                return

    def _projector(self, quantity: Expression) -> Projecting:
        pieces = slopes_of(linear_pieces(quantity, quantity.variables))
        return self.model.block.projector(pieces, size_of([quantity]))

    def _bias(self) -> Bias:
        """What is left after the corrections, from their size: the series goes on as it began."""
        variables, sizes, curvatures, shapes = self.model.block.variables, [], [], []
        count = -(-_PROBES // len(variables))
        rows = [np.unique(np.linspace(0, size_of([v]) - 1, count, dtype=int)) for v in variables]
        probes = list(map(self._projector, map(take, variables, rows)))
        for anchor in self.anchors:
            skewed = anchor.rows.at(anchor.by_skewness[:_SKEWED_PROBES])
            loadings = Loadings.stacked(
                [*[x(anchor.points).standardised() for x in probes], skewed]
            )
            (shift, stretch, skewness), upward = anchor.of(loadings), anchor.upward(loadings)
            sizes.append(np.abs([shift, stretch - upward]).max())
            curvatures.append(np.abs(upward).max())
            # A marginal gets the kurtosis of a bent Normal, which is about its squared skewness.
            misfit = np.abs(anchor.kurtosis(loadings) - skewness**2)
            shapes.append((_BY_KURTOSIS * misfit + _BY_SKEWNESS * skewness**2).max())
        logs = np.array([anchor.log_total for anchor in self.anchors])
        # A log total that slopes moves a hyperparameter, and one that curves widens it.
        above, below = (logs[1:] - logs[0]).reshape(2, -1)
        slope, curve = (above - below) / (2 * _SPAN), (above + below) / _SPAN**2
        size = float(max(np.mean(sizes), np.linalg.norm(slope), np.abs(curve).max(initial=0) / 2))
        share = min(_LEAST_LEFT + 3 * np.mean(sizes), 1) if self.anchors[0].is_complete else 1
        # Upward curvature is made up for in full, to first order.
        left = share * size + np.mean(curvatures) * (_LEAST_OF_UPWARD + 3 * np.mean(curvatures))
        return Bias(left, left + np.mean(shapes), share * np.abs(logs).max())

    def _emulate(self, mode: LaplaceFit, prior: LaplaceFit, limit: float) -> None:
        # There is no gain in a fit that is far better than what it is fitted to.
        aim = max(self.bias.moments, default_aim(size_of(self.model.block.variables)))
        aim = min(aim, limit / 2, FAIR_ERROR / 2)
        self._tol = aim / 2
        most_points = min(int(_FAIR_WORK / self.model.block.work), _MOST_POINTS)
        goal = Goal(aim, limit - self.bias.moments, most_points)
        # In a corner of the box the sweeps may not converge. That costs the mass that lies there.
        rough = self._posterior._replace(log_likelihood=lambda x: self._solve(x).rough_total)
        self.emulator = emulate(rough, mode, prior, goal)
        if self.emulator is None:
            self.bias = _UNKNOWN
            return
        self.parameters = self.emulator.points
        counts = np.cumsum([values.shape[1] for values, _ in reversed(self._known)])
        batches = counts.searchsorted(self.parameters.shape[1]) + 1
        self.solved = _joined([solved for _, solved in self._known[-batches:]])
        quantities = [*self.model.predictors, *map(self._projector, self.model.block.variables)]
        errors = [self.emulator.error_of(self._tamed(each)[0]).max() for each in quantities]
        u = to_line(self.parameters, rough.lower[:, None], rough.upper[:, None])[0]
        heights = self.solved.rough_total + rough.place(u)[1] - mode.height
        in_doubt = np.exp(heights[~self.solved.has_converged]).sum()
        error = float(np.max([self.emulator.error, *errors]) + in_doubt)
        self.bias += Bias(error, error, error)
        del self._known[:]


def _joined(parts: list[Solved]) -> Solved:
    sites, *rest = zip(*parts, strict=True)
    return Solved(Sites(*np.concatenate(sites, axis=-1)), *[np.hstack(each) for each in rest])
