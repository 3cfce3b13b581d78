import numpy as np
import pytest


@pytest.fixture(autouse=True)
def quiet():
    """The kernels leave it to their callers to silence NumPy's warnings."""
    with np.errstate(all="ignore"):
        yield
