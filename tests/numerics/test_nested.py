import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.modes import LaplaceFit
from plainbayes.numerics.nested import Nested, OverBudgetError


def unit(dims):
    return [LaplaceFit(np.zeros(dims), np.eye(dims))]


def funnel(u):
    return stats.norm.logpdf(u[0]) + stats.norm.logpdf(u[1], 0, np.exp(u[0]))


def test_a_funnel_has_its_total_and_variance():
    points, logs = Nested(funnel, unit(2), 1e-9).nodes()
    assert np.exp(logs).sum() == pytest.approx(1, rel=1e-8)
    assert np.exp(logs) @ points[0] ** 2 == pytest.approx(1, rel=1e-7)


def test_a_given_coordinate_leaves_its_marginal():
    x = np.array([[-3.0, 0, 2]])
    logs = Nested(funnel, unit(1), 1e-10, given=1).log_totals(x)
    assert_allclose(logs, stats.norm.logpdf(x[0]), atol=1e-9)


def test_a_jump_along_a_diagonal_is_followed():
    def log_f(u):
        return np.where(u[1] > u[0] + 1, stats.norm.logpdf(u).sum(axis=0), -np.inf)

    _, logs = Nested(log_f, unit(2), 1e-8, breaks=lambda outer, *_: outer.T + 1).nodes()
    assert np.exp(logs).sum() == pytest.approx(special.ndtr(-(0.5**0.5)), rel=1e-8)


def test_the_work_is_bounded():
    with pytest.raises(OverBudgetError):
        Nested(funnel, unit(2), 1e-9, most_points=1000).nodes()


def test_no_slice_is_integrated_twice():
    seen = []

    def log_f(u):
        seen.append(u)
        return funnel(u)

    Nested(log_f, unit(2), 1e-4).nodes()
    sums = np.array([1, np.pi]) @ np.hstack(seen)
    assert len(np.unique(sums)) > 0.9 * len(sums)
