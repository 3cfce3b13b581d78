"""Derivations show the working that a teacher would, with numbers that are found here apart."""

import operator

import numpy as np
import pytest
from honesty.formulas import faults
from scipy import special, stats

import plainbayes as pb

X = np.arange(1.0, 9)
Y = np.array([3.9, 4.1, 6.2, 5.8, 7.4, 7.1, 9.3, 9.0])


def told(post, query=None):
    """The derivation's text with single spaces, once it is found to have no fault."""
    derivation = post.explain(query)
    assert faults(derivation, post) == []
    return " ".join(str(derivation).split())


def test_monty_hall_ends_in_two_thirds():
    m = pb.Model()
    m.car = pb.Pmf([1, 2, 3])
    m.opened = pb.choose(m.car, {1: pb.Pmf([2, 3]), 2: 3, 3: 2})
    text = told(m.given(opened=3))
    assert "car prior likelihood product posterior 1 1/3 1/2 1/6 1/3 2 1/3 1 1/3 2/3" in text
    assert "p(data) = the total of the products = 1/2" in text
    assert text.endswith("P(car = 2 | data) = 2/3 = 0.666667")


def test_a_density_keeps_its_support():
    m = pb.Model()
    m.sides = pb.Pmf([4, 6, 8])
    m.roll = pb.DiscreteUniform(1, m.sides)
    assert "p(roll | sides) = 1 / sides if roll ≤ sides, else 0" in told(m.given(roll=6))


def test_a_mixture_is_not_written_as_a_sum_beyond_a_components_support():
    m = pb.Model()
    m.a = pb.Mixture([pb.Pareto(2, 3), pb.Exponential(rate=1)], [0.5, 0.5])
    m.y = pb.Cauchy(m.a, 1)
    assert "p(a) =" not in told(m.given(y=1))


def test_nested_cases_keep_their_brackets():
    m = pb.Model()
    m.s, m.r = pb.Bernoulli(0.3), pb.Bernoulli(0.2)
    rain = m.r == 1
    m.wet = pb.Bernoulli(pb.where(m.s == 1, pb.where(rain, 0.99, 0.9), pb.where(rain, 0.8, 0)))
    text = told(m.given(wet=1), rain)
    assert "(0.99 if r = 1, else 0.9) if s = 1, else (0.8 if r = 1, else 0)" in text
    assert "1 1 0.06 0.99 0.0594" in text


def test_a_long_table_accounts_for_the_rows_that_it_leaves_out():
    m = pb.Model()
    m.n = pb.Poisson(10)
    m.k = pb.Binomial(m.n, 0.5)
    m.z = pb.Poisson(m.n)
    table = next(x for x in m.given(k=6, z=9).explain().steps[1].formulas if hasattr(x, "rows"))
    assert table.rows[-1][0].text == "others"
    for column in (1, 4):
        assert sum(row[column].value for row in table.rows) == pytest.approx(1)


def test_a_die_that_is_only_bounded_gets_a_table_too():
    m = pb.Model()
    m.die = pb.DiscreteUniform(1, 6)
    assert "3 1/6 0 0 0 4 1/6 1 1/6 1/3" in told(m.given(m.die > 3))


def test_letters_avoid_the_names_of_the_model():
    m = pb.Model()
    m.a, m.b, m.alpha = pb.Beta(1, 2), pb.Beta(1, 1), pb.Normal(0, 1)
    m.sold = pb.Binomial(1000, m.a)
    text = told(m.given(sold=120), "a")
    assert "α0 = 1, β = 2" in text
    assert "a | data ~ Beta(α0 + s, β + f) = Beta(121, 882)" in text


