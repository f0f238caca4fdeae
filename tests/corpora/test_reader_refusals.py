"""Bad input gets one line that names the place and the cause."""

import gzip

import corpus_writers as write
import pytest
from corpus_writers import read_bytes

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import LabelOrderNeeded, ReadOptions, label_order
from kattn_core.text.sentence import MAX_SENTENCE_CHARACTERS

KLUE = write.klue(write.SENTENCES).decode()
GOOD = '{"text": "목포에 간다", "label": [[0, 2, "LC"]]}\n'
FAULTS = {
    "empty": ("", "is empty"),
    "only blanks": ("\ufeff \n\n", "is empty"),
    "header only": ("id,text\n", "no sentence"),
    "no tag": (KLUE.replace("리\tI-OG", "리"), "line 3: '리'"),
    "no tag on the letter O": ("## a\t가O나\n가\tO\nO\n나\tO\n", "line 3: 'O' has no tag"),
    "no tag on a hash": ("## a\t가#나\n가\tO\n#\n나\tO\n", "line 3: '#'"),
    "bad tag": (KLUE.replace("리\tI-OG", "리\tOG"), "line 3: 'OG' is no tag"),
    "rows cut short": (KLUE[: KLUE.rindex("었\tO")], "cut short"),
    "header without rows": (KLUE + "\n## s5\t끝이다\n", "no rows follow"),
    "word without a tag": ("목포 B-LC\n간다\n지금 O\n", "line 2: '간다'"),
    "bare I": ("간다 O\n목포 I\n여수 B-LC", "bare I"),
    "unknown tags": ("목포\tNNP\n간다\tVV\n", "no column looks like sentences"),
    "tags after slashes": ("목포/B-LC 에/O 간다/O\n", "looks tagged"),
    "open mark": ("<목포:LC>에\n<여수:LC에 간다\n", "line 2: a mark is incomplete"),
    "unopened mark": ("<목포:LC>에\n여수:LC>에 간다\n", "line 2: a mark is incomplete"),
    "json cut short": (write.nikl(write.SENTENCES).decode()[:200], "cut short"),
    "json line unclosed": (GOOD + GOOD.replace("}", "") + GOOD, "line 2: the JSON is broken"),
    "python, not json": ("{'text': '목포'}", "JSON is broken"),
    "key twice": ('{"text": "가", "text": "나"}', "same key twice"),
    "span past the end": (GOOD + GOOD.replace("2", "30"), "line 2: the span 0 to 30"),
    "span backwards": (GOOD.replace("0, 2", "2, 0"), "the span 2 to 0"),
    "span negative": (GOOD.replace("0, 2", "-2, 2"), "the span -2 to 2"),
    "span with no type": (GOOD.replace(', "LC"', ""), "is no span"),
    "span with a numbered type": (GOOD.replace('"LC"', "3"), "is no span"),
    "span off its quote": (write.nikl(write.SENTENCES).replace(b'"begin": 0', b'"begin": 1'), "not '누리은행'"),
    "text missing": (GOOD + '{"label": []}', "line 2: the record has no 'text'"),
    "text a number": ('{"text": "가 나"}\n{"text": 7}', "line 2: 'text' is 7"),
    "too few tags": ('{"tokens": ["가", "나"], "ner_tags": ["O"]}', "2 tokens but 1"),
    "a tag that is nan": ('{"tokens": ["가", "나"], "ner_tags": ["O", NaN]}', "line 1: nan is no tag"),
    "lone surrogate": ('{"text": "목포 \\ud83d"}', "line 1: U\\+D83D"),
    "surrogate in a type": (GOOD.replace("LC", "\\udc00"), "invisible character"),
    "unquoted comma": ("id,text\n1,비가 온다\n2,네, 갑니다\n", "line 3: the row has 3 cells"),
    "unquoted comma into padding": ("id,text,\n1,비가 온다,\n2,네, 갑니다\n", "line 3: the row has 3 cells"),
    "open quote": ('id,text\n1,"비가 온다\n2,눈이 온다\n', "line 2: a quote"),
    "two text columns": ("질문,대답\n어디에 가니?,목포에 간다.\n", "several columns.*'질문', '대답'"),
    "column named twice": ("text,text\n가 나,다 라\n", "two columns are named"),
    "head outside": (write.KLUE_DP.replace("JKS\t3", "JKS\t9"), "line 3: the head '9'"),
    "heads in a circle": (write.KLUE_DP.replace("SF\t0", "SF\t1"), "circle"),
    "lost word": (write.CONLLU.replace("3\t집에", "4\t집에"), "line 6: word '4'"),
    "words off their text": (write.CONLLU.replace("나는 집에", "너는 집에"), "don't spell"),
    "trees with another column": (write.KLUE_DP.replace("\n1", "\tx\n1").replace("P\n", "P\tx\n"), "6 columns"),
    "damaged utf-8": ("비가 온다\n눈이 ".encode() + b"\xff" + "온다".encode(), "line 2: the bytes ff are not utf-8"),
    "mixed encodings": ("비가 많이 온다\n".encode() * 3 + "눈\n".encode("cp949"), "line 4"),
    "japanese": ("これは日本語の文です".encode("shift_jis"), "set --encoding"),
    "damaged gzip": (gzip.compress(KLUE.encode())[:-9], "no sound gzip"),
    "binary": (bytes(range(256)), "encoding"),
    "old excel": (b"\xd0\xcf\x11\xe0\xa1\xb1", "Save it as xlsx"),
    "damaged xlsx": (b"PK\x03\x04broken", "no sound gzip, zip or xlsx"),
    "damaged parquet": (b"PAR1broken", "no sound Parquet"),
    "web page": ("<!DOCTYPE html>\n<p>없는 쪽</p>", "web page"),
    "lfs pointer": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "long sentence": ("가" * (MAX_SENTENCE_CHARACTERS + 1), "line 1: the text has 20,001 characters"),
    "deep json": ('{"text": "가", "x": ' + "[" * 101 + "]" * 101 + "}", "nested more than 100"),
    "very deep json": ("[" * 100_000, "nested more than 100"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_cause(fault):
    data, message = FAULTS[fault]
    with pytest.raises(InputError, match=message) as caught:
        read_bytes(data.encode() if isinstance(data, str) else data, "mine")
    assert str(caught.value).startswith("mine") and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    "text", ['{"tokens": ["목", "포"], "ner_tags": [2, 3]}', "목\t2\n포\t3\n", "목포 2\n간다 12\n"]
)
def test_numbered_tags_ask_for_their_order(text):
    with pytest.raises(LabelOrderNeeded, match="klue-hub, klue-baseline"):
        read_bytes(text.encode(), "mine")
    with pytest.raises(InputError, match="outside the label order"):
        read_bytes(text.encode(), "mine", ReadOptions(label_order="O,B-LC"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (ReadOptions(format="yaml"), "'yaml' is no format"),
        (ReadOptions(format="klue"), "line 1"),
        (ReadOptions(encoding="rot13"), "'rot13' is no encoding"),
        (ReadOptions(encoding="cp949"), "mark of utf-8"),
        (ReadOptions(text_column="body"), "no column 'body'.*'id', 'text'"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_bytes("id,text\n1,비가 온다\n".encode("utf-8-sig"), "mine", options)


def test_label_orders():
    assert label_order("klue-hub")[::12] == ("B-DT", "O")
    assert label_order("klue-baseline")[:3] == ("B-PS", "I-PS", "B-LC")
    for value, message in (("klue", "no tag"), ("O,,B-PS", "no tag"), ("O,B-PS,O", "twice")):
        with pytest.raises(InputError, match=message):
            label_order(value)
