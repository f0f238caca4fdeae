import gc
import hashlib
import os
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock
from mock_hub import MockHub

import kattn_core as kattn
from kattn_core.cli.main import main

_FOR_THE_TESTS = ("KATTN_HOME", "KATTN_SHARED", "KATTN_SCREENSHOTS", "KATTN_TEST_PATIENCE", "KATTN_TEST_FIXTURES")
_ROOT = Path(__file__).parent.parent
_TRAINING_CODE = [Path(__file__), _ROOT / "tests/tiny.py", *sorted((_ROOT / "kattn_core/training").glob("*.py"))]
os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads; tiny models are only slowed by more threads
# Containers often forbid bytecode, and then each of the many processes that the tests start compiles kattn again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"browser", "hub_model", "shared", "mock_hub"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()  # or every full collection, which training asks for, goes over all that torch and transformers hold


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KATTN_HOME", str(home))
        for name in [name for name in os.environ if name.startswith("KATTN_") and name not in _FOR_THE_TESTS]:
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture(autouse=True)
def _app_tests_are_the_owners(monkeypatch):
    """An AppTest passes no gate, and so is nobody. For a visitor, set its `user` to {"person": "ann"}."""
    if harness := sys.modules.get("streamlit.testing.v1"):
        start = harness.AppTest.__init__

        def logged_in(app, *arguments, **keywords):
            start(app, *arguments, **keywords)
            app.user = {"person": "owner"}

        monkeypatch.setattr(harness.AppTest, "__init__", logged_in)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, _session_home):
    """`made_once(name, make)` gives a folder that `make(folder)` filled, once for all workers. Don't change it.

    KATTN_TEST_FIXTURES names a place to keep such folders between runs, until the code that trains changes.
    """
    place = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        place = place.parent
    if kept := os.environ.get("KATTN_TEST_FIXTURES"):
        place = Path(kept).resolve() / hashlib.sha256(b"".join(map(Path.read_bytes, _TRAINING_CODE))).hexdigest()[:12]
        place.mkdir(parents=True, exist_ok=True)

    def folder_of(name, make):
        made = place / f"made-{name}"
        with FileLock(place / f"{name}.lock"):
            if not (made / "done").exists():
                shutil.rmtree(made, ignore_errors=True)
                (made / "home").mkdir(parents=True)
                with pytest.MonkeyPatch.context() as patch:
                    patch.setenv("KATTN_HOME", str(made / "home"))
                    make(made / name)
                (made / "done").touch()
        shutil.copytree(made / "home", _session_home, dirs_exist_ok=True)  # what training records about a model
        return made / name

    return folder_of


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
def base_folder(made_once):
    """A small BERT with pretraining heads and no tagging head."""

    def save(folder):
        import tiny
        from transformers import AutoModelForPreTraining

        tiny.save(folder, head=AutoModelForPreTraining, labels=2, initializer_range=0.1)

    return made_once("tiny-base", save)


@pytest.fixture(scope="session")
def tagger_folder(made_once, base_folder):
    """That BERT, trained until it knows most of the sample by heart."""
    settings = {"epochs": 32, "learning_rate": 8e-3, "batch_size": 16, "dropout": 0, "save_every": 100}
    recipe = kattn.Recipe(str(base_folder), "sample", "sample", character_head="no", **settings)
    return made_once("tiny-tagger", lambda folder: kattn.train(recipe, folder, device="cpu"))


@pytest.fixture(scope="session")
def tagger(tagger_folder):
    return kattn.load_model(tagger_folder, device="cpu")


@pytest.fixture(scope="session")
def fused_tagger(made_once):
    """The folder of a tagger whose tokenizer fuses names with particles, so that training gave it a character head."""

    def train(folder):
        import tiny
        from transformers import AutoModelForMaskedLM

        base = tiny.save(folder.parent / "base", "xlm-roberta", AutoModelForMaskedLM, labels=2, initializer_range=0.1)
        settings = {"epochs": 20, "learning_rate": 5e-3, "warmup": 0.1, "batch_size": 16, "dropout": 0}
        kattn.train(kattn.Recipe(str(base), "sample", "sample", **settings), folder, device="cpu")

    return made_once("exact", train)


@pytest.fixture(scope="session")
def particle_reader(tmp_path_factory):
    import planted

    return kattn.load_model(planted.save_particle_reader(tmp_path_factory.mktemp("reader")), device="cpu")


@pytest.fixture
def mock_hub(tmp_path):
    with MockHub(tmp_path / "served") as served:
        yield served


@pytest.fixture
def run(capsys, tagger_folder, tmp_path, monkeypatch):
    """A command in this process: its exit code, standard output and standard error. MODEL is the tiny tagger."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        capsys.readouterr()
        code = main([str(tagger_folder) if word == "MODEL" else word for word in [*line.split(), *map(str, more)]])
        return code, *capsys.readouterr()

    return run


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
