"""A loaded model, and its forward pass."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor

from kattn_core.base.arrays import Head
from kattn_core.base.messages import InputError, Message, flag, is_out_of_memory
from kattn_core.base.processes import mps_turns
from kattn_core.corpora.options import label_order
from kattn_core.corpora.rule_tables import saved_rules
from kattn_core.model.batches import Batch, BatchRow, Outputs
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.embedder import Embedder
from kattn_core.model.info import Family, ModelInfo, short_name
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.text.bio import Chain, parse_label
from kattn_core.text.mending import Rules
from kattn_core.text.sentence import Sentence
from kattn_core.text.tokens import Tokens, Window, coverage_notes, windows

T = TypeVar("T")
_TOKEN_BUDGET = {"cpu": 1024, "mps": 4096, "cuda": 8192}
_NO_FIRST_MARK = Message("This decoder has no BOS or EOS token before the text, so its heads rest on its first token.")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `load_model`. It never changes, so threads can share it.

    `task` is what its trained head does, if it has one. `guessed_subwords` is set when nobody said that it was trained
    on first subwords, but its tags show it.

    For studying attention it reads up to `length` positions at once, and a decoder that only models language gets a
    first token. An answer comes from `answering`, which has `own_tokenizer` and `own_length` in their place.
    """

    info: ModelInfo
    checkpoint: Checkpoint
    network: Any
    tokenizer: Tokenizer
    family: Family
    length: int
    own_tokenizer: Tokenizer
    own_length: int
    task: str | None = None
    reads_segments: bool = False
    predicts_next_sentence: bool = False
    why_not_tagging: Message | None = None
    notes: tuple[Message, ...] = ()
    character_head: torch.nn.Module | None = None
    guessed_subwords: bool = False
    crf: Chain | None = None
    embedder: Embedder | None = None
    why_not_embedding: Message | None = None
    rules: Rules = Rules()

    def __repr__(self) -> str:
        return f"Model({self.info.name!r}, {self.info.family}, {self.info.layers} x {self.info.heads} heads)"

    @property
    def device(self) -> torch.device:
        return torch.device(self.network.device)

    @property
    def width(self) -> int:
        """How many content tokens fit in one pass."""
        return self.length - len(self.tokenizer.prefix) - len(self.tokenizer.suffix)

    @cached_property
    def answering(self) -> "Model":
        """The model as plain transformers runs it: with nothing added to its input, and up to its own length."""
        if (self.tokenizer, self.length) == (self.own_tokenizer, self.own_length):
            return self
        return replace(self, tokenizer=self.own_tokenizer, length=self.own_length)

    @property
    def tags(self) -> bool:
        return bool(self.info.labels)

    @property
    def chats(self) -> bool:
        return self.task == "next" and bool(self.tokenizer.chat_template)

    @property
    def label_count(self) -> int:
        return int(self.network.config.num_labels) if self.task == "name" else 0

    @property
    def mixes_neighbours(self) -> bool:
        """In a convolution beside its attention, as DeBERTa v2 can."""
        return bool(getattr(self.network.config, "conv_kernel_size", 0))

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple(sorted({parse_label(label)[1] for label in self.info.labels} - {""} | self.rules.types))

    @cached_property
    def grams(self) -> list[Tensor]:
        """Per layer, W Wᵀ for each head's slice W. It gives a projected value's norm without projecting it."""
        weights = output_projections(self.network, self.family)
        slices = (weight.float().unflatten(0, (self.info.heads, -1)) for weight in weights)
        return [weight @ weight.transpose(1, 2) for weight in slices]

    @cached_property
    def by_tokens(self) -> "Model":
        """The same network without its character head: the paper's plain reading."""
        if self.character_head is None:
            return self
        return replace(self, info=replace(self.info, character_head=""), character_head=None)

    def with_rules(self, given: Rules) -> "Model":
        """As it tags for a user: by these rules, and then any that came with it. No study of the model calls this."""
        own = saved_rules(self.checkpoint.folder)
        rules = Rules([*given.listed, *own.listed], [*given.notes, *own.notes])
        return replace(self, rules=rules.spelt_like(self.types)) if rules else self

    @cached_property
    def without_rules(self) -> "Model":
        return replace(self, rules=Rules()) if self.rules else self

    def require_tagging(self) -> None:
        if not self.tags:
            raise InputError(self.why_not_tagging or Message("{name} doesn't tag entities.", name=self.info.name))

    def require_embedder(self) -> Embedder:
        if self.embedder is None:
            raise InputError(self.why_not_embedding or Message("{name} makes no vectors.", name=self.info.name))
        return self.embedder

    def check_label_order(self, order: str | None) -> tuple[str, ...]:
        """The tags that `order` stands for, if it names each of the model's outputs."""
        given = label_order(order) if order else ()
        if order and len(given) != self.label_count:
            raise InputError(
                "The label order {order!r} has {given} tags, but the model has {count}. Give all.",
                order=order,
                given=len(given),
                count=self.label_count,
            )
        return given

    def tokenize(self, sentence: Sentence) -> Tokens:
        """A corpus that came as words keeps them, in place of our guess at where this model's words were cut."""
        tokens = self.tokenizer(sentence.text)
        return replace(tokens, given_words=sentence.word_starts) if self.guessed_subwords else tokens

    def notes_on(self, sentences: Iterable[Tokens], has_words: bool = False) -> tuple[Message, ...]:
        """What every result says of the model and of how it read these sentences. Refuses if it can't read them."""
        name = short_name(self.info.name)
        notes = [*coverage_notes(name, sentences), *self.notes]
        if self.info.causal and not self.tokenizer.prefix and not self.chats:
            notes.append(_NO_FIRST_MARK)
        elif self.tokenizer.prefix != self.own_tokenizer.prefix:
            notes.append(
                Message(
                    "To show this decoder's attention, kattn puts {token} before the text, for its heads to rest on.",
                    token=self.tokenizer.pieces(self.tokenizer.prefix)[0],
                )
            )
        if self.guessed_subwords:
            notes.append(
                Message(
                    "{name} breaks entities up inside words, as a tagger trained on first subwords does, so each word "
                    "takes the tag of its first subword. {rule} To read every token's own tag, {remedy}.",
                    name=name,
                    rule=Message("The corpus came as words, and keeps them (rule: first).")
                    if has_words
                    else Message("Words are cut at spaces and punctuation (rule: first-split)."),
                    remedy=flag("give --subwords all", Message("say so on the Models page")),
                )
            )
        return tuple(notes)

    def head_gates(self, silenced: Sequence[Head] = ()) -> Tensor:
        """[layer, head]: 0 for a silenced head and 1 for the others."""
        self.info.check_heads(silenced)
        gates = torch.ones(self.info.layers, self.info.heads, device=self.device)
        for layer, head in silenced:
            gates[layer, head] = 0
        return gates

    def windows(self, tokens: Tokens) -> list[Window]:
        return windows(len(tokens), self.width)

    def batch(self, rows: Sequence[BatchRow]) -> Batch:
        framed = [self.tokenizer.framed(row.ids) for row in rows]
        length, offset = max(map(len, framed)), len(self.tokenizer.prefix)
        as_tensor = partial(torch.tensor, device=self.device)
        ids = as_tensor([row + [self.tokenizer.pad_id] * (length - len(row)) for row in framed])
        positions = torch.arange(length, device=self.device)
        mask = positions < as_tensor([len(row) for row in framed])[:, None]
        content = (positions >= offset) & (positions < as_tensor([offset + len(row.ids) for row in rows])[:, None])
        return Batch(rows, ids, mask.long(), content.float(), offset, causal=self.info.causal)

    def batch_of(self, tokens: Tokens, window: Window) -> Batch:
        return self.batch([BatchRow(0, window, tokens.ids[window.start : window.end])])

    def batch_of_texts(self, texts: Sequence[Tokens]) -> Batch:
        """One text, or a pair, as one row."""
        if whole := texts[0].whole:
            framed = torch.tensor([whole], device=self.device)
            content = torch.zeros_like(framed, dtype=torch.float)
            content[0, [position for tokens in texts for position in tokens.positions]] = 1
            row = BatchRow(0, Window(0, len(whole), range(len(whole))), whole)
            return Batch([row], framed, torch.ones_like(framed), content, offset=0, causal=self.info.causal)
        first, *others = (tokens.ids for tokens in texts)
        between, segment = self.tokenizer.pair_frame if others else ((), 0)
        ids = [*first, *between, *chain(*others)]
        batch = self.batch([BatchRow(0, Window(0, len(ids), range(len(ids))), ids)])
        first_end = batch.offset + len(first)
        batch.content[0, first_end : first_end + len(between)] = 0
        if not (segment and self.reads_segments):
            return batch
        is_second = torch.arange(batch.ids.size(1), device=self.device) >= first_end + min(1, len(between))
        return replace(batch, segments=segment * is_second.long()[None])

    def room_for(self, texts: int) -> int:
        """How many content tokens fit in one pass over one text, or over a pair."""
        return self.width - (len(self.tokenizer.pair_frame[0]) if texts > 1 else 0)

    def rows_that_fit(self, length: int) -> int:
        return max(1, _TOKEN_BUDGET.get(self.device.type, 1024) // (length + 2))

    def each_batch(self, sentences: Sequence[Tokens], work: Callable[[Batch], T]) -> Iterator[T]:
        """`work` on batches of windows of like length. A batch that runs out of memory is halved."""
        rows = [
            BatchRow(index, window, tokens.ids[window.start : window.end])
            for index, tokens in enumerate(sentences)
            for window in self.windows(tokens)
        ]
        rows.sort(key=lambda row: -len(row.ids))
        halvings = 0
        while rows:
            size = min(len(rows), max(1, self.rows_that_fit(len(rows[0].ids)) >> halvings))
            try:
                with mps_turns():
                    result = work(self.batch(rows[:size]))
            except (RuntimeError, MemoryError) as error:
                if size == 1 or not is_out_of_memory(error):
                    raise
                halvings += 1
                continue
            del rows[:size]
            yield result

    @mps_turns()
    def encoded(self, batch: Batch, probe: Any = None, body: Any = None) -> Any:
        """The one forward path. `probe` reaches the attention function, and `body` stands in for the model's own."""
        body = self.network.base_model if body is None else body
        segments = {} if batch.segments is None else {"token_type_ids": batch.segments}
        encoded = body(input_ids=batch.ids, attention_mask=batch.mask, probe=probe, **segments)
        self._refuse_overflow(encoded.last_hidden_state)
        return encoded

    def states(self, batch: Batch, probe: Any = None, body: Any = None) -> Tensor:
        """The last hidden states as [row, position, width]."""
        states: Tensor = self.encoded(batch, probe, body).last_hidden_state
        return states

    @mps_turns()
    def head_outputs(self, batch: Batch, probe: Any = None, body: Any = None, at: Sequence[int] = ()) -> Any:
        """What transformers' own head makes of the pass. `at` spares it the other positions, which cost it most."""
        encoded, answering = self.encoded(batch, probe, body), copy.copy(self.network.base_model)
        if at:
            encoded.last_hidden_state = encoded.last_hidden_state[:, list(at)]
        answering.forward = lambda *_, **__: encoded
        network = with_module(self.network, self.network.base_model_prefix, answering)
        outputs = network(input_ids=batch.ids, attention_mask=batch.mask)
        self._refuse_overflow(outputs[0])
        return outputs

    def logits(self, states: Tensor) -> Tensor:
        for name in self.family.head:
            states = self.network.get_submodule(name)(states)
        self._refuse_overflow(states)
        return states.float()

    def outputs(self, batch: Batch, probe: Any = None, body: Any = None) -> Outputs:
        """A tagger's, at every position. A model with no tagging head has no options."""
        states = self.states(batch, probe, body)
        if not self.label_count:
            return Outputs(states[..., :0].float())
        features = self.character_head.project(states.float()) if self.character_head else None
        return Outputs(self.logits(states), features)

    def _refuse_overflow(self, values: Tensor) -> None:
        """bfloat16 has float32's range, so only float16 can overflow in a sound model."""
        if self.info.precision == "float16" and not values.detach().isfinite().all():
            raise InputError(
                "The numbers inside {name} overflow in float16, which ends at 65,504. Use the precision bfloat16 or "
                "float32.",
                name=short_name(self.info.name),
            )


def with_module(module: Any, path: str, new: torch.nn.Module) -> Any:
    """A shallow copy with one submodule swapped, so the shared model is never touched."""
    name, _, rest = path.partition(".")
    clone, child = copy.copy(module), with_module(module._modules[name], rest, new) if rest else new
    clone.__dict__["_modules"] = module._modules | {name: child}
    return clone


def output_projections(network: Any, family: Family) -> list[Tensor]:
    """Each layer's output projection as [head * width, model width]."""
    modules = [block.get_submodule(family.output) for block in network.base_model.get_submodule(family.blocks)]
    return [module.weight.T if isinstance(module, torch.nn.Linear) else module.weight for module in modules]
