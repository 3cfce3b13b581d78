import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

NOTEBOOK = Path(__file__).parents[2] / "examples" / "alien_blaster.ipynb"


@pytest.fixture(scope="module")
def names():
    """What the notebook's cells leave defined."""
    namespace = {}
    for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
            plt.close("all")
    return namespace


def test_the_two_ways_agree(names):
    assert names["weapon"].Mean() == approx(names["post"]["x"].mean(), rel=1e-7)
    assert names["evidence"] == approx(np.exp(names["post"].log_evidence)) == 89 / 204
    assert names["stockpile"].Probs(range(11)) == approx(names["hits"].pmf(range(11)))
    assert names["on_grid"][3] == approx(names["exact"].pmf(3), rel=1e-3)


def test_the_classic_way_gives_the_reference_values(names, reference):
    records, weapon, stockpile = reference("source_problems"), names["weapon"], names["stockpile"]
    found = {"evidence": names["evidence"], "mean": weapon.Mean(), "map": weapon.MAP()}
    assert found == approx(records["blaster/beta_5_10/grid101"]["expected"], rel=1e-9)
    found = {f"pmf_{k}": p for k, p in stockpile.Items()}
    found |= {"mean": stockpile.Mean(), "sd": stockpile.Std()}
    assert found == approx(records["blaster/mixture"]["expected"], rel=1e-9)

    flat = names["Weapon"](names["Beta"](1, 1).MakePmf())
    expected = records["blaster/uniform/grid101"]["expected"]
    assert (flat.Update(2), flat.Mean()) == approx(
        (expected["evidence"], expected["mean"]), rel=1e-9
    )
    assert flat.MAP() in (expected["map_low"], expected["map_high"])
