"""The Stored page, on a KATTN_HOME that release 0.3 wrote.

Ann uploaded 일기, and tagged, scanned, reviewed and trained on it. The owner published the upload, the scan and the
model. Bob looked at the scan and the tags, and ran a test of his own. The owner unpublished all but the scan, and
published 공지. Both visitors uploaded and tagged 과제, and Bob's scan of it is still waiting.
"""

import sqlite3
from contextlib import closing
from urllib.parse import parse_qsl

import psutil
import pytest
from browsing import ROOT
from stored_home import copy_released_home
from streamlit.testing.v1 import AppTest

import kattn_core as kattn
from kattn_core.dashboard import logins, work
from kattn_core.jobs import asking, queue, reviews, stored, worker
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.queue import Order
from kattn_core.jobs.uploads import open_source
from kattn_core.loading.options import ModelOptions
from kattn_core.store import holdings

DIARY, NOTICE, HOMEWORK = "upload:cdc8bc29c3d6d332", "upload:0685289d9394c1bb", "upload:94850ed02917bf18"
MODEL, SCAN, SCAN_JOB = "model:kept-ner-ec9fab", "scan:28c1b045f9486659", "job:80bdd2a0533caac5"
TAG_JOB, BOBS_TEST = "658e10b07e6f7f95", "job:59121e99370a4d66"


@pytest.fixture(autouse=True)
def _released(home, monkeypatch):
    monkeypatch.setattr("kattn_core.dashboard.work.ensure_workers", lambda: None)  # one would outlive its test
    copy_released_home(home, "version-3-visitors")


def models_page(person, page="models", **state):
    app = AppTest.from_file(str(ROOT / f"pages/{page}.py"), default_timeout=120)
    app.user = {"person": person}
    app.query_params.update(model="kept", **state)
    return app.run()


def words_of(app):
    return " ".join(element.proto.body for element in app.get("html") if "<script" not in element.proto.body)


def test_it_opens_whole(sample):
    kinds = [item.kind for item in stored.items(with_active=True)]
    counts = {"scan": 1, "upload": 3, "model": 2, "tagged": 2, "review": 1, "job": 9}
    assert {kind: kinds.count(kind) for kind in kinds} == counts
    assert [len(open_source(source)) for source in (DIARY, NOTICE, HOMEWORK)] == [24, 2, 2]
    assert kattn.open_scan(stored.home("scans") / SCAN.removeprefix("scan:")).complete
    assert kattn.load_model(MODEL.removeprefix("model:"), device="cpu").types
    with reviews.reading("ann", DIARY) as review:
        assert review.texts("done") == [sample.sentences[0].text]
    [waiting] = queue.active()
    assert asking.wanting(waiting.id) == {"bob"}
    worker.run(queue.claim(waiting.lane), psutil.Process(), ModelOptions())
    for job in queue.everything():
        assert job.state == "done" and job.study.present(job.result())


def test_its_logins_and_links_still_work():
    signature = "8afbf339e13f3ffc63ccb281df0fb8bff3e45d2a904513ef32b52f61e25634fd"
    assert logins.Login.held_in({"kattn-0dffd035": f"visitor.1.{signature}", "kattn-0dffd035-browser": "2"})
    assert "not among your files" in models_page("bob", section="jobs", job=TAG_JOB).error[0].value
    assert not models_page("bob", section="jobs", job=TAG_JOB, key="1b6fed047bc4e17e").error


def test_what_publishing_and_looking_gave_is_taken_back():
    held = holdings.all_holders()
    for item in stored.items(with_active=True):
        if "일기" in item.name:
            assert held[item.id] == ({"bob"} if item.id == BOBS_TEST else {"ann"}), item.name
        elif "과제" in item.name and "Scan" not in item.name:
            assert held[item.id] == {"ann", "bob"}, item.name
    assert held[NOTICE] == held["model:kept"] == {holdings.OWNER}
    assert holdings.published() == {NOTICE, SCAN, SCAN_JOB}
    menus = {person: str(models_page(person, section="jobs").selectbox[0].options) for person in ("ann", "bob")}
    assert "kept-ner" in menus["ann"] and "kept-ner" not in menus["bob"]
    deletion_of([DIARY], "ann").carry_out()
    assert [item.id for item in stored.items() if "일기" in item.name] == [MODEL]


