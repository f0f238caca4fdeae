"""Where a name's tag was learnt: its places in a labelled corpus."""

import json
import unicodedata

import numpy as np
import pytest
import tiny
import torch
from browsing import copy_training_records

import kattn_core as kattn
from kattn_core.cli.main import main
from kattn_core.studies.explanation.precedents import precedents
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.unicode import nfc

LINES = """\
그는 <112:OG>에 알렸다.
<112:OG>로 전화했다.
112신고가 왔다.
손님 <112명:QT>이 왔다.
방은 1120호와 3112호다.
<삼성:OG>은 컸다.
삼성이 컸다.
그는 <삼성동:LC>에 산다.
<삼성 병원:OG>에 갔다.
사건은 2003나8816이다.
<부산항:LC>은 크다.
"""


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "mine.txt").write_text(LINES, encoding="utf-8")
    return kattn.read_corpus(tmp_path / "mine.txt")


def of(model, corpus, marked):
    span = Span(marked.index("["), marked.index("]") - 1, "OG")
    return precedents(model, corpus, marked.replace("[", "").replace("]", ""), span)


@pytest.mark.parametrize(
    ("marked", "match", "counts", "other_edges"),
    [
        ("[112]를 눌렀다.", "text", {"OG": 2, "O": 1}, {"QT": 1}),
        ("[삼성]에 갔다.", "text", {"OG": 1, "O": 1}, {"OG": 1}),
        ("사건 [2019나7]을 보라.", "shape", {"O": 1}, {}),
        ("[부산역]에 갔다.", "token", {"LC": 1}, {}),
        ("[제주]에 갔다.", "none", {}, {}),
    ],
)
def test_places_are_counted_by_text_then_shape_then_token(bert, corpus, marked, match, counts, other_edges):
    found = of(bert, corpus, marked)
    assert (found.match, found.counts, found.other_edges) == (match, counts, other_edges)
    assert len(found.examples) == sum(counts.values()) + sum(other_edges.values())


def test_decomposed_hangul_has_the_same_precedents(bert, corpus):
    decomposed = kattn.Sentence(unicodedata.normalize("NFD", "어제 삼성이 컸다."), ())
    [place] = of(bert, Corpus("mine", (decomposed,)), "[삼성]에 갔다.").examples
    assert nfc(place.words) == "삼성"
    assert of(bert, corpus, unicodedata.normalize("NFD", "[삼성]에 갔다.")).counts == {"OG": 1, "O": 1}


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_nearest_are_those_of_transformers_own_middle_states(family, family_model, sample):
    model = family_model(family)
    network = tiny.eager(model.checkpoint.folder)
    texts = [f"{sentence.text[:12]} 부산 {sentence.text[-6:]}" for sentence in sample.select(12)]
    texts = [text for text in texts if text.count("부산") == 1]

    def state(text):
        encoded = model.own_tokenizer.source(text, return_offsets_mapping=True)
        start = text.index("부산")
        inside = [left < start + 2 and right > start for left, right in encoded["offset_mapping"]]
        with torch.no_grad():
            layers = network(torch.tensor([encoded["input_ids"]]), output_hidden_states=True).hidden_states
        mean = layers[len(layers) // 2][0, inside].mean(dim=0)
        return (mean / mean.norm()).numpy()

    wanted = np.argsort([-state("어제 부산 갔다.") @ state(text) for text in texts])[:5]
    found = of(model, Corpus("mine", tuple(kattn.Sentence(text, ()) for text in texts)), "어제 [부산] 갔다.")
    assert [place.text for place in found.examples] == [texts[number] for number in wanted]


def test_it_says_whether_the_model_learnt_from_the_corpus(bert, fused_tagger, corpus, sample, home):
    copy_training_records(fused_tagger, home)
    model = kattn.load_model(fused_tagger)
    own, other = (of(model, each, "[부산]에 갔다.").source for each in (sample, corpus))
    assert own.level == "note" and f"of these {len(sample)} sentences" in own
    assert other.level == "warning" and "not what the model learnt from: it was trained on 0 of these 11" in other
    assert "keeps no record" in of(bert, corpus, "[부산]에 갔다.").source


def test_the_command_and_the_library_give_the_same_precedents(fused_tagger, corpus, tmp_path, capsys):
    asked = ["explain", "112를 눌렀다.", "--span", "0-3-OG", "--model", str(fused_tagger), "--cut", "0"]
    assert main([*asked, "--train-data", str(tmp_path / "mine.txt"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["precedents"]
    assert (found["match"], found["counts"]) == ("text", {"OG": 2, "O": 1})
    assert {place["text"][place["start"] : place["end"]] for place in found["examples"]} == {"112"}
    model = kattn.load_model(fused_tagger)
    assert kattn.explain(model, asked[1], span=Span(0, 3, "OG"), cut=0, train_data=corpus)["precedents"] == found
    main([*asked, "--train-data", str(tmp_path / "mine.txt")])
    assert "In the training data, “112” is an organisation 2 times and no name once." in capsys.readouterr().out
    with pytest.raises(kattn.InputError, match="without a text"):
        kattn.explain(model, corpus, train_data=corpus)
