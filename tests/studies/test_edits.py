import re

import numpy as np
import planted
import pytest
import tiny

import kattn_core as kattn
from kattn_core import Span
from kattn_core.base.arrays import ranked_heads
from kattn_core.base.progress import silent
from kattn_core.base.wording import Message
from kattn_core.studies.edits.measuring import measure
from kattn_core.studies.edits.patching import Patcher
from kattn_core.studies.edits.splicing import Edited, apply_edit, located
from kattn_core.studies.explanation.name import Name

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

    found = apply_edit(edit, parsed(before).text, parsed(before).span, OTHERS, 0)
    assert found == parsed(after) if after else isinstance(found, Message)


@pytest.mark.parametrize(
    ("edited", "name"),
    [
        ("어제 Kim이 왔다.", "Kim"),
        ("어제 김지훈이 왔다.", "김지훈"),
        ("어제 민수가 떠났다", "민수"),
        ("어제 존에게 왔다.", "존"),
    ],
)
def test_the_name_is_found_in_an_edit_of_ones_own(edited, name):
    span = located("어제 민수가 왔다.", Span(3, 5, "PS"), edited).span
    assert edited[span.start : span.end] == name


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_patching_all_heads_restores_the_margin_exactly(family, family_model):
    model, span = family_model(family), Span(3, 10, "LC")
    texts = "어제 국립중앙박물관 앞에 갔다.", "어제 국립중앙박물관 뒤로 떠났다고 한다."
    before, after = measure(model, [Name.of(model, model.tokenizer(text), span) for text in texts], silent)
    patcher = Patcher(before.name, after.name)
    everything = model.info.heads_in(range(model.info.layers))
    assert patcher.margins([everything, []]) == pytest.approx([before.margin, after.margin], abs=1e-4)
    assert patcher.shares().sum() == pytest.approx(before.margin - after.margin, rel=0.1, abs=1e-3)
    assert model.info.causal or abs(before.margin - after.margin) > 1e-3


def test_the_planted_head_carries_the_particle_and_nothing_carries_the_control(particle_reader):
    found = kattn.edit(particle_reader, planted.particle_corpus().select(sample=70), top=1)["edits"]
    for edit in ("no_particle", "conflicting_particle"):
        assert (found[edit]["type_change"]["value"], found[edit]["top_heads"]) == (-1, [list(planted.HEAD)])
        assert found[edit]["restored"]["value"] == pytest.approx(1, abs=0.02)
        assert found[edit]["random_restored"]["high"] < 0.2
    assert [found[edit]["edge_change"]["value"] for edit in ("no_particle", "conflicting_particle")] == [-1, 0]
    assert found["other_name"]["type_change"] == {"value": 0, "low": 0, "high": 0}
    assert (found["other_name"]["patched"], found["other_name"]["unpatched"]) == (0, 70)
    assert found["neutral_particle"]["names"] == 0


def test_one_name_gets_its_edits_and_the_reasons_for_the_others(particle_reader):
    found = kattn.edit(
        particle_reader, "어제 우리는 부산에서 편지를 보냈다", edited="어제 우리는 부산에게 편지를 보냈다"
    )
    assert [entity["type"] for entity in found["edits"]["own"]["entities"]] == ["PS"]
    assert ranked_heads(np.array(found["edits"]["own"]["heads"]))[0] == planted.HEAD
    assert "not 이/가" in found["skipped"]["neutral_particle"]


def test_an_edit_of_a_paragraph_is_held_against_the_whole_paragraph(particle_reader):
    text = "비가 왔다. 어제 우리는 부산에서 편지를 보냈다."
    found = kattn.edit(particle_reader, text, edits=[], edited=text)
    assert (found["text"], found["edits"]["own"]["margin_change"]) == (text, 0)
    found = kattn.edit(particle_reader, text)
    assert text[found["offset"] :] == found["text"] != text


def test_with_too_few_sentences_no_edit_is_said_to_leave_the_margin_alone(particle_reader):
    table = kattn.edit(particle_reader, planted.particle_corpus().select(sample=6), edits=["no_particle"]).to_latex()
    assert "Too little data" in table and "clearly move" not in table
