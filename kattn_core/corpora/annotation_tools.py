"""The nested layouts of Label Studio and of the National Institute of Korean Language."""

from collections.abc import Iterator, Sequence
from typing import Any

from kattn_core.corpora.fields import Record, id_of, text_field, text_of
from kattn_core.corpora.offsets import Annotated, Mark, add_annotated, marks_of
from kattn_core.corpora.reading import Reading, shown

_NIKL_PARTS = ("document", "sentence", "paragraph", "utterance")


def is_label_studio(records: Sequence[Record]) -> bool:
    return isinstance(records[0].fields.get("data"), dict)


def read_label_studio(tasks: Sequence[Record], reading: Reading) -> None:
    contents = [Record(task.place, _objects(task.place, [task.fields.get("data")], reading)[0]) for task in tasks]
    name = text_field(contents, reading)
    annotated = [
        Annotated(task.place, text_of(content, name, reading), _task_marks(task, reading), id_of(task, "id"))
        for task, content in zip(tasks, contents, strict=True)
    ]
    add_annotated(annotated, reading)


def _task_marks(task: Record, reading: Reading) -> list[Mark] | None:
    given = _objects(task.place, task.fields.get("annotations") or task.fields.get("completions") or [], reading)
    annotations = [annotation for annotation in given if not annotation.get("was_cancelled")]
    if not annotations:
        if task.fields.get("predictions"):
            reading.count(task.place, "Left out a model's predictions in {task} with no annotation")
        return None
    if len(annotations) > 1:
        reading.count(task.place, "Took the ground truth, or else the first annotation, in {task} with several")
    chosen = next((annotation for annotation in annotations if annotation.get("ground_truth")), annotations[0])
    results = _objects(task.place, chosen.get("result"), reading)
    spans = [result.get("value") for result in results if result.get("type", "labels") == "labels"]
    reading.count(task.place, "Set aside {result} other than labelled spans", len(results) - len(spans))
    return marks_of(task.place, spans, reading)


def is_nikl(records: Sequence[Record]) -> bool:
    fields = records[0].fields
    lists = [parts for name in _NIKL_PARTS if isinstance(parts := fields.get(name), list)]
    return any(isinstance(part, dict) for parts in lists for part in parts[:1]) or {"form", "NE"} <= fields.keys()


def read_nikl(records: Sequence[Record], reading: Reading) -> None:
    annotated: list[Annotated] = []
    for record in records:
        for part in _nikl_sentences(record, reading):
            sentence = Record(f"sentence {len(annotated) + 1}", part)
            entities = part.get("NE", part.get("ne"))
            marks = None if entities is None else marks_of(sentence.place, entities, reading)
            text = text_of(sentence, "form", reading)
            annotated.append(Annotated(sentence.place, text, marks, id_of(sentence, "id")))
    add_annotated(annotated, reading)


def _nikl_sentences(record: Record, reading: Reading) -> Iterator[dict[str, Any]]:
    name = next((name for name in _NIKL_PARTS if name in record.fields), None)
    if name is None:
        yield record.fields
        return
    for part in _objects(record.place, record.fields[name], reading):
        yield from _nikl_sentences(Record(record.place, part), reading)


def _objects(place: str, items: object, reading: Reading) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise reading.error(place, f"{shown(items)} stands where objects belong. Export the file again.")
    return items
