import tempfile
import unicodedata
from functools import cache
from pathlib import Path

import pytest
import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

import kattn_core as kattn
from kattn_core import Span
from kattn_core.loading.tokenizer_files import read_tokenizer_files
from kattn_core.text.metrics import macro_f1, matches, without_spaces
from kattn_core.text.tokens import Tokens, most_central, windows
from kattn_core.text.unicode import as_read, compose

KINDS = ["wordpiece", "unigram", "bytes"]
PARTS = [
    "부산",
    "에",
    " ",
    "  ",
    "\u3000",
    "\u200b",
    "😀",
    "漢",
    "é",
    "e\u0301",
    "\u1100\u1161",
    "<s>",
    "[SEP]",
    "뷁",
    "㈜",
]
QUICK = settings(derandomize=True, database=None, max_examples=100, deadline=None)
# 나는 | ▁ | 서울 | 역에 | 갔다
TOKENS = Tokens("나는 서울역에 갔다", (1, 2, 3, 4, 5), (0, 3, 3, 5, 8), (2, 3, 5, 7, 10))


@cache
def tokenizer_of(kind):
    with tempfile.TemporaryDirectory() as folder:
        tiny.tokenizer(kind).save_pretrained(folder)
        return read_tokenizer_files(Path(folder), {}, kind)


def test_a_span_is_the_tokens_anchored_in_it():
    [span] = TOKENS.align([Span(3, 6, "LC")])
    assert (span.tokens, span.fused) == ((2, 3), True)
    assert TOKENS.tags([Span(3, 6, "LC")]) == ["O", None, "B-LC", "I-LC", "O"]
    assert TOKENS.tags([Span(3, 6, "LC")], first_subwords=True) == ["O", None, "B-LC", None, "O"]
    assert TOKENS.align([Span(4, 5, "LC")]) == ()


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        (["O", None, "I-LC", "I-LC", "O"], [(3, 7, "LC")]),
        (["O", None, "B-LC", "I-PS", "O"], [(3, 5, "LC"), (5, 7, "PS")]),
        (["B-PS", None, "I-PS", "O", "O"], [(0, 5, "PS")]),
        (["O", None, "B-LC", "B-LC", "O"], [(3, 5, "LC"), (5, 7, "LC")]),
        (["O", None, "B-LC", None, "O"], [(3, 7, "LC")]),
        (["S-PS", None, "I-PS", "E-PS", "I-PS"], [(0, 2, "PS"), (3, 7, "PS"), (8, 10, "PS")]),
    ],
)
def test_decoding(tags, spans):
    assert TOKENS.decode(tags) == tuple(Span(*span) for span in spans)


@pytest.mark.parametrize("kind", KINDS)
@QUICK
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=8).map("".join))
def test_offsets_are_into_the_text_as_given(kind, text):
    tokenizer = tokenizer_of(kind)
    tokens = tokenizer(text)
    assert compose(text).text == unicodedata.normalize("NFC", text)
    assert tokens.ids == tokenizer(unicodedata.normalize("NFD", text)).ids
    assert not set(tokens.ids) & {*tokenizer.prefix, *tokenizer.suffix}
    anchors = [tokens.starts[token] for token in tokens.anchored]
    assert anchors == sorted(anchors)
    assert not any(text[anchor].isspace() or text[anchor] == "\u200b" for anchor in anchors)
    covered = {place for token in tokens.anchored for place in range(tokens.starts[token], tokens.ends[token])}
    assert covered >= {place for place, letter in enumerate(text) if not letter.isspace() and letter != "\u200b"}


@pytest.mark.parametrize("kind", KINDS)
def test_no_model_sees_an_invisible_character(kind):
    tokenizer = tokenizer_of(kind)
    invisible = [chr(code) for code in range(0x110000) if unicodedata.category(chr(code)) == "Cf"]
    assert {tokenizer(f"부{mark}산{mark}에 갔다").ids for mark in invisible} == {tokenizer("부산에 갔다").ids}


@pytest.mark.parametrize(
    "emoji", ["👩\u200d👩\u200d👧", "❤\ufe0f", "1\ufe0f\u20e3", "🏴\U000e0067\U000e0062\U000e007f"]
)
def test_an_emoji_keeps_its_own_invisible_characters(emoji):
    assert as_read(f"가\u200d{emoji}\u200d나").text == f"가{emoji}나"


def test_bytes_of_one_syllable_share_its_anchor_and_read_as_text():
    tokens = tokenizer_of("bytes")("뷁")
    assert len(tokens) > 1
    assert tokens.labels() == ["뷁", "", ""]
    assert tokens.decode(["B-PS"] * len(tokens)) == (Span(0, 1, "PS"),)


@QUICK
@given(st.integers(1, 200), st.integers(1, 40))
def test_each_token_is_owned_by_its_most_central_window(length, width):
    parts = windows(length, width)
    assert [token for window in parts for token in window.owned] == list(range(length))
    assert all(most_central(parts, token, token) == window for window in parts for token in window.owned)


def test_klue_tokenizer_gives_the_positions_in_the_paper(shared):
    tokenizer = read_tokenizer_files(shared / "klue/tokenizer", {}, "klue")
    texts = {s.id.split("_")[2]: s.text for s in kattn.read_corpus(shared / "klue/ner-train.tsv.gz").sentences[:50]}
    printed = [("00021", "새정치연합", 1, 4), ("00021", "18세", 12, 13), ("00021", "새누리당", 29, 31)]
    for number, words, first, last in [*printed, ("00021", "난색을 표했다", 33, 36), ("00043", "뉴욕타임스", 1, 3)]:
        start = texts[number].index(words)
        [span] = tokenizer(texts[number]).align([Span(start, start + len(words), "")])
        assert (span.first + len(tokenizer.prefix), span.last + len(tokenizer.prefix)) == (first, last)


def ceiling(tokenizer, corpus, first_subwords=False):
    counts = 0
    for sentence in corpus:
        tokens = tokenizer(sentence.text)
        best = tokens.decode(tokens.tags(sentence.spans, first_subwords))
        counts += matches(*without_spaces(sentence.text, sentence.spans, best)[1], corpus.types)
    return 100 * macro_f1(counts)


def test_perfect_tags_reach_the_known_ceilings(shared, starter):
    corpus = kattn.read_corpus(shared / "klue/ner-dev.tsv")
    klue = read_tokenizer_files(shared / "klue/tokenizer", {}, "klue")
    xlmr = starter.tokenizer  # its base's
    assert ceiling(klue, corpus) == pytest.approx(98.3, abs=0.06)
    assert ceiling(xlmr, corpus) == pytest.approx(91.8, abs=0.06)
    assert ceiling(xlmr, corpus, first_subwords=True) == pytest.approx(40, abs=1)
