"""The first answer is short, and says nothing absurd at the edges."""

import math
import re
from contextvars import copy_context
from dataclasses import replace

import numpy as np
import planted
import pytest
from wcwidth import wcswidth

import kattn_core as kattn
from kattn_core.base.messages import language
from kattn_core.cli.main import main
from kattn_core.cli.terminal import for_people, in_brief
from kattn_core.figures.blocks import Chart, Columns, Folded, Notes, Table, Text
from kattn_core.figures.markup import Chip, token_strip
from kattn_core.scans.presenter import heatmap
from kattn_core.scans.repository import shipped_folder
from kattn_core.studies.ablation.presenter import sets
from kattn_core.studies.ablation.schema import JudgedSet
from kattn_core.studies.atlas.schema import kept_atlas
from kattn_core.studies.edits.schema import shipped_edits
from kattn_core.studies.table import study_of


def said(result):
    return for_people(study_of(result).present(result))


def test_folds_grids_small_print_and_long_tables_wait_for_details():
    grid = Chart("grid", dict, "A grid", np.zeros((2, 2)))
    blocks = [
        Text("The answer", "lead"),
        Columns([[grid, Text("Small print", "note"), Notes(["Set aside"])]]),
        Folded("A fold", [Text("Inside")]),
        Table("long", [{"Row": f"row {number}"} for number in range(25)]),
    ]
    rows = [f"row {number}" for number in range(10)]
    wanted = ["The answer", "Note: Set aside", "Row", *rows, "… 15 more", "Add --details for the rest."]
    assert in_brief(blocks).splitlines() == wanted
    assert all(text in for_people(blocks) for text in ("A grid", "Small print", "Inside", "row 24"))
    assert in_brief(blocks[:1]) == "The answer"


def test_a_full_sized_models_answers_fit_a_screen():
    scan = kattn.open_scan(shipped_folder())
    for result in (scan.result, kattn.claims(scan).result, kept_atlas("starter"), shipped_edits()):
        lines = in_brief(study_of(result).present(result)).splitlines()
        assert sum(math.ceil(wcswidth(line) / 100) or 1 for line in lines) <= 28


def test_an_atlas_says_at_once_what_fine_tuning_changed():
    atlas = kept_atlas("starter")
    assert "heads do another job than in" in in_brief(study_of(atlas).present(atlas))


def test_the_heads_behind_each_edit_wait_for_details_under_its_name(particle_reader):
    edits = kattn.edit(particle_reader, "어제 우리는 부산에서 편지를 보냈다").result
    assert "through head" not in in_brief(study_of(edits).present(edits))
    assert re.search("Conflicting particle\nThe margin changes by .* through head", said(edits))


def test_the_help_starts_with_what_most_people_want(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    shown = capsys.readouterr().out
    places = [shown.index(text) for text in ("Look at one text:", "  explain ", "\n  tag ", "Less often:", "  merge ")]
    assert places == sorted(places) and max(map(len, shown.splitlines())) < 80


def test_a_token_shows_its_confidence_only_where_there_is_doubt():
    strip = token_strip([Chip("부산", "B-LC", 0.62), Chip("에", "O", 0.99)])
    assert strip.plain == "부산/B-LC 62%  에/O" and strip.html.count("%") == 1


def test_a_confidence_that_stays_is_not_said_to_fall(tagger):
    result = kattn.intervene(tagger, "부산에 갔다.", silence=[(0, 0)]).result
    sure = {"tag_before": "O", "tag_after": "O", "confidence_before": 0.9952}

    def with_confidence(after):
        tokens = [replace(token, **sure, old_tag_confidence=after) for token in result.tokens]
        return said(replace(result, tokens=tokens))

    assert "fell" not in with_confidence(0.9949) and "from 99.5% to 80.0%" in with_confidence(0.8)
    assert "No tag changed." in with_confidence(0.8)


def test_one_layer_is_not_called_layers(tagger, sample):
    scan = kattn.scan(tagger, sample.select(12))
    summary = scan.result.patterns["cohesion"]
    summary = replace(summary, self_share=np.full_like(summary.mean, 0.5))
    assert "In layer 2, 50% of it" in for_people(heatmap("cohesion", summary, scan.result, "score"))
    assert "strongest in layer 2”" in said(kattn.claims(scan).result)


def test_a_knockout_says_in_which_layer_it_hurts(particle_reader):
    layer = planted.HEAD[0]
    corpus = planted.particle_corpus()
    result = kattn.ablate(particle_reader, corpus, parts=["knockout"], patterns="alignment_reversed", layers=str(layer))
    assert f"(layer {layer})." in said(result.result)


def test_two_models_that_are_alike_name_no_head_and_draw_no_difference(tagger, sample):
    compared = kattn.compare(tagger, tagger, sample.select(3), patterns="cohesion")
    assert "no head clearly differs" in said(compared.result) and "differs most" not in said(compared.result)
    assert compared.figures()["cohesion-difference"].data[0].zmax >= 0.02


def test_too_little_data_counts_the_sentences_that_have_a_baseline():
    result = kattn.open_scan(shipped_folder()).result
    summary = replace(result.patterns["dependency"], sentences=31, baseline_sentences=17, enough=False)
    assert "17 sentences have a baseline" in for_people(heatmap("dependency", summary, result, "score"))


def test_with_no_heads_chosen_no_random_set_is_beaten_or_not():
    assert "/20" not in for_people(sets([JudgedSet(pattern="cohesion", heads=(), sentences=3, random_sets=20)]))


@pytest.mark.parametrize("share", [0.0, math.nan])
def test_answers_that_the_links_add_nothing_to_rest_on_no_head(tagger, sample, share):
    result = kattn.explain(tagger, sample.select(1), cut=0).result
    shown = said(replace(result, heads=np.full_like(result.heads, share)))
    assert "no head carries them" in shown and "rest most" not in shown


def test_the_korean_methods_paragraph_has_no_english_settings(tagger, sample):
    few = sample.select(3)
    answers = [kattn.scan(tagger, few), kattn.evaluate(tagger, few), kattn.ablate(tagger, few, parts=["estimate"])]
    answers += [kattn.analyze(tagger, "부산에"), kattn.intervene(tagger, "부산에", silence=[(0, 0)])]
    assert "weighting = rescaled" in answers[0].methods()
    korean = copy_context()
    korean.run(language.set, "ko")
    for answer in answers:
        settings = re.findall(r"(\S+) = (\S+)", korean.run(answer.methods))
        assert settings and not re.search("[a-z]", str(settings))
