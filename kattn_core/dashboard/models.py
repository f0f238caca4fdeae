"""Choosing models by their listed names, and the copies that all visitors share."""

import os
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.checkpoints import registry
from kattn_core.checkpoints.cache import ModelCache
from kattn_core.checkpoints.checkpoint import STARTER
from kattn_core.checkpoints.info import short_name
from kattn_core.dashboard import access, address, widgets
from kattn_core.errors import InputError
from kattn_core.wording import say

if TYPE_CHECKING:
    from kattn_core.checkpoints.language import LanguageModel
    from kattn_core.checkpoints.model import Model

_SHARED = ModelCache(size=max(1, int(os.environ.get("KATTN_MODELS_IN_MEMORY", "3"))))


def listed() -> list[str]:
    """The only models that an address can name."""
    names = registry.names()
    return list(dict.fromkeys([*names, *(relative for name in names for relative in registry.relatives(name))]))


def labels_for(names: list[str]) -> dict[str, str]:
    shorts = [short_name(name) for name in names]
    return {name: label if shorts.count(label) == 1 else name for name, label in zip(names, shorts, strict=True)}


def chooser() -> str:
    names = listed()
    default = st.session_state.get("model") or os.environ.get("KATTN_MODEL") or registry.default()
    wanted = address.get("model")
    model = address.choice(
        st.selectbox,
        say("shell.model"),
        "model",
        names,
        default,
        name=lambda name: say("shell.model_named", name=labels_for(names)[name]),
        clears=("scan", "layer", "head", "off", "other", "base"),
        label_visibility="collapsed",
    )
    if wanted not in (None, model):
        raise InputError(f"This link is for the model {wanted}, which is not listed here. Add it, or choose another.")
    if wanted:
        st.session_state["model"] = model
    address.put(model=model)
    return model


def described(name: str) -> str:
    if name == STARTER:
        return say("shell.starter")
    checkpoint = registry.readable(name)
    is_paper = checkpoint is not None and checkpoint.record.get("klue_roberta")
    return say("shell.paper_model" if is_paper else "shell.other_model", name=short_name(name))


def tagger(name: str) -> "Model":
    with st.spinner(widgets.literal(say("shell.loading", name=short_name(name)))), widgets.progress_bar() as progress:
        return _SHARED.tagger(name, progress)


def language_model(name: str) -> "LanguageModel":
    with st.spinner(widgets.literal(say("shell.loading", name=short_name(name)))), widgets.progress_bar() as progress:
        return _SHARED.language(name, progress)


def require_permission(name: str) -> None:
    """For a name that a visitor typed: it must be listed already, or be a hub name that they may fetch."""
    if name in listed() or access.may("paths"):
        return
    if not access.may("hub"):
        raise InputError(f"{name} is not listed, and this server doesn't let visitors fetch models. Ask its owner.")
    if not registry.is_hub_name(name):
        raise InputError(f"{name} is not a hub name, and visitors can't name folders. Give one like klue/roberta-base.")
