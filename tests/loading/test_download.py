"""Fetching models from a hub that serves them through Xet, as users' machines do."""

import json
import shutil
import subprocess
import sys

import pytest
import tiny
import torch
from huggingface_hub import constants
from mock_hub import COMMIT
from safetensors.torch import save_file

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.base.processes import start_module
from kattn_core.loading.finding import awaits_download


@pytest.fixture
def served(mock_hub, tmp_path, monkeypatch):
    """A model of a few megabytes, so that its weights come in several blocks."""
    for name, value in mock_hub.environment(tmp_path / "cache").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache/hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    return tiny.save(mock_hub.root / "models/lab/tagger", vocab_size=30_000)


def test_a_download_reports_progress_can_be_stopped_and_then_needs_no_hub(served, mock_hub, tmp_path):
    def stop(step):
        if any(path.startswith("/block/") for path in mock_hub.asked):
            raise KeyboardInterrupt

    mock_hub.flowing.clear()
    with pytest.raises(KeyboardInterrupt):
        kattn.load_model("lab/tagger", progress=stop)
    assert awaits_download("lab/tagger") and not list(tmp_path.rglob("*.incomplete"))
    mock_hub.flowing.set()
    steps = []
    model = kattn.load_model("lab/tagger", progress=steps.append)
    assert (steps[0].done, steps[-1].done, steps[-1].total) == (0, 4, 4)
    torch.testing.assert_close(model.network.state_dict(), tiny.eager(served).state_dict())
    mock_hub.asked.clear()
    assert kattn.load_model("lab/tagger").info.revision == COMMIT and mock_hub.asked == []


@pytest.mark.parametrize("fetched", [["config.json"], ["config.json", "model.safetensors"]])
def test_a_cache_that_another_program_filled_in_part_is_completed(served, fetched):
    script = f"from huggingface_hub import hf_hub_download as get; [get('lab/tagger', name) for name in {fetched}]"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert kattn.analyze(kattn.load_model("lab/tagger"), "부산에 갔다.").tokens[0].text == "부산"


@pytest.mark.parametrize("network", ["", "0_Transformer"])
def test_an_embedders_modules_come_with_it_and_only_its_similarities_need_them(served, mock_hub, network):
    folder = served.with_name("embedder")
    shutil.copytree(served, folder / network)
    paths = {"Transformer": network, "Pooling": "1_Pooling", "Dense": "2_Dense"}
    files = {
        "modules.json": [
            {"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()
        ],
        "1_Pooling/config.json": {"pooling_mode_cls_token": True},
        "2_Dense/config.json": {"in_features": 32, "out_features": 8, "bias": False},
        "onnx/config.json": {},
    } | ({"config.json": {"__version__": "1.2.0"}} if network else {})
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content), encoding="utf-8")
    save_file({"linear.weight": torch.randn(8, 32)}, folder / "2_Dense/model.safetensors")

    def similarity(name):
        return kattn.explain(kattn.load_model(name), "부산에 갔다.", second="서울에 왔다.", cut=0)["margin"]

    assert similarity("lab/embedder") == similarity(folder) and not any("onnx" in path for path in mock_hub.asked)
    shutil.rmtree(kattn.load_model("lab/embedder").checkpoint.modules[1][1])
    mock_hub.status = 429
    assert kattn.attend(kattn.load_model("lab/embedder"), "부산에 갔다.").labels[0] == "부산"
    with pytest.raises(InputError, match="lacks 1_Pooling/config.json"):
        similarity("lab/embedder")
    mock_hub.status = None
    assert similarity("lab/embedder") == similarity(folder)


def test_a_chat_template_comes_with_its_model_and_is_added_to_an_earlier_download(served):
    (served / "chat_template.jinja").write_text("{{ messages[0].content }}", encoding="utf-8")
    name = f"lab/{served.name}"
    (kattn.load_model(name).checkpoint.folder / "chat_template.jinja").unlink()
    assert kattn.load_model(name).tokenizer.chat_template == "{{ messages[0].content }}"


def test_the_type_is_checked_before_the_weights_are_fetched(served, mock_hub):
    tiny.edited(served, served.with_name("other"), model_type="t5")
    with pytest.raises(InputError, match="lab/other is of type 't5'"):
        kattn.load_model("lab/other")
    assert not any("safetensors" in path for path in mock_hub.asked)


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("lab/gated", None, "lab/gated is gated. Accept its terms"),
        ("lab/nothing", None, "neither here nor on the Hugging Face hub"),
        ("lab/tagger", 429, "is limiting requests"),
        ("lab/tagger", 403, r"refused to give lab/tagger \(HTTP 403\)"),
    ],
)
def test_each_refusal_gets_its_own_sentence(served, mock_hub, name, status, message):
    shutil.copytree(served, served.with_name("gated"))
    mock_hub.status = status
    with pytest.raises(InputError, match=message):
        kattn.load_model(name)


def test_no_network_gets_its_own_sentence(served, mock_hub):
    mock_hub.__exit__()
    with pytest.raises(InputError, match="Can't download lab/tagger: the Hugging Face hub is out of reach"):
        kattn.load_model("lab/tagger")


def test_snapshot_download_cant_be_stopped_from_its_progress_which_is_why_it_has_a_process(served):
    script = """
from huggingface_hub import snapshot_download
from pathlib import Path
from tqdm import tqdm
import os

class Stopping(tqdm):
    def update(self, n=1):
        if self.unit == "B" and n > 10**5:
            print("asked to stop", flush=True)
            raise KeyboardInterrupt

folder = snapshot_download("lab/tagger", allow_patterns="*.safetensors", tqdm_class=Stopping)
print(os.listdir(folder), flush=True)
os._exit(0)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stdout
    assert "asked to stop" in printed and "model.safetensors" in printed


def test_a_download_ends_with_whoever_asked_for_it(served, mock_hub, tmp_path):
    mock_hub.flowing.clear()
    child = start_module(
        "kattn_core.loading.finding", "lab/tagger", "main", constants.HF_HUB_CACHE, stdout=subprocess.PIPE
    )
    for _ in child.stdout:
        if any(path.startswith("/block/") for path in mock_hub.asked):
            break
    child.stdout.close()
    assert child.wait(timeout=60) == 1 and not list(tmp_path.rglob("*.incomplete"))
