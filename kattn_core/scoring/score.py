"""Tagging and scoring sentences in one forward pass, which for one sentence can be kept and scored again."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.view import Attention
from kattn_core.base.messages import InputError
from kattn_core.model.batches import Batch, SentenceOutputs
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout, Pattern
from kattn_core.scoring.options import BASELINES, QUANTITIES, Settings
from kattn_core.scoring.scored import PARTS, SLOTS, Plan, Scored
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.tasks.names.token_layer import Tagged
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.tokens import Tokens, most_central
from kattn_core.text.unicode import nfc

Held = tuple[Tensor, Tensor]  # a layer's raw weights and values
_NOTHING_LEFT = 1e-30  # below this, float32 has no digits left to rescale
_HELD_CELLS = 12_000_000  # 48 MB: 288 tokens at 12 x 12 heads. A longer sentence is run again when needed.


def _weigh(
    model: Model, batch: Batch, layer: int, weights: Tensor, values: Tensor, weighting: str
) -> tuple[Tensor, Tensor]:
    """A layer's cells as [row, head, query, key], with NaN for a query that has nothing left, and the raw share of each
    query's attention that is on content tokens.
    """
    scale = batch.content[:, None, :].expand(weights.shape[:3])
    kept = total = (weights @ scale[..., None]).squeeze(-1)
    if weighting == "raw":
        return weights.clone(), kept
    if weighting == "norm":  # of each value after its head's slice of the output projection
        values = values.float()
        scale = scale * ((values @ model.grams[layer]) * values).sum(dim=-1).clamp_min(0).sqrt()
        total = (weights @ scale[..., None]).squeeze(-1)
    return weights * scale[:, :, None, :] / total.masked_fill(total < _NOTHING_LEFT, torch.nan)[..., None], kept


def held_layers(
    model: Model, batch: Batch, outputs: Sequence[SentenceOutputs] | Mapping[int, SentenceOutputs]
) -> list[Held]:
    """From a pass that also fills the sentences' `outputs`. Names are known only after the last layer."""
    held: list[Held] = []
    probe = Probe(lambda layer: held.append((layer.weights, layer.values)))
    batch.scatter_outputs(model.outputs(batch, probe), outputs)
    return held


