"""Each task's margin against plain transformers, and its explanation against a planted link."""

import copy
import json
from functools import cache
from pathlib import Path

import numpy as np
import peft
import planted
import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.attention.patching import Patcher
from kattn_core.cli.terminal import for_people
from kattn_core.studies.explanation.presenter import present
from kattn_core.tasks.asking import target_of
from kattn_core.tasks.table import Question

HEADS = {
    "mask": hf.AutoModelForMaskedLM,
    "next": hf.AutoModelForCausalLM,
    "class": hf.AutoModelForSequenceClassification,
    "answer": hf.AutoModelForQuestionAnswering,
}
ENCODERS = ("bert", "roberta", "xlm-roberta", "electra", "distilbert", "modernbert", "deberta-v2")
DECODERS = sorted(tiny.FAMILIES.keys() - set(ENCODERS))
TEXT, PASSAGE = "어제 부산 날씨가 좋았다.", "오늘 서울 하늘은 맑고 바람이 불었다."
UNFINISHED = "어제 부산 날씨가"  # the tiny GPT-2 goes on from it with one token, and from TEXT with several


@pytest.fixture(scope="module")
def task_model(tmp_path_factory):
    @cache
    def load(task, family="bert", **changes):
        labels = 2 if task == "answer" else 3
        folder = tiny.save(tmp_path_factory.mktemp(task), family, HEADS[task], labels, **changes)
        return kattn.load_model(folder, device="cpu")

    return load


def margin_of(logits, option):
    return float(logits[option] - torch.cat([logits[:option], logits[option + 1 :]]).logsumexp(0))


@torch.no_grad()
@cache
def their_tokenizer(name):
    return hf.AutoTokenizer.from_pretrained(name)


def plain_answer(task, name, text, second=None):
    """The answer, its margin and its logits, from transformers alone."""
    source, network = their_tokenizer(name), HEADS[task].from_pretrained(name)
    if task == "mask":
        inputs = source(text.replace("▢", source.mask_token), return_tensors="pt")
        [logits] = network(**inputs).logits[inputs["input_ids"] == source.mask_token_id]
    elif task == "next":
        logits = network(**source(text, return_tensors="pt")).logits[0, -1]
    elif task == "class":
        [logits] = network(**source(text, second, return_tensors="pt")).logits
        best = int(logits.argmax())
        return network.config.id2label[best], margin_of(logits, best) if len(logits) > 1 else float(logits), logits
    else:
        inputs = source(text, second, return_tensors="pt", return_offsets_mapping=True)
        passage = [place for place, sequence in enumerate(inputs.sequence_ids()) if sequence == 1]
        offsets, outputs = inputs.pop("offset_mapping")[0, passage], network(**inputs)
        starts, ends = outputs.start_logits[0, [0, *passage]], outputs.end_logits[0, [0, *passage]]
        pairs = [(first, last) for first in range(1, len(starts)) for last in range(first, len(starts))[:30]]
        first, last = max([*pairs, (0, 0)], key=lambda pair: starts[pair[0]] + ends[pair[1]])
        return (
            second[offsets[first - 1, 0] : offsets[last - 1, 1]] if first else "no answer",
            (margin_of(starts, first) + margin_of(ends, last)) / 2,
            None,
        )
    return source.decode(logits.argmax()), margin_of(logits, int(logits.argmax())), logits


def assert_agrees(model, name, task, text, second=None):
    answer, margin, _ = plain_answer(task, name, text, second)
    result = kattn.explain(model, text, second=second, cut=5)
    assert (result["task"], result["given"] or result["score"] < 0) == (task, True)
    assert result["margin"] == pytest.approx(margin, abs=2e-4)
    assert result["answer"].strip() == answer.strip().removeprefix("##") or "\ufffd" in answer or not answer.strip()
    assert result["total"] == pytest.approx(result["margin"] - result["isolated_margin"], abs=0.01)
    assert sum(word["share"] for word in result["words"]) == pytest.approx(result["total"], abs=1e-3)
    assert len(result["layers"]) == model.info.layers
    assert result["layers"][-1]["margin"] == pytest.approx(margin, abs=2e-4)
    assert "margin" in for_people(present(result.result))
    return result


