"""A command replaces only what kattn made, and writes whole files or none."""

import errno
import json
import re
from pathlib import Path

import plotly.graph_objects as go
import pytest
import tiny

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.store.outputs import check_outputs, write_output


@pytest.mark.parametrize("command", ["scan --csv", "scan --instances", "scan --report", "tag --out"])
def test_a_users_file_is_never_replaced_but_our_own_is(command, run, sample, tmp_path):
    data = tiny.inline(tmp_path / "corpus.txt", sample.select(3))
    before = data.read_bytes()
    (tmp_path / "thesis.txt").write_text("mine", encoding="utf-8")
    for name, message in (("corpus.txt", "this command's input"), ("thesis.txt", "not as kattn wrote it")):
        code, _, err = run(f"{command} {name} --data corpus.txt --model MODEL")
        assert (code, message in err) == (2, True)
    assert (data.read_bytes(), (tmp_path / "thesis.txt").read_bytes()) == (before, b"mine")
    assert [run(f"{command} new.txt --data corpus.txt --model MODEL")[0] for _ in range(2)] == [0, 0]


def test_a_tagged_file_that_was_corrected_is_not_replaced(run, tmp_path):
    line = "tag --data sample --limit 2 --model MODEL --out tagged.txt"
    run(line)
    with (tmp_path / "tagged.txt").open("a", encoding="utf-8") as file:
        file.write("<부산:LC>에 갔다.\n")
    assert run(line)[0] == 2


def test_a_full_disk_leaves_the_earlier_export_whole(tmp_path):
    def parts():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    write_output(tmp_path / "a.csv", [b"whole"])
    with pytest.raises(OSError, match="No space"):
        write_output(tmp_path / "a.csv", parts())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a.csv": b"whole"}


@pytest.mark.parametrize("flag", ["--csv", "--instances", "--report"])
def test_an_export_with_notes_added_to_its_end_is_not_replaced(flag, run, tmp_path):
    line = f"scan --data sample --limit 3 --model MODEL {flag} export"
    assert run(line)[0] == 0
    edited = (tmp_path / "export").read_bytes() + b"my notes\r\n"
    (tmp_path / "export").write_bytes(edited)
    assert (run(line)[0], (tmp_path / "export").read_bytes()) == (2, edited)


def test_an_edit_made_while_the_work_runs_is_kept_and_so_is_the_work(tmp_path):
    def parts():
        (tmp_path / "a.csv").write_bytes(b"edited")
        yield b"second"

    write_output(tmp_path / "a.csv", [b"first"])
    with pytest.raises(InputError, match="it was kept. The new file is .*a-16367aac.csv"):
        write_output(tmp_path / "a.csv", parts())
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files == {"a.csv": b"edited", "a-16367aac.csv": b"second"}


def test_a_retouched_figure_is_not_replaced(tmp_path):
    figure = go.Figure(go.Scatter(x=[0], y=[1], mode="markers"), {"height": 200, "margin": {"t": 0}})
    for _ in range(2):
        kattn.save_figure(figure, tmp_path / "a.svg")
    (tmp_path / "a.svg").write_bytes(b"<svg>retouched</svg>")
    with pytest.raises(InputError, match="it was kept"):
        kattn.save_figure(figure, tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_bytes() == b"<svg>retouched</svg>"


def test_with_a_full_home_an_output_is_written_and_stays_ours(run, home, monkeypatch):
    write_text = Path.write_text

    def on_a_full_home(path, *arguments, **keywords):
        if path.is_relative_to(home):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "write_text", on_a_full_home)
    assert [run(f"tag --data sample --limit {limit} --model MODEL --out tagged.txt")[0] for limit in (1, 2)] == [0, 0]


@pytest.mark.parametrize("damage", [lambda text: text[:-8], lambda text: "\0\0" + text[9:]])
def test_a_damaged_record_keeps_what_it_still_holds(damage, home, tmp_path):
    write_output(tmp_path / "a.csv", [b"first"])
    record = home / "written.json"
    record.write_text(damage(record.read_text(encoding="utf-8").replace("]", "]    ")), encoding="utf-8")
    check_outputs([str(tmp_path / "a.csv")])
    write_output(tmp_path / "a.csv", [b"second"])
    assert len(json.loads(record.read_text(encoding="utf-8"))["sha256"]) == 2


@pytest.mark.parametrize("content", ['{"version": 1, "sha256": 5}', '{"version": 1, "sha256": null}', "[]", ""])
def test_a_record_with_nothing_left_is_begun_again(content, home, tmp_path):
    home.mkdir()
    (home / "written.json").write_text(content, encoding="utf-8")
    for version in (b"first", b"second"):
        write_output(tmp_path / "a.csv", [version])
    assert (tmp_path / "a.csv").read_bytes() == b"second"


ON_THE_SAMPLE = "--data sample --limit 3 --model MODEL"
TO_FOLDERS = [
    f"scan {ON_THE_SAMPLE} --out",
    f"export {ON_THE_SAMPLE} --out",
    "fit-characters --data few.txt --eval-data few.txt --model MODEL --out",
    "train --base MODEL --data sample --eval-data sample --limit 8 --epochs 1 --character-head no --out",
]


@pytest.fixture
def few(sample, tmp_path):
    """A small corpus, and a file in which no folder can be made."""
    tiny.inline(tmp_path / "few.txt", sample.select(6))


@pytest.mark.usefixtures("few")
@pytest.mark.parametrize(
    "command",
    [
        *TO_FOLDERS,
        f"tag {ON_THE_SAMPLE} --to xlsx --out",
        f"scan {ON_THE_SAMPLE} --csv",
        f"atlas {ON_THE_SAMPLE} --csv",
        f"explain {ON_THE_SAMPLE} --csv",
    ],
)
def test_a_home_that_cant_be_written_stops_no_work_whose_output_goes_elsewhere(command, run, tmp_path, monkeypatch):
    monkeypatch.setenv("KATTN_HOME", str(tmp_path / "few.txt" / "home"))
    code, out, err = run(f"{command} made")
    assert code == 0, err
    assert Path("made").exists() and ".part" not in out


@pytest.mark.usefixtures("few")
@pytest.mark.parametrize("command", TO_FOLDERS)
def test_a_folder_that_cant_be_made_is_refused_before_the_work(command, run):
    code, _, err = run(f"{command} few.txt/made")
    assert code == 2 and re.search(r"Can't (write in|use) \S*few.txt.*: Not a directory", err)


def test_a_folder_that_cant_be_written_is_refused_before_the_work(tmp_path, monkeypatch):
    def read_only(path, _):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "write_bytes", read_only)
    with pytest.raises(InputError, match="Can't write in .*: Read-only file system"):
        check_outputs([str(tmp_path / "a.csv")])
