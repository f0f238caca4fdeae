"""A sentence keeps the row that it came from, and text that only looks marked stays text."""

import textwrap

import corpus_writers as write
import pytest
from corpus_writers import read_bytes

from kattn_core.base.messages import InputError
from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import ReadOptions

ARTICLE = " 나루미가 목포에 갔다.  비가 많이 왔다."
ROW = {"id": "7", "text": ARTICLE, "날짜": "2024-05-03", "label": "긍정"}
TABLES = {
    "csv": lambda row: write.delimited([row, row.values()]),
    "tsv": lambda row: write.delimited([row, row.values()], "\t"),
    "xlsx": lambda row: write.workbook(rows=[list(row), list(row.values())]),
    "jsonl": lambda row: write.json_lines([row]),
    "parquet": lambda row: write.parquet([row]),
}
PROSE = (
    "나루미는 지난해 가을에 누리은행의 목포 지점으로 자리를 옮긴 뒤 줄곧 그곳에서 일하고 있다.",
    "그는 쉬는 날마다 여수에 내려가 친구들과 함께 섬을 도는 배를 타는 것이 좋다고 말했다.",
    "은행은 내년 봄까지 순천과 광양에도 새 지점을 열고 직원을 더 뽑을 계획이라고 밝혔다.",
)


def texts(data, **options):
    return [sentence.text for sentence in read_bytes(data.encode(), "a.txt", ReadOptions(**options))]


@pytest.mark.parametrize("suffix", TABLES)
def test_a_sentence_keeps_its_row(suffix):
    first, second = read_bytes(TABLES[suffix](ROW), f"news.{suffix}")
    assert first.given is second.given and (first.given.text, first.given.file) == (ARTICLE, f"news.{suffix}")
    assert (first.offset, second.offset, second.text) == (1, 15, "비가 많이 왔다.")
    assert second.columns == {"id": "7", "날짜": "2024-05-03", "label": "긍정"}


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize(
    ("first", "second"),
    [("text", "second"), ("question", "passage"), ("premise", "hypothesis"), ("original", "edited")],
)
def test_the_first_of_a_pair_is_the_text(suffix, first, second):
    row = {second: "나루미는 어제 목포에 갔다.", first: "나루미는 어디에 갔나?", "label": "1"}
    (sentence,) = read_bytes(TABLES[suffix](row), f"pairs.{suffix}")
    assert (sentence.text, sentence.spans) == (row[first], None)
    assert sentence.columns == {second: row[second], "label": "1"}


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize("cell", ["[광고]", "[1보]", "[[속보]]", "[(주)누리] 공고"])
def test_a_cell_in_brackets_is_no_list(suffix, cell):
    row = {"text": "목포에 갔다.", "label": cell, "제목": cell}
    (sentence,) = read_bytes(TABLES[suffix](row), f"news.{suffix}")
    assert (sentence.text, sentence.columns) == ("목포에 갔다.", {"label": cell, "제목": cell})


@pytest.mark.parametrize(
    "unneeded",
    [
        {"tags": "['여행' '바다']"},
        {"label": [[0, 99, "LC"]]},
        {"entities": [{"type": "hashtag"}]},
        {"taglist": [{"Keyword": "목포", "Type": 3}]},
        {"tags": ["B-LC", "O", "O", "O"]},
        {"ner_tags": [3, 0]},
    ],
)
def test_labels_that_cant_be_read_dont_stop_tagging(unneeded):
    text = {"tokens": ["목포에", "갔다."]} if "ner_tags" in unneeded else {"text": "목포에 갔다."}
    files = [("a.jsonl", write.json_lines([text | unneeded]))]
    with pytest.raises(InputError):
        read_files(files)
    (sentence,) = read_files(files, takes_all=True)
    assert (sentence.text, sentence.spans, sentence.columns) == ("목포에 갔다.", None, unneeded)


@pytest.mark.parametrize("lines", [["비가 온다.", "눈이 온다.", "맑다."], ["제목", "누리은행 새 지점", "작성자"]])
def test_a_line_that_says_text_is_no_header_of_one_column(lines):
    lines = [*lines, "본문", "목포에 갔다."]
    for name, data in (("a.csv", "\n".join(lines).encode()), ("a.xlsx", write.workbook(a=[[x] for x in lines]))):
        assert [sentence.text for sentence in read_bytes(data, name, ReadOptions(text_column="1"))] == lines
        assert [sentence.text for sentence in read_bytes(data, name)] == lines


@pytest.mark.parametrize("title", ["3월 기사 모음\n", "3월 기사 모음\n홍보팀\n\n", "# 3월\n# 홍보팀\n"])
def test_one_column_may_have_a_title(title):
    assert [s.text for s in read_bytes(f"{title}본문\n목포에 갔다.".encode(), "a.csv")] == ["목포에 갔다."]


