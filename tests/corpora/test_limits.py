"""What is too large is refused before it takes the memory."""

import gzip
import tracemalloc
from dataclasses import replace

import corpus_writers as write
import pytest

from kattn_core.base.messages import InputError
from kattn_core.corpora import files
from kattn_core.corpora.files import check_upload, read_files
from kattn_core.corpora.options import MAX_UPLOAD_BYTES, MEGABYTE, UPLOAD, ReadOptions
from kattn_core.jobs import uploads

LARGE = b"a b\n" * 300_000


@pytest.fixture
def small_limits(monkeypatch):
    limits = replace(UPLOAD, unpacked_bytes=MEGABYTE, records=1000, values=5000)
    monkeypatch.setattr(files, "UPLOAD", limits)
    return limits


def test_a_small_upload_that_unpacks_to_381_mb_takes_no_memory():
    bomb = gzip.compress(b"a\n" * (MEGABYTE // 2)) * 381
    tracemalloc.start()
    for refuse in (check_upload, read_files):
        with pytest.raises(InputError, match=f"^a.gz: .*limit of {MAX_UPLOAD_BYTES // MEGABYTE} MB"):
            refuse([("a.gz", bomb)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(bomb) < MEGABYTE and peak < 8 * MEGABYTE


@pytest.mark.parametrize(
    "packed",
    [
        lambda: [gzip.compress(LARGE)],
        lambda: [gzip.compress(LARGE[: len(LARGE) // 2])] * 2,
        lambda: [write.zipped({"a": LARGE})],
        lambda: [write.zipped({"a.gz": gzip.compress(LARGE)})],
        lambda: [gzip.compress(write.zipped({"a": LARGE}))],
        lambda: [write.workbook(a=[["가" * 10_000]] * 200)],
        lambda: [write.parquet([{"text": "가" * 10_000}] * 200)],
    ],
)
def test_the_unpacked_size_counts(small_limits, packed):
    with pytest.raises(InputError, match="more than the limit of 1 MB"):
        check_upload([("a", data) for data in packed()])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LARGE, "upload limit of 1 MB"),
        (b"a b\n" * 1001, "1,000 sentences or rows"),
        (b"ab\tO\n" * 3000, "1,000 sentences or rows"),
        (b"id,text\n" + b"1,a b\n" * 1001, "1,000 sentences or rows"),
        (b'{"text": "a"}\n' * 1001, "1,000 sentences or rows"),
        (b"[" + b"{}," * 5000 + b"{}]", "5,000 cells or values"),
        (b"text," + b",".join(b"c%d" % n for n in range(100)) + b"\na b" * 100, "5,000 cells or values"),
    ],
    ids=range(7),
)
def test_the_number_of_things_counts(small_limits, data, cause):
    with pytest.raises(InputError, match=cause):
        read_files([("a", data)], limits=small_limits)


def test_an_upload_meets_the_limits_once_when_it_arrives(small_limits, monkeypatch):
    stored = uploads.keep_upload([("a", b"a b\n" * 1001)], ReadOptions())
    uploads.open_source(stored)
    monkeypatch.setattr(uploads, "UPLOAD_LIMITS", small_limits)
    assert len(uploads.open_source(stored)) == 1001
    with pytest.raises(InputError, match="1,000 sentences or rows"):
        uploads.open_source(uploads.keep_upload([("b", b"c d\n" * 1001)], ReadOptions()))
