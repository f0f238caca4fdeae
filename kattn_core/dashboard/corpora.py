"""Picking a corpus, and previewing how it was read. Only a worker reads one, since it may be large."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache

import streamlit as st

from kattn_core.base.messages import InputError, Message, joined, say
from kattn_core.base.request import Request
from kattn_core.corpora.archives import is_exported_scan
from kattn_core.corpora.options import MAX_UPLOAD_BYTES, MEGABYTE, ReadOptions
from kattn_core.dashboard import access, address, forms, links, navigation, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.jobs import stored
from kattn_core.jobs.queue import Order
from kattn_core.jobs.uploads import SAMPLE, UPLOAD, find_upload, keep_upload, open_source, rule_uploads
from kattn_core.loading.options import Selection
from kattn_core.scans import repository, slices
from kattn_core.store import holdings
from kattn_core.studies.corpus import CorpusRequest, CorpusResult, describe, facts
from kattn_core.studies.table import DATA

_SOURCES = {
    SAMPLE: SAMPLE,
    "klue": "klue/klue:ner:validation",
    "klue-train": "klue/klue:ner:train",
    "klue-dp": "klue/klue:dp:validation",
}
_OWN_KINDS = {SAMPLE: Message("The model-labelled sample"), "file": Message("Files of mine")}
_HUB_KINDS = {
    "klue": Message("KLUE-NER validation, from the hub"),
    "klue-train": Message("KLUE-NER train, from the hub"),
    "klue-dp": Message("KLUE-DP trees, from the hub"),
    "hub": Message("Another hub data set"),
}
ABOUT_THE_CORPUS = ("scan", "empty_rows", "relation", *slices.FIELDS)
_PREVIEW = CorpusRequest(show=3)


def _resting_on(key: str) -> tuple[str, ...]:
    """What leaves the address with the corpus under `key`. A page's second corpus takes nothing with it."""
    return ABOUT_THE_CORPUS if key == "data" else ()


