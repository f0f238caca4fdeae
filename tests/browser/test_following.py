"""What follows a visitor from page to page, and whose name a page gives to what it shows."""

import tiny
from browsing import downloaded, press, see, settle, state, upload
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core.scans import repository


def test_a_renamed_copy_has_its_own_name_and_follows_the_visitor(server, page, sample, tmp_path):
    page.goto(server.address("corpus", **{"from": "file"}))
    for name in ("original.txt", "copy.txt"):
        upload(page, tiny.inline(tmp_path / name, sample.select(4)))
        see(page, f"{name} · inline")
        press(page, "Scan 4 sentences")
        see(page, f"on 4 sentences of {name}")
    expect(page.locator(".gtitle", has_text="original")).to_have_count(0)

    settle(page)
    chart = page.locator(".js-plotly-plot").first
    expect(chart.locator(".annotation")).to_be_hidden()
    chart.hover()
    assert f"kattn {kattn.__version__}, torch" in downloaded(page, chart.locator(".modebar-btn").first.click).decode()

    uploaded = state(page)["data"]
    page.get_by_role("link", name="Compare", exact=True).click()
    settle(page)
    press(page, "A corpus")
    see(page, "What was read: copy.txt")
    assert state(page)["data"] == uploaded


def test_a_saved_scan_is_headed_by_its_own_model_and_gets_a_placebo(server, page, tagger, bert, sample, tmp_path):
    for model in (bert, tagger):
        scan = kattn.scan(model, sample.select(6))
        (tmp_path / "scan.zip").write_bytes(repository.export_scan(scan.folder))
        page.goto(server.address("corpus", section="placebo", n=3))
        press(page, "Saved scans")
        upload(page, tmp_path / "scan.zip")
        see(page, f"{model.checkpoint.folder.name} on 6 sentences")
        page.keyboard.press("Escape")
        header = page.locator(".st-key-heading")
        if model is bert:
            expect(header).to_contain_text(f"What is shown here was made with {bert.checkpoint.folder.name}.")
    expect(header).not_to_contain_text("was made with")
    press(page, "Run the placebo")
    see(page, "too little data for the placebo to pass or fail")
