"""Where unknowns make a parameter invalid there is no mass, even if nothing is observed."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from plainbayes.display.formulas import Formula, call
from plainbayes.distributions import Dirichlet, Distribution
from plainbayes.distributions.choice import Choice
from plainbayes.distributions.derived.ordered import Ordered
from plainbayes.distributions.parametric.family import Family
from plainbayes.distributions.symbolic import OfDistribution, at_points, concrete, parents, uncut
from plainbayes.errors import PlainBayesError
from plainbayes.expressions import Constant, Expression, Layout, Points, Variable, in_order
from plainbayes.expressions.calls import is_call
from plainbayes.expressions.intervals import Span
from plainbayes.expressions.missing_rows import AS_NAN, may_be, require_present
from plainbayes.expressions.operations import ARITHMETIC
from plainbayes.expressions.workload import work_of
from plainbayes.inference.terms import may_be_invalid, parameter_edges
from plainbayes.numerics import Array

_MOST_TRIALS, _MOST_WORK = 512, 2_000_000


def validity_events(
    distribution: Distribution, priors: Mapping[Variable, Distribution]
) -> list[Expression]:
    """What must hold for the parameters to be valid.

    Ranges alone cannot show that a / (a + b) is at most 1, and a needless event would tie its
    unknowns together. So an event is kept only if it fails for some trial values.
    """
    if not distribution.has_unknowns or not may_be_invalid(distribution):
        return []
    is_valid, rng = _IsValid(distribution), np.random.default_rng(0)
    count = int(np.clip(_MOST_WORK / work_of([is_valid]), 16, _MOST_TRIALS))
    unknowns = in_order(parents(distribution))
    points = Points({v: _trial_values(v, priors.get(v), count, rng) for v in unknowns})

    def holds(test: Array) -> Array:
        return np.broadcast_to(test.all(axis=tuple(range(test.ndim - 1))), count)

    # What overflows or underflows says nothing.
    is_open = np.ones(count, bool)
    for node in is_valid.nodes():
        if node.variables and getattr(points[node], "dtype", None) == np.float64:
            size = np.abs(points[node])
            is_open &= holds(~((size > 1e100) | (size > 0) & (size < 1e-100)))
    events = []
    for event in [*parameter_edges(distribution), is_valid]:
        # A row with a missing predictor is never valid, which says nothing about the unknowns.
        is_void = _has_non_finite(event) and not holds(points[event]).any()
        if np.any(is_open & ~holds(points[event])) and not is_void:
            events.append(event)
            is_open &= holds(points[event])
    return events


def is_symmetric(matrix: Expression) -> bool:
    """Whether it is so for trial values of its unknowns, however its entries were spelt."""
    rng = np.random.default_rng(0)
    values = Points({v: _trial_values(v, None, 16, rng) for v in in_order(matrix.variables)})[
        matrix
    ]
    return np.allclose(values, values.swapaxes(0, 1), rtol=1e-8, atol=0, equal_nan=True)


def require_known_numbers(name: Variable, distribution: Distribution) -> None:
    """Refuse a missing or infinite number, as in a predictor, that no `where` keeps out."""
    _require_parameters_present(distribution)
    family = uncut(distribution)
    for value in family.parameters if isinstance(family, Family) else ():
        if not value.children or not _has_non_finite(value):
            continue
        rng = np.random.default_rng(0)
        points = Points({v: _trial_values(v, None, 32, rng) for v in in_order(value.variables)})
        is_lost = np.atleast_1d(~np.isfinite(points[value] * 1.0).any(axis=-1))
        if is_lost.any():
            raise PlainBayesError(
                f"{name} depends on `{value}`, which is NaN or infinite in {is_lost.sum()} of its "
                f"rows (the first at position {np.argwhere(is_lost)[0, 0]}), whatever the unknowns "
                "are. Drop or fill the rows with missing values, or guard them with pb.where."
            )


def _require_parameters_present(distribution: Distribution, rows: Array | bool = True) -> None:
    if isinstance(distribution, Choice):
        for case, option in zip(distribution.cases, distribution.options, strict=True):
            _require_parameters_present(option, may_be(case, True))
        return
    for value, event_ndim in distribution.parameters_with_ndim():
        if isinstance(value, Expression) and (value.variables or value.shape):
            chosen = np.reshape(rows, np.shape(rows) + (1,) * event_ndim) if event_ndim else rows
            require_present(value, AS_NAN, chosen)


def _has_non_finite(expression: Expression) -> bool:
    """Whether a NaN or an infinity is in one of its arrays, or in its arithmetic."""
    return any(
        part.value.dtype == float and not np.isfinite(part.range).all()
        for node in expression.nodes()
        for part in node.children
        if isinstance(part, Constant) and (part.shape or is_call(node, *ARITHMETIC))
    )


class _IsValid(OfDistribution):
    is_event = True

    def compute(self, layout: Layout, *values: Array) -> Array:
        points = Points(dict(zip(self.children, values, strict=True)), layout.rank)
        batch = at_points(self.distribution, points)
        return np.broadcast_to(batch.valid(), batch.shape)

    def span(self, *spans: Span) -> Span:
        return 0.0, 1.0

    def write(self, *parts: Formula) -> Formula:
        return call("valid", concrete(self.distribution))


def _trial_values(
    variable: Variable, prior: Distribution | None, count: int, rng: np.random.Generator
) -> Array:
    """Values from all over the range, of every size, and not only where the prior is."""
    shape, (lower, upper) = (*variable.shape, count), variable.range
    if variable.table is not None:
        return rng.choice(variable.table, shape)
    # Members share a size, or some one of many would nearly always overflow.
    sizes = np.exp(rng.normal(0, 8, count) * rng.random(count) + rng.normal(0, 1, shape))
    if isinstance(prior, Dirichlet):
        return sizes / sizes.sum(axis=-2, keepdims=True)
    if np.isfinite([lower, upper]).all():
        values = lower + (upper - lower) / (1 + sizes)
    elif lower == -np.inf and upper == np.inf:
        values = sizes * rng.choice([-1, 1], shape)
    else:
        values = lower + sizes if upper == np.inf else upper - sizes
    if isinstance(prior, Ordered):
        return np.sort(values, axis=-2)
    return np.rint(values) if variable.is_discrete else values
