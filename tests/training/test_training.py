import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError, Recipe
from kattn_core.loading import registry
from kattn_core.training.fit import examples
from kattn_core.training.plan import as_in_the_paper, settled
from kattn_core.training.run_folder import begin_checkpoint
from kattn_core.training.type_plan import plan_types


def test_the_defaults_are_the_papers():
    recipe = settled(Recipe(), plan_types((), {"PS": 14_000}, Recipe()), 0, 21_008)
    assert recipe == as_in_the_paper(Recipe())
    assert (recipe.base, recipe.data) == ("klue/roberta-base", "klue/klue:ner:train")
    assert (recipe.learning_rate, recipe.weight_decay, recipe.batch_size, recipe.epochs) == (2e-5, 0.01, 8, 3)


def test_the_result_is_an_ordinary_checkpoint_with_a_card(tagger_folder, sample):
    assert list(hf.AutoConfig.from_pretrained(tagger_folder).id2label.values()) == tiny.LABELS
    assert (
        hf.pipeline("token-classification", str(tagger_folder), device="cpu")(sample.sentences[0].text)[0]["entity"]
        == "B-PS"
    )
    record = json.loads((tagger_folder / "kattn.json").read_text(encoding="utf-8"))
    card = (tagger_folder / "README.md").read_text(encoding="utf-8")
    assert f"{record['figures']['entity_f1']:.3f}" in card
    assert "--learning-rate 0.008" in card
    assert record["losses"][-1][1] < record["losses"][0][1] / 5
    assert kattn.load_model(next((tagger_folder / "checkpoints").glob("checkpoint-*"))).types == (
        "DT",
        "LC",
        "OG",
        "PS",
        "QT",
        "TI",
    )


class Interrupted(Exception):
    pass


@pytest.mark.parametrize(("rank", "frozen"), [(0, None), (2, None), (2, 0.5)])
def test_an_interrupted_run_resumes_to_the_same_weights(rank, frozen, base_folder, tmp_path, home):
    settings = {"limit": 42, "epochs": 2, "learning_rate": 1e-3, "character_head": "no"}
    recipe, steps = Recipe(str(base_folder), "sample", lora_rank=rank, frozen_share=frozen, **settings), []

    def interrupt(step):
        if step.stage == "training" and step.done == 8:
            raise Interrupted

    with pytest.raises(Interrupted):
        kattn.train(recipe, tmp_path / "resumed", device="cpu", progress=interrupt)
    assert registry.names() == ["starter"]
    begin_checkpoint(tmp_path / "resumed/checkpoints", 9)  # as a kill in the middle of a save leaves it
    with pytest.raises(InputError, match="another seed"):
        kattn.train(replace(recipe, seed=1), tmp_path / "resumed")
    kattn.train(recipe, tmp_path / "resumed", device="cpu", progress=steps.append)
    kattn.train(recipe, tmp_path / "straight", device="cpu")
    assert min(step.done for step in steps if step.stage == "training" and step.done) == 9  # it saved on being stopped
    resumed, straight = (kattn.load_model(tmp_path / name) for name in ("resumed", "straight"))
    torch.testing.assert_close(resumed.network.state_dict(), straight.network.state_dict())
    assert resumed.types == straight.types != ()


def test_the_first_subword_rule(bert, base_folder, sample, tmp_path, home):
    corpus = sample.select(1)
    [row] = examples(corpus, bert.tokenizer, tiny.LABELS, 510, first_subwords=True)
    assert sum(label >= 0 for label in row["labels"]) == len(corpus.sentences[0].text.split())
    recipe = Recipe(
        str(base_folder), "sample", limit=40, epochs=15, learning_rate=5e-3, first_subwords=True, character_head="no"
    )
    kattn.train(recipe, tmp_path / "first", device="cpu")
    model, texts = kattn.load_model(tmp_path / "first"), [sentence.text for sentence in sample.select(20)]
    result = [(text, entity) for text in texts for entity in kattn.analyze(model, text).to_json()["entities"]]
    assert result
    assert all(f" {entity['text']} " in f" {text} " for text, entity in result)
    notes = kattn.train(short(tmp_path / "first"), tmp_path / "next", device="cpu", read=on_a_few)["notes"]
    assert any("To keep its rule, turn on --first-subwords" in note for note in notes)


def test_types_may_have_any_names(base_folder, sample, tmp_path, home):
    corpus = replace(
        sample,
        sentences=tuple(replace(s, spans=tuple(replace(x, type="지명 (국내)") for x in s.spans)) for s in sample),
    )
    recipe = Recipe(str(base_folder), "mine", "mine", epochs=4, learning_rate=8e-3, batch_size=32, character_head="no")
    assert kattn.train(recipe, tmp_path / "out", device="cpu", read=lambda _: corpus)["types"]["지명 (국내)"]["f1"] > 0


