"""Whatever its layout, a file is read rightly or refused by cause."""

import json

import layouts
import pytest
from corpus_writers import json_lines, read_bytes
from layouts import EXACT, GOLD, LISTED, PLAIN, REFUSED, SPACED

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.files import read_files
from kattn_core.corpora.options import ReadOptions
from kattn_core.text.sentence import Span


def read(data, name="data", **options):
    return read_bytes(data.encode() if isinstance(data, str) else data, name, ReadOptions(**options))


def entities(sentences):
    return [[(entity["text"], entity["type"]) for entity in sentence.entities()] for sentence in sentences]


@pytest.mark.parametrize("name", EXACT)
def test_a_layout_that_records_its_text(name):
    corpus = read(EXACT[name])
    assert [(s.text, s.spans) for s in corpus] == [(s.text, s.spans) for s in GOLD]
    assert all(isinstance(note, Message) for note in corpus.notes)
    assert read(EXACT[name], format=corpus.format).sentences == corpus.sentences


@pytest.mark.parametrize("name", SPACED)
def test_a_layout_of_tokens_alone(name):
    corpus = read(SPACED[name])
    assert [sentence.text for sentence in corpus] == [" ".join(layouts.words(sentence)) for sentence in GOLD]
    assert entities(corpus) == entities(GOLD) and corpus.labelled


@pytest.mark.parametrize("name", PLAIN)
def test_metadata_is_no_label(name):
    assert [(s.text, s.spans) for s in read(PLAIN[name])] == [(s.text, None) for s in GOLD]


@pytest.mark.parametrize("name", REFUSED)
def test_labels_that_would_go_unread_are_refused(name):
    data, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as caught:
        read(data)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", LISTED)
def test_a_field_that_no_format_defines_is_listed(name):
    data, field = LISTED[name]
    corpus = read(data)
    assert corpus.sentences[0].text.replace(" ", "") == GOLD[0].text.replace(" ", "")
    assert not corpus.labelled or entities(corpus) == entities(GOLD)
    assert any("not read" in note and repr(field) in note for note in corpus.notes)


@pytest.mark.parametrize(
    ("name", "format"), [("keywords", "json"), ("tags after /", "text"), ("other marks in a column", "csv")]
)
def test_naming_the_format_reads_the_text_alone(name, format):
    corpus = read(REFUSED[name][0], format=format)
    assert not corpus.labelled and "나루미" in corpus.sentences[0].text


def test_a_marked_column_beside_a_plain_one_is_read_when_named():
    corpus = read(REFUSED["source and target"][0], text_column="target")
    assert [(s.text, s.spans) for s in corpus] == [(s.text, s.spans) for s in GOLD]


@pytest.mark.parametrize(("name", "unit"), [("utf-16 offsets", "utf-16"), ("crlf as one", "crlf as one")])
def test_a_record_can_say_what_its_offsets_count(name, unit):
    assert entities(read(json_lines([json.loads(REFUSED[name][0]) | {"offsets": unit}]))) == [[("목포", "LC")]]


def test_commas_in_a_text_file_part_no_columns():
    lines = ["목포,여수", "순천,광양도 멀다.", "나주,화순도 멀다."]
    assert [sentence.text for sentence in read("\n".join(lines), "a.txt")] == lines


@pytest.mark.parametrize("gap", [" -X- _ ", "\t"])
def test_a_type_may_hold_a_space(gap):
    assert entities(read(f"나루미가{gap}B-사람 이름\n갔다{gap}O\n")) == [[("나루미가", "사람 이름")]]


def test_the_contests_marked_line_may_cut_a_morpheme():
    corpus = read(
        "; 한미 회담을 했다\n$<한:LC><미:LC> 회담을 했다\n1\t한미\tB_LC\n2\t회담을\tO\n3\t했다\tO\n\n"
        + EXACT["2016 contest"].decode().replace("\tNNG", "")
    )
    assert corpus.sentences[0].spans == (Span(0, 1, "LC"), Span(1, 2, "LC"))
    assert any("1 sentence whose tags differ" in note and note.level == "warning" for note in corpus.notes)


def test_entities_in_conllu_keep_their_tree():
    corpus = read(EXACT["conllu with NE"])
    assert corpus.format == "conllu" and corpus.has_trees and corpus.labelled


@pytest.mark.parametrize(
    "name", ["kmou", "conllu with NE", "tokens beside a text of another name", "gliner with a text"]
)
def test_words_are_kept(name):
    assert read(EXACT[name]).sentences[0].word_starts == (0, 3, 5, 8, 10, 12)


def test_words_are_kept_as_far_as_morphemes_are_written():
    assert read(EXACT["2016 contest"]).sentences[0].word_starts == (0, 3, 5, 8, 10, 12, 13, 14)
    assert read("B.\tB-PER\nYoung\tI-PER\nwon\tO\n").sentences[0].word_starts == (0, 3, 9)


def test_characters_are_no_words():
    for data in (EXACT["tags of characters"], "목\tB-LC\n포\tI-LC\n \tO\n끝\tO\n", EXACT["prodigy"]):
        assert read(data).sentences[0].word_starts is None
    assert read("목\tB-LC\n \tO\n끝\tO\n", format="conll").sentences[0].word_starts is None


def test_an_events_trigger_is_no_entity():
    lines = "T1\tPS 0 3\t나루미\nT2\tMove 12 14\t갔다\nE1\tMove:T2 Agent:T1\n"
    corpus = read_files([("a.ann", lines.encode()), ("a.txt", GOLD[0].text.encode())])
    assert entities(corpus) == [[("나루미", "PS")]]


@pytest.mark.parametrize(("second", "is_noted"), [([[0, 4, "PS"]], True), (layouts.triples(GOLD[0]), False)])
def test_a_text_that_is_labelled_twice(second, is_noted):
    corpus = read(json_lines([*layouts.each(layouts.spanned), layouts.spanned(GOLD[0], label=second)]))
    assert any("labels differently" in note for note in corpus.notes) == is_noted
