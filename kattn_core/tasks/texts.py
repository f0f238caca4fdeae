"""Texts as the tokens that a task gives its model."""

from dataclasses import replace

from kattn_core.base.messages import InputError
from kattn_core.model.model import Model
from kattn_core.text.sentence import check_text
from kattn_core.text.tokens import Tokens, Window, most_central

_JOINTS = "0가x"  # stand-ins for a word's start, of which one is unlikely to fuse with what follows


def readable(model: Model, text: str) -> Tokens:
    """The text's tokens, unless it is no text or the model can't read it."""
    tokens = model.tokenizer(check_text(text))
    model.notes_on([tokens])
    return tokens


def window_around(model: Model, tokens: Tokens, first: int, last: int) -> Window:
    if (window := most_central(model.windows(tokens), first, last)) is None:
        raise InputError(
            "The span is longer than the {width} tokens that the model reads at once. Choose a shorter one.",
            width=model.width,
        )
    return window


def cropped(tokens: Tokens, first: int, end: int) -> tuple[Tokens, int]:
    """Tokens `first` to `end` as a text of their own, and the character at which that starts."""
    if (first, end) == (0, len(tokens)):
        return tokens, 0
    start = tokens.starts[first]
    return rebased(tokens, range(first, end), start, max(tokens.ends[first:end])), start


def continuation(model: Model, before: str, text: str) -> Tokens:
    """The tokens of `text` as it reads after `before`, with none running across the joint."""
    gap = before[len(before.rstrip()) :]
    for lead in (before, *(joint + gap for joint in (*_JOINTS, *before.split()[:3]))):
        tokens = model.tokenizer(lead + text)
        first = sum(start < len(lead) for start in tokens.starts)
        if max(tokens.ends[:first], default=0) <= len(lead):
            return rebased(tokens, range(first, len(tokens)), len(lead), len(lead + text))
    return model.tokenizer(text)


def require_known(tokens: Tokens) -> Tokens:
    """For an answer that a user gives as text."""
    if tokens.unknown or not tokens.ids:
        raise InputError("The model has no token for “{answer}”. Choose another answer.", answer=tokens.text[:60])
    return tokens


def rebased(tokens: Tokens, kept: range, start: int, end: int) -> Tokens:
    """The `kept` tokens, with the characters `start` to `end` as their text."""
    return replace(
        tokens,
        text=tokens.text[start:end],
        ids=tuple(tokens.ids[token] for token in kept),
        starts=tuple(tokens.starts[token] - start for token in kept),
        ends=tuple(tokens.ends[token] - start for token in kept),
        unknown=frozenset(token - kept.start for token in tokens.unknown if token in kept),
        given_words=tokens.given_words and tuple(word - start for word in tokens.given_words),
    )
