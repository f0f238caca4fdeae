"""Each format, and each way a user's software may have saved it, gives the same sentences."""

import gzip
import json
import unicodedata

import corpus_writers as write
import pytest
from corpus_writers import SENTENCES, WRITERS, read_bytes

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import FORMATS, KLUE_ORDERS, ReadOptions
from kattn_core.text.sentence import Span, Word

EXPECTED = [(sentence.text, sentence.spans) for sentence in SENTENCES]
TEXTS = [sentence.text for sentence in SENTENCES]
KLUE = write.klue(SENTENCES).decode()
TEXT_FORMATS = [name for name in WRITERS if name not in ("klue gzip", "xlsx", "parquet")]
SAVED = {
    "cp949": lambda text: text.encode("cp949"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def read(data, name="data", **options):
    return read_bytes(data.encode() if isinstance(data, str) else data, name, ReadOptions(**options))


def contents(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus]


def entities(corpus):
    return [[(entity["text"], entity["type"]) for entity in sentence.entities()] for sentence in corpus]


def notes(corpus):
    return " ".join(corpus.notes)


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_is_told_by_its_content(name):
    data = WRITERS[name](SENTENCES)
    corpus = read(data, "uploads/data.txt")
    assert (corpus.name, corpus.format, contents(corpus)) == ("data.txt", name.split()[0], EXPECTED)
    assert corpus.format in FORMATS
    assert contents(read(data, format=corpus.format)) == EXPECTED


@pytest.mark.parametrize("saving", SAVED)
def test_files_as_users_save_them(saving):
    for name in TEXT_FORMATS:
        text = WRITERS[name](SENTENCES).decode().replace("\r\n", "\n")
        assert contents(read(SAVED[saving](text))) == EXPECTED, name


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_decomposed_files_keep_their_entities(name):
    text = unicodedata.normalize("NFD", WRITERS[name](SENTENCES).decode())
    composed = [[(unicodedata.normalize("NFC", e), kind) for e, kind in row] for row in entities(read(text))]
    assert composed == entities(SENTENCES)


@pytest.mark.parametrize("name", ["klue", "doccano", "label-studio", "nikl", "csv", "xlsx"])
def test_ids_are_kept(name):
    assert [sentence.id for sentence in read(WRITERS[name](SENTENCES))] == [sentence.id for sentence in SENTENCES]


KLUE_CELLS = [line.split("\t") for line in KLUE.split("\n")]
KLUE_EDITS = {
    "stripped spaces": KLUE.replace("\n \t", "\n\t"),
    "stripped spaces and tabs": KLUE.replace("\n \t", "\n"),
    "space rows removed": "\n".join(line for line in KLUE.split("\n") if not line.startswith(" ")),
    "no blank lines": KLUE.replace("\n\n", "\n"),
    "an empty row inside": KLUE.replace("행\tI-OG\n", "행\tI-OG\n\t\n"),
    "double spaced": KLUE.replace("\n", "\n\n"),
    "no headers": "\n".join(line for line in KLUE.split("\n") if not line.startswith("## ")),
    "a title": "내 말뭉치\n\n" + KLUE,
    "a preamble": "## 토큰, 레이블 구분자 : \\t\n## 컬럼명 : CHAR\tNE_TAG\n" + KLUE,
    "joined files": KLUE.replace("## s3", "\ufeff## s3"),
    "a spreadsheet's tabs": write.delimited(KLUE_CELLS, "\t"),
    "a spreadsheet's commas": write.delimited(KLUE_CELLS),
    "a spreadsheet's semicolons": write.delimited(KLUE_CELLS, ";"),
}


@pytest.mark.parametrize("edit", KLUE_EDITS)
def test_klue_after_editing(edit):
    corpus = read(KLUE_EDITS[edit])
    assert (corpus.format, contents(corpus)) == ("klue", EXPECTED)


def test_klue_in_a_workbook():
    assert contents(read(write.workbook(ner=KLUE_CELLS))) == EXPECTED


def test_klue_rows_that_differ_from_their_header_are_reported():
    corpus = read(KLUE.replace("점\tO\n", ""))
    assert corpus.sentences[0].text.endswith("지을 냈다.")
    assert "1 sentence whose ## line differs (line 1)" in notes(corpus)


@pytest.mark.parametrize(
    "rows",
    [
        "-DOCSTART- O\n\n오후 B-TI\n2시 I-TI\n대전 B-LC\n역시 O",
        "오후 B_TI\n2시 I\n대전 B_LC\n역시 O",
        "1\t오후\tTI_B\n2\t2시\tTI_I\n3\t대전\tLC_B\n4\t역시\t-",
        "오후\tTI-B\n2시\tTI-I\n대전\tLC-B\n역시\tO",
        "오후 N B-NP B-TI\n2시 N I-NP L-TI\n대전 N B-NP U-LC\n역시 M B-VP O",
        "오후\tB-TI\tO\n2시\tE-TI\tO\n대전\tS-LC\tO\n역시\tO\tO",
        "태그 목록\n\n오후\tB-TI\n2시\tI-TI\n대전\tB-LC\n역시\tO",
        "word,tag\n오후,B-TI\n2시,I-TI\n대전,B-LC\n역시,O",
        "오후 2시 대전 역시\tB-TI I-TI B-LC O",
        "tokens,ner_tags\n\"['오후', '2시', '대전', '역시']\",\"['B-TI', 'I-TI', 'B-LC', 'O']\"",
        '{"words": ["오후", "2시", "대전", "역시"], "tags": ["B-TI", "I-TI", "B-LC", "O"]}',
    ],
)
def test_tagged_words_in_every_spelling(rows):
    assert contents(read(rows)) == [("오후 2시 대전 역시", (Span(0, 5, "TI"), Span(6, 8, "LC")))]


@pytest.mark.parametrize(
    "rows",
    [
        "1\t대전\tB-LC\n2\t간다\tO\n3\t지금\tO\n1\t목포\tB-LC\n2\t왔다\tO",
        "1,대전,B-LC\n1,간다,O\n1,지금,O\n2,목포,B-LC\n2,왔다,O",
        "Sentence #,Word,Tag\nSentence: 1,대전,B-LC\n,간다,O\n,지금,O\nSentence: 2,목포,B-LC\n,왔다,O",
    ],
)
def test_a_first_column_can_mark_the_sentences(rows):
    assert [sentence.text for sentence in read(rows)] == ["대전 간다 지금", "목포 왔다"]


def test_what_is_assumed_about_tags_is_noted():
    corpus = read("#맛집\tO\n대전\tI-LC\n\n목포\tB-LC\n")
    assert contents(corpus)[0] == ("#맛집 대전", (Span(4, 6, "LC"),))
    assert "1 inside tag with no B" in notes(corpus) and "spacing between the tokens of 2 sentences" in notes(corpus)


def test_numbered_tags_follow_the_order_given():
    line = '{"tokens": ["대", "전", "에"], "ner_tags": [0, 1, 12]}'
    assert entities(read(line, label_order="klue-hub")) == [[("대전", "DT")]]
    assert entities(read(line, label_order="klue-baseline")) == [[("대전", "PS")]]
    assert entities(read("대전\t1\n간다\t0", label_order="O, B-GPE")) == [[("대전", "GPE")]]


def numbered(order):
    return [{**r, "ner_tags": [order.index(tag) for tag in r["ner_tags"]]} for r in write.token_records(SENTENCES)]


def test_inline_marks_beside_numbers_show_the_order_and_refute_a_wrong_one():
    records = zip(numbered(KLUE_ORDERS["klue-baseline"]), SENTENCES, strict=True)
    data = write.json_lines({**record, "sentence": write.inline_text(s)} for record, s in records)
    assert contents(read(data, label_order="klue-baseline")) == EXPECTED
    assert contents(corpus := read(data)) == EXPECTED and "klue-baseline" in notes(corpus)
    with pytest.raises(InputError, match="name other entities"):
        read(data, label_order="klue-hub")


def test_label_names_in_parquet_outrank_an_order():
    names = KLUE_ORDERS["klue-hub"]
    data = write.parquet(numbered(names), {"ner_tags": {"feature": {"names": names}}})
    corpus = read(data, label_order="klue-baseline")
    assert contents(corpus) == EXPECTED and "--label-order doesn't apply" in notes(corpus)


@pytest.mark.parametrize(
    "document",
    [
        {"text": "대전에 간다", "entities": [{"start_offset": 0, "end_offset": 2, "label": "LC"}]},
        {"text": "대전에 간다", "spans": [{"start": 0, "end": 2, "label": "LC"}], "tokens": [{"start": 0, "end": 3}]},
        {"text": "대전에 간다", "label": [{"start": 0, "end": 2, "text": "대전", "labels": ["LC"]}]},
        {"data": "대전에 간다", "my_marks": [[0, 2, "LC"]]},
        {"sentences": [{"text": "대전에 간다", "entities": [{"text": "대전", "type": "LC", "start": 0, "end": 2}]}]},
        [["대전에 간다", {"entities": [[0, 2, "LC"]]}]],
        {"text": {"0": "대전에 간다"}, "label": {"0": [[0, 2, "LC"]]}},
        {"text": ["대전에 간다"], "label": [[[0, 2, "LC"]]]},
        {"sentence": "대전에 간다", "tokens": ["대전", "에", "간다"], "ner_tags": ["B-LC", "O", "O"]},
    ],
)
def test_json_from_other_tools(document):
    assert contents(read(json.dumps(document))) == [("대전에 간다", (Span(0, 2, "LC"),))]


def test_the_outermost_spans_are_kept_and_the_rest_counted():
    label = [[0, 2, "LC"], [0, 6, "OG"], [5, 8, "XX"], [0, 6, "LC"], [8, 11, "DT"], [8, 9, "QT"]]
    corpus = read(json.dumps({"text": "대전 시립대에서 오늘", "label": label}))
    assert entities(corpus) == [[("대전 시립대", "OG"), ("오늘", "DT")]]
    for note in ("Set aside 3 spans inside", "edge of 1 span", "1 span with nothing visible"):
        assert note in notes(corpus)


def test_offsets_in_utf16_units_need_a_quote_to_show_them():
    sentence = write.marked("🎈🎈 ", ("목포", "LC"), "에 가고 싶다")
    corpus = read(write.label_studio([sentence]))
    assert entities(corpus) == [[("목포", "LC")]] and "UTF-16" in notes(corpus)
    corpus = read(write.doccano([sentence]))
    assert entities(corpus) == [[("목포", "LC")]] and not corpus.notes


def test_a_task_that_nobody_annotated_is_no_evidence_of_no_entity():
    tasks = json.loads(write.label_studio(SENTENCES))
    tasks[0]["annotations"][0]["was_cancelled"] = True
    tasks[1]["annotations"] = [{"result": []}, {**tasks[1]["annotations"][0], "ground_truth": True}]
    corpus = read(json.dumps(tasks))
    assert contents(corpus) == EXPECTED[1:]
    assert "1 sentence that nobody labelled" in notes(corpus) and "1 text with several" in notes(corpus)


def test_types_that_look_alike_are_pointed_out():
    assert "'LC', 'lc'" in notes(read('{"text": "목포 여수", "label": [[0, 2, "LC"], [3, 5, "lc"]]}'))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("<<허준:PS>>과 <임무:최후>를 봤다", [("허준", "PS")]),
        ("<가람(<伽藍>)시:LC>에 갔다", [("가람(<伽藍>)시", "LC")]),
        ("<<대전:LC> 시립대:OG>", [("대전 시립대", "OG")]),
        ("1 < 2 이고 <목포:LC>", [("목포", "LC")]),
        ("<목포:지명>에서 <여수:지명>로", [("목포", "지명"), ("여수", "지명")]),
    ],
)
def test_inline_marks_among_other_brackets(line, expected):
    assert entities(read(line)) == [expected]


