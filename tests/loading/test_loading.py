import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.base.messages import silent
from kattn_core.evaluation.measure import label_orders
from kattn_core.loading import registry
from kattn_core.loading.cache import ModelCache
from kattn_core.loading.options import ModelOptions
from kattn_core.tasks.names.predict import predict
from kattn_core.text.tokens import Tokens, coverage_notes

TEXT = "부산에 갔다."


@pytest.mark.parametrize(
    ("family", "head"),
    [
        ("bert", hf.AutoModelForMaskedLM),
        ("distilbert", hf.AutoModelForSequenceClassification),
        ("gpt2", hf.AutoModelForCausalLM),
    ],
)
def test_a_model_with_no_tagging_head_never_tags(tmp_path, family, head, sample):
    model = kattn.load_model(tiny.save(tmp_path, family, head))
    with pytest.raises(InputError, match="no trained tagging head"):
        kattn.analyze(model, TEXT)
    assert {token["tag"] for token in kattn.analyze(model, TEXT, spans=[]).to_json()["tokens"]} == {None}
    assert kattn.scan(model, sample.select(3)).heatmap("alignment").count > 0


def test_numbered_labels_are_asked_for_and_a_sample_shows_which_fit(tagger_folder, tagger, tmp_path, sample, home):
    folder = tiny.edited(
        tagger_folder, tmp_path / "numbered", id2label={i: f"LABEL_{i}" for i in range(13)}, label2id={}
    )
    with pytest.raises(InputError, match="13 labels.*klue-hub or klue-baseline"):
        kattn.analyze(kattn.load_model(folder), TEXT)
    fits = label_orders(kattn.load_model(folder), sample.select(30), silent).entity_f1
    assert fits["klue-hub"] == kattn.evaluate(tagger, sample.select(30))["entity_f1"] > 2 * fits["klue-baseline"]
    with pytest.raises(InputError, match="has 3 tags, but the model has 13"):
        kattn.load_model(folder, labels="O,B-PS,I-PS")
    registry.add(str(folder), labels="klue-hub")
    assert kattn.load_model(folder).info == kattn.load_model(folder, labels="klue-hub").info
    assert (kattn.load_model(folder).info.labels, kattn.load_model(folder).info.subwords) == (tagger.info.labels, "all")


def test_someone_elses_adapter_equals_peft(tmp_path, base_folder):
    network = hf.AutoModelForTokenClassification.from_pretrained(
        base_folder, num_labels=13, ignore_mismatched_sizes=True
    )
    tuned = peft.get_peft_model(network, peft.LoraConfig(task_type="TOKEN_CLS", init_lora_weights=False)).eval()
    tuned.save_pretrained(tmp_path)
    model = kattn.load_model(tmp_path, labels="klue-hub")
    wanted = tuned(input_ids=tiny.ids_of(model, TEXT)).logits[0, 1:-1].log_softmax(-1).detach()
    np.testing.assert_allclose(predict(model, [model.tokenizer(TEXT)])[0].log_probabilities, wanted, atol=1e-5)


def test_an_adapter_with_no_head_doesnt_tag(tmp_path, base_folder):
    network = hf.AutoModelForMaskedLM.from_pretrained(base_folder)
    peft.get_peft_model(network, peft.LoraConfig(init_lora_weights=False)).save_pretrained(tmp_path)
    model = kattn.load_model(tmp_path)
    assert not model.tags
    assert not np.allclose(kattn.attend(model, TEXT).weights, kattn.attend(kattn.load_model(base_folder), TEXT).weights)


def test_a_real_tagger_trained_on_first_subwords(hub_model):
    model = hub_model("dslim/bert-base-NER")
    result = kattn.analyze(model, "Wolfgang Oberhauser flew to Ulaanbaatar.").to_json()
    assert [(e["text"], e["type"]) for e in result["entities"]] == [
        ("Wolfgang Oberhauser", "PER"),
        ("Ulaanbaatar", "LOC"),
    ]
    assert "first subword" in result["notes"][0]


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickled_objects_and_remote_code_never_run(tmp_path, bert):
    ran = tmp_path / "ran"
    folder = tiny.edited(
        bert.checkpoint.folder,
        tmp_path / "coded",
        auto_map={"AutoConfig": "own.Config", "AutoModelForTokenClassification": "own.Model"},
    )
    (folder / "own.py").write_text(f"open({str(ran)!r}, 'w')", encoding="utf-8")
    assert kattn.load_model(folder).info.family == "BERT"
    (folder / "model.safetensors").unlink()
    torch.save(bert.network.state_dict(), folder / "pytorch_model.bin")
    assert kattn.load_model(folder).tags
    torch.save({"weight": Payload(ran)}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pickled objects"):
        kattn.load_model(folder)
    assert not ran.exists()


@pytest.mark.parametrize(
    ("change", "remove", "message"),
    [
        ({"model_type": "t5"}, None, "'t5'.*BERT, RoBERTa"),
        ({"num_hidden_layers": 5}, None, "lacks 32 weights"),
        ({}, "tokenizer.json", "no tokenizer files"),
        ({}, "model.safetensors", "lacks config.json or model weights"),
    ],
)
def test_a_broken_checkpoint_gets_one_message(tmp_path, bert, change, remove, message):
    folder = tiny.edited(bert.checkpoint.folder, tmp_path / "broken", **change)
    if remove:
        (folder / remove).unlink()
    with pytest.raises(InputError, match=message):
        kattn.load_model(folder)


def test_threads_share_one_copy_in_a_bounded_cache(family_model):
    first, second = (str(family_model(family).checkpoint.folder) for family in ("bert", "gpt2"))
    cache = ModelCache(size=1)
    with ThreadPoolExecutor(4) as pool:
        copies = list(pool.map(cache.load, [first] * 4, [ModelOptions()] * 4))
    assert len(set(map(id, copies))) == 1
    cache.load(second, ModelOptions())
    assert cache.load(first, ModelOptions()) is not copies[0]


def test_half_precision_stays_close(bert, sample):
    half = kattn.load_model(bert.checkpoint.folder, device="cpu", precision="bfloat16")
    means = [kattn.scan(model, sample.select(5)).heatmap("cohesion").mean() for model in (bert, half)]
    assert 0 < np.abs(np.subtract(*means)).max() < 0.02


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("서울에서 서울까지", [(0, 2), (5, 7)]),
        (unicodedata.normalize("NFD", "부산에 갔다."), [(0, 5)]),
        ("😀  부산에\u3000갔다.", [(3, 5)]),
        ("\u200b부산에 갔다.", [(1, 3)]),
        ("바람이 불고 비가 오고 " * 75 + "부산에 갔다", [(975, 977)]),
    ],
    ids=["twice", "decomposed", "emoji", "invisible", "two windows"],
)
def test_the_starter_on_awkward_text(starter, text, places):
    assert len(text) < 100 or starter.tokenizer.count(text) > starter.width
    result = kattn.analyze(starter, text).to_json()
    assert [(entity["start"], entity["end"]) for entity in result["entities"] if entity["type"] == "LC"] == places


