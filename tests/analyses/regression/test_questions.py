"""Predictions and effects, against closed forms and sums on a grid."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.special import expit

import plainbayes as pb
from plainbayes.analyses import regress

FLAT = {"intercept": pb.Flat(), "slopes": pb.Flat(), "sigma": pb.LogUniform()}


def test_predictions_with_flat_priors_are_the_classical_intervals(rows):
    fit, new = regress(rows[:30], "normal ~ x", priors=FLAT), {"x": [0.0, 3.0]}
    X, at = np.column_stack([np.ones(30), rows.x[:30]]), np.array([[1, 0], [1, 3]])
    slopes, (squares,), *_ = np.linalg.lstsq(X, rows.normal[:30], rcond=None)
    shares, t = np.diag(at @ np.linalg.inv(X.T @ X) @ at.T), stats.t.ppf(0.95, 28)
    for kind, column, extra in [("mean", "upper", 0), ("outcome", "new upper", 1)]:
        expected = at @ slopes + t * np.sqrt(squares / 28 * (shares + extra))
        assert fit.predict(new, kind).quantile(0.95) == pytest.approx(expected, abs=1e-3)
        table = fit.predictions(new)
        assert [row[column] for row in table.values()] == pytest.approx(expected, abs=1e-3)


def test_a_new_group_gets_one_effect_for_all_of_its_rows(rows):
    fit = regress(rows, "clustered ~ x + (1 | site)")
    found = fit.predict({"x": 0, "site": ["new", "new", "newer", "s1"]}, "mean")
    intercept, spread = fit.posterior["intercept"], fit.posterior["sd(site)"]
    variance = spread.var() + spread.mean() ** 2
    assert found.var()[0] == pytest.approx(intercept.var() + variance, rel=1e-3)
    assert found.std()[3] < found.std()[0]
    both = fit.predict({"x": 0, "site": ["new", "new", "newer"]}, "mean").sum()
    assert both.var() == pytest.approx(9 * intercept.var() + 5 * variance, rel=1e-3)


def test_new_rows_are_transformed_as_the_fitted_ones_were(rows):
    fit = regress(rows, "normal ~ scale(x) + bs(z) + C(n) + offset(log(n))")
    everywhere = fit.predict(rows, "mean").mean()
    assert fit.predict(rows[5:7], "mean").mean() == pytest.approx(everywhere[5:7])
    with pytest.raises(pb.PlainBayesError, match=r"n must be one of '5'.*row 1 .*\(n = 99\)"):
        fit.predict({"x": 0, "z": 2, "n": 99})


def test_a_new_row_is_not_dropped_or_extrapolated_in_silence(rows):
    fit = regress(rows, "normal ~ z")
    with pytest.raises(pb.PlainBayesError, match="Row 2 of the new rows has no value in 'z'"):
        fit.predict({"z": [2, np.nan]})
    assert "outside the data's z" in str(fit.predictions({"z": 9}))


def test_the_mean_of_trials_is_a_chance_and_the_outcome_a_count(rows):
    fit = regress(rows, "cbind(binomial, n - binomial) ~ x", "binomial")
    assert 0.5 < fit.predict({"x": 1}, "mean").mean()[0] < 0.8
    fit = regress(rows, "p(binomial, n) ~ x", "binomial")
    chance = fit.predict({"x": 1}, "mean").mean()
    assert fit.predict({"x": 1, "n": 50}).mean() == pytest.approx(50 * chance, rel=1e-4)


def test_ratings_are_predicted_as_their_own_numbers(rows):
    fit = regress(rows.assign(stars=2 * rows.ordinal), "stars ~ x + z", "ordinal")
    outcome, table = fit.predict(rows[:2]), fit.predictions(rows[:2])
    assert outcome.mean() == pytest.approx(fit.predict(rows[:2], "mean").mean(), abs=5e-3)
    assert outcome.pmf(8) == pytest.approx([row["P(8)"] for row in table.values()], abs=1e-3)


def test_an_effect_in_a_linear_model_averages_over_interactions(rows):
    fit = regress(rows, "normal ~ x * treated + I(x ** 2) + colour")
    b = {name: row["mean"] for name, row in fit.summary().items()}
    slope = b["x"] + b["x:treated"] * rows.treated.mean() + 2 * b["I(x ** 2)"] * rows.x.mean()
    assert fit.effect("x").mean() == pytest.approx(slope, abs=1e-5)
    step = b["treated"] + b["x:treated"] * rows.x.mean()
    assert fit.effect("treated").mean() == pytest.approx(step, abs=1e-5)
    levels = [b["colour[green]"], b["colour[red]"]]
    assert fit.effect("colour").mean() == pytest.approx(levels, abs=1e-5)
    assert fit.effect("colour[red]").mean() == pytest.approx(levels[1], abs=1e-5)
    with pytest.raises(pb.PlainBayesError, match="'z' is no predictor"):
        fit.effect("z")


@pytest.mark.parametrize("size", [40, 1500])
def test_an_effect_on_a_chance_is_within_its_error_of_a_sum_on_a_grid(size):
    rng = np.random.default_rng(1)
    x = rng.normal(size=size)
    y = rng.random(size) < expit(x - 1)
    wide = {"intercept": pb.Normal(0, 3), "x": pb.Normal(0, 3)}
    found = regress({"x": x, "y": y}, "y ~ x", "bernoulli", wide).effect("x")
    offsets = np.linspace(-22, 22, 61) / np.sqrt(size)
    a, b = (each.ravel() for each in np.meshgrid(offsets - 1, offsets + 1))
    p = expit(a + b * x[:, None])
    logs = stats.bernoulli.logpmf(y[:, None], p).sum(axis=0) - (a**2 + b**2) / 18
    weights, slopes = np.exp(logs - logs.max()), b * (p * (1 - p)).mean(axis=0)
    mean = np.average(slopes, weights=weights)
    sd = np.sqrt(np.average((slopes - mean) ** 2, weights=weights))
    assert found.error <= 0.02
    order = slopes.argsort()
    shares = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    ends = np.interp([0.05, 0.95], shares, slopes[order])
    assert found.quantile([0.05, 0.95]) == pytest.approx(ends, abs=0.05 * sd)  # The grid is coarse.
    assert [found.mean(), found.std()] == pytest.approx([mean, sd], abs=(found.error + 1e-3) * sd)


def test_an_effect_with_group_slopes_is_as_uncertain_as_its_coefficient(rows):
    fit = regress(rows[:80], "clustered ~ x + (0 + x | site)")
    assert fit.effect("x").std() == pytest.approx(fit.summary()["x"]["sd"], rel=1e-3)


def test_an_effect_with_groups_matches_the_same_sum_over_draws(rows):
    fit = regress(rows, "poisson ~ treated + x + z + (1 | site)", "poisson")
    draws, found = fit.posterior.sample(10_000, rng=5), fit.effect("treated")
    places = [fit.model["effects(site)"].labels.index(site) for site in rows.site]
    eta = draws["effects(site)"][:, places] + sum(np.outer(draws[x], rows[x]) for x in "xz")
    level = np.exp(draws["intercept"]) * np.exp(eta).mean(axis=1)
    change = level * np.expm1(draws["treated"])
    expected, error = np.quantile(change, [0.05, 0.5, 0.95]), np.hypot(found.quantile_error, 0.06)
    assert found.quantile([0.05, 0.5, 0.95]) == pytest.approx(expected, abs=error * change.std())


def test_an_effect_with_a_spread_in_its_mean_matches_the_same_sum_over_draws(rows):
    fit = regress(rows, "lognormal ~ x + (1 | site)", "lognormal")
    draws, found = fit.posterior.sample(10_000, rng=5), fit.effect("x")
    places = [fit.model["effects(site)"].labels.index(site) for site in rows.site]
    eta = draws["effects(site)"][:, places] + np.outer(draws["x"], rows.x)
    level = np.exp(draws["intercept"] + draws["sigma"] ** 2 / 2) * np.exp(eta).mean(axis=1)
    change = level * draws["x"]
    assert found.quantile_error < 0.02
    expected, error = np.quantile(change, [0.05, 0.5, 0.95]), np.hypot(found.quantile_error, 0.06)
    assert found.quantile([0.05, 0.5, 0.95]) == pytest.approx(expected, abs=error * change.std())


@pytest.mark.parametrize("family", ["lognormal", "zeroinflated", "weibull", "beta"])
def test_the_mean_that_is_predicted_is_that_of_a_new_outcome(rows, family):
    fit, new = regress(rows, f"{family} ~ x", family), {"x": [1.0]}
    mean = fit.predict(new, "mean")
    assert mean.mean() == pytest.approx(fit.predict(new).mean(), rel=1e-3)
    median = fit.predictions(new)["1: 1"]["expected"]
    assert median == pytest.approx(mean.mean()[0], abs=0.1 * mean.std()[0])


def test_default_priors_keep_predicted_means_finite(rows):
    incomes = regress(rows.assign(income=rows.lognormal**3), "income ~ x", "lognormal")
    counts = regress(rows, "poisson ~ x + z + treated + (1 | site)", "poisson")
    new = rows[:1].assign(site="new")
    assert all(np.isfinite(fit.predict(new).std()) for fit in (incomes, counts))


def test_a_fit_checks_and_compares_itself(rows):
    fits = {x: regress(rows, "negbinomial ~ x + z", x) for x in ("poisson", "negbinomial")}
    assert [fit.check().passed for fit in fits.values()] == [False, True]
    table = pb.compare_models(fits)
    assert table["negbinomial"]["elpd"] == fits["negbinomial"].loo().elpd > table["poisson"]["elpd"]
    assert set(fits["negbinomial"].sensitivity()) == {"intercept", "x", "z", "shape"}


def test_the_printout_has_a_sentence_the_tables_and_the_priors(rows):
    fit = regress(rows, "poisson ~ x + colour + (1 | site)", "poisson")
    text = " ".join(repr(fit).split())
    assert text.startswith("A poisson regression of poisson on 200 rows, in 10 groups by site.")
    assert f"{fit.effects.shown('x', 'median')} higher for each unit of x" in text
    assert "colour[green], colour[red] ~ Normal(0, 2.5); sd(site) ~ HalfNormal(1)" in text


@pytest.mark.parametrize(("term", "rise"), [("sqrt(dose)", 14**0.5), ("I(dose > 5)", 1)])
def test_a_term_with_no_slope_has_its_effect_over_a_range_that_is_named(rows, term, rise):
    fit = regress(rows.assign(dose=rows.n - 5), f"normal ~ {term} + sqrt(z) + I(x ** 2)")
    assert list(fit.effects) == ["dose[0 to 14]", "z", "x"]
    assert fit.effect("dose").mean() == pytest.approx(rise * fit.summary()[term]["mean"], abs=1e-5)


def test_the_plot_shows_the_coefficients_and_the_fit_against_each_predictor(rows):
    fit = regress(rows, "normal ~ x + z * colour")
    axes = fit.plot().axes
    assert [ax.get_xlabel() for ax in axes[1:]] == ["x", "z", "colour"]
    (line,) = [line for line in axes[1].lines if line.get_label() == "mean"]
    slope = np.polyfit(*line.get_data(), 1)[0]
    assert slope == pytest.approx(fit.summary()["x"]["mean"], abs=0.02)


def test_an_effect_with_heavy_tails_is_within_its_stated_error():
    rng = np.random.default_rng(0)
    x, treated = rng.normal(size=60), np.arange(60) % 2
    times = np.exp(0.6 * x + 0.5 * treated) * rng.weibull(0.8, 60)
    end = np.quantile(times, 0.6)
    rows = {"time": times.clip(0, end), "seen": times < end, "x": x, "treated": treated}
    fit = regress(rows, "censored(time, seen) ~ x + treated", "weibull")
    effect, d = fit.effect("treated"), fit.posterior.sample(30_000, rng=1)
    untreated = np.exp(d["intercept"] + d["x"] * x[:, None]).mean(axis=0)
    draws = untreated * np.expm1(d["treated"]) * special.gamma(1 + 1 / d["shape"])
    levels, allowed = [0.05, 0.5, 0.95], effect.quantile_error * draws.std()
    assert effect.quantile(levels) == pytest.approx(np.quantile(draws, levels), abs=allowed)
    assert effect.quantile_error < 0.1
