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

import numpy as np
from scipy import special, stats

import plainbayes as pb

from .grammar import SPELLINGS, STATEMENTS, Choices, Program, spell
from .oracle import Oracle
from .questions import draw_questions, readers

NEGLIGIBLE, WRONG, SLOW, PATIENCE = 1e-8, 10, 2.0, 10.0
NAMES = {"pb": pb, "np": np, "stats": stats, "inf": np.inf}
NAMES |= {name: getattr(special, name) for name in ("expit", "ndtr", "erf")}


class ClosedRoutes(frozenset):
    """A third of the engine's rules, routes and kinds of quadrature, whatever they are called."""

    def __contains__(self, name):
        return self.choose("close " + name, (False, False, True))


class OutOfPatience(BaseException):
    """Raised by a timer, past the engine's own handlers."""


def _give_up(*_):
    raise OutOfPatience


def draw(seed, simple=frozenset(), is_thorough=False):
    """The choices, the lines of a program that the oracle can solve, and its questions."""
    for attempt in count():
        choose = Choices([seed, attempt] if not np.ndim(seed) else seed, simple)
        with (
            suppress(ValueError, np.linalg.LinAlgError),
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
        ):
            program = Program(choose)
            oracle = Oracle(program.lines, program.rows)
            if np.isfinite(oracle.log_total):
                oracle = Oracle(program.lines, program.rows, oracle) if is_thorough else oracle
                questions = [
                    q
                    for q in draw_questions(program, oracle)
                    if "m." in q.code or "post[" not in q.code or "post['" in q.code
                ]
                return choose, program.lines, questions
        if np.ndim(seed):
            return choose, [], []


def program_text(version, program, spelling):
    model = spell("\n".join(program), spelling)
    solve = "forced(m, facts, data)" if version == "forced" else "m.given(*facts, **data)"
    solve += ".given(**later)" * ("later[" in model)
    return f"m, data, later, facts = pb.Model(), {{}}, {{}}, []\n{model}\npost = {solve}"


def answer(version, choose, program, questions):
    """The program as plainbayes got it, the time that it took, and each answer or refusal."""

    def spelling(word):
        is_natural = version != "respelt" and word in STATEMENTS
        return (
            SPELLINGS[word][0]
            if is_natural
            else choose(word + "'" * (version == "respelt"), SPELLINGS[word])
        )

    text = program_text(version, program, spelling)
    closed = ClosedRoutes()
    closed.choose = choose

    def forced(m, facts, data):
        return pb.Posterior(m.given().graph, m.given().evidence, closed).given(*facts, **data)

    names, answers = NAMES | readers("\n".join(program)) | {"forced": forced}, {}
    start = time.process_time()
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    with suppress(OutOfPatience), np.errstate(all="ignore"):
        for question in [None, *questions]:
            code = spell(question.code, spelling) if question else text
            try:
                if question is None:
                    exec(code, names)
                elif question.kind != "mode" or version == "natural":
                    answers[question] = code, *eval(code, names)
            except Exception as error:
                # The oracle found mass, so to call the evidence impossible is wrong too.
                is_refusal = isinstance(error, pb.PlainBayesError) and not isinstance(
                    error, pb.ImpossibleDataError
                )
                for each in [question] if question else questions:
                    answers[each] = (
                        f"{code if question else ''}  # {error!r}",
                        None if is_refusal else np.nan,
                        0,
                    )
                if question is None:
                    break
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return text, time.process_time() - start, answers


