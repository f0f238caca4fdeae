import io
import json
import shutil
import zipfile

import pytest
import tiny

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.base.messages import worded
from kattn_core.corpora.files import read_files
from kattn_core.scans import repository
from kattn_core.scans.scanner import Scanner
from kattn_core.scoring.options import WithScoring


@pytest.fixture(scope="module")
def saved(tagger, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "scan"
    return folder, kattn.scan(tagger, sample, out=folder).to_json()


def test_a_saved_scan_equals_one_in_memory_and_needs_no_model(saved, tagger, sample):
    folder, summary = saved
    assert summary == kattn.scan(tagger, sample).to_json() == kattn.open_scan(folder).to_json()
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    assert (manifest["version"], manifest["data_hash"], manifest["model"]["revision"]) == (
        3,
        sample.fingerprint,
        tagger.info.revision,
    )
    assert {path.suffix for path in folder.iterdir()} == {".json", ".parquet"}


def test_an_interrupted_scan_resumes_and_is_not_listed(saved, tagger, sample, home):
    def interrupt(step):
        if step.done > 100:
            raise KeyboardInterrupt

    scanner, steps = Scanner(tagger, sample, WithScoring()), []
    folder = repository.kept_folder(scanner.manifest.id)
    with pytest.raises(KeyboardInterrupt):
        kattn.scan(tagger, sample, out=folder, progress=interrupt)
    assert repository.kept_scans() == {}
    assert any(note.startswith("So far") for note in kattn.open_scan(folder).notes())
    resumed = kattn.scan(tagger, sample, out=folder, progress=steps.append).to_json()
    # This KATTN_HOME doesn't know what the tagger was trained on.
    assert resumed == saved[1] | {"notes": [note for note in saved[1]["notes"] if "training data" not in note]}
    assert steps[0].done > 100
    assert list(repository.kept_scans()) == [scanner.manifest.id]


def test_a_scan_too_large_for_memory_gives_the_same_numbers(saved, monkeypatch):
    monkeypatch.setattr("kattn_core.scans.instances._IN_MEMORY_BYTES", 1000)
    assert kattn.open_scan(saved[0]).to_json() == saved[1]


def test_a_folder_with_another_scan_is_left_alone(saved, tagger, sample):
    with pytest.raises(InputError, match="already holds another scan"):
        kattn.scan(tagger, sample, min_distance=3, out=saved[0])
    assert kattn.open_scan(saved[0]).to_json() == saved[1]


def test_export_and_import(saved, home, tmp_path):
    packed = repository.export_scan(saved[0])
    (tmp_path / "scan.zip").write_bytes(packed)
    scan_id = repository.import_scan(packed, "scan.zip")
    assert (
        kattn.open_scan(repository.kept_folder(scan_id)).to_json()
        == kattn.open_scan(tmp_path / "scan.zip").to_json()
        == saved[1]
    )
    assert repository.import_scan(packed, "again.zip") == scan_id


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda name, data: data.replace(b'"version": 3', b'"version": 9'), "version 9.*Upgrade"),
        (lambda name, data: data.replace(b'"layers"', b'"depth"') if name.endswith("json") else data, "damaged"),
        (lambda name, data: data[:100] if name.endswith("1.parquet") else data, "damaged"),
        (lambda name, data: None if name.endswith("1.parquet") else data, "unfinished"),
        (lambda name, data: None if name.endswith("json") else data, "not an exported scan"),
    ],
)
def test_a_bad_import_is_refused_whole(saved, home, change, message):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path in saved[0].iterdir():
            if (data := change(path.name, path.read_bytes())) is not None:
                archive.writestr(path.name, data)
    with pytest.raises(InputError, match=message):
        repository.import_scan(packed.getvalue(), "bad.zip")
    assert [*home.glob("scans/*"), *home.rglob("chunk-*")] == []


