"""The paper's model, with its price, one click away."""

import streamlit as st

from kattn_core.base.progress import duration
from kattn_core.base.wording import say, worded
from kattn_core.dashboard import access, models, navigation, widgets, work
from kattn_core.loading import registry
from kattn_core.studies.table import TRAIN
from kattn_core.training.recipe import QUICK_RECIPE, Recipe
from kattn_core.training.result import Trained


def show() -> None:
    device = models.device()
    from kattn_core.model.devices import device_name
    from kattn_core.training.forecast import DOWNLOAD_MB, PUBLISHED_F1, price_on_klue

    full, quick = price_on_klue(Recipe(), device), price_on_klue(QUICK_RECIPE, device)
    with st.container(border=True):
        widgets.line(
            say(
                "The paper's model is KLUE RoBERTa, fine-tuned on KLUE-NER. It costs a download of {download} MB, "
                "about {memory:.0f} GB of memory, and about {time} on this {device}, judging by a few measured steps. "
                "KLUE publishes an entity F1 of {f1} for it.",
                download=DOWNLOAD_MB,
                memory=full.memory_gb,
                time=duration(full.seconds),
                device=device_name(device),
                f1=PUBLISHED_F1,
            )
        )
        if not access.may("train"):
            widgets.note(f"{say('On this server, only its owner can start training.')} {worded(access.WAY_IN)}")
            return
        with widgets.row():
            if st.button(say("Train the paper's model"), type="primary"):
                _start(Recipe())
            if st.button(
                say("Quick recipe for a laptop, about {time}", time=duration(quick.seconds)), key="quick recipe"
            ):
                _start(QUICK_RECIPE)
        widgets.note(
            say(
                "The quick recipe takes one pass over {count:,} sentences, and will tag less well. Either becomes the "
                "default model if it tests well. Both label every token, where the paper says that it labels only "
                "first subwords.",
                count=QUICK_RECIPE.limit,
            )
        )


def start_training(task: work.Task[Trained]) -> None:
    """A run that was finished and has since been deleted is run again."""
    task.start(is_stale=lambda job: registry.readable(work.result_of(job).name) is None)
    widgets.bring_into_view("runs")


def _start(recipe: Recipe) -> None:
    start_training(work.Task.of(TRAIN, recipe, title=f"{recipe.base}, {recipe.data}"))
    navigation.go_to("models", section="train")
