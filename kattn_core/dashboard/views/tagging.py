"""Tagging a file, to be corrected and then tested or trained on."""

from pathlib import Path

from kattn_core.base.messages import say
from kattn_core.dashboard import blocks, corpora, forms, models, widgets, work
from kattn_core.studies.table import TAG
from kattn_core.studies.tagging.schema import TaggingRequest, TaggingResult


def show(chosen: models.Chosen) -> None:
    widgets.note(say("Find the names in a file. Take them as a table, or as labels to correct and train on."))
    with widgets.row():
        picker, texts = corpora.Picker(None, default="file"), forms.settings(TaggingRequest, "to", width=280)
    if (corpus := picker.chosen()) is None:
        return
    models.require_downloaded(chosen.name)
    task = chosen.task(TAG, TaggingRequest.from_text(texts), corpus)
    button = say("Tag {count:,} sentence{count:/s}", count=corpus.count)
    if result := task.result(button, is_stale=lambda job: not Path(work.result_of(job).path).exists()):
        show_result(result)


def show_result(result: TaggingResult) -> None:
    path = Path(result.path)
    if path.exists():
        name = "tagged" + "".join(path.suffixes)
        widgets.file(say("Download the tagged file"), name, path.read_bytes, "application/octet-stream", type="primary")
    blocks.show(result, TAG.present(result))
