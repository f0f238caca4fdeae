"""A tagger over Gemma 3's text model, which transformers lacks. Importing this registers it.

A copy goes into each saved Gemma 3 tagger, so it imports nothing of kattn.
"""

from transformers import AutoModelForTokenClassification, Gemma3PreTrainedModel, Gemma3TextConfig
from transformers.modeling_layers import GenericForTokenClassification


class Gemma3TextForTokenClassification(GenericForTokenClassification, Gemma3PreTrainedModel):
    config_class = Gemma3TextConfig


AutoModelForTokenClassification.register(Gemma3TextConfig, Gemma3TextForTokenClassification, exist_ok=True)