def test_the_upgrade_takes_back_a_scan_that_was_only_given_a_placebo(home):
    with closing(sqlite3.connect(home / "holdings.sqlite")) as connection, connection:
        ties = [(SCAN, "job:placebo"), ("job:placebo", SCAN), (SCAN, SCAN)]
        connection.executemany("INSERT INTO ties VALUES (?, ?)", ties)
        connection.executemany("INSERT INTO holds VALUES (?, 'cho')", [("job:placebo",), (SCAN,)])
    assert (holdings.holders(SCAN), holdings.holders("job:placebo")) == ({"ann"}, {"cho"})
    assert (holdings.made_from("job:placebo"), holdings.made_from(SCAN)) == ([], ["job:placebo"])


def test_to_open_a_published_upload_gives_neither_it_nor_its_preview(monkeypatch):
    monkeypatch.setattr(work, "ensure_workers", lambda: None)
    deletion_of(holdings.made_from(NOTICE)).carry_out()
    models_page("cho", page="tag", data=NOTICE)
    worker.run(queue.claim("reading"), psutil.Process(), ModelOptions())
    app = models_page("cho", page="tag", data=NOTICE)
    assert [button.label for button in app.button if button.label.startswith(("Tag", "Read"))] == ["Tag 2 sentences"]
    assert "key" not in app.query_params
    asking.unpublish([NOTICE])
    assert holdings.seen_by("cho", [NOTICE, *holdings.made_from(NOTICE)]) == []
    assert "not among your files" in models_page("cho", page="tag", data=NOTICE).error[0].value


def test_to_fit_a_head_on_anothers_model_is_not_to_hold_it():
    asking.ask(holdings.OWNER, "fit-characters", "", Order({"data": NOTICE}, model="kept-ner-ec9fab"), "train")
    asking.record_product(queue.claim("train"), MODEL)
    assert holdings.holders(MODEL) == {"ann"} and MODEL in holdings.made_from(NOTICE)


def test_a_visitor_is_told_what_is_published_and_what_a_deletion_leaves():
    assert "Other visitors can&#x27;t see it" in words_of(models_page("bob", section="stored"))
    app = models_page("ann", section="stored")
    assert "The owner has published 2 of these" in words_of(app)
    app.multiselect[0].set_value([DIARY, HOMEWORK])
    next(button for button in app.button if button.label == "Delete…").click().run()
    deleted, rest = words_of(app).split("This will be deleted:")[1].split("the server keeps the same for someone else")
    staying, models = rest.split("These were trained on it")
    assert "Upload: 일기" in deleted and "과제" not in deleted and "Test:" not in deleted
    assert "Upload: 과제" in staying and "일기" not in staying
    assert "kept-ner-ec9fab" in models and "What others made from it goes too: 1 item." in models
    next(button for button in app.button if button.label == "Delete for good").click().run()
    assert {item.id for item in stored.uploads()} == {NOTICE, HOMEWORK} and holdings.holders(HOMEWORK) == {"bob"}


def test_stored_things_have_names_that_a_person_can_read(home):
    (home / "trainings/areas-802c24317b88001a").mkdir(parents=True)
    with reviews.editing("ann", "sample"):
        pass
    names = {(item.kind, item.name) for item in stored.items()}
    assert {("review", "sample"), ("review", "일기.jsonl"), ("training", "kept for the model areas")} <= names
    assert any("Epochs: 1, " in name for _, name in names)


def test_jobs_say_whose_they_are_and_lead_to_their_model_and_review():
    def links(person):
        pages = (models_page(person, section="jobs", jobs_page=number) for number in "12")
        found = (link.proto for page in pages for link in page.get("page_link"))
        return [(link.label, dict(parse_qsl(link.query_string))) for link in found]

    assert "Visitor ann · " in words_of(models_page(holdings.OWNER, section="jobs"))
    assert "Visitor" not in words_of(models_page("ann", section="jobs"))
    holdings.tie(DIARY, *(item.id for item in stored.items() if item.kind == "review"))  # as if made in the review
    shown = links("ann")
    assert ("Its model", {"model": "kept-ner-ec9fab"}) in shown
    assert ("Its review", {"section": "review", "data": DIARY}) in shown
    asking.ask("cho", "review", "kept, sample", Order(model="kept", data="sample", sample=5), "medium")
    worker.run(queue.claim("medium"), psutil.Process(), ModelOptions())
    assert ("Open", {"section": "review", "model": "kept", "n": "5"}) in links("cho")
