"""The map of a model's heads, a card for each, and the jobs that fine-tuning changed."""

from dataclasses import replace
from functools import partial

import streamlit as st

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.messages import Message, say
from kattn_core.dashboard import address, blocks, corpora, models, navigation, sentences, widgets, work
from kattn_core.dashboard.views import switchboard
from kattn_core.figures.blocks import Download, Notes, Text
from kattn_core.loading import registry
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.rules import WHAT, WHO, rule_name
from kattn_core.studies.atlas import presenter
from kattn_core.studies.atlas.schema import USUAL_NAMES, Atlas, AtlasRequest, kept_atlas
from kattn_core.studies.intervention.schema import InterventionRequest
from kattn_core.studies.table import ATLAS

_USUAL_COUNT = 1000
_QUESTIONS = {
    None: Message("What does each head do?"),
    "particle_at_own_word": Message("Which heads tie a particle to its noun?"),
    "name_at_own_name": Message("Which heads hold a name together?"),
    "name_last_at_after_name": Message("Which heads read what follows a name?"),
    "any_at_same_token": Message("Which heads find repeats?"),
    "any_at_next_verb": Message("Which heads look for the verb?"),
    "own": Message("A question of my own…"),
}


def show(chosen: models.Chosen) -> None:
    with widgets.row():
        rule = _asked_rule()
        picker, texts = corpora.study_controls(AtlasRequest, _USUAL_COUNT)
    corpus = picker.chosen()
    request = AtlasRequest.from_text(texts)
    atlas = _atlas(chosen, corpus, request)
    deeper = _deeper_task(chosen, corpus, request, atlas)
    if deeper and (job := deeper.job()) and job.state == "done":
        atlas, deeper = work.result_of(job), None
    widgets.warnings(atlas.notes)
    canvas = blocks.Canvas(atlas.origin(), _open_card)
    picture, card = st.columns([6, 5], gap="large")
    with card:
        widgets.scroll_target("card")
        with widgets.row():
            head = widgets.head_picker(*atlas.shape, _usual_head(atlas, rule))
    with picture:
        if rule:
            canvas.draw(presenter.followers(atlas, rule, head))
            navigation.link("corpus", say("Scan this rule"), model=chosen.name, patterns=rule)
        else:
            canvas.draw([Text(presenter.overview(atlas)), presenter.map_chart(atlas, head)])
        widgets.note(say("Click a head for its card."), presenter.GLOSSARY)
        with widgets.row():
            widgets.file(say("Atlas (HTML)"), "atlas.html", partial(presenter.atlas_page, atlas))
            canvas.draw([Download("atlas", say("Atlas (CSV)"), atlas.rows)])
    with card:
        canvas.draw(presenter.card_blocks(atlas, head))
        if deeper:
            deeper.follow(say("Measure its share of the tags, and what fine-tuning changed"))
        if atlas.tags and address.switch(say("Switch head {head} off in a sentence", head=head_name(head)), "try"):
            without = InterventionRequest(text=sentences.typed().text, silence=(head,))
            switchboard.show_outcome(chosen.load(), without, key="without")
    canvas.draw([presenter.every_head(atlas), Notes(atlas.notes)])
    blocks.methods(atlas)


def changes(chosen: models.Chosen, other: str) -> None:
    """For the Compare page."""
    corpus, texts = corpora.for_study(AtlasRequest, _USUAL_COUNT)
    atlas = _atlas(chosen, corpus, AtlasRequest.from_text(texts, other=other))
    clicked = about_heads(chosen.name, [head] if (head := address.head(*atlas.shape)) else [])
    blocks.show(atlas, [*presenter.changed_jobs(atlas), clicked, Notes(atlas.notes)], _open_card)


def _atlas(chosen: models.Chosen, corpus: corpora.Choice, request: AtlasRequest) -> Atlas:
    """The sample's is often there already, and otherwise starts by itself."""
    is_usual = corpus.is_sample and corpus.sample is None and request.spans in (None, "gold")
    if is_usual and (kept := kept_atlas(chosen.name)) and request.other in (None, kept.other):
        return kept
    button = say("Describe the heads on {count:,} sentence{count:/s}", count=corpus.count)
    return chosen.result(ATLAS, request, corpus, None if corpus.is_sample else button)


def _deeper_task(
    chosen: models.Chosen, corpus: corpora.Choice, request: AtlasRequest, atlas: Atlas
) -> work.Task[Atlas] | None:
    """What a card still lacks takes many more passes, so it waits to be asked for."""
    checkpoint = registry.readable(chosen.name)
    has_base = bool(checkpoint and checkpoint.base)
    if (atlas.names or not atlas.tags) and (atlas.other or not has_base):
        return None
    return chosen.task(ATLAS, replace(request, shares=USUAL_NAMES if atlas.tags else 0, changes=has_base), corpus)


def _asked_rule() -> str | None:
    menu = partial(widgets.menu, clears=("layer", "head"))  # so that the card follows the answer
    question = menu(say("Ask"), "ask", _QUESTIONS, width=330)
    if question != "own":
        return question
    who = menu(say("Who looks"), "who", {key: looker.words for key, looker in WHO.items()}, width=190)
    what = menu(say("At what"), "what", {key: target.words for key, target in WHAT.items()}, width=240)
    return rule_name(who, what)


def _usual_head(atlas: Atlas, rule: str | None) -> Head:
    """The question's first answer, else the head that carries most tags, or has the clearest rule."""
    if rule and (following := presenter.heads_following(atlas, rule)):
        return following[0]
    ranked = [
        (card.share and card.share.value or 0, card.speciality.excess.value or 0, card.place)
        for card in atlas.heads
        if card.speciality
    ]
    return max(ranked)[-1] if ranked else (0, 0)


def _open_card(_: str, head: Head) -> None:
    address.put(layer=head[0], head=head[1])
    widgets.bring_into_view("card")
