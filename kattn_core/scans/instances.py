"""A saved scan's instances: their facts in memory, their numbers in a store, and their sentences on demand."""

import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kattn_core.base.arrays import Bools, Floats, Ints, head_name
from kattn_core.scans.chunks import FACTS, chunk_numbers, counts_of, damaged, read_chunk
from kattn_core.scans.manifest import Manifest
from kattn_core.scans.slices import Slice
from kattn_core.scoring.options import QUANTITIES
from kattn_core.text.morphemes import ANY_PARTICLE, PARTICLES
from kattn_core.text.sentence import Sentence, Span

if TYPE_CHECKING:
    import pandas as pd

_IN_MEMORY_BYTES = 2 * 10**8
_SLICED = ("type", "other_type", "length", "distance", "source", "correct", "follows", "repeat")
_EXPORTED_AT_ONCE = 512


class QuantityStore:
    """[quantity, instance, layer, head] as float32, in a temporary file, so that memory doesn't grow with the scan."""

    def __init__(self, instances: int, shape: tuple[int, int]) -> None:
        self.shape, self._instances = shape, instances
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._mapped: Floats | None = None
        weakref.finalize(self, self._file.close)

    def put(self, name: str, rows: Ints, values: Floats) -> None:
        """`values[i]` becomes instance `rows[i]`."""
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        for row, run in zip(rows[starts].tolist(), np.split(values, starts[1:]), strict=False):
            self._file.seek((QUANTITIES.index(name) * self._instances + row) * run[0].nbytes)
            self._file.write(run.tobytes())
        self._file.flush()

    def take(self, name: str, rows: Ints) -> Floats:
        """What is read through a map of the file stays in memory, so a large one is mapped anew each time."""
        if not len(rows):
            return np.empty((0, *self.shape), dtype=np.float32)
        if (stored := self._mapped) is None:
            stored = np.memmap(self._file, np.float32, "r", shape=(len(QUANTITIES), self._instances, *self.shape))
            self._mapped = stored if stored.nbytes < _IN_MEMORY_BYTES else None
        return np.asarray(stored[QUANTITIES.index(name), rows])


@dataclass(frozen=True)
class ShownInstance:
    """One instance, with its `edges` as (query range, key range, weight) over the text."""

    sentence: Sentence
    entities: tuple[int, ...]
    edges: tuple[tuple[tuple[int, int], tuple[int, int], float], ...]
    value: float


