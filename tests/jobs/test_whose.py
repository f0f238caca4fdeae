"""Whose jobs and files are, and what goes when an upload is deleted."""

import errno
import json
import os
import shutil
from pathlib import Path

import psutil
import pytest
import tiny
from browsing import ROOT
from stored_home import copy_released_home

from kattn_core import InputError
from kattn_core.base.messages import Message
from kattn_core.corpora.options import ReadOptions
from kattn_core.jobs import asking, queue, stored, worker
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.queue import Order, order_for
from kattn_core.jobs.stored import inherit
from kattn_core.jobs.uploads import keep_upload
from kattn_core.loading import atlases, registry
from kattn_core.loading.options import ModelOptions
from kattn_core.model.checkpoint import read_record, write_record
from kattn_core.scans import repository
from kattn_core.store import holdings, storage
from kattn_core.store.holdings import OWNER
from kattn_core.store.journal import journal
from kattn_core.studies.table import COMPARE, DATA, SCAN, TAG

pytestmark = pytest.mark.usefixtures("home")
SECRET = "어제 <한빛전자:OG>가 <부산:LC>에서 비밀을 밝혔다.\n".encode()


def uploaded(person, options=None):
    inherit()
    source = keep_upload([("비밀.txt", SECRET)], options or ReadOptions())
    holdings.give([source], person)
    return source


def asked(person, study, source, model, **settings):
    order = order_for(study.request(**settings), str(model), data=source)
    inherit()
    asking.ask(person, study.name, "비밀.txt (1)", order, "short")
    return queue.job_id(study.name, order)


def work():
    while job := queue.claim("short"):
        worker.run(job, psutil.Process(), ModelOptions())
        assert queue.get(job.id).state == "done", queue.get(job.id).error


def kinds_seen_by(person):
    return sorted(thing.partition(":")[0] for thing in holdings.seen_by(person, [item.id for item in stored.items()]))


def files_with(word, home):
    forms = word.encode(), json.dumps(word).strip('"').encode()
    return [path for path in home.rglob("*") if path.is_file() and any(form in path.read_bytes() for form in forms)]


def test_equal_work_runs_once_and_stops_only_when_all_have_cancelled():
    for person in "ab":
        asking.ask(person, "download", "", Order(), "short")
    [job] = queue.everything()
    asking.withdraw("c", job.id)
    asking.withdraw("a", job.id)
    states = {person: [job.state for job in asking.jobs_of(person)] for person in ("a", "b", "c", OWNER)}
    assert states == {"a": ["cancelled"], "b": ["queued"], "c": [], OWNER: ["queued"]}
    asking.withdraw("b", job.id)
    assert queue.get(job.id).state == "cancelled"


def test_what_a_job_stores_is_for_those_who_asked_and_goes_with_the_upload(home, tagger_folder, bert):
    source, corrected = uploaded("a"), uploaded("a", ReadOptions(encoding="utf-8"))
    for study, settings in ((DATA, {}), (TAG, {}), (COMPARE, {"other": str(bert.checkpoint.folder)})):
        asked("a", study, source, tagger_folder, **settings)
    work()
    waiting = asked("a", SCAN, corrected, tagger_folder)
    (review := storage.home("tagged") / "by-hand").write_bytes(SECRET)
    holdings.give(["tagged:by-hand"], "a")
    holdings.tie("tagged:by-hand", source)
    assert kinds_seen_by("a") == ["job"] * 3 + ["scan"] * 2 + ["tagged"] * 2 + ["upload"] * 2
    assert kinds_seen_by("b") == [] and files_with("비밀을", home)
    with pytest.raises(InputError, match="Nothing stored has the id"):
        deletion_of([source], "b")

    deletion = deletion_of([source], "a")
    assert len(deletion.made) == 9
    deletion.carry_out()
    assert (stored.items(), queue.get(waiting), review.exists()) == ([], None, False)
    assert files_with("비밀", home) == [] and not holdings.all_holders()


def test_a_visitor_deletes_only_their_own_share(home, tagger_folder, run, tmp_path):
    (tmp_path / "mine.txt").write_bytes(SECRET)
    run("scan --data mine.txt --model MODEL")
    for person in "ab":
        asked(person, SCAN, source := uploaded(person), tagger_folder)
        work()
    deletion_of([source], "a").carry_out()
    assert (kinds_seen_by("a"), kinds_seen_by("b")) == ([], ["job", "scan", "upload"])
    deletion_of([source], "b").carry_out()
    assert kinds_seen_by(OWNER) == ["scan"]  # the one that the command made


def names_seen_by(person):
    seen = holdings.seen_by(person, [item.id for item in stored.items()])
    return " ".join(item.name for item in stored.items(person=person) if item.id in seen)


