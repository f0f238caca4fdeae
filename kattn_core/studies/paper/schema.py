"""What remaking the paper is asked for, what the paper's case studies show, and what is found."""

from dataclasses import dataclass

from kattn_core.base.arrays import Floats, Json
from kattn_core.base.request import Idle, option
from kattn_core.evaluation.schema import Evaluation, WithEmptyRows
from kattn_core.loading.options import idle_on_labels
from kattn_core.scans.claims import JudgedClaim
from kattn_core.scans.summary import ScanResult
from kattn_core.scoring.options import WithTypeMap
from kattn_core.studies.sentence.schema import Analysis
from kattn_core.text.sentence import Span

REPORT = "report.html"
_PARTIES, _PROPOSAL, _REACTION = ("새정치연합", "새누리당"), "연령…제안", "난색을 표했다"
# KLUE's two sentences, each with the stretches that the paper names, and the positions that it prints for them.
STRETCHES = {
    "train_00021": {"새정치연합": "1–4", _PROPOSAL: "9–23", "18세": "12–13", "새누리당": "29–31", _REACTION: "33–36"},
    "train_00043": {"뉴욕타임스": "1–3", "어릴…는": "–", "소개했습니다": "–"},
}
HEATMAPS = {8: "cohesion", 9: "alignment", 10: "dependency"}


@dataclass(frozen=True)
class CaseStudy:
    """A figure of `pattern` among the `names` of a sentence, and of `links` from one of its stretches to another."""

    number: int
    pattern: str
    sentence: str
    names: tuple[str, ...]
    links: tuple[tuple[str, str], ...] = ()


CASE_STUDIES = (
    CaseStudy(2, "cohesion", "train_00021", _PARTIES),
    CaseStudy(3, "cohesion", "train_00043", ("뉴욕타임스",)),
    CaseStudy(4, "alignment", "train_00021", _PARTIES),
    CaseStudy(5, "alignment", "train_00043", ("뉴욕타임스",)),
    CaseStudy(6, "dependency", "train_00021", _PARTIES, ((_PROPOSAL, _REACTION), (_REACTION, _PROPOSAL))),
    CaseStudy(7, "dependency", "train_00043", (), (("소개했습니다", "어릴…는"),)),
)


@dataclass(frozen=True, kw_only=True)
class PaperRequest(WithTypeMap, WithEmptyRows):
    out: str | None = option(None, "the folder for the report, its figures and its tables", required=True)
    train_data: str | None = option(None, "KLUE-NER's train split, for the case studies (default: the hub's)")

    def idle(self) -> Idle:
        yield from idle_on_labels()


@dataclass(frozen=True)
class PaperFigure:
    """`layer` and `head` have its highest score.

    A case study also has its links' `analysis`, that head's `weights`, and whether the model was `trained_on` it.
    """

    number: int
    path: str | None
    layer: int | None
    head: int | None
    analysis: Analysis | None = None
    marked: tuple[Span, ...] = ()
    weights: Floats | None = None
    trained_on: bool = False


@dataclass(frozen=True, kw_only=True)
class Paper(ScanResult):
    """`path` is its report. `positions` are each stretch's first and last token, and `recipe` is as recorded."""

    tests_paper: bool
    entity_f1: float | None
    claims: tuple[JudgedClaim, ...]
    figures: tuple[PaperFigure, ...]
    positions: dict[str, tuple[int, int]]
    recipe: Json
    evaluation: Evaluation
