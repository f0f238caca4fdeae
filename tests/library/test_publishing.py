"""What a reader of a paper needs to get a figure again."""

import json
import re
import shutil
from importlib.metadata import version

import kiwipiepy
import pandas as pd
import pytest
import transformers
import yaml
from browsing import ROOT
from PIL import Image

import kattn_core as kattn
from kattn_core import InputError, Slice
from kattn_core.base.result import all_versions, from_stored, to_stored
from kattn_core.figures.style import meta_of
from kattn_core.figures.tables import frame
from kattn_core.scans.presenter import top_heads_table
from kattn_core.training.result import recorded_figures

VERSIONS = {
    "kattn": kattn.__version__,
    "torch": version("torch"),
    "transformers": transformers.__version__,
    "Kiwi": kiwipiepy.__version__,
}
STUDIES = {
    "scan": kattn.scan,
    "claims": lambda model, corpus: kattn.claims(kattn.scan(model, corpus)),
    "evaluate": kattn.evaluate,
    "compare": lambda model, corpus: kattn.compare(model, model, corpus),
    "ablate": lambda model, corpus: kattn.ablate(model, corpus, parts=["estimate"]),
    "atlas": kattn.atlas,
    "edit": lambda model, corpus: kattn.edit(model, corpus, edits=["no_particle"], no_patching=True),
}


@pytest.fixture(scope="module")
def corpus(sample):
    return sample.select(3)


@pytest.fixture(scope="module")
def scan(bert, corpus):
    return kattn.scan(bert, corpus)


@pytest.mark.parametrize("name", STUDIES)
def test_a_result_and_its_exports_record_versions_revision_and_data(name, bert, corpus):
    answer, revision = STUDIES[name](bert, corpus), bert.checkpoint.revision()
    wanted = {"versions": VERSIONS, "revisions": {bert.info.name: revision}}
    wanted["data_hashes"] = {"sample": corpus.fingerprint}
    assert answer["provenance"].items() >= wanted.items()
    assert from_stored(to_stored(answer.result), type(answer.result)).provenance == answer.result.provenance
    for text in (answer.to_frame().to_csv(), answer.to_latex(), answer.methods()):
        assert [part for part in (*VERSIONS.values(), revision, corpus.fingerprint) if part not in text] == []
    assert "spans = gold" not in answer.methods()  # the sample's are model-labelled
    for figure in answer.figures().values():
        assert all(part in meta_of(figure)["caption"] for part in (VERSIONS["torch"], revision[:10]))


def test_a_trained_model_keeps_the_provenance_of_its_figures(tagger, base_folder, sample):
    provenance = recorded_figures(tagger.checkpoint).provenance
    assert provenance.versions == VERSIONS and set(provenance.data_hashes.values()) == {sample.fingerprint}
    assert list(provenance.revisions.values()) == [tagger.info.revision, kattn.load_model(base_folder).info.revision]