def test_equal_sentences_under_two_names_show_each_only_her_own_name(home, tagger_folder, bert):
    for person, name in (("a", "비밀.txt"), ("b", "사본.txt")):
        holdings.give([source := keep_upload([(name, SECRET)], ReadOptions())], person)
        for study, settings in ((SCAN, {}), (TAG, {}), (COMPARE, {"other": str(bert.checkpoint.folder)})):
            order = order_for(study.request(**settings), str(tagger_folder), data=source)
            asking.ask(person, study.name, name, order, "short")
        work()
    assert kinds_seen_by("a") == kinds_seen_by("b") == ["job"] * 3 + ["scan"] * 2 + ["tagged", "upload"]
    assert "비밀" not in names_seen_by("b") and "사본" not in names_seen_by("a")
    assert not any("비밀" in item.name for item in deletion_of([source], "b").made)
    deletion_of([uploaded("a")], "a").carry_out()
    assert files_with("비밀.txt", home) == [] and len(kinds_seen_by("b")) == 7
    assert sorted(saved.data for saved in repository.kept_scans().values()) == ["사본.txt"] * 2


def test_a_scan_that_version_3_shared_loses_the_first_name(home, tagger_folder):
    first = queue.get(asked("a", SCAN, uploaded("a"), tagger_folder))
    holdings.give([source := keep_upload([("사본.txt", SECRET)], ReadOptions())], "b")
    second = queue.get(asked("b", SCAN, source, tagger_folder))
    work()
    shared, own = (queue.get(job.id).status.scan for job in (first, second))
    holdings.tie(f"scan:{shared}", second.thing, source)
    with queue.database() as connection:
        connection.execute("PRAGMA user_version = 3")
    queue.everything()
    names = {scan_id: saved.data for scan_id, saved in repository.kept_scans().items()}
    assert names == {shared: "shared sentences", own: "사본.txt"}
    assert not files_with("비밀.txt", home / "scans") and repository.open_scan(home / "scans" / shared).complete


def test_a_deleted_model_leaves_no_atlas_and_no_entry_that_only_it_needs(home, tagger_folder, base_folder):
    for name in ("first", "second"):
        folder = tiny.edited(tagger_folder, home / "models" / name)
        write_record(folder, read_record(tagger_folder / "kattn.json") | {"base": str(base_folder)})
        atlases.keep(name, {}, {"model": name})
        registry.add(name, subwords="first")  # which outdates that atlas
        atlases.keep(name, {(0, 0): Message("rests")}, None)
    deletion_of(["model:first"]).carry_out()
    assert len(list(home.glob("atlases/*"))) == 2 and registry.readable("second").base == str(base_folder)
    deletion_of(["model:second"]).carry_out()
    assert [*home.glob("atlases/*"), *home.glob("bases/*")] == []


def test_a_job_whose_upload_is_deleted_writes_nothing_more(home, tagger_folder):
    asked("a", TAG, source := uploaded("a"), tagger_folder)
    reporter = worker.Reporter(queue.claim("short"), psutil.Process())
    deletion_of([source]).carry_out()
    with pytest.raises(worker._Cancelled), storage.watching_writes(reporter.before_writing):
        storage.write_json(storage.home("tagged") / "late.json", "비밀")
    assert files_with("비밀", home) == []


def test_a_file_that_is_deleted_while_it_is_written_doesnt_take_its_place(home, tagger_folder):
    asked("a", TAG, source := uploaded("a"), tagger_folder)
    reporter, path = worker.Reporter(queue.claim("short"), psutil.Process()), storage.home("tagged") / "late"
    (storage.home("tagged") / ".killed.00000000.part").write_bytes(SECRET)
    with pytest.raises(worker._Cancelled), storage.watching_writes(reporter.before_writing):  # noqa: SIM117
        with storage.atomically(path) as temporary:
            temporary.write_bytes(SECRET)
            os.utime(path.with_name(".killed.00000000.part"), (0, 0))
            deletion_of([source], "a").carry_out()
    assert files_with("비밀", home) == []


def test_the_steps_of_a_study_that_was_cut_short_go_with_the_upload(home, tagger_folder):
    asked("a", TAG, source := uploaded("a"), tagger_folder)
    reporter = worker.Reporter(queue.claim("short"), psutil.Process())
    with pytest.raises(KeyboardInterrupt), storage.watching_writes(reporter.before_writing), journal("it") as steps:
        steps.step("first", str, lambda: "비밀")
        raise KeyboardInterrupt
    deletion_of([source], "a").carry_out()
    assert files_with("비밀", home) == [] and not holdings.all_holders()


