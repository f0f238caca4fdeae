import json

import pytest

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.evaluation.schema import is_question, settle_empty_rows


def opened_up_to(corpus, count):
    return corpus.with_spans(sentence.spans if number < count else () for number, sentence in enumerate(corpus))


def test_unopened_rows_stop_a_test_until_the_user_answers(run, tagger, sample, tmp_path):
    corpus = opened_up_to(sample.select(40), 20)
    rows = ({"text": row.text, "label": [[x.start, x.end, x.type] for x in row.spans]} for row in corpus)
    (tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    code, _, error = run("eval --model MODEL --data all.jsonl")
    assert code == 2 and "of the 40 rows of all.jsonl have no label" in error and "--empty-rows skip" in error
    skipped, kept = (
        json.loads(run(f"eval --model MODEL --data all.jsonl --json --empty-rows {answer}")[1])
        for answer in ("skip", "keep")
    )
    opened = kattn.Corpus("opened", tuple(sentence for sentence in corpus if sentence.spans))
    assert skipped["entity_f1"] == kattn.evaluate(tagger, opened)["entity_f1"]
    assert (skipped["sentences"], kept["sentences"]) == (len(opened), 40) and kept["precision"] < 0.7


def test_a_file_that_nobody_opened_is_asked_about_and_cannot_be_skipped(tagger, sample):
    corpus = opened_up_to(sample.select(10), 0)
    with pytest.raises(InputError) as asked:
        settle_empty_rows(corpus, None, lambda: tagger)
    assert is_question(asked.value.message)
    with pytest.raises(InputError, match="none would be left") as refused:
        settle_empty_rows(corpus, "skip", lambda: tagger)
    assert not is_question(refused.value.message)


def test_rows_that_are_rightly_empty_raise_no_question(tagger, sample):
    people = sample.with_spans(tuple(span for span in row.spans if span.type == "PS") for row in sample)
    assert sum(not row.spans for row in people) > len(people) / 3
    assert settle_empty_rows(people, None, lambda: tagger) is people
    few = opened_up_to(sample.select(20), 19)
    assert settle_empty_rows(few, None, lambda: pytest.fail("no model is needed")) is few
