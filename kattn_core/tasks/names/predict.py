"""Running sentences through a model, and reading their tags from its outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from kattn_core.attention.patching import scaled_heads
from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import Head
from kattn_core.base.messages import Message, Progress, Step
from kattn_core.model.batches import Batch, SentenceOutputs
from kattn_core.model.model import Model
from kattn_core.tasks.names.character_head import Characters, read_characters
from kattn_core.tasks.names.token_layer import Tagged, read_tokens
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.tokens import Tokens

_GROUP_TOKENS = 4096


def empty_outputs(model: Model, sentences: Sequence[Tokens]) -> list[SentenceOutputs]:
    features = model.character_head.correction.in_features if model.character_head else 0
    return [SentenceOutputs.empty(len(tokens), model.label_count, features) for tokens in sentences]


def predict(model: Model, sentences: Sequence[Tokens], silenced: Sequence[Head] = ()) -> list[SentenceOutputs]:
    model, outputs = model.answering, empty_outputs(model, sentences)
    silencing = scaled_heads(model.head_gates(silenced)) if silenced else None

    def work(batch: Batch) -> None:
        batch.scatter_outputs(model.outputs(batch, Probe(replace=silencing)), outputs)

    for _ in model.each_batch(sentences, work):
        pass
    return outputs


def read_tags(model: Model, sentences: Sequence[Tokens], outputs: Sequence[SentenceOutputs]) -> list[Tagged]:
    """The model's own, as any rules that it was given mend them."""
    own = zip(sentences, _own_tags(model, sentences, outputs), strict=True)
    return [tagged.ruled(model.rules.matches(tokens.text)) if model.rules else tagged for tokens, tagged in own]


def _own_tags(model: Model, sentences: Sequence[Tokens], outputs: Sequence[SentenceOutputs]) -> list[Tagged]:
    """From the character head if the model has one, and otherwise from the token layer."""
    info, head = model.info, model.character_head
    if head is None or not sentences:
        return [_by_tokens(model, *sentence) for sentence in zip(sentences, outputs, strict=True)]
    characters = [Characters.of(tokens, info.subwords) for tokens in sentences]
    by_token = torch.from_numpy(np.concatenate([output.log_probabilities for output in outputs])).to(model.device)
    features = torch.from_numpy(np.concatenate([output.features for output in outputs])).to(model.device)
    scores = head(characters, by_token, features, list(map(len, sentences))).cpu().numpy()
    parts = np.split(scores, np.cumsum([len(letters.text) for letters in characters])[:-1])
    return [read_characters(*sentence, head.labels) for sentence in zip(sentences, characters, parts, strict=True)]


def _by_tokens(model: Model, tokens: Tokens, outputs: SentenceOutputs) -> Tagged:
    crf = model.crf
    if crf and model.info.subwords == "all":  # it was trained over [CLS] and [SEP] too
        before = [outputs.first_mark] if model.tokenizer.prefix else []
        after = [outputs.last_mark] if model.tokenizer.suffix else []
        crf = replace(crf, before=before, after=after)
    return read_tokens(tokens, outputs.log_probabilities, model.info.labels, model.info.subwords, crf)


def tag(model: Model, sentences: Sequence[Tokens]) -> list[Tagged]:
    model.require_tagging()
    return read_tags(model, sentences, predict(model, sentences))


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


def each_tagged(
    model: Model, sentences: Sequence[Tokens], stage: Message, progress: Progress
) -> Iterator[tuple[int, Tagged, SentenceOutputs]]:
    """Each sentence's number, tags and outputs, in no fixed order. Only one group is held at a time."""
    model.require_tagging()
    for group in in_groups(sentences, stage, progress):
        tokens = [sentences[number] for number in group]
        outputs = predict(model, tokens)
        yield from zip(group, read_tags(model, tokens, outputs), outputs, strict=True)


def tag_all(model: Model, sentences: Sequence[Tokens], progress: Progress) -> list[Tagged]:
    """`tag` for a corpus of any size."""
    found = {number: tagged for number, tagged, _ in each_tagged(model, sentences, Message("tagging"), progress)}
    return [found[number] for number in range(len(sentences))]


def spans_by(model: Model, corpus: Corpus, progress: Progress) -> list[tuple[Span, ...]]:
    return [tagged.spans for tagged in tag_all(model, list(map(model.tokenize, corpus)), progress)]
