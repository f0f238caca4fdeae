import numpy as np
import pytest
import tiny
from planted import noun_and_name_heads, plant, within
from transformers import BertTokenizer

import kattn_core as kattn
from kattn_core import Corpus, InputError, Instance, Sentence, Slice, Span
from kattn_core.patterns.entities import alignment
from kattn_core.scans.slices import ViewRequest
from kattn_core.stats.bootstrap import halves, mean_of
from kattn_core.studies.scan.presenter import cell_verdict
from kattn_core.studies.scan.run import placebo_corpus
from kattn_core.text.morphemes import PARTICLES
from kattn_core.text.sentence import Word

UNIFORM, SELF, PREVIOUS, FIRST, WORD, SPAN = range(6)


def six_heads(layout):
    size = len(layout.tokens)
    previous, first = np.eye(size, k=-1), np.zeros((size, size))
    previous[0, 0] = first[:, 0] = 1
    words = np.cumsum([token in layout.tokens.word_starts for token in range(size)])
    spans = np.full((size, size), 1 / size)
    for span in layout.spans:
        spans[span.first : span.last + 1] = 0
        spans[span.first : span.last + 1, span.first : span.last + 1] = 1 / len(span.tokens)
    return np.stack([within(np.zeros(size)), np.eye(size), previous, first, within(words), spans])[None]


@pytest.fixture(scope="module")
def planted_scan(bert, sample):
    return kattn.scan(plant(bert, sample, six_heads, 1, 6), sample)


@pytest.mark.parametrize("baseline", ["position", "word"])
@pytest.mark.parametrize("pattern", ["cohesion", "alignment", "dependency"])
def test_positional_heads_have_no_excess(planted_scan, pattern, baseline):
    heatmap = planted_scan.heatmap(pattern)
    assert heatmap.baseline_count(baseline) > 30
    np.testing.assert_allclose(heatmap.mean("excess", baseline)[0, :WORD], 0, atol=1e-6)
    assert not heatmap.stands_out(baseline, least_effect=0.001)[0, :WORD].any()


def test_the_raw_scores_do_reward_position(planted_scan):
    assert planted_scan.heatmap("alignment").mean()[0, PREVIOUS] == 1


def test_only_the_head_that_follows_spans_is_entity_specific(planted_scan):
    heatmap = planted_scan.heatmap("cohesion")
    assert heatmap.stands_out("position")[0, WORD]
    assert heatmap.entity_specific()[0].tolist() == [False] * SPAN + [True]
    best = heatmap.top_heads()[0]
    assert (best["head"], best["entity_specific"]) == (SPAN, True)
    rows, values = heatmap.values("excess")
    judging = ~halves(heatmap.manifest.sentences)[heatmap.runs[0].instances.columns["sentence"][rows]]
    assert best["excess"] == pytest.approx(values[judging, 0, SPAN].mean())


def test_a_uniform_decoder_head_never_stands_out(bert, sample):
    def uniform(layout):
        return (np.tri(len(layout.tokens)) / np.arange(1, len(layout.tokens) + 1)[:, None])[None, None]

    early = Corpus("early", tuple(Sentence(s.text, (Span(3, 8, "PS"),)) for s in sample))
    heatmap = kattn.scan(plant(bert, early, uniform, 1, 1, causal=True), early).heatmap("cohesion")
    assert heatmap.estimate("excess").band[0][0, 0] > 0.02
    assert heatmap.stands_out().tolist() == [[False]]


def test_false_alarms_on_200_null_corpora(bert, sample):
    """Each layer is one null corpus: its heads' weights are random, skewed, and blind to entities."""
    generator, corpus = np.random.default_rng(0), sample.select(80)

    def noise(layout):
        weights = generator.standard_exponential((200, 12, *[len(layout.tokens)] * 2), dtype=np.float32) ** 2
        return weights / weights.sum(axis=-1, keepdims=True)

    scan = kattn.scan(plant(bert, corpus, noise, 200, 12), corpus)
    for pattern in ("cohesion", "alignment"):
        heatmap = scan.heatmap(pattern)
        rows, excess = heatmap.values("excess")
        estimates = [
            mean_of([(excess[:, null], heatmap.runs[0].instances.columns["sentence"][rows])], 80) for null in range(200)
        ]
        assert all(estimate.enough for estimate in estimates)
        assert np.mean([estimate.above(0).any() for estimate in estimates]) <= 0.05


