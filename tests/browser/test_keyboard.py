"""What a mouse does by clicking a picture can be done with keys alone."""

import pytest
from browsing import see, settle, state
from playwright.sync_api import expect


def tab_to(page, control):
    settle(page)
    for _ in range(80):
        page.keyboard.press("Tab")
        if control.evaluate("control => control.matches(':focus')"):
            return
    pytest.fail("Tab doesn't reach it")


def pick(page, label, option):
    tab_to(page, page.get_by_role("combobox", name=label, exact=True))
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(option)
    expect(page.get_by_role("option").first).to_have_text(option)
    page.keyboard.press("Enter")
    settle(page)


def test_a_heads_card_is_chosen_by_keys(server, page):
    page.goto(server.address("heads", layer=0, head=0))
    see(page, "Layer 0, head 0")
    pick(page, "Layer", "2")
    see(page, "Layer 2, head 0")


def test_a_cells_sentences_are_chosen_by_keys(server, page):
    page.goto(server.address("corpus", n=12, section="examples"))
    see(page, "Open sentence")
    pick(page, "Pattern", "Alignment")
    pick(page, "Head", "1")
    see(page, f"Alignment · Layer {state(page)['layer']}, head 1")


def test_the_grid_of_heads_is_one_stop_and_takes_the_arrow_keys(server, page):
    page.goto(server.address("heads", section="sentence", text="부산에 갔다."))
    tab_to(page, page.get_by_role("button", name="Layer 0, head 0"))
    for key in ("ArrowUp", "ArrowDown", "ArrowRight", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Switch all on")).to_be_enabled()
    settle(page)
    assert state(page)["off"] == "1.2"
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Switch all on")).to_be_focused()
