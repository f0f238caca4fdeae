import json
from dataclasses import replace

import planted
import pytest
import tiny

import kattn_core as kattn
from kattn_core import Corpus, Sentence, Span


def relabelled(corpus, changes):
    return corpus.with_spans(tuple(changes.get(number, row.spans)) for number, row in enumerate(corpus))


def test_spoiled_labels_come_first_and_right_ones_are_not_disputed(particle_reader):
    corpus = planted.particle_corpus().select(sample=40)
    [wrong_type], [wrong_edge] = corpus.sentences[3].spans, corpus.sentences[30].spans
    changes = {3: [replace(wrong_type, type="PS")], 17: [], 30: [replace(wrong_edge, end=wrong_edge.end + 2)]}
    ranked = kattn.review(particle_reader, relabelled(corpus, changes))["sentences"]
    assert {sentence["number"] for sentence in ranked[:3]} == {3, 17, 30}
    assert not any(sentence["disagreements"] for sentence in ranked[3:])
    [dispute] = next(sentence for sentence in ranked if sentence["number"] == 3)["disagreements"]
    assert (dispute["labelled"][0]["type"], dispute["predicted"][0]["type"]) == ("PS", "LC")


def test_the_least_certain_come_first_by_transformers_own_probabilities(bert, sample):
    corpus = Corpus("plain", tuple(Sentence(row.text) for row in sample.select(12)))
    result, network = kattn.review(bert, corpus), tiny.eager(bert.checkpoint.folder)
    wanted = [float(tiny.log_probabilities(network, bert, row.text).max(-1).values.sum().exp()) for row in corpus]
    assert result["order"] == "doubt"
    assert [sentence["confidence"] for sentence in result["sentences"]] == pytest.approx(sorted(wanted), rel=1e-3)
    assert list(result.to_frame()["number"]) == sorted(range(12), key=wanted.__getitem__)
    with pytest.raises(kattn.InputError, match="has no entity labels"):
        kattn.review(bert, corpus, order="disagreement")


def test_only_types_that_both_sides_have_are_disputed(particle_reader):
    corpus = planted.particle_corpus().select(sample=20)
    people = corpus.with_spans(tuple(replace(x, type="PER") for x in row.spans if x.type == "PS") for row in corpus)
    new_type = corpus.with_spans((Span(0, 2, "WHEN"),) for _ in corpus)
    for labelled, types in ((people, ["PER", "LC"]), (new_type, ["WHEN", "LC", "PS"])):
        result = kattn.review(particle_reader, labelled)
        assert result["types"] == types and not any(sentence["disagreements"] for sentence in result["sentences"])


def test_the_command_gives_the_librarys_order(run, tagger, sample):
    line = "review --model MODEL --data sample --limit 30"
    given, wanted = json.loads(run(line, "--json")[1]), kattn.review(tagger, sample.select(30))
    assert given["sentences"] == wanted["sentences"]
    assert "The model disagrees with the labels of" in run(line)[1]
