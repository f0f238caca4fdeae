"""The atlas, on heads whose jobs are known and against attention from plain transformers."""

import csv
import gzip
import json
import re
from collections import defaultdict

import numpy as np
import planted
import pytest
import tiny
import torch
from browsing import ROOT
from transformers import AutoModel

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence
from kattn_core.base.messages import language, worded
from kattn_core.cli.terminal import for_people
from kattn_core.loading import atlases
from kattn_core.loading.atlases import about_heads, head_words
from kattn_core.stats.bootstrap import halves
from kattn_core.studies.atlas.presenter import present
from kattn_core.studies.atlas.schema import kept_atlas
from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Word


def spread_over(cells, share=1.0):
    return share * cells / np.maximum(1, cells.sum(axis=1, keepdims=True))


def known_heads(layout):
    """Whatever a row doesn't give rests on [CLS]."""
    tokens, count = layout.tokens, len(layout.tokens)
    others = ~np.eye(count, dtype=bool)
    in_name, to_stem, to_first = np.zeros((3, count, count), dtype=bool)
    for span in layout.spans:
        in_name[np.ix_(span.tokens, span.tokens)] = True
    particles = {piece.start for piece in morphemes(tokens.text) if piece.type.startswith("J")}
    for token in layout.outside - tokens.word_starts:
        to_stem[token, max(start for start in tokens.word_starts if start < token)] = tokens.starts[token] in particles
    to_first[1:, 0] = True
    positional = [np.eye(count, k=-1), np.eye(count, k=1), np.eye(count), 0 * others, np.full(others.shape, 1 / count)]
    repeats = spread_over(np.equal.outer(tokens.ids, tokens.ids) & others)
    return np.array([[*positional, spread_over(in_name & others, 0.64), repeats, to_stem, to_first]], dtype=float)


@pytest.fixture(scope="module")
def known_model(bert, sample):
    return planted.plant(bert, sample, known_heads, 1, 9)


@pytest.fixture(scope="module")
def known(known_model, sample):
    return kattn.atlas(known_model, sample)


def rule_of(card):
    return card["speciality"] and (card["speciality"]["who"], card["speciality"]["what"])


def test_heads_that_go_by_position_have_a_habit_and_no_speciality(known):
    cards = known["heads"][:5]
    assert [card["habit"]["kind"] for card in cards] == ["previous", "next", "itself", "marks", "spread"]
    assert [card["speciality"] for card in cards] == [None] * 5
    assert cards[2]["description"] == "Looks at the token itself (100%), and has no confirmed rule."


def test_planted_rules_are_found_and_widened_only_where_they_hold_for_all(known):
    rules = [rule_of(card) for card in known["heads"][5:]]
    assert rules == [("any", "own_name"), ("any", "same_token"), ("particle", "own_word"), ("any", "first_token")]
    assert re.fullmatch(
        r"Rests on the marks, but inside a name looks at the rest of the name: 64% of its attention, where position "
        r"alone would give \d+%\.",
        known["heads"][5]["description"],
    )


def test_a_description_is_one_korean_sentence_too(known):
    english = language.set("ko")
    description = worded(known.result.heads[5].description)
    language.reset(english)
    assert "64%" in description and not re.search("[a-z]", description)


def test_a_rule_that_holds_only_on_the_choosing_half_is_not_confirmed(bert, sample):
    choosing = {sentence.text for sentence, chooses in zip(sample, halves(len(sample)), strict=True) if chooses}
    model = planted.plant(bert, sample, lambda it: known_heads(it)[:, 5:6] * (it.tokens.text in choosing), 1, 1)
    assert kattn.atlas(model, sample)["heads"][0]["speciality"] is None


def test_examples_draw_the_planted_links_and_call_only_a_real_miss_a_failure(known, bert, sample):
    examples = known["heads"][6]["examples"]
    ends = [[example["text"][slice(*example["links"][0][end])] for end in ("query", "key")] for example in examples]
    assert len(examples) == 3 and all(query == key for query, key in ends)
    assert not any(example["fails"] for example in examples)

    def blind_to_dates(layout):
        weights = known_heads(layout)[:, 5:6]
        for span in layout.spans:
            weights[:, :, list(span.tokens)] *= layout.sentence.spans[span.entity].type != "DT"
        return weights

    *holding, failing = kattn.atlas(planted.plant(bert, sample, blind_to_dates, 1, 1), sample)["heads"][0]["examples"]
    looker = failing["links"][0]["query"][0]
    assert [span["type"] for span in failing["spans"] if span["start"] <= looker < span["end"]] == ["DT"]
    assert [example["fails"] for example in (*holding, failing)] == [False, False, True]


