"""Testing a model, or spans from any other source, on a labelled corpus."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import pairwise

import numpy as np

from kattn_core.base.arrays import Floats, Head, Ints, ratio
from kattn_core.base.messages import InputError, Message, Progress, flag, staged, warning
from kattn_core.base.result import INTERVALS_NOTE, about_model
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.evaluation import schema
from kattn_core.evaluation.errors import find_errors, grouped, ordered, unlike_notes
from kattn_core.loading.study import input_notes, study
from kattn_core.model.checkpoint import SEEN_NAMES, name_hashes, text_hashes
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import Estimate, Interval, of_sums
from kattn_core.tasks.names.predict import in_groups, predict, read_tags
from kattn_core.tasks.names.token_layer import Tagged, labelled_tokens
from kattn_core.text import metrics
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.mending import Matches, Rule
from kattn_core.text.morphemes import ANY_PARTICLE, FOLLOWER_LABELS, PARTICLES, follower, morphemes
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import TypeMap, match_corpus

_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)  # most names are near 1, so equal bands would be nearly empty
_FEWEST = 30
_ORDER = ("yes", "no", "0", "1", "2", "3", "4", "5+", *FOLLOWER_LABELS)
_UNLIKE_WARNING = warning(
    "Warning: the two models are scored on different entity types, so their difference is not like for like."
)
Tagging = Sequence[Sequence[Span]]  # each sentence's spans


def summed(figure: Callable[[Floats], Floats], counts: Floats) -> Estimate:
    """From counts whose first axis is the corpus's sentences."""
    return of_sums(figure, counts, np.arange(len(counts)), len(counts))


def counts_by_type(corpus: Corpus, wanted: Tagging, given: Tagging, types: Sequence[str]) -> Floats:
    """[sentence, type, count]. Spans of other types are left out."""
    rows = []
    for sentence, *sides in zip(corpus, wanted, given, strict=True):
        of_types = ([span for span in side if span.type in types] for side in sides)
        _, (gold, predicted) = metrics.without_spaces(sentence.text, *of_types)
        rows.append(metrics.matches(gold, predicted, types))
    return np.stack(rows)


def against_labels(corpus: Corpus, model_types: Collection[str], tagging: Tagging) -> tuple[list[str], Floats]:
    """The types that a test would compare, and their counts. Spans of any but the `model_types` are left out."""
    type_map = match_corpus(model_types, corpus)
    types = type_map.compared(model_types, corpus)
    judged = ([span for span in spans if span.type in model_types] for spans in tagging)
    predicted = list(map(type_map.predicted, corpus, judged))
    return types, counts_by_type(corpus, list(map(type_map, corpus.gold)), predicted, types)


def _share(sums: Floats) -> Floats:
    return ratio(sums[..., 0], sums[..., 1])


def calibration(names: Sequence[tuple[float, bool]], sureness: Floats, errors: Floats) -> schema.Calibration | None:
    """From each predicted name's confidence and whether it is right, and each sentence's confidence and errors.

    None with too few of either to tell.
    """
    if min(len(names), len(sureness)) < _FEWEST:
        return None
    confidence, right = np.array(names, dtype=float).T
    band_of, bands = np.digitize(confidence, _EDGES[1:-1]), []
    for band, (low, high) in enumerate(pairwise(_EDGES)):
        if (inside := band_of == band).any():
            means = float(confidence[inside].mean()), float(right[inside].mean())
            bands.append(schema.ConfidenceBand(low, high, int(inside.sum()), *means))
    least_sure = np.argsort(sureness, kind="stable")[: round(len(sureness) / 10)]
    counts = np.stack([errors * np.isin(np.arange(len(errors)), least_sure), errors], axis=-1)
    share = summed(_share, counts).at()
    return schema.Calibration(
        confidence=float(confidence.mean()),
        right=float(right.mean()),
        error=sum(band.names * abs(band.confidence - band.right) for band in bands) / len(names),
        bands=tuple(bands),
        least_sure_sentences=len(least_sure),
        errors=int(errors.sum()),
        caught=int(errors[least_sure].sum()),
        caught_share=share if errors.sum() >= _FEWEST else Interval(share.value, None, None),
    )


