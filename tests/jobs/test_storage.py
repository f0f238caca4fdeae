import json
import shutil

import pytest
import tiny

from kattn_core import InputError
from kattn_core.corpora.options import ReadOptions
from kattn_core.jobs import queue, stored
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.queue import Order
from kattn_core.jobs.uploads import keep_upload, open_source
from kattn_core.loading import registry

pytestmark = pytest.mark.usefixtures("home")


def test_what_is_stored_is_listed_and_deleted(run, tagger_folder, home, tmp_path):
    run("scan --data sample --limit 3 --model MODEL")
    open_source(keep_upload([("기사.txt", "부산에 갔다.".encode())], ReadOptions()))
    tiny.edited(tagger_folder, home / "models/own")
    for name in ("elsewhere", "gone"):
        registry.add(str(tiny.edited(tagger_folder, tmp_path / name)))
    shutil.rmtree(tmp_path / "gone")
    queue.cancel(queue.submit("scan", "mine", Order(), "short"))
    items = json.loads(run("stored --json")[1])["items"]
    assert [item["kind"] for item in items] == ["scan", "upload", "model", "model", "model", "job"]
    assert all(item["name"] and item["date"] and item["bytes"] for item in (*items[:3], items[-1]))
    assert json.loads(run("stored --json --delete", *(item["id"] for item in items))[1])["items"] == []
    assert [list((home / folder).iterdir()) for folder in ("scans", "uploads", "models")] == [[], [], []]
    assert (tmp_path / "elsewhere/model.safetensors").exists()


def test_a_refused_upload_is_not_kept(home):
    with pytest.raises(InputError, match="PDF"):
        open_source(keep_upload([("paper.txt", b"%PDF-1.7")], ReadOptions()))
    assert list((home / "uploads").iterdir()) == []


def test_the_owner_can_cap_the_total(monkeypatch):
    keep_upload([("a.txt", b"a" * 900)], ReadOptions())
    monkeypatch.setenv("KATTN_STORAGE_GB", "0.00001")
    stored.require_room(100)
    with pytest.raises(InputError, match="KATTN_STORAGE_GB allows 10.0 kB"):
        stored.require_room(9500)
    monkeypatch.setenv("KATTN_STORAGE_GB", "plenty")
    with pytest.raises(InputError, match="'plenty'"):
        stored.require_room()


def test_a_model_is_deleted_even_when_the_list_cant_be_rewritten(tagger_folder, home):
    tiny.edited(tagger_folder, home / "models/own")
    (home / "models.json").write_bytes(b"damaged")
    deletion_of(["model:own"]).carry_out()
    assert not (home / "models/own").exists()
