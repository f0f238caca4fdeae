"""Notes are few and true, and cover the sentences that are taken."""

import pickle
import subprocess
import sys

import pytest
from corpus_writers import json_lines

from kattn_core.base.messages import InputError, Message, worded
from kattn_core.corpora import offsets, records, token_rows
from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import FORMATS, OFFSET_UNITS, LabelOrderNeeded, ReadOptions
from kattn_core.corpora.sources import read_corpus

# Every third record has no text, and every other has a span inside another.
RECORDS = json_lines(
    {"text": f"목포 {n}번지", "label": [[0, 2, "LC"], [0, 1, "LC"]][: 1 + n % 2]}
    if n % 3
    else {"text": "", "label": []}
    for n in range(1, 31)
)


def read(data, **selection):
    return read_files([("a", data.encode() if isinstance(data, str) else data)], **selection)


@pytest.mark.parametrize("selection", [{"limit": 3}, {"limit": 99}, {"sample": 5}, {"sample": 5, "seed": 4}, {}])
def test_counts_cover_the_sentences_taken(selection, tmp_path):
    (tmp_path / "a").write_bytes(RECORDS)
    corpus = read_corpus(tmp_path / "a", **selection)
    assert corpus == read(RECORDS, **selection) and corpus.sentences == read(RECORDS).select(**selection).sentences
    numbers = [int(sentence.text[3:-2]) for sentence in corpus]
    skipped, nested = corpus.notes
    assert skipped.values["count"] == (10 if len(corpus) == 20 else numbers[-1] // 3)
    assert nested.values["count"] == sum(number % 2 for number in numbers)


def test_nothing_is_said_of_what_was_not_taken():
    files = [("a", "<목포:LC>에 간다".encode()), ("b", "<여수:LC>에 간다 \n".encode("cp949"))]
    assert read_files(files, limit=1).notes == () and len(read_files(files).notes) == 2


def test_a_wrong_count_is_refused():
    with pytest.raises(InputError, match="Choose one"):
        read_corpus("sample", limit=1, sample=1)


def test_english_in_iob1_is_no_fault():
    corpus = read("# text = Café Ann Bo\nCafé\tO\nAnn\tI-PER\nBo\tB-PER\n\n# text = in Oslo\nin\tO\nOslo\tI-LOC\n")
    assert [[entity["text"] for entity in s.entities()] for s in corpus] == [["Ann", "Bo"], ["Oslo"]]
    assert corpus.notes == ("The tags are IOB1, in which an I opens an entity.",)


def test_garbled_text_is_pointed_out():
    for encoding in ("utf-8", "cp949"):
        (note,) = read("목포에 비가 많이".encode(encoding).decode("latin-1").encode()).notes[-1:]
        assert "garbled" in note and note.level == "warning"


def test_a_page_names_its_control_and_the_terminal_its_flag():
    with pytest.raises(LabelOrderNeeded) as caught:
        read('{"tokens": ["목포"], "ner_tags": [2]}')
    message = Message.from_stored(pickle.loads(pickle.dumps(caught.value.message)).to_stored())
    assert "--label-order" in message and "“Label order”" in worded(message) and "--" not in worded(message)
    (note,) = read_files([("a", b"a b")], ReadOptions(text_column="1", format="text")).notes
    assert worded(note) == "“Text column” doesn't apply to this data, and was not used."


def test_the_options_import_no_reader_and_the_readers_nothing_heavy():
    code = (
        "import sys, kattn_core.corpora.options; print(*(name for name in sys.modules if '.corpora.' in name));"
        "import kattn_core.corpora.sources, kattn_core.corpora.writers;"
        "print({'torch', 'pandas', 'datasets', 'pyarrow'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8")
    assert printed.split() == ["kattn_core.corpora.options", "set()"]


def test_the_options_offer_what_the_readers_have():
    assert {*records.FORMATS, *token_rows.FORMATS} < set(FORMATS) and tuple(offsets.UNITS) == OFFSET_UNITS
