"""Time reading a KLUE-format file and one ten times its size, or measure the memory that the worst uploads take.

Usage: python benchmarks/reading.py FILE
       python benchmarks/reading.py --memory [NAME ...]
"""

import argparse
import gzip
import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import MEGABYTE, ON_DISK, UPLOAD

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "corpora"))
write = importlib.import_module("corpus_writers")

ROWS, VALUES, SIZE = UPLOAD.records - 10, UPLOAD.values - 100, UPLOAD.unpacked_bytes - 1000
# One emoji makes Python keep four bytes for each character, and a paragraph loads Kiwi.
PARAGRAPH = "😀 비가 왔다. 눈도 왔다."
READ = """
import sys, pathlib
from kattn_core.corpora.files import read_files
try:
    print(f"{len(read_files([('upload', pathlib.Path(sys.argv[1]).read_bytes())])):,} sentences")
except ValueError as error:
    print("refused:", str(error)[:70])
"""


def repeated(line: str, count: int, first: str = "") -> bytes:
    """`line` up to `count` times, with any ~ in it widened until the file is as large as an upload may be."""
    spare = max(0, (SIZE // count - len(line.encode())) // max(line.count("~"), 1))
    row = line.replace("~", "a" * spare).encode()
    return first.encode() + row * min(count, SIZE // len(row))


def parquet_of_texts() -> bytes:
    others = dict.fromkeys("abcdefghijkl", "가")
    return write.parquet([{"text": PARAGRAPH} | others, *[{"text": "가 나"} | others] * ROWS])


WORST: dict[str, Callable[[], bytes]] = {
    "lines": lambda: repeated("가 ~\r\n", ROWS, PARAGRAPH + "\n"),
    "too-many-lines": lambda: repeated("가\n", SIZE // 4),
    "inline": lambda: repeated("😀" + "<가:PS>" * 13 + "\r\n", ROWS),
    "klue": lambda: repeated("가\tB-PS\r\n" * 12 + "\r\n", ROWS, "😀\tO\n\n"),
    "conll": lambda: repeated("ab B-P\r\n" * 6 + "\r\n", ROWS, "😀😀 O\n\n"),
    "csv": lambda: repeated("가 ~" + ",ab" * 12 + "\r\n", ROWS, f"text,{','.join('abcdefghijkl')}\n{PARAGRAPH}\n"),
    "csv-lists": lambda: repeated('가 나 다,"' + str([(0, 1, "PS")] * 2) + '"\n', ROWS // 3, "text,label\n"),
    "json-texts": lambda: repeated(
        '{"text":"가 ~","a":{"b":{"c":"de"}},"f":[["gh"]]}\r\n',
        ROWS,
        json.dumps({"text": PARAGRAPH}, ensure_ascii=False),
    ),
    "json-spans": lambda: repeated('{"text":"😀 ~","label":[[0,1,"PS"],[2,3,"PS"]]}\r\n', ROWS),
    "json-tokens": lambda: repeated(
        '{"tokens":["😀~","나","다","라"],"ner_tags":["B-PS","B-PS","B-PS","B-PS"]}\n', ROWS
    ),
    "json-objects": lambda: f'{{"text":"{PARAGRAPH}","a":['.encode() + b'{"a":"bc"},' * (VALUES // 3) + b"0]}",
    "parquet-tokens": lambda: write.parquet([{"tokens": ["목포"] * 6, "ner_tags": ["B-LC"] * 6}] * ROWS),
    "parquet-texts": parquet_of_texts,
    "xlsx": lambda: write.workbook(a=[["text"], [PARAGRAPH], *([f"{number}번 가"] for number in range(ROWS))]),
    "zip": lambda: write.zipped(
        {f"{n}.txt": (PARAGRAPH if n == 0 else "가 " + "a" * 300).encode() for n in range(100_000)}
    ),
    "bomb": lambda: gzip.compress(b"a\n" * (MEGABYTE // 2)) * 381,
}


def measure_memory(name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        size = (path := Path(folder, "upload")).write_bytes(WORST[name]())
        began, peak = time.monotonic(), 0
        process = psutil.Popen([sys.executable, "-X", "utf8", "-c", READ, str(path)], stdout=subprocess.PIPE)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.005)
    outcome, seconds = process.stdout.read().decode().strip(), time.monotonic() - began
    print(
        f"{name:15}{size / MEGABYTE:6.1f} MB, peak {peak / MEGABYTE:5,.0f} MB, {seconds:3.0f} s: {outcome}", flush=True
    )


def timed(data: bytes) -> tuple[float, int]:
    start = time.process_time()
    count = len(read_files([("benchmark.tsv", data)], limits=ON_DISK))
    seconds = time.process_time() - start
    print(f"{len(data) / 1e6:.1f} MB, {count:,} sentences: {seconds:.2f} s of processor time")
    return seconds, count


def measure_time(path: Path) -> None:
    data = path.read_bytes()
    data = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).rstrip(b"\r\n") + b"\n\n"
    (once, count), (tenfold, tenfold_count) = timed(data), timed(data * 10)
    if tenfold_count != count * 10:
        raise SystemExit(f"Read {tenfold_count:,} sentences instead of {count * 10:,}.")
    print(f"Ten times the size took {tenfold / once:.1f} times as long.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("file", nargs="?", type=Path, help="KLUE-NER's TSV in UTF-8, plain or gzipped")
    task.add_argument("--memory", nargs="*", choices=list(WORST), help="the uploads to measure (default: all)")
    arguments = parser.parse_args()
    if arguments.file:
        measure_time(arguments.file)
        return
    for name in arguments.memory or WORST:
        measure_memory(name)


if __name__ == "__main__":
    main()
