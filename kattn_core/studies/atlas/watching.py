"""Running a corpus through the model once: its raw attention by rule and by distance, and a few example sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import Bools, Floats
from kattn_core.base.messages import Message, Progress, Step
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.rules import WHAT, WHO, TokenFacts
from kattn_core.scoring.score import held_layers
from kattn_core.studies.atlas.schema import ShownLink, ShownSentence, Speciality
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.text.sentence import Corpus, Sentence

_SENTENCES_A_RULE = 12
_BEST_CHARACTERS = 32  # what a card shows at its full size
_MOST_LINKS = 3
_LEAST_WEIGHT = 0.05
_FAILING_PART = 1 / 3  # of the rule's score
_SHOWN_TOKENS = 64  # of an example
_SENTENCES_AT_ONCE = 512
_HELD_TOKENS = 512  # every layer's attention over a longer text would take gigabytes


@dataclass(frozen=True)
class Watched:
    """One window of sentence `number`, of n tokens. Heads are one axis, layer after layer.

    `lookers[query, who]` and `targets[query, key, what]` hold only the queries that are `owned`, as do
    `scores[query, head, what]` and `by_distance[head, key - query + n - 1]`. `weights[head, query, key]` is cut short.
    """

    number: int
    layout: Layout
    start: int
    owned: Bools
    lookers: Bools
    targets: Bools
    scores: Floats
    by_distance: Floats
    weights: Floats


class Watcher:
    """Call `add` with each layer's weights in turn, then `windows`. `layouts` are those of the batch's rows."""

    def __init__(self, batch: Batch, layouts: Sequence[Layout]) -> None:
        self._batch, self._layouts = batch, layouts
        self._length = length = max(len(row.ids) for row in batch.rows)
        self._lookers = np.zeros((len(layouts), length, len(WHO)), dtype=bool)
        self._targets = np.zeros((len(layouts), length, length, len(WHAT)), dtype=bool)
        cells = np.zeros((len(layouts), 1, length, length), dtype=np.float32)
        for index, (row, layout) in enumerate(zip(batch.rows, layouts, strict=True)):
            facts, window = TokenFacts(layout), row.window
            queries, keys = np.array(window.owned), np.arange(window.start, window.end)
            owned = queries - window.start
            self._lookers[index, owned] = np.stack([facts.lookers(who)[queries] for who in WHO], axis=-1)
            targets = np.stack([facts.targets(what, queries, keys) for what in WHAT], axis=-1)
            self._targets[index, owned, : len(keys)] = targets
            cells[index, 0, owned, : len(keys)] = 1
        self._cells = torch.from_numpy(cells).to(batch.ids.device)
        self._target_cells = torch.from_numpy(self._targets).to(batch.ids.device, torch.float32)
        self._scores: list[Tensor] = []
        self._by_distance: list[Tensor] = []
        self._weights: list[Tensor] = []

    def add(self, weights: Tensor) -> None:
        content = slice(self._batch.offset, self._batch.offset + self._length)
        weights = weights[:, :, content, content].nan_to_num() * self._cells
        self._scores.append(weights.transpose(1, 2) @ self._target_cells)
        self._by_distance.append(_diagonal_sums(weights))
        self._weights.append(weights[:, :, :_SHOWN_TOKENS, :_SHOWN_TOKENS].half())

    def windows(self, first_number: int) -> Iterator[Watched]:
        scores = torch.cat(self._scores, dim=2).cpu().numpy()
        by_distance = torch.cat(self._by_distance, dim=1).cpu().numpy()
        weights = torch.cat(self._weights, dim=1).cpu().numpy()
        for index, row in enumerate(self._batch.rows):
            count = len(row.ids)
            yield Watched(
                first_number + row.sentence,
                self._layouts[index],
                row.window.start,
                np.isin(np.arange(row.window.start, row.window.end), row.window.owned),
                self._lookers[index, :count],
                self._targets[index, :count, :count],
                scores[index, :count],
                by_distance[index, :, self._length - count : self._length + count - 1],
                weights[index, :, :count, :count],
            )


def _diagonal_sums(cells: Tensor) -> Tensor:
    """[..., query, key] to [..., key - query + n - 1]. Padding shifts each row one further than the row after it."""
    length = cells.size(-1)
    padded = torch.nn.functional.pad(cells.flip(-2), (0, length)).flatten(-2)
    return padded[..., : length * (2 * length - 1)].unflatten(-1, (length, -1)).sum(dim=-2)


def watch(model: Model, corpus: Corpus, predicts: bool, progress: Progress) -> Iterator[Watched]:
    """The names are the sentences' own, or if it `predicts`, the model's."""
    stage, done = Message("describing the heads"), 0
    for first in range(0, len(corpus), _SENTENCES_AT_ONCE):
        progress(Step(stage, first, len(corpus)))
        for windows in _batches(model, corpus.sentences[first : first + _SENTENCES_AT_ONCE], first, predicts):
            yield from windows
            done += sum(window.start == 0 for window in windows)
            progress(Step(stage, done, len(corpus)))


def _batches(model: Model, sentences: Sequence[Sentence], first: int, predicts: bool) -> Iterator[list[Watched]]:
    tokens = [model.tokenize(sentence) for sentence in sentences]
    sentences = list(sentences)
    untagged = set(range(len(tokens))) if predicts else set()
    for number in [number for number in untagged if len(tokens[number]) > min(model.width, _HELD_TOKENS)]:
        sentences[number] = replace(sentences[number], spans=tag(model, [tokens[number]])[0].spans)
        untagged.remove(number)

    def watcher_of(batch: Batch) -> Watcher:
        numbers = [row.sentence for row in batch.rows]
        return Watcher(batch, [Layout(sentences[number], tokens[number], model.info.causal) for number in numbers])

    def work(batch: Batch) -> list[Watched]:
        numbers = sorted(untagged.intersection(row.sentence for row in batch.rows))
        if not numbers:
            watcher = watcher_of(batch)
            model.states(batch, Probe(observe=lambda layer: watcher.add(layer.weights)))
            return list(watcher.windows(first))
        outputs = {row.sentence: empty_outputs(model, [tokens[row.sentence]])[0] for row in batch.rows}
        held = held_layers(model, batch, outputs)
        tagged = read_tags(model, [tokens[number] for number in numbers], [outputs[number] for number in numbers])
        for number, tags in zip(numbers, tagged, strict=True):
            sentences[number] = replace(sentences[number], spans=tags.spans)
        watcher = watcher_of(batch)
        for weights, _ in held:
            watcher.add(weights)
        return list(watcher.windows(first))

    return model.each_batch(tokens, work)


@dataclass(frozen=True)
class _Kept:
    """`has[query, who, what]` says where a token has such a target. The rest is `Watched`'s, cut short."""

    number: int
    layout: Layout
    has: Bools
    targets: Bools
    scores: Floats
    weights: Floats

    def link(self, head: int, query: int, keys: Bools, follows_rule: bool = True) -> ShownLink:
        """The query's strongest among `keys`."""
        tokens, weights = self.layout.tokens, self.weights[head, query]
        key = int(np.where(keys, weights, -1).argmax())
        ends = ((tokens.starts[token], tokens.ends[token]) for token in (query, key))
        return ShownLink(next(ends), next(ends), round(float(weights[key]), 3), follows_rule)

    @property
    def anchored(self) -> Bools:
        return np.isin(np.arange(len(self.has)), self.layout.tokens.anchored)

    def shown(self, links: list[ShownLink], score: float | None = None, fails: bool = False) -> ShownSentence:
        layout = self.layout
        end = layout.tokens.ends[len(self.has) - 1] if len(layout.tokens) > len(self.has) else None
        text = layout.tokens.text[:end]
        spans = tuple(span for span in layout.sentence.spans or () if span.end <= len(text))
        strong = {(links[0].query, links[0].key): links[0]}  # one for two syllables, however many bytes they have
        for link in links[1:]:
            if link.weight >= _LEAST_WEIGHT:
                strong.setdefault((link.query, link.key), link)
        return ShownSentence(text, spans, tuple(strong.values()), score, fails)


