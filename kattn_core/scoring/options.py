"""The ways in which attention can be scored and shown, as settings that several studies' requests derive from."""

from dataclasses import dataclass

from kattn_core.base.arrays import Head
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import (
    Idle,
    Request,
    as_heads,
    option,
    parse_heads,
    parse_layers,
    write_heads,
    write_layers,
)
from kattn_core.patterns.catalogue import PAPER_PATTERNS, Patterns
from kattn_core.text.types import parse_type_map, write_type_map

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


@dataclass(frozen=True, kw_only=True)
class WithDistance(Request):
    min_distance: int = option(
        10,
        Message("Two entities form a dependency pair when their centres are at least this many tokens apart."),
        Message("Least distance for dependency"),
        within=(0, 10**9),
    )

    def idle_among(self, patterns: Patterns) -> Idle:
        if not patterns.custom and not any(name.startswith("dependency") for name in patterns):
            yield ["min_distance"], Message("without the dependency pattern")


@dataclass(frozen=True, kw_only=True)
class WithPatterns(WithDistance):
    patterns: Patterns = option(
        PAPER_PATTERNS,
        Message(
            "With commas between: cohesion, alignment, dependency, cohesion_no_self, or WHO_to_WHAT with two of first, "
            "inner, last, before, after and other. Put _reversed after any to turn it round. An atlas's rule, such as "
            "particle_at_own_word, is a pattern too."
        ),
        Message("Patterns"),
        parse=Patterns.of,
        write=",".join,
        convert=Patterns.of,
    )


@dataclass(frozen=True, kw_only=True)
class WithBaseline(Request):
    baseline: str = option(
        "position",
        Message(
            "Plain (position) slides the links to every place outside entities. Word-matched keeps only the places "
            "where words start as they do in the instance. Grammar-matched also asks for the same kinds of morpheme."
        ),
        Message("Baseline"),
        choices=BASELINES,
    )


@dataclass(frozen=True, kw_only=True)
class WithScoring(WithPatterns, WithBaseline):
    weighting: str = option(
        "rescaled",
        Message(
            "Rescaled, as in the paper, drops the model's own marks such as [CLS] and scales each row back to 1. Raw "
            "leaves the weights as they are. Norm-weighted also counts how much each token passes on."
        ),
        Message("Weighting"),
        choices=WEIGHTINGS,
    )


@dataclass(frozen=True, kw_only=True)
class WithLeastEffect(Request):
    least_effect: float = option(
        LEAST_EFFECT,
        Message("An effect counts only if it is surely above this."),
        Message("Least effect"),
        within=(0, 1),
        address="least",
    )


@dataclass(frozen=True, kw_only=True)
class WithSpans(Request):
    spans: str | None = option(
        None,
        Message("Gold spans are the corpus's own labels, and predicted ones are the model's. By default gold, if any."),
        Message("Spans"),
        choices={"gold": Message("the corpus's labels"), "predicted": Message("the model's tags")},
        unset=Message("its labels, if it has any"),
    )


@dataclass(frozen=True, kw_only=True)
class WithTypeMap(Request):
    type_map: dict[str, str] = option(
        {},
        Message(
            "Well-known names such as PER and PS are matched for you. Give others as FROM=TO, with commas between."
        ),
        Message("Type map, if the names differ"),
        parse=parse_type_map,
        write=write_type_map,
        convert=dict,
        example="PER=PS,LOC=LC",
        address="types",
    )


@dataclass(frozen=True, kw_only=True)
class WithSavedScans(Request):
    saved: tuple[str, ...] = option(
        (),
        "use this saved scan instead of scanning again; those under KATTN_HOME are found by themselves. Repeatable",
        parse=lambda text: tuple(text.split("\n")),
        convert=lambda paths: tuple(map(str, paths)),
        repeats=True,
    )


@dataclass(frozen=True, kw_only=True)
class WithPlaces(Request):
    """Where a pattern's links are cut."""

    layers: tuple[range, ...] = option(
        (),
        Message(
            "The ranges of layers to cut in, such as 0-3,4-7. A corpus's knockout takes each on its own, and by "
            "default the thirds."
        ),
        Message("Layers to cut in"),
        parse=parse_layers,
        write=write_layers,
        convert=tuple,
        example="0-3,4-7",
        address="ranges",
    )
    heads: tuple[Head, ...] = option(
        (),
        Message("Cut in just these heads, each as layer.head, such as 8.3,9.0."),
        Message("Heads to cut in"),
        parse=parse_heads,
        write=write_heads,
        convert=as_heads,
        example="8.3,9.0",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(self.layers):
            raise InputError("A range of layers is empty. Give each at least one layer.")
