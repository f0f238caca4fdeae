"""A sentence's content tokens, and how character spans map to them and back."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

from kattn_core.base.errors import InputError
from kattn_core.text.bio import OUTSIDE, decode
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import is_blank, nfc


@dataclass(frozen=True)
class TokenSpan:
    """The anchored tokens of entity number `entity`. It is `fused` when the last runs past the entity's end."""

    entity: int
    tokens: tuple[int, ...]
    fused: bool = False

    @property
    def first(self) -> int:
        return self.tokens[0]

    @property
    def last(self) -> int:
        return self.tokens[-1]

    @property
    def centre(self) -> float:
        return (self.first + self.last) / 2


@dataclass(frozen=True)
class Tokens:
    """Every token but the structural ones. A token runs from its anchor, its first visible character, to its end.

    One with no anchor, such as a bare word-start mark, is empty: its start equals its end. `unknown` are the tokens
    that the vocabulary lacks. `given_words` are the offsets of the words that the sentence's corpus cut it into.
    """

    text: str
    ids: tuple[int, ...]
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    unknown: frozenset[int] = frozenset()
    given_words: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def anchored(self) -> tuple[int, ...]:
        return tuple(index for index in range(len(self)) if self.starts[index] < self.ends[index])

    @cached_property
    def anchors(self) -> list[int]:
        return [self.starts[token] for token in self.anchored]

    @cached_property
    def word_starts(self) -> frozenset[int]:
        """The first anchored token of each run of non-spaces."""
        later = (
            token
            for before, token in pairwise(self.anchored)
            if any(character.isspace() for character in self.text[self.starts[before] : self.starts[token]])
        )
        return frozenset((*self.anchored[:1], *later))

    def labels(self) -> list[str]:
        """Each token as readable text. Byte tokens that share a syllable are numbered, and unknown ones marked."""
        labels = [nfc(self.text[start:end]) or "▁" for start, end in zip(self.starts, self.ends, strict=True)]
        for _, (*sharing,) in groupby(self.anchored, key=self.starts.__getitem__):
            for number, token in enumerate(sharing if len(sharing) > 1 else (), start=1):
                labels[token] += f" ({number}/{len(sharing)})"
        for token in self.unknown:
            labels[token] += " [UNK]"
        return labels

    def align(self, spans: Sequence[Span]) -> tuple[TokenSpan, ...]:
        """The tokens of each span. A span in which no token is anchored is left out."""
        anchors, aligned = self.anchors, []
        for entity, span in enumerate(spans):
            tokens = self.anchored[bisect_left(anchors, span.start) : bisect_left(anchors, span.end)]
            if tokens:
                overrun = self.text[span.end : self.ends[tokens[-1]]]
                aligned.append(TokenSpan(entity, tokens, not all(map(is_blank, overrun))))
        return tuple(aligned)

    def within(self, start: int, end: int) -> tuple[int, ...]:
        """The tokens of a stretch of characters that a user chose."""
        if not (aligned := self.align([Span(start, end, "")])):
            raise InputError(
                "No token starts in characters {start} to {end}. Choose a wider stretch.", start=start, end=end
            )
        return aligned[0].tokens

    def tags(self, spans: Sequence[Span], first_subwords: bool = False) -> list[str | None]:
        """The BIO tag of each token, or None for one that gets no label."""
        tags: list[str | None] = [None] * len(self)
        for token in self.anchored:
            tags[token] = OUTSIDE
        for span in self.align(spans):
            for token in span.tokens:
                tags[token] = f"{'B' if token == span.first else 'I'}-{spans[span.entity].type}"
        if first_subwords:
            return [tag if token in self.word_starts else None for token, tag in enumerate(tags)]
        return tags

    def decode(self, tags: Sequence[str | None]) -> tuple[Span, ...]:
        """Entities from token tags. An anchored token whose tag is None goes with the token before it."""
        kept: list[str] = []
        offsets: list[tuple[int, int]] = []
        for token in self.anchored:
            tag, start, end = tags[token], self.starts[token], self.ends[token]
            if offsets and (tag is None or start == offsets[-1][0]):  # bytes of one syllable get one tag
                offsets[-1] = (offsets[-1][0], max(end, offsets[-1][1]))
            else:
                kept.append(tag or OUTSIDE)
                offsets.append((start, end))
        spans = decode(kept, offsets)
        # A byte token can reach into the syllable where the next entity starts.
        clipped = [replace(span, end=min(span.end, after.start)) for span, after in pairwise(spans)]
        return (*clipped, *spans[-1:])
