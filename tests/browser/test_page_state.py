"""What a visitor picks reaches the whole page and its address, and Back undoes it in one press."""

import tiny
from browsing import choose, downloaded, press, see, settle, state, upload, wait_until
from playwright.sync_api import expect

SENTENCE = {"text": "이순신은 부산에 갔다.", "spans": "0-3-PS"}


def wait_for_state(page, **wanted):
    wait_until(lambda: page.wait_for_timeout(50) or state(page).items() >= wanted.items(), 90)
    settle(page)


def test_a_head_picked_in_bertviz_reaches_the_menus_and_the_address(server, page):
    page.goto(server.address(**SENTENCE, layer=1, head=0))
    settle(page)
    frame = page.frame_locator("iframe")
    frame.locator("#attention + g rect").nth(2).click()
    wait_for_state(page, layer="1", head="2")
    expect(page.get_by_role("combobox", name="Head", exact=True)).to_have_value("2")
    frame.locator("#attention + g rect").nth(3).click(modifiers=["Shift"])
    assert frame.locator("html").evaluate("drawnHeads()") == [2, 3]
    press(page, "Model view")
    frame.locator("#attn_background_2_1").click(force=True)
    wait_for_state(page, layer="2", head="1")
    expect(frame.locator("text.detail")).to_have_text("Layer 2, head 1")


def test_the_filter_of_a_pair_outlives_a_change_of_head(server, page):
    page.goto(server.address("basics", section="pair"))
    settle(page)
    frame = page.frame_locator("iframe")
    frame.locator("#filter").select_option(label="A → B")
    wait_for_state(page, between="3")
    settle(page)
    expect(frame.locator("#filter option:checked")).to_have_text("A → B")
    expect(frame.locator("#left text").first).to_be_visible()
    looking = frame.locator("#left text").all_text_contents()
    choose(page, "Head", "2")
    expect(frame.locator("#filter option:checked")).to_have_text("A → B")
    expect(frame.locator("#left text")).to_have_text(looking)
    assert looking != frame.locator("#right text").all_text_contents()


def test_back_takes_one_press_after_open_sentence_and_after_settings(server, page):
    page.goto(server.address("corpus", n=12, section="examples"))
    see(page, "Open sentence")
    settle(page)
    corpus = page.url
    page.get_by_role("link", name="Open sentence").first.click()
    see(page, "Baselines and kept mass")
    settle(page)
    press(page, "Settings")
    page.get_by_text("한국어", exact=True).click()
    wait_for_state(page, lang="ko")
    page.go_back()
    assert page.url == corpus


def test_a_popover_closes_on_a_choice_but_not_on_a_setting(server, page):
    page.goto(server.address(**SENTENCE))
    settle(page)
    press(page, "Scoring")
    page.get_by_test_id("stPopoverBody").get_by_role("textbox").first.fill("4")
    page.keyboard.press("Enter")
    wait_for_state(page, min_distance="4")
    expect(page.get_by_test_id("stPopoverBody")).to_be_visible()
    page.keyboard.press("Escape")
    press(page, "Examples")
    press(page, "The same name twice")
    expect(page.get_by_test_id("stPopoverBody")).to_be_hidden()


def test_an_exported_scan_dropped_on_files_is_offered_as_a_scan(server, page, tmp_path):
    page.goto(server.address("corpus", n=12))
    export = page.get_by_role("button", name="Export the scan")
    export.wait_for()
    settle(page)
    (tmp_path / "scan.zip").write_bytes(downloaded(page, export.click))
    page.goto(server.address("tag", section="tag"))
    upload(page, tmp_path / "scan.zip")
    see(page, "scan.zip is an exported scan, not a corpus")
    page.get_by_role("link", name="Open the scan").click()
    see(page, "on 12 sentences of sample")


def test_a_saved_scan_that_was_left_never_comes_back(server, page, sample, tmp_path):
    page.goto(server.address("corpus", n=12))
    see(page, "Export the scan")
    press(page, "Saved scans")
    page.get_by_role("combobox", name="Open a saved scan").click()
    page.get_by_role("option").first.click()
    press(page, "Remake the paper")
    saved = state(page)["scan"]
    choose(page, "Sentences to measure", "Files of mine")
    assert state(page)["scan"] == saved
    press(page, "Scan another corpus")
    press(page, "Placebo")
    choose(page, "Corpus", "Files of mine")
    upload(page, tiny.inline(tmp_path / "after.txt", sample.select(5)))
    press(page, "Scan 5 sentences")
    press(page, "Excess")
    press(page, "Run the placebo")
    see(page, "too little data for the placebo")
    see(page, "on 5 sentences of after.txt")
    assert "scan" not in state(page)


def test_back_undoes_a_setting_in_a_closed_popover_for_good(server, page):
    page.goto(server.address(**SENTENCE))
    press(page, "Scoring")
    page.get_by_test_id("stPopoverBody").get_by_role("textbox").first.fill("4")
    page.keyboard.press("Enter")
    wait_for_state(page, min_distance="4")
    page.keyboard.press("Escape")
    page.go_back()
    choose(page, "Head", "2")
    assert "min_distance" not in state(page)


def test_a_link_is_one_step_when_its_choices_reach_the_address_before_its_path(server, page):
    page.goto(server.address())
    settle(page)
    before = page.evaluate("history.length")
    page.get_by_role("heading").first.click()
    page.evaluate("['/?task=name', '/why?task=name'].forEach((address) => history.pushState({}, '', address))")
    assert page.evaluate("history.length") == before + 1 and page.url.endswith("/why?task=name")