class Tally:
    """Arrays are [sentence, type or tag, count]."""

    def __init__(self, corpus: Corpus, model: Model, type_map: TypeMap) -> None:
        self._corpus, self.model, self._type_map = corpus, model, type_map
        self.types = type_map.compared(model.types, corpus)
        self._entities, self._strict = np.zeros((2, len(corpus), len(self.types), 3), dtype=np.float32)
        self._characters = np.zeros((len(corpus), 2 * len(self.types) + 1, 3), dtype=np.float32)
        self._tokens = np.zeros((len(corpus), 2), dtype=np.float32)
        self._errors: dict[int, list[schema.TaggingError]] = {}
        self.names: list[tuple[float, bool]] = []
        self._sureness = np.ones(len(corpus))
        self.sides: dict[int, tuple[Sequence[Span], Sequence[Span]]] = {}
        self.matches: dict[int, Matches] = {}

    def add(self, number: int, tokens: Tokens, tagged: Tagged) -> None:
        sentence = self._corpus.sentences[number]
        gold = self._type_map(sentence.spans or ())
        predicted, opened = (self._type_map.predicted(sentence, spans) for spans in (tagged.spans, tagged.strict_spans))
        length, (wanted, given, strict) = metrics.without_spaces(tokens.text, gold, predicted, opened)
        self._entities[number] = metrics.matches(wanted, given, self.types)
        self._strict[number] = metrics.matches(wanted, strict, self.types)
        self._characters[number] = metrics.character_matches(length, wanted, given, self.types)
        gold_tags, labelled = tokens.tags(gold), labelled_tokens(tokens, self.model.info.subwords)
        is_changed = self._type_map.words or tagged.matches
        tags = tokens.tags(predicted) if is_changed else list(map(self._as_gold, tagged.tags))
        self._tokens[number] = sum(gold_tags[token] == tags[token] for token in labelled), len(labelled)
        tagged, by_characters = replace(tagged, spans=predicted), bool(self.model.character_head)
        self._errors[number] = list(find_errors(tokens, gold, tagged, self._type_map, by_characters))
        own = (span for span in predicted if tagged.given_by(span) == "model")
        self.names += [(tagged.confidence(span), span in gold) for span in own]
        self._sureness[number] = tagged.decisions.joint_confidence()
        self.sides[number] = gold, predicted
        self.matches[number] = tagged.matches

    @property
    def errors(self) -> list[schema.TaggingError]:
        return [error for number in sorted(self._errors) for error in self._errors[number]]

    def error_counts(self) -> dict[str, int]:
        return dict.fromkeys(schema.ERROR_KINDS, 0) | Counter(error.kind for error in self.errors)

    def figures(self) -> dict[str, Estimate]:
        pooled = self._entities.sum(axis=1)
        return {
            "entity_f1": summed(metrics.macro_f1, self._entities),
            "strict_entity_f1": summed(metrics.macro_f1, self._strict),
            "micro_f1": summed(metrics.micro_f1, self._entities),
            "char_f1": summed(metrics.macro_f1, self._characters),
            "precision": summed(metrics.precision, pooled),
            "recall": summed(metrics.recall, pooled),
            "accuracy": summed(_share, self._tokens),
        }

    def calibration(self) -> schema.Calibration | None:
        errors = np.array([len(self._errors[number]) for number in range(len(self._corpus))], dtype=float)
        return calibration(self.names, self._sureness, errors)

    def by_type(self) -> dict[str, schema.GroupScores]:
        by_name = {kind: self._entities[:, index] for index, kind in enumerate(self.types)}
        return {kind: _group_scores(counts) for kind, counts in by_name.items() if counts.any()}

    def _as_gold(self, label: str | None) -> str:
        """The model's own tag, spelled as the gold ones are."""
        role, kind = parse_label(label)
        renamed = self._type_map.rename(kind) if kind else None
        return f"{'B' if role in 'BS' else 'I'}-{renamed}" if renamed else OUTSIDE


def _group_scores(counts: Floats) -> schema.GroupScores:
    """From [sentence, count]."""
    used = np.flatnonzero(counts.any(axis=1))
    f1, total = of_sums(metrics.f1, counts[used], used, len(counts)).at(), counts.sum(axis=0, dtype=np.float64)
    precision, recall = float(metrics.precision(total)), float(metrics.recall(total))
    gold, predicted = int(total[metrics.GOLD]), int(total[metrics.PREDICTED])
    return schema.GroupScores(precision, recall, f1.value or 0.0, gold, predicted, f1.low, f1.high, len(used))


