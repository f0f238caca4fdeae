"""A folder, a zip or several uploads are one corpus."""

import gzip
import zipfile

import corpus_writers as write
import pytest
from corpus_writers import SENTENCES, zipped

from kattn_core.base.messages import InputError
from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.sources import read_corpus, training_sources
from kattn_core.jobs.uploads import keep_upload, open_source, splits_of_source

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


SPLITS = {"Train.tsv": SENTENCES[:2], "dev.tsv": SENTENCES[2:3], "test.tsv": SENTENCES[3:]}
SPLIT_FILES = {name: write.klue(sentences) for name, sentences in SPLITS.items()}


@pytest.mark.parametrize(
    "files",
    [
        SPLIT_FILES,
        {f"training_data/{name}.gz": gzip.compress(data) for name, data in SPLIT_FILES.items()},
        {f"{name[:-4]}/1.txt": write.conll(sentences) for name, sentences in SPLITS.items()},
        {name[:-3] + "jsonl": write.doccano(sentences) for name, sentences in SPLITS.items()},
        dict(zip(("학습.tsv", "검증.tsv", "테스트.tsv"), SPLIT_FILES.values(), strict=True)),
        {"all.zip": zipped(SPLIT_FILES)},
    ],
)
def test_splits_are_splits_whatever_the_suffix(folder, files):
    path = folder(files | {"README.md": b"# a"})
    assert [contents(read_corpus(source)) for source in training_sources(str(path))] == [EXPECTED[:2], EXPECTED[2:3]]
    assert contents(read_corpus(path)) == contents(read_corpus(f"{path}::dev")) == EXPECTED[2:3]
    assert contents(read_corpus(f"{path}::test")) == EXPECTED[3:]
    assert "Read the validation split." in read_corpus(path).notes


def test_a_zip_and_an_upload_have_splits_too(folder):
    path = folder({"all.zip": zipped(SPLIT_FILES)}) / "all.zip"
    assert [contents(read_corpus(source)) for source in training_sources(str(path))] == [EXPECTED[:2], EXPECTED[2:3]]
    for files in (SPLIT_FILES, {"all.zip": zipped(SPLIT_FILES)}):
        sources = splits_of_source(keep_upload(list(files.items()), ReadOptions()))
        assert [contents(open_source(source)) for source in sources] == [EXPECTED[:2], EXPECTED[2:3]]


def test_a_file_of_no_split_is_neither_trained_on_nor_dropped_in_silence(folder):
    path = folder(SPLIT_FILES | {"all.tsv": write.klue(SENTENCES)})
    with pytest.raises(InputError, match=r"but for 'all\.tsv'"):
        read_corpus(path)
    training = read_corpus(training_sources(str(path))[0])
    assert contents(training) == EXPECTED[:2] and "Files of no split were not read: 'all.tsv'." in training.notes


def test_one_name_that_sounds_like_a_split_makes_none(folder):
    path = folder({"news.tsv": write.klue(SENTENCES[:2]), "test drive.tsv": write.klue(SENTENCES[2:])})
    assert contents(read_corpus(path)) == EXPECTED and training_sources(str(path)) == (str(path), None)
