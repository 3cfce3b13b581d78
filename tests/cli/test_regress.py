import subprocess
import sys
from pathlib import Path

import pytest

import plainbayes as pb


def test_the_command_gives_what_the_function_does(answer):
    Path("new.csv").write_text("bid\n80\n120\n")
    found = answer(
        "regress rounds.csv 'price ~ bid' --prior 'bid = Normal(1, scale=0.1)' --predict new.csv"
    )
    fit = pb.analyses.regress("rounds.csv", "price ~ bid", priors={"bid": pb.Normal(1, 0.1)})
    assert found["summary"] == fit.summary().rows
    assert found["priors"]["bid"] == "Normal(1, 0.1)"
    expected = [row["expected"] for row in found["predictions"].values()]
    assert expected == pytest.approx(fit.predict("new.csv", "mean").median())


def test_it_reads_standard_input_and_writes_a_report(run):
    command = "regress - 'p(won, shown) ~ .' --family binomial --check --explain --report a.html"
    result = run(command, input=Path("arms.csv").read_text())
    assert "arm[C]" in result.stdout
    assert "like what the model predicts" in result.stdout
    assert "Start from the model" in result.stdout
    assert "<img" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("""'price ~ open("made", "w")'""", "open() is not a function for formulas"),
        ("""'price ~ bid' --prior 'bid=Normal(open("made", "w"), 1)'""", "Cannot read the prior"),
        ("'price ~ bid' --prior 'bid=Model()'", "Cannot read the prior"),
        ("'price ~ bid' --prior 'bid=Normal(0, -1)'", "scale must be"),
        ("'price ~ bid' --predict arms.csv", "no column 'bid'"),
    ],
)
def test_nothing_typed_is_run_and_a_mistake_gets_one_message(run, arguments, message):
    result = run(f"regress rounds.csv {arguments}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert not Path("made").exists()


def test_other_commands_do_not_load_the_formula_library():
    check = "import sys, plainbayes.cli; sys.exit(bool({'formulae', 'pandas'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
