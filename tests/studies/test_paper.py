"""`kattn paper`, from the Colab notebook down. Its case studies are KLUE's, so most of these need KLUE's files."""

import json
import os
import shutil
import sysconfig
import venv
import zipfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import psutil
import pytest
import tiny
import transformers as hf
from browsing import ROOT
from mock_hub import MockHub
from nbclient import NotebookClient
from streamlit.testing.v1 import AppTest

import kattn_core as kattn
from kattn_core.dashboard import widgets, work
from kattn_core.jobs import queue, worker
from kattn_core.jobs.uploads import keep_upload
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions
from kattn_core.store import holdings

PRINTED = {
    "새정치연합": [1, 4],
    "연령…제안": [9, 23],
    "18세": [12, 13],
    "새누리당": [29, 31],
    "난색을 표했다": [33, 36],
    "뉴욕타임스": [1, 3],
}
COLAB = """
import shutil

def upload():
    return {"kattn (1).zip": b""}

def download(path):
    shutil.copy(path, "downloads")
"""
SHIPPED = ["kattn_core/**/*", "pages/*", "models/starter/*", ".streamlit/*", "app.py", "pyproject.toml", "README.md"]


@pytest.fixture(scope="module")
def klue(shared):
    """The first sentences of the train split, which hold the case studies, and some of the dev split."""
    return [kattn.read_corpus(shared / "klue" / name, limit=48) for name in ("ner-train.tsv.gz", "ner-dev.tsv")]


@pytest.fixture(scope="module")
def colab(made_once, shared, klue):
    """Colab's working folder, after the notebook has run there with nothing but kattn's dependencies installed."""

    def run_notebook(folder):
        (folder / "downloads").mkdir(parents=True)
        with zipfile.ZipFile(folder / "kattn (1).zip", "w") as upload:
            for path in (path for pattern in SHIPPED for path in ROOT.glob(pattern) if path.suffix != ".pyc"):
                upload.write(path, path.relative_to(ROOT))
        base = folder / "hub/models/klue/roberta-base"
        shutil.copytree(shared / "klue/tokenizer", base, copy_function=shutil.copyfile)
        base.chmod(0o755)
        config = hf.AutoConfig.from_pretrained(base, hidden_size=24, intermediate_size=32, initializer_range=0.3)
        hf.set_seed(0)
        hf.RobertaForMaskedLM(config).save_pretrained(base)
        tiny.as_on_the_hub(folder / "hub/datasets/klue/klue", *klue)
        with MockHub(folder / "hub") as hub, pytest.MonkeyPatch.context() as patch:
            for name, value in (hub.environment(folder / "cache") | _environment(folder / "python")).items():
                patch.setenv(name, value)
            notebook = nbformat.read(ROOT / "docs/colab.ipynb", 4)
            NotebookClient(notebook, kernel_name="colab", resources={"metadata": {"path": folder}}).execute()

    return made_once("colab", run_notebook)


