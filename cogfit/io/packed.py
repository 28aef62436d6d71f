"""Opening files safely: damage becomes an `InputError`, and unpacked sizes are checked before unpacking."""

import gzip
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cogfit import limits
from cogfit.errors import InputError
from cogfit.limits import Limit

_CHUNK = 2**20
_MAT_COMPRESSED = 15


@contextmanager
def reading(path: Path, expected: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file. They raise many types, and document few."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} cannot be read as {expected} ({error}). Check that it is whole, or save it again."
        ) from error


def first_bytes(path: Path) -> bytes:
    """Enough of the file to tell its format."""
    with reading(path, "a file"), path.open("rb") as file:
        return file.read(128)


def check_format(path: Path) -> None:
    """Refuse formats that are often tried and never read."""
    if path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError(
            f"{path} is a pickle, which is never opened because it can run code. Save it as CSV, npz or HDF5."
        )
    if path.suffix.lower() in (".sav", ".dta", ".rds", ".rdata", ".parquet", ".feather", ".numbers"):
        raise InputError(f"{path}: {path.suffix} files are not read. Export the table as CSV or xlsx.")


def _check_gzip(path: Path, limit: Limit) -> None:
    """Refuse a gzip file that unpacks to too much. It is counted, as the size that it states may be wrong."""
    size = 0
    with reading(path, "a gzip file"), gzip.open(path) as file:
        while chunk := file.read(_CHUNK):
            size += len(chunk)
            limit.check(size, path)


def check_zip(path: Path, limit: Limit) -> None:
    """Refuse a zip file that unpacks to too much. `zipfile` reads no further than the stated sizes."""
    with zipfile.ZipFile(path) as archive:
        limit.check(sum(member.file_size for member in archive.infolist()), path)


def check_mat5(path: Path) -> None:
    """Refuse a MAT 5 file whose variables unpack to too much."""
    size = 0
    with path.open("rb") as file:
        order = ">" if file.read(128)[126:] == b"MI" else "<"
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            end = file.tell() + length
            if end > path.stat().st_size:
                raise EOFError("it ends in the middle of a variable")
            for part in _inflated_sizes(file, end) if kind == _MAT_COMPRESSED else [length]:
                size += part
                limits.UNPACKED_BYTES.check(size, path)
            file.seek(end)


def _inflated_sizes(file: BinaryIO, end: int) -> Iterator[int]:
    stream = zlib.decompressobj()
    while chunk := file.read(min(2**14, end - file.tell())):  # deflate packs at most about 1,000 to 1
        yield len(stream.decompress(chunk))


def table_bytes(path: Path) -> bytes:
    """The content of a text file, which may be gzipped."""
    zipped = first_bytes(path).startswith(b"\x1f\x8b")
    limits.TABLE_BYTES.check(path.stat().st_size, path)
    if zipped:
        _check_gzip(path, limits.TABLE_BYTES)
    return gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()
