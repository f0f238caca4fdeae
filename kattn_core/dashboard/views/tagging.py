"""Tagging a file, to be corrected and then tested or trained on."""

from pathlib import Path

from kattn_core.base.wording import say
from kattn_core.dashboard import blocks, corpora, forms, models, widgets, work
from kattn_core.studies.table import TAG
from kattn_core.studies.tagging.request import TaggingRequest
from kattn_core.studies.tagging.result import TaggingResult


def show(chosen: models.Chosen) -> None:
    widgets.note(say("Tag a file, correct it in doccano or an editor, and bring it back under Test or Train."))
    with widgets.row():
        picker, texts = corpora.Picker(None, default="file"), forms.settings(TaggingRequest, "to", width=280)
    if (corpus := picker.chosen()) is None:
        return
    models.require_downloaded(chosen.name)
    task = work.Task.of(TAG, TaggingRequest.from_text(texts), chosen, corpus)
    button = say("Tag {count:,} sentence{count:/s}", count=corpus.count)
    if result := task.result(button, is_stale=lambda job: not Path(work.result_of(job).path).exists()):
        show_result(result)


def show_result(result: TaggingResult) -> None:
    path = Path(result.path)
    if path.exists():
        widgets.file(
            say("Download the tagged file"),
            f"tagged{''.join(path.suffixes)}",
            path.read_bytes,
            "text/plain",
            type="primary",
        )
    blocks.show(result, TAG.present(result))
