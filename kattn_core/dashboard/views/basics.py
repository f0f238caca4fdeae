"""BERT's own mechanics, on a pretrained base model."""

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.messages import InputError, say
from kattn_core.base.result import Origin
from kattn_core.dashboard import access, address, blocks, links, models, sentences, widgets
from kattn_core.dashboard.views import attention
from kattn_core.figures.blocks import Block, Chart, Download, Table, Text
from kattn_core.figures.heatmaps import query_key_figure
from kattn_core.figures.markup import marked
from kattn_core.figures.style import titled
from kattn_core.loading import registry
from kattn_core.model.info import short_name
from kattn_core.text.sentence import Span

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_WITH_NEXT_SENTENCE = "google-bert/bert-base-multilingual-cased"
_PAIR = "민수는 아침 일찍 부산으로 떠났다.", "그는 바다가 보고 싶었다."


def base_model(chosen: models.Chosen) -> str:
    """By default the model that the one in use was tuned from."""
    offered = [_WITH_NEXT_SENTENCE] if access.may("hub") or registry.readable(_WITH_NEXT_SENTENCE) else []
    names = [
        name
        for name in dict.fromkeys([*links.listed_models(), *offered])
        if not ((checkpoint := registry.readable(name)) and checkpoint.adapter)
    ]
    usual = next((name for name in (*registry.relatives(chosen.name)[:1], chosen.name) if name in names), None)
    about = say(
        "A model as it was before any fine-tuning. Multilingual BERT, a download of 0.7 GB, also has a next-sentence "
        "head."
    )
    return widgets.menu(
        say("Pretrained base model"), "base", models.labels_for(names), default=usual, help=about, width=360
    )


def pair(model: "Model") -> None:
    from kattn_core.studies.sentence.basics import next_sentence, pair_attention

    info, texts = model.info, []
    for column, key, letter, default in zip(st.columns(2), ("first", "second"), "AB", _PAIR, strict=True):
        with column:
            texts.append(address.text(say("Sentence {letter}", letter=letter), key, default))
    both = sentences.studied("pair", pair_attention, model, *texts, texts=texts)
    picture, about = st.columns(2, gap="medium")
    with about:
        with widgets.row():
            head = widgets.head_picker(info.layers, info.heads, (0, 0))
        blocks.head_links(info.name, [head])
        widgets.line(
            say(
                "The model reads both sentences as one sequence, with its own marks around them. Each token on the "
                "left looks at those on the right. The Attention menu keeps only the lines within or between A and B."
            ),
            say("This model adds a segment embedding to each token, which tells A from B.")
            if both.has_segments
            else say("This model has no second segment type, so only position and any separator tell A from B."),
        )
        widgets.heading(say("Does B follow A?"))
        try:
            probability = sentences.studied("next", next_sentence, model, *texts, texts=texts)
            chance = f"{probability:.1%}"
            widgets.line(say("The model puts the probability that B follows A at {probability}.", probability=chance))
        except InputError as error:
            widgets.note(error.message)
        widgets.note(*model.notes_on(map(model.tokenizer, texts)))
    with picture:
        attention.head_view(both.attention, head, Origin(short_name(info.name)), both.second_start)


def mask(model: "Model") -> None:
    from kattn_core.studies.sentence.basics import fill_mask

    text = sentences.typed().text
    tokens = sentences.tokens_of(model, text)
    usual = tokens.anchored.index(sorted(tokens.word_starts)[-2:][0])  # the word before the verb
    start, end = sentences.stretch(tokens, "mask", say("Mask"), (usual, usual))
    guesses = sentences.studied("mask", fill_mask, model, text, start, end, texts=[text])
    about = say(
        "The marked tokens are hidden, and the model guesses each from the rest of the sentence. This is the task that "
        "it was pretrained on."
    )
    rows = [
        {say("Hidden token"): f"{row['token']} ({row['probability']:.1%})"}
        | {
            say("Guess {rank}", rank=rank): f"{filler['text']} ({filler['probability']:.1%})"
            for rank, filler in enumerate(row["fillers"], 1)
        }
        for row in guesses
    ]
    _draw(model, [marked(text, [Span(start, end, "MASK")]), Text(about), Table("fillers", rows)], text)


def queries_and_keys(model: "Model") -> None:
    from kattn_core.studies.sentence.basics import query_key

    text, info = sentences.typed().text, model.info
    vectors = sentences.studied("query_key", query_key, model, text, texts=[text])
    with widgets.row():
        first = 2 if "▁" in vectors.labels[1:2] and len(vectors.labels) > 2 else 1  # past a bare word-start mark
        query = widgets.query_picker(vectors.labels, first, width=160)
        head = widgets.head_picker(info.layers, info.heads, (0, 0))
    blocks.head_links(info.name, [head])
    seen = query + 1 if info.causal else len(vectors.labels)  # a decoder's query has no later keys
    labels, keys, weights = vectors.labels[:seen], vectors.keys[head][:seen], vectors.weights[head][query, :seen]
    asking, scaling = vectors.queries[head][query], vectors.scaling[head[0]]
    about = say(
        "In this head, each token has a query and a key of {width} numbers. The chosen token's query is multiplied "
        "with every key, number by number (red adds, blue subtracts). The sums, times {scaling}, go through a softmax "
        "and become its attention weights.",
        width=keys.shape[1],
        scaling=f"{scaling:.3g}",
    )
    if info.family in ("DeBERTa v2", "Gemma", "ModernBERT"):
        about += " " + say(
            "This family may also add relative positions to the sums, cap them, or hide distant keys, before the "
            "softmax."
        )
    title = titled(f"{vectors.labels[query]} · {say('Layer {layer}, head {head}', layer=head[0], head=head[1])}")
    rows = [
        {"layer": head[0], "head": head[1], "key": label, "weight": weight}
        | {f"product_{place}": value for place, value in enumerate(asking * key)}
        for label, weight, key in zip(labels, weights, keys, strict=True)
    ]
    chart = Chart("query-key", partial(query_key_figure, labels, asking, keys, weights, scaling, title))
    _draw(model, [Text(about), chart, Download("query-key", "CSV", lambda: rows)], text)


def _draw(model: "Model", shown: list[Block], text: str) -> None:
    blocks.Canvas(Origin(short_name(model.info.name))).draw(shown)
    widgets.note(*model.notes_on([model.tokenizer(text)]))
