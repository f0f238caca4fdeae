"""Training from a page: the forms that start a run, and the latest runs' progress, questions and results."""

import shlex
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING

import streamlit as st

from kattn_core.base.messages import Message, duration, joined, say, worded
from kattn_core.base.result import Origin
from kattn_core.dashboard import access, address, corpora, forms, models, navigation, widgets, work
from kattn_core.dashboard.blocks import Canvas
from kattn_core.dashboard.views import rules
from kattn_core.evaluation import schema
from kattn_core.figures.blocks import Html
from kattn_core.figures.markup import metrics
from kattn_core.jobs import queue
from kattn_core.jobs.uploads import SAMPLE, UPLOAD
from kattn_core.jobs.worker import serving
from kattn_core.loading import registry
from kattn_core.model.info import short_name
from kattn_core.studies.corpus import CorpusResult
from kattn_core.studies.table import FIT_CHARACTERS, TRAIN
from kattn_core.studies.training.presenter import verdict
from kattn_core.training.recipe import KLUE_TRAIN, PAPER_BASE, QUICK_RECIPE, CharacterHeadRequest, Recipe
from kattn_core.training.result import Trained
from kattn_core.training.splits import require_enough, too_few_note
from kattn_core.training.type_plan import TypePlan, slip_answers

if TYPE_CHECKING:
    from kattn_core.training.forecast import Forecast

_KINDS = {
    "paper": Message("The paper's model"),
    "own": Message("A tagger of my own"),
    "characters": Message("A character head"),
}
_OWNER_ONLY = joined([Message("On this server, only its owner can start training."), access.WAY_IN], " ")
_CHOSEN_FOR_THE_DATA = ("epochs", "learning_rate", "lora_rank", "warmup", "frozen_share")
_FINISHED_SHOWN = 3


@dataclass(frozen=True)
class _Data:
    """A source, and what was read from it. A hub data set is read only by the run."""

    source: str
    preview: CorpusResult | None

    @property
    def name(self) -> str:
        return self.preview.name if self.preview else self.source


def show(chosen: models.Chosen) -> None:
    _latest_runs()
    has_corpus = address.get("from") or address.get("data")
    kind = widgets.switch(say("What to train"), "train", _KINDS, default="own" if has_corpus else "paper")
    if kind == "paper":
        show_offer()
    elif not access.may("train"):
        st.info(widgets.literal(_OWNER_ONLY))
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
        texts = {"base": forms.setting(Recipe, "base", chosen.name if may_name_it else PAPER_BASE, width=360)}
        with st.popover(say("Training settings")):
            widgets.note(say("What you leave empty is chosen for the base and the data."))
            others = [name for name in forms.labelled(Recipe) if name not in ("base", *_CHOSEN_FOR_THE_DATA)]
            texts |= forms.settings(Recipe, *_CHOSEN_FOR_THE_DATA, *others, width=340)
        texts["rules"] = rules.picker()
    data, to_test_on = _chosen_data(Recipe.from_text(texts).limit)
    request = Recipe.from_text(texts, data=data.source, eval_data=to_test_on and to_test_on.source)
    models.require_permission(request.base)
    expected = _forecast(request, data, to_test_on)
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            is_started = st.button(say("Start training"), type="primary")
            widgets.line(
                _fates(expected.types) if expected else say("The run says how long it will take after its first steps.")
            )
        if expected and not to_test_on and (too_few := _too_few(data, expected)):
            st.warning(widgets.literal(too_few))
        if expected:
            Canvas(Origin(request.base)).draw([_costs(expected)])
    if is_started:
        _start(work.Task.of(TRAIN, request, title=f"{short_name(request.base)}, {data.name}"))
        st.rerun()
    if not request.rules and not any(part.source.startswith(UPLOAD) for part in (data, to_test_on) if part):
        st.code(shlex.join(["kattn", "train", *request.arguments()]), language=None, wrap_lines=True)


def _forecast(request: Recipe, data: _Data, to_test_on: _Data | None) -> "Forecast | None":
    device = models.device()
    from kattn_core.training.forecast import KLUE_SIZE, DataSize, forecast

    if (read := data.preview) is None:
        return forecast(request, KLUE_SIZE, device) if request.data == KLUE_TRAIN else None
    for_figures = to_test_on.preview.count if to_test_on and to_test_on.preview else None
    return forecast(request, DataSize(read.types, read.count, read.characters / read.count, for_figures), device)


def _too_few(data: _Data, expected: "Forecast") -> Message | None:
    """Where the figures will come from a held-out part."""
    if (read := data.preview) is None:
        return None
    names = read.entities * expected.sentences // read.count
    return too_few_note(expected.sentences, names, to_compare=bool(expected.types.heirs))


def _costs(expected: "Forecast") -> Html:
    recipe = expected.recipe
    way = say("a small adapter (LoRA) is trained") if recipe.lora_rank else say("every weight is trained")
    passes = say("{epochs:g} pass{epochs:/es} over them", epochs=recipe.epochs)
    items = [
        (say("Base model"), short_name(recipe.base), way),
        (say("Sentences"), f"{expected.sentences:,}", passes),
        (say("Time"), worded(duration(expected.seconds)), say("about, on this machine")),
        (say("Memory"), f"{expected.memory_gb:.1f} GB", say("about")),
    ]
    return metrics(items)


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
    data, to_test_on = _chosen_data(CharacterHeadRequest.from_text(texts).limit)
    request = CharacterHeadRequest.from_text(texts, data=data.source, eval_data=to_test_on and to_test_on.source)
    if st.button(say("Fit the character head"), type="primary"):
        _start(chosen.task(FIT_CHARACTERS, request, title=data.name))
        st.rerun()