def test_data_always_means_all_of_the_evidence():
    m = pb.Model()
    m.p = pb.Beta(2, 2)
    m.k = pb.Binomial(10, m.p)
    text = told(m.given(m.p > 0.5, k=3))
    assert "p | k ~ Beta(α + a, β + b) = Beta(5, 9)" in text
    assert "p | data ~ Beta(5, 9), cut to [0.5, 1]" in text
    asked = told(m.given(k=3), (m.p > 0.5) & (m.p < 0.7))
    assert asked.count("p | data ~") == 1
    assert asked.endswith(f"{np.diff(stats.beta(5, 9).cdf([0.5, 0.7]))[0]:.6g}")


def test_a_normal_mean_shows_its_weights():
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.y = pb.Normal(m.mu, 3)
    text = told(m.given(y=10.4 + np.arange(-4, 5)))
    assert "ȳ = the mean of y = 10.4" in text
    assert "precision = 1 / τ² + n / σ² = 1 / 5² + 9 / 3² = 1.04" in text
    assert f"(9 / 3²) / 1.04 = {1 / 1.04:.6g}" in text


def test_a_hierarchy_shows_how_far_each_group_is_shrunk():
    m = pb.Model()
    m.mu = pb.Normal(0, 5)
    m.theta = pb.Normal(m.mu, 2).each(["A", "B"])
    m.y = pb.Normal(m.theta[["A", "B", "B", "B"]], 4)
    post = m.given(y=[9, 1, 2, 6])
    a, b = post["theta"].mean()
    assert told(post).endswith(f"A 9 {16 / 20:.4g} {a:.4g} B 3 {16 / 28:.4g} {b:.4g}")


def test_a_regression_shows_its_normal_equations():
    m = pb.Model()
    m.a, m.b = pb.Normal(1, 10), pb.Flat()
    m.y = pb.Normal(m.a + m.b * X, 2)
    text = told(m.given(y=Y), (m.a > 3) & (m.b > 0.5))
    a, b = np.linalg.solve([[8.04, 36], [36, 204]], [Y.sum() + 0.04, X @ Y])
    assert "XᵀX = [[8, 36], [36, 204]]" in text
    assert "V = (XᵀX + Λ)⁻¹ = [[" in text
    assert f"V·(Xᵀy + Λ·m0) = [{a:.6g}, {b:.6g}]" in text
    assert "noise of" not in text


def test_a_bounded_prior_counts_beside_correlated_data():
    m = pb.Model()
    m.mu = pb.Normal(50, 1).truncate(0, np.inf).each(2)
    m.y = pb.MultivariateNormal(m.mu, [[1, 0.5], [0.5, 1]])
    assert "m0 = the prior mean before any cut = [50, 50]" in told(m.given(y=[49, 52]))


def test_a_mean_vector_and_its_prediction_keep_their_covariances():
    m, noise = pb.Model(), np.array([[1, 0.5], [0.5, 1]])
    m.mu = pb.MultivariateNormal([0, 0], 4 * np.eye(2))
    m.y = pb.MultivariateNormal(m.mu, noise)
    text = told(m.given(y=[[1, 2], [2, 2.5], [0, 1.5]]), pb.MultivariateNormal(m.mu, noise))
    cov = np.linalg.inv(3 * np.linalg.inv(noise) + np.eye(2) / 4)
    assert "ȳ = their mean = [1, 2]" in text
    assert f"V = (n·A⁻¹ + Λ)⁻¹ = [[{cov[0, 0]:.6g}, {cov[0, 1]:.6g}]" in text
    assert "ỹ | data ~ MultivariateNormal(m, S + A)" in text


def test_a_tail_of_a_normal_is_standardised():
    m = pb.Model()
    m.height = pb.Normal(170, 10)
    text = told(m.given(), m.height > 185)
    assert text.endswith(f"1 − Φ((185 − 170) / 10) = {stats.norm.sf(1.5):.6g}")


