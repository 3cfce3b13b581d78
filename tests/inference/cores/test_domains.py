import numpy as np
import pytest
from scipy import special, stats

import plainbayes as pb


@pytest.mark.parametrize("unit", [2, 1000, -1000])
def test_a_scaled_count_is_summed_across_the_gaps_between_its_values(unit):
    m = pb.Model()
    m.p = pb.Beta(2, 3)
    m.made = pb.Binomial(10, 0.2 + 0.8 * m.p) * 1000
    m.faulty = pb.Binomial(m.made / 1000, 0.02) * unit + 7
    m.y = pb.Normal((m.faulty - 7) / unit, 0.5)
    k = np.arange(11)
    p, weights = special.roots_sh_jacobi(8, 4, 2)  # exact for polynomials under Beta(2, 3)
    prior = stats.binom.pmf(k[:, None], 10, 0.02 * (0.2 + 0.8 * p)) @ weights / weights.sum()
    joint = prior * stats.norm.pdf(1.25, k, 0.5)
    post = m.given(y=1.25)
    assert post.log_evidence == pytest.approx(np.log(joint.sum()), abs=1e-7)
    assert post["faulty"].mean() == pytest.approx(7 + unit * k @ joint / joint.sum(), rel=1e-6)


def test_a_mixture_reaches_the_values_of_its_scaled_component():
    m = pb.Model()
    m.rate = pb.Pmf([1e-9, 2e-9, 0.5])
    m.n = pb.Mixture([pb.Poisson(2), pb.Poisson(m.rate) * 300], [0.5, 0.5])
    m.y = pb.Normal(m.n, 100)
    n = np.arange(4000)
    scaled = sum(stats.poisson.pmf(n / 300, rate) for rate in (1e-9, 2e-9, 0.5)) / 3
    joint = (stats.poisson.pmf(n, 2) + scaled) * stats.norm.pdf(250, n, 100)
    assert m.given(y=250)["n"].mean() == pytest.approx(n @ joint / joint.sum(), rel=1e-6)


PLACES, N = [9, 700, 5200], np.arange(100_000)
WIDE = {
    "light": (pb.Poisson(3), stats.poisson(3)),
    "long": (pb.Geometric(1e-4), stats.geom(1e-4)),
    "heavy": (pb.PowerLaw(2), stats.zipf(2)),
}
NARROW = {
    "table": (lambda k: pb.Pmf([333, 1777]), lambda k: np.isin(N, [333, 1777]) / 2),
    "range": (lambda k: pb.DiscreteUniform(k, k + 2), lambda k: stats.randint.pmf(N, k, k + 3)),
    "shifted": (lambda k: pb.Poisson(2) + k, lambda k: stats.poisson.pmf(N - k, 2)),
}


@pytest.mark.parametrize("narrow", NARROW)
@pytest.mark.parametrize("wide", WIDE)
def test_a_narrow_component_of_a_counts_prior_is_found_at_each_of_its_places(wide, narrow):
    (ours, theirs), (component, chances) = WIDE[wide], NARROW[narrow]
    m = pb.Model()
    m.k = pb.Pmf(PLACES)
    m.n = pb.Mixture([ours, component(m.k)], [0.99, 0.01])
    m.y = pb.Normal(m.n, 3000)
    prior = sum(0.99 * theirs.pmf(N) + 0.01 * chances(k) for k in PLACES)
    joint = prior * stats.norm.pdf(2500, N, 3000)
    assert m.given(y=2500)["n"].mean() == pytest.approx(N @ joint / joint.sum(), rel=1e-7)


@pytest.mark.parametrize("readings", [[2500], [2500, 3600, 1200]])
def test_each_reading_that_may_be_precise_makes_a_peak_in_a_count(readings):
    m = pb.Model()
    m.n = pb.PowerLaw(2)
    m.y = pb.Mixture([pb.Normal(m.n, 0.5), pb.Normal(m.n, 3000)])
    rows = [stats.norm.pdf(y, N, 0.5) + stats.norm.pdf(y, N, 3000) for y in readings]
    joint = stats.zipf.pmf(N, 2) * np.prod(rows, axis=0)
    assert m.given(y=readings)["n"].mean() == pytest.approx(N @ joint / joint.sum(), rel=1e-7)


