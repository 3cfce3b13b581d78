"""Timing and reporting that all the benchmarks share."""

import importlib
import math
import time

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
