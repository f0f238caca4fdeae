"""Whether the claims of Shin and Jang (2025) hold in a scan."""

from dataclasses import dataclass

import numpy as np

from kattn_core.arrays import Bools, Json
from kattn_core.checkpoints.info import ModelInfo
from kattn_core.errors import InputError
from kattn_core.result import Result
from kattn_core.stats.contrasts import contrast, not_applicable
from kattn_core.studies.results import Scan, Slice
from kattn_core.wording import say

PAPER_LAYERS = 12


@dataclass(frozen=True)
class Claim:
    """The pattern is higher in `layers` than in the rest; or, with `head`, in that head than the layers' others."""

    id: str
    pattern: str
    layers: tuple[int, ...]
    head: int | None = None


CLAIMS = (
    Claim("cohesion_layers", "cohesion", (8, 9, 10, 11)),
    Claim("alignment_layers", "alignment", (4, 5, 6, 7)),
    Claim("alignment_head", "alignment", (4, 5, 6, 7), head=11),
    Claim("dependency_layers", "dependency", (3, 4, 5, 6, 9, 10, 11)),
)


def claims(scan: Scan, *, baseline: str = "position", where: Slice | None = None) -> Result:
    """Each claim's contrast, interval and verdict, raw and in excess, and a sentence that says it."""
    manifest, model = scan.manifest, scan.manifest.model
    if "cohesion" not in manifest.patterns:
        raise InputError(f"The scan of {manifest.data} has no entities. Use labelled data, or a model that tags.")
    tests_paper = model.klue_roberta and bool(model.labels) and manifest.settings.weighting == "rescaled"
    rows = []
    for claim in CLAIMS:
        heatmap, (chosen, rest) = scan.heatmap(claim.pattern, where), _cells(claim, model)
        sides = {
            side: contrast(heatmap.estimate(measure, baseline), chosen, rest) if chosen.any() else not_applicable()
            for side, measure in (("raw", "score"), ("excess", "excess"))
        }
        layers = np.flatnonzero(chosen.any(axis=1)).tolist() or list(claim.layers)
        sentence = " ".join(
            [_said(claim, layers, sides, tests_paper), *[say("corpus.unsliced")] * bool(heatmap.unsliced)]
        )
        rows.append(
            {"claim": claim.id, **sides, "layers": layers, "unsliced": list(heatmap.unsliced), "sentence": sentence}
        )
    judged = {
        "claims": rows,
        "tests_paper": tests_paper,
        **scan.origin(baseline, where),
        "notes": [say("claims.paper" if tests_paper else "claims.other"), say("scan.intervals"), *scan.notes()],
    }
    return Result("claims", judged, rows)


def _cells(claim: Claim, model: ModelInfo) -> tuple[Bools, Bools]:
    # A layer belongs to the paper's layer in which its middle falls, by relative depth.
    as_in_paper = (2 * np.arange(model.layers) + 1) * PAPER_LAYERS // (2 * model.layers)
    layers = np.isin(as_in_paper, claim.layers)[:, None] & np.ones(model.heads, dtype=bool)
    if claim.head is None:
        return layers, ~layers
    head = (np.arange(model.heads) == claim.head) & model.klue_roberta
    return layers & head, layers & ~head


def _said(claim: Claim, layers: list[int], sides: dict[str, Json], tests_paper: bool) -> str:
    statement = say(f"claims.statement.{claim.id}", layers=_ranges(layers))
    if sides["raw"]["verdict"] == "not_applicable":
        return say("claims.too_shallow" if claim.head is None else "claims.head_not_applicable", statement=statement)
    raw = _side(sides["raw"], "verdict" if tests_paper else "carries")
    return say("claims.sentence", statement=statement, raw=raw, excess=_side(sides["excess"], "verdict"))


def _side(side: Json, voice: str) -> str:
    if not side["enough"] or side["contrast"] is None:
        return say("claims.too_little")
    numbers = {key: f"{side[key]:+.4f}" for key in ("contrast", "low", "high")}
    return say("claims.side", verdict=say(f"claims.{voice}.{side['verdict']}"), **numbers)


def _ranges(layers: list[int]) -> str:
    runs = np.split(np.array(layers), np.flatnonzero(np.diff(layers) > 1) + 1)
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
