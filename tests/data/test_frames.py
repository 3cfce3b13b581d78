"""Every kind of frame gives the same totals, and the same errors."""

import datetime
import math

import numpy as np
import pytest

from plainbayes.data.request import COUNT, MEASUREMENT, OUTCOME, GroupLimit, Request, Rule
from plainbayes.data.totals import read_totals
from plainbayes.errors import LimitError, PlainBayesError

arrow = pytest.importorskip("pyarrow")

AT_MOST = Rule(lambda col: col("wins") <= col("tries"), "{wins} is more than {tries}")
COUNTS = Request(["arm"], {"wins": ("won", COUNT), "tries": ("shown", COUNT)}, [AT_MOST])
OUTCOMES = Request(["arm"], {"wins": ("won", OUTCOME)})
SPREAD = Request(["arm"], {"x": ("x", MEASUREMENT)}, spread=["x"])


def sums(totals, name):
    return {label[0]: value for label, value in zip(totals.labels, totals.sums[name], strict=True)}


def test_small_integers_add_up_past_two_to_the_31(as_frame):
    large = arrow.array([2_000_000_000] * 3 + [1], arrow.int32())
    totals = read_totals(as_frame(arm=list("bbba"), won=large, shown=large), COUNTS)
    assert totals.labels == [("a",), ("b",)]
    assert totals.sums["wins"].tolist() == [1, 6e9]
    assert totals.sums["rows"].tolist() == [1, 3]


@pytest.mark.parametrize(
    "won",
    [
        [True, False, False, None, True, True],
        ["Yes", "no", " false", "NA", "TRUE", "1"],
        [1.0, 0.0, 0.0, math.nan, 1.0, 1.0],
    ],
    ids=["booleans", "words", "nan"],
)
def test_outcomes_in_any_spelling_count_alike_and_a_gap_is_reported(as_frame, won):
    frame = as_frame(arm=list("aaabbb"), won=won)
    with pytest.raises(PlainBayesError, match=r"1 row has a missing value.*'b'.*--skip-missing"):
        read_totals(frame, OUTCOMES)
    totals = read_totals(frame, OUTCOMES, skip_missing=True)
    assert (sums(totals, "wins"), sums(totals, "rows")) == ({"a": 1, "b": 2}, {"a": 3, "b": 2})
    assert totals.notes == ("Skipped 1 row with a missing value.",)


@pytest.mark.parametrize(
    ("won", "cell", "breach"),
    [
        ([1, 12, 0], "12", "won is more than shown"),
        ([5.0, 2.5, 0.0], "2.5", "won must be a whole number, 0 or more"),
        (["1", "many", "0"], "many", "won must be a whole number, 0 or more"),
    ],
    ids=["too many", "fraction", "text"],
)
def test_an_impossible_row_is_named_though_its_group_looks_fine(as_frame, won, cell, breach):
    with pytest.raises(PlainBayesError) as error:
        read_totals(as_frame(arm=list("aab"), won=won, shown=[50, 10, 10]), COUNTS)
    assert str(error.value) == (
        f"A row (arm = 'a', won = '{cell}', shown = '10') cannot be right: {breach}. "
        "Correct the data."
    )


def test_squares_keep_their_digits_wherever_each_group_lies(as_frame):
    noise = np.random.default_rng(0).normal(size=(3, 50))
    x = noise + np.array([[1.7e9], [0], [-3e12]])
    arm = arrow.array(np.repeat(list("abc"), 50)).dictionary_encode()
    try:
        frame = as_frame(arm=arm, x=x.ravel())
    except Exception:  # Spark has no categorical type.
        frame = as_frame(arm=arm.dictionary_decode(), x=x.ravel())
    totals = read_totals(frame, SPREAD)
    assert totals.sums["products"].ravel() == pytest.approx(50 * (x - x[:, :1]).var(1), rel=1e-9)
    assert totals.sums["means"].ravel() == pytest.approx(x.mean(1), rel=1e-14)


def test_blank_rows_and_a_total_are_left_out_and_labels_stay_as_typed(as_frame):
    frame = as_frame(
        arm=["NA", "007", "007 ", None, "Total"], won=[1, 2, 4, None, 7], shown=[5, 6, 8, None, 19]
    )
    totals = read_totals(frame, COUNTS)
    assert sums(totals, "wins") == {"007": 6, "NA": 1}
    assert "'Total'" in totals.notes[0]


def test_columns_may_have_any_name_and_serve_twice(as_frame):
    frame = as_frame(**{"cell1": ["a", "a"], "rows": [9, 9], "it's $ won": [1, 2]})
    request = Request(["cell1"], {"wins": ("it's $ won", COUNT), "tries": ("it's $ won", COUNT)})
    totals = read_totals(frame, request)
    assert [sums(totals, name) for name in ("wins", "tries", "rows")] == [{"a": 3}] * 2 + [{"a": 2}]


def test_a_missing_column_lists_the_others(as_frame):
    with pytest.raises(PlainBayesError, match=r"no column 'won'.*are 'Arm', 'sold'"):
        read_totals(as_frame(Arm=["a"], sold=[1]), OUTCOMES)


def test_nan_is_found_in_a_users_own_duckdb_scan_of_parquet(tmp_path):
    import duckdb
    from pyarrow import parquet

    path = tmp_path / "nan.parquet"
    parquet.write_table(arrow.table({"arm": list("aab"), "won": [0, math.nan, 1]}), path)
    with pytest.raises(PlainBayesError, match="1 row has a missing value"):
        read_totals(duckdb.read_parquet(str(path)), OUTCOMES)


