"""Tagging a table on the Tag page."""

import io

import pandas as pd
from browsing import choose, downloaded, press, see, upload
from playwright.sync_api import expect


def test_a_table_is_tagged_to_excel_with_its_other_columns(server, page, sample, tmp_path):
    texts = [sentence.text for sentence in sample.sentences[:3]]
    pd.DataFrame({"id": ["a", "b", "c"], "본문": texts}).to_csv(tmp_path / "news.csv", index=False)
    page.goto(server.address("tag", section="tag"))
    upload(page, tmp_path / "news.csv")
    see(page, "news.csv · csv")
    choose(page, "Write as", "Excel, a row for each name")
    press(page, "Tag 3 sentences")
    see(page, "a row for each name, with the other columns")
    names = pd.read_excel(io.BytesIO(downloaded(page, page.get_by_text("Download the tagged file").click)))
    assert len(names) > 2 and set(names["file"]) == {"news.csv"}
    assert all(texts["abc".index(name.id)][name.start : name.end] == name.name for name in names.itertuples())


def test_a_kept_link_to_a_section_on_models_leads_to_it_on_tag(server, page):
    page.goto(server.address("models", section="train", train="characters", limit=77))
    see(page, "A character head lets")
    assert "/tag?" in page.url
    expect(page.get_by_role("textbox").first).to_have_value("77")
