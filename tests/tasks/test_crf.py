"""A checkpoint with a CRF, against pytorch-crf."""

from itertools import product

import numpy as np
import pytest
import tiny
import torch
from safetensors.torch import load_file, save_file
from torchcrf import CRF

import kattn_core as kattn
from kattn_core.tasks.names.predict import tag
from kattn_core.text.bio import Chain


def random_crf(count):
    torch.manual_seed(0)
    crf = CRF(count, batch_first=True).requires_grad_(False)
    for weight in crf.parameters():
        weight.normal_(std=2)
    return crf


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_tags_are_those_that_pytorch_crf_decodes(family, family_model, sample, tmp_path):
    plain, crf = family_model(family), random_crf(len(tiny.LABELS))
    folder = tiny.edited(plain.checkpoint.folder, tmp_path / "crf", architectures=["BertCrfForNer"])
    weights = load_file(folder / "model.safetensors") | {f"crf.{name}": x for name, x in crf.state_dict().items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    model, network = kattn.load_model(folder, device="cpu"), tiny.eager(plain.checkpoint.folder)
    sentences = [model.tokenize(sentence) for sentence in sample.select(20)]
    tagged = tag(model, sentences)
    for tokens, given in zip(sentences, tagged, strict=True):
        wanted = crf.decode(network(tiny.ids_of(model, tokens.text)).logits)[0][1:-1]
        assert [given.tags[token] for token in tokens.anchored] == [tiny.LABELS[wanted[n]] for n in tokens.anchored]
    assert tagged != tag(plain, sentences) and model.notes == ()
    assert kattn.evaluate(model, sample.select(20).with_spans(given.spans for given in tagged))["entity_f1"] == 1


def test_marginals_are_sums_of_pytorch_crfs_likelihoods():
    crf, scores = random_crf(3), torch.randn(4, 3)
    paths = torch.tensor(list(product(range(3), repeat=4)))
    chances = crf(scores.expand(len(paths), 4, 3), paths, reduction="none").exp()
    wanted = [[chances[paths[:, unit] == label].sum() for label in range(3)] for unit in (1, 2)]
    start, end, moves = (weight.numpy() for weight in crf.parameters())
    chain = Chain(start, moves, end, scores[:1].numpy(), scores[3:].numpy())
    assert chain.marginals(scores[1:3].numpy()) == pytest.approx(np.array(wanted), abs=1e-5)
