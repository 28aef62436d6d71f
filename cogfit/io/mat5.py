"""The layout of a MAT 5 file, checked before SciPy reads it: a damaged one can crash SciPy's reader.

The crash ends the process, so no `except` can report it, and SciPy has no call that checks a file.
"""

import math
import struct
import zlib
from pathlib import Path

from cogfit import limits
from cogfit.io.packed import inflated_sizes

_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _TEXT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX = 0x800


def check_mat5(path: Path) -> list[str]:
    """Refuse a file that is damaged or unpacks to too much. Returns the classes of its opaque objects."""
    size, objects = 0, list[str]()
    with path.open("rb") as file:
        order = ">" if file.read(128)[126:] == b"MI" else "<"
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            if file.tell() + length > path.stat().st_size:
                raise EOFError("it ends in the middle of a variable")
            limits.UNPACKED_BYTES.check(size + length, path)
            content = file.read(length)
            for part in inflated_sizes(content) if kind == _COMPRESSED else [length]:
                size += part
                limits.UNPACKED_BYTES.check(size, path)
            content = zlib.decompressobj().decompress(content) if kind == _COMPRESSED else tag + content
            _Walker(content, order, path, objects).matrix()
    return objects


class _Walker:
    """Steps through one variable in the order that SciPy will, without reading its numbers."""

    def __init__(self, content: bytes, order: str, path: Path, objects: list[str]) -> None:
        self._content, self._order, self._path, self._objects = memoryview(content), order, path, objects
        self._place = self._cells = 0

    def _words(self) -> tuple[int, ...]:
        self._place += 8
        return struct.unpack_from(f"{self._order}II", self._content, self._place - 8)

    def _plain(self) -> memoryview:
        """An element of numbers or text. One of up to four bytes shares its tag's eight."""
        kind, length = self._words()
        start = self._place
        if kind >> 16:
            kind, length, start = kind & 0xFFFF, kind >> 16, start - 4
        else:
            self._place += length + -length % 8
        if kind not in _PLAIN_TYPES or start + length > len(self._content):
            raise ValueError("a variable's data are damaged")
        return self._content[start : start + length]

    def _integers(self) -> tuple[int, ...]:
        content = self._plain()
        return struct.unpack(f"{self._order}{len(content) // 4}i", content)

    def matrix(self) -> None:
        kind, length = self._words()
        if kind != _MATRIX:
            raise ValueError("a variable's heading is damaged")
        if length:
            self._words()
            flags = self._words()[0]
            for _ in range(self._contents(flags & 0xFF, bool(flags & _COMPLEX))):
                self.matrix()

    def _contents(self, kind: int, is_complex: bool) -> int:
        """Pass over a matrix's own elements, and return how many matrices lie within it."""
        if kind == _OPAQUE:
            _name, _system, class_name = self._plain(), self._plain(), self._plain()
            self._objects.append(bytes(class_name).decode("latin-1"))
            return 1
        shape, _name = self._integers(), self._plain()
        if len(shape) < 2 or min(shape) < 0 or not _CELL <= kind <= _FUNCTION:
            raise ValueError("a variable's size or class is damaged")
        self._cells += math.prod(shape)
        limits.CELLS.check(self._cells, self._path)
        if kind in (_CELL, _FUNCTION):
            return math.prod(shape) if kind == _CELL else 1
        if kind in (_STRUCT, _OBJECT):
            if kind == _OBJECT:
                self._plain()
            (name_length,) = self._integers()
            return math.prod(shape) * (len(self._plain()) // name_length)
        for _ in range(1 if kind == _TEXT else (3 if kind == _SPARSE else 1) + is_complex):
            self._plain()
        return 0
