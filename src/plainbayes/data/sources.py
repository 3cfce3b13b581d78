"""Any dataframe, path or glob, as one kind of lazy frame."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import narwhals as nw

from plainbayes.data.request import Ceiling, Options, find_columns
from plainbayes.data.sheets import Sheet, find_table, is_gzipped, signature
from plainbayes.errors import LimitError, PlainBayesError

_ROWS_SEARCHED_FOR_LINE = 1_000_000
_PARQUET_SIGNATURE = b"PAR1"
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}

T = TypeVar("T")


class Source(NamedTuple):
    """A lazy `frame`, and the names in it of the wanted `columns`.

    `header` has the names that the user knows, and `sheets` the text files that lie behind it.
    """

    frame: Any
    columns: list[str]
    header: list[str]
    sheets: Sequence[Sheet] = ()

    def find_line(self, wanted: Sequence[str], cells: Sequence[str]) -> str:
        """Where a text file has these cells, in words."""
        for sheet in self.sheets:
            positions = find_columns(wanted, sheet.header, sheet.name)
            for line, row in islice(sheet.body(), _ROWS_SEARCHED_FOR_LINE):
                if [cell.strip() for i in positions for cell in row[i : i + 1]] == list(cells):
                    return f"Line {line} of {sheet.name}"
        return "A row"

    def ends_with(self, wanted: Sequence[str], cells: Sequence[str]) -> bool:
        """Whether the last row of a text file has these cells, whatever their punctuation."""
        for sheet in self.sheets[-1:]:
            positions = find_columns(wanted, sheet.header, sheet.name)
            for _, row in deque(sheet.body(), 1):
                last = "".join(row[i] for i in positions)
                return re.sub(r"\W", "", last) == re.sub(r"\W", "", "".join(cells))
        return False


def fetch(frame: Any, ceiling: Ceiling | None = None) -> list[tuple[Any, ...]]:
    """Run a query, and bring back its rows. DuckDB and Spark need no other library this way."""
    is_duckdb = frame.implementation.is_duckdb()
    gives_rows = is_duckdb or frame.implementation.is_spark_like()
    table: Any
    if gives_rows:
        query = (frame.head(ceiling.rows + 1) if ceiling else frame).to_native()
        table = query.fetchall() if is_duckdb else [tuple(row) for row in query.collect()]
    else:
        table = frame.collect()
    if ceiling and len(table) > ceiling.rows:
        raise LimitError(ceiling.refusal)
    if gives_rows:
        return table
    columns = [
        [None if is_null else x for x, is_null in zip(*both, strict=True)]
        for both in (
            (column.to_list(), column.is_null().to_list()) for column in table.iter_columns()
        )
    ]
    return list(zip(*columns, strict=True))


@contextmanager
def opened(data: Any) -> Iterator[Callable[..., Any]]:
    """A function `(wanted columns, options, use)` that gives `use(source)` for this data."""
    if not isinstance(data, str | os.PathLike):
        yield partial(_use_frame, data)
        return
    import duckdb

    pattern = os.fspath(data)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="plainbayes-") as folder,
            duckdb.connect(config={**_OFFLINE, "temp_directory": folder}) as engine,
        ):
            engine.execute("SET enable_progress_bar = false")
            yield partial(_use_files, engine, Path(folder), _find_files(pattern, Path(folder)))
    except (duckdb.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise PlainBayesError(f"Cannot read {pattern}: {cause}") from None


def _use_frame(data: Any, wanted: Sequence[str], options: Options, use: Callable[[Source], T]) -> T:
    try:
        frame = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError:
        raise PlainBayesError("Two columns of the table have one name. Rename one.") from None
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise PlainBayesError(
            f"The data must be a dataframe or the path of a file, not a {type(data).__name__}."
        )
    return use(_source_of(frame.lazy(), wanted, "the table"))


def _source_of(frame: Any, wanted: Sequence[str], name: str) -> Source:
    header = frame.collect_schema().names()
    return Source(frame, [header[i] for i in find_columns(wanted, header, name)], header)


def _use_files(
    engine: Any,
    folder: Path,
    files: dict[Path, str],
    wanted: Sequence[str],
    options: Options,
    use: Callable[[Source], T],
) -> T:
    import duckdb

    if all(signature(path) == _PARQUET_SIGNATURE for path in files):
        query = f"FROM read_parquet([{', '.join(map(_path_in_sql, files))}], {_PARQUET})"
        return use(
            _source_of(nw.from_native(engine.sql(query)), wanted, next(iter(files.values())))
        )
    sheets = [find_table(path, name, wanted, options) for path, name in files.items()]
    # DuckDB counts the lines of a title in its own way, so files with one are copied too.
    if options.encoding is None and all(s.separator and s.header_line == 1 for s in sheets):
        # The copy then either mends the flaw, or names its line.
        with suppress(duckdb.Error):
            return use(_source_of_text(engine, sheets, sheets, wanted))
    copies = [sheet.tidy_copy(folder / f"{i}.csv") for i, sheet in enumerate(sheets)]
    return use(_source_of_text(engine, copies, sheets, wanted))


def _find_files(pattern: str, folder: Path) -> dict[Path, str]:
    """Each file, with its name in messages. A stream is saved first, as it is read twice."""
    path = Path(os.path.expanduser(pattern))
    if pattern == "-" or path.is_fifo():
        with (folder / "input").open("wb") as saved:
            if pattern == "-":
                shutil.copyfileobj(sys.stdin.buffer, saved)
            else:
                with path.open("rb") as stream:
                    shutil.copyfileobj(stream, saved)
        return {folder / "input": "the input"}
    if "://" in pattern:
        raise PlainBayesError(f"{pattern} is not on this machine. Download it, and give its path.")
    if path.is_file():
        return {path: pattern}
    if path.is_dir():
        raise PlainBayesError(f"{pattern} is a folder. Name its files, as in '{path}/*.parquet'.")
    names = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))
    if not names:
        raise PlainBayesError(f"There is no file {pattern}. Check the name and the folder.")
    return {Path(name): name for name in names}


_PARQUET = "union_by_name = true, hive_partitioning = false"
# DuckDB's guesses lose rows in silence, so it is told everything, and reads every cell as text.
_CSV = """auto_detect = false, header = true, quote = '"', escape = '"', comment = '',
    strict_mode = true, hive_partitioning = false"""


def _source_of_text(
    engine: Any, sheets: Sequence[Sheet], originals: Sequence[Sheet], wanted: Sequence[str]
) -> Source:
    """The SQL names columns by position, so no header ever enters it."""
    queries = []
    for sheet in sheets:
        cells = [f"c{i}" for i in range(len(sheet.header))]
        positions = find_columns(wanted, sheet.header, sheet.name)
        picks = [f"c{position} AS wanted{i}" for i, position in enumerate(positions)]
        queries.append(
            f"""SELECT {", ".join([*picks, f"concat({', '.join(cells)}) AS whole_row"])}
            FROM read_csv({_path_in_sql(sheet.path)}, {_CSV},
                delim = '{sheet.separator}',
                compression = '{"gzip" if is_gzipped(sheet.path) else "none"}',
                columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}})"""
        )
    frame = nw.from_native(engine.sql(" UNION ALL ".join(queries)))
    return Source(frame, [f"wanted{i}" for i in range(len(wanted))], originals[0].header, originals)


def _path_in_sql(path: Path) -> str:
    """DuckDB takes every path for a glob, so the signs of one are escaped."""
    return "'" + glob.escape(str(path.absolute())).replace("'", "''") + "'"
