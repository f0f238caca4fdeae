"""Picking a corpus, and previewing how it was read. Only a worker reads one, since it may be large."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache

import streamlit as st

from kattn_core.base.errors import InputError
from kattn_core.base.request import Request
from kattn_core.base.wording import Message, say
from kattn_core.dashboard import access, address, forms, upload_box, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.jobs.order import Order
from kattn_core.jobs.uploads import SAMPLE, UPLOAD, find_upload, open_source
from kattn_core.loading.sources import Selection
from kattn_core.studies.corpus.presenter import facts
from kattn_core.studies.corpus.request import CorpusRequest
from kattn_core.studies.corpus.result import CorpusResult
from kattn_core.studies.corpus.run import describe
from kattn_core.studies.table import DATA

HUB_SOURCES = {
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
ABOUT_THE_CORPUS = (
    "scan",
    "empty_rows",
    "type",
    "length",
    "distance",
    "source",
    "correct",
    "follows",
    "repeat",
    "relation",
)
_PREVIEW = CorpusRequest(show=3)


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
            _follow_the_visitor(kinds if default == SAMPLE else ["file"])
        given = address.get(self._data_key) or ""
        default = "file" if given.startswith(UPLOAD) else "hub" if given else default
        clears = (self._data_key, *ABOUT_THE_CORPUS)
        self.kind = widgets.menu(
            label or say("Corpus"), f"{prefix}from", kinds, default=default, clears=clears, width=300
        )
        self._texts = {}
        if most:
            self._texts = forms.settings(
                Selection, "sample", defaults={"sample": str(most)}, clears=("scan",), width=150
            )

    def source(self) -> str | None:
        """None until there is something to read."""
        if self.kind == "file":
            return upload_box.uploaded(self._data_key, ABOUT_THE_CORPUS, on_new=lambda source: _reading(source).start())
        if self.kind != "hub":
            return {SAMPLE: SAMPLE, **HUB_SOURCES}.get(self.kind)
        name = address.text(
            say("Name on the hub"), self._data_key, clears=ABOUT_THE_CORPUS, placeholder="owner/name:config:split"
        )
        if name.strip().startswith(UPLOAD):
            raise InputError("{name} is not a hub data set. Give a name such as klue/klue:ner:validation.", name=name)
        return name.strip() or None

    def chosen(self) -> Choice | None:
        selection = Selection.from_text(self._texts | forms.given(Selection, "seed"))
        if selection.sample is not None and selection.sample < 1:
            raise InputError("Can't take {count} sentences. Ask for 1 or more.", count=selection.sample)
        if (source := self.source()) is None or (whole := read(source, self._prefix)) is None:
            return None
        sample = selection.sample if selection.sample and selection.sample < whole.preview.count else None
        return replace(whole, sample=sample, seed=selection.seed)


def _follow_the_visitor(taken: Collection[str]) -> None:
    """A page whose address names no corpus starts with the one chosen last, if that is of a kind in `taken`."""
    if chosen := address.matching("from", "data"):
        st.session_state["carried:corpus"] = chosen
    elif earlier := st.session_state.get("carried:corpus"):
        kind = earlier.get("from") or ("file" if earlier["data"].startswith(UPLOAD) else "hub")
        if kind in taken and (kind not in ("file", "hub") or earlier.get("data")):
            address.keep(**earlier)


def study_controls(
    kind: type[Request], most: int, without: tuple[str, ...] = ()
) -> tuple[Picker, dict[str, str | None]]:
    """A corpus, how many of its sentences, and the study's own settings, for inside a row."""
    picker = Picker(most)
    with st.popover(say("Settings of the study")):
        texts = forms.settings(kind, *(name for name in forms.labelled(kind) if name not in without), width=340)
        forms.settings(Selection, "seed", width=340)
    return picker, texts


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
