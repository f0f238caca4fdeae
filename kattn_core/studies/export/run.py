"""Exporting a tagger, and measuring the folder itself through kattn and through transformers' pipeline."""

import warnings
from dataclasses import replace
from pathlib import Path

from transformers import pipeline

from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, Step
from kattn_core.base.wording import Message
from kattn_core.corpora.sources import read_corpus
from kattn_core.loading.inputs import input_notes
from kattn_core.loading.load import load_model
from kattn_core.loading.network import loading
from kattn_core.loading.study import provenance_of, study
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import Interval
from kattn_core.store.outputs import check_writable
from kattn_core.store.storage import user_path
from kattn_core.studies.export.card import card_of, stride_of
from kattn_core.studies.export.merging import save_merged, stated_subwords
from kattn_core.studies.export.request import ExportRequest
from kattn_core.studies.export.result import Exported
from kattn_core.text.sentence import Corpus, Span
from kattn_core.training.card import private_notes
from kattn_core.training.counting import Tagging, against_labels, entity_f1, unlabelled_types
from kattn_core.training.finishing import copy_record
from kattn_core.training.plan import spans_by
from kattn_core.training.run_folder import is_free, saving_into

_STRATEGIES = ("simple", "first")


@study
def export(model: Model, given: Corpus | None, request: ExportRequest, progress: Progress) -> Exported:
    """Its card's figures are from the `given` corpus, or else the sample."""
    folder = user_path(request.out).resolve()
    if not request.out.strip() or not is_free(folder):
        raise InputError("{folder} is not empty. Export to a new or empty folder.", folder=folder)
    corpus = (read_corpus("sample") if given is None else given).select(request.limit)
    check_writable(folder)
    corpus.require_labels()
    model.require_tagging()
    judged, notes = _judged_types(model, corpus, is_chosen=given is not None)
    notes += input_notes(model, corpus, map(model.tokenize, corpus)) if judged else ()
    strategy = "simple" if model.info.subwords == "all" else "first"
    with saving_into(folder) as temporary:
        save_merged(model, temporary)
        copy_record(model.checkpoint, temporary, folder)
        figures = _measured(model, temporary, corpus, judged, progress) if judged else {}
        result = Exported(str(folder), model.info.name, strategy, figures, corpus.name, len(corpus), notes)
        private = private_notes(model, corpus) if judged else []
        card = card_of(model, replace(result, notes=tuple(note for note in notes if note not in private)))
        (temporary / "README.md").write_text(card, encoding="utf-8")
    return replace(result, provenance=provenance_of([model, corpus]))


def _judged_types(model: Model, corpus: Corpus, is_chosen: bool) -> tuple[list[str], tuple[Message, ...]]:
    """Those that the corpus labels. The sample may have none of them, which must not stop an export."""
    try:
        unlabelled = unlabelled_types(model.types, corpus)
    except InputError:
        if is_chosen:
            raise
        unlabelled = model.types
    note = Message("These sentences don't label {types}, so no figure covers those.", types=", ".join(unlabelled))
    return [kind for kind in model.types if kind not in unlabelled], (note,) if unlabelled else ()


def _measured(model: Model, folder: Path, corpus: Corpus, types: list[str], progress: Progress) -> dict[str, Interval]:
    device = str(model.device)
    by_kattn = spans_by(load_model(folder, device=device, subwords=stated_subwords(model)), corpus, progress)
    ways = {"kattn": by_kattn, **_by_pipeline(folder, corpus, stride_of(model), device, progress)}
    return {way: entity_f1(against_labels(corpus, types, spans).values()).at() for way, spans in ways.items()}


def _by_pipeline(folder: Path, corpus: Corpus, stride: int, device: str, progress: Progress) -> dict[str, Tagging]:
    """The pipeline's own three steps, so that one pass serves every strategy."""
    with loading(folder.name):
        tagger = pipeline("token-classification", str(folder), device=device)
    ways: dict[str, list[list[Span]]] = {strategy: [] for strategy in _STRATEGIES}
    for done, sentence in enumerate(corpus):
        progress(Step(Message("tagging with transformers"), done, len(corpus)))
        outputs = None
        for strategy, spans in ways.items():
            reading, _, grouping = tagger._sanitize_parameters(aggregation_strategy=strategy, stride=stride)
            outputs = outputs or [tagger.forward(part) for part in tagger.preprocess(sentence.text, **reading)]
            with warnings.catch_warnings(action="ignore"):  # of how it guesses where words start
                entities = tagger.postprocess(outputs, **grouping)
            spans.append([Span(entity["start"], entity["end"], entity["entity_group"]) for entity in entities])
    return dict(ways)
