"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from typer.testing import CliRunner

import cogfit
from cogfit.cli import app
from docs import refresh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture
def example_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, example_folder):
    """The README's example runs in test_install.py."""
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert all(not value.failures for value in namespace.values() if isinstance(value, cogfit.Results))


@pytest.mark.parametrize("path", refresh.NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_recipe_runs_and_draws(path, request, monkeypatch):
    if "datasets." in path.read_text(encoding="utf-8"):
        request.getfixturevalue("public_data")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for notebook in (refresh.executed(path), nbformat.read(path, as_version=4)):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert any("image/png" in output.get("data", {}) for output in outputs)
        assert [output.text for output in outputs if output.get("name") == "stderr"] == []


def test_the_reference_follows_the_docstrings():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == refresh.reference(), (
        "run docs/refresh.py"
    )


@pytest.mark.slow
def test_the_tutorial_leads_from_files_to_a_report(example_folder):
    page = ROOT / "docs/getting-started.md"
    (answers,) = blocks(page, "toml")
    study = example_folder / "my-study.toml"
    for command in blocks(page, "sh"):
        outcome = CliRunner().invoke(app, shlex.split(command)[1:])
        assert outcome.exit_code == 0, outcome.output
        draft = study.read_text(encoding="utf-8")
        for answer in answers.splitlines():
            draft = draft.replace(f'{answer.split()[0]} = "?"', answer)
        study.write_text(draft, encoding="utf-8")
    analyses = set(cogfit.load_results("my-study").scores["analysis"])
    assert {"typicality", "induction", "similarity"} <= analyses


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs/python-api.md").read_text(encoding="utf-8")
    for name in set(cogfit.__all__) - {"__version__"}:
        assert getattr(cogfit, name) is not None
        assert re.search(rf"[`.]{name}\b", text), name


@pytest.mark.parametrize("package", ["datasets", "rsa", "theory"])
def test_the_manual_mentions_every_name_of_the_public_packages(package):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in getattr(cogfit, package).__all__ if not re.search(rf"[`.]{name}\b", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
