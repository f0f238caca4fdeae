"""kattn and plain transformers get the same text, tokenise it each for itself, and must give the same answer."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as hf
from streamlit.testing.v1 import AppTest

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.cli.terminal import for_people
from kattn_core.loading import registry
from kattn_core.studies.explanation.plain_words import lead
from kattn_core.studies.explanation.presenter import present
from kattn_core.tasks.asking import target_of
from kattn_core.tasks.names.predict import predict
from kattn_core.tasks.table import Question

HEADS = {
    "name": hf.AutoModelForTokenClassification,
    "mask": hf.AutoModelForMaskedLM,
    "next": hf.AutoModelForCausalLM,
    "class": hf.AutoModelForSequenceClassification,
    "answer": hf.AutoModelForQuestionAnswering,
}
ENCODERS = ("bert", "roberta", "xlm-roberta", "electra", "distilbert", "modernbert", "deberta-v2")
DECODERS = tuple(family for family in tiny.FAMILIES if family not in ENCODERS)
FAMILIES = {
    "name": ENCODERS + DECODERS,
    "mask": ENCODERS,
    "next": DECODERS,
    "class": ENCODERS + DECODERS,
    # transformers defines no ...ForQuestionAnswering for any Gemma, so it can neither make nor load one.
    "answer": tuple(
        family for family in tiny.FAMILIES if hf.CONFIG_MAPPING[family] in hf.MODEL_FOR_QUESTION_ANSWERING_MAPPING
    ),
}
TEXT, PASSAGE = "어제 부산 날씨가 좋았다.", "오늘 서울 하늘은 맑고 바람이 불었다."
LONG_MODELS = os.environ.get("KATTN_TEST_LONG_MODELS")


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    @cache
    def save(task, family, **changes):
        labels = {"name": tiny.LABELS, "answer": 2}.get(task, 3)
        return tiny.save(tmp_path_factory.mktemp(task), family, HEADS[task], labels, **changes)

    return save


def saved_tokenizer(folder):
    """AutoTokenizer would rebuild some of the tiny ones as their family's usual kind."""
    source, config = hf.PreTrainedTokenizerFast.from_pretrained(folder), hf.AutoConfig.from_pretrained(folder)
    has_segments = config.model_type in ("bert", "electra")
    source.model_input_names = ["input_ids", "attention_mask", *(["token_type_ids"] if has_segments else [])]
    return source


@torch.no_grad()
def by_transformers(task, network, source, text, second=None, **options):
    """The answer and its probability; for names, each token's."""
    encoding = source(text.replace("▢", str(source.mask_token)), second, return_tensors="pt", **options)
    outputs, sequences = network(**encoding), encoding.sequence_ids()
    if task == "answer":
        places = [0, *(place for place, sequence in enumerate(sequences) if sequence == 1)]
        starts, ends = (logits[0, places].softmax(-1).tolist() for logits in outputs.to_tuple()[:2])
        pairs = [(first, last) for first in range(1, len(places)) for last in range(first, len(places))[:30]]
        first, last = max([*pairs, (0, 0)], key=lambda pair: starts[pair[0]] * ends[pair[1]])
        if not first:
            return "no answer", starts[0] * ends[0]
        stretch = slice(encoding.token_to_chars(places[first]).start, encoding.token_to_chars(places[last]).end)
        return second[stretch].strip(), starts[first] * ends[last]
    [logits] = outputs.logits
    if task == "name":
        best = logits[[sequence == 0 for sequence in sequences]].softmax(-1).max(-1)
        return best.indices.tolist(), best.values.tolist()
    if task == "next" and source.decode(logits[-1].argmax()).endswith("\ufffd"):
        return finishing_the_character(network, source, encoding["input_ids"])
    if task != "class":
        logits = logits[-1] if task == "next" else logits[encoding["input_ids"][0] == source.mask_token_id][0]
    best = (logits.softmax(-1) if len(logits) > 1 else logits.sigmoid()).max(-1)
    return int(best.indices), float(best.values)


def finishing_the_character(network, source, ids):
    """The first token, and the probability of all up to a whole character; or its own, if none follows."""
    best = []
    for _ in range(8):
        best.append(network(ids, use_cache=False).logits[0, -1].softmax(-1).max(-1))
        ids = torch.cat([ids, best[-1].indices.view(1, 1)], dim=1)[:, -network.config.max_position_embeddings :]
        if not source.decode(ids[0, -len(best) :]).endswith("\ufffd"):
            return int(best[0].indices), float(np.prod([float(each.values) for each in best]))
    return int(best[0].indices), float(best[0].values)


