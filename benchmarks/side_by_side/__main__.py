"""Time one library on one model, in a process of its own, and print the result as JSON.

    python -m side_by_side LIBRARY SECONDS MODEL [DATA FOLDER]

After the first answer, the work is repeated for about SECONDS, to give the warm time.
"""

import importlib
import json
import sys

import numpy as np
from timing import best_time, cpu_so_far

library, budget, *model = sys.argv[1:]
answer = importlib.import_module(f"side_by_side.in_{library.lower()}").prepare(*model)
result = {"answer": answer(), "whole": cpu_so_far()}
if float(budget):
    result["warm"] = best_time(answer, budget=float(budget))[0]
    if library == "plainbayes":
        result["printed"] = best_time(lambda: answer(prints=True), budget=float(budget))[0]
print(json.dumps(result, default=lambda array: np.asarray(array).tolist()))
