"""Fits against independent truth, and what ordinary trouble in the data leads to."""

import numpy as np
import pandas as pd
import pytest
from features import survey
from regression_formulas import CALLS, row_of
from regression_models import problems
from scipy import stats
from scipy.special import expit

import plainbayes as pb
from plainbayes.analyses import regress
from plainbayes.analyses.regression.families import FAMILIES
from plainbayes.inference.conditionals.latent import Latent

OUTCOMES = {"binomial": "p(binomial, n)", "weibull": "censored(weibull, seen)"}


@pytest.mark.parametrize("name", CALLS)
def test_one_call_agrees_with_the_reference(name, shared):
    problem, call = problems(shared)[name], CALLS[name]
    table = regress(shared / problem["data"], call.formula, call.family, call.priors).summary()
    references = {row_of(name, label): x for label, x in problem["reference"].items()}
    for label, row in table.items():
        reference = references[label]
        sd, mcse = reference["sd"], reference["mcse"]
        assert row["mean"] == pytest.approx(reference["mean"], abs=0.02 * sd + 3 * mcse), label
        assert row["sd"] == pytest.approx(sd, rel=0.04), label


def test_the_check_flags_a_poisson_fit_to_quine_and_passes_the_negative_binomial(shared):
    path, formula = shared / problems(shared)["quine"]["data"], CALLS["quine"].formula
    fits = (regress(path, formula, family) for family in ("poisson", "negbinomial"))
    assert [fit.check().passed for fit in fits] == [False, True]


@pytest.mark.parametrize("name", ["sleepstudy", "cbpp"])
def test_the_groups_agree_with_the_reference(name, shared):
    problem, call = problems(shared)[name], CALLS[name]
    table = regress(shared / problem["data"], call.formula, call.family, call.priors).groups()
    for label, x in problem["reference"].items():
        if label.startswith("u"):
            found = table[row_of(name, label)]["mean"]
            assert found == pytest.approx(x["mean"], abs=0.02 * x["sd"] + 3 * x["mcse"])


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_finds_the_slope_and_its_code_is_the_same_model(rows, family):
    fit = regress(rows, f"{OUTCOMES.get(family, family)} ~ x + colour", family)
    slope = fit.posterior["x"]
    assert abs(slope.mean() - 0.5) < 3 * slope.std() < 0.5
    exec(fit.code().partition("print(")[0], found := {"data": rows})
    assert found["post"].log_evidence == pytest.approx(fit.posterior.log_evidence, abs=1e-2)


def test_flat_priors_give_least_squares(rows):
    flat = {"intercept": pb.Flat(), "slopes": pb.Flat(), "sigma": pb.LogUniform()}
    table = regress(rows, "normal ~ x * z + offset(log(n))", priors=flat).summary()
    X = np.column_stack([np.ones(200), rows.x, rows.z, rows.x * rows.z])
    slopes, (squares,), *_ = np.linalg.lstsq(X, rows.normal - np.log(rows.n), rcond=None)
    errors = np.sqrt(np.diag(np.linalg.inv(X.T @ X)) * squares / 196)
    upper = [table[name]["upper"] for name in ("intercept", "x", "z", "x:z")]
    assert upper == pytest.approx(slopes + stats.t.ppf(0.95, 196) * errors, abs=1e-4)


def test_a_given_prior_is_on_the_datas_own_scale_beside_default_ones(rows):
    fit = regress(rows, "normal ~ z", priors={"intercept": pb.Normal(3, 1e-3)})
    assert fit.summary()["intercept"]["mean"] == pytest.approx(3, abs=1e-3)
    assert "intercept ~ Normal(3, 0.001)" in fit.assumed
    with pytest.raises(pb.PlainBayesError, match=r"no row 'Z'.*'z', 'slopes', 'sigma'"):
        regress(rows, "normal ~ z", priors={"Z": pb.Normal(0, 1)})


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("normal ~ x * z + I(z ** 2) + z * colour", "normal"),
        ("clustered ~ z + (1 + z | site)", "normal"),
        ("bernoulli ~ x * z + colour", "bernoulli"),
        ("ordinal ~ x + z + colour", "ordinal"),
    ],
)
def test_units_and_origins_change_nothing_else(rows, formula, family):
    rows = rows[:60]
    moved = rows.assign(x=50_000 + 20_000 * rows.x, z=2000 + 5 * rows.z)
    scale, shift = (1000, 1e6) if family == "normal" else (1, 0)
    moved[["normal", "clustered"]] = shift + scale * rows[["normal", "clustered"]]
    a, b = (regress(x, formula, family).predict(x[:3], "mean") for x in (rows, moved))
    assert (b.mean() - shift) / scale == pytest.approx(a.mean(), abs=0.01 * a.std().min())
    assert b.std() / scale == pytest.approx(a.std(), rel=0.01)


