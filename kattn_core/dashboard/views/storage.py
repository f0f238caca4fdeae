"""What is running or stored: a visitor's own, and for the owner everyone's, to open, publish or delete."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath

import streamlit as st

from kattn_core.base.messages import say, worded
from kattn_core.base.result import Origin
from kattn_core.dashboard import access, address, blocks, links, navigation, shell, widgets, work
from kattn_core.dashboard.views import tagging
from kattn_core.figures.blocks import Table
from kattn_core.figures.tables import cell
from kattn_core.jobs import asking, queue, reviews, stored
from kattn_core.jobs.deleting import Deletion, deletion_of
from kattn_core.jobs.uploads import SAMPLE
from kattn_core.store import holdings
from kattn_core.store.holdings import OWNER
from kattn_core.studies.table import DATA, EVALUATE, FIT_CHARACTERS, REVIEW, SCAN, TAG, TRAIN

_JOBS_A_PAGE = 8


def stored_items(_: object) -> None:
    stored.inherit()
    held, published, person = holdings.all_holders(), holdings.published(), access.person()
    listed = stored.items(person=person)
    items = stored.numbered([item for item in listed if person == OWNER or person in held[item.id]])
    public_count = sum(item.id in published for item in items)
    widgets.line(_total() if person == OWNER else _privacy(public_count))
    if not items:
        widgets.note(say("Nothing is stored yet."))
        return
    names = {item.id: _label(item) for item in items}
    if unwanted := [thing for thing in (address.get("delete") or "").splitlines() if thing in names]:
        _confirm(unwanted, names)
    else:
        _choose(names)
    rows = [
        {say("Kind"): worded(stored.KINDS[item.kind]), say("Name"): worded(item.name)}
        | ({say("Whose"): _whose(held[item.id])} if person == OWNER else {})
        | ({say("Published"): say("yes") if item.id in published else ""} if public_count else {})
        | {say("Date"): item.date, say("Size"): cell(stored.size_text(item.size), value=item.size)}
        for item in items
    ]
    blocks.Canvas(Origin("kattn")).draw([Table("stored", rows)])


def _total() -> str:
    used, cap = stored.size_text(stored.total_size()), stored.cap()
    if cap:
        return say(
            "{used} are stored, of the {most} that KATTN_STORAGE_GB allows.", used=used, most=stored.size_text(cap)
        )
    return say("{used} are stored. Set KATTN_STORAGE_GB to cap the total.", used=used)


def _privacy(public_count: int) -> str:
    if not public_count:
        return say("What this browser has stored. Other visitors can't see it.")
    return say(
        "What this browser has stored. The owner has published {count} of these, which every visitor can open.",
        count=public_count,
    )


def _label(item: stored.Item) -> str:
    return f"{worded(stored.KINDS[item.kind])}: {worded(item.name)}"


def _whose(people: set[str]) -> str:
    visitors = [say("Visitor {name}", name=person[:4]) for person in sorted(people - {OWNER})]
    if len(visitors) > 2:
        visitors = [say("{count} visitors", count=len(visitors))]
    return ", ".join([say("Yours"), *visitors] if OWNER in people or not visitors else visitors)


def _choose(names: Mapping[str, str]) -> None:
    with st.form("choose stored", border=False, clear_on_submit=True), widgets.row():
        chosen = st.multiselect(
            say("Choose from the list"), list(names), format_func=names.__getitem__, placeholder=say("None")
        )
        about = say("Every visitor can then open it, and run their own studies on a published upload.")
        if access.is_owner() and st.form_submit_button(say("Publish"), icon=":material/group:", help=about):
            asking.publish(chosen)
            st.rerun()
        if access.is_owner() and st.form_submit_button(say("Unpublish"), icon=":material/lock:"):
            asking.unpublish(chosen)
            st.rerun()
        if st.form_submit_button(say("Delete…"), icon=":material/delete:"):
            address.put(delete="\n".join(chosen) or None)
            st.rerun()


def _confirm(unwanted: Sequence[str], names: Mapping[str, str]) -> None:
    deletion = deletion_of(unwanted, access.person())
    with st.container(border=True):
        _consequences(deletion, names)
        with widgets.row():
            is_confirmed = st.button(say("Delete for good"), type="primary", icon=":material/delete:")
            st.button(say("Keep it"), on_click=address.put, args=("delete",))
    if is_confirmed:
        address.put("delete")
        deletion.carry_out()
        gone = {item.id for item in (*deletion.chosen, *deletion.made)}
        address.put(*(key for key, text in address.matching("*").items() if gone & {text, f"{key}:{text}"}))
        st.rerun()


def _consequences(deletion: Deletion, names: Mapping[str, str]) -> None:
    """Other visitors' work is counted, and never named."""
    own = [*deletion.chosen, *deletion.made]
    chosen = [item for item in deletion.chosen if item.id not in deletion.staying]
    made = [item for item in deletion.made if item.id not in deletion.staying]
    staying = [item for item in own if item.id in deletion.staying]
    trained = [item for item in deletion.models if item.id in names]
    parts = {
        say("This will be deleted:"): chosen,
        say("These were made from it, and go with it:"): made,
        say("These leave your list, but the server keeps the same for someone else, or under another name:"): staying,
        say("These were trained on it. They hold none of its sentences, and stay unless you choose them too:"): trained,
    }
    for title, items in parts.items():
        if items:
            widgets.line(title)
            widgets.note(*sorted(names.get(item.id) or _label(item) for item in items))
    if count := sum(item not in own for item in deletion.going):
        widgets.line(say("What others made from it goes too: {count} item{count:/s}.", count=count))
    if count := sum(item.id not in names for item in deletion.models):
        widgets.line(say("What others trained on it stays: {count} model{count:/s}.", count=count))