def by_kattn(model, text, second=None):
    if model.task == "name":
        scores = predict(model, [model.tokenizer(text)])[0].log_probabilities
        return scores.argmax(-1).tolist(), np.exp(scores.max(-1)).tolist()
    target = target_of(model, Question(text=text, second=second))
    return target.answer if model.task == "answer" else target.wanted[0], target.read().probability


def assert_same(model, task, network, source, text, second=None, **options):
    answer, probability = by_transformers(task, network, source, text, second, **options)
    assert model.task == task
    assert by_kattn(model, text, second) == (answer, pytest.approx(probability, rel=1e-3))


def questions(task):
    if task == "mask":
        return [("어제 부산▢ 날씨가 좋았다.",), ("어제▢에서 날씨가 좋았다.",)]
    return {"class": [(TEXT,), (TEXT, PASSAGE)], "answer": [(TEXT, PASSAGE)]}.get(task, [(TEXT,)])


@pytest.mark.parametrize(("task", "family"), [(task, family) for task in FAMILIES for family in FAMILIES[task]])
def test_every_task_of_every_family(task, family, folder_of):
    folder = folder_of(task, family)
    model, source = kattn.load_model(folder, device="cpu"), saved_tokenizer(folder)
    network = HEADS[task].from_pretrained(folder, attn_implementation="eager")
    for texts in questions(task):
        assert_same(model, task, network, source, *texts)


@pytest.mark.parametrize(
    ("task", "family"), [("next", "gpt2"), ("name", "qwen2"), ("class", "llama"), ("answer", "bert"), ("mask", "bert")]
)
def test_a_text_is_read_whole_up_to_the_models_own_length(task, family, folder_of):
    folder = folder_of(task, family, max_position_embeddings=700)
    model, source = kattn.load_model(folder, device="cpu"), saved_tokenizer(folder)
    texts = filled(source, 700, PASSAGE, task)
    assert_same(model, task, HEADS[task].from_pretrained(folder), source, *texts)
    if task == "name":
        tags = [token.tag for token in kattn.analyze(model, texts[0], split=False).tokens]
        labels = [tiny.LABELS[label] for label in by_kattn(model, *texts)[0]]
        assert [tag or label for tag, label in zip(tags, labels, strict=True)] == labels
    else:
        assert not any("longer" in note for note in target_of(model, Question(text=texts[0], second=texts[1])).notes)


def filled(source, length, passage, task):
    """A text and a second one that come within a few tokens of `length`."""
    words = passage.split() * length

    def texts(count):
        long = " ".join(words[:count])
        if task in ("answer", "pair"):
            return " ".join(words[:3]), long
        return long + ("▢ " + words[0] if task == "mask" else ""), None

    low, high = 1, length
    while high - low > 1:
        middle = (low + high) // 2
        text, second = texts(middle)
        fits = len(source(text.replace("▢", str(source.mask_token)), second)["input_ids"]) <= length
        low, high = (middle, high) if fits else (low, middle)
    return texts(low)


@pytest.mark.parametrize("lengths", [(3, 2), (2, 3), (2, 2)])
def test_a_pair_that_is_too_long_is_cut_as_transformers_cuts_it(lengths, folder_of):
    folder = folder_of("class", "bert", max_position_embeddings=24)
    model, network = kattn.load_model(folder, device="cpu"), HEADS["class"].from_pretrained(folder)
    texts = [" ".join([PASSAGE] * length) for length in lengths]
    assert_same(model, "class", network, saved_tokenizer(folder), *texts, truncation=True, max_length=24)


