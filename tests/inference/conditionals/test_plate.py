import numpy as np
import pytest
from scipy import special, stats
from scipy.integrate import quad

import plainbayes as pb


@pytest.mark.parametrize("df", [1.5, 2.2, 2.6])
def test_a_member_with_a_power_tail_has_its_true_moments(df):
    m = pb.Model()
    m.u = pb.StudentT(df, 0, 1).each(50)
    m.y = pb.Bernoulli(special.expit(m.u))
    u = m.given(y=np.arange(50) % 2)["u"]
    # By symmetry, one success leaves the prior's second moment as it was.
    mean = quad(lambda x: 2 * x * np.tanh(x / 2) * stats.t.pdf(x, df), 0, np.inf)[0]
    assert u.mean()[1] == pytest.approx(mean, abs=1e-6)
    assert u.std()[1] == pytest.approx(np.sqrt(stats.t.var(df) - mean**2), rel=1e-6)
