"""Each exact step gives what the engine gives with that step switched off."""

import numpy as np
import pytest
from scipy.special import expit

import plainbayes as pb
from plainbayes.inference.posterior import Posterior

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 200))
GROUP = np.arange(200) % 2
# Either side may be off by the aim.
TOLERANCE = 2e-6
CASES = []


def case(rule, *settings, without=()):
    """Register a model for a rule, once for each setting. Rules in `without` would get in first."""

    def register(model):
        for number, setting in enumerate(settings or [None]):
            arguments = [setting] if settings else []
            name = f"{rule}-{model.__name__}-{number}"
            CASES.append(pytest.param(rule, frozenset(without), model, arguments, id=name))
        return model

    return register


SHARES = (
    pb.Beta(2, 3),
    pb.Beta(0.5, 0.5),
    pb.Uniform(0.2, 0.7),
    pb.Beta(2, 3).truncate(0.4, 1),
    pb.Mixture([pb.Beta(20, 20), pb.Beta(1, 4)], [0.7, 0.3]),
)
RATES = (
    pb.Gamma(0.6, rate=2),
    pb.Exponential(scale=3),
    pb.Flat(0),
    pb.Uniform(1, 2),
    pb.Mixture([pb.Gamma(30, rate=10), pb.Gamma(2, rate=4)], [0.5, 0.5]),
)
PLACES = (pb.Normal(1, 2), pb.Flat(), pb.Uniform(-50, 50), pb.Uniform(0, 1))


@case("update", *SHARES)
def every_likelihood_of_a_share(m, prior):
    m.p = prior
    m.a, m.b = pb.Bernoulli(m.p), pb.Binomial([5, 9], m.p)
    m.c, m.d = pb.Geometric(m.p), pb.NegativeBinomial(2.5, m.p)
    return m.given(a=[1, 0, 1], b=[0, 6], c=[1, 4], d=3)


@case("update", *RATES)
def every_likelihood_of_a_rate(m, prior):
    m.rate = prior
    m.a, m.b = pb.Poisson(m.rate * np.array([0.5, 2])), pb.Exponential(rate=3 * m.rate)
    m.c = pb.Gamma(2.5, rate=m.rate / 2)
    return m.given(a=[0, 5], b=pb.Censored([0.2, 0.6], right=[False, True]), c=[1.0, 2.5])


@case(
    "update",
    *PLACES,
    pb.HalfNormal(1),
    pb.Kde([-1, 0, 0.4, 3]),
    pb.Kde([0.1, 0.4, 3], lower=0),
    without=["integrate_gaussian_blocks"],
)
def a_normal_mean(m, prior):
    m.x = prior
    m.y = pb.Normal(1 - 2 * m.x, [1, 2, 0.5])
    return m.given(y=[0.3, -1, 0.9])


LIFETIMES = pb.Censored([1.2, 2.5, 1.1, 4.0, 1.7, 3.1, 2.2], right=np.arange(7) == 3)
SCALES = (
    pb.InverseGamma(3, 2),
    pb.InverseGamma(3, 2).truncate(0.5, 2),
    pb.LogUniform(),
    pb.LogUniform(0.1, 3),
    pb.Uniform(0, 4),
    pb.Mixture([pb.InverseGamma(30, 10), pb.InverseGamma(4, 9)], [0.5, 0.5]),
)


@case("update", *SCALES)
def every_likelihood_of_a_scale(m, prior):
    m.t = prior
    m.a, m.b = pb.Normal(1, np.sqrt(m.t * np.array([1, 3]))), pb.Laplace(0, 2 * m.t)
    m.c, m.d = pb.Weibull(2, m.t**0.5), pb.Pareto(1 / m.t, 1)
    return m.given(a=[0.2, 3], b=-1, c=LIFETIMES, d=LIFETIMES)


@case("update", pb.LogUniform(), pb.Flat(0))
def a_weibull_scale(m, prior):
    m.scale = prior
    m.y = pb.Weibull(1.7, m.scale)
    return m.given(y=LIFETIMES)


@case("update", lambda v: np.sqrt(v)[GROUP[:5]], lambda v: np.sqrt(2 * v[GROUP[:5]]))
def variances_about_an_unknown_mean(m, scale):
    m.mu, m.v = pb.Normal(0, 1), pb.InverseGamma(6, 5).each(2)
    m.y = pb.Normal(m.mu, scale(m.v))
    return m.given(y=NOISE[:5])


