"""Scanning with both models, and subtracting where their heads correspond."""

from collections.abc import Sequence

import numpy as np

from kattn_core.base.messages import Message, Progress, silent, staged
from kattn_core.base.result import INTERVALS_NOTE, about_model
from kattn_core.loading.study import as_messages, study
from kattn_core.model.info import distinct_names
from kattn_core.model.model import Model
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.repository import open_scan
from kattn_core.scans.scanner import Scanner, require_used, scan_for_study
from kattn_core.stats.bootstrap import Estimate
from kattn_core.studies.comparison import schema
from kattn_core.tasks.names.predict import tag_all
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Corpus, Sentence, entities_of

_STAGES = Message("scanning the first model"), Message("scanning the second model")
_SHARED_NOTE = Message("The two models grew from the same checkpoint, so their heads correspond and can be subtracted.")
_UNRELATED_NOTE = Message(
    "The two models share no starting checkpoint, so head 7 of one has nothing to do with head 7 of the other. Compare "
    "their profiles by depth instead."
)


@study
def compare(
    first_model: Model,
    second_model: Model,
    corpus: Corpus | None,
    request: schema.ComparisonRequest,
    progress: Progress = silent,
    tagger: Model | None = None,
    keep: bool = False,
) -> schema.Comparison:
    """On `corpus`, or else the request's text. With `keep`, the corpus's scans are saved under KATTN_HOME.

    Spans come from `tagger`, else from gold labels, else from the first of the two that can tag.
    """
    if corpus is None:
        corpus, keep = _typed(str(request.text), request.keep_paragraphs), False
    models, given = (first_model, second_model), [open_scan(path) for path in request.saved]
    if tagger is None and not corpus.labelled:
        tagger = next((model for model in models if model.tags), None)
    tagged = corpus
    if tagger:
        readings = tag_all(tagger, [tagger.tokenize(sentence) for sentence in corpus], progress)
        tagged = corpus.with_spans(reading.spans for reading in readings)
    tagged.require_labels()
    scans = []
    for model, stage in zip(models, _STAGES, strict=True):
        if tagger and tagger.info.identity == model.info.identity:  # its own scan is shared with the Corpus page
            scanner = Scanner(model, corpus, request, "predicted")
        else:
            scanner = Scanner(model, tagged, request, "gold", tagger)
        scans.append(scan_for_study(scanner, given, staged(progress, stage), keep))
    require_used(given, scans)
    shares_start, names = models[0].info.shares_start(models[1].info), tuple(model.info.name for model in models)
    notes = [_SHARED_NOTE if shares_start else _UNRELATED_NOTE, *as_messages(corpus.notes)]
    if not shares_start and "least_effect" in request.changed():
        notes.append(Message("The least effect was not used, since no difference is taken."))
    if len(corpus) > 1:
        notes.append(INTERVALS_NOTE)
    said = [scan.notes() for scan in scans]
    for name, own in zip(distinct_names(names), said, strict=True):
        notes += [note if note in said[0] and note in said[1] else about_model(name, note) for note in own]
    [first, *others] = tagged.sentences
    return schema.Comparison(
        models=names,
        data=corpus.name,
        sentences=len(corpus),
        tagger=tagger.info.name if tagger else None,
        entities=None if others else entities_of(first.text, first.spans or ()),
        settings=schema.ComparisonSettings(
            request.min_distance, request.weighting, request.baseline, request.least_effect
        ),
        shares_start=shares_start,
        patterns={
            name: _compared([scan.heatmap(name) for scan in scans], request, shares_start) for name in request.patterns
        },
        notes=tuple(dict.fromkeys(notes)),
    )


def _typed(text: str, keep_paragraphs: bool) -> Corpus:
    ranges = sentence_ranges(text, not keep_paragraphs)
    return Corpus(schema.TYPED_TEXT, tuple(Sentence(text[start:end]) for start, end in ranges))


def _compared(maps: Sequence[HeadMap], request: schema.ComparisonRequest, shares_start: bool) -> schema.ComparedPattern:
    def side(measure: str) -> schema.ComparedMeasure:
        first, second = estimates = [heatmap.estimate(measure, request.baseline) for heatmap in maps]
        subtracts = shares_start and first.sentences and second.sentences
        return schema.ComparedMeasure(
            maps=tuple(estimate.value if estimate.sentences else None for estimate in estimates),
            profiles=tuple(_profile(estimate) if estimate.sentences else None for estimate in estimates),
            difference=_difference(first - second, request.least_effect) if subtracts else None,
            enough=first.enough and second.enough,
        )

    return schema.ComparedPattern(tuple(heatmap.count for heatmap in maps), side("score"), side("excess"))


def _difference(estimate: Estimate, least_effect: float) -> schema.MapDifference:
    low, high = estimate.band
    differs = (low > least_effect) | (high < -least_effect) if estimate.enough else None
    return schema.MapDifference(estimate.value, *estimate.interval, differs, _profile(estimate))


def _profile(estimate: Estimate) -> schema.Profile:
    layers, heads = estimate.value.shape
    by_layer = estimate.combined(np.repeat(np.eye(layers)[:, :, None], heads, axis=2) / heads)
    return schema.Profile(by_layer.value, *by_layer.interval, (np.arange(layers) + 0.5) / layers)
