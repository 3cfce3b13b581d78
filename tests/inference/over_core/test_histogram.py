import numpy as np
from scipy import stats

from plainbayes.inference.over_core import histogram


@np.errstate(all="ignore")
def test_a_few_far_points_do_not_hide_the_error_of_a_quantile():
    values = np.random.default_rng(0).normal(size=4000)
    weights = np.full(4000, 1 / 4000)
    values[0] = 1e6
    whole = histogram.histogram_of(values, weights, is_discrete=False)
    levels = stats.norm.cdf(np.linspace(-2.5, 2.5, 11))
    worst = np.abs(whole.quantile(levels) - stats.norm.ppf(levels)).max()
    assert worst <= histogram._error_of(whole, values, weights)
