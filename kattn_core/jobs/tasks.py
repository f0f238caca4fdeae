"""What each kind of job does with its request."""

from collections.abc import Callable
from typing import Any

from kattn_core.arrays import Json
from kattn_core.checkpoints.cache import ModelCache
from kattn_core.studies.ablation import ablate
from kattn_core.studies.comparison import compare
from kattn_core.studies.evaluation.evaluate import evaluate, label_order_fits
from kattn_core.studies.repository import kept_folder
from kattn_core.studies.scan import Scanner
from kattn_core.studies.sources import open_source
from kattn_core.studies.training.recipe import Recipe
from kattn_core.text.sentence import Corpus

_MODELS = ModelCache(size=2)


def _corpus(request: Json) -> Corpus:
    return open_source(request["data"]).select(sample=request["sample"])


def _scan(request: Json, report: Any) -> Json:
    scanner = Scanner(_MODELS.tagger(request["model"], report), _corpus(request), **request["options"])
    report.note(scan=scanner.manifest.id)
    scanner.run(kept_folder(scanner.manifest.id), report)
    return {"scan": scanner.manifest.id}


def _evaluate(request: Json, report: Any) -> Json:
    return evaluate(_MODELS.tagger(request["model"], report), _corpus(request), progress=report, **request["options"])


def _labels(request: Json, report: Any) -> Json:
    return label_order_fits(_MODELS.tagger(request["model"], report), _corpus(request), report)


def _ablate(request: Json, report: Any) -> Json:
    options = dict(request["options"])
    if "layers" in options:
        options["layers"] = [range(first, last + 1) for first, last in options["layers"]]
    return ablate(_MODELS.tagger(request["model"], report), _corpus(request), progress=report, **options)


def _compare(request: Json, report: Any) -> Json:
    options = dict(request["options"])
    first, second = (_MODELS.tagger(name, report) for name in (request["model"], options.pop("other")))
    tagger = _MODELS.tagger(name, report) if (name := options.pop("tagger")) else None
    return compare(first, second, _corpus(request), tagger=tagger, progress=report, **options)


def _train(request: Json, report: Any) -> Json:
    from kattn_core.studies.training.train import train

    return train(Recipe(**request["recipe"]), read=open_source, progress=report)


TASKS: dict[str, Callable[[Json, Any], Json]] = {
    "scan": _scan,
    "evaluate": _evaluate,
    "labels": _labels,
    "ablate": _ablate,
    "compare": _compare,
    "train": _train,
}
