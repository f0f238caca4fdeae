"""The atlas of the sample that comes with a model, or that was made for it earlier."""

from contextlib import suppress
from threading import Lock

from cachetools import LRUCache, cached

from kattn_core.base.arrays import Json
from kattn_core.base.serialization import from_stored
from kattn_core.loading import atlases
from kattn_core.studies.atlas.result import Atlas


def kept_atlas(model: str) -> Atlas | None:
    """It needs no torch. A damaged one is simply made again."""
    with suppress(KeyError, TypeError, ValueError):
        if stored := atlases.kept(model).get("atlas"):
            return _opened(stored | {"model": model})
    return None


@cached(
    LRUCache(3), key=lambda stored: tuple(stored[key] for key in ("model", "identity", "other", "names")), lock=Lock()
)
def _opened(stored: Json) -> Atlas:
    return from_stored(stored, Atlas)
