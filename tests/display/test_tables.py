import math

import pytest

from plainbayes.display.tables import Table
from plainbayes.display.text import percent, printable, rounded
from plainbayes.errors import PlainBayesError

ROWS = {"r": {"mean": 160.01234, "sd": 3.98765}, "n": {"mean": math.inf, "sd": math.nan}}


def test_digits_stop_at_the_spread_or_at_the_error():
    assert Table(ROWS).cells()[1] == ["r", "160.01", "3.99"]
    assert Table(ROWS, {"r": 0.04}).cells()[1] == ["r", "160.0", "4.0"]
    assert Table(ROWS, {"r": 0.04})["r"]["mean"] == 160.01234


def test_moments_that_do_not_exist_are_shown_plainly():
    assert Table(ROWS).cells()[2] == ["n", "inf", "nan"]


def test_an_unscaled_column_keeps_its_own_digits():
    table = Table({"A": {"mean": 5000.0, "sd": 900.0, "p": 3.14159e-6}}, unscaled=["p"])
    assert table.cells()[1] == ["A", "5000", "900", "3.142e-06"]


@pytest.mark.parametrize(
    ("value", "place", "text"),
    [
        (1.7e9 + 0.123, -2, "1700000000.12"),
        (-0.001, -1, "0.0"),
        (1.2345e-9, -11, "1.23e-09"),
        (12345.6, None, "12346"),
        (0.5, None, "0.5000"),
        (10**20, -3, "100000000000000000000"),
    ],
)
def test_rounding(value, place, text):
    assert rounded(value, place) == text


def test_a_chance_is_never_rounded_to_certainty():
    assert [percent(p) for p in (0.99999, 0.5)] == ["over 99.9%", "50.0%"]
    assert [percent(p) for p in (3e-5, 0)] == ["about 1 in 33,000", "under 1 in a billion"]


def test_a_long_table_loses_its_middle_unless_asked():
    table = Table({i: {"x": i} for i in range(1000)}, notes=["A note."])
    assert "980 more" in str(table)
    assert str(table).endswith("999\nA note.")
    assert len(table.text(None).splitlines()) == 1002


def test_labels_stay_text():
    table = Table({"<b>\x1b[2J\n": {"x": 1}})
    assert r"<b>\x1b[2J\n" in str(table)
    assert "<b>" not in table.html()
    assert printable("naïve\N{NO-BREAK SPACE}日本") == "naïve\N{NO-BREAK SPACE}日本"


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow"])
def test_a_table_becomes_any_kind_of_frame(kind):
    import narwhals as nw

    pytest.importorskip(kind)
    table = Table({"a": {"x": 1, "y": 2}, 7: {"x": 2.5, "y": 3}})
    frame = table.to_frame(kind)
    assert type(frame).__module__.startswith(kind)
    assert nw.from_native(frame).rows() == [("a", 1.0, 2), ("7", 2.5, 3)]
    assert type(table.to_frame(frame)) is type(frame)


def test_an_unknown_kind_of_frame_is_refused():
    with pytest.raises(PlainBayesError, match="'pandas', 'polars'"):
        Table(ROWS).to_frame("excel")


def test_a_very_narrow_interval_lends_its_digits_only_to_what_is_near_it():
    rows = {
        "pole": {"mean": 1e-5 / 3, "sd": 1e-3 / 3, "lower": 0.0, "upper": 3e-25},
        "far": {"mean": 1.7e9 + 1 / 3, "sd": 1.0, "lower": 1.7e9 - 1, "upper": 1.7e9 + 2},
    }
    _, pole, far = Table(rows).cells()
    assert [float(cell) for cell in pole[1:]] == [3.333333e-6, 3.333333e-4, 0, 3e-25]
    assert far[1:3] == ["1700000000.33", "1.00"]
