"""Checksums of data, options and code, which change whenever a result that rests on them could."""

import dis
import enum
import hashlib
import platform
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("numpy", "scipy", "pandas", "statsmodels", "rsatoolbox", "nibabel", "matplotlib")
TRUSTED = {"cogfit", "numpy", "scipy", "pandas", "builtins", "math", "itertools", "functools", "operator"}
TRUSTED |= {"collections", "dataclasses", "typing", "abc", "enum", "statistics", "_operator", "_functools"}
"""Modules that `software` covers, and whose functions depend on their arguments alone, but for `OUTSIDE`."""
OUTSIDE = re.compile(
    r"open|input|eval|exec|globals|__import__|getattr|load.*|read.*|(gen)?from(file|txt|regex)|.*mem?map|io|"
    r"datasets|DataSource|Excel.*|HDFStore|random|now|today"
)
"""Names by which code may reach a file, the clock or chance, or names that cannot be seen here."""
_PLAIN = {type(None), bool, int, float, complex, str, bytes, range, type(...)}
"""Types whose `repr` says all."""


class Untraceable(Exception):
    """Something may depend on what no checksum covers."""


def fingerprint(value: object) -> str | None:
    """None if there is no telling whether `value` has changed, as with a model that opens a file."""
    digest = hashlib.sha256()
    try:
        for part in _parts(value, {}):
            content = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
            digest.update(b"%d:%b" % (len(content), content))
    except (Untraceable, RecursionError, OSError):
        return None
    return digest.hexdigest()


def _parts(value: Any, seen: dict[int, tuple[int, object]]) -> Iterator[str | bytes]:
    """`seen` numbers the code and objects met so far, which may refer to each other."""
    if type(value) in _PLAIN:
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic) and not isinstance(value, np.ma.MaskedArray):
        yield f"{value.dtype}{value.shape}"
        yield from _parts(value.tolist(), seen) if value.dtype.hasobject else [value.tobytes()]
    elif type(value) in (tuple, list) and set(map(type, value)) <= _PLAIN:
        yield repr(value)
    elif isinstance(value, Path):
        yield value.name
        for path in filter(Path.is_file, _with_partners(value)):
            with path.open("rb") as file:
                yield hashlib.file_digest(file, "sha256").digest()
    elif id(value) in seen:
        yield f"again {seen[id(value)][0]}"
    elif isinstance(value, ModuleType):
        yield _trusted_name(value.__name__)
    elif isinstance(value, FunctionType | type | BuiltinFunctionType | np.ufunc) and _is_trusted(value):
        yield _trusted_name(f"{getattr(value, '__module__', 'numpy')}.{value.__name__}")
    else:
        if hasattr(value, "__dict__"):
            seen[id(value)] = len(seen), value
        contents = _contents(value)
        yield f"{type(value).__name__} of {len(contents)}"
        for each in contents:
            yield from _parts(each, seen)


def _with_partners(path: Path) -> list[Path]:
    """An Analyze image is several files, of which only one is named."""
    found = re.fullmatch(r"(.*)\.(?:hdr|img)(.*)", path.name, re.IGNORECASE)
    kinds = ("hdr", "img", "mat", "HDR", "IMG", "MAT")
    return [path, *(path.with_name(f"{found[1]}.{kind}{found[2]}") for kind in kinds)] if found else [path]


