"""How the model in use reads a name, step by step. Each step is on screen before the next is worked out."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import streamlit as st

from kattn_core.base.messages import InputError, say
from kattn_core.dashboard import corpora, navigation, sentences, turns, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.dashboard.views import scans, why
from kattn_core.loading.finding import STARTER
from kattn_core.patterns.catalogue import PAPER_PATTERNS, title_of
from kattn_core.story import looking, needing, particle
from kattn_core.story.looking import StorySentence, StoryStep, read_sentence
from kattn_core.story.particle import conclusion
from kattn_core.studies.atlas.schema import USUAL_NAMES, AtlasRequest, kept_atlas
from kattn_core.studies.edits.schema import CorpusEdits, EditsRequest, shipped_edits
from kattn_core.studies.explanation.schema import Explanation, ExplanationRequest
from kattn_core.studies.sentence.presenter import entity_names
from kattn_core.studies.table import ATLAS, EDIT
from kattn_core.text.sentence import Span

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_OF_THE_PARTICLE = EditsRequest(edits=particle.EDITS, no_patching=True)
# For a model that doesn't tag.
_MARKED = {next(iter(sentences.EXAMPLES)): (Span(3, 6, "PS"), Span(22, 27, "DT"), Span(29, 31, "LC"))}


def show(chosen: Chosen) -> None:
    widgets.note(
        say("Six steps and a conclusion, all worked out from the model in use. Change the sentence as you like.")
    )
    text = sentences.typed().text
    read = _with_chosen_name(_read(chosen.load(), text))
    widgets.warnings(read.analysis.notes)
    _tokens(chosen, read)
    _one_head(chosen, read)
    _patterns(chosen, read)
    evidence = _position(chosen, read)
    needed = _looks_and_needs(chosen, read, evidence)
    studied, edits = _particle(chosen, read)
    st.space()
    widgets.heading(say("So how does it read a name?"))
    said = conclusion(read, evidence, needed, studied, edits)
    widgets.line(*(f"{place}. {sentence}" for place, sentence in enumerate(said, start=1)), kind="lead")
    widgets.note(
        say(
            "The sample is a small demonstration, with model-labelled names. For figures to publish, scan and explain "
            "a corpus of your own."
        )
    )
    navigation.link("corpus", say("Do the paper's claims hold?"), model=chosen.name, section="claims")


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


def _begin(place: int, title: str) -> Any:
    """A step's two columns, for its words and its picture."""
    st.space()
    widgets.heading(f"{place}. {title}")
    return st.columns([2, 3], gap="medium")


def _draw(step: StoryStep, columns: Any, canvas: Canvas) -> None:
    with columns[0]:
        widgets.line(*step.words)
    with columns[1]:
        canvas.draw(step.picture)


def _tokens(chosen: Chosen, read: StorySentence) -> None:
    columns = _begin(1, say("Tokens"))
    _draw(looking.tokens(read), columns, Canvas(read.analysis.origin()))
    with columns[0]:
        navigation.link("models", say("How good is this model?"), model=chosen.name)


def _one_head(chosen: Chosen, read: StorySentence) -> None:
    columns = _begin(2, say("One head"))
    usual_head, usual_token = looking.usual_look(read)
    with columns[1], widgets.row():
        layer, head = widgets.head_picker(read.raw.shape[0], read.raw.shape[1], usual_head)
        query = widgets.query_picker(read.tokens.labels(), usual_token, width=160)
    origin = read.analysis.origin()
    raw = replace(origin, settings={"text": read.tokens.text, "weighting": "raw"}, described=())
    _draw(looking.one_head(read, (layer, head), query), columns, Canvas(raw))
    with columns[0]:
        label = say("See all of this head's links")
        navigation.link("sentence", label, model=chosen.name, text=read.tokens.text, layer=layer, head=head)


def _patterns(chosen: Chosen, read: StorySentence) -> None:
    columns = _begin(3, say("The three patterns"))
    with columns[1]:
        titles = {name: title_of(name) for name in PAPER_PATTERNS}
        pattern = widgets.switch(say("Pattern"), "pattern", titles, label_visibility="collapsed")
    _draw(looking.pattern(read, pattern), columns, Canvas(read.analysis.origin()))
    with columns[0]:
        navigation.link("corpus", say("Which heads carry each pattern?"), model=chosen.name)


