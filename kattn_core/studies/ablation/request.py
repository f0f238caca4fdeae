"""What an ablation over a corpus is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass

from kattn_core.base.arrays import Head
from kattn_core.base.errors import InputError
from kattn_core.base.request import Idle, Request, comma_list, option, require_choice, without
from kattn_core.base.values import as_heads, parse_heads, parse_layers, write_heads, write_layers
from kattn_core.base.wording import Message
from kattn_core.scoring.options import WithSavedScans, WithScoring, WithTypeMap

# Each part's cost in passes over the corpus, for 12 x 12 heads.
PARTS = {"estimate": 3, "exact": 80, "sets": 25, "knockout": 36, "pruning": 92}


def _checked_parts(parts: Iterable[str]) -> tuple[str, ...]:
    for part in (parts := tuple(parts)) or ("",):
        require_choice(Message("A part of an ablation"), part, PARTS)
    return parts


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


@dataclass(frozen=True, kw_only=True)
class AblationRequest(WithScoring, WithTypeMap, WithPlaces, WithSavedScans):
    parts: tuple[str, ...] = option(
        ("estimate", "exact", "sets"),
        f"any of {','.join(PARTS)}",
        parse=comma_list,
        write=",".join,
        convert=_checked_parts,
    )
    top: int | None = option(
        None,
        Message("How many of each pattern's top heads to silence together. By default five."),
        Message("Heads in a set"),
        parse=int,
        example="5",
    )

    def idle(self) -> Idle:
        yield from self.idle_among(self.patterns)
        if "knockout" not in self.parts:
            yield ["layers", "heads"], without("--parts knockout")
        if "sets" not in self.parts:
            yield ["top"], without("--parts sets")
        if set(self.parts) == {"knockout"}:
            yield ["weighting", "baseline", "saved"], Message("in a knockout alone, which reads no scan")

    @property
    def passes(self) -> int:
        return sum(PARTS[part] for part in self.parts)
