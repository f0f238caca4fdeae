"""Real files that the project holds no copy of. KATTN_SHARED names their folder."""

import json
import os
import unicodedata
from pathlib import Path

import pytest

from kattn_core.corpora import read_corpus
from kattn_core.errors import InputError

SHARED = Path(os.environ.get("KATTN_SHARED", ""))
pytestmark = pytest.mark.skipif(not os.environ.get("KATTN_SHARED"), reason="KATTN_SHARED is not set")


def expected():
    return [json.loads(line) for line in (SHARED / "inputs/expected.jsonl").read_text(encoding="utf-8").splitlines()]


def loosely(records):
    def bare(text):
        return unicodedata.normalize("NFC", text).replace(" ", "")

    return [(bare(record["text"]), [(bare(e["text"]), e["type"]) for e in record["entities"]]) for record in records]


def test_labelled_inputs():
    paths = sorted((SHARED / "inputs/labelled").iterdir())
    assert len(paths) >= 16
    for path in paths:
        records = [{"text": sentence.text, "entities": sentence.entities()} for sentence in read_corpus(path)]
        if path.name.startswith(("conll", "inline-nfd")):
            assert loosely(records) == loosely(expected()), path.name
        else:
            assert records == expected(), path.name


@pytest.mark.parametrize("name", ["excel-cp949.csv", "excel-title.csv", "plain-blank-lines.txt"])
def test_unlabelled_inputs(name):
    corpus = read_corpus(SHARED / "inputs/unlabelled" / name)
    assert [(sentence.text, sentence.spans) for sentence in corpus] == [(e["text"], None) for e in expected()]


def test_offsets_after_emoji():
    (sentence,) = read_corpus(SHARED / "inputs/emoji-label-studio.json")
    assert sentence.entities() == [{"text": "부산", "type": "LC", "start": 3, "end": 5}]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing-tag.tsv", "line 4"),
        ("span-past-end.jsonl", "line 2"),
        ("numbered-tags.jsonl", "label order"),
        ("cut-short.json", "cut short"),
        ("empty.txt", "is empty"),
    ],
)
def test_broken_inputs(name, message):
    with pytest.raises(InputError, match=message):
        read_corpus(SHARED / "inputs/broken" / name)


@pytest.mark.parametrize(
    ("name", "sentences", "entities"),
    [
        ("klue/ner-train.tsv.gz", 20_962, 51_152),
        ("klue/ner-dev.tsv", 4_000, 11_390),
        ("formats/doccano-flat.jsonl", 100, 414),
        ("formats/fine-tags.tsv", 100, 418),
    ],
)
def test_counts(name, sentences, entities):
    corpus = read_corpus(SHARED / name)
    assert (len(corpus), sum(len(sentence.spans) for sentence in corpus)) == (sentences, entities)
    assert not name.endswith((".tsv", ".gz")) or all(s.id.endswith(("wikitree", "nsmc")) for s in corpus)


def test_nested_spans_add_up():
    corpus = read_corpus(SHARED / "formats/doccano-nested.jsonl")
    kept = sum(len(sentence.spans) for sentence in corpus)
    assert len(corpus) == 100 and f"Set aside {573 - kept} spans" in " ".join(corpus.notes)


@pytest.mark.parametrize(("name", "sentences"), [("klue/dp-dev.tsv", 1_600), ("formats/ud-gsd.conllu", 200)])
def test_trees(name, sentences):
    corpus = read_corpus(SHARED / name)
    assert len(corpus) == sentences and not corpus.labelled
    for sentence in corpus:
        assert "".join(sentence.text[word.start : word.end] for word in sentence.words) == "".join(
            sentence.text.split()
        )
        assert sum(word.head is None for word in sentence.words) == 1
