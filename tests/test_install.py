"""The README's examples run from an installed copy, outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_manual import blocks

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the files that a clone would build from."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "cogfit", folder / "cogfit", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *arguments)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
@pytest.mark.slow
def test_the_readmes_example_runs_from_an_installed_copy(route, source, tmp_path, public_data):
    what = f"git+{source.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
        (what,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        what,
    )
    (example,) = blocks(ROOT / "README.md", "python")
    checked = example + "\nprint(cogfit.__file__)"
    printed = run(sys.executable, "-c", checked, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert str(site) in printed and (tmp_path / "typicality.pdf").read_bytes().startswith(b"%PDF")
