"""Offsets count what their tool counts, and where that is in doubt nothing is read in silence."""

import json

import pytest
from corpus_writers import json_lines, marked, read_bytes

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.writers import write_sentences

BALLOONS = marked("🎈🎈 어제 ", ("나루미", "PS"), "가 ", ("목포", "LC"), "에 갔다.")
IN_UTF16 = [[8, 11, "PS"], [13, 15, "LC"]]


def names(records, **options):
    corpus = read_bytes(json_lines(records), "a.jsonl", ReadOptions(**options))
    return [entity["text"] for sentence in corpus for entity in sentence.entities()]


def test_names_before_an_honorific_are_read_as_they_are():
    texts = ("나루미씨가 왔다.", "한가비씨는 갔다.", "도라희님을 만났다.", "임꺽정군이 잤다.")
    assert names({"text": text, "label": [[0, 3, "PS"]]} for text in texts) == [text[:3] for text in texts]


@pytest.mark.parametrize("stamp", [{}, {"offsets": "code points"}])
def test_doccano_counts_utf16_units_whatever_an_old_stamp_says(stamp):
    assert names([{"text": BALLOONS.text, "label": IN_UTF16, "Comments": []} | stamp]) == ["나루미", "목포"]


@pytest.mark.parametrize("label", [[[6, 9, "PS"], [11, 13, "LC"]], [[6, 9, "PS"], IN_UTF16[1]], IN_UTF16])
def test_a_written_file_survives_doccano_with_none_some_or_all_spans_corrected(label):
    record = json.loads(write_sentences([BALLOONS], "jsonl"))
    assert "offsets" not in record and record["label"] == [[6, 9, "PS"], [11, 13, "LC"]]
    assert names([record | {"label": label, "Comments": []}]) == ["나루미", "목포"]


@pytest.mark.parametrize(
    ("record", "unit"),
    [
        ({"text": "☀️ 나루미가 목포에 갔다.", "label": [[2, 5, "PS"], [7, 9, "LC"]]}, "graphemes"),
        ({"text": BALLOONS.text, "label": IN_UTF16}, "utf-16"),
        ({"text": BALLOONS.text, "label": [[6, 9, "PS"], [11, 13, "LC"]], "Comments": []}, "code points"),
    ],
)
def test_a_unit_that_fits_better_than_the_tools_own_is_asked_about(record, unit):
    with pytest.raises(InputError, match=f"line 1: counted as \"{unit}\", the spans give '나루미', '목포'.*--offsets"):
        names([record])
    assert names([record], offsets=unit) == ["나루미", "목포"]
