from dataclasses import replace

import pytest

import kattn_core as kattn
from kattn_core.evaluation.presenter import error_lines, leading
from kattn_core.evaluation.schema import GroupScores


@pytest.fixture(scope="module")
def said(tagger, sample):
    measured = kattn.evaluate(tagger, sample.select(3)).result
    return lambda **types: next(leading(replace(measured, recall=0.8, precision=0.9, types=types))).text


def scores(f1, names=100, reach=0.05):
    return GroupScores(f1, f1, f1, names, names, f1 - reach, f1 + reach)


def test_a_test_leads_with_what_its_figures_mean(said):
    assert said(PS=scores(0.9), LC=scores(0.8), OG=scores(0.7)) == (
        "The model gets 80.0% of the labelled names exactly right, and 10.0% of the names that it gives are wrong. "
        "It does best on PS (person), and worst on OG (organisation)."
    )


@pytest.mark.parametrize("other", [scores(0.85), scores(0.2, names=5)], ids=["within chance", "few names"])
def test_no_type_is_called_the_worst_on_thin_evidence(said, other):
    assert "worst" not in said(PS=scores(0.9), OG=other)


def test_a_model_that_gives_no_names_has_none_wrong(said):
    assert said(PS=GroupScores(0, 0, 0, 40, 0)) == "The model finds no names in these sentences."


def test_an_error_gives_each_tags_chance_once(tagger):
    wrong = kattn.Corpus("wrong", (kattn.Sentence("이순신은 부산에 갔다.", (kattn.Span(9, 11, "PS"),)),))
    error = kattn.evaluate(tagger, wrong, errors=True).result.errors[0]
    error = replace(error, gold_tag=error.runner_up.tag, gold_probability=error.runner_up.probability)
    assert (
        error_lines(error)[-1] == f"{error.tag} {error.confidence:.0%}, {error.gold_tag} {error.gold_probability:.0%}"
    )
