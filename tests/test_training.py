import json
import shutil
from dataclasses import replace

import datasets
import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError, Recipe
from kattn_core.checkpoints import registry
from kattn_core.studies.training.fit import examples


def test_the_defaults_are_the_papers():
    recipe = Recipe()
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


@pytest.mark.parametrize("rank", [0, 2])
def test_an_interrupted_run_resumes_to_the_same_weights(rank, base_folder, tmp_path, home):
    recipe, steps = (
        Recipe(str(base_folder), "sample", limit=42, epochs=2, lora_rank=rank, learning_rate=1e-3, save_every=3),
        [],
    )

    def interrupt(step):
        if step.stage == "training" and step.done == 8:
            raise Interrupted

    with pytest.raises(Interrupted):
        kattn.train(recipe, tmp_path / "resumed", device="cpu", progress=interrupt)
    assert registry.names() == ["starter"]
    (tmp_path / "resumed/checkpoints/checkpoint-9").mkdir()  # as a kill in the middle of a save leaves it
    with pytest.raises(InputError, match="another seed"):
        kattn.train(replace(recipe, seed=1), tmp_path / "resumed")
    kattn.train(recipe, tmp_path / "resumed", device="cpu", progress=steps.append)
    kattn.train(recipe, tmp_path / "straight", device="cpu")
    assert steps[0].done == 7
    resumed, straight = (kattn.load_model(tmp_path / name) for name in ("resumed", "straight"))
    torch.testing.assert_close(resumed.network.state_dict(), straight.network.state_dict())
    assert resumed.types == straight.types != ()


def test_the_papers_path_with_klues_tokenizer_and_the_hubs_schema(shared, sample, tmp_path, home, monkeypatch):
    config = hf.AutoConfig.from_pretrained(shared / "klue/tokenizer", hidden_size=24, intermediate_size=24)
    hf.AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path / "hub")
    for name in ("vocab.txt", "tokenizer_config.json"):
        shutil.copyfile(shared / "klue/tokenizer" / name, tmp_path / "hub" / name)
    columns = {"sentence": [], "tokens": [], "ner_tags": []}
    for sentence in sample.select(24):
        tags = ["O"] * len(sentence.text)
        for span in sentence.spans:
            tags[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
        for name, value in zip(columns, (sentence.text, list(sentence.text), tags), strict=True):
            columns[name].append(value)
    text, tag = datasets.Value("string"), datasets.ClassLabel(names=tiny.LABELS)
    features = datasets.Features({"sentence": text, "tokens": datasets.List(text), "ner_tags": datasets.List(tag)})
    rows = datasets.Dataset.from_dict(columns, features)
    splits = datasets.DatasetDict(train=rows.select(range(16)), validation=rows.select(range(16, 24)))
    monkeypatch.setattr(datasets, "load_dataset", lambda *_, **__: splits)
    monkeypatch.setattr("kattn_core.checkpoints.hub.cached", {"klue/roberta-base": tmp_path / "hub"}.get)

    assert registry.default() == "starter"
    found = kattn.train(device="cpu")
    assert (found["sentences"], registry.default()) == (8, found["name"])
    model = kattn.load_model()
    assert (model.info.klue_roberta, model.width) == (True, 510)
    assert len(kattn.analyze(model, "가 " * 600, spans=[]).to_json()["tokens"]) == 600
    assert kattn.claims(kattn.scan(model, sample.select(3)))["tests_paper"]
    assert "CC BY-SA 4.0" in (model.checkpoint.folder / "README.md").read_text(encoding="utf-8")


def test_the_first_subword_rule(bert, base_folder, sample, tmp_path, home):
    corpus = sample.select(1)
    [row] = examples(corpus, bert.tokenizer, tiny.LABELS, 510, first_subwords=True)
    assert sum(label >= 0 for label in row["labels"]) == len(corpus.sentences[0].text.split())
    recipe = Recipe(str(base_folder), "sample", limit=40, epochs=15, learning_rate=5e-3, first_subwords=True)
    kattn.train(recipe, tmp_path / "first", device="cpu")
    found = [
        e
        for s in sample.select(20)
        for e in [
            (s.text, x) for x in kattn.analyze(kattn.load_model(tmp_path / "first"), s.text).to_json()["entities"]
        ]
    ]
    assert found
    assert all(f" {entity['text']} " in f" {text} " for text, entity in found)


def test_types_may_have_any_names(base_folder, sample, tmp_path, home):
    corpus = replace(
        sample,
        sentences=tuple(replace(s, spans=tuple(replace(x, type="지명 (국내)") for x in s.spans)) for s in sample),
    )
    recipe = Recipe(str(base_folder), "mine", "mine", epochs=4, learning_rate=8e-3, batch_size=32)
    assert kattn.train(recipe, tmp_path / "out", device="cpu", read=lambda _: corpus)["types"]["지명 (국내)"]["f1"] > 0


def test_bad_requests_lose_nothing(base_folder, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine", encoding="utf-8")
    with pytest.raises(InputError, match="not empty"):
        kattn.train(Recipe(str(base_folder), "sample"), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
    with pytest.raises(InputError, match="--epochs is 0"):
        Recipe(epochs=0)
