"""The Sentence page's tags and scores, corrections to its spans, and links between any two of its stretches."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import streamlit as st

from kattn_core.base.arrays import Head, grid_rows, ranked_heads
from kattn_core.base.messages import say, warning
from kattn_core.corpora.writers import write_sentences
from kattn_core.dashboard import address, blocks, forms, navigation, sentences, turns, widgets
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.models import Chosen
from kattn_core.figures.blocks import Block, Columns, Download, Notes, Text
from kattn_core.figures.heatmaps import largest
from kattn_core.figures.markup import marked
from kattn_core.loading.atlases import about_heads
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.patterns.entities import link
from kattn_core.studies.sentence import presenter
from kattn_core.studies.sentence.schema import Analysis, SentenceRequest
from kattn_core.studies.tagging.schema import FORMS, SUFFIXES
from kattn_core.text.sentence import Sentence, Span, check_spans, parse_spans, write_spans

if TYPE_CHECKING:
    from kattn_core.model.model import Model
    from kattn_core.scoring.score import ForwardPass

T = TypeVar("T")
_SETTINGS = ("weighting", "baseline", "min_distance", "patterns")
_MOST_PAIRED_NAMES = 150
_MOST_LINKS = 8
_USUAL_TYPES = ("PS", "LC", "OG", "DT", "TI", "QT")


@dataclass(frozen=True)
class Shown:
    """The sentence on screen."""

    chosen: Chosen
    typed: sentences.Typed
    forward: "ForwardPass"
    request: SentenceRequest
    result: Analysis

    @property
    def spans(self) -> list[Span]:
        return [entity.span for entity in self.result.entities]

    @property
    def entity(self) -> int | None:
        number = address.whole_number("entity", -1)
        return number if number in range(len(self.spans)) else None

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.result.origin(), _choose_head, model=self.chosen.name)

    def remember(self, slot: str, settings: tuple[object, ...], compute: Callable[[], T]) -> T:
        """What is worked out from its forward pass, kept until that or the `settings` change."""
        model, text = self.forward.model, self.typed.text
        return widgets.remember(slot, (model.info, text, *settings), compute, turns.for_reading(model, text))


def analysed(chosen: Chosen, typed: sentences.Typed) -> Shown:
    """One forward pass for each new sentence; spans and settings are scored from the attention that it left."""
    model, text = chosen.load(), typed.text
    from kattn_core.scoring.score import ForwardPass

    key, memory = (model.info, text), turns.for_reading(model, text)
    forward = widgets.remember("forward", key, lambda: ForwardPass.of(model, sentences.tokens_of(model, text)), memory)
    given = address.get(typed.spans_key())
    spans = None if given is None else check_spans(text, parse_spans(given))
    try:
        request = SentenceRequest.from_text(forms.given(SentenceRequest, *_SETTINGS), text=text, entities=spans)
    except ValueError:
        _settings()  # so that the bad one can be put right
        raise
    result = widgets.remember("analysis", (key, request), lambda: _scored(forward, request), memory)
    return Shown(chosen, typed, forward, request, result)


def _scored(forward: "ForwardPass", request: SentenceRequest) -> Analysis:
    from kattn_core.studies.sentence.run import analysis_of, score

    names = len(request.entities or (forward.tagged.spans if forward.tagged and request.entities is None else ()))
    if names <= _MOST_PAIRED_NAMES:
        return analysis_of(forward.model, request, [(0, score(forward, request))])
    unpaired = {name: PAPER_PATTERNS[name] for name in ("cohesion", "alignment")}
    result = analysis_of(forward.model, request, [(0, score(forward, request, unpaired))])
    too_many = warning(
        "Warning: {count:,} names make too many pairs for a page, so only cohesion and alignment are scored.",
        count=names,
    )
    return replace(result, notes=(too_many, *result.notes))


def tags(shown: Shown) -> None:
    text, spans, tagged = shown.result.text, shown.spans, shown.forward.tagged
    gold = address.get("gold")
    is_corrected = tagged is not None and list(tagged.spans) != spans
    lines = [] if gold is None else [marked(text, check_spans(text, parse_spans(gold)), line=say("Labels"))]
    label = say("Scored") if is_corrected else say("Model") if lines else ""
    lines.append(marked(text, spans, [shown.entity] if shown.entity is not None else [], line=label))
    if tagged and is_corrected:
        lines.append(marked(text, tagged.spans, line=say("Model")))
    shown.canvas.draw([*lines, presenter.tokens(shown.result), Text(presenter.token_legend(shown.result), "note")])
    widgets.warnings(shown.result.notes)
    if (task := shown.forward.model.task) not in (None, "name"):
        question = {"text": text} if task in ("class", "next") else {}  # the others need a gap, or a passage
        navigation.link("why", say("Why does it answer as it does?"), model=shown.chosen.name, **question)
    elif why_not := shown.forward.model.why_not_tagging:
        st.info(widgets.literal(why_not))
    elif spans:
        _why_links(shown)


def _why_links(shown: Shown) -> None:
    """The chosen span's comes first where some are folded away."""
    entities = list(shown.result.entities)
    if len(entities) > _MOST_LINKS and shown.entity is not None:
        entities.insert(0, entities.pop(shown.entity))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.caption(say("Why this tag?"), width="content")
        for entity in entities[:_MOST_LINKS]:
            navigation.link_to_why(entity.text, shown.chosen.name, shown.result.text, entity.span)
        if rest := entities[_MOST_LINKS:]:
            with st.popover(say("{count:,} more", count=len(rest))), widgets.row():
                for entity in rest:
                    navigation.link_to_why(entity.text, shown.chosen.name, shown.result.text, entity.span)
        if shown.result.text in sentences.EXAMPLES:
            st.space("stretch")
            navigation.link("basics", say("New here? Start with Basics"), model=shown.chosen.name)


