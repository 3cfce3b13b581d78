import copy
import io
import operator
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import thinkbayes2 as tb
from thinkbayes2 import Cdf, Hist, Pmf


def uneven(values):
    rng = random.Random(len(values))
    return Pmf({value: rng.choice([0, 1, 2.5]) for value in values})


SUPPORTS = [
    range(1, 60),
    range(500, 0, -7),
    [float(i) for i in range(1, 50)],
    np.linspace(-1, 1, 40).tolist(),
    np.random.default_rng(0).normal(size=400).tolist(),
    list(np.arange(200, 250, dtype=np.uint8)),
    [10**18 + i for i in range(40)],
    [0.5, *range(1, 45)],
]


def python(x):
    return x.item() if isinstance(x, np.generic) else x


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv])
@pytest.mark.parametrize("values", SUPPORTS)
def test_long_tables_combine_as_nested_loops_would(op, values):
    a = uneven(values)
    for b in (uneven(SUPPORTS[0]), uneven(values[:50])):
        expected = Hist()
        for x, p in a.Items():
            for y, q in b.Items():
                expected[op(python(x), python(y))] += p * q
        found = op(a, b)
        assert found.d.keys() == expected.d.keys()
        assert_allclose(found.Probs(expected), expected.Freqs(expected), rtol=1e-11)


@pytest.mark.parametrize("values", SUPPORTS)
def test_mixtures_follow_their_parts_as_those_change(values):
    parts = [uneven(values[i % 3 :]) for i in range(40)]
    meta = Hist(dict(zip(parts, range(40), strict=True)))
    live = parts[4].d
    changes = [
        lambda: None,
        lambda: parts[1].Incr(values[5], 2),
        lambda: parts[1].Normalize(),
        lambda: parts[2].Remove(values[9]),
        lambda: live.update({values[7]: 9.0}),
        lambda: parts[5].GetDict().update({values[7]: 9.0}),
    ]
    for change in changes:
        change()
        expected = Hist()
        for part, share in meta.Items():
            for x, p in part.Items():
                expected[x] += share * p
        assert tb.MakeMixture(meta).d == approx(expected.d)


LONG_TABLES = {
    "poisson": lambda i: tb.MakePoissonPmf(1 + i, 400),
    "binomial": lambda i: tb.MakeBinomialPmf(150 + i, 0.3),
    "normal": lambda i: tb.MakeNormalPmf(i, 1, 4),
    "falling": lambda i: Pmf(range(200 - i, -50, -1)),
    "apart": lambda i: Pmf(range(130 * i, 130 * i + 120)),
    "shuffled": lambda i: Pmf(random.Random(i).sample(range(-99, 300), 200)),
    "sum": lambda i: uneven(range(i, 90)) + uneven(range(70)),
    "ratio": lambda i: uneven(range(-5, 30)) / uneven(range(-40 - i, 0)),
}


@pytest.mark.parametrize("make", LONG_TABLES.values(), ids=LONG_TABLES)
def test_a_long_table_can_be_mixed_copied_and_edited(make):
    parts = [make(i) for i in range(12)]
    parts[1][7] += 2
    parts[2].d[7] = 3.0
    del parts[3][min(make(3))]
    parts[4].Copy()[7] = copy.copy(parts[4])[8] = 4
    (0 + parts[5]).d.clear()
    parts[6].Normalize(0.5)
    parts[7] = parts[7].Scale(2)
    for some in (parts, [make(i) for i in range(12)]):
        found, expected = tb.MakeMixture(Hist(dict(zip(some, range(12), strict=True)))), Hist()
        for share, part in enumerate(some):
            for x, p in part.Items():
                expected[x] += share * p
        assert len(found) == len(expected)
        assert found.d == approx(expected.d, rel=1e-12, abs=1e-300)
    assert (parts[2][7], parts[4], parts[5], parts[6].Total()) == (3, make(4), make(5), approx(0.5))


def test_the_far_tail_of_a_long_table_can_grow_back():
    class Count(tb.Suite):
        def Likelihood(self, data, hypo):
            return hypo >= data

    count = Count(tb.MakePoissonPmf(1, 999))
    count.Update(900)
    assert count[901] / count[900] == approx(1 / 901)


