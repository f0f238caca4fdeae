import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from kattn_core import InputError, ReadOptions, Span
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.reviews import Decision
from kattn_core.jobs.uploads import keep_upload, open_source
from kattn_core.store import holdings, storage
from kattn_core.store.storage import digest, write_json
from kattn_core.text.mending import Rule

pytestmark = pytest.mark.usefixtures("home")
BUSAN = (Span(0, 2, "LC"),)
RAW = ("raw.txt", "부산에 갔다.".encode())
STATES = {"open": ["기자가 왔다."], "later": ["글쎄."], "done": ["부산에 갔다.", "비가 온다."]}
STORED = Path(__file__).parents[1] / "stored"


def review_of(person, source):
    with reviews.editing(person, source) as review:
        review.decide("부산에 갔다.", Decision(()), Decision(BUSAN, "done", "7"))
        review.decide("비가 온다.", Decision(BUSAN), Decision((), "done"))
        review.decide("기자가 왔다.", Decision(()), Decision((Span(0, 2, "JOB"),)), "JOB")
        review.decide("글쎄.", Decision(()), Decision((), "later"))


def states(person, source):
    with reviews.reading(person, source) as review:
        return {state: review.texts(state) for state in STATES}


def readings():
    return [keep_upload([RAW], options) for options in (ReadOptions(), ReadOptions(keep_paragraphs=True))]


def test_only_accepted_sentences_are_trained_on():
    review_of("ann", "sample")
    upload = reviews.keep_for_training("ann", "sample", "reviewed.jsonl")
    assert [(row.text, row.spans) for row in open_source(upload)] == [("부산에 갔다.", BUSAN), ("비가 온다.", ())]
    with reviews.reading("ann", "sample") as review:
        assert review.done_before("JOB") == ["부산에 갔다.", "비가 온다."]
    assert (reviews.reviewed_source("ann", upload), reviews.reviewed_source("bob", upload)) == ("sample", None)


def test_undoing_goes_back_through_every_step_after_reopening():
    review_of("ann", "sample")
    for _ in range(3):
        with reviews.editing("ann", "sample") as review:
            review.undo()
    with reviews.reading("ann", "sample") as review:
        assert (review.types, review.texts("done"), review.texts("open")[-1]) == ((), ["부산에 갔다."], "비가 온다.")
        assert review.decision("비가 온다.").spans == BUSAN


def test_the_last_200_steps_can_be_undone_and_an_action_is_taken_once():
    with reviews.editing("ann", "sample") as review:
        for number in range(205):
            review.decide(str(number), Decision(()), Decision((), "done"))
        for _ in range(205):
            review.undo()
        assert review.texts("done") == ["0", "1", "2", "3", "4"]
        assert [review.is_first_sight(action) for action in "aba"] == [True, True, False]


def test_a_review_is_its_visitors_alone_and_goes_with_its_upload(home):
    source = keep_upload([RAW], ReadOptions())
    holdings.give([source], "ann")
    review_of("ann", source)
    reviews.keep_for_training("ann", source, "reviewed.jsonl")
    assert states("bob", source) == {"open": [], "later": [], "done": []}
    things = [item.id for item in stored.items()]
    assert len(things) == 3 and holdings.seen_by("ann", things) == things and holdings.seen_by("bob", things) == []
    deletion_of([source], "ann").carry_out()
    assert not [path for path in home.rglob("*") if path.is_file() and "부산".encode() in path.read_bytes()]


def test_decisions_stay_when_the_file_is_read_another_way():
    first, second = readings()
    review_of("ann", first)
    assert states("ann", second) == STATES
    assert states("ann", keep_upload([("raw.txt", "서울에 갔다.".encode())], ReadOptions()))["done"] == []


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_review_opens_whole(home, version):
    shutil.copytree(STORED / f"review-{version}", home / "reviews")
    assert states("ann", "sample") == STATES
    with reviews.editing("ann", "sample") as review:
        assert review.decision("부산에 갔다.") == Decision(BUSAN, "done", "7") and review.undo_count == 4
        assert review.decision("기자가 왔다.") == Decision((Span(0, 2, "JOB"),), added_types=1)
        assert review.types == ("JOB",) and review.done_before("JOB") == STATES["done"]
        assert review.rules == ((Rule("shape", "1."),) if version == 3 else ())
        for _ in range(3):
            review.undo()
        assert (review.types, review.decision("비가 온다.")) == ((), Decision(BUSAN))
    assert [item.kind for item in stored.items()] == ["review"]


def test_version_1_reviews_of_two_readings_become_one_that_goes_with_the_upload(home):
    [path] = (STORED / "review-1").iterdir()
    (first, second), older = readings(), json.loads(path.read_text(encoding="utf-8"))
    decisions = {
        "부산에 갔다.": {"spans": []},
        "비가 온다.": {"spans": [asdict(BUSAN[0])], "state": "done", "added_types": 1},
    }
    newer = older | {"types": ["직업"], "decisions": decisions, "undo_steps": []}
    trained_on = keep_upload([("reviewed.txt", "부산에 갔다.".encode())], ReadOptions())
    for time, (source, content) in enumerate({first: older, second: newer}.items()):
        write_json(path := storage.home("reviews") / f"{digest(['ann', source])}.json", content | {"source": source})
        os.utime(path, (time, time))
        holdings.give([source, f"review:{path.name}", trained_on], "ann")
        holdings.tie(f"review:{path.name}", source)
    holdings.tie(trained_on, f"review:{path.name}", second)
    assert reviews.reviewed_source("ann", trained_on) == second

    with reviews.reading("ann", first) as review:
        assert [review.decision(text).spans for text in review.texts("done")] == [BUSAN, BUSAN]
        assert (review.types, review.texts("open"), review.texts("later")) == (
            ("직업", "JOB"),
            ["기자가 왔다."],
            ["글쎄."],
        )
        assert (review.done_before("직업"), review.done_before("JOB")) == (
            ["부산에 갔다."],
            ["비가 온다.", "부산에 갔다."],
        )
    assert reviews.reviewed_source("ann", trained_on) in (first, second)
    deletion_of([second], "ann").carry_out()
    assert stored.items() == []


def test_a_damaged_or_later_review_is_left_alone(home):
    shutil.copytree(STORED / "review-1", home / "reviews")
    [path] = (home / "reviews").iterdir()
    for content, said in (('{"version": 1, "decisions": 3}', "damaged"), ('{"version": 99}', "Upgrade kattn")):
        path.write_text(content, encoding="utf-8")
        with pytest.raises(InputError, match=said):
            review_of("ann", "sample")
        assert path.read_text(encoding="utf-8") == content


def test_the_last_step_tells_its_correction_and_rules_are_undone_like_any_step():
    text, person, rule = "부산에 갔다.", (Span(0, 3, "PS"),), Rule("text", "부산", "LC")
    with reviews.editing("ann", "sample") as review:
        review.decide(text, Decision(person), Decision(BUSAN))
        assert (review.last_correction(text), review.last_correction("글쎄.")) == (BUSAN[0], None)
        review.decide(text, Decision(person), Decision(()))
        assert review.last_correction(text) == Span(0, 2, "O")
        review.change_rules([rule], {text: Decision(BUSAN)})
        assert review.last_correction(text) is None
        review.decide("글쎄.", Decision(()), Decision((), "done"))
        review.change_rules([], {})
        review.undo()
        review.undo()
        assert review.rules == (rule,)
        review.undo()
        assert (review.rules, review.decision(text)) == ((), Decision(()))