@pytest.mark.parametrize("family", ["bert", "xlm-roberta", "gpt2"])
def test_figures_equal_sums_over_plain_transformers_attention(family, family_model, sample):
    model, corpus = family_model(family), sample.select(24)
    plain = AutoModel.from_pretrained(model.checkpoint.folder, attn_implementation="eager")
    by_distance, rule_cells, marks = defaultdict(list), [], []
    for sentence, chooses in zip(corpus, halves(len(corpus)), strict=True):
        tokens, offset = model.tokenize(sentence), len(model.tokenizer.prefix)
        with torch.no_grad():
            layers = plain(torch.tensor([model.tokenizer.framed(tokens.ids)]), output_attentions=True).attentions
        weights = layers[1][0, 2, offset:, offset:][: len(tokens), : len(tokens)].numpy()
        marks += list(1 - weights.sum(axis=1))
        if chooses:
            continue
        for query, key in np.ndindex(weights.shape):
            by_distance[key - query].append(weights[query, key])
        word = {token: len(sentence.text[: tokens.starts[token] + 1].split()) for token in tokens.anchored}
        for query in word:
            if keys := [key for key in word if word[key] == word[query] - 1]:
                rule_cells.append([(key - query, weights[query, key]) for key in keys])
    atlas = kattn.atlas(model, corpus).result
    rule = atlas.rule("any_at_previous_word")
    score = np.mean([sum(weight for _, weight in cells) for cells in rule_cells])
    position = np.mean([sum(np.mean(by_distance[distance]) for distance, _ in cells) for cells in rule_cells])
    assert (rule.tokens, rule.score[1, 2], rule.position[1, 2]) == pytest.approx(
        (len(rule_cells), score, position), abs=1e-4
    )
    assert atlas.card((1, 2)).habit.shares["marks"] == pytest.approx(np.mean(marks), abs=1e-4)
    assert (atlas.rule("any_at_next_word") is None) == (family == "gpt2")


def test_an_untrained_model_has_at_most_two_specialities_in_144_heads(family_model, sample):
    shape = {"num_hidden_layers": 12, "num_attention_heads": 12, "hidden_size": 48, "initializer_range": 0.02}
    cards = kattn.atlas(family_model("bert", **shape), sample)["heads"]
    assert len(cards) == 144 and sum(card["speciality"] is not None for card in cards) <= 2


def test_a_text_longer_than_the_model_reads_counts_each_token_once(bert, sample):
    text = " ".join(sentence.text for sentence in sample.select(40))
    assert len(bert.windows(tokens := bert.tokenizer(text))) > 1
    atlas = kattn.atlas(bert, Corpus("long", (Sentence(text),) * 2)).result
    first_word = sorted(tokens.word_starts)[1]
    assert (atlas.spans, atlas.rule("any_at_previous_word").tokens) == ("predicted", len(tokens) - first_word)
    assert sum(atlas.heads[0].habit.shares.values()) == pytest.approx(1)


def test_predicted_names_give_what_the_same_names_give_as_labels(bert, sample):
    corpus = sample.select(40)
    named = [[kattn.Span(e["start"], e["end"], e["type"]) for e in entities] for entities in _tagged(bert, corpus)]
    answers = kattn.atlas(bert, corpus, spans="predicted"), kattn.atlas(bert, corpus.with_spans(map(tuple, named)))
    predicted, given = (answer.result.rule("name_at_after_name") for answer in answers)
    assert predicted.tokens == given.tokens and predicted.score == pytest.approx(given.score, abs=1e-4)


def _tagged(model, corpus):
    return [kattn.analyze(model, sentence.text, split=False)["entities"] for sentence in corpus]


def test_without_names_or_enough_sentences_the_atlas_says_so(base_folder, sample):
    model = kattn.load_model(base_folder)
    atlas = kattn.atlas(model, Corpus("plain", tuple(Sentence(sentence.text) for sentence in sample.select(30))))
    assert atlas["rules"] and not any("name" in rule["who"] + rule["what"] for rule in atlas["rules"])
    assert any("rules about names are left out" in note for note in atlas["notes"])
    assert "too little data" in kattn.atlas(model, sample.select(1))["heads"][0]["description"]


def test_with_trees_a_head_can_look_at_the_governor(bert, sample):
    def with_tree(sentence):
        """Every word depends on the middle one."""
        words = list(re.finditer(r"\S+", sentence.text))
        root = len(words) // 2
        tree = (Word(*word.span(), None if index == root else root, "dep") for index, word in enumerate(words))
        return Sentence(sentence.text, (), words=tuple(tree))

    def to_the_root(layout):
        [root] = [word for word in layout.sentence.words if word.head is None]
        weights = np.zeros((1, 1, len(layout.tokens), len(layout.tokens)))
        weights[..., layout.tokens.starts.index(root.start)] = 1
        return weights

    corpus = Corpus("trees", tuple(map(with_tree, sample.select(60))))
    assert rule_of(kattn.atlas(planted.plant(bert, corpus, to_the_root, 1, 1), corpus)["heads"][0])[1] == "governor"


