"""Parquet files, with the label names that `datasets` stores in them."""

import io
import json
from typing import Any

from kattn_core.corpora.fields import Record
from kattn_core.corpora.reading import Reading
from kattn_core.corpora.records import read_records
from kattn_core.errors import InputError, first_line


def read(data: bytes, reading: Reading) -> None:
    from pyarrow.parquet import ParquetFile

    rows: list[dict[str, Any]] = []
    try:
        file = ParquetFile(io.BytesIO(data))
        groups = range(file.metadata.num_row_groups)
        reading.check_size(sum(file.metadata.row_group(group).total_byte_size for group in groups))
        size = 0
        for batch in file.iter_batches(batch_size=64, use_threads=False):
            size += batch.nbytes  # a repeated value is stored once, so the declared size can be far too low
            reading.check_size(size)
            rows += batch.to_pylist()
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = dict(stored.get("info", {}).get("features", {}))
    except InputError:
        raise
    except Exception as error:  # pyarrow raises many kinds for a damaged file
        raise reading.error("", f"it is no sound Parquet file ({first_line(error)}). Fetch it again.") from error
    read_records([Record(f"row {number}", row) for number, row in enumerate(rows, 1)], reading, features)
