import errno

import psutil
import pytest
import tiny
from browsing import Server, copy_training_records, wait_until

import kattn_core as kattn
from kattn_core import InputError, Span
from kattn_core.base.messages import Step
from kattn_core.cli.terminal import for_people
from kattn_core.jobs import queue, worker
from kattn_core.jobs.queue import Order, lane_of, order_for
from kattn_core.jobs.uploads import keep_upload, open_source
from kattn_core.loading.options import DataOptions, ModelOptions
from kattn_core.scans import repository
from kattn_core.studies import resolver, table
from kattn_core.studies.ablation.schema import PARTS
from kattn_core.studies.download import DownloadResult

pytestmark = pytest.mark.usefixtures("home")


def submit(**options):
    return queue.submit("download", "", Order(options), "short")


def run_next(monkeypatch, task):
    monkeypatch.setattr(resolver, "run", lambda request, names: task(request, names.progress))
    job = queue.claim("short")
    worker.run(job, psutil.Process(), ModelOptions())
    return queue.get(job.id)


def test_the_same_request_runs_once(monkeypatch):
    assert submit(name="a") == submit(name="a")
    assert run_next(monkeypatch, lambda request, _: DownloadResult(request.name, "1")).result().name == "a"
    submit(name="a")
    assert queue.claim("short") is None


def test_a_cancelled_job_stops_and_can_run_again(monkeypatch):
    job_id, reached = submit(), []

    def task(request, report):
        queue.cancel(job_id)
        report(Step("scanning", 1, 2))
        reached.append("the end")

    assert (run_next(monkeypatch, task).state, reached) == ("cancelled", [])
    assert queue.get(submit()).state == "queued"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "not enough memory"),
        (KeyError("/secret/path"), "fault in kattn (KeyError)"),
    ],
)
def test_a_failure_ends_that_job_with_a_clear_message(monkeypatch, error, message):
    def task(request, report):
        raise error

    submit()
    job = run_next(monkeypatch, task)
    assert job.state == "failed"
    assert message in job.error


def test_a_job_that_keeps_killing_its_worker_fails():
    job_id = submit()
    assert [bool(queue.claim("short")) for _ in range(4)] == [True, True, True, False]
    assert "lack of memory" in queue.get(job_id).error


@pytest.mark.parametrize("stage", ["tagging", "trying: another name", "scanning"])
def test_only_crashes_without_progress_count(stage):
    job_id = submit()

    def crashes_at(done):
        """Each attempt first goes through a stage that is never saved."""
        if job := queue.claim("short"):
            report = worker.Reporter(job, psutil.Process())
            for step in (Step("reading", 500, 500), Step(stage, done, 100), Step("reading", 500, 500)):
                report(step)
        return bool(job)

    assert all(crashes_at(done) for done in (10, 20, 30, 40, 50, 50, 50, 60))
    assert [crashes_at(60) for _ in range(4)] == [True, True, True, False]
    assert "three times without progress" in queue.get(job_id).error


def test_a_short_job_doesnt_wait_behind_a_long_one():
    lanes = [lane_of(table.SCAN, table.SCAN.request(), 55 * sentences) for sentences in (20_000, 250)]
    long, short = (queue.submit("scan", "", Order(sample=number), lane) for number, lane in enumerate(lanes))
    assert [queue.claim(lane).id for lane in lanes] == [long, short]


def test_a_damaged_queue_is_named(home):
    home.mkdir()
    (home / "jobs.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="jobs.sqlite in KATTN_HOME is damaged.*remove it"):
        queue.active()


@pytest.mark.parametrize(
    ("study", "settings"),
    [
        (table.SCAN, {"placebo": True, "patterns": "last_to_after"}),
        (table.EVALUATE, {"errors": True, "ablate": [(0, 1)]}),
        (table.ABLATE, {"parts": list(PARTS), "layers": [range(2)], "top": 1, "patterns": "alignment"}),
        (table.COMPARE, {"weighting": "raw"}),
        (table.EXPLAIN, {"cut": 2}),
        (table.EXPLAIN, {"text": "부산에 갔다.", "span": Span(0, 2, "LC")}),
        (table.EDIT, {"top": 1}),
        (table.EDIT, {"text": "부산에 갔다.", "span": Span(0, 2, "LC")}),
        (table.TAG, {}),
        (table.LABELS, {}),
        (table.DATA, {}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_request_and_its_result_come_back_from_the_queue_as_they_were(study, settings, tagger_folder, home):
    copy_training_records(tagger_folder, home)
    request = study.request(**settings)
    job_id = queue.submit(study.name, "", order_for(request, str(tagger_folder), data="sample", sample=2), "short")
    worker.run(job := queue.claim("short"), psutil.Process(), ModelOptions())
    assert (job.settings, queue.get(job_id).error) == (request, None)
    names = resolver.Resolver(ModelOptions(model=str(tagger_folder)), DataOptions(data="sample", sample=2))
    stored, direct = queue.get(job_id).result(), resolver.run(request, names)
    assert (type(stored), stored.to_json()) == (type(direct), direct.to_json())
    assert [note.template for note in stored.notes] == [note.template for note in direct.notes]
    assert for_people(study.present(stored)) == for_people(study.present(direct))


def survives_kills(home, model, job_id, progress):
    """Kill the worker, and then the whole server, each time after more of the work is saved."""
    with Server(home, "--model", model) as server:
        wait_until(progress)
        [first] = server.process.children()
        first.kill()
        saved = progress()
        wait_until(lambda: progress() > saved + 1)
    assert queue.get(job_id).state == "running"
    assert repository.kept_scans() == {}
    with Server(home, "--model", model) as server:
        wait_until(lambda: not queue.get(job_id).active)
        [last] = server.process.children()
        server.process.kill()
        server.process.wait()
        wait_until(lambda: not worker._alive(last))  # a worker doesn't outlive its server
    job = queue.get(job_id)
    assert job.state == "done", job.error
    return job.result()


@pytest.mark.slow
def test_a_scan_survives_kills(home, tagger, tagger_folder, sample, tmp_path):
    data = tiny.inline(tmp_path / "big.txt", sample.sentences * 5).read_bytes()
    source = keep_upload([("big.txt", data)], kattn.ReadOptions())
    job_id = queue.submit("scan", "", Order(model=str(tagger_folder), data=source), "long")
    result = survives_kills(home, tagger_folder, job_id, lambda: len(list(home.glob("scans/*/chunk-*.parquet"))))
    resumed = kattn.open_scan(result.path)
    assert resumed.to_json() == kattn.scan(tagger, open_source(source)).to_json()


@pytest.mark.slow
def test_training_survives_kills(home, base_folder):
    recipe = kattn.Recipe(str(base_folder), "sample", epochs=6, learning_rate=5e-3, save_every=10, keep_checkpoints=99)
    job_id = queue.submit("train", "", Order(recipe.changed() | {"character_head": "no"}), "train")
    result = survives_kills(home, base_folder, job_id, lambda: len(list(home.glob("models/*/checkpoints/*/complete"))))
    assert result.accuracy > 0.7
    assert kattn.load_model(result.name).checkpoint.record["losses"][-1][0] == 180
