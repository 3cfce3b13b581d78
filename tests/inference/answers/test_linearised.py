import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.inference.answers.linearised import with_linear_part


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("known", "hidden"), [(0.3, 0.0), (0.3, 0.05), (0.3, 0.12), (0.2, 0.6)])
def test_a_lognormal_is_found_within_its_stated_error(known, hidden, seed):
    rng = np.random.default_rng(seed)

    def draw(size, _):
        a, b = rng.normal(size=(2, size))
        return np.array([[a, np.exp(known * a + hidden * b)]])

    (found,) = with_linear_part(pb.Normal([0], 1), draw, 100, 0.0)
    truth, levels = stats.lognorm(np.hypot(known, hidden)), [0.05, 0.5, 0.95]
    assert found.quantile_error < 0.1
    assert found.quantile(levels) == pytest.approx(
        truth.ppf(levels), abs=found.quantile_error * truth.std()
    )
    assert [found.mean(), found.std()] == pytest.approx(
        [truth.mean(), truth.std()], abs=found.error * truth.std()
    )


def test_a_heavy_tail_makes_the_moments_unsure_but_not_the_quantiles():
    rng = np.random.default_rng(0)

    def draw(size, _):
        return np.array([[rng.normal(size=size), rng.standard_t(2, size)]])

    (found,) = with_linear_part(pb.Normal([0], 1), draw, 100, 0.0)
    assert found.quantile_error < 0.05 < found.error
    assert found.quantile(0.95) == pytest.approx(stats.t.ppf(0.95, 2), abs=0.15)
