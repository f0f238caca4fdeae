"""Hard-wrapped text, whose line breaks fall inside sentences. Lines are joined only when the user says so."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from kattn_core.base.errors import InputError
from kattn_core.corpora.lines import Line, lines
from kattn_core.corpora.notes import shown
from kattn_core.corpora.options import FORMAT

_ENDS_SENTENCE = re.compile(r"[.!?…。][\"'”’)\]]*\s*\Z")
_STOP_INSIDE = re.compile(r"[^\W\d]{2}[.!?] +\S")


def check_not_wrapped(texts: Sequence[str]) -> None:
    """Wrapped lines that stop inside a sentence are all about as long as the longest, unlike headlines or reviews."""
    unfinished = [text for text in texts[:-1] if not _ENDS_SENTENCE.search(text)]
    width = max(map(len, texts))
    are_full = sum(len(text) >= 0.75 * width for text in unfinished) >= 0.9 * len(unfinished)
    is_prose = any(map(_ENDS_SENTENCE.search, texts))
    if len(unfinished) >= max(3, len(texts) / 2) and are_full and is_prose and any(map(_STOP_INSIDE.search, texts)):
        raise InputError(
            "its lines are wrapped at one width, and break inside sentences, as after {text}. Set {option} to wrapped "
            "to join each paragraph's lines, or to text to read each line alone.",
            text=shown(unfinished[0][-20:]),
            option=FORMAT,
        )


def unwrapped(text: str) -> Iterator[Line]:
    """Each run of lines as one, with the number of its first."""
    for _, run in groupby(lines(text), key=lambda line: bool(line[1].strip())):
        numbers, parts = zip(*run, strict=True)
        yield numbers[0], " ".join(part.strip() for part in parts)
