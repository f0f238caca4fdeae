"""The grammar-matched baseline runs out of sentences first. Then a star is neither given nor refused."""

import re

import pytest
from planted import noun_and_name_heads, plant

import kattn_core as kattn
from kattn_core.scans import presenter
from kattn_core.scans.slices import ViewRequest
from kattn_core.studies.scan.presenter import cell_verdict, placebo_verdict

FOLLOWS_NAMES = (0, 1)
THIN, HALF = 40, 70


def scanned(bert, corpus, **info):
    return kattn.scan(plant(bert, corpus, noun_and_name_heads, 1, 2, **info), corpus, placebo=True)


def grammar_sentences(scan):
    table = scan.instances("grammar").query("pattern == 'alignment'")
    return table.dropna(subset="baseline_0.1")["sentence"].nunique()


@pytest.fixture(scope="module")
def thin(bert, sample):
    """Enough sentences for the two looser baselines, and not for the third."""
    scan = scanned(bert, sample.select(THIN))
    assert grammar_sentences(scan) < 30 and grammar_sentences(scan.placebo) < 30
    assert scan.heatmap("alignment").stands_out("word")[FOLLOWS_NAMES]
    return scan


def test_json_csv_and_library_give_no_answer(thin):
    alignment = thin.to_json()["patterns"]["alignment"]
    assert (alignment["stands_out"], alignment["entity_specific"]) == ([[True, True]], None)
    assert alignment["star_sentences"] == grammar_sentences(thin)
    assert thin.to_frame()["entity_specific"].isna().all()
    assert thin.heatmap("alignment").entity_specific().tolist() == [[None, None]]


def test_the_placebo_gives_no_count(thin):
    result = thin.summary(ViewRequest())
    assert "Alignment: there is too little data" in placebo_verdict(result.patterns, result.placebo).text


def test_the_figure_the_cell_and_the_report_say_why(thin):
    heatmap = thin.heatmap("alignment")
    reason = f"the strictest baseline has {grammar_sentences(thin)} sentences, and needs 30"
    assert "★: too little data" in kattn.heatmap_figure(heatmap).layout.title.text
    assert reason in cell_verdict(heatmap, FOLLOWS_NAMES, ViewRequest()).text
    report = kattn.report(thin).partition("<body>")[2]
    assert reason in report and not re.search(r"<td[^>]*>(no|0)</td>", report)


def test_a_starred_top_head_isnt_refused_by_a_half_that_is_too_small(bert, sample):
    scan = scanned(bert, sample.select(HALF))
    alignment = scan.summary(ViewRequest()).patterns["alignment"]
    best = alignment.top_heads[0]
    assert alignment.entity_specific[best.layer, best.head] and best.word_excess_low > 0.02
    assert (best.entity_specific, best.enough) == (None, False)
    assert presenter.top_heads_table({"alignment": alignment}).rows[0]["★ in this half"] == "too little data"


def test_pooled_runs_give_no_count(bert, sample, thin):
    pooled = kattn.replicate([thin, scanned(bert, sample.select(THIN), revision="another seed")])
    assert pooled["agreement"]["alignment"]["starred_in"] is pooled["patterns"]["alignment"]["entity_specific"] is None
    assert pooled.to_frame()["starred_in"].isna().all()
    assert "too little data & too little data" in pooled.to_latex()


def test_a_difference_of_few_sentences_is_neither_marked_nor_cleared(bert, sample):
    compared = kattn.compare(bert, bert, sample.select(5))
    assert compared["patterns"]["cohesion"]["score"]["difference"]["differs"] is None
