"""A chance comes with its error, however rare or narrow its event. A chance of 0 is proved."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import plainbayes as pb


def coupled(dims):
    """Standard Normals in one numerical core, on which the data say next to nothing."""
    m = pb.Model()
    for name in "abcde"[:dims]:
        m[name] = pb.Normal(0, 1)
    m.y = pb.Poisson(np.exp(1e-9 * sum(m[name] for name in "abcde"[:dims])))
    return m, m.given(y=1)


def assert_within(found, truth, share=1e-3):
    assert abs(found - truth) <= 3 * found.error + 1e-7 * truth
    assert found.error <= share * truth


BAND = special.ndtr(1.05) - special.ndtr(0.95)
WAVES = 2 * np.pi * np.arange(-2, 3) + np.pi / 2


@pytest.mark.parametrize("dims", [1, 2])
@pytest.mark.parametrize(
    ("event", "truth"),
    [
        (lambda a: (a - 1) * (a - 1) < 0.0025, BAND),
        (lambda a: (a - 0.95) * (a - 1.05) < 0, BAND),
        (lambda a: a * a - 2 * a + 1 < 0.0025, BAND),
        (lambda a: np.exp(-((a - 1) ** 2)) > np.exp(-0.0025), BAND),
        (lambda a: (a - 3) * (3.0002 - a) > 0, special.ndtr(-3) - special.ndtr(-3.0002)),
        (
            lambda a: np.sin(a) > np.cos(0.01),
            (special.ndtr(WAVES + 0.01) - special.ndtr(WAVES - 0.01)).sum(),
        ),
        (lambda a: a**3 + a > 520, special.ndtr(-8)),
    ],
)
def test_a_narrow_or_rare_event_is_found_under_any_spelling(dims, event, truth):
    m, post = coupled(dims)
    assert_within(post.prob(event(m.a)), truth)


def product_above(c):
    return (
        2 * integrate.quad(lambda a: stats.norm.pdf(a) * special.ndtr(-c / a), 0, 20, epsabs=0)[0]
    )


@pytest.mark.parametrize(
    ("event", "truth"),
    [
        (lambda m: m.a**2 + m.b**2 > 25, np.exp(-12.5)),
        (lambda m: np.hypot(m.a, m.b) > 7, np.exp(-24.5)),
        (lambda m: m.a * m.b > 12, product_above(12)),
        (
            lambda m: (m.a - 2) * (m.a - 2) + m.b * m.b + 2 * m.b + 1 < 1e-4,
            stats.ncx2.cdf(1e-4, 2, 5),
        ),
    ],
)
def test_a_rare_event_in_two_unknowns_keeps_its_digits(event, truth):
    m, post = coupled(2)
    assert_within(post.prob(event(m)), truth)


@pytest.mark.parametrize("dims", [3, 5])
def test_a_rare_event_in_many_unknowns_keeps_a_digit(dims):
    m, post = coupled(dims)
    assert_within(post.prob(m.a + m.b + m.c > 9), special.ndtr(-9 / 3**0.5), 0.03)


@pytest.mark.parametrize("size", [1, 4, 40])
@pytest.mark.parametrize(
    ("event", "ends"),
    [
        (lambda b: b > 2, (2, np.inf)),
        (lambda b: b > 60, (60, np.inf)),
        (lambda b: abs(b - 3) < 0.01, (2.99, 3.01)),
        (lambda b: b * (b - 2) > 0, (2, np.inf)),
    ],
)
def test_an_event_on_one_member_of_a_group_bears_on_its_parent(size, event, ends):
    m = pb.Model()
    m.a = pb.Bernoulli(0.5)
    m.b = pb.Exponential(scale=1 + m.a).each(size)
    chances = -np.diff(np.exp(-np.outer([1, 0.5], ends)))[:, 0]
    assert m.given(event(m.b[0])).prob(m.a == 1) == pytest.approx(
        chances[1] / chances.sum(), rel=1e-6
    )


@pytest.mark.parametrize("people", [3, 4])
def test_a_question_on_whole_numbers_is_summed_and_not_counted(people):
    m = pb.Model()
    m.day = pb.DiscreteUniform(1, 365).each(people)
    pairs = [m.day[i] == m.day[j] for i in range(people) for j in range(i)]
    shared = m.given().prob(any_of(pairs))
    assert shared == pytest.approx(1 - np.prod(1 - np.arange(people) / 365), rel=1e-9)


def any_of(events):
    return events[0] if len(events) == 1 else any_of(events[:-1]) | events[-1]


def test_an_equation_removes_one_of_its_counts():
    m = pb.Model()
    m.skilled = pb.DiscreteUniform(0, 500)
    m.a, m.b = pb.Binomial(m.skilled, 0.8), pb.Binomial(500 - m.skilled, 0.3)
    k, n = np.arange(301), np.arange(501)[:, None]
    weights = (stats.binom.pmf(k, n, 0.8) * stats.binom.pmf(300 - k, 500 - n, 0.3)).sum(axis=1)
    post = m.given(m.a + m.b == 300)
    assert post["skilled"].mean() == pytest.approx(weights @ n[:, 0] / weights.sum())
    assert post["a"].mean() + post["b"].mean() == pytest.approx(300)


@pytest.mark.parametrize(
    "event",
    [
        lambda m: (m.a > m.b) & (m.b > m.a),
        lambda m: (m.a > m.b + 1) & (m.b > 2) & (m.a < 3),
        lambda m: m.a**2 + m.b**2 < -1,
        lambda m: (np.exp(m.a) > 5) & (m.a < 1),
        lambda m: (np.sin(m.a * m.b) > 1) | (abs(m.a) < 0),
    ],
)
def test_a_contradiction_has_no_chance(event):
    m, post = coupled(2)
    assert (post.prob(event(m)), post.prob(event(m)).error) == (0, 0)
    with pytest.raises(pb.ImpossibleDataError):
        post.given(event(m))


def test_a_search_that_finds_nothing_is_no_proof():
    m, post = coupled(2)
    unprovable = np.sin(m.a) + np.cos(m.a) > 1.5
    for ask in (post.given, post.prob):
        with pytest.raises(pb.AccuracyError, match="not proved impossible"):
            ask(unprovable)


def test_a_rare_value_of_a_count_is_not_dropped():
    m = pb.Model()
    m.p, m.n = pb.Beta(2, 2), pb.Poisson(2)
    m.k = pb.Binomial(m.n, m.p**2)
    n = np.arange(1, 80)
    p = np.polynomial.legendre.leggauss(200)[0][:, None] / 2 + 0.5
    terms = p * (1 - p) * stats.binom.pmf(1, n, p**2) * stats.poisson.pmf(n, 2)
    weights = np.polynomial.legendre.leggauss(200)[1] @ terms
    assert_within(m.given(k=1).prob(m.n > 40), weights[40:].sum() / weights.sum())


def test_the_far_tail_of_a_numerical_marginal_is_integrated_or_refused():
    _, post = coupled(2)
    a = post["a"]
    assert a.sf(7) == pytest.approx(special.ndtr(-7), rel=1e-4)
    assert a.logcdf(-12) == pytest.approx(special.log_ndtr(-12), abs=1e-4)
    assert a.quantile(1e-10) == pytest.approx(special.ndtri(1e-10), abs=1e-5)
    with pytest.raises(pb.AccuracyError, match="further out"):
        a.logpdf(12)


def test_a_correlated_member_ties_with_the_greatest_where_it_is_the_greatest():
    m = pb.Model()
    m.b = pb.MultivariateNormal([0, 0], [[1, 0.8], [0.8, 1]])
    found = m.given(m.b.max() > m.b[1]).log_evidence
    assert abs(found - np.log(0.5)) <= found.error + 1e-12 < 0.01


def test_a_narrow_event_on_the_greatest_member_goes_case_by_case():
    m = pb.Model()
    m.a = pb.Gamma([2, 3, 4, 5], rate=1)
    truth = np.diff(stats.gamma.cdf([[5.99], [6.01]], [2, 3, 4, 5]).prod(axis=1))[0]
    assert_within(m.given().prob(((-m.a).min() + 6) ** 2 < 1e-4), truth, 1e-6)


def test_a_narrow_peak_is_followed_while_its_limit_moves_far_away():
    m = pb.Model()
    m.a, m.b = pb.StudentT(2, 0, 100), pb.StudentT(3, 0, 0.1)
    post = pb.Posterior(m.given().graph, m.given().evidence, frozenset({"integrate_confined"}))
    found = post.given(m.a + m.b < -400).log_evidence
    truth = stats.t(3, 0, 0.1).expect(lambda b: stats.t.cdf(-400 - b, 2, 0, 100), epsabs=1e-11)
    assert abs(found - np.log(truth)) <= found.error < 1e-6


def test_every_thin_band_of_an_event_is_found():
    m = pb.Model()
    m.scale = pb.Gamma(30, rate=3)
    m.x = pb.Normal(-1, m.scale)
    m.y = pb.Normal(m.x**2, 0.5)
    post, gap = m.given(y=36.4), m.x**2 - 36.4
    by_square, by_limits = post.prob(gap**2 < 0.002**2), post.prob(abs(gap) < 0.002)
    assert by_square == pytest.approx(by_limits, rel=1e-6)
    assert by_square == pytest.approx(0.004 * stats.norm.pdf(0, 0, 0.5), rel=1e-3)


def test_one_label_in_a_group_of_labels():
    m = pb.Model()
    m.coins, m.other = pb.Pmf(["H", "T"], [0.3, 0.7]).each(3), pb.Pmf(["H", "T", "edge"])
    post = m.given()
    assert post.prob(m.coins[0] == "H") == pytest.approx(0.3)
    assert post.prob(m.coins[0] != m.other) == pytest.approx(2 / 3)


def test_an_event_that_the_ranges_rule_out_needs_no_table():
    m = pb.Model()
    m.a = pb.PowerLaw(31).each(2)
    m.y = pb.Binomial(m.a[[0]], 0.5)
    assert m.given(y=[1]).prob((m.a.sum() + 2 * m.a[1] <= 0.9) & (m.a[0] > 1.3)) == 0


def test_a_band_is_found_beside_a_limit_that_closes_in_on_it():
    m = pb.Model()
    m.a = pb.Laplace(0, 3).each([1, 0])
    a = m.a[[0, 1]]
    m.y = pb.Normal(a[0], 0.05)
    total, edge = 1.93154, np.arcsin(0.8601)
    found = m.given(y=0.9121).prob((np.ones(2) @ a > total) | (np.sin(-(-a).min()) > 0.8601))
    # The prior's slope moves the peak of the member that was seen.
    seen, other = stats.norm(0.9121 - 0.05**2 / 3, 0.05), stats.laplace(0, 3)

    def chance(x):
        return other.sf(min(total - x, edge)) if x < edge else 1.0

    breaks = [total - edge, edge]
    truth, _ = integrate.quad(lambda x: seen.pdf(x) * chance(x), 0.3, 1.6, points=breaks)
    assert abs(found - truth) <= found.error + 1e-10