@pytest.mark.parametrize(
    ("name", "task", "text", "second", "length"),
    [
        ("FacebookAI/xlm-roberta-base", "mask", "The capital of France is ▢.", None, 512),
        ("google-bert/bert-base-multilingual-cased", "mask", "어제 ▢에서 친구를 만났다.", None, 512),
        ("distilbert/distilbert-base-multilingual-cased", "mask", "어제 친구▢ 편지를 보냈다.", None, 512),
        ("answerdotai/ModernBERT-base", "mask", "The capital of France is ▢.", None, 8192),
        ("dslim/bert-base-NER", "name", "Mina Park flew to Busan.", None, 512),
        ("openai-community/gpt2", "next", "The capital of France is", None, 1024),
        ("EleutherAI/pythia-70m", "next", "The capital of France is", None, 2048),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "next", "The capital of France is", None, 8192),
        ("HuggingFaceTB/SmolLM2-360M-Instruct", "next", "The capital of France is", None, 8192),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "class", "Slow, but never dull.", None, 512),
        ("cross-encoder/ms-marco-MiniLM-L6-v2", "class", "Where is Busan?", "Busan lies on the south coast.", 512),
        ("distilbert/distilbert-base-cased-distilled-squad", "answer", "Who sailed?", "Mina Park sailed.", 512),
    ],
)
def test_real_checkpoints(name, task, text, second, length, hub_model):
    if length > 2048 and not LONG_MODELS:
        pytest.skip("8,192 tokens take minutes on a CPU. Set KATTN_TEST_LONG_MODELS to run them.")
    model = hub_model(name)
    source = hf.AutoTokenizer.from_pretrained(model.checkpoint.folder)
    network = HEADS[task].from_pretrained(model.checkpoint.folder, dtype=torch.float32)
    assert_same(model, task, network, source, text, second)
    assert model.answering.length == length
    passage = "Mina Park took the morning ferry from Busan to Jeju, and wrote to her brother about the sea."
    if length > 2048:  # so that the tokens fit in the 20,000 characters of a typed text
        passage += f" {PASSAGE}"
    texts = filled(source, length, passage, "pair" if second else task)
    assert_same(model, task, network, source, *texts)


def test_smollm2_says_paris(hub_model):
    model = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    assert target_of(model, Question(text="The capital of France is")).answer == " Paris"


@pytest.fixture(scope="module")
def abstaining(folder_of):
    """A question answerer that gives [CLS] 6 more than any token but 부산, which it gives 6 more again."""
    folder = folder_of("answer", "bert", max_position_embeddings=24, num_hidden_layers=1)
    network, source = HEADS["answer"].from_pretrained(folder).requires_grad_(False), saved_tokenizer(folder)
    for name, weight in network.named_parameters():
        weight.fill_("LayerNorm.weight" in name)
    words = network.bert.embeddings.word_embeddings.weight
    for axis, (piece, logit) in enumerate({"[CLS]": 6, "부산": 12, "서울": 2}.items()):
        words[source.convert_tokens_to_ids(piece), 2 * axis : 2 * axis + 2] = torch.tensor([1, -1])
        network.qa_outputs.weight[:, 2 * axis] = logit / 4
    network.save_pretrained(folder)
    return kattn.load_model(folder, device="cpu"), network, source


def test_no_answer_is_an_answer_and_has_a_runner_up(abstaining):
    model, network, source = abstaining
    answer, probability = by_transformers("answer", network, source, "어디", PASSAGE)
    result = kattn.explain(model, "어디", second=PASSAGE, cut=0)
    assert (answer, result["answer"], result["given"], result["stretch"]) == ("no answer", "no answer", True, None)
    assert result["confidence"] == pytest.approx(probability) and probability > 0.8
    assert result["runner_up"] == "서울"
    assert re.match(
        "The model finds no answer in the passage, and is 9.% sure. Its runner-up is “서울”.", lead(result.result)
    )
    word = kattn.explain(model, "어디", second=PASSAGE, answer="서울", against="no answer", cut=0)
    assert (word["model_answer"], word["given"], word["margin"]) == ("no answer", False, pytest.approx(-4))


def test_there_is_no_answer_only_if_no_window_has_one(abstaining):
    model, filler = abstaining[0], "하늘은 맑고 바람이 불었다. " * 4
    found, none = (
        target_of(model, Question(text="어디", second=f"{filler}{city} {filler}")) for city in ("부산", "서울")
    )
    assert (found.answer, found.runner_up, none.answer, none.runner_up) == ("부산", None, "no answer", "서울")


def test_an_answer_that_is_edited_away_gives_way_to_what_took_its_place(abstaining):
    target = target_of(abstaining[0], Question(text="어디", second="오늘 부산 하늘은 맑다."))
    replaced, deleted = (
        target.edited(["어디", passage]) for passage in ("오늘 서울 하늘은 맑다.", "오늘 하늘은 맑다.")
    )
    assert (replaced.answer, replaced.read().answer, deleted.answer) == ("서울", "no answer", "no answer")


