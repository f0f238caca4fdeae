"""The result of a study that is plain data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kattn_core.arrays import Json

if TYPE_CHECKING:
    import pandas as pd


class Result(dict[str, Any]):
    """The same dictionary that the command `kind` prints as JSON."""

    def __init__(self, kind: str, values: Json, rows: Sequence[Json]) -> None:
        super().__init__(values)
        self.kind, self._rows = kind, rows

    def to_frame(self) -> "pd.DataFrame":
        """Its main table."""
        import pandas as pd

        return pd.json_normalize(list(self._rows), sep="_")
