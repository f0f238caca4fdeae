"""Text to `Tokens` with a checkpoint's own tokenizer, safely from any thread."""

import copy
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import tokenizers
from tokenizers.processors import TemplateProcessing

from kattn_core.base.messages import Message
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import EMOJI, as_read, is_blank

BROKEN = "\ufffd"  # what the bytes of a part of a character are decoded as


class Tokenizer:
    """`marks` holds the piece for each role that it has: unk, pad, mask, cls, sep, bos and eos. `stated_length` is its
    `model_max_length`, if any. Its backend is set up once, since changing it races between threads.

    `prefix` and `suffix` are the structural ids around a text, and `pair_frame` those between two, with the segment id
    of the second.
    """

    def __init__(
        self,
        backend: tokenizers.Tokenizer,
        marks: dict[str, str],
        notes: Sequence[Message],
        stated_length: int | None,
        chat_template: str | None,
    ) -> None:
        self._backend, self._marks, self.notes, self.stated_length = backend, marks, tuple(notes), stated_length
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True
        added = self._backend.get_added_tokens_decoder()
        self._special = {number: token.content for number, token in added.items() if token.special}
        self.special_pieces, self.chat_template = tuple(self._special.values()), chat_template
        self._ids = {role: self._backend.token_to_id(piece) or 0 for role, piece in marks.items()}
        self.pad_id: int = self._ids.get("pad", 0)
        self.mask_id: int | None = self._ids.get("mask")
        self.prefix, self.suffix = self._own_frame()
        self.pair_frame = self._own_pair_frame()

    def with_first_token(self) -> "Tokenizer":
        """For a decoder: BOS or else EOS comes before a text, for its heads to rest on, and nothing comes after."""
        changed = copy.copy(self)
        changed.prefix = tuple(self._ids[role] for role in ("bos", "eos") if role in self._ids)[:1]
        changed.suffix = ()
        return changed

    @cached_property
    def reading_marks(self) -> "Tokenizer":
        """For the text of a chat template. Anywhere else, a mark such as <s> is spelt out as letters."""
        changed = copy.copy(self)
        changed._backend, changed._special = self._backend.from_str(self._backend.to_str()), {}
        return changed

    @cached_property
    def source(self) -> Any:
        """A copy as transformers' own class, which saves and loads it unchanged."""
        from transformers import PreTrainedTokenizerFast

        marks = {f"{role}_token": piece for role, piece in self._marks.items()}
        backend = self._backend.from_str(self._backend.to_str())
        if (self.prefix, self.suffix) != self._own_frame():
            first = list(zip(self.pieces(self.prefix), self.prefix, strict=True))
            backend.post_processor = TemplateProcessing([*dict(first), "$A"], special_tokens=first)
        return PreTrainedTokenizerFast(tokenizer_object=backend, **marks)

    def fits(self, embeddings: int) -> bool:
        """A special token past the end does no harm unless it frames or pads a sentence, as no text gives it."""
        beyond = (number for number in range(embeddings, embeddings + 256) if self._backend.id_to_token(number))
        return max(self.pad_id, *self.prefix, *self.suffix, 0) < embeddings and self._special.keys() >= set(beyond)

    def __call__(self, text: str) -> Tokens:
        composed = as_read(text)
        ids, starts, ends = [], [], []
        for token_id, piece, start, end in self._encode(composed.text):
            while start < end and is_blank(composed.text[start]):
                start += 1
            while start < end and is_blank(composed.text[end - 1]):
                end -= 1
            ids.append(token_id)
            # A bare word-start mark is given the offsets of the next character, so only its piece betrays it.
            if start == end or (not piece.strip("▁") and composed.text[start] != "▁"):
                place = composed.starts[start] if start < len(composed.text) else len(text)
                starts.append(place)
                ends.append(place)
            else:
                starts.append(composed.starts[start])
                ends.append(composed.ends[end - 1])
        unknown = frozenset(token for token, number in enumerate(ids) if number == self._ids.get("unk"))
        return Tokens(text, tuple(ids), tuple(starts), tuple(ends), unknown)

    def count(self, text: str) -> int:
        """About how many tokens `text` has, quickly."""
        return len(self._backend.encode(as_read(text).text, add_special_tokens=False))

    def framed(self, ids: Sequence[int]) -> list[int]:
        """Content ids between the structural ones that the model expects."""
        return [*self.prefix, *ids, *self.suffix]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [str(self._backend.id_to_token(token_id)) for token_id in ids]

    def decoded(self, ids: Sequence[int]) -> str:
        return str(self._backend.decode(list(ids), skip_special_tokens=False))

    def written(self, ids: Sequence[int]) -> str:
        """Tokens that the model chose, for people: with dots for a character that is only begun."""
        return re.sub(f"{BROKEN}+", "…", self.decoded(ids).removeprefix("##"))

    def characters(self, ids: Sequence[int]) -> list[tuple[int, int]]:
        """Of the `decoded` text, those that each token holds, or holds a byte of."""
        texts = [self.decoded(ids[:count]) for count in range(len(ids) + 1)]
        finished = list(accumulate((len(text.rstrip(BROKEN)) for text in texts), max))
        return [(finished[token], finished[token + 1] + texts[token + 1].endswith(BROKEN)) for token in range(len(ids))]

    def _encode(self, text: str, offset: int = 0) -> Iterator[tuple[int, str, int, int]]:
        """Each token's id, piece, start and end. `text` lies at `offset` of the whole."""
        encoding = self._backend.encode(text, add_special_tokens=False)
        for token_id, piece, (start, end) in zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True):
            is_unknown = token_id == self._ids.get("unk") and text[start:end] != self._special.get(token_id)
            emoji = EMOJI.search(text, start, end) if is_unknown else None
            if emoji and any(map(str.isalnum, EMOJI.sub("", text[start:end]))):
                # WordPiece gives up on a whole word for one emoji, which would lose the name beside it.
                for left, right in pairwise([start, *emoji.span(), end]):
                    yield from self._encode(text[left:right], offset + left)
            elif token_id not in self._special or is_unknown:
                yield token_id, piece, offset + start, offset + end
            else:
                yield from self._cut_in_two(piece, offset + start, offset + end)

    def _cut_in_two(self, piece: str, start: int, end: int) -> Iterator[tuple[int, str, int, int]]:
        """A Unigram vocabulary holds `<s>` as a piece of its own, so a typed one has to be cut by hand."""
        for offset, part in ((start, piece[:1]), (start + 1, piece[1:])):
            for token in self._backend.model.tokenize(part):
                left, right = (offset + place for place in token.offsets)
                yield token.id, token.value, min(left, end - 1), min(right, end)

    def _own_frame(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        probe = self._backend.encode("a 가", add_special_tokens=True)
        content = [index for index, special in enumerate(probe.special_tokens_mask) if not special]
        return tuple(probe.ids[: content[0]]), tuple(probe.ids[content[-1] + 1 :])

    def _own_pair_frame(self) -> tuple[Sequence[int], int]:
        probe = self._backend.encode("a", "a", add_special_tokens=True)
        first_end = len(self.prefix) + self.count("a")
        return probe.ids[first_end : len(probe) - len(self.suffix) - self.count("a")], probe.type_ids[-1]
