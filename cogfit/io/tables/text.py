"""Delimited text to rows of cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from cogfit.errors import InputError, warn
from cogfit.io.packed import table_bytes
from cogfit.io.tables.cells import is_number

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