def test_pandas_columns_of_objects_and_nullable_types_are_read():
    import pandas as pd

    frame = pd.DataFrame(
        {
            "arm": pd.Categorical([1, 1, 2, None], categories=[1, 2, 3]),
            "won": np.array([1, "2", 3.0, None], dtype=object),
            "shown": pd.array([5, 5, 5, 5], dtype="UInt8"),
            "other": [[], {}, None, 3],
        },
        index=[7, 7, 1, 0],
    )
    assert sums(read_totals(frame, COUNTS, skip_missing=True), "wins") == {"1": 3, "2": 3}


def test_what_is_no_table_is_refused():
    with pytest.raises(PlainBayesError, match="dataframe or the path"):
        read_totals(3, COUNTS)


@pytest.mark.parametrize("most_groups", [3, 4, 100])
def test_groups_are_counted_across_the_parts_of_a_table(as_frame, most_groups):
    frame = as_frame(arm=list("abcabcdab"), won=[1, 2, 3, 4, 5, 6, 7, None, 9], shown=[9] * 9)
    request = COUNTS._replace(limit=GroupLimit(most_groups, "Too many."))
    if most_groups < 4:
        with pytest.raises(LimitError, match="Too many"):
            read_totals(frame, request)
    else:
        totals = read_totals(frame, request, skip_missing=True)
        assert sums(totals, "wins") == {"a": 5, "b": 16, "c": 9, "d": 7}


def test_a_table_with_no_rows_is_refused(as_frame):
    frame = as_frame(arm=arrow.array([], arrow.string()), won=arrow.array([], arrow.int64()))
    with pytest.raises(PlainBayesError, match="no complete row"):
        read_totals(frame, OUTCOMES)


def test_chunks_may_each_have_their_own_categories():
    arm = arrow.chunked_array([arrow.array(list(x)).dictionary_encode() for x in ("ab", "cb")])
    totals = read_totals(arrow.table({"arm": arm, "won": [1, 1, 0, 1]}), OUTCOMES)
    assert sums(totals, "wins") == {"a": 1, "b": 2, "c": 0}


def test_huge_integers_are_measurements_but_not_counts(as_frame):
    frame = as_frame(arm=list("aab"), won=[0, 0, 0], shown=[2**62] * 3, x=[2**60, 3 * 2**60, 1])
    assert read_totals(frame, SPREAD).sums["means"].tolist() == [[2**61], [1]]
    with pytest.raises(LimitError, match="'shown' adds up to"):
        read_totals(frame, COUNTS)


def test_a_relation_with_one_name_twice_is_refused():
    import duckdb

    with pytest.raises(PlainBayesError, match="Two columns"):
        read_totals(duckdb.sql("SELECT 'a' AS arm, 1 AS won, 0 AS won"), OUTCOMES)


def test_labels_stored_as_bytes_are_read_as_text():
    table = arrow.table({"arm": ["é".encode()], "won": [1]})
    assert read_totals(table, OUTCOMES).labels == [("é",)]


def test_rows_are_counted_where_no_number_is_asked_for(as_frame):
    assert sums(read_totals(as_frame(arm=list("aba")), Request(["arm"])), "rows") == {
        "a": 2,
        "b": 1,
    }


@pytest.mark.parametrize("library", ["pandas", "dask"])
def test_numbers_among_decimal_commas_are_not_read_as_thousands(library):
    frame = pytest.importorskip("pandas").DataFrame({"arm": "A", "x": ["1,5"] * 3000 + [1.125]})
    if library == "dask":
        frame = pytest.importorskip("dask.dataframe").from_pandas(frame, npartitions=2)
    with pytest.raises(PlainBayesError, match="mixes numbers with text"):
        read_totals(frame, Request(["arm"], {"x": ("x", MEASUREMENT)}), decimal=",")


def test_money_as_text_is_read(as_frame):
    frame = as_frame(arm=list("aaa"), x=["$1,200.50", "-$0.50", "3"])
    assert sums(read_totals(frame, SPREAD), "x") == {"a": 1203}


def test_the_types_of_unused_columns_do_not_matter(as_frame):
    when = [datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)] * 3
    frame = as_frame(arm=list("aab"), won=[1, None, 0], when=when, took=[datetime.timedelta(1)] * 3)
    assert sums(read_totals(frame, OUTCOMES, skip_missing=True), "rows") == {"a": 1, "b": 1}


def test_columns_in_two_levels_are_named_by_tuples():
    frame = pytest.importorskip("pandas").DataFrame({("arm", ""): ["a"], ("won", "sum"): [3]})
    request = Request([("arm", "")], {"wins": (("won", "sum"), COUNT)})
    assert sums(read_totals(frame, request), "wins") == {"a": 3}


def test_only_the_categories_in_use_count_toward_the_limit():
    pd = pytest.importorskip("pandas")
    arms = pd.Categorical(list("abcab"), categories=list("abcdefg"))
    frame = pd.DataFrame({"arm": arms, "won": 1, "shown": 2})
    assert len(read_totals(frame, COUNTS._replace(limit=GroupLimit(3, "Too many."))).labels) == 3
    with pytest.raises(LimitError, match="Too many"):
        read_totals(frame, COUNTS._replace(limit=GroupLimit(2, "Too many.")))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_objects_in_an_unused_column_are_not_read(library):
    columns = {"arm": list("aab"), "won": [1, None, 0], "other": [object(), object(), object()]}
    if library == "pandas":
        columns["other"][1] = b"\xff"
    frame = pytest.importorskip(library).DataFrame(columns)
    assert sums(read_totals(frame, OUTCOMES, skip_missing=True), "rows") == {"a": 1, "b": 1}


def test_labels_may_be_in_the_index():
    frame = pytest.importorskip("pandas").DataFrame({"arm": list("aab"), "won": 1, "shown": 2})
    assert sums(read_totals(frame.groupby("arm").sum(), COUNTS), "wins") == {"a": 2, "b": 1}
