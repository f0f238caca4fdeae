"""What a scan says in words, on heads whose attention is known."""

import json

import numpy as np
import pytest
import tiny
from planted import noun_and_name_heads, plant

import kattn_core as kattn
from kattn_core import InputError, Slice, Span
from kattn_core.cli.terminal import for_people
from kattn_core.figures.blocks import Columns
from kattn_core.figures.heatmaps import grid_chart
from kattn_core.figures.markup import in_line
from kattn_core.scans import repository
from kattn_core.scans.scanner import Scanner, kept_scan
from kattn_core.scans.slices import ViewRequest
from kattn_core.scoring.options import WithScoring
from kattn_core.studies.scan import presenter
from kattn_core.studies.scan.schema import ScanRequest
from kattn_core.studies.table import study_of


def said(answer):
    return for_people(study_of(answer.result).present(answer.result))


@pytest.fixture(scope="module")
def planted(bert, sample):
    return plant(bert, sample, noun_and_name_heads, 1, 2)


@pytest.fixture(scope="module")
def scan(planted, sample):
    return kattn.scan(planted, sample, placebo=True)


def test_a_scan_leads_with_the_head_that_follows_names_and_no_other(scan):
    cohesion, alignment = said(scan).splitlines()[:2]
    assert alignment.startswith("Alignment: in 1 head (★ 0.1), the token after a name looks back at it more")
    assert cohesion.startswith("Cohesion: in no head is it clear")
    assert "Alignment: ordinary nouns earn 0 ★ and names 1.\n" in said(scan)


def test_too_little_data_leads_with_that(planted, sample):
    lines = said(kattn.scan(planted, sample.select(5))).splitlines()[:2]
    assert all("there is too little data to say whether" in line for line in lines)


def test_the_samples_spans_are_never_called_gold(scan, bert, sample):
    few = sample.select(3)
    for answer in (scan, kattn.claims(scan), kattn.compare(bert, bert, few)):
        exported = answer.to_latex() + answer.to_frame().to_csv() + answer.methods() + answer.result.origin().caption()
        assert "gold" not in (exported + said(answer)).lower() and "model-labelled" in exported
    mine = kattn.scan(bert, kattn.Corpus("sample", few.sentences))
    assert "gold spans" in mine.result.origin().caption()


@pytest.mark.parametrize(
    ("baseline", "words"),
    [
        ("position", "position, "),
        ("word", "position and word boundaries, "),
        ("grammar", "position, words and grammar, "),
    ],
)
def test_a_claim_names_the_baseline_that_it_was_judged_under(baseline, words, bert, sample):
    claims = kattn.claims(kattn.scan(bert, sample.select(3)), baseline=baseline)["claims"]
    assert f"; beyond {words}there is too little data" in claims[0]["sentence"]


def test_the_placebos_two_maps_share_a_colour_scale(scan):
    real, nouns = scan.result.patterns["alignment"], scan.result.placebo["alignment"]
    columns = presenter.placebo_maps("alignment", real, nouns, scan.result).columns
    limits = [column[0].draw().data[0].zmax for column in columns]
    assert limits == [max(np.abs(real.excess).max(), np.abs(nouns.excess).max())] * 2
    assert np.abs(real.excess).max() != np.abs(nouns.excess).max()


def test_a_slice_that_only_one_pattern_has_leaves_the_heatmaps_level(scan):
    blocks = presenter.present(scan.summary(ViewRequest(where=Slice(follows="subject"))))
    row = next(block for block in blocks if isinstance(block, Columns))
    assert len({column[0].draw().layout.margin.t for column in row.columns}) == 1
    taller = [grid_chart("other", [[0.0]], "A title", "with", "subtitles")]
    layouts = [column[0].draw().layout for column in in_line([*row.columns, taller])]
    assert len({(layout.margin.t, layout.height) for layout in layouts}) == 1


def test_a_saved_scan_gets_the_placebo_that_it_would_have_had(run, tagger, bert, sample):
    run("scan --data sample --limit 20 --min-distance 3 --weighting raw --model MODEL --out mine")
    code, _, refusal = run("scan --saved mine --placebo --model", bert.checkpoint.folder)
    assert code == 2 and "needs the model that made the scan: tiny-tagger" in refusal
    added = json.loads(run("scan --saved mine --placebo --model MODEL --json")[1])["placebo"]
    wanted = kattn.scan(tagger, sample.select(20), min_distance=3, weighting="raw", placebo=True)["placebo"]
    assert added == kattn.open_scan("mine")["placebo"] == wanted


def test_a_renamed_copy_is_not_scanned_again_and_is_exported_under_its_new_name(bert, sample, home, tmp_path):
    scans, steps = {}, []
    for name in ("old.txt", "new.txt", "old.txt"):
        corpus, steps = kattn.read_corpus(tiny.inline(tmp_path / name, sample.select(3))), []
        scans[name] = kept_scan(Scanner(bert, corpus, WithScoring()), steps.append)
        assert len(scans) == 1 or steps[0].done == 3
    (tmp_path / "scan.zip").write_bytes(repository.export_scan(scans["new.txt"].folder))
    assert "on 3 sentences of new" in kattn.open_scan(tmp_path / "scan.zip").result.origin().caption()
    assert sorted(saved.data for saved in repository.kept_scans().values()) == ["new.txt", "old.txt"]
    assert [scan.heatmap("cohesion").basis.data for scan in scans.values()] == ["old.txt", "new.txt"]
    assert len({repository.import_scan(repository.export_scan(scan.folder), "a.zip") for scan in scans.values()}) == 2


def test_a_sentence_leads_with_its_strongest_link(bert):
    text, back = "어제 부산에 갔다", lambda layout: np.eye(len(layout.tokens), k=-1)[None, None]
    model = plant(bert, [kattn.Sentence(text)], back, 1, 1)
    analysis = kattn.analyze(model, text, spans=[Span(3, 5, "LC")], min_distance=0)
    assert "At layer 0, head 0, the token after “부산” gives it 100% of its attention." in said(analysis)


def test_a_comparison_leads_with_what_changed(bert, planted, sample, family_model):
    blind = plant(bert, sample, lambda layout: noun_and_name_heads(layout)[:, [0, 0]], 1, 2, name="b", revision="b")
    told = said(kattn.compare(planted, blind, sample, patterns=["alignment"]))
    assert "head 0.1 differs most" in told and "It is clearly higher in 1 head of bert" in told
    assert told.count("The tokenizer fused") == 1 and "0 heads" not in told
    unrelated = kattn.compare(bert, family_model("bert", seed=1), sample.select(3))
    assert "Their heads are unrelated, so only depths can be compared." in said(unrelated)
    assert "clearly higher" not in said(unrelated)


def test_a_count_may_have_thousands_and_a_decimal_comma_is_named():
    assert ScanRequest.from_text({"min_distance": "1,000"}).min_distance == 1000
    for texts in ({"min_distance": "1,5"}, {"least_effect": "0,020"}):
        with pytest.raises(InputError, match="comma could be a decimal mark"):
            ScanRequest.from_text(texts)
