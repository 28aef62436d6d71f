"""Delimited text and the sheets of workbooks (xlsx, xls, ods) to rows of cells."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cogfit import limits
from cogfit.data.labels import positions_of
from cogfit.errors import InputError, warn
from cogfit.io.packed import check_zip, first_bytes, reading, table_bytes
from cogfit.io.tables.cells import as_text, is_number

Row = tuple[int, list[str]]
"""A line's number, and its cells."""


_SAMPLE_LINES = 60


def read_text(path: Path, encoding: str | None = None) -> str:
    """The file's text: UTF-8, UTF-16 or Windows-1252 unless `encoding` says otherwise.

    These three can be told apart exactly. A statistical detector takes some short UTF-8 files for another.
    """
    data = table_bytes(path)
    encoding = encoding or ("utf-16" if data.startswith((codecs.BOM_LE, codecs.BOM_BE)) else None)
    try:
        text = data.decode(encoding or "utf-8")
    except (ValueError, LookupError) as error:
        if encoding:
            raise InputError(f"{path} is not {encoding} text ({error}). Check `encoding`.") from None
        text = data.decode("cp1252", errors="replace")
        if "\0" not in text and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", text)):
            warn(f"{path} was read as Windows-1252, giving {word[0]!r}. If that is wrong, set `encoding`.")
    if "\0" in text:
        raise InputError(
            f"{path} is not a text table. Save it as CSV in UTF-8, or set `encoding`, such as 'utf-16-le'."
        )
    return text.replace("\ufeff", "").replace("\u200b", "").rstrip("\x1a")


def text_rows(text: str, path: Path, delimiter: str | None) -> tuple[Iterator[Row], str]:
    """The rows of the text, and the delimiter that splits them. A space stands for any run of white space."""
    lines = io.StringIO(text, newline=None).readlines()
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # Excel's hint
        delimiter, lines[0] = delimiter or declared[1], "\n"
    delimiter = delimiter or _likely_delimiter(lines)
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return _records(lines, path, delimiter), delimiter


def _likely_delimiter(lines: list[str]) -> str:
    """Of the marks that split most lines, the one that sets most numbers apart."""
    filled = (line for line in lines if line.strip(" \t;,|\n"))
    sample = [line[:2000] for line in islice(filled, _SAMPLE_LINES)]
    scores = {}
    for mark in "\t;|," if sample else ",":
        rows = [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in sample]
        split = sum(len(row) > 1 for row in rows)
        if 2 * split >= len(rows):
            scores[mark] = (
                sum(is_number(cell.strip()) for row in rows if len(row) > 1 for cell in row),
                split,
            )
    return max(scores, key=scores.__getitem__, default=" ")


def _records(lines: list[str], path: Path, delimiter: str) -> Iterator[Row]:
    start = 0
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            if reader.line_num > start + 1:
                # A quote left open swallows the lines after it, and only strict reading notices.
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            yield start + 1, list(map(str.strip, cells))
            start = reader.line_num
    except (csv.Error, ValueError) as error:
        raise InputError(
            f"{path}, line {start + 1} cannot be split into cells ({error}). Close or remove its quotation "
            "mark, or set `delimiter`."
        ) from None


_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})([0-9]{1,9})"[^<>]*(?<!/)>')


def is_workbook(path: Path) -> bool:
    return first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def column_letters(number: int) -> str:
    """1 is A, and 27 is AA."""
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


def sheet_rows(path: Path, sheet: str | int | None) -> tuple[list[Row], str]:
    """The rows of the chosen sheet, or else of the first that holds anything, and that sheet's name."""
    from python_calamine import CalamineWorkbook

    with reading(path, "a workbook"), path.open("rb") as file:
        if zipfile.is_zipfile(path):
            check_zip(path, limits.TABLE_BYTES)
            _check_extent(path)
        book = CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if sheet is None:
            filled = [name for name in names if book.get_sheet_by_name(name).height] or names
            name = filled[0]
            if len(filled) > 1:
                warn(f"{path} has the sheets {filled}. Only {name!r} was read; choose with `sheet`.")
        elif isinstance(sheet, int) and sheet > len(names):
            raise InputError(f"{path} has no sheet {sheet}. Set `sheet` to one of {names}.")
        else:
            place = (
                sheet - 1 if isinstance(sheet, int) else positions_of([sheet], names, f"sheets of {path}")[0]
            )
            name = names[place]
        content = book.get_sheet_by_name(name)
        rows = content.to_python(skip_empty_area=False)
        for (top, left), (bottom, right) in content.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1] if left == right < len(rows[0]) else ():
                row[left] = rows[top][left]  # a label merged down a column belongs to each of its rows
    return [(line, list(map(as_text, row))) for line, row in enumerate(rows, start=1)], name


def _check_extent(path: Path) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can ask for any amount of memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            rows, letters = 0, b""
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                rows = max(rows, int(cell[2]))
                if (len(cell[1]), cell[1]) > (len(letters), letters):
                    letters = cell[1]
            columns = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))
            limits.TABLE_CELLS.check(rows * columns, f"{path}, cells A1 to {letters.decode()}{rows}")