class Instances:
    """In order of pattern, then of sentence."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        """Reads each chunk twice: to put the instances in order, then to file their numbers."""
        self.manifest, self._folder, self.chunks = manifest, folder, chunk_numbers(folder)
        self.counts: Counter[str] = Counter()
        uniform = [f"uniform_{baseline}" for baseline in manifest.baselines]
        columns = ["sentence", "pattern", "entities", "fused", *_SLICED, *uniform]
        kept = FACTS.empty_table().select(columns)
        tables, seen = [], set[int]()
        for number in self.chunks:
            table = read_chunk(folder, manifest, number, columns)
            sentences = set(table["sentence"].to_pylist())
            if not sentences.isdisjoint(seen) or not all(0 <= sentence < manifest.sentences for sentence in sentences):
                raise damaged(folder, number, "it holds sentences that are not its own")
            seen |= sentences
            self.counts += counts_of(table)
            tables.append(table.replace_schema_metadata().cast(kept.schema))
        self._ends = np.cumsum([0, *map(len, tables)])
        facts = pa.concat_tables([kept, *tables])
        self._stored_at = pc.sort_indices(facts, [("pattern", "ascending"), ("sentence", "ascending")]).to_numpy()
        self._facts = facts.take(self._stored_at)
        self.columns = {name: self._facts[name].to_numpy() for name in ("sentence", *uniform)}
        self.store = QuantityStore(len(facts), (manifest.model.layers, manifest.model.heads))
        for number, rows in zip(self.chunks, np.split(np.argsort(self._stored_at), self._ends[1:-1]), strict=False):
            table = read_chunk(folder, manifest, number, QUANTITIES)
            for name in QUANTITIES:
                values = table[name].combine_chunks().flatten().to_numpy().astype(np.float32, copy=False)
                self.store.put(name, rows, values.reshape(len(rows), *self.store.shape))

    def __len__(self) -> int:
        return len(self._facts)

    def choices(self, field: str, patterns: Sequence[str]) -> list[Any]:
        names = ("type", "other_type") if field == "type" else (field,)
        return sorted(set().union(*(self._values[name].get(pattern, ()) for name in names for pattern in patterns)))

    @cached_property
    def _values(self) -> dict[str, dict[str, list[Any]]]:
        """By field and pattern. Every sliced heatmap is checked against them."""
        distinct = self._facts.group_by("pattern").aggregate([(field, "distinct") for field in _SLICED]).to_pylist()
        return {field: {row["pattern"]: row[f"{field}_distinct"] for row in distinct} for field in _SLICED}

    def select(self, pattern: str, where: Slice) -> tuple[Ints, tuple[str, ...]]:
        """The rows of a pattern's instances in the slice, and the slice's fields that the pattern lacks."""

        def holds(test: Any, column: str, value: object) -> Bools:
            return np.asarray(test(self._facts[column], value).fill_null(False).to_numpy())

        name, _, relation = pattern.partition(":")
        of_pattern = holds(pc.equal, "pattern", name)
        keep, unsliced = of_pattern & (holds(pc.equal, "type", relation) if relation else True), []
        for field, wanted in where.asked().items():
            self.manifest.require(field)
            if of_pattern.any() and not self._facts[field].filter(of_pattern).drop_null().length():
                unsliced.append(field)
            elif (field, wanted) == ("follows", ANY_PARTICLE):
                keep &= holds(pc.is_in, field, pa.array(PARTICLES))
            elif field in ("length", "distance"):
                values = np.floor(self._facts[field].to_numpy())
                keep &= (values >= float(wanted[0])) & (values <= float(wanted[1]))
            else:
                keep &= holds(pc.equal, field, wanted) | (field == "type" and holds(pc.equal, "other_type", wanted))
        return np.flatnonzero(keep), tuple(unsliced)

    def example(self, row: int, value: float) -> ShownInstance:
        stored_at = int(self._stored_at[row])
        place = int(np.searchsorted(self._ends, stored_at, side="right")) - 1
        table = self._read(self.chunks[place], "entities", "edges")
        [instance] = table.slice(stored_at - self._ends[place], 1).to_pylist()
        edges = tuple((tuple(edge["query"]), tuple(edge["key"]), edge["weight"]) for edge in instance["edges"])
        return ShownInstance(_sentences_in(table)[instance["sentence"]], tuple(instance["entities"]), edges, value)

    @cached_property
    def sentences(self) -> dict[int, Sentence]:
        """Those that have an instance, by their number in the corpus, with the spans that were scored."""
        return dict(sorted(pair for number in self.chunks for pair in _sentences_in(self._read(number)).items()))

    def frames(self, baseline: str) -> Iterator["pd.DataFrame"]:
        """A row for each instance, in order of sentence: what it is, then its score and baseline at every head."""
        import pandas as pd

        order = np.lexsort((self._stored_at, self.columns["sentence"]))
        heads = [head_name((layer, head)) for layer, head in np.ndindex(self.store.shape)]
        for rows in np.split(order, range(_EXPORTED_AT_ONCE, len(order), _EXPORTED_AT_ONCE)):
            facts = self._facts.take(rows)
            sentences = [self.sentences[number] for number in facts["sentence"].to_pylist()]
            named = zip(sentences, facts["entities"].to_pylist(), strict=True)
            table = facts.select(["sentence", "pattern", *_SLICED, "fused"]).to_pandas()
            table.insert(1, "sentence_id", [sentence.id for sentence in sentences])
            table.insert(2, "text", [sentence.text for sentence in sentences])
            table.insert(4, "entities", [_names(*pair) for pair in named])
            grids = (
                pd.DataFrame(self.store.take(name, rows).reshape(-1, len(heads)), columns=heads).add_prefix(prefix)
                for prefix, name in (("score_", "score"), ("baseline_", baseline))
            )
            yield pd.concat([table, *grids], axis=1)

    def _read(self, number: int, *more: str) -> pa.Table:
        return read_chunk(self._folder, self.manifest, number, ["sentence", "sentence_id", "text", "spans", *more])


def _sentences_in(table: pa.Table) -> dict[int, Sentence]:
    _, first_rows = np.unique(table["sentence"].to_numpy(), return_index=True)
    rows = table.select(["sentence", "sentence_id", "text", "spans"]).take(first_rows).to_pylist()
    return {
        row["sentence"]: Sentence(row["text"], tuple(Span(**span) for span in row["spans"]), row["sentence_id"])
        for row in rows
    }


def _names(sentence: Sentence, entities: Sequence[int]) -> str:
    spans = sentence.spans or ()
    return " | ".join(sentence.text[spans[entity].start : spans[entity].end] for entity in entities)