@pytest.mark.parametrize("prior", [pb.Gamma(3, rate=2), pb.Normal(1, 2), pb.Pmf([1, 2, 3, 4])])
@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge])
def test_the_working_of_a_tail_is_on_the_right_side(prior, compare):
    m = pb.Model()
    m.x = prior
    for event in (compare(m.x, 2.5), compare(3.5, m.x), compare(m.x, 2)):
        told(m.given(), event)
        if prior.is_discrete:
            *rows, last = m.given().explain(event).steps[-1].formulas
            assert sum(row.parts[-1].value for row in rows) in (0, last.parts[-1].value)


def test_one_component_of_a_normal_pair_is_read_given_the_other():
    m = pb.Model()
    m.x = pb.MultivariateNormal([1, 2], [[4, 1.6], [1.6, 1]])
    m.first = m.x[0]
    text = told(m.given(first=3), m.x[1])
    assert "x[1] | data ~ Normal(2.8, 0.6)" in text
    assert "noise" not in text


@pytest.mark.parametrize(
    ("series", "data"),
    [
        (lambda t: pb.AR1(4, t, 1), [0.1, 0.5, 0.7, 0.2]),
        (lambda t: pb.MarkovChain(4, [0.5, 0.5], [[1 - t, t], [t, 1 - t]]), [0, 0, 1, 1]),
        (lambda t: pb.MultivariateNormal([0, 0], [[1, t], [t, 1]]), [[1, 1], [0, 2], [1, 3]]),
    ],
)
def test_data_that_the_engine_splits_keep_their_name(series, data):
    m = pb.Model()
    m.t = pb.Beta(2, 2)
    m.y = series(m.t)
    assert "p(y | t)" in told(m.given(y=data))


def test_an_event_ends_its_own_derivation():
    m = pb.Model()
    m.die = pb.Pmf([1, 2, 3], [1, 2, 5])
    assert told(m.given(), m.die == 1).endswith("die: P(die = 1) = 0.125")
    assert told(m.given(), 2 >= m.die).endswith("P(die = 2) = 0.25 P(die ≤ 2) = 0.375")  # noqa: SIM300


def test_a_sum_of_counts_is_conditioned_on_in_the_users_own_terms():
    m = pb.Model()
    m.a, m.b = pb.Poisson(2), pb.Poisson(3)
    text = told(m.given(m.a + m.b == 6))
    assert "likelihood = P(a + b = 6 | a)" in text
    assert "ceil" not in text


def test_a_hidden_chain_shows_both_passes():
    m = pb.Model()
    m.rain = pb.MarkovChain(2, [0.5, 0.5], [[1, 0], [0.3, 0.7]])
    m.umbrella = pb.Bernoulli(pb.where(m.rain == 1, 0.9, 0))
    text = told(m.given(umbrella=[1, 0]))
    assert f"t b[t, 0] b[t, 1] 0 1 {0.3 + 0.7 * 0.1:.4g} 1 1 1" in text
    assert text.endswith(f"chance of 0 chance of 1 [0] 0 1 [1] {0.3 / 0.37:.4g} {0.07 / 0.37:.4g}")


def test_an_approximate_fit_prints_only_its_sure_digits():
    rng, m = np.random.default_rng(0), pb.Model()
    x = rng.normal(size=(150, 8))
    m.beta, m.a = pb.Normal(0, 1).each(8), pb.Normal(0, 1)
    m.y = pb.Bernoulli(special.expit(m.a + x @ m.beta))
    post = m.given(y=rng.integers(2, size=150))
    text = told(post, m.a > 0)
    assert "expectation propagation" in text
    assert 10.0 ** -len(text.rpartition(".")[2]) > post.prob(m.a > 0).error / 10


def test_a_bayes_factor_works_out_both_evidences():
    fair, bent = pb.Model(), pb.Model()
    fair.heads = pb.Binomial(250, 0.5)
    bent.x = pb.Beta(2, 3)
    bent.heads = pb.Binomial(250, bent.x)
    posts = fair.given(heads=140), bent.given(heads=140)
    derivation = pb.bayes_factor(*posts).explain()
    first, second = stats.binom(250, 0.5).pmf(140), stats.betabinom(250, 2, 3).pmf(140)
    assert f"C(250, 140) · 0.5^140 · 0.5^110 = {first:.6g}" in derivation
    assert f"C(250, 140) · B(142, 113) / B(2, 3) = {second:.6g}" in derivation
    assert str(derivation).endswith(f"= {first / second:.6g}")
    assert faults(derivation, *posts) == []


