"""Names in text as people type it: invisible characters, addresses and emoji."""

import json
from dataclasses import replace

import numpy as np
import pytest

import kattn_core as kattn
from kattn_core.tasks.names.predict import tag
from kattn_core.tasks.names.token_layer import barred_in, read_tokens, without_half_pairs
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens

ADDRESSES = [
    "자세한 내용은 |https://example.com/seoul/2024/05/03| 에서 보세요.",
    "(|https://ko.example.org/wiki/서울_(도시)|)부산에 있다.",
    "|www.busan.go.kr|에서 보세요.",
    "누리집 |seoul.go.kr/2024|, 부산에 있다.",
    "홍길동|hong.gildong@seoul.example.com|에게 보냈다.",
    "|https://exam\u200bple.com/2024|",
]
EMOJI = [
    "런던|🇬🇧|에 갔다.",
    "부산|👨\u200d👩\u200d👧|에 갔다.",
    "서울|👍🏽|",
    "|1\ufe0f\u20e3|서울",
    "부산|❤\ufe0f|에 갔다.",
]


def names(model, text):
    return [(text[span.start : span.end], span.type) for span in tag(model, [model.tokenizer(text)])[0].spans]


@pytest.mark.parametrize("marked", ADDRESSES + EMOJI)
def test_no_name_touches_an_address_or_an_emoji(marked, family_model, fused_tagger):
    before, inside, after = marked.split("|")
    text, start, end = before + inside + after, len(before), len(before + inside)
    assert [(stretch.start, stretch.end) for stretch in barred_in(text)] == [(start, end)]
    models = [*map(family_model, ("bert", "xlm-roberta", "roberta")), kattn.load_model(fused_tagger, device="cpu")]
    models += [replace(model, info=replace(model.info, subwords="first")) for model in models[:3]]
    for model in models:  # random taggers find names everywhere
        spans = tag(model, [model.tokenizer(text)])[0].spans
        assert all(span.end <= start or end <= span.start for span in spans)


@pytest.mark.parametrize("text", ["Amazon.com은 3.5km/h로 간다.", "@서울 2024/05/03", "AC/DC와 U.S.A."])
def test_ordinary_text_is_not_barred(text):
    assert barred_in(text) == []


def test_a_model_with_a_type_for_addresses_still_finds_them():
    tokens = Tokens("a@b.kr", (1, 2), (0, 2), (2, 6))
    scores = np.log([[0.1, 0.8, 0.1], [0.1, 0.1, 0.8]])
    assert read_tokens(tokens, scores, ["O", "B-EMAIL", "I-EMAIL"], "all").spans == (kattn.Span(0, 6, "EMAIL"),)
    assert read_tokens(tokens, scores, ["O", "B-PS", "I-PS"], "all").spans == ()


def test_a_wordpiece_tagger_reads_the_name_beside_an_emoji(tagger):
    assert names(tagger, "부산🇰🇷에 갔다.") == [("부산", "LC")]


@pytest.mark.parametrize("tagging", ["characters", "tokens"])
def test_the_starter_on_typed_text(starter, tagging):
    model = starter if tagging == "characters" else starter.by_tokens
    for mark in "\u200b\u00ad\u200d\u2060\ufeff\u200e":
        wanted = [("이서연", "PS"), (f"대{mark}구", "LC"), (f"제{mark}주", "LC")]
        assert names(model, f"이서연은 대{mark}구에서 제{mark}주로 떠났다.") == wanted
    assert names(model, "자세한 내용은 https://example.com/seoul/2024/05/03 에서 보세요.") == []
    assert names(model, "런던🇬🇧에 갔다.") == [("런던", "LC")]
    assert names(model, "😀  부산에\u3000갔다.") == [("부산", "LC")]


@pytest.mark.parametrize(
    ("tagged", "kept"),
    [
        ("(|주)누리전자|는", ["누리전자"]),
        ("|가람건설(주|)이", ["가람건설"]),
        ("|가람건설(|주)이", ["가람건설"]),
        ("|(주|)누리", []),
        ("(|주)솔|", ["솔"]),
        ("(서울 |종로구)|에", ["종로구"]),
        ("|( 서울| 종로구)", ["서울"]),
        ("[|속보] 누리은행(목포| 지점)", ["누리은행"]),
        ("|(주)누리전자|와", ["(주)누리전자"]),
        ("(|가람(伽藍)시|)", ["가람(伽藍)시"]),
        ("|주)누리전자|는", ["주)누리전자"]),
    ],
)
def test_no_name_holds_half_a_pair_of_brackets(tagged, kept):
    before, name, after = tagged.split("|")
    text = before + name + after
    spans = without_half_pairs(text, [Span(len(before), len(before + name), "OG")])
    assert [text[span.start : span.end] for span in spans] == kept


@pytest.mark.parametrize("tagging", ["characters", "tokens"])
def test_the_starter_keeps_a_companys_mark_whole_or_not_at_all(starter, tagging):
    found = names(starter if tagging == "characters" else starter.by_tokens, "(주)한빛전자와 새솔건설(주)")
    assert [name.replace("(주)", "") for name, _ in found] == ["한빛전자", "새솔건설"]


def test_a_name_with_an_exclamation_mark_stays_in_one_sentence(starter):
    analysis = kattn.analyze(starter, "그는 야후! 코리아에서 일했다.").to_json()
    assert len(analysis["sentences"]) == 1
    assert [entity["text"] for entity in analysis["entities"]] == ["야후! 코리아"]


def test_a_tagged_file_has_offsets_into_the_text_as_typed(run, tmp_path):
    (tmp_path / "typed.txt").write_text("부\u200b산에 갔다.\nhttps://example.com/부산에/갔다", encoding="utf-8")
    assert run("tag --model MODEL --data typed.txt --out tagged.jsonl")[0] == 0
    rows = map(json.loads, (tmp_path / "tagged.jsonl").read_text(encoding="utf-8").splitlines())
    assert [row["label"] for row in rows] == [[[0, 3, "LC"]], []]
