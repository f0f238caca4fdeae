"""Tagging and scoring a sentence or a paragraph."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from kattn_core.base.arrays import Floats, Head
from kattn_core.base.messages import Message, say
from kattn_core.base.request import require_choice
from kattn_core.base.result import NOT_KOREAN_NOTE, Provenance, installed_versions
from kattn_core.figures.blocks import Block, Chart, Notes
from kattn_core.figures.head_lines import VIEWS, head_drawing, model_drawing
from kattn_core.figures.heatmaps import matrix_figure
from kattn_core.loading.study import study
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.patterns.edges import Pattern
from kattn_core.scoring.options import Settings, ShownSettings
from kattn_core.scoring.score import ForwardPass
from kattn_core.scoring.scored import ONE_WAY_NOTE, Scored, absences, fused_entities, left_out_note
from kattn_core.studies.sentence.presenter import token_rows
from kattn_core.studies.sentence.schema import Absent, Analysis, ScoredInstance, SentenceRequest, Stretch, TaggedToken
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Entity, Span, check_spans
from kattn_core.text.unicode import has_hangul


@study
def analyze(model: Model, request: SentenceRequest) -> Analysis:
    text = request.text
    if request.entities is None:
        model.require_tagging()
    ranges = sentence_ranges(text, not request.keep_paragraphs and request.entities is None)
    sentences = [model.tokenizer(text[start:end]) for start, end in ranges]
    model.notes_on(sentences)  # refuses now, and not after the work
    scored = [score(ForwardPass.of(model, tokens), request) for tokens in sentences]
    return analysis_of(model, request, list(zip((start for start, _ in ranges), scored, strict=True)))


def score(forward: ForwardPass, request: SentenceRequest, patterns: Mapping[str, Pattern] | None = None) -> Scored:
    """By default, the paper's patterns and the request's."""
    spans = None if request.entities is None else check_spans(forward.tokens.text, request.entities)
    settings = Settings("gold", request.min_distance, request.weighting)
    return forward.score(spans, patterns or PAPER_PATTERNS | request.patterns, settings, request.baseline == "grammar")


def analysis_of(model: Model, request: SentenceRequest, sentences: Sequence[tuple[int, Scored]]) -> Analysis:
    """From each scored sentence with its offset in the request's text."""
    tokens: list[TaggedToken] = []
    entities: list[Entity] = []
    instances: list[ScoredInstance] = []
    absent: list[Absent] = []
    notes = list(model.notes_on(scored.layout.tokens for _, scored in sentences))
    for offset, scored in sentences:
        first = len(entities)
        tokens += _tokens(model, scored, offset)
        for span in scored.layout.sentence.spans or ():
            entities.append(Entity.of(request.text, Span(span.start + offset, span.end + offset, span.type)))
        measures = (scored.values(measure, request.baseline) for measure in ("score", "baseline", "kept"))
        for (name, instance), *grids in zip(scored.plan.instances, *measures, strict=True):
            about = tuple(first + entity for entity in instance.entities)
            instances.append(ScoredInstance(name, about, *map(_present, grids)))
        absent += [Absent(name, first + entity, reason) for name, entity, reason in absences(scored)]
        notes += _notes(model, scored)
    if (count := len(sentences)) > 1:
        split = Message("The text was split into {count} sentences, and each was analysed on its own.", count=count)
        notes.insert(0, split)
    if request.baseline == "grammar" and not has_hangul(request.text):
        notes.append(NOT_KOREAN_NOTE)
    spans = "predicted" if request.entities is None else "gold"
    return Analysis(
        text=request.text,
        sentences=tuple(Stretch(offset, offset + len(scored.layout.tokens.text)) for offset, scored in sentences),
        tokens=tuple(tokens),
        entities=tuple(entities),
        instances=tuple(instances),
        absent=tuple(absent),
        model=model.info.name,
        settings=ShownSettings(spans, request.min_distance, request.weighting, request.baseline),
        notes=tuple(dict.fromkeys(notes)),
        provenance=Provenance(installed_versions(), model.info.revisions),
    )


def head_views(
    model: Model, result: Analysis, view: str, head: Head | None = None, marked: Sequence[Span] | None = None
) -> Iterator[Block]:
    """One of the `VIEWS` of each sentence. By default the head is the liveliest, and the entities are marked."""
    require_choice(Message("View"), view, VIEWS)
    picked = say("This head was picked as the one in which the patterns are strongest in this text.")
    notes = [] if head or view == "model" else [picked]
    head = head or result.liveliest_head()
    model.info.check_heads([head])
    for stretch in result.sentences:
        forward = ForwardPass.of(model, model.tokenizer(result.text[stretch.start : stretch.end]))
        attention = forward.attention(result.settings.weighting, "subword").by_syllable()
        tokens = [token for token in result.tokens if stretch.start <= token.start < stretch.end]
        if view == "matrix":
            yield Chart("matrix", partial(matrix_figure, attention, head))
        elif view == "model":
            yield model_drawing(attention.weights, range(model.info.layers))
        else:
            yield head_drawing(attention.weights[head], head, token_rows(result, tokens, marked))
    yield Notes(notes)


def _tokens(model: Model, scored: Scored, offset: int) -> Iterator[TaggedToken]:
    layout, tokens, tagged = scored.layout, scored.layout.tokens, scored.tagged
    ends_with_tokens = tagged is not None and tagged.spans == layout.sentence.spans and not model.character_head
    entities = fused_entities(layout, ends_with_tokens)
    fused = {(tokens.starts[span.last], tokens.ends[span.last]) for span in layout.spans if span.entity in entities}
    for token, label in enumerate(tokens.labels()):
        start, end = tokens.starts[token], tokens.ends[token]
        yield TaggedToken(
            text=tokens.text[start:end],
            start=start + offset,
            end=end + offset,
            tag=tagged.tags[token] if tagged else None,
            confidence=tagged.confidences[token] if tagged else None,
            label=label,
            position=len(model.tokenizer.prefix) + token,
            fused=(start, end) in fused,
            unknown=token in tokens.unknown,
        )


def _notes(model: Model, scored: Scored) -> Iterator[Message]:
    if (count := len(model.windows(scored.layout.tokens))) > 1:
        yield Message(
            "The sentence has {tokens} tokens and attention is read {width} at a time, in {windows} overlapping "
            "windows.",
            tokens=len(scored.layout.tokens),
            width=model.width,
            windows=count,
        )
    yield from (left_out_note(name, count) for name, count in scored.plan.left_out.items())
    if model.info.causal:
        yield ONE_WAY_NOTE


def _present(grid: Floats) -> Floats | None:
    return None if np.isnan(grid).all() else grid
