from dataclasses import replace

import numpy as np
import planted
import pytest
import tiny

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence
from kattn_core.patterns.entities import alignment
from kattn_core.stats.bootstrap import halves

TEXT = "어제 국립중앙박물관에 갔다."


def mean_loss(network, model, corpus):
    losses = []
    for sentence in corpus:
        values, tags = (
            tiny.log_probabilities(network, model, sentence.text),
            model.tokenizer(sentence.text).tags(sentence.spans),
        )
        losses += [-float(values[token, tiny.LABELS.index(tag)]) for token, tag in enumerate(tags) if tag]
    return np.mean(losses)


@pytest.mark.parametrize("family", ["xlm-roberta", "llama"])
def test_importance_and_its_estimate(family, family_model, sample):
    model, corpus, head = family_model(family), sample.select(4), (1, 2)
    result = kattn.ablate(model, corpus, parts=["estimate", "exact"])
    loss = {factor: mean_loss(tiny.scaled(model, head, factor), model, corpus) for factor in (0, 0.99, 1, 1.01)}
    assert result["importance"][1][2] == pytest.approx(loss[0] - loss[1], abs=1e-5)
    assert result["estimate"][1][2] == pytest.approx((loss[0.99] - loss[1.01]) / 0.02, abs=2e-4)
    change = kattn.evaluate(model, corpus, ablate=[head])["entity_f1"] - kattn.evaluate(model, corpus)["entity_f1"]
    assert result["f1_change"][1][2] == pytest.approx(change)


def test_without_labels_importance_is_the_divergence_from_the_intact_model(bert):
    result = kattn.ablate(bert, Corpus("plain", (Sentence(TEXT),)), parts=["exact"])
    intact, silenced = (tiny.log_probabilities(tiny.scaled(bert, (0, 1), factor), bert, TEXT) for factor in (1, 0))
    assert result["loss"] == "kl_divergence"
    assert result["importance"][0][1] == pytest.approx(
        float((intact.exp() * (intact - silenced)).sum(-1).mean()), abs=1e-5
    )


def test_sets_knockouts_and_pruning(tagger, sample):
    corpus = sample.select(70)
    result = kattn.ablate(tagger, corpus, parts=["sets", "knockout", "pruning"], top=2)

    judging = replace(corpus, sentences=tuple(s for s, chooses in zip(corpus, halves(70), strict=True) if not chooses))
    judged, intact = result["sets"][0], kattn.evaluate(tagger, judging)["entity_f1"]
    heads = [tuple(head) for head in judged["heads"]]
    assert heads == kattn.scan(tagger, corpus).heatmap("cohesion").choose_heads(2)
    assert judged["f1_change"]["value"] == pytest.approx(
        kattn.evaluate(tagger, judging, ablate=heads)["entity_f1"] - intact
    )
    assert judged["difference"]["value"] == pytest.approx(judged["rise"]["value"] - np.mean(judged["random_rises"]))
    assert len(judged["random_rises"]) == 20
    pruning = result["pruning"]
    removed = [tuple(head) for head in pruning["order"][: pruning["removed"][3]]]
    curve = pruning["least_important_first"]["value"]
    assert (curve[0], curve[3]) == pytest.approx((intact, kattn.evaluate(tagger, judging, ablate=removed)["entity_f1"]))
    assert [row["layers"] for row in result["knockouts"]] == [[0, 0], [1, 1], [2, 2]] * 3
    assert all(0 < row["removed"] < 1 and 0 < row["control_removed"] < 1 for row in result["knockouts"])


def test_a_head_that_doesnt_exist_is_refused(bert, sample):
    with pytest.raises(InputError, match="no head 8.3.*layers from 0 to 2"):
        kattn.evaluate(bert, sample, ablate=[(8, 3)])


@pytest.fixture(scope="module")
def planted_result(particle_reader):
    patterns = ["alignment_reversed", "first_to_before"]
    parts, layers = ["estimate", "exact", "sets", "knockout"], [range(1), range(1, 2)]
    corpus = planted.particle_corpus().select(sample=80)
    return kattn.ablate(particle_reader, corpus, parts=parts, patterns=patterns, top=1, layers=layers)


def test_the_head_that_a_model_needs_is_found_and_no_other(planted_result):
    importance = np.array(planted_result["importance"])
    assert np.argwhere(importance > 0.05).tolist() == [list(planted.HEAD)]
    needed, idle = planted_result["sets"]
    assert (needed["heads"], needed["verdict"]) == ([list(planted.HEAD)], "more")
    assert needed["f1_change"]["value"] == -1
    assert idle["verdict"] != "more"


def test_the_link_that_a_model_needs_is_found_and_no_other(planted_result):
    rows = {(row["pattern"], row["layers"][0]): row for row in planted_result["knockouts"]}
    needed = rows.pop(("alignment_reversed", planted.HEAD[0]))
    assert (needed["verdict"], needed["dose_matched"]["verdict"]) == ("more", "more")
    assert needed["dose_matched"]["removed"] == needed["dose_matched"]["control_removed"] > 0
    assert (needed["names"]["type_change"]["value"], needed["names"]["control_type_change"]["value"]) == (-1, 0)
    assert all(row["names"]["type_change"]["value"] == 0 for row in rows.values())
    assert all(abs(row["rise"]["value"]) < needed["rise"]["value"] / 100 for row in rows.values())


def test_a_pattern_of_ones_own_is_cut_in_chosen_heads(particle_reader):
    corpus, patterns = planted.particle_corpus().select(sample=40), {"mine": kattn.reverse(alignment)}
    for head, change in ((planted.HEAD, -1), ((1, 0), 0)):
        [row] = kattn.ablate(particle_reader, corpus, parts=["knockout"], patterns=patterns, heads=[head])["knockouts"]
        assert (row["heads"], row["names"]["edge_change"]["value"]) == ([list(head)], change)
    cut = kattn.intervene(particle_reader, corpus.sentences[0].text, cut=patterns, cut_in=[planted.HEAD])
    assert (len(cut["entities_before"]), cut["entities_after"]) == (1, [])


def test_an_intervention_takes_the_least_distance(tagger, sample):
    text = sample.sentences[0].text
    counts = [kattn.intervene(tagger, text, cut="dependency", min_distance=least)["cells_cut"] for least in (0, 999)]
    assert counts[0] > counts[1] == 0


def test_a_model_of_four_heads_can_be_ablated(family_model, sample):
    result = kattn.ablate(family_model("distilbert"), sample.select(4))
    assert (np.shape(result["importance"]), len(result["sets"][0]["heads"])) == ((2, 2), 2)


def test_a_saved_scan_is_reused_and_a_strange_one_refused(tagger, sample, tmp_path):
    corpus, steps = sample.select(8), []
    kattn.scan(tagger, corpus, out=tmp_path / "scan")
    kattn.ablate(tagger, corpus, parts=["estimate"], saved=[tmp_path / "scan"], progress=steps.append)
    assert {step.stage for step in steps} == {"estimating"}
    with pytest.raises(InputError, match="another model, corpus or settings"):
        kattn.ablate(tagger, sample.select(9), parts=["estimate"], saved=[tmp_path / "scan"])
