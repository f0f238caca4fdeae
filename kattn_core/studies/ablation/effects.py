"""How much a change to the model hurts its tagging, sentence by sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.arrays import Bools, Floats, Ints, Json, ratio
from kattn_core.base.messages import InputError
from kattn_core.base.progress import Progress
from kattn_core.loading.study import input_notes
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout
from kattn_core.stats.bootstrap import Estimate, Interval, of_sums, ratio_of_sums
from kattn_core.stats.contrasts import sign
from kattn_core.studies.ablation.schema import Difference
from kattn_core.tasks.names.predict import tag_all
from kattn_core.tasks.names.sweep import Change, Outcome, head_gate_gradients, sweep
from kattn_core.tasks.names.token_layer import entity_labels, labelled_tokens, outside_label
from kattn_core.text.metrics import has_right_edges, has_right_type, macro_f1, matches
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import TypeMap, match_corpus

_VERDICTS = {1: "more", -1: "less", 0: "unclear"}


@dataclass(frozen=True)
class Effects:
    """Sums by sentence. The last axis of `rises` and `tokens` is the entity types, then the tokens outside entities.

    `rises` is [sentence, outcome, type], `removed` [sentence, outcome] and `tokens` [sentence, type]. `matches` is
    [sentence, 1 + outcome, type, count], the intact model first. `name_changes` is [sentence, outcome, (type, edges)]
    over the `names` that are watched.
    """

    corpus_size: int
    sentences: Ints
    rises: Floats
    tokens: Floats
    matches: Floats
    removed: Floats
    name_changes: Floats
    names: Floats

    def loss(self, types: slice | list[int] = slice(None)) -> Estimate:
        """[outcome]: the rise in mean token loss, on the tokens of `types`."""
        counts = self.tokens[:, types].sum(axis=1, keepdims=True)
        return ratio_of_sums([(self.rises[:, :, types].sum(axis=2), counts, self.sentences)], self.corpus_size)

    def entity_loss(self) -> Estimate:
        return self.loss(slice(-1))

    def f1(self) -> Estimate:
        """[1 + outcome]: entity F1, the intact model's first."""
        return of_sums(macro_f1, self.matches, self.sentences, self.corpus_size)

    def f1_changes(self) -> Estimate:
        """[outcome]: its F1 minus the intact model's."""
        f1 = self.f1()
        return Estimate(f1.value[1:] - f1.value[0], f1.deviations[:, 1:] - f1.deviations[:, :1], f1.sentences)

    def name_change(self, aspect: int) -> Estimate:
        """[outcome]: the change in the share of watched names that have the right type (0) or edges (1)."""
        return ratio_of_sums([(self.name_changes[..., aspect], self.names[:, None], self.sentences)], self.corpus_size)

    def among(self, keep: Bools) -> "Effects":
        """Only the sentences for which `keep[sentence]` is true."""
        return replace(self, **{part.name: getattr(self, part.name)[keep[self.sentences]] for part in fields(self)[1:]})


