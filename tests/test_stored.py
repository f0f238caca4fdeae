"""Files that a release stored. They must open in every later one, so never regenerate them."""

import shutil
from pathlib import Path

import pytest

import kattn_core as kattn
from kattn_core.checkpoints import registry
from kattn_core.jobs import queue
from kattn_core.studies import repository
from kattn_core.studies.sources import open_source


@pytest.fixture(autouse=True)
def _version_1(home):
    shutil.copytree(Path(__file__).parent / "stored/version-1", home)


def test_a_job_its_upload_and_its_scan_open():
    [job] = queue.latest("scan")
    assert (job.state, list(repository.kept_scans())) == ("done", [job.result["scan"]])
    corpus = open_source(job.request["data"])
    assert [entity["text"] for entity in corpus.sentences[0].entities()] == ["국립중앙박물관", "부산"]
    stored = kattn.open_scan(repository.kept_folder(job.result["scan"]))
    again = kattn.scan(kattn.load_model("kept"), corpus)
    assert stored.heatmap("cohesion").mean() == pytest.approx(again.heatmap("cohesion").mean(), abs=1e-5)
    assert stored.examples(stored.heatmap("alignment"), (0, 0))["strongest"][0].sentence in corpus.sentences
    assert len(stored.instances()) == len(again.instances()) > 0


def test_a_checkpoint_and_the_list_of_models_open(sample):
    assert registry.added() == {"kept": {"subwords": "first"}}
    model = kattn.load_model("kept")
    assert (model.info.subwords, model.checkpoint.base, len(model.types)) == ("first", "example/base", 6)
    assert model.checkpoint.record["figures"]["sentences"] == 2
    assert model.checkpoint.trained_on(sample) == 38
