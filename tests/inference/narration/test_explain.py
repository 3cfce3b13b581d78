"""Derivations reach the textbook formulas, and survive every way of showing them."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from honesty.formulas import faults
from scipy import special

import plainbayes as pb

SEEN = [60, 30, 90]
COUNTS = [3, 2, 1]
PRICES = np.random.default_rng(0).normal(30_000, 7_000, 40).round()
X = np.linspace(0, 10, 30)


def locomotive(m, prior=None):
    m.N = prior or pb.PowerLaw(1, upper=1000)
    m.y = pb.DiscreteUniform(1, m.N)
    return m.given(y=SEEN).explain()


def tanks(m, exponent=0):
    m.N = pb.PowerLaw(exponent)
    m.y = pb.WithoutReplacement(m.N)
    return m.given(y=SEEN).explain()


def price(m, bandwidth=None):
    m.x = pb.Kde(PRICES, bandwidth)
    m.g = pb.Normal(m.x, 7000)
    return m.given(g=20_000).explain()


def sat(m):
    m.p1, m.p2 = pb.Beta(2, 2), pb.Beta(2, 2)
    m.k1, m.k2 = pb.Binomial(10, m.p1), pb.Binomial(10, m.p2)
    m.y1, m.y2 = pb.Binomial(10, m.p1), pb.Binomial(10, m.p2)
    post = m.given(k1=8, k2=6)
    return post.explain(m.p1 > m.p2) + post.explain(m.y1 > m.y2)


def geiger(m):
    m.r = pb.Uniform(1, 500)
    m.n = pb.Poisson(m.r)
    m.k = pb.Binomial(m.n, 0.1)
    return m.given(k=15).explain()


def species(m):
    m.n = pb.DiscreteUniform(3, 30)
    m.counts = sample = pb.SpeciesCounts(m.n)
    post = m.given(counts=COUNTS)
    return post.explain(sample.share(COUNTS, 0)) + post.explain(sample.new_species(COUNTS, 10))


def blaster(m):
    m.x = pb.Beta(5, 10)
    m.first, m.second = pb.Binomial(2, m.x), pb.Binomial(2, m.x)
    return m.given(m.first == m.second).explain()


def stockpile(m):
    m.x = pb.Pmf({0.3: 3, 0.4: 7})
    return m.given().explain(pb.Binomial(10, m.x))


def cookie(m):
    m.bowl = pb.Pmf(["one", "two"])
    m.vanilla = pb.Bernoulli(pb.choose(m.bowl, {"one": 0.75, "two": 0.5}))
    return m.given(vanilla=1).explain()


def pooled_rates(m):
    m.mean, m.strength = pb.Beta(1, 1), pb.Exponential(scale=50)
    m.rate = pb.Beta(m.mean * m.strength, (1 - m.mean) * m.strength).each(6)
    m.k = pb.Binomial([12, 40, 7, 150, 33, 20], m.rate)
    return m.given(k=[0, 6, 3, 14, 2, 5]).explain()


def logit_groups(m):
    m.mu = pb.Normal(0, 2)
    m.effect = pb.Normal(m.mu, 1).each(3)
    m.k = pb.Binomial([10, 25, 8], special.expit(m.effect))
    return m.given(k=[0, 9, 7]).explain()


def regression(m):
    m.a, m.b, m.s = pb.Normal(0, 10), pb.Flat(), pb.HalfNormal(5)
    m.y = pb.Normal(m.a + m.b * X, m.s)
    return m.given(y=1 + 2 * X + np.sin(7 * X)).explain(pb.Normal(m.a + m.b * 12, m.s))


def logistic(m):
    m.a, m.b = pb.Normal(0, 2), pb.Normal(0, 2)
    m.y = pb.Bernoulli(special.expit(m.a + m.b * X))
    return m.given(y=(np.sin(7 * X) + X > 5) * 1).explain(m.b > 1)


def survival(m):
    m.shape, m.scale = pb.Gamma(2, rate=1), pb.LogNormal(5, 1.5)
    m.t = pb.Weibull(m.shape, m.scale)
    times = pb.Repeated(pb.Censored([31, 74, 100], right=[0, 0, 1]), [1, 1, 48])
    return m.given(t=times).explain(pb.Weibull(m.shape, m.scale).sf(200))


def change_point(m):
    m.day = pb.DiscreteUniform(1, 9)
    m.early, m.late = pb.Gamma(2, rate=0.5), pb.Gamma(2, rate=0.5)
    m.c = pb.Poisson(pb.where(np.arange(10) < m.day, m.early, m.late))
    return m.given(c=[4, 6, 3, 5, 7, 0, 1, 2, 0, 1]).explain()


SAYS = {
    locomotive: [
        "N^−a · N^−m if M ≤ N ≤ 1000, else 0",
        f"ζ(s, 90) − ζ(s, 1001) = {special.zeta(4, 90) - special.zeta(4, 1001):.6g}",
        "E[N | data] = (Σ[j = 90 to 1000] j^(1 − s)) / S = 133.275",
        "p(data) = S / (Σ[j = 1 to 1000] j^−a) = "
        f"{(np.arange(90, 1001.0) ** -4).sum() / (1 / np.arange(1, 1001)).sum():.6g}",
    ],
    tanks: [
        "p(y | N) = (N − m)! / N! if N ≥ M, else 0",
        "P(N > k | data) = C(M − 1, m − 1) / C(k, m − 1)",
        "E[N | data] = (M − 1) · (m − 1) / (m − 2) = 89·2 = 178",
    ],
    price: [
        f"40^(−1 / 5) = {PRICES.std(ddof=1) * 40**-0.2:.6g}",
        "mean = w·g + (1 − w) · μ0",
        "g | i ~ Normal(c[i], ",
        "exactly a mixture of 40",
    ],
    sat: [
        "p1 | data ~ Beta(α + a, β + b) = Beta(10, 4)",
        "B(α2 + i, β1 + β2) / ((β1 + i) · B(1 + i, β1) · B(α2, β2))",
        "P(p1 > p2 | data) = 0.794508",
        "C(10, y1) · B(10 + y1, 14 − y1) / B(10, 4)",
        "Σ[t] P(y1 = t | data) · P(y2 < t | data)",
        "P(y1 > y2 | data) = 0.638868",
    ],
    geiger: [
        "k | r ~ Poisson(0.1·r)",
        "n | r, k ~ 15 + Poisson(0.9·r)",
        "r | data ~ Gamma(16, rate=0.1), cut to [1, 500]",
        "C(u + α1 − 1, u) · (c / (β1 + c))^u · (gammainc(u + α1, (β1 + c) · 500) − gammainc(",
        "c · E[r | data] + c² · Var[r | data]",
        "E[n | data] = 159, sd[n | data] = 37.9473",
    ],
    species: [
        "C(n, m) · (n − 1)! / (n + N − 1)!",
        "Beta(1 + d, n + N − d − 1)",
        "Beta(4, n + 2)",
        "(n − m) · t / (n + N + t − 1)",
        "10 · (n − 3) / (n + 15) | data] = 2.37748",
    ],
    blaster: [
        "a = the number of successes = first + second",
        "p(data | x) = (1 − x)^4 + 4·x² · (1 − x)² + x^4",
        f"(B(5, 14) + 4 · B(7, 12) + B(9, 10)) / B(5, 10) = {89 / 204:.6g}",
        "E[x | data] = 0.317564",
    ],
    stockpile: ["There is no evidence", "0.3 · Binomial(10, 0.3) + 0.7 · Binomial(10, 0.4)"],
    cookie: ["one     0.5        0.75    0.375        0.6", "P(bowl = one | data) = 0.6"],
    pooled_rates: ["Each member of k has its own rate", "BetaBinomial(", "in 2 dimensions"],
    logit_groups: ["member by member", "p(effect | mu) · p(k | effect)", "∏ Z[effect](mu)"],
    regression: ["Integrate out a and b exactly", "p(s) · Z[a, b](s)"],
    logistic: ["∏ p(y | a, b)", "x = [0, 0.344828, 0.689655, …, 30 in all]", "P(b > 1 | data) = "],
    survival: ["50 values of t, with 48 censored", "P(l < t | shape, scale)^w"],
    change_point: ["Z[late](day)", "Z[early](day)", "exactly a mixture of 9"],
}
LABELS = ["≥65", "β", "née", "Łódź", "東京", "a|b", "[x]", "😀", "x²", "Ω→µ", "\x1b"]
ODD_NAMES = ["α", "a", "s", "1", "0", "-x", "a_b^c", "50% {off} & #1", "<b>$x$</b>", "\\end", "{0}"]


@pytest.fixture(scope="module")
def derivations():
    return {model: model(pb.Model()) for model in SAYS}


def with_odd_name(name):
    """One derivation for each closed form, and for a quadrature, of an unknown with this name."""
    cases = [
        (pb.Beta(2, 2), lambda x: pb.Binomial(10, x), 3),
        (pb.Normal(1, 2), lambda x: pb.Normal(x, 1), 3),
        (pb.PowerLaw(1), lambda x: pb.DiscreteUniform(1, x), SEEN),
        (pb.Normal(0, 1), lambda x: pb.Cauchy(2 + x, 1), 3),
    ]
    for prior, likelihood, data in cases:
        m = pb.Model()
        m[name] = prior
        m.seen = likelihood(m[name])
        yield m.given(seen=data).explain(name)


def with_labels():
    """Labels as the rows of both kinds of table, and as names."""
    m = pb.Model()
    m["β"] = pb.Pmf(LABELS)
    m["≥65"] = pb.Beta(2, 2).each(LABELS)
    m["東京"] = pb.Binomial(9, m["≥65"])
    yield m.given(m["β"] != "β", 東京=np.arange(len(LABELS)) % 9).explain()


@pytest.mark.parametrize("model", SAYS)
def test_no_line_is_false_or_undefined(model, monkeypatch):
    posts, explain = [], pb.Posterior.explain
    monkeypatch.setattr(pb.Posterior, "explain", lambda *x: posts.append(x[0]) or explain(*x))
    assert faults(model(pb.Model()), *posts) == []


def test_labels_stay_text_in_tables():
    (derivation,) = with_labels()
    cells = ["".join(x.itertext()) for x in ElementTree.fromstring(derivation.html()).iter("td")]
    assert set(LABELS[:-1]) <= set(cells)
    assert r"\text{\ensuremath{\ge}65}" in derivation.latex()
    assert "\x1b" not in str(derivation)


@pytest.mark.parametrize("model", SAYS)
def test_the_derivation_reaches_the_textbook_formulas(model, derivations):
    assert [text for text in SAYS[model] if text not in derivations[model]] == []


def test_formulas_that_need_special_conditions_are_left_out_otherwise():
    assert "telescopes" not in tanks(pb.Model(), exponent=1)
    assert "sd(samples)" not in price(pb.Model(), bandwidth=500)
    improper = locomotive(pb.Model(), pb.PowerLaw(0))
    assert "p(data) =" not in improper


def test_a_cut_prior_does_not_predict_a_normal():
    m = pb.Model()
    m.x = pb.HalfNormal(2)
    m.y = pb.Normal(m.x, 1)
    derivation = m.given(y=1).explain()
    assert "The prior's bounds then cut it" in derivation
    assert "y ~ Normal(0" not in derivation


def test_a_letter_never_stands_for_two_things():
    m = pb.Model()
    m.s = pb.PowerLaw(1)
    m.y = pb.DiscreteUniform(1, m.s)
    assert "t = a + m = 4" in m.given(y=SEEN).explain()


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_stay_text(name):
    for derivation in with_odd_name(name):
        assert f"{name} | data" in derivation
        page = ElementTree.fromstring(derivation.html())
        assert page.find(".//b") is None
        assert name in page.findall("li/p")[-1].text


def test_html_is_well_formed_and_holds_no_raw_latex(derivations):
    for derivation in derivations.values():
        assert "\\" not in "".join(ElementTree.fromstring(derivation.html()).itertext())


def test_latex_has_balanced_groups_and_no_raw_signs(derivations):
    for derivation in derivations.values():
        latex = re.sub(r"\\[{}]", "", derivation.latex())
        assert latex.count("{") == latex.count("}")
        assert latex.count(r"\left(") == latex.count(r"\right)")
        assert latex.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(derivations, tmp_path):
    odd = [derivation for name in ODD_NAMES for derivation in with_odd_name(name)]
    body = "\n".join(each.latex() for each in [*derivations.values(), *odd, *with_labels()])
    document = r"\documentclass{article}\usepackage{amsmath}\begin{document}" + body
    (tmp_path / "all.tex").write_text(document + r"\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120)
    assert run.returncode == 0, run.stdout[-1500:].decode(errors="replace")
