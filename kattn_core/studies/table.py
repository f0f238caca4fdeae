"""The table of studies. The command, the job queue, the list of jobs and the notebook all work from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar, get_type_hints

from kattn_core.base.request import Request, refuse_idle
from kattn_core.base.result import Result
from kattn_core.base.wording import Message
from kattn_core.evaluation import presenter as evaluation
from kattn_core.evaluation.request import EvaluationRequest, LabelOrdersRequest
from kattn_core.figures.blocks import Block
from kattn_core.loading.inputs import Inputs
from kattn_core.loading.options import DeviceOptions, ModelOptions
from kattn_core.loading.recording import recorded
from kattn_core.loading.sources import DataOptions, DataOrSample, PositionalData, ReadingOptions, TextsOptions
from kattn_core.model.mps import mps_turns
from kattn_core.studies import download
from kattn_core.studies.ablation import presenter as ablation
from kattn_core.studies.ablation.request import AblationRequest
from kattn_core.studies.atlas import presenter as atlas
from kattn_core.studies.atlas.request import AtlasRequest
from kattn_core.studies.comparison import presenter as comparison
from kattn_core.studies.comparison.request import ComparisonRequest
from kattn_core.studies.corpus import presenter as corpus
from kattn_core.studies.corpus.request import CorpusRequest
from kattn_core.studies.download import DownloadRequest
from kattn_core.studies.edits import presenter as edits
from kattn_core.studies.edits.request import EditsRequest
from kattn_core.studies.explanation import presenter as explanation
from kattn_core.studies.explanation.request import ExplanationRequest
from kattn_core.studies.export import presenter as export
from kattn_core.studies.export.request import ExportRequest
from kattn_core.studies.intervention import presenter as intervention
from kattn_core.studies.intervention.request import InterventionRequest
from kattn_core.studies.methods import methods_of
from kattn_core.studies.replication import presenter as replication
from kattn_core.studies.replication.request import ReplicationRequest
from kattn_core.studies.review import presenter as review
from kattn_core.studies.review.request import ReviewRequest
from kattn_core.studies.scan import presenter as scan
from kattn_core.studies.scan.request import MergeRequest, ScanRequest, ScanSourceRequest
from kattn_core.studies.sentence import presenter as sentence
from kattn_core.studies.sentence.request import SentenceRequest
from kattn_core.studies.tagging import presenter as tagging
from kattn_core.studies.tagging.request import TaggingRequest
from kattn_core.studies.training import presenter as training
from kattn_core.training.recipe import CharacterHeadRequest, TrainingRequest

Asked = TypeVar("Asked", bound=Request)
Found = TypeVar("Found", bound=Result)
_ON_A_CORPUS = (ModelOptions, DataOptions, ReadingOptions)


@dataclass(frozen=True)
class Study(Generic[Asked, Found]):
    """`function` names what runs it, under `kattn_core`; it is imported late, as most of them need torch.

    `inputs` are the flags that say what it runs on. With no `help` it has no command. `passes` is about how many times
    it runs its corpus through the model, and with `lane` it queues apart whatever its size. Under torchrun, one that
    `splits_work` shares it out.
    """

    name: str
    title: Message
    help: str | None
    request: type[Asked]
    function: str
    present: Callable[[Found], Iterable[Block]]
    inputs: tuple[type[Request], ...] = _ON_A_CORPUS
    passes: Callable[[Asked], float] = lambda _: 1
    lane: str | None = None
    splits_work: bool = False

    @property
    def result(self) -> Any:
        """Its result's class, or the union of several: what its presenter takes."""
        return get_type_hints(self.present)["result"]

    def imported(self) -> Callable[[Asked, Inputs], Found]:
        function = resolve_name(f"kattn_core.{self.function}")
        return lambda request, inputs: recorded(partial(function, request), inputs)

    @mps_turns()
    def run(self, request: Asked, inputs: Inputs) -> Found:
        refuse_idle(request)
        return self.imported()(request, inputs)


