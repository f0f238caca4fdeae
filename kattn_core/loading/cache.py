"""One copy of each model for all threads, in a cache of bounded size."""

import gc
import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from cachetools import LRUCache

from kattn_core.base.messages import InputError, Progress, silent
from kattn_core.base.processes import importing
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions

if TYPE_CHECKING:
    from kattn_core.model.model import Model

_CACHES: WeakSet["ModelCache"] = WeakSet()


def unload(folder: Path) -> None:
    """Drop this process's copies of the models in a folder. Windows can't delete the files of a loaded one."""
    for cache in list(_CACHES):
        cache.drop(folder)
    gc.collect()


def models_in_memory() -> int:
    given = os.environ.get("KATTN_MODELS_IN_MEMORY", "").strip() or "3"
    if not given.isdecimal():
        raise InputError(
            "KATTN_MODELS_IN_MEMORY is {value!r}, which is no count. Give one such as 3.", value=given[:40]
        )
    return max(1, int(given))


class ModelCache:
    def __init__(self, size: int) -> None:
        self._models: LRUCache[tuple[str, ...], Model] = LRUCache(size)
        self._listing = threading.Lock()
        self._loading = threading.Lock()  # held apart, so that a slow load holds up nobody whose model is ready
        _CACHES.add(self)

    def drop(self, folder: Path) -> None:
        with self._listing:
            for key, loaded in list(self._models.items()):
                if loaded.checkpoint.folder.is_relative_to(folder.resolve()):
                    del self._models[key]

    def load(self, name: str, options: ModelOptions, progress: Progress = silent) -> "Model":
        """On the device, in the precision and with the tagging of `options`."""
        model = self._loaded(name, options, progress)
        return model.by_tokens if options.tagging == "tokens" else model

    def _loaded(self, name: str, options: ModelOptions, progress: Progress) -> "Model":
        key = (name, registry.stamp(name), str(options.device), options.precision)
        if (model := self._find(key)) is not None:
            return model
        with self._loading:
            if (model := self._find(key)) is not None:
                return model
            with importing():
                from kattn_core.loading.load import load_model

            model = load_model(name, device=options.device, precision=options.precision, progress=progress)
            with self._listing:
                is_full = len(self._models) == self._models.maxsize
                self._models[key] = model
            if is_full:
                gc.collect()  # a reference cycle must not keep a gigabyte of weights alive
            return model

    def _find(self, key: tuple[str, ...]) -> "Model | None":
        with self._listing:
            return self._models.get(key)
