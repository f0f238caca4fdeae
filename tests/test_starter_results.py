"""The results that come with the starter are what the code gives today. If not, run `make starter-results`."""

from dataclasses import replace

import numpy as np
import pytest

import kattn_core as kattn
from kattn_core.base.messages import catalogue
from kattn_core.loading.atlases import head_words
from kattn_core.scans.repository import shipped_folder
from kattn_core.scans.scanner import Scanner
from kattn_core.story.steps import EDITS
from kattn_core.studies.atlas.run import description_of, identity_of, summary_of
from kattn_core.studies.atlas.schema import kept_atlas
from kattn_core.studies.edits.schema import shipped_edits
from kattn_core.studies.scan.schema import ScanRequest


def test_the_atlas_is_worded_as_a_new_one_would_be():
    atlas = kept_atlas("starter")
    assert (atlas.shape, atlas.other, atlas.names) == ((12, 12), "FacebookAI/xlm-roberta-base", 100)
    for card in atlas.heads:
        assert card.description == description_of(card.habit, card.speciality, has_enough=True)
        assert card.summary == head_words("starter")[card.place] == summary_of(card.habit, card.speciality)
        assert card.description.template in catalogue("ko") and len(card.examples) == 3
    assert sum(card.share.value for card in atlas.heads) == pytest.approx(1, abs=1e-4)


def test_the_atlas_is_what_the_starter_gives(starter, sample):
    shipped = kept_atlas("starter")
    assert shipped.identity == identity_of(starter, sample, "gold")
    for card, again in zip(shipped.heads, kattn.atlas(starter, sample).result.heads, strict=True):
        assert card.habit.shares == pytest.approx(again.habit.shares, abs=1e-3)
        assert card.summary == again.summary
        if card.speciality:
            figures = ((rule.score, rule.position) for rule in (card.speciality, again.speciality))
            assert next(figures) == pytest.approx(next(figures), abs=1e-3)


def test_the_scan_is_what_the_starter_gives(starter, sample):
    shipped, few = kattn.open_scan(shipped_folder()), sample.select(24)
    assert shipped.complete and shipped.placebo.complete
    assert shipped.manifest.id == Scanner(starter, sample, ScanRequest()).manifest.id
    stored, again = (next(iter(scan.instance_frames("grammar"))) for scan in (shipped, kattn.scan(starter, few)))
    stored, numbers = stored[stored["sentence"] < len(few)], again.filter(regex="^(score|baseline)_").columns
    facts = ["text", "pattern", "entities", "correct", "follows", "repeat"]
    assert stored[facts].astype(str).to_numpy().tolist() == again[facts].astype(str).to_numpy().tolist()
    np.testing.assert_allclose(stored[numbers], again[numbers], atol=1e-3)


def test_the_edits_are_what_the_starter_gives(starter, sample):
    times = sample.with_spans(tuple(span for span in sentence.spans if span.type == "TI") for sentence in sample)
    with_a_time = tuple(sentence for sentence in times if sentence.spans)
    again = kattn.edit(starter, replace(sample, sentences=with_a_time), edits=["no_particle"], no_patching=True).result
    shipped, fresh = (edits.edits["no_particle"].types["TI"] for edits in (shipped_edits(), again))
    assert shipped.names == fresh.names > 10 and set(shipped_edits().edits) == set(EDITS)
    for figure in ("margin_change", "type_change", "edge_change"):
        assert getattr(shipped, figure).value == pytest.approx(getattr(fresh, figure).value, abs=1e-3)


def test_the_commands_take_them_without_a_pass(starter, run, home, monkeypatch):
    monkeypatch.setattr("kattn_core.loading.load.load_model", lambda *_, **__: starter)
    monkeypatch.setattr(type(starter), "each_batch", lambda *_: pytest.fail("The model was run."))
    assert [run(line)[0] for line in ("atlas --head 10.5", "scan --data sample")] == [0, 0]