def jobs(_: object) -> None:
    if job_id := address.get("job"):
        st.button(say("All jobs"), on_click=address.put, args=("job",), icon=":material/arrow_back:")
        _opened(job_id)
        return
    listed = [job for job in work.jobs() if job.active or job.kind != DATA.name]
    if not listed:
        widgets.line(say("No job has been run yet."))
    place = st.container()
    for job in listed[address.page("jobs_page", len(listed), _JOBS_A_PAGE)]:
        with place.container(border=True):
            _card(job)


def _opened(job_id: str) -> None:
    links.require(queue.thing_of(job_id))
    if (job := queue.get(job_id)) is None:
        raise links.not_here()
    if job.state != "done":
        _card(job)
        return
    widgets.line(*work.summary(job))
    result = work.result_of(job)
    shell.shows_models([job.request.model] if job.request.model else [])
    if job.study is EVALUATE:  # these two pages add links or a file to what the presenter gives
        tagging.show_evaluation(result)
    elif job.study is TAG:
        tagging.show_tagged(result)
    else:
        blocks.show(result, job.study.present(result))


def _links_of_a_run(job: queue.Job) -> None:
    if job.study not in (TRAIN, FIT_CHARACTERS):
        return
    if (name := work.result_of(job).name) in links.listed_models():
        navigation.link("models", say("Its model"), model=name)
    if reviews.reviewed_source(access.person(), data := job.request.options.get("data", "")):
        navigation.link("tag", say("Its review"), section="review", data=data)


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    widgets.line(title)
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.note(f"{_whose(holdings.holders(job.thing))} · {details}" if access.is_owner() else details)
        if job.state == "done" and job.kind == SCAN.name:
            saved = PurePath(job.request.options.get("saved", "")).name  # of a job that added a placebo
            navigation.link("corpus", say("Open"), scan=job.status.scan or saved)
        elif job.state == "done" and job.study is REVIEW:
            order = job.request
            corpus = {"data": None if order.data == SAMPLE else order.data, "n": order.sample or ""}
            state = {"model": order.model, "seed": order.seed or None, "rules": order.options.get("rules"), **corpus}
            navigation.link("tag", say("Open"), section="review", **state)
        elif job.state == "done":
            opening = partial(address.put, job=job.id)
            st.button(say("Open"), f"open:{job.id}", type="tertiary", icon=":material/arrow_forward:", on_click=opening)
            _links_of_a_run(job)
    if job.active:
        work.watch(job)
    elif job.state != "done":
        work.outcome(job)
