"""A scan's instances as Arrow tables: one row an instance, one table a chunk of sentences."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, first_line
from kattn_core.patterns.edges import Instance, Layout
from kattn_core.scans.manifest import Manifest
from kattn_core.scoring.options import BASELINES, QUANTITIES
from kattn_core.scoring.scored import Scored, before_particle, fused_entities
from kattn_core.store.storage import atomically
from kattn_core.text.morphemes import follower, morphemes
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.types import TypeMap

_SOURCES = {"wikitree": "news", "policy": "news", "nsmc": "reviews", "airbnb": "reviews"}
_NOT_ABOUT_WHAT_FOLLOWS = ("cohesion", "dependency")
_EDGE = pa.struct([("query", pa.list_(pa.int32())), ("key", pa.list_(pa.int32())), ("weight", pa.float32())])
_SPAN = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("type", pa.string())])
_COLUMNS = {
    "sentence": pa.int32(),
    "sentence_id": pa.string(),
    "text": pa.string(),  # this and the spans stand only in a sentence's first row
    "spans": pa.list_(_SPAN),
    "source": pa.string(),
    "pattern": pa.string(),
    "entities": pa.list_(pa.int32()),
    "edges": pa.list_(_EDGE),
    "type": pa.string(),
    "other_type": pa.string(),
    "length": pa.int32(),
    "distance": pa.float32(),
    "correct": pa.bool_(),
    "follows": pa.string(),
    "fused": pa.bool_(),
    "repeat": pa.bool_(),
}
FACTS = pa.schema(_COLUMNS | {f"uniform_{baseline}": pa.float32() for baseline in BASELINES})
CHUNK_NAME = re.compile(r"chunk-(\d{6})\.parquet")
_BLANK = b"?" * 64  # holds the place of the checksum, which covers every other byte


def build_chunk(
    manifest: Manifest, numbered: Sequence[tuple[int, Sentence]], results: Sequence[Scored], types: TypeMap | None
) -> pa.Table:
    """`numbered` holds the corpus's own sentences. `types` is None when tags can't be compared with gold ones."""
    counts: Counter[str] = Counter(sentences=len(numbered))
    rows = [
        row
        for (number, sentence), scored in zip(numbered, results, strict=True)
        for row in _rows(number, sentence, scored, manifest, types, counts)
    ]
    table, cells = pa.Table.from_pylist(rows, FACTS), manifest.model.layers * manifest.model.heads
    for index, name in enumerate(QUANTITIES):
        values = np.concatenate([scored.quantities[:, index] for scored in results])
        table = table.append_column(name, pa.FixedSizeListArray.from_arrays(values.ravel(), cells))
    return table.replace_schema_metadata({"counts": json.dumps(counts)})


def _rows(
    number: int, given: Sentence, scored: Scored, manifest: Manifest, types: TypeMap | None, counts: Counter[str]
) -> Iterator[Json]:
    layout = scored.layout
    spans, aligned = layout.sentence.spans or (), {span.entity: span for span in layout.spans}
    fused, followed = (find(layout, manifest.ends_with_tokens) for find in (fused_entities, before_particle))
    counts.update(
        entities=len(spans),
        without_token=len(spans) - len(aligned),
        fused=len(fused),
        before_particle=len(followed),
        fused_with_particle=len(fused & followed),
        words_without_token=_words_without_token(layout),
        **{f"left_out:{name}": count for name, count in scored.plan.left_out.items()},
    )
    correct, follows = _correctness(given, scored, spans, types), _followers(layout)
    ids = layout.tokens.ids
    source = next((source for ending, source in _SOURCES.items() if given.id.endswith(ending)), None)
    once = {"text": given.text, "spans": [{"start": span.start, "end": span.end, "type": span.type} for span in spans]}
    for (name, instance), uniform in zip(scored.plan.instances, scored.uniform.tolist(), strict=True):
        named = [aligned[entity] for entity in instance.entities if entity in aligned]
        kinds = [instance.type] if instance.type else [spans[entity].type for entity in instance.entities]
        verdicts = [correct[entity] for entity in instance.entities]
        yield {
            "sentence": number,
            "sentence_id": given.id,
            "source": source,
            "pattern": name,
            "entities": instance.entities,
            "edges": _edges(instance, layout),
            **dict(zip(("type", "other_type"), kinds, strict=False)),
            "length": len(named[0].tokens) if len(named) == 1 else None,
            "distance": instance.distance,
            "correct": all(verdicts) if verdicts and None not in verdicts else None,
            "follows": follows[named[0].entity] if named and name not in _NOT_ABOUT_WHAT_FOLLOWS else None,
            "repeat": any(query != key and ids[query] == ids[key] for query, key, _ in instance.edges),
            "fused": not fused.isdisjoint(instance.entities),
            **{f"uniform_{baseline}": value for baseline, value in zip(BASELINES, uniform, strict=True)},
            **once,
        }
        once = {}


def _followers(layout: Layout) -> dict[int, str]:
    """What follows each name's last token, which is what alignment scores, even if that token swallowed a particle."""
    tokens, followers = layout.tokens, {}
    for span in layout.spans:
        later = (
            tokens.starts[token]
            for token in range(span.last + 1, len(tokens))
            if tokens.starts[token] < tokens.ends[token]
        )
        boundary = min(tokens.ends[span.last], next(later, len(tokens.text)))
        followers[span.entity] = follower(tokens.text, morphemes(tokens.text), boundary)
    return followers