def test_the_spread_of_intercepts_is_reported_at_the_datas_own_origin(rows):
    fit = regress(rows[:80], "clustered ~ z + (1 + z | site)")
    draws = fit.posterior.sample(500, rng=0)
    sds = draws["sd(site) (centred)"], draws["sd(z | site)"]
    shared = -rows.z[:80].mean() * sds[1]
    rho = draws["correlations(site) (centred)"][:, 0, 1]
    variance = sds[0] ** 2 + 2 * rho * sds[0] * shared + shared**2
    assert draws["sd(site)"] == pytest.approx(np.sqrt(variance))
    assert draws["corr(site)"] == pytest.approx((rho * sds[0] + shared) / np.sqrt(variance))


@pytest.mark.parametrize("as_array", [False, True])
def test_a_weight_repeats_a_row(rows, as_array):
    rows = rows[:40].assign(times=np.arange(40) % 3)
    weights = rows.times.to_numpy() if as_array else "times"
    fit = regress(rows, "poisson ~ x", "poisson", weights=weights)
    repeated = regress(rows.loc[rows.index.repeat(rows.times)], "poisson ~ x", "poisson")
    assert fit.summary()["x"] == pytest.approx(repeated.summary()["x"], abs=1e-4)
    exec(fit.code(), found := {"data": rows, "weights": weights})
    assert found["post"]["x"].mean() == pytest.approx(fit.summary()["x"]["mean"], abs=1e-4)


@pytest.mark.parametrize("outcome", ["fate", "fate[lived]", "code == 2", "answer"])
def test_a_yes_or_no_outcome_may_be_spelt_in_many_ways(rows, outcome):
    table = rows.assign(
        fate=np.where(rows.bernoulli, "lived", "died"),
        code=1 + rows.bernoulli,
        answer=np.where(rows.bernoulli, "Yes", "no"),
    )
    found, expected = (regress(table, f"{y} ~ x", "bernoulli") for y in (outcome, "bernoulli"))
    assert found.summary()["x"] == pytest.approx(expected.summary()["x"])


def test_labelled_ratings_need_their_order(rows):
    words = ["poor", "fair", "good", "fine"]
    table = rows.assign(rating=np.array(words)[rows.ordinal - 1])
    with pytest.raises(pb.PlainBayesError, match="order of the labels in 'rating'"):
        regress(table.astype({"rating": "category"}), "rating ~ x + z", "ordinal")
    expected = regress(rows, "ordinal ~ x + z", "ordinal").summary()["cut[2]"]
    listed = regress(table, f"C(rating, {str(words)[1:-1]}) ~ x + z", "ordinal")
    ranked = table.assign(rating=pd.Categorical(table.rating, words, ordered=True))
    for fit in (listed, regress(ranked, "rating ~ x + z", "ordinal")):
        assert fit.summary()["cut[2]"] == pytest.approx(expected)


def test_heavy_censoring_does_not_narrow_the_default_priors():
    logs = stats.norm(3, 2).ppf((np.arange(200) + 0.5) / 200)
    table = {"time": np.exp(np.minimum(logs, 0)), "seen": logs < 0}
    fit = regress(table, "censored(time, seen) ~ 1", "lognormal")
    assert fit.summary()["sigma"]["median"] == pytest.approx(2, rel=0.05)


