"""Tagging looks through HTML, and keeps to a subtitle's dialogue."""

import json

import pytest

import kattn_core as kattn

MARKED = [
    "<b>부</b>산에&nbsp;갔다&#46;",
    '<table><tr><td><a href="/부산에 갔다"\ntitle="부산에 갔다"></a></td></tr></table><br>부산에 갔다.',
    "<br>",
]
SHOWN = ["부산에 갔다.", "부산에 갔다."]


def test_names_are_those_of_the_text_that_a_browser_shows(tagger, run, tmp_path):
    found, plain = kattn.tag(tagger, MARKED), kattn.tag(tagger, SHOWN)
    assert found["name"].tolist() == plain["name"].tolist() and "부산" in plain["name"].tolist()
    assert found["confidence"][0] == pytest.approx(plain["confidence"][0], abs=1e-3)
    places = [MARKED[row.row][row.start : row.end] for row in found[found["name"] == "부산"].itertuples()]
    assert places == ["부</b>산", "부산"] and found["start"].iloc[-1] > MARKED[1].index("<br>")
    (tmp_path / "a.json").write_text(json.dumps([{"text": text} for text in MARKED]), encoding="utf-8")
    assert run("tag --model MODEL --data a.json --out b.json")[0] == 0
    records = json.loads((tmp_path / "b.json").read_text(encoding="utf-8"))
    assert [record["text"] for record in records] == MARKED
    assert [span for record in records for span in record["label"]] == found[["start", "end", "type"]].values.tolist()


def test_the_shared_texts(shared, starter):
    def tagged(name):
        return kattn.tag(starter, shared / "inputs/tables" / name)

    found = tagged("search-results.json")
    assert {"현대자동차", "서울대학교", "부산광역시"} <= set(found["name"])
    assert found[["row", "start", "end"]].values.tolist()[0] == [0, 3, 12]
    cues = tagged("subtitles.srt")[["name", "start_time", "end_time"]].values.tolist()
    assert {name for name, _, _ in cues} <= {"민수", "민수야", "내일", "부산", "대전"}
    assert ["부산", "00:00:01.000", "00:00:03.500"] in cues and ["대전", "00:00:04.000", "00:00:06.000"] in cues
    companies = tagged("company-marks.txt").query("type == 'OG'")["name"]
    assert companies.str.replace(r"\([주사]\)", "", regex=True).tolist() == ["한빛전자", "새솔건설", "푸른숲연대"]
