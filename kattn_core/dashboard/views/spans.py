"""Correcting a sentence's spans, and linking any two stretches of it."""

import streamlit as st

from kattn_core.arrays import Head, ranked_heads
from kattn_core.dashboard import address, sentences, widgets
from kattn_core.dashboard.views.sentence import Shown, choose_head
from kattn_core.figures.heatmaps import grid_figure, largest
from kattn_core.figures.scores import entity_names
from kattn_core.figures.style import number, plotly_text
from kattn_core.patterns.stretches import link
from kattn_core.studies.tables import grid_table
from kattn_core.text.sentence import Span
from kattn_core.text.typed import write_spans
from kattn_core.wording import say


def corrections(shown: Shown) -> None:
    text, spans = shown.reading.tokens.text, shown.scored.layout.sentence.spans or ()

    def use(wanted: list[Span] | None) -> None:
        address.put(entity=None, spans=None if wanted is None else write_spans(wanted))

    widgets.note(say("spans.about"))
    words, place, kind, add = st.columns([2.4, 3.2, 1.3, 1.4], vertical_alignment="bottom")
    wanted = words.text_input(say("spans.words"), key="span_words").strip()
    starts = [start for start in range(len(text)) if wanted and text.startswith(wanted, start)]
    contexts = {start: f"{start}: …{text[max(0, start - 4) : start + len(wanted) + 4]}…" for start in starts}
    start = place.selectbox(say("spans.place"), starts, format_func=contexts.__getitem__, placeholder="")
    types = shown.model.types or sorted({"PS", "LC", "OG", "DT", "TI", "QT", *(span.type for span in spans)})
    chosen_type = kind.selectbox(say("column.type"), types)
    new = Span(start or 0, (start or 0) + len(wanted), chosen_type)
    others = [span for span in spans if span.end <= new.start or new.end <= span.start]
    add.button(
        say("spans.add"), type="primary", disabled=start is None, on_click=use, args=([*others, new],), width="stretch"
    )
    if wanted and not starts:
        st.warning(widgets.literal(say("spans.not_found", words=wanted)))
    with st.container(horizontal=True):
        for index, name in enumerate(entity_names(shown.scored)):
            rest = [span for other, span in enumerate(spans) if other != index]
            st.button(
                widgets.literal(name).replace(".", "\\."),
                key=f"remove:{index}",
                icon=":material/close:",
                on_click=use,
                args=(rest,),
                help=say("spans.remove"),
            )
        if address.get("spans") is not None:
            st.button(say("spans.reset"), type="tertiary", on_click=use, args=(None,))


def stretches(shown: Shown, head: Head) -> None:
    from kattn_core.studies.reading import score

    tokens = shown.reading.tokens
    if not (count := len(tokens.anchored)):
        return
    widgets.note(say("stretch.about"))
    left, right = st.columns(2)
    with left:
        first = sentences.stretch(tokens, "a", "A", (max(0, count - 3), max(0, count - 2)))
    with right:
        second = sentences.stretch(tokens, "b", "B", (count // 2, count // 2))
    patterns = {"A": link(first, second), "B": link(second, first)}
    scored = widgets.remember(
        "link",
        (shown.key, first, second, shown.settings),
        lambda: score(shown.model, shown.reading, (), patterns, shown.settings),
    )
    if scored.plan.left_out:
        st.info(say("absent.no_window"))
        return
    names, values = [tokens.text[start:end] for start, end in (first, second)], scored.values()
    for index, column in enumerate(st.columns(2)):
        with column:
            title = plotly_text(f"{names[index]} → {names[1 - index]}")
            widgets.figure(
                grid_figure(values[index], title, limit=largest(*values), selected=head), f"link-{index}", choose_head
            )
            best = ", ".join(
                f"{layer}.{h} ({number(values[index, layer, h])})" for layer, h in ranked_heads(values[index])[:5]
            )
            widgets.note(say("stretch.best", heads=best))
    widgets.download("link", lambda: grid_table({"a_to_b": values[0], "b_to_a": values[1]}, a=names[0], b=names[1]))
