"""Training on from a tagger: what it keeps, what it asks, and what it says at the end."""

import json
from dataclasses import replace

import pytest
import tiny
import torch
from seqeval.metrics import f1_score

import kattn_core as kattn
from kattn_core import InputError, Recipe, Span
from kattn_core.base.messages import language, silent, worded
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.bio import bio_labels
from kattn_core.text.mending import Rule, Rules
from kattn_core.training.fit import drift
from kattn_core.training.plan import plan_run, settled
from kattn_core.training.result import recorded_figures
from kattn_core.training.splits import hold_out
from kattn_core.training.start import start_from
from kattn_core.training.type_plan import filled_in, plan_types

SIX = ("DT", "LC", "OG", "PS", "QT", "TI")
OTHERS = ["DT", "LC", "OG", "QT", "TI"]


def only(corpus, *types, **renamed):
    names = {kind: kind for kind in types} | renamed
    return corpus.with_spans(
        tuple(replace(span, type=names[span.type]) for span in sentence.spans if span.type in names)
        for sentence in corpus
    )


def planned(base, corpus, rules=(), **settings):
    for_figures = corpus if "eval_data" in settings else None
    return plan_run(corpus, for_figures, Rules(rules), Recipe(str(base), "mine", **settings), silent, "cpu")


def f1_by_type(model, corpus):
    return {kind: scores["f1"] for kind, scores in kattn.evaluate(model, corpus)["types"].items()}


@pytest.fixture(scope="module")
def people_only(tmp_path_factory, fused_tagger, sample):
    """At a rate that wipes the other types out if nothing keeps them."""
    recipe = Recipe(str(fused_tagger), "people", lora_rank=0, learning_rate=1e-3, epochs=3, dropout=0)
    people = replace(only(sample, "PS"), name="people")
    folder = tmp_path_factory.mktemp("people") / "out"
    return kattn.train(recipe, folder, device="cpu", read=lambda _: people), recipe, people


def test_types_that_the_data_never_labels_are_kept(people_only, fused_tagger, sample):
    result = people_only[0]
    before, after = (f1_by_type(kattn.load_model(folder), sample) for folder in (fused_tagger, result["path"]))
    assert result["kept_types"] == OTHERS and list(result["types"]) == ["PS"]
    assert min(after[kind] - before[kind] for kind in OTHERS) > -0.1 and min(before.values()) > 0.5


def test_a_checkpoint_holds_none_of_the_held_out_text(people_only):
    result = people_only[0]
    record = json.loads((kattn.load_model(result["path"]).checkpoint.folder / "kattn.json").read_text("utf-8"))
    assert record["against_base"] == result["against_base"] | {"changed": []}


def test_the_held_out_part_is_named_in_korean_and_its_head_is_not_lightly_replaced(people_only, sample):
    model = kattn.load_model(people_only[0]["path"])
    token = language.set("ko")
    assert worded(recorded_figures(model.checkpoint).data) == "people 중 학습에서 뺀 부분"
    language.reset(token)
    with pytest.raises(InputError, match=r"fitted on 4\d\d sentences"):
        kattn.fit_characters(model, sample)


def test_a_finished_run_is_not_made_again(people_only):
    (result, recipe, people), steps = people_only, []
    again = kattn.train(recipe, result["path"], device="cpu", read=lambda _: people, progress=steps.append)
    assert again["against_base"]["overall"] == result["against_base"]["overall"]
    assert not any(step.done for step in steps if step.stage == "training")