def test_a_scan_given_as_a_corpus_is_refused_as_a_scan(saved, tmp_path):
    (tmp_path / "scan.zip").write_bytes(repository.export_scan(saved[0]))
    for source in (tmp_path / "scan.zip", saved[0]):
        with pytest.raises(InputError, match="is a saved scan, not a corpus. Open it with --saved"):
            kattn.read_corpus(source)
    with pytest.raises(InputError) as refusal:
        read_files([("scan.zip", (tmp_path / "scan.zip").read_bytes())])
    assert "under Saved scans" in worded(refusal.value.message)


@pytest.fixture
def shards(run, tmp_path, monkeypatch):
    """Made in turn, with nothing in common, which torchrun's processes can't be."""
    for part in (1, 2):
        with monkeypatch.context() as machine:
            machine.setenv("KATTN_HOME", str(tmp_path / f"home-{part}"))
            assert run(f"scan --data sample --model MODEL --shard {part}/2 --out part-{part}")[0] == 0


@pytest.mark.usefixtures("shards")
def test_shards_merge_into_the_whole_and_a_refusal_writes_nothing(saved, run, tmp_path):
    before = {path: path.read_bytes() for path in (tmp_path / "part-1").iterdir()}
    run("scan --data sample --limit 3 --model MODEL --out other")
    for line, message in (("part-1 other", "differ in model, data"), ("part-1", "2 of 4 chunks")):
        code, _, err = run(f"merge {line} --out part-1")
        assert (code, message in err) == (2, True)
    assert {path: path.read_bytes() for path in (tmp_path / "part-1").iterdir()} == before
    for out in ("all", "part-1"):
        assert json.loads(run(f"merge part-1 part-2 --out {out} --json")[1])["patterns"] == saved[1]["patterns"]


def flip_a_bit(folder):
    data = bytearray((folder / "chunk-000001.parquet").read_bytes())
    data[len(data) // 2] ^= 1
    (folder / "chunk-000001.parquet").write_bytes(data)


def copy_over(folder):
    shutil.copy(folder / "chunk-000000.parquet", folder / "chunk-000001.parquet")


@pytest.mark.parametrize("damage", [flip_a_bit, copy_over])
def test_a_damaged_chunk_is_refused_and_then_scanned_again(damage, saved, tagger, sample, tmp_path):
    folder, steps = shutil.copytree(saved[0], tmp_path / "scan"), []
    damage(folder)
    with pytest.raises(InputError, match="chunk-000001.parquet of the scan scan is damaged"):
        kattn.open_scan(folder)
    (folder / "chunk-000003.parquet").unlink()
    assert kattn.scan(tagger, sample, out=folder, progress=steps.append).to_json() == saved[1]
    assert len(steps) == 3


def test_a_scan_is_known_by_its_contents_and_not_by_names(run, tagger_folder, sample, tmp_path, home):
    tiny.edited(tagger_folder, tmp_path / "m")
    shutil.copy(tiny.inline(tmp_path / "a.txt", sample.select(5)), tmp_path / "renamed.txt")
    lines = ["--model m --data a.txt", "--model ./m --data renamed.txt", "--model m --data a.txt --weighting raw"]
    first, second, other = (json.loads(run(f"scan --json {line}")[1]) for line in lines)
    first_id, second_id, other_id = (kattn.open_scan(each["path"]).manifest.id for each in (first, second, other))
    assert first_id == second_id != other_id
    assert second["data"] == kattn.open_scan(second["path"]).manifest.data == "renamed.txt"
    assert json.loads(run(f"scan --json {lines[0]}")[1])["path"] == first["path"]


def test_a_sample_takes_a_seed(run):
    hashes = [
        json.loads(run(f"scan --data sample --sample 5 --model MODEL --json {seed}")[1])["data_hash"]
        for seed in ("", "--seed 0", "--seed 1")
    ]
    assert hashes[0] == hashes[1] != hashes[2]


def test_chunks_are_bounded_by_instances(bert):
    document = Sentence("가 나 " * 120, tuple(Span(4 * n, 4 * n + 1, "PS") for n in range(120)))
    assert Scanner(bert, Corpus("documents", (document,) * 8), WithScoring()).manifest.chunks == 8
