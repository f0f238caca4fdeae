"""A file that is read in batches gives the same texts, rows, notes and refusals as when it is read whole."""

import csv
import gzip
import io
import json
import os
import threading

import pandas as pd
import pytest
from corpus_writers import json_lines

from kattn_core.base.messages import InputError, silent
from kattn_core.corpora import archives, tables
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.sources import TextStream, read_corpus

WHOLE = ReadOptions(keep_paragraphs=True)
TEXTS = [f"나루미는 {n}일에 목포에 갔다." + " " * (n % 7 == 3) if n % 11 != 5 else "" for n in range(200)]
LINES = "\n".join(TEXTS)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


ROWS = [
    [n if text or n % 2 else "", text.replace("에 목", '에,\n"먼" 목') if n % 3 else text]
    for n, text in enumerate(TEXTS)
]
CSV = table([["id", "본문"], *ROWS])
FILES = {
    "a.csv": CSV.encode("utf-8-sig"),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "title.csv": ("보도 자료,\n\n" + CSV + CSV).encode("cp949"),
    "english first.csv": table([["id", "text"], *[[n, "It rains now."] for n in range(99)], *ROWS]).encode("cp949"),
    "no header.csv": table([n, text] for n, text in enumerate(TEXTS)).encode(),
    # Only the first rows show which column has the sentences.
    "unnamed.csv": table([["a", "b"], *[["x", t] if n < 150 else [t, "비"] for n, t in enumerate(TEXTS)]]).encode(),
    "quoted.tsv": table([["id", "본문"], *ROWS], delimiter="\t").encode(),
    "late quote.tsv": ('id\ttext\n0\t"목포 바다"\n' + "".join(f"1\t{t}\n" for t in TEXTS) + '2\t"먼" 목포\n').encode(),
    "a.txt": LINES.encode(),
    "crlf.txt": LINES.replace("\n", "\r\r\n").encode(),
    "a.jsonl": json_lines({"text": text, f"key{n // 150}": n} for n, text in enumerate(TEXTS)) + b"\n\n",
    "nested.jsonl": json_lines({"data": [{"text": text}, {"text": "비가 온다."}]} for text in TEXTS),
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(tables, "_HEAD_ROWS", 30)


def rows(sentences):
    return [(s.text, s.offset, s.id, s.given.text, s.given.row, s.given.columns) for s in sentences]


@pytest.mark.parametrize("name", FILES)
def test_batches_add_up_to_the_whole(name, tmp_path):
    (path := tmp_path / name).write_bytes(FILES[name])
    whole, steps = read_corpus(path, WHOLE, takes_all=True), []
    parts = list(TextStream(path).parts(steps.append))
    assert rows(sentence for part in parts for sentence in part) == rows(whole)
    assert max(map(len, parts)) < len(whole) / 2 and len(steps) == len(parts) - 1
    if name != "a.jsonl":  # whose columns are listed as they turn up
        assert sorted(parts[-1].notes) == sorted(whole.notes)


@pytest.mark.parametrize(
    "data", [LINES.encode("utf-16"), json.dumps([{"text": text} for text in TEXTS], indent=1).encode(), b"a b"]
)
def test_other_files_are_read_whole(data, tmp_path):
    (path := tmp_path / "a").write_bytes(data)
    assert rows(next(TextStream(path).parts(silent))) == rows(read_corpus(path, WHOLE))


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("a.csv", b"1,a,b\n"),
        ("a.csv", b'1,"a'),
        ("a.csv", b"1,\xff\n"),
        ("a.txt", b"\n\x02"),
        ("a.jsonl", b'{"a" 1}\n'),
    ],
)
def test_a_late_fault_is_given_its_own_line(name, ending, tmp_path):
    (path := tmp_path / name).write_bytes(FILES[name] + ending)
    with pytest.raises(InputError, match=r"line \d\d\d") as whole:
        read_corpus(path, WHOLE, takes_all=True)
    with pytest.raises(InputError) as streamed:
        list(TextStream(path).parts(silent))
    assert str(streamed.value) == str(whole.value)


def test_a_limit_stops_the_reading(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(FILES["a.csv"] + b"1,a,b\n")
    (part,) = TextStream(path, limit=3).parts(silent)
    assert [sentence.given.row for sentence in part] == [0, 1, 2] and part.notes == ()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_a_pipe_is_read_twice(tmp_path):
    os.mkfifo(pipe := tmp_path / "a.txt")
    threading.Thread(target=pipe.write_bytes, args=(FILES["a.txt"],), daemon=True).start()
    stream = TextStream(pipe)
    assert [sum(map(len, stream.parts(silent))) for _ in range(2)] == [sum(map(bool, TEXTS))] * 2


def test_a_row_is_pandas_index(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        'id,text\n1,가 나\n,\n\n  \n2,다 라\n3,\nid,text\n4,"마\n\n바"\n', encoding="utf-8"
    )
    frame, corpus = pd.read_csv(path), read_corpus(path, WHOLE)
    assert [sentence.given.row for sentence in corpus] == [0, 2, 5]
    assert [frame["text"][sentence.given.row] for sentence in corpus] == [sentence.text for sentence in corpus]


def test_a_mark_in_one_row_changes_no_other_and_a_long_cell_with_titles_stays_text(tmp_path):
    (path := tmp_path / "a.txt").write_text("<목포:LC>에 갔다.\n 비가 왔다. 눈도 왔다.", encoding="utf-8")
    _, plain = next(TextStream(path).parts(silent))
    assert (plain.spans, plain.offset) == (None, 1)
    article = "<미션:IMPOSSIBLE>과 <작전:IMPOSSIBLE>을 봤다. " * 1000
    path.write_text(article, encoding="utf-8")
    assert [(s.spans, s.given.text) for s in next(TextStream(path).parts(silent))] == [(None, article)]
