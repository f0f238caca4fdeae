"""Loading a checkpoint, full or PEFT, and finding out what it can do."""

import copy
import hashlib
import math
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kattn_core.base.messages import InputError, Message, Progress, silent, warning
from kattn_core.base.processes import mps_turns
from kattn_core.loading import registry
from kattn_core.loading.finding import base_of, find
from kattn_core.loading.head_file import HEAD_FILE, head_revision, read_head, read_head_record
from kattn_core.loading.heads import PEFT_PREFIX, is_crf, read_crf, read_network, tag_names
from kattn_core.loading.network import (
    ATTENTION_POSITIONS,
    Weights,
    is_klue_roberta,
    loading,
    own_length,
    read_config,
    stored_weights,
)
from kattn_core.loading.options import ModelOptions
from kattn_core.loading.tokenizer_files import read_tokenizer
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.devices import choose_device
from kattn_core.model.embedder import read_embedder
from kattn_core.model.info import Family, ModelInfo, short_name
from kattn_core.model.model import Model, output_projections
from kattn_core.tasks.names.predict import predict
from kattn_core.tasks.names.token_layer import labelled_tokens, read_tokens

# Rare names, which any vocabulary cuts into pieces; some with a particle attached and some without.
_PROBES = {
    "남궁혜윤 교수는 함안군에서 선우찬휘를 만났다.": ("남궁혜윤", "함안군", "선우찬휘"),
    "독고예솔 기자가 사마르칸트 여행을 마치고 울릉도로 떠났다.": ("독고예솔", "사마르칸트", "울릉도"),
    "푸른솔협동조합은 제갈윤슬 대표를 우즈베키스탄 공장에 보냈다.": ("푸른솔협동조합", "제갈윤슬", "우즈베키스탄"),
    "Thaddeus Okonkwo met Marjolein Vandersloot in Ouagadougou.": (
        "Thaddeus Okonkwo",
        "Marjolein Vandersloot",
        "Ouagadougou",
    ),
    "Zbigniew Kowalczyk left Quibbleworth for Tegucigalpa.": ("Zbigniew Kowalczyk", "Quibbleworth", "Tegucigalpa"),
}


@mps_turns()
def load_model(
    name: Any = None,
    tokenizer: Any = None,
    *,
    device: str | None = None,
    labels: str | None = None,
    subwords: str | None = None,
    precision: str = "float32",
    tagging: str = "characters",
    progress: Progress = silent,
) -> Model:
    """Load a folder or hub name; by default your latest KLUE RoBERTa that tested as good, or else the starter.

    In place of a name, give a transformers model and its `tokenizer`. kattn takes a copy, and leaves them unchanged.

    `labels` names the outputs of a checkpoint that has only LABEL_0, LABEL_1...: "klue-hub", "klue-baseline" or
    the tags with commas between. `subwords` says which tokens it was trained to tag: "all", "first" or "first-split".
    With `tagging="tokens"`, any character head is left out.
    """
    if tokenizer is not None or isinstance(name, torch.nn.Module):
        load = partial(load_model, device=device, labels=labels, subwords=subwords, precision=precision)
        return _from_memory(name, tokenizer, load)
    name = registry.default() if name is None else str(name)
    saved = registry.options_of(name)
    labels, subwords = labels or saved.get("labels"), subwords or saved.get("subwords")
    ModelOptions(subwords=subwords, precision=precision, tagging=tagging)  # checks them
    device = choose_device(device)
    checkpoint = find(name, progress)
    body = base_of(checkpoint, progress)
    with loading(name):
        config, family = read_config(body)
        weights, task = read_network(checkpoint, body, config, family, precision)
        crf = read_crf(body, list(filter(is_crf, weights.unused)), config.num_labels)
        unused = tuple(weight for weight in weights.unused if not (crf and is_crf(weight)))
        model = replace(_assemble(checkpoint, body, weights, family, task), crf=crf)
        model = _with_labels(model, labels, unused)
        recipe = checkpoint.record.get("recipe")
        rule = subwords or ("first" if recipe and recipe["first_subwords"] else "all")
        model = replace(model, info=replace(model.info, subwords=rule, precision=precision))
        if model.tags and tagging == "characters":
            model = _with_character_head(model, device)
        if task == "similar":
            model = _with_embedder(model, device)
        weights.network.to(device)
    if (labels or subwords) and not model.tags:
        note = Message("{name} doesn't tag, so no label order or subword rule was used.", name=short_name(name))
        model = replace(model, notes=(*model.notes, note))
    if precision != "float32":
        note = Message(
            "The model ran in {precision}, so the figures differ a little from float32's.", precision=precision
        )
        model = replace(model, notes=(*model.notes, note))
    if model.tags and not subwords and not recipe and _tags_first_subwords_only(model.by_tokens):
        model = replace(model, info=replace(model.info, subwords="first-split"), guessed_subwords=True)
    return model


