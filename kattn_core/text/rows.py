"""A corpus as the rows of the table that it was read from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattn_core.text.sentence import Corpus, Sentence
from kattn_core.text.unicode import is_blank

SECOND_COLUMNS = ("second", "passage", "context", "hypothesis", "sentence2", "text_pair", "text2", "text_b")


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The model's `answer` beside the row's `label`. It `is_error` if there is a label, and that is another.

    `rival` is the class that it should have chosen. A model of independent labels has all those that it gives in
    `given`, and one that gives a score has a `target_score` to come near, and makes no errors.
    """

    answer: str
    label: str | None = None
    is_error: bool = False
    rival: str | None = None
    given: tuple[str, ...] | None = None
    target_score: float | None = None


def whole_rows(corpus: Corpus) -> list[Sentence]:
    """A row that was cut into sentences counts once, with its whole text."""
    rows = {id(sentence.given or sentence): sentence for sentence in corpus}
    return [
        replace(row, text=row.given.text, spans=None, offset=0) if row.given and row.spans is None else row
        for row in rows.values()
    ]


def column(row: Sentence, names: Sequence[str]) -> str | None:
    """The first of these columns that the row fills."""
    values = {str(name).strip().lower(): value for name, value in row.columns.items() if value is not None}
    return next((str(values[name]) for name in names if not all(map(is_blank, str(values.get(name, ""))))), None)
