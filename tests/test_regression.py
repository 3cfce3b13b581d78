"""Regressions, mixed models and time series on real data, against long runs of a sampler."""

import pandas as pd
import pytest
from regression_models import MODELS, misses, problems

# Its many questions take more than a few seconds. benchmarks/regression_models.py checks them.
SLOW = {"airpassengers"}


def test_every_problem_has_a_model(third_party):
    assert third_party("regression").keys() == MODELS.keys() - {"gp_pois_regr"}


@pytest.mark.parametrize("name", [name for name in MODELS if name not in SLOW])
def test_the_posterior_agrees_with_the_reference(name, shared):
    problem = problems(shared)[name]
    _, find = MODELS[name](pd.read_csv(shared / problem["data"]))
    for label, reference in problem["reference"].items():
        found = find(label)
        assert max(misses(found, reference).values()) <= 1, label
        gap = abs(found.mean() - reference["mean"])
        assert gap <= found.error * found.std() + 4 * reference["mcse"], label
