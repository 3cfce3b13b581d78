import json
import os
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of reference problems and data, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("the reference folder is absent")
    return SHARED


@pytest.fixture(scope="session")
def reference(shared):
    """`reference("hard_models")` gives that file's records by id."""

    def load(name):
        records = json.loads((shared / "reference" / f"{name}.json").read_text(encoding="utf-8"))
        return {record["id"]: record for record in records}

    return load
