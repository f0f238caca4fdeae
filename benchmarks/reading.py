"""Time reading a KLUE-format file, and one ten times its size.

Usage: python benchmarks/reading.py FILE
"""

import argparse
import gzip
import time
from pathlib import Path

from kattn_core.corpora import read_bytes


def timed(data: bytes) -> tuple[float, int]:
    start = time.process_time()
    count = len(read_bytes(data, "benchmark.tsv"))
    seconds = time.process_time() - start
    print(f"{len(data) / 1e6:.1f} MB, {count:,} sentences: {seconds:.2f} s of processor time")
    return seconds, count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="KLUE-NER's TSV in UTF-8, plain or gzipped")
    data = parser.parse_args().file.read_bytes()
    data = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).rstrip(b"\r\n") + b"\n\n"
    (once, count), (tenfold, tenfold_count) = timed(data), timed(data * 10)
    if tenfold_count != count * 10:
        raise SystemExit(f"Read {tenfold_count:,} sentences instead of {count * 10:,}.")
    print(f"Ten times the size took {tenfold / once:.1f} times as long.")


if __name__ == "__main__":
    main()
