"""Builds the Dockerfile with buildah, and uses the image as docs/deploy.md says. `make image` runs it.

It needs root, Debian's buildah and mmdebstrap, and port 8501, but no Docker engine and no image registry: the base
image's stand-in is Debian 12 with its own Python 3.11. Arguments are build arguments, such as TORCH=cuda.
"""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from browsing import launch, type_sentence, visitor, wait_until  # noqa: E402
from playwright.sync_api import expect, sync_playwright  # noqa: E402

PORT = 8501
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


class Buildah:
    """With all its storage in `stage`."""

    def __init__(self, stage: Path) -> None:
        self.command = ["buildah", "--storage-driver", "vfs", "--root", stage / "images", "--runroot", stage / "run"]
        os.environ["BUILDAH_ISOLATION"] = "chroot"

    def __call__(self, *arguments: object) -> str:
        return subprocess.check_output([*self.command, *map(str, arguments)], text=True).strip()


def make_stand_in(buildah: Buildah, stage: Path) -> None:
    """It reaches packages and the hub as this machine does: with its certificates, and its settings for both."""
    packages = "--include=python3-venv,ca-certificates"
    subprocess.run(["mmdebstrap", "--quiet", "--variant=apt", packages, "bookworm", stage / "base.tar"], check=True)
    container = buildah("from", "scratch")
    buildah("add", container, stage / "base.tar", "/")
    buildah("copy", container, ssl.get_default_verify_paths().cafile, CERTIFICATES)
    settings = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "HF_HUB_"))}
    settings |= {"PIP_CERT": CERTIFICATES, "SSL_CERT_FILE": CERTIFICATES, "LANG": "C.UTF-8"}
    settings["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    buildah("config", *(f"--env={name}={value}" for name, value in settings.items()), container)
    buildah("commit", "--quiet", "--rm", container, "stand-in")


def build(buildah: Buildah, arguments: list[str]) -> None:
    wheels = [folder for folder in os.environ.get("PIP_FIND_LINKS", "").split() if os.path.isdir(folder)]
    options = [f"--volume={folder}:{folder}:ro" for folder in wheels]
    options += [f"--build-arg={argument}" for argument in ("BAKE_STARTER=1", *arguments)]
    # Only Docker's format keeps a HEALTHCHECK.
    options += ["--format=docker", "--from=localhost/stand-in", "--pull-never", "--tag=kattn"]
    subprocess.run([*buildah.command, "build", *options, ROOT], check=True)


class Container:
    """As Docker would start it: /data is a volume that begins as a copy of the image's. The hub is out of bounds."""

    def __init__(self, buildah: Buildah, stage: Path) -> None:
        self._buildah, self._name = buildah, buildah("from", "--pull-never", "localhost/kattn")
        self.config = json.loads(buildah("inspect", "--type=image", "localhost/kattn"))["Docker"]["config"]
        self.log = stage / "server.log"

    def line(self, *command: str, user: str | None = None) -> list[object]:
        options = [
            f"--volume={ROOT / 'models/starter'}:/mnt:ro",
            "--env=HF_HUB_OFFLINE=1",
            *[f"--user={user}"] * bool(user),
        ]
        return [*self._buildah.command, "run", *options, self._name, "--", *command]

    def run(self, *command: str, user: str | None = None) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self.line(*command, user=user), stdin=subprocess.DEVNULL, capture_output=True, text=True)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with self.log.open("wb") as log:
            server = psutil.Popen(self.line(*self.config["Cmd"]), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def is_healthy() -> bool:
            assert server.poll() is None, self.log.read_text(encoding="utf-8")
            return self.run(*self.config["Healthcheck"]["Test"][1:]).returncode == 0

        try:
            wait_until(is_healthy)
            yield
        finally:
            with suppress(psutil.Error):
                for process in [*server.children(recursive=True), server]:
                    with suppress(psutil.Error):
                        process.kill()
            server.wait()


def add_a_model(container: Container) -> None:
    """`docker compose cp` keeps a file's mode and gives it to root. safetensors writes mode 0600."""
    copy = "cp -r /mnt /data/models/my-model && chmod 600 /data/models/my-model/*.safetensors"
    container.run("sh", "-c", copy, user="root").check_returncode()
    refusal = container.run("kattn", "analyze", "부산에 갔다.", "--model", "my-model")
    assert refusal.returncode == 2 and "chown" in refusal.stderr, refusal
    container.run("chown", "-R", "kattn", "/data/models", user="root").check_returncode()


def log_in_and_tag(container: Container) -> None:
    token = wait_until(lambda: re.findall(r"token=([\w-]+)", container.log.read_text(encoding="utf-8")))[0]
    with sync_playwright() as playwright:
        page = visitor(launch(playwright), role=None)
        assert page.goto(f"http://127.0.0.1:{PORT}/?model=my-model").status == 401
        page.get_by_label("Token or password").fill(token)
        page.get_by_role("button", name="Log in").click()
        type_sentence(page, "어제 광주에 갔다.")
        expect(page.locator("mark").filter(has_text="광주").first).to_be_visible()
        expect(page.get_by_role("combobox", name="Model", exact=True)).to_have_value("Model: my-model")


if __name__ == "__main__":
    socket.create_server(("", PORT)).close()  # or the checks would reach some other server
    with tempfile.TemporaryDirectory() as temporary:
        stage = Path(temporary)
        buildah = Buildah(stage)
        make_stand_in(buildah, stage)
        build(buildah, sys.argv[1:])
        container = Container(buildah, stage)
        with container.serving():
            add_a_model(container)
            log_in_and_tag(container)
    print("The image passed its health check, asked for a login, and tagged a sentence with an added model.")
