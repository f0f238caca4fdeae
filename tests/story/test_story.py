"""The story's figures against transformers and the scores, and its conclusion for models whose workings are known."""

import re
from dataclasses import replace

import numpy as np
import planted
import pytest
import transformers as hf

import kattn_core as kattn
from kattn_core import Span
from kattn_core.base.result import Origin
from kattn_core.cli.terminal import for_people
from kattn_core.patterns.catalogue import PAPER_PATTERNS
from kattn_core.scans.repository import shipped_folder
from kattn_core.scoring.score import ForwardPass
from kattn_core.stats.bootstrap import Interval
from kattn_core.story import looking, needing, particle
from kattn_core.story.looking import read_sentence
from kattn_core.story.needing import ByLayer, PatternEvidence, evidence_of, pattern_verdict
from kattn_core.story.particle import conclusion
from kattn_core.studies.atlas.schema import kept_atlas
from kattn_core.studies.edits.schema import shipped_edits

TEXT = "어제 신윤복이 남긴 그림을 모은 작은 전시가 오랜 준비 끝에 부산에서 열렸다."
NAMES = Span(3, 6, "PS"), Span(34, 36, "LC")


def read(model, text, marked=()):
    return read_sentence(ForwardPass.of(model, model.tokenizer(text)), marked)


def studied(model, text):
    edits = kattn.edit(model, text, edits=particle.EDITS, no_patching=True)
    return particle.StudiedName(kattn.explain(model, text, cut=0).result, edits.result)


@pytest.fixture(scope="module")
def example(base_folder):
    return read(kattn.load_model(base_folder, device="cpu"), TEXT, NAMES)


def test_one_heads_figures_are_those_of_transformers(example, base_folder):
    network = hf.AutoModel.from_pretrained(base_folder, attn_implementation="eager").requires_grad_(False)
    inputs = hf.AutoTokenizer.from_pretrained(base_folder)(TEXT, return_tensors="pt")
    row = network(**inputs, output_attentions=True).attentions[1][0, 1, 1 + 4]
    step = looking.one_head(example, (1, 1), 4)
    assert step.words[1].endswith(f"with {row[1:-1].max():.0%}.")
    assert f"{row[0] + row[-1]:.0%} goes to the marks" in for_people(step.picture)


@pytest.mark.parametrize("pattern", PAPER_PATTERNS)
def test_each_patterns_sum_is_its_score(example, pattern):
    caption = looking.pattern(example, pattern).picture[-1].text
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
    step = looking.position(read(model, TEXT, NAMES))
    assert "Head 0.1 looks one token back" in step.words[0]
    assert re.findall(r"\d\.\d\d", step.picture[-1].text) == ["1.00", "1.00", "0.00"]


def test_a_head_that_rests_on_the_marks_is_not_shown_as_the_clearest(bert):
    def attend(layout):
        even = planted.within(np.zeros(len(layout.tokens)))
        return np.array([[0.01 * within_names(layout), (within_names(layout) + even) / 2]])

    sentence = read(planted.plant(bert, [kattn.Sentence(TEXT, NAMES)], attend, 1, 2), TEXT, NAMES)
    assert looking.usual_look(sentence)[0] == (0, 1)
    assert "in head 0.1," in looking.pattern(sentence, "cohesion").picture[-1].text


@pytest.mark.parametrize(("binding", "layers"), [(0, "layer 0"), (2, "layer 2"), (None, None)])
def test_cohesion_is_credited_to_the_layer_that_it_was_planted_in(bert, sample, binding, layers):
    def attend(layout):
        even = planted.within(np.zeros(len(layout.tokens)))
        return np.array([[within_names(layout) if layer == binding else even, one_back(layout)] for layer in range(3)])

    corpus = sample.select(90)
    evidence = evidence_of(kattn.scan(planted.plant(bert, corpus.sentences, attend, 3, 2), corpus))
    as_position = "is on average hardly more than position"
    assert pattern_verdict(evidence["alignment"]) == as_position
    assert pattern_verdict(evidence["cohesion"]).startswith(
        f"goes beyond position, most of all in {layers}" if layers else as_position
    )


