"""Turning the names of models and corpora into a study's arguments, for the command and for jobs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, BinaryIO

from kattn_core.base.messages import InputError, Message, Progress, Step, silent
from kattn_core.base.processes import importing
from kattn_core.base.request import Request
from kattn_core.base.result import Result
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.rule_tables import WithRules, read_rules
from kattn_core.corpora.sources import TextStream, read_corpus, training_sources
from kattn_core.evaluation.schema import EvaluationRequest, LabelOrdersRequest
from kattn_core.loading import registry
from kattn_core.loading.finding import STARTER
from kattn_core.loading.options import DataOptions, ModelOptions
from kattn_core.model.info import short_name
from kattn_core.scans.claims import judge
from kattn_core.scans.repository import open_scan
from kattn_core.scans.saved import Scan
from kattn_core.store.outputs import check_outputs
from kattn_core.studies.ablation.schema import AblationRequest
from kattn_core.studies.atlas.schema import AtlasRequest
from kattn_core.studies.comparison.schema import ComparisonRequest
from kattn_core.studies.corpus import CorpusRequest, describe
from kattn_core.studies.download import DownloadRequest, download
from kattn_core.studies.edits.schema import EditsRequest
from kattn_core.studies.explanation.schema import ExplanationRequest
from kattn_core.studies.export.schema import ExportRequest
from kattn_core.studies.intervention.schema import InterventionRequest
from kattn_core.studies.paper.schema import PaperRequest
from kattn_core.studies.replication import ReplicationRequest, replicate
from kattn_core.studies.review.schema import ReviewRequest
from kattn_core.studies.scan.run import add_placebo, exported, merge, scan
from kattn_core.studies.scan.schema import MergeRequest, ScanRequest, ScanSourceRequest
from kattn_core.studies.sentence.schema import SentenceRequest
from kattn_core.studies.tagging.schema import TaggingRequest
from kattn_core.tasks.table import Question
from kattn_core.text.mending import Rules
from kattn_core.text.sentence import Corpus
from kattn_core.training.recipe import KLUE_TRAIN, KLUE_VALIDATION, CharacterHeadRequest, Recipe
from kattn_core.training.splits import Fitting, figures_source, spelled_out

if TYPE_CHECKING:
    from kattn_core.model.model import Model


@dataclass
class Resolver:
    """Finds what the flags name. Only a command has a `stdout` to stream to."""

    chosen: ModelOptions
    data: DataOptions = DataOptions()
    reading: ReadOptions = ReadOptions()
    progress: Progress = silent
    stdout: BinaryIO | None = None
    outputs: Sequence[str] = ()
    _loaded: dict[str | None, "Model"] = field(default_factory=dict)

    def model(self, name: str | None = None) -> "Model":
        """By default the one that the user chose."""
        if name not in self._loaded:
            is_chosen = name is not None and name == self.model().info.name
            self._loaded[name] = self.model() if is_chosen else self.load(name)
        return self._loaded[name]

    def load(self, name: str | None) -> "Model":
        with importing():
            from kattn_core.loading.load import load_model
            from kattn_core.model.devices import device_notes

        # --labels and --subwords describe --model alone.
        options = asdict(self.chosen if name is None else replace(self.chosen, model=name, labels=None, subwords=None))
        model = load_model(options.pop("model"), **options, progress=self.progress)
        if name is None and self.data.data:
            self.progress(Step(Message("loading"), 0, 1, notes=device_notes(str(model.device))))
        return model

    def corpus(self, takes_all: bool = False) -> Corpus:
        """The sentences that the user chose."""
        if not self.data.data:
            raise InputError("No corpus was given. Add --data with a file, `sample`, or a hub name such as klue/klue.")
        return read_corpus(
            self.data.data.splitlines(),
            self.reading,
            limit=self.data.limit,
            sample=self.data.sample,
            seed=self.data.seed if self.data.sample else 0,  # a study may have its own use for it
            takes_all=takes_all,
            outputs=self.outputs,
            progress=self.progress,
        )

    def texts(self) -> Corpus | TextStream:
        """All that the user chose, to be tagged. A random sample has to be drawn from the whole."""
        if self.data.sample is not None or not self.data.data:
            return self.corpus(takes_all=True)
        return TextStream(self.data.data.splitlines(), self.reading, self.data.limit)

    def corpus_named(self, name: str) -> Corpus:
        return read_corpus(name, self.reading, progress=self.progress)

    def training_split(self, name: str) -> Corpus:
        return self.corpus_named(self.splits_of(name)[0])

    def rules(self, request: WithRules) -> Rules:
        return read_rules(request.rules)

    def splits_of(self, name: str) -> tuple[str, str | None]:
        """The names of a corpus's training and validation splits."""
        return training_sources(name)


