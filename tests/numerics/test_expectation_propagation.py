import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit, logsumexp, softmax

from plainbayes.numerics.expectation_propagation import (
    Marginals,
    first_sites,
    laplace_sites,
    pair_terms,
    propagate,
    tilted,
)

COLUMN = np.zeros(1, int)


class OneUnknown:
    """A standard Normal unknown, which is the predictor of every row."""

    def __init__(self, rows):
        self.log_likelihood = lambda predictors, _: rows(predictors)

    def marginals(self, sites, _):
        precision, shift = 1 + sites.precision.sum(axis=0), sites.shift.sum(axis=0)
        at_zero = stats.norm.logpdf(0, sites.mean, sites.precision**-0.5).sum(axis=0)
        log_total = at_zero + (shift**2 / precision - np.log(precision)) / 2
        ones = np.ones(sites.shift.shape)
        return Marginals(ones * shift / precision, ones * precision**-0.5, log_total)


def solved(rows, count, x):
    problem = OneUnknown(rows)
    start = laplace_sites(problem, COLUMN, first_sites(problem, COLUMN, count))
    found = propagate(problem, COLUMN, start, 30, 1e-9)
    logs = stats.norm.logpdf(x) + count * rows(x)
    mean = x @ softmax(logs)
    sd = np.sqrt((x - mean) ** 2 @ softmax(logs))
    return problem, found, (logsumexp(logs) + np.log(x[1] - x[0]), mean, sd)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("count", "x"), [(0, (-9, 4)), (1e6, (13.8, 13.83))])
def test_with_one_row_it_is_exact(count, x):
    _, found, right = solved(lambda u: count * u - np.exp(u), 1, np.linspace(*x, 2001))
    assert found.log_total[0] == pytest.approx(right[0], abs=1e-5)
    assert np.ravel([found.mean, found.sd]) == pytest.approx(right[1:], abs=1e-5 * right[2])


def test_the_pairs_mend_most_of_what_is_left():
    problem, found, right = solved(log_expit, 8, np.linspace(-5, 9, 2001))
    q = problem.marginals(found.sites, COLUMN)
    h = tilted(problem, COLUMN, found.sites, q, 40, degree=6).moments[..., 0]
    log_total, mean, variance, linked = map(np.sum, pair_terms(1 - np.eye(8), h, h))
    sd = found.sd[0, 0]
    misses = np.subtract(right, [found.log_total[0], found.mean[0, 0], sd])
    left = misses - [log_total / 2, mean * sd, (variance + linked) * sd / 2]
    assert np.abs(left).max() < 0.3 * np.abs(misses).max()
