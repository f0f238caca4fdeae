"""What the particle does for the starter over the sample, which comes with kattn."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from kattn_core.base.serialization import from_stored, to_stored
from kattn_core.loading.finding import starters_results
from kattn_core.store.storage import read_json, write_json
from kattn_core.studies.edits.result import CorpusEdits

_VERSION = 1


@cache
def shipped_edits() -> CorpusEdits:
    return from_stored(read_json(_path(), _VERSION)["edits"], CorpusEdits)


def write_shipped_edits(edits: CorpusEdits) -> None:
    write_json(_path(), {"version": _VERSION, "edits": to_stored(replace(edits, pairs=()))})


def _path() -> Path:
    return starters_results() / "edits.json"