def load_language_model(name: str | Path, *, device: str | None = None, progress: Progress = silent) -> Model:
    """Load a base model for `pair_attention`, `fill_mask`, `next_sentence` and `query_key`, as `load_model` does."""
    return load_model(name, device=device, progress=progress)


def _assemble(checkpoint: Checkpoint, body: Checkpoint, weights: Weights, family: Family, task: str | None) -> Model:
    """A model that doesn't tag yet, around a loaded network."""
    network, config = weights.network, weights.network.config
    own = read_tokenizer([checkpoint, body], config.vocab_size, family.causal)
    with_first = own.with_first_token() if family.causal else own
    if checkpoint.record.get("first_token"):  # it was trained with one, whatever tokenizer lies beside it
        own = with_first
    tokenizer = with_first if task in (None, "next", "similar") else own
    info = ModelInfo(
        name=checkpoint.name,
        revision="+".join(part.revision() for part in dict.fromkeys([checkpoint, body])),
        family=family.name,
        layers=config.num_hidden_layers,
        heads=config.num_attention_heads,
        causal=family.causal,
        klue_roberta=is_klue_roberta(config, tokenizer),
        labels=(),
        subwords="all",
        signature=_signature(network, family),
        own_frame=tokenizer.framed([]) != with_first.framed([]),
    )
    if not np.isfinite(info.signature).all():
        raise InputError(
            "The weights of {name} are not numbers (NaN), as after a training run that diverged. Train it again with "
            "a lower learning rate.",
            name=checkpoint.name,
        )
    network.eval().requires_grad_(False)
    length = own_length(config, family, own.stated_length)
    # KLUE's tokenizer gives segment ids that its RoBERTa lacks, and PEFT keeps them from a question answerer.
    has_segments = getattr(config, "type_vocab_size", 1) > 1 and checkpoint.adapter.get("task_type") != "QUESTION_ANS"
    return Model(
        info=info,
        checkpoint=checkpoint,
        network=network,
        family=family,
        tokenizer=tokenizer,
        length=min(length, ATTENTION_POSITIONS),
        own_tokenizer=own,
        own_length=length,
        task=None if task == "mask" and tokenizer.mask_id is None else task,
        reads_segments=has_segments,
        predicts_next_sentence=task == "mask" and family.name == "BERT" and not weights.made_up,
        notes=tokenizer.notes,
    )


def token_layer_revision(model: Model) -> str:
    """A character head belongs to the token layer that it was fitted onto, whatever its folder or its precision."""
    name = f"{model.family.head[-1]}.weight"
    weight = model.network.get_parameter(name)
    if weight.dtype != torch.float32:
        stored = stored_weights(base_of(model.checkpoint)) | stored_weights(model.checkpoint)
        weight = stored.get(f"{PEFT_PREFIX}{name}", stored.get(name, weight))
    return hashlib.sha256(weight.detach().float().cpu().numpy().tobytes()).hexdigest()[:16]


