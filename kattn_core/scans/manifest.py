"""What a scan is of: enough to repeat it, and to read it without the model."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kattn_core.base.arrays import Json
from kattn_core.base.errors import InputError, first_line
from kattn_core.base.notes import SAMPLE_NOTE
from kattn_core.base.serialization import from_stored, to_json, to_stored
from kattn_core.base.wording import Message
from kattn_core.model.info import ModelInfo
from kattn_core.scoring.settings import BASELINES, QUANTITIES, SPAN_SOURCES, WEIGHTINGS, Settings
from kattn_core.store.storage import digest, read_json, write_json

MANIFEST = "manifest.json"
VERSION = 3
METHOD = 3  # raise this when a fix changes any score, so that kept scans are not reused for new requests
_FIRST_BASELINES = ("position", "word")


@dataclass(frozen=True)
class Manifest:
    """`own_patterns` were a user's functions. `spans_from` is "tokens" or "characters" if another model's tags gave the
    spans. `first_id` is the id of a scan that was stored in version 1. `tuned_from` is the revision of the model's
    base, and `versions` are those of the code that scored it; either is empty if it wasn't recorded.
    """

    model: ModelInfo
    data: str
    data_hash: str
    sentences: int
    settings: Settings
    patterns: tuple[str, ...]
    chunks: int
    notes: tuple[Message, ...] = ()
    method: int = METHOD
    baselines: tuple[str, ...] = tuple(BASELINES)
    own_patterns: tuple[str, ...] = ()
    spans_from: str = ""
    keeps_words: bool = False
    first_id: str = ""
    tuned_from: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    selection: Message | None = None

    @property
    def id(self) -> str:
        """Of the model's revision, the data's hash and the settings. Names and notes are no part of it."""
        return self.first_id or self.identity

    @property
    def identity(self) -> str:
        read_as = [self.spans_from, self.keeps_words, self.method, self.baselines]
        patterns = [sorted(self.patterns), self.own_patterns]
        return digest([self.model.identity, self.data_hash, to_json(self.settings), patterns, read_as])

    @property
    def is_model_labelled(self) -> bool:
        """Whether its spans are the sample's own."""
        return self.settings.spans == "gold" and SAMPLE_NOTE in self.notes

    @property
    def quantities(self) -> tuple[str, ...]:
        return ("score", "kept", *self.baselines) if self.first_id else QUANTITIES

    @property
    def knows_repeats(self) -> bool:
        """Whether it marks the instances that join two copies of a token, and its baseline controls for them."""
        return self.method >= 3

    @property
    def ends_with_tokens(self) -> bool:
        """Whether its spans were read from tokens, and so may hold a particle."""
        by_own_tokens = self.settings.spans == "predicted" and not self.spans_from and not self.model.character_head
        return by_own_tokens or self.spans_from == "tokens"

    def covers(self, wanted: "Manifest") -> bool:
        """Whether this saved scan is the `wanted` one, perhaps with more patterns."""
        named = set(self.patterns) - set(self.own_patterns)
        if not wanted.own_patterns and set(wanted.patterns) <= named:
            wanted = replace(wanted, patterns=self.patterns, own_patterns=self.own_patterns)
        return self.identity == wanted.identity


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / MANIFEST, {"version": VERSION, **to_stored(manifest)})


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            "There is no saved scan at {name}. Give a scan's folder, or its exported .zip file.", name=folder.name
        )
    stored: Json = read_json(folder / MANIFEST, VERSION)
    if stored["version"] == 1:
        stored = {"method": 1} | stored | {"baselines": _FIRST_BASELINES, "first_id": digest(stored)}
    try:
        manifest = from_stored(stored, Manifest)
        sizes = (manifest.sentences, manifest.chunks, manifest.model.layers, manifest.model.heads)
        known = manifest.settings.spans in SPAN_SOURCES and manifest.settings.weighting in WEIGHTINGS
        if min(sizes) < 1 or not manifest.patterns or not known or not set(manifest.baselines) <= set(BASELINES):
            raise ValueError(f"its sizes are {sizes} and its settings {manifest.settings}")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "The manifest of the scan {name} is damaged ({cause}). Scan or export again.",
            name=folder.name,
            cause=first_line(error),
        ) from error
    return manifest
