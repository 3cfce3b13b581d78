"""Which is best, and what does a wrong choice cost? Here: from what is given, to the arms."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Unpack

import numpy as np

from plainbayes.analyses.adjustment import Adjusted, with_covariates
from plainbayes.analyses.arguments import POSITIVE, POSITIVE_COUNT, checked, if_given
from plainbayes.analyses.comparison import TOO_MANY_ARMS, Comparison
from plainbayes.analyses.outcomes import Events, Measurements, Outcome, Prior, Revenue, Sums, YesNo
from plainbayes.analyses.ranking import Questions
from plainbayes.analyses.reading import refuse_table_options
from plainbayes.analyses.split import Split, note_on_split
from plainbayes.data.request import (
    AMOUNT,
    COUNT,
    MEASUREMENT,
    Data,
    GroupLimit,
    Options,
    Request,
    Term,
    Totals,
    option,
)
from plainbayes.data.totals import read_totals
from plainbayes.errors import ImpossibleDataError, PlainBayesError
from plainbayes.limits import MAX_ARMS

Cell = tuple[str, ...]
Counts = Sequence[int] | str
Arms = Mapping[str, Counts] | Sequence[str | tuple[str, Counts]]

_OUTCOMES: dict[str, type[Outcome]] = {
    "successes": YesNo,
    "events": Events,
    "values": Measurements,
    "revenue": Revenue,
}
_SIZES = {"successes": "trials", "events": "exposure"}
_CAPS = {"events": POSITIVE_COUNT, "values": MEASUREMENT, "revenue": POSITIVE}


def compare(
    data: Data | Arms,
    *,
    group: str | None = None,
    successes: str | None = None,
    trials: str | None = None,
    events: str | None = None,
    exposure: str | None = None,
    values: str | None = None,
    revenue: str | None = None,
    by: str | None = None,
    adjust: str | Sequence[str] | None = None,
    cap: float | None = None,
    split: Split | None = None,
    prior: Prior = None,
    baseline: str | None = None,
    margin: float | None = None,
    more: int | None = None,
    lower_is_better: bool = False,
    interval: float = 0.9,
    **reading: Unpack[Options],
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
        Or columns of counts. Without `exposure`, a row is one unit of it. Rows that vary more
        than Poisson counts widen the answer.
    values
        Or a column of measurements.
    revenue
        Or a column of what each visitor spent.
    by
        A column of segments, each of which gets its own answer.
    adjust
        Columns of numbers from before the experiment. What they predict of a row's outcome is
        taken out of it, as in CUPED, which narrows the differences.
    cap
        A larger outcome counts as this.
    split
        The intended shares of the arms, in their order or by name: (50, 50) or {"A": 9, "B": 1}.
        A note says if the arms' sizes do not fit them.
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
        prior is not None,
    )
    covariates = [adjust] if isinstance(adjust, str) else list(adjust or ())
    kind: type[Outcome] = YesNo
    if not isinstance(data, str) and isinstance(data, Mapping | Sequence):
        refuse_table_options(**named, adjust=covariates or None, cap=cap, **reading)
        totals = _typed_arms(data)
    else:
        kind, totals = _read_arms(data, named, covariates, cap, reading)
    cells, sums, notes = totals.labels, totals.sums, list(totals.notes)
    if mismatch := split is not None and note_on_split(split, totals):
        notes.insert(0, mismatch)
    cells, sums = _with_enough_data(Adjusted if covariates else kind, cells, sums, notes)
    arms = {cell[-1] for cell in cells}
    if len(arms) < 2:
        raise PlainBayesError(f"A comparison needs at least two arms, and there is {len(arms)}.")
    if questions.baseline not in (None, *arms):
        listed = ", ".join(map(repr, sorted(arms)[:30]))
        raise PlainBayesError(
            f"There is no arm {baseline!r} for a baseline. The arms are {listed}."
        )
    labels = [_label(cell) for cell in cells]
    if covariates:
        outcome: Outcome = Adjusted(labels, sums, prior, kind, covariates)
    else:
        outcome = kind(labels, sums, prior)
    return Comparison(outcome, cells, labels, questions, interval, notes, bool(mismatch))


def _label(cell: Cell) -> str:
    if len(cell) == 1:
        return cell[0]
    return " / ".join(repr(part) if " / " in part else part for part in cell)


def _typed_arms(data: Arms) -> Totals:
    arms: dict[Cell, tuple[float, float]] = {}
    for entry in data.items() if isinstance(data, Mapping) else data:
        name, given, tried = _parts(entry)
        wins = checked(given, f"The successes of {name!r}", COUNT)
        tries = checked(tried, f"The trials of {name!r}", COUNT)
        if wins > tries:
            raise ImpossibleDataError(
                f"{name}={wins}/{tries} has more successes than trials. Give successes first."
            )
        if (name,) in arms:
            raise PlainBayesError(f"Two arms are called {name!r}. Give each its own name.")
        arms[name,] = wins, tries
    successes, trials = np.array(list(arms.values()), float).reshape(-1, 2).T
    return Totals(list(arms), {"successes": successes, "trials": trials, "rows": trials})


def _parts(entry: str | tuple[str, Counts]) -> tuple[str, int | str, int | str]:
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


def _read_arms(
    data: Data, named: dict[str, str], covariates: list[str], cap: float | None, reading: Options
) -> tuple[type[Outcome], Totals]:
    """The kind of outcome that the named columns imply, and the totals that it needs."""
    outcomes = [role for role in _OUTCOMES if role in named]
    if "group" not in named or len(outcomes) != 1:
        raise PlainBayesError(
            f"Name the column of arms with {option('group', 'COLUMN')}, and the outcome with one "
            "of --successes, --events, --values and --revenue."
        )
    for outcome, size in _SIZES.items():
        if size in named and outcome not in named:
            raise PlainBayesError(f"--{size} goes with --{outcome}, not with --{outcomes[0]}.")
    labels = [named[role] for role in ("by", "group") if role in named]
    (role,) = outcomes
    request = _OUTCOMES[role].request(labels, named[role], named.get(_SIZES.get(role, "")))
    if covariates:
        request = with_covariates(request, covariates)
    if "by" not in named:
        # With room for totals, and for labels that differ only in spaces.
        request = request._replace(limit=GroupLimit(100 * MAX_ARMS, TOO_MANY_ARMS))
    if cap is None:
        totals = read_totals(data, request, **reading)
    elif role in _CAPS:
        totals = _read_capped(data, request, checked(cap, "The cap", _CAPS[role]), reading)
    else:
        raise PlainBayesError("--cap goes with --events, --values or --revenue, not --successes.")
    segments: dict[Cell, int] = {}
    places = [segments.setdefault(cell[:-1], len(segments)) for cell in totals.labels]
    totals.sums["segment"] = np.array(places)
    return _OUTCOMES[role], totals


def _read_capped(data: Data, request: Request, cap: float, reading: Options) -> Totals:
    """The totals with the outcome winsorised. Rows are still checked as they were given."""
    role, (name, _) = next(iter(request.numbers.items()))

    def capped(term: Term) -> Term:
        return lambda c: term(lambda x: c(x).clip(upper_bound=float(cap)) if x == role else c(x))

    terms = {key: capped(term) for key, term in request.terms.items()}
    terms |= {"capped": capped(lambda c: c(role)), "over_cap": lambda c: c(role) > cap}
    spread = ["capped" if x == role else x for x in request.spread]
    labels, sums, notes = read_totals(data, request._replace(terms=terms, spread=spread), **reading)
    over = sums["over_cap"].sum()
    note = (
        f"{name!r} is above {cap:,.15g} in {over:,.0f} of {sums['rows'].sum():,.0f} rows, and "
        f"counts there as {cap:,.15g}. The answer is about the capped values."
    )
    return Totals(labels, sums | {role: sums["capped"]}, notes + (note,) * bool(over))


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
