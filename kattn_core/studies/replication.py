"""Pooling the saved scans of several training runs: their heatmaps, how far they agree, and the claims."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np

from kattn_core.base.arrays import Floats, Head, Json, finite, grid_rows
from kattn_core.base.messages import InputError, Message, say, worded
from kattn_core.base.request import option
from kattn_core.base.result import Origin, all_versions
from kattn_core.figures.blocks import Block, Download, Folded, Notes, Table, Text
from kattn_core.figures.tables import heads_cell, number, percent
from kattn_core.loading.atlases import about_heads
from kattn_core.model.info import distinct_names, short_name
from kattn_core.patterns.catalogue import title_of
from kattn_core.scans.claims import JudgedClaim, judged_claims, setting_note, tests_paper
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.presenter import claim_list, heatmaps, star_count, top_heads
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scans.summary import FromScan, PatternSummary
from kattn_core.stats.contrasts import rank_correlation

_TOP = 5


@dataclass(frozen=True, kw_only=True)
class ReplicationRequest(ViewRequest):
    scans: tuple[str, ...] = option(
        (),
        "saved scans of one corpus, by two or more training runs from one base",
        parse=lambda text: tuple(text.split("\n")),
        positional=True,
        repeats=True,
    )


@dataclass(frozen=True)
class Agreement:
    """Each run's own `top_heads`, those in all of them, and means over pairs of runs: the share of top heads that they
    have in common, and the rank correlation of their excess. `starred_in` counts the runs that star each cell,
    and is None if any has too little data for that.
    """

    top_heads: tuple[tuple[Head, ...], ...]
    shared_heads: tuple[Head, ...]
    overlap: float | None
    rank_correlation: float | None
    starred_in: Floats | None


@dataclass(frozen=True, kw_only=True)
class ReplicationResult(FromScan):
    runs: int
    models: tuple[str, ...]
    patterns: dict[str, PatternSummary]
    claims: tuple[JudgedClaim, ...]
    tests_paper: bool
    agreement: dict[str, Agreement]
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return replace(super().made_from(), model=" + ".join(distinct_names(self.models)))

    def rows(self) -> list[Json]:
        return [
            {"pattern": name, **cell}
            for name, summary in self.patterns.items()
            for cell in grid_rows(summary.grids() | {"starred_in": self.agreement[name].starred_in})
        ]


def replicate(scans: Sequence[Scan], view: ViewRequest) -> ReplicationResult:
    _check(scans)
    first = scans[0].manifest
    names = [name for name in first.patterns if all(name in scan.manifest.patterns for scan in scans)]
    by_run = {name: [scan.heatmap(name, view.where) for scan in scans] for name in names}
    maps = {name: _pooled(runs) for name, runs in by_run.items()}
    notes = [
        setting_note(first),
        Message(
            "Intervals are 95%, and cover the training seed ({count} runs) as well as the choice of sentences. With "
            "few runs they are wide.",
            count=len(scans),
        ),
        *(note for scan in scans for note in scan.notes()),
    ]
    if left_out := {name for scan in scans for name in scan.manifest.patterns} - set(names):
        patterns = ", ".join(sorted(left_out))
        notes.append(Message("Left out, as only some of the scans have them: {patterns}.", patterns=patterns))
    basis = scans[0].basis(view)
    provenance = replace(
        basis.provenance,
        versions=all_versions(scan.manifest.versions for scan in scans),
        revisions={name: revision for scan in scans for name, revision in scan.manifest.model.revisions.items()},
    )
    return ReplicationResult(
        **vars(replace(basis, provenance=provenance)),
        runs=len(scans),
        models=tuple(scan.manifest.model.name for scan in scans),
        patterns={name: pooled.summary(view.baseline, view.least_effect) for name, pooled in maps.items()},
        claims=judged_claims(first, maps.__getitem__, view) if "cohesion" in names else (),
        tests_paper=all(tests_paper(scan.manifest) for scan in scans),
        agreement={name: _agreement(runs, view) for name, runs in by_run.items()},
        notes=tuple(dict.fromkeys(notes)),
    )


def _pooled(maps: Sequence[HeadMap]) -> HeadMap:
    manifest = min((heatmap.manifest for heatmap in maps), key=lambda manifest: len(manifest.baselines))
    return replace(maps[0], manifest=manifest, runs=tuple(run for heatmap in maps for run in heatmap.runs))


def _agreement(runs: Sequence[HeadMap], view: ViewRequest) -> Agreement:
    tops = tuple(tuple(run.choose_heads(_TOP)) for run in runs)
    overlaps = [len(set(one) & set(other)) / len(one) for one, other in combinations(tops, 2) if one]
    grids = (run.mean("excess", view.baseline).ravel() for run in runs)
    stars = [run.entity_specific(view.least_effect) for run in runs]
    return Agreement(
        top_heads=tops,
        shared_heads=tuple(head for head in tops[0] if all(head in of_run for of_run in tops)),
        overlap=float(np.mean(overlaps)) if overlaps else None,
        rank_correlation=finite(np.mean([rank_correlation(*pair) for pair in combinations(grids, 2)])),
        starred_in=np.sum(stars, axis=0) if all(run.can_star for run in runs) else None,
    )


def _check(scans: Sequence[Scan]) -> None:
    if len(scans) < 2:
        raise InputError("One run can't show what the seed does. Give the scans of two or more runs; three is better.")
    for scan in scans:
        if not scan.complete:
            raise InputError("The scan {name} is unfinished. Run it to its end first.", name=scan.folder.name)
    for one, other in combinations((scan.manifest for scan in scans), 2):
        names = {"first": short_name(one.model.name), "second": short_name(other.model.name)}
        if (one.data_hash, one.settings) != (other.data_hash, other.settings):
            raise InputError(
                "The scans by {first} and {second} are of different sentences or settings. Scan one corpus in the same "
                "way with each run.",
                **names,
            )
        if not one.model.shares_start(other.model):
            raise InputError(
                "{first} and {second} didn't grow from one checkpoint, so their heads don't correspond. Give runs "
                "from one base, or compare the two by depth.",
                **names,
            )
        if one.model.revision == other.model.revision:
            raise InputError(
                "{first} and {second} are the same run, which would count twice. Give one scan for each seed.", **names
            )
        if one.model.labels and other.model.labels and set(one.model.labels) != set(other.model.labels):
            raise InputError(
                "{first} and {second} have different tags, so they are not runs of one training. Give runs that "
                "differ only in their seed, or compare the two.",
                **names,
            )
    for run, start in permutations((scan.manifest for scan in scans), 2):
        is_base = run.tuned_from == start.model.revision.partition("+")[0]  # an adapter's revision ends with its body's
        if is_base or (run.model.labels and not start.model.labels):
            raise InputError(
                "{start} is a starting point, not another run of the training that gave {run}. Leave it out, or "
                "compare the two to see what training changed.",
                start=short_name(start.model.name),
                run=short_name(run.model.name),
            )


def present(result: ReplicationResult, measure: str = "excess") -> Iterator[Block]:
    yield from heatmaps(result.patterns, result, measure)
    yield Text(say("How far do the {count} runs agree?", count=result.runs), "heading")
    rows = [
        {
            say("Pattern"): worded(title_of(name)),
            say("In every run's top five"): heads_cell(agreement.shared_heads),
            say("Top heads shared by two runs"): percent(agreement.overlap),
            say("Rank correlation"): number(agreement.rank_correlation, digits=2),
            say("★ in every run"): star_count(
                None if agreement.starred_in is None else agreement.starred_in == result.runs
            ),
            say("★ over seeds"): star_count(result.patterns[name].entity_specific),
        }
        for name, agreement in result.agreement.items()
    ]
    yield Table("agreement", rows)
    yield about_heads(result.models[0], (head for runs in result.agreement.values() for head in runs.shared_heads))
    if result.claims:
        yield Text(say("The paper's claims"), "heading")
        yield from claim_list(result.claims)
    yield Folded(say("Top heads"), list(top_heads(result.patterns)))
    yield Download("heatmaps", say("Heatmaps (CSV)"), result.rows)
    yield Notes(result.notes)