def judge(seed, simple=frozenset(), versions=("natural", "respelt", "forced"), is_thorough=False):
    """A record of one seed. Each verdict has the difference over the sum of the stated errors."""
    choose, program, questions = draw(seed, simple, is_thorough)
    record, natural = {"seed": choose.seed, "choices": choose.made, "verdicts": []}, {}
    for version in versions if program else ():
        text, seconds, answers = answer(version, choose, program, questions)
        if version == "natural":
            natural, refusals = answers, [a[0] for a in answers.values() if a[1] is None]
            record |= {"seconds": seconds, "refusals": refusals, "text": text}
        for question, (code, value, error) in answers.items():
            rivals = {"oracle": (question.truth, question.error)}
            rivals |= (
                {"natural": natural[question][1:]}
                if version != "natural" and question in natural
                else {}
            )
            for rival, (other, slack) in rivals.items():
                if value is not None and other is not None and (slack < np.inf or value != value):
                    allowed = error + slack + NEGLIGIBLE * question.unit + 1e-300
                    ratio = (
                        0
                        if value == other
                        else np.nan_to_num(abs(value - other) / allowed, nan=np.inf)
                    )
                    report = (
                        f"{text}\n{code}  # {value} ± {error:.1g}; {rival}: {other} ± {slack:.1g}"
                    )
                    is_sharp = slack <= max(error, 1e-6 * question.unit)
                    record["verdicts"].append(
                        {
                            "kind": question.kind,
                            "version": version,
                            "rival": rival,
                            "ratio": ratio,
                            "is_sharp": is_sharp,
                            "report": report if ratio > 1 else "",
                        }
                    )
        if seconds > SLOW:
            break
    # The oracle can miss things too, so it works harder before it has the last word.
    if not is_thorough and any(
        v["ratio"] > 3 and v["rival"] == "oracle" for v in record["verdicts"]
    ):
        return judge(seed, simple, versions, is_thorough=True)
    return record


def worst(record):
    return max(
        record["verdicts"], key=lambda verdict: verdict["ratio"], default={"ratio": 0, "kind": ""}
    )


def shrink(record):
    """Make one choice simple at a time, while an answer of the same kind stays wrong."""
    simple, tried, first = frozenset(), set(), worst(record)
    versions = tuple(dict.fromkeys(["natural", first["version"]]))
    while names := [
        name for name, index in record["choices"].items() if index and name not in tried
    ]:
        tried.add(names[0])
        smaller = judge(record["seed"], simple | {names[0]}, versions)
        if (
            worst(smaller)["ratio"] > min(WRONG, first["ratio"] / 2)
            and worst(smaller)["kind"] == first["kind"]
        ):
            record, simple = smaller, simple | {names[0]}
    return worst(record)["report"]


def tally(records):
    verdicts = [verdict for record in records for verdict in record["verdicts"]]
    groups = {
        kind: [v for v in verdicts if v["kind"] == kind]
        for kind in sorted({v["kind"] for v in verdicts})
    }
    rows = []
    for kind, own in (groups | {"all": verdicts}).items():
        ratios, sharp = (np.array([v[key] for v in own]) for key in ("ratio", "is_sharp"))
        rows.append({
            "answer": kind, "comparisons": len(own), "within the stated error": f"{np.mean(ratios <= 1):.2%}",
            "sharp comparisons": int(sharp.sum()), "within, of those": f"{np.mean(ratios[sharp] <= 1):.2%}" if sharp.any() else None,
            "over 10×": int(np.sum(ratios > WRONG)), "worst": f"{ratios.max():.2g}×",
        })  # fmt: skip
    models = {
        "models": len(records),
        "with a wrong answer": sum(worst(r)["ratio"] > WRONG for r in records),
    }
    models["with a refusal"] = f"{np.mean([bool(r['refusals']) for r in records]):.1%}"
    models[f"over {SLOW:g} s"] = f"{np.mean([r['seconds'] > SLOW for r in records]):.1%}"
    models["median time"] = float(np.median([r["seconds"] for r in records]))
    return {"honesty": rows, "honesty_models": [models]}


def run(seeds):
    """The tables for these seeds. The first few wrong answers are printed, shrunk."""
    with ProcessPoolExecutor() as pool:
        records = list(pool.map(judge, seeds))
        for report in pool.map(shrink, [r for r in records if worst(r)["ratio"] > WRONG][:10]):
            print(report, end="\n\n")
    return tally(records)
