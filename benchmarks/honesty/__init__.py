"""Whether answers are within their stated errors, on models and questions drawn from a grammar.

Each answer is judged against an oracle, against the same model respelt, and against the same
model with some of the engine's routes closed. A wrong answer is shrunk to a few lines.
"""

import signal
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import plainbayes as pb

from .grammar import SPELLINGS, STATEMENTS, Choices, Program, spell
from .oracle import Oracle
from .questions import draw_questions, readers

NEGLIGIBLE, WRONG, SLOW, PATIENCE = 1e-8, 10, 2.0, 10.0
NAMES = {"pb": pb, "np": np, "stats": stats, "inf": np.inf}
NAMES |= {name: getattr(special, name) for name in ("expit", "ndtr", "erf")}


class ClosedRoutes:
    """A third of the engine's rules, routes and kinds of quadrature, whatever they are called."""

    def __init__(self, choose):
        self.choose = choose

    def __contains__(self, name):
        return self.choose("close " + name, (False, False, True))


class OutOfPatience(BaseException):
    """Raised by a timer, past the engine's own handlers."""


def _give_up(*_):
    raise OutOfPatience


class Answer(NamedTuple):
    """A refusal has None for its value, and a crash or a false claim has NaN."""

    code: str
    value: float | None
    error: float = 0.0


class Verdict(NamedTuple):
    """`ratio` is a difference over the two stated errors. It `is_sharp` if the rival's is small."""

    ratio: float = 0.0
    kind: str = ""
    version: str = "natural"
    rival: str = ""
    is_sharp: bool = False
    report: str = ""


@np.errstate(all="ignore")
def draw(seed, simple=frozenset(), is_thorough=False):
    """The choices, the lines of a program that the oracle can solve, and its questions."""
    for attempt in [seed] if np.ndim(seed) else ([seed, number] for number in count()):
        choose = Choices(attempt, simple)
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            program = Program(choose)
            oracle = Oracle(program.lines, program.rows)
            if np.isfinite(oracle.log_total):
                oracle = Oracle(program.lines, program.rows, oracle) if is_thorough else oracle
                return choose, "\n".join(program.lines), list(draw_questions(program, oracle))
    return choose, "", []


def written(version, choose, program):
    """The program for plainbayes, the names that it needs, and a way to spell its questions."""

    def spelling(word):
        if version == "respelt":
            return choose(word + " again", SPELLINGS[word])
        return SPELLINGS[word][0] if word in STATEMENTS else choose(word, SPELLINGS[word])

    def forced(m):
        return pb.Posterior(m.given().graph, m.given().evidence, ClosedRoutes(choose))

    model = spell(program, spelling)
    solve = f"{'forced(m)' if version == 'forced' else 'm'}.given(*facts, **data)"
    solve += ".given(**later)" * ("later[" in model)
    text = f"m, data, later, facts = pb.Model(), {{}}, {{}}, []\n{model}\npost = {solve}"
    return text, NAMES | readers(program) | {"forced": forced}, spelling


@np.errstate(all="ignore")
def answer(text, names, spelling, questions):
    """The answers that come in time."""

    def outcome(code, run):
        try:
            return Answer(code, *(run(code, names) or [0]))
        except Exception as error:
            # The oracle found mass, and may have found that its total is finite.
            claims = pb.ImpossibleDataError, *[pb.ImproperError] * is_proper
            is_refusal = isinstance(error, pb.PlainBayesError) and not isinstance(error, claims)
            return Answer(f"{code * (run is eval)}  # {error!r}", None if is_refusal else np.nan)

    answers, is_proper = {}, any(q.kind == "evidence" and q.error < np.inf for q in questions)
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    with suppress(OutOfPatience):
        solved = outcome(text, exec)
        for each in questions:
            answers[each] = (
                outcome(spell(each.code, spelling), eval) if solved.value == 0 else solved
            )
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return answers