def test_a_support_that_jumps_with_another_unknown_is_summed_at_each_place():
    m = pb.Model()
    m.k = pb.Pmf(PLACES)
    m.n = pb.DiscreteUniform(10 * m.k, 10 * m.k + 2)
    m.y = pb.Normal(m.n, 30_000)
    prior = sum(stats.randint.pmf(N, 10 * k, 10 * k + 3) for k in PLACES)
    joint = prior * stats.norm.pdf(2500, N, 30_000)
    assert m.given(y=2500)["n"].mean() == pytest.approx(N @ joint / joint.sum(), rel=1e-9)


def test_an_outlier_does_not_stretch_a_table_to_where_its_priors_have_no_mass():
    m, n = pb.Model(), np.arange(300)
    m.a, m.b, m.c = pb.Poisson(30), pb.Poisson(40), pb.Poisson(20)
    m.y = pb.Mixture([pb.Normal(m.a + m.b + m.c, 2), pb.Normal(0, 1000)], [0.9, 0.1])
    y = np.array([[95], [93], [500]])
    rows = 0.9 * stats.norm.pdf(y, n, 2) + 0.1 * stats.norm.pdf(y, 0, 1000)
    joint = stats.poisson.pmf(n, 90) * rows.prod(axis=0)
    assert m.given(y=y[:, 0])["a"].mean() == pytest.approx(n @ joint / joint.sum() / 3, rel=1e-9)


def test_a_value_that_a_scaled_count_skips_is_impossible():
    m = pb.Model()
    m.n = 5 * pb.Poisson(20)
    m.y = pb.Normal(m.n, 20)
    with pytest.raises(pb.ImpossibleDataError):
        m.given(m.n == 103, y=103)


def test_a_scaled_count_with_a_long_tail():
    m = pb.Model()
    m.n = 2 * pb.PowerLaw(2)
    m.y = pb.DiscreteUniform(1, m.n)
    truth = 2 * special.zeta(3, 45) / special.zeta(4, 45)
    assert m.given(y=[60, 90])["n"].mean() == pytest.approx(truth, rel=1e-6)


def test_counts_that_are_picked_from_a_list_by_a_mixtures_rows():
    m, rows, seen = pb.Model(), [0, 1, 0], np.array([0.4, -3.0, 6.0])
    m.n = pb.Geometric(0.4).each(2)
    wide = pb.Normal(0, 1 + m.n.max())
    m.y = pb.Mixture([pb.Normal(m.n[rows], 1), wide], [0.5, 0.5])
    n = np.stack(np.meshgrid(*[np.arange(80)] * 2)).reshape(2, -1)
    parts = stats.norm.pdf(seen[:, None], n[rows]) + stats.norm.pdf(seen[:, None], 0, 1 + n.max(0))
    truth = np.log((parts / 2).prod(axis=0) @ pb.Geometric(0.4).pmf(n).prod(axis=0))
    assert m.given(y=seen).log_evidence == pytest.approx(truth, abs=1e-9)


@pytest.mark.parametrize(("exponent", "scale"), [(2, 0.003), (4, 1)])
def test_the_variance_in_a_power_tail_is_kept_or_stated_where_the_mass_is_negligible(
    exponent, scale
):
    y, k = np.array([[2.001, 2.999], [2.0, 2.993]]), np.arange(1, 1e5)[:, None, None]
    weights = k[:, 0] ** -exponent * stats.cauchy.pdf(y, k + 1, scale).prod(axis=1)
    weights /= weights.sum(axis=0)
    variances = (weights * (k[:, 0] - (weights * k[:, 0]).sum(axis=0)) ** 2).sum(axis=0)
    m = pb.Model()
    m.a = pb.PowerLaw(exponent).each(2)
    m.y = pb.Cauchy(m.a[[0, 1, 0, 1]] + 1, scale)
    post = m.given(y=y.ravel())
    assert post["a"].var() == pytest.approx(variances, rel=2e-8, abs=0)
    total = post[m.a.sum()]
    assert abs(total.std() / variances.sum() ** 0.5 - 1) <= total.error < 1e-3
