"""Whole columns, from tables as people save them."""

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from plainbayes import LimitError, PlainBayesError
from plainbayes.data import columns
from plainbayes.data.columns import read_columns

TABLE = pd.DataFrame(
    {"pay": [1200.5, 980.0, 2100.25, 40.0], "town": list("baba"), "union": [True, False] * 2}
)
WANTED = dict.fromkeys(TABLE, "either")
EXPECTED = {"pay": TABLE.pay.tolist(), "town": list("baba"), "union": [1, 0, 1, 0]}


@pytest.fixture
def read(tmp_path):
    def read(text, wanted=WANTED, **options):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_columns(tmp_path / "a.csv", wanted, **options)

    return read


def plain(found):
    return {name: column.tolist() for name, column in found.values.items()}


@pytest.mark.parametrize(
    "kind",
    [
        lambda x: x,
        lambda x: x.astype(str),
        lambda x: x.to_dict("list"),
        lambda x: pl.from_pandas(x).lazy(),
        pa.Table.from_pandas,
        duckdb.from_df,
    ],
)
def test_every_kind_of_table_gives_its_rows_in_order(kind):
    assert plain(read_columns(kind(TABLE), WANTED)) == EXPECTED


def test_a_spreadsheets_export_reads_as_the_clean_table(read):
    found = read(
        "Wages\n\nTown;Pay;Union\nb;1.200,50 €;TRUE\na;980 €;FALSE\n;;\n b;2.100,25 €;TRUE\n"
        "a;40 €;FALSE\n"
    )
    assert plain(found) == EXPECTED


def test_a_row_of_totals_is_left_out(read):
    found = read("town,pay\nb,3\na,4\nb,8\nTotal,15\n", {"town": "either", "pay": "either"})
    assert plain(found) == {"town": list("bab"), "pay": [3, 4, 8]}
    assert "is the total of the others" in found.notes[0]


def test_a_slip_among_numbers_is_an_error_but_a_band_is_a_label(read):
    with pytest.raises(PlainBayesError, match=r"Line 4 .*n must be a finite number"):
        read("n\n1\n2\n3x\n2\n", {"n": "either"})
    assert read("n\n1\n2\n3+\n2\n3+\n", {"n": "either"}).readings == {"n": "labels"}


def test_codes_are_the_same_labels_however_they_were_saved(read):
    assert plain(read("id\n7.0\n12.0\n", {"id": "labels"})) == {"id": ["7", "12"]}
    assert plain(read_columns({"id": ["7", "12"]}, {"id": "either"})) == {"id": ["7", "12"]}


def test_a_gap_is_named_or_skipped(read):
    text, wanted = "x,y\n1,5\n2,NA\n4,7\n", {"x": "either", "y": "either"}
    with pytest.raises(PlainBayesError, match=r"gap in 'y'.*Line 3"):
        read(text, wanted)
    found = read(text, wanted, skip_missing=True)
    assert (found.rows.tolist(), found.size) == ([0, 2], 3)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(columns, "MAX_ROWS_READ", 5)
    with pytest.raises(LimitError, match="more than 5 rows"):
        read_columns({"x": np.arange(6)}, {"x": "numbers"})
