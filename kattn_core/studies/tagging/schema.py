"""Where the tags go and in which form, and what was found."""

from dataclasses import dataclass

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import option
from kattn_core.base.result import Origin, Result
from kattn_core.corpora.rule_tables import WithRules
from kattn_core.model.info import short_name
from kattn_core.text.mending import PredictedName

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
class TaggingRequest(WithRules):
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


@dataclass(frozen=True)
class TaggedSentence:
    text: str
    entities: tuple[PredictedName, ...]
    id: str


@dataclass(frozen=True)
class TaggingResult(Result):
    """`types` counts the entities by type, and `first` holds the file's first sentences."""

    path: str
    sentences: int
    entities: int
    types: dict[str, int]
    first: tuple[TaggedSentence, ...]
    model: str
    data: str
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        return Origin(short_name(self.model), self.data, self.sentences)

    def rows(self) -> list[Json]:
        return [{"type": kind, "entities": count} for kind, count in self.types.items()]
