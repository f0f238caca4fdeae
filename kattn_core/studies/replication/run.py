"""Pooling the saved scans of several runs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from kattn_core.base.arrays import Floats, finite
from kattn_core.base.errors import InputError
from kattn_core.base.provenance import all_versions
from kattn_core.base.wording import Message
from kattn_core.model.info import short_name
from kattn_core.scans.claims import judged_claims, setting_note, tests_paper
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.stats.bootstrap import Estimate
from kattn_core.stats.contrasts import rank_correlation
from kattn_core.stats.seeds import over_seeds
from kattn_core.studies.replication.result import Agreement, ReplicationResult

_TOP = 5


class PooledMap(HeadMap):
    """The mean of several runs' maps, whose intervals cover the seed too."""

    def __init__(self, runs: Sequence[HeadMap]) -> None:
        baselines = min((run.baselines for run in runs), key=len)
        super().__init__(runs[0].pattern, baselines, runs[0].unsliced, runs[0].basis)
        self.runs = runs
        self._estimates: dict[tuple[str, str], Estimate] = {}

    @property
    def count(self) -> int:
        return min(run.count for run in self.runs)

    def baseline_count(self, baseline: str = "position") -> int:
        return min(run.baseline_count(baseline) for run in self.runs)

    def mean(self, measure: str = "score", baseline: str = "position") -> Floats:
        return np.asarray(np.mean([run.mean(measure, baseline) for run in self.runs], axis=0))

    def estimate(self, measure: str = "score", baseline: str = "position") -> Estimate:
        if (measure, baseline) not in self._estimates:
            self._estimates[measure, baseline] = over_seeds([run.estimate(measure, baseline) for run in self.runs])
        return self._estimates[measure, baseline]

    def uniform_excess(self, baseline: str) -> float:
        return max(run.uniform_excess(baseline) for run in self.runs)

    def half(self, choosing: bool) -> "PooledMap":
        return PooledMap([run.half(choosing) for run in self.runs])


def replicate(scans: Sequence[Scan], view: ViewRequest) -> ReplicationResult:
    _check(scans)
    first = scans[0].manifest
    names = [name for name in first.patterns if all(name in scan.manifest.patterns for scan in scans)]
    maps = {name: PooledMap([scan.heatmap(name, view.where) for scan in scans]) for name in names}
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
        notes.append(
            Message("Left out, as only some of the scans have them: {patterns}.", patterns=", ".join(sorted(left_out)))
        )
    basis = scans[0].basis(view)
    provenance = replace(
        basis.provenance,
        versions=all_versions(scan.manifest.versions for scan in scans),
        revisions={name: revision for scan in scans for name, revision in scan.manifest.model.revisions.items()},
    )
    return ReplicationResult(
        **replace(basis, provenance=provenance).basis(),
        runs=len(scans),
        models=tuple(scan.manifest.model.name for scan in scans),
        patterns={name: pooled.summary(view.baseline, view.least_effect) for name, pooled in maps.items()},
        claims=judged_claims(first, maps.__getitem__, view) if "cohesion" in names else (),
        tests_paper=all(tests_paper(scan.manifest) for scan in scans),
        agreement={name: _agreement(pooled.runs, view) for name, pooled in maps.items()},
        notes=tuple(dict.fromkeys(notes)),
    )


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
