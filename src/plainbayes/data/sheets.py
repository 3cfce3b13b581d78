"""Text files and workbooks as rows of text: where the header is, and a tidy copy for the engine."""

from __future__ import annotations

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from plainbayes.data.request import Options, find_columns, option, simplified
from plainbayes.errors import PlainBayesError

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 200
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_SIGNATURE = b"\x1f\x8b"

Lines = Iterator[tuple[int, list[str]]]


class Sheet(NamedTuple):
    """A table in a file. `rows()` gives every row that is not blank, with its line number."""

    path: Path
    name: str
    rows: Callable[..., Lines]
    separator: str | None
    header_line: int
    header: list[str]
    encoding: str | None

    @property
    def is_plain(self) -> bool:
        """Whether DuckDB can scan it in place. It counts the lines of a title in its own way."""
        return self.separator is not None and self.encoding is None and self.header_line == 1

    def body(self, is_strict: bool = True) -> Lines:
        """The rows under the header. Unless `is_strict`, stray quotes are let pass."""
        return (row for row in self.rows(is_strict=is_strict) if row[0] > self.header_line)

    def even_rows(self) -> Iterator[list[str]]:
        """The rows under the header, each as wide as it is."""
        width = len(self.header)
        named = max(i for i, cell in enumerate(self.header, 1) if cell.strip())
        for line, cells in self.body():
            if len(cells) < named or any(cell.strip() for cell in cells[width:]):
                raise PlainBayesError(
                    f"Line {line} of {self.name} has {len(cells)} cell(s), but the header has "
                    f"{width}: {str(self.separator).join(cells)[:80]!r}. Mend or delete it. "
                    f"A value that holds {self.separator!r} needs double quotes around it."
                )
            yield (cells + [""] * width)[:width]

    def tidy_copy(self, path: Path) -> Sheet:
        """The table as plain UTF-8 CSV, whatever its encoding, line ends and blank rows."""
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerow(range(len(self.header)))
            writer.writerows(self.even_rows())
        return self._replace(path=path, separator=",", header_line=1, encoding=None)


def signature(path: Path) -> bytes:
    """The first bytes of a file, which say its format more surely than its name does."""
    with path.open("rb") as file:
        return file.read(4)


def is_gzipped(path: Path) -> bool:
    return signature(path).startswith(_GZIP_SIGNATURE)


def find_table(path: Path, name: str, wanted: Sequence[str], options: Options) -> Sheet:
    """The table whose header is the first row to hold the wanted columns.

    That settles the separator, or the sheet of a workbook, too. If no row holds them all, the
    header is the row that holds most of them, or else the first of the fullest rows.
    """
    is_workbook = signature(path) in _WORKBOOK_SIGNATURES
    readings = _worksheets(path, name, options) if is_workbook else _splits(path, name, options)
    names = {simplified(column) for column in wanted}
    best, best_score = None, (0, 0, 0)
    for separator, rows in readings:
        for line, cells in islice(rows(is_strict=False), _ROWS_SEARCHED_FOR_HEADER):
            filled = {simplified(cell) for cell in cells} - {""}
            held = len(names & filled)
            is_complete = bool(names) and held == len(names)
            # A title may be the very name of the one column wanted, so the widest row wins.
            score = (held, len(filled), -line)
            if score > best_score:
                best = Sheet(path, name, rows, separator, line, cells, options.encoding)
                best_score = score
            if is_complete and len(filled) > 1:
                break
        if is_workbook and names and best_score[0] == len(names):
            break
    if best is None:
        raise PlainBayesError(f"{name} is empty. It needs a header and at least one row.")
    find_columns(wanted, best.header, name)
    return best


def refuse_sheet(name: str, options: Options) -> None:
    """Raise if a sheet was asked of what is no workbook, since the wrong data may be at hand."""
    if options.sheet is not None:
        raise PlainBayesError(
            f"There are no sheets in {name}, which is not a workbook. "
            f"Check the file, or leave out {option('sheet', options.sheet)}."
        )


def _splits(path: Path, name: str, options: Options) -> list[tuple[Any, Any]]:
    refuse_sheet(name, options)
    return [(mark, partial(_text_rows, path, name, mark, options.encoding)) for mark in _SEPARATORS]


def _text_rows(
    path: Path, name: str, separator: str, encoding: str | None, is_strict: bool = True
) -> Lines:
    opener: Any = gzip.open if is_gzipped(path) else open
    line = 0
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=is_strict)
            for cells in reader:
                line, text = reader.line_num, "".join(cells)
                if "\0" in text:
                    raise UnicodeError
                if text.strip():
                    yield line, cells
    except UnicodeError:
        raise PlainBayesError(
            f"{name} is not {encoding or 'UTF-8'} text. Give its encoding, such as "
            f"{option('encoding', 'cp1252')} or utf-16 for a file from Windows."
        ) from None
    except LookupError:
        raise PlainBayesError(
            f"There is no text encoding called {encoding!r}. Try cp1252, latin-1 or utf-16."
        ) from None
    except csv.Error as error:
        if is_strict:
            raise PlainBayesError(
                f"Line {line + 1} of {name} cannot be read ({error}). Check its double quotes."
            ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PlainBayesError(f"{name} is damaged or cut short ({error}). Copy it again.") from None


def _worksheets(path: Path, name: str, options: Options) -> list[tuple[Any, Any]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        titles = [title for title in workbook.sheet_names if options.sheet in (None, title)]
        sheets = [workbook.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
        grids = [sheet.to_python(skip_empty_area=False) for sheet in sheets]
    except CalamineError as error:
        raise PlainBayesError(
            f"{name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    if not titles:
        raise PlainBayesError(
            f"There is no sheet {options.sheet!r} in {name}. "
            f"Its sheets are {', '.join(map(repr, workbook.sheet_names))}."
        )
    return [(None, partial(_grid_rows, grid, options.decimal or ".")) for grid in grids]


def _grid_rows(grid: list[list[Any]], mark: str, is_strict: bool = True) -> Lines:
    for line, values in enumerate(grid, 1):
        cells = [
            as_text(x).replace(".", mark) if isinstance(x, float) else as_text(x) for x in values
        ]
        if "".join(cells).strip():
            yield line, cells


def as_text(value: Any) -> str:
    """A cell as it would be typed: 7 and not 7.0, and nothing for a missing one."""
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
