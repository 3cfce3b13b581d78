"""A quick slice of benchmarks/honesty.py: random models against brute force."""

import honesty
import numpy as np
import pytest
from brute_force import Axis, finer_tables
from scipy import stats


@pytest.mark.parametrize("shape", honesty.SHAPES)
def test_the_true_errors_are_within_the_stated_one_and_the_aim(shape):
    row = honesty.judge(shape, seed=0)
    assert row["verified"], row
    assert row["moment"] <= max(row["stated"], honesty.NEGLIGIBLE)
    assert all(row.get(kind, 0) <= row["aim"] for kind in ("moment", *honesty.AIMED)), row


def test_brute_force_finds_a_known_answer():
    def log_terms(rate, x):
        return [stats.gamma.logpdf(rate, 30), np.log(7) + stats.norm.logpdf(x, 5, rate**-0.5)]

    tables = finer_tables({"rate": Axis(0), "x": Axis(breaks=(5.2,))}, log_terms)
    table, exact = next(tables), stats.t(60, 5, 30**-0.5)
    assert table.log_total == pytest.approx(np.log(7), abs=1e-10)
    assert table.moments(table.values["x"]) == pytest.approx((5, exact.std()), abs=1e-10)
    assert table.average(table.values["x"] > 5.2) == pytest.approx(exact.sf(5.2), abs=1e-10)