class Gather:
    """Call `add` with each layer in turn, then `write`, which fills the `sentences` with this batch's instances."""

    def __init__(self, model: Model, batch: Batch, sentences: Mapping[int, Scored], weighting: str) -> None:
        self._model, self._batch, self._weighting = model, batch, weighting
        self._totals: list[Tensor] = []
        self._rows: list[Tensor] = []
        self._owners: list[tuple[Scored, np.ndarray]] = []
        length = batch.ids.size(1)
        queries, keys, weights, counts, scales = [], [], [], [], []
        for number, row in enumerate(batch.rows):
            scored = sentences[row.sentence]
            if cells := scored.plan.cells(row.window):
                queries.append(number * length + batch.offset + cells.query)
                keys.append(batch.offset + cells.key)
                weights.append(cells.weight)
                counts.append(cells.counts.ravel())
                scales.append(cells.scales)
                structural_keys = batch.offset if weighting == "raw" else 0
                scored.uniform[cells.instances] = cells.uniform_excess(model.info.causal, structural_keys)
                self._owners.append((scored, cells.instances))
        if self._owners:
            self._queries, key, self._weights, count, self._scales = (
                torch.from_numpy(np.concatenate(part)).to(batch.ids.device)
                for part in (queries, keys, weights, counts, scales)
            )
            self._cells, self._starts = self._queries * length + key, count.cumsum(0) - count

    def add(self, weights: Tensor, values: Tensor) -> None:
        if not self._owners:
            return
        cells, kept = _weigh(self._model, self._batch, len(self._totals), weights, values, self._weighting)
        is_present = ~(cells[..., 0].isnan() | kept.isnan())
        self._totals.append(self._sums(cells.nan_to_num_(), self._cells, self._weights))
        self._rows.append(torch.cat([is_present.float(), kept], dim=1))

    def write(self) -> None:
        if not self._owners:
            return
        layers, scales = len(self._totals), self._scales[:, None, None]
        totals = torch.cat(self._totals, dim=-1)  # [instance, slot, layer and head]
        by_row = self._sums(torch.cat(self._rows, dim=1), self._queries, self._weights.abs())
        present, kept = (part.flatten(2) for part in by_row.unflatten(-1, (layers, 2, -1)).unbind(dim=3))
        parts = torch.from_numpy(PARTS).to(totals.device)
        counted = parts @ present
        # A missing row drops out, and the rest of the instance stands for the whole.
        means = (parts @ totals) / counted * scales
        kept_mass = kept[:, :2].sum(dim=1, keepdim=True) / scales
        on_itself = totals[:, 1:2] / counted[:, :1] * scales
        quantities = torch.cat([means[:, :1], kept_mass, on_itself, means[:, 1:]], dim=1)
        values = quantities.unflatten(-1, (layers, -1)).cpu().numpy()
        ends = np.cumsum([len(instances) for _, instances in self._owners])
        for (scored, instances), part in zip(self._owners, np.split(values, ends[:-1]), strict=True):
            scored.quantities[instances] = part

    def _sums(self, values: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        """[instance, slot, head]: weighted sums of `values[row, head, ...]`, whose other axes `indices` run over."""
        table = values.movedim(1, -1).flatten(0, -2).contiguous()
        sums = torch.nn.functional.embedding_bag(indices, table, self._starts, mode="sum", per_sample_weights=weights)
        return sums.unflatten(0, (-1, SLOTS))


def _unscored(
    model: Model, sentence: Sentence, tokens: Tokens, patterns: Mapping[str, Pattern], settings: Settings, grammar: bool
) -> Scored:
    """A sentence's plan, with the empty arrays that a `Gather` fills."""
    layout = Layout(sentence, tokens, model.info.causal, settings.min_distance)
    plan = Plan(layout, patterns, model.windows(tokens), grammar)
    shape = (len(plan.instances), len(QUANTITIES), model.info.layers, model.info.heads)
    return Scored(plan, np.full(shape, np.nan, np.float32), np.full((len(plan.instances), len(BASELINES)), np.nan))


def score_sentences(
    model: Model,
    sentences: Sequence[Sentence],
    tokens: Sequence[Tokens],
    patterns: Mapping[str, Pattern],
    settings: Settings,
    grammar: bool = True,
    known_tags: Sequence[Tagged] = (),
) -> list[Scored]:
    """The sentences' own spans if `settings.spans` is gold, and otherwise those that the model finds."""
    outputs, predicts = empty_outputs(model, tokens), settings.spans != "gold"
    scored: dict[int, Scored] = {}
    tagged = dict(enumerate(known_tags))

    def read(numbers: list[int]) -> None:
        readings = read_tags(model, [tokens[number] for number in numbers], [outputs[number] for number in numbers])
        tagged.update(zip(numbers, readings, strict=True))

    def plan(number: int) -> None:
        sentence = replace(sentences[number], spans=tagged[number].spans) if predicts else sentences[number]
        scored[number] = _unscored(model, sentence, tokens[number], patterns, settings, grammar)

    def with_known_spans(batch: Batch) -> None:
        gather = Gather(model, batch, scored, settings.weighting)
        probe = Probe(lambda layer: gather.add(layer.weights, layer.values))
        batch.scatter_outputs(model.outputs(batch, probe), outputs)
        gather.write()

    def with_predicted_spans(batch: Batch) -> None:
        held = held_layers(model, batch, outputs)
        new = [row.sentence for row in batch.rows if row.sentence not in scored]
        read(new)
        for number in new:
            plan(number)
        gather = Gather(model, batch, scored, settings.weighting)
        for layer in held:
            gather.add(*layer)
        gather.write()

    for number in range(len(sentences)):
        # Its windows may fall into different batches, and the model may read it whole for its tags.
        if number not in tagged and (predicts or model.tags) and len(model.windows(tokens[number])) != 1:
            [tagged[number]] = tag(model, [tokens[number]])
        if number in tagged or not predicts:
            plan(number)
    for _ in model.each_batch(tokens, with_predicted_spans if predicts else with_known_spans):
        pass
    if model.tags:
        read([number for number in scored if number not in tagged])
    return [replace(scored[number], tagged=tagged.get(number)) for number in range(len(sentences))]


@dataclass(frozen=True)
class ForwardPass:
    model: Model
    tokens: Tokens
    tagged: Tagged | None
    held: Sequence[Held] | None

    @staticmethod
    def of(model: Model, tokens: Tokens) -> "ForwardPass":
        info = model.info
        if not 0 < len(tokens) <= model.width or len(tokens) ** 2 * info.layers * info.heads > _HELD_CELLS:
            return ForwardPass(model, tokens, tag(model, [tokens])[0] if model.tags else None, None)
        batch, outputs = model.batch_of(tokens, model.windows(tokens)[0]), empty_outputs(model, [tokens])
        held = held_layers(model, batch, outputs)
        return ForwardPass(model, tokens, read_tags(model, [tokens], outputs)[0] if model.tags else None, held)

    def score(
        self, spans: Sequence[Span] | None, patterns: Mapping[str, Pattern], settings: Settings, grammar: bool = False
    ) -> Scored:
        """Score the given `spans`, or with None the model's own."""
        model, tokens = self.model, self.tokens
        predicted = self.tagged.spans if self.tagged else ()
        sentence = Sentence(tokens.text, predicted if spans is None else tuple(spans))
        if self.held is None:
            given, known_tags = replace(settings, spans="gold"), [self.tagged] if self.tagged else []
            return score_sentences(model, [sentence], [tokens], patterns, given, grammar, known_tags)[0]
        scored = _unscored(model, sentence, tokens, patterns, settings, grammar)
        gather = Gather(model, model.batch_of(tokens, model.windows(tokens)[0]), {0: scored}, settings.weighting)
        for layer in self.held:
            gather.add(*layer)
        gather.write()
        return replace(scored, tagged=self.tagged)

    def attention(self, weighting: str, unit: str, shown: range | None = None) -> Attention:
        """The attention among the content tokens in `shown` (by default all), merged into `unit`s."""
        model, tokens = self.model, self.tokens
        shown = range(len(tokens)) if shown is None else shown
        window = most_central(model.windows(tokens), shown.start, shown.stop - 1)
        if window is None:
            raise InputError(
                "Attention is read {width} tokens at a time, and no such window holds tokens {first} to {last}. Choose "
                "fewer tokens.",
                first=shown.start,
                last=shown.stop,
                width=model.width,
            )
        batch = model.batch_of(tokens, window)
        crop = slice(shown.start - window.start + batch.offset, shown.stop - window.start + batch.offset)
        layers: list[Tensor] = []

        def keep(weights: Tensor, values: Tensor) -> None:
            cells, _ = _weigh(model, batch, len(layers), weights, values, weighting)
            layers.append(cells[0, :, crop, crop].clone())

        if self.held is None:
            model.states(batch, Probe(lambda layer: keep(layer.weights, layer.values)))
        for layer in self.held or ():
            keep(*layer)
        view = Attention(tuple(tokens.labels()[shown.start : shown.stop]), torch.stack(layers).cpu().numpy())
        if unit == "subword":
            return view
        groups = view.groups(_owners(tokens, unit)[shown.start : shown.stop])
        texts = (tokens.text[tokens.starts[shown[group[0]]] : tokens.ends[shown[group[-1]]]] for group in groups)
        return view.merged(groups, [nfc(text).strip() or "▁" for text in texts])


def _owners(tokens: Tokens, unit: str) -> list[int]:
    """The number of each token's word or morpheme. Morphemes that share a token stay together."""
    opening = set(tokens.word_starts)
    if unit == "morpheme":
        pieces = morphemes(tokens.text)
        starts, reached = [piece.start for piece in pieces], -1
        for token in tokens.anchored:
            if bisect_right(starts, tokens.starts[token]) > reached:
                opening.add(token)
            reached = bisect_right(starts, tokens.ends[token] - 1)
    numbers = np.cumsum([token in opening for token in range(len(tokens))])
    # A bare word-start mark goes with the token after it.
    return [int(numbers[token]) + (tokens.starts[token] == tokens.ends[token]) for token in range(len(tokens))]
