"""Listing and adding models, and saying how to read them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import streamlit as st

from kattn_core.base.messages import InputError, say, worded
from kattn_core.base.result import Origin
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.dashboard import access, address, blocks, corpora, forms, links, models, navigation, widgets, work
from kattn_core.dashboard.views import training
from kattn_core.evaluation.presenter import leading
from kattn_core.evaluation.schema import Evaluation, LabelOrdersRequest
from kattn_core.figures.blocks import Block, Chart, Folded, Notes, Table
from kattn_core.figures.charts import loss_figure
from kattn_core.figures.tables import interval
from kattn_core.jobs import queue
from kattn_core.loading import registry
from kattn_core.loading.finding import STARTER
from kattn_core.loading.options import ModelOptions
from kattn_core.model.info import FAMILY_NAMES, distinct_names, short_name
from kattn_core.studies.table import EVALUATE, LABELS
from kattn_core.studies.training.presenter import judgement
from kattn_core.training.result import Trained, recorded_figures

_TESTS_SHOWN = 3


def overview(chosen: models.Chosen) -> None:
    checkpoint, tests = registry.readable(chosen.name), _tests()
    measured = _measurements(chosen.name, tests)
    names = dict(enumerate(map(_measured_on, measured)))
    if measured:
        shown = widgets.menu(say("Measured on"), "measured", names, width=420) if len(names) > 1 else 0
        figures, losses = measured[shown], checkpoint.record.get("losses") if checkpoint else None
        curve = [Folded(say("Training loss"), [Chart("loss", lambda: loss_figure(losses or []))])] if losses else []
        blocks.show(figures, [*_answer(figures), *curve, Notes(figures.notes)])
    else:
        st.info(say("This model has no recorded figures."))
    navigation.link("tag", say("Test and find errors"), model=chosen.name, section="test")
    widgets.heading(say("Models here"))
    added = links.added_models()
    labels = dict(zip(added, distinct_names(added), strict=True))
    rows = [_row(name, label, _measurements(name, tests)) for name, label in labels.items()]
    chosen_rows = [index for index, name in enumerate(labels) if name == chosen.name]
    blocks.Canvas(Origin("kattn")).draw([Table("models", rows, chosen_rows)])
    if registry.default() == STARTER:
        training.show_offer()


def _answer(figures: Evaluation) -> Iterable[Block]:
    if isinstance(figures, Trained) and (figures.against_base or not figures.can_be_judged):
        return judgement(figures)
    return leading(figures)


def _tests() -> list[queue.Job]:
    """This visitor's finished tests with no rules added and no head silenced, the newest first."""
    done = (job for job in work.jobs() if job.study is EVALUATE and job.state == "done")
    unchanged = (job for job in done if not job.request.options.keys() & {"ablate", "rules"})
    return [job for job in unchanged if job.request.tagging == "characters"]


def _measurements(name: str, tests: Sequence[queue.Job]) -> list[Evaluation]:
    """Its latest tests, as long as its files are still the same, and then the figures that it came with.

    Those on its own training data come last.
    """
    recorded, of_it = None, [job for job in tests if job.request.model == name]
    with suppress(InputError):  # loading it says what is wrong
        of_it = [job for job in of_it if registry.stamp(name) in job.request.stamp]
        recorded = recorded_figures(checkpoint) if (checkpoint := registry.readable(name)) else None
    measured = [*map(work.result_of, of_it[:_TESTS_SHOWN]), *filter(None, [recorded])]
    return sorted(measured, key=lambda figures: figures.is_flattered)


def _measured_on(figures: Evaluation) -> str:
    return f"{worded(figures.data)} ({figures.sentences:,})"


