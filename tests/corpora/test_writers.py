"""What kattn writes, it reads back unchanged, and doccano imports."""

import json
import unicodedata

import pytest
from corpus_writers import SENTENCES, json_lines, marked, read_bytes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kattn_core.base.messages import InputError
from kattn_core.corpora.writers import OUTPUT_FORMATS, write_sentences
from kattn_core.text.sentence import Sentence, Span

PIECES = [
    *"목포은O7#<>:,;\"'\\&$_-😀[{␞",
    "## ",
    ":PS>",
    "&lt;",
    "\\t",
    "text",
    "B-LC",
    unicodedata.normalize("NFD", "한"),
]
words = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map(lambda parts: "".join(parts).strip())
gaps = st.sampled_from(["", "", " ", " ", "  ", "\t", "\u3000", "\u200b"])
names = st.one_of(words, st.tuples(words, gaps, words).map("".join))
entities = st.tuples(names, st.sampled_from(["PS", "LC", "OGG_POLITICS", "사람 이름", "city"]))
parts = st.lists(st.tuples(gaps, st.one_of(words, entities), gaps), min_size=1, max_size=4)
sentences = parts.map(lambda triples: marked(*(part for triple in triples for part in triple)))


def contents(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus]


def read(text, name="out"):
    return read_bytes(text.encode(), name)


@pytest.mark.parametrize("to", OUTPUT_FORMATS)
@settings(derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck))
@given(corpus=st.lists(sentences, min_size=1, max_size=3), suffix=st.sampled_from(["txt", "conll", "jsonl"]))
def test_sentences_come_back_unchanged(to, corpus, suffix):
    assert contents(read(write_sentences(corpus, to), f"out.{suffix}")) == contents(corpus)


@pytest.mark.parametrize("to", OUTPUT_FORMATS)
def test_a_file_with_no_entity_is_labelled(to):
    corpus = [marked("비가 온다. 눈도 온다."), marked("맑음")]
    assert contents(read(write_sentences(corpus, to))) == contents(corpus)


def test_usual_text_is_written_in_the_usual_way():
    corpus = [marked(("목포", "LC"), "에 가", id="a")]
    assert write_sentences(corpus, "inline", [[0.5]]) == "<목포:LC>에 가\n"
    assert write_sentences(corpus, "conll", [[0.5]]) == "목\tB-LC\n포\tI-LC\n에\tO\n \tO\n가\tO\n\n"
    record = {"id": "a", "text": "목포에 가", "label": [[0, 2, "LC"]], "confidence": [0.9877]}
    assert json.loads(write_sentences(corpus, "jsonl", [[0.98765]])) == record


def test_conll_keeps_doccanos_rules():
    """Two cells on every line, once its end is stripped; a blank line ends a sentence; no delimiter joins tokens."""
    blocks = write_sentences(SENTENCES, "conll").rstrip("\n").split("\n\n")
    tables = [[line.rstrip().split("\t") for line in block.split("\n")] for block in blocks]
    assert ["".join(token for token, _ in table) for table in tables] == [sentence.text for sentence in SENTENCES]
    assert [line.count("\t") for line in write_sentences([marked("가\t나")], "conll").split("\n")] == [1, 1, 1, 0, 0]


def test_corrections_may_leave_stale_confidences():
    corpus = [*SENTENCES[:2], marked("🎈목", ("포", "LC"), id="e")]
    written = write_sentences(corpus, "jsonl", [[0.5] * len(sentence.spans) for sentence in corpus])
    records = [json.loads(line) | {"Comments": []} for line in written.splitlines()]
    records[0]["label"], records[1]["label"] = [], [[0, 5, "LC"]]
    corrected = read_bytes(json_lines(records), "admin.jsonl")
    assert [sentence.spans for sentence in corrected] == [(), (Span(0, 5, "LC"),), corpus[2].spans]
    assert [sentence.id for sentence in corrected] == [sentence.id for sentence in corpus]


@pytest.mark.parametrize(
    ("sentence", "to"),
    [
        (marked("비가\r\n", ("목포", "LC")), "conll"),
        (marked(("목포", "곳(섬)")), "conll"),
        (marked("가\x01"), "inline"),
    ],
)
def test_what_a_format_cannot_hold_is_left_to_jsonl(sentence, to):
    with pytest.raises(InputError, match=f"{to} can't hold {sentence.text[:1]!r:.2}.*Write jsonl"):
        write_sentences([SENTENCES[0], sentence], to)
    assert contents(read(write_sentences([sentence], "jsonl"))) == contents([sentence])


@pytest.mark.parametrize(
    ("corpus", "to", "cause"),
    [
        (SENTENCES, "xml", "'xml' is no format"),
        ([], "jsonl", "no sentence to write"),
        ([Sentence("비")], "jsonl", "has no labels"),
        ([Sentence("목포", (Span(0, 2, "LC"), Span(1, 2, "PS")))], "jsonl", "overlap"),
    ],
)
def test_refusals(corpus, to, cause):
    with pytest.raises(InputError, match=cause):
        write_sentences(corpus, to)
