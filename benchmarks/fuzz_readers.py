"""Damage a small file of every format at random. Each must be read soundly or refused with an InputError.

Usage: python benchmarks/fuzz_readers.py [--seconds 30] [--seed 0]
"""

import argparse
import importlib
import io
import json
import random
import sys
import time
import traceback
import zipfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import ENCODINGS, FORMATS, ReadOptions
from kattn_core.corpora.writers import OUTPUT_FORMATS, write_sentences
from kattn_core.text.sentence import Corpus

SPLICES = [
    *(bytes([byte]) for byte in b"\t\n\r ,;:\"'<>[]{}#-_0123456789OI\\\x00\xff"),
    *(text.encode() for text in ("\n\n", "## ", ":PS>", "B-", "😀", "\ufeff", "\u200b", "\u1161", "²", "\\ud800")),
    b"9" * 5000,
]
VALUES = [None, True, -1, 3, 10**30, 1.5, float("nan"), "", " ", "O", "\ud800", [], {}, [[]], [{}], [None], ["a"], [1]]
NAMES = ["a.txt", "a.csv", "a.json", "a"]


def originals() -> list[bytes]:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "corpora"))
    writers = importlib.import_module("corpus_writers")
    files = [write(writers.SENTENCES) for write in writers.WRITERS.values()]
    layouts = importlib.import_module("layouts")
    files += [*layouts.EXACT.values(), *layouts.SPACED.values(), *layouts.PLAIN.values()]
    files += [data for data, _ in layouts.REFUSED.values()]
    files += [write_sentences([*writers.SENTENCES, writers.marked("a\t<b:PS>")], to).encode() for to in OUTPUT_FORMATS]
    brat = {"d.txt": "비가 온다.\n목포에 간다.\n".encode(), "d.ann": "T1\tLC 7 9\t목포\nA1\tNeg T1\n".encode()}
    files += [writers.zipped(brat), writers.zipped({"a": files[0], "b.gz": files[1]})] * 3
    cues = "1\n00:00:01,000 --> 00:00:02,000\n<i>비가</i>\n온다\n\n2\n00:00:03,000 --> 00:00:04,000\n눈\n"
    files += [cues.encode(), f"WEBVTT\n\n{cues.replace(',', '.')}".encode()]
    files.append(writers.json_lines([{"data": [{"context": "비가 온다.", "qas": [{"question": "뭐가 오나?"}]}]}]))
    files += [writers.KLUE_DP.encode(), writers.CONLLU.encode()]
    files += [writers.inline(writers.SENTENCES).decode().encode(encoding) for encoding in ("cp949", "utf-16")]
    files.append(writers.delimited([["tokens", "ner_tags"], [["부산", "에"], ["B-LC", "O"]]]))
    files.append(writers.json_lines([{"tokens": ["비", "온다"], "head": [2, 0], "deprel": ["nsubj", "root"]}]))
    return [*files, "1,1,부산,B-LC\n1,2,에,O\n2,1,비,O\n".encode(), "부산에 갔다\tB-LC O\n비가 온다\tO O\n".encode()]


def damaged(data: bytes, chance: random.Random) -> bytes:
    if data.startswith(b"PK") and chance.random() < 0.8:
        return damaged_archive(data, chance)
    if data.startswith((b"[{", b"{", b"[\n")) and data.rstrip().endswith((b"}", b"]")) and chance.random() < 0.6:
        values = [json.loads(line) for line in data.splitlines()] if data.endswith(b"\n") else [json.loads(data)]
        return "\n".join(json.dumps(value) for value in with_value_changed(values, chance) or ()).encode()
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data) + 1)
        while start < len(data) and data[start] >> 6 == 2 and chance.random() < 0.95:  # mostly keep UTF-8 whole
            start += 1
        line = data.find(b"\n", start) + 1 or len(data)
        data = chance.choice(
            [
                data[:start],
                data[start:],
                data[:start] + data[line:],
                data[:line] + data[start:],
                data[:start] + chance.choice(SPLICES) + data[start:],
                data[:start] + chance.choice(SPLICES) + data[start + 1 :],
            ]
        )
    return data


def with_value_changed(value: Any, chance: random.Random) -> Any:
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.8:
        with_value_changed(value[key], chance)
    elif chance.random() < 0.2:
        del value[key]
    else:
        value[key] = chance.choice(VALUES)
    return value


def damaged_archive(data: bytes, chance: random.Random) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, damaged(content, chance) if chance.random() < 0.3 else content)
    return file.getvalue()


def check(corpus: Corpus) -> None:
    assert corpus.sentences and set(corpus.format.split(", ")) <= set(FORMATS)
    assert len({sentence.spans is None for sentence in corpus}) == 1
    json.dumps([corpus.notes, [(s.text, s.id, s.entities()) for s in corpus]], ensure_ascii=False).encode()
    assert all(isinstance(note, Message) and "{place}" not in note for note in corpus.notes)
    for sentence in corpus:
        assert all(0 <= start < len(sentence.text) for start in sentence.word_starts or ())
        spans, words = sentence.spans or (), sentence.words or ()
        assert all(before.end <= after.start for before, after in pairwise(spans))
        assert all(0 <= part.start < part.end <= len(sentence.text) for part in (*spans, *words))
        assert all((name := sentence.text[span.start : span.end]) == name.strip() for span in spans)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="processor time to spend")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chance, files = random.Random(arguments.seed), originals()
    outcomes: Counter[str] = Counter()
    faults: set[tuple[str, int | None]] = set()
    while time.process_time() < arguments.seconds:
        data = damaged(chance.choice(files), chance)
        options = ReadOptions(
            format=chance.choice(FORMATS) if chance.random() < 0.15 else None,
            encoding=chance.choice(ENCODINGS) if chance.random() < 0.03 else None,
            text_column=chance.choice(["1", "2", "id", "text"]) if chance.random() < 0.05 else None,
            label_order="klue-hub" if chance.random() < 0.2 else None,
        )
        try:
            try:
                check(read_files([(chance.choice(NAMES), data)], options))
                outcomes["read"] += 1
            except InputError as error:
                assert len(str(error).encode().splitlines()) == 1 and len(str(error)) < 1000
                outcomes["refused"] += 1
        except Exception as error:
            outcomes["failed"] += 1
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (frame.filename, frame.lineno) not in faults:
                faults.add((frame.filename, frame.lineno))
                print(f"Case {outcomes.total()}, {options}: {data[:400]!r}\n{traceback.format_exc(-3)}")
    print(f"{outcomes.total():,} files: " + ", ".join(f"{outcomes[k]:,} {k}" for k in ("read", "refused", "failed")))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