@pytest.mark.parametrize("family", ENCODERS)
@pytest.mark.parametrize(("task", "second"), [("class", None), ("class", PASSAGE), ("answer", PASSAGE)])
def test_an_encoders_margin_is_transformers_own(task, second, family, task_model, monkeypatch):
    model = task_model(task, family)
    as_saved = hf.PreTrainedTokenizerFast.from_pretrained(model.checkpoint.folder)
    as_saved.model_input_names = ["input_ids", "attention_mask"] + ["token_type_ids"] * (family in ("bert", "electra"))
    monkeypatch.setattr(hf.AutoTokenizer, "from_pretrained", lambda _: as_saved)
    assert_agrees(model, model.checkpoint.folder, task, TEXT, second)


@pytest.mark.parametrize(("task", "family"), [*(("mask", f) for f in ENCODERS), *(("next", f) for f in DECODERS)])
def test_a_language_models_margin_is_transformers_own(task, family, task_model, monkeypatch):
    model = task_model(task, family)
    monkeypatch.setattr(hf.AutoTokenizer, "from_pretrained", hf.PreTrainedTokenizerFast.from_pretrained)
    text = UNFINISHED if family == "gpt2" else TEXT
    assert_agrees(model, model.checkpoint.folder, task, "어제 부산▢ 날씨가 좋았다." if task == "mask" else text)
    assert kattn.attend(model, TEXT).weights.shape[:2] == (model.info.layers, model.info.heads)


@pytest.mark.parametrize(
    ("name", "task", "text", "second"),
    [
        ("FacebookAI/xlm-roberta-base", "mask", "어제 친구▢ 편지를 보냈다", None),
        ("openai-community/gpt2", "next", "The ferry to Jeju leaves in the", None),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "class", "Slow, but never dull.", None),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "class", "Where is Busan?", "Busan lies on Korea's south coast."),
        ("distilbert/distilbert-base-cased-distilled-squad", "answer", "Who sailed?", "On Monday, Mina Park sailed."),
    ],
)
def test_a_real_checkpoints_margin_is_transformers_own(name, task, text, second, hub_model):
    assert_agrees(hub_model(name), name, task, text, second)


def test_the_starters_base_says_why_one_particle_and_not_another(starter):
    result = kattn.explain(starter, "어제 친구에게 편지를 보냈다", mask=(5, 7), answer="에게", against="가", cut=0)
    *_, logits = plain_answer("mask", starter.checkpoint.base, "어제 친구▢ 편지를 보냈다")
    first, second = their_tokenizer(starter.checkpoint.base).convert_tokens_to_ids(["에게", "가"])
    assert result["margin"] == pytest.approx(float(logits[first] - logits[second]), abs=2e-4)
    assert "that of its base" in result["notes"][0]


@pytest.mark.parametrize(
    ("task", "text", "answer", "link"),
    [
        ("mask", "어제 우리는 ▢에서 편지를 보냈다", "부산", (3, 4)),
        ("next", "어제 민수에게 편지를", "민수", (5, 3)),
        ("class", "어제 우리는 민수에게 편지를 보냈다", "person", (0, 4)),
    ],
)
def test_the_planted_link_comes_first(task, text, answer, link, particle_reader, tmp_path):
    model = kattn.load_model(planted.save_for_task(particle_reader.checkpoint.folder, tmp_path, task))
    result = kattn.explain(model, text, cut=1)
    first = result["links"][0]
    assert (result["answer"], first["layer"], first["head"], first["query"], first["key"]) == (
        answer,
        *planted.HEAD,
        *link,
    )
    assert result["layers"][0]["margin"] < result["layers"][1]["margin"] / 4
    assert result["check"]["shares"]["margin"] < result["margin"] / 4
    assert result["check"]["chance"]["margin"] == pytest.approx(result["margin"], rel=0.01)


