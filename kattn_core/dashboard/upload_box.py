"""Uploading a corpus's files, and correcting how they are read. The address names the upload, not the widget."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import streamlit as st

from kattn_core.base.wording import joined, say, worded
from kattn_core.corpora.archives import is_exported_scan
from kattn_core.corpora.limits import MAX_UPLOAD_BYTES, MEGABYTE
from kattn_core.corpora.options import ReadOptions
from kattn_core.dashboard import access, address, links, navigation, widgets
from kattn_core.jobs import stored
from kattn_core.jobs.inheriting import inherit
from kattn_core.jobs.uploads import UPLOAD, find_upload, keep_upload
from kattn_core.scans import repository
from kattn_core.store import holdings

Files = Sequence[tuple[str, bytes]]


def uploaded(key: str, clears: Sequence[str], on_new: Callable[[str], None]) -> str | None:
    """The source that the address holds under `key`, after taking in any new files or correction."""
    state = st.session_state

    def take(files: Files, options: ReadOptions) -> None:
        stored.require_room(sum(len(data) for _, data in files))
        inherit()
        source = keep_upload(files, options)
        holdings.give([source], access.person())
        # A refused upload isn't kept on the server, so its correction needs this copy.
        state[f"upload:{key}"] = source, files, options
        on_new(source)
        address.put(*clears, **{key: source})

    # A new key empties the box, so that its files can't overrule the address after Back.
    turn = state.get(f"upload turn:{key}", 0)
    if given := state.get(f"files:{key}:{turn}"):
        state[f"upload turn:{key}"] = turn = turn + 1
    about = say(
        "KLUE, CoNLL, CoNLL-U, inline marks, brat, JSON, CSV, Excel, Parquet or plain text. Several files, or a zip, "
        "are one corpus."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.file_uploader(
            say("Files"),
            key=f"files:{key}:{turn}",
            accept_multiple_files=True,
            max_upload_size=MAX_UPLOAD_BYTES // MEGABYTE,
            help=about,
        )
        buttons = st.container(width="content")
    files = []
    for file in given or ():
        if is_exported_scan(file.getvalue()):
            _offer_scan(file.name, imported_scan(file.name, file.getvalue()))
        else:
            files.append((file.name, file.getvalue()))
    if files:
        take(files, ReadOptions())
    source = address.get(key) or ""
    with buttons:
        _earlier(key, clears, source)
    # A correction is stored as a new upload, so it is not for those who can only look at a published one.
    upload = find_upload(source) if access.is_owner() or access.person() in holdings.holders(source) else None
    held_source, held_files, held_options = state.get(f"upload:{key}", (None, (), None))
    if upload or held_source == source:
        with buttons:
            corrected = _corrections(upload.options if upload else held_options, source)
        if corrected:
            take(upload.contents() if upload else held_files, corrected)
            st.rerun()
    return source if source.startswith(UPLOAD) else None


def imported_scan(name: str, data: bytes) -> str:
    """Keep an exported scan as this visitor's, and give its id."""
    stored.require_room(len(data))
    inherit()
    scan_id = repository.import_scan(data, name)
    holdings.give([f"scan:{scan_id}"], access.person())
    return scan_id


def _offer_scan(name: str, scan_id: str) -> None:
    note = say("{name} is an exported scan, not a corpus. It is now among your saved scans.", name=name)
    st.info(widgets.literal(note))
    navigation.link("corpus", say("Open the scan"), scan=scan_id)


def _earlier(key: str, clears: Sequence[str], present: str) -> None:
    """The visitor's own uploads, and the published ones."""
    names = {item.id: joined([item.name, item.date]) for item in stored.uploads() if item.id != present}
    if not (sources := links.openable(names)):
        return
    widgets.launcher(
        say("Earlier uploads"),
        f"earlier:{key}",
        {source: names[source] for source in sources},
        lambda source: address.put(*clears, **{key: source}),
        placeholder=say("Earlier uploads"),
        label_visibility="collapsed",
        width=280,
    )


def _corrections(now: ReadOptions, source: str) -> ReadOptions | None:
    with st.popover(say("Correct how it is read")), st.form(f"corrections:{source}", border=False):
        values: dict[str, object] = {}
        for name, value in asdict(now).items():
            option = ReadOptions.options()[name]
            label, about = worded(option.label or name), widgets.literal(option.help)
            if isinstance(value, bool):
                values[name] = st.checkbox(label, value, help=about)
            elif option.suggestions:
                place = option.suggestions.index(value) if value in option.suggestions else None
                values[name] = st.selectbox(label, option.suggestions, place, placeholder=say("Automatic"), help=about)
            else:
                typed = st.text_input(label, value or "", placeholder=say("Automatic"), help=about)
                values[name] = typed.strip() or None
        if st.form_submit_button(say("Read it this way"), type="primary"):
            return ReadOptions.from_text({}, **values)
    return None
