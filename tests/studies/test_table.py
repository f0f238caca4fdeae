"""The table of studies against the manual, which is written apart from it."""

import re

from browsing import ROOT

from kattn_core.cli.arguments import filled
from kattn_core.cli.main import _SUMMARIES, parse
from kattn_core.studies.table import STUDIES

MANUAL = (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def test_the_manual_and_the_table_have_the_same_commands():
    documented = set(re.findall(r"`kattn ([a-z-]+)", MANUAL)) - {"app", "stored", "--help"}
    assert documented == _SUMMARIES.keys() - {"app", "stored"} == STUDIES.keys() - {"download"}


def test_flags_give_the_values_that_they_spell():
    line = "ablate --parts knockout --layers 2-4 --heads 8.10 --saved a --saved b"
    request = filled(STUDIES["ablate"].request, parse(line.split()))
    assert (request.parts, request.layers, request.heads) == (("knockout",), (range(2, 5),), ((8, 10),))
    assert request.saved == ("a", "b")
