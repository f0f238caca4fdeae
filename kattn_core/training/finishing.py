"""What is saved with a trained model or a fitted head: its figures, its record and its card."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kattn_core.base.arrays import Floats, Json
from kattn_core.base.messages import Message, Progress, warning
from kattn_core.base.result import SAMPLE_NOTE, flattered_note, share_trained_on
from kattn_core.evaluation.measure import Tagging, against_labels, counts_by_type, evaluate, summed
from kattn_core.evaluation.presenter import quality
from kattn_core.evaluation.schema import ENOUGH_NAMES, Evaluation, EvaluationRequest
from kattn_core.figures.blocks import Rows, Table
from kattn_core.figures.markup import flattened
from kattn_core.loading import registry
from kattn_core.loading.head_file import HEAD_FILE, read_head_record, write_head
from kattn_core.loading.load import token_layer_revision
from kattn_core.loading.registry import is_hub_name
from kattn_core.loading.study import as_messages, provenance_of
from kattn_core.model.checkpoint import Checkpoint, sentence_hashes, without_path, write_record
from kattn_core.model.model import Model
from kattn_core.store.storage import atomically, home_has_room
from kattn_core.text.metrics import GOLD, macro_f1, micro_f1
from kattn_core.text.sentence import Corpus, entities_of
from kattn_core.text.types import TypeMap
from kattn_core.training import result
from kattn_core.training.plan import RunPlan
from kattn_core.training.recipe import Recipe
from kattn_core.training.run_folder import remember_training
from kattn_core.training.splits import Splits

_LEAST_F1 = 0.05
_NO_SENTENCES = Corpus("", ())
_COLLAPSED = warning(
    "The model has learned next to nothing. If its loss stopped falling early, lower the learning rate; otherwise "
    "train for longer."
)
_NO_ROOM = warning("KATTN_HOME can't be written to, so the model is not listed, and its training data not recorded.")
_MOST_CHANGED = 20
_KLUE_CREDIT = """## Credit and licence

KLUE-NER was labelled by the annotators of KLUE (Park and others, 2021, arXiv:2105.09680), and is under
CC BY-SA 4.0. Credit KLUE when you share a model trained on it, and share it under the same licence."""
_EVERY_TOKEN = """Every token was labelled. Shin and Jang (2025) say that they label only each word's first subword,
so this differs from the paper: most Korean names end inside a word, and that rule can't tag them. `--first-subwords`
follows it."""
_FIRST_SUBWORDS = "Only each word's first subword was labelled, as Shin and Jang (2025) say."
_SEAL = "<!-- Written by kattn, which replaces this card only while it is unedited: {} -->\n"


def measured(
    model: Model,
    splits: Splits,
    unlabelled: Sequence[str],
    notes: Sequence[Message],
    progress: Progress,
    new_types: Sequence[str] = (),
) -> Evaluation:
    """Figures to save with the model, on all but the `unlabelled` types. They hold no path and quote no text."""
    model = replace(model, info=replace(model.info, name=model.checkpoint.folder.name))
    corpus, training = TypeMap(ignored=frozenset(unlabelled)).relabelled(splits.held_out), splits.training
    figures = evaluate(model, corpus, EvaluationRequest(empty_rows="keep"), progress, leaving_out=unlabelled)
    private = private_notes(model, corpus)
    if set(figures.types) <= set(new_types):  # a base that has seen these sentences has not seen such labels
        private += [note for note in figures.notes if share_trained_on([note])]
    notes = [*notes, *(note for note in figures.notes if note not in private)]
    repeated = int(np.isin(sentence_hashes(corpus), sentence_hashes(training)).sum())
    if repeated and not share_trained_on(notes):
        notes.append(flattered_note(repeated, len(corpus)))
    # Too high a rate can leave a model that tags every token O, with a loss that looks sensible.
    if figures.micro_f1 < _LEAST_F1 and figures.names:
        notes.append(_COLLAPSED)
    provenance = provenance_of([model, replace(training, name=f"{training.name} (training)"), splits.held_out])
    return replace(figures, notes=tuple(dict.fromkeys(notes)), provenance=provenance)


def save_head(folder: Path, model: Model, training: Corpus, more: Json) -> None:
    assert model.character_head is not None
    record = {"token_layer": token_layer_revision(model), "data": training.name, "sentences": len(training), **more}
    write_head(folder, model.character_head, record)


def list_trained(folder: Path, unsaved: Sequence[Message], **reading_options: str) -> result.Trained:
    """The model's figures, with the notes that are for its user alone, once it is on the list of models."""
    is_listed = home_has_room()
    name = registry.add(str(folder), **reading_options) if is_listed else str(folder)
    figures = result.recorded_figures(Checkpoint(name, folder))
    assert figures is not None
    notes = [*figures.notes, *unsaved] if is_listed else [*figures.notes, *unsaved, _NO_ROOM]
    return replace(figures, notes=tuple(dict.fromkeys(notes)))


