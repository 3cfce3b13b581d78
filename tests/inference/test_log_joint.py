"""Cases, readings, labels and repeats mean what they say, whichever rule meets them."""

import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb

norm = stats.norm


@pytest.fixture
def m():
    return pb.Model()


def test_an_option_that_is_not_chosen_may_be_undefined(m):
    x, y = np.array([np.nan, 1, 2, 3]), np.array([1, 2, 0, 3])
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.Normal(m.a + pb.where(x > 0, m.b * x, 0), 1)
    design = np.column_stack([np.ones(4), np.nan_to_num(x)])
    truth = np.linalg.solve(design.T @ design + np.eye(2), design.T @ y)
    assert m.given(y=y)["b"].mean() == pytest.approx(truth[1])


def test_a_guarded_division_keeps_the_case_of_zero(m):
    m.n, m.a, m.b = pb.DiscreteUniform(0, 2), pb.Normal(0, 1), pb.Normal(0, 1)
    m.y = pb.Normal(m.b + pb.where(m.n, m.a / m.n, 0), 1)
    truth = special.softmax(norm.logpdf(1, 0, np.sqrt([2, 3, 2.25])))
    assert m.given(y=1)["n"].probs == pytest.approx(truth)


@pytest.mark.parametrize("step", [1, 2])
def test_a_choice_by_an_expression_keeps_every_option(m, step):
    m.z, m.a, m.b = pb.Bernoulli(0.5).each(2), pb.Normal(0, 1), pb.Normal(0, 1)
    count = step * (m.z[0] + m.z[1])
    m.y = pb.Normal(m.b + pb.choose(count, {0: 0, step: m.a, 2 * step: 2 * m.a}), 1)
    truth = special.softmax(np.log([1, 2, 1]) + norm.logpdf(3, 0, np.sqrt([2, 3, 6])))
    assert m.given(y=3)[count].probs == pytest.approx(truth)


def test_an_option_needs_valid_parameters_only_where_it_is_chosen(m):
    m.claims = pb.Poisson(1)
    m.total = pb.choose(m.claims > 0, {True: pb.Gamma(m.claims, rate=1), False: 0})
    assert m.given()["total"].mean() == pytest.approx(1)


def test_zeros_among_continuous_data_come_from_the_point(m):
    m.p, m.rate = pb.Beta(1, 1), pb.Gamma(2, rate=1)
    m.buys = pb.Bernoulli(m.p).each(5)
    m.spent = pb.choose(m.buys, {0: 0, 1: pb.Exponential(rate=m.rate)})
    post = m.given(spent=[0, 1.5, 0, 2, 0])
    assert (post["p"].mean(), post["rate"].mean()) == pytest.approx((3 / 7, 4 / 4.5))


def test_each_repeat_of_a_selector_draws_its_own_option(m):
    m.z = pb.Bernoulli(0.5)
    m.effect = pb.choose(m.z, {0: 0, 1: pb.Normal(0, 1)})
    m.y = pb.Normal(m.effect, 1)
    assert m.given(z=[1, 1, 0], y=[4, -4, 0])["effect"].mean() == pytest.approx([2, -2, 0])


def test_a_fraction_can_stand_beside_a_count(m):
    m.z = pb.Bernoulli(0.5)
    m.x = pb.choose(m.z, {0: 0.5, 1: pb.Poisson(2)})
    assert m.given()["x"].mean() == pytest.approx(1.25)
    assert m.given(x=0.5)["z"].mean() == 0
    with pytest.raises(pb.PlainBayesError, match="not whole"):
        m.w = pb.Mixture([pb.Pmf([0.5]), pb.Poisson(2)])


def test_a_table_of_fractions_can_be_censored(m):
    m.h = pb.Bernoulli(0.5)
    m.y = pb.choose(m.h, {0: pb.Pmf([0.5, 1.5]), 1: pb.Pmf([1.5, 2.5])})
    assert m.given(y=pb.Censored(0.5, right=True))["h"].mean() == pytest.approx(2 / 3)
    assert m.given(y=pb.Censored.between(1.5, 2.5))["h"].mean() == pytest.approx(1)


