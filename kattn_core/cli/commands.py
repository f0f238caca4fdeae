"""Each command as a function from its options to its JSON. Input is checked before a model is loaded."""

from argparse import Namespace
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

import kattn_core as library
from kattn_core.arrays import Json
from kattn_core.checkpoints.info import parse_heads, parse_layers
from kattn_core.cli.values import parse_shard, parse_slice
from kattn_core.corpora import ReadOptions, read_corpus
from kattn_core.distributed import rank
from kattn_core.errors import InputError
from kattn_core.progress import Progress
from kattn_core.studies.training.recipe import Recipe
from kattn_core.text.paragraphs import sentence_ranges
from kattn_core.text.sentence import Corpus, Sentence
from kattn_core.text.typed import check_text, parse_spans
from kattn_core.text.types import parse_type_map


def data(options: Namespace, progress: Progress) -> Json:
    corpus = _corpus(options)
    return {
        "sentences": [{"text": s.text, "entities": s.entities(), "id": s.id} for s in corpus],
        "name": corpus.name,
        "format": corpus.format,
        "encoding": corpus.encoding,
        "labelled": corpus.labelled,
        "trees": corpus.has_trees,
        "types": list(corpus.types),
        "notes": list(corpus.notes),
    }


def analyze(options: Namespace, progress: Progress) -> Json:
    text, spans = check_text(options.text), parse_spans(options.entities) if options.entities else None
    scoring = {"min_distance": options.min_distance, "weighting": options.weighting}
    found = library.analyze(_model(options, progress), text, spans=spans, split=not options.keep_paragraphs, **scoring)
    return dict(found.to_json())


def scan(options: Namespace, progress: Progress) -> Json:
    from kattn_core.studies.tables import heatmap_table, to_csv

    where = parse_slice(options.slice)
    if not 0 <= options.least_effect < 1:
        raise InputError(f"--least-effect is {options.least_effect}, which is out of range. Give 0 up to 1.")
    for path in filter(None, (options.csv, options.instances, options.report)):
        if not Path(path).parent.is_dir() or Path(path).is_dir():
            raise InputError(f"Can't write {path}: it is a folder, or lies in one that doesn't exist. Give a file.")
    scanned, folder = _scanned(options, progress, options.out, options.shard)
    summary: Json = scanned.to_json(options.baseline, options.least_effect, where)
    exports = {
        options.csv: lambda: to_csv(heatmap_table(summary)),
        options.instances: lambda: to_csv(scanned.instances(options.baseline)),
        options.report: lambda: library.report(scanned, options.baseline, options.least_effect, where).encode(),
    }
    for path, content in exports.items():
        if path and rank() == 0:
            Path(path).write_bytes(content())
    return summary | {"path": str(folder)}


def claims(options: Namespace, progress: Progress) -> Json:
    where = parse_slice(options.slice)
    return dict(library.claims(_scanned(options, progress)[0], baseline=options.baseline, where=where))


def merge(options: Namespace, progress: Progress) -> Json:
    from kattn_core.studies.repository import merge_scans

    merged = merge_scans([Path(folder) for folder in options.folders], Path(options.out))
    return merged.to_json() | {"path": options.out}


def eval(options: Namespace, progress: Progress) -> Json:
    how = {
        "ablate": parse_heads(options.ablate),
        "type_map": parse_type_map(options.type_map),
        "errors": options.errors,
    }
    corpus = _corpus(options)
    return dict(library.evaluate(_model(options, progress), corpus, progress=progress, **how))


def labels(options: Namespace, progress: Progress) -> Json:
    corpus = _corpus(options)
    from kattn_core.studies.evaluation.evaluate import label_order_fits

    return {"entity_f1": label_order_fits(_model(options, progress), corpus, progress)}


def ablate(options: Namespace, progress: Progress) -> Json:
    how = {
        "parts": [part.strip() for part in options.parts.split(",")],
        "top": options.top,
        "layers": parse_layers(options.layers) if options.layers else None,
        "min_distance": options.min_distance,
        "type_map": parse_type_map(options.type_map),
    }
    corpus = _corpus(options)
    return dict(library.ablate(_model(options, progress), corpus, progress=progress, **how))


def compare(options: Namespace, progress: Progress) -> Json:
    if options.text is not None and options.data:
        raise InputError("Both --text and --data were given. Choose one.")
    if options.text is None:
        corpus = _corpus(options)
    else:
        ranges = sentence_ranges(check_text(options.text), not options.keep_paragraphs)
        corpus = Corpus("text", tuple(Sentence(options.text[start:end]) for start, end in ranges))
    first = _model(options, progress)
    if not (other := options.other or first.checkpoint.base):
        raise InputError(f"{first.info.name} doesn't say what it was tuned from. Name the second model with --other.")
    load = partial(library.load_model, device=options.device, precision=options.precision, progress=progress)
    second = load(other)
    known = {first.info.name: first, other: second, None: None}
    tagger = known[options.tagger] if options.tagger in known else load(options.tagger)
    how = {"min_distance": options.min_distance, "weighting": options.weighting, "baseline": options.baseline}
    return dict(library.compare(first, second, corpus, tagger=tagger, progress=progress, **how))


def train(options: Namespace, progress: Progress) -> Json:
    recipe, read = _filled(Recipe, options), partial(read_corpus, options=_filled(ReadOptions, options))
    return dict(library.train(recipe, options.out, device=options.device, read=read, progress=progress))


def _filled(kind: type, options: Namespace) -> Any:
    return kind(**{field.name: getattr(options, field.name) for field in fields(kind)})


def _corpus(options: Namespace) -> Corpus:
    if not options.data:
        raise InputError("No corpus was given. Add --data with a file, `sample`, or a hub name such as klue/klue.")
    return read_corpus(options.data, _filled(ReadOptions, options)).select(options.limit, options.sample)


def _model(options: Namespace, progress: Progress) -> Any:
    how = {name: getattr(options, name) for name in ("device", "labels", "subwords", "precision")}
    return library.load_model(options.model, progress=progress, **how)


def _scanned(
    options: Namespace, progress: Progress, out: str | None = None, shard: str | None = None
) -> tuple[Any, Path]:
    from kattn_core.studies.repository import kept_folder, open_scan
    from kattn_core.studies.settings import Settings

    if options.saved:
        settings = Settings(min_distance=options.min_distance, weighting=options.weighting)
        named = (options.data, options.model, options.limit, options.sample, options.spans, out, shard)
        if any(named) or settings != Settings():
            raise InputError("--saved reopens a scan as it was made. Leave out the flags that describe a new one.")
        return open_scan(options.saved), Path(options.saved)
    corpus, part = _corpus(options), parse_shard(shard) if shard else (0, 1)
    from kattn_core.studies.scan import Scanner

    scanner = Scanner(_model(options, progress), corpus, options.spans, options.min_distance, options.weighting)
    folder = Path(out) if out else kept_folder(scanner.manifest.id)
    return scanner.run(folder, progress, part), folder
