"""Where rules match, and what they do to a tagger's names."""

import unicodedata

import pytest

from kattn_core.base.messages import InputError
from kattn_core.text import mending
from kattn_core.text.mending import Rule, Rules, mended, rules_like, shape
from kattn_core.text.sentence import Span


def found(text, *rules):
    return [(text[span.start : span.end], span.type) for span in Rules(rules).matches(text)]


def test_a_shape_lets_any_run_of_digits_stand_for_another():
    assert shape("2003나8816") == shape("2019나7") == shape(shape("2019나7")) != shape("2019가7")
    rule = Rule("shape", "2003나8816", "CASE")
    assert found("사건 2019나7, 99나123은 제2019나7호와 2019나 7", rule) == [("2019나7", "CASE"), ("99나123", "CASE")]


@pytest.mark.parametrize(
    "text, count",
    [
        *[("삼성", 1), ("삼성은 크다.", 1), ("그 회사는 삼성이다.", 1), ("(삼성)과 LG·삼성, 삼성 본사", 3)],
        *[("삼성동에 산다.", 0), ("르노삼성은 크다.", 0), ("삼성SDI와 삼성2", 0), ("삼", 0), ("", 0)],
    ],
)
def test_a_text_matches_from_the_start_of_a_word_to_its_end_or_a_particle(text, count):
    assert found(text, Rule("text", "삼성", "OG")) == [("삼성", "OG")] * count


def test_a_number_does_not_end_at_its_own_comma_or_point():
    assert found("112,000원과 112.5도, 112, 그리고 112.", Rule("text", "112", "OG")) == [("112", "OG")] * 2


def test_a_number_does_not_start_at_its_own_comma_or_point():
    assert found("3.5배, 1,200배와 5배, 끝.7배", Rule("shape", "2배", "O")) == [("5배", "O"), ("7배", "O")]


def test_a_suffix_may_follow_unless_it_makes_a_verb():
    assert found("유리님이 유리한 자리에 앉았다.", Rule("text", "유리", "PS")) == [("유리", "PS")]


def test_the_longest_match_wins_and_then_the_earlier_rule():
    rules = Rule("text", "서울", "LC"), Rule("regex", r"서울 \w+법원", "OG"), Rule("text", "서울", "PS")
    assert found("서울 고등법원 앞, 서울", *rules) == [("서울 고등법원", "OG"), ("서울", "LC")]
    assert found("112", Rule("shape", "7", "QT"), Rule("text", "112", "OG")) == [("112", "QT")]
    assert found("서울 고등학교", Rule("text", "서울 고등", "OG"), rules[0]) == [("서울", "LC")]


def test_offsets_are_those_of_the_text_as_given():
    name = unicodedata.normalize("NFD", "한빛\u00a0은행")
    text = f"\u200b12월 {name}은 3나4"
    rules = Rule("text", "한빛 은행", "OG"), Rule("shape", "0나0"), Rule("regex", r"\d*월? ?(?=한)", "DT")
    assert found(text, *rules) == [("12월", "DT"), (name, "OG"), ("3나4", "O")]


def test_a_match_removes_the_names_that_it_overlaps():
    matches = Rules([Rule("shape", "0나0"), Rule("text", "대법원", "OG")]).matches("2003나8816 대법원 부산")
    names = [Span(0, 4, "DT"), Span(5, 9, "QT"), Span(10, 12, "PS"), Span(14, 16, "LC")]
    assert mended(names, matches) == (Span(10, 13, "OG"), Span(14, 16, "LC"))


def test_kiwi_is_asked_only_where_hangul_follows_a_match(monkeypatch):
    asked = []
    monkeypatch.setattr(mending, "morphemes", lambda text: asked.append(text) or ())
    for text in ("삼성 본사", "부산에 갔다", "삼성, 그리고", "삼성은"):
        found(text, Rule("text", "삼성", "OG"))
    assert asked == ["삼성은"]


def test_a_regular_expression_that_never_ends_is_stopped():
    with pytest.raises(InputError, match="takes too long"):
        found("가" * 80 + "!", Rule("regex", "(가|가가)+$", "OG"))


@pytest.mark.parametrize(
    "text, words, kind, wanted",
    [
        ("사건 2003나8816을 본다", "2003", "O", [("shape", "2003나8816"), ("text", "2003나8816")]),
        ("약 3.5배 컸다", "5배", "O", [("shape", "3.5배"), ("text", "3.5배")]),
        ("2. 결론", "2", "O", [("shape", "2."), ("text", "2.")]),
        ("어제 112에 신고했다", "112", "OG", [("text", "112"), ("shape", "112")]),
        ("한빛은행이 왔다", "한빛은행", "OG", [("text", "한빛은행")]),
        ("어제 112신고를 했다", "112", "OG", [("regex", r"(?<=\b)112(?=신고)")]),
        ("르노삼성 본사", "삼성", "OG", [("regex", r"(?<=\b르노)삼성(?=)")]),
    ],
)
def test_any_correction_has_a_rule_that_makes_it_again(text, words, kind, wanted):
    correction = Span(text.index(words), text.index(words) + len(words), kind)
    offered = rules_like(text, correction)
    assert [(rule.kind, rule.pattern) for rule in offered] == wanted
    for rule in offered:
        before = [Span(correction.start, correction.end, "QT")]
        assert mended(before, Rules([rule]).matches(text)) == (() if kind == "O" else (correction,))


def test_slow_expressions_share_one_allowance_over_all_the_texts():
    rules = Rules([Rule("regex", "(가|가가)+$", "OG")] * 20)
    with pytest.raises(InputError, match="takes too long"):
        for _ in range(100_000):
            rules.matches("가" * 24 + "!")