def test_a_reading_is_solved_for_an_unknown_that_always_moves_it(m):
    m.a, m.k, m.b = pb.Normal(0, 1), pb.Bernoulli(0.5), pb.Normal(3, 1)
    m.y, m.either = m.a + m.k * m.b, pb.where(m.k, m.a, m.b)
    both = norm.pdf(1, 3, 2**0.5)
    assert m.given(y=1)["k"].mean() == pytest.approx(both / (both + norm.pdf(1)))
    with pytest.raises(pb.PlainBayesError, match="cannot be solved"):
        m.given(either=1)


@pytest.mark.parametrize("value", [0, 1e-17, 1e-9, 3])
def test_a_reading_has_its_density_however_small_it_is(m, value):
    m.x = pb.LogNormal(0, 1)
    m.y = np.log(m.x)
    assert m.given(y=value).log_evidence == pytest.approx(norm.logpdf(value), abs=1e-12)


def test_rows_that_an_unknown_picks_are_not_merged(m):
    x = np.linspace(0, 3, 40)
    y = np.random.default_rng(1).poisson(np.exp(x / 2))
    m.k, m.a = pb.Bernoulli(0.5), pb.Normal(0, 1)
    m.curves = [m.a * x, m.a * x**2]
    m.y = pb.Poisson(np.exp(m.curves[m.k]))
    a = np.linspace(-1, 1.5, 2001)
    logs = [stats.poisson.logpmf(y, np.exp(np.outer(a, v))).sum(axis=1) for v in (x, x**2)]
    truth = special.softmax(logs + norm.logpdf(a)).sum(axis=0) @ a
    assert m.given(y=y)["a"].mean() == pytest.approx(truth)


def test_a_stretch_is_judged_where_its_comparison_is_defined(m):
    m.x = pb.Normal(10, 1)
    m.y = pb.Bernoulli(pb.where(np.log(m.x) < np.log(10), 0.9, 0.1))
    assert m.given(y=1).prob(m.x < 10) == pytest.approx(0.9)


def test_repeats_under_labels_go_to_their_own_members(m):
    pd = pytest.importorskip("pandas")
    m.rate = pb.Gamma(1, rate=1).each(["a", "b"])
    m.y = pb.Poisson(m.rate)
    data = {"b": [30, 40], "a": [1, 2]}
    for given in (data, pd.DataFrame(data)):
        assert m.given(y=given)["rate"].mean() == pytest.approx([4 / 3, 71 / 3])
    shuffled, ordered = pd.Series({"b": 1, "a": 0}), pd.Series({"a": 1, "b": 2})
    for attempt in (
        lambda: m.given(y=pb.Repeated(shuffled, [9, 1])),
        lambda: pb.Censored(ordered, right=shuffled),
        lambda: m.rate @ shuffled,
    ):
        with pytest.raises(pb.PlainBayesError, match="order"):
            attempt()
    with pytest.raises(pb.PlainBayesError, match="to_numpy"):
        pd.DataFrame(data) @ m.rate


def test_repeats_of_a_parent_are_refused_where_they_cannot_pair_up(m):
    m.b, m.x, m.pair = pb.Normal(0, 1), pb.Normal(0, 1), pb.Poisson(2).each(2)
    m.y, m.w = pb.Normal(m.b * m.x, 1), pb.Normal(m.b * m.pair.sum(), 1)
    assert m.given(x=[1, 3], y=[1, 3])["b"].mean() == pytest.approx(10 / 11)
    with pytest.raises(pb.PlainBayesError, match="many values"):
        m.given(pair=[[1, 2], [3, 4]], w=[3, 7])
    with pytest.raises(pb.PlainBayesError, match="share one x"):
        m.given(x=1, y=[2, 2]).given(x=5)


def test_a_product_of_events_counts_them(m):
    m.z = pb.Bernoulli(0.5).each(3)
    rows = np.array([[True, True, False], [True, True, True]])
    assert m.given()[rows @ (m.z == 1)].mean() == pytest.approx([1, 1.5])


