"""Timing and reporting that all the benchmarks share."""

import importlib
import math
import os
import resource
import statistics
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = HERE / ".cache"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))


def best_time(work, setup=None, *, budget=0.3, most_runs=500):
    """The least CPU time of `work`, in seconds, and its result.

    `setup` makes fresh arguments for each run, untimed, so that no cached answer is timed. Runs
    go on until `budget` seconds are spent: at least three, unless one alone takes over a second.
    """
    best, deadline = math.inf, time.perf_counter() + budget
    for run in range(1, most_runs + 1):
        arguments = setup() if setup else ()
        cpu, wall = time.process_time(), time.perf_counter()
        result = work(*arguments)
        # The wall clock is the finer one; CPU time leaves out other programs' turns.
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        best = min(best, min(wall, cpu) if cpu > 1e-3 else wall)
        if best > 1 or (run >= 3 and time.perf_counter() > deadline):
            break
    return best, result


def peak_memory(work, setup=None):
    """The most that one run of `work` holds at once in Python objects and arrays, as text."""
    arguments = setup() if setup else ()
    tracemalloc.start()
    try:
        work(*arguments)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
    return f"{peak:.0f} MB" if peak >= 1 else "< 1 MB"


def cpu_so_far():
    """The CPU time of this process and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def python(*arguments, folder=HERE, interpreter=sys.executable, **settings):
    """What a new interpreter prints. It keeps bytecode, as an installed package does."""
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    environment = os.environ | ONE_THREAD | bytecode | settings
    call = [interpreter, *map(str, arguments)]
    done = subprocess.run(call, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(call)} failed:\n{done.stderr}")
    return done.stdout


def optional(name):
    """The module, or None if it is not installed."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def duration(seconds):
    """A time to three digits, in a unit that suits it."""
    unit, size = next((pair for pair in _UNITS if seconds >= pair[1] * 0.9995), _UNITS[-1])
    return f"{seconds / size:.3g} {unit}"


def with_mean(rows, column="× faster"):
    """The rows, and a last one with the geometric mean of a column of ratios."""
    ratios = [row[column] for row in rows if row.get(column)]
    if len(ratios) < 2:
        return rows
    label = next(iter(rows[0]))
    return [*rows, {label: "Geometric mean", column: statistics.geometric_mean(ratios)}]


def markdown(rows):
    """Rows as a table. Floats are seconds, except under names that start with "×"."""

    def cell(name, value):
        if not isinstance(value, float):
            return "" if value is None else str(value)
        if name.startswith("×"):
            return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"
        return duration(value)

    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(n, row.get(n)) for n in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
