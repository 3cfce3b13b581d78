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
