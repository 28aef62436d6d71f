"""A sheet of a workbook (xlsx, xls, ods) to rows of cells."""

import re
import zipfile
from pathlib import Path

from cogfit import limits
from cogfit.errors import InputError, warn
from cogfit.io.packed import check_zip, first_bytes, reading
from cogfit.io.tables.cells import as_text
from cogfit.io.tables.text import Row
from cogfit.observations.labels import positions_of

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
