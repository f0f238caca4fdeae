"""The forms that start a training run, or the fitting of a character head."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.messages import Message, say, worded
from kattn_core.base.progress import duration
from kattn_core.base.result import Origin
from kattn_core.dashboard import access, address, corpora, forms, models, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.views import training_runs
from kattn_core.figures.blocks import Metrics
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.model.info import short_name
from kattn_core.studies.corpus import CorpusResult
from kattn_core.studies.table import FIT_CHARACTERS, TRAIN
from kattn_core.training.recipe import KLUE_TRAIN, PAPER_BASE, CharacterHeadRequest, Recipe
from kattn_core.training.splits import require_enough, too_few_note
from kattn_core.training.type_plan import TypePlan

if TYPE_CHECKING:
    from kattn_core.training.forecast import Forecast

_KINDS = {
    "paper": Message("The paper's model"),
    "own": Message("A tagger of my own"),
    "characters": Message("A character head"),
}
_CHOSEN_FOR_THE_DATA = ("epochs", "learning_rate", "lora_rank", "warmup", "frozen_share")


@dataclass(frozen=True)
class _Data:
    """A source, and what was read from it. A hub data set is read only by the run."""

    source: str
    preview: CorpusResult | None

    @property
    def name(self) -> str:
        return self.preview.name if self.preview else self.source


def show(chosen: models.Chosen) -> None:
    training_runs.show()
    has_corpus = address.get("from") or address.get("data")
    kind = widgets.switch(say("What to train"), "train", _KINDS, default="own" if has_corpus else "paper")
    if kind == "paper":
        training_runs.show_offer()
    elif not access.may("train"):
        st.info(widgets.literal(f"{say('On this server, only its owner can start training.')} {worded(access.WAY_IN)}"))
    elif kind == "own":
        _tagger(chosen)
    else:
        _character_head(chosen)


def _tagger(chosen: models.Chosen) -> None:
    widgets.line(
        say(
            "Teach a tagger a new type, or correct one that it has. Label only the types that you care about, but all "
            "their names in each sentence: it keeps the others."
        )
    )
    may_name_it = access.may("paths") or not PurePath(chosen.name).is_absolute()
    with widgets.row():
        usual = {"base": chosen.name if may_name_it else PAPER_BASE}
        texts = forms.settings(Recipe, "base", defaults=usual, width=360)
        with st.popover(say("Training settings")):
            widgets.note(say("What you leave empty is chosen for the base and the data."))
            others = [name for name in forms.labelled(Recipe) if name not in ("base", *_CHOSEN_FOR_THE_DATA)]
            texts |= forms.settings(Recipe, *_CHOSEN_FOR_THE_DATA, *others, width=340)
    if not (data := _chosen_data(Recipe.from_text(texts).limit)):
        return
    request = Recipe.from_text(texts, **_sources(data))
    models.require_permission(request.base)
    expected = _forecast(request, data)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            is_started = st.button(say("Start training"), type="primary")
            widgets.line(
                _fates(expected.types) if expected else say("The run says how long it will take after its first steps.")
            )
        if expected and (too_few := _too_few(data, expected)):
            st.warning(widgets.literal(too_few))
        if expected:
            Canvas(Origin(request.base)).draw([_costs(expected)])
    if is_started:
        training_runs.start_training(work.Task.of(TRAIN, request, title=f"{short_name(request.base)}, {data[0].name}"))
        st.rerun()
    if not any(part.source.startswith(UPLOAD) for part in data):
        st.code(shlex.join(["kattn", "train", *request.arguments()]), language=None, wrap_lines=True)


def _forecast(request: Recipe, data: Sequence[_Data]) -> "Forecast | None":
    device = models.device()
    from kattn_core.training.forecast import KLUE_SIZE, DataSize, forecast

    if (read := data[0].preview) is None:
        return forecast(request, KLUE_SIZE, device) if request.data == KLUE_TRAIN else None
    for_figures = data[1].preview.count if data[1:] and data[1].preview else None
    return forecast(request, DataSize(read.types, read.count, read.characters / read.count, for_figures), device)


def _too_few(data: Sequence[_Data], expected: "Forecast") -> Message | None:
    """Where the figures will come from a held-out part."""
    if data[1:] or (read := data[0].preview) is None:
        return None
    names = read.entities * expected.sentences // read.count
    return too_few_note(expected.sentences, names, to_compare=bool(expected.types.heirs))


def _costs(expected: "Forecast") -> Metrics:
    recipe, price = expected.recipe, expected.price
    way = say("a small adapter (LoRA) is trained") if recipe.lora_rank else say("every weight is trained")
    items = [
        (say("Base model"), short_name(recipe.base), way),
        (
            say("Sentences"),
            f"{expected.sentences:,}",
            say("{epochs:g} pass{epochs:/es} over them", epochs=recipe.epochs),
        ),
        (say("Time"), worded(duration(price.seconds)), say("about, on this machine")),
        (say("Memory"), f"{price.memory_gb:.1f} GB", say("about")),
    ]
    return Metrics(items)


def _fates(types: TypePlan) -> str:
    learnt_anew = [kind for kind in types.labelled if kind not in types.new]
    fates = [
        (Message("It will learn {types} as new.", types=", ".join(types.new)), types.new),
        (Message("It will improve on {types} from your labels.", types=", ".join(learnt_anew)), learnt_anew),
        (Message("It will keep {types}.", types=", ".join(types.kept)), types.kept),
        (Message("It will forget {types}.", types=", ".join(types.dropped)), types.dropped),
    ]
    return " ".join(worded(fate) for fate, kinds in fates if kinds)


def _character_head(chosen: models.Chosen) -> None:
    widgets.line(
        say(
            "A character head lets {name} end a name inside a token, so that a fused particle is left out. The model's "
            "own weights and its attention stay as they are. It is best fitted on the model's training sentences, and "
            "takes little more than one pass over them.",
            name=short_name(chosen.name),
        )
    )
    texts = forms.settings(CharacterHeadRequest, "limit", width=150)
    if not (data := _chosen_data(CharacterHeadRequest.from_text(texts).limit)):
        return
    request = CharacterHeadRequest.from_text(texts, **_sources(data))
    if st.button(say("Fit the character head"), type="primary"):
        training_runs.start_training(chosen.task(FIT_CHARACTERS, request, title=data[0].name))
        st.rerun()


def _chosen_data(limit: int | None) -> list[_Data]:
    """What to train on, then any other corpus to test on. Empty until all that was chosen has been read."""
    left, right = st.columns(2, border=True)
    with left:
        training = _read(corpora.Picker(None, say("Sentences to train on"), "file"), "")
    with right:
        held_out = Message("A held-out part, or its validation split")
        picker = corpora.Picker(None, say("Sentences to test on"), "none", "eval_", held_out)
        testing = _read(picker, "eval_")
    if training is None or (testing is None and picker.kind != "none"):
        return []
    counts = [count for count in (limit, training.preview.count if training.preview else None) if count]
    if counts and testing is None and training.source != KLUE_TRAIN:
        require_enough(training.name, min(counts))
    return [training, testing] if testing else [training]


def _read(picker: corpora.Picker, key: str) -> _Data | None:
    if (source := picker.source()) is None:
        return None
    if source != SAMPLE and not source.startswith(UPLOAD):
        return _Data(source, None)
    if (corpus := corpora.read(source, key)) is None:
        return None
    corpora.require_labels(corpus)
    return _Data(source, corpus.preview)


def _sources(data: Sequence[_Data]) -> dict[str, str]:
    return dict(zip(("data", "eval_data"), (part.source for part in data), strict=False))