def _uploaded(key: str) -> str | None:
    """The source that the address holds under `key`, after taking in any new files or correction."""
    state = st.session_state

    def choose(source: str) -> None:
        address.put(*_resting_on(key), **{key: source})

    def take(files: Sequence[tuple[str, bytes]], options: ReadOptions) -> None:
        stored.require_room(sum(len(data) for _, data in files))
        stored.inherit()
        source = keep_upload(files, options)
        holdings.give([source], access.person())
        # A refused upload isn't kept on the server, so its correction needs this copy.
        state[f"upload:{key}"] = source, files, options
        _reading(source).start()
        choose(source)

    given = widgets.taken(f"files:{key}")
    about = say(
        "KLUE, CoNLL, CoNLL-U, inline marks, brat, JSON, CSV, Excel, Parquet or plain text. Several files, or a zip, "
        "are one corpus."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.file_uploader(
            say("Files"),
            key=widgets.fresh_key(f"files:{key}"),
            accept_multiple_files=True,
            max_upload_size=MAX_UPLOAD_BYTES // MEGABYTE,
            help=about,
        )
        buttons = st.container(width="content")
    files = []
    for file in given or ():
        if is_exported_scan(file.getvalue()):
            scan_id = imported_scan(file.name, file.getvalue())
            note = say("{name} is an exported scan, not a corpus. It is now among your saved scans.", name=file.name)
            st.info(widgets.literal(note))
            navigation.link("corpus", say("Open the scan"), scan=scan_id)
        else:
            files.append((file.name, file.getvalue()))
    if files:
        take(files, ReadOptions())
    source = address.get(key) or ""
    with buttons:
        _earlier(key, source, choose)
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
    stored.inherit()
    scan_id = repository.import_scan(data, name)
    holdings.give([f"scan:{scan_id}"], access.person())
    return scan_id


def _earlier(key: str, present: str, choose: Callable[[str], None]) -> None:
    """The visitor's own uploads, and the published ones."""
    left_out = {present, *rule_uploads()}
    names = {item.id: joined([item.name, item.date]) for item in stored.uploads() if item.id not in left_out}
    if offered := {source: names[source] for source in links.openable(names)}:
        label = say("Earlier uploads")
        widgets.launcher(
            label, f"earlier:{key}", offered, choose, placeholder=label, label_visibility="collapsed", width=280
        )


def _corrections(now: ReadOptions, source: str) -> ReadOptions | None:
    with st.popover(say("Correct how it is read")), st.form(f"corrections:{source}", border=False):
        values = {name: forms.field(ReadOptions, name, value) for name, value in asdict(now).items()}
        if st.form_submit_button(say("Read it this way"), type="primary"):
            return ReadOptions(**values)
    return None


@dataclass(frozen=True)
class Choice:
    """A seeded `sample` of the sentences of `source`, or with None all of them. `preview` is of the whole."""

    source: str
    preview: CorpusResult
    sample: int | None = None
    seed: int = 0

    @property
    def count(self) -> int:
        return self.sample or self.preview.count

    @property
    def characters(self) -> float:
        return self.preview.characters * self.count / self.preview.count

    @property
    def is_sample(self) -> bool:
        return self.source == SAMPLE


class Picker:
    """Make it inside a row of controls, and call `chosen` below that row. `prefix` keeps a page's second one apart."""

    def __init__(
        self,
        most: int | None,
        label: str | None = None,
        default: str = SAMPLE,
        prefix: str = "",
        unset: Message | None = None,
    ) -> None:
        self._data_key, self._prefix = f"{prefix}data", prefix
        has_hub = access.may("hub") or address.get("key")  # a link may be to a result on a hub data set
        kinds = ({"none": unset} if unset else {}) | _OWN_KINDS | (_HUB_KINDS if has_hub else {})
        if not prefix:
            taken = kinds if default == SAMPLE else ["file"]
            address.follow("from", "data", applies=lambda earlier: _can_follow(earlier, taken))
        if given := address.get(self._data_key):
            default = _kind_of(given)
        clears = (self._data_key, *_resting_on(self._data_key))
        self.kind = widgets.menu(
            label or say("Corpus"), f"{prefix}from", kinds, default=default, clears=clears, width=300
        )
        self._sample = forms.setting(Selection, "sample", str(most), clears=("scan",), width=150) if most else None

    def source(self) -> str | None:
        """None until there is something to read."""
        if self.kind == "file":
            return _uploaded(self._data_key)
        if self.kind != "hub":
            return _SOURCES.get(self.kind)
        key = self._data_key
        name = address.text(say("Name on the hub"), key, clears=_resting_on(key), placeholder="owner/name:config:split")
        if name.strip().startswith(UPLOAD):
            raise InputError("{name} is not a hub data set. Give a name such as klue/klue:ner:validation.", name=name)
        return name.strip() or None

    def chosen(self) -> Choice:
        """The rest of the page waits until a corpus has been read."""
        selection = Selection.from_text({"sample": self._sample} | forms.given(Selection, "seed"))
        if selection.sample is not None and selection.sample < 1:
            raise InputError("Can't take {count} sentences. Ask for 1 or more.", count=selection.sample)
        if (source := self.source()) is None or (whole := read(source, self._prefix)) is None:
            raise widgets.Waiting
        sample = selection.sample if selection.sample and selection.sample < whole.preview.count else None
        return replace(whole, sample=sample, seed=selection.seed)


def _kind_of(source: str) -> str:
    return "file" if source.startswith(UPLOAD) else "hub"


def address_of(source: str) -> dict[str, str]:
    """What a page's address holds when its corpus is `source`."""
    return {"from": SAMPLE} if source == SAMPLE else {"from": _kind_of(source), "data": source}


def _can_follow(earlier: dict[str, str], taken: Collection[str]) -> bool:
    """Whether the corpus of an earlier page is of a kind that is `taken` here, and can still be opened."""
    if not (source := earlier.get("data")):
        return earlier["from"] in taken and earlier["from"] in _SOURCES
    if _kind_of(source) == "hub":
        return "hub" in taken
    return bool(find_upload(source) and links.openable([source]))


def study_controls(
    kind: type[Request], most: int, without: tuple[str, ...] = ()
) -> tuple[Picker, dict[str, str | None]]:
    """A corpus, how many of its sentences, and the study's own settings, for inside a row."""
    picker = Picker(most)
    with st.popover(say("Settings of the study")):
        texts = forms.settings(kind, *(name for name in forms.labelled(kind) if name not in without), width=340)
        forms.setting(Selection, "seed", width=340)
    return picker, texts


def for_study(
    kind: type[Request], most: int, without: tuple[str, ...] = (), about: str = ""
) -> tuple[Choice, dict[str, str | None]]:
    """What was chosen in a row that holds only those controls, with a note `about` the study below it."""
    with widgets.row():
        picker, texts = study_controls(kind, most, without)
    widgets.note(about)
    return picker.chosen(), texts


@cache
def sample_choice() -> Choice:
    return Choice(SAMPLE, describe(open_source(SAMPLE), _PREVIEW))


def read(source: str, key: str = "") -> Choice | None:
    """With its preview drawn. None while it is being read, or if it was refused."""
    if source == SAMPLE:
        return sample_choice()
    task = _reading(source)
    job = task.job()
    if source.startswith(UPLOAD) and find_upload(source) is None:
        gone = Message("This server doesn't have that file, or no longer does. Upload it again.")
        raise InputError(job.error if job and job.error else gone)
    if (preview := task.result()) is None:
        return None
    _, *rest = DATA.present(preview)
    widgets.warnings(preview.notes)
    with st.expander(widgets.literal(say("What was read: {facts}", facts=facts(preview)))):
        Canvas(preview.origin(), key=f"preview{key}").draw(rest)
    return Choice(source, preview)


def require_labels(choice: Choice) -> None:
    if not choice.preview.labelled:
        raise InputError(
            "{name} has no entity labels. Give a labelled file, such as KLUE's TSV.", name=choice.preview.name
        )


def _reading(source: str) -> work.Task[CorpusResult]:
    upload = find_upload(source)
    return work.Task(DATA, Order(_PREVIEW.changed(), data=source), upload.name if upload else source, str(DATA.lane))
