"""Parquet files, with the label names that `datasets` stores in them."""

import io
import json
from collections.abc import Iterator
from typing import Any

from kattn_core.base.messages import Message
from kattn_core.corpora.json_files import records_in
from kattn_core.corpora.notes import refusing
from kattn_core.corpora.options import Limits
from kattn_core.corpora.reader import CorpusReader
from kattn_core.corpora.records import read_records

_DAMAGED = Message("it is no sound Parquet file ({cause}). Fetch it again.")


def read(data: bytes, reader: CorpusReader) -> None:
    with refusing(_DAMAGED), _opened(data) as file:
        rows = [row for batch in file.iter_batches(1000, use_threads=False) for row in batch.to_pylist()]
        stored = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = dict(stored.get("info", {}).get("features", {}))
    read_rows(rows, features, reader)


def read_rows(rows: list[dict[str, Any]], features: dict[str, Any], reader: CorpusReader) -> None:
    reader.part.unit = "row"
    read_records(records_in(list(enumerate(rows, 1)), reader), reader, features)


def sizes(data: bytes, limits: Limits) -> Iterator[int]:
    """The bytes of a few rows at a time. A repeated value is stored once, so the declared size can be far too low."""
    with refusing(_DAMAGED), _opened(data) as file:
        groups = [file.metadata.row_group(index) for index in range(file.metadata.num_row_groups)]
        columns = [group.column(index) for group in groups for index in range(group.num_columns)]
        declared = sum(column.total_uncompressed_size for column in columns)
        limits.check_bytes(declared)
        limits.check_records(file.metadata.num_rows)
        limits.check_values(sum(column.num_values for column in columns))
        rows = min(1000, 4 * limits.unpacked_bytes // max(declared, 1))  # no value is larger than all that is declared
        yield from (batch.nbytes for batch in file.iter_batches(rows, use_threads=False))


def _opened(data: bytes) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(io.BytesIO(data))
