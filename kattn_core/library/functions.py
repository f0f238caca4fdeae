"""The library's functions of a model. Each takes its command's settings as keywords, with underscores for hyphens."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from kattn_core.attention.view import Attention
from kattn_core.base.arrays import Head
from kattn_core.base.messages import InputError, Message, Progress, silent
from kattn_core.base.processes import mps_turns
from kattn_core.base.request import Request, refuse_idle, require_choice
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.rule_tables import read_rules
from kattn_core.corpora.sources import TextStream, read_corpus
from kattn_core.evaluation import measure as evaluation
from kattn_core.evaluation.schema import EvaluationRequest
from kattn_core.figures.markup import figures_of
from kattn_core.library.answer import Answer, ScanAnswer, with_settings
from kattn_core.loading.options import ModelOptions
from kattn_core.loading.questions import answering
from kattn_core.model.model import Model
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.edges import Pattern
from kattn_core.scoring.options import UNITS, WEIGHTINGS
from kattn_core.scoring.score import ForwardPass
from kattn_core.studies import resolver
from kattn_core.studies.ablation import run as ablation_run
from kattn_core.studies.ablation.schema import AblationRequest
from kattn_core.studies.atlas import run as atlas_run
from kattn_core.studies.atlas.schema import AtlasRequest
from kattn_core.studies.comparison import run as comparison_run
from kattn_core.studies.comparison.schema import ComparisonRequest
from kattn_core.studies.edits import run as edits_run
from kattn_core.studies.edits.run import edited_by
from kattn_core.studies.edits.schema import EditsRequest
from kattn_core.studies.explanation import run as explanation_run
from kattn_core.studies.explanation.schema import ExplanationRequest
from kattn_core.studies.export.schema import ExportRequest
from kattn_core.studies.intervention import run as intervention_run
from kattn_core.studies.intervention.schema import InterventionRequest
from kattn_core.studies.paper import run as paper_run
from kattn_core.studies.paper.schema import PaperRequest
from kattn_core.studies.review.run import rank
from kattn_core.studies.review.schema import ReviewRequest
from kattn_core.studies.scan import run as scan_run
from kattn_core.studies.scan.schema import ScanRequest
from kattn_core.studies.sentence import run as sentence_run
from kattn_core.studies.sentence.schema import SentenceRequest
from kattn_core.studies.tagging.in_memory import corpus_of, names_frame
from kattn_core.studies.tagging.run import tag_texts
from kattn_core.studies.tagging.schema import TaggingRequest
from kattn_core.tasks.table import chat_settings
from kattn_core.tasks.texts import readable
from kattn_core.text.sentence import Corpus, Span
from kattn_core.training.recipe import KLUE_TRAIN, KLUE_VALIDATION, CharacterHeadRequest, Recipe

Asked = TypeVar("Asked", bound=Request)


def _asked(kind: type[Asked], **settings: Any) -> Asked:
    request = kind(**settings)
    refuse_idle(request)
    return request


def _combined(question: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    if twice := [name for name, value in question.items() if settings.get(name) not in (None, value)]:
        raise InputError("The messages already give {setting}. Leave it out.", setting=twice[0])
    return settings | question


def _question_or_corpus(subject: Any) -> tuple[dict[str, Any], Corpus | None]:
    """The settings that a text or a list of messages gives. Anything else is a corpus."""
    if isinstance(subject, list | tuple) and subject and isinstance(subject[0], dict) and "role" in subject[0]:
        return chat_settings(subject), None
    return ({"text": subject}, None) if isinstance(subject, str) else ({}, corpus_of(subject, ReadOptions()))


@with_settings(SentenceRequest, "entities", "keep_paragraphs")
def analyze(
    model: Model, text: str, *, spans: Sequence[Span] | None = None, split: bool = True, **settings: Any
) -> Answer:
    """Tag `text` and score it, adding any `patterns` to the paper's.

    A paragraph is split into sentences, unless `split` is off or you give your own `spans`.
    """
    request = _asked(
        SentenceRequest,
        text=text,
        entities=None if spans is None else tuple(spans),
        keep_paragraphs=not split,
        **settings,
    )
    return Answer(sentence_run.analyze(model, request))


@mps_turns()
@with_settings()
def attend(model: Model, text: str, *, weighting: str = "rescaled", unit: str = "subword") -> Attention:
    """One sentence's attention as [layer, head, query, key], by subword, morpheme or word."""
    require_choice(Message("Weighting"), weighting, WEIGHTINGS)
    require_choice(Message("The unit"), unit, UNITS)
    return ForwardPass.of(model, readable(model, text)).attention(weighting, unit)