def test_masks_and_positions_are_not_taken_for_labels(m):
    m.t = pb.Normal([0, 10, 5], 1).each([2, 0, 1])
    post = m.given()
    assert post[m.t[[True, False, True]]].mean() == pytest.approx([0, 5])
    assert post[pb.Normal(m.t, 1).mean()[0]].mean() == pytest.approx(10)
    assert post.prob(m.t.argmax() == 1) > 0.99
    with pytest.raises(pb.PlainBayesError, match="mask"):
        m.t[m.t > 0]


def test_a_parameter_of_length_one_counts_for_every_row(m):
    m.rate = pb.Gamma(2, rate=1)
    m.y = pb.Poisson(m.rate * np.array([2.0])).each(4)
    assert m.given(y=[1, 2, 3, 4])["rate"] == pb.Gamma(12, rate=9)


def test_closed_forms_give_no_mass_to_invalid_parameters(m):
    m.p, m.scale, m.mu = pb.Pmf([0.5, 1.5]), pb.Pmf([-1, 1, 2]), pb.Normal(0, 1)
    m.n, m.y = pb.Binomial(10, m.p), pb.Normal(m.mu, m.scale)
    m.k = pb.Binomial(m.n, 0.5)
    post = m.given(k=6, y=1)
    assert (post["p"].mean(), post.prob(m.scale < 0)) == (0.5, 0)


def test_a_parameter_in_two_unknowns_is_kept_valid_with_no_data(m):
    m.a, m.b = pb.Uniform(0, 1), pb.Uniform(0, 1)
    m.k = pb.Poisson(m.a - m.b)
    post = m.given()
    assert (post["a"].mean(), post["k"].mean()) == pytest.approx((2 / 3, 1 / 3))


def test_a_missing_value_can_be_filled_by_an_unknown(m):
    x = np.array([3, np.nan])
    m.fill, m.b, m.t = pb.Uniform(0, 1), pb.Normal(0, 10), pb.Uniform(1, 5).each(2)
    filled = pb.where(np.isnan(x), m.fill, x)
    m.a = pb.Normal(0, 0.1)
    m.y = pb.Normal((m.a + m.b * filled)[0], 1)
    assert m.given(y=6)["b"].mean() == pytest.approx(300 * 6 / 901.01)
    assert m.given(m.t > filled)["t"].mean() == pytest.approx([4, 3])


def test_the_rows_of_a_table_of_counts_are_its_members(m):
    pd = pytest.importorskip("pandas")
    states = ["a", "b", "c"]
    moves = pd.DataFrame([[1, 8, 1], [1, 1, 8], [8, 1, 1]], index=states, columns=states)
    m.chances = pb.Dirichlet([1, 1, 1]).each(states)
    m.moves = pb.Multinomial(10, m.chances)
    for given in (moves, moves.iloc[::-1]):
        assert m.given(moves=given)["chances"].mean() == pytest.approx((moves.to_numpy() + 1) / 13)


def test_a_change_point_is_found_among_large_time_stamps(m):
    m.lag = pb.Uniform(0, 400)
    m.y = pb.Normal(pb.where(1.7e9 + np.array([100, 200, 300]) < 1.7e9 + m.lag, 0, 9), 1)
    assert m.given(y=[0, 0, 0])["lag"].mean() == pytest.approx(350)


def test_a_censored_range_leaves_out_a_point_at_its_lower_end(m):
    m.z = pb.Bernoulli(0.5)
    m.y = pb.choose(m.z, {0: 0, 1: pb.Exponential(rate=1)})
    assert m.given(y=pb.Censored.between(0, 2))["z"].mean() == 1


def test_a_whole_datum_comes_from_the_count_under_every_hypothesis(m):
    m.z, m.n = pb.Bernoulli(0.5), pb.DiscreteUniform(1, 5)
    m.y = pb.choose(m.z, {0: pb.Binomial(m.n, 0.5), 1: pb.Normal(4, 1)})
    assert (m.given(y=4)["z"].mean(), m.given(y=4.5)["z"].mean()) == (0, 1)


