"""One sentence's forward pass, kept so that it can be scored and shown again at no cost."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.view import Attention
from kattn_core.attention.weighting import value_norms, weigh
from kattn_core.base.errors import InputError
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Pattern
from kattn_core.scoring.gather import Gather
from kattn_core.scoring.score import score_sentences, unscored
from kattn_core.scoring.scored import Scored
from kattn_core.scoring.settings import Settings
from kattn_core.tasks.names.predict import empty_outputs, read_tags, tag
from kattn_core.tasks.names.tagged import Tagged
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.unicode import nfc
from kattn_core.text.windows import most_central

_HELD_CELLS = 12_000_000  # 48 MB: 288 tokens at 12 x 12 heads. A longer sentence is run again when needed.


@dataclass(frozen=True)
class ForwardPass:
    model: Model
    tokens: Tokens
    tagged: Tagged | None
    held: Sequence[tuple[Tensor, Tensor]] | None  # each layer's raw weights and values

    @staticmethod
    def of(model: Model, tokens: Tokens) -> "ForwardPass":
        info = model.info
        if not 0 < len(tokens) <= model.width or len(tokens) ** 2 * info.layers * info.heads > _HELD_CELLS:
            return ForwardPass(model, tokens, tag(model, [tokens])[0] if model.tags else None, None)
        held: list[tuple[Tensor, Tensor]] = []
        batch, outputs = model.batch_of(tokens, model.windows(tokens)[0]), empty_outputs(model, [tokens])
        batch.scatter_outputs(
            model.outputs(batch, Probe(lambda layer: held.append((layer.weights, layer.values)))), outputs
        )
        return ForwardPass(model, tokens, read_tags(model, [tokens], outputs)[0] if model.tags else None, held)

    def score(
        self, spans: Sequence[Span] | None, patterns: Mapping[str, Pattern], settings: Settings, grammar: bool = False
    ) -> Scored:
        """Score the given `spans`, or with None the model's own."""
        model, tokens = self.model, self.tokens
        predicted = self.tagged.spans if self.tagged else ()
        sentence = Sentence(tokens.text, predicted if spans is None else tuple(spans))
        if self.held is None:
            return score_sentences(model, [sentence], [tokens], patterns, replace(settings, spans="gold"), grammar)[0]
        scored = unscored(model, sentence, tokens, patterns, settings, grammar)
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
            norms = value_norms(values, model.grams[len(layers)]) if weighting == "norm" else None
            layers.append(weigh(weights, batch.content, weighting, norms).matrix()[0, :, crop, crop].clone())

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