def copy_record(source: Checkpoint, into: Path, folder: Path, training: Corpus = _NO_SENTENCES) -> None:
    """For the model that will lie in `folder`, which has also learnt from `training`."""
    if record := source.record:
        trainings = remember_training(folder, source, training)
        write_record(into, shareable(record) | {"trainings": trainings})


def shareable(stored: Json) -> Json:
    """A model's or a head's record for another folder, less the notes and the command, which may quote its data."""
    stored = {key: value for key, value in stored.items() if key != "command"}
    if figures := stored.get("figures"):
        notes = [note for note in figures["notes"] if share_trained_on([Message.from_stored(note)])]
        stored["figures"] = figures | {"notes": notes}
    return stored


def against_base(plan: RunPlan, by_base: Tagging, by_new: Tagging) -> result.AgainstBase:
    held_out, types = plan.splits.held_out, plan.types
    inherited = list(map(types.inherited, by_base))
    judged = [kind for kind in types.all if kind not in plan.unlabelled]
    labels = TypeMap(ignored=frozenset(plan.unlabelled)).relabelled(held_out)
    compared, before = against_labels(labels, judged, inherited)
    _, after = against_labels(labels, judged, by_new)
    overall = _before_and_after(before, after)
    # Where the user has marked a name, the base is meant to give way.
    unmarked = list(map(types.filling, held_out.gold, by_base))
    kept = [kind for kind in types.kept if kind in plan.unlabelled]
    agreeing = counts_by_type(held_out, unmarked, by_new, kept)
    changed = [
        result.ChangedSentence(sentence.text, *(entities_of(sentence.text, spans) for spans in (marked, old, new)))
        for sentence, marked, old, new in zip(held_out, held_out.gold, inherited, by_new, strict=True)
        if set(old) != set(new)
    ]
    return result.AgainstBase(
        base=plan.base_name,
        verdict=_verdict(overall),
        overall=overall,
        labelled={
            kind: _before_and_after(before[:, [index]], after[:, [index]])
            for index, kind in enumerate(compared)
            if before[:, index].any() or after[:, index].any()
        },
        agreement=_agreement(agreeing) if agreeing.any() else None,
        kept={kind: _agreement(agreeing[:, [index]]) for index, kind in enumerate(kept) if agreeing[:, index].any()},
        changed_count=len(changed),
        changed=tuple(changed[:_MOST_CHANGED]),
    )


def _before_and_after(before: Floats, after: Floats) -> result.BeforeAndAfter:
    old, new = summed(macro_f1, before), summed(macro_f1, after)
    return result.BeforeAndAfter(int(after[..., GOLD].sum()), old.at(), new.at(), (new - old).at())


def _agreement(counts: Floats) -> result.BaseAgreement:
    return result.BaseAgreement(int(counts[..., GOLD].sum()), summed(micro_f1, counts).at())


def _verdict(overall: result.BeforeAndAfter) -> str:
    low, high = overall.difference.low, overall.difference.high
    if overall.names < ENOUGH_NAMES or low is None or high is None:
        return "too_few"
    return "better" if low > 0 else "worse" if high < 0 else "unclear"


def write_card(checkpoint: Checkpoint, record: Json, figures: Evaluation) -> bool:
    """It holds no path, and a name in it stays text. False if someone has edited the card, which is left alone."""
    path = checkpoint.folder / "README.md"
    if path.exists():
        old = path.read_text(encoding="utf-8", errors="replace")
        if old != _sealed(old.rpartition("<!--")[0]):
            return False
    base = checkpoint.adapter.get("base_model_name_or_path") or record["base"]
    text = card(checkpoint.folder, base, record, _paragraphs(checkpoint, base, record, figures)) + "\n"
    with atomically(path) as temporary:
        temporary.write_text(_sealed(text), encoding="utf-8")
    return True


