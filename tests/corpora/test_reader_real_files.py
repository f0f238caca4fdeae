"""Real files that the project holds no copy of. KATTN_SHARED names their folder."""

import json
import re
import unicodedata

import pytest

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.sources import read_corpus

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
        as_read = [{"text": s.text, "entities": [[e.start, e.end, e.type] for e in s.spans or ()]} for s in corpus]
        assert as_read == case["sentences"], case["file"]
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


def test_klues_rows_give_the_names_that_its_own_headers_mark(shared):
    path = shared / "klue/ner-dev.tsv"
    headers = re.findall(r"(?m)^## klue-ner\S+\t(.*)", path.read_text(encoding="utf-8"))
    marked = [[(name.strip(), kind) for name, kind in re.findall(r"<([^<>]+):([A-Z]{2})>", line)] for line in headers]
    read = [[(entity["text"], entity["type"]) for entity in sentence.entities()] for sentence in read_corpus(path)]
    plain = [index for index, line in enumerate(headers) if line.count("<") == line.count(">") == len(marked[index])]
    assert len(plain) > 3_900 and [read[index] for index in plain] == [marked[index] for index in plain]


@pytest.mark.parametrize("name", ["doccano-flat.jsonl", "doccano-nested.jsonl"])
def test_the_outermost_spans_are_those_of_the_file(shared, name):
    records = expected(shared, f"formats/{name}")
    for record, sentence in zip(records, read_corpus(shared / "formats" / name), strict=True):
        ranges = {(start, end) for start, end, _ in record["label"]}
        outermost = {(a, b) for a, b in ranges if not any(c <= a and b <= d for c, d in ranges - {(a, b)})}
        assert {(span.start, span.end) for span in sentence.spans} == outermost
        assert all([span.start, span.end, span.type] in record["label"] for span in sentence.spans)


@pytest.mark.parametrize(("name", "head"), [("klue/dp-dev.tsv", 4), ("formats/ud-gsd.conllu", 6)])
def test_trees_are_the_files_own_columns(shared, name, head):
    lines = (shared / name).read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if re.match(r"\d+\t", line)]
    words = [(sentence.text, word) for sentence in read_corpus(shared / name) for word in sentence.words]
    arcs = [(0 if word.head is None else word.head + 1, word.relation) for _, word in words]
    assert arcs == [(int(row[head]), row[head + 1]) for row in rows]
    for (text, word), row in zip(words, rows, strict=True):  # some of KLUE's rows spell a number or a quote otherwise
        assert text[word.start : word.end] == row[1] or re.search(r"[\d'\"]", row[1])