@pytest.mark.parametrize(
    ("prior", "child", "mean"),
    [
        (pb.Normal(0, 1), lambda x: pb.Uniform(x, 1), -norm.pdf(1) / norm.cdf(1)),
        (pb.Normal(1, 1), lambda x: pb.Normal(0, x).truncate(0), 1 + norm.pdf(1) / norm.cdf(1)),
        (pb.Poisson(1), lambda x: pb.Gamma(x, rate=1), 1 / (1 - np.exp(-1))),
    ],
)
def test_an_unobserved_child_rules_out_what_would_make_it_invalid(m, prior, child, mean):
    m.x = prior
    m.child = child(m.x)
    assert m.given()["x"].mean() == pytest.approx(mean)


def test_an_unobserved_child_that_is_always_valid_changes_nothing(m):
    m.p = pb.Beta(1, 1).each(30)
    m.k = pb.Binomial(10, m.p)
    m.average, m.wins = pb.Binomial(10, m.p.mean()), pb.Bernoulli(m.p[0] / (m.p[0] + m.p[1]))
    assert m.given(k=np.full(30, 3))["p"][0] == pb.Beta(4, 8)


def test_an_observed_parameter_must_be_valid(m):
    m.scale, m.mu = pb.Normal(1, 1), pb.Normal(0, 1)
    m.y = pb.Normal(m.mu, m.scale)
    with pytest.raises(pb.ImpossibleDataError):
        m.given(scale=-1, y=2)


def test_observed_classes_pick_their_own_rows(m):
    m.c, m.words = pb.Categorical([0.5, 0.5]), pb.Dirichlet([1, 1, 1]).each(2)
    m.w = pb.Categorical(m.words[m.c])
    post = m.given(c=[0, 0, 1, 1], w=[0, 0, 2, 1])
    assert post["words"].mean() == pytest.approx(np.array([[3, 1, 1], [1, 2, 2]]) / 5, abs=2e-4)


def test_many_rows_of_chances_with_a_shared_part_are_kept_apart(m):
    rng, base = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
    table, y = rng.dirichlet([1, 1, 1], 20), rng.integers(0, 3, 20)
    m.lapse = pb.Beta(1, 1)
    m.y = pb.Categorical((1 - m.lapse) * table + m.lapse * base)
    x, weights = special.roots_sh_legendre(20)
    weights *= (np.outer(1 - x, table[np.arange(20), y]) + np.outer(x, base[y])).prod(axis=1)
    assert m.given(y=y)["lapse"].mean() == pytest.approx(weights @ x / weights.sum())


def test_a_reading_rounded_to_a_digit_is_a_range(m):
    m.x = pb.Normal(0, 10)
    m.shown = round(m.x, 1)
    truth = np.log(norm.cdf(0.235) - norm.cdf(0.225))
    assert m.given(shown=2.3).log_evidence == pytest.approx(truth)


def test_events_about_the_extreme_member_are_events_about_each(m):
    m.rate = pb.Gamma(2, rate=1)
    m.t, m.p = pb.Exponential(rate=m.rate).each(3), pb.Beta([4, 6, 7], [8, 6, 5])
    post = m.given()
    assert m.given(m.t.min() > 1)["rate"].mean() == pytest.approx(2 / 4)
    assert post.prob(m.t.min() < 1) == pytest.approx(1 - 1 / 4**2)
    assert post.prob(m.t.max() > 1) == pytest.approx(3 / 2**2 - 3 / 3**2 + 1 / 4**2)
    assert post.prob(m.p == m.p.max()) == pytest.approx(pb.prob_best(post["p"]), abs=1e-6)


def test_members_that_only_events_bear_on_go_before_their_mean(m):
    m.mu = pb.Normal(0, 1)
    m.x = pb.Normal(m.mu, 1).each(4)
    assert m.given().prob(m.x.min() > 0) == pytest.approx(1 / 5, abs=1e-8)


def test_the_chance_that_one_of_many_pooled_means_is_best(m):
    y, scales = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    m.mu = pb.Normal(0, 5)
    m.t = pb.Normal(m.mu, 6).each(8)
    m.y = pb.Normal(m.t, scales)
    cov = np.linalg.inv(np.linalg.inv(25 + 36 * np.eye(8)) + np.diag(scales**-2.0))
    gaps = np.eye(8)[1:] - np.eye(8)[0]
    truth = stats.multivariate_normal(gaps @ cov @ (y / scales**2), gaps @ cov @ gaps.T, seed=0)
    post, is_best = m.given(y=y), m.t.argmax() == 0
    assert post.prob(is_best) == pytest.approx(truth.cdf(np.zeros(7)), abs=1.5e-3)


