"""From a CSV file to a printed table, as a whole process: `plainbayes regress` beside Bambi.

Each uses its default priors and settings. A first, short run of each is not timed, so Bambi finds
its model already compiled. BAMBI_PYTHON names the interpreter that has Bambi, if this one does not.
"""

import importlib.util
import os
import sys
from pathlib import Path

from regression_formulas import CALLS
from timing import cpu_so_far, markdown, python, with_mean

# Each problem, with its family's name in Bambi.
PROBLEMS = {
    "sleepstudy": "gaussian",
    "penicillin": "gaussian",
    "cbpp": "binomial",
    "quine": "negativebinomial",
    "owls": "negativebinomial",
    "epil": "poisson",
    "salamander": "bernoulli",
    "toenail": "bernoulli",
    "contraception": "bernoulli",
    "fair": "bernoulli",
}
IN_BAMBI = """
import sys
import arviz, bambi, pandas
path, formula, family, draws = sys.argv[1:]
model = bambi.Model(formula, pandas.read_csv(path), family=family)
fit = model.fit(draws=int(draws), tune=int(draws), random_seed=0, progressbar=False)
print(arviz.summary(fit).to_string())
"""


def cpu_time(*arguments, **settings):
    before = cpu_so_far()
    python(*arguments, **settings)
    return cpu_so_far() - before


def run(data, only=""):
    """A row for each problem whose name holds `only`, from the folder that holds data/."""
    peer = os.environ.get("BAMBI_PYTHON") or (importlib.util.find_spec("bambi") and sys.executable)
    rows = []
    for name in (name for name in PROBLEMS if only in name):
        path, call = data.resolve() / f"data/regression/{name}.csv", CALLS[name]
        command = "-m", "plainbayes", "regress", path, call.formula, "--family", call.family
        python(*command)
        rows.append(row := {"problem": name, "plainbayes": cpu_time(*command)})
        if peer:
            script = "-c", IN_BAMBI, path, call.formula, PROBLEMS[name]
            python(*script, 10, interpreter=peer)
            row["Bambi"] = cpu_time(*script, 1000, interpreter=peer)
            row["× faster"] = row["Bambi"] / row["plainbayes"]
    return with_mean(rows)


if __name__ == "__main__":
    print(markdown(run(Path(sys.argv[1]))))
