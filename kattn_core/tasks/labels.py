"""A row's own label, as its format defines it, and whether the model's answer agrees."""

import ast
import re
import string
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from kattn_core.attention.target import Target
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.corpora.fields import ID_NAMES, named, plain_name
from kattn_core.corpora.notes import UNREAD_COLUMNS, listed, shown
from kattn_core.corpora.reader import SPLIT
from kattn_core.model.model import Model
from kattn_core.tasks.asking import task_of
from kattn_core.tasks.table import NO_ANSWER, TASKS
from kattn_core.tasks.text_class import class_names, class_number
from kattn_core.text.sentence import SECOND_COLUMNS, Corpus, Judged, Sentence, whole_rows

_LABEL_COLUMNS = ("goldlabel", "label", "labels", "class", "accept", "answer", "answers")
_NO_CLASS = ("-1", "-1.0", "-")  # as `datasets`, pandas and SNLI write it
_LABEL_COLUMN = flag("--label-column", Message("“Label column”"))
_TYPE_MAP = flag("--type-map", Message("“Type map, if the names differ”"))


def label_column(corpus: Corpus, chosen: str | None) -> str | None:
    names = list(dict.fromkeys(name for row in corpus for name, value in row.columns.items() if value is not None))
    if not chosen:
        return named(names, _LABEL_COLUMNS)
    if name := named(names, [plain_name(chosen)]):
        return name
    raise InputError(
        "{data} has no column {name} beside its text. Set {option} to one of {names}.",
        data=corpus.name,
        name=shown(chosen),
        option=_LABEL_COLUMN,
        names=listed(names) or "–",
    )


def as_rows(model: Model, corpus: Corpus, columns: Collection[str | None], of_replies: bool = False) -> Corpus:
    """The corpus with each row whole, and with notes that are true of that, once these `columns` are read too."""
    rows = whole_rows(corpus)
    names = list(dict.fromkeys(name for row in rows for name in row.columns))
    read = {*columns, named(names, ID_NAMES), "is_impossible", "reply" if of_replies else None}
    if "second" in TASKS[task_of(model, of_replies)].takes:
        read.add(named(names, list(map(plain_name, SECOND_COLUMNS))))
    if any(map(_is_reviewed, rows)):
        read |= {"answer", "_input_hash", "_task_hash", "_view_id"}
    notes = [note for note in corpus.notes if _template(note) not in (SPLIT.template, UNREAD_COLUMNS.template)]
    if unread := [name for name in names if name not in read]:
        notes.append(Message(UNREAD_COLUMNS.template, names=listed(unread)))
    return replace(corpus, sentences=tuple(rows), notes=tuple(notes))


def _template(note: str) -> str:
    """A note on some of several files is inside one that names them."""
    return note.values.get("message", note).template if isinstance(note, Message) else note


def judged(target: Target, row: Sentence, column: str | None, renames: Mapping[str, str]) -> Judged:
    labels = _labels(row, column)
    if target.task == "answer" and (labels == [] or row.columns.get("is_impossible") is True):
        labels = [NO_ANSWER]
    if target.task == "class":
        stored = row.given.class_names.get(column or "", ()) if row.given else ()
        return _judged_class(target, labels or [], stored, renames)
    if not labels:
        return Judged(answer=target.answer)
    right = [label for label in labels if _agrees(target, label)]
    return Judged(answer=target.answer, label=(right or labels)[0], is_error=not right)


def _agrees(target: Target, label: str) -> bool:
    if target.task == "reply":  # it need only hold the label's words, to which a particle may be joined
        words, reply = (" ".join(_as_squad_compares(text)) for text in (label, target.answer))
        return bool(re.search(rf"(?<!\w){re.escape(words)}(?![a-z\d])", reply))
    compared = _as_squad_compares if target.task == "answer" else lambda text: text.strip().casefold()
    return bool(compared(label) == compared(target.answer))


def _is_reviewed(row: Sentence) -> bool:
    """Prodigy puts a label to its annotator, and keeps what they answered."""
    return "_input_hash" in row.columns and row.columns.get("answer") in ("accept", "reject", "ignore")


def _labels(row: Sentence, column: str | None) -> list[str] | None:
    """What the row's cell lists, or None if it has no label."""
    cell: Any = row.columns.get(column or "")
    if cell is None or not str(cell).strip() or str(cell) == "nan":
        return None
    if _is_reviewed(row) and (row.columns["answer"] != "accept" or column == "answer"):
        return None
    if isinstance(cell, str) and cell.startswith(("[", "{")):  # a list, as pandas writes it in a CSV file
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            cell = ast.literal_eval(cell)
    # SQuAD's answers are a list of objects, and on the hub an object of lists.
    cell = cell.get("text", cell) if isinstance(cell, dict) else cell
    items = cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
    return [str(item.get("text", item) if isinstance(item, dict) else item).strip() for item in items]


def _as_squad_compares(answer: str) -> list[str]:
    plain = answer.casefold().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(?:a|an|the)\b", " ", plain).split()


def _judged_class(target: Target, labels: list[str], stored: Sequence[str], renames: Mapping[str, str]) -> Judged:
    """`stored` are the file's own names for its numbers."""
    names, problem = class_names(target.model), target.model.network.config.problem_type
    is_multiple = problem == "multi_label_classification"
    if problem == "regression" or (len(names) == 1 and not is_multiple):
        score = _score(labels, len(names), target.wanted[0]) if labels else None
        return Judged(answer=target.answer, label=", ".join(labels) or None, target_score=score)
    if is_multiple and not stored and len(labels) == len(names) and {*labels} <= {"0", "1", "0.0", "1.0"}:
        right = [name for name, label in zip(names, labels, strict=True) if float(label)]
    else:
        labels = [label for label in labels if label not in _NO_CLASS or label in (*names, *renames)]
        right = [_class(target.model, label, stored, renames) for label in labels]
    label = (", ".join(right) or "–") if labels else None
    if not is_multiple:
        is_error = bool(right) and target.answer not in right
        return Judged(answer=target.answer, label=label, is_error=is_error, rival=right[0] if is_error else None)
    logits = target.run().logits[0, 0].tolist()
    given = tuple(name for name, logit in zip(names, logits, strict=True) if logit > 0)
    answer = target.answer if given else f"not {target.answer}"
    return Judged(answer=answer, label=label, is_error=bool(labels) and set(given) != set(right), given=given)


def _score(labels: Sequence[str], outputs: int, output: int) -> float:
    with suppress(ValueError):
        if len(labels) == outputs:
            return float(labels[output])
    raise InputError(
        "The model gives scores, and the label {label} is not a number for each. Set {option} to the column of scores.",
        label=shown(", ".join(labels)),
        option=_LABEL_COLUMN,
    )


def _class(model: Model, label: str, stored: Sequence[str], renames: Mapping[str, str]) -> str:
    """The model's name for a label. Where both sides name their classes, the names count and the numbers don't."""
    names = class_names(model)
    name = stored[int(label)] if label.isdecimal() and int(label) < len(stored) else label
    if name in renames or name == label or "LABEL_0" in (names[0], stored[0]):
        return names[class_number(model, renames.get(name, label))]
    same = [each for each in names if each.casefold() == name.casefold()]
    same = same or [each for each in names if len(name) > 2 and each.casefold().startswith(name.casefold())]  # neg
    if len(same) != 1:
        raise InputError(
            "The data calls a class {name}, and the model has only {names}. Match each with {option}, as in {example}.",
            name=shown(name),
            names=listed(names),
            option=_TYPE_MAP,
            example=f"{name}=…",
        )
    return same[0]
