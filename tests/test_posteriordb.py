"""Real models and data, against long runs of Stan."""

import pytest
from posteriordb_models import MODELS

import plainbayes as pb

MAY_BE_REFUSED = "gp_pois_regr-gp_pois_regr"


def marginal(post, label):
    """Stan counts from 1, as in "beta[1]"."""
    name, _, index = label.rstrip("]").partition("[")
    return post[name][int(index) - 1] if index else post[name]


def assert_agrees_with_stan(post, case):
    for label, stan in case["reference"].items():
        found = marginal(post, label)
        assert found.mean() == pytest.approx(stan["mean"], abs=4 * stan["mcse"]), label
        assert found.std() == pytest.approx(stan["sd"], rel=0.05), label


def test_every_case_has_a_model(third_party):
    assert MODELS.keys() == third_party("posteriordb").keys()


@pytest.mark.parametrize("name", [name for name in MODELS if name != MAY_BE_REFUSED])
def test_the_posterior_agrees_with_stan(name, shared, third_party):
    post = MODELS[name](shared / "data" / "posteriordb")
    assert_agrees_with_stan(post, third_party("posteriordb")[name])
    assert post.error <= 1e-3


def test_thirteen_coupled_unknowns_are_right_or_refused(shared, third_party):
    try:
        post = MODELS[MAY_BE_REFUSED](shared / "data" / "posteriordb")
    except (pb.AccuracyError, pb.LimitError) as refusal:
        assert "rho" in str(refusal)
        assert "sampler" in str(refusal)
    else:
        assert_agrees_with_stan(post, third_party("posteriordb")[MAY_BE_REFUSED])
