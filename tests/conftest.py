import os
from functools import cache
from pathlib import Path

import pytest

import kattn_core as kattn

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads; tiny models are only slowed by more threads


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":  # they share a server, so one worker runs them all
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KATTN_HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("KATTN_PASSWORD", "KATTN_ALLOW", "KATTN_MODEL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KATTN_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared():
    if not (folder := os.environ.get("KATTN_SHARED")):
        pytest.skip("KATTN_SHARED doesn't name a folder with KLUE's files")
    return Path(folder)


@pytest.fixture(scope="session")
def sample():
    return kattn.read_corpus("sample")


@pytest.fixture(scope="session")
def family_model(tmp_path_factory):
    """A small random tagger of a family."""
    import tiny

    @cache
    def load(family, **changes):
        return kattn.load_model(tiny.save(tmp_path_factory.mktemp(family), family, **changes), device="cpu")

    return load


@pytest.fixture(scope="session")
def bert(family_model):
    return family_model("bert")


@pytest.fixture(scope="session")
def base_folder(tmp_path_factory):
    """A small BERT with pretraining heads and no tagging head."""
    import tiny
    from transformers import AutoModelForPreTraining

    folder = tmp_path_factory.mktemp("base") / "tiny-base"
    return tiny.save(folder, head=AutoModelForPreTraining, labels=2, initializer_range=0.1)


@pytest.fixture(scope="session")
def tagger_folder(tmp_path_factory, base_folder):
    """That BERT, trained until it knows most of the sample by heart."""
    settings = {"epochs": 32, "learning_rate": 8e-3, "batch_size": 16, "dropout": 0, "save_every": 100}
    folder = tmp_path_factory.mktemp("trained") / "tiny-tagger"
    kattn.train(kattn.Recipe(str(base_folder), "sample", "sample", **settings), folder, device="cpu")
    return folder


@pytest.fixture(scope="session")
def tagger(tagger_folder):
    return kattn.load_model(tagger_folder, device="cpu")


@pytest.fixture(scope="session")
def hub_model():
    """A real model, downloaded once."""

    def load(name):
        try:
            return kattn.load_model(name, device="cpu")
        except kattn.InputError as error:
            if "Can't download" in str(error) and not os.environ.get("CI"):
                pytest.skip(str(error))
            raise

    return load


@pytest.fixture(scope="session")
def starter(hub_model):
    return hub_model("starter")
