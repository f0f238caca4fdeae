"""What a presenter turns a result into. The terminal, the notebook, the report and the page each draw these."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from kattn_core.base.arrays import Floats, Head, Json, head_name
from kattn_core.base.messages import say, worded
from kattn_core.figures.drawing import Drawing

Rows = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Text:
    """A "lead" is the answer itself. A "note" is small print on what stands beside it, and waits for --details."""

    text: str
    kind: Literal["lead", "line", "note", "heading"] = "line"


@dataclass(frozen=True)
class Notes:
    """What was set aside or assumed. The terminal always prints them."""

    notes: Sequence[str]


@dataclass(frozen=True)
class Html:
    """`plain` stands for it in the terminal, and the `drawing` in a saved figure."""

    html: str
    plain: str = ""
    drawing: Drawing | None = None


@dataclass(frozen=True)
class Table:
    """`about` is what a reader must know to use it, and goes with it into every export."""

    name: str
    rows: Rows
    chosen: Collection[int] = ()
    about: str = ""

    def exported_rows(self) -> Rows:
        return [{**row, "about": worded(self.about)} for row in self.rows] if self.about else self.rows


@dataclass(frozen=True)
class Chart:
    """`draw` makes the Plotly figure. --details prints the `title` and the [layer, head] `grid`, if there is one."""

    name: str
    draw: Callable[[], Any]
    title: str = ""
    grid: Floats | None = None


@dataclass(frozen=True)
class Download:
    """A table that is too long to show, and is made only when it is asked for."""

    name: str
    label: str
    rows: Callable[[], Sequence[Json]]


@dataclass(frozen=True)
class NamedHeads:
    """A few words on what each head of `model` does; they are empty until it has an atlas. A page links each card."""

    model: str
    words: Mapping[Head, str]

    def lines(self) -> list[str]:
        described = ((head_name(head), words) for head, words in self.words.items() if words)
        return [say("Head {head} {words}.", head=name, words=words) for name, words in described]


@dataclass(frozen=True)
class Columns:
    columns: Sequence[Sequence["Block"]]


@dataclass(frozen=True)
class Folded:
    """What few readers need: a page folds it, and the terminal prints it only with --details."""

    title: str
    blocks: Sequence["Block"]


Block = Text | Notes | Html | Drawing | Table | Chart | Download | NamedHeads | Columns | Folded
