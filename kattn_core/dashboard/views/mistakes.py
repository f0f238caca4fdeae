"""From a mistake that recurs, to the sentences that it was learnt from, and on to their review."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import streamlit as st

from kattn_core.base.messages import Message, say
from kattn_core.dashboard import address, navigation, widgets
from kattn_core.evaluation.presenter import excerpt, how_often
from kattn_core.figures.tables import percent
from kattn_core.text.places import Place, ShapeGroup
from kattn_core.text.sentence import write_spans

_MOST_SHAPES = 10


def chosen_shape(label: str, groups: Sequence[ShapeGroup], about: Message) -> ShapeGroup:
    """A button for each shape, and a few sentences of the chosen one. `about` may name its types and confidence."""
    shown = {group.shape: group for group in groups[:_MOST_SHAPES]}
    names = {key: widgets.literal(f"{group.name[:20]} ×{group.count:,}") for key, group in shown.items()}
    group = shown[address.choice(st.pills, label, "like", list(shown), name=names.__getitem__)]
    widgets.line(say(about.template, types=how_often(group.types), confidence=percent(group.confidence)))
    st.html("".join(excerpt(place).html for place in group.examples))
    return group


def link_to_precedents(model: str | None, place: Place, model_types: Mapping[str, str]) -> None:
    """Of the model's name there, or else the labelled one. `model_types` has its own name for a corpus's type."""
    span = (place.names or [place.span])[0]
    text, span, _ = navigation.excerpt(place.text, replace(span, type=model_types.get(span.type, span.type)), ())
    state = {"model": model, "section": "precedents", "text": text, "span": write_spans([span])}
    navigation.link("why", say("Where did it learn that?"), **state)
