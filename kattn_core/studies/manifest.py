"""What a scan is of: enough to repeat it, and to read it without the model."""

from dataclasses import asdict, dataclass

from kattn_core.arrays import Json, plain
from kattn_core.checkpoints.info import ModelInfo
from kattn_core.errors import InputError, first_line
from kattn_core.storage import digest
from kattn_core.studies.settings import Settings

VERSION = 1
METHOD = 1  # raise this when a fix changes any score, so that kept scans are not reused for new requests
CHUNK_SENTENCES = 64


@dataclass(frozen=True)
class Manifest:
    model: ModelInfo
    data: str
    data_hash: str
    sentences: int
    settings: Settings
    patterns: tuple[str, ...]
    chunks: int
    notes: tuple[str, ...] = ()
    method: int = METHOD

    @property
    def id(self) -> str:
        return digest(self.to_json())

    def to_json(self) -> Json:
        return {"version": VERSION, **plain(asdict(self))}

    @staticmethod
    def from_json(stored: Json) -> "Manifest":
        try:
            fields = {key: value for key, value in stored.items() if key != "version"}
            model: Json = {
                key: tuple(value) if isinstance(value, list) else value for key, value in fields["model"].items()
            }
            fields |= {"model": ModelInfo(**model), "settings": Settings(**fields["settings"])}
            fields |= {key: tuple(map(str, fields[key])) for key in ("patterns", "notes")}
            manifest = Manifest(**fields)
            sizes = (manifest.sentences, manifest.chunks, manifest.model.layers, manifest.model.heads)
            if not all(isinstance(size, int) and size > 0 for size in sizes) or not manifest.patterns:
                raise ValueError(f"its sizes are {sizes}")
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The scan's manifest is damaged ({first_line(error)}). Export the scan again.") from error
        return manifest
