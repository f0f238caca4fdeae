"""An exported folder, against transformers itself."""

import json
import os
import re
import shutil
import subprocess
import sys
from statistics import mean

import pytest
import tiny
import torch
import transformers as hf
from browsing import ROOT
from starlette.testclient import TestClient

import kattn_core as kattn
from kattn_core import InputError, Recipe


def macro_f1(gold, given):
    """Of sets of (sentence, start, end, type). The pipeline's names can overlap, which tags for seqeval can't show."""
    sides = [[{name for name in side if name[-1] == kind} for side in (gold, given)] for kind in {n[-1] for n in gold}]
    return mean(2 * len(wanted & got) / (len(wanted) + len(got)) for wanted, got in sides)


def test_an_adapter_is_merged_and_its_cards_calls_give_its_cards_figures(fused_tagger, sample, tmp_path, monkeypatch):
    base, corpus = shutil.copytree(fused_tagger, tmp_path / "base"), sample.select(40)
    recipe = Recipe(str(base), "sample", "sample", limit=16, epochs=1, learning_rate=2e-3, lora_rank=2)
    adapter = kattn.load_model(kattn.train(recipe, tmp_path / "adapter", device="cpu")["path"])
    result, wanted = kattn.export(adapter, tmp_path / "out", corpus), kattn.evaluate(adapter, corpus)
    shutil.rmtree(base)
    monkeypatch.chdir(tmp_path)
    card, called = (tmp_path / "out/README.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", card, re.DOTALL)), called)

    assert called["model"].character_head and called["model"].checkpoint.trained_on(sample) == len(sample)
    assert kattn.evaluate(called["model"], corpus)["entity_f1"] == pytest.approx(wanted["entity_f1"])
    assert result["entity_f1"]["kattn"]["value"] == pytest.approx(wanted["entity_f1"])
    gold = {(row.text, span.start, span.end, span.type) for row in corpus for span in row.spans}
    by_pipeline = {
        (row.text, name["start"] + row.text[name["start"]].isspace(), name["end"], name["entity_group"])
        for row in corpus
        for name in called["tagger"](row.text)
        if row.text[name["start"] : name["end"]].strip()
    }
    assert 0.3 < result["entity_f1"]["simple"]["value"] == pytest.approx(macro_f1(gold, by_pipeline))
    assert all(f"| {figure['value']:.3f} [" in card for figure in result["entity_f1"].values())
    long_text = " ".join(row.text for row in corpus)
    assert called["tagger"](long_text)[-1]["end"] > 0.9 * len(long_text) > 1500


@pytest.mark.parametrize("family", ["bert", "deberta-v2", "llama", "gpt2"])
def test_transformers_reads_the_export_as_kattn_reads_the_model(family, family_model, sample, tmp_path):
    model, text = family_model(family), sample.sentences[0].text
    kattn.export(model, tmp_path, sample.select(2))
    assert (
        hf.AutoTokenizer.from_pretrained(tmp_path)(text)["input_ids"] == tiny.ids_of(model.answering, text)[0].tolist()
    )
    assert kattn.analyze(kattn.load_model(tmp_path), text)["tokens"] == kattn.analyze(model, text)["tokens"]


def test_the_command_names_numbered_labels_and_takes_no_folder_with_files(run, tagger_folder, tmp_path):
    tiny.edited(tagger_folder, tmp_path / "numbered", id2label={n: f"LABEL_{n}" for n in range(13)}, label2id=None)
    code, out, _ = run("export --model numbered --labels klue-hub --out new --limit 3 --json")
    assert (code, json.loads(out)["path"]) == (0, str(tmp_path / "new"))
    assert list(hf.AutoConfig.from_pretrained(tmp_path / "new").id2label.values()) == tiny.LABELS
    code, _, err = run("export --model MODEL --out new")
    assert code == 2 and "is not empty" in err


