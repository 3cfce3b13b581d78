import math
from pathlib import Path

import narwhals as nw
import pytest

from plainbayes.data.engines import fetch
from plainbayes.display.tables import Table

TABLE = Table({"it's": {"x": 1, 'a "b"': 2**40}, 7: {"x": math.inf, 'a "b"': 3}, "c": {'a "b"': 0}})
ROWS = [("it's", 1.0, 2**40), ("7", math.inf, 3), ("c", None, 0)]


def test_a_table_becomes_a_frame_like_any_that_is_read(as_frame):
    like = as_frame(a=[1])
    if isinstance(like, Path):
        pytest.skip("a file is no kind of frame")
    frame = TABLE.to_frame(like)
    assert type(frame) is type(like)
    assert fetch(nw.from_native(frame).lazy()) == ROWS


@pytest.mark.parametrize("name", ["duckdb", "dask"])
def test_a_lazy_kind_may_be_named(name):
    pytest.importorskip(name)
    assert nw.from_native(TABLE.to_frame(name)).columns == ["name", "x", 'a "b"']


def test_spark_may_be_named_while_it_runs(spark):
    assert [tuple(row) for row in TABLE.to_frame("pyspark").collect()] == ROWS