def test_a_regression_works_out_its_evidence():
    posts = []
    for spread in (0.1, 2):
        m = pb.Model()
        m.a, m.b = pb.Normal(1, 10), pb.Normal(0, spread)
        m.y = pb.Normal(m.a + m.b * X, 2)
        posts.append(m.given(y=Y))
    derivation = pb.bayes_factor(*posts).explain()
    evidence = stats.multivariate_normal(np.ones(8), 100 + 4 * np.outer(X, X) + 4 * np.eye(8)).pdf(
        Y
    )
    assert f"= L·p0 / p1 = {evidence:.6g}" in derivation
    assert faults(derivation, *posts) == []


def test_evidence_too_small_for_a_float_is_shown_by_its_log():
    data = np.arange(3000) % 7
    posts = []
    for shape in (1, 30):
        m = pb.Model()
        m.rate = pb.Gamma(shape, rate=1)
        m.y = pb.Poisson(m.rate)
        posts.append(m.given(y=data))
    log = special.gammaln(1 + data.sum()) - (1 + data.sum()) * np.log(3001)
    log -= special.gammaln(data + 1).sum()
    assert f"p(data | first model) = exp(−{-log:.6g})" in pb.bayes_factor(*posts).explain()


def test_a_letter_keeps_its_role_from_step_to_step():
    m = pb.Model()
    m.a, m.b, m.s = pb.Flat(), pb.Flat(), pb.LogUniform()
    m.y = pb.Normal(m.a + m.b * X, m.s)
    text = told(m.given(y=Y), "b")
    assert [text.count(f" {letter} = the ") for letter in ("α", "β", "m")] == [1, 1, 1]
    assert "α1 = the shape of s², given the data = 3" in text


def test_an_estimate_is_defined_where_no_row_bears_on_it():
    m = pb.Model()
    m.real, m.d = pb.Bernoulli(0.5), pb.Normal(0, 2)
    m.y = pb.Normal(m.real * m.d, 1)
    assert "/ h if h > 0, else 0" in told(m.given(y=[1.4, 2.1]))


def test_censored_and_missing_values_are_stated_as_they_were_given():
    m = pb.Model()
    m.r = pb.Gamma(2, rate=1)
    m.n, m.k = pb.Poisson(m.r), pb.Poisson(m.r).each(3)
    text = told(m.given(n=pb.Censored.between([0, 3], [2, np.inf]), k=[1, None, 2]))
    assert "n = [(over 0, up to 2), (over 3)]" in text and "k = [1, (not seen), 2]" in text
    assert "bounded on both sides = [1]" in text and "bounded below = [4]" in text


def test_the_total_of_a_list_does_not_look_like_a_sum_over_it():
    m = pb.Model()
    m.boy = pb.Bernoulli(0.5).each(2)
    assert "likelihood = I(boy[0] + boy[1] ≥ 1)" in told(m.given(m.boy.sum() >= 1))


def test_the_evidence_of_one_reading_says_where_its_sd_comes_from():
    m = pb.Model()
    m.d = pb.Normal(0, 4)
    m.y = pb.Normal(m.d, 3)
    post = m.given(y=1)
    assert (
        "before it is seen = √(τ² + σ²) = √(4² + 3²) = 5" in pb.bayes_factor(post, post).explain()
    )


def test_the_densities_of_two_cases_have_two_names():
    m = pb.Model()
    m.bad, m.x = pb.Bernoulli(0.1), pb.Normal(0, 1)
    m.y = pb.Normal(m.x, pb.where(m.bad, 5, 0.5))
    text = told(m.given(y=3.5))
    assert "p(y | x, bad = 1)^I(bad = 1) · p(y | x, bad = 0)^I(bad = 0)" in text


