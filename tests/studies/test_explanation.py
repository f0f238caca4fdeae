import json
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import planted
import pytest
import tiny

import kattn_core as kattn
from kattn_core import InputError, Span, attention
from kattn_core.base.arrays import ranked_heads
from kattn_core.base.result import from_stored, to_stored
from kattn_core.cli.terminal import for_people
from kattn_core.jobs.queue import order_for
from kattn_core.model.model import Model
from kattn_core.store.journal import Journal
from kattn_core.studies.edits.effects import Standing
from kattn_core.studies.explanation.plain_words import lead
from kattn_core.studies.explanation.presenter import present
from kattn_core.studies.explanation.schema import CorpusExplanation, Explanation, ExplanationRequest
from kattn_core.studies.methods import methods_of
from kattn_core.tasks.names.predict import predict

TEXT, SPAN = "어제 국립중앙박물관에 갔다.", Span(3, 10, "LC")
PLANTED_TEXT = "어제 우리는 부산에서 편지를 보냈다"


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_margin_is_transformers_own_where_the_tags_differ_and_the_shares_add_up(family, family_model):
    model = family_model(family)
    result, tokens = kattn.explain(model, TEXT, span=SPAN, cut=0), model.tokenizer(TEXT)
    logits, margins = tiny.log_probabilities(tiny.eager(model.checkpoint.folder), model, TEXT), []
    models_tags, wanted = [tiny.LABELS[label] for label in logits.argmax(dim=-1)], tokens.tags([SPAN])
    inside = [token for token, label in enumerate(wanted) if label not in (None, "O")]
    after = next(token for token in tokens.anchored if token > inside[-1])
    runs_on = models_tags[after] == "I" + models_tags[inside[-1]][1:]
    for token in [token for token in inside if models_tags[token] != wanted[token]] + [after] * runs_on:
        others = [index for index, label in enumerate(tiny.LABELS) if label != wanted[token]]
        margins.append(logits[token, tiny.LABELS.index(wanted[token])] - logits[token, others].logsumexp(0))
    assert result["margin"] == pytest.approx(np.mean(margins), abs=1e-4) and result["margin"] < 0
    assert result["total"] == pytest.approx(result["margin"] - result["isolated_margin"], abs=1e-4)
    for parts in (result["heads"], [*result["roles"].values()], [word["share"] for word in result["words"]]):
        assert np.sum(parts) == pytest.approx(result["total"], abs=1e-4)


def test_the_isolated_margin_ignores_the_other_words(starter):
    margins = [kattn.explain(starter, text, cut=0)["isolated_margin"] for text in ("부산에 갔다.", "부산에 가자.")]
    assert margins == pytest.approx([3.448, 3.448], abs=1e-3)


def test_wrong_edges_are_explained_at_the_token_that_the_name_runs_on_to(starter):
    text = "김도윤은 부산에 갔다."
    result = kattn.explain(starter, text, span=Span(0, 2, "PS"), cut=0)
    logits = predict(starter, [starter.tokenizer(text)])[0].log_probabilities
    after, outside = starter.tokenizer(text).starts.index(2), starter.info.labels.index("O")
    others = np.delete(logits[after], outside)
    assert result["margin"] == pytest.approx(logits[after, outside] - np.logaddexp.reduce(others), abs=1e-3)
    assert (result["given"], result["differs_at"], result["model_answer"]) == (False, ["윤"], "김도윤 (PS)")
    assert result["margin"] < 0 and result["confidence"] < 0.05
    assert "It finds 김도윤 (PS) there" in lead(result.result) and "of type" not in lead(result.result)
    stored = {key: value for key, value in to_stored(result.result).items() if "edges_differ" not in key}
    assert lead(from_stored(stored, Explanation)) == lead(result.result)


def test_an_edge_that_only_the_character_head_moved_says_so(fused_tagger, sample):
    model = kattn.load_model(fused_tagger)
    text, span = next(
        (sentence.text, entity.span)
        for sentence in sample
        for exact in [{entity.span for entity in kattn.analyze(model, sentence.text, split=False).entities}]
        for entity in kattn.analyze(model.by_tokens, sentence.text, split=False).entities
        if Span(entity.start, entity.end - 1, entity.type) in exact
        and entity.end - 1 not in model.tokenizer(sentence.text).starts
    )
    result = kattn.explain(model, text, span=span, cut=0)
    assert (result["given"], result["edge_moved"], result["differs_at"]) == (False, True, [])
    assert "It is the character head that changes the span" in lead(result.result) and result["confidence"] < 0.5


