"""What every study gives back, and what it was made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import final

from kattn_core.base.arrays import Json
from kattn_core.base.notes import SAMPLE_NOTE
from kattn_core.base.provenance import Provenance
from kattn_core.base.serialization import to_json
from kattn_core.base.wording import Message, say, worded


@dataclass(frozen=True)
class Origin:
    """What a result was made from. Every export carries it. `described` puts the `settings` that matter into words."""

    model: str
    data: str = ""
    sentences: int | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    described: Sequence[str] = ()
    provenance: Provenance = Provenance()

    def caption(self) -> str:
        subject = " · ".join(filter(None, [self.model, worded(self.data)]))
        if self.sentences is not None:
            values = {"model": self.model, "count": self.sentences, "data": self.data}
            subject = say("{model} on {count:,} sentence{count:/s} of {data}", **values)
        return " · ".join([subject, *map(worded, self.described)])

    def with_settings(self) -> str:
        """The caption of a table that leaves kattn, which has no subtitle to name its baseline and slice."""
        named = (f"{key} = {value}" for key, value in self.settings.items() if value not in ("", None))
        return " · ".join([replace(self, described=()).caption(), *named])

    def saved_caption(self) -> str:
        """The lines under a saved drawing."""
        return "\n".join([self.with_settings(), *self.provenance.fine_print()])

    def columns(self) -> Json:
        counted = {} if self.sentences is None else {"sentences": self.sentences}
        settings = {key if key == "slice" else f"setting_{key}": value for key, value in self.settings.items()}
        return {"model": self.model, "data": str(self.data), **counted, **settings, **self.provenance.columns()}


@dataclass(frozen=True, kw_only=True)
class _WithProvenance:
    provenance: Provenance = Provenance()


class Result(_WithProvenance):
    """The base of every result. Each is a frozen dataclass whose fields are the keys of its command's JSON."""

    notes: tuple[Message, ...]

    def to_json(self) -> Json:
        converted: Json = to_json(self)
        return converted

    @final
    def origin(self) -> Origin:
        origin = replace(self.made_from(), provenance=self.provenance)
        if origin.settings.get("spans") == "gold" and SAMPLE_NOTE in getattr(self, "notes", ()):
            return replace(origin, settings={**origin.settings, "spans": "model-labelled"})
        return origin

    def made_from(self) -> Origin:
        """Its model, corpus and settings."""
        raise NotImplementedError

    def rows(self) -> Sequence[Json]:
        """Its main table, with numbers as numbers."""
        raise NotImplementedError