def test_a_covariance_in_unknowns_must_be_symmetric(m):
    m.r = pb.Pmf([0, 0.5])
    m.x = pb.MultivariateNormal([0, 0], [[1, m.r], [0, 1]])
    m.y = pb.Normal(m.x.sum(), 1)
    assert m.given(y=1)["r"].mean() == 0


def test_a_question_keeps_the_bounds_of_a_prior(m):
    m.a = pb.Uniform(0, 1)
    m.b = pb.Normal(m.a, 1)
    m.c = pb.Normal(m.a + m.b, 1)
    truth = stats.uniform.expect(lambda a: np.diff(norm.cdf([1, 2], 2 * a, 2**0.5))[0])
    assert m.given().prob((m.c > 1) & (m.c < 2)) == pytest.approx(truth)


def test_a_parent_and_its_child_can_both_be_confined(m):
    m.a = pb.Normal(0, 1)
    m.b = pb.Normal(m.a, 1)
    assert m.given(m.a > 0, m.b > 0).log_evidence == pytest.approx(np.log(3 / 8))


@pytest.mark.parametrize("gap", [np.nan, -np.inf])
def test_a_gap_in_a_predictor_is_named(m, gap):
    x = np.array([1, gap, 3])
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y, m.effect = pb.Normal(m.a + m.b * x, 1), pb.Normal(m.b * x, 1)
    m.z = pb.Normal(m.effect, 1)
    for name in "yz":
        with pytest.raises(pb.PlainBayesError, match="position 1"):
            m.given(**{name: [1, 2, 3]})


def test_an_update_leaves_the_other_case_with_only_its_own_rows(m):
    x = np.tile([np.nan, 2], 50)
    m.b, m.a = pb.Gamma(1, rate=1), pb.HalfNormal(1)
    m.y = pb.Normal(pb.where(np.isnan(x), m.a, m.b * x), 1)
    assert m.given(y=np.tile([0, 4], 50))["b"].mean() == pytest.approx(399 / 200)


def test_repeats_of_a_number_pair_up_with_the_members_of_a_vector(m):
    m.rate, m.p = pb.Gamma(1, rate=1), pb.Beta(1, 1).each(2)
    m.n = pb.Poisson(m.rate)
    m.k, m.later = pb.Binomial(m.n, m.p), pb.Poisson(m.n + 1).each(3)
    post = m.given(n=[10, 8], k=[2, 3])
    assert post["p"].mean() == pytest.approx([3 / 12, 4 / 10])
    for attempt in (lambda: post["later"], lambda: m.given(n=[10, 8], k=[[2, 3], [1, 1]])):
        with pytest.raises(pb.PlainBayesError, match="n has many values"):
            attempt()
    with pytest.raises(pb.PlainBayesError, match="share one n"):
        m.given(n=10, k=[2, 3]).given(n=8)


def test_a_reading_may_be_flat_where_it_cannot_fit(m):
    m.n, m.price = pb.DiscreteUniform(0, 2), pb.Exponential(rate=1)
    m.total = m.n * m.price
    post, weights = m.given(total=3), stats.expon.pdf(3, scale=[1, 2])
    assert post.prob(m.n == 1) == pytest.approx(weights[0] / weights.sum())
    with pytest.raises(pb.PlainBayesError, match="cannot be solved"):
        m.given(total=0)


@pytest.mark.parametrize("function", [np.log2, np.log10, np.tanh, lambda x: 10**x])
def test_a_reading_is_divided_by_its_slope(m, function):
    m.x = pb.Exponential(rate=1)
    m.y = function(m.x)
    slope = (function(1 + 1e-6) - function(1 - 1e-6)) / 2e-6
    assert m.given(y=function(1.0)).log_evidence == pytest.approx(-1 - np.log(slope))


def test_the_sum_of_a_group_can_be_read(m):
    m.t = pb.Normal(0, [1, 2, 3])
    m.total = m.t.sum()
    post = m.given(total=14)
    assert post["t"].mean() == pytest.approx([1, 4, 9])
    assert post.log_evidence == pytest.approx(norm.logpdf(14, 0, 14**0.5))