@case(
    "update",
    (pb.Gamma(6, rate=6), lambda w, x: pb.Normal(x, w**-0.5), [0.5, 3]),
    (pb.InverseGamma(6, 6), lambda w, x: pb.Exponential(scale=w * x), [0.5, 3]),
    (pb.Beta(3, 4), lambda w, x: pb.Geometric(1 - w), [1, 3]),
)
def one_value_for_each_member(m, setting):
    prior, family, y = setting
    m.x, m.w = pb.LogNormal(0, 0.5), prior.each(2)
    m.y = family(m.w, m.x)
    return m.given(y=y)


@case("update")
def a_change_in_variance(m):
    m.day, m.early, m.late = pb.DiscreteUniform(1, 5), *[pb.InverseGamma(5, 4)] * 2
    m.y = pb.Normal(0, pb.where(np.arange(6) < m.day, m.early**0.5, m.late**0.5))
    return m.given(y=NOISE[:6] * np.arange(1, 7))


@case("update")
def a_flat_share_of_unknown_trials(m):
    m.n, m.p = pb.DiscreteUniform(1, 20), pb.Uniform(0, 1)
    m.k = pb.Binomial(m.n, m.p)
    return m.given(k=[6, 9])


@case("update", pb.Pareto(2, 1), pb.Pareto(3, 9), pb.Uniform(0, 10), pb.Flat(0))
def an_upper_edge(m, prior):
    m.top = prior
    m.y = pb.Uniform(0, m.top)
    return m.given(y=[1, 4.5, 2, 3, 0.2, 2.2])


@case("update", pb.PowerLaw(1), pb.PowerLaw(2, upper=500), pb.DiscreteUniform(1, 1000))
def serial_numbers(m, prior):
    m.n = prior
    m.seen = pb.DiscreteUniform(1, m.n)
    return m.given(seen=[30, 60, 90, 12])


@case("update")
def shares_of_a_whole(m):
    m.shares = pb.Dirichlet([1, 2, 0.7])
    m.one, m.many = pb.Categorical(m.shares), pb.Multinomial(6, m.shares)
    return m.given(one=[0, 2, 2], many=[3, 2, 1])


@case("update")
def a_share_held_by_an_event(m):
    m.p = pb.Beta(2, 2)
    m.k = pb.Binomial(10, m.p)
    return m.given(m.p < 0.6, k=8)


@case("update")
def a_share_of_unknown_trials(m):
    m.n, m.p = pb.DiscreteUniform(5, 40), pb.Beta(2, 2)
    m.k = pb.Binomial(m.n, m.p)
    return m.given(k=[6, 9])


@case("update")
def rates_under_an_unknown_prior(m):
    m.scale = pb.LogNormal(0, 0.5)
    m.rate = pb.Gamma(2, scale=m.scale).each(["a", "b"])
    m.k = pb.Poisson(m.rate[["a", "b", "b"]] * np.array([1, 2, 3]))
    return m.given(k=[4, 0, 2])


@case("update")
def a_change_point(m):
    m.day, m.early, m.late = pb.DiscreteUniform(1, 5), pb.Gamma(2, rate=1), pb.Gamma(2, rate=1)
    m.k = pb.Poisson(pb.where(np.arange(6) < m.day, m.early, m.late))
    return m.given(k=[4, 6, 3, 0, 1, 1])


@case("thin", pb.Poisson, lambda rate: pb.Binomial(40, rate / 20))
def a_thinned_count(m, family):
    m.rate = pb.Uniform(1, 20)
    m.n = family(m.rate)
    m.k = pb.Binomial(m.n, 0.3)
    return m.given(k=4)


@case("thin")
def thinning_twice_by_an_unknown_chance(m):
    m.p, m.n = pb.Beta(3, 3), pb.Poisson(12)
    m.caught = pb.Binomial(m.n, m.p)
    m.k = pb.Binomial(m.caught, 0.5)
    return m.given(k=2)


@case(
    "remove_barren", pb.Poisson, lambda rate: pb.Normal(rate, 1), lambda rate: pb.Uniform(0, rate)
)
def a_member_with_no_data(m, family):
    m.rate = pb.LogNormal(0, 0.5)
    m.member = family(m.rate).each(2)
    m.k = pb.Poisson(np.exp(m.member[0] / 4))
    return m.given(k=3)


