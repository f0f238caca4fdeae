"""How much a change to the model hurts its tagging, sentence by sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kattn_core import distributed
from kattn_core.arrays import Floats, Ints, nan_mean, ratio
from kattn_core.checkpoints.model import Model
from kattn_core.checkpoints.predict import labelled_tokens, read_tags, tag
from kattn_core.patterns.edges import Layout
from kattn_core.progress import Progress
from kattn_core.stats.bootstrap import Estimate, ratio_of_sums, resampled_sums
from kattn_core.studies.trial import Change, Run, gate_gradients, sweep
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import TypeMap, match_types

_STAND_INS = {"S": "SBI", "B": "BI", "E": "EI", "I": "I"}  # for a model whose scheme lacks a role


@dataclass(frozen=True)
class Damage:
    """Sums by sentence. The last axis of `rises` and `tokens` is the entity types, then the tokens outside entities.

    `rises` is [sentence, change, type] and `tokens` [sentence, type]. `matches` is [sentence, 1 + change, type,
    (correct, predicted + gold)], the intact model first. `removed` is [sentence, change].
    """

    sentences: Ints
    corpus_size: int
    rises: Floats
    tokens: Floats
    matches: Floats
    removed: Floats

    def loss(self, types: slice | list[int] = slice(None)) -> Estimate:
        """[change]: the rise in mean token loss, on the tokens of `types`."""
        counts = self.tokens[:, types].sum(axis=1, keepdims=True)
        return ratio_of_sums([(self.rises[:, :, types].sum(axis=2), counts, self.sentences)], self.corpus_size)

    def entity_loss(self) -> Estimate:
        return self.loss(slice(-1))

    def f1(self) -> Estimate:
        """[1 + change]: entity F1, the intact model's first."""

        def macro(sums: Floats) -> Floats:
            return nan_mean(ratio(2 * sums[..., 0], sums[..., 1]), axis=-1)

        value = macro(self.matches.sum(axis=0))
        draws = macro(resampled_sums(self.matches, self.sentences, self.corpus_size))
        return Estimate(value, draws - value, len(self.sentences))

    def among(self, keep: np.ndarray) -> "Damage":
        """Only the sentences for which `keep[sentence]` is true."""
        parts = ("sentences", "rises", "tokens", "matches", "removed")
        return replace(self, **{name: getattr(self, name)[keep[self.sentences]] for name in parts})


class Subjects:
    """A corpus made ready for ablation. With no gold labels, the intact model's own output is the reference."""

    def __init__(self, model: Model, corpus: Corpus, min_distance: int, type_map: Mapping[str, str] | None) -> None:
        model.require_tagging()
        self.model, self.gold = model, corpus.labelled
        self.type_map = match_types(model.types, corpus.types, type_map) if self.gold else TypeMap()
        self.types = sorted({name for kind in (*model.types, *corpus.types) if (name := self.type_map.rename(kind))})
        tokens = [model.tokenizer(sentence.text) for sentence in corpus]
        sentences = corpus.sentences
        if not self.gold:
            pairs = zip(sentences, tag(model, tokens), strict=True)
            sentences = tuple(replace(sentence, spans=tagged.spans) for sentence, tagged in pairs)
        self.corpus = replace(corpus, sentences=sentences)
        self.layouts = [Layout(*pair, model.info.causal, min_distance) for pair in zip(sentences, tokens, strict=True)]
        parsed = [
            parse_label(label) if parse_label(label)[1] or label in (OUTSIDE, "-") else ("", "")
            for label in model.info.labels
        ]
        self._label_ids = {(role, self.type_map.rename(kind)): index for index, (role, kind) in enumerate(parsed)}
        self._targets = [self._target(layout) for layout in self.layouts]

    def __len__(self) -> int:
        return len(self.layouts)

    def estimate(self, progress: Progress) -> Floats:
        """[layer, head]: the first-order guess at each head's importance."""
        labels = [labels for labels, _ in self._targets]
        sentences = [layout.tokens for layout in distributed.share(self.layouts)]
        gradient = np.sum(
            distributed.gather(gate_gradients(self.model, sentences, distributed.share(labels), progress)), axis=0
        )
        return ratio(-gradient, sum((target >= 0).sum() for target in labels))

    def damage(self, changes: Sequence[Change], numbers: Sequence[int], progress: Progress) -> Damage:
        groups, place_of = len(self.types) + 1, {number: place for place, number in enumerate(numbers)}
        rises, tokens = np.zeros((len(numbers), len(changes), groups)), np.zeros((len(numbers), groups))
        matches, removed = np.zeros((len(numbers), len(changes) + 1, groups - 1, 2)), np.zeros(rises.shape[:2])
        for number, runs in sweep(
            self.model, {n: self.layouts[n].tokens for n in distributed.share(numbers)}, changes, progress
        ):
            place, (labels, group) = place_of[number], self._targets[number]
            membership = (group[:, None] == np.arange(groups)) & (labels >= 0)[:, None]
            losses = np.stack([self._losses(run, runs[0], labels) for run in runs])
            rises[place], tokens[place] = (losses[1:] - losses[0]) @ membership, membership.sum(axis=0)
            matches[place] = [self._matches(self.layouts[number], run) for run in runs]
            removed[place] = [run.removed.sum() for run in runs[1:]]
        # Each process filled its own sentences' rows and left the others at 0.
        totals = (
            np.sum(parts, axis=0) for parts in zip(*distributed.gather((rises, tokens, matches, removed)), strict=True)
        )
        return Damage(np.array(numbers, dtype=int), len(self), *totals)

    def _losses(self, run: Run, intact: Run, labels: Ints) -> Floats:
        own = run.log_probabilities.astype(np.float64)
        if self.gold:
            return -own[np.arange(len(labels)), labels]
        return np.asarray((np.exp(intact.log_probabilities) * (intact.log_probabilities - own)).sum(axis=1))

    def _matches(self, layout: Layout, run: Run) -> Floats:
        info = self.model.info
        predicted = set(
            self.type_map(read_tags(layout.tokens, run.log_probabilities, info.labels, info.subwords).spans)
        )
        gold = set(self.type_map(layout.sentence.spans or ()))
        counts = np.zeros((len(self.types), 2))
        for column, spans in ((0, gold & predicted), (1, gold), (1, predicted)):
            for span in spans:
                counts[self.types.index(span.type), column] += 1
        return counts

    def _target(self, layout: Layout) -> tuple[Ints, Ints]:
        """Each token's label id, or -1 where the model has none to give, and the index of its entity type."""
        labels, group = np.full(len(layout.tokens), -1), np.full(len(layout.tokens), len(self.types))
        labels[list(layout.tokens.anchored)] = self._label_ids.get((OUTSIDE, ""), -1)
        labelled = labelled_tokens(layout.tokens, self.model.info.subwords)
        for span in layout.spans:
            kind = self.type_map.rename((layout.sentence.spans or ())[span.entity].type)
            own = [token for token in span.tokens if token in labelled]
            for token, role in zip(own, "S" if len(own) == 1 else "B" + "I" * (len(own) - 2) + "E", strict=False):
                ids = (self._label_ids.get((stand_in, kind)) for stand_in in _STAND_INS[role] if kind)
                labels[token] = next((label for label in ids if label is not None), -1)
                group[token] = self.types.index(kind) if kind else len(self.types)
        labels[[token for token in range(len(labels)) if token not in labelled]] = -1
        return labels, group
