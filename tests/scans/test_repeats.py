"""A head that only looks for copies of a token must not pass for one that links names."""

import numpy as np
import planted
import pytest
from browsing import ROOT

import kattn_core as kattn
from kattn_core import Corpus, Sentence, Slice, Span
from kattn_core.scans.presenter import findings
from kattn_core.scans.slices import parse_slice


def sentence(number):
    """Two far names among nouns of one syllable. In every other sentence they are one name twice."""
    words = list(np.random.default_rng(number).choice(list("강산물"), 20))
    words[2], words[14] = "별", "별" if number % 2 else "달"
    return Sentence(" ".join(words), (Span(4, 5, "PS"), Span(28, 29, "PS")))


def repeat_and_name_heads(layout):
    ids, is_name = layout.tokens.ids, np.isin(range(len(layout.tokens)), [span.first for span in layout.spans])
    return np.array([[0.05 * np.equal.outer(ids, ids), 0.4 * np.outer(is_name, is_name)]]) + 0.001


@pytest.fixture(scope="module")
def scan(bert):
    corpus = Corpus("repeats", tuple(map(sentence, range(120))))
    return kattn.scan(planted.plant(bert, corpus, repeat_and_name_heads, 1, 2), corpus, weighting="raw")


def test_the_grammar_matched_baseline_takes_away_what_repeats_give(scan):
    by_word, by_grammar = (scan.heatmap("dependency").mean("excess", baseline)[0] for baseline in ("word", "grammar"))
    assert by_word[0] > 0.005 and by_grammar[0] == pytest.approx(0, abs=1e-6)
    assert by_grammar[1] > 0.2


def test_repeats_can_be_sliced_away(scan):
    repeated, different = (scan.heatmap("dependency", parse_slice(f"repeat={answer}")) for answer in ("yes", "no"))
    assert (repeated.count, different.count, parse_slice("repeat=no")) == (60, 60, Slice(repeat=False))
    assert (repeated.mean()[0, 0], different.mean()[0, 0]) == pytest.approx((0.051, 0.001))


def test_a_stored_scan_of_version_3_is_sliced_by_repeats_and_an_older_one_says_why_not():
    stored = kattn.open_scan(ROOT / "tests/stored/scan-3")
    assert [stored.heatmap("dependency", Slice(repeat=is_repeat)).count for is_repeat in (True, False)] == [1, 1]
    older = kattn.open_scan(ROOT / "tests/stored/version-2/scans/7c28a3820aa03996")
    assert any("only finds repeats" in note for note in older.notes())
    with pytest.raises(kattn.InputError, match="before kattn marked repeated tokens"):
        older.heatmap("alignment", Slice(repeat=False))


def test_a_scan_with_two_baselines_claims_nothing_about_nouns():
    oldest = kattn.open_scan(ROOT / "tests/stored/version-1/scans/0167383417cba88c").result.patterns
    said = findings(oldest).text
    assert "than position and word boundaries explain" in said and "noun" not in said
    assert oldest["cohesion"].self_share is None and oldest["cohesion"].top_heads[0].grammar_excess is None