class Targets:
    """A corpus with the tags that it should get. With no gold labels, those are the intact model's own."""

    def __init__(
        self, model: Model, corpus: Corpus, min_distance: int, type_map: Mapping[str, str], progress: Progress
    ) -> None:
        model.require_tagging()
        self.model, self.gold = model, corpus.labelled
        if type_map and not self.gold:
            raise InputError("{name} has no labels, so a type map does nothing. Leave it out.", name=corpus.name)
        self.type_map = match_corpus(model.types, corpus, type_map) if self.gold else TypeMap()
        self.types = sorted({name for kind in (*model.types, *corpus.types) if (name := self.type_map.rename(kind))})
        tokens = [model.tokenize(sentence) for sentence in corpus]
        self.notes = (*self.type_map.notes, *input_notes(model, corpus, tokens))
        if not self.gold:
            corpus = corpus.with_spans(tagged.spans for tagged in tag_all(model, tokens, progress))
        self.layouts = [Layout(*pair, model.info.causal, min_distance) for pair in zip(corpus, tokens, strict=True)]
        self._targets = [self._target(layout) for layout in self.layouts]

    def __len__(self) -> int:
        return len(self.layouts)

    def estimate(self, progress: Progress) -> Floats:
        """[layer, head]: the first-order guess at each head's importance."""
        labels = [labels for labels, _ in self._targets]
        sentences = [layout.tokens for layout in distributed.share(self.layouts)]
        gradient = head_gate_gradients(self.model, sentences, distributed.share(labels), progress)
        return ratio(-np.sum(distributed.gather(gradient), axis=0), sum((target >= 0).sum() for target in labels))

    def effects(
        self,
        changes: Sequence[Change],
        numbers: Sequence[int],
        progress: Progress,
        watched: Mapping[int, set[int]] | None = None,
    ) -> Effects:
        """On the sentences `numbers`. `watched[sentence]` holds the entities whose type and edges are followed."""
        size, count, groups = len(numbers), sum(change.outcomes for change in changes), len(self.types) + 1
        rises, tokens, removed = np.zeros((size, count, groups)), np.zeros((size, groups)), np.zeros((size, count))
        matched = np.zeros((size, count + 1, groups - 1, 3), np.float32)
        name_changes, names = np.zeros((size, count, 2)), np.zeros(size)
        place_of = {number: place for place, number in enumerate(numbers)}
        shared_out = {number: self.layouts[number].tokens for number in distributed.share(numbers)}
        for number, outcomes in sweep(self.model, shared_out, changes, progress):
            place, sentence = place_of[number], self.layouts[number].sentence
            labels, group = self._targets[number]
            spans = sentence.spans or ()
            membership = (group[:, None] == np.arange(groups)) & (labels >= 0)[:, None]
            losses = np.stack([self._losses(outcome, outcomes[0], labels) for outcome in outcomes])
            rises[place], tokens[place] = (losses[1:] - losses[0]) @ membership, membership.sum(axis=0)
            removed[place] = [outcome.removed.sum() for outcome in outcomes[1:]]
            predictions = [self.type_map.predicted(sentence, outcome.tagged.spans) for outcome in outcomes]
            matched[place] = [matches(self.type_map(spans), predicted, self.types) for predicted in predictions]
            for name in self.type_map([spans[entity] for entity in (watched or {}).get(number, ())]):
                right = np.array([(has_right_type(name, tags), has_right_edges(name, tags)) for tags in predictions])
                name_changes[place] += right[1:].astype(int) - right[0]
                names[place] += 1
        # Each process filled its own sentences' rows and left the others at 0.
        parts = zip(*distributed.gather((rises, tokens, matched, removed, name_changes, names)), strict=True)
        return Effects(len(self), np.array(numbers, dtype=int), *(np.sum(part, axis=0) for part in parts))

    def _losses(self, outcome: Outcome, intact: Outcome, labels: Ints) -> Floats:
        changed = outcome.log_probabilities.astype(np.float64)
        if self.gold:
            return -changed[np.arange(len(labels)), labels]
        return np.asarray((np.exp(intact.log_probabilities) * (intact.log_probabilities - changed)).sum(axis=1))

    def _target(self, layout: Layout) -> tuple[Ints, Ints]:
        """Each token's label, or -1 where the model has none to give, and the index of its entity type."""
        info = self.model.info
        labels, group = np.full(len(layout.tokens), -1), np.full(len(layout.tokens), len(self.types))
        labelled, outside = labelled_tokens(layout.tokens, info.subwords), outside_label(info.labels)
        labels[list(labelled)] = -1 if outside is None else outside
        for span in layout.spans:
            kind = self.type_map.rename((layout.sentence.spans or ())[span.entity].type)
            inside = [token for token in span.tokens if token in labelled]
            names = [name for name in self.model.types if kind and self.type_map.rename(name) == kind]
            wanted = entity_labels(info.labels, names, len(inside))
            labels[inside] = [-1 if label is None else label for label in wanted]
            group[inside] = self.types.index(kind) if kind else len(self.types)
        return labels, group


@dataclass(frozen=True)
class Against:
    """Each method takes an estimate with one value for each outcome."""

    judged: int
    controls: Sequence[int]

    def alone(self, estimate: Estimate) -> Interval:
        return estimate.at(self.judged)

    def control(self, estimate: Estimate) -> Interval:
        return estimate.combined(self._mean(estimate)).at()

    def difference(self, estimate: Estimate) -> Difference:
        gap = estimate.combined(np.eye(len(estimate.value))[self.judged] - self._mean(estimate))
        figures = gap.at()
        return Difference(figures.value, figures.low, figures.high, _VERDICTS[sign(gap)], gap.enough)

    def harm(self, effects: Effects) -> Json:
        """The fields that a judged set and a cut have in common."""
        difference, f1 = self.difference(effects.loss()), effects.f1_changes()
        return {
            "rise": self.alone(effects.loss()),
            "entity_rise": self.alone(effects.entity_loss()),
            "f1_change": self.alone(f1),
            "control_f1_change": self.control(f1),
            "difference": Interval(difference.value, difference.low, difference.high),
            "verdict": difference.verdict,
            "enough": difference.enough,
        }

    def _mean(self, estimate: Estimate) -> np.ndarray:
        return np.eye(len(estimate.value))[list(self.controls)].mean(axis=0)
