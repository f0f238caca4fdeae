import random

import pytest
from seqeval import metrics as seqeval
from sklearn.metrics import f1_score

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.text.bio import bio_labels, decode
from kattn_core.text.metrics import Tally
from kattn_core.text.mistakes import mistakes
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import match_types


def character_tags(text, spans):
    tags = ["O"] * len(text)
    for span in spans:
        tags[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
    return [tag for tag, letter in zip(tags, text, strict=True) if letter != " "]


def agrees_with_seqeval(found, gold, predicted):
    assert found["entity_f1"] == pytest.approx(seqeval.f1_score(gold, predicted, average="macro"))
    assert found["micro_f1"] == pytest.approx(seqeval.f1_score(gold, predicted))
    assert found["precision"] == pytest.approx(seqeval.precision_score(gold, predicted))
    assert found["recall"] == pytest.approx(seqeval.recall_score(gold, predicted))
    assert found["char_f1"] == pytest.approx(f1_score(sum(gold, []), sum(predicted, []), average="macro"))


@pytest.mark.parametrize("seed", range(3))
def test_f1_agrees_with_seqeval_on_random_tags(seed):
    draw, tally, sides = random.Random(seed), Tally(), ([], [])
    for _ in range(60):
        pair = [decode(draw.choices(bio_labels(types), k=9), [(i, i + 1) for i in range(9)]) for types in ("AB", "ABC")]
        tally.add("가" * 9, *pair)
        for side, spans in zip(sides, pair, strict=True):
            side.append(character_tags("가" * 9, spans))
    agrees_with_seqeval(tally.to_json(), *sides)


def test_evaluating_a_model_agrees_with_seqeval(tagger, sample):
    corpus = sample.select(80)
    found = kattn.evaluate(tagger, corpus, errors=True)
    entities = [kattn.analyze(tagger, s.text, split=False).to_json()["entities"] for s in corpus]
    predicted = [
        character_tags(s.text, [Span(e["start"], e["end"], e["type"]) for e in own])
        for s, own in zip(corpus, entities, strict=True)
    ]
    agrees_with_seqeval(found, [character_tags(s.text, s.spans) for s in corpus], predicted)
    assert found["entity_f1"] > 0.6
    assert sum(bool(error["gold"]) for error in found["errors"]) == round(
        (1 - found["recall"]) * sum(len(s.spans) for s in corpus)
    )
    assert found["notes"][-1].startswith("Warning: 80 of these 80 sentences")


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ([Span(0, 4, "LC")], ["tokenizer"]),
        ([Span(0, 2, "LC")], ["boundary"]),
        ([Span(0, 3, "PS")], ["type"]),
        ([Span(0, 2, "PS")], ["boundary_and_type"]),
        ([Span(5, 7, "PS")], ["missed", "spurious"]),
        ([Span(0, 3, "LC")], []),
    ],
)
def test_errors_by_kind(predicted, kinds):
    tokens = Tokens("서울역에 갔다", (1, 2, 3), (0, 2, 5), (2, 4, 7))
    assert [error["kind"] for error in mistakes(tokens, [Span(0, 3, "LC")], predicted)] == kinds


def test_types_are_matched_visibly_or_refused(tagger, sample):
    def renamed(names):
        corpus = sample.select(40)
        spans = [tuple(Span(x.start, x.end, names.get(x.type, x.type)) for x in s.spans) for s in corpus]
        return Corpus("renamed", tuple(Sentence(s.text, own) for s, own in zip(corpus, spans, strict=True)))

    plain, matched = kattn.evaluate(tagger, renamed({})), kattn.evaluate(tagger, renamed({"PS": "PER"}))
    assert [matched[key] for key in ("entity_f1", "accuracy")] == pytest.approx([plain["entity_f1"], plain["accuracy"]])
    assert "Types were matched: PS → PER." in matched["notes"]
    strange = {kind: f"X{kind}" for kind in sample.types}
    with pytest.raises(InputError, match="nothing in common"):
        kattn.evaluate(tagger, renamed(strange))
    assert kattn.evaluate(tagger, renamed(strange), type_map=strange)["entity_f1"] == pytest.approx(plain["entity_f1"])


def test_only_different_tag_sets_are_cut_down():
    assert match_types(["PER", "LOC", "MISC"], ["PS", "LC", "DT"]).ignored == {"MISC", "DT"}
    assert match_types(["PS", "LC", "DT"], ["PER", "LOC"]).ignored == {"DT"}
    assert match_types(["PS", "LC"], ["PS"]).ignored == match_types(["PS"], ["PS", "LC"]).ignored == set()
