"""The requests and results that the release stored in jobs.sqlite must open in every later one."""

from dataclasses import dataclass, field

import pytest
from stored_home import copy_released_home

from kattn_core.base.result import from_stored
from kattn_core.cli.terminal import for_people
from kattn_core.jobs import queue

# What the result of each kind of job names, however it is worded.
NAMED = {
    "data": "기사.txt",
    "download": "example/tagger",
    "analyze": "부산",
    "tag": "세종대왕",
    "explain": "",
    "edit": "",
    "scan": "Cohesion",
    "claims": "ohesion",
    "merge": "Cohesion",
    "replicate": "Cohesion",
    "eval": "F1",
    "labels": "klue-hub",
    "intervene": "부산",
    "ablate": "Alignment",
    "compare": "Cohesion",
    "train": "F1",
    "fit-characters": "F1",
}


@pytest.mark.parametrize("kind", NAMED)
def test_a_finished_job_of_the_release_opens(kind, home):
    copy_released_home(home)
    jobs = [job for job in queue.everything() if job.kind == kind]
    assert {job.state for job in jobs} == {"done"}
    for job in jobs:
        assert job.settings.changed().keys() == job.request.options.keys()
        result = job.result()
        said = for_people(job.study.present(result))
        assert NAMED[kind] in said and len(said) > 20
        assert result.to_json() and (result.origin().caption() or kind == "data")
        if text := job.request.options.get("text"):
            assert text[8:10] in said


def test_a_result_is_told_from_its_studys_other_kind_without_the_fields_added_since():
    @dataclass
    class OfSentence:
        model: str
        marks: dict[str, str] = field(default_factory=dict)

    @dataclass
    class OfCorpus:
        model: str
        sentences: int

    assert from_stored({"model": "a"}, OfSentence | OfCorpus) == OfSentence("a")
    assert from_stored({"model": "a", "sentences": 2}, OfSentence | OfCorpus) == OfCorpus("a", 2)
