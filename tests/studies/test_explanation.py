import numpy as np
import planted
import pytest
import tiny
import torch
from captum.attr import IntegratedGradients

import kattn_core as kattn
from kattn_core import InputError, Span
from kattn_core.attention.gates import Links
from kattn_core.attention.probe import Probe
from kattn_core.base.arrays import ranked_heads
from kattn_core.studies.explanation.name import Name

TEXT, SPAN = "어제 국립중앙박물관에 갔다.", Span(3, 10, "LC")
PLANTED_TEXT = "어제 우리는 부산에서 편지를 보냈다"


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_margin_is_transformers_own_and_the_shares_add_up(family, family_model):
    model = family_model(family)
    found, tokens = kattn.explain(model, TEXT, span=SPAN, cut=0), model.tokenizer(TEXT)
    logits, margins = tiny.log_probabilities(tiny.eager(model.checkpoint.folder), model, TEXT), []
    for token, label in enumerate(tokens.tags([SPAN])):
        if label and label != "O":
            others = [index for index, own in enumerate(tiny.LABELS) if own != label]
            margins.append(logits[token, tiny.LABELS.index(label)] - logits[token, others].logsumexp(0))
    difference = found["margin"] - found["isolated_margin"]
    assert found["margin"] == pytest.approx(np.mean(margins), abs=1e-4)
    assert found["total"] == pytest.approx(difference, rel=0.05, abs=0.1)
    for parts in (found["heads"], [*found["roles"].values()], [word["share"] for word in found["words"]]):
        assert np.sum(parts) == pytest.approx(found["total"], abs=1e-4)


def test_each_share_equals_captums_integrated_gradients_in_the_gates(bert):
    name = Name.of(bert, bert.tokenizer(TEXT), SPAN)
    links, size = Links(name.batch.content), name.batch.ids.size(1)

    def margins(gates):
        return name.margins(Probe(reweigh=lambda layer, *own: links.gated(*own, gates[:, layer])), len(gates))

    gates = torch.ones(1, 3, 4, size, size)
    wanted = IntegratedGradients(margins).attribute(gates, n_steps=16, method="riemann_middle")[0].numpy()
    found = kattn.explain(bert, TEXT, span=SPAN, cut=0)
    assert found["steps"] == 16 and len(found["links"]) >= 250
    for link in found["links"]:
        assert link["share"] == pytest.approx(wanted[link["layer"], link["head"], link["query"], link["key"]], abs=1e-5)


def test_the_planted_link_and_head_come_first_and_cutting_them_changes_the_tag(particle_reader):
    found = kattn.explain(particle_reader, PLANTED_TEXT, cut=1)
    first = found["links"][0]
    assert (found["entity"]["text"], found["isolated_entities"][:1] != [found["entity"]]) == ("부산", True)
    assert (first["layer"], first["head"], first["query"], first["key"]) == (*planted.HEAD, 3, 4)
    assert ranked_heads(np.array(found["heads"]))[0] == planted.HEAD
    assert found["roles"]["name_to_next"] == pytest.approx(found["total"], rel=0.1)
    assert abs(found["patterns"]["alignment"]) < 0.01 * found["total"]
    assert (found["check"]["shares"]["changed"], found["check"]["chance"]["changed"]) == (True, False)


def test_a_tag_that_the_model_didnt_give_is_explained(particle_reader, run):
    found = kattn.explain(particle_reader, PLANTED_TEXT, span=Span(7, 9, "PS"))
    assert not found["given"] and found["margin"] < 0 and found["confidence"] < 0.01
    assert found["links"][0]["share"] < 0 and found["links"][0]["key"] == 4
    said = run("explain --span 7-9-PS --model", particle_reader.checkpoint.folder, PLANTED_TEXT)[1]
    assert "and finds “부산” (LC) there" in said


def test_over_a_corpus_the_pattern_that_is_used_carries_the_tags(particle_reader):
    corpus = planted.particle_corpus().select(sample=32)
    found = kattn.explain(particle_reader, corpus, patterns=["alignment", "alignment_reversed"], cut=1)
    used, unused = found["patterns"]["alignment_reversed"], found["patterns"]["alignment"]
    assert used["low"] > 0.9 and abs(unused["value"]) < 0.01 and used["attention"] < 0.05
    assert found["names"] == sum(own["names"] for own in found["types"].values()) == 32
    assert np.sum(found["heads"]) == pytest.approx(1)
    assert [found["check"]["changed"][rival]["value"] for rival in ("shares", "chance")] == [1, 0]


def test_a_name_in_a_long_sentence_is_explained_in_its_window(family_model):
    model, text = family_model("bert", max_position_embeddings=12), " ".join("가나다라마바사아자차카타파하거너더러머버")
    found = kattn.explain(model, text, span=Span(18, 21, "LC"), cut=0)
    assert found["entity"]["text"] == "차 카" and text[found["offset"] :].startswith(found["text"])
    assert len(found["tokens"]) == 10 and "window" in found["notes"][-1]


def test_what_cant_be_explained_says_why(particle_reader, base_folder):
    with pytest.raises(InputError, match="no trained tagging head"):
        kattn.explain(kattn.load_model(base_folder), TEXT)
    with pytest.raises(InputError, match="found 0 entities.*--span"):
        kattn.explain(particle_reader, "어제 우리는 보냈다")
    with pytest.raises(InputError, match="no tag for DT"):
        kattn.explain(particle_reader, PLANTED_TEXT, span=Span(0, 2, "DT"))


def test_by_token_a_name_fused_with_its_particle_is_one_that_the_model_gave(fused_tagger, sample):
    by_token = kattn.load_model(fused_tagger, tagging="tokens")
    text, name, given = next(
        (sentence.text, span, entity)
        for sentence in sample
        for entity in kattn.analyze(by_token, sentence.text, split=False).entities
        for span in sentence.spans
        if (entity.start, entity.type) == (span.start, span.type)
        and entity.end > span.end
        and by_token.tokenize(sentence).align([span])[0].tokens
        == by_token.tokenize(sentence).align([entity.span])[0].tokens
    )
    found = kattn.explain(by_token, text, span=name)
    assert found["given"] and found["margin"] > 0 and f"as “{given.text}”" in found["notes"][0]
