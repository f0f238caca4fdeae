import shutil
from pathlib import Path

import pytest

from kattn_core import InputError, ReadOptions, Span
from kattn_core.jobs import reviews, stored
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.reviews import Decision
from kattn_core.jobs.uploads import keep_upload, open_source
from kattn_core.store import holdings

pytestmark = pytest.mark.usefixtures("home")
BUSAN = (Span(0, 2, "LC"),)


def review_of(person, source):
    with reviews.editing(person, source) as review:
        review.decide("부산에 갔다.", Decision(()), Decision(BUSAN, "done", "7"))
        review.decide("비가 온다.", Decision(BUSAN), Decision((), "done"))
        review.decide("기자가 왔다.", Decision(()), Decision((Span(0, 2, "JOB"),)), "JOB")
        review.decide("글쎄.", Decision(()), Decision((), "later"))
    return review


def test_only_accepted_sentences_are_trained_on():
    review = review_of("ann", "sample")
    upload = reviews.keep_for_training("ann", "sample", "reviewed.jsonl")
    assert [(row.text, row.spans) for row in open_source(upload)] == [("부산에 갔다.", BUSAN), ("비가 온다.", ())]
    assert review.done_before("JOB") == ["부산에 갔다.", "비가 온다."]
    assert (reviews.reviewed_source("ann", upload), reviews.reviewed_source("bob", upload)) == ("sample", None)


def test_undoing_goes_back_through_every_step_after_reopening():
    review_of("ann", "sample")
    for _ in range(3):
        with reviews.editing("ann", "sample") as review:
            review.undo()
    review = reviews.open_review("ann", "sample")
    assert (review.types, review.texts("done"), review.texts("open")[-1]) == ((), ["부산에 갔다."], "비가 온다.")
    assert review.decisions["비가 온다."].spans == BUSAN


def test_a_review_is_its_visitors_alone_and_goes_with_its_upload(home):
    source = keep_upload([("raw.txt", "부산에 갔다.".encode())], ReadOptions())
    holdings.give([source], "ann")
    review_of("ann", source)
    reviews.keep_for_training("ann", source, "reviewed.jsonl")
    things = [item.id for item in stored.items()]
    assert len(things) == 3 and holdings.seen_by("ann", things) == things and holdings.seen_by("bob", things) == []
    assert reviews.open_review("bob", source).decisions == {}
    deletion_of([source], "ann").carry_out()
    assert not [path for path in home.rglob("*") if path.is_file() and "부산".encode() in path.read_bytes()]


def test_a_stored_review_opens_and_a_damaged_or_later_one_is_left_alone(home):
    shutil.copytree(Path(__file__).parents[1] / "stored/review-1", home / "reviews")
    review = reviews.open_review("ann", "sample")
    assert review.decisions["부산에 갔다."] == Decision(BUSAN, "done", "7") and len(review.undo_steps) == 4
    [path] = (home / "reviews").iterdir()
    for content, said in (('{"version": 1, "decisions": 3}', "damaged"), ('{"version": 99}', "Upgrade kattn")):
        path.write_text(content, encoding="utf-8")
        with pytest.raises(InputError, match=said):
            review_of("ann", "sample")
        assert path.read_text(encoding="utf-8") == content