def run(request: Request, names: Resolver) -> Result | None:
    """The study that `request` is for. Under torchrun, only the first process may get a result.

    A corpus is read before a model is loaded, and torch is imported only then, so that bad input is refused at once.
    """
    progress, names.outputs = names.progress, request.outputs()
    rule_files = [request.rules] if isinstance(request, WithRules) and request.rules else []
    check_outputs(names.outputs, [*(names.data.data or "").splitlines(), *rule_files])
    match request:
        case SentenceRequest():
            model = names.model()
            from kattn_core.studies.sentence.run import analyze

            return analyze(model, request)
        case ExplanationRequest():
            training = names.training_split(request.train_data) if request.train_data else None
            model, corpus = _asked(request, names)
            from kattn_core.studies.explanation.run import explain

            return explain(model, corpus, request, progress, keep=True, training=training)
        case EditsRequest():
            model, corpus = _asked(request, names)
            from kattn_core.studies.edits.run import edit

            return edit(model, corpus, request, progress, keep=True)
        case TaggingRequest():
            texts, rules, model = names.texts(), names.rules(request), names.model()
            from kattn_core.studies.tagging.run import tag_texts

            return tag_texts(model.with_rules(rules), texts, request, progress, names.stdout)
        case PaperRequest():
            _require_a_choice(names.chosen)
            names.data = replace(names.data, data=names.data.data or KLUE_VALIDATION)
            corpus, cases = names.corpus(), names.training_split(request.train_data or KLUE_TRAIN)
            model = names.model()
            from kattn_core.studies.paper.run import paper

            return paper(model, corpus, cases, request, progress)
        case ScanRequest():
            return exported(_scan(request, names), request)
        case ScanSourceRequest():
            return judge(_scan(ScanRequest(**request.changed()), names), request)
        case MergeRequest():
            return merge(request)
        case ReplicationRequest():
            return replicate([open_scan(path) for path in request.scans], request)
        case EvaluationRequest():
            corpus, rules = _labelled(names.corpus()), names.rules(request)
            training = names.training_split(request.train_data) if request.train_data else None
            model = names.model().with_rules(rules)
            other = names.model(request.other).with_rules(rules) if request.other else None
            from kattn_core.evaluation.measure import evaluate

            return evaluate(model, corpus, request, progress, other=other, training=training)
        case LabelOrdersRequest():
            corpus, model = _labelled(names.corpus()), names.model()
            from kattn_core.evaluation.measure import label_orders

            return label_orders(model, corpus, progress)
        case InterventionRequest():
            model = names.model()
            from kattn_core.studies.intervention.run import intervene

            return intervene(model, request)
        case AblationRequest():
            corpus, model = names.corpus(), names.model()
            from kattn_core.studies.ablation.run import ablate

            return ablate(model, corpus, request, progress, keep=True)
        case ComparisonRequest():
            corpus, model = names.corpus() if request.text is None else None, names.model()
            second = names.model(request.other or base_of(model))
            tagger = names.model(request.tagger) if request.tagger else None
            from kattn_core.studies.comparison.run import compare

            return compare(model, second, corpus, request, progress, tagger=tagger, keep=True)
        case AtlasRequest():
            corpus, model = names.corpus(), names.model()
            other = names.model(request.other or base_of(model)) if request.other or request.changes else None
            from kattn_core.studies.atlas.run import atlas

            return atlas(model, corpus, request, progress, other=other, keep=True)
        case ReviewRequest():
            corpus, rules, model = names.corpus(), names.rules(request), names.model()
            from kattn_core.studies.review.run import rank

            return rank(model.with_rules(rules), corpus, request, progress)
        case Recipe():
            request, corpus, for_figures = _to_fit_on(request, names)
            rules = names.rules(request)
            with importing():
                from kattn_core.studies.training.run import train

            return train(corpus, for_figures, rules, request, progress, names.chosen.device)
        case CharacterHeadRequest():
            request, corpus, for_figures = _to_fit_on(request, names)
            model = names.model()
            from kattn_core.studies.training.run import fit_characters

            return fit_characters(model, corpus, for_figures, request, progress)
        case ExportRequest():
            corpus, model = _labelled(names.corpus_named(request.data)) if request.data else None, names.model()
            from kattn_core.studies.export.run import export

            return export(model.with_rules(names.rules(request)), corpus, request, progress)
        case CorpusRequest():
            return describe(names.corpus(), request)
        case DownloadRequest():
            return download(request, progress)
    raise NotImplementedError(type(request).__name__)


def base_of(model: "Model") -> str:
    if not model.checkpoint.base:
        raise InputError(
            "{name} doesn't say what it was tuned from. Name the second model with --other.",
            name=short_name(model.info.name),
        )
    return model.checkpoint.base


def _asked(question: Question, names: Resolver) -> tuple["Model", Corpus | None]:
    """The model that answers, and the corpus if the question has no text."""
    # Any model but a tagger answers whole rows, so those are what is counted.
    if (names.data.limit or names.data.sample) and names.model().task != "name":
        names = replace(names, reading=replace(names.reading, keep_paragraphs=True))
    corpus, model = names.corpus() if question.text is None else None, names.model()
    from kattn_core.loading.questions import answering

    return answering(model, question), corpus


def _require_a_choice(chosen: ModelOptions) -> None:
    """The starter remakes the paper only if it is asked for by name."""
    if chosen.model is None and registry.default() == STARTER:
        with importing():
            from kattn_core.training.forecast import cost_of_papers_model

        raise InputError(
            "No KLUE RoBERTa that tested as good is listed here. {cost} Run `kattn train` and then this again, or name "
            "yours with --model. With --model starter the report comes now, but doesn't test the paper.",
            cost=cost_of_papers_model(chosen.device),
        )


def _labelled(corpus: Corpus) -> Corpus:
    corpus.require_labels()
    return corpus


def _scan(request: ScanRequest, names: Resolver) -> Scan:
    if request.saved is None:
        corpus = names.corpus()
        return scan(names.model(), corpus, request, names.progress, keep=True)
    check_outputs(request.outputs(), [request.saved])
    saved = open_scan(request.saved)
    return add_placebo(names.model(), saved, names.progress) if request.placebo else saved


def _to_fit_on(asked: Fitting, names: Resolver) -> tuple[Fitting, Corpus, Corpus | None]:
    """The request with its splits named, its data, and any other corpus for the figures."""
    request = spelled_out(asked, *names.splits_of(asked.data))
    corpus, source = _labelled(names.corpus_named(request.data)), figures_source(request)
    return request, corpus, names.corpus_named(source) if source else None
