"""A sentence keeps the row that it came from, and text that only looks marked stays text."""

import textwrap

import corpus_writers as write
import pytest

from kattn_core.base.errors import InputError
from kattn_core.corpora import ReadOptions, read_bytes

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


@pytest.mark.parametrize("copies", [1, 3])
def test_a_title_in_brackets_is_no_mark(copies):
    line = "영화 <미션:IMPOSSIBLE>이 서울에서 개봉했다."
    assert texts(f"{line}\n" * copies) == [line] * copies


def test_marks_of_an_unknown_type_are_read_but_stay_in_the_text_as_given():
    corpus = read_bytes("<김치:FOOD>를 샀다.\n<비빔밥:FOOD>도 샀다.".encode(), "a.txt")
    assert corpus.types == ("FOOD",) and corpus.sentences[0].given.text == "<김치:FOOD>를 샀다."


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


@pytest.mark.parametrize("gap", ",\t")
def test_texts_of_one_word_beside_a_class_are_no_tokens(gap):
    assert texts(f"text{gap}label\n좋아요{gap}1\n별로{gap}0\n") == ["좋아요", "별로"]
