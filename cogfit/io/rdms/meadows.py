"""Arrangements exported from Meadows, as MAT or JSON files. They may have been renamed."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cogfit import limits
from cogfit.data import Kind, Measure, RDMs
from cogfit.data.labels import distinct_labels, label_key
from cogfit.errors import InputError
from cogfit.io.containers import read_variables
from cogfit.io.rdms.stack import Stack, joined

_MEDIA = re.compile(r"\.(png|jpe?g|gif|bmp|tiff?|svg|webp|mp[34]|webm|wav|ogg|mov|txt)$", re.IGNORECASE)
_PARTICIPANT = re.compile(r"Meadows_.+_v_v\d+_([a-z]+-[a-z]+)(?:_\d+)?_(?:1D|tree)")

Arrangement = tuple[str, str, Sequence[str], Any]
"""The person, the task, the stimuli in that person's order, and the distances of their pairs."""


def is_meadows(path: Path) -> bool:
    from scipy.io import whosmat

    if path.suffix.lower() == ".json":
        limits.TABLE_BYTES.check(path.stat().st_size, path)
        return path.name.startswith("Meadows") or bool(
            re.search(rb'"(tasks|rdm|task_type)"\s*:', path.read_bytes())
        )
    try:
        return path.suffix.lower() == ".mat" and any(entry[0].startswith("rdmutv") for entry in whosmat(path))
    except Exception:  # SciPy raises many kinds on a damaged file, which the general MAT reader then reports
        return False


def read_meadows(path: Path, *, measure: Measure, kind: Kind = "behavioral", name: str = "meadows") -> RDMs:
    """Everybody's RDM, each read in their own order of stimuli. The tasks of a JSON file are sessions.

    A file that does not name its person takes the nickname in Meadows's file name, or else the file's stem.
    """
    match = _PARTICIPANT.match(path.stem)
    person = match[1] if match else path.stem
    parts = []
    reader = _from_json if path.suffix.lower() == ".json" else _from_mat
    for subject, session, stimuli, distances in reader(path, person):
        whose = f"{subject} in {path}"
        items = distinct_labels(_without_extensions(stimuli), f"stimuli of {whose}")
        try:
            values = np.array(distances, dtype=float).ravel()
        except (TypeError, ValueError):
            raise InputError(
                f"The distances of {whose} are not all numbers. Download the file again."
            ) from None
        rdm = RDMs(items, values, measure, name=whose, subjects=(subject,), sessions=(session,))
        parts.append(Stack.of(rdm, whose))
    if not parts:
        raise InputError(f"{path} holds no arrangement from Meadows. Export a multi-arrangement task.")
    return joined(parts, measure, kind, name)


def _without_extensions(stimuli: Sequence[str]) -> Sequence[str]:
    short = [_MEDIA.sub("", stimulus.strip()) for stimulus in stimuli]
    return short if len(set(map(label_key, short))) == len(short) else stimuli


def _from_mat(path: Path, person: str) -> Iterator[Arrangement]:
    variables = read_variables(path)
    for key, distances in variables.items():
        if key.startswith("rdmutv"):
            suffix = key.removeprefix("rdmutv")
            stimuli = variables.get(f"stimuli{suffix}")
            if stimuli is None or not all(isinstance(stimulus, str) for stimulus in stimuli):
                raise InputError(
                    f"{path} has {key} but no names in stimuli{suffix}. Download the file again."
                )
            yield suffix.strip("_").replace("_", "-") or person, "", list(map(str, stimuli)), distances


def _from_json(path: Path, person: str) -> Iterator[Arrangement]:
    """One person's session, one of their tasks, or either of those for each of several people."""
    try:
        content = json.loads(path.read_bytes())
        for who, own in ({person: content} if {"tasks", "rdm", "task"} & content.keys() else content).items():
            for number, task in enumerate(own.get("tasks", [own]), start=1):
                if task.get("task", {}).get("task_type", "multiarrange") == "multiarrange" and task.get(
                    "rdm"
                ):
                    names = [str(stimulus["name"]) for stimulus in task["stimuli"]]
                    yield who, str(number) if "tasks" in own else "", names, task["rdm"]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is not one person's JSON export from Meadows ({type(error).__name__}: {error}). "
            "Export each person's whole session, or the task as a MAT file."
        ) from None