def test_the_starter_is_small_and_tunes_queries_and_keys(starter):
    assert sum(path.stat().st_size for path in starter.checkpoint.folder.iterdir()) < 10e6
    tuned = " ".join(peft.load_peft_weights(str(starter.checkpoint.folder)))
    assert "query.lora_A" in tuned and "key.lora_A" in tuned


def with_weights(source, folder, **more):
    tiny.edited(source, folder)
    save_file(load_file(folder / "model.safetensors") | more, folder / "model.safetensors", {"format": "pt"})
    return folder


def test_unused_weights_are_named_or_refused_where_they_change_the_answer(bert, tmp_path):
    source, some = bert.checkpoint.folder, torch.ones(2)
    with pytest.raises(InputError, match="tags through layers.*crf.transitions"):
        kattn.analyze(kattn.load_model(with_weights(source, tmp_path / "a", **{"crf.transitions": some})), TEXT)
    with pytest.raises(InputError, match="tags through layers.*lstm.weight"):
        kattn.analyze(kattn.load_model(with_weights(source, tmp_path / "b", **{"lstm.weight": some})), TEXT)
    with pytest.raises(InputError, match="relative positions"):
        kattn.load_model(tiny.edited(source, tmp_path / "c", position_embedding_type="relative_key"))
    with pytest.raises(InputError, match="no place for.*layer.2"):
        kattn.load_model(tiny.edited(source, tmp_path / "d", num_hidden_layers=2))
    assert kattn.analyze(bert, TEXT).notes == ()


def test_labels_o_b_i_are_one_unnamed_type(tmp_path, sample):
    model = kattn.load_model(tiny.save(tmp_path, labels=["O", "B", "I"]))
    assert model.types == ("ENTITY",)
    assert list(kattn.evaluate(model, sample.select(5))["types"]) == ["ENTITY"]


def test_a_decoder_with_no_bos_or_eos_gets_a_result_and_a_note(tmp_path):
    source = hf.PreTrainedTokenizerFast(tokenizer_object=tiny.tokenizer("unframed bytes").backend_tokenizer)
    model = kattn.load_model(tiny.save(tmp_path, "llama", hf.AutoModelForCausalLM, source=source))
    result = kattn.analyze(model, TEXT, spans=[Span(0, 2, "LC")])
    assert result.tokens[0].position == 0 and result.of("alignment")
    assert any("no BOS or EOS" in note for note in result.notes)


def test_lost_characters_are_marked_warned_of_in_every_result_or_refused(tagger):
    text = "세종대왕은 뷁 부산에 갔다."
    corpus = Corpus("odd", (Sentence(text, (Span(0, 4, "PS"),)),))
    assert [token.label for token in kattn.analyze(tagger, text).tokens if token.unknown] == ["뷁 [UNK]"]
    results = [
        kattn.analyze(tagger, text).to_json(),
        kattn.scan(tagger, corpus).to_json(),
        kattn.intervene(tagger, text),
    ]
    results += [study(tagger, corpus) for study in (kattn.evaluate, kattn.explain, kattn.edit)]
    results += [kattn.ablate(tagger, corpus, parts=["knockout"]), kattn.compare(tagger, tagger, corpus)]
    assert all(any("reads 8.3% of the characters as [UNK]" in note for note in result["notes"]) for result in results)
    with pytest.raises(InputError, match=r"reads 75.0% of this text as \[UNK\]"):
        kattn.analyze(tagger, "뷁 뷁 뷁 가")


def test_dropped_characters_count_as_lost():
    [note] = coverage_notes("m", [Tokens("부산에 갔다", (1, 2), (0, 4), (2, 6))])
    assert "20.0%" in note and "such as 에" in note