def test_a_first_token_is_added_only_to_show_a_language_models_attention(folder_of):
    language, tagger = (kattn.load_model(folder_of(task, "gpt2"), device="cpu") for task in ("next", "name"))
    shown, tagged = kattn.analyze(language, TEXT, spans=[]), kattn.analyze(tagger, TEXT)
    assert (shown.tokens[0].position, tagged.tokens[0].position) == (1, 0)
    assert any("puts <s> before the text" in note for note in shown.notes)
    assert not any("puts" in note for note in (*tagged.notes, *target_of(language, Question(text=TEXT)).notes))
    assert "own_frame" in tagger.info.identity and "own_frame" not in language.info.identity


@pytest.mark.parametrize(("family", "is_measured"), [("gpt2", False), ("llama", True)])
def test_a_decoders_first_token_is_shown_as_not_measured(family, is_measured, folder_of):
    result = kattn.explain(kattn.load_model(folder_of("next", family), device="cpu"), "a 부산 날씨가", cut=0)
    for first, *others in (result["tokens"], result["words"]):
        assert (first["measured"], first["share"] != 0) == (is_measured, is_measured)
        assert all(other["measured"] for other in others)
    assert (result.result.word_rows()[0]["share"] is not None) == is_measured
    assert ("a (not measured)" not in for_people(present(result.result))) == is_measured
    assert result["total"] == pytest.approx(result["margin"] - result["isolated_margin"], abs=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("task", "family", "settings"),
    [
        ("next", "llama", {"task_type": "CAUSAL_LM", "target_modules": ["q_proj", "lm_head"]}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "target_modules": ["q_proj", "embed_tokens"]}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "target_modules": ["embed_tokens", "lm_head"]}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "modules_to_save": ["lm_head"]}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "modules_to_save": ["embed_tokens"]}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "trainable_token_indices": list(range(400))}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
        ("next", "llama", {"task_type": "CAUSAL_LM", "modules_to_save": ["lm_head"], "ensure_weight_tying": True}),
        ("next", "gpt2", {"target_modules": ["c_attn", "lm_head"]}),
        ("mask", "roberta", {"target_modules": ["query", "word_embeddings"]}),
        ("mask", "bert", {"target_modules": ["query", "decoder"]}),
        ("answer", "bert", {"task_type": "QUESTION_ANS"}),
        ("answer", "bert", {"task_type": "QUESTION_ANS", "use_rslora": True}),
        ("answer", "roberta", {"task_type": "QUESTION_ANS", "target_modules": ["dense"], "use_dora": True}),
        ("class", "distilbert", {"task_type": "SEQ_CLS", "target_modules": ["q_lin"], "use_rslora": True}),
        ("class", "roberta", {"task_type": "SEQ_CLS", "use_rslora": True}),
        ("class", "gpt2", {"task_type": "SEQ_CLS"}),
    ],
)
def test_an_adapter_answers_as_peft_runs_it(task, family, settings, folder_of, tmp_path):
    base = folder_of("mask" if family in ENCODERS else "next", family, tie_word_embeddings=True)
    counts = {"num_labels": 2} if task == "answer" else {}
    tuned = peft.get_peft_model(HEADS[task].from_pretrained(base, **counts), peft.LoraConfig(**settings))
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, tuned.parameters()):
            weight += 0.1 * torch.randn_like(weight)
    tuned.save_pretrained(tmp_path)
    reloaded = peft.PeftModel.from_pretrained(HEADS[task].from_pretrained(base, **counts), tmp_path)
    assert_same(kattn.load_model(tmp_path, device="cpu"), task, reloaded, saved_tokenizer(base), *questions(task)[0])


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_weights_are_read_straight_in_the_precision_asked_for(precision, fused_tagger, monkeypatch):
    read, seen = hf.AutoModelForTokenClassification.from_pretrained, set()

    def watched(*arguments, **options):
        network, report = read(*arguments, **options)
        seen.update(weight.dtype for weight in network.parameters())
        return network, report

    whole = kattn.load_model(fused_tagger, device="cpu")
    monkeypatch.setattr(hf.AutoModelForTokenClassification, "from_pretrained", watched)
    half = kattn.load_model(fused_tagger, device="cpu", precision=precision)
    assert seen == {getattr(torch, precision)}
    assert half.info.character_head == whole.info.character_head != ""


