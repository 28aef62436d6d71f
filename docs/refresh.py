"""Rewrite what the manual derives from the code: python docs/refresh.py [NOTEBOOK ...]

The API reference follows the docstrings, and the cookbook's notebooks are run to renew their outputs.
"""

import inspect
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

import cogfit

DOCS = Path(__file__).parent
NOTEBOOKS = sorted(DOCS.glob("cookbook/*.ipynb"))
INTERNAL = {"workers"}


def call(name, function):
    """Its signature without annotations, on one line."""
    signature = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name not in INTERNAL
    ]
    return name + str(inspect.Signature(parameters)).replace("PosixPath", "Path").replace(
        "WindowsPath", "Path"
    )


def reference():
    """Each public name with the first paragraph of its docstring."""
    lines = [
        "# API reference",
        "",
        "Made from the docstrings; `help(cogfit.run)` gives the whole of one.",
        "[The Python API](python-api.md) has examples.",
    ]
    names = [name for name in cogfit.__all__ if callable(getattr(cogfit, name))]
    for title, wanted in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        lines += ["", f"## {title}"]
        for name in sorted(name for name in names if wanted(getattr(cogfit, name))):
            member = getattr(cogfit, name)
            heading = call(name, member) if inspect.isfunction(member) else name
            lines += ["", f"`{heading}`\\", inspect.getdoc(member).split("\n\n")[0]]
    return "\n".join(lines) + "\n"


def executed(path):
    """The notebook after a run in a fresh kernel. Any error in a cell is raised."""
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": str(path.parent)}}
    return NotebookClient(notebook, record_timing=False, resources=resources).execute()


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), encoding="utf-8")
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(executed(path), path)