def test_a_choice_by_one_member_needs_only_its_values(m):
    m.z = pb.Binomial([1, 5], 0.5)
    assert m.given()[pb.choose(m.z[0], {0: 0, 1: 3})].mean() == pytest.approx(1.5)


def test_a_choice_of_vectors_has_the_mean_of_the_chosen_one(m):
    m.k = pb.Bernoulli(0.3)
    shares = pb.choose(m.k, {0: pb.Dirichlet([1, 3]), 1: pb.Dirichlet([9, 1])})
    assert m.given()[shares.mean()].mean() == pytest.approx([0.445, 0.555])


@pytest.mark.parametrize(
    "function",
    [lambda n: n**20, lambda n: n**20 if n else 0, lambda n: (np.arange(100.0) ** 20)[n]],
)
def test_whole_numbers_do_not_overflow_in_a_function(m, function):
    m.n = pb.DiscreteUniform(0, 99)
    truth = np.mean(np.arange(100.0) ** 20)
    assert m.given()[pb.apply(function, m.n)].mean() == pytest.approx(truth)


def test_vectors_take_len_axis_and_round(m):
    m.t, m.shares, m.k = pb.Normal([1, 2, 3], 1), pb.Dirichlet([1, 3]).each(3), pb.Bernoulli(0.5)
    post = m.given()
    assert post[m.t.sum(axis=0) / len(m.t)].mean() == pytest.approx(2)
    assert post[np.mean(m.shares, axis=0)].mean() == pytest.approx([0.25, 0.75])
    assert post[m.shares.max(1)].shape == (3,)
    assert post[np.round(m.k / 3, 1)].mean() == pytest.approx(0.15)
    for attempt in (
        lambda: m.t[: m.k],
        lambda: m.t.sum(axis=1),
        lambda: np.sum(m.t, keepdims=True),
    ):
        with pytest.raises(pb.PlainBayesError):
            attempt()


def test_a_bound_on_the_greater_of_two_is_a_bound_on_each(m):
    m.k, m.b = pb.Poisson(2), pb.Normal(1, 1)
    m.c = pb.Normal(m.k, 1)
    truth = norm.cdf(2) * stats.poisson(2).expect(lambda k: norm.cdf(3 - k))
    assert m.given(np.maximum(m.c, m.b) <= 3).log_evidence == pytest.approx(np.log(truth))
    assert m.given(np.minimum(m.c, m.b) > 0).error < 1e-9


def test_a_matrix_of_objects_is_taken_as_numbers_if_it_can_be(m):
    table = np.array([[0.5, True], [-1, False]], dtype=object)
    m.b = pb.Normal(0, 1).each(2)
    m.y, m.z = (pb.Bernoulli(special.expit(x @ m.b)) for x in (table, table.astype(float)))
    assert m.given(y=[1, 0]).log_evidence == pytest.approx(m.given(z=[1, 0]).log_evidence)
    with pytest.raises(pb.PlainBayesError, match="needs numbers"):
        m.b * [1, None]


def test_a_gap_in_a_forecast_leaves_the_rest_alone(m):
    m.a = pb.Normal(0, 1)
    m.y, m.later = pb.Normal(m.a, 1), pb.Normal(m.a * [1, np.nan], 1).truncate(0)
    assert m.given(y=2)["a"].mean() == pytest.approx(1)


def test_a_forecast_that_is_all_but_surely_valid_keeps_a_block_exact(m):
    m.b = pb.Normal(1, 0.1).each(30)
    m.y, m.sales = pb.Normal(m.b, 0.1), pb.Poisson(m.b.sum())
    post = m.given(y=np.full(30, 2))
    assert (post["sales"].mean(), post.error) == pytest.approx((45, 0))


def test_a_forecast_that_may_be_invalid_cuts_a_block(m):
    m.a, m.b = pb.Normal(0, 1), pb.Normal(0, 1)
    m.y, m.sales = pb.Normal(m.a - m.b, 1), pb.Poisson(m.a + m.b)
    assert m.given(y=0)["a"].mean() == pytest.approx(np.pi**-0.5)
