"""Files as people save them give the clean file's totals, or an error that names the cause."""

import gzip
import io
import sys

import pytest

from plainbayes.analyses.outcomes import Events
from plainbayes.data.request import COUNT, MEASUREMENT, OUTCOME, Options, Request, Rule
from plainbayes.data.scans import with_frame
from plainbayes.data.sources import Source, located
from plainbayes.data.totals import read_totals
from plainbayes.errors import PlainBayesError

AT_MOST = Rule(lambda col: col("wins") <= col("tries"), "{wins} is more than {tries}")
COUNTS = Request(["arm"], {"wins": ("won", COUNT), "tries": ("times shown", COUNT)}, [AT_MOST])
VALUES = Request(["arm"], {"x": ("x", MEASUREMENT)})
CLEAN = "arm,won,times shown\nNA,3,10\n007,4,1200\nNA,1,5\n1.10,0,7\n1.1,2,2\n#é,1,1\n"
TOTALS = {"#é": (1, 1), "007": (4, 1200), "1.1": (2, 2), "1.10": (0, 7), "NA": (4, 15)}


@pytest.fixture
def read(tmp_path):
    def read(content, request=COUNTS, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_totals(path, request, **options)

    return read


def as_dict(totals):
    pairs = zip(totals.sums["wins"], totals.sums["tries"], strict=True)
    return {label[0]: pair for label, pair in zip(totals.labels, pairs, strict=True)}


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n,,\n" + CLEAN.replace("\n007", "\n\n,,\n   \n007") + ",,\n\n",
    "title": "Report, week 3\n\nby arm\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN,
    "title over two lines": '"Report\nof May",,\n' + CLEAN,
    "headers": CLEAN.replace("arm,won,times shown", " ARM , Won,Times_Shown"),
    "spaces": CLEAN.replace(",", " , "),
    "quoted after a space": CLEAN.replace("4,1200", '4, "1200"'),
    "quoted after spaces": CLEAN.replace("4,1200", '4,   "1200"').replace("007", '  "007"'),
    "wide spaces": CLEAN + "\u3000,,\u3000\n",
    "trailing separators": CLEAN.replace("\n", ",\n").replace("shown,", "shown"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "thousands after semicolons": CLEAN.replace(",", ";").replace("1200", "1.200"),
    "decimal commas": CLEAN.replace(",", ";").replace("1200", "1200,0"),
    "gzip": gzip.compress(CLEAN.encode()),
    "joined with its header": CLEAN.replace("1.10", "arm,won,times shown\n1.10"),
    "joined with a byte-order mark": CLEAN.replace("1.10", '\ufeff"arm","won","times shown"\n1.10'),
    "total": CLEAN + "TOTAL:,11,1225\n",
    "total with no label": CLEAN + ",11,1225\n",
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_totals(read, form):
    totals = read(SAME[form])
    assert as_dict(totals) == TOTALS
    assert bool(totals.notes) == form.startswith("total")


REFUSED = {
    CLEAN + "B,-1,5\n": r"Line 8 of .*won = '-1'.*whole number, 0 or more",
    CLEAN + "NA,3,2\n": r"Line 8 of .*won is more than times shown",
    CLEAN + '"B" ,1,2\nC,3,2\n': r"Line 9 of .*won is more than times shown",
    CLEAN + "B,1,inf\n": r"Line 8 of .*'inf'",
    CLEAN + "B,x,\n": r"Line 8 of .*won must be",
    CLEAN + "B,1,2,3\n": r"Line 8 of .* has 4 cell",
    CLEAN + "#B,1\n": r"Line 8 of .* has 2 cell",
    CLEAN + '"B,1,2\nC,1,2\n': r"Line 8 of .*double quotes",
    CLEAN + "B,,5\n,1,5\nC,n/a,5\n": r"3 rows have a missing value.*--skip-missing",
    CLEAN + "#REF!,1,5\n": r"1 row has a missing value. Line 8 of .*'#REF!'",
    CLEAN + "Everyone,11,1225\n": r"Line 8 of .*total of the others.*--keep-totals",
    CLEAN + "Everyone,11.0,1225.0\n": r"total of the others.*--keep-totals",
    CLEAN + "Total,12,1225\n": r"'Total' looks like a total",
    CLEAN.replace("won", "lost"): r"no column 'won'.*'arm', 'lost', 'times shown'",
    "arm,won,won,times shown\nA,1,1,1\n": r"2 columns .* are called 'won'",
    "arm,won,times shown\n": r"no complete row",
    "": r"is empty",
    CLEAN.encode("cp1252"): r"not UTF-8.*--encoding",
    CLEAN.encode("utf-16"): r"not UTF-8.*--encoding",
    gzip.compress((CLEAN + "A,1,2\n" * 90_000).encode())[:-40]: r"cut short",
    gzip.compress(CLEAN.encode(), 0).replace(b"1200", b"1300"): r"damaged",
    b"PAR1 and no more": r"Cannot read",
    b"PK\x03\x04 and no more": r"cannot be read as a workbook",
}


@pytest.mark.parametrize(("content", "message"), REFUSED.items(), ids=range(len(REFUSED)))
def test_each_flaw_is_named(read, content, message):
    with pytest.raises(PlainBayesError, match=message):
        read(content)


def test_the_total_of_a_segment_is_not_taken_for_a_group(read):
    request = COUNTS._replace(labels=["day", "arm"])
    text = "day,arm,won,times shown\n1,A,3,10\n1,B,4,10\n1,All,{},20\n2,A,1,9\n2,B,2,9\n"
    with pytest.raises(PlainBayesError, match="'All' looks like a total"):
        read(text.format(7), request)
    assert len(read(text.format(6), request).labels) == 5


def test_a_total_that_counts_a_skipped_row_is_not_taken_for_a_group(read):
    with pytest.raises(PlainBayesError, match="'All' looks like a total"):
        read(CLEAN + "C,,5\nAll,11,1230\n", skip_missing=True)


def test_a_row_like_a_total_can_be_kept(read):
    assert as_dict(read(CLEAN + "Total,11,1225\n", keep_totals=True))["Total"] == (11, 1225)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_named(read, encoding):
    assert as_dict(read(CLEAN.encode(encoding), encoding=encoding)) == TOTALS


def test_a_late_fraction_is_not_rounded(read):
    totals = read("arm,x\n" + "A,1\n" * 30_000 + "A,1.6\n", VALUES)
    assert totals.sums["x"] == pytest.approx([30_001.6], rel=1e-12)


@pytest.mark.parametrize(
    ("cells", "options", "total"),
    [
        (["1,5", "1.234,25"], {}, 1235.75),
        (["1.5", "1,234.25"], {}, 1235.75),
        (["1,234", "0,5"], {}, 1.734),
        (["1,234", "2"], {"decimal": ","}, 3.234),
        (["1,234", "2"], {"decimal": "."}, 1236),
        (["1 234,5", "−1E2"], {}, 1134.5),
        (["$1,234.50", "-$4", "$-0.25", "7"], {}, 1237.25),
        (["1.234,50 €", "2\N{NO-BREAK SPACE}€"], {}, 1236.5),
        (["0.5"] * 2000 + ["1,250"], {}, 2250),
    ],
)
def test_the_decimal_mark_is_the_one_that_the_numbers_show(read, cells, options, total):
    text = "arm;x\n" + "".join(f"A;{cell}\n" for cell in cells)
    assert read(text, VALUES, **options).sums["x"] == pytest.approx([total])


@pytest.mark.parametrize("body", ["A;1,234\nA;2\n", "A;1\n" * 3000 + "A;1.234\n"], ids="12")
def test_a_doubtful_mark_is_not_guessed(read, body):
    with pytest.raises(
        PlainBayesError, match=r"--decimal \. .* as 1.?234; --decimal , .* as 1.?234"
    ):
        read("arm;x\n" + body, VALUES)


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    workbook = pytest.importorskip("openpyxl").Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("May")
    for row in [["Report"], [], ["arm", "won", "times shown"], ["007", 4, 12], [7, 1, 5.0]]:
        sheet.append(row)
    wider = workbook.create_sheet("April")
    for row in [["arm", "won", "times shown", "note"], ["A", 1, 2]]:
        wider.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert as_dict(read_totals(tmp_path / "a.xlsx", COUNTS)) == {"007": (4, 12), "7": (1, 5)}
    with pytest.raises(PlainBayesError, match="'Sheet', 'May'"):
        read_totals(tmp_path / "a.xlsx", COUNTS, sheet="June")


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert as_dict(read_totals("-", COUNTS)) == TOTALS


def test_a_name_is_a_glob_only_if_no_file_has_it(read, tmp_path):
    read("times shown;won;arm\n9;8;other\n", name="it's1.csv")
    assert as_dict(read(CLEAN, name="it's[1].csv")) == TOTALS
    assert as_dict(read_totals(tmp_path / "*.csv", COUNTS)) == {**TOTALS, "other": (8, 9)}


def test_headers_and_labels_never_become_sql(read):
    request = Request(["a'); --"], {"x": ('b" FROM t', COUNT)})
    totals = read('a\'); --,"b"" FROM t"\n\'; DROP TABLE t; --,1\n', request)
    assert totals.labels == [("'; DROP TABLE t; --",)]


def test_the_engine_may_fetch_no_extension(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"

    def settings(frame, header):
        return frame.to_native().query("t", query).fetchall()

    with located(tmp_path / "a.csv") as files:
        assert with_frame(Source(files, ["arm"], Options()), settings) == [("false",)] * 2


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PlainBayesError, match=r"no file .*absent.csv"):
        read_totals(tmp_path / "absent.csv", COUNTS)


def test_one_yes_with_no_label_is_a_gap_and_not_a_total(read):
    with pytest.raises(PlainBayesError, match="1 row has a missing value"):
        read("arm,won\nA,1\nB,0\n,1\n", Request(["arm"], {"wins": ("won", OUTCOME)}))


def test_durations_are_refused_in_words():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"arm": ["A"], "x": [1]}).cast({"x": polars.Duration})
    with pytest.raises(PlainBayesError, match="'x' holds durations"):
        read_totals(frame, VALUES)


