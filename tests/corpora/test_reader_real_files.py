"""Real files that the project holds no copy of. KATTN_SHARED names their folder."""

import json
import unicodedata

import pytest

from kattn_core.base.errors import InputError
from kattn_core.corpora import ReadOptions, read_corpus

CAUSES = {
    "aihub-keywords.json": "'taglist' holds entities with no offsets.*not a number",
    "docbin.spacy": "spaCy DocBin.*Export it",
    "label-studio-url.json": "addresses of their texts.*not the texts",
    "doccano-crlf.jsonl": "crlf as one.*'도하람', '부산'.*--offsets",
    "doccano-graphemes.jsonl": "graphemes.*'김도윤', '부산'.*--offsets",
    "hard-wrapped.txt": "wrapped at one width.*--format to wrapped",
    "webanno.tsv": "WebAnno TSV.*Export it",
}
REMEDIES = {
    "doccano-crlf.jsonl": ReadOptions(offsets="crlf as one"),
    "doccano-graphemes.jsonl": ReadOptions(offsets="graphemes"),
    "hard-wrapped.txt": ReadOptions(format="wrapped"),
}


def expected(shared, name="inputs/expected.jsonl"):
    return [json.loads(line) for line in (shared / name).read_text(encoding="utf-8").splitlines()]


def test_exports(shared):
    cases = expected(shared, "inputs/exports/expected.jsonl")
    assert len(cases) >= 34
    for case in cases:
        path = shared / "inputs/exports" / case["file"]
        options = ReadOptions()
        if case["file"] in CAUSES:
            assert "error" in case or case["may_refuse"]
            with pytest.raises(InputError, match=CAUSES[case["file"]]):
                read_corpus(path)
            if (options := REMEDIES.get(case["file"])) is None:
                continue
        corpus = read_corpus(path, options)
        found = [{"text": s.text, "entities": [[e.start, e.end, e.type] for e in s.spans or ()]} for s in corpus]
        assert found == case["sentences"], case["file"]
        assert corpus.labelled == any(sentence["entities"] for sentence in case["sentences"]), case["file"]


def loosely(records):
    def bare(text):
        return unicodedata.normalize("NFC", text).replace(" ", "")

    return [(bare(record["text"]), [(bare(e["text"]), e["type"]) for e in record["entities"]]) for record in records]


def test_labelled_inputs(shared):
    paths = sorted((shared / "inputs/labelled").iterdir())
    assert len(paths) >= 16
    for path in paths:
        records = [{"text": sentence.text, "entities": sentence.entities()} for sentence in read_corpus(path)]
        if path.name.startswith(("conll", "inline-nfd")):
            assert loosely(records) == loosely(expected(shared)), path.name
        else:
            assert records == expected(shared), path.name


@pytest.mark.parametrize("name", ["excel-cp949.csv", "excel-title.csv", "plain-blank-lines.txt"])
def test_unlabelled_inputs(shared, name):
    corpus = read_corpus(shared / "inputs/unlabelled" / name)
    assert [(sentence.text, sentence.spans) for sentence in corpus] == [(e["text"], None) for e in expected(shared)]


def test_offsets_after_emoji(shared):
    (sentence,) = read_corpus(shared / "inputs/emoji-label-studio.json")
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
def test_broken_inputs(shared, name, message):
    with pytest.raises(InputError, match=message):
        read_corpus(shared / "inputs/broken" / name)


@pytest.mark.parametrize(
    ("name", "sentences", "entities"),
    [
        ("klue/ner-train.tsv.gz", 20_962, 51_152),
        ("klue/ner-dev.tsv", 4_000, 11_390),
        ("formats/doccano-flat.jsonl", 100, 414),
        ("formats/fine-tags.tsv", 100, 418),
    ],
)
def test_counts(shared, name, sentences, entities):
    corpus = read_corpus(shared / name)
    assert (len(corpus), sum(len(sentence.spans) for sentence in corpus)) == (sentences, entities)
    assert not name.endswith((".tsv", ".gz")) or all(s.id.endswith(("wikitree", "nsmc")) for s in corpus)


def test_nested_spans_add_up(shared):
    corpus = read_corpus(shared / "formats/doccano-nested.jsonl")
    kept = sum(len(sentence.spans) for sentence in corpus)
    assert len(corpus) == 100 and f"Set aside {573 - kept} spans" in " ".join(corpus.notes)


@pytest.mark.parametrize(("name", "sentences"), [("klue/dp-dev.tsv", 1_600), ("formats/ud-gsd.conllu", 200)])
def test_trees(shared, name, sentences):
    corpus = read_corpus(shared / name)
    assert len(corpus) == sentences and not corpus.labelled
    for sentence in corpus:
        assert "".join(sentence.text[word.start : word.end] for word in sentence.words) == "".join(
            sentence.text.split()
        )
        assert sum(word.head is None for word in sentence.words) == 1
