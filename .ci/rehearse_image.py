"""Runs the Dockerfile's steps without Docker: in a clean folder and environment, and not as root.

The steps before USER need root and would change this machine, so their packages are only checked to exist.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOBODY = 65534


def instructions() -> list[list[str]]:
    text = re.sub(r"\\\n", " ", re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text(encoding="utf-8")))
    return [line.split(maxsplit=1) for line in text.splitlines() if line.strip()]


def copy(source: str, target: Path) -> None:
    lines = (ROOT / ".dockerignore").read_text(encoding="utf-8").split()
    for name in [line[1:] for line in lines if line.startswith("!")] if source == "." else [source]:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, target / name)


def hand_over(folder: Path) -> dict[str, Any]:
    """The arguments that run a process as an ordinary user who owns `folder`."""
    if os.geteuid():
        return {}
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def rehearse(stage: Path, build_arguments: dict[str, str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    passed_on = {key: value for key, value in os.environ.items() if re.match("PIP_|SSL_|HF_HUB_|(?i:.*_proxy$)", key)}
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(stage), "LANG": "C.UTF-8", **passed_on}
    how: dict[str, Any] = {"env": environment}
    commands: dict[str, list[str]] = {}
    is_root = True
    for name in ("app", "data"):
        (stage / name).mkdir()
    for word, rest in instructions():
        print(f"== {word} {rest[:90]}", flush=True)
        rest = re.sub(r"(?<![\w/])/(app|data)\b", rf"{stage}/\1", rest).replace("8501", port)
        if word == "USER":
            is_root = False
        elif word == "RUN" and is_root:
            for packages in re.findall(r"--no-install-recommends ([^&]*)", rest):
                subprocess.run(["apt-get", "install", "--simulate", "-qq", *packages.split()], check=True)
        elif word == "RUN":
            subprocess.run(["sh", "-c", rest], check=True, stdout=subprocess.DEVNULL, **how, **hand_over(stage))
        elif word == "WORKDIR":
            how["cwd"] = rest
        elif word in ("ENV", "ARG"):
            for key, value in (pair.split("=", 1) for pair in shlex.split(rest)):
                environment[key] = build_arguments.get(key, value).replace("$PATH", environment["PATH"])
        elif word == "COPY":
            copy(rest.split()[-2], Path(rest.split()[-1]))
        elif word in ("CMD", "HEALTHCHECK"):
            commands[word] = json.loads(rest[rest.index("[") :])
        elif word not in ("FROM", "VOLUME", "EXPOSE"):
            sys.exit(f"{word} can't be rehearsed.")
    if not (stage / "data/models").is_dir():
        sys.exit("/data/models is missing, so a checkpoint that is copied in would take its place.")
    serve(commands, how | hand_over(stage))


def serve(commands: dict[str, list[str]], how: dict[str, Any]) -> None:
    server = subprocess.Popen(commands["CMD"], **how)
    try:
        for _ in range(60):
            time.sleep(1)
            if subprocess.run(commands["HEALTHCHECK"], stderr=subprocess.DEVNULL, **how).returncode == 0:
                print("The health check passed.")
                return
        sys.exit("The health check never passed.")
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rehearse(Path(temporary), dict(argument.split("=", 1) for argument in sys.argv[1:]))
