"""Running sentences through a model, and reading their tags from its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from kattn_core.attention.patching import scaled_heads
from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import Floats, Head
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.tasks.names.characters import Characters, read_characters
from kattn_core.tasks.names.tagged import Tagged
from kattn_core.tasks.names.token_layer import read_tokens
from kattn_core.text.tokens import Tokens

_GROUP_TOKENS = 4096


def empty_outputs(model: Model, sentences: Sequence[Tokens]) -> list[Floats]:
    width = model.label_count + (model.character_head.correction.in_features if model.character_head else 0)
    width += 2 * model.label_count if model.crf else 0
    return [np.zeros((len(tokens), width), dtype=np.float32) for tokens in sentences]


def predict(model: Model, sentences: Sequence[Tokens], silenced: Sequence[Head] = ()) -> list[Floats]:
    """Each sentence's `Model.outputs` as [token, output]."""
    outputs = empty_outputs(model, sentences)
    silencing = scaled_heads(model.head_gates(silenced)) if silenced else None

    def work(batch: Batch) -> None:
        batch.scatter(model.outputs(batch, Probe(replace=silencing)), outputs)

    for _ in model.each_batch(sentences, work):
        pass
    return outputs


def read_tags(model: Model, sentences: Sequence[Tokens], outputs: Sequence[Floats]) -> list[Tagged]:
    """From the character head if the model has one, and otherwise from the token layer."""
    info, head = model.info, model.character_head
    if head is None or not sentences:
        return [_by_tokens(model, *sentence) for sentence in zip(sentences, outputs, strict=True)]
    characters = [Characters.of(tokens, info.subwords) for tokens in sentences]
    joined = torch.from_numpy(np.concatenate(outputs)).to(model.device)
    joined = joined[:, : model.label_count + head.correction.in_features]
    scores = head(characters, joined, list(map(len, sentences))).cpu().numpy()
    parts = np.split(scores, np.cumsum([len(letters.text) for letters in characters])[:-1])
    return [read_characters(*sentence, head.labels) for sentence in zip(sentences, characters, parts, strict=True)]


def _by_tokens(model: Model, tokens: Tokens, outputs: Floats) -> Tagged:
    crf, count = model.crf, model.label_count
    if crf and len(tokens) and model.info.subwords == "all":  # it was trained over [CLS] and [SEP] too
        first, last = outputs[0, -2 * count : -count], outputs[-1, -count:]
        crf = replace(crf, before=[first][: len(model.tokenizer.prefix)], after=[last][: len(model.tokenizer.suffix)])
    return read_tokens(tokens, outputs[:, :count], model.info.labels, model.info.subwords, crf)


def tag(model: Model, sentences: Sequence[Tokens], silenced: Sequence[Head] = ()) -> list[Tagged]:
    model.require_tagging()
    return read_tags(model, sentences, predict(model, sentences, silenced))


def in_groups(sentences: Sequence[Tokens], stage: Message, progress: Progress) -> Iterator[list[int]]:
    """The sentences' numbers, in groups of like length. Short and long groups are mixed, for a fair time left."""
    groups: list[list[int]] = []
    size = _GROUP_TOKENS
    for number in sorted(range(len(sentences)), key=lambda number: len(sentences[number])):
        if size >= _GROUP_TOKENS:
            groups.append([])
            size = 0
        groups[-1].append(number)
        size += len(sentences[number])
    done = 0
    for group in groups[::2] + groups[1::2][::-1]:
        progress(Step(stage, done, len(sentences)))
        yield group
        done += len(group)
    progress(Step(stage, done, len(sentences)))


def tag_all(model: Model, sentences: Sequence[Tokens], progress: Progress) -> list[Tagged]:
    """`tag` for a corpus of any size."""
    tagged: dict[int, Tagged] = {}
    for group in in_groups(sentences, Message("tagging"), progress):
        tagged |= zip(group, tag(model, [sentences[number] for number in group]), strict=True)
    return [tagged[number] for number in range(len(sentences))]
