"""What follows a visitor from page to page, and whose name a page gives to what it shows."""

import tiny
from browsing import fill, press, saved_figure, see, settle, state, turn_to, upload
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
    expect(page.locator(".js-plotly-plot").first).not_to_contain_text("torch")
    assert f"kattn {kattn.__version__}, torch" in saved_figure(page).decode()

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


def test_a_corpus_follows_through_the_menu_but_not_into_a_link_or_past_its_deletion(server, page, sample, tmp_path):
    page.goto(server.address("corpus", **{"from": "file"}))
    upload(page, tiny.inline(tmp_path / "followed.txt", sample.select(7)))
    see(page, "What was read: followed.txt")
    turn_to(page, "Heads")
    see(page, "Describe the heads on 7 sentences")
    page.get_by_role("link", name="Sentence", exact=True).click()
    see(page, "At layer")
    settle(page)
    head = f"{state(page)['layer']}.{state(page)['head']}"
    page.get_by_role("link", name=head).first.click()
    see(page, "Click a head for its card")
    assert "data" not in state(page)

    turn_to(page, "Models", "Stored")
    page.get_by_role("combobox", name="Choose from the list").fill("Upload: followed.txt")
    page.get_by_role("option", name="Upload: followed.txt").click()
    page.keyboard.press("Escape")
    press(page, "Delete…")
    press(page, "Delete for good")
    turn_to(page, "Heads")
    see(page, "Click a head for its card")
    assert "data" not in state(page) and "from" not in state(page)


def test_someone_elses_corpus_is_refused_once_and_does_not_follow(server, page, tab, sample, tmp_path):
    page.goto(server.address("corpus", **{"from": "file"}))
    upload(page, tiny.inline(tmp_path / "private.txt", sample.select(9)))
    see(page, "What was read: private.txt")
    stranger = tab("visitor")
    stranger.goto(server.address("corpus", data=state(page)["data"]))
    see(stranger, "is someone else's")
    turn_to(stranger, "Tag", "Test and find errors")
    see(stranger, "Test on 248 sentences")  # which waits for a press
    assert "data" not in state(stranger)


def test_a_sentence_follows_with_its_corrections_and_back_takes_it_away(server, page):
    page.goto(server.address())
    settle(page)
    example = page.get_by_role("textbox", name="Sentence", exact=True).input_value()
    fill(page, "Sentence", "부산에 갔다.")
    page.go_back()
    see(page, "신윤복")
    settle(page)
    expect(page.get_by_role("textbox", name="Sentence", exact=True)).to_have_value(example)
    page.goto(server.address(text="이순신은 부산에 갔다.", spans="0-3-PS"))
    turn_to(page, "Compare")
    assert state(page)["text"] == "이순신은 부산에 갔다." and "spans" not in state(page)
    page.get_by_role("link", name="Sentence", exact=True).click()
    page.wait_for_url("**spans=0-3-PS*")
