"""Text to `Tokens` with a checkpoint's own tokenizer, safely from any thread."""

from collections.abc import Iterator, Sequence
from typing import Any

from kattn_core.errors import InputError
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import compose, is_blank, nfc


class Tokenizer:
    """Wraps a transformers tokenizer. Its backend is set up once, since changing it races between threads."""

    def __init__(self, source: Any, causal: bool = False) -> None:
        if not hasattr(source, "backend_tokenizer"):
            raise InputError(
                f"{type(source).__name__} gives no character offsets. Use a checkpoint that has a tokenizer.json."
            )
        self.source = source
        self._backend = source.backend_tokenizer
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True
        self._special = {source.convert_tokens_to_ids(piece): piece for piece in source.all_special_tokens}
        self.pad_id: int = source.pad_token_id or 0
        self.prefix, self.suffix = self._structural_ids(causal)

    def __call__(self, text: str) -> Tokens:
        composed = compose(text)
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
        return Tokens(text, tuple(ids), tuple(starts), tuple(ends))

    def count(self, text: str) -> int:
        """About how many tokens `text` has, quickly."""
        return len(self._backend.encode(nfc(text), add_special_tokens=False))

    def frame_pair(self) -> tuple[list[int], int]:
        """The structural ids between two sentences, and the segment id of the second."""
        probe = self._backend.encode("a", "a", add_special_tokens=True)
        first_end = len(self.prefix) + self.count("a")
        return probe.ids[first_end : len(probe) - len(self.suffix) - self.count("a")], probe.type_ids[-1]

    def framed(self, ids: Sequence[int]) -> list[int]:
        """Content ids between the structural ones that the model expects."""
        return [*self.prefix, *ids, *self.suffix]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._backend.id_to_token(token_id) for token_id in ids]

    def _encode(self, text: str) -> Iterator[tuple[int, str, int, int]]:
        encoding = self._backend.encode(text, add_special_tokens=False)
        for token_id, piece, (start, end) in zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True):
            really_unknown = token_id == self.source.unk_token_id and text[start:end] != self._special[token_id]
            if token_id not in self._special or really_unknown:
                yield token_id, piece, start, end
                continue
            # A Unigram vocabulary holds `<s>` as a piece of its own, so a typed one has to be cut by hand.
            for offset, part in ((start, piece[:1]), (start + 1, piece[1:])):
                for token in self._backend.model.tokenize(part):
                    left, right = (offset + place for place in token.offsets)
                    yield token.id, token.value, min(left, end - 1), min(right, end)

    def _structural_ids(self, causal: bool) -> tuple[tuple[int, ...], tuple[int, ...]]:
        if causal:
            first = self.source.bos_token_id if self.source.bos_token_id is not None else self.source.eos_token_id
            return (first,), ()
        probe = self._backend.encode("a", add_special_tokens=True)
        content = [index for index, special in enumerate(probe.special_tokens_mask) if not special]
        return tuple(probe.ids[: content[0]]), tuple(probe.ids[content[-1] + 1 :])
