"""What a scan is of: enough to repeat it, and to read it without the model."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, Message, first_line, warning
from kattn_core.base.result import SAMPLE_NOTE, from_stored, to_json, to_stored
from kattn_core.model.info import ModelInfo
from kattn_core.scoring.options import BASELINES, LEAST_KEPT_MASS, SPAN_SOURCES, WEIGHTINGS, Settings
from kattn_core.store.storage import digest, read_json, write_json

MANIFEST = "manifest.json"
VERSION = 3
METHOD = 3  # raise this when a fix changes any score, so that kept scans are not reused for new requests
_SET_BY_UPGRADE = ("lacks", "least_kept_mass", "caveat")
_REFUSALS = {
    "grammar": Message("This scan was saved before kattn had the grammar-matched baseline. Scan the corpus again."),
    "repeat": Message("This scan was saved before kattn marked repeated tokens. Scan the corpus again."),
}
_TWO_BASELINES = warning(
    "This scan was saved by an earlier release, and keeps the marks that it had: its ★ rests on two baselines, which "
    "ordinary nouns can pass too, and its tags were read by token. Scan again for all three baselines."
)
_UNMARKED_REPEATS = warning(
    "This scan was saved by an earlier release, and keeps the marks that it had: a head that only finds repeats of a "
    "token may have a ★. Scan again to control for that."
)


@dataclass(frozen=True)
class Manifest:
    """`own_patterns` were a user's functions. `spans_from` is "tokens" or "characters" if another model's tags gave the
    spans. `tuned_from` is the revision of the model's base, and `versions` are those of the code that scored it; either
    is empty if it wasn't recorded. `upgrade` sets `first_id`, which overrules its identity, the parts that its chunks
    lack, the kept mass that its stars needed, and a `caveat` on them.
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
    lacks: tuple[str, ...] = ()
    least_kept_mass: float = LEAST_KEPT_MASS
    caveat: Message | None = None

    @staticmethod
    def upgrade(stored: Json) -> Json:
        if stored["version"] == 1:
            stored = {"method": 1} | stored | {"baselines": ("position", "word"), "first_id": digest(stored)}
        if stored.get("first_id"):  # merging writes such a scan again, under a later version
            lacks = ("self", "grammar", "repeat", "checksum")
            return stored | {"lacks": lacks, "least_kept_mass": 0, "caveat": _TWO_BASELINES.to_stored()}
        if stored.get("method", METHOD) < 3:
            return stored | {"lacks": ("repeat",), "caveat": _UNMARKED_REPEATS.to_stored()}
        return stored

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
    def kept_id(self) -> str:
        """Its names and notes may be private, so equal scans that differ in those are kept apart."""
        return digest([self.id, self.model.name, self.data, self.notes, self.selection])

    def named_as(self, other: "Manifest") -> "Manifest":
        model = replace(self.model, name=other.model.name)
        return replace(self, model=model, data=other.data, notes=other.notes, selection=other.selection)

    @property
    def is_model_labelled(self) -> bool:
        """Whether its spans are the sample's own."""
        return self.settings.spans == "gold" and SAMPLE_NOTE in self.notes

    @property
    def ends_with_tokens(self) -> bool:
        """Whether its spans were read from tokens, and so may hold a particle."""
        by_own_tokens = self.settings.spans == "predicted" and not self.spans_from and not self.model.character_head
        return by_own_tokens or self.spans_from == "tokens"

    def require(self, part: str) -> None:
        if part in self.lacks:
            raise InputError(_REFUSALS[part])

    def covers(self, wanted: "Manifest") -> bool:
        """Whether this saved scan is the `wanted` one, perhaps with more patterns."""
        named = set(self.patterns) - set(self.own_patterns)
        if not wanted.own_patterns and set(wanted.patterns) <= named:
            wanted = replace(wanted, patterns=self.patterns, own_patterns=self.own_patterns)
        return self.identity == wanted.identity


def write_manifest(folder: Path, manifest: Manifest) -> None:
    stored = {key: value for key, value in to_stored(manifest).items() if key not in _SET_BY_UPGRADE}
    write_json(folder / MANIFEST, {"version": VERSION, **stored})


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(
            "There is no saved scan at {name}. Give a scan's folder, or its exported .zip file.", name=folder.name
        )
    stored = read_json(folder / MANIFEST, VERSION)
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
