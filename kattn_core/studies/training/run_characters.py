"""Giving an existing tagger a character head."""

import filecmp
import os
import shlex
import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, Step
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message, flag
from kattn_core.loading.finding import STARTER, local_folder, recorded_name
from kattn_core.loading.head_file import HEAD_FILE, read_head_record, sentences_behind
from kattn_core.loading.load import token_layer_revision
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import SEEN_NAMES, SEEN_SENTENCES, Checkpoint, without_path
from kattn_core.model.devices import device_notes
from kattn_core.model.model import Model
from kattn_core.store.outputs import check_writable
from kattn_core.store.storage import home, user_path
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import match_types
from kattn_core.training.card import private_notes, write_card
from kattn_core.training.characters import with_fitted_head
from kattn_core.training.counting import unlabelled_types
from kattn_core.training.finishing import copy_record, listed, measured, save_head
from kattn_core.training.plan import spans_by
from kattn_core.training.recipe import CharacterHeadRequest
from kattn_core.training.result import Trained
from kattn_core.training.run_folder import is_free, saving_into
from kattn_core.training.splits import Splits, hold_out, usable
from kattn_core.training.type_plan import TypePlan, filled_in

_CARD_LEFT = Message(
    "The model's card may have been edited, so it is left as it was. Remove README.md before fitting to get a new one."
)


@study
def fit_characters(
    model: Model, corpus: Corpus, for_figures: Corpus | None, request: CharacterHeadRequest, progress: Progress
) -> Trained:
    labelled, for_figures = usable(corpus, for_figures, request, lambda: model, progress)
    splits = hold_out(labelled, request.seed) if for_figures is None else Splits(labelled, for_figures)
    model.require_tagging()
    if model.info.precision != "float32":
        raise InputError(
            "A character head is fitted in float32, not {precision}. Leave the precision at that.",
            precision=model.info.precision,
        )
    folder, training = _destination(model, request.out), splits.training
    _keep_a_better_head(folder, model, len(training))
    match_types(model.types, splits.held_out.types)  # refuse now, not after the fitting
    taught, kept = _with_other_types(model, training, progress)
    notes = private_notes(model, training)
    said = (*device_notes(str(model.device)), splits.note, *notes)
    progress(Step(Message("reading the sentences"), 0, 1, notes=said))
    fitted = with_fitted_head(model, taught, request.seed, progress)
    _save(fitted, folder, training)  # now, so that stopping the test that follows doesn't lose it
    checkpoint, unlabelled = Checkpoint(str(folder), folder), kept if for_figures is None else ()
    figures = measured(replace(fitted, checkpoint=checkpoint), splits, unlabelled, [splits.note], progress)
    shown = replace(request, data=training.name, eval_data=for_figures.name if for_figures else None, out=None)
    name = without_path(recorded_name(model.checkpoint))
    command = shlex.join(["kattn", "fit-characters", "--model", name, *shown.arguments()])
    save_head(folder, fitted, training, {"figures": to_stored(figures), "command": command, "kept_types": kept})
    notes += private_notes(model, splits.held_out)
    if checkpoint.record.get("finished") and not write_card(checkpoint, checkpoint.record, figures):
        notes.append(_CARD_LEFT)
    return listed(folder, notes, **_reading_options(model))


def _with_other_types(model: Model, training: Corpus, progress: Progress) -> tuple[Corpus, tuple[str, ...]]:
    """The model's own entities stand in for the types that the data never labels, or the head would erase them."""
    kept = unlabelled_types(model.types, training)
    types = TypePlan((), kept, (), {kind: kind for kind in kept})
    return filled_in(training, types, spans_by(model, training, progress)) if kept else training, kept


def _destination(model: Model, out: str | None) -> Path:
    """The checkpoint's own folder if it is the user's to write in. A copy goes to an empty one or an earlier copy."""
    name, source = model.info.name, model.checkpoint.folder
    is_users = name != STARTER and local_folder(name) and source.parent.name != "snapshots"
    usual = source if is_users and os.access(source, os.W_OK) else None
    folder = user_path(out).resolve() if out else usual or home("models") / f"{Path(name).name}-characters"
    if folder != source and not is_free(folder) and not _is_a_copy(folder, model.checkpoint):
        remedy = flag("Choose another --out.", Message("Delete it under Stored first."))
        raise InputError("{folder} is not empty, and is no copy of this model. {remedy}", folder=folder, remedy=remedy)
    check_writable(folder)
    return folder


def _keep_a_better_head(folder: Path, model: Model, sentences: int) -> None:
    earlier = sentences_behind(folder)
    if read_head_record(folder).get("token_layer") == token_layer_revision(model) and earlier > sentences:
        raise InputError(
            "{name} has a character head fitted on {earlier:,} sentences, which one on {count:,} would replace. Fit on "
            "as many, or remove {file} from its folder first.",
            name=folder.name,
            earlier=earlier,
            count=sentences,
            file=HEAD_FILE,
        )


def _is_a_copy(folder: Path, source: Checkpoint) -> bool:
    copies = {path: folder / path.name for path in source.weights}
    return all(copy.is_file() and filecmp.cmp(path, copy, shallow=False) for path, copy in copies.items())


def _save(fitted: Model, folder: Path, training: Corpus) -> None:
    """Beside the model, which is first copied if `folder` is free."""
    source, is_copy = fitted.checkpoint, is_free(folder)
    with saving_into(folder) if is_copy else nullcontext(folder) as place:
        for path in source.folder.iterdir() if is_copy else ():
            if path.is_file() and path.name not in (SEEN_SENTENCES, SEEN_NAMES):
                shutil.copyfile(path, place / path.name)
        save_head(place, fitted, training, {})
        copy_record(source, place, folder, training)


def _reading_options(model: Model) -> dict[str, str]:
    """What the checkpoint's own files don't say, and the head depends on."""
    options = {"subwords": model.info.subwords} if model.info.subwords != "all" and not model.guessed_subwords else {}
    if model.network.config.id2label[0].removeprefix("LABEL_").isdigit():
        options["labels"] = ",".join(model.info.labels)
    return options
