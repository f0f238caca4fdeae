"""Every family against transformers' own eager attention, with its special features on (see tiny.py)."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.attention.gates import DoseMatch, Forbidding, Links
from kattn_core.attention.probe import Probe, attend
from kattn_core.model.batches import BatchRow
from kattn_core.model.info import FAMILIES
from kattn_core.tasks.names.predict import predict
from kattn_core.tasks.names.sweep import Change, sweep

TEXT = "어제 국립중앙박물관에 갔다."
each_family = pytest.mark.parametrize("family", tiny.FAMILIES)


def test_every_family_has_a_tiny_model():
    assert {kind for family in FAMILIES for kind in family.model_types} == {*tiny.FAMILIES, "gemma3"}


@each_family
def test_attention_and_logits_equal_transformers_in_a_padded_batch(family, family_model):
    model, seen = family_model(family), []
    texts = [TEXT * 2, TEXT]
    network, rows = tiny.eager(model.checkpoint.folder), list(map(model.tokenizer, texts))
    [logits] = model.each_batch(rows, lambda batch: model.logits(model.states(batch, Probe(seen.append))))
    for row, text in enumerate(texts):
        wanted = network(tiny.ids_of(model, text), output_attentions=True)
        size = wanted.logits.size(1)
        weights = torch.stack([layer.weights[row, :, :size, :size] for layer in seen])
        np.testing.assert_allclose(weights, torch.cat(wanted.attentions), atol=1e-5)
        np.testing.assert_allclose(logits[row, :size], wanted.logits[0], atol=1e-5)


@pytest.mark.parametrize(
    ("family", "switched_off"),
    [
        ("gemma2", {"attn_logit_softcapping": None}),
        ("gemma3_text", {"sliding_window": 400}),
        ("qwen3", {"sliding_window": 400}),
        ("modernbert", {"local_attention": 400}),
        ("deberta-v2", {"position_buckets": -1, "max_relative_positions": 8}),
    ],
)
def test_the_special_features_do_change_these_tiny_models(family, switched_off, family_model):
    on, off = (kattn.attend(family_model(family, **changes), TEXT * 2).weights for changes in ({}, switched_off))
    assert np.abs(on - off).max() > 1e-3


def test_the_text_model_of_a_multimodal_gemma_3_is_read(tmp_path):
    source, (_, shape) = tiny.tokenizer("bytes"), tiny.FAMILIES["gemma3_text"]
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = hf.Gemma3Config(
        text_config=shape | {"vocab_size": len(source), "initializer_range": 0.2},
        vision_config=vision | {"image_size": 28, "patch_size": 14},
        mm_tokens_per_image=4,
    )
    hf.Gemma3ForConditionalGeneration(config).save_pretrained(tmp_path)
    source.save_pretrained(tmp_path)
    model, network = kattn.load_model(tmp_path), hf.AutoModel.from_pretrained(tmp_path, attn_implementation="eager")
    wanted = torch.cat(network.language_model(tiny.ids_of(model, TEXT), output_attentions=True).attentions).detach()
    np.testing.assert_allclose(kattn.attend(model, TEXT, weighting="raw").weights, wanted[..., 1:, 1:], atol=1e-5)


def test_an_attention_keyword_that_we_dont_implement_is_an_error():
    states = torch.ones(1, 1, 2, 2)
    assert attend(None, states, states, states, None, s_aux=None, dropout=0.0)[0].shape == (1, 2, 1, 2)
    with pytest.raises(InputError, match="'s_aux'.*doesn't implement"):
        attend(None, states, states, states, None, s_aux=torch.ones(1))


@each_family
def test_gates_at_1_are_transformers_model_and_at_0_no_token_depends_on_another(family, family_model):
    model, draw = family_model(family), random.Random(family)
    tokens = model.tokenizer(TEXT)
    kept = draw.randrange(1, len(tokens))
    others = [
        [token_id if token == kept else draw.randrange(10, 200) for token, token_id in enumerate(tokens.ids)]
        for _ in range(5)
    ]
    batch = model.batch([BatchRow(0, model.windows(tokens)[0], ids) for ids in (tokens.ids, *others)])
    links = Links(batch.content)

    def gated(level):
        outputs = model.outputs(batch, Probe(reweigh=lambda _, *layer: links.gated(*layer, torch.tensor(level))))
        return outputs.logits[:, batch.offset + kept].log_softmax(dim=-1)

    plain = tiny.log_probabilities(tiny.eager(model.checkpoint.folder), model, TEXT)[kept]
    np.testing.assert_allclose(gated(1.0)[0], plain, atol=1e-5)
    assert (gated(1.0)[1:] - plain).abs().max() > 1e-2
    np.testing.assert_allclose(gated(0.0)[1:], gated(0.0)[:1].expand(5, -1), atol=1e-5)


def test_a_dose_matched_pair_loses_the_same_attention_on_different_links():
    torch.manual_seed(0)
    logits, content = torch.randn(1, 2, 6, 6).repeat(2, 1, 1, 1), torch.tensor([[0.0, 1, 1, 1, 1, 0]])
    cells = torch.zeros(1, 1, 6, 6, dtype=torch.bool)
    cells[0, 0, 3, 2] = True
    weights = logits.softmax(-1)
    lost = weights - DoseMatch(content, cells, torch.tensor([[True, False]]))(0, logits, weights)
    dose = min(weights[0, 0, 3, 2], weights[0, 0, 3, [1, 4]].sum())
    np.testing.assert_allclose(lost[0, 0, 3, [1, 2, 4]], [0, dose, 0], atol=1e-6)
    np.testing.assert_allclose([lost[1, 0, 3, 2], lost[1, 0, 3, [1, 4]].sum()], [0, dose], atol=1e-6)
    np.testing.assert_allclose(lost.sum(-1), 0, atol=1e-6)
    assert not lost[:, 1].any() and not lost[:, 0, [0, 1, 2, 4, 5]].any()


@each_family
def test_silencing_equals_zeroing_the_output_projection(family, family_model):
    model = family_model(family)
    tokens, before = model.tokenizer(TEXT), {key: value.clone() for key, value in model.network.state_dict().items()}
    wanted = tiny.log_probabilities(tiny.scaled(model, (1, 1)), model, TEXT)
    [(_, (intact, silenced)), _] = sweep(model, {0: tokens, 1: model.tokenizer(TEXT * 2)}, [Change([(1, 1)])])
    np.testing.assert_allclose(silenced.log_probabilities, wanted, atol=1e-5)
    np.testing.assert_allclose(predict(model, [tokens], [(1, 1)])[0].log_probabilities, wanted, atol=1e-5)
    assert np.abs(silenced.log_probabilities - intact.log_probabilities).max() > 1e-3

    def fail(step):
        raise RuntimeError("midway")

    with pytest.raises(RuntimeError, match="midway"):
        list(sweep(model, {0: tokens}, [Change([(0, 0)])] * 2, fail))
    np.testing.assert_allclose(predict(model, [tokens])[0].log_probabilities, intact.log_probabilities, atol=1e-5)
    assert all(torch.equal(value, before[key]) for key, value in model.network.state_dict().items())


def test_one_threads_ablation_never_reaches_anothers(bert, sample):
    def work(index):
        text = sample.sentences[index].text
        if index % 2:
            return kattn.analyze(bert, text, split=False).to_json()
        return kattn.intervene(bert, text, silence=[(index % 3, index % 4)], cut="cohesion")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [work(index) for index in range(24)]


def test_a_knockout_forbids_cells_before_the_softmax(bert):
    tokens, seen = bert.tokenizer(TEXT), []
    intact = kattn.attend(bert, TEXT, weighting="raw").weights
    [(_, (_, run))] = sweep(bert, {0: tokens}, [Change(cells={0: frozenset({(3, 2)})}, cut_in=[(1, 0), (1, 3)])])
    assert run.removed[3] == pytest.approx(intact[1, [0, 3], 3, 2].mean(), abs=1e-6)
    assert np.count_nonzero(run.removed) == 1
    ids = tiny.ids_of(bert, TEXT)
    cells = torch.zeros(1, 1, ids.size(1), ids.size(1), dtype=torch.bool)
    cells[0, 0, 4, 3] = cells[0, 0, 5] = True
    bert.network(ids, probe=Probe(seen.append, Forbidding(cells, torch.tensor([[False] * 4, [True] * 4, [False] * 4]))))
    weights = seen[1].weights[0, 0]
    assert weights[4, 3] == 0
    assert float(weights[4, 5]) == pytest.approx(intact[1, 0, 3, 4] / (1 - intact[1, 0, 3, 2]), abs=1e-6)
    assert sorted(weights[5].tolist())[-2:] == [0, 1]  # a row keeps its last key
