"""Which edits to try, on one name or on a corpus's."""

from collections.abc import Iterable
from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.request import comma_list, option, require_choice
from kattn_core.base.wording import Message
from kattn_core.studies.explanation.request import WithName
from kattn_core.text.typed import check_text

EDITS = {
    "neutral_particle": Message("Neutral particle"),
    "no_particle": Message("No particle"),
    "conflicting_particle": Message("Conflicting particle"),
    "other_name": Message("Another name"),
    "no_context": Message("No context"),
}
OWN_EDIT = "own"


def _checked_edits(edits: Iterable[str]) -> tuple[str, ...]:
    for edit in (edits := tuple(edits)):
        require_choice(Message("An edit"), edit, EDITS)
    return edits


@dataclass(frozen=True, kw_only=True)
class EditsRequest(WithName):
    edits: tuple[str, ...] = option(
        tuple(EDITS), f"any of {','.join(EDITS)}", parse=comma_list, write=",".join, convert=_checked_edits
    )
    edited: str | None = option(None, "an edit of your own: the whole sentence, as you changed it", convert=check_text)
    no_patching: bool = option(
        False,
        Message("Leaves out the search for the heads that carry each edit, which takes most of the time."),
        Message("Effects only"),
    )
    top: int = option(
        5,
        Message("How many top heads to choose for each edit, and to patch."),
        Message("Top heads"),
        within=(1, 10_000),
    )
    seed: int = option(0, "the seed of --sample, and of the other names", within=(0, 2**32 - 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.edited and self.text is None:
            raise InputError("--edited is a change to one sentence. Give that sentence too.")
