"""Saving a tagger as one full checkpoint, with any adapter merged in and its character head beside it."""

from pathlib import Path

from kattn_core.loading.crf import is_crf
from kattn_core.loading.finding import base_of
from kattn_core.loading.head_file import read_head_record, write_head
from kattn_core.loading.heads import read_tagger
from kattn_core.loading.labels import set_labels
from kattn_core.loading.network import loading, read_config, stored_weights
from kattn_core.model.model import Model
from kattn_core.training.finishing import shareable
from kattn_core.training.plan import savable_tokenizer
from kattn_core.training.run_folder import make_portable


def save_merged(model: Model, folder: Path) -> None:
    """From the model's files, since the loaded network has kattn's attention, and may be in half precision."""
    checkpoint, body = model.checkpoint, base_of(model.checkpoint)
    with loading(checkpoint.name):
        network = read_tagger(checkpoint, body, read_config(body)[0], probeable=False)[0].network
    set_labels(network.config, model.info.labels)
    weights = network.state_dict()
    if model.crf:
        weights |= {name: value for name, value in stored_weights(body).items() if is_crf(name)}
    network.save_pretrained(folder, state_dict=weights)
    savable_tokenizer(model.answering).save_pretrained(folder)
    make_portable(folder)
    if model.character_head:
        write_head(folder, model.character_head, shareable(read_head_record(checkpoint.folder)))


def stated_subwords(model: Model) -> str | None:
    """The rule to give when loading the export, if kattn wouldn't find it there by itself."""
    recorded = "first" if model.checkpoint.record.get("recipe", {}).get("first_subwords") else "all"
    return None if model.guessed_subwords or model.info.subwords == recorded else model.info.subwords
