"""Replies, and continuations of several tokens. transformers gets the same text, and frames it for itself."""

import json
import re
import unicodedata
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.cli.terminal import for_people
from kattn_core.studies.explanation.plain_words import lead
from kattn_core.studies.explanation.presenter import present
from kattn_core.text.paragraphs import prose_sentences

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
DECODERS = sorted(
    tiny.FAMILIES.keys() - {"bert", "roberta", "xlm-roberta", "electra", "distilbert", "modernbert", "deberta-v2"}
)
# Like Llama 3's, it opens with the first mark and trims each message. Like Gemma 2's, it refuses some roles.
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'tool' %}{{ raise_exception('No tools') }}{% endif %}"
    "{% if m.role != 'notes' %}<mask>{{ m.role }}\n{{ m.content | trim }}</s>\n{% endif %}{% endfor %}<mask>assistant\n"
)
MESSAGE, REPLY = "어제 부산 날씨가 좋았다. 바람이 불었다.\n\n날씨가 어땠나요?", "부산 날씨는 좋았고 서울 날씨는 흐렸다."
DOCUMENTS = ["The museum opens at nine.", "The ferry to Jeju leaves from pier 7. Tickets are sold on board."]
QUESTION = "Which pier does the ferry to Jeju leave from?"


class Plain:
    """A checkpoint as transformers runs it."""

    def __init__(self, folder, source=hf.PreTrainedTokenizerFast):
        self.source = source.from_pretrained(folder)
        self.network = hf.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")

    def prompt(self, messages):
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return self.source.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def write(self, prompt, most):
        written = self.network.generate(torch.tensor([prompt]), max_new_tokens=most, do_sample=False, use_cache=True)
        ids = written[0, len(prompt) :].tolist()
        return ids[:-1] if ids[-1] in self.source.all_special_ids else ids

    @torch.no_grad()
    def score(self, before, ids):
        scores = self.network(torch.tensor([before + ids])).logits[0, len(before) - 1 : -1].log_softmax(dim=-1)
        return float(scores[range(len(ids)), ids].sum())

    def score_text(self, prompt, before, text):
        start, whole = (self.source.encode(each, add_special_tokens=False) for each in (before, before + text))
        assert whole[: len(start)] == start
        return self.score(prompt + start, whole[len(start) :])


@pytest.fixture(scope="module")
def tiny_chat(tmp_path_factory):
    @cache
    def load(family="llama", template=TEMPLATE, **changes):
        folder = tiny.save(tmp_path_factory.mktemp("chat"), family, hf.AutoModelForCausalLM, **changes)
        if template:
            (folder / "chat_template.jinja").write_text(template, encoding="utf-8")
        return kattn.load_model(folder, device="cpu"), Plain(folder)

    return load


@pytest.fixture(scope="module")
def real(hub_model):
    @cache
    def load(name):
        model = hub_model(name)
        return model, Plain(model.checkpoint.folder, hf.AutoTokenizer)

    return load


def assert_adds_up(result):
    assert result["total"] == pytest.approx(result["margin"] - result["isolated_margin"], abs=0.01)
    assert np.sum(result["heads"]) == pytest.approx(result["total"], abs=1e-3)
    for parts in filter(None, (result[key] for key in ("words", "sentences", "paragraphs"))):
        assert sum(part["share"] for part in parts) == pytest.approx(result["total"], abs=1e-3)
        for part in parts:
            assert result["second" if part["in_second"] else "text"][part["start"] : part["end"]] == part["text"]


@pytest.mark.parametrize("family", DECODERS)
def test_every_family_writes_and_scores_as_transformers_does(family, tiny_chat):
    model, plain = tiny_chat(family)
    result = kattn.explain(model, MESSAGE, reply=True, reply_tokens=6, cut=0)
    ids = plain.write(prompt := plain.prompt(MESSAGE), 6)
    assert result["reply"] == plain.source.decode(ids).rstrip("\ufffd")
    pasted = kattn.explain(model, MESSAGE, reply=True, answer=REPLY, cut=0)
    assert pasted["margin"] == pytest.approx(plain.score_text(prompt, "", REPLY), abs=2e-3)
    assert (pasted["task"], pasted["reply"], pasted["answer"]) == ("reply", REPLY, REPLY)
    assert_adds_up(pasted)
    assert "by sentence" in pasted.figures()["sentences"].meta["caption"]


