"""Fitting a character head onto a tagger, whose own weights stay as they are."""

import errno
import math
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from kattn_core.base.arrays import Floats, Ints
from kattn_core.base.messages import Message, Progress, Step
from kattn_core.evaluation.measure import counts_by_type
from kattn_core.loading.head_file import head_revision
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.store.storage import home, home_has_room
from kattn_core.tasks.names.character_head import CharacterHead, Characters
from kattn_core.tasks.names.predict import in_groups
from kattn_core.text.metrics import macro_f1
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import match_types

# Chosen on a held-out tenth of KLUE-NER's training sentences.
_EPOCHS = 3
_STATE_DROPOUT = 0.2
_BATCH = 32
_WORTHWHILE_CEILING = 0.97


@dataclass(frozen=True)
class _Example:
    """`states` is [token, log-probabilities then last hidden state], and `gold` each character's tag."""

    characters: Characters
    states: Floats
    gold: Ints


def _alphabet(examples: Sequence[_Example]) -> str:
    """Characters seen only once stay unknown, so that the head learns what to do with a new one."""
    counts = Counter(letter for example in examples for letter in example.characters.text)
    return "".join(sorted(letter for letter, count in counts.items() if count > 1))


def _fit(
    head: CharacterHead, examples: list[_Example], rate: float, least_steps: int, seed: int, progress: Progress
) -> None:
    batches = math.ceil(len(examples) / _BATCH)
    epochs = max(_EPOCHS, math.ceil(least_steps / batches))
    optimizer = torch.optim.AdamW(head.parameters(), rate, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / (epochs * batches))
    order = np.random.default_rng(seed)
    head.train().requires_grad_(True)
    with torch.enable_grad():
        for epoch in range(epochs):
            for number, members in enumerate(np.array_split(order.permutation(len(examples)), batches)):
                progress(Step(Message("fitting the character head"), epoch * batches + number, epochs * batches))
                optimizer.zero_grad()
                _loss(head, [examples[member] for member in members]).backward()
                optimizer.step()
                schedule.step()
    head.eval().requires_grad_(False)


def _loss(head: CharacterHead, batch: Sequence[_Example]) -> torch.Tensor:
    count = len(head.token_labels)
    states = torch.from_numpy(np.concatenate([example.states for example in batch])).float()
    features = head.project(torch.nn.functional.dropout(states[:, count:], _STATE_DROPOUT))
    lengths = [len(example.states) for example in batch]
    scores = head([example.characters for example in batch], states[:, :count], features, lengths)
    gold = torch.from_numpy(np.concatenate([example.gold for example in batch]))
    return torch.nn.functional.nll_loss(scores, gold, ignore_index=-1, reduction="sum") / len(gold)


def needs_a_head(model: Model, corpus: Corpus) -> bool:
    """Whether even perfect token tags would have a poor entity F1."""
    tokenized = (model.tokenizer(sentence.text) for sentence in corpus)
    best = [tokens.decode(tokens.tags(spans)) for tokens, spans in zip(tokenized, corpus.gold, strict=True)]
    return bool(macro_f1(counts_by_type(corpus, corpus.gold, best, corpus.types).sum(axis=0)) < _WORTHWHILE_CEILING)


def with_fitted_head(
    model: Model,
    corpus: Corpus,
    seed: int,
    progress: Progress,
    earlier: CharacterHead | None = None,
    adds: bool = False,
) -> Model:
    """With `earlier`, that head is fitted further, in place, and for longer if the corpus `adds` a type to it."""
    model, types = model.by_tokens, match_types(model.types, corpus.types)
    model_type = {types.rename(kind): kind for kind in model.types if types.rename(kind)}
    kept = [(tokens, sentence) for sentence in corpus if (tokens := model.tokenize(sentence)).anchored]
    sentences = [tokens for tokens, _ in kept]
    hidden, ends = model.network.config.hidden_size, np.cumsum([len(tokens) for tokens in sentences])
    # A corpus's states take over a gigabyte, so they lie in a file.
    shape = ends[-1], model.label_count + hidden
    place = home() if home_has_room() else tempfile.gettempdir()
    if shutil.disk_usage(place).free < 2 * math.prod(shape):  # a mapped file that can't grow kills the process
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with tempfile.TemporaryFile(dir=place) as file:
        whole = np.memmap(file, np.float16, "w+", shape=shape)
        states = np.split(whole, ends[:-1])
        for group in in_groups(sentences, Message("reading the sentences"), progress):
            _keep_states(model, [sentences[number] for number in group], [states[number] for number in group])
        examples = []
        for (tokens, sentence), of_sentence in zip(kept, states, strict=True):
            characters = Characters.of(tokens, model.info.subwords)
            spans = [replace(span, type=model_type.get(types.rename(span.type), "")) for span in sentence.spans or ()]
            examples.append(_Example(characters, of_sentence, characters.gold(spans, model.types)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            head = earlier or CharacterHead(model.info.labels, hidden, _alphabet(examples))
            # A head that was fitted before is moved gently, so that a few sentences don't undo it.
            rate, least_steps = (2e-4, 40 if adds else 1) if earlier else (2e-3, 150)
            _fit(head, examples, rate, least_steps, seed, progress)
    return replace(
        model, info=replace(model.info, character_head=head_revision(head)), character_head=head.to(model.device)
    )


def _keep_states(model: Model, sentences: list[Tokens], into: list[np.ndarray]) -> None:
    def work(batch: Batch) -> None:
        states = model.states(batch)
        outputs = torch.cat([model.logits(states).log_softmax(dim=-1), states.float()], dim=-1)
        batch.scatter(outputs.clamp(-6e4, 6e4), into)

    for _ in model.each_batch(sentences, work):
        pass
