"""Morphemes are joined as Korean is written, and words stay apart."""

import pytest

import kattn_core as kattn
from kattn_core.corpora.files import read_files
from kattn_core.loading.study import study
from kattn_core.studies.training import run as training_run
from kattn_core.text.spacing import as_written
from kattn_core.training.recipe import Recipe


def conll(line):
    """Each token is written token/TAG, or alone if it is outside."""
    rows = (token.split("/") if "/" in token else (token, "O") for token in line.split())
    return read_files([("a.conll", "".join(f"{token}\t{tag}\n" for token, tag in rows).encode())])


@pytest.mark.parametrize(
    ("line", "text", "names"),
    [
        ("나루미/B-PS 가 목포/B-LC 에 가 았 다 .", "나루미가 목포에 갔다.", ["나루미", "목포"]),
        ("지나/B-DT ㄴ/I-DT 3/I-DT 일/I-DT 에 비 가 오 았 다", "지난 3일에 비가 왔다", ["지난 3일"]),
        ("Google/B-OG 은 LG/B-OG Display/I-OG 와 만났다", "Google은 LG Display와 만났다", ["Google", "LG Display"]),
    ],
)
def test_a_model_is_given_the_sentence_as_written(line, text, names):
    corpus = study(lambda given: given)(conll(line))
    (sentence,) = corpus
    assert (sentence.text, [entity["text"] for entity in sentence.entities()]) == (text, names)
    assert "joined as Korean is written" in corpus.notes[-1] and as_written(corpus) is corpus


@pytest.mark.parametrize("line", ["나루미가/B-PS 목포/B-LC 북항에/I-LC 갔다.", "Ann/B-PER left Oslo/B-LOC ."])
def test_words_stay_apart(line):
    corpus = conll(line)
    assert as_written(corpus) is corpus


def test_klues_morphemes_give_most_of_their_own_words(shared):
    blocks = (shared / "klue/dp-dev.tsv").read_text(encoding="utf-8").split("\n\n")[1:201]
    sentences = [[line.split("\t") for line in block.splitlines()] for block in blocks]
    rows = ("".join(f"{part}\tO\n" for row in table[1:] for part in row[2].split()) for table in sentences)
    written = as_written(read_files([("a.conll", "\n".join(rows).encode())]))
    pairs = zip(sentences, written, strict=True)
    right = [row[1] in sentence.text.split() for table, sentence in pairs for row in table[1:]]
    assert sum(right) > 0.7 * len(right)


def test_training_reads_morphemes_as_written_too(monkeypatch):
    def plan_run(*corpora):
        assert [corpus.sentences[0].text for corpus in corpora[:2]] == ["나루미가 목포에 갔다."] * 2
        raise KeyboardInterrupt

    monkeypatch.setattr(training_run, "plan_run", plan_run)
    with pytest.raises(KeyboardInterrupt):
        kattn.train(Recipe(data="a", eval_data="b"), read=lambda _: conll("나루미/B-PS 가 목포/B-LC 에 가 았 다 ."))