def test_a_real_reply_is_transformers_own_and_is_traced_to_its_document(real):
    model, plain = real(CHAT)
    text = "\n\n".join([*DOCUMENTS, QUESTION])
    result = kattn.explain(model, text, reply=True, about="pier 7", reply_tokens=14)
    reply = plain.source.decode(plain.write(prompt := plain.prompt(text), 14))
    before = reply[: reply.index(" pier 7")]
    assert (result["reply"], result["answer"], result["given"]) == (reply, "pier 7", True)
    assert result["margin"] == pytest.approx(plain.score_text(prompt, before, " pier 7"), abs=1e-3)
    assert lead(result.result).startswith("“pier 7” rests on the second document, most of all on its first sentence.")
    assert_adds_up(result)

    shorter = plain.prompt(text.replace("The ferry to Jeju leaves from pier 7. ", ""))
    after = result["check"]["shares"]
    assert (after["answer"], after["changed"]) == (plain.source.decode(plain.write(shorter, 14)), True)
    assert after["margin"] == pytest.approx(plain.score_text(shorter, before, " pier 7"), abs=1e-3)

    without = "\n\n".join([DOCUMENTS[0], "The night market sells fish.", QUESTION])
    invented = kattn.explain(model, without, reply=True, answer=reply, about="7", cut=0)
    assert "the model knew it, or made it up" in lead(invented.result)


def test_a_fact_in_the_system_prompt_is_not_called_made_up(real):
    model, plain = real(CHAT)
    messages = [{"role": "system", "content": DOCUMENTS[1]}, {"role": "user", "content": QUESTION}]
    result = kattn.explain(model, messages, answer="From pier 7.", about="7", against="4", cut=0)
    seven, four = (plain.score_text(plain.prompt(messages), "From pier", f" {digit}") for digit in "74")
    assert result["margin"] == pytest.approx(seven - four, abs=1e-3)
    assert "It prefers “7” to “4”. That rests on the system prompt, most of all on its first" in lead(result.result)


@pytest.mark.parametrize(
    ("name", "text", "answer", "rival"),
    [
        (CHAT, "대한민국의 수도는", "서울", "부산"),
        (CHAT, "대한민국의 수도는 ", "서울", "수원"),
        (CHAT, "The ferry leaves from pier", "7", "4"),
        (CHAT, "The ferry leaves from pier ", "7", "4"),
        ("openai-community/gpt2", "대한민국의 수도는", "서울", "수원"),
        ("openai-community/gpt2", "The ferry leaves from pier ", "7", "4"),
        ("openai-community/gpt2", "The capital of France is ", "Paris", "New York"),
    ],
)
def test_a_continuation_of_several_tokens_is_scored_whole(name, text, answer, rival, real):
    model, plain = real(name)
    result = kattn.explain(model, text, answer=answer, against=rival, steps=1, cut=0)
    first, second = (plain.score_text([], text.rstrip(), f" {each}") for each in (answer, rival))
    assert result["margin"] == pytest.approx(first - second, abs=2e-3)
    assert (result["answer"].strip(), result["against"].strip()) == (answer, rival)
    assert result["layers"][-1]["margin"] == pytest.approx(result["margin"], abs=2e-3)
    assert plain.source.decode(plain.write(plain.source.encode(text), 4)).startswith(result["model_answer"])
    assert result["model_answer"] != " " and not re.search("[Ġì\ufffd]", for_people(present(result.result)))
    assert_adds_up(result)


