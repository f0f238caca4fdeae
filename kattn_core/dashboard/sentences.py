"""Typing or picking a sentence, and picking stretches of it."""

import streamlit as st

from kattn_core.dashboard import address, widgets
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.tokens import Tokens
from kattn_core.text.typed import check_text
from kattn_core.wording import say

EXAMPLES = {
    "all": "봄을 맞아 국립중앙박물관은 화가 신윤복이 남긴 그림을 모아 3월 5일에 부산에서 특별전을 연다.",
    "cohesion": "어제 한국과학기술연구원에서 새 배터리 소재를 공개했다.",
    "alignment": "이번 여름에는 민수가 지영에게 제주도를 구경시켜 주었다.",
    "dependency": "어제 한빛전자가 오랫동안 공들여 준비해 온 협력 방안을 내놓았지만 누리은행은 답을 미뤘다.",
    "twice": "우리는 서울에서 출발해 전국을 한 바퀴 돌고 서울로 돌아왔다.",
}
_ABOUT_THE_TEXT = (
    "spans",
    "gold",
    "entity",
    "part",
    "tokens",
    "layers",
    "a",
    "a_end",
    "b",
    "b_end",
    "mask",
    "mask_end",
    "query",
)


def typed() -> str:
    box, examples = st.columns([5, 1.5], vertical_alignment="bottom")
    with box:
        text = address.text(
            say("sentence.box"), "text", EXAMPLES["all"], _ABOUT_THE_TEXT, placeholder=say("sentence.placeholder")
        )
    with examples:
        widgets.launcher(
            say("sentence.examples"),
            "example",
            {example: say(f"sentence.example.{example}") for example in EXAMPLES},
            lambda example: address.put(**dict.fromkeys(_ABOUT_THE_TEXT), text=EXAMPLES[example]),
            placeholder=say("sentence.pick"),
        )
    return _one_sentence(check_text(text))


def _one_sentence(text: str) -> str:
    """A paragraph's chosen sentence. Text that came with its own spans stays as its corpus cut it."""
    whole = address.get("part") is None and bool(address.get("spans") or address.get("gold"))
    texts = [
        text[start:end]
        for start, end in widgets.remember("split", (text, whole), lambda: sentence_ranges(text, not whole))
    ]
    if len(texts) == 1:
        return text
    label, names = say("sentence.part", count=len(texts)), [f"{index + 1}. {part}" for index, part in enumerate(texts)]
    clears = [key for key in _ABOUT_THE_TEXT if key != "part"]
    part = address.choice(st.selectbox, label, "part", range(len(texts)), name=names.__getitem__, clears=clears)
    address.put(part=part)
    return texts[part]


def stretch(tokens: Tokens, key: str, label: str, default: tuple[int, int]) -> tuple[int, int]:
    """The characters of a run of tokens, picked by its first and last. `default` counts anchored tokens."""
    labels, anchored = tokens.labels(), tokens.anchored

    def name(token: int) -> str:
        return f"{labels[token]}  ({token})"

    left, right = st.columns(2)
    with left:
        title = say("sentence.from", what=label)
        first = address.choice(
            st.selectbox, title, key, anchored, anchored[default[0]], name=name, clears=(f"{key}_end",)
        )
    with right:
        later, usual = (
            [token for token in anchored if token >= first],
            None if address.get(key) else anchored[default[1]],
        )
        last = address.choice(st.selectbox, say("sentence.to", what=label), f"{key}_end", later, usual, name=name)
    return tokens.starts[first], tokens.ends[last]


def window(count: int, most: int, around: int = 0) -> range:
    """All of `count` tokens, or as many as a browser can draw from a chosen start."""
    if count <= most:
        return range(count)
    widgets.note(say("sentence.window_why", count=count, most=most))
    start = address.number(
        say("sentence.window"),
        "tokens",
        max(0, min(count - most, around - most // 4)),
        0,
        count - most,
        step=10,
        width=220,
    )
    return range(start, start + most)
