"""A scan's instances, and every question that can be put to them without the model."""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kattn_core.arrays import Bools, Head, Json
from kattn_core.patterns.syntax import SYNTAX_PATTERNS
from kattn_core.studies.chunks import counts_of, schema
from kattn_core.studies.headmap import HeadMap
from kattn_core.studies.manifest import Manifest
from kattn_core.studies.readings import Readings
from kattn_core.studies.settings import BASELINES, LEAST_EFFECT, READINGS, require_choice
from kattn_core.text.morphemes import ANY_PARTICLE, PARTICLES
from kattn_core.text.sentence import Sentence, Span
from kattn_core.wording import say

if TYPE_CHECKING:
    import pandas as pd

_SLICED = ("type", "other_type", "length", "distance", "source", "correct", "follows")
_UNIFORM = tuple(f"uniform_{baseline}" for baseline in BASELINES)
_KEPT = ("sentence", "pattern", *_SLICED, *_UNIFORM)  # in memory; a sentence's text is read when it is shown

Chunk = Callable[[Sequence[str]], pa.Table]
"""Reads the named columns of one chunk."""


@dataclass(frozen=True)
class Slice:
    """Which instances to keep. A pair has the types of both its spans.

    `length` and `distance` are inclusive ranges of whole tokens: a distance of 15.5 counts as 15. `follows` is a kind
    of particle or other follower, or "particle" for a particle of any kind.
    """

    type: str | None = None
    length: tuple[int, int] | None = None
    distance: tuple[int, int] | None = None
    source: str | None = None
    correct: bool | None = None
    follows: str | None = None


@dataclass(frozen=True)
class Example:
    """One instance, with its `edges` as (query range, key range, weight) over the text."""

    sentence: Sentence
    entities: tuple[int, ...]
    edges: tuple[tuple[tuple[int, int], tuple[int, int], float], ...]
    value: float


