"""A scan's per-head numbers. A large scan's go to a temporary file, so that memory stays flat."""

import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from kattn_core.base.arrays import Floats, Ints

_IN_MEMORY_BYTES = 64 * 2**20


class QuantityStore:
    """[quantity, instance, layer, head] as float32."""

    def __init__(self, names: Sequence[str], instances: int, shape: tuple[int, int]) -> None:
        self.shape, self._names, self._instances, self._row_bytes = shape, names, instances, 4 * shape[0] * shape[1]
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        if len(names) * instances * self._row_bytes > _IN_MEMORY_BYTES:
            self._file.rollover()

    def put(self, name: str, rows: Ints, values: Floats) -> None:
        """`values[i]` becomes instance `rows[i]`."""
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        for row, run in zip(rows[starts].tolist(), np.split(values, starts[1:]), strict=False):
            self._file.seek(self._offset(name, row))
            self._file.write(run.astype(np.float32, copy=False).tobytes())

    def take(self, name: str, rows: Ints) -> Floats:
        """For ascending `rows` that lie near each other."""
        if not len(rows):
            return np.empty((0, *self.shape), dtype=np.float32)
        with self._lock:
            self._file.seek(self._offset(name, int(rows[0])))
            stretch = self._file.read((int(rows[-1] - rows[0]) + 1) * self._row_bytes)
        return np.frombuffer(stretch, dtype=np.float32).reshape(-1, *self.shape)[rows - rows[0]]

    def _offset(self, name: str, row: int) -> int:
        return (self._names.index(name) * self._instances + row) * self._row_bytes