def test_a_refused_reading_goes_with_the_corrected_upload(home, tagger_folder):
    refused = asked("a", DATA, uploaded("a", ReadOptions(format="jsonl")), tagger_folder)
    worker.run(queue.claim("short"), psutil.Process(), ModelOptions())
    assert "비밀.txt" in queue.get(refused).error
    deletion_of([uploaded("a")], "a").carry_out()
    assert files_with("비밀", home) == []


def test_an_upload_that_is_stored_only_in_part_can_be_deleted(home, monkeypatch):
    write_bytes = Path.write_bytes

    def until_full(path, data):
        if data != SECRET:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", until_full)
    with pytest.raises(OSError, match="No space"):
        keep_upload([("비밀.txt", SECRET), ("second.txt", b"more")], ReadOptions())
    deletion_of([item.id for item in stored.items()]).carry_out()
    assert files_with("비밀", home) == []


def test_to_add_a_placebo_to_a_published_scan_is_not_to_hold_it(tagger_folder):
    job_id = asked("a", SCAN, uploaded("a"), tagger_folder)
    work()
    folder = storage.home("scans") / queue.get(job_id).status.scan
    asked("b", SCAN, None, tagger_folder, saved=str(folder), placebo=True)
    work()
    assert (folder / "placebo").is_dir() and kinds_seen_by("b") == ["job"]
    deletion_of([f"scan:{folder.name}"], "a").carry_out()
    assert not folder.exists() and kinds_seen_by("b") == []


def test_a_deletion_says_so_if_the_same_file_stays_under_another_name(home):
    holdings.give([keep_upload([("사본.txt", SECRET)], ReadOptions())], "b")
    deletion = deletion_of([source := uploaded("a")], "a")
    deletion.carry_out()
    assert deletion.staying == {source} and len(files_with("비밀을", home)) == 1 and not files_with("비밀.txt", home)


def test_a_scan_or_model_that_a_visitors_job_has_just_begun_is_not_inherited():
    for folder in ("scans/0123456789abcdef", "models/begun/checkpoints"):
        storage.home(folder)
    keep_upload([("비밀.txt", SECRET)], ReadOptions())
    inherit()
    assert not holdings.all_holders()


def test_a_published_job_comes_with_its_scan_but_not_its_upload(tagger_folder):
    job = queue.thing_of(asked(OWNER, SCAN, uploaded(OWNER), tagger_folder))
    work()
    asking.publish([job])
    assert kinds_seen_by("b") == ["job", "scan"]
    with pytest.raises(InputError, match="Nothing stored has the id"):
        deletion_of([job], "b")
    asking.unpublish([job])
    assert kinds_seen_by("b") == []


def test_the_releases_work_is_the_owners_and_goes_with_its_upload(home, run):
    copy_released_home(home)
    listed = json.loads(run("stored --json")[1])["items"]
    assert kinds_seen_by("visitor") == [] and len({(item["kind"], item["name"]) for item in listed}) == len(listed)
    assert [item["name"] for item in listed if item["kind"] == "tagged"] == ["exact, 기사.txt (24), as .jsonl"]
    assert "exact-ner-4dba2d, trained on 기사.txt, seed 1" in [item["name"] for item in listed]
    [source] = [item["id"] for item in listed if item["kind"] == "upload"]
    said = run("stored --delete", source)[1]
    assert said.count("Deleted with it: scan:") == 5 and said.count("Trained on it, and kept") == 2
    assert sorted({item.kind for item in stored.items()}) == ["job", "model"]
    assert {job.kind for job in queue.everything() if not job.request.options.get("text")} == {"download", "merge"}
    assert files_with("세종대왕", home) == []


@pytest.mark.parametrize("version", [3, 4])
def test_the_queue_opens(version, home):
    home.mkdir()
    shutil.copy(ROOT / f"tests/stored/jobs-{version}/jobs.sqlite", home)
    [job] = queue.everything()
    assert (job.state, job.settings.name, job.result().name) == ("done", "lab/tagger", "lab/tagger")


def test_version_1_of_the_holdings_opens(home):
    home.mkdir()
    shutil.copy(ROOT / "tests/stored/holdings-1/holdings.sqlite", home)
    things = ["upload:a", "scan:b", "job:c"]
    assert (holdings.seen_by("visitor", things), holdings.seen_by("other", things)) == (things, ["job:c"])
    assert holdings.made_from("upload:a") == ["scan:b"]


@pytest.mark.skipif(os.name == "nt", reason="it reads the modes of files")
def test_an_existing_home_is_closed_to_others_but_a_shared_folder_is_refused(home):
    home.mkdir()
    home.chmod(0o775)
    assert storage.home("scans").parent.stat().st_mode & 0o777 == 0o700
    home.chmod(0o1777)
    with pytest.raises(InputError, match="other accounts can enter"):
        storage.home()
    assert home.stat().st_mode & 0o777 == 0o777
