"""A presenter's blocks on a page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import streamlit as st

from kattn_core.base.arrays import Head, head_name
from kattn_core.base.messages import say, worded
from kattn_core.base.result import Origin, Result
from kattn_core.dashboard import address, links, navigation, widgets
from kattn_core.figures import markup
from kattn_core.figures.blocks import Block, Chart, Columns, Download, Folded, Html, NamedHeads, Notes, Table, Text
from kattn_core.figures.drawing import Drawing
from kattn_core.figures.heatmaps import with_head_words
from kattn_core.figures.style import FILE_KINDS, captioned, meta_of
from kattn_core.figures.tables import frame, to_csv, to_latex
from kattn_core.loading.atlases import about_heads, head_words, kept
from kattn_core.studies.table import methods_paragraph

_ROWS_A_PAGE = 50
_NOTES_IN_VIEW = 2


def show(
    result: Result, blocks: Iterable[Block], on_cell: Callable[[str, Head], None] | None = None, key: str = ""
) -> None:
    """A whole result: what it was made from, its warnings, and then its blocks."""
    widgets.note(result.origin().caption())
    widgets.warnings(result.notes)
    Canvas(result.origin(), on_cell, key, getattr(result, "model", None)).draw(blocks)
    methods(result, key)


def methods(result: Result, key: str = "") -> None:
    methods_fold(lambda: result, f"{key}:{type(result).__name__}")


def methods_fold(result: Callable[[], Result], key: str) -> None:
    with widgets.folded(say("Methods, to copy into a paper"), f"methods:{key}") as fold:
        if fold.open:  # a code box makes the browser load 1.5 MB of script
            st.code(methods_paragraph(result()), language=None, wrap_lines=True)


@dataclass(frozen=True)
class Canvas:
    """`on_cell` gets the name of a heatmap and the head that was clicked in it. `key` keeps two results apart.

    With the whole name of their `model`, heatmaps say what each head does.
    """

    origin: Origin
    on_cell: Callable[[str, Head], None] | None = None
    key: str = ""
    model: str | None = None

    def draw(self, blocks: Iterable[Block], outer_notes: Sequence[str] = ()) -> None:
        """Warnings among the notes are left to the caller, who puts them first."""
        for block, under in markup.with_notes(blocks, outer_notes):
            match block:
                case Text(text, "heading"):
                    widgets.heading(text)
                case Notes(notes):
                    self._notes([note for note in dict.fromkeys(notes) if not widgets.is_warning(note)])
                case Table():
                    self._table(block)
                case Chart():
                    self._chart(block, under)
                case Drawing():
                    st.markdown(block.html(), unsafe_allow_html=True)  # st.html drops SVG
                    self.offer(block.name, block, under)
                case Html(html, _, drawing) if drawing:
                    st.html(html)
                    self.offer(drawing.name, drawing, under)
                case Download(name, label, rows):
                    self._csv(name, label, rows)
                case NamedHeads():
                    _link_to_cards(block)
                case Columns(columns):
                    for place, inner in zip(widgets.grid(len(columns)), markup.in_line(columns), strict=False):
                        with place:
                            self.draw(inner, under)
                case Folded(title, inner):
                    with widgets.folded(title, f"{self.key}:{title}") as fold:
                        if fold.open:
                            self.draw(inner)
                case _:
                    st.html(markup.html_of(block))

    def offer(self, name: str, figure: Any, notes: Sequence[str] = ()) -> None:
        """A picture's files for print, and its caption."""
        figure = captioned(figure, self.origin, notes)

        def made(kind: str) -> bytes:
            from kattn_core.figures.static import figure_bytes

            return figure_bytes(figure, kind)

        with st.popover(say("Save figure"), type="tertiary"):
            with widgets.row():
                for kind in FILE_KINDS:  # two pictures can be alike in every way, and keys can't
                    widgets.file(kind.upper(), f"{name}.{kind}", partial(made, kind), key=uuid4().hex)
            st.code(meta_of(figure)["caption"], language=None, wrap_lines=True, width=340)

    def _notes(self, notes: list[str]) -> None:
        if len(notes) <= _NOTES_IN_VIEW:
            widgets.note(*notes)
            return
        with st.expander(say("Notes ({count})", count=len(notes))):
            widgets.note(*notes)

    def _table(self, table: Table) -> None:
        if not table.rows:
            return
        widgets.note(table.about)
        name, place = table.name, st.container()
        with st.container(horizontal=True, vertical_alignment="center", key=f"files:{self.key}:{name}"):
            shown = address.page(f"{name}_page", len(table.rows), _ROWS_A_PAGE)
            self._csv(name, "CSV", table.exported_rows)
            latex = partial(to_latex, table, self.origin)
            widgets.file("LaTeX", f"{name}.tex", latex, key=f"{self.key}:{name}.tex")
        place.html(markup.table(table.rows[shown], [row - shown.start for row in table.chosen]))

    def _csv(self, name: str, label: str, rows: Callable[[], Any]) -> None:
        widgets.file(label, f"{name}.csv", lambda: to_csv(frame(rows(), self.origin)), key=f"{self.key}:{name}:{label}")

    def _chart(self, chart: Chart, notes: Sequence[str]) -> None:
        figure = chart.draw()
        if self.model and self.model in links.listed_models():
            with_head_words(figure, head_words(self.model))
        figure.layout.datarevision = 1  # or the copy that Streamlit makes for its theme is drawn all over again
        is_clickable = self.on_cell and figure.data[0].type == "heatmap"
        clicking = self._clicking(chart.name) if is_clickable else {"key": f"figure:{self.key}:{chart.name}"}
        st.plotly_chart(figure, config={"displayModeBar": False}, **clicking)
        self.offer(chart.name, figure, notes)

    def _clicking(self, name: str) -> dict[str, Any]:
        key = f"figure:{self.key}:{name}"

        def clicked() -> None:
            if (event := widgets.taken(key)) and self.on_cell:
                for point in event.selection.points[:1]:
                    self.on_cell(name, (int(point["y"]), int(point["x"])))

        return {"key": widgets.fresh_key(key), "on_select": clicked, "selection_mode": "points"}


def head_links(model: str, heads: Iterable[Head]) -> None:
    """A few words on what each head does, as a link to its card."""
    _link_to_cards(about_heads(model, heads))


def _link_to_cards(heads: NamedHeads) -> None:
    """A saved result may be of a model that isn't here, whose heads have no cards."""
    if not heads.words or heads.model not in links.listed_models():
        return
    has_cards = kept(heads.model).get("atlas")  # words from another corpus could contradict the card that opens
    with st.container(horizontal=True, gap="xxsmall"):
        for (layer, head), words in heads.words.items():
            name = head_name((layer, head))
            label = f"{name}: {worded(words)}" if words and has_cards else say("What does head {head} do?", head=name)
            navigation.link("heads", label, model=heads.model, layer=layer, head=head)