class ExamplePool:
    """A few sentences kept from the pass, enough for every rule, from which each head's card takes three."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []
        self._rules = np.zeros((0, len(WHO) * len(WHAT)), dtype=bool)

    def offer(self, watched: Watched) -> None:
        """Sentences are ranked by length alone, so no head's attention decides what is kept."""
        if watched.start:
            return
        shown = slice(_SHOWN_TOKENS)
        targets = watched.targets[shown, shown]
        has = watched.lookers[shown, :, None] & targets.any(axis=1, keepdims=True)
        place = sum(_rank(kept) < _rank(watched) for kept in self._kept)
        rules = np.insert(self._rules, place, has.any(axis=0).ravel(), axis=0)
        is_needed = np.any(rules & (rules.cumsum(axis=0) <= _SENTENCES_A_RULE), axis=1)
        if is_needed[place]:  # copied, or the whole batch would stay in memory
            arrays = targets.copy(), watched.scores[shown].copy(), watched.weights.copy()
            self._kept.insert(place, _Kept(watched.number, watched.layout, has, *arrays))
            self._kept = [kept for kept, stays in zip(self._kept, is_needed, strict=True) if stays]
            self._rules = rules[is_needed]

    def of(self, head: int, rule: Speciality | None) -> tuple[ShownSentence, ...]:
        """The two sentences where the rule holds best, and the token for which it holds least."""
        if rule is None:
            return tuple(_strongest_links(kept, head) for kept in self._kept[:3])
        who, what = list(WHO).index(rule.who), list(WHAT).index(rule.what)
        scored = [
            (kept, np.where(kept.has[:, who, what], kept.scores[:, head, what], np.nan))
            for kept in self._kept
            if kept.has[:, who, what].any()
        ]
        if not scored:
            return ()
        worst = scored.pop(int(np.argmin([np.nanmin(scores) for _, scores in scored])))
        best = sorted(scored, key=lambda pair: -np.nanmean(pair[1]))[:2]
        return *(_holding(kept, scores, head, what) for kept, scores in best), _weakest(*worst, head, what, rule.score)


def _rank(watched: Watched | _Kept) -> tuple[int, int]:
    return abs(len(watched.layout.tokens.text) - _BEST_CHARACTERS), watched.number


def _holding(kept: _Kept, scores: np.ndarray, head: int, what: int) -> ShownSentence:
    queries = [query for query in np.argsort(-scores)[:_MOST_LINKS].tolist() if not np.isnan(scores[query])]
    links = [kept.link(head, query, kept.targets[query, :, what]) for query in queries]
    return kept.shown(links, float(scores[queries[0]]))


def _weakest(kept: _Kept, scores: np.ndarray, head: int, what: int, usual: float) -> ShownSentence:
    query = int(np.nanargmin(scores))
    targets = kept.targets[query, :, what]
    links = [kept.link(head, query, targets), kept.link(head, query, ~targets & kept.anchored, follows_rule=False)]
    return kept.shown(links, float(scores[query]), fails=bool(scores[query] < _FAILING_PART * usual))


def _strongest_links(kept: _Kept, head: int) -> ShownSentence:
    anchored = kept.anchored
    links = [kept.link(head, query, anchored, follows_rule=False) for query in np.flatnonzero(anchored).tolist()]
    return kept.shown(sorted(links, key=lambda link: -link.weight)[:_MOST_LINKS])
