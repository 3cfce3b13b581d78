"""ArviZ gets each row's data, log likelihood and predictions, from the same draws."""

import numpy as np
import pytest
from scipy import stats

import plainbayes as pb
from plainbayes.inference.checks import pointwise

az = pytest.importorskip("arviz")
IS_BEFORE_1 = az.__version__.startswith("0.")

LABELS = [(site, day) for site in "abcd" for day in range(5)]


@pytest.fixture(scope="module")
def post():
    m = pb.Model()
    m.mu, m.sigma = pb.Normal(0, 10), pb.HalfNormal(3)
    m.y = pb.Normal(m.mu, m.sigma).each(LABELS)
    return m.given(y=[None, *np.random.default_rng(0).uniform(3, 7, 19)])


def test_rows_keep_their_labels_and_go_with_their_draws(post):
    found = post.to_arviz(rng=0)
    mu, sigma, row = found.posterior["mu"], found.posterior["sigma"], {"y_member": "('b', 2)"}
    truth = stats.norm.logpdf(float(found.observed_data["y"].sel(row)), mu, sigma)
    assert np.allclose(found.log_likelihood["y"].sel(row), truth)
    scores = np.asarray((found.posterior_predictive["y"] - mu) / sigma)
    assert scores.shape == (4, 1000, 19)
    assert scores.std() == pytest.approx(1, abs=0.02)
    by_row = getattr(az.loo(found, pointwise=True), "loo_i" if IS_BEFORE_1 else "elpd_i")
    assert by_row.values == pytest.approx(post.loo().pointwise, abs=0.05)


@pytest.mark.filterwarnings("ignore")
def test_the_predictive_plots_work(post):
    found = post.to_arviz(50, rng=0)
    if IS_BEFORE_1:
        axes = az.plot_ppc(found, kind="cumulative", num_pp_samples=5)
        pit = az.loo_pit(found, y="y")
    else:
        plots = az.plot_ppc_dist(found, kind="ecdf", num_samples=5, backend="matplotlib")
        axes, pit = plots.viz["figure"].item().axes[0], az.loo_pit(found)["y"]
    assert axes.has_data()
    assert np.all((pit > 0) & (pit < 1))


def test_counted_rows_are_repeated_and_censored_ones_have_their_chances():
    m = pb.Model()
    m.rate = pb.Gamma(2, rate=1)
    m.y = pb.Exponential(rate=m.rate)
    found = m.given(y=pb.Repeated(pb.Censored([1, 3], right=[0, 1]), [2, 1])).to_arviz(5)
    rate = found.posterior["rate"].values
    assert found.observed_data["y"].values.tolist() == [1, 1, 3]
    truth = np.dstack([np.log(rate) - rate, np.log(rate) - rate, -3 * rate])
    assert np.allclose(found.log_likelihood["y"], truth)


def test_labels_go_as_positions_and_vectors_have_one_log_likelihood():
    m = pb.Model()
    m.p = pb.Dirichlet([1, 1, 1])
    m.y, m.kind = pb.Multinomial(4, m.p), pb.Pmf(["u", "v"])
    found = m.given(y=[[1, 1, 2], [0, 4, 0]], kind=["v", "v", "u"]).to_arviz(5)
    assert found.log_likelihood["y"].shape == (4, 5, 2)
    assert found.posterior_predictive["y"].shape == (4, 5, 2, 3)
    assert found.observed_data["kind"].values.tolist() == [1, 1, 0]


def test_a_state_that_a_row_reveals_is_summed_out():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.buys = pb.Bernoulli(m.p).each(3)
    m.y = pb.choose(m.buys, {0: 0, 1: pb.Exponential(rate=1)})
    found = m.given(y=[0, 2, 0]).to_arviz(5)
    p = found.posterior["p"].values
    assert np.allclose(found.log_likelihood["y"], np.log(np.dstack([1 - p, p / np.e**2, 1 - p])))


def test_a_chain_has_a_row_for_each_step_that_was_seen():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.y = pb.MarkovChain(4, [0.5, 0.5], [[1 - m.p, m.p], [0.5, 0.5]])
    found = m.given(y=[0, None, 0, 1]).to_arviz(50, rng=0)
    assert np.allclose(found.log_likelihood["y"][..., -1], np.log(found.posterior["p"]))
    assert found.observed_data["y"].values.tolist() == [0, 0, 1]
    assert np.all(found.posterior_predictive["y"].std(["chain", "draw"]) > 0.3)


def test_too_many_rows_leave_the_unknowns_alone(post, monkeypatch):
    monkeypatch.setattr(pointwise, "MAX_POINTWISE_DRAWS", 100)
    assert list(post.to_arviz(10)) == ["posterior"]
