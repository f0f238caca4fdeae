import inspect

import pytest

import kattn_core as kattn
from kattn_core.cli.arguments import build, filled, parse
from kattn_core.studies import table
from kattn_core.studies.table import STUDIES

each_study = pytest.mark.parametrize("study", STUDIES.values(), ids=STUDIES)


@each_study
def test_a_request_is_frozen_and_each_of_its_settings_is_a_flag(study):
    assert study.request.__dataclass_params__.frozen
    if study.help:
        [commands] = build()._subparsers._group_actions
        assert {action.dest for action in commands.choices[study.name]._actions} >= study.request.options().keys()


@pytest.mark.parametrize("name", ["scan", "ablate", "compare", "intervene", "explain", "edit", "tag"])
def test_the_library_takes_every_setting_that_a_page_offers(name):
    offered = {own for own, option in STUDIES[name].request.options().items() if option.label}
    elsewhere = {"scan": {"least_effect"}, "intervene": {"heads"}}.get(name, set())  # to_json's, and cut_in
    assert offered - elsewhere <= inspect.signature(getattr(kattn, name)).parameters.keys()


def test_flags_repeat_the_request_that_they_came_from():
    request = table.ABLATE.request(parts=["knockout"], layers=[range(2, 5)], heads=[(8, 10)], type_map={"PER": "PS"})
    assert filled(type(request), parse(["ablate", *request.arguments()])) == request
