"""Where a file's tags go, and in which form."""

from dataclasses import dataclass

from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message

FORMS = {"jsonl": Message("JSON Lines, with confidences"), "conll": Message("CoNLL"), "inline": Message("Inline marks")}
# doccano takes CoNLL only as text/*, which a browser tells by the name.
SUFFIXES = {"jsonl": ".jsonl", "conll": ".conll.txt", "inline": ".txt"}


@dataclass(frozen=True, kw_only=True)
class TaggingRequest(Request):
    out: str | None = option(None, "the file to write (default: under KATTN_HOME)")
    to: str | None = option(
        None,
        Message(
            "doccano imports JSON Lines and CoNLL, and kattn reads all three back. By default as the file ends, or "
            "JSON Lines."
        ),
        Message("Write as"),
        choices=FORMS,
    )

    @property
    def form(self) -> str:
        endings = [*SUFFIXES.items(), ("conll", ".conll")]
        by_ending = (form for form, suffix in endings if (self.out or "").lower().endswith(suffix))
        return self.to or next(by_ending, "jsonl")
