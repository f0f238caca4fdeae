"""A command replaces only what kattn made, and writes whole files or none."""

import errno

import pytest
import tiny

from kattn_core.store.outputs import write_output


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