def test_the_planted_link_comes_first_for_an_answer_in_a_passage(particle_reader, tmp_path):
    model = kattn.load_model(planted.save_for_task(particle_reader.checkpoint.folder, tmp_path, "answer"))
    result = kattn.explain(model, "어제", second="민수에게 부산에서 편지를", cut=1)
    first = result["links"][0]
    assert (result["answer"], first["layer"], first["head"], first["query"], first["key"]) == (
        "부산",
        *planted.HEAD,
        5,
        6,
    )


@pytest.mark.parametrize(("task", "family"), [("class", "bert"), ("next", "llama"), ("next", "gpt2")])
def test_the_lens_is_transformers_own_model_cut_short(task, family, task_model):
    model = task_model(task, family)
    result, ids = kattn.explain(model, UNFINISHED, cut=0), tiny.ids_of(model.answering, UNFINISHED)
    option = int(HEADS[task].from_pretrained(model.checkpoint.folder)(ids).logits.flatten(end_dim=-2)[-1].argmax())
    shallow = HEADS[task].from_pretrained(model.checkpoint.folder, num_hidden_layers=1).requires_grad_(False)
    wanted = margin_of(shallow(ids).logits.flatten(end_dim=-2)[-1], option)
    assert result["layers"][0]["margin"] == pytest.approx(wanted, abs=1e-4)
    is_final = [row["answer"] == result["answer"] for row in result["layers"]]
    assert result["settles"] == min(layer for layer in range(len(is_final)) if all(is_final[layer:]))


def test_independent_labels_and_rivals(task_model):
    model = task_model("class", problem_type="multi_label_classification")
    *_, logits = plain_answer("class", model.checkpoint.folder, TEXT)
    assert kattn.explain(model, TEXT, answer="label_1", cut=0)["margin"] == pytest.approx(float(logits[1]), abs=1e-4)
    against = kattn.explain(model, TEXT, answer="1", against="LABEL_2", cut=0)
    assert against["margin"] == pytest.approx(float(logits[1] - logits[2]), abs=1e-4)
    with pytest.raises(InputError, match="no label 'happy'.*LABEL_0"):
        kattn.explain(model, TEXT, answer="happy")
    with pytest.raises(InputError, match="both “LABEL_1”"):
        kattn.explain(model, TEXT, answer="1", against="1")


def test_a_decoders_classifier_is_read_at_its_last_token(task_model):
    model = task_model("class", "gpt2", pad_token_id=None)
    [logits] = HEADS["class"].from_pretrained(model.checkpoint.folder)(tiny.ids_of(model, TEXT)).logits.detach()
    assert kattn.explain(model, TEXT)["margin"] == pytest.approx(margin_of(logits, int(logits.argmax())), abs=1e-4)


@pytest.mark.parametrize("task", ["mask", "next", "class", "answer"])
def test_a_long_input_is_windowed_and_says_so(task, task_model):
    model = task_model(task, "llama" if task == "next" else "bert", max_position_embeddings=24)
    long = " ".join([PASSAGE] * 4) + " 부산 ▢" * (task == "mask") + " 대구"
    text, second = ("어디", long) if task == "answer" else (long, None)
    result = kattn.explain(model, text, second=second, answer="대구" if task == "answer" else None, cut=0)
    assert len(result["tokens"]) + len(result["marks"]) <= 24 and "only the window" in result["notes"][-1]
    read, offset = (result["second"], result["second_offset"]) if second else (result["text"], result["offset"])
    assert long[offset:].startswith(read) and read.endswith("대구") == (task != "class")


