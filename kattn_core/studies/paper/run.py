"""Gathering a scan, a test and two sentences' analyses into the paper, and writing its folder."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kattn_core.base.arrays import Floats, nan_mean, ranked_heads
from kattn_core.base.messages import InputError, Progress
from kattn_core.evaluation.measure import evaluate
from kattn_core.evaluation.schema import EvaluationRequest
from kattn_core.loading.study import study
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.entities import link
from kattn_core.scans.claims import judge
from kattn_core.scoring.score import ForwardPass
from kattn_core.store.outputs import check_writable, write_folder
from kattn_core.store.storage import user_path
from kattn_core.studies.paper import schema
from kattn_core.studies.paper.presenter import files_of
from kattn_core.studies.scan.run import scan
from kattn_core.studies.scan.schema import ScanRequest
from kattn_core.studies.sentence.run import analyze
from kattn_core.studies.sentence.schema import SentenceRequest
from kattn_core.text.sentence import Corpus, Sentence, Span

Ranges = dict[str, tuple[int, int]]


@study
def paper(
    model: Model, corpus: Corpus, training: Corpus, request: schema.PaperRequest, progress: Progress
) -> schema.Paper:
    """Its scan is saved under KATTN_HOME, or found there. Without `out`, no file is written."""
    model.require_tagging()
    corpus.require_labels()
    training.require_labels()
    if request.out:
        check_writable(user_path(request.out))
    cases = {name: _case_sentence(training, name) for name in schema.STRETCHES}
    figures = [_case_figure(model, case, *cases[case.sentence], request) for case in schema.CASE_STUDIES]
    scanned = scan(model, corpus, ScanRequest(), progress, keep=True)
    summary, judged = scanned.summary(ScanRequest()), judge(scanned, ScanRequest())
    figures += [_figure(number, summary.patterns[name].mean, request) for number, name in schema.HEATMAPS.items()]
    as_asked = EvaluationRequest(type_map=request.type_map, empty_rows=request.empty_rows)
    evaluation = evaluate(model, corpus, as_asked, progress)
    notes = tuple(dict.fromkeys([*judged.notes, *evaluation.notes]))
    result = schema.Paper(
        **vars(replace(summary, notes=notes, path=_path(request, schema.REPORT))),
        tests_paper=judged.tests_paper,
        entity_f1=evaluation.entity_f1,
        claims=judged.claims,
        figures=tuple(figures),
        positions={words: place for case in cases.values() for words, place in _positions(model, *case)},
        recipe=model.checkpoint.record.get("recipe", {}),
        evaluation=evaluation,
    )
    if request.out:
        write_folder(request.out, files_of(result))
    return result


def _path(request: schema.PaperRequest, name: str) -> str | None:
    return str(user_path(request.out) / name) if request.out else None


def _case_sentence(training: Corpus, name: str) -> tuple[Sentence, Ranges]:
    """The sentence and its stretches. It is known by their words, since the hub's rows have no ids."""
    for sentence in training:
        matches = {words: re.search(words.replace("…", ".*?"), sentence.text) for words in schema.STRETCHES[name]}
        if all(matches.values()):
            return sentence, {words: match.span() for words, match in matches.items() if match}
    raise InputError(
        "{data} lacks the paper's case study, KLUE's {name}. Give KLUE-NER's train split as the training data.",
        data=training.name,
        name=name,
    )


def _positions(model: Model, sentence: Sentence, stretches: Ranges) -> Iterator[tuple[str, tuple[int, int]]]:
    for words, stretch in stretches.items():
        tokens, marks = model.tokenizer(sentence.text).within(*stretch), len(model.tokenizer.prefix)
        yield words, (marks + tokens[0], marks + tokens[-1])


def _figure(number: int, scores: Floats | None, request: schema.PaperRequest) -> schema.PaperFigure:
    """With no score, as for the cohesion of a name that is one token, there is nothing to draw."""
    if scores is None:
        return schema.PaperFigure(number, None, None, None)
    return schema.PaperFigure(number, _path(request, f"figure-{number}.pdf"), *ranked_heads(scores)[0])


def _case_figure(
    model: Model, case: schema.CaseStudy, sentence: Sentence, stretches: Ranges, request: schema.PaperRequest
) -> schema.PaperFigure:
    links = {f"{source} → {target}": link(stretches[source], stretches[target]) for source, target in case.links}
    whole = analyze(model, SentenceRequest(text=sentence.text, entities=sentence.spans, patterns=Patterns(links)))
    named = {index for index, entity in enumerate(whole.entities) if entity.text in case.names}
    shown = [instance for instance in whole.of(case.pattern) if named.issuperset(instance.entities)]
    shown += [instance for name in links for instance in whole.of(name)]
    grids = [instance.scores for instance in shown if instance.scores is not None]
    figure = _figure(case.number, nan_mean(np.array(grids)) if grids else None, request)
    if not grids:
        return figure
    marked = {whole.entities[index].span for index in named}
    marked |= {Span(*stretches[words], words) for ends in case.links for words in ends}
    attention = ForwardPass.of(model, model.tokenizer(sentence.text)).attention(whole.settings.weighting, "subword")
    weights = attention.by_syllable().weights[figure.layer, figure.head]
    analysis = replace(whole, instances=tuple(shown), absent=())
    trained_on = model.checkpoint.trained_on(Corpus("", (sentence,))) > 0
    return replace(figure, analysis=analysis, marked=tuple(sorted(marked)), weights=weights, trained_on=trained_on)