def test_too_little_data_marks_and_judges_nothing(bert, sample):
    few = sample.select(10)
    scan = kattn.scan(plant(bert, few, lambda layout: np.tile(six_heads(layout), (3, 1, 1, 1)), 3, 6), few)
    cohesion, claims = scan.to_json()["patterns"]["cohesion"], kattn.claims(scan)
    assert scan.heatmap("cohesion").stands_out().tolist() == [[None] * 6] * 3
    assert (cohesion["enough"], cohesion["stands_out"], cohesion["entity_specific"]) == (False, None, None)
    assert "too little data" in claims["claims"][0]["sentence"] and claims["claims"][0]["raw"]["negligible"] is None
    assert "too little data" in claims.to_latex() and "unclear" not in claims.to_latex()


def claim_heads(layers):
    def attend(layout):
        heads = six_heads(layout)[0]
        grid = np.tile(heads[UNIFORM], (layers, 12, 1, 1))
        grid[layers * 2 // 3 :, 0], grid[layers // 3 : layers * 2 // 3, 11] = heads[SPAN], heads[PREVIOUS]
        return grid

    return attend


def test_claims_tell_position_from_entities(bert, sample):
    corpus = sample.select(120)
    claims = kattn.claims(kattn.scan(plant(bert, corpus, claim_heads(12), 12, 12, klue_roberta=True), corpus))["claims"]
    assert [row["claim"] for row in claims] == [
        "cohesion_layers",
        "alignment_layers",
        "alignment_head",
        "dependency_layers",
    ]
    assert [row["raw"]["verdict"] for row in claims] == ["supported", "supported", "supported", "contradicted"]
    assert claims[0]["excess"]["verdict"] == "supported"
    assert [row["excess"]["verdict"] for row in claims[1:3]] == ["unclear", "unclear"]
    uniform = kattn.scan(plant(bert, corpus, six_heads, 1, 6), corpus).heatmap("alignment").mean()[0, UNIFORM]
    assert claims[2]["raw"]["contrast"] == pytest.approx(1 - uniform)


def test_claims_are_scaled_to_other_models(bert, sample):
    corpus = sample.select(60)
    claims = kattn.claims(kattn.scan(plant(bert, corpus, claim_heads(6), 6, 12), corpus))
    assert not claims["tests_paper"]
    assert claims["claims"][0]["layers"] == [4, 5]
    assert "carries over" in claims["claims"][0]["sentence"]
    assert claims["claims"][2]["raw"]["verdict"] == claims["claims"][2]["excess"]["verdict"] == "not_applicable"


def test_slices_split_the_instances(tagger, sample):
    named = tuple(Sentence(s.text, s.spans, f"x_{'nsmc' if i % 4 else 'wikitree'}") for i, s in enumerate(sample))
    scan = kattn.scan(tagger, Corpus("named", named))
    total = scan.heatmap("alignment").count
    for field in ("type", "source", "correct", "follows"):
        values = scan.choices(field, ["alignment"])
        assert len(values) > 1
        assert sum(scan.heatmap("alignment", Slice(**{field: value})).count for value in values) == total
    assert scan.heatmap("cohesion", Slice(length=(1, 1))).count == 0
    halves_of_range = (scan.heatmap("dependency", Slice(distance=ends)).count for ends in ((0, 15), (16, 999)))
    assert sum(halves_of_range) == scan.heatmap("dependency").count
    assert [row["unsliced"] for row in kattn.claims(scan, where=Slice(follows="subject"))["claims"][:2]] == [
        ["follows"],
        [],
    ]
    assert scan.heatmap("cohesion", Slice(follows="subject")).unsliced == ("follows",)
    by_kind = [scan.heatmap("alignment", Slice(follows=kind)).count for kind in PARTICLES]
    assert scan.heatmap("alignment", Slice(follows="particle")).count == sum(by_kind) > max(by_kind)
    assert (
        scan.heatmap("dependency", Slice(distance=(15, 999))).count
        == kattn.scan(tagger, sample, min_distance=15).heatmap("dependency").count
    )
    table = scan.instances().query("pattern == 'alignment' and type == 'PS'")
    assert scan.heatmap("alignment", Slice(type="PS")).mean()[1, 2] == pytest.approx(table["score_1.2"].mean())
    examples = scan.examples(scan.heatmap("alignment", Slice(type="PS")), (1, 2), count=1)
    assert [examples[kind][0].value for kind in ("strongest", "weakest")] == [
        table["score_1.2"].max(),
        table["score_1.2"].min(),
    ]


def test_fused_particles_are_counted(tmp_path):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "서울에", "부산", "##에", "갔다"]
    source = BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, do_lower_case=False)
    corpus = Corpus("two", tuple(Sentence(f"{name}에 갔다", (Span(0, 2, "LC"),)) for name in ("서울", "부산")))
    scan = kattn.scan(kattn.load_model(tiny.save(tmp_path, source=source)), corpus)
    assert (scan.counts["before_particle"], scan.counts["fused_with_particle"]) == (2, 1)
    assert scan.instances()["follows"].tolist() == ["new_word", "adverbial"]


