"""One model's counts on a labelled corpus, sentence by sentence, and the figures that they give."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kattn_core.base.arrays import Floats, ratio
from kattn_core.evaluation.calibration import calibration
from kattn_core.evaluation.errors import find_errors
from kattn_core.evaluation.result import ERROR_KINDS, Calibration, GroupScores, TaggingError
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import Estimate, of_sums
from kattn_core.tasks.names.tagged import Tagged
from kattn_core.tasks.names.token_layer import labelled_tokens
from kattn_core.text import metrics
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap


class Tally:
    """Arrays are [sentence, type or tag, count]."""

    def __init__(self, corpus: Corpus, model: Model, type_map: TypeMap) -> None:
        self._corpus, self.model, self._type_map = corpus, model, type_map
        self.types = sorted({name for kind in (*model.types, *corpus.types) if (name := type_map.rename(kind))})
        self._entities, self._strict = np.zeros((2, len(corpus), len(self.types), 3), dtype=np.float32)
        self._characters = np.zeros((len(corpus), 2 * len(self.types) + 1, 3), dtype=np.float32)
        self._tokens = np.zeros((len(corpus), 2), dtype=np.float32)
        self._errors: dict[int, list[TaggingError]] = {}
        self._names: list[tuple[float, bool]] = []
        self._sureness = np.ones(len(corpus))
        self.sides: dict[int, tuple[Sequence[Span], Sequence[Span]]] = {}

    def add(self, number: int, tokens: Tokens, tagged: Tagged) -> None:
        sentence = self._corpus.sentences[number]
        gold = self._type_map(sentence.spans or ())
        predicted, opened = (self._type_map.predicted(sentence, spans) for spans in (tagged.spans, tagged.strict_spans))
        length, (wanted, given, strict) = metrics.without_spaces(tokens.text, gold, predicted, opened)
        self._entities[number] = metrics.matches(wanted, given, self.types)
        self._strict[number] = metrics.matches(wanted, strict, self.types)
        self._characters[number] = metrics.character_matches(length, wanted, given, self.types)
        gold_tags, labelled = tokens.tags(gold), labelled_tokens(tokens, self.model.info.subwords)
        tags = tokens.tags(predicted) if self._type_map.words else list(map(self._as_gold, tagged.tags))
        self._tokens[number] = sum(gold_tags[token] == tags[token] for token in labelled), len(labelled)
        tagged, by_characters = replace(tagged, spans=predicted), bool(self.model.character_head)
        self._errors[number] = list(find_errors(tokens, gold, tagged, self._type_map, by_characters))
        self._names += [(tagged.confidence(span), span in gold) for span in predicted]
        self._sureness[number] = tagged.decisions.joint_confidence()
        self.sides[number] = gold, predicted

    @property
    def errors(self) -> list[TaggingError]:
        return [error for number in sorted(self._errors) for error in self._errors[number]]

    def error_counts(self) -> dict[str, int]:
        return dict.fromkeys(ERROR_KINDS, 0) | Counter(error.kind for error in self.errors)

    def figures(self) -> dict[str, Estimate]:
        def estimate(figure: Callable[[Floats], Floats], counts: Floats) -> Estimate:
            return of_sums(figure, counts, np.arange(len(counts)), len(counts))

        pooled = self._entities.sum(axis=1)
        return {
            "entity_f1": estimate(metrics.macro_f1, self._entities),
            "strict_entity_f1": estimate(metrics.macro_f1, self._strict),
            "micro_f1": estimate(metrics.micro_f1, self._entities),
            "char_f1": estimate(metrics.macro_f1, self._characters),
            "precision": estimate(metrics.precision, pooled),
            "recall": estimate(metrics.recall, pooled),
            "accuracy": estimate(lambda sums: ratio(sums[..., 0], sums[..., 1]), self._tokens),
        }

    def calibration(self) -> Calibration | None:
        errors = np.array([len(self._errors[number]) for number in range(len(self._corpus))], dtype=float)
        return calibration(self._names, self._sureness, errors)

    def by_type(self) -> dict[str, GroupScores]:
        by_name = {kind: self._entities[:, index] for index, kind in enumerate(self.types)}
        return {kind: group_scores(counts) for kind, counts in by_name.items() if counts.any()}

    def _as_gold(self, label: str | None) -> str:
        """The model's own tag, spelled as the gold ones are."""
        role, kind = parse_label(label)
        renamed = self._type_map.rename(kind) if kind else None
        return f"{'B' if role in 'BS' else 'I'}-{renamed}" if renamed else OUTSIDE


def group_scores(counts: Floats) -> GroupScores:
    """From [sentence, count]."""
    used = np.flatnonzero(counts.any(axis=1))
    f1, total = of_sums(metrics.f1, counts[used], used, len(counts)).at(), counts.sum(axis=0, dtype=np.float64)
    precision, recall = float(metrics.precision(total)), float(metrics.recall(total))
    gold, predicted = int(total[metrics.GOLD]), int(total[metrics.PREDICTED])
    return GroupScores(precision, recall, f1.value or 0.0, gold, predicted, f1.low, f1.high, len(used))
