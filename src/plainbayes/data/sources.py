"""Where the data is: a dataframe, or the files that a path names; and where a row is in them."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from plainbayes.data.request import Options, find_columns
from plainbayes.data.sheets import as_text, find_table, refuse_sheet, signature
from plainbayes.errors import PlainBayesError

_ROWS_SEARCHED_FOR_LINE = 1_000_000
_PARQUET_SIGNATURE = b"PAR1"


class Files(NamedTuple):
    """What the user's `pattern` matches, each with its name in messages; and a scratch `folder`."""

    pattern: str
    names: dict[Path, str]
    folder: Path


class Source:
    """The `wanted` columns of a `table`, which is a dataframe or `Files`.

    Attributes
    ----------
    sheets
        One for each text file or workbook. A dataframe and Parquet have none.
    cells
        What the wanted columns are called in queries.
    """

    def __init__(self, table: Any, wanted: Sequence[str], options: Options) -> None:
        self.table, self.wanted = table, wanted
        self.cells = [f"cell{i}" for i in range(len(wanted))]
        self.name = table.pattern if isinstance(table, Files) else "the table"
        files = table.names if isinstance(table, Files) else {}
        if all(signature(path) == _PARQUET_SIGNATURE for path in files):
            refuse_sheet(self.name, options)
            files = {}
        self.sheets = [find_table(path, name, wanted, options) for path, name in files.items()]

    @property
    def separator(self) -> str | None:
        """That of a text file, or "" for a workbook."""
        return (self.sheets[0].separator or "") if self.sheets else None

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
            for _, row in deque(sheet.body(is_strict=False), 1):
                last = "".join(_picked(row, positions))
                if re.sub(r"\W", "", last) == re.sub(r"\W", "", "".join(texts)):
                    return row
        return []

    def _find_line(self, texts: list[str]) -> str:
        for sheet in self.sheets:
            positions = find_columns(self.wanted, sheet.header, sheet.name)
            for line, row in islice(sheet.body(is_strict=False), _ROWS_SEARCHED_FOR_LINE):
                if _picked(row, positions) == texts:
                    return f"Line {line} of {sheet.name}"
        return "A row"


def _picked(row: list[str], positions: list[int]) -> list[str]:
    return [row[i].strip() for i in positions if i < len(row)]


@contextmanager
def located(data: Any) -> Iterator[Any]:
    """The `Files` of a path or a glob, for as long as they are read. Other data stays as it is."""
    if not isinstance(data, str | os.PathLike):
        yield data
        return
    pattern = os.fspath(data)
    try:
        with tempfile.TemporaryDirectory(prefix="plainbayes-") as folder:
            yield Files(pattern, _find_files(pattern, Path(folder)), Path(folder))
    except OSError as error:
        raise PlainBayesError(f"Cannot read {pattern}: {error.strerror or error}.") from None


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
