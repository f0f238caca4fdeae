"""A scan's instances as Arrow tables: one row an instance, one table a chunk of sentences."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from kattn_core.arrays import Json
from kattn_core.patterns.edges import Instance
from kattn_core.studies.fusion import fused_entities, particle_fusion
from kattn_core.studies.manifest import Manifest
from kattn_core.studies.scored import Scored
from kattn_core.studies.settings import BASELINES, READINGS
from kattn_core.text.morphemes import follower, morphemes
from kattn_core.text.sentence import Sentence, Span
from kattn_core.text.types import TypeMap

_SOURCES = {"wikitree": "news", "policy": "news", "nsmc": "reviews", "airbnb": "reviews"}
_EDGE = pa.struct([("query", pa.list_(pa.int32())), ("key", pa.list_(pa.int32())), ("weight", pa.float32())])
_SPAN = pa.struct([("start", pa.int32()), ("end", pa.int32()), ("type", pa.string())])
_FACTS = pa.schema(
    {
        "sentence": pa.int32(),
        "sentence_id": pa.string(),
        "text": pa.string(),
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
        **{f"uniform_{baseline}": pa.float32() for baseline in BASELINES},
    }
)


def schema(manifest: Manifest) -> pa.Schema:
    grid = pa.list_(pa.float32(), manifest.model.layers * manifest.model.heads)
    return pa.schema([*_FACTS, *(pa.field(reading, grid) for reading in READINGS)])


def counts_of(chunk: pa.Table) -> Counter[str]:
    return Counter(json.loads(chunk.schema.metadata[b"counts"]))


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
    table = pa.Table.from_pylist(rows, _FACTS)
    readings = np.concatenate([scored.readings for scored in results])
    cells = manifest.model.layers * manifest.model.heads
    for index, reading in enumerate(READINGS):
        table = table.append_column(reading, pa.FixedSizeListArray.from_arrays(readings[:, index].ravel(), cells))
    return table.replace_schema_metadata({"counts": json.dumps(counts), "scan": manifest.id})


def _rows(
    number: int, given: Sentence, scored: Scored, manifest: Manifest, types: TypeMap | None, counts: Counter[str]
) -> Iterator[Json]:
    layout, text = scored.layout, given.text
    spans, aligned = layout.sentence.spans or (), {span.entity: span for span in layout.spans}
    pieces = morphemes(text) if spans else ()
    particles = particle_fusion(layout, pieces, predicted=manifest.settings.spans == "predicted")
    fused = fused_entities(layout, particles)
    counts.update(
        entities=len(spans),
        without_token=len(spans) - len(aligned),
        fused=len(fused),
        before_particle=len(particles),
        fused_with_particle=sum(particles.values()),
        words_without_token=_words_without_token(scored),
        **{f"left_out:{name}": count for name, count in scored.plan.left_out.items()},
    )
    correct = _correctness(given, scored, spans, types)
    shared = {
        "sentence": number,
        "sentence_id": given.id,
        "text": text,
        "spans": [{"start": span.start, "end": span.end, "type": span.type} for span in spans],
        "source": next((source for ending, source in _SOURCES.items() if given.id.endswith(ending)), None),
    }
    uniform = scored.plan.uniform_excess(structural_keys=int(manifest.settings.weighting == "raw"))
    for (name, instance), floors in zip(scored.plan.instances, uniform, strict=True):
        own = [aligned[entity] for entity in instance.entities if entity in aligned]
        kinds = [instance.type] if instance.type else [spans[entity].type for entity in instance.entities]
        verdicts = [correct[entity] for entity in instance.entities]
        # What follows the last token, which is what alignment scores, even if that token swallowed a particle.
        query, key, _ = instance.edges[0]
        boundary = min(layout.tokens.ends[key], layout.tokens.starts[query])
        follows = follower(text, pieces, boundary) if name == "alignment" else None
        yield shared | {
            "pattern": name,
            "entities": instance.entities,
            "edges": _edges(instance, scored),
            **dict(zip(("type", "other_type"), kinds, strict=False)),
            "length": len(own[0].tokens) if len(own) == 1 else None,
            "distance": instance.distance,
            "correct": all(verdicts) if verdicts and None not in verdicts else None,
            "follows": follows,
            "fused": not fused.isdisjoint(instance.entities),
            **{f"uniform_{baseline}": floor for baseline, floor in zip(BASELINES, floors, strict=True)},
        }


def _correctness(given: Sentence, scored: Scored, spans: Sequence[Span], types: TypeMap | None) -> list[bool | None]:
    """For each span, whether gold and model agree on it exactly."""
    if types is None or scored.tagged is None:
        return [None] * len(spans)
    agreed = set(types(given.spans or ())) & set(types(scored.tagged.spans))
    return [renamed[0] in agreed if (renamed := types([span])) else None for span in spans]


def _words_without_token(scored: Scored) -> int:
    words = [Span(word.start, word.end, "") for word in scored.layout.sentence.words or ()]
    return len(words) - len(scored.layout.tokens.align(words)) if words else 0


def _edges(instance: Instance, scored: Scored) -> list[Json]:
    starts, ends = scored.layout.tokens.starts, scored.layout.tokens.ends
    return [
        {"query": [starts[query], ends[query]], "key": [starts[key], ends[key]], "weight": weight}
        for query, key, weight in instance.edges
    ]
