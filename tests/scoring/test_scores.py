import json

import numpy as np
import pytest
import tiny
import torch
from planted import plant

import kattn_core as kattn
from kattn_core import Corpus, InputError, Instance, Sentence, Span
from kattn_core.attention.probe import Probe
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scoring.options import Settings
from kattn_core.scoring.score import ForwardPass
from kattn_core.tasks.names.predict import tag

# One token a word. The name 가 나 다 is tokens 1-3, and 사 is token 7.
TEXT = "이 가 나 다 라 마 바 사"
SPANS = (Span(2, 7, "PS"), Span(14, 15, "LC"))


def scores(model, matrix, **options):
    planted = plant(model, [Sentence(TEXT)], lambda layout: matrix[None, None], 1, 1)
    result = kattn.analyze(planted, TEXT, spans=SPANS, min_distance=5, **options).to_json()
    return {
        row["pattern"]: {key: row[key] and row[key][0][0] for key in ("scores", "baseline", "kept")}
        for row in result["instances"]
    }


def by_hand():
    matrix = np.zeros((8, 8))
    matrix[1, [0, 7]] = 0.3, 0.2  # half is left after [CLS]
    matrix[2, [1, 2, 3]] = 0.1, 0.2, 0.1
    matrix[3, [0, 1, 3]] = 0.1, 0.6, 0.3
    matrix[4, [3, 4]] = 0.02, 0.06
    matrix[5, [4, 5, 6]] = 0.1, 0.8, 0.1
    matrix[6, [4, 5, 6]] = 0.2, 0.3, 0.5
    matrix[7, [1, 7]] = 0.1, 0.9
    return matrix


def test_scores_worked_by_hand(bert):
    result = scores(bert, by_hand())
    assert result["cohesion"] == pytest.approx({"scores": (0.5 + 0.9) / 2, "baseline": (0.2 + 0.7) / 2, "kept": 0.7})
    assert result["alignment"] == pytest.approx({"scores": 0.25, "baseline": (0.1 + 0.3) / 2, "kept": 0.08})
    assert result["dependency"] == pytest.approx({"scores": (0.4 + 0.1) / 2, "baseline": None, "kept": 0.75})


def test_raw_weights_are_not_rescaled(bert):
    assert scores(bert, by_hand(), weighting="raw")["alignment"]["scores"] == pytest.approx(0.02)


def test_a_row_with_nothing_left_is_missing(bert):
    matrix = by_hand()
    matrix[[2, 4]] = 0
    result = scores(bert, matrix)
    assert result["cohesion"]["scores"] == pytest.approx(0.9)
    assert result["alignment"]["scores"] is None


def test_a_missing_row_stays_out_of_the_corpus_mean(bert):
    sentences = (Sentence(TEXT, SPANS), Sentence(TEXT + " 아", SPANS[:1]))
    planted = plant(
        bert, sentences, lambda at: (by_hand() if len(at.tokens) == 8 else np.zeros((9, 9)))[None, None], 1, 1
    )
    result = kattn.scan(planted, Corpus("two", sentences)).to_json()["patterns"]
    assert (result["alignment"]["count"], result["alignment"]["mean"]) == (2, [[pytest.approx(0.25)]])
    assert (result["dependency"]["count"], result["dependency"]["mean"], result["dependency"]["excess"]) == (
        0,
        None,
        None,
    )


def reference(network, model, sentence):
    """The paper's scores in a plain loop over transformers' own attention."""
    tokens = model.tokenizer(sentence.text)
    full = torch.cat(network(tiny.ids_of(model, sentence.text), output_attentions=True).attentions).double().numpy()
    content = slice(len(model.tokenizer.prefix), len(model.tokenizer.prefix) + len(tokens))
    a = full[:, :, content, content]
    a = a / a.sum(axis=-1, keepdims=True)
    spans = [[t for t in tokens.anchored if span.start <= tokens.starts[t] < span.end] for span in sentence.spans]
    spans = [span for span in spans if span]
    for span in spans:
        if len(span) > 1:
            yield "cohesion", np.mean([a[..., t, span[0]] + a[..., t, span[-1]] for t in span[1:]], axis=0)
        after = [t for t in tokens.anchored if t > span[-1]]
        if after and not any(after[0] in other for other in spans):
            yield "alignment", a[..., after[0], span[-1]]
        for later in spans:
            if (later[0] + later[-1]) / 2 - (span[0] + span[-1]) / 2 >= 10:
                both = a[..., span[0], later[0]] + a[..., later[0], span[0]]
                yield "dependency", both if model.info.causal else both / 2


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_batches_equal_one_sentence_at_a_time_in_transformers(family, family_model, sample):
    model, corpus = family_model(family), sample.select(12)
    network = tiny.eager(model.checkpoint.folder)
    wanted = [pair for sentence in corpus for pair in reference(network, model, sentence)]
    scan = kattn.scan(model, corpus)
    for pattern in scan.manifest.patterns:
        of_pattern = [grid for name, grid in wanted if name == pattern]
        assert of_pattern
        np.testing.assert_allclose(scan.heatmap(pattern).values()[1], of_pattern, atol=1e-5)
        np.testing.assert_allclose(scan.to_json()["patterns"][pattern]["mean"], np.mean(of_pattern, axis=0), atol=1e-5)


