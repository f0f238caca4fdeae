import random

import numpy as np
import pytest

import kattn_core as kattn
from kattn_core import Corpus, InputError, Layout, Sentence, Span
from kattn_core.patterns.catalogue import Patterns
from kattn_core.patterns.controls import Places, control_cells, pattern_cells
from kattn_core.patterns.entities import alignment, cohesion

# One token a word. The name 나 다 라 is tokens 2-4, and 사 is token 7.
TEXT = "이 가 나 다 라 마 바 사"
SENTENCE = Sentence(TEXT, (Span(4, 9, "PS"), Span(14, 15, "LC")))


@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("alignment", [[(5, 4, 1)]]),
        ("alignment_reversed", [[(4, 5, 1)]]),
        ("last_to_after", [[(4, 5, 1)]]),
        ("cohesion_no_self", [[(3, 2, 0.5), (3, 4, 0.5), (4, 2, 0.5)]]),
        ("first_to_before", [[(2, 1, 1)], [(7, 6, 1)]]),
        ("inner_to_last", [[(3, 4, 1)]]),
        ("last_to_other", [[(4, 7, 1)], [(7, 2, 1)]]),
    ],
)
def test_a_pattern_by_name(bert, name, edges):
    instances = Patterns.of(name)[name](Layout(SENTENCE, bert.tokenizer(TEXT)))
    assert [list(instance.edges) for instance in instances] == edges


@pytest.mark.parametrize("name", ["last_to_last", "nothing", "alignment_reversed_reversed"])
def test_an_unknown_pattern_is_refused_with_the_choices(name):
    with pytest.raises(InputError, match=f"'{name}'.*WHO_to_WHAT"):
        Patterns.of(name)


@pytest.mark.parametrize(("causal", "nearest"), [(False, (5, 6)), (True, (5, 3))])
def test_the_control_has_the_same_queries_and_the_nearest_other_keys(bert, causal, nearest):
    layout = Layout(SENTENCE, bert.tokenizer(TEXT), causal)
    drawn = {control_cells(pattern_cells(alignment, layout), layout, random.Random(seed)) for seed in range(20)}
    assert drawn == {frozenset({nearest}), *([frozenset({(5, 5)})] if causal else [])}
    cells = pattern_cells(cohesion, layout)
    control = control_cells(cells, layout, random.Random(0))
    assert len(control) == len(cells) > 0 and not cells & control
    assert sorted(query for query, _ in cells) == sorted(query for query, _ in control)


def test_grammar_matched_places_have_a_particle_after_a_noun(bert):
    text = "어제 부산에 갔고 오늘 집에 있다"
    layout = Layout(Sentence(text, (Span(3, 5, "LC"),)), bert.tokenizer(text))
    places, strictness = Places(layout, grammar=True).of(next(alignment(layout)), 0, len(layout.tokens))
    labels = layout.tokens.labels()
    kept = {level: {labels[query] for query in places[strictness >= level, 0, 0]} for level in (1, 2)}
    assert kept[2] == {"에"} and kept[1] > {"에"}


def test_grammar_adds_nothing_to_text_that_isnt_korean(bert):
    corpus = Corpus("latin", (Sentence("a b s x a b s", (Span(4, 5, "PS"),)),))
    scan = kattn.scan(bert, corpus)
    word, grammar = (scan.heatmap("alignment").mean("baseline", name) for name in ("word", "grammar"))
    np.testing.assert_allclose(word, grammar)
    assert any("adds nothing" in note for note in scan.notes())
