"""Files, folders, the hub and the sample. Nothing here uses the network."""

from collections import Counter
from pathlib import Path

import corpus_writers as write
import pytest

from kattn_core.base.messages import InputError
from kattn_core.corpora.options import KLUE_ORDERS
from kattn_core.corpora.sources import read_corpus, training_sources

EXPECTED = [(sentence.text, sentence.spans) for sentence in write.SENTENCES]


def contents(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus]


@pytest.fixture
def datasets(monkeypatch, tmp_path):
    import datasets
    import huggingface_hub.constants

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    return datasets


@pytest.fixture
def splits(datasets):
    """Our own text in the schema of klue/klue's ner."""
    tags = datasets.List(datasets.ClassLabel(names=list(KLUE_ORDERS["klue-hub"])))
    string = datasets.Value("string")
    features = datasets.Features({"sentence": string, "tokens": datasets.List(string), "ner_tags": tags})
    records = zip(write.SENTENCES, write.token_records(write.SENTENCES), strict=True)
    rows = [{"sentence": write.inline_text(sentence), **record} for sentence, record in records]
    return datasets.DatasetDict(
        train=datasets.Dataset.from_list(rows[:1], features), validation=datasets.Dataset.from_list(rows, features)
    )


def test_a_file_goes_by_its_base_name(tmp_path):
    path = tmp_path / "내 자료 [1].tsv"
    path.write_bytes(write.klue(write.SENTENCES))
    corpus = read_corpus(str(path))
    assert (corpus.name, corpus.encoding, contents(corpus)) == (path.name, "utf-8", EXPECTED)
    assert read_corpus(path) == corpus


@pytest.mark.parametrize(
    "source",
    ["lost", "a/lost.tsv", "data/lost", "./a/lost", "../lost", "/a/lost", "C:\\a\\lost", "C:/lost", Path("a/b")],
)
def test_a_missing_file_is_not_looked_for_on_the_hub(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kattn_core.corpora.hub.add_from_hub", lambda *_, **__: pytest.fail("asked the hub"))
    (tmp_path / "data").mkdir()
    with pytest.raises(InputError, match="no such file or folder"):
        read_corpus(source)


def test_a_saved_folder(splits, tmp_path):
    splits.save_to_disk(tmp_path / "saved")
    assert contents(read_corpus("saved")) == contents(read_corpus(tmp_path / "saved" / "validation")) == EXPECTED
    for suffix in (":ner:train", "::train", ":train"):
        assert contents(read_corpus(f"{tmp_path / 'saved'}{suffix}")) == EXPECTED[:1]


def test_a_folder_is_trained_on_its_train_split(splits, tmp_path):
    splits.save_to_disk(tmp_path / "saved")
    training, held_out = training_sources("saved")
    assert (contents(read_corpus(training)), contents(read_corpus(held_out))) == (EXPECTED[:1], EXPECTED)
    (tmp_path / "a.txt").write_text("비가 온다", encoding="utf-8")
    for source in ("sample", "a.txt", "saved::train", "saved:train", "saved/train", "klue/klue:ner:train"):
        assert training_sources(source) == (source, None)


def test_a_folder_with_a_card_follows_it(splits, tmp_path):
    splits["train"].to_parquet(tmp_path / "mine" / "a.parquet")
    splits["validation"].to_parquet(tmp_path / "mine" / "b.parquet")
    card = "---\nconfigs:\n- config_name: default\n  data_files:\n  - split: test\n    path: b.parquet\n---\n"
    (tmp_path / "mine" / "README.md").write_text(card, encoding="utf-8")
    assert contents(read_corpus("mine")) == EXPECTED


def test_a_folder_of_files_is_read_but_never_as_a_hub_name(splits, tmp_path):
    (tmp_path / "me" / "ner").mkdir(parents=True)
    splits["validation"].to_parquet(tmp_path / "me" / "ner" / "test.parquet")
    splits["train"].to_parquet(tmp_path / "me" / "ner" / "train.parquet")
    assert contents(read_corpus("me/ner")) == EXPECTED
    with pytest.raises(InputError, match="the Hugging Face hub is out of reach"):
        read_corpus("hf:me/ner")


@pytest.mark.parametrize("name", ["csv", "/etc/x", "../x", "./x", "a/..", "a/b/c", "C:\\x", "buckets/x", "a/b:../c"])
def test_the_hub_takes_only_names(name):
    with pytest.raises(InputError, match="no name of a hub data set"):
        read_corpus(f"hf:{name}")


def test_a_loading_script_is_never_run(datasets, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "mine.py").write_text("open('ran', 'w')", encoding="utf-8")
    with pytest.raises(InputError, match="never runs"):
        read_corpus("mine")
    assert not (tmp_path / "ran").exists()


def test_the_sample():
    corpus = read_corpus("sample")
    counts = Counter(span.type for sentence in corpus for span in sentence.spans)
    assert corpus.name == "sample" and len({sentence.text for sentence in corpus}) == len(corpus) >= 240
    assert corpus.types == ("DT", "LC", "OG", "PS", "QT", "TI") and min(counts.values()) >= 50
    assert sum(span.start == 0 for sentence in corpus for span in sentence.spans) * 2 < len(corpus)
    assert not any("<" in sentence.text or ">" in sentence.text for sentence in corpus)
    assert corpus.notes == ("The sample is a model-labelled demonstration: no figure on it counts as a finding.",)
