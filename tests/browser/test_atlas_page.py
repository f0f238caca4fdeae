"""The Heads page's map and cards, and the words that lead to them from other pages."""

import csv
import io

from browsing import Server, choose, click_cell, downloaded, leads_with, press, see, settle, state
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core.studies.atlas.kept import kept_atlas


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
    see(page, "tags changed")
    page.goto(server.address(layer=1, head=2))
    settle(page)
    page.get_by_role("link", name=f"1.2: {atlas.card((1, 2)).summary}").click()
    see(page, atlas.card((1, 2)).description)
    assert (state(page)["layer"], state(page)["head"]) == ("1", "2")


def test_a_new_installation_shows_the_starters_results_with_no_job(starter, page, tmp_path):
    atlas = kept_atlas("starter")
    with Server(tmp_path, HF_HUB_OFFLINE="1") as server:
        page.goto(server.address("heads", layer=10, head=5))
        see(page, atlas.card((10, 5)).description)
        see(page, "of the tags, over 100 names")
        expect(page.locator("iframe")).to_have_count(3)
        saved = downloaded(page, lambda: page.get_by_role("button", name="Atlas (HTML)").click())
        choose(page, "Ask", "Which heads tie a particle to its noun?")
        see(page, "looks from a particle to the rest of its word")
        page.goto(server.address("compare"))
        settle(page)
        press(page, "What heads do")
        see(page, "do another job than in FacebookAI/xlm-roberta-base")
        page.goto(server.address("corpus", section="placebo"))
        see(page, "★ for ordinary nouns")
        assert not list(tmp_path.glob("scans/*")) and "Traceback" not in server.output()
    (tmp_path / "atlas.html").write_bytes(saved)
    page.goto((tmp_path / "atlas.html").as_uri())
    page.locator('a[href="#10.5"]').click()
    expect(page.get_by_text(atlas.card((10, 5)).description, exact=True).first).to_be_in_viewport()
