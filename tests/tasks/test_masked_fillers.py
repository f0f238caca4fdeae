"""A filler gets a gap of its own length, and the model's own answer never depends on what was typed."""

import numpy as np
import pytest
import torch
import transformers as hf

import kattn_core as kattn

TEXT = "어제 친구▢ 편지를 받았다."


@pytest.fixture(scope="module")
def model(hub_model):
    return hub_model("FacebookAI/xlm-roberta-base")


@pytest.fixture(scope="module")
def log_probability(model):
    """Of a filler's tokens in as many masks, by plain transformers."""
    source = hf.AutoTokenizer.from_pretrained(model.checkpoint.folder)
    network = hf.AutoModelForMaskedLM.from_pretrained(model.checkpoint.folder).requires_grad_(False)

    def of(text, *pieces):
        inputs = source(text.replace("▢", source.mask_token * len(pieces)), return_tensors="pt")
        scores = network(**inputs).logits[inputs["input_ids"] == source.mask_token_id].log_softmax(dim=-1)
        return float(scores[torch.arange(len(pieces)), source.convert_tokens_to_ids(pieces)].sum())

    return of


def test_the_models_answer_stays_whatever_is_typed(model, log_probability):
    lead = log_probability(TEXT, "로부터") - log_probability(TEXT, "에게", "서")
    own = kattn.explain(model, TEXT, against="에게서", cut=0)
    assert (own["answer"], own["model_answer"], own["against"], own["given"]) == ("로부터", "로부터", "에게서", True)
    assert own["margin"] == pytest.approx(lead, abs=1e-3)
    assert sum(word["share"] for word in own["words"]) == pytest.approx(lead - own["isolated_margin"], abs=0.01)

    typed = kattn.explain(model, TEXT, answer="에게서", against="로부터", cut=0)
    assert (typed["answer"], typed["model_answer"], typed["given"]) == ("에게서", "로부터", False)
    assert np.array(typed["heads"]) == pytest.approx(-np.array(own["heads"]), abs=1e-3)
    assert [word["share"] for word in typed["words"]] == pytest.approx(
        [-word["share"] for word in own["words"]], abs=1e-3
    )

    alone = kattn.explain(model, TEXT, answer="에게서")
    assert alone["model_answer"] == "로부터" and "가의" not in str([dict(typed), dict(alone)])  # the best of two masks
    assert np.log(alone["confidence"]) == pytest.approx(log_probability(TEXT, "에게", "서"), abs=1e-3)


def test_an_edit_keeps_both_gaps(model, log_probability):
    edited = "어제 친구▢ 편지를 보냈다."
    result = kattn.edit(model, TEXT, answer="에게서", against="로부터", edited=edited)
    lead = log_probability(edited, "에게", "서") - log_probability(edited, "로부터")
    assert (result["model_answer"], result["edits"]["own"]["margin"]) == ("로부터", pytest.approx(lead, abs=1e-3))
    assert result["edits"]["own"]["answer"] == kattn.explain(model, edited, cut=0)["answer"]