@with_settings()
def head_figure(
    model: Model,
    text: str,
    head: Head | None = None,
    *,
    spans: Sequence[Span] | None = None,
    marked: Sequence[Span] | None = None,
    weighting: str = "rescaled",
    view: str = "head",
) -> Any:
    """One sentence's head view with its tags and positions, or the `view` "matrix" or "model", for `save_figure`.

    By default the head is the one in which the patterns are strongest, and the entities, or your `spans`, are shaded.
    To shade other stretches, give them as `marked`, each with any name as its type.
    """
    analysis: Any = analyze(model, text, spans=spans, split=False, weighting=weighting).result
    [figure] = figures_of(sentence_run.head_views(model, analysis, view, head, marked), analysis.origin()).values()
    return figure


@with_settings(ScanRequest, "saved", "csv", "instances", "report", "where", "least_effect")
def scan(
    model: Model, corpus: Corpus, *, out: str | Path | None = None, progress: Progress = silent, **settings: Any
) -> ScanAnswer:
    """Score the paper's patterns, any dependency trees, and any further `patterns` over a corpus.

    `spans` is "gold" or "predicted"; by default gold where the corpus has labels. With `out`, the scan is saved in
    that folder as it goes, and calling again resumes it.
    """
    request = _asked(ScanRequest, out=str(out) if out else None, **settings)
    return ScanAnswer(scan_run.scan(model, corpus, request, progress), request)


