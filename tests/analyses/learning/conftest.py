"""The benchmarks' simulated people, who share no code with the fit."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def worlds():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/learning_worlds.py")))