def test_summaries_of_a_table(capsys):
    pmf = Pmf({3: 2, 1: 2, 2: 1})
    assert (pmf.Mean(), pmf.Var(), pmf.Var(0), pmf.Std() ** 2) == approx((2, 0.8, 4.8, 0.8))
    assert (pmf.MAP(), pmf.Mode(), pmf.MaximumLikelihood(), pmf.MaxLike()) == (3, 3, 3, 0.4)
    assert (pmf.ProbGreater(2), pmf.ProbLess(3), pmf.Expect(abs)) == approx((0.4, 0.6, 2))
    found = [f(pmf, Pmf([1, 2])) for f in (tb.PmfProbGreater, tb.PmfProbLess, tb.PmfProbEqual)]
    assert found == approx([0.5, 0.2, 0.3])
    assert (pmf.Max(2).Prob(2), pmf.Scale(2)[6], pmf.Prob(9, None)) == (approx(0.36), 0.4, None)
    pmf.Mult(7, 2)
    pmf.Print()
    Hist(["b", 1]).Print()
    assert capsys.readouterr().out == "1 0.4\n2 0.2\n3 0.4\n7 0\nb 1\n1 1\n"
    pmf.Set(7, 1)
    assert pmf.Mean() == approx(9)


@pytest.mark.parametrize("weights", [{1: 0.5, 2: -0.2, 3: 0.7}, {1: 0, 2: 0}, {1: 2, 2: -1}])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match=r"negative|zero"):
        Pmf(weights)


def test_a_cdf_is_a_staircase():
    cdf = tb.MakeCdfFromList([5, 1, 5, 2], "steps")
    assert (cdf[0], cdf[1], cdf.Prob(4.9), cdf.Mean()) == approx((0, 0.25, 0.5, 3.25))
    assert_allclose(cdf.Probs([0, 2, 9]), [0, 0.5, 1])
    assert_array_equal([cdf.Values(), cdf.ValueArray([0, 0.5, 0.51])], [[1, 2, 5]] * 2)
    assert_allclose(cdf.Render(), [[1, 1, 2, 2, 5, 5], [0, 0.25, 0.25, 0.5, 0.5, 1]])
    assert cdf.MakePmf().d == approx(dict(cdf.Items())) == {1: 0.25, 2: 0.25, 5: 0.5}
    assert (cdf.Scale(2)[4], cdf.Scale(-1)[-2]) == approx((0.5, 0.75))
    twin = cdf.Copy()
    twin.ps **= 2
    assert (twin == cdf.Max(2), cdf[2], Cdf([1, 2], [0.1, 0.3])[2]) == (True, approx(0.5), 0.3)
    assert set(Pmf([(1, 2), (3, 4)]).Sample(99)) == {(1, 2), (3, 4)}


def test_a_joint_has_marginals_and_conditionals():
    joint = tb.MakeJoint(Pmf({1: 1, 2: 3}), Pmf({"a": 2, "b": 3}))
    assert joint.Marginal(1).d == approx({"a": 0.4, "b": 0.6})
    assert joint.Conditional(0, 1, "b", "given").d == approx({1: 0.25, 2: 0.75})
    assert joint.MaxLikeInterval(75) == [(2, "b"), (2, "a")]


def test_conjugates_add_counts():
    beta, shares = tb.Beta(2, 3), tb.Dirichlet(3)
    assert (beta.Update((4, 1)), shares.Update([3, 2])) == (None, None)
    assert (beta.alpha, beta.beta, beta.Mean(), beta.MAP()) == approx((6, 4, 0.6, 5 / 8))
    assert_allclose(beta.Percentile([5, 95]), stats.beta(6, 4).ppf([0.05, 0.95]))
    assert beta.MakeCdf(3)[0.5] == approx(stats.beta(6, 4).cdf(0.5))
    assert (shares.MarginalBeta(1).Mean(), shares.PredictivePmf("abc")["a"]) == approx((3 / 8, 0.5))
    tb.RandomSeed(1)
    p = shares.Random()
    tb.RandomSeed(1)
    assert (shares.Likelihood([2, 1]), shares.Likelihood([1] * 4)) == approx((p[0] ** 2 * p[1], 0))
    for misuse in (lambda: tb.Dirichlet(1), lambda: beta.Update((12, -2))):
        with pytest.raises(ValueError, match=r"at least 2|negative"):
            misuse()


SAMPLE = [1.0, 2.5, 4, 9]


