"""What the library returns, its functions of a scan that is made already, and refusing a wrong argument. No torch."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import Request, require_choice
from kattn_core.base.result import Result
from kattn_core.figures.blocks import Table
from kattn_core.figures.markup import figures_of, flattened
from kattn_core.figures.style import captioned
from kattn_core.figures.tables import frame, to_latex
from kattn_core.scans import repository
from kattn_core.scans.claims import judge
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.presenter import basis_lines, pattern_figure
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import Slice, ViewRequest
from kattn_core.scoring.options import LEAST_EFFECT, MEASURES
from kattn_core.studies import replication as replication_run
from kattn_core.studies.scan.presenter import report_of
from kattn_core.studies.table import methods_paragraph, study_of

if TYPE_CHECKING:
    import pandas as pd

Function = TypeVar("Function", bound=Callable[..., Any])
# By the name of a class, since a model's can't be imported without torch.
_MAKERS = {"Model": "load_model", "Corpus": "read_corpus", "ScanAnswer": "scan", "HeadMap": "scan(...).heatmap"}


class Answer(dict[str, Any]):
    """The dictionary that the study's command prints as JSON. As attributes, its keys give arrays and typed rows."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.to_json())
        self.result = result

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("result"), name)  # there is none yet while it is being copied

    def to_json(self) -> Json:
        return dict(self)

    def to_frame(self) -> "pd.DataFrame":
        """Its main table."""
        return frame(self.result.rows(), self.result.origin())

    def to_latex(self) -> str:
        """The tables that its page shows, or if there are none, its main table."""
        blocks = flattened(study_of(self.result).present(self.result))
        tables = [block for block in blocks if isinstance(block, Table) and block.rows]
        return "\n".join(
            to_latex(table, self.result.origin()) for table in tables or [Table("result", self.result.rows())]
        )

    def figures(self) -> dict[str, Any]:
        """Its pictures by name, for `save_figure`. Charts and heatmaps are Plotly figures."""
        return figures_of(study_of(self.result).present(self.result), self.result.origin())

    def methods(self) -> str:
        """A paragraph for a paper: the method, the model, the data, the settings and the versions."""
        return methods_paragraph(self.result)


class ScanAnswer(Answer):
    """A scan's answer also has the scan's `heatmap`, `instances` and `notes`, and can be given for another view."""

    def __init__(self, scan: Scan, view: ViewRequest) -> None:
        super().__init__(scan.summary(view))
        self.scan, self._view = scan, view

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("scan"), name)

    def __repr__(self) -> str:
        return repr(self.scan)

    @property
    def placebo(self) -> "ScanAnswer | None":
        return ScanAnswer(self.scan.placebo, self._view) if self.scan.placebo else None

    def to_json(
        self, baseline: str | None = None, least_effect: float | None = None, where: Slice | None = None
    ) -> Json:
        return dict(self._viewed(baseline=baseline, least_effect=least_effect, where=where))

    def to_frame(self, baseline: str | None = None, where: Slice | None = None) -> "pd.DataFrame":
        """A row for each head of each pattern."""
        return Answer.to_frame(self._viewed(baseline=baseline, where=where))

    def to_latex(self, baseline: str | None = None, where: Slice | None = None) -> str:
        """Its top heads."""
        return Answer.to_latex(self._viewed(baseline=baseline, where=where))

    def _viewed(self, **settings: Any) -> Answer:
        changes = {name: value for name, value in settings.items() if value is not None}
        return Answer(self.scan.summary(replace(self._view, **changes))) if changes else self


def with_settings(request: type[Request] | None = None, *not_offered: str) -> Callable[[Function], Function]:
    """Spells out a function's `**settings` in its signature, for `help` and for editors, and checks its arguments."""

    def decorate(function: Function) -> Function:
        signature = _spelt_out(inspect.signature(function), request, not_offered)

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords.keys() - signature.parameters.keys():
                raise InputError(
                    "{function} has no setting {name!r}. Choose from: {choices}.",
                    function=function.__name__,
                    name=name,
                    choices=", ".join(signature.parameters),
                )
            for name, value in signature.bind(*arguments, **keywords).arguments.items():
                _require_kind(signature.parameters[name], value)
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return checked  # type: ignore[return-value]

    return decorate


def require_kind(name: str, value: object, kind: str) -> None:
    if kind not in (base.__name__ for base in type(value).__mro__):
        raise InputError(
            "The argument {name} can't be {value}. Give what kattn.{maker} returns.",
            name=name,
            value=repr(value)[:60],
            maker=_MAKERS[kind],
        )


def _require_kind(parameter: inspect.Parameter, value: object) -> None:
    kind = getattr(parameter.annotation, "__name__", str(parameter.annotation)).removesuffix(" | None")
    if kind in _MAKERS and value is not parameter.default:
        require_kind(parameter.name, value, kind)


def _spelt_out(
    signature: inspect.Signature, request: type[Request] | None, not_offered: tuple[str, ...]
) -> inspect.Signature:
    if request is None:
        return signature
    written = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
    names = [name for name in request.options() if name not in (*signature.parameters, *not_offered)]
    settings = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=request.default(name)) for name in names
    ]
    return signature.replace(parameters=[*written, *settings])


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
    for answer in scans:
        require_kind("scans", answer, "ScanAnswer")
    return Answer(replication_run.replicate([answer.scan for answer in scans], ViewRequest(**settings)))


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
    summary = heatmap.summary(baseline, least_effect, top=0)
    about = basis_lines(heatmap.pattern, baseline, basis.slice, heatmap.unsliced)
    figure = pattern_figure(heatmap.pattern, summary, basis, measure, selected, about=about)
    return captioned(figure, basis.origin())


@with_settings()
def report(
    scan: ScanAnswer, baseline: str = "position", least_effect: float = LEAST_EFFECT, where: Slice | None = None
) -> str:
    """Heatmaps, top heads, examples and claims, as a self-contained HTML page."""
    return report_of(scan.scan, ViewRequest(baseline=baseline, least_effect=least_effect, where=where or Slice()))
