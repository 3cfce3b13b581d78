"""The shortcut gives what the engine gives, or leaves the file to it."""

import csv
import subprocess
import sys

import numpy as np
import pytest

from plainbayes.analyses.outcomes import Events, Measurements, Revenue, YesNo
from plainbayes.data.request import AMOUNT, Request
from plainbayes.data.totals import read_totals
from plainbayes.errors import PlainBayesError

REQUESTS = [
    YesNo.request(["g"], "x", None),
    YesNo.request(["g"], "x", "y"),
    Events.request(["g", "y"], "x", "y"),
    Measurements.request(["g"], "x"),
    Revenue.request(["g"], "y"),
    Request([], {"x": ("x", AMOUNT), "y": ("y", AMOUNT)}),
    Request(["g"]),
]
ODD_LABELS = [" a", "", "007", "Total", 'a"b', "a,b", "a\nb", "\N{NO-BREAK SPACE}"]
ODD_NUMBERS = [
    *["", "NA", " 1 ", "Yes", "f", "-1", "-0", "+1", "1.5", "1,5", "1,000", "1.200", "1 200"],
    *["1E999", "inf", "1_0", ".5", "1.", "\N{MINUS SIGN}2", "\N{ARABIC-INDIC DIGIT ONE}", "0x1"],
    *["1e2", "00012"],
]


def outcome(path, request):
    try:
        labels, sums, notes = read_totals(path, request)
    except PlainBayesError as error:
        return str(error)
    return labels, {name: np.round(x, 8).tolist() for name, x in sums.items()}, notes


@pytest.mark.parametrize("odd", ODD_LABELS + ODD_NUMBERS)
def test_an_odd_cell_means_the_same_with_and_without_an_engine(tmp_path, monkeypatch, odd):
    rng = np.random.default_rng(list(odd.encode()))
    rows = [[rng.choice(["a", "b"]), rng.integers(2), rng.integers(2000, 3000)] for _ in range(6)]
    rows[2][0 if odd in ODD_LABELS else 1] = odd
    path = tmp_path / "a.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=rng.choice([",", ";", "\t"])).writerows([list("gxy"), *rows])
    requests = [REQUESTS[i] for i in rng.choice(len(REQUESTS), 3, replace=False)]
    short = [outcome(path, request) for request in requests]
    monkeypatch.setattr("plainbayes.data.short_files._MOST_ROWS", 0)
    assert [outcome(path, request) for request in requests] == short


def test_a_short_file_loads_no_engine(tmp_path):
    (tmp_path / "a.csv").write_text("n\n60\n30\n")
    program = (
        "import sys, plainbayes; plainbayes.analyses.serials('a.csv'); "
        "assert not {'duckdb', 'narwhals'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