def _breakdown(
    sentences: Sequence[Tokens], sides: Mapping[int, tuple[Sequence[Span], Sequence[Span]]], seen_names: Ints | None
) -> dict[str, dict[str, schema.GroupScores]]:
    """`sides` holds each sentence's gold and predicted spans. Without `seen_names`, `seen` is left out."""
    counts: dict[str, dict[str, Floats]] = defaultdict(lambda: defaultdict(lambda: np.zeros((len(sentences), 3))))
    seen = None if seen_names is None else set(seen_names.tolist())
    for number, (gold, predicted) in sides.items():
        for span in {*gold, *predicted}:
            is_gold, is_predicted = span in gold, span in predicted
            for aspect, value in _groups(sentences[number], span, seen).items():
                counts[aspect][value][number] += is_gold and is_predicted, is_predicted, is_gold
    return {
        aspect: {value: _group_scores(groups[value]) for value in _ORDER if value in groups}
        for aspect, groups in counts.items()
    }


def _groups(tokens: Tokens, span: Span, seen: set[int] | None) -> dict[str, str]:
    aligned = tokens.align([span])
    length = len(aligned[0].tokens) if aligned else 0
    follows = follower(tokens.text, morphemes(tokens.text), span.end)
    name = int(text_hashes([tokens.text[span.start : span.end]])[0])
    return ({} if seen is None else {"seen": "yes" if name in seen else "no"}) | {
        "length": str(length) if length < 5 else "5+",
        "fused": "yes" if aligned and aligned[0].fused else "no",
        "follows": ANY_PARTICLE if follows in PARTICLES else follows,
    }


@study
def evaluate(
    model: Model,
    corpus: Corpus,
    request: schema.EvaluationRequest,
    progress: Progress,
    other: Model | None = None,
    training: Corpus | None = None,
    leaving_out: Collection[str] = (),
) -> schema.Evaluation:
    """Beside the `other` model, if given. `training` tells seen names from unseen ones.

    `leaving_out` are types of the model that the corpus is known not to label, so that they count for nothing.
    """
    corpus.require_labels()
    model.require_tagging()
    model.info.check_heads(request.ablate)
    if request.ablate:
        model, other = model.without_rules, other and other.without_rules
    corpus = schema.settle_empty_rows(corpus, request.empty_rows, lambda: model, progress)
    seen = model.checkpoint.seen(SEEN_NAMES)
    if training is not None:
        training.require_labels()
        seen = name_hashes(training)
    judged = [kind for kind in model.types if kind not in leaving_out]
    type_map = match_corpus(judged, corpus, request.type_map, model.checkpoint.types_learnt_apart)
    type_map, tokens = replace(type_map, ignored=type_map.ignored.union(leaving_out)), list(map(model.tokenize, corpus))
    notes = [*type_map.notes, *input_notes(model, corpus, tokens)]
    second = _second_model(other, corpus, request, type_map, notes, progress) if other else None
    readings = list(dict.fromkeys([model, model.by_tokens, model.without_rules]))
    tallies = dict(zip(readings, _tallies(readings, corpus, tokens, type_map, request.ablate, progress), strict=True))
    tally, unruled = tallies[model], tallies[model.without_rules]
    if not request.ablate:
        notes += unlike_notes(model, Counter(confidence for confidence, _ in unruled.names))
    effects = _effects_of_rules(corpus, tally, unruled)
    if idle := len(model.rules) - len(effects):
        notes.append(Message("{count:,} of the rules decided nothing in these sentences.", count=idle))
    if seen is None:
        missing = Message(
            "The model keeps no record of its training names, so seen and unseen ones can't be told apart."
        )
        notes.append(flag(f"{missing} Give its training file with --train-data.", missing))
    figures = {name: estimate.at() for name, estimate in tally.figures().items()}
    return schema.Evaluation(
        left_out=dict(type_map.left_out),
        **{name: figure.value for name, figure in figures.items()},  # type: ignore[arg-type]
        intervals=figures,
        types=tally.by_type(),
        breakdown=_breakdown(tokens, tally.sides, seen),
        error_counts=tally.error_counts(),
        calibration=tally.calibration(),
        errors=ordered(tally.errors, request.sort_errors) if request.errors else None,
        error_groups=grouped(tally.errors) if request.errors else None,
        by_tokens=_rival(tally, tallies[model.by_tokens]) if model.character_head else None,
        other=_rival(tally, second) if second else None,
        without_rules=_rival(tally, unruled) if model.rules else None,
        rules=effects,
        sentences=len(corpus),
        model=model.info.name,
        tagging="characters" if model.character_head else "tokens",
        data=corpus.name,
        ablated=request.ablate,
        type_map=dict(type_map.names),
        model_types=model.without_rules.types,
        notes=(*dict.fromkeys(notes), INTERVALS_NOTE),
    )


