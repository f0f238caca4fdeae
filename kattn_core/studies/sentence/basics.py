"""BERT's own mechanics: sentence pairs, masked words, the next sentence, and queries and keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch

from kattn_core.attention.probe import Layer, Probe
from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Floats, Json
from kattn_core.base.messages import InputError
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.model.tokenizer import BROKEN
from kattn_core.tasks.texts import readable
from kattn_core.text.tokens import Tokens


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


def pair_attention(model: Model, first: str, second: str) -> PairAttention:
    """The attention over two sentences that are read as one sequence."""
    batch, labels = _read_together(model, first, second)
    layers: list[torch.Tensor] = []
    model.states(batch, Probe(lambda layer: layers.append(layer.weights[0])))
    second_start = batch.offset + len(model.tokenizer(first)) + min(1, len(model.tokenizer.pair_frame[0]))
    return PairAttention(Attention(labels, torch.stack(layers).cpu().numpy()), second_start, batch.segments is not None)


def next_sentence(model: Model, first: str, second: str) -> float:
    """The probability that `second` follows `first`."""
    if not model.predicts_next_sentence:
        raise InputError(
            "{name} has no trained next-sentence head. Choose an original BERT, such as "
            "google-bert/bert-base-multilingual-cased.",
            name=model.info.name,
        )
    batch, _ = _read_together(model, first, second)
    return float(model.head_outputs(batch, at=[0]).seq_relationship_logits.softmax(dim=-1)[0, 0])


def fill_mask(model: Model, text: str, start: int, end: int, count: int = 5) -> list[Json]:
    """Mask the tokens of characters `start` to `end` at once, and give the `count` likeliest fillers of each."""
    if model.task != "mask":
        raise InputError("{name} has no trained masked-word head. Choose a pretrained encoder.", name=model.info.name)
    tokens = readable(model, text)
    hidden = tokens.within(start, end)
    ids = tuple(model.tokenizer.mask_id or 0 if token in hidden else tokens.ids[token] for token in range(len(tokens)))
    batch = _one_row(model, [replace(tokens, ids=ids)])
    [logits] = model.head_outputs(batch, at=[batch.offset + token for token in hidden])[0]
    rows: list[Json] = []
    for token, probabilities in zip(hidden, logits.softmax(dim=-1), strict=True):
        best = probabilities.topk(count)
        fillers = [
            {"text": model.tokenizer.decoded([filler]).replace(BROKEN, "…").strip() or "▁", "probability": probability}
            for filler, probability in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]
        probability = float(probabilities[tokens.ids[token]])
        if label := tokens.labels()[token]:
            rows.append({"token": label, "probability": probability, "fillers": fillers})
        else:  # a syllable needs all of its bytes
            rows[-1]["probability"] *= probability
    return rows


def query_key(model: Model, text: str) -> QueryKey:
    """The queries and keys behind every head's attention."""
    batch, labels = _read_together(model, text)
    seen: list[Layer] = []
    model.states(batch, Probe(seen.append))
    parts = zip(*((layer.queries, layer.keys, layer.weights) for layer in seen), strict=True)
    queries, keys, weights = (torch.cat(part).cpu().numpy() for part in parts)
    return QueryKey(labels, queries, keys, tuple(layer.scaling for layer in seen), weights)


def _read_together(model: Model, *texts: str) -> tuple[Batch, tuple[str, ...]]:
    """With a label for each position."""
    tokenized = [readable(model, text) for text in texts]
    batch, content = _one_row(model, tokenized), (label for tokens in tokenized for label in tokens.labels())
    positions = zip(batch.content[0].tolist(), model.tokenizer.pieces(batch.ids[0].tolist()), strict=True)
    return batch, tuple(next(content) if is_content else piece for is_content, piece in positions)


def _one_row(model: Model, texts: Sequence[Tokens]) -> Batch:
    if (count := sum(map(len, texts))) > (limit := model.room_for(len(texts))):
        raise InputError(
            "The text has {count} tokens, and {name} reads {limit} at once. Shorten it.",
            count=count,
            name=model.info.name,
            limit=limit,
        )
    return model.batch_of_texts(texts)
