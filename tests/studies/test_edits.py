import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import planted
import pytest
import tiny

import kattn_core as kattn
from kattn_core import Span
from kattn_core.attention.patching import Patcher
from kattn_core.base.arrays import ranked_heads
from kattn_core.base.messages import Message
from kattn_core.base.result import from_stored, to_stored
from kattn_core.cli.terminal import for_people
from kattn_core.studies.edits.presenter import present
from kattn_core.studies.edits.schema import AnswerEdits
from kattn_core.studies.explanation.plain_words import lead
from kattn_core.tasks.names.name import Name
from kattn_core.text.edits import Edited, apply_edit, located

OTHERS = {"PS": ["지훈", "민수"], "LC": ["서울", "부산"], "OG": ["LG"]}


@pytest.mark.parametrize(
    ("edit", "before", "after"),
    [
        ("neutral_particle", "어제 <민수:PS>가 왔다.", "어제 <민수:PS>는 왔다."),
        ("neutral_particle", "어제 <지훈:PS>은 왔다.", "어제 <지훈:PS>이 왔다."),
        ("neutral_particle", "어제 <부산:LC>에 갔다.", None),
        ("no_particle", "어제  <부산:LC>에서는 비가 왔다.", "어제  <부산:LC> 비가 왔다."),
        ("no_particle", "어제 <부산:LC> 날씨가 좋았다.", None),
        ("conflicting_particle", "어제 <민수:PS>가 왔다.", "어제 <민수:PS>에서 왔다."),
        ("conflicting_particle", "어제 <부산:LC>에 갔다.", "어제 <부산:LC>에게 갔다."),
        ("conflicting_particle", "<어제:DT>는 비가 왔다.", None),
        ("other_name", "어제 <민수:PS>를 만났다.", "어제 <지훈:PS>을 만났다."),
        ("other_name", "어제 <부산:LC>으로 갔다.", "어제 <서울:LC>로 갔다."),
        ("other_name", "어제 <삼성:OG>이 발표했다.", "어제 <LG:OG>가 발표했다."),
        ("no_context", "어제 <부산 해운대:LC>에 갔다.", "<부산 해운대:LC>에"),
    ],
)
def test_an_edit_changes_one_thing(edit, before, after):
    def parsed(marked):
        start, name, kind, end = re.fullmatch(r"(.*)<(.*):(.*)>(.*)", marked).groups()
        return Edited(start + name + end, Span(len(start), len(start + name), kind))

    result = apply_edit(edit, parsed(before).text, parsed(before).span, OTHERS, 0)
    assert result == parsed(after) if after else isinstance(result, Message)


SHORT, LONG = "어제 민수가 왔다.", "김철수는 2024년 5월 3일에 대전에서 친구를 만났다."


