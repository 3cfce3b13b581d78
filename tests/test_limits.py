"""Past a limit, the refusal comes before any large allocation; and an interrupt breaks nothing."""

import inspect
import itertools
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import expit

import plainbayes as pb
from plainbayes import limits
from plainbayes.cli import main

MOST_BYTES = 100e6


def regression(coefficients, likelihood, prior=pb.Normal):
    m = pb.Model()
    m.b = prior(0, 1).each(coefficients)
    m.y = likelihood(np.random.default_rng(0).normal(size=(4, coefficients)) @ m.b)
    return m.given(y=[0, 1, 1, 0])


def logistic(coefficients):
    return regression(coefficients, lambda eta: pb.Bernoulli(expit(eta)), pb.Cauchy)


def groups(count):
    m = pb.Model()
    m.mu = pb.Normal(0, 1)
    m.effect = pb.Normal(m.mu, 1).each(count)
    m.y = pb.Binomial(10, expit(m.effect))
    return m.given(y=np.arange(count) % 11)


def coupled_tables():
    m = pb.Model()
    m.a, m.b, m.c = [pb.Pmf(range(1000))] * 3
    return m.given(pb.LogLikelihood(lambda a, b, c: np.sin(a * b * c), m.a, m.b, m.c))


def deep_expression():
    m = pb.Model()
    m.x = pb.Normal(0, 1)
    x = m.x
    for _ in range(limits.MAX_DEPTH + 1):
        x = np.sin(x)


def arms(count, **options):
    return pb.analyses.compare({f"arm {i}": (i, 1000) for i in range(count)}, **options)


def uneven_table():
    return pb.Pmf(np.sqrt(np.arange(10_000)))


PAST_A_LIMIT = {
    "draws": (limits.MAX_DRAWS, lambda: pb.Normal(0, 1).sample(limits.MAX_DRAWS + 1)),
    "draws of a batch": (limits.MAX_DRAWS, lambda: pb.Normal(np.zeros(1000), 1).sample(10**6)),
    "draws of a model": (limits.MAX_DRAWS, lambda: groups(10).sample(10**8)),
    "table": (limits.MAX_TABLE_VALUES, lambda: pb.Pmf(range(limits.MAX_TABLE_VALUES + 1))),
    "table past int64": (limits.MAX_TABLE_VALUES, lambda: pb.Pmf(range(10**20))),
    "grid": (limits.MAX_TABLE_VALUES, lambda: pb.Poisson(3).on_grid(range(10**12))),
    "pairs": (limits.MAX_TABLE_VALUES, lambda: uneven_table() * uneven_table()),
    "sum": (limits.MAX_TABLE_VALUES, lambda: pb.Pmf(range(6)).sum_of(10**12)),
    "members": (limits.MAX_MEMBERS, lambda: pb.Beta(1, 1).each(limits.MAX_MEMBERS + 1)),
    "depth": (limits.MAX_DEPTH, deep_expression),
    "coupled": (limits.MAX_COUPLED, lambda: logistic(limits.MAX_COUPLED + 1)),
    "cells": (limits.MAX_JOINT_CELLS, coupled_tables),
    "coefficients": (
        limits.MAX_COEFFICIENTS,
        lambda: regression(10 * limits.MAX_COEFFICIENTS, lambda eta: pb.Normal(eta, 1)),
    ),
    "mode": (limits.MAX_IN_JOINT_MODE, lambda: groups(limits.MAX_IN_JOINT_MODE + 1).mode()),
    "arms": (limits.MAX_ARMS, lambda: arms(limits.MAX_ARMS + 1)),
    "differences": (limits.MAX_DIFFERENCES, lambda: arms(limits.MAX_DIFFERENCES + 2, margin=0.01)),
    "options": (limits.MAX_OPTIONS, lambda: pb.prob_best(itertools.repeat(pb.Beta(1, 1)))),
    "actions": (limits.MAX_ACTIONS, lambda: pb.decide(pb.Beta(1, 1), range(10**12), np.multiply)),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_refusal_names_the_limit_and_allocates_little(case):
    limit, ask = PAST_A_LIMIT[case]
    tracemalloc.start()
    try:
        with pytest.raises(pb.LimitError, match=f"{limit:,}"):
            ask()
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


def distinct_rows(count):
    return pytest.importorskip("polars").DataFrame({"id": np.arange(count), "won": np.ones(count)})


def test_a_table_with_too_many_groups_is_refused():
    table = distinct_rows(limits.MAX_GROUPS_READ + 1)
    with pytest.raises(pb.LimitError, match=f"more than {limits.MAX_GROUPS_READ:,} groups"):
        pb.analyses.pool(table, group="id", successes="won")


@pytest.mark.parametrize("rows", [limits.MAX_ROUNDS + 1, 20 * limits.MAX_ROUNDS])
def test_a_file_with_too_many_arms_or_rounds_is_refused(rows, tmp_path):
    path = tmp_path / "rows.csv"
    distinct_rows(rows).write_csv(path)
    with pytest.raises(pb.LimitError, match=f"{limits.MAX_ARMS} arms"):
        pb.analyses.compare(path, group="id", successes="won")
    with pytest.raises(pb.LimitError, match=f"{limits.MAX_ROUNDS:,} rounds"):
        pb.analyses.bid(path, guess=1, price="id", bid="won")


def calls_in(work, interrupt_at=None):
    """How many of our functions `work` calls. It may be interrupted at the start of one."""
    calls, before = itertools.count(), sys.gettrace()

    def trace(frame, *_):
        # Python drops an exception in a generator that is being discarded.
        is_ours = frame.f_globals.get("__name__", "").startswith("plainbayes")
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if is_ours and not is_generator and next(calls) == interrupt_at:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return next(calls)


@pytest.mark.parametrize("share", np.linspace(0.02, 0.92, 10).round(2))
def test_an_interrupt_leaves_the_model_and_the_posterior_usable(share):
    m = pb.Model()
    m.mu, m.tau = pb.Normal(0, 5), pb.HalfNormal(5)
    m.effect = pb.Normal(m.mu, m.tau).each(3)
    m.y = pb.Normal(m.effect, 1)

    def solve():
        return m.given(y=[1, 4, -2])

    def answers(post):
        return [post.log_evidence, post["tau"].median(), *post["effect"].mean(), str(post)]

    expected, floating_point = answers(solve()), np.geterr()
    counted, interrupted = solve(), solve()
    with pytest.raises(KeyboardInterrupt):
        calls_in(solve, int(share * calls_in(solve)))
    with pytest.raises(KeyboardInterrupt):
        calls_in(lambda: answers(interrupted), int(share * calls_in(lambda: answers(counted))))
    assert answers(interrupted) == answers(solve()) == expected
    assert np.geterr() == floating_point


@pytest.mark.parametrize("whole_files", [0, 1])
def test_an_interrupt_in_a_write_leaves_the_old_files(whole_files, tmp_path, monkeypatch):
    old = {"out.html": b"an old report", "out.svg": b"an old plot"}
    for name, content in old.items():
        (tmp_path / name).write_bytes(content)
    write, writes = Path.write_bytes, itertools.count()

    def write_half(path, content):
        if next(writes) < whole_files:
            return write(path, content)
        write(path, content[: len(content) // 2])
        raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Path, "write_bytes", write_half)
    result = CliRunner().invoke(main, "serials 60 30 90 --report out.html --plot out.svg")
    assert (result.exit_code, result.output.strip()) == (1, "Aborted!")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == old