@study
def label_orders(model: Model, corpus: Corpus, progress: Progress) -> schema.LabelOrders:
    """For a checkpoint whose labels have no names."""
    corpus.require_labels()
    model = model.by_tokens
    if model.task != "name":
        model.require_tagging()
    if model.label_count != 13:
        raise InputError(
            "{name} has {count} labels, not KLUE's 13. Give its tags with commas between.",
            name=short_name(model.info.name),
            count=model.label_count,
        )
    readings = [replace(model, info=replace(model.info, labels=labels)) for labels in KLUE_ORDERS.values()]
    tokens = list(map(model.tokenize, corpus))
    type_map = match_corpus(readings[0].types, corpus)
    notes = (*type_map.notes, *input_notes(model, corpus, tokens))
    tallies = _tallies(readings, corpus, tokens, type_map, (), progress)
    intervals = {order: tally.figures()["entity_f1"].at() for order, tally in zip(KLUE_ORDERS, tallies, strict=True)}
    values = {order: f1.value for order, f1 in intervals.items()}
    return schema.LabelOrders(values, intervals, model.info.name, corpus.name, len(corpus), notes)


def _tallies(
    readings: Sequence[Model],
    corpus: Corpus,
    tokens: Sequence[Tokens],
    type_map: TypeMap,
    silenced: Sequence[Head],
    progress: Progress,
) -> list[Tally]:
    """One pass serves all the `readings`, which share a network."""
    tallies = [Tally(corpus, reading, type_map) for reading in readings]
    for group in in_groups(tokens, Message("evaluating"), progress):
        sentences = [tokens[number] for number in group]
        outputs = predict(readings[0], sentences, silenced)
        for reading, tally in zip(readings, tallies, strict=True):
            for number, tagged in zip(group, read_tags(reading, sentences, outputs), strict=True):
                tally.add(number, tokens[number], tagged)
    return tallies


def _second_model(
    model: Model,
    corpus: Corpus,
    request: schema.EvaluationRequest,
    first_map: TypeMap,
    notes: list[Message],
    progress: Progress,
) -> Tally:
    """Adds to `notes` what there is to say of it."""
    model.require_tagging()
    given = {old: new for old, new in request.type_map.items() if old in (*model.types, *corpus.types)}
    type_map = match_corpus(model.types, corpus, given, model.checkpoint.types_learnt_apart)
    name, tokens = short_name(model.info.name), list(map(model.tokenize, corpus))
    for note in (*type_map.notes, *input_notes(model, corpus, tokens)):
        if note not in corpus.notes:
            notes.append(about_model(name, note))
    if type_map.left_out != first_map.left_out:
        notes.append(_UNLIKE_WARNING)
    progress = staged(progress, Message("evaluating the second model"))
    return _tallies([model], corpus, tokens, type_map, (), progress)[0]


def _effects_of_rules(corpus: Corpus, ruled: Tally, unruled: Tally) -> tuple[schema.RuleEffect, ...]:
    """Of those that match anywhere. The ones that change most come first."""
    matched, fixed, broke, broke_in = Counter[Rule](), Counter[Rule](), Counter[Rule](), dict[Rule, str]()
    for number, sentence in enumerate(corpus):
        sides = (*ruled.sides[number], unruled.sides[number][1])
        for match, rule in ruled.matches[number].items():
            gold, after, before = (set(filter(match.overlaps, side)) for side in sides)
            matched[rule] += 1
            fixed[rule] += before != gold == after
            if after != gold and (before == gold or (before & gold) - after):
                broke[rule] += 1
                broke_in.setdefault(rule, sentence.text)
    effects = [
        schema.RuleEffect(
            **asdict(rule), matches=count, fixed=fixed[rule], broke=broke[rule], broke_in=broke_in.get(rule)
        )
        for rule, count in matched.items()
    ]
    return tuple(sorted(effects, key=lambda effect: -effect.fixed - effect.broke))


def _rival(first: Tally, second: Tally) -> schema.Rival:
    ours, theirs = first.figures(), second.figures()
    figures = {key: estimate.at() for key, estimate in theirs.items()}
    differences = {key: (ours[key] - theirs[key]).at() for key in ours}
    return schema.Rival(second.model.info.name, figures, differences, second.error_counts())
