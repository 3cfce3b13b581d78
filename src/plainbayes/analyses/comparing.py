"""Which is best, and what does a wrong choice cost? Here: from what is given, to the arms."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from plainbayes.analyses.arguments import POSITIVE_COUNT, checked, if_given
from plainbayes.analyses.comparison import TOO_MANY_ARMS, Comparison, Questions
from plainbayes.analyses.outcomes import Events, Measurements, Outcome, Revenue, Sums, YesNo
from plainbayes.analyses.reading import refuse_table_options
from plainbayes.data.request import AMOUNT, COUNT, Ceiling, Request, option
from plainbayes.data.totals import read_totals
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.limits import MAX_ARMS

Cell = tuple[str, ...]


def compare(
    data: Any,
    *,
    group: str | None = None,
    successes: str | None = None,
    trials: str | None = None,
    events: str | None = None,
    exposure: str | None = None,
    values: str | None = None,
    revenue: str | None = None,
    by: str | None = None,
    prior: Any = None,
    baseline: str | None = None,
    margin: float | None = None,
    more: int | None = None,
    lower_is_better: bool = False,
    interval: float = 0.9,
    **reading: Any,
) -> Comparison:
    """The chance that each arm is best, the expected loss of choosing it, and its lead.

    Parameters
    ----------
    data
        A dataframe or a path; or `{arm: (successes, trials)}`, or texts such as "A=8/10".
    group
        The column that names the arm.
    successes, trials
        Columns of yes/no outcomes. Without `trials`, a row is one trial.
    events, exposure
        Or columns of counts. Without `exposure`, a row is one unit of it.
    values
        Or a column of measurements.
    revenue
        Or a column of what each visitor spent.
    by
        A column of segments, each of which gets its own answer.
    prior
        The two numbers of a Beta, (1, 1) by default; for counts, a Gamma's shape and rate.
    baseline
        The arm that differences are measured from: by default "control", or else the first.
    margin
        A difference too small to matter.
    more
        A number of further trials in each arm, whose worth is wanted.
    reading
        See `plainbayes.data.request.Options`.

    Examples
    --------
    >>> round(compare({"A": (8, 10), "B": (6, 10)}).summary()["A"]["prob_best"], 3)
    0.819
    """
    columns = {
        "group": group, "by": by, "successes": successes, "trials": trials, "events": events,
        "exposure": exposure, "values": values, "revenue": revenue,
    }  # fmt: skip
    named = {role: name for role, name in columns.items() if name is not None}
    questions = Questions(
        None if baseline is None else str(baseline),
        if_given(margin, "The margin", AMOUNT),
        if_given(more, "The number of further trials", POSITIVE_COUNT),
        lower_is_better,
    )
    kind: type[Outcome] = YesNo
    notes: list[str] = []
    if isinstance(data, Mapping | list | tuple):
        if named or reading:
            refuse_table_options(**named, **reading)
        cells, sums = _typed_arms(data)
    else:
        kind, request = _request(named)
        if by is None:
            # With room for totals, and for labels that differ only in spaces.
            request = request._replace(ceiling=Ceiling(100 * MAX_ARMS, TOO_MANY_ARMS))
        cells, sums, found = read_totals(data, request, **reading)
        notes += found
        segments: dict[Cell, int] = {}
        sums["segment"] = np.array([segments.setdefault(c[:-1], len(segments)) for c in cells])
        cells, sums = _with_enough_data(kind, cells, sums, notes)
    arms = {cell[-1] for cell in cells}
    if len(arms) < 2:
        raise PlainBayesError(f"A comparison needs at least two arms, and there is {len(arms)}.")
    if questions.baseline not in (None, *arms):
        listed = ", ".join(map(repr, sorted(arms)[:30]))
        raise PlainBayesError(
            f"There is no arm {baseline!r} for a baseline. The arms are {listed}."
        )
    labels = [_label(cell) for cell in cells]
    return Comparison(kind(labels, sums, prior), cells, labels, questions, interval, notes)


def _label(cell: Cell) -> str:
    if len(cell) == 1:
        return cell[0]
    return " / ".join(repr(part) if " / " in part else part for part in cell)


def _typed_arms(data: Any) -> tuple[list[Cell], Sums]:
    arms: dict[Cell, tuple[int, int]] = {}
    for entry in data.items() if isinstance(data, Mapping) else data:
        name, wins, tries = _parts(entry)
        wins = checked(wins, f"The successes of {name!r}", COUNT)
        tries = checked(tries, f"The trials of {name!r}", COUNT)
        if wins > tries:
            raise ImpossibleDataError(
                f"{name}={wins}/{tries} has more successes than trials. Give successes first."
            )
        if (name,) in arms:
            raise PlainBayesError(f"Two arms are called {name!r}. Give each its own name.")
        arms[name,] = wins, tries
    successes, trials = np.array(list(arms.values()), float).reshape(-1, 2).T
    return list(arms), {"successes": successes, "trials": trials, "rows": trials}


def _parts(entry: Any) -> tuple[str, Any, Any]:
    if isinstance(entry, str):
        if match := re.fullmatch(r"(.+)=([^=/]*)/([^=/]*)", entry, re.DOTALL):
            return match[1], match[2], match[3]
    elif isinstance(entry, tuple) and len(entry) == 2:
        counts = entry[1].split("/") if isinstance(entry[1], str) else entry[1]
        if hasattr(counts, "__len__") and len(counts) == 2:
            wins, tries = counts
            return str(entry[0]), wins, tries
    raise PlainBayesError(
        f"{str(entry)[:60]!r} is not an arm. Write NAME=SUCCESSES/TRIALS, as in A=8/10 "
        "({'A': (8, 10)} in Python), or give one file and name its columns."
    )


def _request(named: dict[str, str]) -> tuple[type[Outcome], Request]:
    """The kind of outcome that the named columns imply, and the totals that it needs."""
    outcomes = [role for role in ("successes", "events", "values", "revenue") if role in named]
    if "group" not in named or len(outcomes) != 1:
        raise PlainBayesError(
            f"Name the column of arms with {option('group', 'COLUMN')}, and the outcome with one "
            "of --successes, --events, --values and --revenue."
        )
    for size, outcome in (("trials", "successes"), ("exposure", "events")):
        if size in named and outcome not in named:
            raise PlainBayesError(f"--{size} goes with --{outcome}, not with --{outcomes[0]}.")
    labels = [named[role] for role in ("by", "group") if role in named]
    column = named[outcomes[0]]
    if "successes" in named:
        return YesNo, YesNo.request(labels, column, named.get("trials"))
    if "events" in named:
        return Events, Events.request(labels, column, named.get("exposure"))
    if "values" in named:
        return Measurements, Measurements.request(labels, column)
    return Revenue, Revenue.request(labels, column)


def _with_enough_data(
    kind: type[Outcome], cells: list[Cell], sums: Sums, notes: list[str]
) -> tuple[list[Cell], Sums]:
    """One thin segment should not stop the answers for the rest, but a thin arm is an error."""
    enough = kind.has_enough(sums)
    if enough.all():
        return cells, sums
    first = _label(cells[enough.argmin()])
    if len(cells[0]) == 1 or not enough.any():
        raise PlainBayesError(f"Each arm needs {kind.need}, and {first!r} falls short. Add data.")
    notes.append(
        f"Left out {np.count_nonzero(~enough):,} arm(s) of segments, such as {first!r}, "
        f"since each needs {kind.need}."
    )
    kept = [cell for cell, is_kept in zip(cells, enough, strict=True) if is_kept]
    return kept, {name: column[enough] for name, column in sums.items()}
