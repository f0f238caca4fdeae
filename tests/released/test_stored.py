"""Files that a release stored. They must open in every later one, so never regenerate them."""

import shutil
from pathlib import Path

import psutil
import pytest
import tiny
from huggingface_hub import constants

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.cli.terminal import for_people
from kattn_core.jobs import queue, worker
from kattn_core.jobs.queue import Order
from kattn_core.jobs.uploads import open_source
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions
from kattn_core.scans import repository
from kattn_core.training.result import recorded_figures

STORED = Path(__file__).parent.parent / "stored"


@pytest.fixture
def version_1(home):
    shutil.copytree(STORED / "version-1", home)


@pytest.fixture
def unfinished(version_1, home):
    """The same with jobs of every kind, half a scan and half a training run."""
    shutil.copytree(STORED / "version-1-unfinished", home, dirs_exist_ok=True)


def run_queued(kind):
    [job] = [job for job in queue.active() if job.kind == kind]
    queue.submit(job.kind, job.title, job.request, job.lane)
    while (claimed := queue.claim(job.lane)).id != job.id:
        queue.cancel(claimed.id)
    worker.run(claimed, psutil.Process(), ModelOptions())
    assert queue.get(job.id).state == "done", queue.get(job.id).error
    return queue.get(job.id).result()


@pytest.mark.usefixtures("version_1")
def test_a_job_its_upload_and_its_scan_open():
    [job] = queue.everything()
    assert (job.state, list(repository.kept_scans())) == ("done", [job.status.scan])
    corpus = open_source(job.request.data)
    assert [entity["text"] for entity in corpus.sentences[0].entities()] == ["국립중앙박물관", "부산"]
    stored = kattn.open_scan(repository.kept_folder(job.status.scan))
    again = kattn.scan(kattn.load_model("kept"), corpus)
    assert stored.heatmap("cohesion").mean() == pytest.approx(again.heatmap("cohesion").mean(), abs=1e-5)
    assert stored.examples(stored.heatmap("alignment"), (0, 0))["strongest"][0].sentence in corpus.sentences
    assert len(stored.instances()) == len(again.instances()) > 0
    assert stored.to_json()["baselines"] == ["position", "word"]
    assert any("keeps the marks that it had" in note for note in stored.notes())
    with pytest.raises(InputError, match="before kattn had the grammar-matched baseline"):
        stored.to_json("grammar")


@pytest.mark.usefixtures("version_1")
def test_a_checkpoint_and_the_list_of_models_open(sample):
    assert registry.added() == {"kept": {"subwords": "first"}}
    model = kattn.load_model("kept")
    assert (model.info.subwords, model.checkpoint.base, len(model.types)) == ("first", "example/base", 6)
    assert recorded_figures(model.checkpoint).sentences == 2
    assert model.checkpoint.trained_on(sample) == 38


@pytest.mark.usefixtures("unfinished")
def test_the_results_of_finished_jobs_are_presented():
    done = {job.kind: job for job in queue.everything() if job.state == "done" and job.kind != "scan"}
    said = {kind: for_people(job.study.present(job.result())) for kind, job in done.items()}
    wanted = {"eval": "Entity F1", "labels": "klue-hub", "compare": "Cohesion", "ablate": "Rank correlation"}
    assert {kind: text in said[kind] for kind, text in wanted.items()} == dict.fromkeys(wanted, True)
    assert [bool(job.error) for job in queue.everything() if job.state == "failed"] == [True]


@pytest.mark.usefixtures("unfinished")
@pytest.mark.parametrize("kind", ["eval", "labels", "compare", "ablate"])
def test_a_waiting_job_runs(kind):
    assert run_queued(kind).sentences > 0


@pytest.mark.usefixtures("unfinished")
def test_half_a_scan_still_opens_and_its_job_makes_it_again(home, sample):
    folder = home / "scans/353212e5fb89faa5"
    begun = kattn.open_scan(folder).to_json()
    result = run_queued("scan")
    assert (result.complete, result.baselines) == (True, ("position", "word", "grammar"))
    assert kattn.open_scan(folder).to_json() == begun and not begun["complete"]
    wanted = kattn.scan(kattn.load_model("kept"), sample.select(sample=70)).heatmap("cohesion").mean("excess")
    assert result.patterns["cohesion"].excess == pytest.approx(wanted, abs=1e-5)


@pytest.mark.usefixtures("version_1")
def test_a_job_that_names_a_setting_that_is_gone_runs():
    queue.submit("scan", "again", Order({"rescan": True, "min_distance": 3}, "kept", data="sample", sample=5), "short")
    assert run_queued("scan").settings.min_distance == 3


@pytest.mark.usefixtures("unfinished")
def test_half_a_training_run_is_resumed(home, mock_hub, tmp_path, monkeypatch):
    tiny.edited(home / "models/kept", mock_hub.root / "models/example/base")
    for name, value in mock_hub.environment(tmp_path / "cache").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache/hub"))
    [job], steps = [job for job in queue.active() if job.kind == "train"], []
    result = kattn.train(job.settings, device="cpu", progress=steps.append)
    assert result["name"] == "base-ner-38a45e"
    assert min(step.done for step in steps if step.stage == "training" and step.done) == 5


@pytest.fixture
def version_2(home):
    shutil.copytree(STORED / "version-2", home)


@pytest.mark.usefixtures("version_2")
def test_version_2_a_checkpoint_tags_with_its_character_head_as_it_did():
    [job], model = [job for job in queue.everything() if job.kind == "eval"], kattn.load_model("exact")
    stored, again = job.result().to_json(), kattn.evaluate(model, open_source(job.request.data), errors=True)
    assert (again["tagging"], model.checkpoint.record["version"]) == ("characters", 2)
    assert [error["predicted"] for error in again["errors"]] == [error["predicted"] for error in stored["errors"]] != []
    assert again["errors"][0]["confidence"] == pytest.approx(stored["errors"][0]["confidence"], abs=1e-4)
    assert recorded_figures(model.checkpoint).entity_f1 == 0.125


@pytest.mark.usefixtures("version_2")
def test_version_2_an_upload_of_two_files_and_its_scan_with_a_placebo_open():
    [job] = [job for job in queue.everything() if job.kind == "scan"]
    corpus, stored = open_source(job.request.data), kattn.open_scan(repository.kept_folder(job.status.scan))
    assert [sentence.entities()[0]["text"] for sentence in corpus] == ["국립중앙박물관", "부산"]
    again = kattn.scan(kattn.load_model("exact"), corpus, placebo=True)
    assert (stored.complete, stored.to_json()["baselines"]) == (True, ["position", "word", "grammar"])
    for old, new in ((stored, again), (stored.placebo, again.placebo)):
        assert old.heatmap("alignment").mean() == pytest.approx(new.heatmap("alignment").mean(), abs=1e-5)


@pytest.mark.usefixtures("version_2")
def test_version_2_each_jobs_result_is_presented_and_a_written_file_is_known(home):
    said = {job.kind: for_people(job.study.present(job.result())) for job in queue.everything()}
    wanted = {"eval": "Entity F1", "explain": "margin", "edit": "No particle", "ablate": "Alignment", "tag": "부산"}
    assert {kind: text in said[kind] for kind, text in wanted.items()} == dict.fromkeys(wanted, True)
    [tagged] = (home / "tagged").iterdir()
    assert kattn.tag(kattn.load_model("exact"), kattn.read_corpus("sample", limit=1), tagged)["sentences"] == 1
