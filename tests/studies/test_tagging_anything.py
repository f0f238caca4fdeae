"""Whatever is tagged, each name can be joined back to its row, and found in the text as it was given."""

import csv
import io
import json
import sys
import tempfile
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

import kattn_core as kattn
from kattn_core.corpora import archives
from kattn_core.corpora.files import read_files
from kattn_core.jobs.uploads import keep_upload, open_source
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.studies.tagging import files, texts
from kattn_core.studies.tagging import run as tagging_run

NAME_COLUMNS = ["name", "type", "start", "end", "confidence"]


@pytest.fixture
def articles(sample):
    """Each is two of the sample's sentences, with odd spacing that a tagger must not tidy."""
    texts = [sentence.text for sentence in sample.sentences[:6]]
    bodies = [f"  {texts[0]}\n\n{texts[1]}", f"😀 {texts[2]}   {texts[3]} ", f"{texts[4]} {texts[5]}"]
    return pd.DataFrame({"id": [11, 12, 13], "본문": bodies, "name": ["=1+1", "b", "c"], "change": [-1.5, 0.0, 2.0]})


@pytest.fixture
def expected(tagger, articles):
    """What `analyze` finds in each article, by another path than the tagging study's."""
    answers = [kattn.analyze(tagger, body).to_json()["entities"] for body in articles["본문"]]
    names = [[row, e["text"], e["type"], e["start"], e["end"]] for row, answer in enumerate(answers) for e in answer]
    assert len(names) > 6
    return names


def names_in(frame):
    return frame[["row", "name", "type", "start", "end"]].to_numpy().tolist()


def records(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def test_a_frame_keeps_its_columns_and_its_index(tagger, articles, expected):
    names = kattn.tag(tagger, articles)
    assert list(names) == ["id", "source_name", "change", "row", *NAME_COLUMNS]
    assert names_in(names) == expected and names["id"].tolist() == [11 + name[0] for name in expected]
    assert all(articles["본문"][n.row][n.start : n.end] == n.name and 0 < n.confidence <= 1 for n in names.itertuples())
    indexed = kattn.tag(tagger, articles.set_index("id"), text_column="본문")
    assert indexed["row"].tolist() == names["id"].tolist()


def test_a_string_a_list_a_series_and_a_data_set(tagger, articles, expected):
    from datasets import Dataset

    bodies = articles["본문"]
    for given in (bodies.tolist(), iter(bodies), bodies, articles.to_dict("records"), Dataset.from_pandas(articles)):
        assert names_in(kattn.tag(tagger, given)) == expected
    assert names_in(kattn.tag(tagger, bodies[0])) == [name for name in expected if name[0] == 0]


def test_missing_texts_have_no_names_and_keep_the_others_in_place(tagger, articles, expected):
    names = kattn.tag(tagger, [None, float("nan"), " ", articles["본문"][0]])
    assert names_in(names) == [[3, *name[1:]] for name in expected if name[0] == 0]
    for nothing in ([], "", articles[:0]):
        assert kattn.tag(tagger, nothing).empty and list(kattn.tag(tagger, nothing))[-5:] == NAME_COLUMNS


@pytest.mark.parametrize(
    ("texts", "cause"),
    [(7, "from this int"), ({"train": []}, "one split"), (["비가 온다", 7], "row 2: 'text' is 7")],
)
def test_what_is_no_text_is_refused(tagger, texts, cause):
    with pytest.raises(kattn.InputError, match=cause):
        kattn.tag(tagger, texts)


@pytest.mark.parametrize(
    ("suffix", "read"),
    [("csv", pd.read_csv), ("tsv", lambda path: pd.read_csv(path, sep="\t")), ("xlsx", pd.read_excel)],
)
def test_a_table_has_a_row_for_each_name(run, articles, expected, suffix, read):
    articles.to_csv("news.csv", index=False)
    assert run(f"tag --data news.csv --out names.{suffix} --model MODEL")[0] == 0
    names = read(f"names.{suffix}")
    assert list(names) == ["id", "source_name", "change", "file", "row", *NAME_COLUMNS]
    assert names_in(names) == expected and set(names["file"]) == {"news.csv"}
    assert names.iloc[0, :3].tolist() == [11, "=1+1" if suffix == "xlsx" else "'=1+1", -1.5]


def test_json_has_each_row_whole_and_reads_back(run, articles, expected):
    articles.assign(label="긍정", day=date(2024, 5, 3)).to_parquet("news.parquet")
    for name in ("out.jsonl", "out.json"):
        assert run(f"tag --data news.parquet --out {name} --model MODEL")[0] == 0
    written = records("out.jsonl")
    assert written == json.loads(Path("out.json").read_text(encoding="utf-8"))
    assert [(r["id"], r["text"], r["source_label"], r["day"]) for r in written] == [
        (id, body, "긍정", "2024-05-03") for id, body in zip(articles["id"], articles["본문"], strict=True)
    ]
    spans = [[row, *e.values()] for row, s in enumerate(kattn.read_corpus("out.jsonl")) for e in s.entities()]
    assert spans == expected


def test_several_files_and_standard_input_to_standard_output(run, sample, monkeypatch):
    texts = [sentence.text for sentence in sample.sentences[:4]]
    for folder in "ab":
        Path(folder).mkdir()
    Path("a/day.txt").write_text(f"\n{texts[0]}\n", encoding="cp949")
    some_labelled = [{"text": texts[1], "label": []}, {"text": texts[2], "label": None}]
    Path("b/day.txt").write_text("\n".join(map(json.dumps, some_labelled)), encoding="utf-8")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(texts[3].encode()), encoding="utf-8"))
    code, out, err = run("tag --data a/day.txt b/day.txt - --out - --model MODEL")
    places = [("a/day.txt", 1), ("b/day.txt", 0), ("b/day.txt", 1), ("standard input", 0)]
    assert [(r["text"], (r["file"], r["row"])) for r in map(json.loads, out.splitlines())] == list(
        zip(texts, places, strict=True)
    )
    assert code == 0 and "4 sentences" in err and not Path("-").exists()
    table = run("tag --data a/day.txt --out - --to csv --model MODEL")[1]
    assert next(csv.reader(io.StringIO(table))) == ["file", "row", *NAME_COLUMNS]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--out - --json", "Leave one out"), ("--out a.parquet", "doesn't write"), ("--out b.txt", "input")],
)
def test_an_output_that_cant_be_is_refused(run, flags, cause):
    for name in "ab":
        Path(f"{name}.txt").write_text("비가 온다", encoding="utf-8")
    code, _, err = run(f"tag --data a.txt b.txt --model MODEL {flags}")
    assert code == 2 and cause in err


