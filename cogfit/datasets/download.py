"""Where each public file comes from, and getting a checked copy of it onto this computer."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from cogfit.errors import InputError

HOST = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class PublicFile:
    """`name` is the file's path in the cache or in `COGFIT_DATA`; `origin` is repository/commit/path."""

    name: str
    origin: str
    sha256: str
    credit: str
    licence: str

    @property
    def address(self) -> str:
        return f"{HOST}/{quote(self.origin)}"


@cache
def registry() -> tuple[PublicFile, ...]:
    sources = json.loads((files("cogfit.datasets") / "registry.json").read_text(encoding="utf-8"))
    return tuple(
        PublicFile(name, f"{of['repo']}/{of['commit']}/{path}", sha256, of["credit"], of["licence"])
        for of in sources
        for name, (path, sha256) in of["files"].items()
    )


def registered(*patterns: str) -> tuple[PublicFile, ...]:
    """The files whose names match: patterns in the order given, matches in the order of their names."""
    by_name = sorted(registry(), key=lambda file: file.name)
    return tuple(file for pattern in patterns for file in by_name if fnmatchcase(file.name, pattern))


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("COGFIT_CACHE") or pooch.os_cache("cogfit")).expanduser()


def fetch(wanted: Sequence[PublicFile]) -> Path:
    """A folder that holds all these files, checked: `COGFIT_DATA` if it does, or else the cache.

    `COGFIT_DATA` is only ever read. What it has is copied, and only the rest is downloaded.
    """
    local = _local_folder()
    held = {file: local / file.name for file in wanted if local and (local / file.name).is_file()}
    for file, path in held.items():
        if checksum(path) != file.sha256:
            raise InputError(
                f"{path} differs from the published file: its checksum is wrong. Replace it with "
                f"{file.address}, or move it out of COGFIT_DATA to have it downloaded."
            )
    if local and held.keys() == set(wanted):
        return local
    folder = cache_folder()
    for file in wanted:
        _retrieve(file, folder / file.name, held.get(file))
    return folder


def _local_folder() -> Path | None:
    if not (setting := os.environ.get("COGFIT_DATA")):
        return None
    if not (folder := Path(setting).expanduser()).is_dir():
        raise InputError(f"COGFIT_DATA is {setting}, which is not a folder. Correct it or unset it.")
    return folder


def _retrieve(file: PublicFile, target: Path, local_copy: Path | None) -> None:
    """Pooch writes to a temporary file, and renames it only if the checksum is right."""
    if os.path.isfile(target) and checksum(target) == file.sha256:  # noqa: PTH113 (never raises)
        return
    import pooch
    from requests import RequestException

    def transfer(address: str, temporary: str, _: object) -> None:
        if local_copy:
            shutil.copyfile(local_copy, temporary)
        else:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(address, temporary, None)

    by_hand = f"save {file.address} as {file.name} in a folder and set COGFIT_DATA to that folder"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        pooch.retrieve(file.address, file.sha256, target.name, target.parent, downloader=transfer)
    except RequestException as error:
        raise InputError(
            f"Could not download {file.name}: {_reason(error)}. Try again, or {by_hand}."
        ) from None
    except OSError as error:
        raise InputError(
            f"Could not save {target}: {error.strerror or error}. "
            "Set COGFIT_CACHE to a folder that you can write to."
        ) from None
    except ValueError:
        raise InputError(
            f"The download of {file.name} has the wrong checksum, so it was discarded. "
            f"A proxy or a login page may be in the way. Try again, or {by_hand}."
        ) from None


def _reason(error: Exception) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "the transfer was cut short"
    if isinstance(error, exceptions.SSLError):
        return "the server's certificate could not be checked"
    return "there is no connection to the server"
