"""The `name` task: whether a stretch of a sentence is a name of some type."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.attention.view import Details
from kattn_core.base.arrays import Bools
from kattn_core.base.messages import InputError, Message, flag, silent
from kattn_core.model.batches import Outputs
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.tasks.names.predict import each_tagged, read_tags, tag
from kattn_core.tasks.names.token_layer import Tagged, entity_labels, labelled_tokens, outside_label
from kattn_core.tasks.table import Question
from kattn_core.tasks.texts import cropped, window_around
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.edits import apply_edit, located
from kattn_core.text.metrics import has_right_edges, has_right_type
from kattn_core.text.morphemes import particle_end, without_particle
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Entity, Sentence, Span, check_spans, entities_of, write_entities
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import has_hangul


@dataclass(frozen=True, eq=False, kw_only=True)
class Name(Target):
    """A `span` of the text `source`, or of its window, with its tokens `members`. The margin is over those `judged`.

    `edge_moved` says that the token layer agrees with a span which the character head then changes.
    """

    task = "name"
    source: str
    span: Span
    members: tuple[int, ...]
    judged: tuple[int, ...]
    edge_moved: bool = False

    @staticmethod
    def of(model: Model, whole: Tokens, span: Span, against: str | None = None) -> "Name":
        """With the tags of the span's type, over the span's own tokens."""
        model = model.answering
        members = [token for aligned in whole.align([span]) for token in aligned.tokens]
        labelled = labelled_tokens(whole, model.info.subwords)
        if not (judged := [token for token in members if token in labelled]):
            raise InputError(
                "No token that the model tags starts inside “{name}”, so it has no margin. Choose a wider span.",
                name=whole.text[span.start : span.end],
            )
        window = window_around(model, whole, members[0], members[-1])
        tokens, offset = cropped(whole, window.start, window.end)
        return Name(
            model=model,
            texts=(tokens,),
            offsets=(offset,),
            wanted=_labels_of(model, span.type, len(judged)),
            rival=_labels_of(model, against, len(judged)) if against else (),
            source=whole.text,
            span=Span(span.start - offset, span.end - offset, span.type),
            members=tuple(token - window.start for token in members),
            judged=tuple(token - window.start for token in judged),
        )

    @property
    def tokens(self) -> Tokens:
        return self.texts[0]

    @property
    def answer(self) -> str:
        return self.span.type

    @property
    def stretch(self) -> Span:
        return self.span

    @property
    def entity(self) -> Entity:
        return Entity.of(self.tokens.text, self.span)

    @property
    def deciding(self) -> list[int]:
        return [self.positions[0][token] for token in self.judged]

    @property
    def patched(self) -> list[int]:
        return [self.positions[0][token] for token in self.members]

    @property
    def steady(self) -> range:
        return range(self.patched[-1] + 1)

    @property
    def at_best(self) -> Span:
        """The span as the model would give it. By token, that holds any particle that is fused with the name."""
        if self.model.character_head or self.span.type == OUTSIDE:
            return self.span
        return next(iter(self.tokens.decode(self.tokens.tags([self.span]))), self.span)

    def written(self, options: Sequence[int]) -> str:
        return parse_label(self.model.info.labels[options[0]])[1] or OUTSIDE

    def run(self, probe: Probe | None = None, copies: int = 1, body: Any = None) -> Outputs:
        return self.model.outputs(self.batch.repeated(copies), probe, body)

    def logits(self, outputs: Outputs) -> Tensor:
        return outputs.logits[:, self.deciding]

    def readings(self, outputs: Outputs) -> list[Reading]:
        rows = self.batch.repeated(len(outputs.logits)).by_row(outputs)
        tagged = read_tags(self.model, [self.tokens] * len(rows), rows)
        return [self._reading(*row) for row in zip(tagged, self.margins(outputs).tolist(), strict=True)]

    @classmethod
    def read_all(cls, targets: Sequence["Name"]) -> list[Reading]:
        """In batches, and names that share a sentence share its pass."""
        if not targets:
            return []
        sharing, readings = defaultdict(list), {}
        for name in targets:
            sharing[name.tokens].append(name)
        sentences = list(sharing)
        for number, tagged, outputs in each_tagged(targets[0].model, sentences, Message("reading"), silent):
            for name in sharing[sentences[number]]:
                judged = torch.from_numpy(outputs.log_probabilities[None, list(name.judged)])
                readings[name] = name._reading(tagged, float(name.margins_of(judged)))
        return [readings[name] for name in targets]

    def edited(self, texts: Sequence[str]) -> "Name":
        in_source = Span(self.span.start + self.offsets[0], self.span.end + self.offsets[0], self.span.type)
        span = located(self.source, in_source, texts[0])
        return Name.of(self.model, self.model.tokenizer(texts[0]), span, self.against)

    def editable(self) -> "Name":
        """A name that was read by token may hold its particle, which the edits have to find after it."""
        if self.model.character_head or not has_hangul(self.tokens.text):
            return self
        span = without_particle(self.tokens.text, self.span)
        return replace(self, span=span) if span.end > self.tokens.starts[self.members[-1]] else self

    def rightness(self, reading: Reading) -> tuple[bool, bool]:
        return has_right_type(self.span, reading.spans), has_right_edges(self.at_best, reading.spans)

    def after(self, edit: str, others: Mapping[str, Sequence[str]], seed: int) -> "Name | Message":
        edited = apply_edit(edit, self.tokens.text, self.span, others, seed)
        if isinstance(edited, Message):
            return edited
        try:
            return Name.of(self.model, self.model.tokenizer(edited.text), edited.span, self.against)
        except InputError as error:
            return error.message

    def as_explained(self, body: Any = None) -> "Name":
        """A span that the model didn't give is explained where the two differ."""
        if self.rival:
            return self
        outputs, labels = self.run(body=body), self.model.info.labels
        [by_token] = read_tags(self.model.by_tokens, [self.tokens], self.batch.by_row(outputs))
        if self.readings(outputs)[0].answer != self.answer:
            differing = self._differing(by_token.tags)
            if differing:
                return replace(self, judged=tuple(differing), wanted=tuple(differing.values()))
            return replace(self, edge_moved=self.model.character_head is not None)
        if self.model.character_head or self.span.type == OUTSIDE:
            return self
        # By token, the model's own name may open with an I-tag.
        return replace(self, wanted=tuple(labels.index(str(by_token.tags[token])) for token in self.judged))

    def details(self, intact: Reading) -> Details:
        text, end, labels = self.tokens.text, self.span.end, self.tokens.labels()
        differing = tuple(labels[token] for token in self.judged if labels[token])
        particle = text[end : particle_end(text, end)] if has_hangul(text) else ""
        is_given = intact.answer == self.answer
        is_fused = is_given and particle and self.tokens.ends[self.members[-1]] > end
        alone, bare = self._read_after("no_context"), self._read_after("no_particle") if is_fused else None
        return Details(
            entity=self.entity,
            edges_differ=intact.edges_differ,
            differs_at=() if is_given or self.edge_moved or self.rival else differing,
            edge_moved=self.edge_moved,
            particle=particle,
            fused_particle_effect=intact.margin - bare.margin if bare else None,
            alone=alone.answer if alone else None,
            alone_edges_differ=alone.edges_differ if alone else False,
        )

    def notes_on(self, intact: Reading) -> list[Message]:
        if intact.answer != self.answer or self.at_best == self.span:
            return []
        given = Entity.of(self.tokens.text, self.at_best)
        return [Message("The model tags whole tokens, so it gives this name as “{name}”.", name=given.text)]

    def link_groups(
        self, spans: Sequence[Span], patterns: Mapping[str, Pattern], min_distance: int
    ) -> tuple[dict[str, Bools], dict[str, Bools]]:
        """A pattern's cells are the edges of its instances that involve this name."""
        names = sorted([self.span, *(span for span in spans if not span.overlaps(self.span))])
        layout = Layout(Sentence(self.tokens.text, tuple(names)), self.tokens, self.model.info.causal, min_distance)
        by_pattern, number = {}, names.index(self.span)
        for label, pattern in patterns.items():
            involved = (found for found in pattern(layout) if number in found.entities or not found.entities)
            cells = [(query, key) for instance in involved for query, key, _ in instance.edges]
            by_pattern[label] = self.batch.cell_mask([cells])[0, 0].cpu().numpy()
        return self._roles(layout), by_pattern

    def _roles(self, layout: Layout) -> dict[str, Bools]:
        """Each cell has one role, and the model's own marks count as context."""

        def marking(tokens: Sequence[int]) -> Bools:
            return np.isin(np.arange(self.batch.ids.size(1)), [self.positions[0][token] for token in tokens])

        inside = marking(self.members)
        following = marking([token for token in self.tokens.anchored if token > self.members[-1]][:1])
        other_name = marking([token for span in layout.spans for token in span.tokens]) & ~inside & ~following
        return {
            "within_name": np.outer(inside, inside),
            "name_to_next": np.outer(inside, following),
            "name_to_other_name": np.outer(inside, other_name),
            "name_to_context": np.outer(inside, ~(inside | following | other_name)),
            "to_name": np.outer(~inside, inside),
            "context_to_context": np.outer(~inside, ~inside),
        }

    def _read_after(self, edit: str) -> Reading | None:
        edited = self.after(edit, {}, seed=0)
        return None if isinstance(edited, Message) else edited.read()

    def _differing(self, tags: Sequence[str | None]) -> dict[int, int]:
        """The label wanted at each token that has another, and O on either side where the model's name runs on."""
        labels, outside = self.model.info.labels, outside_label(self.model.info.labels)
        pairs = zip(self.judged, self.wanted, strict=True)
        differing = {token: label for token, label in pairs if tags[token] != labels[label]}
        if self.span.type == OUTSIDE or outside is None:
            return differing
        labelled = sorted(labelled_tokens(self.tokens, self.model.info.subwords))
        before, after = labelled[: labelled.index(self.judged[0])], labelled[labelled.index(self.judged[-1]) + 1 :]
        if after and _carries_on(tags[self.judged[-1]], tags[after[0]]):
            differing[after[0]] = outside
        if before and not differing and _carries_on(tags[before[-1]], tags[self.judged[0]]):  # a scheme with no B-tag
            differing[before[-1]] = outside
        return differing

    def _reading(self, tagged: Tagged, margin: float) -> Reading:
        """Its answer is the type that the span gets; or, if the edges are others, the names that are there."""
        there = entities_of(self.tokens.text, (span for span in tagged.spans if span.overlaps(self.span)))
        probability, best = self._probability(tagged), self.at_best
        if there and [(name.start, name.end) for name in there] != [(best.start, best.end)]:
            return Reading(write_entities(there), margin, probability, tagged.spans, edges_differ=True)
        return Reading(there[0].type if there else OUTSIDE, margin, probability, tagged.spans)

    def _probability(self, tagged: Tagged) -> float:
        """That of the least likely of the span's tags, or of its ending where it does."""
        if self.at_best in tagged.spans:
            return tagged.confidence(self.at_best)
        decisions, units = tagged.decisions, tagged.decisions.within(self.span)
        if self.span.type == OUTSIDE:
            return min(decisions.probability(unit, outside_label(decisions.labels)) for unit in units)
        labels = entity_labels(decisions.labels, [self.span.type], len(units))
        chances = list(map(decisions.probability, units, labels))
        if units.stop < len(decisions.starts):
            running_on = [_carries_on(f"I-{self.span.type}", label) for label in decisions.labels]
            chances.append(max(0.0, 1 - float(decisions.probabilities[units.stop, running_on].sum())))
        return min(chances)


