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
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import narwhals as nw

from plainbayes.data.request import Options, find_columns
from plainbayes.data.sheets import Sheet, as_text, find_table, is_gzipped, refuse_sheet, signature
from plainbayes.errors import PlainBayesError

_ROWS_SEARCHED_FOR_LINE = 1_000_000
_PARQUET_SIGNATURE = b"PAR1"
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_PARQUET = "union_by_name = true, hive_partitioning = false"
# DuckDB's guesses lose rows in silence, so it is told everything, and reads every cell as text.
_CSV = """auto_detect = false, header = true, quote = '"', escape = '"', comment = '',
    strict_mode = true, hive_partitioning = false"""

T = TypeVar("T")


class Source(NamedTuple):
    """A lazy `frame`, in which the `wanted` columns are called `cell0`, `cell1`…

    `header` has the names that the user knows, and `sheets` the text files that lie behind it.
    """

    frame: Any
    wanted: Sequence[str]
    header: list[str]
    sheets: Sequence[Sheet] = ()

    @property
    def cells(self) -> list[str]:
        return _cell_names(self.wanted)

    @property
    def separator(self) -> str | None:
        return self.sheets[0].separator if self.sheets else None

    def describe(self, values: Sequence[Any]) -> str:
        """A row by its wanted values, and by its line if it is in a text file."""
        texts = [as_text(value).strip() for value in values]
        pairs = zip(self.wanted, texts, strict=True)
        listed = ", ".join(f"{name} = {text[:60]!r}" for name, text in pairs)
        return f"{self._find_line(texts)} ({listed})"

    def last_row_if(self, texts: Sequence[str]) -> list[str]:
        """The last row of a text file, if its wanted cells start with these, punctuation aside."""
        for sheet in self.sheets[-1:]:
            positions = find_columns(self.wanted[: len(texts)], sheet.header, sheet.name)
            for _, row in deque(sheet.body(), 1):
                last = "".join(row[i] for i in positions)
                if re.sub(r"\W", "", last) == re.sub(r"\W", "", "".join(texts)):
                    return row
        return []

    def _find_line(self, texts: list[str]) -> str:
        for sheet in self.sheets:
            positions = find_columns(self.wanted, sheet.header, sheet.name)
            for line, row in islice(sheet.body(), _ROWS_SEARCHED_FOR_LINE):
                if [cell.strip() for i in positions for cell in row[i : i + 1]] == texts:
                    return f"Line {line} of {sheet.name}"
        return "A row"


def _cell_names(wanted: Sequence[str]) -> list[str]:
    return [f"cell{i}" for i in range(len(wanted))]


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
    if frame.implementation.is_pyarrow():
        # It cannot group by a column whose chunks each have their own categories.
        frame = nw.from_native(frame.to_native().unify_dictionaries())
    return use(_source_of(frame.lazy(), wanted, "the table", options))


def _source_of(frame: Any, wanted: Sequence[str], name: str, options: Options) -> Source:
    refuse_sheet(name, options)
    header = frame.collect_schema().names()
    positions = find_columns(wanted, header, name)
    cells = dict(zip(_cell_names(wanted), positions, strict=True))
    # Renaming, unlike selecting under new names, lets Dask read each file once.
    names = {old: f"other{i}" for i, old in enumerate(header)}
    names |= {header[i]: cell for cell, i in cells.items()}
    frame = frame.rename(names)
    twins = {
        cell: nw.col(names[header[i]]) for cell, i in cells.items() if names[header[i]] != cell
    }
    return Source(frame.with_columns(**twins) if twins else frame, wanted, header)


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
        frame, name = nw.from_native(engine.sql(query)), next(iter(files.values()))
        return use(_source_of(frame, wanted, name, options))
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
        stream = nullcontext(sys.stdin.buffer) if pattern == "-" else path.open("rb")
        with stream as given, (folder / "input").open("wb") as saved:
            shutil.copyfileobj(given, saved)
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


def _source_of_text(
    engine: Any, sheets: Sequence[Sheet], originals: Sequence[Sheet], wanted: Sequence[str]
) -> Source:
    """The SQL names columns by position, so no header ever enters it."""
    queries = []
    for sheet in sheets:
        cells = [f"c{i}" for i in range(len(sheet.header))]
        positions = find_columns(wanted, sheet.header, sheet.name)
        picks = [f"c{position} AS cell{i}" for i, position in enumerate(positions)]
        queries.append(
            f"""SELECT {", ".join([*picks, f"concat({', '.join(cells)}) AS whole_row"])}
            FROM read_csv({_path_in_sql(sheet.path)}, {_CSV},
                delim = '{sheet.separator}',
                compression = '{"gzip" if is_gzipped(sheet.path) else "none"}',
                columns = {{{", ".join(f"{cell}: 'VARCHAR'" for cell in cells)}}})"""
        )
    frame = nw.from_native(engine.sql(" UNION ALL ".join(queries)))
    return Source(frame, wanted, originals[0].header, originals)


def _path_in_sql(path: Path) -> str:
    """DuckDB takes every path for a glob, so the signs of one are escaped."""
    return "'" + glob.escape(str(path.absolute())).replace("'", "''") + "'"
