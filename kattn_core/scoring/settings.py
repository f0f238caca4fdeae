"""The ways in which attention can be scored and shown."""

from dataclasses import dataclass

from kattn_core.base.wording import Message

SPAN_SOURCES = {"gold": Message("gold"), "predicted": Message("predicted")}
MODEL_LABELLED = Message("model-labelled")  # the sample's spans, which are no gold
WEIGHTINGS = {"rescaled": Message("rescaled"), "raw": Message("raw"), "norm": Message("norm-weighted")}
BASELINES = {"position": Message("Plain"), "word": Message("Word-matched"), "grammar": Message("Grammar-matched")}
CONTROLS_FOR = {
    "position": Message("position"),
    "word": Message("position and word boundaries"),
    "grammar": Message("position, words and grammar"),
}
MEASURES = {
    "score": Message("Score"),
    "baseline": Message("Baseline"),
    "excess": Message("Excess"),
    "kept": Message("Kept mass"),
}
UNITS = {"subword": Message("Subword"), "morpheme": Message("Morpheme"), "word": Message("Word")}
# What is kept of each instance at each head. "self" is the part of its score that is a token looking at itself.
QUANTITIES = ("score", "kept", "self", *BASELINES)
LEAST_EFFECT = 0.02
LEAST_KEPT_MASS = 0.2


@dataclass(frozen=True)
class Settings:
    """What a score depends on, besides the model and the sentence."""

    spans: str
    min_distance: int
    weighting: str


@dataclass(frozen=True)
class ShownSettings(Settings):
    """With the baseline, which is chosen after the scoring."""

    baseline: str
