"""How much a change to the model hurts its tagging, for each part of an ablation that a request asks for."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain

import numpy as np

from kattn_core.base import distributed
from kattn_core.base.arrays import Bools, Floats, Head, Ints, Json, finite, ranked_heads, ratio
from kattn_core.base.messages import InputError, Message, Progress, staged
from kattn_core.base.result import INTERVALS_NOTE
from kattn_core.loading.study import input_notes, study
from kattn_core.model.info import ModelInfo
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import title_of
from kattn_core.patterns.controls import control_cells, pattern_cells
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.scans.repository import open_scan
from kattn_core.scans.scanner import Scanner, require_used, scan_for_study
from kattn_core.stats.bootstrap import Estimate, Interval, halves, of_sums, ratio_of_sums
from kattn_core.stats.contrasts import RANDOM_SETS, layer_matched, rank_correlation, sign
from kattn_core.studies.ablation import schema
from kattn_core.tasks.names.predict import tag_all
from kattn_core.tasks.names.sweep import Change, Outcome, head_gate_gradients, sweep
from kattn_core.tasks.names.token_layer import entity_labels, labelled_tokens, outside_label
from kattn_core.text.metrics import has_right_edges, has_right_type, macro_f1, matches
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import TypeMap, match_corpus

_ENTITIES = slice(-1)  # of the types, leaving out the tokens outside entities
_VERDICTS = {1: "more", -1: "less", 0: "unclear"}
_USUAL_TOP = 5
_NO_GOLD_NOTE = Message(
    "The corpus has no labels, so the loss is the KL divergence from the intact model, and F1 and the estimate are "
    "against its own tags."
)
CONTROL_DRAWS = 3
_OUTCOMES = 1 + CONTROL_DRAWS + 2  # the knockout, its controls, and the dose-matched pair
PRUNING_ORDERS = 3
PRUNED_SHARES = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8)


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

    def control(self, estimate: Estimate) -> Interval:
        return estimate.combined(self._mean(estimate)).at()

    def difference(self, estimate: Estimate) -> schema.Difference:
        gap = estimate.combined(np.eye(len(estimate.value))[self.judged] - self._mean(estimate))
        figures = gap.at()
        return schema.Difference(figures.value, figures.low, figures.high, _VERDICTS[sign(gap)], gap.enough)

    def harm(self, effects: Effects) -> Json:
        """The fields that a judged set and a cut have in common."""
        difference, f1 = self.difference(effects.loss()), effects.f1_changes()
        return {
            "rise": effects.loss().at(self.judged),
            "entity_rise": effects.loss(_ENTITIES).at(self.judged),
            "f1_change": f1.at(self.judged),
            "control_f1_change": self.control(f1),
            "difference": Interval(difference.value, difference.low, difference.high),
            "verdict": difference.verdict,
            "enough": difference.enough,
        }

    def _mean(self, estimate: Estimate) -> np.ndarray:
        return np.eye(len(estimate.value))[list(self.controls)].mean(axis=0)


@study
def ablate(
    model: Model, corpus: Corpus, request: schema.AblationRequest, progress: Progress, keep: bool = False
) -> schema.AblationResult:
    """With `keep`, the scan that it needs is saved under KATTN_HOME."""
    parts = request.parts
    places = _places(request, model.info)
    top = _set_size(request.top, model.info) if "sets" in parts else 0
    targets = Targets(model, corpus, request.min_distance, request.type_map, progress)
    result = schema.AblationResult(
        model=model.info.name,
        data=corpus.name,
        sentences=len(corpus),
        loss="cross_entropy" if targets.gold else "kl_divergence",
        settings={name: str(getattr(request, name)) for name in ("min_distance", "weighting", "baseline")},
        notes=(*targets.notes, *([] if targets.gold else [_NO_GOLD_NOTE]), INTERVALS_NOTE),
    )
    chosen: dict[str, list[Head]] = {}
    if set(parts) != {"knockout"}:
        excess, chosen = _from_scan(Scanner(model, corpus, request), request, top, progress, keep)
        result = replace(result, excess=excess)
    if "estimate" in parts:
        result = replace(result, estimate=targets.estimate(progress))
    if "exact" in parts or "pruning" in parts:
        result = _with_importance(result, targets, "pruning" in parts, progress)
    if "sets" in parts:
        sets = (_judged_set(targets, name, heads, progress) for name, heads in chosen.items())
        result = replace(result, sets=tuple(sets))
    if "knockout" in parts:
        cuts = (_knockouts(targets, name, pattern, places, progress) for name, pattern in request.patterns.items())
        result = replace(result, knockouts=tuple(chain.from_iterable(cuts)))
    return result


def _places(request: schema.AblationRequest, info: ModelInfo) -> list[list[Head]]:
    """The heads of each knockout."""
    info.check_heads(request.heads)
    layers = request.layers
    if not layers and not request.heads:
        layers = tuple(range(part[0], part[-1] + 1) for part in np.array_split(range(info.layers), min(3, info.layers)))
    return [*map(info.heads_in, layers), *([sorted(request.heads)] if request.heads else [])]


def _set_size(top: int | None, info: ModelInfo) -> int:
    total = info.layers * info.heads
    if top is None:
        return _USUAL_TOP if total >= _USUAL_TOP else max(1, total // 2)
    if not 0 < top <= total:
        raise InputError("Can't choose {top} top heads of {total}. Ask for a number within that.", top=top, total=total)
    return top


def _from_scan(
    scanner: Scanner, request: schema.AblationRequest, top: int, progress: Progress, keep: bool
) -> tuple[dict[str, Floats | None], dict[str, list[Head]]]:
    """Each pattern's excess, and its top heads."""
    given = [open_scan(path) for path in request.saved]
    scan = scan_for_study(scanner, given, progress, keep)
    require_used(given, [scan])
    maps = {name: scan.heatmap(name) for name in request.patterns}
    excess = {
        name: heatmap.mean("excess", request.baseline) if heatmap.baseline_count(request.baseline) else None
        for name, heatmap in maps.items()
    }
    return distributed.gather((excess, {name: heatmap.choose_heads(top) for name, heatmap in maps.items()}))[0]