@with_settings(EvaluationRequest)
def evaluate(
    model: Model,
    corpus: Corpus,
    *,
    other: Model | None = None,
    train_data: Corpus | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Entity and character F1 with their intervals, by type and by what explains errors.

    With `errors`, the result lists every error, and with `other` it has the paired difference from that model.
    """
    request = _asked(EvaluationRequest, **settings)
    rules = read_rules(request.rules)
    model, other = model.with_rules(rules), other and other.with_rules(rules)
    return Answer(evaluation.evaluate(model, corpus, request, progress, other, train_data))


@with_settings(PaperRequest)
def paper(
    model: Model,
    out: str | Path,
    corpus: Corpus | None = None,
    *,
    train_data: Corpus | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Write the paper again in the folder `out`. The corpora are by default KLUE-NER's validation and train splits."""
    request = _asked(PaperRequest, out=str(out), **settings)
    corpus, train_data = corpus or read_corpus(KLUE_VALIDATION), train_data or read_corpus(KLUE_TRAIN)
    return Answer(paper_run.paper(model, corpus, train_data, request, progress))


@with_settings(TaggingRequest)
def tag(
    model: Model,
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
    `end`, `confidence`, and with rules `given_by`. With `out` it writes that file, and gives the command's JSON.
    """
    request = _asked(TaggingRequest, out=None if out is None else str(out), **settings)
    if out is None and request.to:
        raise InputError("`to` is the form of a file, but there is no `out`. Give both, or neither.")
    model = model.with_rules(read_rules(request.rules))
    options = ReadOptions(text_column=text_column, keep_paragraphs=keep_paragraphs)
    texts = TextStream(corpus, options) if isinstance(corpus, Path) else corpus_of(corpus, options)
    if out is None:
        return names_frame(model, texts, progress)
    return Answer(tag_texts(model, texts, request, progress))


@with_settings(AblationRequest)
def ablate(model: Model, corpus: Corpus, *, progress: Progress = silent, **settings: Any) -> Answer:
    """Run the chosen `parts`: estimate, exact, sets, knockout and pruning (which includes exact).

    `top` is the size of each pattern's set of heads. `layers` are the ranges to knock out; by default the thirds.
    """
    return Answer(ablation_run.ablate(model, corpus, _asked(AblationRequest, **settings), progress))


@with_settings(ReviewRequest)
def review(model: Model, corpus: Corpus, *, progress: Progress = silent, **settings: Any) -> Answer:
    """The sentences in the `order` to review them: the likeliest wrong labels first, or the least certain tags."""
    request = _asked(ReviewRequest, **settings)
    return Answer(rank(model.with_rules(read_rules(request.rules)), corpus, request, progress))


@with_settings(InterventionRequest, "heads")
def intervene(
    model: Model,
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
    request = _asked(InterventionRequest, text=text, cut=patterns, heads=tuple(cut_in or ()), **settings)
    return Answer(intervention_run.intervene(model, request))


@with_settings(ComparisonRequest, "other", "text", "keep_paragraphs")
def compare(
    first: Model,
    second: Model,
    corpus: Corpus,
    *,
    tagger: Model | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Both models' heatmaps and depth profiles, and first minus second if they share a starting checkpoint.

    Spans come from `tagger` if given, else from gold labels, else from the first of the two that can tag.
    """
    request = _asked(ComparisonRequest, **settings)
    return Answer(comparison_run.compare(first, second, corpus, request, progress, tagger))


@with_settings(AtlasRequest, "changes")
def atlas(
    model: Model,
    corpus: Corpus | None = None,
    *,
    other: Model | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """What every head does in `corpus`, by default the sample, and what changed from the `other` model."""
    corpus = read_corpus("sample") if corpus is None else corpus
    return Answer(atlas_run.atlas(model, corpus, _asked(AtlasRequest, **settings), progress, other))


@with_settings(ExplanationRequest, "text")
def explain(
    model: Model, subject: Any, *, train_data: Corpus | None = None, progress: Progress = silent, **settings: Any
) -> Answer:
    """Each link's share of an answer: for one text, or over a corpus, a list or a frame. The head gives the task.

    By default the answer is the model's own, and for a tagger, its first entity. A list of messages, each with a `role`
    and a `content`, asks about a chat model's reply, which is the last of them if that is the assistant's.
    With `train_data`, a name's `precedents` are its places in that labelled corpus.
    """
    question, corpus = _question_or_corpus(subject)
    settings["train_data"] = None if train_data is None else train_data.name
    request = _asked(ExplanationRequest, **_combined(question, settings))
    return Answer(explanation_run.explain(answering(model, request), corpus, request, progress, training=train_data))


@with_settings(EditsRequest, "text")
def edit(model: Model, subject: Any, *, progress: Progress = silent, **settings: Any) -> Answer:
    """What each edit does to one answer, or to a corpus's, and the heads that carry it.

    `edited` is the text as you changed it, or a function from a text to its edit, or to None to leave it out.
    """
    question, corpus = _question_or_corpus(subject)
    if callable(editor := settings.get("edited")):
        settings["edited"] = editor(question["text"]) if corpus is None else None
        corpus = corpus if corpus is None else edited_by(corpus, editor)
    request = _asked(EditsRequest, **_combined(question, settings))
    return Answer(edits_run.edit(answering(model, request), corpus, request, progress))


def train(
    recipe: Recipe | None = None,
    out: str | Path | None = None,
    *,
    device: str | None = None,
    read: Callable[[str], Corpus] | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Fine-tune `recipe.base`, and return the checkpoint's path and figures. Call it again to resume.

    For sentences that you hold in memory, `read` gives the corpus that the recipe's `data` or `eval_data` names.
    """
    from kattn_core.studies.training import run as training_run  # late, as transformers' trainer is slow to import

    settings = (recipe or Recipe()).changed() | ({"out": str(out)} if out else {})
    request = _asked(Recipe, **settings)
    if read is None:
        result = resolver.run(request, resolver.Resolver(ModelOptions(device=device), progress=progress))
    else:
        for_figures = read(request.eval_data) if request.eval_data else None
        result = training_run.train(
            read(request.data), for_figures, read_rules(request.rules), request, progress, device
        )
    return Answer(result) if result else {}


@with_settings(CharacterHeadRequest, "data")
def fit_characters(
    model: Model,
    corpus: Corpus,
    *,
    eval_data: Corpus | None = None,
    out: str | Path | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Answer:
    """Fit a character head onto a tagger, and return the checkpoint's path and figures. Load it again to use it."""
    from kattn_core.studies.training import run  # late, as transformers' trainer is slow to import

    sources = {"data": corpus.name, "eval_data": eval_data.name if eval_data else None}
    request = _asked(CharacterHeadRequest, **sources, out=str(out) if out else None, **settings)
    return Answer(run.fit_characters(model, corpus, eval_data, request, progress))


@with_settings(ExportRequest, "data", "limit")
def export(
    model: Model, out: str | Path, corpus: Corpus | None = None, *, progress: Progress = silent, **settings: Any
) -> Answer:
    """Write one folder that transformers and kattn both load. Its card's figures are from `corpus`, or the sample."""
    from kattn_core.studies.export import run as export_run  # late, as transformers' pipelines are slow to import

    request = _asked(ExportRequest, out=str(out), **settings)
    return Answer(export_run.export(model.with_rules(read_rules(request.rules)), corpus, request, progress))
