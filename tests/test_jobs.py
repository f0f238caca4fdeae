import errno
from dataclasses import asdict

import psutil
import pytest
import tiny
from browsing import Server, wait_until

import kattn_core as kattn
from kattn_core.jobs import queue, tasks, worker
from kattn_core.progress import Step
from kattn_core.studies import repository
from kattn_core.studies.sources import keep_upload, open_source

pytestmark = pytest.mark.usefixtures("home")


def run_next(monkeypatch, task):
    monkeypatch.setitem(tasks.TASKS, "scan", task)
    job = queue.claim("scan")
    worker.run(job, psutil.Process())
    return queue.get(job.id)


def test_the_same_request_runs_once(monkeypatch):
    assert queue.submit("scan", "mine", {"a": 1, "b": 2}) == queue.submit("scan", "yours", {"b": 2, "a": 1})
    assert run_next(monkeypatch, lambda request, report: {"sum": sum(request.values())}).result == {"sum": 3}
    queue.submit("scan", "later", {"a": 1, "b": 2})
    assert queue.claim("scan") is None


def test_a_cancelled_job_stops_and_can_run_again(monkeypatch):
    job_id, reached = queue.submit("scan", "", {}), []

    def task(request, report):
        queue.cancel(job_id)
        report(Step("scanning", 1, 2))
        reached.append("the end")

    assert (run_next(monkeypatch, task).state, reached) == ("cancelled", [])
    assert queue.get(queue.submit("scan", "", {})).state == "queued"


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

    queue.submit("scan", "", {})
    job = run_next(monkeypatch, task)
    assert (job.state, job.result) == ("failed", {})
    assert message in job.error


def test_a_job_that_keeps_killing_its_worker_fails():
    job_id = queue.submit("scan", "", {})
    assert [bool(queue.claim("scan")) for _ in range(4)] == [True, True, True, False]
    assert "lack of memory" in queue.get(job_id).error


def survives_kills(home, job_id, progress):
    """Kill the worker, and then the whole server, each time after more of the work is saved."""
    with Server(home) as server:
        wait_until(progress)
        [first] = server.process.children()
        first.kill()
        saved = progress()
        wait_until(lambda: progress() > saved + 1)
    assert queue.get(job_id).state == "running"
    assert repository.kept_scans() == {}
    with Server(home) as server:
        wait_until(lambda: not queue.get(job_id).active)
        [last] = server.process.children()
        server.process.kill()
        server.process.wait()
        wait_until(lambda: not worker._alive(last))  # a worker doesn't outlive its server
    job = queue.get(job_id)
    assert job.state == "done", job.error
    return job.result


def test_a_scan_survives_kills(home, tagger, tagger_folder, sample, tmp_path):
    source = keep_upload(
        tiny.inline(tmp_path / "big.txt", sample.sentences * 5).read_bytes(), "big.txt", kattn.ReadOptions()
    )
    job_id = queue.submit("scan", "", {"model": str(tagger_folder), "data": source, "sample": None, "options": {}})
    result = survives_kills(home, job_id, lambda: len(list(home.glob("scans/*/chunk-*.parquet"))))
    resumed = kattn.open_scan(repository.kept_folder(result["scan"]))
    assert resumed.to_json() == kattn.scan(tagger, open_source(source)).to_json()


def test_training_survives_kills(home, base_folder):
    recipe = kattn.Recipe(str(base_folder), "sample", epochs=6, learning_rate=5e-3, save_every=10, keep_checkpoints=99)
    job_id = queue.submit("train", "", {"recipe": asdict(recipe)})
    result = survives_kills(home, job_id, lambda: len(list(home.glob("models/*/checkpoints/*/complete"))))
    assert result["accuracy"] > 0.7
    assert kattn.load_model(result["name"]).checkpoint.record["losses"][-1][0] == 180
