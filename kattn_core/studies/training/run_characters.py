"""Giving an existing tagger a character head."""

import filecmp
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, Step
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message, flag
from kattn_core.loading.finding import STARTER, local_folder
from kattn_core.loading.head_file import HEAD_FILE, read_head_record, sentences_behind
from kattn_core.loading.inputs import as_messages
from kattn_core.loading.load import token_layer_revision
from kattn_core.loading.study import study
from kattn_core.model.checkpoint import SEEN_NAMES, Checkpoint, name_hashes
from kattn_core.model.devices import device_notes
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.store.storage import home, user_path
from kattn_core.text.sentence import Corpus
from kattn_core.text.types import match_types
from kattn_core.training.card import write_card
from kattn_core.training.characters import with_fitted_head
from kattn_core.training.counting import unlabelled_types
from kattn_core.training.finishing import listed, measured, save_head
from kattn_core.training.plan import spans_by
from kattn_core.training.recipe import CharacterHeadRequest
from kattn_core.training.result import Trained
from kattn_core.training.run_folder import is_free, save_seen, saving_into
from kattn_core.training.splits import Splits, hold_out, usable
from kattn_core.training.type_plan import TypePlan, filled_in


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
    notes = [splits.note, *as_messages(training.notes), *model.notes_on(map(model.tokenize, training))]
    progress(Step(Message("reading the sentences"), 0, 1, notes=(*device_notes(str(model.device)), *notes)))
    fitted = with_fitted_head(model, taught, request.seed, progress)
    # It is saved now, so that stopping the test that follows doesn't lose it.
    if is_free(folder):
        _copy_with_head(fitted, folder, training)
    else:
        save_head(folder, fitted, training, {})
    checkpoint = Checkpoint(str(folder), folder)
    if checkpoint.record.get("data", {}).get("hash") == training.fingerprint and not (folder / SEEN_NAMES).exists():
        save_seen(folder / SEEN_NAMES, name_hashes(training))
    unlabelled = kept if for_figures is None else ()
    figures = measured(replace(fitted, checkpoint=checkpoint), splits.held_out, unlabelled, notes[:1], progress)
    arguments = replace(request, out=None).arguments()
    command = shlex.join(["kattn", "fit-characters", "--model", short_name(model.info.name), *arguments])
    save_head(folder, fitted, training, {"figures": to_stored(figures), "command": command, "kept_types": kept})
    result = listed(folder, **_reading_options(model))
    if checkpoint.record.get("finished") and not write_card(checkpoint, checkpoint.record, figures):
        note = Message(
            "The model's card may have been edited, so it is left as it was. Remove README.md before fitting to get a "
            "new one."
        )
        result = replace(result, notes=(*result.notes, note))
    return result


def _with_other_types(model: Model, training: Corpus, progress: Progress) -> tuple[Corpus, tuple[str, ...]]:
    """The model's own entities stand in for the types that the data never labels, or the head would erase them."""
    kept = unlabelled_types(model.types, training)
    types = TypePlan((), kept, (), {kind: kind for kind in kept})
    return filled_in(training, types, spans_by(model, training, progress)) if kept else training, kept


def _destination(model: Model, out: str | None) -> Path:
    """The checkpoint's own folder if it is the user's to write in. A copy goes to an empty one or an earlier copy."""
    name, source = model.info.name, model.checkpoint.folder
    is_users = name != STARTER and local_folder(name) and source.parent.name != "snapshots"
    usual = source if is_users and os.access(source, os.W_OK) else home("models") / f"{Path(name).name}-characters"
    folder = user_path(out).resolve() if out else usual
    if folder != source and not is_free(folder) and not _is_a_copy(folder, model.checkpoint):
        remedy = flag("Choose another --out.", Message("Delete it under Stored first."))
        raise InputError("{folder} is not empty, and is no copy of this model. {remedy}", folder=folder, remedy=remedy)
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


def _copy_with_head(fitted: Model, folder: Path, training: Corpus) -> None:
    with saving_into(folder) as temporary:
        for path in filter(Path.is_file, fitted.checkpoint.folder.iterdir()):
            shutil.copyfile(path, temporary / path.name)
        save_head(temporary, fitted, training, {})


def _reading_options(model: Model) -> dict[str, str]:
    """What the checkpoint's own files don't say, and the head depends on."""
    options = {"subwords": model.info.subwords} if model.info.subwords != "all" and not model.guessed_subwords else {}
    if model.network.config.id2label[0].removeprefix("LABEL_").isdigit():
        options["labels"] = ",".join(model.info.labels)
    return options
