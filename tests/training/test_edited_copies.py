import json

import kattn_core as kattn
from kattn_core import Corpus, Recipe, Sentence, Span
from kattn_core.training.fit import with_edited_copies


def names(sentence):
    return [(sentence.text[span.start : span.end], span.type) for span in sentence.spans]


def test_a_copy_has_another_name_or_particle_in_the_form_that_korean_takes():
    corpus = Corpus(
        "two", (Sentence("민수가 웃었다.", (Span(0, 2, "PS"),)), Sentence("이순신은 떠났다.", (Span(0, 3, "PS"),)))
    )
    copies = {copy.text for seed in range(40) for copy in with_edited_copies(corpus, seed).sentences[2:]}
    wanted = {"이순신이 웃었다.", "민수 웃었다.", "민수는 웃었다.", "민수에서 웃었다."}
    assert {text for text in copies if "웃었다" in text} == wanted


def test_every_label_of_a_copy_is_still_on_a_name_of_its_type(sample):
    both = with_edited_copies(sample, 1)
    known, copies = {name for sentence in sample for name in names(sentence)}, both.sentences[len(sample) :]
    assert both.sentences[: len(sample)] == sample.sentences and len(copies) > len(sample) / 2
    assert {name for copy in copies for name in names(copy)} <= known
    assert both == with_edited_copies(sample, 1) != with_edited_copies(sample, 2)


def test_a_run_trains_on_the_copies_beside_types_that_it_keeps(bert, sample, tmp_path, home):
    people = sample.select(16).with_spans(tuple(s for s in row.spans if s.type == "PS") for row in sample.select(16))
    settings = {"epochs": 1, "batch_size": 1, "character_head": "no", "empty_rows": "keep", "edited_copies": True}
    kattn.train(Recipe(str(bert.checkpoint.folder), "a", "b", **settings), tmp_path / "out", read=lambda _: people)
    assert json.loads((tmp_path / "out/kattn.json").read_text(encoding="utf-8"))["losses"][-1][0] >= 20
