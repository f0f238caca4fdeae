"""Every job with its result, and for the owner, what is stored."""

import streamlit as st

from kattn_core.base.result import Origin
from kattn_core.base.wording import say, worded
from kattn_core.dashboard import access, address, blocks, navigation, widgets, work
from kattn_core.figures.blocks import Table
from kattn_core.figures.cells import cell
from kattn_core.jobs import queue, stored
from kattn_core.studies.table import DATA, SCAN

_JOBS_A_PAGE = 8


def jobs(_: object) -> None:
    if (opened := queue.get(address.get("job") or "")) and opened.state == "done":
        st.button(say("All jobs"), on_click=address.put, args=("job",), icon=":material/arrow_back:")
        widgets.line(*work.summary(opened))
        found = work.result_of(opened)
        blocks.show(found, opened.study.present(found))
        return
    listed = [job for job in queue.everything() if job.active or job.kind != DATA.name]
    if not listed:
        widgets.line(say("No job has been run yet."))
    place, page = st.container(), address.page_number("jobs_page", -(-len(listed) // _JOBS_A_PAGE))
    for job in listed[(page - 1) * _JOBS_A_PAGE : page * _JOBS_A_PAGE]:
        with place.container(border=True):
            _card(job)


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    widgets.line(title)
    with st.container(horizontal=True, vertical_alignment="center"):
        widgets.note(details)
        if job.state == "done" and job.kind == SCAN.name:
            navigation.link("corpus", say("Open"), scan=job.status.scan)
        elif job.state == "done":
            st.button(
                say("Open"),
                key=f"open:{job.id}",
                type="tertiary",
                icon=":material/arrow_forward:",
                on_click=address.put,
                kwargs={"job": job.id},
            )
    if job.active:
        work.watch(job)
    elif job.state != "done":
        work.outcome(job)


def stored_items(_: object) -> None:
    if not access.may("delete"):
        st.info(widgets.literal(say("On this server, only its owner can see and delete what is stored.")))
        widgets.note(access.OWNERS_LOGIN)
        return
    items, cap, total = stored.items(), stored.cap(), stored.size_text(stored.total_size())
    if cap:
        widgets.line(
            say(
                "{used} are stored, of the {most} that KATTN_STORAGE_GB allows.", used=total, most=stored.size_text(cap)
            )
        )
    else:
        widgets.line(say("{used} are stored. Set KATTN_STORAGE_GB to cap the total.", used=total))
    rows = [
        {
            say("Kind"): worded(stored.KINDS[item.kind]),
            say("Name"): worded(item.name),
            say("Date"): item.date,
            say("Size"): cell(stored.size_text(item.size), value=item.size),
        }
        for item in items
    ]
    blocks.Canvas(Origin("kattn")).draw([Table("stored", rows)])
    names = {
        item.id: f"{worded(stored.KINDS[item.kind])}: {worded(item.name)} · {item.date} · {item.id[-4:]}"
        for item in items
    }
    with st.form("delete", border=False, clear_on_submit=True), widgets.row():
        unwanted = st.multiselect(say("To delete"), list(names), format_func=names.__getitem__, placeholder=say("None"))
        is_deleting = st.form_submit_button(say("Delete for good"), icon=":material/delete:")
    if is_deleting and unwanted:
        stored.delete(unwanted)
        if f"model:{address.get('model')}" in unwanted:
            address.put("model")
        st.rerun()
