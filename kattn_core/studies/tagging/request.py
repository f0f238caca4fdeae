"""Where the tags go, and in which form."""

from dataclasses import dataclass

from kattn_core.base.errors import InputError
from kattn_core.base.request import Request, option
from kattn_core.base.wording import Message

# Those that kattn reads back as labels.
FORMS = {"jsonl": Message("JSON Lines, with confidences"), "conll": Message("CoNLL"), "inline": Message("Inline marks")}
_OTHER_FORMS = {
    "csv": Message("CSV, a row for each name"),
    "xlsx": Message("Excel, a row for each name"),
    "tsv": Message("TSV, a row for each name"),
    "json": Message("One JSON list"),
}
# doccano takes CoNLL only as text/*, which a browser tells by the name.
SUFFIXES = {"jsonl": ".jsonl", "conll": ".conll.txt", "inline": ".txt"} | {form: f".{form}" for form in _OTHER_FORMS}
_NOT_WRITTEN = (".xls", ".parquet", ".conllu", ".ann", ".xml", ".html", ".gz", ".zip")


@dataclass(frozen=True, kw_only=True)
class TaggingRequest(Request):
    out: str | None = option(
        None, "the file to write, or - for standard output (default: under KATTN_HOME)", writes=True
    )
    to: str | None = option(
        None,
        Message(
            "JSON Lines and the tables keep each row's other columns. doccano imports JSON Lines and CoNLL. By default "
            "as the file ends, or JSON Lines."
        ),
        Message("Write as"),
        choices=FORMS | _OTHER_FORMS,
    )

    @property
    def form(self) -> str:
        name = (self.out or "").lower()
        if not self.to and name.endswith(_NOT_WRITTEN):
            raise InputError(
                "{path} is a kind of file that kattn doesn't write. End its name with one of {suffixes}.",
                path=self.out,
                suffixes=", ".join(SUFFIXES.values()),
            )
        endings = [*SUFFIXES.items(), ("conll", ".conll")]
        return self.to or next((form for form, suffix in endings if name.endswith(suffix)), "jsonl")