@pytest.mark.parametrize(
    "lines",
    [
        TEXTS,
        ["[속보] 눈이 온다", "{중괄호}도 글이다"],
        ["네, 그렇게 하죠", "아니, 그건 싫어요"],
        ["1,200명이 왔다", "3,400명이 갔다"],
        ["영화 <임무:최후>를 봤다", "</script> [SEP] $x$ **별**"],
        ['"가자" 하고 말했다', "#해시태그 달기"],
        ["정답은 O", "오답이 아닌 것은 X", "점수는 3"],
        ["대전"],
        ["네,비가 많이 온다", "아니,눈이 조금 온다"],
    ],
)
def test_plain_text_stays_as_it_is(lines):
    corpus = read("\n\n".join(lines))
    assert (corpus.format, contents(corpus)) == ("text", [(line, None) for line in lines])


NUMBERED = [[number, text] for number, text in enumerate(TEXTS, 1)]
TABLES = {
    "header": [["번호", "문장"], *NUMBERED],
    "title and empty rows": [["문장 모음", ""], ["", ""], ["ID", " Text "], *NUMBERED[:2], ["", ""], *NUMBERED[2:]],
    "unknown header": [["차례", "기사"], *NUMBERED],
    "no header": NUMBERED,
    "repeated header": [["id", "text"], *NUMBERED[:2], ["id", "text"], *NUMBERED[2:]],
    "one column": [["text"], *([text] for text in TEXTS)],
    "scores": [["id", "document", "label"], *([*row, 1] for row in NUMBERED)],
    "answers": [["문장", "정답"], *([text, "O"] for text in TEXTS)],
}