def _sealed(text: str) -> str:
    return text + _SEAL.format(hashlib.sha256(text.encode()).hexdigest()[:12])


def _paragraphs(checkpoint: Checkpoint, base: str | None, record: Json, figures: Evaluation) -> Iterator[str]:
    recipe, data, head = Recipe(**record["recipe"]), record["data"], read_head_record(checkpoint.folder)
    kind = f"A LoRA adapter of rank {checkpoint.adapter['r']} over" if checkpoint.adapter else "A full fine-tune of"
    yield (
        f"{kind} {as_code(without_path(base or recipe.base))} that tags entities, trained with kattn on "
        f"{data['sentences']:,} sentences of {as_code(data['name'])}, on {record['device']}. `kattn.json` holds every "
        "setting and the loss curve."
    )
    commands = [shlex.join(["kattn", "train", *recipe.arguments()]), *filter(None, [head.get("command")])]
    yield "\n".join(["```sh", *map(_in_one_line, commands), "```"])
    yield _FIRST_SUBWORDS if recipe.first_subwords else _EVERY_TOKEN
    yield f"Labels, in order: {as_text(', '.join(record['labels']))}."
    if head:
        yield (
            f"`{HEAD_FILE}` is a character head, fitted on {head['sentences']:,} sentences of {as_code(head['data'])} "
            "with the rest frozen. It lets a name end inside a token. Only kattn reads it: transformers and PEFT give "
            "the figures by token."
        )
    if kept := as_text(", ".join(record["kept_types"])):
        yield f"The data doesn't label {kept}. Those were kept, from what {as_code(recipe.base)} finds in it."
    yield "## Figures"
    yield f"On {figures.sentences:,} sentences of {as_code(figures.data)}; one run, with seed {recipe.seed}."
    if figures.is_flattered:
        yield "**These come from sentences that the model was trained on, so they flatter it.**"
    elif figures.names < ENOUGH_NAMES:
        yield f"**These rest on {figures.names} names, which are too few to judge the model by.**"
    tables = {block.name: block.rows for block in flattened(quality(figures)) if isinstance(block, Table)}
    yield from (markdown(tables[name]) for name in ("figures", "readings", "types") if tables.get(name))
    yield from map(as_text, figures.notes)
    yield from record.get("remarks", ())


def card(folder: Path, base: str | None, record: Json, paragraphs: Iterable[str], *fields: str) -> str:
    """The `paragraphs` under the hub's fields and a title, and above any credit that its data calls for."""
    is_klue = record.get("data", {}).get("klue")
    lines = [f"base_model: {json.dumps(base)}"] if is_hub_name(base or "") else []  # the hub refuses any other
    lines += ["license: cc-by-sa-4.0"] if is_klue else []
    front_matter = "\n".join(["---", *lines, "pipeline_tag: token-classification", *fields, "---"])
    credit = [_KLUE_CREDIT] if is_klue else []
    return "\n\n".join([front_matter, f"# {as_text(folder.resolve().name)}", *paragraphs, *credit]) + "\n"


def private_notes(model: Model, corpus: Corpus) -> list[Message]:
    """The reader's and the tokenizer's, which may quote the text."""
    notes = [*as_messages(corpus.notes), *model.notes_on(map(model.tokenize, corpus), corpus.has_words)]
    return [note for note in notes if note != SAMPLE_NOTE]


def markdown(rows: Rows) -> str:
    lines = (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows))
    return "\n".join(f"| {' | '.join(as_text(str(cell)) for cell in line)} |" for line in lines)


def as_text(text: str) -> str:
    """With no markup. Brackets make a link only before a parenthesis."""
    return re.sub(r"[\\`*_<&|~$]|(?<=\])\(", r"\\\g<0>", _in_one_line(text))


def as_code(text: str) -> str:
    fence = "`" * (text.count("`") + 1)
    return f"{fence} {_in_one_line(text)} {fence}" if "`" in text else f"`{_in_one_line(text)}`"


def _in_one_line(text: str) -> str:
    return " ".join(text.splitlines())
