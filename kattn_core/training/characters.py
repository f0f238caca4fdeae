"""Fitting a character head onto a tagger, whose own weights stay as they are."""

import errno
import math
import os
import shutil
import tempfile
from dataclasses import replace

import numpy as np
import torch

from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message
from kattn_core.loading.head_file import head_revision
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.store.storage import home, home_has_room
from kattn_core.tasks.names.character_head import CharacterHead
from kattn_core.tasks.names.characters import Characters
from kattn_core.tasks.names.predict import in_groups
from kattn_core.text.metrics import macro_f1
from kattn_core.text.sentence import Corpus
from kattn_core.text.tokens import Tokens
from kattn_core.text.types import match_types
from kattn_core.training.counting import counts_by_type
from kattn_core.training.head_fitting import FROM_NOTHING, HeadExample, Pace, alphabet_of, fit_head

WORTHWHILE_CEILING = 0.97


def ceiling(model: Model, corpus: Corpus) -> float:
    """The entity F1 of perfect token tags."""
    gold = [sentence.spans or () for sentence in corpus]
    tokenized = (model.tokenizer(sentence.text) for sentence in corpus)
    best = [tokens.decode(tokens.tags(spans)) for tokens, spans in zip(tokenized, gold, strict=True)]
    return float(macro_f1(np.sum(list(counts_by_type(corpus, gold, best, corpus.types).values()), axis=1)))


def with_fitted_head(
    model: Model,
    corpus: Corpus,
    seed: int,
    progress: Progress,
    earlier: CharacterHead | None = None,
    pace: Pace = FROM_NOTHING,
) -> Model:
    """With `earlier`, that head is fitted further, in place, instead of a new one."""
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
            examples.append(HeadExample(characters, of_sentence, characters.gold(spans, model.types)))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            head = earlier or CharacterHead(model.info.labels, hidden, alphabet_of(examples))
            fit_head(head, examples, pace, seed, progress)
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
