import numpy as np
import pytest

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence


def test_a_tuned_model_is_subtracted_from_its_base(tagger, base_folder, sample):
    base, corpus = kattn.load_model(base_folder), sample.select(60)
    compared = kattn.compare(tagger, base, corpus)
    side = compared["patterns"]["cohesion"]["score"]
    assert compared["shares_start"]
    np.testing.assert_allclose(side["maps"][1], kattn.scan(base, corpus).heatmap("cohesion").mean())
    np.testing.assert_allclose(side["difference"]["value"], np.subtract(*side["maps"]))
    assert np.any(side["difference"]["differs"])


def test_intervals_of_a_difference_are_paired(tagger, sample):
    difference = kattn.compare(tagger, tagger, sample.select(40))["patterns"]["alignment"]["score"]["difference"]
    assert not np.any([difference["low"], difference["high"]])


@pytest.mark.parametrize(("family", "seed"), [("bert", 1), ("gpt2", 0)])
def test_strangers_are_compared_by_depth_only(bert, family_model, family, seed, sample):
    other = family_model(family, seed=seed)
    side = kattn.compare(bert, other, sample.select(5))["patterns"]["cohesion"]["score"]
    assert side["difference"] is None
    np.testing.assert_allclose(side["profiles"][1]["value"], np.mean(side["maps"][1], axis=1))
    assert side["profiles"][1]["depth"][0] == 0.5 / other.info.layers


def test_spans_come_from_one_tagger(tagger, base_folder, sample):
    base, text = kattn.load_model(base_folder), Corpus("text", (Sentence(sample.sentences[0].text),))
    compared = kattn.compare(base, tagger, text)
    assert compared["tagger"] == tagger.info.name
    assert compared["entities"] == kattn.analyze(tagger, text.sentences[0].text).to_json()["entities"]
    with pytest.raises(InputError, match="no entity labels"):
        kattn.compare(base, base, text)


def test_a_comparison_takes_the_scans_settings_and_any_pattern(tagger, bert, sample):
    settings, corpus = (
        {"weighting": "raw", "min_distance": 3, "patterns": ["last_to_after", "dependency"]},
        sample.select(12),
    )
    compared = kattn.compare(tagger, bert, corpus, baseline="word", **settings)["patterns"]["last_to_after"]
    wanted = kattn.scan(bert, corpus, **settings).heatmap("last_to_after").mean("excess", "word")
    np.testing.assert_allclose(compared["excess"]["maps"][1], wanted)
