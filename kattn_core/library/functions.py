"""The library's functions. Each takes its command's settings as keywords, with underscores for hyphens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Head
from kattn_core.base.errors import InputError
from kattn_core.base.progress import Progress, silent
from kattn_core.base.request import require_choice
from kattn_core.base.wording import Message
from kattn_core.corpora import ReadOptions, read_corpus
from kattn_core.figures.style import captioned
from kattn_core.library.answer import Answer, ScanAnswer
from kattn_core.library.arguments import require_kind, with_settings
from kattn_core.loading.inputs import Inputs
from kattn_core.model.mps import mps_turns
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.edges import Pattern
from kattn_core.scans import repository
from kattn_core.scans.claims import judge
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.presenter import pattern_figure
from kattn_core.scans.slices import Slice, ViewRequest
from kattn_core.scoring.settings import LEAST_EFFECT, MEASURES, UNITS, WEIGHTINGS
from kattn_core.studies import table
from kattn_core.studies.edits.own_pairs import edited_by
from kattn_core.studies.scan.report import report_of
from kattn_core.studies.scan.run import obtain
from kattn_core.text.sentence import Corpus, Span
from kattn_core.training.recipe import Recipe

if TYPE_CHECKING:
    from kattn_core.model.model import Model


def _inputs(model: "Model", corpus: Corpus | None = None, progress: Progress = silent, **others: Any) -> Inputs:
    """`others` are further models and corpora, under the names that the request gives them."""

    def read(name: str | None) -> Corpus:
        return corpus if name is None and corpus is not None else others.get(str(name)) or read_corpus(str(name))

    def load(name: str | None) -> "Model":
        from kattn_core.loading.load import load_model

        return model if name is None else others.get(name) or load_model(name, device=str(model.device))

    return Inputs(load, read, progress)


def _text_or_corpus(subject: Any) -> tuple[str | None, Corpus | None]:
    from kattn_core.studies.tagging.in_memory import corpus_of

    return (subject, None) if isinstance(subject, str) else (None, corpus_of(subject, ReadOptions()))


def _as_named(name: str) -> tuple[str, None]:
    """A caller's own corpus has no splits to look for."""
    return name, None


@with_settings(table.ANALYZE.request, "entities", "keep_paragraphs")
def analyze(
    model: "Model", text: str, *, spans: Sequence[Span] | None = None, split: bool = True, **settings: Any
) -> Answer:
    """Tag `text` and score it, adding any `patterns` to the paper's.

    A paragraph is split into sentences, unless `split` is off or you give your own `spans`.
    """
    request = table.ANALYZE.request(
        text=text, entities=None if spans is None else tuple(spans), keep_paragraphs=not split, **settings
    )
    return Answer(table.ANALYZE.run(request, _inputs(model)))


@mps_turns()
@with_settings()
def attend(model: "Model", text: str, *, weighting: str = "rescaled", unit: str = "subword") -> Attention:
    """One sentence's attention as [layer, head, query, key], by subword, morpheme or word."""
    from kattn_core.scoring.forward_pass import ForwardPass
    from kattn_core.tasks.texts import readable

    require_choice(Message("Weighting"), weighting, WEIGHTINGS)
    require_choice(Message("The unit"), unit, UNITS)
    return ForwardPass.of(model, readable(model, text)).attention(weighting, unit)


@with_settings(table.SCAN.request, "saved", "csv", "instances", "report", "where", "least_effect")
def scan(
    model: "Model", corpus: Corpus, *, out: str | Path | None = None, progress: Progress = silent, **settings: Any
) -> ScanAnswer:
    """Score the paper's patterns, any dependency trees, and any further `patterns` over a corpus.

    `spans` is "gold" or "predicted"; by default gold where the corpus has labels. With `out`, the scan is saved in
    that folder as it goes, and calling again resumes it.
    """
    request = table.SCAN.request(out=str(out) if out else None, **settings)
    return ScanAnswer(obtain(request, _inputs(model, corpus, progress)), request)


def open_scan(path: str | Path) -> ScanAnswer:
    """Open a saved scan, from its folder or its exported .zip file. It needs no model."""
    return ScanAnswer(repository.open_scan(path), ViewRequest())


@with_settings(ViewRequest)
def claims(scan: ScanAnswer, **settings: Any) -> Answer:
    """Each claim's contrast, interval and verdict, raw and in excess, and a sentence that says it."""
    return Answer(judge(scan.scan, ViewRequest(**settings)))


