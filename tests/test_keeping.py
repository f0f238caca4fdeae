import csv
import io
import json
import re
import zipfile

import numpy as np
import pytest

import kattn_core as kattn
from kattn_core import Corpus, InputError, Sentence, Span
from kattn_core.figures.charts import distribution_figure
from kattn_core.figures.rows import raw_rows, top_head_rows
from kattn_core.studies import repository
from kattn_core.studies.scan import Scanner
from kattn_core.studies.tables import heatmap_table, to_csv

MARKUP = '=SUM(A1) </script><b>굵게</b> & "부산에" $x$'


@pytest.fixture(scope="module")
def saved(tagger, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "scan"
    return folder, kattn.scan(tagger, sample, out=folder).to_json()


def test_a_saved_scan_equals_one_in_memory_and_needs_no_model(saved, tagger, sample):
    folder, summary = saved
    assert summary == kattn.scan(tagger, sample).to_json() == kattn.open_scan(folder).to_json()
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    assert (manifest["version"], manifest["data_hash"], manifest["model"]["revision"]) == (
        1,
        sample.fingerprint,
        tagger.info.revision,
    )
    assert {path.suffix for path in folder.iterdir()} == {".json", ".parquet"}


def test_an_interrupted_scan_resumes_and_is_not_listed(saved, tagger, sample, home):
    def interrupt(step):
        if step.done > 100:
            raise KeyboardInterrupt

    scanner, steps = Scanner(tagger, sample), []
    folder = repository.kept_folder(scanner.manifest.id)
    with pytest.raises(KeyboardInterrupt):
        scanner.run(folder, interrupt)
    assert repository.kept_scans() == {}
    assert any(note.startswith("So far") for note in kattn.open_scan(folder).notes())
    assert scanner.run(folder, steps.append).to_json() == saved[1]
    assert steps[0].done > 100
    assert list(repository.kept_scans()) == [scanner.manifest.id]


def test_a_scan_too_large_for_memory_gives_the_same_numbers(saved, monkeypatch):
    monkeypatch.setattr("kattn_core.studies.readings._IN_MEMORY_BYTES", 1000)
    assert kattn.open_scan(saved[0]).to_json() == saved[1]


def test_shards_merge_into_the_whole(saved, tagger, sample, tmp_path):
    shards = [tmp_path / "one", tmp_path / "two"]
    for index, folder in enumerate(shards):
        Scanner(tagger, sample).run(folder, shard=(index, 2))
    assert repository.merge_scans(shards, tmp_path / "all").to_json() == saved[1]
    with pytest.raises(InputError, match="2 of 4 chunks"):
        repository.merge_scans(shards[:1], tmp_path / "half")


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
        (lambda name, data: data.replace(b'"version": 1', b'"version": 9'), "version 9.*Upgrade"),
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
    assert list((home / "scans").iterdir()) == []


@pytest.fixture(scope="module")
def hostile(bert):
    start = MARKUP.index("부산")
    return kattn.scan(bert, Corpus("<i>name</i>", (Sentence(MARKUP, (Span(start, start + 2, "<u>"),), "@id"),)))


def test_csv_keeps_text_as_text_and_numbers_as_numbers(hostile, saved):
    data = to_csv(hostile.instances())
    assert data.startswith(b"\xef\xbb\xbf")
    row = next(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert (row["text"], row["sentence_id"], row["entities"]) == (f"'{MARKUP}", "'@id", "부산")
    cells = list(csv.DictReader(io.StringIO(to_csv(heatmap_table(saved[1])).decode("utf-8-sig"))))
    assert min(float(cell["excess"]) for cell in cells) < 0
    assert float(cells[6]["mean"]) == pytest.approx(saved[1]["patterns"]["cohesion"]["mean"][1][2])


def test_a_tables_csv_holds_numbers_not_their_display(saved):
    best = saved[1]["patterns"]["cohesion"]["top_heads"][0] | {"layer": 8, "head": 10}
    [row] = raw_rows(top_head_rows("Cohesion", [best]))
    assert (row["Layer.head layer"], row["Layer.head head"], row["Excess [95%] low"]) == (8, 10, best["excess_low"])


def test_a_saturated_head_has_a_distribution():
    assert sum(distribution_figure({"Score": np.float32([1, 0.9999999, 0.9999995])}, "").data[0].y) == 3


def test_the_report_is_self_contained_and_keeps_markup_as_text(hostile):
    page = kattn.report(hostile)
    body = page[page.index("<body>") :]
    assert not re.search("<(b|i|u)>", body)
    assert "&lt;/script&gt;&lt;b&gt;굵게" in body
    assert not re.search(r"<(script|link|img)[^>]*(src|href)=", body)