def character_tags(corpus, tagging, types):
    rows = [["O"] * len(sentence.text) for sentence in corpus]
    for row, spans in zip(rows, tagging, strict=True):
        for span in (span for span in spans if span.type in types):
            row[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
    return rows


def test_a_new_type_is_learnt_and_compared_as_seqeval_compares_it(fused_tagger, sample, tmp_path, home):
    places = only(sample, LC="AREA")
    recipe = Recipe(
        str(fused_tagger), "a", "b", drop_types=["LC"], lora_rank=0, learning_rate=2e-3, epochs=4, dropout=0
    )
    result = kattn.train(recipe, tmp_path / "out", device="cpu", read=lambda _: places)
    old, new = (spans_by(kattn.load_model(folder), places, silent) for folder in (fused_tagger, result["path"]))
    gold, kept, comparison = [sentence.spans for sentence in places], result["kept_types"], result["against_base"]
    assert (kept, comparison["verdict"], result["tagging"]) == (["DT", "OG", "PS", "QT", "TI"], "better", "characters")
    wanted = f1_score(*(character_tags(places, tagging, ["AREA"]) for tagging in (gold, new)))
    assert comparison["labelled"]["AREA"]["after"]["value"] == pytest.approx(wanted) == result["entity_f1"]
    assert comparison["overall"]["before"]["value"] == 0 and wanted > 0.6
    free = [
        [span for span in spans if not any(map(span.overlaps, marks))] for spans, marks in zip(old, gold, strict=True)
    ]
    agreement = f1_score(*(character_tags(places, tagging, kept) for tagging in (free, new)))
    assert comparison["agreement"]["f1"]["value"] == pytest.approx(agreement) and agreement > 0.85
    assert any(entity["type"] == "AREA" for entity in comparison["changed"][0]["after"])


def test_with_new_rows_the_model_starts_by_tagging_as_its_base_does(fused_tagger, sample):
    plan = planned(fused_tagger, only(sample, QT="AMOUNT", PS="PER"), lora_rank=0)
    base, start = kattn.load_model(fused_tagger), start_from(plan, None, silent)
    assert start.labels == bio_labels(["AMOUNT", "DT", "LC", "OG", "PER", "QT", "TI"])
    head = base.character_head.with_labels(start.labels, plan.types.heirs).eval().requires_grad_(False)
    network = tiny.eager(fused_tagger)
    network.classifier, network.config.num_labels = start.network.classifier.requires_grad_(False), len(start.labels)
    grown = replace(base, network=network, character_head=head, info=replace(base.info, labels=tuple(start.labels)))
    before = [plan.types.inherited(spans) for spans in spans_by(base, sample, silent)]
    same = [old == new for old, new in zip(before, spans_by(grown, sample, silent), strict=True)]
    assert sum(same) >= 0.97 * len(sample) and any(span.type == "PER" for spans in before for span in spans)
    torch.testing.assert_close(head.convolutions.state_dict(), base.character_head.convolutions.state_dict())


def test_a_new_adapter_starts_from_how_common_each_tag_is(base_folder):
    corpus = kattn.Corpus("mine", (kattn.Sentence("나 와 너 또", (Span(0, 1, "PS"),)),) * 99)
    start = start_from(planned(base_folder, corpus, eval_data="other", lora_rank=2), None, silent)
    shares = start.network.classifier.bias.softmax(dim=0).tolist()
    assert dict(zip(start.labels, shares, strict=True)) == pytest.approx({"B-PS": 0.25, "I-PS": 0, "O": 0.75}, abs=0.01)


def test_only_what_the_labels_leave_alone_is_held_to_the_base(fused_tagger, sample):
    plan = planned(fused_tagger, only(sample, "PS").select(20), eval_data="other")
    tokenizer, network = kattn.load_model(fused_tagger).tokenizer, tiny.eager(fused_tagger)
    for sentence, anchors in zip(plan.splits.training, plan.anchors, strict=True):
        tokens, held = tokenizer(sentence.text), torch.from_numpy(anchors)
        logits = network(torch.tensor([tokenizer.framed(tokens.ids)])).logits[0, 1:-1]
        named = [token for span in tokens.align(sentence.spans) for token in span.tokens]
        assert held[named].isnan().all() and not held.isnan().all()
        assert drift(logits + 5, held) == pytest.approx(0, abs=1e-6)
    assert drift(torch.tensor([[1.0, 3.0, 9.0]]), torch.tensor([[0.0, 0.0, torch.nan]])) == 1


def test_the_base_fills_in_only_where_the_user_marked_nothing():
    corpus = kattn.Corpus("mine", (kattn.Sentence("서울시장은 어제 민수를 봤다", (Span(0, 4, "JOB"),)),))
    types = plan_types(SIX, {"JOB": 50, "PS": 50}, Recipe())
    by_base = [[Span(0, 2, "LC"), Span(6, 8, "DT"), Span(9, 11, "PS")]]
    assert filled_in(corpus, types, by_base).sentences[0].spans == (Span(0, 4, "JOB"), Span(6, 8, "DT"))


@pytest.mark.parametrize(
    ("counts", "meant"),
    [
        ({"OG": 40, "ORG": 1}, "ORG=OG"),
        ({"PS": 40, "ORG": 2, "ps": 1}, "ORG=OG,ps=PS"),
        ({"PS": 40, "SP": 1}, "SP=PS"),
        ({"JOB": 40, "JOBS": 3}, "JOBS=JOB"),
    ],
)
def test_a_slip_is_asked_about(counts, meant):
    with pytest.raises(InputError, match=f"looks like a slip.*--type-map {meant} to correct"):
        plan_types(SIX, counts, Recipe())
    type_map = dict(pair.split("=") for pair in meant.split(","))
    assert not set(plan_types(SIX, counts, Recipe(type_map=type_map)).all) & set(type_map)
    assert set(plan_types(SIX, counts, Recipe(new_types=list(type_map))).all) >= {*SIX, *type_map}


@pytest.mark.parametrize("counts", [{"JOB": 3}, {"FOOD": 2, "AF": 1, "PS": 5}, {"OG": 40, "ORG": 40}, {"PER": 40}])
def test_other_types_are_no_slip(counts):
    assert plan_types(SIX, counts, Recipe()).labelled == tuple(sorted(counts))


def test_a_slip_stops_the_run_before_anything_is_written(run, sample, tmp_path, home):
    path = tiny.inline(tmp_path / "slip.txt", sample)
    path.write_text(path.read_text("utf-8").replace(":OG>", ":ORG>", 1), encoding="utf-8")
    code, _, err = run("train --base MODEL --data slip.txt --out out")
    assert (code, "ORG (1 name) for OG" in err, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize("setting", [{"drop_types": "XX"}, {"new_types": "XX"}, {"type_map": {"XX": "PS"}}])
def test_a_setting_that_names_no_type_is_refused(setting):
    with pytest.raises(InputError, match="names XX"):
        plan_types(SIX, {"PS": 40}, Recipe(**setting))


def test_one_stray_label_does_not_erase_its_type(tagger_folder, sample):
    people = only(sample, "PS")
    first = next(number for number, sentence in enumerate(sample) if {"LC"} == {s.type for s in sentence.spans})
    spans = [(sample if number == first else people).sentences[number].spans for number in range(len(sample))]
    plan = planned(tagger_folder, people.with_spans(spans), eval_data="other", empty_rows="keep")
    assert list(plan.types.kept) == OTHERS
    assert planned(tagger_folder, sample.select(24)).types.kept in ((), ("TI",))  # few, but all that there are


def test_rows_that_nobody_opened_are_asked_about(tagger_folder, sample):
    half = sample.with_spans(sentence.spans if number < 60 else () for number, sentence in enumerate(sample))
    with pytest.raises(InputError, match="nobody has opened"):
        planned(tagger_folder, half)
    assert all(sentence.spans for sentence in planned(tagger_folder, half, empty_rows="skip").splits.training)
    splits = planned(tagger_folder, half, empty_rows="keep").splits
    assert len(splits.training) + len(splits.held_out) == len(sample)


def test_files_named_for_splits_are_splits_and_few_names_get_no_f1(run, sample, tmp_path):
    (tmp_path / "data").mkdir()
    for name, part in {"train": slice(24), "dev": slice(24, 27), "test": slice(27, 40)}.items():
        unseen = [replace(sentence, text=f"{sentence.text} 끝") for sentence in sample.sentences[part]]
        tiny.inline(tmp_path / f"data/{name}.txt", unseen)
    code, out, err = run("train --base MODEL --data data --epochs 1 --out out")
    assert code == 0 and "Training on 24 sentences" in err and "the figures come from 3 of" in err
    headline = out.splitlines()[1]
    assert "too few to judge" in headline and "F1" not in headline
    assert kattn.load_model(tmp_path / "out").checkpoint.trained_on(sample) == len(sample)  # as its base had seen


def test_labels_by_word_are_compared_by_word(fused_tagger, sample, tmp_path, home):
    def widened(text, span):
        return replace(span, start=text.rfind(" ", 0, span.start) + 1, end=f"{text} ".index(" ", span.end))

    by_word = sample.with_spans(
        tuple(widened(sentence.text, span) for span in sentence.spans if span.type == "PS") for sentence in sample
    )
    recipe = Recipe(str(fused_tagger), "a", "b", epochs=0.1, learning_rate=1e-9)
    overall = kattn.train(recipe, tmp_path / "out", device="cpu", read=lambda _: by_word)["against_base"]["overall"]
    assert overall["before"]["value"] > 0.7


def test_enough_names_are_held_out_to_compare_unless_that_takes_too_many(sample):
    def names(corpus):
        return sum(len(sentence.spans) for sentence in corpus)

    assert names(hold_out(sample, 42).held_out) < 30 <= names(hold_out(sample, 42, to_compare=True).held_out) < 36
    assert len(hold_out(only(sample, "TI"), 42, to_compare=True).held_out) == len(sample) // 20


@pytest.mark.parametrize(
    ("base_types", "adapter_rank", "sentences", "given", "wanted"),
    [
        ((), 0, 21_008, {}, (0, 2e-5, 3, 0)),  # the paper's
        ((), 0, 200, {}, (0, 2e-5, 20, 0)),
        ((), 0, 21_008, {"lora_rank": 8}, (8, 5e-4, 3, 0.1)),
        (SIX, 12, 21_008, {}, (12, 2e-4, 2, 0.1)),
        (SIX, 0, 200, {}, (12, 2e-4, 2, 0.1)),
        (SIX, 0, 21_008, {}, (0, 2e-5, 2, 0)),
        (SIX, 12, 200, {"lora_rank": 0}, (0, 2e-5, 2, 0)),
        (SIX, 12, 200, {"learning_rate": 3e-5}, (0, 3e-5, 2, 0)),
        (SIX, 12, 200, {"learning_rate": 8e-4}, (12, 8e-4, 2, 0)),
    ],
)
def test_the_defaults_suit_the_base_and_the_data(base_types, adapter_rank, sentences, given, wanted):
    recipe = settled(Recipe(**given), plan_types(base_types, {"PS": 99}, Recipe()), adapter_rank, sentences)
    assert (recipe.lora_rank, recipe.learning_rate, recipe.epochs, recipe.warmup) == wanted


@pytest.mark.parametrize(
    ("sentences", "given", "wanted"),
    [(200, {}, (0.5, 1e-3, 6)), (200, {"frozen_share": 0}, (0, 1e-3, 6)), (5000, {}, (None, 5e-4, 2))],
)
def test_a_type_is_added_from_little_data_in_the_upper_layers(sentences, given, wanted):
    recipe = settled(Recipe(**given), plan_types(SIX, {"JOB": 99}, Recipe()), 12, sentences)
    assert (recipe.frozen_share, recipe.learning_rate, recipe.epochs) == wanted


@pytest.mark.parametrize("rank", [0, 2])
def test_frozen_layers_stay_as_they_were(rank, tagger, tagger_folder, tmp_path, home):
    recipe = Recipe(str(tagger_folder), "sample", "sample", limit=16, epochs=1, lora_rank=rank, frozen_share=0.5)
    kattn.train(replace(recipe, character_head="no"), tmp_path / "on", device="cpu")
    before, after = (model.network.state_dict() for model in (tagger, kattn.load_model(tmp_path / "on")))
    moved = {".".join(name.split(".")[:4]) for name in before if not before[name].equal(after[name])}
    assert moved == {"bert.encoder.layer.1", "bert.encoder.layer.2", "classifier.weight", "classifier.bias"}


def test_a_character_head_fitted_on_people_keeps_the_other_types(tagger, sample, tmp_path, home):
    result = kattn.fit_characters(tagger, only(sample, "PS"), out=tmp_path / "out")
    before, after = f1_by_type(tagger, sample), f1_by_type(kattn.load_model(result["path"]), sample)
    assert min(after[kind] - before[kind] for kind in OTHERS) > -0.1


def test_rules_mend_the_labels_and_what_is_filled_in_but_make_no_kept_type_a_labelled_one(fused_tagger, sample):
    def names(plan, words):
        found = (entity for sentence in plan.taught for entity in sentence.entities())
        return {entity["type"] for entity in found if entity["text"] == words}

    people = only(sample, "PS")
    before = planned(fused_tagger, people)
    taught = [entity for sentence in before.taught for entity in sentence.entities()]
    person, place = (next(entity["text"] for entity in taught if entity["type"] == kind) for kind in ("PS", "LC"))
    rules = [Rule("text", person, "O"), Rule("text", place, "O"), Rule("regex", r"다(?=\.$)", "ORG")]
    after = planned(fused_tagger, people, rules)
    assert (names(before, person), names(after, person), names(after, place)) == ({"PS"}, set(), set())
    assert names(after, "다") == {"OG"} and after.types == before.types and after.splits.training.types == ("PS",)
    ended = [anchors for row, anchors in zip(after.taught, after.anchors, strict=True) if row.text.endswith("다.")]
    assert all(torch.tensor(anchors[-2]).isnan().all() for anchors in ended)