@pytest.mark.parametrize("table", TABLES)
def test_tables_with_a_text_column(table):
    for data in (*(write.delimited(TABLES[table], d) for d in ",;\t"), write.workbook(sheet=TABLES[table])):
        assert contents(read(data)) == [(text, None) for text in TEXTS]


def test_a_short_first_sentence_is_no_header():
    for table in ("긍정,비가 온다\n부정,눈이 온다", "비가 온다\t긍정\n눈이 온다\t부정"):
        assert [sentence.text for sentence in read(table, "data.csv")] == ["비가 온다", "눈이 온다"]


def test_the_text_column_can_be_chosen():
    table = "질문,대답\n어디에 가니?,목포에 간다.\n"
    assert (
        contents(read(table, text_column="대답")) == contents(read(table, text_column="2")) == [("목포에 간다.", None)]
    )


def test_an_open_quote_in_tsv_swallows_no_rows():
    corpus = read('id\ttext\n1\t"가자 했다\n2\t그래 가자"\n3\t함께 갔다\n')
    assert [sentence.text for sentence in corpus] == ['"가자 했다', '그래 가자"', "함께 갔다"]


def test_sheets_and_rows_left_out_are_named():
    corpus = read(
        write.workbook(안내=[["읽어 보세요"]], 가=[["id", "text"], [1, "비가 온다"], [2, None]], 나=[["문장"], ["눈"]])
    )
    assert [sentence.text for sentence in corpus] == ["비가 온다", "눈"]
    assert "text column: '안내'" in notes(corpus) and "1 record with no text" in notes(corpus)


