"""The pages without a browser: what they compute, and that odd models and sentences get no fault."""

import shutil

import pytest
import tiny
from browsing import ROOT
from streamlit.testing.v1 import AppTest

from kattn_core.attention.probe import Probe
from kattn_core.dashboard.logins import password
from kattn_core.jobs import queue
from kattn_core.loading import registry

VIEWS = [
    ("sentence", {"section": "scores"}),
    ("sentence", {"section": "heads", "baseline": "grammar", "patterns": "last_to_after"}),
    ("sentence", {"section": "link", "view": "matrix", "unit": "morpheme", "weighting": "norm"}),
    ("sentence", {"section": "correct", "view": "model", "unit": "word"}),
    ("why", {"check": "yes", "span": "0-1-PS"}),
    ("heads", {"off": "0.1", "cut": "dependency"}),
    ("heads", {"section": "sentence"}),
    ("compare", {"measure": "excess"}),
    ("basics", {"section": "story"}),
    ("basics", {"section": "pair"}),
    ("basics", {"section": "mask"}),
    ("basics", {"section": "query"}),
    *(("models", {"section": section}) for section in ("overview", "add", "jobs", "stored")),
    *(("tag", {"section": section}) for section in ("tag", "train")),
]
pytestmark = pytest.mark.usefixtures("home")


def opened(page, **state):
    app = AppTest.from_file(str(ROOT / "pages" / f"{page}.py"), default_timeout=120)
    app.query_params.update(state)
    return app.run()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "text", "language", "refusals"),
    [
        ("decoder", "뷁 😀 부산에 갔다. 서울은 멀다.", "ko", ["basics mask"]),
        ("base", "부산", "en", ["why ", "heads ", "heads sentence", "compare "]),
        ("tagger", ".", "ko", ["basics mask"]),
    ],
)
def test_every_view_draws_or_gives_the_expected_refusal(kind, text, language, refusals, request, caplog):
    folders = {"base": "base_folder", "tagger": "tagger_folder"}
    decoder = request.getfixturevalue("family_model")("llama").checkpoint.folder
    model, refused = registry.add(str(request.getfixturevalue(folders[kind]) if kind in folders else decoder)), []
    for page, state in VIEWS:
        app = opened(page, model=model, text=text, lang=language, other=model, base=model, **state)
        assert not app.exception and len(app.title) == 1
        assert "A page failed" not in caplog.text, caplog.text
        if app.error:
            refused.append(f"{page} {state.get('section', '')}")
            assert "--" not in app.error[0].value.replace("\\", "")
    assert refused == refusals


@pytest.mark.parametrize("file", [pytest.param("models.json", marks=pytest.mark.slow), "jobs.sqlite"])
def test_a_damaged_state_file_is_named_and_blocks_no_sentence(file, home, tagger_folder, request):
    """Without models.json, which says how to read the others' labels, only the starter can be trusted."""
    tiny.edited(tagger_folder, home / "models/own")
    model = request.getfixturevalue("starter").info.name if file == "models.json" else "own"
    (home / file).write_bytes(b"damaged" * 200)
    app = opened("sentence", model=model, text="부산에 갔다.")
    assert f"{file} in KATTN" in app.warning[0].value and len(app.text_input) > 0
    assert any("1. 부산 (LC)" in element.proto.body for element in app.get("html"))


def test_an_empty_secret_is_replaced(tmp_path, monkeypatch):
    tokens = set()
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "secret").touch()
        monkeypatch.setenv("KATTN_HOME", str(tmp_path / name))
        tokens |= {password("visitor"), password("owner")}
    assert len(tokens) == 4


def test_a_huge_range_in_an_address_is_harmless(tagger_folder):
    model = registry.add(str(tagger_folder))
    assert not opened("heads", model=model, cut="cohesion", cut_layers="0-9999999999").error
    assert len(opened("heads", model=model, section="knockout", ranges="0-9999999999").button) > 0


def test_too_few_sentences_are_refused_before_queueing():
    app = opened("tag", section="train", train="own", limit="5", **{"from": "sample"})
    assert "too few to hold 5% out" in app.error[0].value and queue.everything() == []
    assert "Start training" not in [button.label for button in app.button]


def test_changing_layer_head_or_span_costs_no_forward_pass(home, tagger_folder, sample, monkeypatch):
    model, passes = registry.add(str(tagger_folder)), []
    apps = [
        opened("sentence", model=model, text=sample.sentences[0].text, layer="0", head="0"),
        opened("basics", model=model, section="query"),
    ]
    monkeypatch.setattr(Probe, "__init__", lambda *_, **__: passes.append("a pass"))
    for app, labels in zip(apps, (("Layer", "Head", "Span"), ("Layer", "Head")), strict=True):
        for label in labels:
            next(box for box in app.selectbox if box.label == label).set_value("1").run()
        assert (app.query_params["layer"], len(app.error)) in ((["1"], 0), ("1", 0))
    assert passes == []


def test_a_name_that_occurs_twice_has_two_labels_on_the_why_page(particle_reader):
    model = registry.add(str(particle_reader.checkpoint.folder))
    app = opened("why", model=model, text="우리는 부산에서 부산에서 편지를 보냈다")
    [names] = [group for group in app.button_group if group.label == "Name"]
    assert len({option for option in names.options if "부산" in option}) == 2


@pytest.mark.parametrize("versions", [["version-1", "version-1-unfinished"], ["version-2"]], ids=["1", "2"])
def test_each_finished_job_opens_from_the_list(versions, home, caplog):
    for version in versions:
        shutil.copytree(ROOT / "tests/stored" / version, home, dirs_exist_ok=True)
    for job in queue.active():
        queue.cancel(job.id)
    done = [job for job in queue.everything() if job.state == "done" and job.kind != "scan"]
    assert len(done) > 3
    for job in done:
        app = opened("models", section="jobs", job=job.id)
        assert not app.error and not app.exception, (job.kind, caplog.text)


def test_a_link_with_a_corpus_own_type_name_is_explained(particle_reader):
    model = registry.add(str(particle_reader.checkpoint.folder))
    app = opened("why", model=model, text="우리는 부산에서 편지를 보냈다", span="4-6-LOC")
    assert not app.error and app.query_params["span"] in ("4-6-LC", ["4-6-LC"])
