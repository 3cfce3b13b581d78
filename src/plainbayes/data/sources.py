"""Where the data is: a dataframe, or the files that a path names; and where a row is in them."""

from __future__ import annotations

import glob
import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from plainbayes.data.request import Data, Options, find_columns
from plainbayes.data.sheets import find_table, refuse_sheet, signature
from plainbayes.errors import PlainBayesError

if TYPE_CHECKING:
    from narwhals.typing import IntoFrame

_ROWS_SEARCHED_FOR_LINE = 1_000_000
_PARQUET_SIGNATURE = b"PAR1"
_GZIP_SIGNATURE = b"\x1f\x8b"


class Files(NamedTuple):
    """What the user's `pattern` matches, each with its name in messages; and a scratch `folder`."""

    pattern: str
    names: dict[Path, str]
    folder: Path


class Source:
    """The `wanted` columns of a `table`, which is a dataframe or `Files`; some are `labels`.

    Attributes
    ----------
    sheets
        One for each text file or workbook. A dataframe and Parquet have none.
    cells
        What the wanted columns are called in queries.
    """

    def __init__(
        self,
        table: IntoFrame | Files,
        wanted: Sequence[str],
        options: Options,
        labels: Sequence[str] = (),
    ) -> None:
        self.table, self.wanted, self.options = table, wanted, options
        self.cells = [f"cell{i}" for i in range(len(wanted))]
        self.name = table.pattern if isinstance(table, Files) else "the table"
        files = table.names if isinstance(table, Files) else {}
        if all(signature(path) == _PARQUET_SIGNATURE for path in files):
            refuse_sheet(self.name, options)
            files = {}
        self.sheets = [find_table(*file, wanted, labels, options) for file in files.items()]

    @property
    def separator(self) -> str | None:
        """That of a text file, or "" for a workbook."""
        return self.sheets[0].separator if self.sheets else None

    @property
    def notes(self) -> tuple[str, ...]:
        """Which sheet of each workbook was read."""
        names = [sheet.name for sheet in self.sheets if not sheet.separator]
        return (f"Read {', '.join(names)}.",) if names else ()

    def describe(self, values: Sequence[str]) -> str:
        """A row by its wanted values, and by its line if it is in a text file."""
        texts = [value.strip() for value in values]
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
def located(data: Data) -> Iterator[IntoFrame | Files]:
    """The `Files` of a path or a glob, for as long as they are read. Other data stays as it is."""
    if not isinstance(data, str | os.PathLike):
        yield data
        return
    pattern = os.fspath(data)
    try:
        with tempfile.TemporaryDirectory(prefix="plainbayes-") as folder:
            found = _find_files(pattern, Path(folder)).items()
            names = {_unpacked(path, name, Path(folder)): name for path, name in found}
            yield Files(pattern, names, Path(folder))
    except OSError as error:
        raise PlainBayesError(f"Cannot read {pattern}: {error.strerror or error}.") from None


def _find_files(pattern: str, folder: Path) -> dict[Path, str]:
    """Each file, with its name in messages. A stream is saved first, as it is read twice."""
    path = Path(os.path.expanduser(pattern))
    if pattern == "-" or path.is_fifo():
        stream = nullcontext(sys.stdin.buffer) if pattern == "-" else path.open("rb")
        with stream as given:
            return {_saved(given, folder): "the input"}
    if "://" in pattern:
        raise PlainBayesError(f"{pattern} is not on this machine. Download it, and give its path.")
    if path.is_file():
        return {path: pattern}
    if path.is_dir():
        found = map(Path, glob.glob("**/*.parquet", root_dir=path, recursive=True))
        # Spark leaves the parts of a failed write in this folder.
        names = [str(path / x) for x in found if "_temporary" not in x.parts]
        # A Delta table keeps the files of its old versions, which would count rows twice.
        if not names or (path / "_delta_log").exists():
            raise PlainBayesError(
                f"{pattern} is a folder, and no plain Parquet data set. Name its files, as in "
                f"'{path}/*.csv', or pass a dataframe."
            )
    else:
        names = glob.glob(str(path), recursive=True)
    if not (names := sorted(filter(os.path.isfile, names))):
        raise PlainBayesError(f"There is no file {pattern}. Check the name and the folder.")
    return {Path(name): name for name in names}


def _unpacked(path: Path, name: str, folder: Path) -> Path:
    """A gzipped file is unpacked here, since DuckDB would not verify its checksum."""
    if not signature(path).startswith(_GZIP_SIGNATURE):
        return path
    try:
        with gzip.open(path) as stream:
            return _saved(stream, folder)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PlainBayesError(f"{name} is damaged or cut short ({error}). Copy it again.") from None


def _saved(stream: IO[bytes] | gzip.GzipFile, folder: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        shutil.copyfileobj(stream, file)
    return Path(file.name)