def test_klue_dependencies():
    words = (Word(0, 3, 2, "NP_SBJ"), Word(4, 8, 2, "NP"), Word(9, 13, None, "VP"))
    for text in (write.KLUE_DP, write.KLUE_DP.replace("\t3.50\t", "\t3.5\t")):
        corpus = read(text)
        first = corpus.sentences[0]
        assert (corpus.format, first.id, first.spans, first.words) == ("klue-dp", "dp-1_wikitree", None, words)
    assert "1 sentence whose rows differ" in notes(corpus)
    record = {"sentence": first.text, "word_form": first.text.split(), "head": [3, 3, 0]}
    assert read(json.dumps({**record, "deprel": ["NP_SBJ", "NP", "VP"]})).sentences[0].words == words


def test_conllu_ranges_empty_nodes_and_spacing():
    corpus = read(write.CONLLU)
    assert [(s.id, s.text, s.spans) for s in corpus] == [("u1", "나는 집에 갔다.", None), ("u2", "난 간다!", None)]
    assert [[(s.text[word.start : word.end], word.head) for word in s.words] for s in corpus] == [
        [("나", 3), ("는", 0), ("집에", 3), ("갔다", None), (".", 3)],
        [("난", 2), ("난", 0), ("간다", None), ("!", 2)],
    ]
    assert "1 empty node" in notes(corpus) and "1 contracted token" in notes(corpus)


def test_a_wrong_guess_can_be_corrected():
    assert contents(read("<목포:LC>에 간다", format="text")) == [("<목포:LC>에 간다", None)]
    assert read("가\tO\n나\tO", format="conll").sentences[0].text == "가 나"
    assert read("비가 온다".encode("johab"), encoding="johab").sentences[0].text == "비가 온다"
    assert read("비가 온다".encode("cp949"), encoding="EUC-KR").encoding == "cp949"
