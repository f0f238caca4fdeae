import json
import random
import statistics
from dataclasses import replace

import numpy as np
import planted
import pytest
import tiny
import transformers as hf
from scipy.stats import bootstrap
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2
from sklearn.metrics import f1_score

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.evaluation.errors import find_errors
from kattn_core.evaluation.measure import Tally
from kattn_core.tasks.names.predict import tag
from kattn_core.tasks.names.token_layer import Decisions, Tagged
from kattn_core.text.bio import decode
from kattn_core.text.metrics import macro_f1, matches
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap, match_types


def character_tags(text, spans):
    tags = ["O"] * len(text)
    for span in spans:
        tags[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
    return [tag for tag, letter in zip(tags, text, strict=True) if letter != " "]


def agrees_with_seqeval(result, gold, predicted):
    assert result["entity_f1"] == pytest.approx(seqeval.f1_score(gold, predicted, average="macro"))
    assert result["micro_f1"] == pytest.approx(seqeval.f1_score(gold, predicted))
    assert result["precision"] == pytest.approx(seqeval.precision_score(gold, predicted))
    assert result["recall"] == pytest.approx(seqeval.recall_score(gold, predicted))
    assert result["char_f1"] == pytest.approx(f1_score(sum(gold, []), sum(predicted, []), average="macro"))


def test_evaluating_a_model_agrees_with_seqeval(tagger, sample):
    corpus = sample.select(80)
    result = kattn.evaluate(tagger, corpus, errors=True)
    entities = [kattn.analyze(tagger, s.text, split=False).to_json()["entities"] for s in corpus]
    predicted = [
        character_tags(s.text, [Span(e["start"], e["end"], e["type"]) for e in predicted_entities])
        for s, predicted_entities in zip(corpus, entities, strict=True)
    ]
    agrees_with_seqeval(result, [character_tags(s.text, s.spans) for s in corpus], predicted)
    assert result["entity_f1"] > 0.6
    assert sum(bool(error["gold"]) for error in result["errors"]) == round(
        (1 - result["recall"]) * sum(len(s.spans) for s in corpus)
    )
    assert any(note.startswith("Warning: 80 of these 80 sentences") for note in result["notes"])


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
    decisions = Decisions([0, 2, 5], [0, 0, 0], ["O", "B-LC"], np.tile([0.9, 0.1], (3, 1)))
    tagged = Tagged((), (), tuple(predicted), (), decisions)
    assert [error.kind for error in find_errors(tokens, [Span(0, 3, "LC")], tagged, TypeMap(), False)] == kinds


def test_types_are_matched_visibly_or_refused(tagger, sample):
    def renamed(names):
        corpus = sample.select(40)
        spans = [tuple(Span(x.start, x.end, names.get(x.type, x.type)) for x in s.spans) for s in corpus]
        return Corpus(
            "renamed", tuple(Sentence(s.text, renamed_spans) for s, renamed_spans in zip(corpus, spans, strict=True))
        )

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


def test_lenient_and_strict_f1_agree_with_seqeval_on_a_random_taggers_tags(bert, sample):
    """One syllable a word, so that tokens are characters and seqeval can read the model's own tags."""
    draw, sentences = random.Random(0), []
    for _ in range(150):
        tags = draw.choices(tiny.LABELS, k=9)
        text = " ".join(draw.choices("가나다라마바사", k=9))
        sentences.append(Sentence(text, decode(tags, [(place, place + 1) for place in range(0, 18, 2)])))
    result = kattn.evaluate(bert, Corpus("random", tuple(sentences)))
    gold = [character_tags(sentence.text, sentence.spans) for sentence in sentences]
    network = tiny.eager(bert.checkpoint.folder)
    best = (tiny.log_probabilities(network, bert, sentence.text).argmax(-1) for sentence in sentences)
    given = [[tiny.LABELS[label] for label in row] for row in best]
    strict = seqeval.f1_score(gold, given, average="macro", mode="strict", scheme=IOB2)
    assert result["entity_f1"] == pytest.approx(seqeval.f1_score(gold, given, average="macro"))
    assert result["strict_entity_f1"] == pytest.approx(strict) != result["entity_f1"]
    assert result["micro_f1"] == pytest.approx(statistics.harmonic_mean([result["precision"], result["recall"]]))


def test_the_interval_of_an_f1_is_scipys_bootstrap(tagger, sample):
    tally = Tally(sample, tagger, TypeMap())
    tokens = list(map(tagger.tokenize, sample))
    for row in zip(range(len(sample)), tokens, tag(tagger, tokens), strict=True):
        tally.add(*row)
    counts = np.array([matches(*tally.sides[number], tally.types) for number in range(len(sample))])
    rows = (np.arange(len(sample)),)
    settings = {"n_resamples": 2000, "method": "percentile", "random_state": 0}
    wanted = bootstrap(rows, lambda drawn: macro_f1(counts[drawn].sum(0)), **settings)
    assert tally.figures()["entity_f1"].interval == pytest.approx(wanted.confidence_interval, abs=0.005)


def test_two_models_get_a_paired_difference(tagger, bert, sample):
    same, worse = (kattn.evaluate(tagger, sample.select(40), other=other) for other in (tagger, bert))
    assert same["other"]["difference"]["entity_f1"] == {"value": 0, "low": 0, "high": 0}
    assert same["intervals"]["entity_f1"]["low"] < same["entity_f1"]
    gap = worse["entity_f1"] - kattn.evaluate(bert, sample.select(40))["entity_f1"]
    assert 0 < worse["other"]["difference"]["entity_f1"]["low"] < gap
    assert worse["other"]["difference"]["entity_f1"]["value"] == pytest.approx(gap)


def test_each_breakdown_covers_every_entity_once(bert, sample):
    corpus = sample.select(40)
    result = kattn.evaluate(bert, corpus, train_data=sample.select(10))["breakdown"]
    assert list(result) == ["seen", "length", "fused", "follows"]
    for groups in result.values():
        assert sum(group["gold"] for group in groups.values()) == sum(len(sentence.spans) for sentence in corpus)
    assert (
        result["seen"]["no"]["gold"]
        > result["seen"]["yes"]["gold"]
        >= sum(len(sentence.spans) for sentence in sample.select(10))
    )
    assert "seen" not in kattn.evaluate(bert, corpus)["breakdown"]


def test_a_wrong_label_comes_first_with_the_models_confidence(particle_reader):
    corpus = planted.particle_corpus().select(sample=30)
    spans = [
        (replace(sentence.spans[0], type="PS"),) if "부산" in sentence.text else sentence.spans for sentence in corpus
    ]
    result = kattn.evaluate(particle_reader, corpus.with_spans(spans), errors=True, sort_errors="name")
    error = result["errors"][0]
    assert [group["name"] for group in result["error_groups"]] == ["부산"]
    network = tiny.eager(particle_reader.checkpoint.folder)
    wanted = tiny.log_probabilities(network, particle_reader, error["text"])[2].exp()
    assert (error["tag"], error["runner_up"]["tag"], error["gold_tag"]) == ("B-LC", "O", "B-PS")
    result = error["confidence"], error["runner_up"]["probability"], error["gold_probability"]
    assert result == pytest.approx(wanted[[0, 4, 2]].tolist(), rel=1e-3)


def test_a_corpus_that_came_as_words_scores_as_transformers_and_seqeval_do(hub_model, tmp_path):
    rows = [
        "B./B-PER Young/I-PER met/O J./B-PER Okonkwo/I-PER in/O St./B-LOC Louis/I-LOC ./O",
        "The/O U.S./B-LOC envoy/O thanked/O M./B-PER Vandersloot/I-PER of/O A.C./B-ORG Milan/I-ORG ./O",
    ]
    words, gold = ([[pair.split("/")[side] for pair in row.split()] for row in rows] for side in (0, 1))
    lines = "\n\n".join(row.replace(" ", "\n").replace("/", " ") for row in rows)
    (tmp_path / "words.conll").write_text(lines, encoding="utf-8")
    model, given = hub_model("dslim/bert-base-NER"), []
    source, network = hf.AutoTokenizer.from_pretrained(model.checkpoint.folder), tiny.eager(model.checkpoint.folder)
    for sentence_words in words:
        encoded = source(sentence_words, is_split_into_words=True, return_tensors="pt")
        best = network(**encoded).logits[0].argmax(-1).tolist()
        given.append(
            [network.config.id2label[best[encoded.word_to_tokens(n).start]] for n in range(len(sentence_words))]
        )
    result = kattn.evaluate(model, kattn.read_corpus(tmp_path / "words.conll"))
    assert result["micro_f1"] == pytest.approx(seqeval.f1_score(gold, given)) and result["micro_f1"] > 0.8
    assert any("(rule: first)" in note for note in result["notes"])


def test_seen_names_come_from_a_data_sets_train_split(run, sample, tmp_path):
    (tmp_path / "set").mkdir()
    for split, sentences in (("train", sample.sentences[:1]), ("validation", sample.sentences[1:6])):
        rows = (
            {"text": sentence.text, "label": [[x.start, x.end, x.type] for x in sentence.spans]}
            for sentence in sentences
        )
        (tmp_path / f"set/{split}.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    result = json.loads(run("eval --model MODEL --data set --train-data set --json")[1])
    assert result["breakdown"]["seen"]["no"]["gold"] > 0
