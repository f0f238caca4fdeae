"""Two models on the same sentences and spans."""

from dataclasses import replace

import numpy as np

from kattn_core.arrays import Json, plain
from kattn_core.checkpoints.info import short_name
from kattn_core.checkpoints.model import Model
from kattn_core.checkpoints.predict import tag
from kattn_core.patterns.entities import PAPER_PATTERNS
from kattn_core.progress import Progress, Step, silent, staged
from kattn_core.result import Result
from kattn_core.stats.bootstrap import Estimate
from kattn_core.studies.evaluation.evaluate import require_labels
from kattn_core.studies.headmap import HeadMap
from kattn_core.studies.scan import scan
from kattn_core.studies.settings import BASELINES, LEAST_EFFECT, MIN_DISTANCE, require_choice
from kattn_core.studies.tables import comparison_rows
from kattn_core.text.sentence import Corpus
from kattn_core.wording import say


def compare(
    first: Model,
    second: Model,
    corpus: Corpus,
    *,
    tagger: Model | None = None,
    min_distance: int = MIN_DISTANCE,
    weighting: str = "rescaled",
    baseline: str = "position",
    progress: Progress = silent,
) -> Result:
    """Both models' heatmaps and depth profiles, and first minus second if they share a starting checkpoint.

    Spans come from `tagger` if given, else from gold labels, else from the first of the two that can tag.
    """
    require_choice("baseline", baseline, BASELINES)
    if tagger is None and not corpus.labelled:
        tagger = next((model for model in (first, second) if model.tags), None)
    if tagger:
        progress(Step("tagging", 0, len(corpus)))
        tagged = tag(tagger, [tagger.tokenizer(sentence.text) for sentence in corpus])
        pairs = zip(corpus, tagged, strict=True)
        corpus = replace(corpus, sentences=tuple(replace(sentence, spans=found.spans) for sentence, found in pairs))
    require_labels(corpus)
    scans = [
        scan(model, corpus, min_distance=min_distance, weighting=weighting, progress=staged(progress, stage))
        for model, stage in ((first, "scanning the first model"), (second, "scanning the second model"))
    ]
    shares_start = first.info.shares_start(second.info)
    notes = [say("comparison.shared" if shares_start else "comparison.unrelated"), *corpus.notes]
    notes += [say("scan.intervals")] * (len(corpus) > 1)
    for scanned in scans:
        own = [note for note in scanned.notes() if note not in corpus.notes]
        notes += [
            note if note.startswith("Warning") else f"{short_name(scanned.manifest.model.name)}: {note}" for note in own
        ]
    found: Json = {
        "models": [first.info.name, second.info.name],
        "data": corpus.name,
        "sentences": len(corpus),
        "tagger": tagger.info.name if tagger else None,
        "entities": corpus.sentences[0].entities() if len(corpus) == 1 else None,
        "settings": {"min_distance": min_distance, "weighting": weighting, "baseline": baseline},
        "shares_start": shares_start,
        "patterns": {
            name: _compared([scanned.heatmap(name) for scanned in scans], baseline, shares_start)
            for name in PAPER_PATTERNS
        },
        "notes": notes,
    }
    return Result("compare", found, comparison_rows(found))


def _compared(maps: list[HeadMap], baseline: str, shares_start: bool) -> Json:
    result: Json = {"counts": [heatmap.count for heatmap in maps]}
    for measure in ("score", "excess"):
        estimates = [heatmap.estimate(measure, baseline) for heatmap in maps]
        subtract = shares_start and all(estimate.sentences for estimate in estimates)
        result[measure] = {
            "maps": [plain(estimate.value) if estimate.sentences else None for estimate in estimates],
            "profiles": [_profile(estimate) if estimate.sentences else None for estimate in estimates],
            "difference": _difference(estimates[0] - estimates[1]) if subtract else None,
            "enough": all(estimate.enough for estimate in estimates),
        }
    return result


def _difference(estimate: Estimate) -> Json:
    low, high = estimate.band
    differs = ((low > LEAST_EFFECT) | (high < -LEAST_EFFECT)) & estimate.enough
    return estimate.to_json() | {"differs": plain(differs), "profile": _profile(estimate)}


def _profile(estimate: Estimate) -> Json:
    """The mean over each layer's heads, at the relative depth of the layer's middle."""
    layers, heads = estimate.value.shape
    by_layer = estimate.combined(np.repeat(np.eye(layers)[:, :, None], heads, axis=2) / heads)
    return {"depth": plain((np.arange(layers) + 0.5) / layers), **by_layer.to_json()}
