"""Errors pass from a distribution to whatever is made from it."""

import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr

import plainbayes as pb
from plainbayes.distributions.accuracy import inherit
from plainbayes.inference.answers.batches import Batch

ERROR = 1e-5


class Costly(pb.Distribution):
    """A standard Normal that counts how often its errors are read, and pickles no state."""

    reads = 0

    def log_density(self, x):
        return pb.Normal().log_density(x)

    def raw_tail(self, x, upper):
        return ndtr(-x if upper else x)

    def bulk(self):
        return 0.0, 1.0

    def __getstate__(self):
        return {}

    @property
    def error(self):
        Costly.reads += 1
        return ERROR

    @property
    def quantile_error(self):
        Costly.reads += 1
        return 10 * ERROR


KINDS = {
    "family": pb.Normal(),
    "table": pb.Pmf([1, 2, 2]),
    "mixture": pb.Mixture([pb.Normal(), pb.Laplace()]),
    "cut": pb.Normal().truncate(0),
    "density": pb.Normal().reweight(np.exp),
    "own errors": Costly(),
    "batch": Batch([pb.Normal(), pb.Laplace()]),
}


@pytest.mark.parametrize("d", KINDS.values(), ids=KINDS)
def test_any_distribution_inherits_and_pickles(d):
    before, rough = d.error, inherit(d, 3e-3, 4e-3)
    for each in (rough, pickle.loads(pickle.dumps(rough)), inherit(rough, 5e-3)):
        assert type(each) is type(d)
        assert (each.error, each.quantile_error) == pytest.approx((5e-3, 5e-3))
    assert d.error == before
    assert inherit(d, 0.0, pb.Normal(3, 1), d) is d


def test_errors_are_no_part_of_equality():
    for d in (pb.Beta(2, 3), pb.Pmf([1, 2])):
        assert {d: "same"}[inherit(d, ERROR)] == "same"


def test_errors_are_read_only_when_asked_for():
    Costly.reads = 0
    made = [2 * Costly() + Costly(), Costly().max_of(3), pb.Mixture([Costly(), Costly()])]
    assert Costly.reads == 0
    assert made[0].error == pytest.approx(2**0.5 * ERROR)
    assert made[1].error == pytest.approx(30 * ERROR)


OPERATIONS = {
    "affine": lambda d: 1 - 2 * d,
    "sum": lambda d: pb.Poisson(2) + d,
    "product": lambda d: d * pb.Beta(2, 3),
    "ratio": lambda d: 1 / (d + 1),
    "atoms": lambda d: pb.Bernoulli(0.5) * d + 1,
    "map": lambda d: d.map(np.sqrt),
    "steps": lambda d: d.map(lambda x: x > 2),
    "cut": lambda d: d.truncate(2),
    "reweight": lambda d: d.reweight(np.sqrt),
    "grid": lambda d: d.on_grid(range(1, 9)),
    "sum_of": lambda d: d.sum_of(3),
    "max_of": lambda d: d.max_of(3),
    "min_of": lambda d: d.min_of(3),
    "mixture": lambda d: pb.Mixture([d, d + 1, d + 2, d + 3]),
    "member": lambda d: (d + np.arange(3))[1],
}


@pytest.mark.parametrize("d", [pb.Gamma(3, rate=1), pb.Poisson(3), pb.Pmf([1, 2, 5])], ids=repr)
@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_every_operation_keeps_the_error(operation, d):
    assert operation(d).error < 1e-8
    result = operation(inherit(d, ERROR))
    assert ERROR <= result.error <= result.quantile_error < 5 * ERROR


def test_components_keep_the_error_of_a_vector():
    assert inherit(pb.Dirichlet([1, 2, 3]), ERROR)[0].error == ERROR
    assert inherit(KINDS["batch"], ERROR)[1].error == ERROR


def test_stated_errors_cover_those_of_a_shifted_input():
    rough, true = inherit(pb.Normal(ERROR, 1), ERROR), pb.Normal()
    for operation in (
        lambda d: d.sum_of(100),
        lambda d: d + d + d,
        lambda d: (d + 9) * (d + 9),
        lambda d: d.max_of(50),
        lambda d: d.map(lambda x: x**3),
        lambda d: d.truncate(1),
    ):
        found, truth = operation(rough), operation(true)
        assert abs(found.mean() - truth.mean()) <= 1.001 * found.error * truth.std()
    for question in (
        lambda d: d.expect(lambda x: 1000 * x + 5),
        lambda d: d.expect(np.exp),
        lambda d: d.prob_gt(0.5),
        lambda d: pb.Laplace().prob_lt(d),
    ):
        found = question(rough)
        assert found.error / 10 < abs(found - question(true)) <= 1.001 * found.error


def test_a_cut_to_a_tail_magnifies_the_error_until_it_is_refused():
    rough = inherit(pb.Normal(), ERROR)
    assert rough.truncate(2).error == pytest.approx(ERROR / ndtr(-2))
    assert rough.reweight(lambda x: x > 2).error == pytest.approx(ERROR / ndtr(-2))
    for condition in (lambda: rough.truncate(4), lambda: rough.reweight(lambda x: x > 4)):
        with pytest.raises(pb.AccuracyError, match=r"post\.given\(event\)"):
            condition()


def test_tails_that_are_accurate_in_themselves_can_be_cut():
    far = (pb.Gamma(2, rate=1) + pb.Normal()).truncate(60)
    assert far.mean() == pytest.approx(61 + 1 / 60, rel=1e-8)
    assert 0 < far.error < 1e-8


def test_updates_magnify_the_error_as_one_update_would():
    rates = np.linspace(0.01, 0.99, 99)
    table = prior = inherit(pb.Pmf(rates), ERROR)
    for _ in range(1000):
        table = table.update(rates).update(log_likelihood=np.log1p(-rates))
    at_once = prior.update(log_likelihood=stats.binom.logpmf(1000, 2000, rates))
    assert ERROR < table.error == pytest.approx(at_once.error)


def test_a_long_loop_of_sums_has_an_error():
    total = term = inherit(pb.Normal(), ERROR)
    for _ in range(2499):
        total = total + term
    assert total.error == pytest.approx(50 * ERROR)


def test_no_draws_from_a_batch_add_up_to_a_batch_of_zeros():
    assert pb.Beta([1, 2], 3).sum_of(0).mean().tolist() == [0, 0]


def test_a_decision_has_the_error_of_its_distribution():
    def gain(stake, x):
        return stake * x

    exact = pb.decide(pb.Normal(1, 2), [0, 100], gain)
    assert abs(exact.gain - 100) <= exact.error + 1e-13 < 1e-7
    rough = pb.decide(inherit(pb.Normal(1, 2), ERROR), [0, 100], gain)
    assert rough.error == pytest.approx(200 * ERROR, rel=1e-3)


def test_arithmetic_on_a_posterior_keeps_the_error():
    rng, m = np.random.default_rng(0), pb.Model()
    x = rng.normal(size=(40, 3))
    m.b = pb.Normal(0, 2).each(3)
    m.y = pb.Bernoulli(expit(x @ m.b))
    post = m.given(y=rng.random(40) < expit(x[:, 0]))
    slope = post[m.b[0]]
    assert post[2 * m.b[0]].error >= slope.error > 0
    assert pickle.loads(pickle.dumps(2 * slope)).quantile_error == slope.quantile_error
