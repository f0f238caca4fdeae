"""Morphemes with no record of their spacing, joined as Korean is written: 부산 에 가 았 다 is 부산에 갔다."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

from kattn_core.base.messages import Message
from kattn_core.text.morphemes import shared_kiwi
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.text.unicode import has_hangul, nfc

# Written Korean has none of these as a word, or, like 이, has it far less often than as a particle.
_BOUND = frozenset(["은", "는", "을", "를", "에", "에서", "에게", "의", "으로", "로", "과", "었", "았", "가", "이"])
_LEAST_BOUND_SHARE = 0.04
_AS_FINAL = str.maketrans("ㄴㄹㅁㅂㅆ", "ᆫᆯᆷᆸᆻ")  # corpora write the ending of 한 as a letter on its own
_LEANS_BACK = ("J", "E", "XS", "VCP")
_TAKES_ENDINGS = ("V", "XSV", "XSA", "E")


def as_written(corpus: Corpus) -> Corpus:
    """The corpus as a model should read it. One whose tokens are words, or that has its true text, is unchanged."""
    tokens = [nfc(token) for sentence in corpus if _is_spaced_out(sentence) for token in sentence.text.split()]
    if not tokens or sum(token in _BOUND for token in tokens) < _LEAST_BOUND_SHARE * len(tokens):
        return corpus
    sentences = tuple(_rejoined(sentence) if _is_spaced_out(sentence) else sentence for sentence in corpus)
    if sentences == corpus.sentences:
        return corpus
    note = Message("The tokens are morphemes, so they were joined as Korean is written, with Kiwi's spacing.")
    return replace(corpus, sentences=sentences, notes=(*corpus.notes, note))


def _is_spaced_out(sentence: Sentence) -> bool:
    if not sentence.word_starts or sentence.words or not has_hangul(sentence.text):
        return False
    starts, ends = zip(*(word.span() for word in re.finditer(r"\S+", sentence.text)), strict=True)
    return starts == sentence.word_starts and all(s.start in starts and s.end in ends for s in sentence.spans or ())


@dataclass(frozen=True)
class _Piece:
    """A token, or a stem with its endings. `token` is the number of its first, and the tags are Kiwi's."""

    text: str
    token: int
    first_tag: str
    last_tag: str


def _rejoined(sentence: Sentence) -> Sentence:
    starts = sentence.word_starts or ()
    edges = {bisect_left(starts, edge) for span in sentence.spans or () for edge in (span.start, span.end)}
    with shared_kiwi() as kiwi:
        pieces = _inflected(nfc(sentence.text).split(), edges, kiwi)
        word_ends = set(accumulate(map(len, kiwi.space("".join(piece.text for piece in pieces)).split())))
    text, ranges, length = "", [], 0
    for before, piece in zip([None, *pieces], pieces, strict=False):
        if before and (length in word_ends or _stand_apart(before, piece)):
            text += " "
        ranges.append((len(text), len(text) + len(piece.text)))
        text, length = text + piece.text, length + len(piece.text)
    first_tokens = [piece.token for piece in pieces]

    def piece_at(offset: int) -> tuple[int, int]:
        return ranges[bisect_right(first_tokens, bisect_right(starts, offset) - 1) - 1]

    spans = sentence.spans and tuple(Span(piece_at(s.start)[0], piece_at(s.end - 1)[1], s.type) for s in sentence.spans)
    return replace(sentence, text=text, spans=spans, word_starts=tuple(start for start, _ in ranges))


def _stand_apart(before: _Piece, piece: _Piece) -> bool:
    """Where Kiwi's spacing misses a gap, as it does after a name that it doesn't know."""
    if not (before.text[-1].isalnum() and piece.text[0].isalnum()) or piece.first_tag.startswith(_LEANS_BACK):
        return False
    return before.last_tag.startswith(("J", "ETM")) or (before.text[-1] + piece.text[0]).isascii()


def _inflected(tokens: Sequence[str], edges: set[int], kiwi: Any) -> list[_Piece]:
    """Each stem made one piece with its endings, but not across the `edges` of names."""
    forms = [token[0].translate(_AS_FINAL) + token[1:] for token in tokens]
    text, offsets = "".join(forms), list(pairwise(accumulate(map(len, forms), initial=0)))
    tag_at = {token.start: token.tag for token in kiwi.tokenize(text, pretokenized=offsets, match_options=0)}
    tags = [tag_at.get(start, "") for start, _ in offsets]
    endings = {
        index
        for index in range(1, len(tokens))
        if tags[index].startswith("E") and tags[index - 1].startswith(_TAKES_ENDINGS) and index not in edges
    }
    firsts = [index for index in range(len(tokens)) if index not in endings]
    pieces = []
    for first, end in pairwise([*firsts, len(tokens)]):
        written = kiwi.join(zip(forms[first:end], tags[first:end], strict=True)) if end - first > 1 else tokens[first]
        pieces.append(_Piece(written.replace(" ", ""), first, tags[first], tags[end - 1]))
    return pieces