@case("integrate_confined", lambda a, b: a > b, lambda a, b: (b < 2 * a + 1) & (b > a))
def an_order(m, event):
    m.a, m.b = pb.Gamma(3, rate=2), pb.StudentT(9, 1, 1)
    return m.given(event(m.a, m.b))


@case("integrate_confined", lambda n: n >= 4, lambda n: (n > 1) & (n < 6))
def a_count_known_only_by_bounds(m, event):
    m.rate = pb.LogNormal(1, 0.5)
    m.n = pb.Poisson(m.rate)
    return m.given(event(m.n))


@case("integrate_gaussian_blocks", *PLACES[:3])
def a_line(m, prior):
    m.a, m.b, m.sigma = prior, pb.Normal(0, 1), pb.HalfNormal(2)
    m.y = pb.Normal(m.a + m.b * X[:12], m.sigma)
    return m.given(y=X[:12] + NOISE[:12])


@case(
    "integrate_gaussian_blocks",
    (pb.LogUniform(), lambda v: pb.Normal(0, 10 * v**0.5)),
    (pb.LogUniform(), lambda v: pb.Uniform(-100, 100)),
    (pb.InverseGamma(3, 2), lambda v: pb.Normal(1, np.sqrt(v / 2))),
    (SCALES[-1], lambda v: pb.Normal(1, np.sqrt(v / 2))),
    without=["update"],
)
def a_mean_and_a_variance(m, priors):
    m.v = priors[0]
    m.mu = priors[1](m.v)
    m.y = pb.Normal(m.mu, np.sqrt(m.v))
    return m.given(y=pb.Repeated(NOISE[:8], np.arange(8) % 3 + 1))


@case("integrate_gaussian_blocks", NOISE[:2], NOISE[:6].reshape(3, 2))
def correlated_readings(m, y):
    m.a, m.b, m.s = pb.Normal(0, 1), pb.Normal(1, 2), pb.LogNormal(0, 0.3)
    m.y = pb.MultivariateNormal([m.a, m.a + m.b], m.s**2 * np.array([[1, 0.6], [0.6, 2]]))
    return m.given(y=y)


@case("integrate_gaussian_blocks")
def correlated_coefficients(m):
    m.beta = pb.MultivariateNormal([0, 1], [[1, 0.6], [0.6, 2]])
    m.y = pb.Normal(X[:10].reshape(5, 2) @ m.beta, [1, 2, 1, 0.5, 1])
    return m.given(y=NOISE[:5])


@case("integrate_gaussian_blocks", True, False)
def normal_groups(m, is_centred):
    m.mu, m.tau = pb.Normal(0, 2), pb.Gamma(4, rate=4)
    m.z = (pb.Normal(m.mu, m.tau) if is_centred else pb.Normal(0, 1)).each(2)
    m.y = pb.Normal((m.z if is_centred else m.mu + m.tau * m.z)[GROUP[:5]], 1)
    return m.given(y=NOISE[:5] + GROUP[:5])


@case("integrate_gaussian_blocks")
def a_random_walk(m):
    m.first = pb.Normal(0, 1)
    m.second = pb.Normal(0.8 * m.first + 1, 0.5)
    m.third = pb.Normal(m.second - m.first, 0.5)
    m.y = pb.Normal([m.second, m.third], 1)
    return m.given(y=[2, -1])


@case(
    "integrate_plate",
    lambda e: pb.Binomial(8, expit(e)),
    lambda e: pb.Poisson(np.exp(e)),
    lambda e: pb.Laplace(e, 1),
    lambda e: pb.Uniform(e - 4, e + 4),
)
def group_effects(m, family):
    m.mu = pb.Normal(0, 1)
    m.effect = pb.Normal(m.mu, 0.8).each(2)
    m.y = family(m.effect[GROUP[:3]])
    return m.given(y=[1, 4, 2])


@case("integrate_plate")
def group_effects_with_kinks(m):
    m.effect = pb.Normal(0, 0.8).each(4)
    m.y = pb.Laplace(m.effect[[0, 1, 1, 2, 3, 3]], 1)
    return m.given(y=NOISE[:6])


@case("integrate_plate")
def hidden_classes(m):
    m.mu = pb.StudentT(8, 2, 1)
    m.kind = pb.Bernoulli(0.3).each(5)
    m.y = pb.StudentT(4, m.kind * m.mu, 1)
    return m.given(y=[0.1, 3.2, -1, 2.5, 1.4])


