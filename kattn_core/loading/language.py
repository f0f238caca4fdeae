"""A pretrained model loaded with the heads that it was pretrained with."""

from dataclasses import dataclass
from pathlib import Path

from transformers import AutoModelForMaskedLM, AutoModelForPreTraining, AutoModelForTokenClassification

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.loading.finding import find
from kattn_core.loading.load import assemble
from kattn_core.loading.network import loading, read_config, read_weights
from kattn_core.model.devices import choose_device
from kattn_core.model.model import Model
from kattn_core.model.mps import mps_turns


@dataclass(frozen=True)
class LanguageModel:
    model: Model
    fills_masks: bool
    predicts_next_sentence: bool


@mps_turns()
def load_language_model(name: str | Path, *, device: str | None = None, progress: Progress = silent) -> LanguageModel:
    """Load a base model for `pair_attention`, `fill_mask`, `next_sentence` and `query_key`."""
    checkpoint = find(str(name), progress)
    if checkpoint.adapter:
        raise InputError(
            "{name} is an adapter for tagging. Choose its base model, {base}.", name=name, base=checkpoint.base
        )
    with loading(str(name)):
        config, family = read_config(checkpoint)
        encoder_class = AutoModelForPreTraining if family.name == "BERT" else AutoModelForMaskedLM
        auto_class = AutoModelForTokenClassification if family.causal else encoder_class
        weights = read_weights(auto_class, checkpoint, config)
        model = assemble(checkpoint, checkpoint, weights.network.to(choose_device(device)), family)
    for_next_sentence = {key for key in weights.made_up if "seq_relationship" in key or "pooler" in key}
    has_mask = model.tokenizer.mask_id is not None
    return LanguageModel(
        model,
        fills_masks=not family.causal and has_mask and weights.made_up == for_next_sentence,
        predicts_next_sentence=family.name == "BERT" and not for_next_sentence,
    )