@pytest.mark.parametrize("family", ["bert", "gpt2", "llama"])
def test_norm_weighting_uses_each_heads_slice_of_the_output_projection(family, family_model):
    model, text, seen = family_model(family), "부산에 갔다.", []

    model.network(tiny.ids_of(model, text), probe=Probe(seen.append))
    layer, size = seen[1], len(model.tokenizer(text))
    projection = model.network.base_model.get_submodule(f"{model.family.blocks}.1.{model.family.output}")
    width = layer.values.size(-1)
    alone = torch.zeros(layer.values.size(2), model.info.heads * width)
    alone[:, 2 * width : 3 * width] = layer.values[0, 2]
    content = slice(len(model.tokenizer.prefix), len(model.tokenizer.prefix) + size)
    weighted = (layer.weights[0, 2] * (projection(alone) - projection(0 * alone)).norm(dim=-1))[content, content]
    result = kattn.attend(model, text, weighting="norm").weights[1, 2]
    np.testing.assert_allclose(result, weighted / weighted.sum(dim=-1, keepdim=True), atol=1e-5)


def test_a_scan_of_predicted_spans_equals_analysing_each_sentence(tagger, sample):
    corpus = sample.select(10)
    result = [row for s in corpus for row in kattn.analyze(tagger, s.text, split=False).to_json()["instances"]]
    heatmap = kattn.scan(tagger, corpus, spans="predicted").heatmap("alignment")
    np.testing.assert_allclose(
        heatmap.values()[1], [r["scores"] for r in result if r["pattern"] == "alignment"], atol=1e-5
    )


def test_the_order_of_spans_changes_nothing(bert):
    scans = [
        kattn.scan(bert, Corpus("one", (Sentence(TEXT, spans),)), min_distance=5) for spans in (SPANS, SPANS[::-1])
    ]
    assert [scan.heatmap("dependency").count for scan in scans] == [1, 1]


def test_absent_scores_have_reasons(bert):
    result = kattn.analyze(bert, "부산", spans=[Span(0, 2, "LC")]).to_json()
    assert result["instances"] == []
    assert {row["pattern"]: row["reason"] for row in result["absent"]} == {
        "cohesion": "A span of one token has no inner tokens.",
        "alignment": "No token follows the span.",
        "dependency": "It takes two entities, and there is only one.",
    }


def test_a_long_sentence_is_scored_in_its_most_central_window(family_model):
    model = family_model("bert", max_position_embeddings=12)
    words = list("가나다라마바사아자차카타파하거너더러머버")
    text, spans = " ".join(words), [Span(0, 1, "PS"), Span(18, 21, "LC"), Span(38, 39, "PS")]
    result = kattn.analyze(model, text, spans=spans).to_json()
    middle = kattn.analyze(model, " ".join(words[5:15]), spans=[Span(8, 11, "LC")]).to_json()
    assert all(token["tag"] for token in result["tokens"])
    np.testing.assert_allclose(result["instances"][0]["scores"], middle["instances"][0]["scores"], atol=1e-5)
    assert [token["tag"] for token in result["tokens"][8:13]] == [token["tag"] for token in middle["tokens"][3:8]]
    assert "Instances of dependency that could not be scored, as their tokens share no window: 1." in result["notes"]
    assert kattn.scan(model, Corpus("long", (Sentence(text, tuple(spans)),))).counts["left_out:dependency"] == 1
    assert kattn.scan(model, Corpus("long", (Sentence(text),))).counts["entities"] > 0


