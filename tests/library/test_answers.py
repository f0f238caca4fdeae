import copy
import json

import pytest

import kattn_core as kattn
from kattn_core.figures.drawing import Drawing
from kattn_core.library.answer import Answer

TEXT = "어제 국립중앙박물관은 부산에서 전시를 열었다."
CALLS = {
    "analyze": lambda model, corpus: kattn.analyze(model, TEXT, spans=[kattn.Span(3, 10, "OG")]),
    "scan": kattn.scan,
    "open_scan": lambda model, corpus: kattn.open_scan((_kept := kattn.scan(model, corpus)).folder),
    "claims": lambda model, corpus: kattn.claims(kattn.scan(model, corpus)),
    "evaluate": kattn.evaluate,
    "compare": lambda model, corpus: kattn.compare(model, model, corpus),
    "intervene": lambda model, corpus: kattn.intervene(model, TEXT, silence=[(0, 0)]),
}


@pytest.mark.parametrize("name", CALLS)
def test_every_study_gives_an_answer_with_every_method(name, bert, sample):
    answer = CALLS[name](bert, sample.select(3))
    assert isinstance(answer, Answer) and json.loads(json.dumps(answer)) == answer.to_json() != {}
    assert "model" in answer.to_frame() and r"\begin{tabular}" in answer.to_latex()
    figures = answer.figures().values()
    assert all(figure.lay_out(370) if isinstance(figure, Drawing) else figure.data for figure in figures)


def test_an_answer_can_be_copied(bert):
    answer = CALLS["analyze"](bert, None)
    assert copy.deepcopy(answer).entities[0].text == "국립중앙박물관"


def test_a_scan_answers_under_the_baseline_that_it_was_asked_for(bert, sample):
    scan = kattn.scan(bert, sample.select(10), baseline="grammar")
    counts = {baseline: scan.heatmap("alignment").baseline_count(baseline) for baseline in ("grammar", "position")}
    assert scan["patterns"]["alignment"]["baseline_count"] == counts["grammar"] < counts["position"]
    assert scan.to_json("position")["patterns"]["alignment"]["baseline_count"] == counts["position"]
    assert set(scan.figures()) == {"cohesion", "alignment", "dependency"}
