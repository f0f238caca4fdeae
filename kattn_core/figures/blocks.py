"""What a presenter turns a result into. The terminal, the notebook, the report and the page each draw these."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kattn_core.arrays import Floats, Json
from kattn_core.wording import say, worded

Rows = Sequence[Mapping[str, object]]


@dataclass(frozen=True)
class Origin:
    """What a result was made from. Every export carries it. `described` puts the `settings` that matter into words."""

    model: str
    data: str = ""
    sentences: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    described: Sequence[str] = ()

    def caption(self) -> str:
        subject = " · ".join(filter(None, [self.model, worded(self.data)]))
        if self.sentences is not None:
            values = {"model": self.model, "count": self.sentences, "data": self.data}
            subject = say("{model} on {count:,} sentence{count:/s} of {data}", **values)
        return " · ".join([subject, *map(worded, self.described)])

    def with_settings(self) -> str:
        """The caption of a table that leaves kattn, which has no subtitle to name its baseline and slice."""
        named = (f"{key} = {value}" for key, value in self.settings.items() if value not in ("", None))
        return " · ".join([replace(self, described=()).caption(), *named])

    def columns(self) -> Json:
        counted = {} if self.sentences is None else {"sentences": self.sentences}
        settings = {key if key == "slice" else f"setting_{key}": value for key, value in self.settings.items()}
        return {"model": self.model, "data": str(self.data), **counted, **settings}


@dataclass(frozen=True)
class Text:
    """A "lead" is the answer itself."""

    text: str
    kind: Literal["lead", "line", "note", "heading"] = "line"


@dataclass(frozen=True)
class Notes:
    notes: Sequence[str]


@dataclass(frozen=True)
class Html:
    """`plain` stands for it in the terminal."""

    html: str
    plain: str = ""


@dataclass(frozen=True)
class Drawing:
    """An SVG drawing in a frame of its own, with buttons that save it."""

    svg: str
    height: int
    about: str


@dataclass(frozen=True)
class Table:
    name: str
    rows: Rows
    chosen: Collection[int] = ()


@dataclass(frozen=True)
class Metrics:
    """A few large figures, each as a label, a value and a line below it."""

    items: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Chart:
    """`draw` makes the Plotly figure. The terminal prints the `title` and the [layer, head] `grid`, if there is one."""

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
class Columns:
    columns: Sequence[Sequence["Block"]]


@dataclass(frozen=True)
class Folded:
    """What few readers need."""

    title: str
    blocks: Sequence["Block"]


Block = Text | Notes | Html | Drawing | Table | Metrics | Chart | Download | Columns | Folded
