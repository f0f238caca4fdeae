"""The `similar` task: how alike an embedding model finds a query and a passage, each of which it reads alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.model.batches import Outputs
from kattn_core.model.model import Model
from kattn_core.tasks.table import SIMILARITY, Question
from kattn_core.tasks.texts import readable, rebased
from kattn_core.text.tokens import Tokens

_ROLES = ("query", "document", "document")  # as sentence-transformers calls them


@dataclass(frozen=True)
class Embedded:
    """A text as it is read, from `offset` on. Its `vector` is pooled from position `pooled_from` on."""

    tokens: Tokens
    offset: int
    pooled_from: int
    vector: Tensor


@dataclass(frozen=True, eq=False, kw_only=True)
class Similarity(Target):
    """A query, its passage and any rival are `compared`. Number `varying` is the input, and the others' vectors stay.

    The options are the passages, and their logits are their similarities.
    """

    task = "similar"
    compared: tuple[Embedded, ...]
    varying: int

    @property
    def deciding(self) -> list[int]:
        pooled = list(range(self.compared[self.varying].pooled_from, self.batch.ids.size(1)))
        modes = self.model.require_embedder().modes
        return pooled[:1] if modes == ["cls"] else pooled[-1:] if modes == ["lasttoken"] else pooled

    @property
    def given(self) -> tuple[Tokens, ...]:
        return tuple(each.tokens for each in self.compared)

    @property
    def parts(self) -> list[Target]:
        return [_similarity(self.model, self.compared, varying) for varying in range(len(self.compared))]

    @property
    def against(self) -> str | None:
        return self.given[2].text if self.rival else None

    def written(self, options: Sequence[int]) -> str:
        return ("passage", "other passage")[options[0]] if self.rival else SIMILARITY

    def edited(self, texts: Sequence[str]) -> "Similarity":
        return _similarity(self.model, [*map(partial(_embedded, self.model), _ROLES, texts), *self.compared[2:]])

    def run(self, probe: Probe | None = None, copies: int = 1, body: Any = None) -> Outputs:
        embedder, states = self.model.require_embedder(), self.model.states(self.batch.repeated(copies), probe, body)
        vectors = [each.vector.expand(copies, -1) for each in self.compared]
        vectors[self.varying] = embedder.vectors(states, self.compared[self.varying].pooled_from)
        return Outputs(torch.stack([embedder.score(vectors[0], passage) for passage in vectors[1:]], dim=-1)[:, None])

    def margins_of(self, logits: Tensor) -> Tensor:
        return super().margins_of(logits) if self.rival else logits[:, 0, 0]

    def readings(self, outputs: Outputs) -> list[Reading]:
        rows = zip(super().readings(outputs), outputs.logits[:, 0, 0].tolist(), strict=True)
        return [replace(reading, probability=None, score=similarity) for reading, similarity in rows]


def ask(model: Model, question: Question, passes: Passes) -> Similarity:
    if not question.second or question.answer:
        remedy = "Leave out --answer." if question.second else "Give the passage with --second."
        raise InputError(
            "This model compares a query with a passage. {remedy}", remedy=flag(remedy, Message("Type the passage."))
        )
    if question.second == question.against:
        raise InputError("The answer and its rival are both “{answer}”. Choose another rival.", answer=question.second)
    texts = filter(None, [question.text, question.second, question.against])
    target = _similarity(model, list(map(partial(_embedded, model), _ROLES, texts)))
    prompts: dict[str, Any] = {role: model.require_embedder().prompt(role) for role in _ROLES}
    note = Message("The model's folder puts “{query}” before a query, and “{document}” before a passage.", **prompts)
    return replace(target, notes=(note,)) if any(prompts.values()) else target


def _similarity(model: Model, compared: Sequence[Embedded], varying: int = 1) -> Similarity:
    return Similarity(
        model=model,
        texts=(compared[varying].tokens,),
        offsets=(compared[varying].offset,),
        wanted=(0,),
        rival=(1,) if compared[2:] else (),
        compared=tuple(compared),
        varying=varying,
    )


def _embedded(model: Model, role: str, text: str) -> Embedded:
    """The prompt is tokenised with the text, and is then structural. A text that doesn't fit loses its end."""
    embedder, tokenizer = model.require_embedder(), model.tokenizer
    settings, prompt = embedder.settings, embedder.prompt(role)
    given = prompt + text
    read = "".join(map(str.lower, given)) if settings.get("do_lower_case") else given
    readable(model, read[len(prompt) :])
    whole = replace(tokenizer(read), text=given if len(given) == len(read) else read)
    length = settings.get(f"{role}_length") or settings.get("max_seq_length") or tokenizer.stated_length or model.length
    first = sum(start < len(prompt) and end <= len(prompt) for start, end in zip(whole.starts, whole.ends, strict=True))
    if not (kept := range(first, min(len(whole), min(length, model.length) - len(tokenizer.framed([]))))):
        raise InputError("The model's prompt leaves no room for the text. Raise max_seq_length in its folder.")
    start = min(len(prompt), whole.starts[first])  # a token may run from the prompt into the text
    tokens = rebased(whole, kept, start, len(read) if kept.stop == len(whole) else whole.ends[kept[-1]])
    ids, before = tokenizer.framed(whole.ids[:first] + tokens.ids), len(tokenizer.prefix) + first
    tokens = replace(tokens, whole=tuple(ids), positions=tuple(range(before, before + len(tokens))))
    skips_prompt = prompt and not settings.get("include_prompt", True)
    pooled_from = len(tokenizer.prefix) + tokenizer.count(prompt) if skips_prompt else 0
    vector = embedder.vectors(model.states(model.batch_of_texts([tokens])), pooled_from)
    return Embedded(tokens, start - len(prompt), pooled_from, vector)
