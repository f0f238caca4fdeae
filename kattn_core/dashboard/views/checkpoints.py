"""Listing and adding models, and saying how to read them."""

import streamlit as st

from kattn_core.checkpoints import registry
from kattn_core.checkpoints.checkpoint import STARTER, find
from kattn_core.checkpoints.info import SUBWORD_RULES, short_name
from kattn_core.corpora import KLUE_ORDERS
from kattn_core.dashboard import access, address, corpora, models, widgets, work
from kattn_core.figures.charts import loss_figure
from kattn_core.figures.rows import metric_rows, type_rows
from kattn_core.figures.style import number
from kattn_core.wording import say, translate


def overview(model: str) -> None:
    checkpoint = registry.readable(model)
    record = checkpoint.record if checkpoint else {}
    if figures := record.get("figures"):
        widgets.line(
            say("models.measured", name=short_name(model), count=figures["sentences"], data=translate(figures["data"]))
        )
        for column, (label, value) in zip(st.columns(5), metric_rows(figures)[0].items(), strict=True):
            column.metric(label, str(value))
        widgets.note(say("models.metrics"))
        types, curve = st.columns(2)
        with types:
            widgets.table(type_rows(figures), "types")
        with curve:
            widgets.figure(loss_figure(record["losses"]), "loss")
    else:
        st.info(say("models.unmeasured"))
    st.header(say("models.all"), anchor=False)
    names = registry.names()
    widgets.table([_row(name) for name in names], "models", [names.index(model)] if model in names else [])


def _row(name: str) -> dict[str, object]:
    checkpoint = registry.readable(name)
    figures = checkpoint.record.get("figures", {}) if checkpoint else {}
    return {
        say("shell.model"): short_name(name),
        say("models.base"): short_name(checkpoint.base or "–") if checkpoint else say("models.missing"),
        say("metric.entity_f1"): number(figures.get("entity_f1")),
        say("models.measured_on"): translate(figures.get("data", "–")),
    }


def add(model: str) -> None:
    if not (access.may("paths") or access.may("hub")):
        st.info(say("models.no_adding"))
        return
    with st.form("add_model", border=False):
        box, button = st.columns([5, 1], vertical_alignment="bottom")
        name = box.text_input(
            say("models.name" if access.may("paths") else "models.hub_name"), placeholder="dslim/bert-base-NER"
        ).strip()
        pressed = button.form_submit_button(say("models.add"), type="primary", width="stretch")
    widgets.note(say("models.families"))
    if pressed:
        models.require_permission(name)
        with widgets.progress_bar() as progress:
            name = registry.listed_name(find(name, progress).name)
        models.tagger(name)  # a checkpoint that can't be loaded is not listed
        address.put(model=registry.add(name, **registry.added().get(name, {})))
        st.rerun()
    if model != STARTER:
        _reading(model)


def _reading(name: str) -> None:
    st.header(widgets.literal(say("models.reading", name=short_name(name))), anchor=False)
    model, saved = models.tagger(name), registry.added().get(name, {})
    if model.tags:
        widgets.line(say("models.tags", family=model.info.family, types=", ".join(model.types)))
    else:
        st.warning(widgets.literal(translate(model.why_not_tagging)))
    widgets.notes(model.notes)
    orders = list(dict.fromkeys([*KLUE_ORDERS, *filter(None, [saved.get("labels")])]))
    left, right, button = st.columns([3, 2, 1], vertical_alignment="bottom")
    labels = left.selectbox(
        say("corpora.label_order"),
        orders,
        orders.index(saved["labels"]) if "labels" in saved else None,
        accept_new_options=True,
        placeholder=say("models.own_labels"),
        help=say("help.label_order"),
    )
    rules = {rule: say(f"models.rule.{rule}") for rule in SUBWORD_RULES}
    subwords = right.selectbox(
        say("models.subwords"),
        SUBWORD_RULES,
        SUBWORD_RULES.index(saved["subwords"]) if "subwords" in saved else None,
        format_func=rules.__getitem__,
        placeholder=say("corpora.automatic"),
    )
    if button.button(say("models.save"), width="stretch"):
        model.check_label_order(labels)
        registry.add(name, labels=labels, subwords=subwords)
        st.rerun()
    if model.has_head and model.network.config.num_labels == 13 and (not model.tags or "labels" in saved):
        _which_order(name)
    if (
        name in registry.added()
        and not registry.is_kept_here(name)
        and st.button(say("models.remove"), type="tertiary", icon=":material/delete:")
    ):
        registry.remove(name)
        st.session_state.pop("model", None)
        address.put(model=None)
        st.rerun()


def _which_order(name: str) -> None:
    widgets.line(say("models.which_order"))
    if choice := corpora.picker(st.columns([3, 1.6, 3.2]), 50):
        fits = work.result("labels", short_name(name), work.request(name, choice), say("models.try_orders"))
        widgets.table(
            [
                {say("corpora.label_order"): order, say("metric.entity_f1"): number(f1)}
                for order, f1 in (fits or {}).items()
            ],
            "orders",
        )