@pytest.mark.parametrize(
    ("task", "text", "second", "edited"),
    [
        ("mask", "어제 부산▢ 날씨가 좋았다.", None, "어제 서울▢ 비가 왔다."),
        ("next", "어제 부산 날씨", None, "어제 서울 날씨"),
        ("class", TEXT, None, PASSAGE),
        ("answer", "부산 날씨", PASSAGE, "서울 날씨"),
    ],
)
def test_an_edit_of_ones_own_keeps_the_answer_in_question(task, text, second, edited, task_model):
    model = task_model(task, is_decoder=task == "next")
    answer = {"class": "LABEL_1", "answer": "하늘", "mask": "에", "next": " 서울"}[task]
    result = kattn.edit(model, text, second=second, answer=answer, edited=edited)
    asked_again = kattn.explain(model, edited, second=second, answer=answer, cut=0)
    assert result["edits"]["own"]["margin"] == pytest.approx(asked_again["margin"], abs=1e-4)
    original = target_of(model, Question(text=text, second=second, answer=answer))
    patcher = Patcher(original, original.edited([edited, second][: len(original.texts)]))
    margins = patcher.margins([model.info.heads_in(range(model.info.layers)), []])
    assert margins == pytest.approx([result["margin"], result["edits"]["own"]["margin"]], abs=1e-4)
    assert np.sum(result["edits"]["own"]["heads"]) == pytest.approx(margins[0] - margins[1], abs=1e-4)


def test_a_table_gives_a_classifiers_heads_words_and_errors(particle_reader, run, tmp_path):
    folder = planted.save_for_task(particle_reader.checkpoint.folder, tmp_path / "classifier", "class")
    sentences = planted.particle_corpus().select(sample=40).sentences
    labels = [int(sentence.spans[0].type == "PS") ^ (number in (3, 7)) for number, sentence in enumerate(sentences)]
    rows = ["text,label", *(f"{sentence.text},{label}" for sentence, label in zip(sentences, labels, strict=True))]
    Path("rows.csv").write_text("\n".join(rows), encoding="utf-8")
    result = json.loads(run("explain --data rows.csv --cut 0 --csv words.csv --json --model", folder)[1])
    assert np.array(result["heads"])[planted.HEAD] == pytest.approx(1, abs=0.02)
    assert [row["sentence"] for row in result["answers"] if row["is_error"]] == [3, 7]
    for label, particle in (("place", "에서"), ("person", "에게")):
        assert all(word["word"].endswith(particle) for word in result["class_words"][label][:3])
    assert len(Path("words.csv").read_text(encoding="utf-8-sig").splitlines()) == 1 + 5 * 40
    Path("rows.csv").write_text("\n".join([*rows, "어제 보냈다,7"]), encoding="utf-8")
    assert "no label '7'" in run("explain --data rows.csv --model", folder)[2]


@pytest.mark.parametrize("is_adapter", [False, True])
def test_a_model_in_memory_is_copied_and_left_unchanged(is_adapter, task_model):
    folder = task_model("class").checkpoint.folder
    network, source = HEADS["class"].from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)
    if is_adapter:
        network = peft.get_peft_model(network, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights="gaussian"))
    with torch.no_grad():
        for weight in (weight for weight in network.parameters() if weight.requires_grad):
            weight += 0.05 * torch.randn_like(weight)
        [logits] = network.eval()(**source(TEXT, return_tensors="pt")).logits
    network.train().config.architectures = None

    def state():
        weights = [(weight.requires_grad, weight.grad, weight.sum().item()) for weight in network.parameters()]
        return copy.deepcopy(vars(network.config)), weights, network.training, source.backend_tokenizer.to_str()

    before, model = state(), kattn.load_model(network, source)
    assert kattn.explain(model, TEXT)["margin"] == pytest.approx(margin_of(logits, int(logits.argmax())), abs=1e-4)
    assert state() == before and model.info.name.endswith("(in memory)")
    with pytest.raises(InputError, match="a transformers model and its tokenizer"):
        kattn.load_model(network)
