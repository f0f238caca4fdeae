"""Picking a corpus, and previewing how it was read."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import streamlit as st

from kattn_core.corpora import ENCODINGS, FORMATS, KLUE_ORDERS, ReadOptions
from kattn_core.dashboard import access, address, widgets
from kattn_core.errors import InputError
from kattn_core.figures.markup import marked_text
from kattn_core.studies.sources import SAMPLE, UPLOAD, keep_upload, open_source
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import parse_type_map
from kattn_core.wording import say, translate

_HUB = {"klue": "klue/klue:ner:validation", "klue-train": "klue/klue:ner:train", "klue-dp": "klue/klue:dp:validation"}
_CLEARED = ("scan", "type", "length", "distance", "source", "correct", "follows", "relation")


@dataclass(frozen=True)
class Choice:
    """`corpus` is a seeded `sample` of the sentences of `source`, or with None all of them."""

    source: str
    sample: int | None
    corpus: Corpus


@lru_cache(maxsize=4)
def choose(source: str, sample: int | None = None) -> Choice:
    whole = open_source(source)
    sample = sample if sample and sample < len(whole) else None
    return Choice(source, sample, whole.select(sample=sample) if sample else whole)


def picker(columns: Any, most: int) -> Choice | None:
    """The source and the count go in the first two `columns`. None until there is something to read."""
    with columns[1]:
        count = address.number(say("corpora.count"), "n", most, 1, 10**7, ("scan",), step=100, help=say("help.count"))
    if not (source := source_picker(columns[0])):
        return None
    with st.spinner(say("corpora.reading")):
        return choose(source, count)


def source_picker(column: Any, default: str = SAMPLE) -> str | None:
    kinds = [SAMPLE, "file", *([*_HUB, "hub"] if access.may("hub") else [])]
    given = address.get("data") or ""
    default = "file" if given.startswith(UPLOAD) else "hub" if given else default
    with column:
        kind = widgets.menu(
            say("corpora.source"), "from", kinds, "corpora.kind", default=default, clears=("data", *_CLEARED)
        )
    return _upload() if kind == "file" else _hub_name() if kind == "hub" else _HUB.get(kind, SAMPLE)


def type_map(column: Any) -> dict[str, str]:
    with column:
        written = address.text(say("errors.type_map"), "types", placeholder="PER=PS,LOC=LC", help=say("help.type_map"))
    return parse_type_map(written)


def preview(choice: Choice, expanded: bool) -> None:
    whole = open_source(choice.source)
    with st.expander(say("corpora.preview"), expanded=expanded):
        entities = sum(len(sentence.spans or ()) for sentence in whole)
        labels = say(
            "corpora.entities", count=entities, types=", ".join(whole.types[:20]) + "…" * (len(whole.types) > 20)
        )
        facts = [whole.name, whole.format, whole.encoding, say("corpora.sentences", count=len(whole))]
        facts += [labels if whole.labelled else say("corpora.unlabelled"), say("corpora.trees") * whole.has_trees]
        widgets.line(" · ".join(filter(None, facts)))
        for sentence in whole.sentences[:3]:
            st.html(marked_text(sentence.text, sentence.spans or (), small=True))
        widgets.note(*map(translate, whole.notes), *[say("corpora.sampled", count=choice.sample)] * bool(choice.sample))


def _hub_name() -> str | None:
    name = address.text(say("corpora.hub_name"), "data", clears=_CLEARED, placeholder="owner/name:config:split").strip()
    if name.startswith(UPLOAD):
        raise InputError(f"{name} is not a hub data set. Give a name such as klue/klue:ner:validation.")
    return name or None


def _upload() -> str | None:
    box, corrections = st.columns([3, 1], vertical_alignment="center")
    uploaded = box.file_uploader(say("corpora.file"), key="corpus_file", help=say("help.file"))
    with corrections, st.popover(say("corpora.correct"), width="stretch"):
        options = _read_options()
    if uploaded is not None:
        key = uploaded.file_id, options
        source = widgets.remember("upload", key, lambda: keep_upload(uploaded.getvalue(), uploaded.name, options))
        if source != address.get("data"):
            address.put(**dict.fromkeys(_CLEARED), data=source)
    source = address.get("data") or ""
    return source if source.startswith(UPLOAD) else None


def _read_options() -> ReadOptions:
    automatic: dict[str, Any] = {"index": None, "placeholder": say("corpora.automatic")}
    return ReadOptions(
        format=st.selectbox(say("corpora.format"), FORMATS, key="read_format", **automatic),
        encoding=st.selectbox(say("corpora.encoding"), ENCODINGS, key="read_encoding", **automatic),
        text_column=st.text_input(say("corpora.text_column"), key="read_column", placeholder=say("corpora.automatic"))
        or None,
        label_order=st.selectbox(
            say("corpora.label_order"),
            KLUE_ORDERS,
            key="read_order",
            accept_new_options=True,
            help=say("help.label_order"),
            **automatic,
        ),
        keep_paragraphs=st.checkbox(say("corpora.keep_paragraphs"), key="read_paragraphs"),
    )
