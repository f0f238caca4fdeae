"""The pages without a browser: what they compute, and that odd models and sentences get no fault."""

import pytest
from browsing import ROOT
from streamlit.testing.v1 import AppTest

from kattn_core.attention.probe import Probe
from kattn_core.checkpoints import registry

VIEWS = [
    ("sentence", {}),
    ("sentence", {"section": "link", "view": "matrix", "unit": "morpheme", "weighting": "norm"}),
    ("sentence", {"section": "correct", "view": "model", "unit": "word"}),
    ("heads", {"off": "0.1", "cut": "dependency"}),
    ("compare", {"measure": "excess"}),
    ("basics", {}),
    ("basics", {"section": "mask"}),
    ("basics", {"section": "query"}),
    ("models", {}),
    ("models", {"section": "add"}),
]


def opened(page, **state):
    app = AppTest.from_file(str(ROOT / "pages" / f"{page}.py"), default_timeout=120)
    app.query_params.update(state)
    return app.run()


@pytest.mark.parametrize(
    ("kind", "text", "language"),
    [("decoder", "뷁 😀 부산에 갔다. 서울은 멀다.", "ko"), ("base", "부산", "en"), ("tagger", ".", "ko")],
)
def test_no_view_faults(kind, text, language, home, family_model, base_folder, tagger_folder, caplog):
    folders = {"decoder": family_model("llama").checkpoint.folder, "base": base_folder, "tagger": tagger_folder}
    model = registry.add(str(folders[kind]))
    for page, state in VIEWS:
        app = opened(page, model=model, text=text, lang=language, other=model, base=model, **state)
        assert not app.exception and len(app.title) == 1
        assert "A page failed" not in caplog.text, caplog.text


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
