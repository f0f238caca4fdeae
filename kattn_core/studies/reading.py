"""One sentence's forward pass, kept so that it can be scored and shown again at no cost."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kattn_core.attention.probe import Layer, Probe
from kattn_core.attention.view import Attention
from kattn_core.attention.weighting import value_norms, weigh
from kattn_core.checkpoints.model import Batch, Model, Row
from kattn_core.checkpoints.predict import empty_probabilities, read_tags, tag
from kattn_core.errors import InputError
from kattn_core.patterns.edges import Pattern
from kattn_core.studies.gather import Gather
from kattn_core.studies.scored import Scored
from kattn_core.studies.scoring import plan_for, score_sentences
from kattn_core.studies.settings import UNITS, WEIGHTINGS, Settings, require_choice
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.tokens import Tagged, Tokens
from kattn_core.text.unicode import nfc
from kattn_core.text.windows import Window, most_central

_HELD_CELLS = 12_000_000  # 48 MB: 288 tokens at 12 x 12 heads. A longer sentence is run again when needed.


@dataclass(frozen=True)
class Reading:
    tokens: Tokens
    tagged: Tagged | None
    held: Sequence[tuple[Tensor, Tensor | None]] | None  # each layer's raw weights and value norms


def read(model: Model, text: str) -> Reading:
    tokens = model.tokenizer(text)
    if not 0 < len(tokens) <= model.width or len(tokens) ** 2 * model.info.layers * model.info.heads > _HELD_CELLS:
        return Reading(tokens, tag(model, [tokens])[0] if model.tags else None, None)
    held: list[tuple[Tensor, Tensor | None]] = []
    batch = _batch(model, tokens, model.windows(tokens)[0])
    logits = model.run(batch, Probe(lambda layer: held.append((layer.weights, value_norms(layer, model.grams)))))
    probabilities = empty_probabilities(model, [tokens])
    batch.scatter(logits.softmax(dim=-1), probabilities)
    tagged = read_tags(tokens, probabilities[0], model.info.labels, model.info.subwords) if model.tags else None
    return Reading(tokens, tagged, held)


def score(
    model: Model, reading: Reading, spans: Sequence[Span] | None, patterns: Mapping[str, Pattern], settings: Settings
) -> Scored:
    """Score the given `spans`, or with None the model's own."""
    own = reading.tagged.spans if reading.tagged else ()
    sentence = Sentence(reading.tokens.text, own if spans is None else tuple(spans))
    if reading.held is None:
        return score_sentences(model, [sentence], patterns, replace(settings, spans="gold"))[0]
    plan, readings = plan_for(model, sentence, reading.tokens, patterns, settings)
    gather = Gather(_batch(model, reading.tokens, model.windows(reading.tokens)[0]), {0: plan}, settings.weighting)
    for layer in reading.held:
        gather.add(*layer)
    gather.write({0: readings})
    return Scored(plan, readings, reading.tagged)


def attention(
    model: Model, reading: Reading, weighting: str = "rescaled", unit: str = "subword", shown: range | None = None
) -> Attention:
    """The attention among the content tokens in `shown` (by default all), merged into `unit`s."""
    require_choice("weighting", weighting, WEIGHTINGS)
    require_choice("unit", unit, UNITS)
    tokens = reading.tokens
    shown = range(len(tokens)) if shown is None else shown
    window = most_central(model.windows(tokens), shown.start, shown.stop - 1)
    if window is None:
        raise InputError(
            f"The model never sees tokens {shown.start} to {shown.stop} together, as it reads {model.width} at a "
            "time. Choose fewer tokens."
        )
    batch = _batch(model, tokens, window)
    crop = slice(shown.start - window.start + batch.offset, shown.stop - window.start + batch.offset)
    layers: list[Tensor] = []

    def keep(weights: Tensor, norms: Tensor | None) -> None:
        layers.append(weigh(weights, batch.content, weighting, norms).matrix()[0, :, crop, crop].clone())

    def observe(layer: Layer) -> None:
        keep(layer.weights, value_norms(layer, model.grams))

    if reading.held is None:
        model.run(batch, Probe(observe))
    for layer in reading.held or ():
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


def _batch(model: Model, tokens: Tokens, window: Window) -> Batch:
    return model.batch([Row(0, window, tokens.ids[window.start : window.end])])