def test_an_arc_is_compared_with_unlinked_words_as_far_apart(bert):
    text, heads = "이 가 나 다 라 마", [5, 3, 5, 5, 5, None]
    words = tuple(Word(2 * i, 2 * i + 1, head, "obj" if i == 1 else "dep") for i, head in enumerate(heads))
    matrix = np.full((6, 6), 0.1)
    matrix[1, 3] = matrix[0, 2] = matrix[3, 5] = 0.5  # the arc, then two pairs that may not be its baseline
    matrix[2, [4, 0]] = 0.2, 0.4
    corpus = Corpus("tree", (Sentence(text, words=words),))
    patterns = kattn.scan(plant(bert, corpus, lambda layout: matrix[None, None], 1, 1), corpus).to_json()["patterns"]
    assert patterns["to_head"]["count"] == patterns["to_dependent"]["count"] == 5
    assert (patterns["to_head:obj"]["mean"][0][0], patterns["to_head:obj"]["baseline"][0][0]) == pytest.approx(
        (0.5, 0.2)
    )
    assert patterns["to_dependent:obj"]["mean"][0][0] == pytest.approx(0.1)


def test_a_pattern_of_ones_own_gets_baselines_and_intervals(bert, sample):
    def entry(layout):
        for span in layout.spans:
            if span.first - 1 in layout.outside:
                yield Instance(((span.first, span.first - 1, 1.0),), (span.entity,))

    summary = kattn.scan(plant(bert, sample, six_heads, 1, 6), sample, patterns={"entry": entry}).to_json()["patterns"][
        "entry"
    ]
    assert (summary["mean"][0][PREVIOUS], summary["excess"][0][PREVIOUS]) == (1, 0)
    assert summary["excess_low"][0][SPAN] < summary["excess"][0][SPAN] < summary["excess_high"][0][SPAN] < 0


def test_a_sliced_figure_gives_its_distance_in_the_patterns_own_unit(bert):
    words = (Word(0, 3, 2, "nsubj"), Word(4, 6, 2, "obj"), Word(7, 10, None, "root"))
    sentence = Sentence("민수가 책을 읽었다", (Span(0, 2, "PS"), Span(4, 5, "LC")), words=words)
    scan = kattn.scan(bert, Corpus("trees", (sentence,)), min_distance=0)
    for pattern, label in (("to_head", "Words apart"), ("dependency", "Distance, in tokens")):
        figure = kattn.heatmap_figure(scan.heatmap(pattern, Slice(distance=(1, 9))))
        assert f"{label}: 1–9" in figure.layout.title.text