def _correctness(given: Sentence, scored: Scored, spans: Sequence[Span], types: TypeMap | None) -> list[bool | None]:
    """For each span, whether gold and model agree on it exactly."""
    if types is None or scored.tagged is None:
        return [None] * len(spans)
    agreed = set(types(given.spans or ())) & set(types.predicted(given, scored.tagged.spans))
    return [renamed[0] in agreed if (renamed := types.predicted(given, [span])) else None for span in spans]


def _words_without_token(layout: Layout) -> int:
    words = [Span(word.start, word.end, "") for word in layout.sentence.words or ()]
    return len(words) - len(layout.tokens.align(words))


def _edges(instance: Instance, layout: Layout) -> list[Json]:
    starts, ends = layout.tokens.starts, layout.tokens.ends
    return [
        {"query": [starts[query], ends[query]], "key": [starts[key], ends[key]], "weight": weight}
        for query, key, weight in instance.edges
    ]


class DamagedChunk(InputError):
    """Scanning again mends it."""


def chunk_path(folder: Path, number: int) -> Path:
    return folder / f"chunk-{number:06d}.parquet"


def chunk_numbers(folder: Path) -> list[int]:
    return sorted(int(match[1]) for path in folder.glob("chunk-*") if (match := CHUNK_NAME.fullmatch(path.name)))


def counts_of(chunk: pa.Table) -> Counter[str]:
    return Counter(json.loads(chunk.schema.metadata[b"counts"]))


def chunk_bytes(manifest: Manifest, number: int, chunk: pa.Table) -> bytes:
    described = {"counts": json.dumps(counts_of(chunk)), "scan": manifest.id, "number": str(number)}
    chunk, file = chunk.replace_schema_metadata(described), pa.BufferOutputStream()
    # The numbers don't compress, and trying takes longer than all the rest of saving.
    compression = {name: "none" if name in QUANTITIES else "zstd" for name in chunk.column_names}
    with pq.ParquetWriter(file, chunk.schema, use_dictionary=["pattern", "type"], compression=compression) as writer:
        writer.write_table(chunk)
        writer.add_key_value_metadata({"sha256": _BLANK.decode()})
    before, _, after = file.getvalue().to_pybytes().rpartition(_BLANK)
    return bytes(before + _checksum(before, after) + after)


def write_chunk(folder: Path, number: int, data: bytes) -> None:
    with atomically(chunk_path(folder, number)) as path:
        path.write_bytes(data)


def read_chunk(folder: Path, manifest: Manifest, number: int, columns: Sequence[str] | None = None) -> pa.Table:
    try:
        data = chunk_path(folder, number).read_bytes()
        with pq.ParquetFile(pa.BufferReader(data)) as file:
            described = file.metadata.metadata
            if b"sha256" in described or b"number" in described or "checksum" not in manifest.lacks:
                before, _, after = data.rpartition(described[b"sha256"])
                if _checksum(before, after) != described[b"sha256"]:
                    raise ValueError("its checksum is wrong")
            if described[b"scan"].decode() != manifest.id or int(described.get(b"number", number)) != number:
                raise ValueError("it is another chunk")
            if number >= manifest.chunks:
                raise ValueError("the scan has no such chunk")
            table = file.read(columns, use_threads=False)
            return _upgrade(table, manifest, columns).select(columns) if columns else table
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder, number, first_line(error)) from error


def _upgrade(chunk: pa.Table, manifest: Manifest, columns: Sequence[str]) -> pa.Table:
    """With empty columns for those that the release which saved it didn't have."""
    cells = manifest.model.layers * manifest.model.heads
    for name in set(columns) & set(manifest.lacks):
        no_numbers = pa.FixedSizeListArray.from_arrays(np.full(len(chunk) * cells, np.nan, np.float32), cells)
        chunk = chunk.append_column(name, no_numbers if name in QUANTITIES else pa.nulls(len(chunk)))
    return chunk


def damaged(folder: Path, number: int, cause: str) -> DamagedChunk:
    return DamagedChunk(
        "{file} of the scan {name} is damaged ({cause}). Run the scan again, which redoes only that chunk, or export "
        "it again.",
        file=chunk_path(folder, number).name,
        name=folder.name,
        cause=cause,
    )


def _checksum(before: bytes, after: bytes) -> bytes:
    hashed = hashlib.sha256(before)
    hashed.update(after)
    return hashed.hexdigest().encode()