@with_settings(ViewRequest)
def replicate(scans: Sequence[ScanAnswer], **settings: Any) -> Answer:
    """Heatmaps and claims over the scans of several training runs, with intervals that cover the seed."""
    from kattn_core.studies.replication.run import pool

    for answer in scans:
        require_kind("scans", answer, "ScanAnswer")
    return Answer(pool([answer.scan for answer in scans], ViewRequest(**settings)))


@with_settings(table.EVALUATE.request)
def evaluate(
    model: "Model",
    corpus: Corpus,
    *,
    other: "Model | None" = None,
    train_data: Corpus | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Entity and character F1 with their intervals, by type and by what explains errors.

    With `errors`, the result lists every error, and with `other` it has the paired difference from that model.
    """
    request = table.EVALUATE.request(
        other="other" if other else None, train_data="training" if train_data else None, **settings
    )
    inputs = _inputs(model, corpus, progress, other=other, training=train_data)
    return Answer(table.EVALUATE.run(request, replace(inputs, splits_of=_as_named)))


@with_settings(table.TAG.request)
def tag(
    model: "Model",
    corpus: Any,
    out: str | Path | None = None,
    *,
    text_column: str | None = None,
    keep_paragraphs: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Any:
    """Tag a string, a list, a pandas frame or series, a `datasets` set, or a `Corpus`.

    It gives a frame with a row for each name: the source's other columns, its `row`, then `name`, `type`, `start`,
    `end` and `confidence`. With `out` it writes that file instead, and gives the command's JSON.
    """
    from kattn_core.studies.tagging.in_memory import corpus_of, names_frame

    request = table.TAG.request(out=None if out is None else str(out), **settings)
    if out is None and request.to:
        raise InputError("`to` is the form of a file, but there is no `out`. Give both, or neither.")
    texts = corpus_of(corpus, ReadOptions(text_column=text_column, keep_paragraphs=keep_paragraphs))
    if out is None:
        return names_frame(model, texts, progress)
    return Answer(table.TAG.run(request, _inputs(model, texts, progress)))


@with_settings(table.ABLATE.request)
def ablate(model: "Model", corpus: Corpus, *, progress: Progress = silent, **settings: Any) -> Answer:
    """Run the chosen `parts`: estimate, exact, sets, knockout and pruning (which includes exact).

    `top` is the size of each pattern's set of heads. `layers` are the ranges to knock out; by default the thirds.
    """
    return Answer(table.ABLATE.run(table.ABLATE.request(**settings), _inputs(model, corpus, progress)))


@with_settings(table.REVIEW.request)
def review(model: "Model", corpus: Corpus, *, progress: Progress = silent, **settings: Any) -> Answer:
    """The sentences in the `order` to review them: the likeliest wrong labels first, or the least certain tags."""
    return Answer(table.REVIEW.run(table.REVIEW.request(**settings), _inputs(model, corpus, progress)))


@with_settings(table.INTERVENE.request, "heads")
def intervene(
    model: "Model",
    text: str,
    *,
    cut: str | Sequence[str] | Mapping[str, Pattern] | None = None,
    cut_in: Sequence[Head] | None = None,
    **settings: Any,
) -> Answer:
    """Tags before and after silencing heads, and cutting the patterns `cut` in the heads `cut_in` (by default all).

    The links are those of the entities that the intact model finds.
    """
    cuts_nowhere = cut_in is not None and not len(cut_in)
    patterns = Patterns.of(() if cuts_nowhere else cut or ())
    request = table.INTERVENE.request(text=text, cut=patterns, heads=tuple(cut_in or ()), **settings)
    return Answer(table.INTERVENE.run(request, _inputs(model)))


@with_settings(table.COMPARE.request, "other", "text", "keep_paragraphs")
def compare(
    first: "Model",
    second: "Model",
    corpus: Corpus,
    *,
    tagger: "Model | None" = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Both models' heatmaps and depth profiles, and first minus second if they share a starting checkpoint.

    Spans come from `tagger` if given, else from gold labels, else from the first of the two that can tag.
    """
    request = table.COMPARE.request(other="second", tagger="tagger" if tagger else None, **settings)
    return Answer(table.COMPARE.run(request, _inputs(first, corpus, progress, second=second, tagger=tagger)))


@with_settings(table.ATLAS.request, "changes")
def atlas(
    model: "Model",
    corpus: Corpus | None = None,
    *,
    other: "Model | None" = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """What every head does in `corpus`, by default the sample, and what changed from the `other` model."""
    request = table.ATLAS.request(other=other.info.name if other else None, **settings)
    inputs = _inputs(model, read_corpus("sample") if corpus is None else corpus, progress)
    return Answer(table.ATLAS.run(request, replace(inputs, load=lambda name: other if name and other else model)))


@with_settings(table.EXPLAIN.request, "text")
def explain(model: "Model", subject: Any, *, progress: Progress = silent, **settings: Any) -> Answer:
    """Each link's share of an answer: for one text, or over a corpus, a list or a frame. The head gives the task.

    By default the answer is the model's own, and for a tagger, its first entity.
    """
    text, corpus = _text_or_corpus(subject)
    return Answer(table.EXPLAIN.run(table.EXPLAIN.request(text=text, **settings), _inputs(model, corpus, progress)))


@with_settings(table.EDIT.request, "text")
def edit(model: "Model", subject: Any, *, progress: Progress = silent, **settings: Any) -> Answer:
    """What each edit does to one answer, or to a corpus's, and the heads that carry it.

    `edited` is the text as you changed it, or a function from a text to its edit, or to None to leave it out.
    """
    text, corpus = _text_or_corpus(subject)
    if callable(editor := settings.get("edited")):
        settings["edited"], corpus = (editor(text), None) if corpus is None else (None, edited_by(corpus, editor))
    return Answer(table.EDIT.run(table.EDIT.request(text=text, **settings), _inputs(model, corpus, progress)))


def train(
    recipe: Recipe | None = None,
    out: str | Path | None = None,
    *,
    device: str | None = None,
    read: Callable[[str], Corpus] = read_corpus,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Fine-tune `recipe.base`, and return the checkpoint's path and figures. Call it again to resume."""
    from kattn_core.loading.load import load_model

    request = table.TRAIN.request(**(recipe or Recipe()).changed(), out=str(out) if out else None)
    inputs = Inputs(load_model, lambda name: read(str(name)), progress, device)
    result = table.TRAIN.run(request, inputs if read is read_corpus else replace(inputs, splits_of=_as_named))
    return Answer(result) if result else {}


@with_settings(table.FIT_CHARACTERS.request, "data")
def fit_characters(
    model: "Model",
    corpus: Corpus,
    *,
    eval_data: Corpus | None = None,
    out: str | Path | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Fit a character head onto a tagger, and return the checkpoint's path and figures. Load it again to use it."""
    held_out = eval_data and (eval_data.name if eval_data.name != corpus.name else f"{eval_data.name} (held out)")
    request = table.FIT_CHARACTERS.request(
        data=corpus.name, eval_data=held_out or None, out=str(out) if out else None, **settings
    )
    inputs = replace(
        _inputs(model, progress=progress),
        splits_of=_as_named,
        read=lambda name: eval_data if eval_data and name == held_out else corpus,
    )
    return Answer(table.FIT_CHARACTERS.run(request, inputs))


@with_settings()
def export(model: "Model", out: str | Path, corpus: Corpus | None = None, *, progress: Progress = silent) -> Answer:
    """Write one folder that transformers and kattn both load. Its card's figures are from `corpus`, or the sample."""
    request = table.EXPORT.request(out=str(out), data="sample" if corpus is None else "given")
    return Answer(table.EXPORT.run(request, _inputs(model, progress=progress, given=corpus)))


@with_settings()
def heatmap_figure(
    heatmap: HeadMap,
    measure: str = "score",
    baseline: str = "position",
    least_effect: float = LEAST_EFFECT,
    selected: Head | None = None,
) -> Any:
    """A scan's heatmap as a Plotly figure. A dot marks a cell that stands out, and a star an entity-specific one."""
    require_choice(Message("The measure"), measure, MEASURES)
    basis = replace(heatmap.basis, settings=replace(heatmap.basis.settings, baseline=baseline))
    figure = pattern_figure(heatmap.pattern, heatmap.summary(baseline, least_effect, top=0), basis, measure, selected)
    return captioned(figure, basis.origin())


@with_settings()
def report(
    scan: ScanAnswer, baseline: str = "position", least_effect: float = LEAST_EFFECT, where: Slice | None = None
) -> str:
    """Heatmaps, top heads, examples and claims, as a self-contained HTML page."""
    return report_of(scan.scan, ViewRequest(baseline=baseline, least_effect=least_effect, where=where or Slice()))
