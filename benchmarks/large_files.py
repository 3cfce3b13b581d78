"""`compare` over 1e7 and 1e8 simulated rows of Parquet, against each engine's bare group-by.

Times are of the wall clock, since the engines use several threads or processes. The peak memory is
that of the whole command.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from timing import markdown, optional

from plainbayes.analyses.outcomes import YesNo
from plainbayes.data.totals import read_totals

ROWS_A_FILE = 2_500_000
REQUEST = YesNo.request(["variant"], "bought", "shown")
SIMULATE = """
    SELECT chr(65 + (hash(i) % 4)::INT) AS variant, (hash(i + 1) % 10)::INT AS bought,
        (10 + hash(3 * i) % 90)::INT AS shown
    FROM range({start}, {stop}) AS t(i)
"""


def least_times(*jobs, runs=4):
    """The jobs take turns, so that a busy moment does not fall on one alone."""
    times = [[] for _ in jobs]
    for _ in range(runs):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            record.append(time.perf_counter() - start)
    return [min(record) for record in times]


def command(pattern, rows):
    """The time and the peak memory of the whole command."""
    columns = ["--group", "variant", "--successes", "bought", "--trials", "shown"]
    # A small launcher, since a child's peak counts the memory of the process that forked it.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    call = [sys.executable, "-m", "plainbayes", "compare", pattern, *columns, "--json"]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", launcher, *call], capture_output=True, check=True)
    seconds = time.perf_counter() - start
    assert sum(row["trials"] for row in json.loads(done.stdout)["summary"].values()) > 10 * rows
    unit = 1 if sys.platform == "darwin" else 1024
    return {"command": seconds, "peak memory": f"{int(done.stderr) * unit / 1e6:.0f} MB"}


def against_bare(rows, engine, bare, data):
    theirs, ours = least_times(bare, lambda: read_totals(data, REQUEST))
    times = {"bare group-by": theirs, "with checks": ours, "×bare": f"{ours / theirs:.2f}"}
    return {"rows": f"{rows:.0e}", "engine": engine, **times}


def measure(folder, rows):
    for start in range(0, rows, ROWS_A_FILE):
        path = Path(folder, f"{start:010}.parquet")
        if not path.exists():
            duckdb.sql(SIMULATE.format(start=start, stop=start + ROWS_A_FILE)).to_parquet(str(path))
    pattern = os.path.join(folder, "*.parquet")
    query = f"SELECT variant, sum(bought), sum(shown) FROM '{pattern}' GROUP BY variant"
    in_duckdb = against_bare(
        rows, "DuckDB", lambda: duckdb.connect().sql(query).fetchall(), pattern
    )
    yield in_duckdb | command(pattern, rows)
    if distributed := optional("distributed"):
        settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        settings["silence_logs"] = logging.ERROR
        with distributed.LocalCluster(n_workers=2, **settings) as cluster, cluster.get_client():
            frame = optional("dask.dataframe").read_parquet(pattern)

            def bare():
                return frame.groupby("variant")[["bought", "shown"]].sum().compute()

            yield against_bare(rows, "Dask, 2 workers", bare, frame)


def run(only=""):
    """The rows for each size whose name, such as 1e+07, holds `only`."""
    sizes = [rows for rows in (10**7, 10**8) if only in f"{rows:.0e}"]
    with tempfile.TemporaryDirectory() as folder:
        return [row for rows in sizes for row in measure(folder, rows)]


if __name__ == "__main__":
    print(markdown(run()))
