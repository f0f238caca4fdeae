"""Data sets from a hub on loopback."""

import socket
import time
from types import SimpleNamespace

import corpus_writers as write
import pytest
from mock_hub import MockHub

from kattn_core.base.messages import InputError
from kattn_core.corpora import hub as hub_module
from kattn_core.corpora.sources import read_corpus, training_sources

EXPECTED = [(sentence.text, sentence.spans) for sentence in write.SENTENCES]
CARD = """---
configs:
- config_name: ner
  data_files:
  - {{split: train, path: train.parquet}}
  - {{split: validation, path: "{}"}}
---
"""


def contents(corpus):
    return [(sentence.text, sentence.spans) for sentence in corpus]


@pytest.fixture
def point_at(monkeypatch, tmp_path):
    """These libraries read their settings on import, so the environment comes too late."""
    from datasets import config
    from huggingface_hub import HfFileSystem, constants

    for name in ("HF_HUB_OFFLINE", "HF_UPDATE_DOWNLOAD_COUNTS", "USE_PARQUET_EXPORT"):  # two ask other hosts
        monkeypatch.setattr(config, name, False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(config, "HF_DATASETS_CACHE", tmp_path / "datasets-cache")
    monkeypatch.setattr(config, "DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")

    def point(address):
        monkeypatch.setattr(config, "HF_ENDPOINT", address)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        HfFileSystem.clear_instance_cache()

    return point


@pytest.fixture
def hub(point_at, tmp_path):
    for name in ("klue/klue", "me/MyNer", "me/gated"):
        (folder := tmp_path / "datasets" / name).mkdir(parents=True)
        (folder / "README.md").write_text(CARD.format("dev.parquet"), encoding="utf-8")
        (folder / "train.parquet").write_bytes(write.WRITERS["parquet"](write.SENTENCES[:1]))
        (folder / "dev.parquet").write_bytes(write.WRITERS["parquet"](write.SENTENCES))
    with MockHub(tmp_path) as server:
        point_at(server.address)
        yield server


@pytest.fixture
def silent_address():
    """A port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


def test_klue_by_name(hub):
    steps = []
    corpus = read_corpus("klue/klue", progress=steps.append)
    assert (corpus.name, corpus.format, contents(corpus)) == ("klue/klue", "datasets", EXPECTED)
    assert corpus.notes[0] == "Read the validation split." and "no ids" in corpus.notes[1]
    assert (steps[0].done, steps[-1].done, steps[-1].total) == (0, 2, 2) and "klue/klue" in steps[0].stage
    hub.asked.clear()
    assert contents(read_corpus("klue/klue:ner:train")) == contents(read_corpus("hf:klue/klue::train")) == EXPECTED[:1]
    assert read_corpus("hf:klue/klue", sample=2, seed=1).sentences == corpus.select(sample=2, seed=1).sentences
    with pytest.raises(InputError, match="no split 'dev'.*'train', 'validation'"):
        read_corpus("klue/klue:ner:dev")
    assert hub.asked == []


def test_training_takes_the_train_split(hub):
    assert training_sources("klue/klue") == ("klue/klue:ner:train", "klue/klue:ner:validation")
    assert training_sources("hf:me/MyNer") == ("hf:me/MyNer::train", "hf:me/MyNer::validation")
    assert not any(path.endswith(".parquet") and "resolve" in path for path in hub.asked)


@pytest.mark.parametrize(
    ("name", "status", "cause"),
    [
        ("me/gated", None, "^me/gated is gated"),
        ("me/lost", None, "^me/lost is neither here nor on"),
        ("me/MyNer:other", None, "'other' not found"),
        ("klue/klue", 429, "^The Hugging Face hub is limiting requests"),
        ("klue/klue", 403, r"refused to give klue/klue \(HTTP 403\)"),
        ("klue/klue", 503, r"failed to give klue/klue \(HTTP 503\)"),
    ],
)
def test_each_failure_has_its_sentence(hub, name, status, cause):
    hub.status = status
    with pytest.raises(InputError, match=cause):
        read_corpus(f"hf:{name}")


def test_a_gated_data_set_with_an_open_card(hub, monkeypatch):
    """The real hub shows a gated data set's card, and refuses only its data."""
    serve = hub.RequestHandlerClass.file

    def file(handler, is_dataset, name, inside):
        return serve(handler, is_dataset, "me/gated" if inside.endswith(".parquet") else name, inside)

    monkeypatch.setattr(hub.RequestHandlerClass, "file", file)
    with pytest.raises(InputError, match="^klue/klue is gated"):
        read_corpus("hf:klue/klue")


def test_no_network(point_at, silent_address, monkeypatch):
    monkeypatch.setattr(hub_module, "_PATIENCE_SECONDS", 0.1)
    point_at(silent_address)
    with pytest.raises(InputError, match="^Can't download klue/klue: the Hugging Face hub is out of reach"):
        read_corpus("hf:klue/klue")


@pytest.mark.parametrize(("name", "config"), [("klue/klue", "ner"), ("me/MyNer", None)])
def test_a_cached_data_set_opens_while_the_hub_hangs(hub, point_at, silent_address, monkeypatch, name, config):
    from datasets import load_dataset

    load_dataset(f"hf://datasets/{name}", config)  # as the first release did
    monkeypatch.setattr(hub_module, "_PATIENCE_WITH_A_COPY_SECONDS", 0.1)
    point_at(silent_address)
    began = time.monotonic()
    assert contents(read_corpus(f"hf:{name}")) == EXPECTED and time.monotonic() - began < 5


def test_a_card_cannot_point_at_local_files(hub, tmp_path):
    private = tmp_path / "datasets/klue/klue/dev.parquet"
    (tmp_path / "datasets/me/MyNer/README.md").write_text(CARD.format(private.as_posix()), encoding="utf-8")
    with pytest.raises(InputError, match="files outside the hub|Data files don't belong"):
        read_corpus("hf:me/MyNer")


def test_nor_where_datasets_would_let_it(hub, tmp_path, monkeypatch):
    builder = SimpleNamespace(config=SimpleNamespace(data_files={"test": [f"zip://a::{tmp_path / 'private.zip'}"]}))
    monkeypatch.setattr("datasets.load_dataset_builder", lambda *_: builder)
    with pytest.raises(InputError, match="files outside the hub"):
        read_corpus("hf:me/MyNer")


def test_rows_of_tokens_are_not_taken_for_sentences(hub, tmp_path):
    (folder := tmp_path / "datasets/me/rows").mkdir()
    (folder / "train.txt").write_bytes(write.conll(write.SENTENCES, with_text=False))
    with pytest.raises(InputError, match="looks tagged"):
        read_corpus("hf:me/rows")
