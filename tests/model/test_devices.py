"""Choosing among cards, on stand-ins that fail as torch's source says that cards do, and turns on Apple's GPU."""

import gc
import os
import shutil
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
import tiny
import torch
from safetensors.torch import load_file
from torch.utils._python_dispatch import TorchDispatchMode

import kattn_core as kattn
from kattn_core import InputError
from kattn_core.base import processes
from kattn_core.jobs.deleting import deletion_of
from kattn_core.loading import network
from kattn_core.loading.cache import ModelCache
from kattn_core.loading.options import ModelOptions
from kattn_core.model import devices
from kattn_core.training.fit import arguments_on

CudaError = getattr(torch, "AcceleratorError", RuntimeError)  # by torch's version
FULL = CudaError("CUDA error: out of memory")
BROKEN = CudaError("CUDA error: no kernel image is available for execution on the device")


@pytest.fixture(autouse=True)
def _undecided():
    devices._best_device.cache_clear()
    yield
    devices._best_device.cache_clear()


@pytest.fixture
def cards(monkeypatch):
    """Each card is its free bytes and its fault. Gives the list of the cards that were touched."""

    def install(*present):
        touched, ones = [], torch.ones

        def ones_on(*size, device="cpu", **keywords):
            if str(device).startswith("cuda"):
                touched.append(device)
                if fault := present[torch.device(device).index or 0][1]:
                    raise fault
            return ones(*size, **keywords)

        monkeypatch.setattr(torch, "ones", ones_on)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(present))
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=index))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda uuid: present[int(uuid.removeprefix("GPU-"))])
        monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda card: SimpleNamespace(free=card[0]))
        return touched

    return install


@pytest.mark.parametrize("name", [None, "cuda"])
def test_the_freest_card_is_taken_and_no_other_is_touched(name, cards):
    touched = cards((1, FULL), (5, None), (9, None))
    assert (devices.choose_device(name), touched) == ("cuda:2", ["cuda:2"])


def test_a_broken_first_card_leaves_the_others(cards):
    cards((9, BROKEN), (5, None))
    assert devices.choose_device() == devices.choose_device("cuda:1") == "cuda:1"
    with pytest.raises(InputError, match="can't run on it .*no kernel image"):
        devices.choose_device("cuda:0")
    with pytest.raises(InputError, match="no device 'cuda:2' here. Choose from: cuda:0, cuda:1, cpu"):
        devices.choose_device("cuda:2")


def test_a_full_card_is_not_blamed_on_the_driver(cards):
    cards((0, FULL))
    assert devices.choose_device() == "cpu"
    assert "cuda:0 is not used, as its memory is full" in devices.device_notes("cpu")[1]


def test_a_build_without_cuda_is_explained(monkeypatch):
    monkeypatch.setattr(devices.shutil, "which", lambda _: "/usr/bin/nvidia-smi")
    monkeypatch.setattr(devices.platform, "system", lambda: "Linux")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(InputError, match="no device 'cuda'.*has no CUDA"):
        devices.choose_device("cuda")


def test_asking_for_the_cpu_never_touches_cuda(cards, run, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    touched = cards((9, None))
    assert (devices.choose_device("cpu"), devices.device_notes("cpu"), touched) == ("cpu", ("Running on: CPU.",), [])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert run("analyze 부산에 --model MODEL --device cpu")[0] == 0
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"  # for transformers' trainer and torch's optimizers


def test_training_keeps_to_the_chosen_card(monkeypatch, tmp_path):
    chosen = []
    monkeypatch.setattr(torch.cuda, "set_device", chosen.append)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: torch.device(chosen[-1]).index)
    arguments = arguments_on("cuda:1", output_dir=str(tmp_path), report_to="none")
    assert (str(arguments.device), arguments.n_gpu, chosen) == ("cuda:1", 1, ["cuda:1"])


def test_on_a_mac_no_two_threads_are_ever_inside_torch(bert, monkeypatch):
    inside, together, kernels = set(), [], set()

    class Watching(TorchDispatchMode):
        """Sees each kernel, those of a backward pass too."""

        def __torch_dispatch__(self, kernel, _types, arguments=(), keywords=None):
            inside.add(threading.get_ident())
            time.sleep(0)
            together.append(len(inside))
            kernels.add(str(kernel))
            try:
                return kernel(*arguments, **keywords or {})
            finally:
                inside.remove(threading.get_ident())

    def margin(_):
        with Watching():
            kattn.attend(bert, "부산에 갔다.")
            return kattn.explain(bert, "부산에 갔다.", span=kattn.Span(0, 2, "LC"))["margin"]

    alone = margin(0)
    monkeypatch.setattr(processes, "sys", SimpleNamespace(platform="darwin"))
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(margin, range(3))) == [alone] * 3
    assert max(together) == 1 and any("backward" in kernel for kernel in kernels)


def test_a_model_is_unloaded_before_its_files_are_deleted(home, monkeypatch):
    tiny.save(home / "models/mine")
    cache = ModelCache(size=2)
    loaded = weakref.ref(cache.load("mine", ModelOptions()).network)
    was_loaded = []
    monkeypatch.setattr(shutil, "rmtree", lambda _: was_loaded.append(loaded() is not None))
    deletion_of(["model:mine"]).carry_out()
    assert was_loaded == [False]


@pytest.mark.skipif(sys.platform != "linux", reason="reads this process's mapped files")
def test_on_windows_no_process_keeps_a_weights_file_mapped(tmp_path, monkeypatch):
    folder = tiny.save(tmp_path / "old")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    monkeypatch.setattr(network, "sys", SimpleNamespace(platform="win32"))
    model = kattn.load_model(folder, device="cpu")
    gc.collect()
    assert model.tags and "old/pytorch_model.bin" not in Path("/proc/self/maps").read_text(encoding="utf-8")
