"""A sentence's tags, and its scores as tables and small heatmaps."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from kattn_core.base.arrays import Floats, Head, head_name, nan_mean, ranked_heads
from kattn_core.base.messages import Message, say, worded
from kattn_core.figures.blocks import Block, Columns, Folded, Html, Notes, Table, Text
from kattn_core.figures.head_lines import TokenRow
from kattn_core.figures.heatmaps import grid_chart
from kattn_core.figures.markup import Chip, marked, token_strip
from kattn_core.figures.style import type_label
from kattn_core.figures.tables import cell, number, percent
from kattn_core.patterns.catalogue import PAPER_PATTERNS, named, title_of
from kattn_core.scoring.options import MEASURES
from kattn_core.studies.sentence.schema import Analysis, TaggedToken
from kattn_core.text.sentence import Entity, Span, check_spans

_SHARES = {
    "cohesion": Message("the later tokens of “{name}” give {share} of their attention to its two ends"),
    "alignment": Message("the token after “{name}” gives it {share} of its attention"),
    "dependency": Message("the link “{name}” gets {share} of their attention"),
}


def present(result: Analysis) -> Iterator[Block]:
    yield marked(result.text, [entity.span for entity in result.entities])
    yield tokens(result)
    if result.entities:
        yield finding(result, head := result.liveliest_head())
        yield Folded(say("Baselines and kept mass"), [instance_scores(result, head)])
        yield Folded(say("Every head"), [heatmaps(result)])
    else:
        yield Text(say("No entity was found, so there is nothing to score."))
    yield Notes(result.notes)


def finding(result: Analysis, head: Head, entity: int | None = None) -> Text:
    """The instance that this head favours most beyond its baseline, in words."""
    instances = [instance for name in _SHARES for instance in result.of(name, entity) if instance.scores is not None]
    if not instances:
        return Text(say("None of the three patterns can be scored here."), "lead")
    compared = [instance for instance in instances if instance.baseline is not None]
    best = max(compared or instances, key=lambda instance: instance.at(head)["excess" if compared else "score"])
    figures, names = best.at(head), " ↔ ".join(result.entities[index].text for index in best.entities)
    share = Message(_SHARES[best.pattern].template, name=names, share=str(percent(figures["score"])))
    said = [say("At layer {layer}, head {head}, {share}.", layer=head[0], head=head[1], share=share)]
    if compared:
        said.append(say("Elsewhere in the sentence, the same links get {share}.", share=percent(figures["baseline"])))
    return Text(" ".join(said), "lead")


def entity_names(entities: Sequence[Entity]) -> list[str]:
    """Numbered, so that the same word twice stays apart."""
    return [f"{index + 1}. {entity.text} ({entity.type})" for index, entity in enumerate(entities)]


def tokens(result: Analysis) -> Html:
    chips = [Chip(token.label, token.tag, token.confidence, token.fused, token.unknown) for token in result.tokens]
    return token_strip([chip for chip in chips if chip.label])


def token_rows(result: Analysis, tokens: Sequence[TaggedToken], marked: Sequence[Span] | None = None) -> list[TokenRow]:
    spans = [entity.span for entity in result.entities] if marked is None else check_spans(result.text, marked)

    def span_of(token: TaggedToken) -> Span | None:
        return next((span for span in spans if token.start < span.end and span.start < token.end), None)

    return [TokenRow(token.label, token.position, token.tag or "", span_of(token)) for token in tokens if token.label]


def token_legend(result: Analysis) -> str:
    parts = [say("B begins a name, I continues it, and O is outside. A percentage shows where the model has doubts.")]
    if any(token.fused for token in result.tokens):
        parts.append(say("† marks a token that runs past the end of its name."))
    if any(not token.text for token in result.tokens):
        parts.append(say("▁ only marks the start of a word, and gets no tag."))
    kinds = dict.fromkeys(entity.type for entity in result.entities)
    return " ".join([*parts, " · ".join(type_label(kind) for kind in kinds if type_label(kind) != kind)])


def span_scores(result: Analysis, head: Head, chosen: Collection[int] = ()) -> Table:
    """A row for each span, with the mean of its instances of each pattern."""
    scores: dict[tuple[str, int], list[float]] = defaultdict(list)
    for instance in result.instances:
        for entity in instance.entities:
            scores[instance.pattern, entity].append(instance.at(head)["score"])
    patterns = {name: worded(title_of(name)) for name in _patterns(result)}
    rows = [
        {say("Span"): label}
        | {title: number(float(nan_mean(np.array(scores[name, index])))) for name, title in patterns.items()}
        for index, label in enumerate(entity_names(result.entities))
    ]
    return Table(f"scores-L{head[0]}H{head[1]}", rows, chosen)


def instance_scores(result: Analysis, head: Head, entity: int | None = None) -> Table:
    """A row for each instance, with its baseline and kept mass, and one for each absent score with its reason."""
    entries: list[tuple[str, tuple[int, ...], dict[str, object]]] = []
    for instance in result.instances:
        values = instance.at(head)
        cells = {worded(label): number(values[measure], measure == "excess") for measure, label in MEASURES.items()}
        entries.append((instance.pattern, instance.entities, dict(cells)))
    for absent in result.absent:
        reason = worded(absent.reason)
        entries.append((absent.pattern, (absent.entity,), {say("Score"): cell(reason, value=None, absent=reason)}))
    order, names = _patterns(result), entity_names(result.entities)
    entries.sort(key=lambda row: (order.index(row[0]), row[1]))
    rows = [
        {say("Pattern"): worded(title_of(pattern)), say("Span"): " ↔ ".join(names[index] for index in about), **cells}
        for pattern, about, cells in entries
    ]
    chosen = [place for place, (_, about, _) in enumerate(entries) if entity in about]
    return Table(f"instances-L{head[0]}H{head[1]}", rows, chosen)


def heatmaps(result: Analysis, entity: int | None = None, selected: Head | None = None) -> Columns:
    """For each pattern, the mean of its instances in the sentence, or of one entity's."""
    return Columns([list(_heatmap(result, pattern, entity, selected)) for pattern in _patterns(result)])


def _heatmap(result: Analysis, pattern: str, entity: int | None, selected: Head | None) -> Iterator[Block]:
    title = worded(title_of(pattern))
    instances = [entry for entry in result.of(pattern, entity) if entry.scores is not None]
    if not instances:
        absent = [entry for entry in result.absent if entry.pattern == pattern and entity in (None, entry.entity)]
        yield Text(f"{title}: {worded(absent[0].reason) if absent else say('There is nothing here to score.')}")
        return
    about = say("mean of {count} instances", count=len(instances))
    if len(instances) == 1:
        about = " ↔ ".join(entity_names(result.entities)[index] for index in instances[0].entities)
    grid = nan_mean(np.array([entry.scores for entry in instances]))
    yield from head_map(pattern, grid, title, f"{say('Score')} · {about}", selected=selected)
    if known := named(pattern):
        yield Text(known.meaning, "note")


def head_map(name: str, scores: Floats, title: str, subtitle: str, **look: Any) -> Iterator[Block]:
    """A small heatmap, and its highest heads in words."""
    yield grid_chart(name, scores, title, subtitle, printed=title, height=300, **look)
    highest = ", ".join(f"{head_name(head)} ({number(scores[head])})" for head in ranked_heads(scores)[:3])
    yield Text(say("Highest, as layer.head: {heads}", heads=highest), "note")


def _patterns(result: Analysis) -> list[str]:
    return list(dict.fromkeys([*PAPER_PATTERNS, *(instance.pattern for instance in result.instances)]))
