import json
import os
import shutil
import sys
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "Agg"

TESTS = Path(__file__).resolve().parent


def records_by_id(path):
    return {record["id"]: record for record in json.loads(path.read_text(encoding="utf-8"))}


@pytest.fixture(autouse=True)
def closed_figures():
    """No test leaves a figure for the next: past twenty of them, Matplotlib warns."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def shared():
    """A folder beside the repository, with the data sets that are not ours to distribute."""
    folder = TESTS.parents[1] / "shared"
    if not folder.is_dir():
        pytest.skip("needs a third-party data set: see tests/reference/README.md")
    return folder


@pytest.fixture(scope="session")
def reference():
    """`reference("hard_models")` gives that file's records by id."""
    return lambda name: records_by_id(TESTS / "reference" / f"{name}.json")


@pytest.fixture(scope="session")
def third_party(shared):
    """The same for the records that hold other people's data or results."""
    return lambda name: records_by_id(shared / "reference" / f"{name}.json")


@pytest.fixture(scope="session")
def dask_client():
    """A cluster of two worker processes, on loopback."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def spark():
    """Spark on two local threads. It needs the `spark` extra, and Java."""
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    session = builder.config("spark.sql.shuffle.partitions", "2").getOrCreate()
    yield session
    session.stop()


@pytest.fixture(
    params=["pandas", "polars", "polars-lazy", "pyarrow", "duckdb", "parquet", "dask", "spark"]
)
def as_frame(request, tmp_path):
    """`as_frame(column=values, ...)` makes a frame of each kind in turn."""
    arrow = pytest.importorskip("pyarrow")
    kind = request.param
    library = pytest.importorskip(
        {"polars-lazy": "polars", "parquet": "pyarrow.parquet", "dask": "dask.dataframe"}.get(
            kind, "pyarrow" if kind == "spark" else kind
        )
    )
    server = {"dask": "dask_client", "spark": "spark"}.get(kind)
    session = server and request.getfixturevalue(server)

    def make(**columns):
        table = arrow.table(columns)
        if kind == "parquet":
            library.write_table(table, tmp_path / "table.parquet")
            return tmp_path / "table.parquet"
        return {
            "pandas": table.to_pandas,
            "polars": lambda: library.from_arrow(table),
            "polars-lazy": lambda: library.from_arrow(table).lazy(),
            "pyarrow": lambda: table,
            "duckdb": lambda: library.from_arrow(table),
            "dask": lambda: library.from_pandas(table.to_pandas(), npartitions=2),
            "spark": lambda: session.createDataFrame(table),
        }[kind]()

    return make