def _chosen_data(limit: int | None) -> tuple[_Data, _Data | None]:
    """What to train on, then any other corpus to test on. The rest of the page waits until both have been read."""
    left, right = st.columns(2, border=True)
    with left:
        training = read_labelled(corpora.Picker(None, say("Sentences to train on"), "file"), "")
    with right:
        held_out = Message("A held-out part, or its validation split")
        picker = corpora.Picker(None, say("Sentences to test on"), "none", "eval_", held_out)
        testing = read_labelled(picker, "eval_")
    if training is None or (testing is None and picker.kind != "none"):
        raise widgets.Waiting
    counts = [count for count in (limit, training.preview.count if training.preview else None) if count]
    if counts and testing is None and training.source != KLUE_TRAIN:
        require_enough(training.name, min(counts))
    return training, testing


def read_labelled(picker: corpora.Picker, key: str) -> _Data | None:
    if (source := picker.source()) is None:
        return None
    if source != SAMPLE and not source.startswith(UPLOAD):
        return _Data(source, None)
    if (corpus := corpora.read(source, key)) is None:
        return None
    corpora.require_labels(corpus)
    return _Data(source, corpus.preview)


def show_offer() -> None:
    device = models.device()
    from kattn_core.training.forecast import KLUE_SIZE, cost_of_papers_model, forecast_for

    quick = forecast_for(QUICK_RECIPE, KLUE_SIZE, device)
    with st.container(border=True):
        widgets.line(worded(cost_of_papers_model(device)))
        if not access.may("train"):
            widgets.note(_OWNER_ONLY)
            return
        with widgets.row():
            if st.button(say("Train the paper's model"), type="primary"):
                _start_offered(Recipe())
            label = say("Quick recipe for a laptop, about {time}", time=duration(quick.seconds))
            if st.button(label, key="quick recipe"):
                _start_offered(QUICK_RECIPE)
        widgets.note(
            say(
                "The quick recipe takes one pass over {count:,} sentences, and will tag less well. Either becomes the "
                "default model if it tests well. Both label every token, where the paper says that it labels only "
                "first subwords.",
                count=QUICK_RECIPE.limit,
            )
        )


def _start(task: work.Task[Trained]) -> None:
    """A run that was finished and has since been deleted is run again."""
    task.start(is_stale=lambda job: registry.readable(work.result_of(job).name) is None)
    widgets.bring_into_view("runs")


def _start_offered(recipe: Recipe) -> None:
    _start(work.Task.of(TRAIN, recipe, title=f"{recipe.base}, {recipe.data}"))
    navigation.go("tag", section="train")


def _latest_runs() -> None:
    widgets.scroll_target("runs")
    jobs = [job for job in work.jobs() if job.study in (TRAIN, FIT_CHARACTERS)]
    for job in [*(job for job in jobs if job.active), *[job for job in jobs if not job.active][:_FINISHED_SHOWN]]:
        with st.container(border=True):
            _card(job)


def _card(job: queue.Job) -> None:
    title, details = work.summary(job)
    widgets.line(title)
    answers = _answers(job) if job.state == "failed" and access.may("train") else {}
    if not answers:
        widgets.note(details)
    if job.active:
        work.watch(job, redraw=lambda latest: latest.state)
    elif answers:
        if answer := widgets.question(job.error or "", answers, job.id):
            _run_answered(job, *answer)
    elif job.state != "done":
        work.outcome(job)
        if access.may("train") and st.button(say("Run again"), key=f"again:{job.id}"):
            work.Task(job.study, job.request, job.title, job.lane).start()
            st.rerun()
    elif registry.readable((trained := work.result_of(job)).name) is None:
        widgets.note(say("Its model has been deleted."))
    else:
        Canvas(trained.origin(), key=job.id).draw(list(verdict(trained)))
        widgets.warnings(trained.notes)
        if st.button(say("Use this model"), key=f"use:{job.id}"):
            navigation.go("models", model=trained.name)


def _answers(job: queue.Job) -> dict[tuple[str, str], str]:
    """If it stopped to ask: the label of each setting and text that would answer it."""
    if schema.is_question(job.error):
        return {("empty_rows", answer): label for answer, label in schema.ANSWERS.items()}
    labels = {"type_map": say("Correct it"), "new_types": say("It is a new type")}
    return {(setting, text): labels[setting] for setting, text in slip_answers(job.error).items()}


def _run_answered(job: queue.Job, setting: str, text: str) -> None:
    request = replace(job.settings, **{setting: job.settings.parsed(setting, text)})
    order = queue.order_for(request, job.request.model, job.request.tagging, precision=serving().precision)
    _start(work.Task(job.study, order, job.title, job.lane))
    queue.forget(job.id)
    st.rerun()
