"""The story's figures against transformers and the scores, and its conclusion for models whose workings are known."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import planted
import pytest
import transformers as hf

import kattn_core as kattn
from kattn_core import Span
from kattn_core.cli.terminal import for_people
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scans.repository import shipped_folder
from kattn_core.scoring.score import ForwardPass
from kattn_core.stats.bootstrap import Interval
from kattn_core.story import conclusion, steps
from kattn_core.story.steps import read_sentence
from kattn_core.studies.atlas.schema import kept_atlas
from kattn_core.studies.edits.schema import shipped_edits

TEXT = "어제 신윤복이 남긴 그림을 모은 작은 전시가 오랜 준비 끝에 부산에서 열렸다."
NAMES = Span(3, 6, "PS"), Span(34, 36, "LC")


def read(model, text, marked=()):
    return read_sentence(ForwardPass.of(model, model.tokenizer(text)), marked)


def patterns_of(scan):
    return {name: scan.heatmap(name).summary(top=0) for name in PAPER_PATTERNS}


def needing(shares):
    """An atlas of two heads a layer, whose layers bring these shares of a tag."""
    cards = [SimpleNamespace(share=Interval(share / 2, None, None)) for share in shares for _ in range(2)]
    return SimpleNamespace(heads=cards, shape=(len(shares), 2))


def looking(excesses):
    excess = np.repeat(np.array(excesses)[:, None], 2, axis=1)
    return SimpleNamespace(excess=excess, stands_out=excess > 0.02, self_share_in=lambda _: 0)


@pytest.fixture(scope="module")
def example(base_folder):
    return read(kattn.load_model(base_folder, device="cpu"), TEXT, NAMES)


def test_one_heads_figures_are_those_of_transformers(example, base_folder):
    network = hf.AutoModel.from_pretrained(base_folder, attn_implementation="eager").requires_grad_(False)
    inputs = hf.AutoTokenizer.from_pretrained(base_folder)(TEXT, return_tensors="pt")
    row = network(**inputs, output_attentions=True).attentions[1][0, 1, 1 + 4]
    step = steps.one_head(example, (1, 1), 4)
    assert step.words[1].endswith(f"with {row[1:-1].max():.0%}.")
    assert f"Here they get {row[0] + row[-1]:.0%}." in for_people(step.picture)


@pytest.mark.parametrize("pattern", PAPER_PATTERNS)
def test_each_patterns_sum_is_its_score(example, pattern):
    caption = steps.pattern(example, pattern).picture[-1].text
    layer, head, total = re.search(r"head (\d)\.(\d), which scores (?:.* ≈ )?(\d\.\d\d)", caption).groups()
    assert total == f"{example.scored.values()[example.scored.indices(pattern)[0], int(layer), int(head)]:.2f}"


def one_back(layout):
    return np.eye(len(layout.tokens), k=-1)


def within_names(layout):
    groups = np.arange(len(layout.tokens))
    for span in layout.spans:
        groups[list(span.tokens)] = span.first
    return planted.within(groups)


def test_a_head_that_only_looks_back_has_a_score_and_no_excess(bert):
    sentences = [kattn.Sentence(TEXT, NAMES)]
    model = planted.plant(bert, sentences, lambda layout: np.array([[within_names(layout), one_back(layout)]]), 1, 2)
    step = steps.position(read(model, TEXT, NAMES))
    assert "Head 0.1 looks one token back" in step.words[0]
    assert re.findall(r"\d\.\d\d", step.picture[-1].text) == ["1.00", "1.00", "0.00"]


def test_a_head_that_rests_on_the_marks_is_not_shown_as_the_clearest(bert):
    def attend(layout):
        even = planted.within(np.zeros(len(layout.tokens)))
        return np.array([[0.01 * within_names(layout), (within_names(layout) + even) / 2]])

    sentence = read(planted.plant(bert, [kattn.Sentence(TEXT, NAMES)], attend, 1, 2), TEXT, NAMES)
    assert steps.usual_look(sentence)[0] == (0, 1)
    assert "in head 0.1," in steps.pattern(sentence, "cohesion").picture[-1].text


def test_the_first_head_plainly_looks_and_one_that_rests_is_said_to(bert):
    def attend(layout):
        return np.array([[0.004 * np.eye(len(layout.tokens)), 0.2 * within_names(layout), one_back(layout)]])

    sentence = read(planted.plant(bert, [kattn.Sentence(TEXT, NAMES)], attend, 1, 3), TEXT, NAMES)
    head, query = steps.usual_look(sentence)
    assert head == (0, 2) and steps.one_head(sentence, head, query).words[1].endswith("with 100%.")
    assert steps.one_head(sentence, (0, 0), query).words[1].endswith("rests: 100% of its attention goes to the marks.")


@pytest.mark.parametrize("binding", [0, 2, None])
def test_cohesion_is_credited_to_the_layer_that_it_was_planted_in(bert, sample, binding):
    def attend(layout):
        even = planted.within(np.zeros(len(layout.tokens)))
        return np.array([[within_names(layout) if layer == binding else even, one_back(layout)] for layer in range(3)])

    corpus = sample.select(90)
    patterns = patterns_of(kattn.scan(planted.plant(bert, corpus.sentences, attend, 3, 2), corpus))
    said = for_people(
        [*conclusion.on_patterns(patterns), *conclusion.on_layers(patterns["cohesion"], needing([0, 1, 0]))]
    )
    assert "Alignment: in no head is it clear" in said and re.search(r"[+-]0\.0[01] for alignment", said)
    assert (
        "hardly more than position explains" if binding is None else f"where it looks, links in layer {binding}"
    ) in said


def test_a_model_that_reads_only_the_particle_is_told_so(particle_reader):
    text, corpus = "어제 우리는 부산에서 편지를 보냈다", planted.particle_corpus().select(12)
    assert "here it cuts 5 words into 6 tokens" in steps.tokens(read(particle_reader, text)).words[0].lower()
    assert "rests most on the particle 에서" in steps.needs(kattn.explain(particle_reader, text, cut=0).result).words[1]
    edits = kattn.edit(particle_reader, text, edits=steps.EDITS, no_patching=True).result
    assert re.search("No particle: .* It was a place", for_people(steps.particle(edits).picture))
    atlas, patterns = (
        kattn.atlas(particle_reader, corpus, shares=4).result,
        patterns_of(kattn.scan(particle_reader, corpus)),
    )
    assert "Too little data" in for_people(conclusion.on_layers(patterns["cohesion"], atlas))
    said = for_people(conclusion.on_layers(looking([0] * atlas.shape[0]), atlas))
    assert f"links in layer {planted.HEAD[0]} bring 100% of a tag" in said


@pytest.mark.parametrize(
    ("shares", "wanted"),
    [
        ([0.6, 0.3, 0.1], "links in layer 0 bring 60% of a tag, but where it looks, links in layer 2 bring 10%"),
        ([0.1, 0.3, 0.6], "It needs the layers where it looks within names: links in layer 2 bring 60%"),
        ([0.36, 0.3, 0.34], "It needs the layers where it looks within names: links in layer 2 bring 34%"),
    ],
)
def test_looking_and_needing_are_said_to_differ_only_where_they_clearly_do(shares, wanted):
    assert wanted in for_people(conclusion.on_layers(looking([0, 0.05, 0.2]), needing(shares)))


def test_a_third_of_the_layers_is_set_against_a_third():
    needs = np.array([-8, 21, 22, 3, 9, 10, 8, 18, 12, 6, 0, -1]) / 100
    said = for_people(conclusion.on_layers(looking(np.arange(12) / 60), needing(needs)))
    assert "layers 4–7 bring 45% of a tag, but where it looks, links in layers 8–11 bring 17%" in said


def test_over_many_names_the_particle_decides_only_for_a_model_that_reads_it(particle_reader):
    def edits(corpus):
        return kattn.edit(particle_reader, corpus, edits=steps.EDITS, no_patching=True).result

    corpus = planted.particle_corpus()
    measured = edits(corpus)
    said = conclusion.on_the_particle(measured).text
    assert "The particle decides most names" in said and "100 fewer with a conflicting one" in said
    unclear = Interval(-0.002, -0.05, 0.01)
    ignored = {
        edit: replace(effect, type_change=unclear, edge_change=unclear) for edit, effect in measured.edits.items()
    }
    said = conclusion.on_the_particle(replace(measured, edits=ignored)).text
    assert "not clearly needed" in said and "as many get the right type" in said and "0 fewer" not in said
    assert "Too little data" in conclusion.on_the_particle(edits(corpus.select(4))).text


def test_a_name_with_no_particle_has_none_to_try(tagger, sample):
    def is_bare(sentence):
        spans = kattn.analyze(tagger, sentence.text).result.entities
        return spans and sentence.text[spans[0].end : spans[0].end + 1] == " " and spans[0].text[-1] in "년월일시"

    edits = kattn.edit(tagger, next(filter(is_bare, sample.sentences)).text, edits=steps.EDITS, no_patching=True)
    said = for_people(steps.particle(edits.result).picture)
    assert "Note: No particle: " in said and said.count("Margin") == 1


def test_the_starters_shipped_results_tell_what_the_findings_do():
    patterns = patterns_of(kattn.open_scan(shipped_folder()))
    means = re.findall(r"([+-]\d\.\d\d) for", for_people(conclusion.on_patterns(patterns)))
    assert [float(mean) > 0.02 for mean in means] == [True, False, False]
    said = for_people(conclusion.on_layers(patterns["cohesion"], kept_atlas("starter")))
    assert said.startswith("It doesn't look most where it needs most") and "looks, links in layers 8–11" in said
    assert "50% is a token looking at itself" in said
    assert "The particle is a hint, which decides a minority" in conclusion.on_the_particle(shipped_edits()).text
