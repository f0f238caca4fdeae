"""Which edits to try, and what they do to one answer or to a corpus's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from kattn_core.base.arrays import Floats, Head, Json, grid_rows
from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, comma_list, option, require_choice, without
from kattn_core.base.result import Origin, Result, from_stored, to_json, to_stored
from kattn_core.loading.finding import starters_results
from kattn_core.loading.options import idle_on_a_text
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WithSpans, WithTypeMap
from kattn_core.stats.bootstrap import Interval
from kattn_core.store.storage import read_json, write_json
from kattn_core.tasks.table import Question, with_models_answer
from kattn_core.text.sentence import Entity, check_text, write_entities

EDITS = {
    "neutral_particle": Message("Neutral particle"),
    "no_particle": Message("No particle"),
    "conflicting_particle": Message("Conflicting particle"),
    "other_name": Message("Another name"),
    "no_context": Message("No context"),
}
OWN_EDIT = "own"
_SHIPPED = "edits.json"
_VERSION = 1


def edit_title(edit: str) -> Message:
    return EDITS.get(edit, Message("Your edit"))


def _checked_edits(edits: Iterable[str]) -> tuple[str, ...]:
    for edit in (edits := tuple(edits)):
        require_choice(Message("An edit"), edit, EDITS)
    return edits


@dataclass(frozen=True, kw_only=True)
class EditsRequest(Question, WithSpans, WithTypeMap):
    edits: tuple[str, ...] = option(
        tuple(EDITS), f"any of {','.join(EDITS)}", parse=comma_list, write=",".join, convert=_checked_edits
    )
    edited: str | None = option(None, "an edit of your own: the whole sentence, as you changed it", convert=check_text)
    edited_second: str | None = option(None, "the same for the second text, or the passage", convert=check_text)
    no_patching: bool = option(
        False,
        Message("Leaves out the search for the heads that carry each edit, which takes most of the time."),
        Message("Effects only"),
    )
    top: int = option(
        5,
        Message("How many top heads to choose for each edit, and to patch."),
        Message("Top heads"),
        within=(1, 10_000),
    )
    seed: int = option(0, "the seed of --sample, and of the other names", within=(0, 2**32 - 1))
    csv: str | None = option(None, "write a row for every edit of every answer to this file", convert=str, writes=True)

    def idle(self) -> Idle:
        yield from super().idle()
        if self.text is not None:
            yield from idle_on_a_text(self, "spans", "type_map", "top")
            if "other_name" not in self.edits:
                yield ["seed"], without("other_name")
        else:
            yield ["edited"], Message("without a text; for a corpus, give a table with the columns original and edited")
        if not self.second:
            yield ["edited_second"], without("--second")
        if self.no_patching:
            yield ["top"], Message("with --no-patching")
        if self.spans == "predicted":
            yield ["type_map"], Message("with the model's own spans")

    @property
    def has_own_edit(self) -> bool:
        return bool(self.edited or self.edited_second)


@dataclass(frozen=True)
class TriedEdit:
    """`heads[layer, head]` is the margin that each head's original output wins back; else `no_heads` says why not.

    `answer` is the model's after the edit, and `asked` the one in question there, which the margin is of. For any task
    but names, `right_type` says that they are the same. Where a name's `edges_differ`, `answer` lists the names there.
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
    edges_differ: bool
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
    edges_differ: bool
    second: str | None = None

    @staticmethod
    def upgrade(stored: Json) -> Json:
        answer = stored["answer"] if "answer" in stored else stored["entity"]["type"]
        edits = {
            edit: {"asked": answer, "second": None} | with_models_answer(tried, "answer")
            for edit, tried in stored["edits"].items()
        }
        return {"task": "name", "answer": answer} | with_models_answer(stored, "model_answer") | {"edits": edits}

    def made_from(self) -> Origin:
        subject = write_entities([self.entity]) if self.entity else self.answer.strip()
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


@cache
def shipped_edits() -> CorpusEdits:
    return from_stored(read_json(starters_results() / _SHIPPED, _VERSION)["edits"], CorpusEdits)


def write_shipped_edits(edits: CorpusEdits) -> None:
    write_json(starters_results() / _SHIPPED, {"version": _VERSION, "edits": to_stored(replace(edits, pairs=()))})