def test_a_rivals_shares_subtract_from_the_answers(tiny_chat):
    model, plain = tiny_chat()
    ask = {"reply": True, "cut": 0}
    both = kattn.explain(model, MESSAGE, answer=REPLY, about="서울", against="대한민국", **ask)
    first = kattn.explain(model, MESSAGE, answer=REPLY, about="서울", **ask)
    second = kattn.explain(model, MESSAGE, answer=REPLY.replace("서울", "대한민국"), about="대한민국", **ask)
    assert both["margin"] == pytest.approx(first["margin"] - second["margin"], abs=1e-3)
    assert both["heads"] == pytest.approx(np.subtract(first["heads"], second["heads"]), abs=1e-3)
    ours, theirs, difference = ([word["share"] for word in each["words"]] for each in (first, second, both))
    assert difference == pytest.approx(np.subtract(ours, theirs), abs=1e-3)
    edited = kattn.edit(model, MESSAGE, reply=True, answer=REPLY, about="서울", against="대한민국", edited="비가 왔다.")
    scores = [
        plain.score_text(plain.prompt("비가 왔다."), "부산 날씨는 좋았고", word) for word in (" 서울", " 대한민국")
    ]
    assert edited["edits"]["own"]["margin"] == pytest.approx(scores[0] - scores[1], abs=1e-3)


def test_a_stretch_is_any_occurrence_of_any_syllables(tiny_chat):
    model, plain = tiny_chat()
    for occurrence, start in ((1, 3), (2, 14)):
        result = kattn.explain(model, MESSAGE, reply=True, answer=REPLY, about="날씨", occurrence=occurrence, cut=0)
        assert (result["answer"], tuple(result["about"])) == ("날씨", (start, start + 2))
        assert result["margin"] == pytest.approx(
            plain.score_text(plain.prompt(MESSAGE), REPLY[: start - 1], " 날씨"), abs=1e-3
        )
        assert f"2 times in the reply, and this is occurrence {occurrence}" in result["notes"][-1]


def test_every_message_is_measured_and_the_template_is_not(tiny_chat):
    model, plain = tiny_chat()
    turns = [("system", " 짧게 답하라.\n"), ("user", "user"), ("assistant", "네."), ("user", f"\n{MESSAGE} ")]
    messages = [{"role": role, "content": content} for role, content in turns]
    result = kattn.explain(model, [*messages, {"role": "assistant", "content": REPLY}], reply_tokens=3)
    assert result["margin"] == pytest.approx(plain.score_text(prompt := plain.prompt(messages), "", REPLY), abs=1e-3)
    measured = [prompt[position] for position in sorted(token["position"] for token in result["tokens"])]
    assert plain.source.decode(measured) == "".join(content.strip() for _, content in turns)
    assert [part["text"] for part in result["paragraphs"]] == [*MESSAGE.split("\n\n"), "짧게 답하라.", "user", "네."]
    assert_adds_up(result)

    top = max(result["sentences"], key=lambda part: -np.inf if part["text"].endswith("?") else part["share"])["text"]
    left = [each | {"content": each["content"].replace(f"{top} ", "").replace(top, "")} for each in messages]
    shorter = plain.prompt([each for each in left if each["content"].strip()])
    assert result["check"]["shares"]["margin"] == pytest.approx(plain.score_text(shorter, "", REPLY), abs=1e-3)


def test_decomposed_hangul_is_read_as_composed(tiny_chat):
    model, results = tiny_chat()[0], []
    for form in ("NFC", "NFD"):
        text, reply, about = (unicodedata.normalize(form, each) for each in (MESSAGE, REPLY, "서울"))
        results.append(kattn.explain(model, text, reply=True, answer=reply, about=about, cut=0))
    assert [part["share"] for part in results[0]["sentences"]] == [part["share"] for part in results[1]["sentences"]]


def test_a_model_without_a_template_goes_on_from_the_text(tiny_chat):
    model, plain = tiny_chat(template=None)
    result = kattn.explain(model, MESSAGE, reply=True, reply_tokens=6, cut=0)
    assert result["reply"] == plain.source.decode(plain.write(plain.source.encode(MESSAGE), 6)).rstrip("\ufffd")
    with pytest.raises(InputError, match="no chat template"):
        kattn.explain(model, MESSAGE, reply=True, system="짧게 답하라.")