def focus(shown: Shown) -> Head:
    """The head that the whole page follows."""
    info = shown.forward.model.info
    with widgets.row():
        head = widgets.head_picker(info.layers, info.heads, shown.result.liveliest_head())
        names = {None: say("All spans")} | dict(enumerate(presenter.entity_names(shown.result.entities)))
        about = say("The tokens of one entity. Choose one to see its own heatmaps.")
        widgets.menu(say("Span"), "entity", names, help=about, width=220)
        _settings()
    shown.canvas.draw([about_heads(shown.chosen.name, [head])])
    return head


def _settings() -> None:
    with st.popover(say("Scoring")):
        forms.settings(SentenceRequest, *_SETTINGS, width=340)


def scores(shown: Shown, head: Head) -> None:
    if not shown.spans:
        widgets.line(say("There is no entity here to score. If the model missed one, add it under Correct the spans."))
        return
    table = presenter.span_scores(shown.result, head, [] if shown.entity is None else [shown.entity])
    shown.canvas.draw([presenter.finding(shown.result, head, shown.entity), table])
    widgets.note(
        say(
            "Cohesion is how much a name's tokens look at its two ends, alignment how much the next token looks back "
            "at it, and dependency how much it and distant names look at each other. A dash means no such link."
        )
    )


def baselines(shown: Shown, head: Head) -> None:
    explained = say(
        "Baseline is what the same links score elsewhere in the sentence, and excess is the score minus that. A dash "
        "means that there is no such place, or that the links touch the first token, where heads rest. Kept mass is "
        "the share of attention that was on real tokens before rescaling."
    )
    tokens = Download("tokens", say("Tokens (CSV)"), lambda: [asdict(token) for token in shown.result.tokens])
    shown.canvas.draw([presenter.instance_scores(shown.result, head, shown.entity), Text(explained, "note"), tokens])


def every_head(shown: Shown, head: Head) -> None:
    hint = Text(say("Click a cell to look at that head."), "note")
    shown.canvas.draw([presenter.heatmaps(shown.result, shown.entity, head), hint])


def notes(shown: Shown) -> None:
    shown.canvas.draw([Notes(shown.result.notes)])
    blocks.methods(shown.result)


def _choose_head(chart: str, head: Head) -> None:
    address.put(layer=head[0], head=head[1])


