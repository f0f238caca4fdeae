"""Each command's JSON as text for people."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kattn_core.arrays import Json, ranked_heads
from kattn_core.figures import rows
from kattn_core.figures.style import number


def for_people(command: str, result: Json) -> str:
    lines = [*_PRINTERS[command](result), *(f"Note: {note}" for note in result.get("notes", ()))]
    # A corpus must not be able to send escape sequences to the terminal.
    return "\n".join("".join(repr(c)[1:-1] if unicodedata.category(c) == "Cc" else c for c in line) for line in lines)


def _table(table: Sequence[Mapping[str, object]]) -> Iterator[str]:
    def width(text: str) -> int:
        return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)

    cells = [list(table[0]), *([str(value) for value in row.values()] for row in table)] if table else []
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell + " " * (size - width(cell)) for cell, size in zip(line, widths, strict=True)).rstrip()
    yield ""


def _origin(result: Json) -> str:
    sliced = "".join(f", {field} = {value}" for field, value in result.get("slice", {}).items())
    return f"{result['model']} on {result['sentences']:,} sentences of {result['data']}{sliced}"


def _grid(values: Any, digits: int = 2) -> Iterator[str]:
    yield from _table(
        [
            {"layer\\head": layer} | {str(head): number(value, digits=digits) for head, value in enumerate(row)}
            for layer, row in enumerate(values)
        ]
    )


def _best(values: Any, count: int = 3) -> str:
    grid = np.array(values, dtype=float)
    return ", ".join(f"{layer}.{head} ({grid[layer, head]:.3f})" for layer, head in ranked_heads(grid)[:count])


def _marked(text: str, entities: Sequence[Json]) -> str:
    for entity in reversed(entities):
        text = f"{text[: entity['start']]}<{entity['text']}:{entity['type']}>{text[entity['end'] :]}"
    return text


def _data(result: Json) -> Iterator[str]:
    sentences = result["sentences"]
    entities = sum(len(sentence["entities"]) for sentence in sentences)
    yield f"{result['name']}: {result['format']}" + f", {result['encoding']}" * bool(result["encoding"])
    labels = f"{entities:,} entities ({', '.join(result['types'])})" if result["labelled"] else "no entity labels"
    yield f"{len(sentences):,} sentences, {labels}" + ", with dependency trees" * result["trees"]
    yield from (f"  {_marked(sentence['text'], sentence['entities'])}" for sentence in sentences[:5])


def _analyze(result: Json) -> Iterator[str]:
    names = [entity["text"] for entity in result["entities"]]
    yield from (_marked(result["text"], result["entities"]), f"Model: {result['model']}", "")
    tokens = (token for token in result["tokens"] if token["tag"])
    yield from _table([{"token": t["label"], "tag": t["tag"], "confidence": number(t["confidence"])} for t in tokens])
    scored = [(i["pattern"], i["entities"], _best(i["scores"]) if i["scores"] else "–") for i in result["instances"]]
    scored += [(absent["pattern"], [absent["entity"]], absent["reason"]) for absent in result["absent"]]
    yield from _table(
        [
            {"pattern": pattern, "span": " ↔ ".join(names[index] for index in about), "highest layer.head": text}
            for pattern, about, text in scored
        ]
    )
    if not names:
        yield "No entity was found, so there is nothing to score. Give spans with --entities."


def _scan(result: Json) -> Iterator[str]:
    yield f"{_origin(result)}; saved in {result['path']}"
    for name, found in result["patterns"].items():
        yield f"{name}: {found['count']:,} instances, {found['baseline_count']:,} with a baseline" + (
            f" (not sliced by {', '.join(found['unsliced'])}, which it lacks)" * bool(found["unsliced"])
        )
        if found["count"] and ":" not in name:
            yield from _grid(found["mean"])
        yield from _table(rows.top_head_rows(name, found["top_heads"][: 1 if ":" in name else 5]))


def _claims(result: Json) -> Iterator[str]:
    yield _origin(result)
    yield from (claim["sentence"] for claim in result["claims"])


def _eval(result: Json) -> Iterator[str]:
    where = f"{result['sentences']:,} sentences of {result['data']}"
    yield f"{result['model']} on {where}" if "model" in result else f"Saved in {result['path']}. On {where}:"
    yield from (*_table(rows.metric_rows(result)), *_table(rows.type_rows(result)))
    yield "Errors: " + ", ".join(f"{count:,} {kind}" for kind, count in result["error_counts"].items())
    for error in result.get("errors", ()):
        given = ", ".join(f"<{entity['text']}:{entity['type']}>" for entity in error["predicted"]) or "nothing"
        yield f"{error['kind']}: {_marked(error['text'], error['gold'])} -> {given}"


def _labels(result: Json) -> Iterator[str]:
    yield from _table([{"--labels": order, "entity F1": number(f1)} for order, f1 in result["entity_f1"].items()])


def _ablate(result: Json) -> Iterator[str]:
    yield _origin(result)
    for key, title in (("estimate", "Estimated importance"), ("importance", "Importance")):
        if result[key]:
            yield from (f"{title} (rise in mean token loss; highest: {_best(result[key])})", *_grid(result[key], 4))
    if result["rank_correlation"] is not None:
        yield from (f"Rank correlation of the estimate with the exact figure: {result['rank_correlation']:.2f}", "")
    yield from _table(rows.set_rows(result["sets"])) if result["sets"] else ()
    yield from _table(rows.knockout_rows(result["knockouts"])) if result["knockouts"] else ()
    if pruning := result["pruning"]:
        curves = zip(
            pruning["removed"], pruning["least_important_first"]["value"], pruning["random"]["value"], strict=True
        )
        yield from _table(
            [
                {"heads removed": n, "F1, least important first": number(a), "F1, random": number(b)}
                for n, a, b in curves
            ]
        )


def _compare(result: Json) -> Iterator[str]:
    yield f"{' against '.join(result['models'])}, on {result['sentences']:,} sentences of {result['data']}"
    for name, found in result["patterns"].items():
        yield f"{name}: {' and '.join(map(str, found['counts']))} instances"
        for model, profile in zip(result["models"], found["score"]["profiles"], strict=True):
            if profile:
                yield f"  mean score by layer, {model}: {' '.join(number(value) for value in profile['value'])}"
        if difference := found["score"]["difference"]:
            yield from (
                f"  first minus second; largest rises: {_best(difference['value'])}",
                *_grid(difference["value"]),
            )


_PRINTERS = {
    "data": _data,
    "analyze": _analyze,
    "scan": _scan,
    "merge": _scan,
    "claims": _claims,
    "eval": _eval,
    "train": _eval,
    "labels": _labels,
    "ablate": _ablate,
    "compare": _compare,
}