@pytest.mark.parametrize("count", ["1,000", "1.000"])
def test_a_count_that_is_whole_with_either_mark_is_not_guessed(read, count):
    text = f"arm;won;times shown\nA;1;{count}\nB;1;850\n"
    with pytest.raises(PlainBayesError, match=rf"'{count}' sets off decimals or thousands"):
        read(text)
    assert read(text, decimal=count[1]).sums["tries"].tolist() == [1, 850]
    assert read(text + f"C;1;2{count[1]}300\n").sums["tries"].tolist() == [1000, 850, 2300]


def test_a_sheet_is_refused_where_there_is_no_workbook(read):
    with pytest.raises(PlainBayesError, match=r"not a workbook.*--sheet May"):
        read(CLEAN, sheet="May")


def test_a_decimal_mark_leaves_the_numbers_of_a_workbook_as_they_are(tmp_path):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [["arm", "x"], ["A", 1.234], ["B", "1,5"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read_totals(tmp_path / "a.xlsx", VALUES, decimal=",").sums["x"].tolist() == [1.234, 1.5]


def test_a_total_is_known_by_a_column_that_was_not_asked_for(read):
    totals = read("day,x\nMon,3\nTue,4\nTotal,7\n", Request([], {"x": ("x", COUNT)}))
    assert totals.sums["x"].tolist() == [3, 4]
    assert "Line 4" in totals.notes[0]


@pytest.mark.parametrize("slip", ["BRÛLÉ 1", "Brûlé 1.", "Brûlé1", "Ｂrûlé 1"])
def test_labels_that_look_alike_are_kept_apart_with_a_note(read, slip):
    totals = read(f"arm,x\nBrûlé 1,1\n{slip},2\n", VALUES)
    assert len(totals.labels) == 2
    assert "look alike" in totals.notes[0]


def test_a_total_of_rounded_fractions_is_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("arm,n,hours\nA,3,10.3\nB,4,20.4\nC,1,30.4\nSum,8,61.2\n")
    totals = read_totals(tmp_path / "a.csv", Events.request(["arm"], "n", "hours"))
    assert totals.labels == [("A",), ("B",), ("C",)]
    assert "is the total of the others" in totals.notes[0]


def test_a_name_that_mentions_a_total_is_one_only_if_it_adds_up(tmp_path):
    text = "shop,arm,n\nus,A,3\nus,B,4\nus,All arms,{}\njp,A,5\njp,Total recall,9\n"
    request = Events.request(["shop", "arm"], "n", None)
    (tmp_path / "a.csv").write_text(text.format(6))
    assert len(read_totals(tmp_path / "a.csv", request).labels) == 5
    (tmp_path / "a.csv").write_text(text.format(7))
    with pytest.raises(PlainBayesError, match="'All arms' looks like a total"):
        read_totals(tmp_path / "a.csv", request)


def test_text_with_commas_does_not_make_thousands_of_a_workbooks_numbers(tmp_path):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [["arm", "n", "hours"], ["A", 1, "1,5"], ["A", 1, "2,5"], ["A", 1, 1.125]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    request = Events.request(["arm"], "n", "hours")
    with pytest.raises(PlainBayesError, match="--decimal"):
        read_totals(tmp_path / "a.xlsx", request)
    assert read_totals(tmp_path / "a.xlsx", request, decimal=",").sums["exposure"] == [5.125]


def test_a_sum_is_found_beside_an_average(read):
    with pytest.raises(PlainBayesError, match="'Sum' looks like a total"):
        read("arm,won,times shown\nA,1,10\nB,3,10\nSum,4,20\nAverage,2,10\n")


def test_a_count_with_a_point_between_tabs_is_not_guessed(read):
    with pytest.raises(PlainBayesError, match="--decimal"):
        read("arm\twon\ttimes shown\nA\t0\t1.000\nB\t3\t950\n")


def test_thousands_may_first_appear_late_between_commas(read):
    assert read("arm,x\n" + "A,1\n" * 3000 + 'A,"2,500"\n', VALUES).sums["x"].tolist() == [5500]


@pytest.mark.parametrize(
    ("body", "message"),
    [("A,£1\nA,€2\n", "mix £ and €"), ("A,£1\n" * 2000 + "A,€2\n", "Line 2002")],
    ids=["early", "late"],
)
def test_two_currencies_are_not_added(read, body, message):
    with pytest.raises(PlainBayesError, match=message):
        read("arm,x\n" + body, VALUES)


def test_an_accent_is_the_same_however_it_is_encoded(read):
    request = Request(["café"], {"x": ("x", MEASUREMENT)})
    assert read("cafe\u0301,x\nthé,1\nthe\u0301,2\n", request).labels == [("thé",)]


def test_a_no_break_space_in_a_label_is_a_space(read):
    assert read("arm,x\nnew page,1\nnew\N{NO-BREAK SPACE}page,2\n", VALUES).labels == [
        ("new page",)
    ]


def test_a_label_may_be_the_name_of_its_column(read):
    assert read("arm,x\narm,1\nleg,2\n", VALUES).labels == [("arm",), ("leg",)]


@pytest.mark.parametrize("column", range(3))
def test_ditto_marks_do_not_swallow_the_rows_between_them(read, column):
    header, rows = ["arm", "x"], [["A", "1"], ["A", "2"], ["B", "3"], ["B", "4"]]
    header.insert(column, "note")
    for row, note in zip(rows, ["new", '"', "old", '"'], strict=True):
        row.insert(column, note)
    with pytest.raises(PlainBayesError, match=r"Line 3 of .*ditto"):
        read("".join(",".join(row) + "\n" for row in [header, *rows]), VALUES)


@pytest.mark.parametrize(
    "note", ["\nwell, yes\n", "z" * 3_000_000, "log" + "\nB,5,x" * 1_500_000], ids=len
)
def test_a_quoted_cell_may_be_long_and_hold_anything(read, note):
    totals = read(f'arm,x,note\nA,1,"{note}"\n' + "A,2,\n" * 1000, VALUES)
    assert (totals.labels, totals.sums["x"].tolist()) == ([("A",)], [2001])


@pytest.fixture
def book(tmp_path):
    """`book(rows, ...)` saves a sheet for each list of rows, after `change` has had its turn."""

    def save(*sheets, change=lambda workbook: None):
        workbook = pytest.importorskip("openpyxl").Workbook()
        for i, rows in enumerate(sheets):
            sheet = workbook.create_sheet(f"week {i}")
            for row in [["arm", "won", "times shown"], *rows]:
                sheet.append(row)
        change(workbook)
        workbook.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return save


def test_a_hidden_sheet_is_read_only_when_named_and_a_note_says_which_was(book):
    def hide(workbook):
        workbook["week 0"].sheet_state = "hidden"

    path = book([["A", 1, 2]], [["A", 3, 4]], change=hide)
    totals = read_totals(path, COUNTS)
    assert (as_dict(totals), totals.notes) == ({"A": (3, 4)}, (f"Read sheet 'week 1' of {path}.",))
    assert as_dict(read_totals(path, COUNTS, sheet="week 0")) == {"A": (1, 2)}


def test_a_row_of_failed_formulas_is_missing_and_not_blank(book):
    with pytest.raises(PlainBayesError, match=r"missing value. Line 3 of sheet .*#DIV/0!"):
        read_totals(book([["A", 1, 2], ["#DIV/0!"] * 3]), COUNTS)


def test_a_merged_label_is_that_of_each_row_but_a_merged_number_is_not(book):
    rows = [["A", 1, 5], [None, 2, 6]]
    path = book(rows, change=lambda workbook: workbook["week 0"].merge_cells("A2:A3"))
    assert as_dict(read_totals(path, COUNTS)) == {"A": (3, 11)}
    rows[1][0] = "A"
    path = book(rows, change=lambda workbook: workbook["week 0"].merge_cells("C2:C3"))
    with pytest.raises(PlainBayesError, match="missing value"):
        read_totals(path, COUNTS)


def test_a_merged_label_may_be_a_number(book):
    rows = [[2024, 1, 5], [None, 2, 6]]
    path = book(rows, change=lambda workbook: workbook["week 0"].merge_cells("A2:A3"))
    assert as_dict(read_totals(path, COUNTS)) == {"2024": (3, 11)}


def test_files_with_different_separators_share_no_mark_for_thousands(tmp_path):
    (tmp_path / "1.csv").write_text("arm,x\nA,1.5\nA,2.5\n")
    (tmp_path / "2.csv").write_text("arm;x\nB;1,250\n")
    with pytest.raises(PlainBayesError, match=r"reads '1,250' as 1\.25"):
        read_totals(tmp_path / "*.csv", VALUES)


def test_a_folder_may_have_one_partition_and_the_remains_of_a_failed_write(tmp_path):
    table = pytest.importorskip("pandas").DataFrame({"arm": "A", "x": [1, 2]})
    for folder in tmp_path, tmp_path / "_temporary":
        table.to_parquet(folder, partition_cols=["arm"])
    totals = read_totals(tmp_path, VALUES)
    assert (totals.labels, totals.sums["x"].tolist()) == ([("A",)], [3])


def test_a_workbooks_number_has_the_digits_that_it_shows(book):
    assert 0.55 * 100 != 55
    assert as_dict(read_totals(book([["A", 0.55 * 100, 100]]), COUNTS)) == {"A": (55, 100)}


def test_parquet_columns_may_differ_only_in_case(tmp_path):
    table = pytest.importorskip("polars").DataFrame({"arm": "A", "X": 1, "x": 2, "x_2": 3})
    table.write_parquet(tmp_path / "a.parquet")
    request = Request(
        ["arm"], {name: (name, COUNT) for name in ("x_2", "x")} | {"big": ("X", COUNT)}
    )
    sums = read_totals(tmp_path / "a.parquet", request).sums
    assert [sums[role][0] for role in request.numbers] == [3, 2, 1]


def test_a_partitioned_folder_gives_its_labels_as_typed(tmp_path):
    table = pytest.importorskip("pandas").DataFrame({"arm": ["007", "a/b", "007"], "x": [1, 2, 4]})
    table.to_parquet(tmp_path, partition_cols=["arm"])
    (tmp_path / "_SUCCESS").touch()
    totals = read_totals(tmp_path, VALUES)
    assert (totals.labels, totals.sums["x"].tolist()) == ([("007",), ("a/b",)], [5, 2])
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(PlainBayesError, match="no plain Parquet data set"):
        read_totals(tmp_path, VALUES)