def test_a_model_that_reads_only_the_particle_gets_that_conclusion(particle_reader):
    text, corpus = "어제 우리는 부산에서 편지를 보냈다", planted.particle_corpus()
    sentence, name = read(particle_reader, text), studied(particle_reader, text)
    needed = needing.needs_of_the_sample(kattn.atlas(particle_reader, corpus.select(12), shares=4).result)
    tokens, cohesion, _, needs, about_the_particle = conclusion(
        sentence, evidence_of(kattn.scan(particle_reader, corpus.select(12))), needed, name
    )
    assert "here 6 for 5 words" in tokens and "too little data" in cohesion
    assert "over 4 names" in needs and f"links in layer {planted.HEAD[0]} bring 100% of a tag" in needs
    assert (
        "“부산”, the particle 에서 decides" in about_the_particle and "within the name bring 0%" in about_the_particle
    )
    assert re.findall(r"\d+%", particle.particle(sentence, name).words[-1]) == ["100%", "0%"]
    assert "1.5 most" in for_people(needing.heads_of_the_name(name.explanation))


@pytest.mark.parametrize(
    ("shares", "wanted"),
    [
        (
            [0.6, 0.3, 0.1],
            "not what it needs most: here, links in layer 0 bring 60% of a tag, and those in layer 2 only 10%",
        ),
        ([0.1, 0.3, 0.6], "It needs the layers where it looks: here, links in layer 2 bring 60%"),
        ([0.36, 0.3, 0.34], "It needs the layers where it looks: here, links in layer 2 bring 34%"),
    ],
)
def test_looking_and_needing_are_said_to_differ_only_where_they_clearly_do(particle_reader, shares, wanted):
    looked, needed = (ByLayer(np.array(values), "here", Origin("")) for values in ([0, 0.05, 0.2], shares))
    last = needing.words(
        read(particle_reader, "우리는 부산에서 편지를 보냈다"), {"cohesion": PatternEvidence(looked)}, needed
    )[-1]
    assert wanted in last and ("Both pages are right" in last) == wanted.startswith("not")


def test_what_cant_be_told_is_said_so(example, particle_reader):
    _, cohesion, _, needs, about_the_particle = conclusion(example, None, None, None)
    assert "can't be told" in cohesion and "gives no tags" in needs and "gives no tags" in about_the_particle
    assert all(
        "With no name" in line for line in conclusion(read(particle_reader, "어제 보냈다"), None, None, None)[3:]
    )


def test_over_many_names_the_particle_decides_only_for_a_model_that_reads_it(particle_reader):
    def edits(corpus):
        return kattn.edit(particle_reader, corpus, edits=particle.EDITS, no_patching=True).result

    corpus = planted.particle_corpus()
    measured = edits(corpus)
    assert "the particle decides most names" in particle.over_names(measured)
    assert "100 fewer with a conflicting one" in particle.over_names(measured)
    unclear = Interval(-0.02, -0.05, 0.01)
    ignored = {
        edit: replace(effect, type_change=unclear, edge_change=unclear) for edit, effect in measured.edits.items()
    }
    assert "not clearly needed" in particle.over_names(replace(measured, edits=ignored))
    assert particle.over_names(edits(corpus.select(4))) is None


def test_a_name_with_no_particle_has_none_to_try(tagger, sample):
    def is_bare(sentence):
        spans = kattn.analyze(tagger, sentence.text).result.entities
        return spans and sentence.text[spans[0].end : spans[0].end + 1] == " " and spans[0].text[-1] in "년월일시"

    text = next(filter(is_bare, sample.sentences)).text
    step = particle.particle(read(tagger, text), studied(tagger, text))
    assert step.words[-1].startswith("No particle follows") and not step.picture


def test_a_third_of_the_layers_is_set_against_a_third(particle_reader):
    looks, needs = np.arange(12) / 60, np.array([-8, 21, 22, 3, 9, 10, 8, 18, 12, 6, 0, -1]) / 100
    looked, needed = (ByLayer(values, "here", Origin("")) for values in (looks, needs))
    said = needing.verdict(read(particle_reader, "부산에서 보냈다"), looked, needed)
    assert said.endswith("links in layers 4–7 bring 45% of a tag, and those in layers 8–11 only 17%.")


def test_the_starters_shipped_results_tell_what_the_findings_do(particle_reader):
    evidence, needed = (
        evidence_of(kattn.open_scan(shipped_folder())),
        needing.needs_of_the_sample(kept_atlas("starter")),
    )
    sentence = read(particle_reader, "부산에서 보냈다")
    _, cohesion, others, needs, about_the_particle = conclusion(sentence, evidence, needed, None, shipped_edits())
    assert "the particle is a hint, which decides a minority of names" in about_the_particle
    assert "goes beyond position, most of all in layers 8–11" in cohesion
    assert others.count("on average hardly more than position") == 2
    assert needs.startswith("Where it looks most is not what it needs most") and "layers 8–11 only" in needs
    assert needed.values.sum() == pytest.approx(1, abs=1e-3)
    looks = needing.words(sentence, evidence, needed)[0]
    assert "50% is a token looking at itself" in looks
