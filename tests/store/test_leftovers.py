"""A killed writer's temporary file goes at the next write in its folder, and a living writer's stays."""

import os
import subprocess
import sys
import time
from pathlib import Path

from kattn_core.store.storage import atomically, scratch_folder, write_json

KILLED = """import os, pathlib, sys
from kattn_core.store.storage import atomically
with atomically(pathlib.Path(sys.argv[1])) as path:
    path.write_bytes(b"half")
    os._exit(9)"""


def test_a_killed_writers_file_goes(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.csv"])
    assert len(list(tmp_path.glob("*.part"))) == 1
    with atomically(tmp_path / "living.csv") as living:
        living.write_bytes(b"whole")
        write_json(tmp_path / "other.json", {})
    assert sorted(os.listdir(tmp_path)) == ["living.csv", "other.json"]


def test_another_machines_file_goes_after_a_day_and_another_programs_never(tmp_path):
    ours, theirs = [".a.csv.0123abcd.part", ".a.csv.0123abcd-00000000-7.part"], ["film.mp4.part", ".film.mp4.part"]
    for name in (*ours, *theirs):
        (tmp_path / name).touch()
    write_json(tmp_path / "other.json", {})
    assert len(os.listdir(tmp_path)) == 5
    for name in (*ours, *theirs):
        os.utime(tmp_path / name, (0, time.time() - 25 * 3600))
    write_json(tmp_path / "other.json", {})
    assert set(os.listdir(tmp_path)) == {*theirs, "other.json"}


def test_a_killed_runs_scratch_folder_is_private_and_goes(home):
    code = "import os; from kattn_core.store.storage import scratch_folder; kept = scratch_folder(); os._exit(9)"
    subprocess.run([sys.executable, "-c", code])
    (left,) = home.iterdir()
    assert os.name == "nt" or not left.stat().st_mode & 0o077
    with scratch_folder() as folder:
        assert list(home.iterdir()) == [Path(folder)]