def _contents(value: Any) -> list[Any]:
    """All that a composite value is made of."""
    match value:
        case FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = {
                name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__
            }
            return [
                value.__name__,
                value.__code__,
                value.__defaults__,
                value.__kwdefaults__,
                cells,
                used,
                vars(value),
            ]
        case CodeType():
            for name in _imports(value):
                _trusted_name(name)
            if any(map(OUTSIDE.fullmatch, value.co_names)):
                raise Untraceable
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return [value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, arguments]
        case type():
            members = {name: each for name, each in vars(value).items() if _matters(name, each)}
            return [value.__name__, value.__bases__, members]
        case tuple() | list():
            return [type(value), *value]
        case set() | frozenset():
            return sorted(value, key=repr)
        case Mapping():
            return [type(value), *value.items()]
        case pd.DataFrame() if value.dtypes.nunique() == 1 and value.dtypes.iloc[0].kind in "biuf":
            return [value.to_numpy(), *value.axes]
        case pd.DataFrame():
            return [*value.axes, *(_cells(column) for _, column in value.items())]
        case pd.Series():
            return [value.name, value.index, _cells(value)]
        case pd.Index():
            return [list(value.names), _cells(value)]
        case enum.Enum():
            return [type(value).__name__, value.name, value.value]
        case BaseModel():
            return [type(value), dict(value), value.model_fields_set]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case staticmethod() | classmethod():
            return [value.__func__]
        case property():
            return [value.fget]
        case cached_property():
            return [value.func]
    kind = type(value)
    ours = all(each is object or not _is_trusted(each) or _is_cogfit(each) for each in kind.__mro__)
    if not (ours and hasattr(value, "__dict__")) or hasattr(kind, "__slots__"):
        raise Untraceable
    worked_out = {name for name in vars(value) if isinstance(getattr(kind, name, None), cached_property)}
    return [kind, {name: each for name, each in vars(value).items() if name not in worked_out}]


def _cells(column: pd.Series | pd.Index) -> list[Any]:
    """Labels repeat, so they are given as codes."""
    if pd.api.types.infer_dtype(column) != "string":
        return [str(column.dtype), column.to_numpy()]
    codes, labels = pd.factorize(column)
    return [codes, labels.tolist()]


def _matters(name: str, member: object) -> bool:
    """Python's own notes on a class do not, but special methods do."""
    return isinstance(member, FunctionType) or not (name.startswith("__") or name == "_abc_impl")


def _names(code: CodeType) -> list[str]:
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each))
    return [*(step.argval for step in dis.get_instructions(code) if step.opname in _LOOKUPS), *inner]


_LOOKUPS = ("LOAD_GLOBAL", "LOAD_NAME")


def _imports(code: CodeType) -> list[str]:
    return [step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"]


def _is_cogfit(value: Any) -> bool:
    return value.__module__.startswith("cogfit.")


def _is_trusted(value: Any) -> bool:
    """A function that was made inside another, or is bound to an object, holds more than its name says."""
    if isinstance(value, BuiltinFunctionType) and not isinstance(value.__self__, ModuleType | None):
        return False
    if isinstance(value, np.ufunc):
        return any(getattr(sys.modules.get(name), value.__name__, None) is value for name in _UFUNC_HOMES)
    made = "<" in value.__qualname__
    return str(value.__module__).split(".")[0] in TRUSTED and not made


_UFUNC_HOMES = ("numpy", "scipy.special")


def _trusted_name(name: str) -> str:
    steps = name.split(".")
    if steps[0] not in TRUSTED or (steps[0] != "cogfit" and any(map(OUTSIDE.fullmatch, steps))):
        raise Untraceable
    return name


def _source() -> str | None:
    return fingerprint(sorted(PACKAGE.rglob("*.py")))


_IMPORTED = _source()


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


def software() -> str | None:
    """Of cogfit's code and what it runs on. None if its files were edited after they were imported, or if
    one of its functions was replaced: there is then no telling what runs."""
    if _source() != _IMPORTED or _is_patched():
        return None
    return fingerprint([_IMPORTED, library_versions(), platform.python_version(), platform.machine()])


def _is_patched() -> bool:
    homes = (
        str(PACKAGE),
        "<frozen",
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    )
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("cogfit.")]
    return any(
        isinstance(member, FunctionType)
        and not member.__code__.co_filename.startswith(homes)
        and "-packages" not in member.__code__.co_filename
        for module in modules
        for member in list(vars(module).values())
    )
