"""What the first release answered, later ones still answer. They may add keys, and reword prose."""

import json
import shutil
from pathlib import Path

import pytest

import kattn_core as kattn
from kattn_core.cli.main import main
from released import cases

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text(encoding="utf-8"))
PROSE = {"notes", "sentence", "reason", "path"}


@pytest.fixture(autouse=True)
def _in_the_stored_home(home, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "stored/version-1", home)
    monkeypatch.chdir(home)


def differences(recorded, now, place=""):
    if isinstance(recorded, dict) and isinstance(now, dict):
        for key, value in recorded.items():
            if key not in now:
                yield f"{place}/{key} is gone"
            elif key in PROSE and isinstance(value, str | list):
                if not isinstance(now[key], type(value)) or not all(isinstance(part, str) for part in now[key]):
                    yield f"{place}/{key} is no longer text"
            else:
                yield from differences(value, now[key], f"{place}/{key}")
    elif isinstance(recorded, list) and isinstance(now, list) and len(recorded) == len(now):
        for index, pair in enumerate(zip(recorded, now, strict=True)):
            yield from differences(*pair, f"{place}/{index}")
    elif now != (pytest.approx(recorded, abs=2e-5) if isinstance(recorded, float) else recorded):
        yield f"{place} was {str(recorded)[:80]}, and is {str(now)[:80]}"


def shape(value):
    return {key: shape(part) for key, part in value.items()} if isinstance(value, dict) else None


def test_a_changed_answer_is_noticed():
    recorded = {"a": [1.0, 2.0], "b": 1, "notes": ["x"]}
    assert list(differences(recorded, recorded | {"new": 0, "notes": ["y", "z"]})) == []
    assert len(list(differences(recorded, {"a": [1.0, 2.1], "notes": [{}]}))) == 3


@pytest.mark.parametrize("name", cases.COMMANDS)
def test_a_commands_json(name):
    recorded, now = RECORDED["commands"][name], cases.command(cases.COMMANDS[name])
    if name == "train":  # the weights that training reaches differ between processors
        recorded, now = shape(recorded), shape(now)
    assert list(differences(recorded, now)) == []


def test_the_librarys_results():
    assert list(differences(RECORDED["library"], json.loads(json.dumps(cases.library())))) == []


def test_every_public_name_is_still_there():
    assert [name for name in RECORDED["names"] if name not in kattn.__all__ or not getattr(kattn, name)] == []


@pytest.mark.parametrize("name", RECORDED["flags"])
def test_every_flag_is_still_there(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    offered = capsys.readouterr().out.split()
    assert [flag for flag in RECORDED["flags"][name] if flag not in offered] == []