def _with_labels(model: Model, order: str | None, unused: tuple[str, ...]) -> Model:
    name, config = short_name(model.info.name), model.network.config
    stored = [config.id2label[index] for index in range(model.label_count)]
    names, why_not = tag_names(name, model.check_label_order(order) or stored if stored else ())
    if unused:
        listed = ", ".join([*unused[:4], "…"] if len(unused) > 4 else unused)
        names = ()
        why_not = Message(
            "{name} tags through layers that kattn doesn't have ({weights}), so its tags would be wrong here. Give it "
            "labelled spans to score, or choose another tagger.",
            name=name,
            weights=listed,
        )
    info = replace(model.info, labels=names)
    return replace(model, info=info, why_not_tagging=why_not)


def _with_character_head(model: Model, device: str) -> Model:
    if not (record := read_head_record(model.checkpoint.folder)):
        return model
    if (record.get("token_layer"), tuple(record.get("labels", ()))) != (token_layer_revision(model), model.info.labels):
        note = warning(
            "Warning: {file} was fitted onto other weights or labels than {name} has now, so tags are read by token. "
            "Fit the character head again.",
            file=HEAD_FILE,
            name=short_name(model.info.name),
        )
        return replace(model, notes=(*model.notes, note))
    head = read_head(model.checkpoint.folder, model.info.labels)
    return replace(model, info=replace(model.info, character_head=head_revision(head)), character_head=head.to(device))


def _with_embedder(model: Model, device: str) -> Model:
    """Its attention can be studied even if its vectors can't be made, so a refusal waits until they are asked for."""
    try:
        with loading(model.info.name):
            embedder = read_embedder(model.checkpoint, device)
            embedder.vectors(torch.ones(1, 1, model.network.config.hidden_size, device=device), 0)  # its layers fit
    except InputError as error:
        return replace(model, why_not_embedding=error.message)
    stated = embedder.settings.get("max_seq_length") or model.tokenizer.stated_length
    return replace(model, embedder=embedder, own_length=own_length(model.network.config, model.family, stated))


def _signature(network: Any, family: Family) -> tuple[float, ...]:
    weights = output_projections(network, family)[0]
    rows, columns = (np.random.default_rng(axis).integers(size, size=256) for axis, size in enumerate(weights.shape))
    return tuple(round(value, 5) for value in weights[rows, columns].tolist())


def _tags_first_subwords_only(model: Model) -> bool:
    """True for a tagger that is sure of itself at word starts, and finds clearly more names when read by those."""
    sentences = [model.tokenizer(text) for text in _PROBES]
    sureness: list[float] = []
    hits = dict.fromkeys(("all", "first-split"), 0)
    for tokens, outputs in zip(sentences, predict(model, sentences), strict=True):
        log_probabilities = outputs.log_probabilities
        sureness += [math.exp(log_probabilities[token].max()) for token in labelled_tokens(tokens, "first-split")]
        for rule in hits:
            spans = read_tokens(tokens, log_probabilities, model.info.labels, rule, model.crf).spans
            hits[rule] += sum(tokens.text[span.start : span.end] in _PROBES[tokens.text] for span in spans)
    return sum(sureness) > 0.8 * len(sureness) and hits["first-split"] >= hits["all"] + 2


def _from_memory(network: Any, tokenizer: Any, load: Callable[[Path], Model]) -> Model:
    """Through a temporary folder, so every check of a checkpoint applies, and later training can't reach the copy."""
    if not all(hasattr(given, "save_pretrained") for given in (network, tokenizer)):
        raise InputError(
            "load_model was given {first} and {second}. Give a name alone, or a transformers model and its tokenizer.",
            first=type(network).__name__,
            second=type(tokenizer).__name__,
        )
    with ExitStack() as removal:
        place = removal.enter_context(tempfile.TemporaryDirectory(prefix="kattn-", ignore_cleanup_errors=True))
        folder = Path(place, f"{type(network).__name__} (in memory)")  # which every result then calls it
        stand_in = copy.copy(network)
        stand_in.config = copy.deepcopy(network.config)  # saving writes the architecture and the type into it
        stand_in.save_pretrained(folder)
        copy.deepcopy(tokenizer).save_pretrained(folder)
        model = load(folder)
        weakref.finalize(model.network, removal.pop_all().close)
    return replace(model, info=replace(model.info, name=folder.name))