@pytest.mark.parametrize(
    "lines",
    [
        ["영화 <미션:IMPOSSIBLE>이 서울에서 개봉했다."],
        ["<부산:LIVE> 공연이 열렸다.", " 비가 온다", "<대구:LIVE>도 열렸다."],
    ],
)
def test_tagging_never_changes_a_text(run, lines):
    Path("a.txt").write_text("\n".join(lines), encoding="utf-8")
    for name in ("out.jsonl", "out.txt", "out.conll.txt"):
        assert run(f"tag --data a.txt --out {name} --model MODEL")[0] == 0
        assert [sentence.text.strip() for sentence in kattn.read_corpus(name)] == [line.strip() for line in lines]
    assert [record["text"] for record in records("out.jsonl")] == lines
    assert kattn.read_corpus("out.conll.txt").format == "klue"


def test_a_row_that_a_limit_cuts_is_tagged_whole(run, articles, expected):
    articles.to_csv("news.csv", index=False)
    run("tag --data news.csv --limit 1 --out names.csv --model MODEL")
    assert names_in(pd.read_csv("names.csv")) == [name for name in expected if name[0] == 0]


def test_an_interrupted_run_goes_on_where_it_stopped(tagger, sample, tmp_path, home, monkeypatch):
    for module in (texts, tagging_run):
        monkeypatch.setattr(module, "CHUNK_SENTENCES", 4)
    corpus, reached = sample.select(12), []

    def interrupt(step):
        if step.stage == "tagging" and step.done > 8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kattn.tag(tagger, corpus, tmp_path / "resumed.csv", progress=interrupt)
    assert not (tmp_path / "resumed.csv").exists()
    kattn.tag(tagger, corpus, tmp_path / "resumed.csv", progress=reached.append)
    assert min(step.done for step in reached if step.stage == "tagging") == 8
    assert not list((home / "unfinished").iterdir())
    kattn.tag(tagger, corpus, tmp_path / "whole.csv")
    assert (tmp_path / "resumed.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()


def test_a_workbook_keeps_text_as_text_and_goes_on_to_another_sheet(tagger, articles, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SHEET_ROWS", 5)
    kattn.tag(tagger, articles.assign(id=2**60, note="a\x01b"), tmp_path / "names.xlsx")
    sheets = load_workbook(tmp_path / "names.xlsx").worksheets
    assert sum(sheet.max_row - 1 for sheet in sheets) == len(expected) and sheets[0].max_row == 5
    id, formula, _, note = sheets[0][2][:4]
    assert (id.value, formula.data_type, note.value) == (str(2**60), "s", "a_x0001_b")


def test_a_tagged_text_too_long_for_one_sentence_reads_back():
    line = "나루미가 목포에 갔다" + " 또" * 4000 + "\n"
    label = [[start, start + 3, "PS"] for start in range(0, 3 * len(line), len(line))]
    corpus = read_files([("long.jsonl", json.dumps({"text": line * 3, "label": label}).encode())])
    assert [[entity["text"] for entity in sentence.entities()] for sentence in corpus] == [["나루미"]] * 3


def test_an_upload_is_tagged_whole_whatever_its_labels_and_splits(home):
    some_labelled = b'{"text": "a b", "label": []}\n{"text": "c d", "label": null}'
    source = keep_upload([("train.jsonl", some_labelled), ("test.txt", b"e f")], kattn.ReadOptions())
    assert [sentence.text for sentence in open_source(source, takes_all=True)] == ["e f", "a b", "c d"]


def test_a_stream_is_tagged_as_its_corpus_is_and_each_sentence_is_tokenised_once(
    tagger, articles, tmp_path, monkeypatch
):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 400)
    pd.concat([articles] * 4).to_csv(path := tmp_path / "news.csv", index=False)
    corpus, encode, encoded = kattn.read_corpus(path), Tokenizer._encode, []
    whole = kattn.tag(tagger, corpus, tmp_path / "whole.jsonl").to_json()
    monkeypatch.setattr(Tokenizer, "_encode", lambda self, *given: encoded.append(given) or encode(self, *given))
    streamed = kattn.tag(tagger, path, tmp_path / "streamed.jsonl").to_json()
    assert [given[0] for given in encoded if len(given) == 1] == [sentence.text for sentence in corpus]
    assert records(tmp_path / "streamed.jsonl") == records(tmp_path / "whole.jsonl")
    assert streamed["provenance"] == whole["provenance"] and any("Split 12 paragraphs" in n for n in streamed["notes"])


def test_a_bad_last_row_is_refused_before_any_tagging(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "BLOCK_BYTES", 400)
    (path := tmp_path / "a.csv").write_text("id,text\n" + "1,비가 온다\n" * 999 + "1,비가,온다\n", encoding="utf-8")
    steps = []
    with pytest.raises(kattn.InputError, match="line 1001: the row has 3 cells"):
        kattn.tag(tagger, path, progress=steps.append)
    assert {step.stage for step in steps} == {"reading"}


@pytest.mark.parametrize("opens_unreadable", [True, False])
def test_a_model_is_refused_for_the_whole_file_not_for_its_opening(
    tagger, sample, tmp_path, monkeypatch, opens_unreadable
):
    monkeypatch.setattr(texts, "CHUNK_SENTENCES", 4)
    readable = [sentence.text for sentence in sample.sentences[:8]]

    def tag(unreadable):
        lines = [*unreadable, *readable] if opens_unreadable else [*readable, *unreadable]
        (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
        return kattn.tag(tagger, tmp_path / "a.txt", tmp_path / f"{len(lines)}.jsonl").to_json()

    result = tag(["뷁뷁뷁"] * 4)
    assert result["sentences"] == 12 and any("[UNK] or drops them (12," in note for note in result["notes"])
    letters = len("".join(readable).replace(" ", ""))
    with pytest.raises(kattn.InputError, match=r"reads 75.0% of this text as \[UNK\]"):
        tag(["뷁뷁뷁"] * letters)
    assert [path.name for path in tmp_path.glob("*.jsonl")] == ["12.jsonl"]


def test_an_output_in_the_folder_of_data_is_not_read(run, sample):
    Path("news").mkdir()
    for name in ("notice.txt", "notice_01.txt", "NOTICE", "README.txt", "citation.csv"):
        Path("news", name).write_text(sample.sentences[0].text, encoding="utf-8")
    for out in ("news/a.jsonl", "news/a.jsonl", "news/b.jsonl"):
        assert run(f"tag --data news --out {out} --model MODEL")[0] == 0
        assert [record["file"] for record in records(out)] == ["citation.csv", "notice.txt", "notice_01.txt"]
    for name in "ab":
        Path(f"news/{name}.jsonl").unlink()
    scans = [run("scan --data news --instances news/c.csv --json --model MODEL")[1] for _ in range(2)]
    assert [json.loads(scan)["sentences"] for scan in scans] == [3, 3]


def test_an_apostrophe_in_a_table_is_told(tagger, articles, expected, tmp_path):
    def notes(frame, name):
        return [note for note in kattn.tag(tagger, frame, tmp_path / name).to_json()["notes"] if "apostrophe" in note]

    (note,) = notes(articles, "a.csv")
    assert f"before {sum(name[0] == 0 for name in expected)} values in 'source_name'" in note
    assert notes(articles, "a.xlsx") == notes(articles.drop(columns="name"), "b.csv") == []


def test_hidden_cells_stay_out_and_the_others_keep_their_types(run, sample):
    book, text = Workbook(), sample.sentences[0].text
    sheet = book.active
    for row in (
        ["우편번호", "주민번호", "주소", "접수일", "조회", "본문"],
        [4524, "secret 1", "secret 2", date(2024, 5, 3), 1200, text],
        [1, "secret 3", "secret 4", None, 2, f"secret {text}"],
        [],
        [6236, "secret 5", "secret 6", date(2024, 5, 4), 0.5, text],
    ):
        sheet.append(row)
    sheet["A2"].number_format = sheet["A5"].number_format = "00000"
    sheet.column_dimensions.group("B", "C", hidden=True)
    sheet.row_dimensions[3].hidden = True
    book.save("a.xlsx")
    notes = json.loads(run("tag --data a.xlsx --out out.jsonl --json --model MODEL")[1])["notes"]
    assert "Left out the hidden columns of sheet 'Sheet': 'B', 'C'." in notes
    assert "Left out 1 hidden row (sheet 'Sheet', row 3)." in notes
    assert "secret" not in Path("out.jsonl").read_text(encoding="utf-8")
    kept = [(record["우편번호"], record["접수일"], record["row"]) for record in records("out.jsonl")]
    assert kept == [("04524", "2024-05-03", 0), ("06236", "2024-05-04", 3)]
    assert pd.read_excel("a.xlsx")["우편번호"][3] == 6236
    run("tag --data a.xlsx --out out.xlsx --model MODEL")
    code, day, count = load_workbook("out.xlsx").active[2][:3]
    assert (code.value, code.number_format, day.value, count.value) == (4524, "00000", datetime(2024, 5, 3), 1200)


def test_a_workbooks_rows_never_lie_in_the_systems_temporary_folder(tagger, sample, tmp_path, home, monkeypatch):
    (system := tmp_path / "system").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(system))
    monkeypatch.setattr(texts, "CHUNK_SENTENCES", 4)
    seen = set()

    def look(_):
        seen.update(path.parent.parent for path in [*system.iterdir(), *home.glob(".*.part/*")])

    kattn.tag(tagger, sample.select(12), tmp_path / "a.xlsx", progress=look)
    assert seen == {home} and not list(home.glob(".*.part"))


@pytest.mark.parametrize("last", [None, 0.5])
def test_a_long_id_is_not_rounded(tagger, sample, tmp_path, last):
    ids = [1785000000000000123, 1785000000000000124, last]
    lines = (json.dumps({"reply_to": id, "text": sample.sentences[0].text}) for id in ids)
    (tmp_path / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    kept = kattn.tag(tagger, tmp_path / "a.jsonl").drop_duplicates("row")["reply_to"].tolist()
    assert kept[:2] == ids[:2] and (pd.isna(kept[2]) if last is None else kept[2] == last)


def test_columns_of_one_name_are_numbered_as_in_pandas(tagger, sample, tmp_path):
    header, row = ["비고", "비고", "비고.1", "본문"], ["가", "나", "다", sample.sentences[0].text]
    (frame := pd.DataFrame([row], columns=header)).to_csv(path := tmp_path / "a.csv", index=False)
    for given in (path, frame):
        assert kattn.tag(tagger, given).iloc[0, :3].to_dict() == pd.read_csv(path).iloc[0, :3].to_dict()