def test_a_paragraph_keeps_the_offsets_of_the_whole_text(tagger, sample):
    text = f"{sample.sentences[0].text}  {sample.sentences[1].text}"
    result = json.loads(json.dumps(kattn.analyze(tagger, text).to_json(), allow_nan=False))
    assert len(result["sentences"]) == 2
    assert all(text[row["start"] : row["end"]] == row["text"] for row in result["entities"] + result["tokens"])
    assert max(entity for row in result["instances"] for entity in row["entities"]) == len(result["entities"]) - 1


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "gpt2"])
@pytest.mark.parametrize(("unit", "labels"), [("word", ["부산에", "뷁이", "있다."]), ("morpheme", None)])
def test_merged_rows_still_sum_to_one(family, unit, labels, family_model):
    merged = kattn.attend(family_model(family), "부산에 뷁이 있다.", unit=unit)
    np.testing.assert_allclose(merged.weights.sum(axis=-1), 1, atol=1e-5)
    assert list(merged.labels) == labels if labels else "".join(merged.labels).replace(" ", "") == "부산에뷁이있다."


def test_merging_sums_keys_and_averages_queries(bert):
    pieces, morphemes = (kattn.attend(bert, "설명회를", unit=unit) for unit in ("subword", "morpheme"))
    assert morphemes.labels[-1] == "를"
    assert len(morphemes.labels) < len(pieces.labels)
    words = kattn.attend(bert, "부산에 가", unit="word").weights
    np.testing.assert_allclose(
        words[..., 0, 0], kattn.attend(bert, "부산에 가").weights[..., :2, :2].sum(-1).mean(-1), atol=1e-6
    )


def test_a_link_between_any_two_stretches(bert):
    result = scores(bert, by_hand(), patterns={"link": kattn.link((10, 13), (8, 11))})
    assert result["link"]["scores"] == pytest.approx((0.9 + 0.5) / 2)


def test_a_pattern_that_points_outside_the_sentence_is_refused(bert):
    with pytest.raises(InputError, match="'mine'.*8 tokens"):
        scores(bert, by_hand(), patterns={"mine": lambda layout: [Instance(((0, -1, 1.0),))]})


def test_a_batch_that_runs_out_of_memory_is_halved(bert, sample):
    def work(batch):
        if len(batch.rows) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return [row.sentence for row in batch.rows]

    batches = list(bert.each_batch([bert.tokenizer(sentence.text) for sentence in sample.select(20)], work))
    assert sorted(sum(batches, [])) == list(range(20))


@pytest.mark.parametrize("weighting", ["rescaled", "raw", "norm"])
def test_attention_that_overflowed_is_missing_and_not_zero(bert, weighting):
    forward = ForwardPass.of(bert, bert.tokenizer("부산에 갔다."))
    forward.held[1][0][0, 2] = np.nan
    scores = forward.score([Span(0, 2, "LC")], PAPER_PATTERNS, Settings("gold", 10, weighting)).values()
    assert np.argwhere(np.isnan(scores[0])).tolist() == [[1, 2]]


def test_the_self_share_is_what_cohesion_without_it_lacks(bert):
    corpus = Corpus("one", (Sentence(TEXT, SPANS),))
    model = plant(bert, corpus, lambda layout: by_hand()[None, None], 1, 1)
    result = kattn.scan(model, corpus, patterns=["cohesion_no_self"]).to_json()["patterns"]
    assert result["cohesion"]["self_share"] == [[pytest.approx(0.15 / 0.7)]]
    assert result["cohesion_no_self"]["mean"] == [[pytest.approx(0.7 - 0.15)]]


def test_a_record_with_too_many_names_is_refused_at_once(bert, monkeypatch):
    monkeypatch.setattr("kattn_core.scoring.scored.MAX_INSTANCES", 50)
    with pytest.raises(InputError, match="has 30 names.*Cut it into sentences"):
        kattn.analyze(bert, "가 나 " * 30, spans=[Span(4 * n, 4 * n + 1, "PS") for n in range(30)])


def test_a_sentence_of_several_windows_is_tagged_once(tagger, sample, monkeypatch):
    text, tagged = " ".join(sentence.text for sentence in sample.select(40)), []
    monkeypatch.setattr("kattn_core.scoring.score.tag", lambda *given: tagged.append(tag(*given)) or tagged[-1])
    result = kattn.analyze(tagger, text, split=False)
    [[reading]] = tagged
    assert len(tagger.windows(tagger.tokenizer(text))) > 1
    assert [entity.span for entity in result.entities] == list(reading.spans) != []