def _with_importance(
    result: schema.AblationResult, targets: Targets, prunes: bool, progress: Progress
) -> schema.AblationResult:
    shape = targets.model.info.layers, targets.model.info.heads
    changes = [Change([(layer, head)]) for layer, head in np.ndindex(shape)]
    effects = targets.effects(changes, range(len(targets)), staged(progress, Message("silencing each head")))
    loss = effects.loss()
    correlation = None if result.estimate is None else rank_correlation(loss.value, result.estimate.ravel())
    return replace(
        result,
        importance=loss.value.reshape(shape),
        importance_low=loss.interval[0].reshape(shape),
        importance_high=loss.interval[1].reshape(shape),
        entity_importance=effects.loss(_ENTITIES).value.reshape(shape),
        f1_change=effects.f1_changes().value.reshape(shape),
        entity_f1=effects.f1().at(0).value,
        enough=loss.enough,
        rank_correlation=finite(correlation),
        pruning=_pruning(targets, effects, staged(progress, Message("pruning"))) if prunes else None,
    )


def _knockouts(
    targets: Targets, name: str, pattern: Pattern, places: Sequence[Sequence[Head]], progress: Progress
) -> Iterator[schema.Knockout]:
    """One for each set of heads in `places`, on the sentences that have the pattern."""
    layouts = targets.layouts
    cells = {number: links for number, layout in enumerate(layouts) if (links := pattern_cells(pattern, layout))}
    controls = [
        {
            number: control_cells(cut, layouts[number], random.Random(f"{draw} {number}"))
            for number, cut in cells.items()
        }
        for draw in range(CONTROL_DRAWS)
    ]
    changes = []
    for heads in places:
        changes += [Change(cells=side, cut_in=heads) for side in (cells, *controls)]
        changes.append(Change(cells=cells, cut_in=heads, dose_matched=True))
    watched = {
        number: {entity for instance in pattern(layouts[number]) for entity in instance.entities} for number in cells
    }
    progress = staged(progress, Message("knocking out: {pattern}", pattern=title_of(name)))
    effects = targets.effects(changes, list(cells), progress, watched)
    queries = sum(len({query for query, _ in cut}) for cut in cells.values())
    for index, heads in enumerate(places):
        first, last = index * _OUTCOMES, (index + 1) * _OUTCOMES - 1
        full = _cut(effects, Against(first, range(first + 1, last - 1)), targets.types, queries)
        layers = min(heads)[0], max(heads)[0]
        fills_layers = len(heads) == (layers[1] - layers[0] + 1) * targets.model.info.heads
        yield schema.Knockout(
            **vars(full),
            pattern=name,
            layers=layers,
            heads=None if fills_layers else tuple(heads),
            sentences=len(cells),
            dose_matched=_cut(effects, Against(last - 1, [last]), targets.types, queries),
        )


