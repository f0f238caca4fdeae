"""How much of a text a tokenizer lost, as unknown tokens or by dropping characters."""

from collections import Counter
from collections.abc import Iterable

from kattn_core.base.errors import InputError
from kattn_core.base.wording import Message, warning
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import as_read, is_blank

_LOUD_SHARE = 0.01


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
    if share > 0.5:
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
