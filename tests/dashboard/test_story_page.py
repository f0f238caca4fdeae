"""The story on the Basics page."""

import pytest
from browsing import ROOT
from streamlit.testing.v1 import AppTest

from kattn_core.attention.probe import Probe
from kattn_core.dashboard.navigation import PAGES
from kattn_core.jobs import queue
from kattn_core.loading import registry

pytestmark = pytest.mark.usefixtures("home")
TEXT = "어제 우리는 부산에서 편지를 보냈다"


def opened(folder, **state):
    app = AppTest.from_file(str(ROOT / "pages" / "basics.py"), default_timeout=240)
    app.query_params.update(model=registry.add(str(folder)), **state)
    return app.run()


def words(app):
    assert not app.exception and not app.error
    return " ".join(element.proto.body for element in app.get("html"))


def test_it_is_second_in_the_menu():
    assert list(PAGES)[1] == "basics"


def test_a_model_with_no_scan_or_atlas_gets_every_step_and_starts_no_job(particle_reader):
    app = opened(particle_reader.checkpoint.folder, text=TEXT)
    assert len(app.header) == 7 and "Shin and Jang (2025)" in words(app)
    assert "rests most on the particle 에서" in words(app) and "It was a place" in words(app)
    offers = {"Scan the sample", "Measure what particles do"}
    assert offers <= {button.label for button in app.button}
    assert queue.everything() == []


def test_another_head_or_pattern_costs_no_forward_pass(particle_reader, monkeypatch):
    app, passes = opened(particle_reader.checkpoint.folder, text=TEXT), []
    monkeypatch.setattr(Probe, "__init__", lambda *_, **__: passes.append("a pass"))
    for label, value in (("Layer", "1"), ("Head", "5")):
        next(box for box in app.selectbox if box.label == label).set_value(value).run()
    assert "In head 1.5 (layer 1, head 5), the token “부산” looks most at “에서”" in words(app)
    assert passes == []


def test_a_model_with_no_tagging_head_is_given_the_examples_names(base_folder):
    said = words(opened(base_folder))
    assert "no tagging head" in said and ">신윤복</mark>" in said and "tags no name here" in said


@pytest.mark.parametrize("text", ["어제", "어제 편지를 보냈다"])
def test_a_sentence_with_no_name_says_so(particle_reader, text):
    assert "finds no name here" in words(opened(particle_reader.checkpoint.folder, text=text))


def test_a_sentence_that_is_too_long_is_refused_with_its_length(particle_reader):
    app = opened(particle_reader.checkpoint.folder, text="어제 " * 13)
    assert "13 tokens, and the story takes 12" in app.error[0].value


@pytest.mark.parametrize("text", ["뷁 😀 부산에 갔다. 서울은 멀다.", "."])
def test_a_decoder_with_byte_tokens_reaches_the_conclusion(family_model, text):
    assert "샘플" in words(opened(family_model("llama").checkpoint.folder, text=text, lang="ko"))
