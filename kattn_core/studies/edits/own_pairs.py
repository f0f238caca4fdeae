"""A user's own minimal pairs: a corpus whose rows each have an edited text too. No torch."""

from collections.abc import Callable
from dataclasses import replace

from kattn_core.base.errors import InputError
from kattn_core.text.rows import SECOND_COLUMNS, column, whole_rows
from kattn_core.text.sentence import Corpus, GivenText, Sentence

Editor = Callable[[str], str | None]


def has_pairs(corpus: Corpus) -> bool:
    return any(column(row, ("edited", "edited_second")) for row in corpus)


def edited_texts(row: Sentence, count: int) -> list[str] | None:
    """A row's `count` texts after its edit, or None if that changes nothing."""
    before = [row.text, column(row, SECOND_COLUMNS)][:count]
    after = [column(row, [name]) or text for name, text in zip(("edited", "edited_second"), before, strict=False)]
    return [str(text) for text in after] if after != before else None


def edited_by(corpus: Corpus, editor: Editor) -> Corpus:
    """The corpus with each row's edit beside it."""
    rows = []
    for row in whole_rows(corpus):
        if not isinstance(edited := editor(row.text), str | None):
            raise InputError(
                "The editing function gave {kind} for “{text}”. Return the edited text, or None to leave it out.",
                kind=type(edited).__name__,
                text=row.text[:40],
            )
        rows.append(replace(row, given=GivenText(row.text, columns={**row.columns, "edited": edited or row.text})))
    return replace(corpus, sentences=tuple(rows))