class Scan:
    """Made by `scan` and `open_scan`."""

    def __init__(self, manifest: Manifest, chunks: Sequence[Chunk]) -> None:
        """Reads each chunk twice: to put the instances in order of pattern and sentence, then to file their numbers."""
        self.manifest, self._chunks = manifest, chunks
        self.complete = len(chunks) == manifest.chunks
        self.counts: Counter[str] = Counter()
        kept, tables = schema(manifest).empty_table().select(_KEPT), []
        for chunk in chunks:
            table = chunk(_KEPT)
            self.counts += counts_of(table)
            tables.append(table.replace_schema_metadata().cast(kept.schema))
        self._ends = np.cumsum([0, *map(len, tables)])
        facts = pa.concat_tables([kept, *tables])
        self._stored_at = pc.sort_indices(facts, [("pattern", "ascending"), ("sentence", "ascending")]).to_numpy()
        self._facts = facts.take(self._stored_at)
        self._columns = {name: self._facts[name].to_numpy() for name in ("sentence", *_UNIFORM)}
        self._readings = Readings(len(facts), (manifest.model.layers, manifest.model.heads))
        for chunk, rows in zip(chunks, np.split(np.argsort(self._stored_at), self._ends[1:-1]), strict=False):
            table = chunk(READINGS)
            for name in READINGS:
                values = table[name].combine_chunks().flatten().to_numpy()
                self._readings.put(name, rows, values.reshape(len(rows), *self._readings.shape))
        # Through a proxy, as a reference cycle would keep a closed scan's readings until a full collection.
        self._heatmap = lru_cache(maxsize=6)(partial(Scan._new_heatmap, weakref.proxy(self)))

    def __repr__(self) -> str:
        return f"Scan({self.manifest.model.name!r} on {self.counts['sentences']} sentences of {self.manifest.data!r})"

    def heatmap(self, pattern: str, where: Slice | None = None) -> HeadMap:
        """A pattern's map. `to_head:nsubj` picks one relation of a syntax pattern."""
        require_choice("pattern of this scan", pattern.partition(":")[0], self.manifest.patterns)
        return self._heatmap(pattern, where or Slice())

    def choices(self, field: str, patterns: Sequence[str]) -> list[Any]:
        """The values that a slice's field takes in the instances of `patterns`."""
        facts = self._facts.filter(pc.is_in(self._facts["pattern"], pa.array(patterns, pa.string())))
        columns = (facts[name] for name in (("type", "other_type") if field == "type" else (field,)))
        return sorted({value for column in columns for value in column.unique().drop_null().to_pylist()})

    def examples(
        self, heatmap: HeadMap, head: Head, measure: str = "score", baseline: str = "position", count: int = 2
    ) -> dict[str, list[Example]]:
        """The strongest, typical (nearest the median) and weakest instances at one head."""
        rows, values = heatmap.values(measure, baseline, head)
        order = np.argsort(-values, kind="stable")[: int((~np.isnan(values)).sum())]
        middle = max(0, (len(order) - count + 1) // 2)
        groups = {"strongest": order[:count], "typical": order[middle : middle + count], "weakest": order[::-1][:count]}
        return {name: [self._example(rows[i], float(values[i])) for i in chosen] for name, chosen in groups.items()}

    def instances(self, baseline: str = "position") -> "pd.DataFrame":
        """A row for each instance: what it is, then its score and baseline at every head."""
        import pandas as pd

        require_choice("baseline", baseline, BASELINES)
        shown = ["sentence", "sentence_id", "text", "pattern", "entities", *_SLICED, "fused"]
        wanted = [*shown, "spans", "score", baseline]
        empty = schema(self.manifest).empty_table().select(wanted)
        table = pa.concat_tables([empty, *(chunk(wanted).cast(empty.schema) for chunk in self._chunks)]).sort_by(
            "sentence"
        )
        names = [
            " | ".join(row["text"][row["spans"][i]["start"] : row["spans"][i]["end"]] for i in row["entities"])
            for row in table.select(["text", "spans", "entities"]).to_pylist()
        ]
        heads = [f"{layer}.{head}" for layer, head in np.ndindex(self._readings.shape)]
        grids = (
            pd.DataFrame(
                table[column].combine_chunks().flatten().to_numpy().reshape(-1, len(heads)), columns=heads
            ).add_prefix(prefix)
            for prefix, column in (("score_", "score"), ("baseline_", baseline))
        )
        return pd.concat([table.select(shown).to_pandas().assign(entities=names), *grids], axis=1)

    def to_frame(self, baseline: str = "position") -> "pd.DataFrame":
        """A row for each head of each pattern."""
        from kattn_core.studies.tables import heatmap_table

        return heatmap_table(self.to_json(baseline))

    def notes(self) -> list[str]:
        """Everything that was set aside, and how often the tokenizer fuses a name with its particle."""
        counts, notes = self.counts, list(self.manifest.notes)
        if not self.complete:
            notes.append(say("scan.partial", done=counts["sentences"], total=self.manifest.sentences))
        if counts["before_particle"]:
            share = f"{counts['fused_with_particle'] / counts['before_particle']:.1%}"
            keys = ("entities", "fused", "before_particle", "fused_with_particle")
            notes.append(say("scan.fusion", share=share, **{key: counts[key] for key in keys}))
        notes += [
            say(f"scan.{key}", count=counts[key]) for key in ("without_token", "words_without_token") if counts[key]
        ]
        for name in self.manifest.patterns:
            if count := counts[f"left_out:{name}"]:
                notes.append(say("analysis.left_out", count=count, pattern=name))
        return notes + [say("analysis.one_way")] * self.manifest.model.causal

    def to_json(
        self, baseline: str = "position", least_effect: float = LEAST_EFFECT, where: Slice | None = None
    ) -> Json:
        names = list(self.manifest.patterns)
        for name in self.manifest.patterns:
            if name in SYNTAX_PATTERNS:
                names += [f"{name}:{relation}" for relation in self.choices("type", [name])]
        return {
            **self.origin(baseline, where),
            "patterns": {name: self.heatmap(name, where).to_json(baseline, least_effect) for name in names},
            "least_effect": least_effect,
            "one_way": self.manifest.model.causal,
            "counts": {key: count for key, count in self.counts.items() if key != "sentences"},
            "notes": [*self.notes(), say("scan.intervals")],
        }

    def origin(self, baseline: str, where: Slice | None) -> Json:
        """What every figure from this scan rests on."""
        manifest = self.manifest
        return {
            "sentences": self.counts["sentences"],
            "complete": self.complete,
            "model": manifest.model.name,
            "revision": manifest.model.revision,
            "data": manifest.data,
            "data_hash": manifest.data_hash,
            "settings": asdict(manifest.settings) | {"baseline": baseline},
            "slice": {key: value for key, value in asdict(where or Slice()).items() if value is not None},
        }

    def _new_heatmap(self, pattern: str, where: Slice) -> HeadMap:
        def holds(test: Any, column: str, value: object) -> Bools:
            return np.asarray(test(self._facts[column], value).fill_null(False).to_numpy())

        name, _, relation = pattern.partition(":")
        own = holds(pc.equal, "pattern", name)
        keep, unsliced = own & (holds(pc.equal, "type", relation) if relation else True), []
        asked = {field: wanted for field, wanted in asdict(where).items() if wanted is not None}
        for field, wanted in asked.items():
            if own.any() and not self._facts[field].filter(own).drop_null().length():
                unsliced.append(field)
            elif (field, wanted) == ("follows", ANY_PARTICLE):
                keep &= holds(pc.is_in, field, pa.array(PARTICLES))
            elif isinstance(wanted, tuple):
                keep &= holds(pc.greater_equal, field, wanted[0]) & holds(pc.less, field, wanted[1] + 1)
            else:
                keep &= holds(pc.equal, field, wanted) | (field == "type" and holds(pc.equal, "other_type", wanted))
        rows, sliced = np.flatnonzero(keep), {field: asked[field] for field in asked if field not in unsliced}
        return HeadMap(pattern, self._columns, self._readings, rows, self.manifest.sentences, sliced, tuple(unsliced))

    def _example(self, row: int, value: float) -> Example:
        stored_at = int(self._stored_at[row])
        number = int(np.searchsorted(self._ends, stored_at, side="right")) - 1
        table = self._chunks[number](["text", "spans", "sentence_id", "entities", "edges"])
        [found] = table.slice(stored_at - self._ends[number], 1).to_pylist()
        sentence = Sentence(found["text"], tuple(Span(**span) for span in found["spans"]), found["sentence_id"])
        edges = tuple((tuple(edge["query"]), tuple(edge["key"]), edge["weight"]) for edge in found["edges"])
        return Example(sentence, tuple(found["entities"]), edges, value)
