"""Rewrite what the manual derives from the code: python docs/refresh.py [reference | NOTEBOOK ...]

The API reference follows the docstrings, and the cookbook's notebooks are run to renew their outputs.
"""

import inspect
import re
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


def public(wanted):
    return {name: getattr(cogfit, name) for name in sorted(cogfit.__all__) if wanted(getattr(cogfit, name))}


def parts(function):
    """A numpydoc docstring's parts by their headings. The opening is under ""."""
    pieces = ["", *re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(function), flags=re.M)]
    return {heading: text.strip("\n") for heading, text in zip(pieces[::2], pieces[1::2], strict=True)}


def arguments(function):
    """The names and meaning of each entry under Parameters."""
    entries = re.findall(r"^(\S[^:\n]*).*((?:\n+ .*)*)", parts(function).get("Parameters", ""), re.M)
    return [(re.findall(r"\w+", names), " ".join(meaning.split())) for names, meaning in entries]


def listed(name, function, first):
    """Its arguments. Those that were explained before, in the function that `first` names, refer to it."""
    lines, earlier = [], {}
    for names, meaning in arguments(function):
        quoted = ", ".join(f"`{each}`" for each in names)
        if (home := first.setdefault((quoted, meaning), name)) == name:
            lines.append(f"- {quoted}: {meaning}")
        else:
            earlier.setdefault(home, []).append(quoted)
    return lines + [
        f"- {', '.join(each)}: As in [`{home}`](#{home.lower()})." for home, each in earlier.items()
    ]


def reference():
    """Each public function with all of its arguments, and each class in a sentence."""
    lines = [
        "# API reference",
        "",
        "Made from the docstrings. `help(cogfit.run)` adds the types and an example, and",
        "[the Python API](python-api.md) shows how the functions fit together.",
    ]
    first = {}
    for name, function in public(inspect.isfunction).items():
        lines += [
            "",
            f"## {name}",
            "",
            f"`{call(name, function)}`",
            "",
            parts(function)[""].split("\n\n")[0],
            "",
        ]
        lines += listed(name, function, first)
    for name, member in public(inspect.isclass).items():
        lines += ["", f"## {name}", "", inspect.getdoc(member).split("\n\n")[0], ""]
        lines += listed(name, member, first)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).rstrip() + "\n"


def executed(path):
    """The notebook after a run in a fresh kernel. Any error in a cell is raised."""
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": str(path.parent)}}
    notebook = NotebookClient(notebook, record_timing=False, resources=resources).execute()
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):  # drop emptied progress lines
        cell.outputs = [each for each in cell.outputs if each.get("data") != {"text/plain": ""}]
    return notebook


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), encoding="utf-8")
    for path in map(Path, [] if sys.argv[1:] == ["reference"] else sys.argv[1:] or NOTEBOOKS):
        nbformat.write(executed(path), path)
