"""Testing a model on labelled sentences, and going through its errors."""

import pandas as pd
import streamlit as st

from kattn_core.arrays import Json
from kattn_core.checkpoints.info import short_name
from kattn_core.dashboard import address, corpora, navigation, widgets, work
from kattn_core.figures.markup import marked_text, spans_of
from kattn_core.figures.rows import metric_rows, type_rows
from kattn_core.studies.sources import SAMPLE
from kattn_core.text.typed import write_spans
from kattn_core.wording import say

_PAGE = 10


def show(model: str) -> None:
    columns = st.columns([3, 1.6, 3.2], vertical_alignment="bottom")
    type_map = corpora.type_map(columns[2])
    if (choice := corpora.picker(columns, 1000)) is None:
        return
    wanted = work.request(model, choice, errors=True, type_map=type_map)
    if choice.source != SAMPLE:
        corpora.preview(choice, expanded=work.find("evaluate", wanted) is None)
    button = None if choice.source == SAMPLE else say("errors.run", count=len(choice.corpus))
    if not (found := work.result("evaluate", f"{short_name(model)}, {choice.corpus.name}", wanted, button)):
        return
    for column, (label, value) in zip(st.columns(5), metric_rows(found)[0].items(), strict=True):
        column.metric(label, str(value))
    widgets.notes([say("models.metrics"), *found["notes"]])
    with st.expander(say("errors.by_type")):
        widgets.table(type_rows(found), "types")
    st.header(say("errors.title"), anchor=False)
    if found["errors"]:
        _errors(model, found)
    else:
        st.success(say("errors.none"))


def _errors(model: str, found: Json) -> None:
    counts = {kind: count for kind, count in found["error_counts"].items() if count}
    kinds = sorted(counts, key=lambda kind: -counts[kind])
    kind = address.choice(
        st.segmented_control,
        say("errors.title"),
        "kind",
        kinds,
        name=lambda kind: f"{say(f'errors.kind.{kind}')} ({counts[kind]})",
        clears=("errors_page",),
        label_visibility="collapsed",
    )
    widgets.note(say(f"errors.why.{kind}"))
    own, list_place = [error for error in found["errors"] if error["kind"] == kind], st.container()
    pages = -(-len(own) // _PAGE)
    page = address.number(say("errors.page", count=pages), "errors_page", 1, 1, pages, width=180) if pages > 1 else 1
    for error in own[(page - 1) * _PAGE : page * _PAGE]:
        text, given, opener = list_place.columns([6, 2.2, 1.3], vertical_alignment="center")
        text.html(marked_text(error["text"], spans_of(error["gold"] or error["predicted"]), small=True))
        with given:
            widgets.note(
                *(
                    f"{say(f'sentence.line.{line}')}: {_named(error[side])}"
                    for line, side in (("gold", "gold"), ("model", "predicted"))
                )
            )
        with opener:
            gold = write_spans(spans_of(error["sentence_gold"]))
            navigation.link("sentence", say("evidence.open"), model=model, text=error["text"], gold=gold)
    rows = (
        {"kind": e["kind"], "text": e["text"], "gold": _named(e["gold"]), "predicted": _named(e["predicted"])}
        for e in found["errors"]
    )
    table = pd.DataFrame(rows)
    widgets.download("errors", lambda: table)


def _named(entities: list[Json]) -> str:
    return ", ".join(f"{entity['text']} ({entity['type']})" for entity in entities) or say("errors.nothing")
