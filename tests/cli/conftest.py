import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner

from plainbayes.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`run("serials 60")` runs a command in a folder of small simulated files."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "arms.csv").write_text("arm,won,shown\nA,8,10\nB,6,10\nC,30,70\n")
    rng = np.random.default_rng(0)
    prices = rng.normal(100, 15, 20).round()
    rounds = np.column_stack([prices, prices - rng.integers(-10, 25, 20)])
    np.savetxt(tmp_path / "rounds.csv", rounds, "%d", ",", header="price,bid", comments="")

    def run(command, **options):
        return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False, **options)

    return run


@pytest.fixture
def answer(run):
    """The JSON of a command that succeeds."""

    def answer(command, **options):
        result = run(command + " --json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return answer
