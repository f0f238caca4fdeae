import re
import shlex

import nbformat
import pytest
from browsing import ROOT
from nbclient import NotebookClient

import kattn_core as kattn
from kattn_core.cli.main import parse

DOCS = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "models/starter/README.md"])
LIBRARY = (ROOT / "docs/library.md").read_text(encoding="utf-8")


def test_the_example_notebook_runs_and_draws(starter, home):
    notebook = NotebookClient(nbformat.read(ROOT / "docs/example.ipynb", 4), timeout=300).execute()
    shown = [
        str([output.get("data") for output in cell.outputs]) for cell in notebook.cells if cell.cell_type == "code"
    ]
    wanted = ["<mark", "<iframe srcdoc", "plotly", "Cohesion is strongest", "<table", "plotly"]
    assert [part in output for part, output in zip(wanted, shown, strict=True)] == [True] * 6


def test_the_librarys_examples_run(tagger, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(kattn, "load_model", lambda: tagger)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", LIBRARY, re.DOTALL)), names)
    assert names["with_entry"].heatmap("entry").count > 50
    assert len(names["analysis"].to_frame()) == 12 * len(names["analysis"].to_json()["instances"]) > 0


def test_every_public_name_is_documented():
    assert [
        name for name in kattn.__all__ if not (re.search(rf"\b{name}\b", LIBRARY) and getattr(kattn, name).__doc__)
    ] == []


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_commands_parse_and_links_lead_somewhere(path):
    text = path.read_text(encoding="utf-8")
    for line in re.findall(r"(?m)^kattn (\w+ --.*)$", text):
        assert parse(shlex.split(line, comments=True)).command == line.split()[0]
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (path.parent / link).exists()] == []
