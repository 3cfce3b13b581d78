"""Text files and workbooks as rows of text: where the header is, and a tidy copy for the engine."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from plainbayes.data.request import Options, as_text, find_columns, is_number, option, simplified
from plainbayes.errors import PlainBayesError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 200
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# The csv module's own limit on a cell is 131,072 characters, which real text exceeds.
_LONGEST_CELL = 2**26

Lines = Iterator[tuple[int, list[str]]]


class Sheet(NamedTuple):
    """A table in a file. `rows(is_strict)` gives each row that is not blank, with its line.

    A workbook's `separator` is "". Unless `is_strict`, stray quotes are let pass.
    """

    path: Path
    name: str
    rows: Callable[[bool], Lines]
    separator: str
    encoding: str | None = None
    header_line: int = 0
    header: Sequence[str] = ()

    @property
    def is_plain(self) -> bool:
        """Whether DuckDB can scan it in place. It counts the lines of a title in its own way."""
        return bool(self.separator) and self.encoding is None and self.header_line == 1

    def body(self, is_strict: bool) -> Lines:
        """The rows under the header."""
        return (row for row in self.rows(is_strict) if row[0] > self.header_line)

    def copy(self, positions: list[int], path: Path) -> None:
        """Write these columns, and each row's line number, as regular UTF-8 CSV."""
        width = len(self.header)
        named = max(i for i, cell in enumerate(self.header, 1) if cell.strip())
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
            writer.writerow(range(len(positions) + 1))
            for line, cells in self.body(True):
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise PlainBayesError(
                        f"Line {line} of {self.name} has {len(cells)} cell(s), but the header has "
                        f"{width}: {self.separator.join(cells)[:80]!r}. Mend or delete it. "
                        f"A value that holds {self.separator!r} needs double quotes around it."
                    )
                # Files that were joined end to end each bring their header.
                pairs = zip(cells, self.header, strict=False)
                if not all(cell.strip(' "\ufeff') == name.strip() for cell, name in pairs):
                    writer.writerow([*(cells[i] for i in positions), line])


def signature(path: Path) -> bytes:
    """The first bytes of a file, which say its format more surely than its name does."""
    with path.open("rb") as file:
        return file.read(4)


def find_table(
    path: Path, name: str, wanted: Sequence[str], labels: Sequence[str], options: Options
) -> Sheet:
    """The table whose header is the first row to hold the wanted columns.

    That settles the separator, or the sheet of a workbook, too. If no row holds them all, the
    header is the row that holds most of them, or else the first of those with the most words.
    """
    is_workbook = signature(path) in _WORKBOOK_SIGNATURES
    readings = (
        _worksheets(path, name, labels, options) if is_workbook else _splits(path, name, options)
    )
    names = {simplified(column) for column in wanted}
    best, best_score = None, (-1, 0, 0, 0)
    for sheet in readings:
        for line, cells in islice(sheet.rows(False), _ROWS_SEARCHED_FOR_HEADER):
            filled = {simplified(cell) for cell in cells} - {""}
            held = len(names & filled)
            # A title may be the very name of the one column wanted, so the widest row wins.
            width = sum(held > 0 or not is_number(cell) for cell in filled)
            if (score := (held, width, -line, len(cells))) > best_score:
                best, best_score = sheet._replace(header_line=line, header=cells), score
            if names and held == len(names) and width > 1:
                break
        if is_workbook and names and best_score[0] == len(names):
            break
    if best is None:
        raise PlainBayesError(f"{name} is empty. It needs a header and at least one row.")
    find_columns(wanted, best.header, best.name)
    return best


def refuse_sheet(name: str, options: Options) -> None:
    """Raise if a sheet was asked of what is no workbook, since the wrong data may be at hand."""
    if (title := options.get("sheet")) is not None:
        raise PlainBayesError(
            f"There are no sheets in {name}, which is not a workbook. "
            f"Check the file, or leave out {option('sheet', title)}."
        )


def _splits(path: Path, name: str, options: Options) -> list[Sheet]:
    """A text file, as each separator would split it."""
    refuse_sheet(name, options)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    encoding = options.get("encoding")
    return [
        Sheet(path, name, partial(_text_rows, path, name, mark, encoding), mark, encoding)
        for mark in _SEPARATORS
    ]


def _text_rows(
    path: Path, name: str, separator: str, encoding: str | None, is_strict: bool
) -> Lines:
    line = 0
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=is_strict)
            for cells in reader:
                if is_strict and reader.line_num > line + 1 and _swallows_rows(cells, separator):
                    raise csv.Error("a lone quote, such as a ditto mark, takes in the rows below")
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


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell's two quotes could each be a cell, with whole rows between them."""
    edges = (separator, "\r", "\n")
    return any(
        cell.startswith(edges)
        and cell.endswith(edges)
        and cell.count(separator) == len(re.findall(r"[\r\n]+", cell)) * (len(cells) - 1)
        for cell in cells
    )


def _worksheets(path: Path, name: str, labels: Sequence[str], options: Options) -> list[Sheet]:
    """The sheet that was asked for, or else all that are not hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    asked = options.get("sheet")
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if asked is not None and asked not in book.sheet_names:
            raise PlainBayesError(
                f"There is no sheet {asked!r} in {name}. "
                f"Its sheets are {', '.join(map(repr, book.sheet_names))}."
            )
        visible = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
        has_merges = path.suffix.lower() != ".ods"  # Calamine cannot tell them in that format.
        sheets = []
        for title in visible if asked is None else [asked]:
            cells = book.get_sheet_by_name(title, load_merged_cells=has_merges)
            grid = _as_shown(cells, has_merges, labels, options.get("decimal") or ".")
            sheets.append(Sheet(path, f"sheet {title!r} of {name}", partial(_grid_rows, grid), ""))
    except CalamineError as error:
        raise PlainBayesError(
            f"{name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        ) from None
    return sheets


def _as_shown(
    sheet: CalamineSheet, has_merges: bool, labels: Sequence[str], mark: str
) -> list[list[str]]:
    """The cells as a spreadsheet shows them: to 15 digits, and with errors such as #REF!."""
    from python_calamine import CellError

    def text(value: object) -> str:
        if isinstance(value, float) and not value.is_integer():
            return f"{value:.15g}".replace(".", mark)
        return value.value if isinstance(value, CellError) else as_text(value)

    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[text(value) for value in row] for row in values]
    names, head = set(map(simplified, labels)), grid[:_ROWS_SEARCHED_FOR_HEADER]
    of_labels = {i for row in head for i, cell in enumerate(row) if simplified(cell) in names}
    # A label that is merged down several rows is that of each. An amount would count twice.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else []:
        for row in grid[top + 1 : bottom + 1]:
            if left < len(row) and (left in of_labels or isinstance(values[top][left], str)):
                row[left] = grid[top][left]
    return grid


def _grid_rows(grid: list[list[str]], is_strict: bool) -> Lines:
    return ((line, cells) for line, cells in enumerate(grid, 1) if "".join(cells).strip())
