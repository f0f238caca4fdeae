"""A sentence's content tokens, and how character spans map to them and back."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

from kattn_core.base.messages import InputError, Message, warning
from kattn_core.text.bio import OUTSIDE, decode
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read, is_blank, nfc

_LOUD_SHARE = 0.01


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

    In a frame of its own, such as a template, `whole` is all the model's input, with these tokens at `positions`.
    """

    text: str
    ids: tuple[int, ...]
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    unknown: frozenset[int] = frozenset()
    given_words: tuple[int, ...] | None = None
    whole: tuple[int, ...] = ()
    positions: tuple[int, ...] = ()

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
        """Each token as readable text, with unknown ones marked.

        The bytes of a syllable are shown as one: the first has the syllable as its label, and the others have none.
        """
        labels = ["▁" if start == end else "" for start, end in zip(self.starts, self.ends, strict=True)]
        following = dict(pairwise([*self.anchors, len(self.text)]))  # a byte token can reach into the next syllable
        for start, (*sharing,) in groupby(self.anchored, key=self.starts.__getitem__):
            labels[sharing[0]] = nfc(self.text[start : min(self.ends[sharing[-1]], following[start])])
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


class Coverage:
    """The characters that were lost, added up over any number of sentences."""

    def __init__(self) -> None:
        self.lost: Counter[str] = Counter()
        self.total = 0

    def add(self, sentences: Iterable[Tokens]) -> None:
        for tokens in sentences:
            read = bytearray(len(tokens.text))
            for token, (start, end) in enumerate(zip(tokens.starts, tokens.ends, strict=True)):
                if token not in tokens.unknown:
                    read[start:end] = b"\1" * (end - start)
            composed = as_read(tokens.text)
            pairs = zip(composed.starts, composed.text, strict=True)
            self.lost.update(letter for start, letter in pairs if not read[start] and not is_blank(letter))
            self.total += len("".join(composed.text.split()))

    @property
    def is_mostly_lost(self) -> bool:
        return self.lost.total() * 2 > self.total


def coverage_notes(model: str, sentences: Iterable[Tokens], so_far: Coverage | None = None) -> tuple[Message, ...]:
    """A note if any character was lost. Refuses if most were. `so_far` counts earlier sentences, and gains these."""
    coverage = so_far or Coverage()
    coverage.add(sentences)
    lost, total = coverage.lost, coverage.total
    if not lost:
        return ()
    share = lost.total() / total
    values = {
        "model": model,
        "count": lost.total(),
        "share": f"{share:.1%}" if share >= 0.001 else f"{share:.3%}",
        "examples": " ".join(letter for letter, _ in lost.most_common(6)),
    }
    if coverage.is_mostly_lost:
        raise InputError(
            "{model} reads {share} of this text as [UNK] or drops it (such as {examples}), so no figure would mean "
            "anything. Choose a model for this language, or check that its folder holds its own tokenizer.",
            **values,
        )
    note = Message(
        "{model} reads {share} of the characters as [UNK] or drops them ({count:,}, such as {examples}).", **values
    )
    loud = warning("Warning: {note} The figures describe the text without them.", note=note)
    return (loud if share >= _LOUD_SHARE else note,)


@dataclass(frozen=True)
class Window:
    """Tokens `start` to `end`. It is the most central window for the tokens in `owned`."""

    start: int
    end: int
    owned: range


def windows(length: int, width: int) -> list[Window]:
    if length <= width:
        return [Window(0, length, range(length))] if length else []
    starts = [*range(0, length - width, max(1, width // 2)), length - width]
    borders = [0, *((early + late + width + 1) // 2 for early, late in pairwise(starts)), length]
    return [Window(start, start + width, range(*owned)) for start, owned in zip(starts, pairwise(borders), strict=True)]


def most_central(candidates: Sequence[Window], first: int, last: int) -> Window | None:
    """The window that holds tokens `first` to `last` nearest its middle, if any holds them."""
    holding = (window for window in candidates if window.start <= first and last < window.end)
    return min(holding, key=lambda window: abs(window.start + window.end - 1 - first - last), default=None)
