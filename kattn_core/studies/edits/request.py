"""Which edits to try, on one answer or on a corpus's."""

from collections.abc import Iterable
from dataclasses import dataclass

from kattn_core.base.request import Idle, comma_list, option, require_choice, without
from kattn_core.base.wording import Message
from kattn_core.loading.sources import idle_on_a_text
from kattn_core.scoring.options import WithSpans, WithTypeMap
from kattn_core.tasks.table import Question
from kattn_core.text.typed import check_text

EDITS = {
    "neutral_particle": Message("Neutral particle"),
    "no_particle": Message("No particle"),
    "conflicting_particle": Message("Conflicting particle"),
    "other_name": Message("Another name"),
    "no_context": Message("No context"),
}
OWN_EDIT = "own"


def edit_title(edit: str) -> Message:
    return EDITS.get(edit, Message("Your edit"))


def _checked_edits(edits: Iterable[str]) -> tuple[str, ...]:
    for edit in (edits := tuple(edits)):
        require_choice(Message("An edit"), edit, EDITS)
    return edits


@dataclass(frozen=True, kw_only=True)
class EditsRequest(Question, WithSpans, WithTypeMap):
    edits: tuple[str, ...] = option(
        tuple(EDITS), f"any of {','.join(EDITS)}", parse=comma_list, write=",".join, convert=_checked_edits
    )
    edited: str | None = option(None, "an edit of your own: the whole sentence, as you changed it", convert=check_text)
    edited_second: str | None = option(None, "the same for the second text, or the passage", convert=check_text)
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
    csv: str | None = option(None, "write a row for every edit of every answer to this file", convert=str, writes=True)

    def idle(self) -> Idle:
        yield from super().idle()
        if self.text is not None:
            yield from idle_on_a_text(self, "spans", "type_map", "top")
            if "other_name" not in self.edits:
                yield ["seed"], without("other_name")
        else:
            yield ["edited"], Message("without a text; for a corpus, give a table with the columns original and edited")
        if not self.second:
            yield ["edited_second"], without("--second")
        if self.no_patching:
            yield ["top"], Message("with --no-patching")
        if self.spans == "predicted":
            yield ["type_map"], Message("with the model's own spans")

    @property
    def has_own_edit(self) -> bool:
        return bool(self.edited or self.edited_second)
