"""What Label Studio and Prodigy record about their annotators' work."""

from collections.abc import Iterator, Sequence
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.fields import TEXT_NAMES, Record, field_names, named, plain_name, text_field, text_of
from kattn_core.corpora.notes import at, shown
from kattn_core.corpora.offsets import Annotated, add_annotated, marks_of, offsets_of
from kattn_core.corpora.reader import CorpusReader

_REVIEW_FIELDS = ("annotationid", "annotator", "inputhash", "taskhash", "viewid", "sessionid", "annotatorid")
_ANSWERS = ("accept", "reject", "ignore")
_SEVERAL = Message(
    "Used the ground truth, else the first annotation, of {count:,} text{count:/s} with several ({place})."
)


def is_task(fields: dict[str, Any]) -> bool:
    data = fields.get("data")
    has_work = any(name in fields for name in ("annotations", "completions", "predictions"))
    return isinstance(data, dict) and (has_work or any(isinstance(data.get(name), str) for name in TEXT_NAMES))


def read_tasks(tasks: Sequence[Record], reader: CorpusReader) -> list[str | None]:
    """Label Studio's full export. Returns the name that was read in each task's data."""
    contents, results = [], []
    for task in tasks:
        with at(task.number):
            contents.append(Record(task.number, _objects([task.fields.get("data")])[0]))
            results.append(_results(task, reader))
    name = text_field(contents, reader)
    kinds = {str(result.get("type", "labels")) for task_results in results for result in task_results or ()}
    annotated = []
    for task, content, found in zip(tasks, contents, results, strict=True):
        text, values = text_of(content, name), _spans(found or (), task.number, reader)
        # In a project that only classifies, nobody looked for entities.
        marks = None if found is None or (kinds and "labels" not in kinds) else marks_of(values, text, task.number)
        annotated.append(Annotated(task.number, text, marks, task.id))
    add_annotated(annotated, reader)
    return [name]


def _results(task: Record, reader: CorpusReader) -> list[dict[str, Any]] | None:
    given = _objects(task.fields.get("annotations") or task.fields.get("completions") or [])
    annotations = [each for each in given if not each.get("was_cancelled") and not each.get("skipped")]
    if not annotations:
        if task.fields.get("predictions"):
            reader.skip(Message("Left out a model's predictions in {count:,} task{count:/s} ({place})."), task.number)
        return None
    if len(annotations) > 1:
        reader.count(_SEVERAL, task.number)
    chosen = next((annotation for annotation in annotations if annotation.get("ground_truth")), annotations[0])
    reviews = _objects(chosen.get("reviews") or [])
    if chosen.get("last_action") == "rejected" or (reviews and not any(r.get("accepted", True) for r in reviews)):
        raise InputError("a reviewer rejected its annotation. Correct it, or export the accepted tasks alone.")
    return _objects(chosen.get("result"))


def _spans(results: Sequence[dict[str, Any]], number: int, reader: CorpusReader) -> list[Any]:
    spans = [result.get("value") for result in results if result.get("type", "labels") == "labels"]
    regions = {None, *map(offsets_of, spans)}
    for result in results:
        kind = result.get("type")
        if offsets_of(result.get("value")) not in regions or str(kind).endswith(("textlabels", "hlabels")):
            raise InputError(
                "it has spans of the kind {kind}. Label a <Text> with <Labels>, and export that.", kind=shown(kind)
            ).at(number)
    others = len(results) - len(spans)
    reader.count(Message("Set aside {count:,} result{count:/s} other than labelled spans ({place})."), number, others)
    return spans


def _objects(items: object) -> list[dict[str, Any]]:
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError("{value} stands where objects belong. Export the file again.", value=shown(items))
    return items


def review_fields(records: Sequence[Record]) -> dict[str, str]:
    """The tools' own fields, from each one's plain name to its spelling here."""
    names = {plain_name(name): name for name in field_names(records)}
    answers = [answer for record in records if (answer := record.fields.get(names.get("answer", "")))]
    wanted = [*_REVIEW_FIELDS, "answer"] if answers and all(a in _ANSWERS for a in answers) else _REVIEW_FIELDS
    return {plain: name for plain, name in names.items() if plain in wanted}


def _is_one_guess(fields: dict[str, Any], spans: str) -> bool:
    """Older exports name no view, but a span that was put to a yes or a no keeps the model's score."""
    items = fields.get(spans)
    is_one = isinstance(items, list) and len(items) == 1 and isinstance(items[0], dict) and "score" in items[0]
    return is_one and not fields.get("_view_id")


def reviewed(records: Sequence[Record], text: str, spans: str, reader: CorpusReader) -> Iterator[tuple[Record, Any]]:
    """The records that count, each with its spans. Both tools leave the field out where an annotator found nothing."""
    names, id_name = review_fields(records), named(field_names(records), ["id"])
    firsts: dict[tuple[str, str], int] = {}
    repeated = set()
    for record in records:
        review = {plain: record.fields.get(name) for plain, name in names.items()}
        if review.get("answer", "accept") != "accept":
            reader.skip(
                Message("Set aside {count:,} record{count:/s} that no annotator accepted ({place})."), record.number
            )
            continue
        if review.get("viewid") == "ner" or (review.get("answer") and _is_one_guess(record.fields, spans)):
            with at(record.number):
                raise InputError("Prodigy's yes-or-no answers leave other entities unmarked. Export from ner.manual.")
        id = record.fields.get(id_name or "", "") if review.get("annotator") else ""
        task = str(review.get("inputhash") or id).removesuffix(".0")
        first = firsts.setdefault((task, text_of(record, text)), record.number) if task else record.number
        if first != record.number:
            repeated.add(first)
        elif record.fields.get(spans) is None and (review.get("answer") or review.get("annotationid")):
            yield record, []
        else:
            yield record, record.fields.get(spans)
    for number in repeated:
        reader.count(_SEVERAL, number)
