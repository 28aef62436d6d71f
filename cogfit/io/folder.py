"""Writing a set of files into a folder: all or none, and never over a file that is not cogfit's.

A ledger in the folder lists what cogfit wrote there, with checksums. Only those files are ever replaced or
removed, and one that was edited since is kept under another name.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from cogfit.errors import InputError, warn

LEDGER = "cogfit-files.json"


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which these files could not be written."""
    ledger = _read_ledger(folder)
    for name in names:
        path = folder / name
        parent = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not parent.is_dir():
            raise InputError(f"{parent} is a file, where a folder is needed. Choose another output folder.")
        if not os.access(parent, os.W_OK):
            raise InputError(f"{parent} cannot be written to. Choose another output folder.")
        if os.path.lexists(path) and (name not in ledger or not path.is_file()):
            raise InputError(
                f"{path} exists, and cogfit has no record of writing it. "
                "Move it away, or choose another output folder."
            )


def read_folder(folder: Path) -> dict[str, bytes]:
    """The files that cogfit wrote in `folder`, as they are now."""
    return {name: (folder / name).read_bytes() for name in _read_ledger(folder) if (folder / name).is_file()}


def write_folder(folder: Path, files: Mapping[str, bytes], keep: Iterable[str] = ()) -> None:
    """Make `files` cogfit's files in `folder`. Of its earlier files, only those in `keep` stay."""
    ledger = _read_ledger(folder)
    changed = {name: content for name, content in files.items() if _held(folder / name) != _digest(content)}
    check_folder(folder, changed)
    kept = {name: ledger[name] for name in keep if name in ledger}
    stale = [name for name in ledger if name not in files and name not in kept]
    edited = {
        name
        for name in (*changed, *stale)
        if name in ledger and _held(folder / name) not in (None, ledger[name])
    }
    copies = {name: _spare_name(folder, name) for name in edited if name in changed}
    changed = {copy: (folder / name).read_bytes() for name, copy in copies.items()} | changed
    entries = kept | {name: _digest(content) for name, content in files.items()}
    changed[LEDGER] = json.dumps(entries, indent=1, sort_keys=True).encode()
    try:
        _replace_all(folder, changed)
    except OSError as error:
        raise InputError(
            f"Could not write to {folder} ({error}). Its files are as they were. Free some space, close any "
            "program that has them open, or choose another output folder."
        ) from None
    for name in stale:
        if name not in edited and (folder / name).is_file():
            (folder / name).unlink()
    for name, copy in copies.items():
        warn(f"{folder / name} was edited after cogfit wrote it. The edited file is kept as {copy}.")


def _replace_all(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write everything aside first, then swap it in, and swap back if anything interrupts."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cogfit-", dir=folder) as staging:
        swaps = [
            (folder / name, Path(staging, f"{place}.new"), Path(staging, f"{place}.old"))
            for place, name in enumerate(files)
        ]
        for (target, new, old), content in zip(swaps, files.values(), strict=True):
            new.write_bytes(content)
            if target.exists():
                shutil.copy2(target, old)
        try:
            for target, new, _ in swaps:
                target.parent.mkdir(parents=True, exist_ok=True)
                new.replace(target)
        except BaseException:
            for target, new, old in swaps:
                if new.exists():
                    break
                if old.exists():
                    old.replace(target)
                else:
                    target.unlink()
            raise


def _read_ledger(folder: Path) -> dict[str, str]:
    path = folder / LEDGER
    if not path.is_file():
        return {}
    try:
        entries = dict(json.loads(path.read_bytes()))
        inside = all((folder / name).resolve().is_relative_to(folder.resolve()) for name in entries)
    except (ValueError, TypeError):
        inside = False
    if not inside:
        raise InputError(
            f"{path} is damaged, or lists files outside its folder. Choose another output folder."
        )
    return entries


def _spare_name(folder: Path, name: str) -> str:
    path = PurePosixPath(name)
    number = 1
    while os.path.lexists(folder / (spare := path.with_name(f"edited-{number}-{path.name}"))):
        number += 1
    return str(spare)


def _held(path: Path) -> str | None:
    return _digest(path.read_bytes()) if path.is_file() else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
