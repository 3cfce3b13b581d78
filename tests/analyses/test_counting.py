"""`serials`, `detect` and `species`, beyond the reference problems that the commands reproduce."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import plainbayes as pb
from plainbayes.analyses import detect, serials, species


def test_one_serial_number_leads_with_the_median_and_has_no_mean():
    result = serials([60])
    assert result.answer.startswith("About 119 exist")
    assert math.isinf(result.summary()["total"]["mean"])
    assert result.to_dict()["summary"]["total"]["mean"] is None
    assert "mean is infinite" in result.notes[0]


def test_an_answer_that_hangs_on_the_cap_says_so_and_leads_with_what_does_not():
    result = serials([60], prior="uniform", max=1000)
    assert result.answer.startswith("At least 60 exist")
    assert "the mean from 333 to 552" in result.notes[0]
    assert "cap" in species([3, 2, 1], max=30).notes[0]
    assert detect(15, 0.1, max_rate=100).answer.startswith("At least 15")


def test_a_harmless_cap_gets_no_warning():
    assert not serials([60, 30, 90], max=2000).notes
    assert not detect(15, 0.1, max_rate=500).notes


def test_a_perfect_detector_misses_nothing():
    row = detect(7, efficiency=1).summary()["events"]
    assert (row["mean"], row["lower"], row["upper"]) == (7, 7, 7)


def test_counts_and_sightings_give_the_same_answer():
    counts = pd.DataFrame({"Species": ["bear", "lion", "tiger", "yeti"], "Count": [1, 3, 2, 0]})
    sightings = pd.DataFrame({"name": ["lion", "tiger", "lion", "bear", "tiger", "lion"]})
    expected = species({"lion": 3, "tiger": 2, "bear": 1}, max=30).to_dict()
    assert species(counts, max=30).to_dict() == expected
    assert species(sightings, species="name", max=30).to_dict() == expected
    assert species(counts[["Count"]], max=30).curve == species([3, 2, 1], max=30).curve


def test_columns_that_could_mean_two_things_are_not_guessed():
    with pytest.raises(pb.PlainBayesError, match="--species"):
        species(pd.DataFrame({"species": ["lion"], "seen": [3]}))


def test_a_learned_concentration_matches_a_sum_over_a_grid():
    counts = np.array([40, 11, 9, 4, 2, 1, 1])
    n, c = np.arange(7, 61)[:, None], np.exp(np.linspace(-7, 7, 400))
    logs = np.log(special.comb(n, 7)) + special.gammaln(n * c) - special.gammaln(n * c + 68)
    logs += sum(special.gammaln(c + k) - special.gammaln(c) for k in counts)
    weights = special.softmax(logs + stats.norm.logpdf(np.log(c)))
    found = species(counts, max=60, concentration="learn").to_dict()
    means = {"species": n, "concentration": c, "share 1": (40 + c) / (68 + n * c)}
    for name, values in means.items():
        assert found["summary"][name]["mean"] == pytest.approx((weights * values).sum(), rel=1e-5)
    new = (weights * (n - 7) * c / (68 + n * c)).sum()
    assert found["prob_new"] == pytest.approx(new, rel=1e-5)


def test_thousands_of_species_and_a_million_sightings():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(1_000_000, rng.dirichlet(np.ones(3000)))
    table = species(counts, interval=0.999).summary()
    assert table["species"]["lower"] <= 3000 <= table["species"]["upper"]
    assert len(table) == np.count_nonzero(counts) + 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: serials([]), "at least one"),
        (lambda: serials([0]), "whole number, 1 or more, not 0"),
        (lambda: serials([60], max=50), "cannot be 50"),
        (lambda: serials([60], prior="uniform"), "At least 60.*improper.*--prior power"),
        (lambda: serials([6, 6], without_replacement=True), "6 was seen 2 times"),
        (lambda: detect(15, 1.5), "efficiency must be above 0 and at most 1"),
        (lambda: detect(1.5, 0.5), "whole number"),
        (lambda: species([1, 1, 2]), "improper.*--max"),
        (lambda: species([3, 2, 1], max=2), "cannot be 2"),
        (lambda: species([3, -2]), "count of species 2"),
        (lambda: species([3, 2], concentration="high"), "'learn'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pb.PlainBayesError, match=message):
        call()


def test_serial_numbers_are_not_taken_from_digits_or_headers():
    assert serials("65").summary()["total"]["mode"] == 65
    assert serials(pd.DataFrame({5: [60, 30, 90]})).to_dict() == serials([60, 30, 90]).to_dict()


def test_serial_numbers_and_periods_come_from_any_table(as_frame):
    numbers = [60, 30, 95, 30]
    frame = as_frame(place=list("abcd"), n=numbers)
    # The weight of a total N from 95 up is N^-5.
    mean = serials(frame, column="n").summary()["total"]["mean"]
    assert mean == pytest.approx(special.zeta(4, 95) / special.zeta(5, 95))
    table = detect(frame, 0.1, column="n").summary()
    assert table["rate"]["upper"] == pytest.approx(stats.gamma.ppf(0.95, 216, scale=1 / 0.4))
    assert table["events"]["mean"] == pytest.approx(215 + 0.9 * 216 / 0.1)


def test_a_column_of_numbers_is_not_guessed_and_its_first_row_is_not_lost(tmp_path):
    with pytest.raises(pb.PlainBayesError, match=r"'a', 'b'.*--column"):
        serials(pd.DataFrame({"a": [1], "b": [2]}))
    (tmp_path / "a.csv").write_text("60\n30\n90\n")
    with pytest.raises(pb.PlainBayesError, match="Add a header"):
        serials(tmp_path / "a.csv")
    with pytest.raises(pb.PlainBayesError, match="'column' is an option for a file"):
        serials([60], column="a")


def test_a_series_of_counts_keeps_its_labels():
    counts = pd.Series([2, 2, 1, 1], ["lion", "columns", "bear", "lion"])
    expected = species({"lion": 3, "columns": 2, "bear": 1}, max=30).to_dict()
    assert species(counts, max=30).to_dict() == expected


@pytest.mark.parametrize(
    ("header", "named"), [("Species,n", {"count": "n"}), ("name,Count", {"species": "name"})]
)
def test_naming_one_column_leaves_the_other_its_default(tmp_path, header, named):
    (tmp_path / "a.csv").write_text(f"Birds, seen, in May\n{header}\na,3\na,4\nb,2\nc,1\n")
    expected = species({"a": 7, "b": 2, "c": 1}).to_dict()
    assert species(tmp_path / "a.csv", **named).to_dict() == expected


@pytest.mark.parametrize("separator", ",;")
def test_the_unnamed_index_that_pandas_writes_is_no_column(tmp_path, separator):
    path = tmp_path / "a.csv"
    pd.DataFrame({"species": list("abc"), "count": [7, 2, 1]}).to_csv(path, sep=separator)
    assert species(path).to_dict() == species({"a": 7, "b": 2, "c": 1}).to_dict()
    pd.DataFrame({"n": [60, 30, 90]}).to_csv(path, sep=separator)
    assert serials(path).to_dict() == serials([60, 30, 90]).to_dict()