@pytest.mark.parametrize(
    ("text", "name", "edited"),
    [
        (SHORT, "민수", "어제 [Kim]이 왔다."),
        (SHORT, "민수", "어제 [김지훈]이 왔다."),
        (SHORT, "민수", "어제 [민수]가 떠났다"),
        (SHORT, "민수", "어제 [존]에게 왔다."),
        (SHORT, "민수", "[민수]가 어제 왔다."),
        (SHORT, "민수", "어제 [민수]께서 오셨다."),
        (SHORT, "민수", "어제 [민수]씨가 왔다."),
        (SHORT, "민수", "어제 [존 스미스]가 왔다."),
        (LONG, "김철수", "어제 [박영희]는 2024년 5월 3일에 대전에서 친구를 만났다."),
        (LONG, "김철수", "2024년 5월 3일에 대전에서 [김철수]는 친구를 만났다."),
        (LONG, "김철수", "2024년 5월 3일에 대전에서 [박영희]는 친구를 만났다."),
        (LONG, "대전", "김철수는 2024년 5월 3일에 [대전역]에서 친구를 만났다."),
        (LONG, "대전", "김철수는 2024년 5월 3일에 [서대전]에서 친구를 만났다."),
        (LONG, "대전", "[대전]에서 김철수는 2024년 5월 3일에 친구를 만났다."),
        (LONG, "2024년 5월 3일", "김철수는 [2025년 5월 4일]에 대전에서 친구를 만났다."),
        ("안현수를 만났다.", "안현수", "[안현수]을 만났다."),
        ("안현수를 만났다.", "안현수", "[안현수]은 만났다."),
        ("안현수를 만났다.", "안현수", "[안현수]으로부터 만났다."),
        ("안현수를 만났다.", "안현수", "[안현수]뷁 만났다."),
        ("안현수를 만났다.", "안현수", "[박태수]을 만났다."),
        ("안현수 만났다.", "안현수", "[안현수]을 만났다."),
        ("만난 사람은 안현수를.", "안현수", "만난 사람은 [안현수]을."),
        ("삼성 경기를 봤다.", "삼성", "[삼성라이온즈] 경기를 봤다."),
        (SHORT, "민수", "어제 [민수정]이 왔다."),
        (LONG, "대전", "김철수는 2024년 5월 3일에 [대전역]으로 친구를 만났다."),
        ("서울에서 서울까지", "서울", "[부산]에서 서울까지"),
        ("Ann met Bob.", "Bob", "Ann met [Carol]."),
    ],
)
def test_the_name_is_found_in_an_edit_of_ones_own(text, name, edited):
    span = Span(text.index(name), text.index(name) + len(name), "PS")
    assert located(text, span, re.sub(r"[][]", "", edited)) == Span(edited.index("["), edited.index("]") - 1, "PS")


def test_no_particle_of_the_wrong_form_becomes_part_of_a_name(sample):
    swaps = dict(zip("을를이가은는과와", "를을가이는은와과", strict=True))
    names = [
        (row.text, span) for row in sample for span in row.spans if row.text[span.end : span.end + 2].rstrip() in swaps
    ]
    assert len(names) > 80
    for text, span in names:
        assert located(text, span, text[: span.end] + swaps[text[span.end]] + text[span.end + 1 :]) == span, text


def said(answer):
    return " ".join(for_people(present(answer.result)).split())


def test_a_verdict_says_what_the_model_answers_before_and_after(starter):
    def tried(text, edited, **more):
        return kattn.edit(starter, text, edited=edited, edits=[], no_patching=True, **more)

    misfit = tried("안현수를 만났다.", "안현수을 만났다.")
    assert (misfit["edits"]["own"]["entity"]["text"], misfit["edits"]["own"]["right_edges"]) == ("안현수", True)
    assert "With your edit, 안현수 is still a person. Margin +" in said(misfit)
    missed = tried("가을에 학교에 갔다.", "가을이 어제 친구에게 편지를 보냈다.", span=Span(0, 2, "PS"))
    assert "With your edit, 가을 is a person. It was a date. Margin for a person +" in said(missed)

    stored = to_stored(missed.result)
    del stored["answer"], stored["model_answer"], stored["edits"]["own"]["answer"], stored["edits"]["own"]["asked"]
    del stored["edges_differ"], stored["edits"]["own"]["edges_differ"]
    assert from_stored(stored, AnswerEdits) == missed.result


def test_a_type_that_ends_in_a_bracket_is_no_list_of_names(particle_reader, tmp_path):
    labels = {number: label.replace("LC", "곳(LC)") for number, label in enumerate(particle_reader.info.labels)}
    ids = {label: number for number, label in labels.items()}
    model = kattn.load_model(
        tiny.edited(particle_reader.checkpoint.folder, tmp_path / "m", id2label=labels, label2id=ids)
    )
    text, span = "어제 우리는 부산에서 편지를 보냈다", Span(7, 9, "PS")
    assert "It finds a name of type 곳(LC) there" in lead(kattn.explain(model, text, span=span, cut=0).result)
    edited = kattn.edit(model, text, edited=text.replace("어제", "오늘"), edits=[], no_patching=True)
    assert "부산 is still a name of type 곳(LC)." in said(edited)


