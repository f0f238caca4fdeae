"""Tag sequences to spans, in every common spelling."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from kattn_core.text.sentence import Span

OUTSIDE = "O"
_ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}
_ROLE_FIRST = re.compile(r"([BIMELSU])[-_](\w[\w.\-/]*)")
_ROLE_LAST = re.compile(r"(\w[\w.\-/]*)[-_]([BIMELSU])")


@lru_cache(maxsize=4096)
def parse_tag(tag: str) -> tuple[str, str] | None:
    """The role (O, B, I, E or S) and entity type of a tag, or None if it is no tag. A bare `I` has no type."""
    if tag in (OUTSIDE, "-"):
        return OUTSIDE, ""
    if tag == "I":
        return "I", ""
    if match := _ROLE_FIRST.fullmatch(tag):
        return _ROLES[match[1]], match[2]
    if match := _ROLE_LAST.fullmatch(tag):
        return _ROLES[match[2]], match[1]
    return None


def parse_label(label: str | None) -> tuple[str, str]:
    """The same for a model's label, whose type may be any text. Anything else, such as [PAD], is outside."""
    if label and label[:2] in ("B-", "I-"):
        return label[0], label[2:]
    return parse_tag(label or OUTSIDE) or (OUTSIDE, "")


def bio_labels(types: Iterable[str]) -> list[str]:
    """B then I of each type, and O last: the order of KLUE-NER on the hub."""
    return [f"{role}-{kind}" for kind in types for role in "BI"] + [OUTSIDE]


def decode(tags: Sequence[str], offsets: Sequence[tuple[int, int]]) -> tuple[Span, ...]:
    """The spans that `tags` mark. An I-tag after O or after another type opens a new one."""
    spans: list[Span] = []
    is_open = False
    for tag, (start, end) in zip(tags, offsets, strict=True):
        role, kind = parse_label(tag)
        if role in "IE" and is_open and kind in ("", spans[-1].type):
            spans[-1] = Span(spans[-1].start, end, spans[-1].type)
        elif kind:
            spans.append(Span(start, end, kind))
        else:
            role = OUTSIDE
        is_open = role in "BI"
    return tuple(spans)
