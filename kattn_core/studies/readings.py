"""A scan's per-head numbers. A large scan's go to a temporary file, so that memory stays flat."""

import tempfile
import threading
import weakref

import numpy as np

from kattn_core.arrays import Floats, Ints
from kattn_core.studies.settings import READINGS

_IN_MEMORY_BYTES = 64 * 2**20


class Readings:
    """[reading, instance, layer, head] as float32."""

    def __init__(self, instances: int, shape: tuple[int, int]) -> None:
        self.shape, self._instances, self._row_bytes = shape, instances, 4 * shape[0] * shape[1]
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        if len(READINGS) * instances * self._row_bytes > _IN_MEMORY_BYTES:
            self._file.rollover()

    def put(self, reading: str, rows: Ints, values: Floats) -> None:
        """`values[i]` becomes instance `rows[i]`."""
        for row, grid in zip(rows.tolist(), values.astype(np.float32), strict=True):
            self._file.seek(self._offset(reading, row))
            self._file.write(grid.tobytes())

    def take(self, reading: str, rows: Ints) -> Floats:
        """For ascending `rows` that lie near each other."""
        if not len(rows):
            return np.empty((0, *self.shape), dtype=np.float32)
        with self._lock:
            self._file.seek(self._offset(reading, int(rows[0])))
            stretch = self._file.read((int(rows[-1] - rows[0]) + 1) * self._row_bytes)
        return np.frombuffer(stretch, dtype=np.float32).reshape(-1, *self.shape)[rows - rows[0]]

    def _offset(self, reading: str, row: int) -> int:
        return (READINGS.index(reading) * self._instances + row) * self._row_bytes