def test_the_lead_blames_the_context_only_where_it_is_the_reason(starter):
    alone = kattn.explain(starter, "어제 가을은 친구를 만났다.", span=Span(3, 5, "PS"), cut=0).result
    assert "It finds a date there. The word itself is the reason" in lead(alone)
    context_leads = tuple(replace(token, share=-1.0 if token.start > 6 else 0.0) for token in alone.tokens)
    assert "rests most" not in (words := lead(replace(alone, tokens=context_leads))) and "only makes the model" in words
    context = lead(kattn.explain(starter, "한국이 일본을 이겼다.", span=Span(0, 2, "LC"), cut=0).result)
    assert "The context decides that" in context and "The word itself" not in context


def test_the_models_own_answer_can_be_edited_out_of_its_passage(particle_reader, tmp_path):
    model = kattn.load_model(planted.save_for_task(particle_reader.checkpoint.folder, tmp_path, "answer"))
    result = kattn.edit(model, "어제", second="민수에게 부산에서 편지를", edited_second="민수에게 서울에서 편지를")
    assert "With your edit, the answer is “서울”. It was “부산”. Margin for “서울”" in said(result)
    assert "민수에게 서울에서 편지를" in said(result)
    same = kattn.edit(model, "어제", second="민수에게 부산에서 편지를", edited="오늘")
    assert "With your edit, the answer is still “부산”. Margin +" in said(same)
    row = {"original": "어제", "second": "민수에게 부산에서 편지를", "edited_second": "민수에게 서울에서 편지를"}
    table = kattn.edit(model, pd.DataFrame([row]), no_patching=True)
    assert [(pair["answer_before"], pair["answer_after"]) for pair in table["pairs"]] == [("부산", "서울")]
    assert "Answers that were edited away, and measured on what took their place: 1." in table["notes"]


def test_a_column_picks_a_name_and_not_a_part_of_one(particle_reader):
    text = "어제 우리는 부산에서 편지를 보냈다"
    rows = pd.DataFrame({"original": text, "edited": f"오늘 {text}", "name": ["부산", "부산에서", "부산항", "서울"]})
    assert [pair["sentence"] for pair in kattn.edit(particle_reader, rows, no_patching=True)["pairs"]] == [0, 1]


def test_a_corpuss_edits_are_listed_row_by_row(particle_reader, run):
    rows = "original,edited\n어제 우리는 부산에서 편지를 보냈다,어제 우리는 부산에게 편지를 보냈다\n"
    Path("pairs.csv").write_text(rows + "어제 민수에게 편지를 보냈다,오늘 민수에게 편지를 보냈다", encoding="utf-8")
    line = "edit --data pairs.csv --no-patching --csv rows.csv --json --model"
    result, table = json.loads(run(line, particle_reader.checkpoint.folder)[1]), pd.read_csv("rows.csv")
    columns = ["sentence", "edited_name", "answer_before", "answer_after", "type_change", "edge_change"]
    assert table[columns].to_numpy().tolist() == [
        [0, "부산", "부산 (LC)", "부산 (PS)", -1, 0],
        [1, "민수", "민수 (PS)", "민수 (PS)", 0, 0],
    ]
    assert [pair["edited"] for pair in result["pairs"]] == list(table["edited"])
    assert table["margin_change"].mean() == pytest.approx(result["edits"]["own"]["margin_change"]["value"], abs=1e-4)


def test_a_name_that_is_gone_is_refused():
    with pytest.raises(kattn.InputError, match="“민수” is gone"):
        located(SHORT, Span(3, 5, "PS"), "어제 왔다.")


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_patching_all_heads_restores_the_margin_exactly(family, family_model):
    model, span = family_model(family), Span(3, 10, "LC")
    texts = "어제 국립중앙박물관 앞에 갔다.", "어제 국립중앙박물관 뒤로 떠났다고 한다."
    names = [Name.of(model, model.tokenizer(text), span) for text in texts]
    patcher, (before, after) = Patcher(*names), Name.read_all(names)
    everything = model.info.heads_in(range(model.info.layers))
    assert patcher.margins([everything, []]) == pytest.approx([before.margin, after.margin], abs=1e-4)
    assert patcher.shares().sum() == pytest.approx(before.margin - after.margin, abs=1e-4)
    assert model.info.causal or abs(before.margin - after.margin) > 1e-3