def _row(name: str, label: str, measured: Sequence[Evaluation]) -> dict[str, object]:
    """With the figures that rest on the most sentences that it wasn't trained on."""
    checkpoint = registry.readable(name)
    figures = max(measured, key=lambda test: (not test.is_flattered, test.sentences), default=None)
    base = short_name(registry.tuned_from(checkpoint) or "–") if checkpoint else say("its files are not here")
    return {
        say("Model"): label,
        say("Tuned from"): base,
        say("Entity F1, macro"): _f1(figures) if figures else "–",
        say("Measured on"): _measured_on(figures) if figures else "–",
    }


def _f1(figures: Evaluation) -> str:
    if figures.is_flattered:
        return say("tested only on its training data")
    if not figures.can_be_judged:
        return say("too few names to judge")
    return interval(figures.intervals["entity_f1"], signed=False)


def add(chosen: models.Chosen) -> None:
    if not (access.may("paths") or access.may("hub")):
        st.info(widgets.literal(f"{say('On this server, only its owner can add models.')} {worded(access.WAY_IN)}"))
        return
    with st.form("add_model", border=False), widgets.row():
        label = say("Folder or hub name") if access.may("paths") else say("Hub name")
        typed = registry.as_typed(st.text_input(label, address.get("add") or "", placeholder="dslim/bert-base-NER"))
        if st.form_submit_button(say("Add"), type="primary"):
            st.session_state["adding"] = typed
    widgets.note(
        say(
            "A full or PEFT checkpoint of one of these families: {families}. One with no tagging head can still be "
            "studied on labelled spans.",
            families=FAMILY_NAMES,
        )
    )
    if (name := st.session_state.get("adding")) is not None:
        _add(chosen, name)
    if chosen.name != STARTER:
        _reading(chosen)


def _add(chosen: models.Chosen, name: str) -> None:
    """Over several runs, if it has to be downloaded first."""
    try:
        models.require_permission(name)
        if not name:
            raise InputError("The model's name is empty. Give a folder or a hub name such as klue/roberta-base.")
        chosen.load(registry.listed_name(name))  # a checkpoint that can't be loaded is not listed
    except InputError:
        del st.session_state["adding"]
        raise
    del st.session_state["adding"]
    address.put("add", model=registry.add(name))
    st.rerun()


def _reading(chosen: models.Chosen) -> None:
    name = chosen.name
    widgets.heading(say("How to read {name}", name=short_name(name)))
    # First, so that a model whose folder has gone can still be taken off.
    is_removable = access.may("delete") and registry.is_removable(name)
    label = say("Take it off the list (its files stay)")
    if is_removable and st.button(label, type="tertiary", icon=":material/delete:"):
        registry.remove(name)
        address.put("model")
        st.rerun()
    model, saved = chosen.load(), registry.options_of(name)
    if model.why_not_tagging:
        st.warning(widgets.literal(model.why_not_tagging))
    else:
        widgets.line(say("This {family} model tags {types}.", family=model.info.family, types=", ".join(model.types)))
    widgets.note(*model.notes_on([]))
    order = saved.get("labels")
    orders = {known: known for known in (*KLUE_ORDERS, order) if known}
    with st.form(f"reading:{name}", border=False), widgets.row():
        own = say("The checkpoint's own")
        labels = forms.field(ModelOptions, "labels", order, orders, placeholder=own, accept_new_options=True)
        subwords = forms.field(ModelOptions, "subwords", saved.get("subwords"))
        is_saved = st.form_submit_button(say("Save"))
    if is_saved:
        model.check_label_order(labels)
        registry.add(name, labels=labels, subwords=subwords)
        st.rerun()
    if model.label_count == 13 and (not model.tags or "labels" in saved):
        _which_order(chosen)


def _which_order(chosen: models.Chosen) -> None:
    widgets.line(say("Not sure of the order? The right one gives a far higher F1 on labelled sentences."))
    with widgets.row():
        picker = corpora.Picker(50)
    corpus = picker.chosen()
    corpora.require_labels(corpus)
    orders = chosen.result(LABELS, LabelOrdersRequest(), corpus, say("Try both KLUE orders"))
    blocks.show(orders, LABELS.present(orders))
