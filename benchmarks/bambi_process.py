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

# The families that have other names in Bambi.
FAMILIES = {
    "normal": "gaussian",
    "negbinomial": "negativebinomial",
    "ordinal": "cumulative",
    "zeroinflated": "zero_inflated_poisson",
}
IN_BAMBI = """
import sys
import arviz, bambi, pandas
path, formula, family, draws = sys.argv[1:]
table = pandas.read_csv(path)
first = table.columns[0]
formula = formula.replace("~ .", "~ " + " + ".join(table.columns[1:]))
if family == "cumulative":
    table[first] = pandas.Categorical(table[first], ordered=True)
if formula.startswith("censored"):
    table[table.columns[1]] = table.iloc[:, 1].map({1: "none", 0: "right"})
model = bambi.Model(formula, table, family=family)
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
    for name in (name for name in CALLS if only in name):
        path, call = data.resolve() / f"data/regression/{name}.csv", CALLS[name]
        command = "-m", "plainbayes", "regress", path, call.formula, "--family", call.family
        python(*command)
        rows.append(row := {"problem": name, "plainbayes": cpu_time(*command)})
        if peer:
            script = "-c", IN_BAMBI, path, call.formula, FAMILIES.get(call.family, call.family)
            python(*script, 10, interpreter=peer)
            row["Bambi"] = cpu_time(*script, 1000, interpreter=peer)
            row["× faster"] = row["Bambi"] / row["plainbayes"]
    return with_mean(rows)


if __name__ == "__main__":
    print(markdown(run(Path(sys.argv[1]))))
