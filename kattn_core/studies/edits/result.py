"""What edits do to one name, and to a corpus's."""

from dataclasses import dataclass

from kattn_core.base.arrays import Floats, Head, Json, grid_rows
from kattn_core.base.result import Origin, Result
from kattn_core.base.serialization import to_json
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.sentence import Entity


@dataclass(frozen=True)
class TriedEdit:
    """`heads[layer, head]` is the margin that each head's original output wins back; else `no_heads` says why not."""

    text: str
    entity: Entity
    entities: tuple[Entity, ...]
    margin: float
    margin_change: float
    right_type: bool
    right_edges: bool
    heads: Floats | None = None
    no_heads: Message | None = None


@dataclass(frozen=True)
class NameEdits(Result):
    """`text` starts at `offset` in the text as given. `skipped` says why each of the other edits doesn't apply."""

    text: str
    offset: int
    entity: Entity
    entities: tuple[Entity, ...]
    margin: float
    edits: dict[str, TriedEdit]
    skipped: dict[str, Message]
    model: str
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), f"{self.entity.text} ({self.entity.type})", settings={"text": self.text})

    def rows(self) -> list[Json]:
        return [
            {"edit": edit, "text": own.text, "margin": own.margin, "margin_change": own.margin_change}
            | {"right_type": own.right_type, "right_edges": own.right_edges}
            for edit, own in self.edits.items()
        ]


@dataclass(frozen=True, kw_only=True)
class EditEffect:
    """Mean changes over `names`, of which `patched` kept their tokens and `unpatched` didn't.

    `heads` holds each head's share of the change in margin. `top_heads` were chosen on one half of the sentences, and
    `restored` is the share that patching just those wins back on the other; likewise for random sets from the same
    layers, and for the heads that the alignment heatmap points to. Shares mean little unless the margin `moves`.
    """

    names: int
    enough: bool
    margin_change: Interval
    type_change: Interval
    edge_change: Interval
    patched: int = 0
    unpatched: int = 0
    enough_patched: bool = False
    moves: bool = False
    heads: Floats | None = None
    heads_low: Floats | None = None
    heads_high: Floats | None = None
    top_heads: tuple[Head, ...] = ()
    restored: Interval | None = None
    random_restored: Interval | None = None
    over_random: Interval | None = None
    alignment_restored: Interval | None = None
    shared_with_alignment: tuple[Head, ...] = ()


@dataclass(frozen=True, kw_only=True)
class EditOverCorpus(EditEffect):
    types: dict[str, EditEffect]


@dataclass(frozen=True)
class CorpusEdits(Result):
    edits: dict[str, EditOverCorpus]
    alignment_heads: tuple[Head, ...]
    names: int
    model: str
    data: str
    sentences: int
    spans: str
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences, {"spans": self.spans})

    def rows(self) -> list[Json]:
        figures = ("names", "margin_change", "type_change", "edge_change", "patched", "restored", "random_restored")
        return [
            {"edit": edit, "type": kind} | {name: to_json(getattr(own, name)) for name in figures}
            for edit, whole in self.edits.items()
            for kind, own in {"all": whole, **whole.types}.items()
        ]

    def head_rows(self) -> list[Json]:
        return [
            {"edit": edit, **row}
            for edit, own in self.edits.items()
            for row in grid_rows({"share": own.heads, "low": own.heads_low, "high": own.heads_high})
        ]
