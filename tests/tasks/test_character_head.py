import json
import shutil
import unicodedata
from dataclasses import replace
from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
import tiny

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.loading.head_file import HEAD_FILE
from kattn_core.tasks.names.character_head import viterbi
from kattn_core.tasks.names.predict import tag
from kattn_core.text.bio import bio_labels
from kattn_core.text.unicode import nfc


def test_viterbi_finds_the_best_valid_sequence():
    labels, generator = bio_labels("AB"), np.random.default_rng(0)

    def is_valid(sequence):
        tags = ["O", *(labels[label] for label in sequence)]
        return all(after[0] != "I" or before[1:] == after[1:] for before, after in pairwise(tags))

    valid = list(filter(is_valid, product(range(5), repeat=4)))
    for scores in generator.normal(size=(40, 4, 5)):
        assert tuple(viterbi(scores)) == max(valid, key=lambda sequence: scores[range(4), sequence].sum())


def test_the_head_ends_names_inside_tokens_and_leaves_attention_alone(fused_tagger, sample):
    model, plain = kattn.load_model(fused_tagger), kattn.load_model(fused_tagger, tagging="tokens")
    result, by_tokens = kattn.evaluate(model, sample), kattn.evaluate(plain, sample)
    assert (result["tagging"], by_tokens["tagging"]) == ("characters", "tokens")
    assert result["by_tokens"]["figures"]["entity_f1"]["value"] == by_tokens["entity_f1"] < result["entity_f1"]
    assert by_tokens["breakdown"]["fused"]["yes"]["recall"] == 0 < 0.7 < result["breakdown"]["fused"]["yes"]["recall"]
    text = sample.sentences[0].text
    assert (kattn.attend(model, text).weights == kattn.attend(plain, text).weights).all()


def test_a_sentence_is_tagged_alike_alone_and_in_a_batch_and_when_decomposed(fused_tagger, sample):
    model, texts = kattn.load_model(fused_tagger), [sentence.text for sentence in sample.select(12)]
    together = tag(model, [model.tokenizer(text) for text in [*texts, " "]])
    for text, wanted in zip(texts, together, strict=False):
        decomposed = unicodedata.normalize("NFD", text)
        entities = kattn.analyze(model, decomposed, split=False).entities
        assert [nfc(entity.text) for entity in entities] == [text[span.start : span.end] for span in wanted.spans]
    assert together[-1].spans == ()


def test_a_head_is_fitted_onto_any_tagger_whose_own_files_stay_as_they_are(tagger_folder, run, tmp_path, home):
    folder = tiny.edited(tagger_folder, tmp_path / "theirs")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    code, out, _ = run("fit-characters --data sample --limit 40 --model theirs --json")
    assert (code, json.loads(out)["tagging"]) == (0, "characters")
    assert {path.name: path.read_bytes() for path in folder.iterdir() if path.name != HEAD_FILE} == before
    assert kattn.load_model(folder).character_head and tiny.eager(folder)


def test_a_head_for_other_weights_is_left_out_and_a_damaged_one_named(fused_tagger, bert, tmp_path):
    folder = tiny.edited(bert.checkpoint.folder, tmp_path / "other")
    shutil.copy(fused_tagger / HEAD_FILE, folder)
    model = kattn.load_model(folder)
    assert model.character_head is None and "fitted onto other weights" in model.notes[0]
    (folder / HEAD_FILE).write_bytes(b"cut short")
    with pytest.raises(InputError, match=f"{HEAD_FILE} of other is damaged"):
        kattn.load_model(folder)


@pytest.mark.parametrize(
    ("text", "name"),
    [("김민수가 어제 왔다.", "김민수"), ("차승원의 연기가 좋았다.", "차승원"), ("전시는 3월 5일에 열린다.", "3월 5일")],
)
def test_the_starter_leaves_the_particle_out(starter, text, name):
    assert kattn.analyze(starter, text).entities[0].text == name


def test_the_library_fits_a_head_on_a_corpus_made_in_code(tagger, sample, tmp_path, home):
    corpus = replace(sample.select(8), name="made in code")
    result = kattn.fit_characters(tagger, corpus, eval_data=corpus, out=tmp_path / "copy")
    assert (result["sentences"], result["tagging"]) == (8, "characters")
    assert not (tagger.checkpoint.folder / HEAD_FILE).exists()


def test_a_trial_doesnt_replace_a_head_fitted_on_more(fused_tagger, run, tmp_path, home):
    folder = shutil.copytree(fused_tagger, tmp_path / "mine")
    code, _, err = run("fit-characters --data sample --limit 20 --model mine")
    assert (code, "fitted on 248 sentences" in err) == (2, True)
    assert (folder / HEAD_FILE).read_bytes() == (fused_tagger / HEAD_FILE).read_bytes()


def test_a_fit_that_is_stopped_while_it_is_tested_keeps_its_head(tagger, sample, tmp_path, home):
    def stop(step):
        if (tmp_path / "copy").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kattn.fit_characters(tagger, sample.select(4), eval_data=sample, out=tmp_path / "copy", progress=stop)
    assert kattn.load_model(tmp_path / "copy").character_head


def test_a_disk_too_full_for_the_states_gets_a_message(run, home, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    code, _, err = run("fit-characters --data sample --model MODEL --out copy")
    assert (code, "The disk is full" in err) == (2, True)
