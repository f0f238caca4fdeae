"""A folder, a zip or several uploads are one corpus."""

import gzip
import zipfile

import corpus_writers as write
import pytest
from corpus_writers import SENTENCES, zipped

from kattn_core.base.errors import InputError
from kattn_core.corpora import read_corpus, read_files, training_sources

EXPECTED = [(sentence.text, sentence.spans) for sentence in SENTENCES]
FILES = {
    "1.txt": write.conll(SENTENCES[:1]).decode().encode("cp949"),
    "2.jsonl.gz": gzip.compress(write.doccano(SENTENCES[1:3])),
    "3.xlsx": write.WRITERS["xlsx"](SENTENCES[3:]),
}
BRAT = {
    "d.txt": "비가 온다.\r\n\r\n 목포\r\n북항에 나루미가 왔다.\r\n".encode(),
    "d.ann": "T2\tPS 19 22\t나루미\nT1\tLC 11 13;15 17\t목포 북항\nR1\t방문 Arg1:T2 Arg2:T1\n".encode(),
}


def contents(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus]


@pytest.fixture
def folder(tmp_path):
    def filled(files):
        for name, data in files.items():
            (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "mine" / name).write_bytes(data)
        return tmp_path / "mine"

    return filled


def test_each_file_is_read_as_it_would_be_alone(folder):
    uploads = list(reversed(FILES.items()))
    corpora = [read_corpus(folder(FILES)), read_files(uploads), read_files([("all.zip", zipped(FILES))])]
    assert [contents(corpus) for corpus in corpora] == [EXPECTED] * 3
    assert [corpus.name for corpus in corpora] == ["mine", "1.txt +2", "all.zip"]
    assert {(corpus.format, corpus.encoding) for corpus in corpora} == {("conll, doccano, xlsx", "cp949, utf-8")}
    assert corpora[0].notes == ("'1.txt': The file is not UTF-8; its text reads as cp949.",)


def test_what_is_no_data_is_named(folder):
    others = {
        "README.md": b"# a",
        "labels.txt": b"O\nB-PS",
        ".DS_Store": b"\0",
        "__MACOSX/._1.txt": b"\0",
        "4.txt": b"",
    }
    corpus = read_corpus(folder({"inner/all.zip": zipped(FILES), "raw.txt": "비가 온다".encode()} | others))
    notes = " ".join(corpus.notes)
    assert contents(corpus) == EXPECTED and "not read: 'README.md', 'labels.txt'." in notes
    assert "1 empty file (4.txt)" in notes and "1 sentence that nobody labelled (raw.txt, line 1)" in notes


def test_a_fault_names_its_file():
    with pytest.raises(InputError, match=r"^all\.zip/둘\.txt, line 2: '간다'"):
        data = zipped({"XX.txt": "목포 B-LC\n간다\n지금 O\n".encode()}).replace(b"XX", "둘".encode("cp949"))
        read_files([("all.zip", data)])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "No file was given"),
        ({"a.zip": zipped({})}, "no file of sentences"),
        ({"a.zip": zipped({"b.zip": zipped(FILES)})}, "zip inside a zip"),
        ({"a.zip": zipped(FILES, zipfile.ZIP_BZIP2)}, "unusual compression"),
        ({"a.docx": zipped({"[Content_Types].xml": b"<a/>"})}, "Word, Hangul"),
        (
            {"a.jsonl": write.doccano(SENTENCES), "b.jsonl": write.doccano(SENTENCES).replace(b"OG", b"LC")},
            "one annotator",
        ),
        ({"d.ann": BRAT["d.ann"]}, "need their text"),
        (BRAT | {"d.ann": "T1\tPS 18 21\t나루미가\n".encode()}, r"d\.ann, line 1: the span 18 to 21 covers"),
        (BRAT | {"d.ann": "T1\tPS 11 13;19 22\t목포 나루미\n".encode()}, "as it says"),
        (BRAT | {"d.ann": b"PS 0 3\n"}, "no line of brat's"),
    ],
)
def test_refusals(files, cause):
    with pytest.raises(InputError, match=cause):
        read_files(list(files.items()))


def test_the_same_record_twice_is_pointed_out():
    corpus = read_files([("a", write.doccano(SENTENCES)), ("b", write.doccano(SENTENCES[:1]))])
    assert corpus.notes == ("Kept 1 sentence with the id and text of an earlier one (b, line 1).",)


def test_brat(folder):
    path = folder(BRAT)
    for corpus in (read_corpus(path), read_corpus(path / "d.ann"), read_files(list(BRAT.items()))):
        assert [(s.id, s.text) for s in corpus] == [("d", "비가 온다."), ("d", "목포\r\n북항에 나루미가 왔다.")]
        assert [[e["text"] for e in s.entities()] for s in corpus] == [[], ["목포\r\n북항", "나루미"]]
        assert (corpus.format, corpus.notes) == ("brat", ("Relations, events, attributes and notes were not read.",))
    assert "labels in 'd.ann' were not read" in read_corpus(path / "d.txt").notes[0]


def test_an_empty_ann_file_means_no_entity():
    corpus = read_files([("d.txt", "비가 온다".encode()), ("d.ann", b"")])
    assert contents(corpus) == [("비가 온다", ())] and [note.level for note in corpus.notes] == ["warning", "note"]


def test_files_named_for_splits(folder):
    path = folder({"train.txt": write.conll(SENTENCES[:3]), "dev.txt": write.conll(SENTENCES[3:])})
    corpus = read_corpus(path)
    assert len(corpus) == 4 and "splits 'train', 'validation' were read as one" in corpus.notes[0]
    assert contents(read_corpus(f"{path}::train")) == EXPECTED[:3]


def test_files_as_datasets_writes_them_are_splits(folder):
    path = folder({"train.jsonl": write.doccano(SENTENCES[:3]), "test.jsonl": write.doccano(SENTENCES[3:])})
    assert contents(read_corpus(path)) == EXPECTED[3:] and read_corpus(path).notes == ("Read the test split.",)
    assert training_sources(str(path)) == (f"{path.resolve()}::train", f"{path.resolve()}::test")
