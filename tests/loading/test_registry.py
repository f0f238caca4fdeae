import json
from dataclasses import asdict

import pytest
import tiny

import kattn_core as kattn
from kattn_core import InputError, Recipe
from kattn_core.loading import registry
from kattn_core.model.info import distinct_names
from kattn_core.store import holdings


def test_a_damaged_model_doesnt_hide_the_others(home):
    (home / "models/damaged").mkdir(parents=True)
    (home / "models/damaged/kattn.json").write_text("{", encoding="utf-8")
    assert (registry.names(), registry.default(), registry.relatives("damaged")) == (
        ["starter", "damaged"],
        "starter",
        [],
    )


def test_a_damaged_list_of_models_is_named_and_never_overwritten(home, tagger_folder):
    home.mkdir()
    (home / "models.json").write_text("[", encoding="utf-8")
    assert registry.names() == ["starter"]
    with pytest.raises(InputError, match="models.json in KATTN_HOME is damaged"):
        registry.add(str(tagger_folder))
    assert (home / "models.json").read_text(encoding="utf-8") == "["


def test_a_stored_model_is_not_mistaken_for_a_folder_of_the_same_name(home, bert, tagger_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.edited(bert.checkpoint.folder, tmp_path / "m")
    stored = tiny.edited(tagger_folder, home / "models/m")
    assert kattn.load_model(registry.add(str(stored))).checkpoint.folder == stored


def test_two_checkpoints_called_final_get_different_names():
    assert distinct_names(["/runs/a/final", "/runs/b/final", "x/y"]) == ["a/final", "b/final", "x/y"]


@pytest.mark.parametrize(
    ("changes", "sentences", "is_default"),
    [({}, 21008, True), ({"limit": 6000}, 6000, True), ({"limit": 50}, 50, False), ({"epochs": 0.001}, 21008, False)],
)
def test_a_trial_run_never_becomes_the_default(changes, sentences, is_default):
    record = {"klue_roberta": True, "recipe": asdict(Recipe(**changes)), "data": {"name": "x", "sentences": sentences}}
    assert registry.is_papers_kind(record) == is_default


@pytest.mark.parametrize(
    ("f1", "names", "more", "is_default"),
    [
        (0.84, 14_000, {}, True),
        (0.0, 14_000, {}, False),
        (0.4, 14_000, {}, False),
        (1.0, 2, {}, False),
        (0.99, 14_000, {"tested_on_training_data": 1.0}, False),
        (0.8, 14_000, {"against_base": {"verdict": "worse"}}, False),
    ],
)
def test_only_a_model_that_tests_as_good_becomes_the_default(f1, names, more, is_default, home):
    record = {"version": 3, "klue_roberta": True, "recipe": asdict(Recipe()), "data": {"name": "x", "sentences": 21008}}
    record |= {"figures": {"entity_f1": f1, "types": {"PS": {"gold": names}}}, **more}
    (home / "models/mine").mkdir(parents=True)
    (home / "models/mine/kattn.json").write_text(json.dumps(record), encoding="utf-8")
    assert registry.default() == ("mine" if is_default else "starter")
    holdings.give(["model:mine"], "a visitor")
    assert registry.default() == "starter"


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("https://huggingface.co/klue/roberta-base", "klue/roberta-base"),
        (" huggingface.co/klue/roberta-base/tree/main?x=1 ", "klue/roberta-base"),
        ("https://hf.co/gpt2/tree/main", "gpt2"),
        ('"C:\\Users\\민수\\my model"', "C:\\Users\\민수\\my model"),
        ("'/data/my model'", "/data/my model"),
        ("/data/kim's", "/data/kim's"),
    ],
)
def test_a_pasted_address_or_quoted_path_names_its_model(typed, name):
    assert registry.as_typed(typed) == Recipe.from_text({"base": typed}).base == name


def test_an_adapter_is_tuned_from_the_one_that_it_went_on_from(home):
    folder = home / "models/mine"
    folder.mkdir(parents=True)
    (folder / "adapter_config.json").write_text('{"base_model_name_or_path": "a/full"}', encoding="utf-8")
    (folder / "kattn.json").write_text('{"version": 3, "recipe": {"base": "starter"}}', encoding="utf-8")
    assert registry.tuned_from(registry.readable("mine")) == "starter"
    assert registry.relatives("mine") == ["a/full", "starter"]
