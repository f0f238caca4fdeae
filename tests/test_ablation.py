import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.attention.probe import Probe
from kattn_core.checkpoints.predict import predict
from kattn_core.patterns.edges import Layout
from kattn_core.patterns.entities import alignment, cohesion
from kattn_core.patterns.knockout import control_cells, pattern_cells
from kattn_core.studies.trial import Change, sweep

TEXT = "어제 국립중앙박물관에 갔다."


def scaled(model, head, factor=0.0):
    """transformers' own model, with one head's columns of the output projection scaled."""
    network = tiny.eager(model.checkpoint.folder)
    projection = network.base_model.get_submodule(f"{model.family.blocks}.{head[0]}.{model.family.output}")
    weight = projection.weight if isinstance(projection, torch.nn.Linear) else projection.weight.T
    width = weight.size(1) // model.info.heads
    weight[:, head[1] * width : (head[1] + 1) * width] *= factor
    return network


def log_probabilities(network, model, text):
    return network(tiny.ids_of(model, text)).logits[0, 1 : 1 + len(model.tokenizer(text))].log_softmax(dim=-1)


def mean_loss(network, model, corpus):
    losses = []
    for sentence in corpus:
        values, tags = (
            log_probabilities(network, model, sentence.text),
            model.tokenizer(sentence.text).tags(sentence.spans),
        )
        losses += [-float(values[token, tiny.LABELS.index(tag)]) for token, tag in enumerate(tags) if tag]
    return np.mean(losses)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_silencing_equals_zeroing_the_output_projection(family, family_model):
    model = family_model(family)
    tokens, before = model.tokenizer(TEXT), {key: value.clone() for key, value in model.network.state_dict().items()}
    wanted = log_probabilities(scaled(model, (1, 1)), model, TEXT)
    [(_, (intact, silenced)), _] = sweep(model, {0: tokens, 1: model.tokenizer(TEXT * 2)}, [Change([(1, 1)])])
    np.testing.assert_allclose(silenced.log_probabilities, wanted, atol=1e-5)
    np.testing.assert_allclose(predict(model, [tokens], [(1, 1)])[0], wanted.exp(), atol=1e-5)
    assert np.abs(silenced.log_probabilities - intact.log_probabilities).max() > 1e-3

    def fail(step):
        raise RuntimeError("midway")

    with pytest.raises(RuntimeError, match="midway"):
        list(sweep(model, {0: tokens}, [Change([(0, 0)])] * 2, fail))
    np.testing.assert_allclose(np.log(predict(model, [tokens])[0]), intact.log_probabilities, atol=1e-5)
    assert all(torch.equal(value, before[key]) for key, value in model.network.state_dict().items())


def test_one_threads_ablation_never_reaches_anothers(bert, sample):
    def work(index):
        text = sample.sentences[index].text
        if index % 2:
            return kattn.analyze(bert, text, split=False).to_json()
        return kattn.intervene(bert, text, silence=[(index % 3, index % 4)], cut="cohesion")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [work(index) for index in range(24)]


@pytest.mark.parametrize("family", ["xlm-roberta", "llama"])
def test_importance_and_its_estimate(family, family_model, sample):
    model, corpus, head = family_model(family), sample.select(4), (1, 2)
    found = kattn.ablate(model, corpus, parts=["estimate", "exact"])
    loss = {factor: mean_loss(scaled(model, head, factor), model, corpus) for factor in (0, 0.99, 1, 1.01)}
    assert found["importance"][1][2] == pytest.approx(loss[0] - loss[1], abs=1e-5)
    assert found["estimate"][1][2] == pytest.approx((loss[0.99] - loss[1.01]) / 0.02, abs=2e-4)
    change = kattn.evaluate(model, corpus, ablate=[head])["entity_f1"] - kattn.evaluate(model, corpus)["entity_f1"]
    assert found["f1_change"][1][2] == pytest.approx(change)


