"""The Sentence page's tags and scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from kattn_core.arrays import Head
from kattn_core.dashboard import address, models, widgets
from kattn_core.figures.markup import marked_text, token_strip
from kattn_core.figures.scores import entity_names, liveliest_head, score_figure, score_rows
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.studies.absence import absence
from kattn_core.studies.scored import Scored
from kattn_core.studies.settings import MIN_DISTANCE, WEIGHTINGS, Settings
from kattn_core.text.sentence import Span
from kattn_core.text.typed import check_spans, parse_spans
from kattn_core.wording import name_of, say, translate

if TYPE_CHECKING:
    from kattn_core.checkpoints.model import Model
    from kattn_core.studies.reading import Reading


@dataclass(frozen=True)
class Shown:
    """The sentence on screen. `key` changes whenever its forward pass would."""

    model: "Model"
    key: object
    reading: "Reading"
    scored: Scored
    settings: Settings


def analysed(model_name: str, text: str) -> Shown:
    """One forward pass for each new sentence; spans and settings are scored from the attention that it left."""
    model = models.tagger(model_name)
    from kattn_core.studies.reading import read, score

    given = address.get("spans")
    spans = None if given is None else check_spans(text, parse_spans(given))
    settings = Settings(
        "gold", _given_distance(), weighting if (weighting := address.get("weighting")) in WEIGHTINGS else "rescaled"
    )
    key = model.info, text
    reading = widgets.remember("reading", key, lambda: read(model, text))
    scored = widgets.remember(
        "scored", (key, spans, settings), lambda: score(model, reading, spans, PAPER_PATTERNS, settings)
    )
    return Shown(model, key, reading, scored, settings)


def tags(shown: Shown) -> None:
    from kattn_core.studies.analysis import sentence_notes, token_rows

    model, scored, sentence = shown.model, shown.scored, shown.scored.layout.sentence
    spans, own = sentence.spans or (), shown.reading.tagged.spans if shown.reading.tagged else None
    chosen = [index for index in range(len(spans)) if str(index) == address.get("entity")]
    lines: list[tuple[str, Sequence[Span], list[int]]] = [("model" if spans == own else "scored", spans, chosen)]
    if own is not None and own != spans:
        lines.append(("model", own, []))
    if (gold := address.get("gold")) is not None:
        lines.insert(0, ("gold", check_spans(sentence.text, parse_spans(gold)), []))
    for kind, marked, outlined in lines:
        if len(lines) > 1:
            label, place = st.columns([1, 9], vertical_alignment="center")
            label.caption(say(f"sentence.line.{kind}"))
        (place if len(lines) > 1 else st).html(marked_text(sentence.text, marked, outlined))
    if not model.tags:
        st.info(widgets.literal(translate(model.why_not_tagging)))
    rows = token_rows(scored, len(model.tokenizer.prefix))
    st.html(token_strip(rows))
    legend = [
        f"{kind} {name_of('type', kind)}"
        for kind in dict.fromkeys(s.type for s in spans)
        if name_of("type", kind) != kind
    ]
    explained = [
        say("sentence.tokens"),
        say("sentence.fused") * any(row["fused"] for row in rows),
        say("sentence.bare") * any(not row["text"] for row in rows),
        " · ".join(legend),
    ]
    caption, save = st.columns([11, 1], vertical_alignment="center")
    with caption:
        widgets.note(" ".join(filter(None, explained)))
    with save:
        widgets.download("tokens", lambda: pd.DataFrame(rows))
    widgets.notes([*model.notes, *sentence_notes(model, scored)])


def focus(shown: Shown) -> tuple[int | None, Head]:
    """The span and the head that the whole page follows."""
    names, info = entity_names(shown.scored), shown.model.info
    span, layer, head, more = st.columns([3, 1.2, 1.2, 1.6], vertical_alignment="bottom")
    with span:
        options: list[int | str] = ["all", *range(len(names))]
        entity = address.choice(
            st.selectbox,
            say("column.span"),
            "entity",
            options,
            name=lambda i: names[i] if isinstance(i, int) else say("sentence.all_spans"),
            help=say("help.span"),
        )
    chosen = widgets.head_picker(info.layers, info.heads, liveliest_head(shown.scored), (layer, head))
    with more, st.popover(say("sentence.settings"), width="stretch"):
        scoring_settings()
    return entity if isinstance(entity, int) else None, chosen


def scoring_settings() -> dict[str, object]:
    return {
        "weighting": widgets.menu(
            say("setting.weighting"), "weighting", WEIGHTINGS, "weighting", help=say("help.weighting")
        ),
        "min_distance": address.number(
            say("setting.distance"), "min_distance", MIN_DISTANCE, 0, 10_000, help=say("help.distance")
        ),
    }


def heatmaps(scored: Scored, entity: int | None, head: Head) -> None:
    for column, pattern in zip(st.columns(3, gap="medium"), PAPER_PATTERNS, strict=True):
        with column:
            if scored.indices(pattern, entity):
                widgets.figure(score_figure(scored, pattern, entity, head), pattern, choose_head)
            else:
                st.info(f"**{say(f'pattern.{pattern}')}**  \n{absence(scored, pattern, entity)}")
            widgets.note(say(f"meaning.{pattern}"))


def score_table(scored: Scored, entity: int | None, head: Head) -> None:
    rows, about = score_rows(scored, head)
    widgets.line(say("sentence.scores_at", layer=head[0], head=head[1]))
    widgets.table(rows, "scores", [index for index, entities in enumerate(about) if entity in entities])
    widgets.note(say("sentence.columns") if rows else say("absent.no_entity"))


def choose_head(head: Head) -> None:
    address.put(layer=head[0], head=head[1])


def _given_distance() -> int:
    given = address.get("min_distance") or ""
    return min(10_000, int(given)) if given.isdecimal() else MIN_DISTANCE
