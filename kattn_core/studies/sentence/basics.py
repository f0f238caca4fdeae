"""BERT's own mechanics: sentence pairs, masked words, the next sentence, and queries and keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from kattn_core.attention.probe import Layer, Probe
from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Floats, Json
from kattn_core.base.errors import InputError
from kattn_core.loading.language import LanguageModel
from kattn_core.model.model import Model
from kattn_core.studies.sentence.run import readable


@dataclass(frozen=True)
class PairAttention:
    """Raw attention, structural tokens included. Sentence B starts at `second_start`."""

    attention: Attention
    second_start: int
    has_segments: bool


@dataclass(frozen=True)
class QueryKey:
    """`queries` and `keys` as [layer, head, token, dimension], each layer's `scaling`, and the raw `weights`."""

    labels: tuple[str, ...]
    queries: Floats
    keys: Floats
    scaling: tuple[float, ...]
    weights: Floats


def pair_attention(language: LanguageModel, first: str, second: str) -> PairAttention:
    """The attention over two sentences that are read as one sequence."""
    ids, labels, second_start, segments = _pair(language.model, first, second)
    layers: list[torch.Tensor] = []
    _run(language.model, ids, segments, Probe(lambda layer: layers.append(layer.weights[0])), body_only=True)
    return PairAttention(Attention(tuple(labels), torch.stack(layers).cpu().numpy()), second_start, any(segments))


def next_sentence(language: LanguageModel, first: str, second: str) -> float:
    """The probability that `second` follows `first`."""
    if not language.predicts_next_sentence:
        raise InputError(
            "{name} has no trained next-sentence head. Choose an original BERT, such as "
            "google-bert/bert-base-multilingual-cased.",
            name=language.model.info.name,
        )
    ids, _, _, segments = _pair(language.model, first, second)
    return float(_run(language.model, ids, segments).seq_relationship_logits.softmax(dim=-1)[0, 0])


def fill_mask(language: LanguageModel, text: str, start: int, end: int, count: int = 5) -> list[Json]:
    """Mask the tokens of characters `start` to `end` at once, and give the `count` likeliest fillers of each."""
    model = language.model
    if not language.fills_masks:
        raise InputError("{name} has no trained masked-word head. Choose a pretrained encoder.", name=model.info.name)
    tokens = readable(model, text)
    masked, tokenizer = tokens.within(start, end), model.tokenizer
    ids = [tokenizer.mask_id or 0 if token in masked else token_id for token, token_id in enumerate(tokens.ids)]
    logits = _run(model, model.tokenizer.framed(ids))[0][0, len(model.tokenizer.prefix) :]
    rows = []
    for token in masked:
        probabilities = logits[token].softmax(dim=-1)
        best = probabilities.topk(count)
        fillers = zip(best.indices.tolist(), best.values.tolist(), strict=True)
        rows.append(
            {
                "token": tokens.labels()[token],
                "probability": float(probabilities[tokens.ids[token]]),
                "fillers": [{"text": tokenizer.decoded(i).strip() or "▁", "probability": p} for i, p in fillers],
            }
        )
    return rows


def query_key(language: LanguageModel, text: str) -> QueryKey:
    """The queries and keys behind every head's attention."""
    tokenizer = language.model.tokenizer
    tokens = readable(language.model, text)
    labels = (*tokenizer.pieces(tokenizer.prefix), *tokens.labels(), *tokenizer.pieces(tokenizer.suffix))
    seen: list[Layer] = []
    _run(language.model, tokenizer.framed(tokens.ids), probe=Probe(seen.append), body_only=True)
    parts = zip(*((layer.queries, layer.keys, layer.weights) for layer in seen), strict=True)
    queries, keys, weights = (torch.cat(part).cpu().numpy() for part in parts)
    return QueryKey(labels, queries, keys, tuple(layer.scaling for layer in seen), weights)


def _pair(model: Model, first: str, second: str) -> tuple[list[int], list[str], int, list[int]]:
    tokenizer = model.tokenizer
    one, two = readable(model, first), readable(model, second)
    between, segment = ([], 0) if model.info.causal else tokenizer.frame_pair()
    ids = tokenizer.framed([*one.ids, *between, *two.ids])
    pieces = [tokenizer.pieces(part) for part in (tokenizer.prefix, between, tokenizer.suffix)]
    second_start = len(tokenizer.prefix) + len(one) + min(1, len(between))
    # KLUE's tokenizer gives the second sentence segment 1, which its RoBERTa doesn't have.
    segment = segment if getattr(model.network.config, "type_vocab_size", 1) > 1 else 0
    segments = [0] * second_start + [segment] * (len(ids) - second_start)
    return ids, [*pieces[0], *one.labels(), *pieces[1], *two.labels(), *pieces[2]], second_start, segments


def _run(
    model: Model, ids: Sequence[int], segments: Sequence[int] = (), probe: Probe | None = None, body_only: bool = False
) -> Any:
    if len(ids) > (limit := len(model.tokenizer.framed(())) + model.width):
        raise InputError(
            "The text has {count} tokens, and {name} reads {limit} at once. Shorten it.",
            count=len(ids),
            name=model.info.name,
            limit=limit,
        )
    inputs = {"input_ids": ids, "attention_mask": [1] * len(ids)} | (
        {"token_type_ids": segments} if any(segments) else {}
    )
    tensors = {name: torch.tensor([values], device=model.device) for name, values in inputs.items()}
    return (model.network.base_model if body_only else model.network)(**tensors, probe=probe)