def test_the_planted_head_carries_the_particle_and_nothing_carries_the_control(particle_reader):
    result = kattn.edit(particle_reader, planted.particle_corpus().select(sample=70), top=1)["edits"]
    for edit in ("no_particle", "conflicting_particle"):
        assert (result[edit]["type_change"]["value"], result[edit]["top_heads"]) == (-1, [list(planted.HEAD)])
        assert result[edit]["restored"]["value"] == pytest.approx(1, abs=0.02)
        assert result[edit]["random_restored"]["high"] < 0.2
    assert [result[edit]["edge_change"]["value"] for edit in ("no_particle", "conflicting_particle")] == [-1, 0]
    assert result["other_name"]["type_change"] == {"value": 0, "low": 0, "high": 0}
    assert (result["other_name"]["patched"], result["other_name"]["unpatched"]) == (0, 70)
    assert result["neutral_particle"]["names"] == 0


def test_one_name_gets_its_edits_and_the_reasons_for_the_others(particle_reader):
    result = kattn.edit(
        particle_reader, "어제 우리는 부산에서 편지를 보냈다", edited="어제 우리는 부산에게 편지를 보냈다"
    )
    assert [entity["type"] for entity in result["edits"]["own"]["entities"]] == ["PS"]
    assert ranked_heads(np.array(result["edits"]["own"]["heads"]))[0] == planted.HEAD
    assert "not 이/가" in result["skipped"]["neutral_particle"]


def test_an_edit_of_a_paragraph_is_held_against_the_whole_paragraph(particle_reader):
    text = "비가 왔다. 어제 우리는 부산에서 편지를 보냈다."
    result = kattn.edit(particle_reader, text, edits=[], edited=text)
    assert (result["text"], result["edits"]["own"]["margin_change"]) == (text, 0)
    result = kattn.edit(particle_reader, text)
    assert text[result["offset"] :] == result["text"] != text


def test_with_too_few_sentences_no_edit_is_said_to_leave_the_margin_alone(particle_reader):
    table = kattn.edit(particle_reader, planted.particle_corpus().select(sample=6), edits=["no_particle"]).to_latex()
    assert "too little data" in table and "clearly move" not in table


def test_read_by_token_the_edits_still_find_the_particle(starter):
    [entity] = kattn.analyze(starter.by_tokens, "미국의 정책").entities
    result = kattn.edit(starter.by_tokens, "미국의 정책", edits=["no_particle"], no_patching=True)
    assert (entity.text, result["entity"]["text"]) == ("미국의", "미국")
    assert result["edits"]["no_particle"]["text"] == "미국 정책"


def test_a_table_or_a_function_of_ones_own_gets_what_the_built_in_edit_gets(particle_reader, run):
    corpus = planted.particle_corpus().select(sample=70)
    built_in = kattn.edit(particle_reader, corpus, edits=["conflicting_particle"], top=1)["edits"]

    def swapped(text):
        return text.replace("에서", "에게") if "에서" in text else text.replace("에게", "에서")

    rows = ["original,edited", *(f"{sentence.text},{swapped(sentence.text)}" for sentence in corpus)]
    Path("pairs.csv").write_text("\n".join(rows), encoding="utf-8")
    from_table = json.loads(run("edit --data pairs.csv --top 1 --json --model", particle_reader.checkpoint.folder)[1])
    from_frame = kattn.edit(particle_reader, pd.read_csv("pairs.csv"), top=1)
    for result in (from_table, from_frame, kattn.edit(particle_reader, corpus, edited=swapped, top=1)):
        assert list(result["edits"]) == ["own"] and result["edits"]["own"]["top_heads"] == [list(planted.HEAD)]
        for figure in ("margin_change", "type_change", "restored"):
            assert result["edits"]["own"][figure] == pytest.approx(built_in["conflicting_particle"][figure], abs=1e-4)


def test_a_corpus_beside_one_text_is_refused(run):
    code, _, said = run("edit 부산에 --data sample --model MODEL")
    assert code == 2 and "--data does nothing" in said
