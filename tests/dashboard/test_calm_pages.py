"""What the pages say at first: the model menu, the card that follows a question, and whose a span is."""

import json
import shutil

import pytest
from browsing import ROOT
from streamlit.testing.v1 import AppTest

from kattn_core.loading import registry
from kattn_core.studies.atlas.presenter import heads_following
from kattn_core.studies.atlas.schema import kept_atlas


def opened(page, **state):
    app = AppTest.from_file(str(ROOT / "pages" / f"{page}.py"), default_timeout=240)
    app.query_params.update(state)
    return app.run()


def menu(app, label):
    return next(box for box in app.selectbox if box.label == label)


@pytest.fixture
def two_runs(home, tagger_folder):
    for name, minute in (("base-ner-00aa11", 10), ("base-ner-00aa12", 40)):
        record = shutil.copytree(tagger_folder, home / "models" / name) / "kattn.json"
        shutil.copytree(tagger_folder, record.parent / "checkpoints/checkpoint-5", dirs_exist_ok=True)
        finished = {"finished": f"2026-03-05T09:{minute}:00"}
        record.write_text(json.dumps(json.loads(record.read_text("utf-8")) | finished), "utf-8")


@pytest.mark.usefixtures("two_runs")
def test_the_model_menu_tells_runs_apart_and_lists_no_checkpoints():
    checkpoint = registry.relatives("base-ner-00aa11")[-1]
    labels = menu(opened("models"), "Model").options
    assert "checkpoint-" in checkpoint and not any("checkpoint-" in label for label in labels)
    assert [label[:18] for label in labels[1:3]] == ["Model: 03-05 09:10", "Model: 03-05 09:40"]
    assert "Model: xlm-roberta-base (FacebookAI)" in labels
    assert menu(opened("models", model=checkpoint), "Model").value == checkpoint
    others = menu(opened("compare", model="base-ner-00aa11", on="corpus"), "Second model").options
    assert {label.partition("/")[0] for label in others if "checkpoint-" in label} == {"base-ner-00aa11"}


@pytest.mark.usefixtures("home")
def test_after_a_question_the_card_is_that_of_its_first_answer():
    app = opened("heads", layer="0", head="0")
    for rule in ("any_at_same_token", "particle_at_own_word"):
        menu(app, "Ask").set_value(rule).run()
        layer, head = heads_following(kept_atlas("starter"), rule)[0]
        assert app.header[0].value == f"Layer {layer}, head {head}"


@pytest.mark.usefixtures("home")
def test_a_users_own_span_is_told_from_the_models(particle_reader):
    model = registry.add(str(particle_reader.checkpoint.folder))
    app = opened("why", model=model, text="어제 우리는 부산에서 편지를 보냈다", span="7-9-PS")
    [names] = [group.options for group in app.button_group if group.label == "Name"]
    assert [name.endswith("not the model's") for name in names] == [False, True]


@pytest.mark.usefixtures("home")
def test_a_long_pair_is_told_to_do_what_its_page_allows(base_folder, monkeypatch):
    monkeypatch.setattr("kattn_core.figures.bertviz.MAX_LINES", 100)
    [error] = opened("basics", model=registry.add(str(base_folder)), section="pair").error
    assert error.value.endswith("Shorten the text.")
