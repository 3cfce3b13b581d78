import numpy as np
from scipy import special

import plainbayes as pb
from plainbayes.inference.over_core.pruning import pruned


def test_a_pruned_batch_of_mixtures_keeps_its_quantiles():
    rng = np.random.default_rng(0)
    prior, wins = rng.uniform(1, 5, (2, 800)), np.arange(150.0)[:, None]
    a, b, weights = prior[0] + wins, prior[1] + 200 - wins, rng.dirichlet(np.ones(800))
    few, error = pruned(pb.Mixture(pb.Beta(a, b), weights))
    assert len(few.weights) < 80
    assert error < 1e-6
    for q in (0.05, 0.5, 0.95):
        reached = special.betainc(a, b, few.quantile(q)[:, None]) @ weights
        assert np.abs(reached - q).max() < 1e-6


def test_a_fit_that_does_not_settle_prunes_nothing(monkeypatch):
    def unsettled(*_, **__):
        raise RuntimeError("Maximum number of iterations reached.")

    monkeypatch.setattr("scipy.optimize.nnls", unsettled)
    mixture = pb.Mixture(pb.Beta(np.arange(1.0, 7).reshape(2, 3), 4), np.ones(3) / 3)
    same, error = pruned(mixture)
    assert same is mixture
    assert error == np.inf


def test_members_that_differ_only_in_shape_are_all_kept_right():
    shapes = np.linspace(1, 4, 300) * np.resize([0.5, 8], 400)[:, None]
    whole = pb.Mixture(pb.StudentT(shapes, 0, 1), np.full(300, 1 / 300))
    few, error = pruned(whole)
    assert len(few.weights) < 50 and error < 1e-5
    assert np.abs(few.cdf(2.2) - whole.cdf(2.2)).max() < 1e-6
