"""The table of studies: how each is named, queued and presented."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_type_hints

from kattn_core.base.messages import Message
from kattn_core.base.request import Request
from kattn_core.base.result import Result
from kattn_core.evaluation import presenter as evaluation
from kattn_core.evaluation.schema import EvaluationRequest, LabelOrdersRequest
from kattn_core.figures.blocks import Block
from kattn_core.studies import corpus, download, replication
from kattn_core.studies.ablation import presenter as ablation
from kattn_core.studies.ablation.schema import AblationRequest
from kattn_core.studies.atlas import presenter as atlas
from kattn_core.studies.atlas.schema import AtlasRequest
from kattn_core.studies.comparison import presenter as comparison
from kattn_core.studies.comparison.schema import ComparisonRequest
from kattn_core.studies.corpus import CorpusRequest
from kattn_core.studies.download import DownloadRequest
from kattn_core.studies.edits import presenter as edits
from kattn_core.studies.edits.schema import EditsRequest
from kattn_core.studies.explanation import presenter as explanation
from kattn_core.studies.explanation.schema import ExplanationRequest
from kattn_core.studies.export import presenter as export
from kattn_core.studies.export.schema import ExportRequest
from kattn_core.studies.intervention import presenter as intervention
from kattn_core.studies.intervention.schema import InterventionRequest
from kattn_core.studies.methods import methods_of
from kattn_core.studies.paper import presenter as paper
from kattn_core.studies.paper.schema import PaperRequest
from kattn_core.studies.replication import ReplicationRequest
from kattn_core.studies.review import presenter as review
from kattn_core.studies.review.schema import ReviewRequest
from kattn_core.studies.scan import presenter as scan
from kattn_core.studies.scan.schema import MergeRequest, ScanRequest, ScanSourceRequest
from kattn_core.studies.sentence import presenter as sentence
from kattn_core.studies.sentence.schema import SentenceRequest
from kattn_core.studies.tagging import presenter as tagging
from kattn_core.studies.tagging.schema import TaggingRequest
from kattn_core.studies.training import presenter as training
from kattn_core.training.recipe import CharacterHeadRequest, Recipe

Asked = TypeVar("Asked", bound=Request)
Found = TypeVar("Found", bound=Result)


@dataclass(frozen=True)
class Study(Generic[Asked, Found]):
    """`passes` is about how many times it runs its corpus through the model. With `lane`, its jobs queue apart."""

    name: str
    title: Message
    request: type[Asked]
    present: Callable[[Found], Iterable[Block]]
    passes: Callable[[Asked], float] = lambda _: 1
    lane: str | None = None

    @property
    def result(self) -> Any:
        """Its result's class, or the union of several: what its presenter takes."""
        return get_type_hints(self.present)["result"]


ANALYZE = Study("analyze", Message("Analysis"), SentenceRequest, sentence.present)
TAG = Study("tag", Message("Tagging"), TaggingRequest, tagging.present)
EXPLAIN = Study(
    "explain", Message("Explanation"), ExplanationRequest, explanation.present, lambda asked: 12 * asked.step_count
)
EDIT = Study("edit", Message("Edits"), EditsRequest, edits.present, lambda asked: 8 if asked.no_patching else 60)
PAPER = Study("paper", Message("The paper, remade"), PaperRequest, paper.present, lane="long")
SCAN = Study("scan", Message("Scan"), ScanRequest, scan.present, lambda asked: 2 if asked.placebo else 1)
CLAIMS = Study("claims", Message("The paper's claims"), ScanSourceRequest, scan.present_claims)
MERGE = Study("merge", Message("Merging"), MergeRequest, scan.present)
REPLICATE = Study("replicate", Message("Replication"), ReplicationRequest, replication.present, lane="reading")
REVIEW = Study("review", Message("Order of review"), ReviewRequest, review.present)
EVALUATE = Study("eval", Message("Test"), EvaluationRequest, evaluation.present, lambda asked: 2 if asked.other else 1)
LABELS = Study("labels", Message("Label orders"), LabelOrdersRequest, evaluation.present_orders)
INTERVENE = Study("intervene", Message("Intervention"), InterventionRequest, intervention.present)
ABLATE = Study("ablate", Message("Ablation"), AblationRequest, ablation.present, lambda asked: asked.passes)
ATLAS = Study("atlas", Message("Atlas"), AtlasRequest, atlas.present, lambda asked: asked.passes)
COMPARE = Study("compare", Message("Comparison"), ComparisonRequest, comparison.present, lambda _: 3)
TRAIN = Study("train", Message("Training"), Recipe, training.present, lane="train")
FIT_CHARACTERS = Study(
    "fit-characters", Message("Character head"), CharacterHeadRequest, training.present, lane="characters"
)
EXPORT = Study("export", Message("Export"), ExportRequest, export.present)
DATA = Study("data", Message("Reading a corpus"), CorpusRequest, corpus.present, lane="reading")
DOWNLOAD = Study("download", Message("Download"), DownloadRequest, download.present, lane="download")

_ALL: tuple[Study[Any, Any], ...] = (
    *(ANALYZE, TAG, EXPLAIN, EDIT, PAPER, SCAN, CLAIMS, MERGE, REPLICATE, EVALUATE, LABELS, INTERVENE, ABLATE),
    *(COMPARE, ATLAS, REVIEW, TRAIN, FIT_CHARACTERS, EXPORT, DATA, DOWNLOAD),
)
STUDIES = {study.name: study for study in _ALL}


def study_of(result: Result) -> Study[Any, Any]:
    return next(study for study in STUDIES.values() if isinstance(result, study.result))


def methods_paragraph(result: Result) -> str:
    return methods_of(study_of(result).name, result)
