"""Weights that are damaged after kattn wrote them, and a fitting that is killed."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tiny

import kattn_core as kattn
from kattn_core import InputError, Recipe
from kattn_core.loading.finding import find
from kattn_core.loading.head_file import head_revision, read_head, read_head_record
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.store.storage import temporary_beside
from kattn_core.training.result import recorded_figures
from kattn_core.training.run_folder import last_checkpoint


def zero_second_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


@pytest.mark.parametrize("file", ["character-head.safetensors", "model.safetensors"])
def test_half_zeroed_weights_are_refused(file, fused_tagger, tmp_path):
    zero_second_half(shutil.copytree(fused_tagger, tmp_path / "copy") / file)
    with pytest.raises(InputError, match=f"{file} of .*copy is damaged"):
        kattn.load_model(tmp_path / "copy")


def test_a_run_resumes_from_the_last_checkpoint_that_is_not_damaged(tagger_folder, tmp_path):
    run = shutil.copytree(tagger_folder / "checkpoints", tmp_path / "checkpoints")
    earlier, latest = sorted(run.glob("checkpoint-*"))
    assert last_checkpoint(run) == latest
    zero_second_half(latest / "optimizer.pt")
    assert last_checkpoint(run) == earlier


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_sha256sum_agrees(tagger_folder):
    for folder in (tagger_folder, find("starter").folder):
        done = subprocess.run(["sha256sum", "-c", "weights.sha256"], cwd=folder, capture_output=True, check=True)
        assert b"model.safetensors" in done.stdout


def test_the_starter_has_checksums_and_the_revisions_that_it_was_released_with():
    starter = find("starter")
    record = read_head_record(starter.folder)
    assert starter.revision() == "b17cc6c2a1d1db896ae89191651b5f7b4c65392a"
    assert record["checksum"] == head_revision(read_head(starter.folder, record["labels"])) == "2bc05b8e5bfd40d8"


@pytest.mark.parametrize("killed", ["while copying", "before the head"])
def test_a_killed_fitting_takes_its_own_folder_again(killed, tagger, sample, tmp_path, home, monkeypatch):
    out = tmp_path / "out"
    if killed == "before the head":
        shutil.copytree(tagger.checkpoint.folder, out)
    else:
        with monkeypatch.context() as patch:
            patch.setattr(os, "getpid", lambda: 999_999_999)
            shutil.copytree(tagger.checkpoint.folder, temporary_beside(out / "saving"))
    result = kattn.fit_characters(tagger, sample.select(20), out=out)
    assert kattn.load_model(result["path"]).character_head and not list(out.glob(".*"))


def test_another_models_folder_is_not_taken(tagger, sample, tmp_path):
    with pytest.raises(InputError, match="is no copy of this model"):
        kattn.fit_characters(tagger, sample.select(20), out=Path(tiny.save(tmp_path / "other")))


def test_a_stored_checkpoint_of_version_3_opens_with_its_checksums_and_its_verdict(home):
    stored = Path(__file__).parents[1] / "stored"
    shutil.copytree(stored / "version-2/models", home / "models")
    shutil.copytree(stored / "checkpoint-3/areas", home / "models/areas")
    model = kattn.load_model("areas")
    figures = recorded_figures(model.checkpoint)
    assert (model.checkpoint.record["version"], model.types) == (3, ("AREA", "DT", "OG", "PS", "QT", "TI"))
    assert model.character_head and (model.checkpoint.folder / "weights.sha256").exists()
    assert (figures.kept_types, figures.against_base.verdict) == (model.types[1:], "too_few")


def test_a_stored_checkpoint_of_version_4_opens_with_what_its_home_knows_of_it(home, sample):
    shutil.copytree(Path(__file__).parents[1] / "stored/checkpoint-4", home)
    checkpoint = kattn.load_model("areas").checkpoint
    assert (checkpoint.record["version"], Path(checkpoint.base).parts[-2:]) == (4, ("models", "exact"))
    assert checkpoint.types_learnt_apart == [["DT", "LC", "OG", "PS", "QT", "TI"], ["AREA"]]
    assert checkpoint.trained_on(sample) == 57 + 38  # its base's sentences, and its own


def test_a_stored_record_of_version_5_names_its_rules_without_holding_them(home):
    checkpoint = Checkpoint("ruled", Path(__file__).parents[1] / "stored/checkpoint-5")
    record = checkpoint.record
    assert (record["version"], Recipe(**record["recipe"]).rules, len(record["rules_hash"])) == (5, "rules.csv", 16)
    assert "END" in recorded_figures(checkpoint).model_types