def test_without_labels_importance_is_the_divergence_from_the_intact_model(bert):
    found = kattn.ablate(bert, Corpus("plain", (Sentence(TEXT),)), parts=["exact"])
    intact, silenced = (log_probabilities(scaled(bert, (0, 1), factor), bert, TEXT) for factor in (1, 0))
    assert found["loss"] == "kl_divergence"
    assert found["importance"][0][1] == pytest.approx(
        float((intact.exp() * (intact - silenced)).sum(-1).mean()), abs=1e-5
    )


def test_sets_knockouts_and_pruning(tagger, sample):
    corpus = sample.select(70)
    found = kattn.ablate(tagger, corpus, parts=["sets", "knockout", "pruning"], top=2)
    from kattn_core.stats.bootstrap import halves

    judging = replace(corpus, sentences=tuple(s for s, chooses in zip(corpus, halves(70), strict=True) if not chooses))
    judged, intact = found["sets"][0], kattn.evaluate(tagger, judging)["entity_f1"]
    heads = [tuple(head) for head in judged["heads"]]
    assert heads == kattn.scan(tagger, corpus).heatmap("cohesion").choose_heads(2)
    assert judged["f1_change"]["value"] == pytest.approx(
        kattn.evaluate(tagger, judging, ablate=heads)["entity_f1"] - intact
    )
    assert judged["difference"]["value"] == pytest.approx(judged["rise"]["value"] - np.mean(judged["random_rises"]))
    assert len(judged["random_rises"]) == 20
    pruning = found["pruning"]
    removed = [tuple(head) for head in pruning["order"][: pruning["removed"][3]]]
    curve = pruning["least_important_first"]["value"]
    assert (curve[0], curve[3]) == pytest.approx((intact, kattn.evaluate(tagger, judging, ablate=removed)["entity_f1"]))
    assert [row["layers"] for row in found["knockouts"]] == [[0, 0], [1, 1], [2, 2]] * 3
    assert all(0 < row["removed"] < 1 and 0 < row["control_removed"] < 1 for row in found["knockouts"])


def test_a_knockout_forbids_cells_before_the_softmax(bert):
    tokens, seen = bert.tokenizer(TEXT), []
    intact = kattn.attend(bert, TEXT, weighting="raw").weights
    [(_, (_, run))] = sweep(bert, {0: tokens}, [Change(cells={0: frozenset({(3, 2)})}, cut_in=[(1, 0), (1, 3)])])
    assert run.removed[3] == pytest.approx(intact[1, [0, 3], 3, 2].mean(), abs=1e-6)
    assert np.count_nonzero(run.removed) == 1
    ids = tiny.ids_of(bert, TEXT)
    cells = torch.zeros(1, 1, ids.size(1), ids.size(1), dtype=torch.bool)
    cells[0, 0, 4, 3] = cells[0, 0, 5] = True
    bert.network(ids, probe=Probe(seen.append, forbidden={1: cells}))
    weights = seen[1].weights[0, 0]
    assert weights[4, 3] == 0
    assert float(weights[4, 5]) == pytest.approx(intact[1, 0, 3, 4] / (1 - intact[1, 0, 3, 2]), abs=1e-6)
    assert sorted(weights[5].tolist())[-2:] == [0, 1]  # a row keeps its last key


@pytest.mark.parametrize("causal", [False, True])
def test_the_control_has_the_same_queries_and_the_nearest_other_keys(bert, causal):
    text = "이 가 나 다 라 마 바"
    layout = Layout(Sentence(text, (Span(4, 9, "PS"),)), bert.tokenizer(text), causal)
    assert control_cells(pattern_cells(alignment, layout), layout, random.Random(0)) <= (
        {(5, 3), (5, 5)} if causal else {(5, 6)}
    )
    cells = pattern_cells(cohesion, layout)
    control = control_cells(cells, layout, random.Random(0))
    assert not cells & control
    assert sorted(query for query, _ in cells) == sorted(query for query, _ in control)


def test_a_head_that_doesnt_exist_is_refused(bert, sample):
    with pytest.raises(InputError, match="no head 8.3.*layers from 0 to 2"):
        kattn.evaluate(bert, sample, ablate=[(8, 3)])
