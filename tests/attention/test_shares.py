"""Exact shares: they add up for every model, tend to integrated gradients, and don't depend on how they are batched."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from captum.attr import IntegratedGradients
from transformers.activations import ACT2CLS

import kattn_core as kattn
from kattn_core import InputError, Span
from kattn_core.attention import probe, shares
from kattn_core.attention.gates import Links
from kattn_core.attention.patching import Patcher
from kattn_core.attention.probe import Probe
from kattn_core.attention.secants import Levels
from kattn_core.tasks.names.name import Name

TEXT, SPAN = "어제 국립중앙박물관에 갔다.", Span(3, 10, "LC")
EDITED = "어제 국립중앙박물관 갔다 왔다."


def name_of(model, text=TEXT):
    return Name.of(model, model.tokenizer(text), SPAN)


def gated_margins(name):
    """Plain autograd through one gate for each cell, as [row, layer, head, query, key]."""
    links, size = Links(name.batch.linked), name.batch.ids.size(1)

    def margins(gates):
        return name.margins(name.run(Probe(reweigh=lambda layer, *row: links.gated(*row, gates[:, layer])), len(gates)))

    return margins, torch.ones(1, name.model.info.layers, name.model.info.heads, size, size)


def assert_exact(model, tolerance=1e-4):
    result = kattn.explain(model, TEXT, span=SPAN, cut=0)
    assert abs(result["residual"]) < tolerance and np.abs(result["heads"]).sum() > 0.01


@pytest.mark.parametrize("activation", ACT2CLS)
def test_they_add_up_with_each_of_transformers_activations(activation, family_model):
    model = family_model("bert", hidden_act=activation)
    assert_exact(model)
    if activation != "xielu":  # which transformers can't run in float16
        assert_exact(kattn.load_model(model.checkpoint.folder, device="cpu", precision="float16"), tolerance=0.05)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("deberta-v2", {"conv_kernel_size": 3, "conv_act": "gelu"}),
        ("deberta-v2", {"share_att_key": False}),
        ("llama", {"hidden_act": "relu2", "mlp_bias": True}),
        ("gpt_neox", {"use_parallel_residual": False}),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("modernbert", {"classifier_activation": "silu", "norm_bias": True}),
    ],
)
def test_they_add_up_with_a_familys_other_layers(family, changes, family_model):
    model = family_model(family, **changes)
    assert_exact(model)
    assert_exact(kattn.load_model(model.checkpoint.folder, device="cpu", precision="float16"), tolerance=0.05)


def test_they_add_up_with_soft_capped_logits_and_pooling(tmp_path):
    capped = tiny.save(tmp_path / "capped", "gemma2", hf.AutoModelForCausalLM, final_logit_softcapping=1.5)
    classifier = hf.AutoModelForSequenceClassification
    pooled = tiny.save(tmp_path / "mean", "modernbert", classifier, classifier_pooling="mean")
    for folder in (capped, pooled, tiny.save(tmp_path / "pooler", "bert", classifier)):
        for precision, tolerance in (("float32", 1e-4), ("float16", 0.05)):
            model = kattn.load_model(folder, device="cpu", precision=precision)
            assert abs(kattn.explain(model, TEXT)["residual"]) < tolerance


def test_in_float16_a_cube_that_overflows_inside_an_activation_does_no_harm(family_model):
    model = kattn.load_model(family_model("gpt2", n_inner=8).checkpoint.folder, device="cpu", precision="float16")
    model.network.transformer.h[0].mlp.c_fc.bias[0] = 50
    assert_exact(model, tolerance=0.05)


def test_rounding_that_is_large_beside_the_shares_is_said(family_model):
    model = kattn.load_model(family_model("bert", seed=5).checkpoint.folder, device="cpu", precision="bfloat16")
    assert not any("rounding" in note for note in kattn.explain(model, TEXT, span=SPAN, cut=0)["notes"])
    model.network.classifier.bias += 1000
    assert any("In bfloat16, rounding" in note for note in kattn.explain(model, TEXT, span=SPAN, cut=0)["notes"])


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_half_precision_is_explained_and_patched_much_as_full_precision_is(family, family_model):
    full = family_model(family)
    wanted = kattn.explain(full, TEXT, span=SPAN, against="PS", cut=0)["heads"]
    for precision in ("float16", "bfloat16"):
        model = kattn.load_model(full.checkpoint.folder, device="cpu", precision=precision)
        result = kattn.explain(model, TEXT, span=SPAN, against="PS", cut=3)
        assert np.corrcoef(np.ravel(wanted), np.ravel(result["heads"]))[0, 1] > 0.98
        assert np.isfinite(Patcher(name_of(model), name_of(model, EDITED)).shares()).all()


@pytest.mark.parametrize("family", ["bert", "gemma2", "deberta-v2", "gpt2"])
def test_at_32_steps_they_are_captums_integrated_gradients(family, family_model):
    model = family_model(family)
    margins, gates = gated_margins(name_of(model).as_explained())
    wanted = IntegratedGradients(margins).attribute(gates, n_steps=64, method="gausslegendre")[0].numpy()
    result = kattn.explain(model, TEXT, span=SPAN, cut=0, steps=32)
    assert np.corrcoef(np.ravel(result["heads"]), wanted.sum(axis=(2, 3)).ravel())[0, 1] > 0.999
    assert result["steps"] == 32 and len(result["links"]) >= (200 if model.info.causal else 250)
    for link in result["links"]:
        place = link["layer"], link["head"], link["query"], link["key"]
        assert link["share"] == pytest.approx(wanted[place], abs=0.01 * float(np.abs(wanted).max()))
    assert abs(result["links"][0]["share"]) == pytest.approx(np.abs(wanted).max(), rel=0.01)


@pytest.mark.parametrize("family", ["bert", "gemma2"])
def test_the_checks_rivals_cut_the_links_that_plain_autograd_and_attention_rank_highest(family, family_model):
    model = family_model(family)
    name, layers = name_of(model).as_explained(), []
    margins, gates = gated_margins(name)
    [gradient] = torch.autograd.grad(margins(gates.requires_grad_()), gates)
    name.run(Probe(lambda layer: layers.append(layer.weights * Links(name.batch.linked).mask())))
    attention, from_name = torch.stack(layers, dim=1), torch.zeros_like(gates)
    from_name[..., name.deciding, :] = 1
    result = kattn.explain(model, TEXT, span=SPAN, cut=7).result
    rivals = {"gradient": result.sign * gradient, "attention": attention, "name_attention": attention * from_name}
    for rival, scores in rivals.items():
        cut = scores >= scores.flatten().topk(7).values[-1]
        assert result.check[rival].margin == pytest.approx(float(margins(1 - cut.float())), abs=1e-4)
    everything = kattn.explain(model, TEXT, span=SPAN, cut=100_000).result
    for rival in ("shares", "gradient", "attention", "chance"):
        assert everything.check[rival].margin == pytest.approx(result.isolated_margin, abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "gemma2", "deberta-v2", "modernbert"])
def test_a_long_text_run_again_layer_by_layer_and_in_parts_has_the_same_shares(family, family_model, monkeypatch):
    model, text = family_model(family), " ".join([TEXT] * 7)

    def figures():
        result = kattn.explain(model, text, span=SPAN, cut=5).result
        checked = [after.margin for rival, after in result.check.items() if rival != "chance"]
        patched = Patcher(name_of(model, text), name_of(model, EDITED)).shares()
        links = [value for link in result.links[:5] for value in vars(link).values()]
        return [*result.heads.ravel(), *result.roles.values(), *links, *checked, *patched.ravel()]

    whole = figures()
    monkeypatch.setattr(shares, "KEPT_STATES", 0)
    monkeypatch.setattr(probe, "_CELLS_AT_ONCE", 0)
    assert figures() == pytest.approx(whole, abs=1e-4)


@pytest.mark.parametrize("family", ["bert", "llama", "deberta-v2"])
def test_names_that_share_passes_have_the_shares_that_each_has_alone(family, family_model, sample):
    model, corpus = family_model(family), sample.select(sample=10)
    together = kattn.explain(model, corpus, cut=0).result
    assert together.names > len(corpus)
    for row in together.answers:
        alone = kattn.explain(model, row.text, span=row.entity.span, cut=0).result
        assert row.margin == pytest.approx(alone.margin, abs=1e-4)
        assert [word.share for word in row.words] == pytest.approx([word.share for word in alone.words], abs=1e-3)


def test_an_operation_with_no_rule_is_an_error_that_names_the_model(family_model):
    model = kattn.load_model(family_model("bert").checkpoint.folder, device="cpu")
    model = replace(model, network=model.network.from_pretrained(model.checkpoint.folder, attn_implementation="kattn"))
    model.network.requires_grad_(False).bert.encoder.layer[1].intermediate.intermediate_act_fn.forward = torch.sin
    for study in (kattn.explain, kattn.edit):
        with pytest.raises(InputError, match=f"can't explain {model.checkpoint.folder.name}: its shares add up to"):
            study(model, TEXT, span=SPAN)


def test_a_text_too_long_to_explain_is_refused(bert, monkeypatch):
    monkeypatch.setattr(shares, "MOST_TOKENS", 10)
    with pytest.raises(InputError, match="at most 10 can be explained"):
        kattn.explain(bert, TEXT, span=SPAN)


def test_threads_that_explain_and_read_one_model_leave_each_other_alone(bert):
    def work(steps):
        return kattn.explain(bert, TEXT, span=SPAN, steps=steps)["heads"] if steps else name_of(bert).read().margin

    asked = [1, 0, 2, 3] * 3
    with ThreadPoolExecutor(4) as threads:
        for steps, together in zip(asked, threads.map(work, asked), strict=True):
            np.testing.assert_allclose(together, work(steps), atol=1e-5)


@pytest.mark.parametrize("kept_states", [0, shares.KEPT_STATES])
def test_a_paths_memory_is_freed_at_once(kept_states, bert, monkeypatch):
    monkeypatch.setattr(shares, "KEPT_STATES", kept_states)
    name = name_of(bert)
    gc.disable()
    try:
        path = shares.Path(bert, [name.texts], Levels(2))
        path.follow({path.course(name): [shares.ShareSums(name).add_shares]})
        held_by_every_layer = weakref.ref(path._attention)
        del path
        assert held_by_every_layer() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("google-bert/bert-base-multilingual-cased", "어제 ▢에 갔다."),
        ("distilbert/distilbert-base-multilingual-cased", "어제 ▢에 갔다."),
        ("answerdotai/ModernBERT-base", "The ferry to Jeju leaves in the ▢."),
        ("dslim/bert-base-NER", "On Monday, Mina Park sailed from Busan."),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "Yesterday Mina moved to Paris. Now Mina lives in"),
        ("HuggingFaceTB/SmolLM2-360M-Instruct", "Yesterday Mina moved to Paris. Now Mina lives in"),
        ("EleutherAI/pythia-70m", "Yesterday Mina moved to Paris. Now Mina lives in"),
    ],
)
def test_they_add_up_on_real_checkpoints(name, text, hub_model):
    result = kattn.explain(hub_model(name), text, cut=0)
    assert abs(result["residual"]) < 0.01 and abs(result["total"]) > 0.5


def test_a_decoders_single_token_has_no_links_and_nothing_to_share(tmp_path):
    result = kattn.explain(kattn.load_model(tiny.save(tmp_path, "gpt2", hf.AutoModelForCausalLM)), "a")
    assert (result["total"], result["links"], result["check"]["shares"]["changed"]) == (0, [], False)
