"""A byte-level tokenizer cuts a syllable into several tokens. Every view shows them as one."""

import re

import numpy as np
import pytest
import tiny
import transformers as hf

import kattn_core as kattn
from kattn_core.cli.terminal import for_people
from kattn_core.scoring.score import ForwardPass
from kattn_core.story import steps
from kattn_core.studies.explanation import presenter
from kattn_core.studies.sentence.presenter import tokens as token_strip
from kattn_core.studies.table import study_of
from kattn_core.text.tokens import Tokens

TEXT = "뷁쀍은 똠양꿍을 먹었다"  # rare syllables, which the tiny vocabulary has only as bytes
BYTE_PIECE = re.compile(r"[\ufffdĠ\u00e0-\u00ef]|\(\d/\d\)|“”")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    heads = {
        "name": ("roberta", hf.AutoModelForTokenClassification),
        "mask": ("roberta", hf.AutoModelForMaskedLM),
        "next": ("gpt2", hf.AutoModelForCausalLM),
    }
    return {
        task: kattn.load_model(tiny.save(tmp_path_factory.mktemp(task), *kind), device="cpu")
        for task, kind in heads.items()
    }


def test_each_character_stands_in_one_label():
    straddling = Tokens("서울 갔", tuple(range(6)), starts=(0, 0, 1, 1, 3, 3), ends=(1, 2, 2, 2, 3, 4))
    assert straddling.labels() == ["서", "", "울", "", "▁", "갔"]
    for sentence in tiny.sample().sentences[:50]:
        encoding = tiny.tokenizer("bytes")(sentence.text, add_special_tokens=False, return_offsets_mapping=True)
        starts, ends = zip(*encoding["offset_mapping"], strict=True)
        labels = Tokens(sentence.text, tuple(encoding["input_ids"]), starts, ends).labels()
        assert "".join(labels).replace("▁", "") == sentence.text.replace(" ", "")


def test_a_sentence_has_one_box_and_one_row_for_a_syllable(models):
    model = models["name"]
    analysis, attention = kattn.analyze(model, TEXT), kattn.attend(model, TEXT)
    assert [token.start for token in analysis.tokens[:3]] == [0, 0, 0]
    boxes = [chip.partition("/")[0] for chip in token_strip(analysis.result).plain.split("  ")]
    assert boxes[:2] == ["뷁", "쀍"] and "".join(boxes) == TEXT.replace(" ", "")
    assert "".join(token["label"] for token in kattn.intervene(model, TEXT)["tokens"]) == TEXT.replace(" ", "")

    shown = attention.by_syllable()
    assert shown.labels[:2] == ("뷁", "쀍") and np.allclose(shown.weights.sum(axis=-1), 1, atol=1e-5)
    assert shown.weights[1, 2, 0, 1] == pytest.approx(attention.weights[1, 2, :3, 3:6].sum() / 3, abs=1e-6)
    from_a_later_byte = ForwardPass.of(model, model.tokenizer(TEXT)).attention("raw", "subword", range(1, 6))
    assert from_a_later_byte.by_syllable().labels == ("쀍",)
    for view in (kattn.head_view, kattn.model_view):
        assert view(attention, second_start=6) == view(shown, second_start=2)
    drawing = kattn.head_figure(model, TEXT, head=(1, 2)).html()
    assert drawing.count(">뷁<") == 2 * drawing.count("<svg")  # as a query and as a key

    read = steps.read_sentence(ForwardPass.of(model, model.tokenizer(TEXT)))
    assert not BYTE_PIECE.search(" ".join(steps.one_head(read, *steps.usual_look(read)).words))


@pytest.mark.parametrize(
    ("task", "text", "settings"),
    [
        ("name", TEXT, {"span": kattn.Span(0, 2, "PS")}),
        ("mask", "뷁쀍은 ▢을 먹었다", {"answer": "똠", "against": "꿍뷁"}),
        ("next", TEXT, {"answer": "똠꿍", "against": "뷁"}),
        ("next", TEXT, {"reply": True, "answer": "똠꿍"}),
    ],
)
def test_an_explanation_shows_no_byte(task, text, settings, models, monkeypatch):
    drawn = []
    monkeypatch.setattr(presenter, "arcs_drawing", lambda sentence, arcs, _: drawn.append((sentence.text, arcs)))
    result = kattn.explain(models[task], text, **settings).result
    assert not BYTE_PIECE.search(for_people(filter(None, presenter.present(result))))
    [(line, arcs)] = drawn
    assert not BYTE_PIECE.search(line) and all(line.count(letter) <= 1 for letter in "쀍양▢")
    assert all(line[slice(*end)].strip() for arc in arcs for end in (arc.query, arc.key))
    assert len({(arc.query, arc.key, arc.colour) for arc in arcs}) == len(arcs)


def test_a_hidden_syllable_has_one_row_of_guesses(models):
    [row] = kattn.fill_mask(models["mask"], TEXT, 0, 1, count=300)
    assert row["token"] == "뷁" and not any("\ufffd" in filler["text"] for filler in row["fillers"])


def test_an_atlas_draws_one_arc_between_two_syllables(models):
    result = kattn.atlas(models["name"], tiny.sample().select(limit=12)).result
    assert not BYTE_PIECE.search(for_people(study_of(result).present(result)))
    examples = [example for card in result.heads for example in card.examples]
    assert examples and all(
        len({(link.query, link.key) for link in each.links}) == len(each.links) for each in examples
    )