def test_a_head_that_follows_nouns_is_not_starred_and_one_that_follows_names_is(bert, sample):
    scan = kattn.scan(plant(bert, sample, noun_and_name_heads, 1, 2), sample, placebo=True)
    names, nouns = scan.heatmap("alignment"), scan.placebo.heatmap("alignment")
    assert names.stands_out("position").all() and names.stands_out("word").all()
    assert names.entity_specific().tolist() == [[False, True]]
    assert nouns.stands_out("word")[0, 0] and nouns.entity_specific().tolist() == [[False, False]]
    assert scan.to_json()["placebo"]["alignment"]["count"] == nouns.count > 200


def test_a_star_needs_enough_kept_mass(bert, sample):
    scan = kattn.scan(plant(bert, sample, lambda layout: 0.1 * noun_and_name_heads(layout), 1, 2), sample)
    assert scan.heatmap("alignment").stands_out("grammar")[0, 1]
    assert scan.heatmap("alignment").entity_specific().tolist() == [[False, False]]
    assert "kept mass is under 0.2" in cell_verdict(scan.heatmap("alignment"), (0, 1), ViewRequest()).text


def test_a_cell_that_doesnt_stand_out_shows_the_band_that_says_so(planted_scan):
    heatmap = planted_scan.heatmap("cohesion")
    low = heatmap.estimate("excess").band[0][0, WORD]
    said = cell_verdict(heatmap, (0, WORD), ViewRequest(least_effect=low + 0.001)).text
    assert f"band of its excess reaches down to {low:+.3f}" in said


def test_a_placebo_replaces_names_by_nouns_and_needs_korean(sample):
    for before, after in zip(sample, placebo_corpus("sample", sample), strict=True):
        assert len(after.spans) <= len(before.spans)
        assert not any(noun.overlaps(name) for noun in after.spans for name in before.spans)
    with pytest.raises(InputError, match="no Korean nouns"):
        placebo_corpus("latin", [Sentence("Ann went home", (Span(0, 3, "PS"),))])


def test_a_negligible_claim_says_so_first(bert, sample):
    corpus = sample.select(60)
    scan = kattn.scan(plant(bert, corpus, claim_heads(12), 12, 12), corpus)
    first, *_, last = kattn.claims(scan)["claims"]
    assert (first["raw"]["negligible"], last["raw"]["negligible"]) == (False, True)
    assert last["raw"]["verdict"] == "contradicted" and "”: the difference is negligible" in last["sentence"]


def test_own_and_reversed_patterns_are_sliced_by_what_follows(tagger, sample):
    scan = kattn.scan(tagger, sample.select(60), patterns={"mine": kattn.reverse(alignment)})
    sliced = [scan.heatmap(name, Slice(follows="subject")) for name in ("alignment", "mine")]
    assert 0 < sliced[0].count == sliced[1].count < scan.heatmap("mine").count
    assert sliced[1].unsliced == ()


@pytest.mark.parametrize("tagging", ["tokens", "characters"])
def test_fusion_is_the_same_figure_in_a_scan_and_a_comparison(fused_tagger, sample, tagging):
    model, corpus = kattn.load_model(fused_tagger, tagging=tagging), sample.select(60)
    [note] = [note for note in kattn.scan(model, corpus, spans="predicted").notes() if "fused" in note]
    compared = kattn.compare(model, model, corpus, tagger=model)["notes"]
    assert "(0.0%)" not in note
    assert {line.rpartition(": ")[2] for line in compared if "fused" in line} == {note}


def test_a_placebo_isnt_emptied_by_slicing_on_correct_tags(tagger, sample):
    scan = kattn.scan(tagger, sample.select(20), placebo=True)
    nouns = scan.placebo.heatmap("alignment", Slice(correct=True))
    assert (nouns.count, nouns.unsliced) == (scan.placebo.heatmap("alignment").count, ("correct",))
    assert scan.heatmap("alignment", Slice(correct=True)).unsliced == ()


def test_an_analysis_says_when_the_grammar_matched_baseline_adds_nothing(tagger):
    said = [kattn.analyze(tagger, text, baseline="grammar").notes for text in ("부산에 2 km.", "3 5 1.")]
    assert [any("not Korean" in note for note in notes) for notes in said] == [False, True]