ANALYZE = Study(
    "analyze",
    Message("Analysis"),
    "tag a sentence and score its attention",
    SentenceRequest,
    "studies.sentence.run:analyze",
    sentence.present,
    (ModelOptions,),
)
TAG = Study(
    "tag",
    Message("Tagging"),
    "tag files, keeping what came with each text",
    TaggingRequest,
    "studies.tagging.run:tag_corpus",
    tagging.present,
    (ModelOptions, TextsOptions, ReadingOptions),
)
EXPLAIN = Study(
    "explain",
    Message("Explanation"),
    "say why a model gave an answer: a name, a masked word, a next token, a class or a stretch of a passage",
    ExplanationRequest,
    "studies.explanation.run:explain",
    explanation.present,
    passes=lambda _: 60,
)
EDIT = Study(
    "edit",
    Message("Edits"),
    "show what would change an answer",
    EditsRequest,
    "studies.edits.run:edit",
    edits.present,
    passes=lambda asked: 8 if asked.no_patching else 80,
)
SCAN = Study(
    "scan",
    Message("Scan"),
    "draw the heatmaps of a corpus",
    ScanRequest,
    "studies.scan.run:scan",
    scan.present,
    passes=lambda asked: 2 if asked.placebo else 1,
    splits_work=True,
)
CLAIMS = Study(
    "claims",
    Message("The paper's claims"),
    "test the paper's claims on a corpus",
    ScanSourceRequest,
    "studies.scan.run:claims",
    scan.present_claims,
    splits_work=True,
)
MERGE = Study(
    "merge",
    Message("Merging"),
    "join the saved shards of a scan",
    MergeRequest,
    "studies.scan.run:merge",
    scan.present,
    (),
)
REPLICATE = Study(
    "replicate",
    Message("Replication"),
    "pool the saved scans of several training seeds",
    ReplicationRequest,
    "studies.replication.run:replicate",
    replication.present,
    (),
    lane="reading",
)
REVIEW = Study(
    "review",
    Message("Order of review"),
    "list a file's sentences with the likeliest wrong labels, or the least certain tags, first",
    ReviewRequest,
    "studies.review.run:rank",
    review.present,
)
EVALUATE = Study(
    "eval",
    Message("Test"),
    "measure tagging quality",
    EvaluationRequest,
    "evaluation.measure:evaluate",
    evaluation.present,
    passes=lambda asked: 2 if asked.other else 1,
)
LABELS = Study(
    "labels",
    Message("Label orders"),
    "show which KLUE label order fits a LABEL_0... checkpoint",
    LabelOrdersRequest,
    "evaluation.measure:label_orders",
    evaluation.present_orders,
)
INTERVENE = Study(
    "intervene",
    Message("Intervention"),
    "switch heads off or cut links in one sentence",
    InterventionRequest,
    "studies.intervention.run:intervene",
    intervention.present,
    (ModelOptions,),
)
ABLATE = Study(
    "ablate",
    Message("Ablation"),
    "test whether the model needs its heads and links",
    AblationRequest,
    "studies.ablation.run:ablate",
    ablation.present,
    passes=lambda asked: asked.passes,
    splits_work=True,
)
ATLAS = Study(
    "atlas",
    Message("Atlas"),
    "say what every head does",
    AtlasRequest,
    "studies.atlas.run:atlas",
    atlas.present,
    (ModelOptions, DataOrSample, ReadingOptions),
    passes=lambda asked: asked.passes,
)
COMPARE = Study(
    "compare",
    Message("Comparison"),
    "compare two models",
    ComparisonRequest,
    "studies.comparison.run:compare",
    comparison.present,
    passes=lambda _: 3,
)
TRAIN = Study(
    "train",
    Message("Training"),
    "fine-tune a tagger; with no options, the paper's model, but with every token labelled (see --first-subwords)",
    TrainingRequest,
    "studies.training.run:train",
    training.present,
    (DeviceOptions, ReadingOptions),
    lane="train",
    splits_work=True,
)
FIT_CHARACTERS = Study(
    "fit-characters",
    Message("Character head"),
    "fit a character head onto a tagger, so that names can end inside a token",
    CharacterHeadRequest,
    "studies.training.run_characters:fit_characters",
    training.present,
    (ModelOptions, ReadingOptions),
    lane="characters",
)
EXPORT = Study(
    "export",
    Message("Export"),
    "write a tagger as one folder that transformers' pipeline and kattn both load",
    ExportRequest,
    "studies.export.run:export",
    export.present,
    (ModelOptions, ReadingOptions),
)
DATA = Study(
    "data",
    Message("Reading a corpus"),
    "show what is read from a corpus, and as which format",
    CorpusRequest,
    "studies.corpus.run:describe",
    corpus.present,
    (PositionalData, ReadingOptions),
    lane="reading",
)
DOWNLOAD = Study(
    "download",
    Message("Download"),
    None,
    DownloadRequest,
    "studies.download:download",
    download.present,
    (),
    lane="download",
)

_ALL: tuple[Study[Any, Any], ...] = (
    *(ANALYZE, TAG, EXPLAIN, EDIT, SCAN, CLAIMS, MERGE, REPLICATE, EVALUATE, LABELS, INTERVENE, ABLATE, COMPARE),
    *(ATLAS, REVIEW, TRAIN, FIT_CHARACTERS, EXPORT, DATA, DOWNLOAD),
)
STUDIES = {study.name: study for study in _ALL}


def study_of(result: Result) -> Study[Any, Any]:
    return next(study for study in STUDIES.values() if isinstance(result, study.result))


def methods_paragraph(result: Result) -> str:
    return methods_of(study_of(result).name, result)
