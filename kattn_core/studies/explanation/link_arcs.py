"""An explanation's largest links, drawn over the words that they join."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby

from kattn_core.base.arrays import head_name
from kattn_core.base.wording import say
from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.figures.blocks import Block, Text
from kattn_core.figures.style import BLUE, RED
from kattn_core.studies.explanation.result import Explanation
from kattn_core.tasks.table import BLANK
from kattn_core.text.sentence import Sentence, Span

_DRAWN_LINKS = 8
_LEAST_PART = 0.1  # of the largest link's share
_MOST_TOKENS = 30  # of a longer input, only the words that a link touches are drawn


def link_arcs(result: Explanation) -> Iterator[Block]:
    """Heads that link the same two tokens the same way share an arc."""
    grouped = defaultdict(list)
    for link in result.links[:_DRAWN_LINKS]:
        if abs(link.share) >= _LEAST_PART * abs(result.links[0].share):
            grouped[link.query, link.key, link.share > 0].append(head_name((link.layer, link.head)))
    touched = {position for query, key, _ in grouped for position in (query, key)}
    line, places = _line(result, touched)
    arcs = [
        Arc(places[query], places[key], _label(heads), RED if is_for else BLUE)
        for (query, key, is_for), heads in grouped.items()
    ]
    entity, spans = result.entity, list[Span]()
    inside = [token.position for token in result.tokens if entity and entity.start <= token.start < entity.end]
    if entity and (drawn := [places[position] for position in inside if position in places]):
        spans.append(Span(drawn[0][0], drawn[-1][1], entity.type))
    yield arcs_drawing(Sentence(line, tuple(spans)), arcs)
    yield Text(" ".join(_caption([mark for at, mark in result.marks.items() if int(at) in touched])), "note")


def _caption(marks: list[str]) -> Iterator[str]:
    yield say(
        "The links that matter most. An arrow runs from the token that looks to the one that it looks at. Head "
        "8.9 would be head 9 of layer 8."
    )
    if marks:
        yield say("The model adds marks of its own around a text, such as {mark}.", mark=marks[0])


def _label(heads: list[str]) -> str:
    if len(heads) > 2:
        return say("head {first} and {count} more", first=heads[0], count=len(heads) - 1)
    return say("head{count:/s} {heads}", count=len(heads), heads=", ".join(heads))


def _line(result: Explanation, touched: Collection[int]) -> tuple[str, dict[int, tuple[int, int]]]:
    """The text to draw, and each position's characters in it. The model's own marks show where a link starts there."""
    words: list[list[tuple[int, str]]] = [[(int(at), mark)] for at, mark in result.marks.items() if int(at) in touched]
    for in_second, tokens in groupby(result.tokens, lambda token: token.in_second):
        text, reached = str(result.second) if in_second else result.text, None
        for token in tokens:
            if reached is None or text[reached : token.start]:
                words.append([])
            is_hidden = result.task == "mask" and result.stretch == (token.start, token.end)
            label = re.sub(r" \(\d+/\d+\)| \[UNK\]", "", token.text) if token.position not in touched else token.text
            is_repeat = reached is not None and token.start < reached
            is_needless = token.position not in touched and (is_repeat or token.start == token.end)
            words[-1].append((token.position or 0, BLANK if is_hidden else "" if is_needless else label))
            reached = token.end
    line, places = "", {}
    for word in sorted(words):
        if len(result.tokens) > _MOST_TOKENS and not any(position in touched for position, _ in word):
            line += "" if line.endswith("… ") else "… "
            continue
        for position, label in word:
            places[position] = len(line), len(line + label)
            line += label
        line += " "
    return line.rstrip(), places