@pytest.mark.parametrize(
    ("subject", "settings", "message"),
    [
        ("<s>user\n안녕</s>", {}, "holds <s>, one of the model's own marks.*--reply"),
        ("안녕</s>", {"reply": True}, "holds </s>"),
        (MESSAGE, {"reply": True, "answer": REPLY, "about": "대구"}, f"“대구” stands 0 times.*{REPLY}"),
        (MESSAGE, {"reply": True, "answer": REPLY, "about": "서울", "against": "서울"}, "both “서울”"),
        (MESSAGE, {"system": "짧게"}, "--system does nothing without --reply"),
        (MESSAGE * 40, {"reply": True}, "at most 256 can be explained"),
        ([{"role": "tool", "content": "7"}, {"role": "user", "content": "안녕"}], {}, "refuses.*No tools"),
        ([{"role": "notes", "content": "7"}, {"role": "user", "content": "안녕"}], {}, "drops or rewrites “7"),
        ([{"role": "user", "content": [{"type": "image"}]}], {}, "a role and a content"),
        ([{"role": "user", "content": "\u200b"}, {"role": "user", "content": "안녕"}], {}, "is not empty"),
        ([{"role": "system", "content": "안녕"}], {}, "end with the user's"),
    ],
)
def test_a_bad_question_gets_one_message(subject, settings, message, tiny_chat):
    with pytest.raises(InputError, match=message):
        kattn.explain(tiny_chat(max_position_embeddings=256)[0], subject, **settings)


def test_an_edit_lets_the_model_write_again(tiny_chat):
    model, plain = tiny_chat()
    edited = MESSAGE.replace("부산", "서울")
    result = kattn.edit(model, MESSAGE, reply=True, answer=REPLY, about="좋았고", edited=edited, reply_tokens=5)
    tried, prompt = result["edits"]["own"], plain.prompt(edited)
    assert tried["margin"] == pytest.approx(plain.score_text(prompt, "부산 날씨는", " 좋았고"), abs=1e-3)
    assert tried["answer"] == plain.source.decode(plain.write(prompt, 5)).rstrip("\ufffd")


def test_the_command_explains_a_reply_and_a_table_of_them(tiny_chat, run):
    model, plain = tiny_chat()
    flags = ["--model", model.checkpoint.folder, "--reply", "--reply-tokens", "4", "--system", "짧게", "--json"]
    one = json.loads(run("explain", MESSAGE, *flags, "--answer", REPLY, "--about", "서울")[1])
    assert (one["reply"], one["answer"], len(one["paragraphs"]), len(one["sentences"])) == (REPLY, "서울", 3, 4)

    rows = [
        {"text": "날씨는?", "context": city, "edited": "바람은?", "reply": REPLY} for city in ("부산은 맑다.", "비")
    ]
    rows[0]["answer"], rows[1]["answer"] = "서울", "대구"
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")

    def score(row, key):
        messages = [
            {"role": "system", "content": "짧게"},
            {"role": "user", "content": f"{row['context']}\n\n{row[key]}"},
        ]
        return plain.score_text(plain.prompt(messages), "", REPLY)

    table = json.loads(run("explain --data rows.jsonl", *flags)[1])
    assert (table["task"], [row["is_error"] for row in table["answers"]]) == ("reply", [False, True])
    assert not any("before the text" in note for note in table["notes"])  # an answer gets no first token
    assert [row["margin"] for row in table["answers"]] == pytest.approx([score(row, "text") for row in rows], abs=1e-3)
    changes = [pair["margin_change"] for pair in json.loads(run("edit --data rows.jsonl", *flags)[1])["pairs"]]
    assert changes == pytest.approx([score(row, "edited") - score(row, "text") for row in rows], abs=1e-3)


def test_english_is_cut_into_sentences_but_not_at_a_title_or_an_items_number():
    text = "It leaves from pier 7. Dr. Kim said so! “Go.” We went.\n1. Buy it. 배는 2024. 5. 3. 떠났다. 끝이다."
    assert [text[start:end] for start, end in prose_sentences(text)] == [
        "It leaves from pier 7.",
        "Dr. Kim said so!",
        "“Go.”",
        "We went.",
        "1. Buy it.",
        "배는 2024. 5. 3. 떠났다.",
        "끝이다.",
    ]
