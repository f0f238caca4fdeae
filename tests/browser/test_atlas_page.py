"""The Heads page's map and cards, and the words that lead to them from other pages."""

import csv
import io
import re

from browsing import click_cell, downloaded, leads_with, see, settle, state
from playwright.sync_api import expect

import kattn_core as kattn


def test_a_new_model_gets_its_atlas_and_then_other_pages_say_what_its_heads_do(server, page, tagger):
    atlas = kattn.atlas(tagger).result
    page.goto(server.address("heads"))
    see(page, "Click a head for its card")
    settle(page)
    click_cell(page, 0, 1, 2, tagger.info.heads)
    leads_with(page, str(atlas.card((1, 2)).description))
    settle(page)
    expect(page.locator(".kattn-lead")).to_have_text(atlas.card((1, 2)).description)
    table = downloaded(page, lambda: page.get_by_role("button", name="Atlas (CSV)").click()).decode("utf-8-sig")
    assert [row["description"] for row in csv.DictReader(io.StringIO(table))] == [c.description for c in atlas.heads]
    page.get_by_text("Switch head 1.2 off in a sentence").click()
    see(page, re.compile("tags? changed"))
    page.goto(server.address(layer=1, head=2))
    settle(page)
    page.get_by_role("link", name=f"1.2: {atlas.card((1, 2)).summary}").click()
    see(page, atlas.card((1, 2)).description)
    assert (state(page)["layer"], state(page)["head"]) == ("1", "2")
