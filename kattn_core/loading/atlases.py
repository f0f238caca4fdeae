"""Each model's kept atlas, from which any presenter or page can say in a few words what a head does. No torch."""

import gzip
import json
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from kattn_core.base.arrays import Head, Json
from kattn_core.base.messages import InputError, Message
from kattn_core.figures.blocks import NamedHeads
from kattn_core.loading import registry
from kattn_core.loading.finding import STARTER, starters_results
from kattn_core.store.storage import atomically, digest, home, home_path

VERSION = 1
METHOD = 1  # raise this when a fix changes any figure, so that kept atlases are made again
SHIPPED = "atlas.json.gz"


def about_heads(model: str, heads: Iterable[Head]) -> NamedHeads:
    """A block that says what these heads do, and on a page leads to their cards. `model` is its whole name."""
    words = head_words(model)
    return NamedHeads(model, {(int(layer), int(head)): words.get((layer, head), "") for layer, head in heads})


def head_words(model: str) -> dict[Head, Message]:
    """Such as "looks at the next word". It is empty until the model has an atlas, and never makes one."""
    with suppress(KeyError, TypeError, ValueError):
        return {(layer, head): Message.from_stored(words) for layer, head, words in kept(model).get("words", ())}
    return {}


def kept(model: str) -> Json:
    """Its `words`, and the stored `atlas` if that is of the sample. Empty if it is missing, outdated or damaged."""
    with suppress(InputError, OSError, EOFError, ValueError, zlib.error):
        if path := _path(model):
            return _read(path, path.stat().st_mtime_ns)
    return {}


def keep(model: str, words: Mapping[Head, Message], atlas: Json | None) -> None:
    """Words alone never replace what is kept. Failing to keep one loses no result, so it is no error."""
    with suppress(InputError, OSError):
        if model != STARTER and (path := _path(model)) and (atlas or not kept(model)):
            path.parent.mkdir(exist_ok=True)
            write_atlas(path, words, atlas)


def forget(model: str) -> None:
    """Call it while its files are there. An atlas of their earlier state is known by the name in it."""
    for path in home_path("atlases").glob("*.json.gz"):
        with suppress(InputError, OSError, EOFError, ValueError, zlib.error):
            if path == _path(model) or (_read(path, path.stat().st_mtime_ns).get("atlas") or {}).get("model") == model:
                path.unlink()


def write_atlas(path: Path, words: Mapping[Head, Message], atlas: Json | None) -> None:
    listed = [[*head, message.to_stored()] for head, message in words.items()]
    text = json.dumps({"version": VERSION, "method": METHOD, "words": listed, "atlas": atlas}, ensure_ascii=False)
    with atomically(path) as temporary:
        temporary.write_bytes(gzip.compress(text.encode(), mtime=0))


def _path(model: str) -> Path | None:
    """It changes with the model's files, which are not read."""
    if model == STARTER:
        return starters_results() / SHIPPED
    if (checkpoint := registry.readable(model)) is None:
        return None
    return home() / "atlases" / f"{digest([str(checkpoint.folder.resolve()), registry.stamp(model)])}.json.gz"


@cached(LRUCache(4), lock=Lock())
def _read(path: Path, changed: int) -> Json:
    stored: Json = json.loads(gzip.decompress(path.read_bytes()))
    is_current = isinstance(stored, dict) and (stored.get("version"), stored.get("method")) == (VERSION, METHOD)
    return stored if is_current else {}