def test_part_of_the_data_is_defined_before_words_mention_it():
    m = pb.Model()
    m.mean = pb.InverseGamma(3, 200)
    m.life = pb.Exponential(scale=m.mean)
    text = told(m.given(life=pb.Censored([80, 120, 150], right=[False, False, True])))
    assert text.index("life′ = the values") < text.index("the number of values of life′")


def test_functions_are_written_as_in_a_book_and_not_as_in_code():
    m = pb.Model()
    m.k = pb.Gamma(2, rate=1)
    m.hit = pb.Bernoulli(special.ndtr(np.log1p(m.k)))
    m.n = np.round(m.k)
    text = told(m.given(hit=1), pb.Weibull(m.k, 10).sf(15))
    assert "Φ(log(1 + k))" in text and "n = round(k)" in text
    assert "E[P(Weibull(k, 10) > 15) | data]" in text
    m.pairs, m.odd = m.n // 2, m.n % 2
    text = told(m.given(), "k")
    assert "pairs = floor(n / 2)" in text and "The remainder is what is left" in text


def test_a_sum_whose_rows_are_all_alike_is_a_multiple():
    m = pb.Model()
    m.g = pb.Normal(10, 1)
    m.a, m.b = pb.Normal(m.g, 0.5), pb.Normal(m.g, 0.2)
    assert f"1 / 0.5² + 3 · 1 / 0.2² = {4 + 3 * 25}" in told(m.given(a=9, b=[9, 10, 11]))


def test_a_spike_and_slab_defines_its_choice_and_counts_its_one_row():
    m = pb.Model()
    m.H = pb.Pmf(["null", "alt"])
    m.d = pb.choose(m.H, {"null": 0, "alt": pb.Normal(0, 2)})
    m.z = pb.Normal(m.d, 1)
    text = told(m.given(z=2.2), "H")
    assert "in choose(…), the one whose condition holds" in text
    assert "the number of values of z, in the rows that count = I(H ≠ null) " in text


def test_a_difference_is_normal_only_given_the_variance():
    m = pb.Model()
    m.a, m.b, m.s = pb.Flat(), pb.Flat(), pb.LogUniform()
    m.x, m.y = pb.Normal(m.a, m.s), pb.Normal(m.b, m.s)
    assert "Given s, since a − b is linear" in told(m.given(x=X, y=Y), m.a - m.b)


def test_the_number_pi_is_kept_apart_from_an_unknown_of_that_name():
    m = pb.Model()
    m.π = pb.Beta(2, 2)
    m.y = pb.Normal(m.π, 0.1 + m.π)
    assert "√(2·3.14159)" in told(m.given(y=0.4))


def test_a_label_that_starts_with_a_sign_is_not_read_as_a_comparison():
    m = pb.Model()
    m.age = pb.Pmf({"<65": 0.8, "≥65": 0.2})
    assert "P(age = (<65)) = 0.8" in told(m.given())


def test_typeset_definitions_spell_a_name_as_the_formulas_do():
    m = pb.Model()
    m.mu, m.s = pb.Flat(), pb.LogUniform()
    m.y = pb.Normal(m.mu, m.s)
    assert r"the centre of \ensuremath{\mu}" in m.given(y=Y).explain("mu").latex()


def test_cases_that_the_data_have_settled_are_left_out():
    m = pb.Model()
    m.a, m.b = pb.Bernoulli(0.1), pb.Bernoulli(0.3)
    m.c = pb.Bernoulli(pb.choose((m.a, m.b), {(1, 1): 0.9, (1, 0): 0.8, (0, 1): 0.3, (0, 0): 0.2}))
    assert "p(c = 1 | a, b) = 0.9 if a = 1, 0.3 if a = 0, else 0.2" in told(m.given(c=1, b=1))
    m.d = pb.Bernoulli(pb.where((m.a == 1) | (m.b == 1), 0.8, 0.1))
    assert "p(d = 1 | a, b) = 0.8 a prior" in told(m.given(d=1, b=1))


