import re

import yaml
from browsing import ROOT

COMPOSE = (ROOT / "compose.yaml").read_text(encoding="utf-8")
DEPLOY = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")


def test_every_documented_setting_is_in_the_example_and_reaches_both_services():
    documented = set(re.findall(r"(?m)^\| `((?:KATTN|HF)_\w+)`", DEPLOY)) - {"KATTN_HOME", "HF_HOME"}
    example = set(re.findall(r"(?m)^(\w+)=", (ROOT / ".env.example").read_text(encoding="utf-8")))
    assert documented == example == set(re.findall(r"\$\{(\w+)", COMPOSE))
    for_compose_itself = {"KATTN_BIND", "KATTN_PORT", "KATTN_CUDA", "KATTN_BAKE_STARTER"}
    for service in yaml.safe_load(COMPOSE)["services"].values():
        assert service["environment"].keys() == documented - for_compose_itself


def test_every_step_names_its_service():
    steps = re.findall(r"docker compose (?:up|logs|stop|cp|run)[^`\n]*", DEPLOY)
    assert len(steps) > 5 and [step for step in steps if not re.search(r"\$SERVICE|kattn", step)] == []
