"""Typing or picking a sentence, picking stretches of it, and studying it in the server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from kattn_core.base.messages import InputError, Message, say
from kattn_core.dashboard import address, turns, widgets
from kattn_core.figures.style import type_label
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Span, check_text
from kattn_core.text.tokens import Tokens

if TYPE_CHECKING:
    from kattn_core.model.model import Model

Found = TypeVar("Found")
EXAMPLES = {
    "화가 신윤복이 남긴 그림을 모은 전시가 3월 5일에 부산에서 열린다.": Message("All three patterns"),
    "어제 한국과학기술연구원에서 새 배터리 소재를 공개했다.": Message("Cohesion: a long name"),
    "이번 여름에는 민수가 지영에게 제주도를 구경시켜 주었다.": Message("Alignment: names and particles"),
    "어제 한빛전자가 오랫동안 공들여 준비해 온 협력 방안을 내놓았지만 누리은행은 답을 미뤘다.": Message(
        "Dependency: two distant names"
    ),
    "우리는 서울에서 출발해 전국을 한 바퀴 돌고 서울로 돌아왔다.": Message("The same name twice"),
}
_MOST_TOKENS = 2500  # in one sentence on a page, since the server itself runs it
# The keys of the address that mean nothing for another sentence.
_OF_NAMES = ("span", "entity", "against")
_OF_TOKENS = ("tokens", "layers", "a", "a_end", "b", "b_end", "mask*", "query")
OUTCOMES = ("check", "edit", "edited", "edited_second")
ABOUT_THE_READING = (*_OF_NAMES, *_OF_TOKENS, *OUTCOMES, "*_page", "written")  # nor for another model
_ABOUT_THE_PART = (*ABOUT_THE_READING, "gold")
_CORRECTIONS = "spans*"


@dataclass(frozen=True)
class Typed:
    """The sentences of what was typed, and the number of the one on screen."""

    parts: Sequence[str]
    number: int

    @property
    def text(self) -> str:
        return self.parts[self.number]

    def spans_key(self, number: int | None = None) -> str:
        """Where the address holds a sentence's corrected spans."""
        return "spans" if len(self.parts) == 1 else f"spans{self.number if number is None else number}"


def typed(corrects: bool = False) -> Typed:
    """On the one page that `corrects` spans, the address holds those too."""
    _follow(corrects)
    usual = next(iter(EXAMPLES))
    about_the_text = (*_ABOUT_THE_PART, "part", *([_CORRECTIONS] if corrects else []))
    with widgets.row():
        hint = say("Type a Korean sentence and press Enter")
        text = address.text(
            say("Sentence"), "text", usual, about_the_text, placeholder=hint, label_visibility="collapsed"
        )
        with st.popover(say("Examples")):
            for example, name in EXAMPLES.items():
                use = partial(address.put, *about_the_text, text=example)
                st.button(widgets.literal(name), type="tertiary", on_click=use)
    check_text(text)
    if corrects and address.matching(_CORRECTIONS):
        address.keep(text=text)
    # Text that came with its own spans stays as its corpus cut it.
    is_whole = address.get("part") is None and any(map(address.get, ("spans", "gold", "span")))
    ranges = widgets.remember("split", (text, is_whole), lambda: sentence_ranges(text, not is_whole))
    parts = [text[start:end] for start, end in ranges]
    if len(parts) == 1:
        return Typed(parts, 0)
    label = say("The text has {count} sentences. Show", count=len(parts))
    names = {index: f"{index + 1}. {part}" for index, part in enumerate(parts)}
    number = widgets.menu(label, "part", names, clears=_ABOUT_THE_PART)
    address.keep(part=number)
    return Typed(parts, number)


def _follow(corrects: bool) -> None:
    """What was typed follows the visitor from page to page, with the sentence on screen and their corrections."""
    text = address.get("text") or ""
    if address.get("span") and text in address.following("text", "part").get("text", ""):
        return  # a link to a name in one of its sentences
    address.follow("text", "part")
    if corrects:
        address.follow("text", _CORRECTIONS, applies=lambda earlier: earlier.get("text") == address.get("text"))


def tokens_of(model: "Model", text: str) -> Tokens:
    from kattn_core.tasks.texts import readable

    if (count := model.tokenizer.count(text)) > _MOST_TOKENS:
        raise InputError(
            "This sentence has {count:,} tokens, and a page takes {most:,}. Shorten it, or upload it as a file on the "
            "Corpus or Tag page.",
            count=count,
            most=_MOST_TOKENS,
        )
    return readable(model, text)


def studied(
    slot: str,
    study: Callable[..., Found],
    model: "Model",
    *arguments: Any,
    texts: Sequence[str],
    estimate: Callable[..., int] = turns.for_reading,
) -> Found:
    """`study(model, *arguments)`, run when there is memory for its `texts`, and kept until any of these changes."""
    return widgets.remember(slot, (model.info, arguments), lambda: study(model, *arguments), estimate(model, *texts))


def span_form(text: str, types: Sequence[str], button: str, key: str) -> Span | None:
    """The span that was just submitted. A form sends what its boxes hold at that moment."""
    with st.form(key, border=False), widgets.row():
        words = st.text_input(say("Words of the entity"), width=240).strip()
        places = {number: say("Occurrence {number}", number=number) for number in range(1, 10)}
        occurrence = st.selectbox(say("Where"), list(places), format_func=places.__getitem__, width=150)
        labels = {name: type_label(name) for name in types}
        kind = st.selectbox(say("Type"), types, format_func=labels.__getitem__, width=190)
        if not st.form_submit_button(button, type="primary"):
            return None
    starts = [start for start in range(len(text)) if words and text.startswith(words, start)]
    if occurrence <= len(starts):
        return Span(starts[occurrence - 1], starts[occurrence - 1] + len(words), kind)
    absent = say("“{words}” is not in the sentence. Copy it exactly as it stands there.", words=words)
    too_few = say(
        "“{words}” stands {count} time{count:/s} in the sentence. Choose an earlier occurrence.",
        words=words,
        count=len(starts),
    )
    st.warning(widgets.literal(too_few if starts else absent))
    return None


def stretch(tokens: Tokens, key: str, label: str, default: tuple[int, int]) -> tuple[int, int]:
    """The characters of a run of tokens, picked by its first and last. `default` counts anchored tokens."""
    labels, anchored = tokens.labels(), tokens.anchored
    names = {token: f"{labels[token]}  ({token})" for token in anchored if labels[token]}
    with widgets.row():
        title = say("{what}: from", what=label)
        first = widgets.menu(title, key, names, default=anchored[default[0]], clears=(f"{key}_end",), width=170)
        later = {token: name for token, name in names.items() if token >= first}
        usual = None if address.get(key) else anchored[default[1]]
        last = widgets.menu(say("{what}: to", what=label), f"{key}_end", later, default=usual, width=170)
    return tokens.starts[first], tokens.ends[last]


def window(count: int, most: int, around: int = 0) -> range:
    """All of `count` tokens, or as many as a browser can draw from a chosen start."""
    if count <= most:
        return range(count)
    usual = max(0, min(count - most, around - most // 4))
    address.text(say("First token shown"), "tokens", str(usual), width=220)
    widgets.note(
        say(
            "All {count} tokens would be too heavy for a browser, so {most} are shown at a time. Attention to the "
            "others is not drawn.",
            count=count,
            most=most,
        )
    )
    start = min(count - most, address.whole_number("tokens", usual))
    return range(start, start + most)
