"""Tokens with a tag each, from any format, to a sentence with spans."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, pairwise

from kattn_core.corpora.inline import unmark
from kattn_core.corpora.options import ORDER_CHOICES, LabelOrderNeeded
from kattn_core.corpora.reading import Reading, shown
from kattn_core.text.bio import OUTSIDE, decode, parse_tag
from kattn_core.text.unicode import nfc

Offsets = list[tuple[int, int]]
NUMBER = re.compile(r"[0-9]{1,9}")
_SPACE = re.compile(r"\s*")


def is_character(token: str) -> bool:
    return len(token) <= 1 or (len(token) <= 4 and len(nfc(token)) == 1)


def tag_name(place: str, tag: object, reading: Reading, names: Sequence[str] | None = None) -> str:
    """`tag` checked, or looked up if it is a number: in the data's own `names`, else in the user's order."""
    if isinstance(tag, str) and parse_tag(tag.strip()):
        return tag.strip()
    if not (type(tag) is int or (isinstance(tag, str) and NUMBER.fullmatch(tag))):
        raise reading.error(place, f"{shown(tag)} is no tag. Write tags as O, B-TYPE and I-TYPE.")
    if names is None:
        names = reading.order
        reading.used_options.add("label_order")
    if names is None:
        raise reading.error(
            place,
            f"the tag {shown(tag)} is a number, and nothing says which tag it stands for. "
            f"Give the label order (--label-order): {ORDER_CHOICES}.",
            LabelOrderNeeded,
        )
    if not 0 <= int(tag) < len(names):
        raise reading.error(
            place, f"the tag {shown(tag)} is outside the label order, 0 to {len(names) - 1}. Correct the one at fault."
        )
    return names[int(tag)]


def joined(tokens: Sequence[str], gap: str) -> tuple[str, Offsets]:
    bounds = accumulate((len(token) + len(gap) for token in tokens), initial=0)
    return gap.join(tokens), [(start, end - len(gap)) for start, end in pairwise(bounds)]


def located(tokens: Sequence[str], text: str) -> Offsets | None:
    """Where each token lies in `text`, or None unless they spell it, spaces apart."""
    offsets, end = [], 0
    for token in map(str.strip, tokens):
        start = space.end() if (space := _SPACE.match(text, end)) else end
        if not text.startswith(token, start):
            # Tokens and text may have passed through different tools, one composing Hangul and one not.
            forms = (nfc(token), unicodedata.normalize("NFD", token))
            if not (token := next((form for form in forms if text.startswith(form, start)), "")):
                return None
        offsets.append((start, start + len(token)))
        end = start + len(token)
    return None if text[end:].strip() else offsets


def spaced_as_written(
    place: str, tokens: Sequence[str], written: Sequence[str], has_spaces: bool, reading: Reading
) -> tuple[str, Offsets]:
    """The sentence, spaced as in whichever of `written` the tokens spell. `has_spaces` if spaces are tokens too."""
    for text in (form for given in written for form in (given, unmark(given).text)):
        if offsets := located(tokens, text):
            return text, offsets
    if written:
        reading.count(place, "Followed the tokens in {sentence} whose written text differs from them")
    if has_spaces:
        return joined(tokens, "")
    reading.count("", "Put a space between all tokens of {sentence}, as the data doesn't record their spacing")
    return joined(tokens, " ")


def add_tagged(place: str, text: str, offsets: Offsets, tags: Sequence[str], id: str, reading: Reading) -> None:
    open_type = ""
    for tag in tags:
        if tag == OUTSIDE:
            open_type = ""
            continue
        role, kind = parse_tag(tag) or (OUTSIDE, "")
        if role == "I" and not kind and not open_type:
            raise reading.error(place, "this sentence has a bare I with no entity before it. Give that tag its type.")
        if role in "IE" and kind not in ("", open_type):
            reading.count(place, "Opened a new entity at {inside tag} with no B of the same type before")
        open_type = (kind or open_type) if role in "BI" else ""
    reading.add(place, text, decode(tags, offsets), id)
