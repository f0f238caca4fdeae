"""Installs the wheel, and the project from its git URL, and uses each from another folder with no network.

Run it with the project's own environment, which lends the dependencies, after the tests have fetched the starter.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from browsing import Server, launch, settle, visitor  # noqa: E402
from playwright.sync_api import expect, sync_playwright  # noqa: E402


def install(folder: Path, requirement: str) -> tuple[Path, set[str]]:
    """The `kattn` command, and the files of its package."""
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", str(folder / "bin/python")]
    subprocess.run([*pip, "install", "-q", "--no-deps", "--no-compile", requirement], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    files = {path.relative_to(packages).as_posix() for path in (packages / "kattn_core").rglob("*") if path.is_file()}
    (packages / "lent.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    return folder / "bin/kattn", files


def use(command: Path, home: Path) -> None:
    with Server(home, command=[command], HF_HUB_OFFLINE="1") as server, sync_playwright() as playwright:
        page = visitor(launch(playwright))
        for name in ("corpus", "", "why", "heads", "compare", "basics", "tag", "models"):
            page.goto(server.address(name, n=20))
            drawn = ".js-plotly-plot, iframe, .kattn-tokens, .kattn-metrics"
            expect(page.locator("[data-testid=stFileUploader]" if name == "tag" else drawn).first).to_be_visible()
            settle(page) if name else expect(page.locator("mark").first).to_be_visible()
            expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
        assert page.outside == []


def analyse(command: Path, home: Path) -> None:
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "KATTN_HOME": str(home)}
    printed = subprocess.check_output([command, "analyze", "부산에 갔다.", "--json"], cwd=home.parent, env=environment)
    assert [entity["text"] for entity in json.loads(printed)["entities"]] == ["부산"]


with tempfile.TemporaryDirectory() as temporary:
    stage = Path(temporary)
    subprocess.run([sys.executable, "-m", "build", "-q", "--wheel", "--outdir", stage, ROOT], check=True)
    [wheel] = stage.glob("*.whl")
    assert {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == {
        "kattn_core"
    }
    from_wheel, wheel_files = install(stage / "wheel", str(wheel))
    from_git, git_files = install(stage / "git", f"git+{ROOT.as_uri()}")
    assert wheel_files == git_files, wheel_files ^ git_files
    use(from_wheel, stage / "home")
    analyse(from_git, stage / "home")
    print("The wheel serves every page, and the git URL installs the same files and analyses a sentence.")