def test_separation_gets_the_posterior_and_a_note():
    x = np.linspace(-1, 1, 20)
    fit = regress({"x": x, "y": x > 0}, "y ~ x", "bernoulli")
    a, b = np.meshgrid(np.linspace(-15, 15, 301), np.linspace(-5, 40, 451))
    weights = stats.norm.pdf(a, 0, 2.5) * stats.norm.pdf(b, 0, 2.5 / x.std())
    weights *= expit(np.sign(x) * (a[..., None] + b[..., None] * x)).prod(axis=-1)
    assert fit.summary()["x"]["mean"] == pytest.approx(np.average(b, weights=weights), rel=1e-3)
    assert "separation on 'x'" in fit.notes[0]


def test_a_level_with_no_events_and_an_empty_cell_are_named(rows):
    table = rows.assign(poisson=rows.poisson * (rows.colour != "blue"))
    assert "separation on 'colour[blue]'" in regress(table, "poisson ~ colour", "poisson").notes[0]
    table = rows[(rows.colour != "red") | (rows.site != "s3")]
    assert "'colour[red]:site[s3]'" in regress(table, "normal ~ colour * site").notes[0]


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("normal ~ x + three", "normal", "'three' is constant"),
        ("normal ~ x + word", "normal", "'word' is constant"),
        ("normal ~ z + x + inches", "normal", "'inches' follows exactly from 'x',"),
        ("normal ~ site + region", "normal", "'region' follows exactly from 'site'"),
        ("normal ~ day", "normal", "'day' holds text that differs in nearly every row"),
        ("normal ~ gappy", "normal", "gap in 'gappy'. 1 row has a missing value"),
        ("normal ~ (1 | word)", "normal", "'word' has only one group"),
        ("normal ~ (1 | day)", "normal", "cannot be told from sigma"),
        ("inches ~ x", "normal", "'inches' follows exactly from the predictors"),
        ("three ~ x", "gamma", "'three' is the same in every row"),
        ("wait ~ x", "weibull", r"wait must be above 0 .* row 8 of the data \(wait = 0\)"),
        ("z ~ x", "poisson", "z must be a whole number"),
        ("z ~ x", "beta", "z must be above 0 and below 1"),
        ("p(n, binomial) ~ x", "binomial", "n must be at most binomial"),
        ("colour ~ x", "normal", "'colour' holds text .*family='bernoulli'"),
        ("binomial ~ x", "binomial", r"write p\(successes, trials\)"),
        ("colour ~ x", "bernoulli", "'colour' has 3 different values"),
        ("censored(z, colour) ~ x", "weibull", "colour must be yes or no"),
        ("normal ~ x", "gauss", "no family 'gauss'"),
    ],
)
def test_trouble_in_the_data_names_the_column(rows, formula, family, message):
    table = rows.assign(
        three=3.0,
        word="a",
        inches=rows.x / 2.54 + 60,
        region=rows.site > "s4",
        day=pd.date_range("2020", periods=200),
        gappy=rows.x.mask(rows.index == 7),
        wait=rows.z.mask(rows.index == 7, 0),
    )
    with pytest.raises(pb.PlainBayesError, match=message):
        regress(table, formula, family)


def test_too_many_correlations_are_refused_with_advice_that_works():
    rng = np.random.default_rng(1)
    site, colour = np.arange(240) % 10, rng.choice(["red", "green", "blue"], 240)
    table = {"y": rng.poisson(np.exp(2 + rng.normal(0, 0.5, 10)[site])), "site": site, "c": colour}
    with pytest.raises(pb.LimitError, match=r"as in \(1 \+ x \|\| site\)"):
        regress(table, "y ~ c + (1 + c | site)", "poisson")
    assert regress(table, "y ~ c + (1 + c || site)", "poisson").posterior.error < 0.05


def test_a_shape_that_few_rows_barely_bound_still_has_expectation_propagation():
    table = survey(50, np.random.default_rng(4))
    fit = pb.analyses.regress(table, "negbinomial ~ x + colour + (1 | site)", family="negbinomial")
    assert isinstance(fit.posterior.solution.first_eliminated([fit.model["x"]]), Latent)
    assert fit.posterior.error < 0.01