def _cut(effects: Effects, against: Against, types: Sequence[str], queries: int) -> schema.Cut:
    removed = ratio(effects.removed.sum(axis=0), queries)
    by_type, by_edges = effects.name_change(0), effects.name_change(1)
    return schema.Cut(
        **against.harm(effects),
        control_rise=against.control(effects.loss()),
        removed=finite(removed[against.judged]),
        control_removed=finite(removed[list(against.controls)].mean()),
        types={kind: against.difference(effects.loss([index])) for index, kind in enumerate(types)},
        names=schema.NameEffects(
            count=int(effects.names.sum()),
            type_change=by_type.at(against.judged),
            edge_change=by_edges.at(against.judged),
            control_type_change=against.control(by_type),
            control_edge_change=against.control(by_edges),
        ),
    )


def _judged_set(targets: Targets, pattern: str, heads: Sequence[Head], progress: Progress) -> schema.JudgedSet:
    judging = np.flatnonzero(~halves(len(targets))).tolist()
    unjudged = schema.JudgedSet(pattern=pattern, heads=tuple(heads), sentences=len(judging), random_sets=RANDOM_SETS)
    if not heads or not judging:
        return unjudged
    rivals = layer_matched(heads, targets.model.info.heads)
    progress = staged(progress, Message("judging: {pattern}", pattern=title_of(pattern)))
    effects = targets.effects([Change(chosen) for chosen in (heads, *rivals)], judging, progress)
    loss, against = effects.loss(), Against(0, range(1, RANDOM_SETS + 1))
    harm, rise, random_rises = against.harm(effects), loss.value[0], loss.value[1:]
    # The interval covers the choice of sentences only, so the set must also fall outside nearly all random ones.
    outside = rise > random_rises if harm["verdict"] == "more" else rise < random_rises
    if outside.mean() < 0.95:
        harm["verdict"] = "unclear"
    beaten = int((rise > random_rises).sum())
    return replace(unjudged, **harm, random_rise=against.control(loss), beaten=beaten, random_rises=random_rises)


def _pruning(targets: Targets, single_heads: Effects, progress: Progress) -> schema.Pruning | None:
    choosing, info = halves(len(targets)), targets.model.info
    if choosing.all():
        return None
    importance = np.nan_to_num(single_heads.among(choosing).loss().value).reshape(info.layers, info.heads)
    order = ranked_heads(importance)[::-1]
    orders = [order, *(random.Random(seed).sample(sorted(order), len(order)) for seed in range(PRUNING_ORDERS))]
    counts = sorted({round(share * len(order)) for share in PRUNED_SHARES} - {0})
    changes = [Change(heads[:count]) for heads in orders for count in counts]
    f1 = targets.effects(changes, np.flatnonzero(~choosing).tolist(), progress).f1()
    picks = np.eye(len(changes) + 1)
    curves = np.stack([np.concatenate([picks[:1], part]) for part in np.split(picks[1:], len(orders))])
    by_importance, by_chance = (f1.combined(weights).intervals() for weights in (curves[0], curves[1:].mean(axis=0)))
    return schema.Pruning((0, *counts), by_importance, by_chance, tuple(order), f1.sentences, f1.enough)