def test_a_rule_is_a_pattern_that_a_scan_scores(known_model, sample):
    scan = kattn.scan(known_model, sample.select(40), patterns="name_at_own_name", weighting="raw")
    assert scan.heatmap("name_at_own_name").mean()[0, [2, 5]] == pytest.approx([0, 0.64])


def test_only_the_heads_that_were_given_another_job_have_changed(known_model, bert, sample):
    def earlier_heads(layout):
        weights = known_heads(layout)
        weights[0, 5], weights[0, 0] = 0, weights[0, 2]
        weights[0, 6] *= 0.6
        return weights

    atlas = kattn.atlas(known_model, sample, other=planted.plant(bert, sample, earlier_heads, 1, 9))
    assert [card["head"] for card in atlas["heads"] if card["before"]["changed_job"]] == [0, 5]
    assert (atlas["heads"][5]["before"]["summary"], atlas["heads"][5]["before"]["score"]) == ("rests on the marks", 0)
    with pytest.raises(InputError, match="share no starting checkpoint"):
        kattn.atlas(known_model, sample, other=bert)


def test_the_command_writes_a_page_and_a_table_and_leaves_words_for_other_results(run, home, tmp_path):
    model = str(tiny.save(tmp_path / "model"))
    assert about_heads(model, [(1, 2)]).lines() == []
    code, out, _ = run(f"atlas --model {model} --head 1.2 --html atlas.html --csv atlas.csv --json")
    [card] = json.loads(out)["heads"]
    assert (code, card["layer"], card["head"]) == (0, 1, 2)
    assert about_heads(model, [(1, 2)]).lines() == [f"Head 1.2 {card['summary']}."]
    page = (tmp_path / "atlas.html").read_text(encoding="utf-8")
    with (tmp_path / "atlas.csv").open(encoding="utf-8-sig") as file:
        assert len(list(csv.DictReader(file))) == page.count('href="#') == len(head_words(model))
    assert card["description"] in page and not re.search("<script|src=|url\\(", page)
    assert "No head looks from a particle to the rest" in run(f"atlas --model {model} --rule particle_at_own_word")[1]
    for flags, message in (("--head 99.1", "has no head 99.1"), ("--rule nouns", "no rule 'nouns'")):
        code, _, error = run(f"atlas --model {model} {flags}")
        assert (code, message in error) == (2, True)
    tiny.save(tmp_path / "model", initializer_range=0.5)
    assert head_words(model) == {}


def test_no_sentence_of_a_users_corpus_is_kept_and_a_damaged_atlas_is_made_again(run, home, tmp_path):
    model = str(tiny.save(tmp_path / "model"))
    (tmp_path / "mine.txt").write_text("비밀은 부산에 있다.\n", encoding="utf-8")
    assert run(f"atlas --model {model} --data mine.txt")[0] == 0
    [kept] = (home / "atlases").iterdir()
    assert head_words(model) and "비밀" not in gzip.decompress(kept.read_bytes()).decode()
    kept.write_bytes(kept.read_bytes()[:-20])
    assert head_words(model) == {}
    assert run(f"atlas --model {model} --limit 5")[0] == 0 and head_words(model)


def test_the_head_that_carries_the_tags_has_their_share(particle_reader):
    atlas = kattn.atlas(particle_reader, planted.particle_corpus().select(sample=60), shares=8).result
    assert (atlas.names, atlas.card(planted.HEAD).share.value) == (8, pytest.approx(1, abs=0.05))


def test_shares_that_were_not_exact_are_measured_again(run, home, tagger_folder):
    line, name = "atlas --model MODEL --shares 2 --json", str(tagger_folder)
    made, stored = json.loads(run(line)[1]), atlases.kept(name)["atlas"]
    inexact = {key: value for key, value in stored.items() if key != "steps"} | {"sentences": -1}
    atlases.keep(name, head_words(name), inexact)
    assert json.loads(run("atlas --model MODEL --json")[1])["sentences"] == -1
    assert json.loads(run(line)[1]) == made


def test_a_stored_atlas_of_version_1_opens(monkeypatch):
    monkeypatch.setattr(atlases, "_path", lambda _: ROOT / "tests/stored/atlas-1/atlas.json.gz")
    atlas = kept_atlas("kept")
    assert (atlas.sentences, head_words("kept")[0, 0]) == (12, "spreads its attention")
    assert "Spreads its attention" in for_people(present(atlas))
