import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError


def test_pairs_masks_and_next_sentences_match_transformers(base_folder):
    language, source = kattn.load_language_model(base_folder), hf.AutoTokenizer.from_pretrained(base_folder)
    network = hf.AutoModelForPreTraining.from_pretrained(base_folder, attn_implementation="eager").requires_grad_(False)
    inputs = source("부산에 갔다.", "바다를 봤다.", return_tensors="pt")
    wanted, pair = (
        network(**inputs, output_attentions=True),
        kattn.pair_attention(language, "부산에 갔다.", "바다를 봤다."),
    )
    np.testing.assert_allclose(pair.attention.weights, torch.cat(wanted.attentions), atol=1e-5)
    assert pair.second_start == inputs["token_type_ids"][0].tolist().index(1)
    assert kattn.next_sentence(language, "부산에 갔다.", "바다를 봤다.") == pytest.approx(
        float(wanted.seq_relationship_logits.softmax(-1)[0, 0])
    )
    best = network(**source("[MASK] 갔다.", return_tensors="pt")).prediction_logits[0, 1].softmax(-1).max()
    [filled] = kattn.fill_mask(language, "부산 갔다.", 0, 2)
    assert (filled["token"], filled["fillers"][0]["probability"]) == ("부산", pytest.approx(float(best)))


def test_a_pair_works_on_a_model_with_one_segment_type(tmp_path):
    klue_like = tiny.save(
        tmp_path, "roberta", hf.AutoModelForMaskedLM, source=tiny.tokenizer("wordpiece"), type_vocab_size=1
    )
    language = kattn.load_language_model(klue_like)
    pair = kattn.pair_attention(language, "부산", "서울")
    assert (pair.attention.labels, pair.second_start, pair.has_segments) == (
        ("[CLS]", "부산", "[SEP]", "서울", "[SEP]"),
        3,
        False,
    )
    assert len(kattn.fill_mask(language, "부산 갔다.", 0, 2)[0]["fillers"]) == 5
    with pytest.raises(InputError, match="no trained next-sentence head"):
        kattn.next_sentence(language, "부산", "서울")


@pytest.mark.parametrize("family", sorted(tiny.FAMILIES.keys() - {"gemma2", "modernbert", "deberta-v2"}))
def test_queries_and_keys_give_the_weights_and_a_missing_head_says_so(family, family_model):
    language = kattn.load_language_model(family_model(family).checkpoint.folder)
    result = kattn.query_key(language, "부산에 갔다.")
    np.testing.assert_allclose(
        torch.tensor(result.keys[1, 1] @ result.queries[1, 1, -1] * result.scaling[1]).softmax(0),
        result.weights[1, 1, -1],
        atol=1e-5,
    )
    assert len(kattn.pair_attention(language, "부산", "서울").attention.labels) > 2
    with pytest.raises(InputError, match="no trained masked-word head"):
        kattn.fill_mask(language, "부산에 갔다.", 0, 2)
