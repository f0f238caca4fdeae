import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import psutil
import pytest
from browsing import ROOT
from planted import plant, within
from scipy.stats import spearmanr
from streamlit.testing.v1 import AppTest

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.dashboard import work
from kattn_core.jobs import queue, worker
from kattn_core.loading.options import ModelOptions
from kattn_core.scans import repository

SPECIFIC, LUCKY = range(2)


@pytest.fixture(scope="module")
def runs(bert, sample):
    """Three runs in which one head always follows names, and another does in the first run only."""

    def run(seed):
        def attend(layout):
            names = np.arange(len(layout.tokens))
            for span in layout.spans:
                names[list(span.tokens)] = span.first
            by_names, uniform = within(names), within(0 * names)
            outside = np.bincount(names)[names] == 1
            by_names[outside] = uniform[outside]
            share = 0.9 + 0.01 * seed
            return np.stack([share * by_names + (1 - share) * uniform, uniform if seed else by_names])[None]

        return kattn.scan(plant(bert, sample, attend, 1, 2, name=f"seed-{seed}", revision=str(seed)), sample)

    return [run(seed) for seed in range(3)]


def test_only_what_every_seed_has_keeps_its_mark(runs):
    pooled = kattn.replicate(runs)
    cohesion = pooled["patterns"]["cohesion"]
    assert runs[0].heatmap("cohesion").entity_specific().all()
    assert (pooled["runs"], cohesion["entity_specific"]) == (3, [[True, False]])
    assert pooled["agreement"]["cohesion"]["starred_in"] == [[3, 1]]
    np.testing.assert_allclose(cohesion["mean"], np.mean([run.heatmap("cohesion").mean() for run in runs], axis=0))
    assert cohesion["excess_low"][0][LUCKY] < 0 < cohesion["excess_low"][0][SPECIFIC]


def test_runs_that_were_trained_with_other_seeds_are_pooled(base_folder, sample, tmp_path):
    scans = []
    for seed in (1, 2, 3):
        recipe = kattn.Recipe(str(base_folder), "sample", "sample", limit=48, epochs=4, learning_rate=8e-3, seed=seed)
        kattn.train(replace(recipe, character_head="no"), tmp_path / f"run{seed}", device="cpu")
        scans.append(kattn.scan(kattn.load_model(tmp_path / f"run{seed}"), sample.select(60)))
    pooled, alone = kattn.replicate(scans), [scan["patterns"]["cohesion"] for scan in scans]
    cohesion, excesses = pooled["patterns"]["cohesion"], np.array([run["excess"] for run in alone])
    np.testing.assert_allclose(cohesion["excess"], excesses.mean(axis=0), atol=1e-6)
    correlations = [spearmanr(one.ravel(), other.ravel()).statistic for one, other in combinations(excesses, 2)]
    assert pooled["agreement"]["cohesion"]["rank_correlation"] == pytest.approx(np.mean(correlations))
    # Where the seeds differ most, the pooled interval is wider than any one run's.
    head = np.unravel_index(excesses.std(axis=0).argmax(), excesses.shape[1:])
    widths = [np.subtract(run["excess_high"], run["excess_low"])[head] for run in (cohesion, *alone)]
    assert widths[0] > max(widths[1:])


def test_the_heads_that_every_run_shares_are_said_in_words(runs, run, monkeypatch):
    words = {"seed-0": {(0, SPECIFIC): "looks within a name"}}
    monkeypatch.setattr("kattn_core.loading.atlases.head_words", lambda model: words.get(model, {}))
    assert "looks within a name" in run("replicate", *(scan.folder for scan in runs))[1]


def test_the_command_pools_saved_scans(runs, run):
    code, out, _ = run("replicate --json", *(scan.folder for scan in runs))
    assert (code, json.loads(out)["patterns"]) == (0, kattn.replicate(runs)["patterns"])
    assert "How far do the 3 runs agree?" in run("replicate", *(scan.folder for scan in runs))[1]


def test_what_cant_be_pooled_is_refused(runs, bert, family_model, sample):
    few = sample.select(3)
    refused = {
        "two or more runs": runs[:1],
        "the same run": [runs[0], runs[0]],
        "different sentences": [runs[0], kattn.scan(bert, few)],
        "didn't grow from one checkpoint": [kattn.scan(model, few) for model in (bert, family_model("bert", seed=1))],
    }
    for message, scans in refused.items():
        with pytest.raises(InputError, match=message):
            kattn.replicate(scans)


def test_a_base_is_not_a_run(tagger, tagger_folder, base_folder, sample, tmp_path):
    kattn.train(kattn.Recipe(str(tagger_folder), "sample", "sample", limit=40, epochs=1), tmp_path / "on", device="cpu")
    models = kattn.load_model(base_folder), tagger, kattn.load_model(tmp_path / "on")
    base, tuned, tuned_on = (kattn.scan(model, sample.select(3)) for model in models)
    for scans, start in (([tuned, base], "tiny-base"), ([tuned, tuned_on], "tiny-tagger")):
        with pytest.raises(InputError, match=f"{start} is a starting point, not another run"):
            kattn.replicate(scans)


def test_the_page_pools_a_slice_as_the_library_does(runs, home, monkeypatch):
    monkeypatch.setattr(work, "ensure_workers", lambda: None)
    ids = [repository.import_scan(repository.export_scan(scan.folder), "scan") for scan in runs]
    app = AppTest.from_file(str(ROOT / "pages/compare.py"), default_timeout=120)
    app.query_params.update(on="seeds", scans=",".join(ids), type="PS", length="2-3")
    next(button for button in app.run().button if button.label == "Pool 3 runs").click().run()
    worker.run(queue.claim("reading"), psutil.Process(), ModelOptions())
    wanted = kattn.replicate(runs, where=kattn.Slice(type="PS", length=(2, 3)))
    assert queue.everything()[0].result().to_json()["patterns"] == wanted["patterns"]
    assert not app.run().error and wanted["patterns"] != kattn.replicate(runs)["patterns"]