def test_bad_requests_lose_nothing(base_folder, tmp_path):
    (tmp_path / "checkpoints/checkpoint-500").mkdir(parents=True)
    (tmp_path / "checkpoints/checkpoint-500/model.safetensors").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="not empty"):
        kattn.train(Recipe(str(base_folder), "sample"), tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["checkpoints", "checkpoint-500", "model.safetensors"]
    with pytest.raises(InputError, match="--epochs is 0"):
        Recipe(epochs=0)


def short(base, **changes):
    return Recipe(str(base), "sample", "sample", **{"limit": 16, "epochs": 1, "character_head": "no", **changes})


def on_a_few(_):
    """In place of the sample, where the figures don't matter: measuring them takes longer than a short run."""
    return tiny.sample().select(16)


def test_a_run_that_diverges_keeps_and_lists_no_model(base_folder, home):
    with pytest.raises(InputError, match="diverged.*Lower --learning-rate from 1e.09"):
        kattn.train(short(base_folder, learning_rate=1e9, limit=96, save_every=1), device="cpu")
    assert registry.names() == ["starter"] and not [*home.rglob("*.safetensors"), *home.rglob("checkpoint-*")]


@pytest.mark.slow
def test_a_run_that_learned_nothing_says_so(base_folder, home):
    for rate, epochs, is_noted in ((1e-9, 1, True), (1e-2, 40, False)):
        recipe = short(base_folder, learning_rate=rate, epochs=epochs)
        result = kattn.train(recipe, device="cpu")
        assert any("learned next to nothing" in note for note in result["notes"]) == is_noted, result["micro_f1"]


def test_a_short_run_is_saved_by_time(base_folder, tmp_path, home, monkeypatch):
    monkeypatch.setattr("kattn_core.training.fit.SAVE_SECONDS", 0)
    kattn.train(short(base_folder), tmp_path / "out", device="cpu", read=on_a_few)
    assert (tmp_path / "out/checkpoints/checkpoint-1/complete").exists()


def test_a_disk_that_fills_while_saving_gets_a_message_and_the_run_goes_on(base_folder, run, home, monkeypatch):
    def full(*_, **__):
        raise RuntimeError("[enforce fail at inline_container.cc:664] . unexpected pos 704 vs 598")

    line = ["train", *short(base_folder).arguments()]
    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", full)
        code, _, err = run("", *line)
    assert (code, "The disk is full" in err) == (2, True)
    assert run("", *line)[0] == 0


@pytest.mark.parametrize("rank", [0, 2])
def test_training_goes_on_from_a_tagger_and_from_its_adapter(rank, fused_tagger, sample, tmp_path):
    before = kattn.evaluate(kattn.load_model(fused_tagger), sample)["entity_f1"]
    first = kattn.train(short(fused_tagger, lora_rank=2, character_head="auto"), tmp_path / "adapter", device="cpu")
    second = kattn.train(short(first["path"], lora_rank=rank, character_head="auto"), tmp_path / "next", device="cpu")
    assert [first["entity_f1"], second["entity_f1"]] == pytest.approx([before] * 2, abs=0.03) and before > 0.7
    assert any("goes on from the tagging head" in note for note in second["notes"])
    assert kattn.load_model(tmp_path / "next").checkpoint.trained_on(sample) == len(sample)


@pytest.mark.parametrize("family", ["gemma3_text", "deberta-v2", "modernbert", "gpt_neox"])
def test_the_newer_families_train_and_load_again(family, family_model, tmp_path, home):
    kattn.train(short(family_model(family).checkpoint.folder, limit=8), tmp_path / "out", device="cpu", read=on_a_few)
    assert kattn.load_model(tmp_path / "out").info.shares_start(family_model(family).info)


def test_a_data_set_trains_on_its_train_split_and_says_so_first(base_folder, mock_hub, tmp_path, home):
    tiny.klue_data_set(mock_hub.root / "datasets/klue/klue", train=24, validation=8)
    command = [
        sys.executable,
        "-m",
        "kattn_core",
        "train",
        "--base",
        base_folder,
        "--data",
        "klue/klue",
        "--epochs",
        "1",
    ]
    environment = os.environ | mock_hub.environment(tmp_path / "cache")
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", check=True)
    said = "24 sentences of klue/klue:ner:train; the figures come from 8 of klue/klue:ner:validation"
    assert said in done.stderr.partition("training:")[0]


def test_what_kattn_writes_can_be_read_by_others_and_its_card_has_both_readings(fused_tagger):
    wanted = (fused_tagger / "config.json").stat().st_mode
    assert {path.stat().st_mode for path in fused_tagger.rglob("*.safetensors")} == {wanted}
    card = (fused_tagger / "README.md").read_text(encoding="utf-8")
    assert "| By character | By token, as in the paper |" in card and "differs from the paper" in card
