"""The commands reproduce the reference problems."""

import pytest

NAMES = {"mean": "mean", "sd": "sd", "q05": "lower", "q50": "median", "q95": "upper"}


@pytest.fixture
def records(reference):
    def starting(*prefixes):
        found = [r for name, r in reference("source_problems").items() if name.startswith(prefixes)]
        assert found
        return [(record["inputs"], record["expected"]) for record in found]

    return starting


def check(row, expected, prefix=""):
    wanted = {
        ours: expected[prefix + key] for key, ours in NAMES.items() if prefix + key in expected
    }
    assert len(wanted) >= 3
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, rel=1e-9)


def test_serials(records, run, answer):
    for inputs, expected in records("locomotive", "tank"):
        command = " ".join(["serials", *map(str, inputs["data"])])
        command += " --prior " + ["uniform", "power"][inputs["prior_exponent"]]
        command += f" --max {inputs['cap']}" * bool(inputs["cap"])
        command += " --without-replacement" * (not inputs["with_replacement"])
        if not expected.get("proper", 1):
            assert "improper" in run(command).stderr
            continue
        row = answer(command)["summary"]["total"]
        check(row, expected)
        assert row["mode"] == expected["map"]
        assert [row[name] is None for name in ("mean", "sd")] == [
            name not in expected for name in ("mean", "sd")
        ]


def test_detect(records, answer):
    for inputs, expected in records("geiger/flat", "geiger/uniform_0_500"):
        cap = f" --max-rate {inputs['r_high']}" * bool(inputs["r_high"])
        summary = answer("detect 15 --efficiency 0.1" + cap)["summary"]
        check(summary["rate"], expected, "r_")
        check(summary["events"], expected, "n_")


def test_species(records, answer):
    for inputs, expected in records("species/3-2-1/cap30", "species/30-20-10/cap30"):
        found = answer(f"species {' '.join(map(str, inputs['counts']))} --max 30")
        check(found["summary"]["species"], expected, "n_")
        for i in (1, 2, 3):
            check(found["summary"][f"share {i}"], expected, f"prevalence{i}_")
        assert found["prob_new"] == pytest.approx(expected["p_next_is_new"], rel=1e-9)
        for effort in ("10", "100"):
            wanted = expected[f"new_species_in_{effort}"]
            assert found["new_species"][effort] == pytest.approx(wanted, rel=1e-9)
    uncapped = answer("species 3 2 1")["summary"]["species"]
    assert (uncapped["mean"], uncapped["sd"]) == (pytest.approx(15, rel=1e-9), None)


def test_compare(records, answer):
    for inputs, expected in records(
        *(f"sat/{x}/exact" for x in ("10-8-6", "50-40-30", "100-80-60"))
    ):
        (first, second), size = inputs["correct"], inputs["questions"]
        summary = answer(f"compare A={first}/{size} B={second}/{size} --prior 2,2")["summary"]
        assert summary["A"]["prob_best"] == pytest.approx(expected["p1_greater"], rel=1e-9)
        assert summary["B"]["mean"] == pytest.approx(expected["mean_p2"], rel=1e-9)


@pytest.mark.parametrize(("me", "rival"), [(1, 2), (2, 1)])
def test_bid(reference, shared, answer, me, rival):
    record = reference("source_problems")[f"price/player{me}/continuum"]
    found = answer(
        f"bid '{shared}/data/thinkbayes/showcases.rows.csv' --guess {record['inputs']['guess']} "
        f"--price price{me} --bid bid{me} --rival-price price{rival} --rival-bid bid{rival}"
    )
    check(found["summary"]["price"], record["expected"], "posterior_")
    assert found["best_bid"] == pytest.approx(record["expected"]["best_bid"], rel=1e-3)
    assert found["best_gain"] == pytest.approx(record["expected"]["best_gain"], rel=1e-6)
