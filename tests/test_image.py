"""compose.yaml, as Compose itself reads it."""

import json
import re
import shutil
import subprocess

import pytest
from browsing import ROOT
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

FOR_COMPOSE_ITSELF = {"KATTN_BIND": "0.0.0.0", "KATTN_PORT": "9000", "KATTN_CUDA": "cu126", "KATTN_BAKE_STARTER": "1"}


def services(settings):
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and not subprocess.run([*command, "version"], capture_output=True).returncode:
            line = [shutil.which(command[0]), *command[1:], "--env-file", settings, "--profile", "gpu"]
            printed = subprocess.check_output([*line, "config", "--format", "json"], cwd=ROOT, env={})
            return json.loads(printed)["services"]
    pytest.skip("Docker Compose is not installed")


def test_the_example_settings_publish_on_loopback_alone():
    for service in services(ROOT / ".env.example").values():
        [port] = service["ports"]
        assert (port["host_ip"], port["published"], port["target"]) == ("127.0.0.1", "8501", 8501)


def test_the_example_settings_believe_a_proxy_on_the_host_and_no_other_client():
    trusted = services(ROOT / ".env.example")["kattn"]["environment"]["FORWARDED_ALLOW_IPS"]
    hosts = ProxyHeadersMiddleware(None, trusted).trusted_hosts
    assert all(f"172.{network}.0.1" in hosts for network in range(17, 32))
    assert not any(client in hosts for client in ("172.18.4.20", "10.0.0.7", "192.168.0.7"))


def test_every_documented_setting_reaches_both_services(tmp_path):
    documented = re.findall(
        r"(?m)^\| `((?:KATTN|HF|STREAMLIT|FORWARDED)_\w+)`", (ROOT / "docs/deploy.md").read_text(encoding="utf-8")
    )
    given = {name: f"$ and # in {name}" for name in set(documented) - {"KATTN_HOME", "HF_HOME", *FOR_COMPOSE_ITSELF}}
    lines = [f"{name}='{value}'" for name, value in (given | FOR_COMPOSE_ITSELF).items()]
    (tmp_path / ".env").write_text("\n".join(lines), encoding="utf-8")
    read = services(tmp_path / ".env")
    for service in read["kattn"], read["kattn-gpu"]:
        assert {name: value.replace("$$", "$") for name, value in service["environment"].items()} == given
        assert (service["ports"][0]["host_ip"], service["ports"][0]["published"]) == ("0.0.0.0", "9000")
    assert read["kattn-gpu"]["build"]["args"] == {"TORCH": "cu126", "BAKE_STARTER": "1"}
