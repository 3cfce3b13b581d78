"""A quick slice of benchmarks/honesty, and checks that it can tell right from wrong."""

import honesty
import numpy as np
import pytest
from honesty.oracle import Oracle
from scipy import stats

import plainbayes as pb

# Seeds that take about a second or less.
SEEDS = 3000 + np.r_[4:7, 3, 10, 12, 14, 16, 19, 21, 22, 27, 28, 31, 33, 36, 38, 45, 48, 50, 52, 53]
# And small mixed models.
SEEDS = np.append(SEEDS, [7132, 7250])


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_are_within_their_stated_errors(seed, monkeypatch):
    monkeypatch.setattr(honesty, "PATIENCE", 0)  # no time limit: a busy machine is no fault
    record = honesty.judge(seed)
    assert record["verdicts"], record["refusals"]
    assert honesty.worst(record).ratio <= 1, honesty.worst(record).report


@pytest.mark.parametrize(("members", "accuracy"), [(1, 1e-7), (5, 0.2)])
@np.errstate(all="ignore")
def test_the_oracle_finds_a_known_answer_within_its_error(members, accuracy):
    lines = [
        "times = 1",
        "declare('a', pb.Gamma(30, rate=1))",
        f"group('b', pb.Normal(5, m.a ** -0.5), {members})",
    ]
    found, errors = Oracle(lines, 1).averages("member(m.b, 0) > 5.2", "(member(m.b, 0) - 5) ** 2")
    exact = stats.t(60, 5, 30**-0.5)
    assert np.all(np.abs(found - [0, exact.sf(5.2), exact.var()]) <= errors)
    assert errors[[0, 2]].max() < accuracy


def test_a_planted_fault_is_found_and_shrunk(monkeypatch):
    monkeypatch.setattr(honesty, "PATIENCE", 0)
    true = pb.Posterior.log_evidence.fget
    monkeypatch.setattr(pb.Posterior, "log_evidence", property(lambda post: true(post) + 0.01))
    record = honesty.judge(3045)  # a small model, as shrinking runs it again for each choice
    assert honesty.worst(record).ratio > honesty.WRONG
    report = honesty.shrink(record)
    assert "log_evidence" in report
    assert len(report) < len(honesty.worst(record).report)