@pytest.mark.parametrize("prior", [pb.Flat(), pb.Normal(0, 3)])
def test_a_mean_vector_with_a_prior_for_each_member_is_updated_as_a_whole(prior):
    m = pb.Model()
    m.mu = prior.each(2)
    m.y = pb.MultivariateNormal(m.mu, [[2, 1], [1, 3]])
    assert "ȳ = their mean = [2, 1.5]" in told(m.given(y=[[1, 2], [3, 1]]))


def test_correlated_rows_are_not_shown_as_the_engine_splits_them():
    m, cov = pb.Model(), np.array([[2, 1], [1, 3]])
    m.a = pb.Normal(0, 3)
    m.y = pb.MultivariateNormal([m.a, m.a], cov)
    text = told(m.given(y=[[1, 2], [3, 1]]))
    assert f"XᵀW·X = [[{2 * np.linalg.inv(cov).sum():g}]]" in text and "[:" not in text


def test_numbers_that_happen_to_equal_the_data_do_not_take_their_name():
    m = pb.Model()
    m.r = pb.Mixture([pb.Gamma(3, rate=3), pb.Gamma(7, rate=2)], [0.7, 0.3])
    m.y = pb.Poisson(m.r)
    assert "g = [3, 2] β = g[i]" in told(m.given(y=[3, 2]))


def test_the_counts_of_rows_are_defined_in_a_sum():
    m = pb.Model()
    m.mean = pb.InverseGamma(2, 500)
    m.t = pb.Exponential(scale=m.mean)
    text = told(m.given(t=pb.Repeated(pb.Censored([120, 410], right=[0, 1]), [1, 7])))
    assert "each row counts = [7]" in text and f"Σ t′ + Σ w·l = {120 + 7 * 410}" in text


def test_the_table_has_the_chance_of_a_path_and_not_of_its_counts():
    m = pb.Model()
    m.q = pb.Pmf([0.5, 0.9])
    m.x = pb.MarkovChain(5, [0.5, 0.5], [[m.q, 1 - m.q], [1 - m.q, m.q]])
    text = told(m.given(x=[1, 1, 1, 0, 0]))
    assert "likelihood = p(x | q)" in text and f"0.9 0.5 {0.5 * 0.9**3 * 0.1:.4g} " in text


def test_the_counts_of_moves_are_not_said_to_be_multinomial():
    m = pb.Model()
    m.q = pb.Beta(2, 2)
    m.x = pb.MarkovChain(5, [0.5, 0.5], [[m.q, 1 - m.q], [1 - m.q, m.q]])
    post = m.given(x=[1, 1, 1, 0, 0])
    assert "(the mass at n of Multinomial(" in pb.bayes_factor(post, post).explain()


def test_the_mass_kept_is_conditional_on_the_data_already_used():
    m = pb.Model()
    m.p, m.q = pb.Uniform(), pb.Uniform()
    m.x, m.y = pb.Binomial(8, m.p), pb.Binomial(8, m.q)
    assert "the mass kept = P(p < q | p, y)" in told(m.given(m.p < m.q, x=3, y=4))


def test_a_named_event_is_not_read_as_a_chain_of_equal_things():
    m = pb.Model()
    m.a, m.b = pb.DiscreteUniform(1, 6), pb.DiscreteUniform(1, 6)
    m.double = m.a == m.b
    assert "double = (a = b)" in told(m.given(a=3))


