"""Whether the claims of Shin and Jang (2025) hold in a scan, raw and in excess, and a sentence that says so."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Bools, Json
from kattn_core.base.messages import InputError, Message, joined
from kattn_core.base.request import layer_range
from kattn_core.base.result import INTERVALS_NOTE, to_json
from kattn_core.model.info import ModelInfo
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.manifest import Manifest
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import UNSLICED_NOTE, ViewRequest
from kattn_core.scans.summary import FromScan
from kattn_core.scoring.options import CONTROLS_FOR
from kattn_core.stats.contrasts import Contrast, contrast

PAPER_LAYERS = 12


@dataclass(frozen=True)
class Claim:
    """The pattern is higher in `layers` than in the rest; or, with `head`, in that head than the layers' others."""

    id: str
    pattern: str
    layers: tuple[int, ...]
    statement: Message
    head: int | None = None


_LATE, _MIDDLE, _TWO_BANDS = (8, 9, 10, 11), (4, 5, 6, 7), (3, 4, 5, 6, 9, 10, 11)
CLAIMS = (
    Claim("cohesion_layers", "cohesion", _LATE, Message("Cohesion is strongest in {layers}")),
    Claim("alignment_layers", "alignment", _MIDDLE, Message("Alignment is relatively high in {layers}")),
    Claim("alignment_head", "alignment", _MIDDLE, Message("Alignment stands out in head 11 of {layers}"), 11),
    Claim("dependency_layers", "dependency", _TWO_BANDS, Message("Dependency is higher in {layers}")),
)
_TESTED = {
    "supported": Message("it is supported"),
    "contradicted": Message("it is contradicted"),
    "unclear": Message("it is unclear"),
}
_CARRIED = {
    "supported": Message("it carries over"),
    "contradicted": Message("it does not carry over: the opposite holds"),
    "unclear": Message("it is unclear whether it carries over"),
}


@dataclass(frozen=True)
class JudgedClaim:
    claim: str
    raw: Contrast
    excess: Contrast
    layers: tuple[int, ...]
    unsliced: tuple[str, ...]
    sentence: Message


@dataclass(frozen=True, kw_only=True)
class ClaimsResult(FromScan):
    claims: tuple[JudgedClaim, ...]
    tests_paper: bool
    notes: tuple[Message, ...]

    def rows(self) -> list[Json]:
        return [to_json(claim) for claim in self.claims]


def judge(scan: Scan, view: ViewRequest) -> ClaimsResult:
    return ClaimsResult(
        **vars(scan.basis(view)),
        claims=judged_claims(scan.manifest, lambda pattern: scan.heatmap(pattern, view.where), view),
        tests_paper=tests_paper(scan.manifest),
        notes=(setting_note(scan.manifest), INTERVALS_NOTE, *scan.notes()),
    )


def tests_paper(manifest: Manifest) -> bool:
    return manifest.model.klue_roberta and bool(manifest.model.labels) and manifest.settings.weighting == "rescaled"


def setting_note(manifest: Manifest) -> Message:
    if tests_paper(manifest):
        return Message(
            "This is a fine-tuned KLUE RoBERTa, so the raw side tests the paper. The side in excess asks whether it "
            "holds beyond the baseline."
        )
    return Message(
        "This is not the paper's setting (a fine-tuned KLUE RoBERTa, rescaled attention), so it only shows whether "
        "each claim carries over. Layer ranges are scaled to the model's depth."
    )


def judged_claims(
    manifest: Manifest, heatmap_of: Callable[[str], HeadMap], view: ViewRequest
) -> tuple[JudgedClaim, ...]:
    if "cohesion" not in manifest.patterns:
        raise InputError(
            "The scan of {name} has no entities. Use labelled data, or a model that tags.", name=manifest.data
        )
    judged = []
    for claim in CLAIMS:
        heatmap, (chosen, rest) = heatmap_of(claim.pattern), _cells(claim, manifest.model)
        raw, excess = (
            contrast(heatmap.estimate(measure, view.baseline), chosen, rest, view.least_effect)
            for measure in ("score", "excess")
        )
        layers = tuple(np.flatnonzero(chosen.any(axis=1)).tolist()) or claim.layers
        sentence = _said(claim, layers, raw, excess, tests_paper(manifest), view.baseline)
        if heatmap.unsliced:
            sentence = joined([sentence, UNSLICED_NOTE], " ")
        judged.append(JudgedClaim(claim.id, raw, excess, layers, heatmap.unsliced, sentence))
    return tuple(judged)


def _cells(claim: Claim, model: ModelInfo) -> tuple[Bools, Bools]:
    # A layer belongs to the paper's layer in which its middle falls, by relative depth.
    as_in_paper = (2 * np.arange(model.layers) + 1) * PAPER_LAYERS // (2 * model.layers)
    layers = np.isin(as_in_paper, claim.layers)[:, None] & np.ones(model.heads, dtype=bool)
    if claim.head is None:
        return layers, ~layers
    head = (np.arange(model.heads) == claim.head) & model.klue_roberta
    return layers & head, layers & ~head


def _said(
    claim: Claim, layers: tuple[int, ...], raw: Contrast, excess: Contrast, is_paper: bool, baseline: str
) -> Message:
    runs = np.split(np.array(layers), np.flatnonzero(np.diff(layers) > 1) + 1)
    ranges = ", ".join(layer_range(run[0], run[-1]) for run in runs)
    where = Message("layer{depth:/s} {ranges}", depth=len(layers), ranges=ranges)
    statement = Message(claim.statement.template, layers=where)
    if raw.verdict == "not_applicable" and claim.head is None:
        return Message("“{statement}” does not apply, as this model has too few layers.", statement=statement)
    if raw.verdict == "not_applicable":
        return Message(
            "“{statement}” does not apply, as a head's number means nothing in another model.", statement=statement
        )
    return Message(
        "“{statement}”: {raw}; beyond {what}, {excess}.",
        what=CONTROLS_FOR[baseline],
        statement=statement,
        raw=_side(raw, _TESTED if is_paper else _CARRIED),
        excess=_side(excess, _TESTED),
    )


def _side(side: Contrast, verdicts: dict[str, Message]) -> Message:
    if not side.enough or side.contrast is None:
        return Message("there is too little data to say")
    figures = {"contrast": f"{side.contrast:+.4f}", "low": f"{side.low:+.4f}", "high": f"{side.high:+.4f}"}
    verdict = Message("the difference is negligible") if side.negligible else verdicts[side.verdict]
    return Message("{verdict} ({contrast}, interval {low} to {high})", verdict=verdict, **figures)