def show_corrections(shown: Shown, head: Head) -> None:
    spans, model, key = shown.spans, shown.forward.model, shown.typed.spans_key()

    def use(wanted: Sequence[Span] | None) -> None:
        address.put("entity", **{key: None if wanted is None else write_spans(wanted)})
        st.rerun()

    widgets.note(say("Type words of the sentence to mark them as an entity. They replace any span that they overlap."))
    types = model.types or sorted({*_USUAL_TYPES, *(span.type for span in spans)})
    if new := sentences.span_form(shown.result.text, types, say("Add span"), "add span"):
        use([*(span for span in spans if not span.overlaps(new)), new])
    # Choosing and removing are two steps, so that a double click can't take the next span too.
    with st.form(f"remove spans:{write_spans(spans)}", border=False), widgets.row():
        names = dict(zip(spans, map(widgets.literal, presenter.entity_names(shown.result.entities)), strict=True))
        label = say("Spans to remove")
        unwanted = st.pills(label, spans, selection_mode="multi", format_func=names.__getitem__) if spans else []
        removes = st.form_submit_button(say("Remove"), disabled=not spans)
        is_untouched = address.get(key) is None
        resets = st.form_submit_button(say("Back to the model's spans"), type="tertiary", disabled=is_untouched)
    if resets or (removes and unwanted):
        use(None if resets else [span for span in spans if span not in unwanted])
    corrected = [address.get(shown.typed.spans_key(number)) for number in range(len(shown.typed.parts))]
    with widgets.row():
        for form, label in FORMS.items():
            content = partial(_written, model, shown.typed.parts, corrected, form)
            widgets.file(label, f"corrected{SUFFIXES[form]}", content)


def _written(model: "Model", texts: Sequence[str], corrected: Sequence[str | None], form: str) -> str:
    """Every sentence of the text, with its corrected spans or else the model's. A user's own span is certain."""
    from kattn_core.tasks.names.predict import tag

    parts, confidences = [], []
    for text, written in zip(texts, corrected, strict=True):
        with turns.unseen_turn(turns.for_reading(model, text)):
            tagged = tag(model, [model.tokenizer(text)])[0] if model.tags else None
        predicted = {span: tagged.confidence(span) for span in tagged.spans} if tagged else {}
        spans = tuple(predicted) if written is None else check_spans(text, parse_spans(written))
        parts.append(Sentence(text, spans))
        confidences.append([predicted.get(span, 1.0) for span in spans])
    return write_sentences(parts, form, confidences)


def show_stretches(shown: Shown, head: Head) -> None:
    from kattn_core.studies.sentence.run import score

    tokens = shown.forward.tokens
    if not (count := len(tokens.anchored)):
        return
    widgets.note(
        say(
            "Pick any two stretches, such as a verb and its object. Each cell is the share of attention that one's "
            "tokens give to the other's."
        )
    )
    with widgets.row():
        first = sentences.stretch(tokens, "a", "A", (max(0, count - 3), max(0, count - 2)))
        second = sentences.stretch(tokens, "b", "B", (count // 2, count // 2))
    patterns = {"A": link(first, second), "B": link(second, first)}
    settings = first, second, shown.request
    scored = shown.remember("link", settings, lambda: score(shown.forward, shown.request, patterns))
    if scored.plan.left_out:
        widgets.line(say("The tokens are too far apart for the model to see them together."))
        return
    names, values = [tokens.text[start:end] for start, end in (first, second)], scored.values()
    columns: list[list[Block]] = []
    for index, grid in enumerate(values):
        title, look = f"{names[index]} → {names[1 - index]}", {"limit": largest(*values), "selected": head}
        chart = presenter.head_map(f"link-{index}", grid, title, say("Score"), **look)
        columns.append([*chart, about_heads(shown.chosen.name, ranked_heads(grid)[:3])])
    rows = [{"a": names[0], "b": names[1], **row} for row in grid_rows({"a_to_b": values[0], "b_to_a": values[1]})]
    shown.canvas.draw([Columns(columns), Download("link", "CSV", lambda: rows)])
