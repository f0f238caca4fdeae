"""`make lint` checks that every template has its Korean. These check the Korean itself, and how it is used."""

import re
from string import Formatter

import pytest

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.base.messages import Message, catalogue, language, say, worded
from kattn_core.base.result import about_model
from kattn_core.corpora.files import read_files
from kattn_core.text.unicode import has_hangul
from kattn_core.training.splits import require_enough

KOREAN = catalogue("ko")


@pytest.fixture
def korean():
    token = language.set("ko")
    yield
    language.reset(token)


def fields(template):
    """But for those that only choose an English plural's ending."""
    return {parts[1:] for parts in Formatter().parse(template) if parts[1] is not None and "/" not in parts[2]}


def test_each_translation_has_its_templates_values():
    assert len(KOREAN) > 1000
    assert [english for english, korean in KOREAN.items() if fields(english) != fields(korean)] == []


def test_no_particle_depends_on_how_a_value_ends():
    particle = re.compile(r"}[”’'\"]?(?:[은는이가을를와과]|으?로)(?![가-힣])")
    assert list(filter(particle.search, KOREAN.values())) == []


def test_no_message_for_a_page_advises_a_flag(korean):
    with pytest.raises(InputError) as caught:
        require_enough("a.txt", 3)
    assert "--eval-data" in str(caught.value) and "--" not in worded(caught.value.message)


def test_a_users_own_words_are_never_translated(korean):
    note = about_model("baseline", Message("Training goes on from the tagging head of {name}.", name="Score"))
    assert worded(note) == "baseline: Score의 태깅 헤드에서 이어서 학습합니다."
    assert (worded("Score"), say("Score")) == ("Score", "점수")


def test_a_stored_result_is_worded_in_the_language_of_whoever_opens_it(tagger, sample, korean):
    opened = kattn.open_scan((scan := kattn.scan(tagger, sample.select(3))).folder)
    assert opened.notes() == scan.notes() and all(map(has_hangul, map(worded, opened.notes())))
    assert any(note.startswith("Warning: 3 of these 3") for note in opened.to_json()["notes"])


def test_a_readers_error_with_its_place(korean):
    with pytest.raises(InputError) as caught:
        read_files([("{0}.jsonl", '{"text": "부산에 갔다"}\n{"text": 7}'.encode())])
    assert worded(caught.value.message).startswith("{0}.jsonl, 2번째 줄: ")


def test_a_count_of_one_takes_the_singular():
    counted = [Message("{count:,} entit{count:y/ies}", count=count) for count in (1, 1001)]
    assert counted == ["1 entity", "1,001 entities"]