def test_a_saved_scan_gives_the_versions_that_scored_it(scan, tmp_path):
    folder = shutil.copytree(scan.folder, tmp_path / "older")
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    manifest["versions"]["torch"] = "1.0"
    (folder / "manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    assert "torch 1.0," in kattn.report(kattn.open_scan(folder))
    assert all_versions([manifest["versions"], VERSIONS])["torch"] == f"1.0/{VERSIONS['torch']}"


def test_a_scan_that_recorded_no_versions_is_given_none():
    stored = kattn.open_scan(ROOT / "tests/stored/version-2/scans/7c28a3820aa03996")
    assert stored["provenance"]["versions"] == {} and "torch_version" not in stored.to_frame()
    assert "before kattn recorded the versions" in stored.methods()


def test_the_command_gives_the_methods_and_its_files_the_versions(scan, run, tmp_path):
    printed = run("scan --methods --csv c.csv --instances i.csv --saved", scan.folder)[1]
    assert scan.methods() in printed and "Shin and Jang (2025)" in printed and "no figure on it counts" in printed
    assert json.loads(run("scan --methods --json --saved", scan.folder)[1])["methods"] == scan.methods()
    assert {pd.read_csv(tmp_path / name)["torch_version"][0] for name in ("c.csv", "i.csv")} == {VERSIONS["torch"]}


def test_a_table_from_a_held_out_half_says_so(scan, bert, corpus):
    table, sets = top_heads_table(scan.result.patterns), kattn.ablate(bert, corpus, parts=["sets"], top=1)
    captions = (re.search(r"\\caption.*", answer.to_latex())[0] for answer in (scan, sets))
    for text in (*captions, kattn.report(scan), frame(table.exported_rows())["about"][0]):
        assert "from the other, held-out half" in text
    assert "held-out" not in kattn.claims(scan).to_latex()


def test_a_figure_is_saved_at_the_size_asked_for(scan, tmp_path):
    figure = scan.figures()["alignment"]
    for kind in ("png", "pdf", "svg"):
        kattn.save_figure(figure, tmp_path / f"figure.{kind}", size=(3.25, 4))
    assert Image.open(tmp_path / "figure.png").size == (975, 1200)
    assert b"/MediaBox [ 0 0 234 288 ]" in (tmp_path / "figure.pdf").read_bytes()
    assert f"torch {VERSIONS['torch']}" in (tmp_path / "figure.svg").read_text(encoding="utf-8")


REFUSALS = {
    "'subjet'. Choose from: particle, subject": lambda **_: Slice(follows="subjet"),
    "'4-2' is not a range": lambda **_: Slice(length=(4, 2)),
    "can't be 'no'. Choose from: True, False": lambda **_: Slice(correct="no"),
    "'PER'. Choose from: DT, LC, PS": lambda scan, **_: scan.heatmap("alignment", Slice(type="PER")),
    "'kind'. Choose from: type, follows": lambda scan, **_: kattn.claims(scan, where={"kind": "PS"}),
    "'words'. Choose from: position, word": lambda scan, **_: scan.heatmap("cohesion").mean("score", "words"),
    "no setting 'min_dist'.*min_distance": lambda model, corpus, **_: kattn.scan(model, corpus, min_dist=3),
    "min-distance can't be 2.5": lambda model, corpus, **_: kattn.scan(model, corpus, min_distance=2.5),
    "placebo can't be 'no'.*True or False": lambda model, corpus, **_: kattn.scan(model, corpus, placebo="no"),
    r"ablate can't be \[8.3\]": lambda model, corpus, **_: kattn.evaluate(model, corpus, ablate=[8.3]),
    "corpus can't be 'sample'.*read_corpus": lambda model, **_: kattn.scan(model, "sample"),
    "model can't be 'starter'.*load_model": lambda **_: kattn.attend("starter", "부산"),
    "scans can't be 'a'.*kattn.scan": lambda **_: kattn.replicate(["a", "b"]),
    "Layer can't be '9'": lambda model, **_: kattn.head_view(kattn.attend(model, "부산"), layer=9),
    "width and a height in inches": lambda scan, **_: kattn.save_figure(
        scan.figures()["cohesion"], "a.png", (800, 600)
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_wrong_argument_is_refused_with_its_value_and_the_remedy(message, bert, corpus, scan):
    with pytest.raises(InputError, match=message):
        REFUSALS[message](model=bert, corpus=corpus, scan=scan)


def test_a_setting_may_be_given_as_its_flag_takes_it(scan):
    assert (
        kattn.claims(scan, where="length=2-4") == kattn.claims(scan, where=Slice(length=(2, 4))) != kattn.claims(scan)
    )


def test_the_citation_credits_the_paper_as_the_readme_does():
    [paper] = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["references"]
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert paper["title"] in readme
    assert all(f"{author['given-names']} {author['family-names']}" in readme for author in paper["authors"])


def test_the_methods_name_a_subsample_and_a_report_its_slice(bert, sample):
    drawn = kattn.read_corpus("sample", sample=3, seed=7)
    scan = kattn.scan(bert, drawn)
    said = f"Of sample we took a random 3 of {len(sample)} sentences (seed 7). kattn's hash of the sentences used"
    assert said in scan.methods() and said in kattn.open_scan(scan.folder).methods()
    assert "we took" not in kattn.scan(bert, kattn.Corpus("few", drawn.sentences).select(3)).methods()
    assert drawn.select(2).selection.startswith("the first 2 of 3 sentences, which were a random 3 of")
    assert "<h1>Attention patterns · Span length, in tokens: 2–4</h1>" in kattn.report(scan, where=Slice(length=(2, 4)))