def test_the_lead_is_plain_and_shades_a_name_and_its_particle_apart(starter):
    result = kattn.explain(starter, "김철수는 2024년 5월 3일에 대전에서 친구를 만났다.", cut=0).result
    assert lead(result).startswith("“김철수” is a person") and "with no context, it is still one" in lead(result)
    assert "The particle 는" in lead(result) and [piece.text for piece in result.pieces()[:2]] == ["김철", "수는"]
    place = kattn.explain(starter, result.text, entity=2, cut=0).result
    assert "the particle 에서" in lead(place) and [piece.text for piece in place.pieces()[4:6]] == ["대전", "에서"]
    assert sum(piece.share for piece in result.pieces()) == pytest.approx(result.total, abs=1e-4)
    assert "nan" not in for_people(present(kattn.explain(starter, "부산").result))


def test_one_type_against_another_is_the_difference_of_their_logits(particle_reader):
    result = kattn.explain(particle_reader, PLANTED_TEXT, against="PS", cut=0)
    logits = tiny.log_probabilities(tiny.eager(particle_reader.checkpoint.folder), particle_reader, PLANTED_TEXT)[2]
    assert result["margin"] == pytest.approx(float(logits[0] - logits[2]), abs=1e-4)
    assert "It prefers a place to a person." in lead(result.result)


def test_the_planted_link_and_head_come_first_and_cutting_them_changes_the_tag(particle_reader):
    result = kattn.explain(particle_reader, PLANTED_TEXT, cut=1)
    first = result["links"][0]
    assert (result["entity"]["text"], result["isolated_entities"][:1] != [result["entity"]]) == ("부산", True)
    assert (first["layer"], first["head"], first["query"], first["key"]) == (*planted.HEAD, 3, 4)
    assert ranked_heads(np.array(result["heads"]))[0] == planted.HEAD
    assert result["roles"]["name_to_next"] == pytest.approx(result["total"], rel=0.1)
    assert abs(result["patterns"]["alignment"]) < 0.01 * result["total"]
    assert (result["check"]["shares"]["changed"], result["check"]["chance"]["changed"]) == (True, False)


def test_a_tag_that_the_model_didnt_give_is_explained(particle_reader, run):
    result = kattn.explain(particle_reader, PLANTED_TEXT, span=Span(7, 9, "PS"))
    assert not result["given"] and result["margin"] < 0 and result["confidence"] < 0.01
    assert result["links"][0]["share"] < 0 and result["links"][0]["key"] == 4
    said = run("explain --span 7-9-PS --model", particle_reader.checkpoint.folder, PLANTED_TEXT)[1]
    assert "doesn't take “부산” for a person. It finds a place there" in said


def test_over_a_corpus_the_pattern_that_is_used_carries_the_tags(particle_reader):
    corpus = planted.particle_corpus().select(sample=32)
    result = kattn.explain(particle_reader, corpus, patterns=["alignment", "alignment_reversed"], cut=1)
    used, unused = result["patterns"]["alignment_reversed"], result["patterns"]["alignment"]
    assert used["low"] > 0.9 and abs(unused["value"]) < 0.01 and used["attention"] < 0.05
    assert result["names"] == sum(sums["names"] for sums in result["types"].values()) == 32
    assert np.sum(result["heads"]) == pytest.approx(1)
    assert "rest most on head 1.5," in for_people(present(result.result))
    for row in result["answers"]:
        assert max(row["words"], key=lambda word: word["share"])["text"].startswith(row["entity"]["text"])
    assert [result["check"]["changed"][rival]["value"] for rival in ("shares", "chance")] == [1, 0]


def test_a_name_in_a_long_sentence_is_explained_in_its_window(family_model):
    model, text = family_model("bert", max_position_embeddings=12), " ".join("가나다라마바사아자차카타파하거너더러머버")
    result = kattn.explain(model, text, span=Span(18, 21, "LC"), cut=0)
    assert result["entity"]["text"] == "차 카" and text[result["offset"] :].startswith(result["text"])
    assert len(result["tokens"]) == 10 and "window" in result["notes"][-1]


