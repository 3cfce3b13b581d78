import numpy as np
import pytest

import plainbayes as pb

TWO_PARAMETERS = [
    pb.Beta,
    pb.Gamma,
    pb.InverseGamma,
    pb.Weibull,
    pb.Pareto,
    pb.Normal,
    pb.LogNormal,
    pb.Cauchy,
    pb.Laplace,
    pb.Uniform,
]


@pytest.mark.parametrize("family", TWO_PARAMETERS)
@pytest.mark.parametrize(
    "belief",
    [
        {0.05: 0.01, 0.95: 0.08},
        {0.9: 0.5001, 0.5: 0.5},
        {0.1: 1e-9, 0.6: 0.9},
        {0.01: 0.99, 0.99: 0.9999},
    ],
)
def test_the_fit_has_the_quantiles_asked_for(family, belief):
    fitted = family.from_quantiles(belief)
    assert type(fitted) is family
    np.testing.assert_allclose(fitted.cdf(list(belief.values())), list(belief), rtol=1e-9)


def test_one_parameter_takes_one_quantile():
    assert pb.Exponential.from_quantiles({0.5: 3}).rate == pytest.approx(np.log(2) / 3)
    assert pb.HalfCauchy.from_quantiles({0.5: 3}).scale == pytest.approx(3)


@pytest.mark.parametrize(
    ("family", "belief", "message"),
    [
        (pb.Beta, {0.05: 0.5, 0.95: 0.1}, "must rise"),
        (pb.Beta, {5: 0.1, 95: 0.5}, "between 0 and 1"),
        (pb.Beta, {0.05: 0.5, 0.95: 2}, "inside its support"),
        (pb.Gamma, {0.05: -1, 0.95: 2}, "inside its support"),
        (pb.Normal, {0.5: 1}, "one quantile for each"),
        (pb.Binomial, {0.1: 1, 0.9: 5}, "continuous family"),
    ],
)
def test_an_impossible_belief_is_refused(family, belief, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        family.from_quantiles(belief)