@pytest.mark.parametrize("task", ["next", "name"])
def test_an_overflow_in_half_precision_gets_one_message(task, folder_of, tmp_path):
    folder = folder_of(task, "llama")
    network = HEADS[task].from_pretrained(folder).requires_grad_(False)
    for projection in ("up_proj", "down_proj"):
        network.model.layers[1].mlp.get_submodule(projection).weight *= 1000
    network.save_pretrained(tmp_path)
    saved_tokenizer(folder).save_pretrained(tmp_path)
    for study in (kattn.explain, kattn.attend):
        with pytest.raises(InputError, match="overflow in float16.*bfloat16 or float32"):
            study(kattn.load_model(tmp_path, device="cpu", precision="float16"), TEXT)
    assert np.isfinite(by_kattn(kattn.load_model(tmp_path, device="cpu", precision="bfloat16"), TEXT)[1]).all()


def train(base, folder, **settings):
    recipe = kattn.Recipe(str(base), "sample", "sample", limit=8, epochs=1, character_head="no", **settings)
    kattn.train(recipe, folder, device="cpu")
    return kattn.load_model(folder, device="cpu")


@pytest.mark.parametrize(("task", "rank", "first"), [("next", 0, ["<s>"]), ("next", 2, ["<s>"]), ("name", 0, [])])
def test_a_decoder_trained_here_is_saved_with_the_frame_that_it_learnt(task, rank, first, folder_of, tmp_path, home):
    base = folder_of(task, "gpt2")
    model = train(base, tmp_path / "run", lora_rank=rank)
    network = HEADS["name"].from_pretrained(base if rank else tmp_path / "run", num_labels=13)
    network = peft.PeftModel.from_pretrained(network, tmp_path / "run") if rank else network
    assert model.tokenizer.pieces(model.tokenizer.prefix) == first
    assert_same(model, "name", network, hf.AutoTokenizer.from_pretrained(tmp_path / "run"), TEXT)


def test_a_decoder_whose_record_is_of_version_3_keeps_the_first_token_that_it_learnt(folder_of, tmp_path):
    folder = tiny.edited(folder_of("name", "gpt2"), tmp_path / "old")
    shutil.copy(next(Path(__file__).parents[1].glob("stored/checkpoint-3/**/kattn.json")), folder)
    model = kattn.load_model(folder, device="cpu").answering
    assert model.tokenizer.pieces(model.tokenizer.prefix) == ["<s>"]


def test_any_blank_reaches_a_taggers_base_unless_a_name_is_pointed_out(tagger, folder_of, tmp_path):
    first = train(folder_of("mask", "bert"), tmp_path / "first", lora_rank=0)
    for model in (tagger, train(first.checkpoint.folder, tmp_path / "second", lora_rank=0)):
        box, line = (kattn.explain(model, f"어제 부산{blank} 갔다.", cut=0) for blank in ("▢", "___"))
        assert (box["task"], box["answer"], box["margin"]) == ("mask", line["answer"], line["margin"])
    assert kattn.explain(tagger, "어제 부산▢ 갔다.", span=kattn.Span(3, 5, "LC"), cut=0)["task"] == "name"


def test_a_blank_stays_text_for_an_adapter_that_goes_on_from_it(folder_of, tmp_path):
    network = HEADS["next"].from_pretrained(folder_of("next", "llama"))
    peft.get_peft_model(network, peft.LoraConfig(task_type="CAUSAL_LM")).save_pretrained(tmp_path)
    model = kattn.load_model(tmp_path, device="cpu")
    assert kattn.explain(model, "어제 ▢ ___ 부산", cut=0)["model"] == model.info.name


def test_the_why_page_reads_a_blank_as_text_when_asked_about_a_name(tagger_folder, home):
    app = AppTest.from_file(str(Path(__file__).parents[2] / "pages/why.py"), default_timeout=120)
    app.query_params.update(
        model=registry.add(str(tagger_folder)), text="김철수는 어제 친구▢ 편지를 보냈다.", span="0-3-PS"
    )
    shown = " ".join(str(getattr(node, "proto", "")) for node in app.run().main)
    assert not app.exception and not app.error and "What would change it?" in shown
