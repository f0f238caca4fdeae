import os
import subprocess
import sys

import pytest

SCRIPT = """
import kattn_core as kattn
from kattn_core.cli.main import main

print(main(["analyze", "부산"]), len(kattn.read_corpus("sample")) > 0)
try:
    kattn.load_model
except kattn.InputError as error:
    print(error)
"""


@pytest.mark.slow
def test_a_torchvision_for_another_torch_gets_one_line_with_the_remedy(tmp_path):
    files = {
        "torchvision/__init__.py": 'raise RuntimeError("operator torchvision::nms does not exist")',
        "torchvision-0.26.0.dist-info/METADATA": "Name: torchvision\nVersion: 0.26.0\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    done = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, encoding="utf-8")
    ending, by_the_library = done.stdout.splitlines()
    assert ending == "2 True" and done.stderr == f"kattn: {by_the_library}\n"
    assert "nms does not exist" in by_the_library and "pip uninstall torchvision" in by_the_library
