"""Morphemes, what follows an entity, and sentence splitting."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import ReadOptions
from kattn_core.text import paragraphs
from kattn_core.text.morphemes import FOLLOWER_LABELS, follower, morphemes
from kattn_core.text.paragraphs import split_sentences
from kattn_core.text.unicode import nfc

FORMS = ("NFC", "NFD")
FOLLOWED = {
    "subject": "민수|가 왔다",
    "object": "우리는 목포|를 떠났다",
    "adverbial": "😀 목포|\u200b에 갔다",
    "genitive": "목포|의 밤",
    "auxiliary": "목포|는 항구다",
    "other_particle": "목포|와 여수에 갔다",
    "copula": "내 고향은 목포|다.",
    "suffix": "3명|씩 들어간다",
    "new_word": "목포| 사람이다",
    "punctuation": "목포|, 여수",
    "other": "김|씨가 왔다",
    "end": "여기는 목포| ",
}


@pytest.mark.parametrize("form", FORMS)
def test_morphemes_lie_in_the_text_as_given(form):
    text = unicodedata.normalize(form, "😀😀  목포에\u3000갔다.")
    pieces = [(nfc(text[span.start : span.end]), span.type) for span in morphemes(text)]
    assert pieces[-5:] == [("목포", "NNP"), ("에", "JKB"), ("갔", "VV+EP"), ("다", "EF"), (".", "SF")]


@pytest.mark.parametrize(
    "text", ["난 했어요", "친굽니다 철수였다", "ㅋㅋ 𠀀 👩\u200d👩 e\u0301", "a\x00b\n#목포에", "그랬대"]
)
def test_morphemes_cover_each_visible_character_once(text):
    spans = morphemes(text)
    assert all(before.end <= after.start for before, after in pairwise(spans))
    covered = "".join(text[span.start : span.end] for span in spans)
    assert [c for c in covered if c.isalnum()] == [c for c in text if c.isalnum()]


def test_blank_text_has_no_morphemes():
    assert morphemes("") == morphemes(" \u200b") == ()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", list(FOLLOWER_LABELS)[1:])
def test_what_follows_an_entity(kind, form):
    before, after = unicodedata.normalize(form, FOLLOWED[kind]).split("|")
    assert follower(before + after, morphemes(before + after), len(before)) == kind


def test_threads_share_the_analyser():
    texts = list(FOLLOWED.values()) * 3
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(morphemes, texts)) == [morphemes(text) for text in texts]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "sentences",
    [
        ["😀 비가 온다.", "우산이 있니?", "어서 가자!"],
        ["그는 야후! 코리아에서 일했다.", "정말 좋았어요!", "도전! 골든벨도 봤니?", "그렇다."],
        ["그는 Yahoo! 코리아에서 일했다.", "지금은 쉰다."],
        ["비가 온\u200b다.\u200b", "우산이 있니?"],
        ["3. 1 운동은 널리 퍼졌다.", "Dr. Kim이 그렇게 말했다."],
        ['그는 "비가 온다. 어서 가자." 하고 말했다.', "나는 따라갔다."],
        ["안내문(비가 온다. 우산을 챙겨라.)을 읽었다.", "2024. 3. 1. 행사가 열렸다."],
    ],
)
def test_a_paragraph_is_split(sentences, form):
    text = unicodedata.normalize(form, " " + "  ".join(sentences) + "\n")
    assert [nfc(text[start:end]) for start, end in split_sentences(text)] == sentences


def test_kiwi_is_not_loaded_without_a_candidate(monkeypatch):
    monkeypatch.setattr(paragraphs, "shared_kiwi", lambda: pytest.fail("loaded Kiwi"))
    assert split_sentences('값은 3.5다.\r\n\r\n "간다. 온다."라고 했다. ') == [(0, 8), (13, 28)]
    assert split_sentences(" \n") == []


def test_only_unlabelled_paragraphs_are_split():
    corpus = read_files([("data", "id,text\n7,목포에 갔다. 비가 왔다.".encode())])
    assert [(sentence.id, sentence.text) for sentence in corpus] == [("7", "목포에 갔다."), ("7", "비가 왔다.")]
    assert corpus.notes[0].startswith("Split 1 paragraph")
    assert len(read_files([("data", "목포에 갔다. 비가 왔다.".encode())], ReadOptions(keep_paragraphs=True))) == 1
    assert len(read_files([("data", "<목포:LC>에 갔다. 비가 왔다.".encode())])) == 1
