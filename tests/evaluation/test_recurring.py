"""Mistakes that recur, in a test and in a review."""

import json
import shutil
from collections import Counter
from dataclasses import replace

import planted
import pytest

import kattn_core as kattn
from kattn_core.base.result import from_stored, to_stored
from kattn_core.cli.terminal import in_brief
from kattn_core.evaluation.errors import grouped, unlike_notes
from kattn_core.evaluation.presenter import excerpt, how_often
from kattn_core.evaluation.schema import TaggingError
from kattn_core.studies.review.run import _doubtful_shapes
from kattn_core.studies.review.schema import PredictedName, RankedSentence
from kattn_core.studies.table import study_of
from kattn_core.text.mending import whole_words
from kattn_core.text.places import ShapeGroup
from kattn_core.text.sentence import Entity
from kattn_core.training.splits import held_out_name


def name(text, words, kind):
    return Entity(words, kind, text.index(words), text.index(words) + len(words))


def printed(answer):
    return in_brief(study_of(answer.result).present(answer.result))


def spurious(text, words, kind):
    return TaggingError("spurious", text, (), (name(text, words, kind),), (), confidence=0.5)


@pytest.mark.parametrize(
    ("text", "part", "whole"),
    [
        ("법원은 2011나4527을 보았다", "2011", "2011나4527"),
        ("법원은 2011나4527을 보았다", "4527", "2011나4527"),
        ("3. 결론", "3", "3."),
        ("값은 3.5다", "3", "3.5"),
        ("부산에서 왔다.", "부산", "부산"),
        ("여기는 부산.", "부산", "부산"),
    ],
)
def test_a_name_is_widened_to_its_word_without_the_particle(text, part, whole):
    span = whole_words(text, name(text, part, "QT").span)
    assert text[span.start : span.end] == whole


def test_errors_are_grouped_by_shape_with_the_commonest_first():
    first, second, dated = "사건 2011나4527 판결", "앞의 1998나3 판결을 본다", "그는 2020. 3. 4. 떠났다"
    day = name(dated, "2020. 3. 4.", "DT")
    errors = [
        spurious("1. 절도", "1", "QT"),
        TaggingError("boundary", dated, (day,), (name(dated, "2020. 3. 4", "DT"),), (day,), confidence=0.9),
        spurious(first, "2011", "DT"),
        spurious(first, "4527", "QT"),
        spurious(second, "1998", "DT"),
        spurious("12. 결론", "12.", "QT"),
    ]
    groups = grouped(errors)
    assert [(group.shape, group.count, group.types) for group in groups] == [
        ("0나0", 3, {"O": 3}),
        ("0.", 2, {"O": 2}),
        ("0. 0. 0.", 1, {"DT": 1}),
    ]
    assert [excerpt(place, 3).plain for place in groups[0].examples] == [
        "사건 <2011:DT>나<4527:QT> 판결",
        "앞의 <1998:DT>나3 …",
    ]


def test_a_tests_groups_cover_its_errors_and_are_printed(particle_reader):
    corpus = planted.particle_corpus().select(sample=30)
    wrong = [(replace(row.spans[0], type="PS"),) if "부산" in row.text else row.spans for row in corpus]
    result = kattn.evaluate(particle_reader, corpus.with_spans(wrong), errors=True)
    [group] = result["error_groups"]
    assert group["types"] == {"PS": len(result["errors"])} and group["count"] > 1
    assert "Recurring mistakes" in printed(result) and "<부산:LC>" in printed(result)
    assert "Recurring mistakes" not in printed(kattn.evaluate(particle_reader, corpus, errors=True))


def test_a_review_lists_only_shapes_that_recur_with_doubt_or_two_types():
    def tagged(text, words, kind, confidence):
        predicted = PredictedName(**vars(name(text, words, kind)), confidence=confidence)
        return RankedSentence(0, "", text, None, (predicted,), confidence, 0, ())

    sentences = [
        *(tagged(f"{number}. 절도", str(number), "QT", 0.6) for number in (1, 2)),
        *(tagged(f"{year}년에 왔다", f"{year}년", "DT", 0.99) for year in (1999, 2000, 2001)),
        *(tagged(f"한국이 {verb}", "한국", kind, 0.95) for verb, kind in (("이겼다", "OG"), ("덥다", "LC"))),
        tagged("양형의 까닭", "양형", "PS", 0.3),
    ]
    shapes = [(group.shape, group.types) for group in _doubtful_shapes(sentences)]
    assert shapes == [("0.", {"QT": 2}), ("한국", {"OG": 1, "LC": 1})]


def test_counts_are_put_into_words():
    assert how_often({"OG": 9, "O": 4}) == "an organisation 9 times and no name 4 times"
    assert how_often({"JOB": 1}) == "a name of type JOB once"


def test_a_group_stored_by_name_still_opens():
    group = from_stored({"name": "3월", "count": 2, "confidence": 0.5}, ShapeGroup)
    assert (group.name, group.shape, group.count, group.examples) == ("3월", "0월", 2, ())


def test_a_held_out_part_reads_well_in_a_caption():
    for stored in ("5% of a.txt, held out", "a.txt, held out", "a.txt, held out from training"):
        assert held_out_name(stored) == "a.txt, held out from training"


def says_unlike(notes):
    return any("unlike what the model learnt from" in note for note in notes)


def test_text_is_unlike_only_if_the_doubt_is_much_greater_and_beyond_chance(fused_tagger, sample, tmp_path):
    folder = shutil.copytree(fused_tagger, tmp_path / "tagger")
    figures = to_stored(kattn.evaluate(kattn.load_model(folder, tagging="tokens"), sample).result)
    figures["calibration"]["confidence"], figures["notes"] = 0.9, []
    record = json.loads((folder / "kattn.json").read_text(encoding="utf-8"))
    (folder / "kattn.json").write_text(json.dumps(record | {"figures": figures}), encoding="utf-8")
    model = kattn.load_model(folder, tagging="tokens")
    assert says_unlike(unlike_notes(model, Counter({0.6: 100, 1.0: 100})))
    assert not unlike_notes(model, Counter({0.88: 5000}))  # lower, but not by much
    assert not unlike_notes(model, Counter({0.1: 6, 1.0: 26}))  # a few doubtful names among few
    assert not unlike_notes(model, Counter({0.5: 29}))


@pytest.mark.slow
def test_court_rulings_are_unlike_what_the_starter_learnt_from_and_klue_is_not(starter, shared, tmp_path):
    rulings = kattn.read_corpus(shared / "tasks/rulings.jsonl")
    review = kattn.review(starter, rulings.with_spans([()] * len(rulings)))
    assert says_unlike(review["notes"]) and {"0.", "0나0"} <= {group["shape"] for group in review["shapes"][:3]}
    assert says_unlike(kattn.evaluate(starter, rulings, empty_rows="keep")["notes"])
    assert says_unlike(kattn.tag(starter, rulings, tmp_path / "tagged.jsonl")["notes"])
    assert not says_unlike(kattn.review(starter, kattn.read_corpus(shared / "klue/ner-dev.tsv", sample=100))["notes"])
