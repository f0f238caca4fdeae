"""A scan, and every question that can be put to it without the model."""

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kattn_core.base.arrays import Head
from kattn_core.base.messages import InputError, Message, warning
from kattn_core.base.request import require_choice
from kattn_core.base.result import INTERVALS_NOTE, Provenance
from kattn_core.patterns.entities import SYNTAX_PATTERNS
from kattn_core.scans.headmap import HeadMap, SelectedInstances
from kattn_core.scans.instances import Instances, ShownInstance
from kattn_core.scans.manifest import MANIFEST, Manifest, read_manifest
from kattn_core.scans.slices import Slice, ViewRequest
from kattn_core.scans.summary import FromScan, PatternSummary, ScanResult
from kattn_core.scoring.options import ShownSettings
from kattn_core.scoring.scored import ONE_WAY_NOTE, left_out_note

if TYPE_CHECKING:
    import pandas as pd

PLACEBO = "placebo"
_SET_ASIDE = {
    "without_token": Message("Entities left out, as no token starts inside them: {count:,}."),
    "words_without_token": Message("Words whose arcs were left out, as no token starts inside them: {count:,}."),
}


class Scan:
    """Made by `scan` and `open_scan`."""

    def __init__(self, manifest: Manifest, folder: Path) -> None:
        self.manifest, self.folder = manifest, folder
        self.rows = Instances(manifest, folder.resolve())
        self.counts = self.rows.counts
        self.complete = len(self.rows.chunks) == manifest.chunks
        if self.complete and self.counts["sentences"] != manifest.sentences:
            raise InputError(
                "The scan {name} is damaged: its chunks don't add up to its sentences. Scan or export again.",
                name=folder.name,
            )
        # Through a proxy, as a reference cycle would keep a closed scan's numbers until a full collection.
        self._heatmap = lru_cache(maxsize=8)(partial(Scan._new_heatmap, weakref.proxy(self)))

    def __repr__(self) -> str:
        return f"Scan({self.manifest.model.name!r} on {self.counts['sentences']} sentences of {self.manifest.data!r})"

    @cached_property
    def placebo(self) -> "Scan | None":
        """The same scan with ordinary nouns for names, if that has been run to its end."""
        if not (self.folder / PLACEBO / MANIFEST).exists():
            return None
        nouns = Scan(read_manifest(self.folder / PLACEBO), self.folder / PLACEBO)
        return nouns if nouns.complete else None

    def heatmap(self, pattern: str, where: Slice | None = None) -> HeadMap:
        """A pattern's map. `to_head:nsubj` picks one relation of a syntax pattern."""
        name, _, relation = pattern.partition(":")
        require_choice(Message("A pattern of this scan"), name, self.manifest.patterns)
        where = Slice.of(where)
        if relation:
            require_choice(Message("The relation"), relation, self.choices("type", [name]))
        if where.type and self.complete and self.folder.name != PLACEBO:  # a part may lack a type that the whole has
            require_choice(Message("The type to slice by"), where.type, self.choices("type", self.manifest.patterns))
        return self._heatmap(pattern, where)

    def choices(self, field: str, patterns: Sequence[str]) -> list[Any]:
        """The values that a slice's field takes in the instances of `patterns`."""
        return self.rows.choices(field, patterns)

    def examples(
        self, heatmap: HeadMap, head: Head, measure: str = "score", baseline: str = "position", count: int = 2
    ) -> dict[str, list[ShownInstance]]:
        """The strongest, typical (nearest the median) and weakest instances at one head."""
        rows, values = heatmap.values(measure, baseline, head)
        order = np.argsort(-values, kind="stable")[: int((~np.isnan(values)).sum())]
        middle = max(0, (len(order) - count + 1) // 2)
        groups = {"strongest": order[:count], "typical": order[middle : middle + count], "weakest": order[::-1][:count]}
        return {name: [self.rows.example(rows[i], float(values[i])) for i in chosen] for name, chosen in groups.items()}

    def instances(self, baseline: str = "position") -> "pd.DataFrame":
        """A row for each instance: what it is, then its score and baseline at every head."""
        import pandas as pd

        return pd.concat(self.instance_frames(baseline), ignore_index=True)

    def instance_frames(self, baseline: str) -> Iterator["pd.DataFrame"]:
        """The same a few hundred rows at a time, for an export of any size."""
        origin = self.basis(ViewRequest(baseline=baseline)).origin().columns()
        self.manifest.require(baseline)
        return (table.assign(**origin) for table in self.rows.frames(baseline))

    def summaries(self, view: ViewRequest, names: Sequence[str] = (), top: int = 5) -> dict[str, PatternSummary]:
        """Of those of `names` that it has. By default of every pattern, and of each relation of a syntax pattern."""
        own = self.manifest.patterns
        of_syntax = (name for name in own if name in SYNTAX_PATTERNS)
        relations = (f"{name}:{relation}" for name in of_syntax for relation in self.choices("type", [name]))
        wanted = (name for name in names or (*own, *relations) if name.partition(":")[0] in own)
        return {name: self.heatmap(name, view.where).summary(view.baseline, view.least_effect, top) for name in wanted}

    def summary(self, view: ViewRequest, names: Sequence[str] = ()) -> ScanResult:
        return ScanResult(
            **vars(self.basis(view)),
            patterns=self.summaries(view, names),
            counts={key: count for key, count in self.counts.items() if key != "sentences"},
            baselines=self.manifest.baselines,
            placebo=self.placebo.summaries(view, names) if self.placebo else None,
            notes=(*self.notes(), INTERVALS_NOTE),
        )

    def basis(self, view: ViewRequest) -> FromScan:
        manifest = self.manifest
        hashes = {manifest.data: manifest.data_hash}
        selections = {manifest.data: manifest.selection} if manifest.selection else {}
        return FromScan(
            sentences=self.counts["sentences"],
            complete=self.complete,
            model=manifest.model.name,
            revision=manifest.model.revision,
            data=manifest.data,
            data_hash=manifest.data_hash,
            settings=ShownSettings(**asdict(manifest.settings), baseline=view.baseline),
            slice=view.where.asked(),
            least_effect=view.least_effect,
            shape=self.rows.store.shape,
            model_labelled=manifest.is_model_labelled,
            provenance=Provenance(manifest.versions, manifest.model.revisions, hashes, selections),
        )

    def notes(self) -> list[Message]:
        """Everything that was set aside, and how often the tokenizer fuses a name with its particle."""
        counts, manifest, notes = self.counts, self.manifest, list(self.manifest.notes)
        if not self.complete:
            notes.append(
                warning(
                    "So far {done:,} of {total:,} sentences are scanned, in groups of like length, so the figures "
                    "will move.",
                    done=counts["sentences"],
                    total=manifest.sentences,
                )
            )
        if manifest.caveat:
            notes.append(manifest.caveat)
        if counts["before_particle"]:
            notes.append(
                Message(
                    "The tokenizer fused {fused_with_particle:,} of the {before_particle:,} names that a particle "
                    "follows ({share}) with that particle. In all, the last token of {fused:,} of {entities:,} "
                    "entities runs past the entity's end.",
                    share=f"{counts['fused_with_particle'] / counts['before_particle']:.1%}",
                    **{key: counts[key] for key in ("entities", "fused", "before_particle", "fused_with_particle")},
                )
            )
        notes += [Message(note.template, count=counts[key]) for key, note in _SET_ASIDE.items() if counts[key]]
        notes += [left_out_note(name, count) for name in manifest.patterns if (count := counts[f"left_out:{name}"])]
        return [*notes, ONE_WAY_NOTE] if manifest.model.causal else notes

    def _new_heatmap(self, pattern: str, where: Slice) -> HeadMap:
        rows, unsliced = self.rows.select(pattern, where)
        basis = self.basis(ViewRequest(where=where))
        return HeadMap(pattern, self.manifest, unsliced, basis, (SelectedInstances(self.rows, rows),))