def test_a_prior_that_is_cut_or_flat_is_not_given_the_moments_of_a_normal():
    m = pb.Model()
    m.d = pb.HalfNormal(2)
    m.z = pb.Normal(m.d, 1)
    assert "the prior mean, before the cut = 0" in told(m.given(z=1.5))
    m = pb.Model()
    m.a, m.b = pb.Flat(), pb.Normal(1, 2)
    m.y = pb.Normal(m.a + m.b * X, 1)
    assert "m0 = a peak of the prior = [0, 1]" in told(m.given(y=Y))


def test_a_function_in_a_sentence_is_defined_in_that_step():
    m = pb.Model()
    m.s = pb.MarkovChain(3, [0.9, 0.1], [[0.95, 0.05], [0.3, 0.7]])
    assert "distribution of Σ I(s = 1). I(…) is 1 where" in told(m.given(), (m.s == 1).sum())


def test_a_member_with_no_data_is_said_to_have_no_mean():
    m = pb.Model()
    m.mu = pb.Normal(100, 15).each(3)
    m.y = pb.Normal(m.mu, 5)
    assert "or 0 if it has none = [120, 0, 95]" in told(m.given(y=[120, None, 95]))


def test_the_counts_of_moves_among_three_states_are_written_out():
    m = pb.Model()
    m.moves = pb.Dirichlet([1, 1, 1]).each(3)
    m.x = pb.MarkovChain(4, [1, 0, 0], m.moves)
    assert "= [[0, 1, 0], [0, 1, 1], [0, 0, 0]]" in told(m.given(x=[0, 1, 1, 2]))


@pytest.mark.parametrize("rows", [4, 40])
def test_a_case_with_nothing_unknown_has_a_likelihood_for_each_row(rows):
    m = pb.Model()
    m.rate = pb.Gamma(1, rate=1)
    m.day = pb.Pmf([1, 2, 3])
    m.y = pb.Poisson(pb.where(np.arange(rows) < m.day, 0.5, m.rate))
    text = told(m.given(y=np.resize([0, 1, 4, 5], rows)), "day")
    assert "L = the likelihood of each row if" in text
    assert f"[{stats.poisson.pmf(0, 0.5):.6f}, " in text
    assert "(1 / y!)^I(" in text


def test_an_exact_sum_says_where_the_numbers_of_its_update_come_from():
    m = pb.Model()
    m.x, m.w = pb.Normal(3, 2), pb.Normal(1, 1)
    m.total = m.x + m.w
    text = told(m.given(total=6), "x")
    assert "c = the slope of (6 − x) = −1" in text
    assert "d = the intercept of (6 − x) = 6" in text


def test_members_with_equal_noise_each_add_to_the_precision_of_their_mean():
    m = pb.Model()
    m.mu = pb.Normal(3, 2)
    m.theta = pb.Normal(m.mu, 1).each(2)
    m.y = pb.Normal(m.theta, 2)
    text = told(m.given(y=[1, 6]))
    assert f"= {1 / 4 + 2 / 5:g} mu | data ~" in text


@pytest.mark.parametrize("spread", [1, [1, 2, 3]])
@pytest.mark.parametrize("noise", ["equal", "unequal", "unknown"])
@pytest.mark.parametrize("slope", [1, 2, "varying"])
@pytest.mark.parametrize("members", [[0, 1, 2], [2, 1, 0], [0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 2]])
def test_every_layout_of_a_normal_hierarchy_is_told_truly(spread, noise, slope, members):
    m, rows = pb.Model(), len(members)
    m.mu = pb.Normal(3, 2)
    m.theta = pb.Normal(m.mu, spread).each(3)
    if noise == "unknown":
        m.s = pb.Pmf([1, 2])
    scale = m.s if noise == "unknown" else {"equal": 2, "unequal": X[:rows]}[noise]
    m.y = pb.Normal((X[:rows] if slope == "varying" else slope) * m.theta[members], scale)
    assert "Normal" in told(m.given(y=Y[:rows]))