@pytest.mark.parametrize(
    ("make", "xs", "density"),
    [
        (lambda: tb.MakeBinomialPmf(n=5, p=0.3), np.arange(6), stats.binom(5, 0.3).pmf),
        (lambda: tb.MakePoissonPmf(2, 6, 2), np.arange(0, 7, 2), stats.poisson(2).pmf),
        (lambda: tb.MakePoissonPmf(0, 2), np.arange(3), lambda k: k == 0),
        (lambda: tb.MakeGammaPmf([0, 1, 4], 1.3), np.array([0, 1, 4]), stats.gamma(1.3).pdf),
        (lambda: tb.MakeNormalPmf(1, 2, 4), np.linspace(-7, 9, 201), stats.norm(1, 2).pdf),
        (lambda: tb.MakeExponentialPmf(2, 3), np.linspace(0, 3, 200), stats.expon(0, 0.5).pdf),
        (lambda: tb.MakeUniformPmf(1, 2, 5), np.linspace(1, 2, 5), np.ones_like),
        (lambda: tb.NormalPdf(1, 2).MakePmf(), np.linspace(-5, 7, 101), stats.norm(1, 2).pdf),
        (lambda: tb.NormalPdf().MakePmf(low=0, high=1, n=3), np.linspace(0, 1, 3), stats.norm.pdf),
        (
            lambda: tb.EstimatedPdf(SAMPLE).MakePmf(),
            np.linspace(1, 9, 101),
            stats.gaussian_kde(SAMPLE),
        ),
        (
            lambda: tb.EstimatedPdf(SAMPLE).MakePmf(xs=[1, 3]),
            np.array([1, 3]),
            stats.gaussian_kde(SAMPLE),
        ),
    ],
)
def test_tables_of_families_match_scipy(make, xs, density):
    assert list(make()) == xs.tolist()
    assert_allclose(make().Probs(xs), density(xs) / density(xs).sum(), rtol=1e-11)


def test_densities_match_scipy():
    pairs = [
        (tb.EvalBinomialPmf(2, 5, 0.3), stats.binom.pmf(2, 5, 0.3)),
        (tb.EvalBinomialPmf(6, 5, 0.3), 0),
        (tb.EvalPoissonPmf(3, 2), stats.poisson.pmf(3, 2)),
        (tb.EvalHypergeomPmf(4, 100, 23, 19), stats.hypergeom.pmf(4, 100, 23, 19)),
        (tb.EvalNormalPdf(1, 2, 3), stats.norm.pdf(1, 2, 3)),
        (tb.EvalExponentialPdf(1, 2), 2 * np.exp(-2)),
        (tb.EvalExponentialPdf(1, 0), 0),
        (tb.EvalExponentialCdf(1, 2), 1 - np.exp(-2)),
        (tb.NormalCdf(1), stats.norm.cdf(1)),
        (tb.RenderNormalCdf(1, 2, 0, 4, 5)[1][3], stats.norm.cdf(1)),
        (tb.BinomialCoef(10, 3), 120),
    ]
    assert_allclose(*zip(*pairs, strict=True), rtol=1e-12)


def test_tools_for_samples():
    tb.RandomSeed(0)
    assert (tb.Mean([1, 3]), tb.MeanVar([1, 3], ddof=1)) == (2, (2, 2))
    assert tb.TrimmedMeanVar([99, 1, 3, -99], 0.3) == (2, 1)
    assert np.std(tb.Jitter([5] * 4000, 2)) == approx(2, rel=0.05)
    assert tb.SampleSum([Pmf([1, 2])] * 2, 2000)[3] == approx(0.5, abs=0.05)
    assert_array_equal(tb.NormalProbability([3, 1])[1], [1, 3])
    assert_array_equal(tb.FitLine([2, 0], 1, 3), [[0, 2], [1, 7]])
    line = tb.Interpolator([0, 2], [10, 20])
    assert (line.Lookup(1), line.Lookup(9), line.Reverse(12)) == (15, 20, 0.4)
    assert tb.Interpolator([2, 0], [20, 10]).Lookup(0.5) == 12.5
    with pytest.raises(ValueError, match="sorted"):
        tb.Interpolator([0, 1, 2], [5, 9, 7]).Reverse(8)


def test_fixed_width_columns_are_read():
    layout = pd.DataFrame({"name": ["a", "b"], "start": [1, 3], "end": [3, 6]})
    frame = tb.FixedWidthVariables(layout, index_base=1).ReadFixedWidth(
        io.StringIO("12345\n67890\n")
    )
    assert frame.to_dict("list") == {"a": [12, 67], "b": [345, 890]}
