import numpy as np
from numpy.testing import assert_allclose
from scipy import special, stats

from plainbayes.numerics.newton import invert_scores, newton


def test_roots_that_settle_are_right_to_rounding():
    targets = np.linspace(0.5, 4, 50)
    roots, is_settled = newton(lambda x: (targets - x**3) / (3 * x * x), np.ones(50), 0.1, 5)
    assert is_settled.all()
    assert_allclose(roots, np.cbrt(targets), rtol=1e-15)


def test_a_root_past_a_limit_ends_on_the_limit():
    assert newton(lambda x: 7 - x, np.zeros(1), -1, 1)[0] == 1


def test_a_cycle_or_an_undefined_step_does_not_pass_for_a_root():
    roots, is_settled = newton(lambda x: np.array([-2, np.nan]) * x, np.ones(2), -5, 5)
    assert not is_settled.any()
    assert roots[1] == 1


def test_skewed_quantiles_take_a_few_steps():
    d, goal, calls = stats.gamma(2), np.linspace(-4, 3, 8), []

    def score(x):
        calls.append(x)
        return special.ndtri(d.cdf(x))

    found, is_settled = invert_scores(score, d.logpdf, goal, (2, 1.4), d.support())
    assert is_settled.all()
    assert len(calls) <= 6
    assert_allclose(found, d.ppf(special.ndtr(goal)), rtol=1e-12)