def test_an_approximate_integral_is_a_factor_under_the_name_that_it_was_given():
    rng, m = np.random.default_rng(0), pb.Model()
    m.s = pb.HalfNormal(1)
    m.u, m.v = pb.Normal(0, m.s).each(8), pb.Normal(0, 1).each(6)
    m.y = pb.Poisson(np.exp(m.u[rng.integers(8, size=60)] + m.v[rng.integers(6, size=60)]))
    text = told(m.given(y=rng.poisson(3, 60)), "s")
    assert "expectation propagation" in text
    assert "p(s | data) ∝ p(s) · Z[u, v](s)" in text


def test_a_family_that_only_the_working_has_is_explained_once():
    m = pb.Model()
    m.rate = pb.Gamma(2, rate=1)
    m.y = pb.Poisson(m.rate)
    assert told(m.given(m.y >= 1)).count("A NegativeBinomial counts the failures") == 1


def test_the_constant_of_a_poisson_with_an_exposure_is_written_out():
    m = pb.Model()
    m.rate, m.k = pb.Gamma(2, rate=1), pb.Bernoulli(0.5)
    m.y = pb.Poisson(pb.where(m.k, 2 * m.rate, m.rate))
    assert "2^y / y!" in told(m.given(y=[3, 5, 2]), "k")


def test_the_support_of_a_count_is_whole_numbers():
    m = pb.Model()
    m.w = pb.Beta(2, 2)
    m.z = pb.Bernoulli(m.w).each(5)
    m.y = pb.Normal(pb.where(m.z == 1, 3, 0), 1)
    assert "if z ∈ {0, 1}, else 0" in told(m.given(y=[0.2, 2.8, 3.5, 1.4, -0.6]), "w")


def test_capture_and_recapture_divides_the_cells_by_their_totals():
    m = pb.Model()
    m.N, m.r, m.s = pb.DiscreteUniform(20, 200), pb.Beta(1, 1), pb.Beta(1, 1)
    m.k = pb.Multinomial(m.N, [(1 - m.r) * (1 - m.s), m.r * (1 - m.s), (1 - m.r) * m.s, m.r * m.s])
    text = told(m.given(k=[None, 12, 9, 4]), "N")
    assert "k = [(not seen), 12, 9, 4]" in text
    assert "1 / (C(N, 13) · 0.5^13 · 0.5^(N − 13))" in text
    assert "exp(" not in text


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        ([[None, 12, 9], [5, 3, 22]], "[[(not seen), 12, 9], [5, 3, 22]]"),
        ([None] + [2] * 29, "[(not seen), 2, 2, …, 30 in all]"),
    ],
)
def test_unseen_cells_are_called_so_in_several_rows_and_in_a_long_one(counts, shown):
    m, cells = pb.Model(), np.shape(counts)[-1]
    m.N = pb.DiscreteUniform(20, 200)
    m.k = pb.Multinomial(m.N, np.full(cells, 1 / cells))
    text = told(m.given(k=counts))
    assert f"data: k = {shown}" in text and f"the remaining trials = {shown}" in text
    assert "undefined" not in text


def test_a_row_that_is_seen_in_full_must_add_up_to_the_trials():
    m = pb.Model()
    m.N = pb.DiscreteUniform(20, 200)
    m.k = pb.Multinomial(m.N, [0.2, 0.8])
    assert "if Σ k = N, else 0" in told(m.given(k=[5, 25]))


def test_the_parts_of_a_dirichlet_have_letters():
    m = pb.Model()
    m.t = pb.Dirichlet([1, 1, 1])
    m.y = pb.Multinomial(12, m.t)
    text = told(m.given(y=[5, None, None]))
    assert "u = the share of t[1] in what the members before it leave" in text
    assert "~ Multinomial(12, [0.5" not in text


def test_a_mixture_of_betas_may_share_one_parameter():
    m = pb.Model()
    m.n, m.x = pb.DiscreteUniform(5, 8), pb.Beta(2, 2)
    m.y = pb.Binomial(m.n, m.x)
    assert "E[x | data]" in told(m.given(y=[3, 5, 4]), "x")
