"""Gold labels that follow other conventions than the model's: whole words, fine types, other tag sets."""

import json
import re
from dataclasses import replace
from itertools import cycle

import pytest
from seqeval import metrics as seqeval

import kattn_core as kattn
from kattn_core import Corpus, Sentence, Span
from kattn_core.tasks.names.predict import tag
from kattn_core.text.types import WHOLE_WORDS_NOTE, match_corpus, match_types, word_rule

KLUE = ("DT", "LC", "OG", "PS", "QT", "TI")


def word_tags(text, spans):
    tags = []
    for word in re.finditer(r"\S+", text):
        span = next((span for span in spans if span.start < word.end() and word.start() < span.end), None)
        tags.append("O" if span is None else f"{'B' if span.start >= word.start() else 'I'}-{span.type}")
    return tags


def test_whole_word_gold_scores_as_seqeval_does_on_words(tagger, sample, tmp_path):
    corpus = sample.select(60)
    gold = [word_tags(row.text, row.spans) for row in corpus]
    lines = (
        "\n".join(map("\t".join, zip(row.text.split(), tags, strict=True)))
        for row, tags in zip(corpus, gold, strict=True)
    )
    (tmp_path / "words.conll").write_text("\n\n".join(lines), encoding="utf-8")
    words = kattn.read_corpus(tmp_path / "words.conll")
    tagged = tag(tagger, list(map(tagger.tokenize, words)))
    predicted = [word_tags(row.text, given.spans) for row, given in zip(words, tagged, strict=True)]
    result = kattn.evaluate(tagger, words)
    assert result["micro_f1"] == pytest.approx(seqeval.f1_score(gold, predicted), abs=0.01)
    assert result["micro_f1"] > 0.7 and WHOLE_WORDS_NOTE in result["notes"]
    few = words.select(8)
    ablated = kattn.ablate(tagger, few, parts=["exact"])
    assert ablated["entity_f1"] == pytest.approx(kattn.evaluate(tagger, few)["entity_f1"])
    right = kattn.scan(tagger, few).heatmap("cohesion", kattn.Slice(correct=True))
    assert right.count > 5


def test_words_may_stop_at_punctuation():
    sentence = Sentence("김도윤은 서울에서, 부산으로 갔다.", (Span(0, 4, "PS"), Span(5, 9, "LC"), Span(11, 15, "LC")))
    widen = word_rule(Corpus("words", (sentence,)))
    assert widen(sentence, [Span(0, 3, "PS"), Span(5, 7, "LC"), Span(11, 13, "LC")]) == sentence.spans


def test_exact_gold_is_never_widened(sample):
    assert word_rule(sample) is None
    assert (
        word_rule(Corpus("bare", (Sentence("김도윤 씨가 부산 여행을 갔다.", (Span(0, 3, "PS"), Span(7, 9, "LC"))),)))
        is None
    )


def test_real_corpora_are_not_taken_for_whole_words(shared):
    fine = kattn.read_corpus(shared / "klue/fine-dev.tsv.gz")
    assert word_rule(fine) is None
    types = match_corpus(KLUE, fine)
    assert {kind: types.rename(kind) for kind in ("PS_NAME", "LCP_CITY", "LC_OTHERS", "OGG_MEDIA", "TM_COLOR")} == {
        "PS_NAME": "PS",
        "LCP_CITY": "LC",
        "LC_OTHERS": "LC",
        "OGG_MEDIA": "OG",
        "TM_COLOR": None,
    }
    assert types.left_out["CV_POSITION"] == 660


@pytest.mark.parametrize("places", [("GPE", "LOC"), ("LCP_CITY", "LCG_RIVER", "LC_OTHERS"), ("LC", "GPE")])
def test_several_gold_types_count_as_one_of_the_models(tagger, sample, places):
    corpus, names = sample.select(40), cycle(places)
    split = corpus.with_spans(
        tuple(replace(span, type=next(names)) if span.type == "LC" else span for span in row.spans) for row in corpus
    )
    plain, result = kattn.evaluate(tagger, corpus), kattn.evaluate(tagger, split)
    assert result["types"] == plain["types"] and result["left_out"] == {}


def test_types_that_both_sides_tell_apart_stay_apart():
    assert match_types(["GPE", "LOC"], ["GPE", "LOC"]).names == {}
    assert match_types(["PS", "PS_JOB"], ["PS_JOB"]).names == {}
    assert match_types(["PS_NAME", "PS_PET"], ["PS"]).names == {"PS_NAME": "PS", "PS_PET": "PS"}
    assert match_types(["LC"], ["FAC", "GPE", "LOC"], {"FAC": "LOC"}).names == dict.fromkeys(
        ["FAC", "GPE", "LOC"], "LC"
    )


def test_a_result_that_leaves_out_gold_entities_leads_with_how_many(run, tmp_path):
    rows = "<민수:PERSON>는 <김치:FOOD>와 <국수:FOOD>를 먹었다.\n<부산:GPE>에 갔다."
    (tmp_path / "gold.txt").write_text(rows, encoding="utf-8")
    line = "eval --model MODEL --data gold.txt"
    result = json.loads(run(line, "--json")[1])
    assert result["left_out"] == {"FOOD": 2}
    assert result["notes"][0].startswith("2 of the 4 gold entities (50%) are left out")
    assert run(line)[1].splitlines()[1] == result["notes"][0]


@pytest.mark.parametrize(
    ("model", "corpus", "apart", "left_out"),
    [
        ([*KLUE, "JOB"], KLUE, [], {"JOB"}),
        ([*KLUE, "JOB", "LAW"], [*KLUE, "JOB"], [], {"LAW"}),
        ([*KLUE, "JOB"], ["JOB"], [], set(KLUE)),
        ([*KLUE, "JOB"], KLUE[:-1], [], {"JOB"}),  # merely short of TI
        ([*KLUE, "JOB"], [*KLUE, "JOB"], [], set()),
        (["FOOD", "DRINK"], ["FOOD"], [], set()),
        (["FOOD", "DRINK"], ["FOOD"], [["DRINK"]], {"DRINK"}),
    ],
)
def test_an_added_type_counts_only_on_labels_that_have_it(model, corpus, apart, left_out):
    assert match_types(model, corpus, apart=apart).ignored == left_out
