"""A name in its sentence, with the tags in question, ready to be run under any probe."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from kattn_core.attention.probe import Probe
from kattn_core.base.errors import InputError
from kattn_core.model.batches import Batch
from kattn_core.model.model import Model
from kattn_core.tasks.names.predict import read_tags
from kattn_core.tasks.names.tagged import Tagged
from kattn_core.tasks.names.token_layer import entity_labels, labelled_tokens, outside_label
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens
from kattn_core.text.windows import most_central

_CELLS_AT_ONCE = 2**18  # a backward pass keeps several copies of every layer's attention


@dataclass(frozen=True, eq=False)
class Name:
    """`tokens` fit in one pass: of a longer sentence, they are the window that starts at character `offset`.

    The margin is over the `deciding` tokens, for their `labels`.
    """

    model: Model
    tokens: Tokens
    offset: int
    span: Span
    members: tuple[int, ...]
    deciding: tuple[int, ...]
    labels: tuple[int, ...]

    @staticmethod
    def of(model: Model, tokens: Tokens, span: Span, own_tags: Tagged | None = None) -> "Name":
        """The tags of the span's type, or with `own_tags` those that the model gave it."""
        written, labels = tokens.text[span.start : span.end], model.info.labels
        if span.type not in (*model.types, OUTSIDE):
            raise InputError(
                "The model has no tag for {kind}. Choose from: {types}.", kind=span.type, types=", ".join(model.types)
            )
        labelled = labelled_tokens(tokens, model.info.subwords)
        members = tuple(token for aligned in tokens.align([span]) for token in aligned.tokens)
        deciding = tuple(token for token in members if token in labelled)
        if not deciding:
            raise InputError(
                "No token that the model tags starts inside “{name}”, so it has no margin. Choose a wider span.",
                name=written,
            )
        if (window := most_central(model.windows(tokens), members[0], members[-1])) is None:
            raise InputError(
                "The span is longer than the {width} tokens that the model reads at once. Choose a shorter one.",
                width=model.width,
            )
        wanted: Sequence[int | None] = entity_labels(labels, [span.type], len(deciding))
        if span.type == OUTSIDE:
            wanted = [outside_label(labels)] * len(deciding)
        elif own_tags and not model.character_head:
            wanted = [labels.index(str(own_tags.tags[token])) for token in deciding]
        known = tuple(label for label in wanted if label is not None)
        if len(known) < len(deciding):
            raise InputError("The model lacks a tag that a span of {kind} needs. Choose another type.", kind=span.type)
        name = Name(model, tokens, 0, span, members, deciding, known)
        return name if len(tokens) <= model.width else name._within(window.start, window.end)

    @cached_property
    def batch(self) -> Batch:
        return self.model.batch_of(self.tokens, self.model.windows(self.tokens)[0])

    @property
    def rows_at_once(self) -> int:
        length = self.batch.ids.size(1)
        return max(1, min(self.model.rows_that_fit(length), _CELLS_AT_ONCE // length**2))

    def positions(self, tokens: Sequence[int]) -> list[int]:
        return [self.batch.offset + token for token in tokens]

    def margins(self, probe: Probe, copies: int) -> Tensor:
        """[copy]: the margin in each of that many copies of the sentence, which the probe treats differently."""
        states = self.model.states(self.batch.repeated(copies), probe)
        return self.margin_of(self.model.logits(states[:, self.positions(self.deciding)]))

    def read(self, probe: Probe, copies: int) -> list[tuple[float, Tagged]]:
        """The same, with each copy's tags."""
        outputs = self.model.outputs(self.batch.repeated(copies), probe)[:, self.positions(range(len(self.tokens)))]
        margins = self.margin_of(outputs[:, list(self.deciding), : self.model.label_count]).tolist()
        return list(
            zip(margins, read_tags(self.model, [self.tokens] * copies, list(outputs.cpu().numpy())), strict=True)
        )

    def margin_of(self, logits: Tensor) -> Tensor:
        """From [..., deciding token, label]: the mean of the tag's logit minus the log-sum-exp of the others."""
        is_wanted = torch.nn.functional.one_hot(torch.tensor(self.labels, device=logits.device), logits.size(-1)).bool()
        return ((logits * is_wanted).sum(dim=-1) - logits.masked_fill(is_wanted, -torch.inf).logsumexp(dim=-1)).mean(
            dim=-1
        )

    def tags_in(self, tagged: Tagged) -> list[str | None]:
        return [tagged.tags[token] for token in self.members]

    def _within(self, first: int, end: int) -> "Name":
        whole, start = self.tokens, self.tokens.starts[first]
        words = whole.given_words and tuple(word - start for word in whole.given_words)
        tokens = Tokens(
            whole.text[start : max(whole.ends[first:end])],
            whole.ids[first:end],
            tuple(place - start for place in whole.starts[first:end]),
            tuple(place - start for place in whole.ends[first:end]),
            frozenset(token - first for token in whole.unknown if first <= token < end),
            words,
        )
        members, deciding = (tuple(token - first for token in own) for own in (self.members, self.deciding))
        span = Span(self.span.start - start, self.span.end - start, self.span.type)
        return replace(self, tokens=tokens, offset=start, span=span, members=members, deciding=deciding)