def ask(model: Model, question: Question, passes: Passes) -> Name:
    """A paragraph is split as `analyze` splits it, unless a span is given."""
    text = str(question.text)
    model.notes_on([model.tokenizer(text)])
    if question.span:
        return Name.of(model, model.tokenizer(text), check_spans(text, [question.span])[0], question.against)
    ranges = sentence_ranges(text, not question.keep_paragraphs)
    sentences = [model.tokenizer(text[start:end]) for start, end in ranges]
    if len(sentences) == 1 and 0 < len(sentences[0]) <= model.width:
        batch, body = model.batch_of_texts(sentences), passes.body(model, tuple(sentences))
        found = read_tags(model, sentences, batch.by_row(model.outputs(batch, body=body)))
    else:
        found = tag(model, sentences)
    tagged = zip(ranges, sentences, found, strict=True)
    entities = [(start, tokens, span) for (start, _), tokens, tags in tagged for span in tags.spans]
    if question.entity >= len(entities):
        raise InputError(
            "The model found {count} entit{count:y/ies} here, so it has no number {number}. {remedy}",
            count=len(entities),
            number=question.entity,
            remedy=flag("Give the name with --span, such as 0-3-PS.", Message("Choose a name.")),
        )
    start, tokens, span = entities[question.entity]
    name = Name.of(model, tokens, replace(span, type=question.answer or span.type), question.against)
    return replace(name, source=text, offsets=(start + name.offsets[0],))


def _carries_on(tag: str | None, next_tag: str | None) -> bool:
    (role, kind), (next_role, next_kind) = parse_label(tag), parse_label(next_tag)
    return bool(kind) and kind == next_kind and role in "BI" and next_role in "IE"


def _labels_of(model: Model, kind: str, length: int) -> tuple[int, ...]:
    if kind not in (*model.types, OUTSIDE):
        raise InputError(
            "The model has no tag for {kind}. Choose from: {types}.", kind=kind, types=", ".join(model.types)
        )
    labels = model.info.labels
    wanted = [outside_label(labels)] * length if kind == OUTSIDE else entity_labels(labels, [kind], length)
    if None in wanted:
        raise InputError("The model lacks a tag that a span of {kind} needs. Choose another type.", kind=kind)
    return tuple(label for label in wanted if label is not None)
