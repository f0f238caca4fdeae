"""Spans survive a trip through every format."""

import unicodedata

import pytest
from corpus_writers import WRITERS, json_lines, marked, read_bytes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck)
)

PIECES = ["목포", "은", "김", "漢", "😀", "Ab", "O", "7", "#", ",", ";", '"', "'", "-", "$", "\\", "가\u200b나"]
words = st.lists(st.sampled_from([*PIECES, unicodedata.normalize("NFD", "한글")]), min_size=1, max_size=3).map("".join)
gaps = st.sampled_from(["", " ", " ", "  ", "\u3000", "\xa0"])
names = st.one_of(words, st.tuples(words, gaps, words).map("".join))
entities = st.tuples(names, st.sampled_from(["PS", "LC", "OGG_POLITICS", "GPE"]))
parts = st.lists(st.tuples(st.one_of(words, entities), gaps), max_size=5)
# An entity and some words at the end make any corpus recognisably labelled.
sentences = parts.map(
    lambda pairs: marked(*(p for pair in pairs for p in pair), ("여수", "LC"), "에 간다 지금", id="a")
)


@pytest.mark.parametrize("name", WRITERS)
@seeded
@given(corpus=st.lists(sentences, min_size=1, max_size=3))
def test_spans_survive_every_format(name, corpus):
    read = read_bytes(WRITERS[name](corpus), "data.txt")
    assert [(s.text, s.spans) for s in read] == [(s.text, s.spans) for s in corpus]


@settings(seeded, max_examples=100)
@given(text=st.text(" 가각a😀\u200b\u3000", min_size=1, max_size=12), data=st.data())
def test_an_entity_is_its_slice_whatever_the_spans(text, data):
    text = f"목{text}"
    edges = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    label = [[*pair, "X"] for pair in data.draw(st.lists(edges, min_size=1, max_size=5))]
    (sentence,) = read_bytes(json_lines([{"text": text, "label": label, "offsets": "code points"}]), "data")
    end = 0
    for entity in sentence.entities():
        assert entity["text"] == text[entity["start"] : entity["end"]] == entity["text"].strip(" \u200b\u3000")
        assert end <= entity["start"] < entity["end"]
        assert any(first <= entity["start"] and entity["end"] <= last for first, last, _ in label)
        end = entity["end"]
    assert sentence.text == text