def test_a_model_whose_types_the_sample_lacks_is_exported_without_figures(sample, tmp_path):
    model = kattn.load_model(tiny.save(tmp_path / "foods", labels=["B-FOOD", "I-FOOD", "O"]))
    result = kattn.export(model, tmp_path / "out")
    assert result["entity_f1"] == {} and "don't label FOOD" in result["notes"][0]
    with pytest.raises(InputError, match="nothing in common"):
        kattn.export(model, tmp_path / "other", sample)


def test_the_manuals_web_service(tagger, sample, monkeypatch):
    manual, defined = (ROOT / "docs/models.md").read_text(encoding="utf-8"), {}
    monkeypatch.setattr(kattn, "load_model", lambda _: tagger)
    exec(re.search(r"```python\n(from starlette.*?)```", manual, re.DOTALL)[1], defined)
    sentence = sample.sentences[0]
    names = TestClient(defined["app"]).post("/tag", json=[sentence.text]).json()
    assert [(name["name"], name["type"]) for name in names] == [(e["text"], e["type"]) for e in sentence.entities()]


WITHOUT_KATTN = """
import json, sys, torch, transformers as hf
sys.modules["kattn_core"] = None
for folder in sys.argv[2:]:
    tagger = hf.pipeline("token-classification", folder, device="cpu", trust_remote_code="gemma3" in folder)
    tagger.model.set_attn_implementation("eager")
    logits = tagger.model(**tagger.tokenizer(sys.argv[1], return_tensors="pt")).logits[0].tolist()
    tagger(sys.argv[1])
    print(json.dumps([hf.__version__[0], tagger.tokenizer.model_max_length, logits]))
"""
# None of these is the default of transformers 4.
ROTATIONS = {
    "llama": {"rope_theta": 50.0, "rope_scaling": {"rope_type": "linear", "factor": 3.0}},
    "qwen3": {"rope_theta": 50.0},
    "gpt_neox": {"rotary_emb_base": 50},
    "modernbert": {"global_rope_theta": 50.0, "local_rope_theta": 9.0},
    "gemma3_text": {"rope_theta": 50.0, "rope_local_base_freq": 9.0},
}


@pytest.fixture(scope="module")
def saved_folders(tagger, sample, tmp_path_factory):
    """Each family's export, and a trained folder with one of its checkpoints, by the model that each must equal."""
    place, trained = tmp_path_factory.mktemp("saved"), tagger.checkpoint.folder
    models = {}
    for family in tiny.FAMILIES:
        folder = tiny.save(place / f"{family}-source", family, **ROTATIONS.get(family, {}))
        if family == "qwen2":  # transformers 5 always gives it Qwen's own way of splitting, which a real one has
            hf.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
        model = kattn.load_model(folder)
        kattn.export(model, place / family, sample.select(1))
        models[place / family] = model
    last = max(trained.glob("checkpoints/checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    return models | {trained: tagger, last: tagger}


@pytest.mark.slow
@pytest.mark.parametrize("version", ["5", "4"])
def test_saved_folders_give_the_same_logits_in_a_process_without_kattn(version, saved_folders, sample, tmp_path):
    if version == "4" and not os.environ.get("TRANSFORMERS_4"):
        pytest.skip("TRANSFORMERS_4 doesn't name a folder that transformers 4 was installed into")
    path, text = os.environ["TRANSFORMERS_4"] if version == "4" else "", sample.sentences[0].text
    environment = os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    command = [sys.executable, "-c", WITHOUT_KATTN, text, *saved_folders]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-3000:]
    for model, line in zip(saved_folders.values(), done.stdout.splitlines(), strict=True):
        loaded_by, longest, logits = json.loads(line)
        assert (loaded_by, longest) == (version, model.own_length)
        wanted = tiny.eager(model.checkpoint.folder)(tiny.ids_of(model.answering, text)).logits[0]
        torch.testing.assert_close(torch.tensor(logits), wanted, atol=1e-4, rtol=0, msg=model.info.name)
