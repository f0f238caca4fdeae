"""Wherever a page names heads: a few words on what each does, as a link to its card."""

from collections.abc import Iterable, Mapping

import streamlit as st

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.wording import say, worded
from kattn_core.dashboard import navigation
from kattn_core.figures.blocks import NamedHeads
from kattn_core.loading.atlases import about_heads, head_words


def show(model: str, heads: Iterable[Head]) -> None:
    draw(about_heads(model, heads))


def draw(heads: NamedHeads) -> None:
    """A saved result may be of a model that isn't here, whose heads have no cards."""
    if not heads.words or not _is_listed(heads.model):
        return
    with st.container(horizontal=True, gap="xxsmall"):
        for (layer, head), words in heads.words.items():
            name = head_name((layer, head))
            label = f"{name}: {worded(words)}" if words else say("What does {head} do?", head=name)
            navigation.link("heads", label, model=heads.model, layer=layer, head=head)


def words_for(model: str | None) -> Mapping[Head, str]:
    return head_words(model) if model and _is_listed(model) else {}


def _is_listed(model: str) -> bool:
    from kattn_core.dashboard import models  # late, since choosing a model draws blocks too

    return model in models.listed()
