"""What every study in the library returns."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kattn_core.base.arrays import Json
from kattn_core.base.result import Result
from kattn_core.figures.blocks import Table
from kattn_core.figures.documents import figures_of, latex_of
from kattn_core.figures.tables import frame
from kattn_core.scans.saved import Scan
from kattn_core.scans.slices import Slice, ViewRequest
from kattn_core.studies.table import methods_paragraph, study_of

if TYPE_CHECKING:
    import pandas as pd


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
        blocks, origin = study_of(self.result).present(self.result), self.result.origin()
        return latex_of(blocks, origin) or latex_of([Table("result", self.result.rows())], origin)

    def figures(self) -> dict[str, Any]:
        """The Plotly figures that its page shows, by name."""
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
