"""What a formula means, and what is said of one that means nothing."""

import numpy as np
import pandas as pd
import pytest

from plainbayes import LimitError, PlainBayesError
from plainbayes.analyses import regress
from plainbayes.analyses.regression.study import Study

COLOURS = "colour[green] colour[red]"


def design(rows, right):
    study = Study(rows, f"normal ~ {right}", "normal", None)
    return study.design.names, study.design.matrix(study.data)


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("x * colour", f"intercept x {COLOURS} x:colour[green] x:colour[red]"),
        ("x:z + z + x", "intercept z x x:z"),
        ("x * z - z:x", "intercept x z"),
        ("x - 1", "x"),
        ("0 + x + colour", f"colour[blue] {COLOURS} x"),
        ("colour / x", f"intercept {COLOURS} colour[blue]:x colour[green]:x colour[red]:x"),
        ("(x + z + treated)^2", "intercept x z treated x:z x:treated z:treated"),
        ("(x + z) * (x + z)", "intercept x z x:z"),
        ("C(colour, 'red')", "intercept colour[blue] colour[green]"),
        ("np.log(z) + sqrt(n)", "intercept np.log(z) sqrt(n)"),
        ("ns(z)", "intercept ns(z)[1] ns(z)[2] ns(z)[3] ns(z)[4]"),
    ],
)
def test_terms_become_the_columns_that_r_gives(rows, right, names):
    assert design(rows, right)[0] == names.split()


@pytest.mark.parametrize(
    "right", ["colour:site", "colour * site", "0 + colour:site", "site/colour"]
)
def test_every_coding_of_two_factors_has_one_column_a_cell(rows, right):
    names, matrix = design(rows, right)
    assert len(names) == np.linalg.matrix_rank(matrix) == 30


def test_arithmetic_follows_the_usual_precedence(rows):
    _, matrix = design(rows, "0 + I(-x^2) + I((x + z) * 1e-1) + I((x > 0) + (z > 3))")
    expected = [-(rows.x**2), (rows.x + rows.z) / 10, 1.0 * (rows.x > 0) + (rows.z > 3)]
    assert matrix == pytest.approx(np.column_stack(expected))


def test_a_dot_is_the_other_columns(rows):
    table = rows[["z", "normal", "n", "site", "x"]]
    assert design(table, ". - Z + offset(log(n)) + (1 | site)")[0] == ["intercept", "x"]


@pytest.mark.parametrize(
    ("groups", "spreads"),
    [
        ("(x | site)", ["sd(site)", "sd(x | site)", "corr(site)"]),
        ("(1 | site) + (0 + x | site)", ["sd(site)", "sd(x | site)"]),
        ("(x || site)", ["sd(site)", "sd(x | site)"]),
        ("(1 | site / colour)", ["sd(site)", "sd(site:colour)"]),
    ],
)
def test_effects_in_one_bracket_are_correlated(rows, groups, spreads):
    fit = regress(rows[:80], f"clustered ~ {groups}")
    assert fit._declaration.rows == ["intercept", *spreads, "sigma"]


def test_the_baseline_is_the_first_category_or_else_the_first_label(rows):
    colours = pd.Categorical(rows.colour, ["red", "pink", "green", "blue"])
    fit = regress(rows.assign(colour=colours), "normal ~ colour")
    assert list(fit.summary())[1:3] == ["colour[green]", "colour[blue]"]
    assert fit.notes == ["'colour' has no row with 'pink', which is left out."]
    doses = rows.assign(dose=rows.colour.map({"red": 10, "blue": 2.5, "green": -1}))
    assert design(doses, "C(dose)")[0] == ["intercept", "dose[2.5]", "dose[10]"]


def test_a_name_stays_text(rows):
    name = "__import__('os').getcwd() $x$ <b>"
    table = rows.rename(columns={"x": name, "z": "sigma"})
    fit = regress(table, f"normal ~ `{name}` + sigma")
    assert list(fit.summary()) == ["intercept", name, "`sigma`", "sigma"]
    assert "<b>" not in fit.report()
    exec(fit.code(), found := {"data": table})
    assert found["post"][name].mean() == pytest.approx(fit.posterior[name].mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("normal", "needs an outcome"),
        ("normal ~ x z", "'z' is out of place"),
        ("normal ~ `x", "backtick is not closed"),
        ("normal ~ " + "(" * 500 + "x" + ")" * 500, "nested too deep"),
        ("normal ~ eval('1')", r"eval\(\) is not a function for formulas"),
        ("normal ~ np.load(x)", r"np.load\(\) is not a function"),
        ("normal ~ x^2", r"write I\(x \*\* 2\)"),
        ("normal ~ log(x)", r"log\(x\) must be a finite number, but is not in row 2"),
        ("normal ~ bs(x, df=1000000000)", "whole numbers up to 100"),
        ("normal ~ offset(bs(x))", "several columns"),
        ("normal ~ x * (1 | site)", "must be added"),
        ("normal ~ (1 | site) + (x | site)", "repeat an effect"),
        ("normal ~ C(colour, 'pink')", "no row with the level 'pink'"),
        ("normal ~ normal", "is the outcome"),
        ("normal ~ height", "no column 'height'"),
        ("p(binomial, n) ~ x", "family='binomial'"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_formula_is_named(rows, formula, message):
    with pytest.raises(PlainBayesError, match=message):
        regress(rows, formula)


def test_too_many_coefficients_are_refused_at_once(rows):
    with pytest.raises(LimitError, match="terms"):
        regress(rows, f"normal ~ ({' + '.join(f'v{i}' for i in range(30))}) ** 30")
    with pytest.raises(LimitError, match="coefficients"):
        regress(rows, "normal ~ C(x):C(z)")
