"""The settings that several studies share. A request takes one by deriving from its class."""

from dataclasses import dataclass

from kattn_core.base.request import Idle, Request, option
from kattn_core.base.wording import Message
from kattn_core.patterns.catalogue import PAPER_PATTERNS, Patterns
from kattn_core.scoring.settings import BASELINES, LEAST_EFFECT, WEIGHTINGS
from kattn_core.text.types import parse_type_map, write_type_map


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
