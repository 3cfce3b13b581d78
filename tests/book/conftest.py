"""Problems from Think Bayes, each solved by the test that bears its name.

A test that asks for `book` runs twice: on the book's grid, and in the continuum.
"""

import json
import re

import numpy as np
import pytest

import plainbayes as pb

SUMMARIES = {
    "mean": lambda d: d.mean(),
    "sd": lambda d: d.std(),
    "mode": lambda d: d.mode(),
    "q05": lambda d: d.quantile(0.05),
    "q50": lambda d: d.quantile(0.5),
    "q95": lambda d: d.quantile(0.95),
}


class Problem:
    """One problem's priors and right answers, either on the grid or in the continuum."""

    def __init__(self, record, setting):
        self.on_grid, self.expected = setting == "grid", record[setting]

    def prior(self, distribution, lower, upper, points):
        grid = np.linspace(lower, upper, points)
        return distribution.on_grid(grid) if self.on_grid else distribution

    def uniform(self, lower, upper, points):
        return self.prior(pb.Uniform(lower, upper), lower, upper, points)

    def check(self, source=(), /, *, aim=1e-6, **answers):
        """Compare every expected answer. "x_mean" and its like are read from the distribution "x".

        `source` is a posterior, or a dict of further answers.
        """
        answers = {name: source[name] for name in source} | answers
        wrong = {}
        for key, expected in self.expected.items():
            if key in answers:
                found = answers[key]
                unit = 1 if key.startswith("p_") else abs(expected)
            else:
                name, _, summary = key.rpartition("_")
                found, unit = SUMMARIES[summary](answers[name]), answers[name].std()
            if not abs(found - expected) <= (1e-9 * abs(expected) if self.on_grid else aim * unit):
                wrong[key] = found, expected
        assert not wrong, wrong


@pytest.fixture
def m():
    return pb.Model()


@pytest.fixture
def record(reference, request):
    return reference("book_cases")[request.node.originalname.removeprefix("test_")]


@pytest.fixture
def data(record, third_party):
    """The problem's data set, as the lists of numbers in its statement."""
    statement = third_party("book_cases")[record["id"]]["problem"]
    return [np.array(json.loads(text)) for text in re.findall(r"\[[-\d., ]+\]", statement)]


@pytest.fixture(params=["grid", "continuum"])
def book(record, request):
    return Problem(record, request.param)


@pytest.fixture
def grid(record):
    assert "continuum" not in record
    return Problem(record, "grid")


@pytest.fixture
def continuum(record):
    assert not record["grid"]
    return Problem(record, "continuum")
