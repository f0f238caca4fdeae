"""What the library's studies return."""

from typing import TYPE_CHECKING, Any

from kattn_core.base.result import Result
from kattn_core.figures.documents import figures_of, latex_of
from kattn_core.figures.tables import frame
from kattn_core.studies.table import study_of

if TYPE_CHECKING:
    import pandas as pd


class Answer(dict[str, Any]):
    """The same dictionary that the study's command prints as JSON."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.to_json())
        self._result = result

    def to_frame(self) -> "pd.DataFrame":
        """Its main table."""
        return frame(self._result.rows(), self._result.origin())

    def to_latex(self) -> str:
        """The tables that its page shows."""
        return latex_of(study_of(self._result).present(self._result), self._result.origin())

    def figures(self) -> dict[str, Any]:
        """The Plotly figures that its page shows, by name."""
        return figures_of(study_of(self._result).present(self._result), self._result.origin())