def test_squad_has_a_row_for_each_question_but_tagging_takes_each_passage_once():
    questions = [{"id": f"q{n}", "question": f"누가 {n}번 갔나?", "answers": []} for n in range(2)]
    files = [("a.json", write.json_lines([{"data": [{"paragraphs": [{"context": PROSE[0], "qas": questions}]}]}]))]
    rows = [(sentence.id, sentence.text, sentence.columns["context"]) for sentence in read_files(files)]
    assert rows == [("q0", "누가 0번 갔나?", PROSE[0]), ("q1", "누가 1번 갔나?", PROSE[0])]
    for passages in (read_files(files, takes_all=True), read_files(files, ReadOptions(text_column="context"))):
        assert [sentence.text for sentence in passages] == [PROSE[0]]


@pytest.mark.parametrize("copies", [1, 3])
def test_a_title_in_brackets_is_no_mark(copies):
    line = "영화 <미션:IMPOSSIBLE>이 서울에서 개봉했다."
    assert texts(f"{line}\n" * copies) == [line] * copies


def test_marks_of_an_unknown_type_are_read_but_stay_in_a_text_to_tag():
    files = [("a.txt", "<김치:FOOD>를 샀다.\n<비빔밥:FOOD>도 샀다.".encode())]
    assert read_files(files).types == ("FOOD",)
    to_tag = read_files(files, takes_all=True)
    assert to_tag.sentences[0].given.text == "<김치:FOOD>를 샀다." and "--format to inline" in to_tag.notes[0]


@pytest.mark.parametrize("width", [25, 34, 45])
def test_hard_wrapped_text_is_joined_only_when_asked(width):
    wrapped = textwrap.fill(" ".join(PROSE), width)
    with pytest.raises(InputError, match="wrapped at one width"):
        texts(wrapped)
    assert texts(wrapped, format="wrapped") == list(PROSE)


def test_headlines_and_reviews_are_not_taken_for_wrapped_text():
    headlines = [f"누리은행, {city}에 새 지점 열어" for city in ("목포", "여수", "순천", "광양")]
    reviews = ["재밌다", "배우가 좋았어요. 또 보고 싶네요", "그냥 그랬음", "시간이 아깝다", "최고의 영화."]
    assert texts("\n".join(headlines)) == headlines and len(texts("\n".join(reviews))) == 6


def test_an_apostrophe_before_a_year_opens_no_quote():
    sentences = ["그는 '70년대 영화를 좋아한다.", "어제 목포에 갔다.", "누나는 '60년대 영화를 본다."]
    assert texts(" ".join(sentences)) == sentences


@pytest.mark.parametrize("mark", '"”')
def test_an_inch_mark_opens_no_quote_but_a_quote_may_end_in_a_digit(mark):
    sentences = [f"화면은 32{mark} 크기다.", "원주에서 샀다.", f"전에는 21{mark} 크기였다."]
    assert texts(" ".join(sentences)) == sentences
    quoting = ['그는 "좋다. 누리 24"라고 썼다.', '나는 "싫다. 안 산다."라고 했다.']
    assert texts(" ".join(quoting)) == quoting


SUBRIP = """
7
00:00:01,000 --> 00:00:03,500
{\\an8}나루미야, 내일 <i>목포</i>에
같이 갈래?

8
00:00:03,600 --> 00:00:03,900

9
01:00:04,000 --> 01:00:06,000
- <font color="#ff0">좋아</font>
- <기생충> 보자

10
01:00:07,000 --> 01:00:08,000
1988
"""
WEBVTT = """WEBVTT - 목포 여행
Kind: captions

NOTE 여수에서 고침

STYLE
::cue { color: red }

첫째
00:01.000 --> 00:03.500 align:start
<v 순천>나루미야, 내일 <c.red>목포</c>에
같이<00:00:02.000> 갈래?

01:00:04.000 --> 01:00:06.000
- 좋아
- &lt;기생충&gt; 보자

01:00:07.000 --> 01:00:08.000
1988"""


@pytest.mark.parametrize("cues", [SUBRIP, WEBVTT])
def test_subtitles_give_their_dialogue_and_its_times(cues):
    for data in (
        cues.encode(),
        cues.replace("7\n", "7 \n").replace("\n", "\r\n").encode("utf-8-sig"),
        cues.encode("cp949"),
    ):
        corpus = read_bytes(data, "a.txt")
        assert corpus.format == "subtitles"
        assert [(s.text, s.given.row, s.columns["start_time"], s.columns["end_time"]) for s in corpus] == [
            ("나루미야, 내일 목포에 같이 갈래?", 0, "00:00:01.000", "00:00:03.500"),
            ("- 좋아", 1, "01:00:04.000", "01:00:06.000"),
            ("- <기생충> 보자", 1, "01:00:04.000", "01:00:06.000"),
            ("1988", 2, "01:00:07.000", "01:00:08.000"),
        ]
    with pytest.raises(InputError, match="1 of its cues"):
        texts(cues.replace("01:00:04", "01:OO:04"))


@pytest.mark.parametrize("gap", ",\t")
def test_texts_of_one_word_beside_a_class_are_no_tokens(gap):
    assert texts(f"text{gap}label\n좋아요{gap}1\n별로{gap}0\n") == ["좋아요", "별로"]