def test_what_cant_be_explained_says_why(particle_reader, base_folder):
    with pytest.raises(InputError, match="fills in a hidden word.*--mask"):
        kattn.explain(kattn.load_model(base_folder), TEXT)
    with pytest.raises(InputError, match="--second doesn't apply"):
        kattn.explain(particle_reader, PLANTED_TEXT, second="비가 왔다")
    with pytest.raises(InputError, match="--spans does nothing"):
        kattn.explain(particle_reader, PLANTED_TEXT, spans="gold")
    with pytest.raises(InputError, match="found 0 entities.*--span"):
        kattn.explain(particle_reader, "어제 우리는 보냈다")
    with pytest.raises(InputError, match="no tag for DT"):
        kattn.explain(particle_reader, PLANTED_TEXT, span=Span(0, 2, "DT"))


def test_by_token_a_name_fused_with_its_particle_is_one_that_the_model_gave(fused_tagger, sample):
    by_token = kattn.load_model(fused_tagger, tagging="tokens")
    text, name, given = next(
        (sentence.text, span, entity)
        for sentence in sample
        for entity in kattn.analyze(by_token, sentence.text, split=False).entities
        for span in sentence.spans
        if (entity.start, entity.type) == (span.start, span.type)
        and entity.end > span.end
        and by_token.tokenize(sentence).align([span])[0].tokens
        == by_token.tokenize(sentence).align([entity.span])[0].tokens
    )
    result = kattn.explain(by_token, text, span=name)
    assert result["given"] and result["margin"] > 0 and f"as “{given.text}”" in result["notes"][0]


@pytest.mark.parametrize(("command", "work"), [("explain", "_together"), ("edit", "Patcher")])
def test_an_interrupted_study_goes_on_where_it_stopped(command, work, particle_reader, run, home, monkeypatch):
    tiny.inline(Path("names.txt"), planted.particle_corpus().select(sample=8))
    line = f"{command} --json --data names.txt --model {particle_reader.checkpoint.folder}"
    monkeypatch.setattr(Model, "rows_that_fit", lambda *_: 3)  # so that each sentence is a step of its own
    line += " --edits no_particle" * (command == "edit")
    module = import_module(f"kattn_core.studies.{'edits.effects' if command == 'edit' else 'explanation.run'}")
    whole, real, calls = json.loads(run(line)[1]), getattr(module, work), []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 6:
            raise InputError("Stopped.")
        return real(*arguments)

    monkeypatch.setattr(module, work, counted)
    assert run(line)[0] == 2
    steps = list(home.glob("unfinished/*/*.json"))
    assert not any(re.search("[가-힣]", step.read_text(encoding="utf-8")) for step in steps)
    max(steps).write_text("{", encoding="utf-8")
    assert json.loads(run(line)[1]) == whole
    assert len(calls) <= 6 + 3 + 1 and not list(home.glob("unfinished/*"))


def test_a_step_that_was_stored_by_version_1_opens():
    stored = Journal(Path(__file__).parents[1] / "stored/journal-1")
    assert stored.step("original-read-0", list[Standing], list) == [Standing(2.5, True, False)]


@pytest.mark.parametrize(("name", "kind"), [("one", Explanation), ("corpus", CorpusExplanation)])
def test_integrated_gradients_that_were_stored_open_whole_and_say_what_they_are(name, kind):
    stored = json.loads((Path(__file__).parents[1] / f"stored/explanation-2/{name}.json").read_text(encoding="utf-8"))
    result = from_stored(stored, Explanation | CorpusExplanation)
    assert type(result) is kind and result.heads.tolist() == stored["heads"] and result.method == 2
    assert "These shares are integrated gradients" in for_people(present(result))
    assert "by integrated gradients" in methods_of("explain", result)
    assert from_stored(to_stored(result), kind).notes == result.notes


def test_a_new_explanation_is_stored_as_it_is_and_no_job_of_another_method_stands_for_it(particle_reader, monkeypatch):
    result = kattn.explain(particle_reader, PLANTED_TEXT).result
    assert to_stored(from_stored(to_stored(result), Explanation | CorpusExplanation)) == to_stored(result)
    assert "rescale rule" in methods_of("explain", result)
    order = order_for(ExplanationRequest(text=PLANTED_TEXT))
    monkeypatch.setattr(attention, "METHOD", 2)
    assert order_for(ExplanationRequest(text=PLANTED_TEXT)) != order
