"""What an ablation over a corpus is asked for."""

from collections.abc import Iterable
from dataclasses import dataclass

from kattn_core.base.request import Idle, comma_list, option, require_choice, without
from kattn_core.base.wording import Message
from kattn_core.scoring.options import WithSavedScans, WithScoring, WithTypeMap
from kattn_core.scoring.places import WithPlaces

# Each part's cost in passes over the corpus, for 12 x 12 heads.
PARTS = {"estimate": 3, "exact": 80, "sets": 25, "knockout": 36, "pruning": 92}


def _checked_parts(parts: Iterable[str]) -> tuple[str, ...]:
    for part in (parts := tuple(parts)) or ("",):
        require_choice(Message("A part of an ablation"), part, PARTS)
    return parts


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