@case(
    "reduce_rows",
    (lambda a, b: pb.Normal(a + GROUP, b), NOISE + 1),
    (pb.LogNormal, np.exp(NOISE + 1)),
    (lambda a, b: pb.Gamma(a, rate=b), RNG.gamma(2, size=200)),
    (lambda a, b: pb.Exponential(scale=a + b * GROUP), RNG.exponential(2, 200)),
    (lambda a, b: pb.Poisson(a + b * GROUP), RNG.poisson(2, 200)),
    (lambda a, b: pb.Uniform(-a, b), RNG.uniform(-1, 2, 200)),
    (pb.Weibull, pb.Censored(RNG.integers(1, 5, 200), right=GROUP == 1)),
    (pb.Normal, pb.Repeated(NOISE + 1, RNG.integers(0, 4, 200))),
)
def many_rows(m, setting):
    family, y = setting
    m.a, m.b = pb.LogNormal(0, 1), pb.LogNormal(0, 1)
    m.y = family(m.a, m.b)
    return m.given(y=y)


@case("compress_normal_rows", lambda m: m.sigma, lambda m: m.sigma * (1 + X**2))
def a_long_regression(m, scale):
    m.a, m.b, m.sigma = pb.StudentT(5, 0, 2), pb.StudentT(5, 0, 2), pb.HalfNormal(2)
    m.y = pb.Normal(m.a + m.b * X, scale(m))
    return m.given(y=1 + X + NOISE)


@case("use_logits", pb.Bernoulli, lambda p: pb.Binomial(3, p))
def a_logistic_regression(m, family):
    m.a, m.b = pb.Normal(0, 2), pb.Normal(0, 2)
    m.y = family(expit(m.a + m.b * X[:30]))
    return m.given(y=(X + NOISE > 0)[:30])


@case("sum_over_stretches", pb.Uniform(0, 6), pb.Normal(3, 2))
def a_continuous_change_point(m, prior):
    m.change = prior
    m.k = pb.Poisson(pb.where(np.arange(6) < m.change, 6, 2))
    return m.given(k=[5, 7, 4, 3, 1, 2])


@case("take_margin", [None, 7, 5, 3], [4, 7, 5, None])
def two_captures(m, counts):
    m.n, m.p = pb.DiscreteUniform(10, 60), pb.Beta(2, 3)
    m.k = pb.Multinomial(m.n, [(1 - m.p) * 0.6, m.p * 0.6, (1 - m.p) * 0.4, m.p * 0.4])
    return m.given(k=counts)


@case("whiten", without=["split_vector"])
def a_correlated_pair(m):
    m.c = pb.Uniform(0, 1)
    m.w = pb.MultivariateNormal([0, 1], [[1, m.c], [m.c, 2]])
    m.y = pb.Normal(m.w[0] + m.w[1] * X[:5], 1)
    return m.given(y=NOISE[:5])


@case("split_if_used_singly")
def members_used_one_at_a_time(m):
    m.rate = pb.Gamma(2, rate=1).each(2)
    m.a, m.b = pb.Poisson(m.rate[0]), pb.Exponential(rate=m.rate[1])
    return m.given(a=3, b=0.7)


@case("split_vector")
def an_ordered_pair_of_members(m):
    m.x = pb.Normal(0, 1).each(2)
    return m.given(m.x[[0]] < m.x[[1]])


def working(post):
    return str(post.explain()), [type(n) for term in post.solution.plan.terms for n in term.nodes()]


def members(distribution):
    shape = distribution.shape + distribution.event_shape
    return [distribution[i] for i in range(shape[0])] if shape else [distribution]


@pytest.mark.parametrize(("rule", "without", "model", "arguments"), CASES)
def test_a_rule_changes_the_working_but_not_the_answer(rule, without, model, arguments):
    stated = model(pb.Model(), *arguments)
    on, off = (Posterior(stated.graph, stated.evidence, s) for s in (without, without | {rule}))
    assert working(on) != working(off)
    for name in on:
        for a, b in zip(members(on[name]), members(off[name]), strict=True):
            error, places = TOLERANCE * a.std(), a.quantile([0.1, 0.5, 0.9])
            assert (b.mean(), b.std()) == pytest.approx((a.mean(), a.std()), abs=error), name
            assert b.cdf(places) == pytest.approx(a.cdf(places), abs=TOLERANCE), name
    if all(prior.is_proper for prior in stated.graph.priors.values()):
        assert off.log_evidence == pytest.approx(on.log_evidence, abs=TOLERANCE)
