"""Ablations over a corpus, each a job."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from kattn_core.arrays import Head, Json
from kattn_core.checkpoints.info import parse_layers, short_name
from kattn_core.dashboard import address, corpora, widgets, work
from kattn_core.figures import charts, rows
from kattn_core.figures.heatmaps import grid_figure
from kattn_core.figures.style import each, number, with_interval
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.studies.settings import IMPORTANCE_GRIDS
from kattn_core.studies.sources import SAMPLE
from kattn_core.studies.tables import grid_table
from kattn_core.wording import say

Run = Callable[..., Json | None]
_EXACT = ["estimate", "exact", "pruning"]  # pruning needs the exact figures, and adds little to their cost


def show(model: str, section: str) -> None:
    columns = st.columns([3, 1.6, 2.2, 2.2], vertical_alignment="bottom")
    type_map = corpora.type_map(columns[2])
    if (choice := corpora.picker(columns, 120)) is None:
        return
    if choice.source != SAMPLE:
        corpora.preview(choice, expanded=False)

    def run(parts: list[str], button: str | None, **options: object) -> Json | None:
        wanted = work.request(model, choice, parts=parts, type_map=type_map, **options)
        return work.result("ablate", f"{short_name(model)}, {choice.corpus.name}", wanted, button)

    widgets.line(say(f"heads.about.{section}"))
    sections: dict[str, Callable[[Run], Json | None]] = {
        "importance": partial(_importance, at_once=choice.source == SAMPLE),
        "sets": _sets,
        "knockout": partial(_knockout, place=columns[3]),
        "pruning": _pruning,
    }
    if found := sections[section](run):
        widgets.notes(found["notes"])


def _importance(run: Run, at_once: bool) -> Json | None:
    left, right = st.columns(2)
    with left:
        quick = run(["estimate"], None if at_once else say("heads.run_estimate"))
    with right:
        exact = run(_EXACT, say("heads.run_exact"))
        if not exact:
            widgets.note(say("heads.exact_cost"))
    if not (found := exact or quick):
        return None
    with left:
        widgets.figure(grid_figure(found["estimate"], say("heads.estimate"), signed=True), "estimate", _try_head)
    if exact:
        hover = {
            say("figure.loss_rise"): each(with_interval, *(exact[key] for key in IMPORTANCE_GRIDS[:3]), digits=4),
            say("heads.on_entities"): each(number, exact["entity_importance"], signed=True, digits=4),
            say("column.f1_change"): each(number, exact["f1_change"], signed=True),
        }
        with right:
            widgets.figure(
                grid_figure(exact["importance"], say("heads.exact"), signed=True, hover=hover),
                "importance",
                _try_head,
            )
        widgets.line(say("heads.correlation", value=number(exact["rank_correlation"], digits=2)))
    st.header(say("heads.against_excess.exact" if exact else "heads.against_excess.estimate"), anchor=False)
    for column, (pattern, excess) in zip(st.columns(3), found["excess"].items(), strict=True):
        with column:
            if excess:
                widgets.figure(
                    charts.importance_scatter(excess, found["importance"] or found["estimate"], pattern),
                    f"scatter-{pattern}",
                )
            else:
                st.info(say("corpus.no_instance", pattern=say(f"pattern.{pattern}")))
    keys = ("estimate", *IMPORTANCE_GRIDS)
    excesses = {f"{pattern}_excess": grid for pattern, grid in found["excess"].items()}
    widgets.download("importance", lambda: grid_table({key: found.get(key) for key in keys} | excesses))
    return found


def _try_head(head: Head) -> None:
    address.put(section="sentence", off=rows.head_names([head]))


def _sets(run: Run) -> Json | None:
    if found := run(["sets"], say("heads.run_sets")):
        for column, judged in zip(st.columns(3), found["sets"], strict=True):
            with column:
                if judged["rise"]:
                    widgets.figure(charts.judged_set_figure(judged), f"set-{judged['pattern']}")
        widgets.table(rows.set_rows(found["sets"]), "sets")
    return found


def _knockout(run: Run, place: st.delta_generator.DeltaGenerator) -> Json | None:
    with place:
        written = address.text(say("heads.layer_ranges"), "ranges", placeholder=say("heads.thirds")).strip()
    options = {"layers": [[span[0], span[-1]] for span in parse_layers(written)]} if written else {}
    if found := run(["knockout"], say("heads.run_knockout"), **options):
        for column, pattern in zip(st.columns(3), PAPER_PATTERNS, strict=True):
            with column:
                widgets.figure(
                    charts.knockout_figure([row for row in found["knockouts"] if row["pattern"] == pattern]),
                    f"knockout-{pattern}",
                )
        widgets.table(rows.knockout_rows(found["knockouts"]), "knockouts")
        by_type = [
            {"pattern": row["pattern"], "layers": charts.layer_range(row["layers"]), "type": kind, **effect}
            for row in found["knockouts"]
            for kind, effect in row["types"].items()
        ]
        widgets.download("knockouts-by-type", lambda: pd.DataFrame(by_type), say("heads.by_type"))
    return found


def _pruning(run: Run) -> Json | None:
    found = run(_EXACT, say("heads.run_exact"))
    if not found:
        widgets.note(say("heads.exact_cost"))
        return None
    pruning = found["pruning"]
    if not (pruning and pruning["enough"]):
        st.warning(say("corpus.too_little"))
    if pruning:
        widgets.figure(charts.pruning_figure(pruning), "pruning")
        curves = {
            f"{name}_{end}": pruning[name][end]
            for name in ("least_important_first", "random")
            for end in ("value", "low", "high")
        }
        widgets.download("pruning", lambda: pd.DataFrame({"heads_removed": pruning["removed"], **curves}))
    return found
