"""An answer in question. Shares, the check, the lens and patching take one, and know nothing of its task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.attention.view import Details
from kattn_core.base.arrays import Bools
from kattn_core.base.messages import InputError, Message
from kattn_core.model.batches import Batch, Outputs
from kattn_core.model.model import Model
from kattn_core.text.sentence import Entity, Span
from kattn_core.text.tokens import Tokens


@dataclass(frozen=True)
class Reading:
    """What the model answers in one run, with the margin and the probability of the answer in question.

    `spans` are the names that it finds, or its answer's stretch of a passage. Where a name's `edges_differ`, the
    answer lists the names there, and is no type. `score` is a similarity, or a lone label's logit. A decoder
    that `goes_on` writes the whole answer in question, of which its own `answer` may be only the start.
    """

    answer: str
    margin: float
    probability: float | None
    spans: tuple[Span, ...] = ()
    edges_differ: bool = False
    score: float | None = None
    goes_on: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """One text or a pair, which fit in one pass. Of longer ones they are windows, and start at `offsets`.

    The model chooses among options at a few places, such as a tag at each token of a name. The answer in question is
    the options `wanted`, and the rival that is named `against` is the options `rival`. One that doesn't fit those
    places is a target of its own, `rival_apart`. A `summed` margin is the options' summed log-probability.
    """

    task: ClassVar[str]
    model: Model
    texts: tuple[Tokens, ...]
    offsets: tuple[int, ...]
    wanted: tuple[int, ...] = ()
    rival: tuple[int, ...] = ()
    rival_apart: "Target | None" = None
    summed: bool = False
    notes: tuple[Message, ...] = ()

    @property
    @abstractmethod
    def deciding(self) -> list[int]:
        """The positions that the answer is read off."""

    @abstractmethod
    def written(self, options: Sequence[int]) -> str:
        """An answer as text."""

    @abstractmethod
    def edited(self, texts: Sequence[str]) -> "Target":
        """The same answer in question, in a user's own edit of the whole texts."""

    @property
    def answer(self) -> str:
        return self.written(self.wanted)

    @property
    def against(self) -> str | None:
        if self.rival_apart:
            return self.rival_apart.answer
        return self.written(self.rival) if self.rival else None

    def versus(self, rival: "Target") -> Self:
        """Against another answer to the same texts, in other tokens. Their margins subtract, and so do their shares."""
        return replace(self, summed=True, rival_apart=replace(rival, summed=True))

    @property
    def given(self) -> tuple[Tokens, ...]:
        """All the user's texts, of which the input may be only one."""
        return self.texts

    @property
    def parts(self) -> list["Target"]:
        """A target for each input that the model reads apart."""
        return [self]

    @property
    def stretch(self) -> Span | None:
        """The characters that the question is about, in the last text."""
        return None

    @property
    def patched(self) -> list[int]:
        """The positions whose states settle the margin."""
        return self.deciding

    @property
    def steady(self) -> Sequence[int]:
        """The positions that an edit must leave alone, to be patched."""
        return self.patched

    @cached_property
    def batch(self) -> Batch:
        return self.model.batch_of_texts(self.texts)

    @cached_property
    def positions(self) -> list[list[int]]:
        """[text][token]: the model's own position of each content token."""
        if self.texts[0].whole:
            return [list(tokens.positions) for tokens in self.texts]
        content = self.batch.content[0].nonzero().flatten()
        return [part.tolist() for part in content.split([len(tokens) for tokens in self.texts])]

    @property
    def has_lens(self) -> bool:
        """Whether to read its answer at every layer."""
        return True

    @property
    def rows_at_once(self) -> int:
        return self.model.rows_that_fit(self.batch.ids.size(1))

    @property
    def entity(self) -> Entity | None:
        """The name in question, if there is one."""
        return None

    def as_explained(self, body: Any = None) -> "Target":
        """With the margin that an explanation should share out. `body` spares it a pass that is already made."""
        return self

    def editable(self) -> "Target":
        """As edits should start from it."""
        return self

    def after(self, edit: str, others: Mapping[str, Sequence[str]], seed: int) -> "Target | Message":
        """The answer after a built-in edit, or why that doesn't apply. `others` are names to put in, by type."""
        raise InputError("The built-in edits change a name. For this model, give an edit of your own with --edited.")

    def rightness(self, reading: Reading) -> tuple[bool, bool | None]:
        """Whether the model gives the answer in question, and, if that has edges, with the right ones."""
        return reading.goes_on or reading.answer == self.answer, None

    def details(self, intact: Reading) -> Details:
        return Details()

    def notes_on(self, intact: Reading) -> list[Message]:
        return []

    def link_groups(
        self, spans: Sequence[Span], patterns: Mapping[str, Any], min_distance: int
    ) -> tuple[dict[str, Bools], dict[str, Bools]]:
        """The [query, key] cells of each role and of each pattern, given the `spans` of the names in the text."""
        return {}, {}

    def run(self, probe: Probe | None = None, copies: int = 1, body: Any = None) -> Outputs:
        """The outputs for that many copies of the input, which the probe may treat differently.

        By default the places are the `deciding` positions, under transformers' own head.
        """
        return Outputs(self.model.head_outputs(self.batch.repeated(copies), probe, body, at=self.deciding)[0].float())

    def read(self) -> Reading:
        reading = self.with_own_answer(self.readings(self.run())[0])
        rival = self.rival_apart
        return replace(reading, margin=reading.margin - float(rival.margins(rival.run()))) if rival else reading

    def with_own_answer(self, intact: Reading) -> Reading:
        """The reading with the model's own answer, for a task whose places depend on the answer that was typed."""
        return intact

    @classmethod
    def read_all(cls, targets: Sequence[Any]) -> list[Reading]:
        return [target.read() for target in targets]

    def logits(self, outputs: Outputs) -> Tensor:
        """[row, place, option]"""
        return outputs.logits

    def chosen(self, logits: Tensor) -> tuple[int, ...]:
        """The model's own options, from [place, option]."""
        return tuple(logits.argmax(dim=-1).tolist())

    def margins(self, outputs: Outputs) -> Tensor:
        return self.margins_of(self.logits(outputs))

    def margins_of(self, logits: Tensor) -> Tensor:
        """[row]: over the places, the mean of the wanted logit minus the rival's, or the log-sum-exp of all others."""
        places = range(len(self.wanted))
        if self.summed:
            return (logits[:, places, self.wanted] - logits.logsumexp(dim=-1)).sum(dim=-1)
        if self.rival:
            return (logits[:, places, self.wanted] - logits[:, places, self.rival]).mean(dim=-1)
        others = logits.clone()
        others[:, places, self.wanted] = torch.finfo(logits.dtype).min
        return (logits[:, places, self.wanted] - others.logsumexp(dim=-1)).mean(dim=-1)

    def readings(self, outputs: Outputs) -> list[Reading]:
        logits = self.logits(outputs)
        probabilities = logits.softmax(dim=-1)[:, range(len(self.wanted)), self.wanted].prod(dim=-1)
        rows = zip(logits, self.margins(outputs).tolist(), probabilities.tolist(), strict=True)
        return [Reading(self.written(self.chosen(row)), margin, probability) for row, margin, probability in rows]