def _position(chosen: Chosen, read: StorySentence) -> needing.Evidence | None:
    columns = _begin(4, say("Position against excess"))
    _draw(looking.position(read), columns, Canvas(read.analysis.origin()))
    with columns[0]:
        line = st.container()
        scan = scans.of_the_sample(chosen)
        evidence = widgets.remember("evidence", scan.manifest.id, lambda: needing.evidence_of(scan)) if scan else None
        with line:
            widgets.line(needing.mean_excesses(evidence))
        navigation.link("corpus", say("See every head's excess"), model=chosen.name, measure="excess")
    return evidence


def _looks_and_needs(chosen: Chosen, read: StorySentence, evidence: needing.Evidence | None) -> needing.ByLayer | None:
    left, right = _begin(5, say("Where it looks, and what it needs"))
    with right:
        places, below = st.columns(2, vertical_alignment="bottom"), st.container()
    if looked := needing.looks(read, evidence):
        with places[0]:
            Canvas(looked.origin).draw([needing.looks_chart(looked)])
    with below:
        needed = _needs_of_the_sample(chosen) if read.tags else None
        needed = needed or needing.needs_of_a_name(_explanation(chosen, read))
    if needed:
        with places[1]:
            Canvas(needed.origin).draw([needing.needs_chart(looked, needed)])
    with left:
        widgets.line(*needing.words(read, evidence, needed))
        _link_to_why(chosen, read, say("Why this tag?"))
    with below:
        if explanation := _explanation(chosen, read):
            Canvas(explanation.origin()).draw(needing.heads_of_the_name(explanation))
    return needed


def _needs_of_the_sample(chosen: Chosen) -> needing.ByLayer | None:
    """Unless they came with the model, they take minutes, and wait to be asked for."""
    if needed := needing.needs_of_the_sample(kept_atlas(chosen.name)):
        return needed
    task = chosen.task(ATLAS, AtlasRequest(shares=USUAL_NAMES), corpora.sample_choice())
    return needing.needs_of_the_sample(task.result(say("Measure what {count} names need", count=USUAL_NAMES)))


def _particle(chosen: Chosen, read: StorySentence) -> tuple[particle.StudiedName | None, CorpusEdits | None]:
    columns, studied = _begin(6, say("The particle")), None
    with columns[1]:
        if explanation := _explanation(chosen, read):
            request = replace(_OF_THE_PARTICLE, text=read.tokens.text, span=_span(read), keep_paragraphs=True)
            studied = particle.StudiedName(explanation, why.edits_tried(chosen, request, "particle"))
    _draw(particle.particle(read, studied), columns, Canvas(read.analysis.origin()))
    with columns[0]:
        edits = _edits_of_the_sample(chosen) if read.tags else None
        widgets.line(particle.over_names(edits) or "")
        if studied:
            _link_to_why(chosen, read, say("Try an edit of your own"))
        if read.tags:
            navigation.link("why", say("Which heads carry the particle?"), model=chosen.name, section="edits")
    return studied, edits


def _edits_of_the_sample(chosen: Chosen) -> CorpusEdits | None:
    if chosen.name == STARTER and chosen.tagging == "characters":
        return shipped_edits()
    task = chosen.task(EDIT, _OF_THE_PARTICLE, corpora.sample_choice())
    edits = task.result(say("Measure that over many names"))
    return edits if isinstance(edits, CorpusEdits) else None


def _explanation(chosen: Chosen, read: StorySentence) -> Explanation | None:
    """Kept as the Why page keeps its own, so that the link there opens at once."""
    if (span := _span(read)) is None:
        return None
    return why.explanation(chosen, ExplanationRequest(text=read.tokens.text, span=span, keep_paragraphs=True, cut=0))


def _span(read: StorySentence) -> Span | None:
    """Of the name that is followed, if the model tagged it."""
    return read.analysis.entities[read.name.entity].span if read.tags and read.name else None


def _link_to_why(chosen: Chosen, read: StorySentence, label: str) -> None:
    if span := _span(read):
        navigation.link_to_why(label, chosen.name, read.tokens.text, span)
