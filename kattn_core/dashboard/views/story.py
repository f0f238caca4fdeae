"""How the model in use reads a name, step by step. Each step is on screen before the next is worked out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.messages import InputError, say
from kattn_core.base.result import SAMPLE_NOTE, Origin
from kattn_core.dashboard import corpora, navigation, sentences, turns, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.dashboard.views import scans, why
from kattn_core.loading.finding import STARTER
from kattn_core.patterns.catalogue import PAPER_PATTERNS, title_of
from kattn_core.story import conclusion, steps
from kattn_core.story.steps import StorySentence, StoryStep, read_sentence
from kattn_core.studies.atlas.schema import USUAL_NAMES, Atlas, AtlasRequest, kept_atlas
from kattn_core.studies.edits.schema import AnswerEdits, CorpusEdits, EditsRequest, shipped_edits
from kattn_core.studies.explanation.schema import ExplanationRequest
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.studies.table import ATLAS, EDIT
from kattn_core.text.sentence import Span

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_OF_THE_PARTICLE = EditsRequest(edits=steps.EDITS, no_patching=True)
# For a model that doesn't tag.
_MARKED = {next(iter(sentences.EXAMPLES)): (Span(3, 6, "PS"), Span(22, 27, "DT"), Span(29, 31, "LC"))}


def show(chosen: Chosen) -> None:
    widgets.note(
        say("Six steps and a conclusion, all worked out from the model in use. Change the sentence as you like.")
    )
    text = sentences.typed().text
    read = _with_chosen_name(_read(chosen.load(), text))
    widgets.warnings(read.analysis.notes)
    origin, model = read.analysis.origin(), chosen.name
    with _step(1, say("Tokens")) as tell:
        tell(steps.tokens(read), origin)
    with _step(2, say("One head")) as tell:
        usual_head, usual_token = steps.usual_look(read)
        with widgets.row():
            layer, head = widgets.head_picker(read.raw.shape[0], read.raw.shape[1], usual_head)
            query = widgets.query_picker(read.tokens.labels(), usual_token, width=160)
        raw = replace(origin, settings={"text": text, "weighting": "raw"}, described=())
        tell(steps.one_head(read, (layer, head), query), raw)
        navigation.link("sentence", say("See all of this head's links"), model=model, text=text, layer=layer, head=head)
    with _step(3, say("The three patterns")) as tell:
        titles = {name: title_of(name) for name in PAPER_PATTERNS}
        pattern = widgets.switch(say("Pattern"), "pattern", titles, label_visibility="collapsed")
        tell(steps.pattern(read, pattern), origin)
        navigation.link("corpus", say("Which heads carry each pattern?"), model=model)
    with _step(4, say("Position against excess")) as tell:
        tell(steps.position(read), origin)
        navigation.link("corpus", say("See every head's excess"), model=model, measure="excess")
    _on_the_tag(chosen, read)
    _conclusion(chosen, read.tags)


@contextmanager
def _step(place: int, title: str) -> Iterator[Callable[[StoryStep, Origin], None]]:
    """Within it, all goes to the right, but for the words of the step that is told."""
    st.space()
    widgets.heading(f"{place}. {title}")
    left, right = st.columns([2, 3], gap="medium")

    def tell(step: StoryStep, origin: Origin) -> None:
        with left:
            widgets.line(*step.words)
        Canvas(origin, key=f"step {place}").draw(step.picture)

    with right:
        yield tell


def _read(model: "Model", text: str) -> StorySentence:
    from kattn_core.scoring.score import ForwardPass

    tokens, most = sentences.tokens_of(model, text), min(why.MOST_TOKENS_HERE, model.width)
    if len(tokens) > most:
        raise InputError(
            "This sentence has {count:,} tokens, and the story takes {most:,}. Shorten it, or open it on the Sentence "
            "page.",
            count=len(tokens),
            most=most,
        )
    key, memory = (model.info, text), turns.for_reading(model, text)
    forward = widgets.remember("forward", key, lambda: ForwardPass.of(model, tokens), memory)
    return widgets.remember("story", key, lambda: read_sentence(forward, _MARKED.get(text, ())), memory)


def _with_chosen_name(read: StorySentence) -> StorySentence:
    names, labels = {name.entity: name for name in read.scored.layout.spans}, entity_names(read.analysis.entities)
    if read.name is None or len(names) == 1:
        return read
    offered = {key: labels[name.entity] for key, name in names.items()}
    usual = read.name.entity
    key = widgets.switch_or_menu(say("The name to follow"), "entity", offered, default=usual, clears=("query",))
    return replace(read, name=names[key])


def _on_the_tag(chosen: Chosen, read: StorySentence) -> None:
    if not (read.tags and read.name):
        st.space()
        widgets.line(say("Steps 5 and 6 ask what a name's tag needs, and the model tags no name here."))
        return
    text, span = read.tokens.text, read.analysis.entities[read.name.entity].span
    with _step(5, say("What the tag needs")) as tell:
        # Kept as the Why page keeps its own, so that the link there opens at once.
        if explained := why.explanation(chosen, ExplanationRequest(text=text, span=span, keep_paragraphs=True, cut=0)):
            tell(steps.needs(explained), explained.origin())
        navigation.link_to_why(say("Why this tag?"), chosen.name, text, span)
    with _step(6, say("The particle")) as tell:
        request = replace(_OF_THE_PARTICLE, text=text, span=span, keep_paragraphs=True)
        tell(steps.particle(edits := why.edits_tried(chosen, request, "particle")), edits.origin())
        navigation.link_to_why(say("Try an edit of your own"), chosen.name, text, span)


def _conclusion(chosen: Chosen, tags: bool) -> None:
    """Unless they came with the model, its results on the sample take minutes, and wait to be asked for."""
    st.space()
    widgets.heading(say("So how does it read a name?"))
    widgets.line(say("One sentence settles nothing. This is what holds over the sample that comes with kattn."))
    if scan := scans.of_the_sample(chosen):
        patterns = widgets.remember(
            "evidence", scan.manifest.id, lambda: {name: scan.heatmap(name).summary(top=0) for name in PAPER_PATTERNS}
        )
        canvas = Canvas(scan.heatmap("cohesion").basis.origin())
        canvas.draw(conclusion.on_patterns(patterns))
        if tags and (atlas := _atlas_with_shares(chosen)):
            canvas.draw(conclusion.on_layers(patterns["cohesion"], atlas))
    if tags and isinstance(edits := _edits_of_the_sample(chosen), CorpusEdits):
        Canvas(edits.origin()).draw([conclusion.on_the_particle(edits)])
    widgets.note(SAMPLE_NOTE)
    navigation.link("corpus", say("Do the paper's claims hold?"), model=chosen.name, section="claims")


def _atlas_with_shares(chosen: Chosen) -> Atlas | None:
    if (kept := kept_atlas(chosen.name)) and kept.names:
        return kept
    task = chosen.task(ATLAS, AtlasRequest(shares=USUAL_NAMES), corpora.sample_choice())
    return task.result(say("Measure what {count} names need", count=USUAL_NAMES))


def _edits_of_the_sample(chosen: Chosen) -> AnswerEdits | CorpusEdits | None:
    if chosen.name == STARTER and chosen.tagging == "characters":
        return shipped_edits()
    return chosen.task(EDIT, _OF_THE_PARTICLE, corpora.sample_choice()).result(say("Measure what particles do"))
