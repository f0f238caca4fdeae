"""A name is a folder or a hub name, and a slip in a path never fetches a stranger's model."""

import errno
from pathlib import Path

import pytest

from kattn_core import InputError
from kattn_core.loading import finding
from kattn_core.loading.finding import awaits_download, find


@pytest.fixture
def asked(home, tmp_path, monkeypatch, base_folder):
    """The names that reach the hub, from a folder that holds runs/ and klue/."""
    for folder in (tmp_path / "runs", tmp_path / "klue", home / "models/mine"):
        folder.mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    names = []
    monkeypatch.setattr(finding, "cached", lambda name: None)
    monkeypatch.setattr(finding, "fetch", lambda name, progress: names.append(name) or base_folder)
    return names


@pytest.mark.parametrize("name", ["runs/missing", "mine/missing", "out/a/checkpoint-5", "out/", r"runs\missing", "./a"])
def test_a_missing_folder_is_not_looked_for_on_the_hub(name, asked):
    with pytest.raises(InputError, match="There is no model folder"):
        find(name)
    assert (asked, awaits_download(name)) == ([], None)


def test_hub_names_still_reach_the_hub(asked):
    names = [find(name).name for name in ("hf:runs/missing", "klue/roberta-base", "lab/tagger", "gpt2")]
    assert asked == names == ["runs/missing", "klue/roberta-base", "lab/tagger", "gpt2"]


def test_a_downloaded_model_is_not_hidden_by_a_folder_with_its_owners_name(asked, monkeypatch, base_folder):
    monkeypatch.setattr(finding, "cached", lambda name: base_folder)
    assert find("klue/bert-base").folder == base_folder


def test_weights_that_belong_to_another_account_are_not_called_damaged(base_folder, monkeypatch):
    open_file = Path.open

    def as_another_account(path, *arguments, **keywords):
        if path.suffix == ".safetensors":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return open_file(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "open", as_another_account)
    with pytest.raises(InputError, match="may not read .*model.safetensors.*chown"):
        find(str(base_folder))
