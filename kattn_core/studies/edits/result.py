"""What edits do to one answer, and to a corpus's."""

from dataclasses import dataclass

from kattn_core.base.arrays import Floats, Head, Json, grid_rows
from kattn_core.base.result import Origin, Result
from kattn_core.base.serialization import to_json
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.stats.bootstrap import Interval
from kattn_core.text.bio import OUTSIDE
from kattn_core.text.sentence import Entity


@dataclass(frozen=True)
class TriedEdit:
    """`heads[layer, head]` is the margin that each head's original output wins back; else `no_heads` says why not.

    `answer` is the model's after the edit, and `asked` the one in question there, which the margin is of. For any task
    but names, `right_type` says that they are the same.
    """

    text: str
    entity: Entity | None
    entities: tuple[Entity, ...]
    margin: float
    margin_change: float
    right_type: bool
    right_edges: bool | None
    heads: Floats | None
    no_heads: Message | None
    answer: str
    asked: str
    second: str | None


@dataclass(frozen=True)
class AnswerEdits(Result):
    """`text` starts at `offset` in the text as given. `skipped` says why each of the other edits doesn't apply."""

    text: str
    offset: int
    entity: Entity | None
    entities: tuple[Entity, ...]
    margin: float
    edits: dict[str, TriedEdit]
    skipped: dict[str, Message]
    model: str
    notes: tuple[Message, ...]
    task: str
    answer: str
    model_answer: str

    @staticmethod
    def upgrade(stored: Json) -> Json:
        whole = _with_answers(stored, "answer", "model_answer")
        edits = {
            edit: {"asked": whole["answer"], "second": None} | _with_answers(tried, "asked", "answer")
            for edit, tried in stored["edits"].items()
        }
        return {"task": "name"} | whole | {"edits": edits}

    def made_from(self) -> Origin:
        subject = f"{self.entity.text} ({self.entity.type})" if self.entity else self.answer.strip()
        return Origin(short_name(self.model), subject, settings={"text": self.text})

    def rows(self) -> list[Json]:
        return [
            {"edit": edit, "text": tried.text, "margin": tried.margin, "margin_change": tried.margin_change}
            | {"right_type": tried.right_type, "right_edges": tried.right_edges}
            for edit, tried in self.edits.items()
        ]


@dataclass(frozen=True, kw_only=True)
class EditEffect:
    """Mean changes over `names` or other answers, of which `patched` kept their tokens and `unpatched` didn't.

    `heads` holds each head's share of the change in margin. `top_heads` were chosen on one half of the sentences, and
    `restored` is the share that patching just those wins back on the other; likewise for random sets from the same
    layers, and for the heads that the alignment heatmap points to. Shares mean little unless the margin `moves`.
    """

    names: int
    enough: bool
    margin_change: Interval
    type_change: Interval
    edge_change: Interval | None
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
    """`pairs` has a row for every edit of every answer."""

    edits: dict[str, EditOverCorpus]
    alignment_heads: tuple[Head, ...]
    names: int
    model: str
    data: str
    sentences: int
    spans: str
    notes: tuple[Message, ...]
    task: str
    pairs: tuple[Json, ...]

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"task": "name", "pairs": ()} | stored

    def made_from(self) -> Origin:
        settings = {"spans": self.spans} if self.task == "name" else {}
        return Origin(short_name(self.model), self.data, self.sentences, settings)

    def rows(self) -> list[Json]:
        figures = ("names", "margin_change", "type_change", "edge_change", "patched", "restored", "random_restored")
        return [
            {"edit": edit, "type": kind} | {name: to_json(getattr(effect, name)) for name in figures}
            for edit, whole in self.edits.items()
            for kind, effect in {"all": whole, **whole.types}.items()
        ]

    def head_rows(self) -> list[Json]:
        return [
            {"edit": edit, **row}
            for edit, effect in self.edits.items()
            for row in grid_rows({"share": effect.heads, "low": effect.heads_low, "high": effect.heads_high})
        ]


def _with_answers(stored: Json, asked_key: str, found_key: str) -> Json:
    """A name's edits were once stored with its entities alone."""
    if not (name := stored["entity"]):
        return stored
    there = [each for each in stored["entities"] if each["start"] < name["end"] and name["start"] < each["end"]]
    if [each["text"] for each in there] == [name["text"]]:
        found = there[0]["type"]
    else:
        found = ", ".join(f"{each['text']} ({each['type']})" for each in there) or OUTSIDE
    return {asked_key: name["type"], found_key: found} | stored
