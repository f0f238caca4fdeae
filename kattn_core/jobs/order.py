"""A study as a job is asked for it: its settings, and the names of its inputs."""

from dataclasses import dataclass, field
from pathlib import PurePath

from kattn_core import __version__, attention
from kattn_core.base.arrays import Json
from kattn_core.base.request import Request
from kattn_core.base.serialization import to_stored
from kattn_core.base.wording import Message, joined
from kattn_core.jobs.uploads import UPLOAD
from kattn_core.loading import registry
from kattn_core.scans.manifest import METHOD
from kattn_core.studies.table import Study

SENTENCE_CHARACTERS = 55
# A lane for each size, in sentences run through the model, so that a short job never waits behind a long one.
_LANES = {"short": 700, "medium": 15_000}


@dataclass(frozen=True)
class Order:
    """All that a result depends on, so that equal orders share one job. `stamp` changes when a model's files do."""

    options: Json = field(default_factory=dict)
    model: str | None = None
    tagging: str = "characters"
    data: str | None = None
    sample: int | None = None
    seed: int = 0
    stamp: tuple[str, ...] = ()

    @property
    def corpora(self) -> list[str]:
        return [str(name) for name in (self.data, self.options.get("data"), self.options.get("eval_data")) if name]

    @property
    def things(self) -> list[str]:
        """The uploads and saved scans that it reads."""
        uploads = [corpus.partition("::")[0] for corpus in self.corpora if corpus.startswith(UPLOAD)]
        saved = self.options.get("saved")  # a scan's is one path
        scans = [saved] if isinstance(saved, str) else self.options.get("scans", ())
        return [*uploads, *(f"scan:{PurePath(path).name}" for path in scans)]


def order_for(
    request: Request,
    model: str | None = None,
    tagging: str = "characters",
    data: str | None = None,
    sample: int | None = None,
    seed: int = 0,
    precision: str = "float32",
) -> Order:
    stored = to_stored(request)
    options = {name: stored[name] for name in request.changed()}
    models = filter(None, [model, options.get("other"), options.get("tagger")])
    stamp = (__version__, f"{METHOD}.{attention.METHOD}", precision, *map(registry.stamp, models))
    return Order(options, model, tagging, data, sample, seed if sample else 0, stamp)


def described(request: Request) -> list[Message]:
    """The labelled settings that differ from their defaults, in words."""
    options, parts = request.options(), []
    for name, text in request.to_text().items():
        if label := options[name].label:
            value = Message("yes") if getattr(request, name) is True else (options[name].choices or {}).get(text, text)
            parts.append(joined([label, value], ": "))
    return parts


def lane_of(study: Study, request: Request, characters: float) -> str:
    size = study.passes(request) * characters / SENTENCE_CHARACTERS
    return study.lane or next((lane for lane, most in _LANES.items() if size <= most), "long")