def verdicts(question, found, natural, version, text):
    rivals = {"oracle": Answer("", question.truth, question.error), "natural": natural}
    for rival, (_, other, slack) in rivals.items():
        if None not in (found.value, other) and (slack < np.inf or np.isnan(found.value)):
            allowed = found.error + slack + NEGLIGIBLE * question.unit + 1e-300
            gap = 0 if found.value == other else abs(found.value - other)
            ratio = float(np.nan_to_num(gap / allowed, nan=np.inf, posinf=np.inf))
            report = f"{text}\n{found.code}  # {found.value} ± {found.error:.1g}"
            report += f"; {rival}: {other} ± {slack:.1g}"
            is_sharp = slack <= max(found.error, 1e-6 * question.unit)
            yield Verdict(ratio, question.kind, version, rival, is_sharp, report * (ratio > 1))


def judge(seed, simple=frozenset(), versions=("natural", "respelt", "forced"), is_thorough=False):
    """A record of one seed. A model that is slow is not run again in other versions."""
    choose, program, questions = draw(seed, simple, is_thorough)
    record, natural = {"seed": choose.seed, "choices": choose.made, "verdicts": []}, {}
    for version in versions if program else ():
        (text, *rest), start = written(version, choose, program), time.process_time()
        # A group with more members has another joint mode.
        answers = answer(text, *rest, [q for q in questions if q.kind != "mode" or not natural])
        seconds = time.process_time() - start
        for question, found in answers.items():
            rival = natural.get(question, Answer("", None))
            record["verdicts"] += verdicts(question, found, rival, version, text)
        if version == "natural":
            natural, refusals = answers, [a.code for a in answers.values() if "  # " in a.code]
            record |= {"seconds": seconds, "refusals": refusals, "text": text}
        if seconds > SLOW:
            break
    # The oracle can miss things too, so it works harder before it has the last word.
    if not is_thorough and any(v.ratio > 3 and v.rival == "oracle" for v in record["verdicts"]):
        return judge(seed, simple, versions, is_thorough=True)
    return record


def worst(record):
    return max(record["verdicts"], default=Verdict())


def shrink(record):
    """Make one choice simple at a time, while an answer of the same kind stays wrong."""
    simple, tried, first = frozenset(), set(), worst(record)
    versions = tuple(dict.fromkeys(["natural", first.version]))
    while names := [name for name, at in record["choices"].items() if at and name not in tried]:
        tried.add(names[0])
        smaller = judge(record["seed"], simple | {names[0]}, versions)
        if worst(smaller).ratio > WRONG and worst(smaller).kind == first.kind:
            record, simple = smaller, simple | {names[0]}
    return f"# seed {record['seed'][0]}\n{worst(record).report}"


def tally(records):
    def row(kind):
        own = [v for record in records for v in record["verdicts"] if kind in (v.kind, "all")]
        ratios, sharp = np.array([v.ratio for v in own]), [v.ratio for v in own if v.is_sharp]
        return {
            "answer": kind,
            "comparisons": len(own),
            "within the stated error": f"{np.mean(ratios <= 1):.2%}",
            "sharp comparisons": len(sharp),
            "within, of those": f"{np.mean(np.array(sharp) <= 1):.2%}" if sharp else None,
            "over 10×": int(np.sum(ratios > WRONG)),
            "worst": f"{ratios.max():.2g}×",
        }

    kinds = sorted({verdict.kind for record in records for verdict in record["verdicts"]})
    models = {
        "models": len(records),
        "with an answer over 10×": sum(worst(record).ratio > WRONG for record in records),
        "with a refusal": f"{np.mean([bool(record['refusals']) for record in records]):.1%}",
        "over 2 s": f"{np.mean([record['seconds'] > SLOW for record in records]):.1%}",
        "median time": float(np.median([record["seconds"] for record in records])),
    }
    return {"honesty": [*map(row, [*kinds, "all"])], "honesty_models": [models]}


def run(seeds):
    """The tables for these seeds. The first few wrong answers are printed, shrunk."""
    with ProcessPoolExecutor() as pool:
        records = list(pool.map(judge, seeds))
        for report in pool.map(shrink, [r for r in records if worst(r).ratio > WRONG][:5]):
            print(report, end="\n\n")
    return tally(records)
