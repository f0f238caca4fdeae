"""BERT's own mechanics, on a pretrained base model."""

from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from kattn_core.checkpoints import registry
from kattn_core.dashboard import access, address, models, sentences, widgets
from kattn_core.dashboard.views import attention
from kattn_core.errors import InputError
from kattn_core.figures.markup import marked_text
from kattn_core.figures.matrices import query_key_figure
from kattn_core.text.sentence import Span
from kattn_core.wording import say

if TYPE_CHECKING:
    from kattn_core.checkpoints.language import LanguageModel

_WITH_NEXT_SENTENCE = "google-bert/bert-base-multilingual-cased"
_PAIR = "민수는 아침 일찍 부산으로 떠났다.", "그는 바다가 보고 싶었다."


def base_model(model: str) -> str:
    """By default the model that the one in use was tuned from."""
    offered = [_WITH_NEXT_SENTENCE] * bool(access.may("hub") or registry.readable(_WITH_NEXT_SENTENCE))
    names = [
        name
        for name in dict.fromkeys([*models.listed(), *offered])
        if not ((found := registry.readable(name)) and found.adapter)
    ]
    usual = next((name for name in (*registry.relatives(model)[:1], model) if name in names), None)
    labels = models.labels_for(names)
    return address.choice(
        st.selectbox, say("basics.base"), "base", names, usual, name=labels.__getitem__, help=say("help.base")
    )


def pair(language: "LanguageModel") -> None:
    from kattn_core.studies.basics import next_sentence, pair_attention

    info, texts = language.model.info, []
    for column, key, letter, default in zip(st.columns(2), ("first", "second"), "AB", _PAIR, strict=True):
        with column:
            texts.append(address.text(say("basics.sentence", letter=letter), key, default))
    found = widgets.remember("pair", (info, texts), lambda: pair_attention(language, texts[0], texts[1]))
    picture, about = st.columns([3, 2], gap="medium")
    with about:
        head = widgets.head_picker(info.layers, info.heads, (0, 0), st.columns(2))
        widgets.line(say("basics.pair"), say("basics.segments" if found.has_segments else "basics.one_segment"))
        st.header(say("basics.next"), anchor=False)
        try:
            probability = widgets.remember("next", (info, texts), lambda: next_sentence(language, texts[0], texts[1]))
            widgets.line(say("basics.follows", probability=f"{probability:.1%}"))
        except InputError as error:
            widgets.notes([str(error)])
    with picture:
        attention.head_view(found.attention, head, found.second_start)


def mask(language: "LanguageModel") -> None:
    from kattn_core.studies.basics import fill_mask

    text = sentences.typed()
    tokens = language.model.tokenizer(text)
    last_word = tokens.anchored.index(sorted(tokens.word_starts)[-3:][0])
    start, end = sentences.stretch(tokens, "mask", say("basics.masked"), (last_word, last_word))
    st.html(marked_text(text, [Span(start, end, "MASK")]))
    found = widgets.remember(
        "mask", (language.model.info, text, start, end), lambda: fill_mask(language, text, start, end)
    )
    widgets.line(say("basics.mask"))
    rows = [
        {say("basics.hidden"): f"{row['token']} ({row['probability']:.1%})"}
        | {
            say("basics.guess", rank=rank): f"{filler['text']} ({filler['probability']:.1%})"
            for rank, filler in enumerate(row["fillers"], 1)
        }
        for row in found
    ]
    widgets.table(rows, "fillers")


def queries_and_keys(language: "LanguageModel") -> None:
    from kattn_core.studies.basics import query_key

    text, info = sentences.typed(), language.model.info
    token, *pickers = st.columns([3, 1, 1])
    head = widgets.head_picker(info.layers, info.heads, (0, 0), pickers)
    found = widgets.remember("query_key", (info, text), lambda: query_key(language, text))
    with token:
        names = [f"{label}  ({index})" for index, label in enumerate(found.labels)]
        query = address.choice(st.selectbox, say("basics.query"), "query", range(len(names)), 1, name=names.__getitem__)
    seen = query + 1 if info.causal else len(names)  # a decoder's query has no later keys
    keys, weights = found.keys[head][:seen], found.weights[head][query, :seen]
    own, scaling = found.queries[head][query], found.scaling[head[0]]
    widgets.line(say("basics.query_key", width=keys.shape[1], scaling=f"{scaling:.3g}"))
    widgets.figure(query_key_figure(found.labels[:seen], own, keys, weights, scaling), "query-key")
    products = pd.DataFrame(own * keys).add_prefix("product_")
    widgets.download(
        "query-key",
        lambda: pd.concat([pd.DataFrame({"key": found.labels[:seen], "weight": weights}), products], axis=1),
    )