def _environment(folder):
    """A new one that sees these tests' packages, and has a stand-in for Colab's own."""
    venv.create(folder)
    [packages] = folder.glob("lib/*/site-packages")
    kernel = {"argv": [str(folder / "bin/python"), "-m", "ipykernel", "-f", "{connection_file}"], "display_name": ""}
    files = {
        packages / "lent.pth": sysconfig.get_path("purelib"),
        packages / "google/colab/files.py": COLAB,
        folder / "kernels/colab/kernel.json": json.dumps(kernel),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return {"JUPYTER_PATH": str(folder), "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}


@pytest.fixture
def at_home(colab, home, klue, tmp_path):
    """The downloaded model, unzipped as the notebook says, and the two splits as files."""
    shutil.unpack_archive(colab / "downloads/model.zip", home)
    for name, corpus in zip(("train.jsonl", "dev.jsonl"), klue, strict=True):
        rows = (json.dumps({"text": row.text, "entities": row.entities()}) for row in corpus)
        (tmp_path / name).write_text("\n".join(rows), encoding="utf-8")
    return "klue-roberta-ner"


def test_the_notebook_installs_only_kattn_and_gives_the_report_with_the_papers_positions(colab, tmp_path):
    assert [path.name.split("-")[0] for path in colab.glob("python/lib/*/site-packages/*.dist-info")] == ["kattn"]
    shutil.unpack_archive(colab / "downloads/paper.zip", tmp_path)
    wanted = {f"figure-{number}.{kind}" for number in range(2, 11) for kind in ("pdf", "svg", "png", "txt")}
    assert wanted | {"table-1.tex", "tagging.csv", "claims.csv"} <= {path.name for path in tmp_path.iterdir()}
    positions = pd.read_csv(tmp_path / "positions.csv", index_col="Span")["This model"]
    assert [positions[words] for words in PRINTED] == [f"{first}–{last}" for first, last in PRINTED.values()]
    recipe = pd.read_csv(tmp_path / "table-1.csv")  # so little data gets more epochs
    assert list(recipe["Setting"][recipe["The paper"] != recipe["This model"]].str[:6]) == ["Epochs", "Label "]
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "raw side tests the paper" in report and report.count("The model was trained on this sentence.") == 6
    assert "<script src" not in report and report.count("names no layer or head") >= 6


def test_every_number_is_its_own_commands_and_a_second_run_reuses_the_scan(at_home, klue, run, home):
    def answer(line):
        code, printed, said = run(f"{line} --model {at_home} --data dev.jsonl --json")
        assert code == 0, said
        return json.loads(printed)

    scan = answer("scan")
    saved = {path: path.stat().st_mtime_ns for path in home.glob("scans/*/chunk-*")}
    paper = answer("paper --out paper --train-data train.jsonl")
    assert saved and saved == {path: path.stat().st_mtime_ns for path in home.glob("scans/*/chunk-*")}
    assert paper["patterns"] == scan["patterns"] and paper["claims"] == answer("claims")["claims"]
    assert (tested := answer("eval")).items() <= paper["evaluation"].items()
    assert paper["entity_f1"] == tested["entity_f1"]
    assert paper["tests_paper"] and PRINTED.items() <= paper["positions"].items()
    assert "trained on this sentence" in Path("paper/figure-2.txt").read_text(encoding="utf-8")
    assert [figure["number"] for figure in paper["figures"] if Path(figure["path"]).exists()] == list(range(2, 11))
    tagging = pd.read_csv("paper/tagging.csv", index_col="Figure")
    assert tagging["This model"]["Character F1, macro"] == pytest.approx(tested["char_f1"], abs=1e-6)

    # The case studies against transformers' own attention, at the positions that the paper prints.
    folder = home / "models" / at_home
    tokenizer, network = hf.AutoTokenizer.from_pretrained(folder), tiny.eager(folder)

    def attention(number):
        [text] = (row.text for row in klue[0] if f"train_{number:05}" in row.id)
        layers = network(**tokenizer(text, return_tensors="pt"), output_attentions=True).attentions
        weights = np.concatenate(layers)
        weights[..., [0, -1]] = 0
        return weights / weights.sum(axis=-1, keepdims=True)

    def link(weights, queries, keys):
        return weights[:, :, queries][..., keys].sum(axis=-1).mean(axis=-1)

    first, second, proposal, reaction = attention(21), attention(43), range(9, 24), range(33, 37)
    stretches = {words: range(start, end + 1) for words, (start, end) in paper["positions"].items()}
    between_parties = (link(first, [1], [29]) + link(first, [29], [1])) / 2
    expected = {
        2: [link(first, [2, 3, 4], [1, 4]), link(first, [30, 31], [29, 31])],
        3: [link(second, [2, 3], [1, 3])],
        4: [link(first, [5], [4]), link(first, [32], [31])],
        5: [link(second, [4], [3])],
        6: [between_parties, link(first, proposal, reaction), link(first, reaction, proposal)],
        7: [link(second, stretches["소개했습니다"], stretches["어릴…는"])],
    }
    for figure in paper["figures"][:6]:
        scores, head = np.array(expected[figure["number"]]), (figure["layer"], figure["head"])
        assert scores.mean(axis=0)[head] == pytest.approx(scores.mean(axis=0).max(), abs=1e-5)
        table = pd.read_csv(f"paper/figure-{figure['number']}.csv")
        assert list(table["Score"]) == pytest.approx([grid[head] for grid in scores], abs=1e-4)


def test_the_corpus_page_remakes_it_as_a_job_with_the_model_from_colab(at_home, tmp_path, monkeypatch):
    sources = {}
    for key, name in (("paper_data", "dev.jsonl"), ("paper_train_data", "train.jsonl")):
        sources[key] = keep_upload([(name, (tmp_path / name).read_bytes())], kattn.ReadOptions())
        holdings.give([sources[key]], holdings.OWNER)
    downloads = {}
    monkeypatch.setattr(widgets, "file", lambda label, name, content, *_, **__: downloads.update({name: content}))

    def work_now():
        for job in queue.active():
            worker.run(queue.claim(job.lane), psutil.Process(), ModelOptions(device="cpu"))

    monkeypatch.setattr(work, "ensure_workers", work_now)
    app = AppTest.from_file(str(ROOT / "pages/corpus.py"), default_timeout=300)
    app.query_params.update(model=at_home, section="paper", n="8", **sources)
    assert at_home in registry.names() and not app.run().error
    assert "paper" not in [job.kind for job in queue.everything()]
    [button] = (button for button in app.button if button.label == "Remake the paper")
    assert [error.value for error in button.click().run().error] == [] and not app.exception
    (tmp_path / "paper.zip").write_bytes(downloads["paper.zip"]())
    assert {"report.html", "figure-2.pdf", "figure-10.png"} <= set(zipfile.ZipFile(tmp_path / "paper.zip").namelist())
    [job] = (job for job in queue.everything() if job.kind == "paper")
    assert set(job.request.things) == set(sources.values())  # so it is deleted with either


def test_another_tagger_is_said_not_to_test_the_paper_and_edited_files_are_kept(tagger, klue, home, tmp_path):
    paper = kattn.paper(tagger, tmp_path / "paper", klue[1], train_data=klue[0])
    report = Path(paper["path"]).read_text(encoding="utf-8")
    assert not paper["tests_paper"] and "doesn&#x27;t test the paper" in report
    assert not paper["figures"][0]["trained_on"] and "The model was trained on this" not in report
    (tmp_path / "paper/table-1.tex").write_text("mine", encoding="utf-8")
    with pytest.raises(kattn.InputError, match="table-1.tex exists, and is not as kattn wrote it"):
        kattn.paper(tagger, tmp_path / "paper", klue[1], train_data=klue[0])
    assert (tmp_path / "paper/table-1.tex").read_text(encoding="utf-8") == "mine"


def test_with_no_klue_roberta_it_offers_training_with_its_cost_or_the_starter(run, home):
    code, _, said = run("paper --out paper --device cpu")
    assert code == 2 and all(part in said for part in ("on this CPU", "`kattn train`", "--model starter"))
    code, _, said = run("paper --out paper --model MODEL --data sample --train-data sample")
    assert code == 2 and "train_00021" in said and not Path("paper").exists()
