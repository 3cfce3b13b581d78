"""A conditional distribution averaged over a core: a mixture with a component at each node.

This is Rao-Blackwellisation, with the nodes of a quadrature rule in place of draws.
"""

from __future__ import annotations

import numpy as np

from plainbayes.distributions import Distribution, Mixture
from plainbayes.distributions.numerical.series import Series
from plainbayes.distributions.parametric.summed import Summed
from plainbayes.distributions.symbolic import at_points, members_of, parents
from plainbayes.expressions import Expression
from plainbayes.expressions.workload import blocks, flattened, work_of
from plainbayes.inference.cores.core import Core
from plainbayes.inference.over_core.expectation import LIGHTEST
from plainbayes.inference.over_core.moments import Moments
from plainbayes.inference.routes import Approximation
from plainbayes.inference.terms import may_be_invalid
from plainbayes.numerics import Array, Numbers
from plainbayes.numerics.cubature_kinds import QuadratureRule

# Where a mixture is tested: at these many sds from its mean, and if it has none, at these quantiles
# of its components' centres too.
_TEST_SCORES = np.array([-2.9, -1.7, -0.6, 0.13, 0.9, 1.9, 3.1])
_FAR_LEVELS = [1e-4, 1e-3, 0.01, 0.1, 0.9, 0.99, 0.999, 0.9999]
_RANKS_TESTED = 5
# How much a cdf rises over one sd, in the bulk. It turns an error in a cdf into one in sds.
CDF_PER_SD = 0.2
# The share of the aim that a group's mixtures may lose with their lightest nodes.
_SPARED = 0.01
_LONGEST_TABLE = 2000


def mixture(core: Core, conditional: Distribution, rule: QuadratureRule | None = None) -> Mixture:
    """The mixture on one rule, which is exact if the core is a finite sum."""
    nodes = core.nodes(rule or core.rule, parents(conditional))
    unknown = [value for value in conditional.parameters if value.variables]
    nodes.keep(unknown)
    if core.dims:
        # Every member of a group pays for every node, so those that are too light to matter go.
        spared = np.log(core.aim * _SPARED / len(nodes.log_shares))
        nodes = nodes.where(nodes.log_shares > (spared if conditional.shape else LIGHTEST))
    parts = []
    for block in blocks(len(nodes.log_shares), work_of(unknown)):
        points = nodes.points(block)
        parts.append(flattened(unknown, [points[value] for value in unknown], 1)[0])
    points, log_shares = nodes.points(), nodes.log_shares
    for value, *each in zip(unknown, *parts, strict=True):
        points.values[value] = np.concatenate(each, axis=-1)
    batch = at_points(conditional, points)
    if may_be_invalid(conditional) and not np.all(batch.valid()):
        validity = np.broadcast_to(batch.valid(), batch.shape)
        is_valid = validity.reshape(-1, len(log_shares)).all(axis=0)
        batch = batch[(*[slice(None)] * len(conditional.shape), is_valid)]
        log_shares = log_shares[is_valid]
    return Mixture.from_logs(batch, log_shares)


def fine_mixture(
    core: Core,
    conditional: Distribution,
    quantity: Expression,
    moments: Moments | None,
    most_nodes: float,
) -> Approximation[Distribution]:
    """The quantity's mixture on a rule so fine that it has no lumps.

    Components that are narrow beside the gaps between nodes leave the error large. The `moments`,
    where they are within reach, say where to test it.
    """
    tested, members = conditional, None
    if conditional.shape:
        members = _telling_members(conditional.shape[0], moments)
        tested = members_of(conditional, members, conditional.shape)
    rows = (0,) * quantity.ndim if members is None else members
    known = None if moments is None else (moments.mean[rows], np.sqrt(moments.variance[rows]))
    x, centre, spread = _test_values(core, tested, known)
    # Each component would sum a long table for its cdf, where the mixture need sum only one.
    is_summed = isinstance(conditional, Summed) and not (
        conditional.shape or conditional.lists_probabilities
    )
    has_costly_cdf = is_summed and quantity.range[1] - quantity.range[0] > _LONGEST_TABLE
    cdfs: dict[QuadratureRule, Array] = {}

    def measure(rule: QuadratureRule) -> tuple[Array, Numbers]:
        found = mixture(core, tested, rule)
        if has_costly_cdf:
            return np.exp(found.log_density(np.round(x))), CDF_PER_SD / np.maximum(spread, 1)
        return cdfs.setdefault(rule, found.raw_cdf(x)), CDF_PER_SD

    best, error, rule = core.refine(measure, tested.parameters, most_nodes)
    # A group's quantiles are costly, so they take the first rule that proved good enough.
    for earlier, cdf in cdfs.items() if tested.shape else ():
        if (gap := error + float(np.abs(cdf - best).max()) / CDF_PER_SD) <= core.aim / 2:
            rule, error = earlier, gap
            break
    found = mixture(core, conditional, rule)
    if core.long_sum_in(tested.parameters) and not tested.shape:
        found.is_lumpy = _is_lumpy(core, conditional, found, x)  # type: ignore[attr-defined]
    whole: Distribution = found
    if has_costly_cdf:
        lower, upper = map(float, found.support())
        whole = Series(found.log_density, lower, upper, start=float(centre), tol=1e-8)
    spared = core.aim * _SPARED if tested.shape and core.dims else 0.0
    return Approximation(whole, max(error, whole.error, core.error, spared))


def _telling_members(size: int, moments: Moments | None) -> Array:
    """A few members to test: those with the least, middling and greatest mean, and variance."""
    ranks = np.linspace(0, size - 1, _RANKS_TESTED).astype(int)
    if moments is not None and moments.mean.shape == (size,):
        ranks = np.argsort([moments.mean, moments.variance])[:, ranks]
    return np.unique(ranks)


def _test_values(
    core: Core, tested: Distribution, known: tuple[Numbers, Numbers] | None
) -> tuple[Array, Numbers, Numbers]:
    """Values that cover the mixture's mass, and the centre and spread that they go by."""
    far, (centre, spread) = np.zeros((0, *tested.shape)), known or (np.nan, np.nan)
    if not np.all(np.isfinite(spread)):
        rough = mixture(core, tested)
        heaviest = (*[slice(None)] * len(tested.shape), int(rough.log_weights.argmax()))
        centre, spread = rough.components[heaviest].bulk()
        # Tails so heavy hold mass far beyond the heaviest component.
        centres = np.broadcast_to(rough.components.bulk()[0], rough.components.shape)
        weights = np.exp(rough.log_weights)
        far = np.quantile(centres, _FAR_LEVELS, -1, method="inverted_cdf", weights=weights)
    return np.concatenate([centre + np.multiply.outer(_TEST_SCORES, spread), far]), centre, spread


def _is_lumpy(core: Core, conditional: Distribution, found: Mixture, x: Array) -> bool:
    """Other nodes of a long sum give the same density, unless the components are narrow."""
    if not core.dims and len(found.weights) > np.ptp(x) * 2:
        return False
    rival, places = mixture(core, conditional, core.resummed(core.rule, 0)), np.round(x)
    return not np.allclose(found.log_density(places), rival.log_density(places), atol=1e-2)
