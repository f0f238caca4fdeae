"""Reviewing by keyboard and mouse, and the whole way from a raw file to a tagger with a new type."""

import json
import re

from browsing import choose, downloaded, press, see, settle, state, upload
from playwright.sync_api import expect

import kattn_core as kattn


def editor(page):
    return page.locator(".review")


def names(page):
    """Each marked name as text:type."""
    marks = editor(page).locator("mark")
    return marks.evaluate_all("marks => marks.map(mark => `${mark.textContent}:${mark.dataset.type.split(' ')[0]}`)")


def sentence(page):
    return editor(page).locator(".text").text_content()


def keys(page, *pressed):
    for key in pressed:
        page.keyboard.press(key)


def saved(page):
    expect(editor(page).locator(".status")).not_to_contain_text("Saving")
    settle(page)


def drag_over(page, words):
    letters = editor(page).locator(".letter")
    start = "".join(letter[0] for letter in letters.all_text_contents()).index(words)
    letters.nth(start).hover()
    page.mouse.down()
    letters.nth(start + len(words) - 1).hover()
    page.mouse.up()


def reviewed(page):
    saved(page)
    lines = downloaded(page, page.get_by_role("button", name="Download them").click).decode().splitlines()
    return {row["text"]: row["label"] for row in map(json.loads, lines)}


def test_every_decision_is_saved_at_once_and_can_be_undone(server, page, tmp_path):
    text = "<b>$x$</b> 부산에 갔다. 👍🏽 세종대왕은 왕이다."
    start, king = text.index("부산"), text.index("세종")
    rows = ({"text": text, "label": [[start, start + 3, "OG"]], "label_texts": ["부산에"]} for _ in range(2))
    (tmp_path / "labelled.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    page.goto(server.address("tag", section="review", **{"from": "file"}))
    upload(page, tmp_path / "labelled.jsonl")
    press(page, "Review 2 sentences")
    see(page, "0 reviewed, 1 to go")
    assert (sentence(page), names(page)) == (text, ["부산에:OG"])

    editor(page).locator("mark").click()
    keys(page, "Shift+ArrowLeft")
    editor(page).get_by_role("button", name="LC (place)").click()
    editor(page).locator(".letter", has_text="종").dblclick()
    assert names(page) == ["부산:LC", "세종대왕은:LC"]
    drag_over(page, "세종대왕")
    editor(page).get_by_role("button", name="PS (person)").click()
    keys(page, "ArrowRight", "ArrowRight", "Shift+ArrowLeft", "Shift+ArrowLeft", "n")
    page.keyboard.type("직업")
    keys(page, "Enter")
    wanted = ["부산:LC", "세종대왕:PS", "왕:직업"]
    assert names(page) == wanted
    saved(page)
    page.reload()
    see(page, "0 reviewed, 1 to go")
    assert names(page) == wanted and page.get_by_role("button", name="Download them").count() == 0

    editor(page).locator("mark").first.click()
    with page.context.expect_page() as opened:
        keys(page, "w")
    see(opened.value, "부산")
    assert (state(opened.value)["text"], state(opened.value)["span"]) == (text, f"{start}-{start + 2}-LC")
    opened.value.close()
    keys(page, "Delete", "Enter")
    see(page, "Every sentence has been reviewed.")
    assert reviewed(page) == {text: [[king, king + 4, "PS"], [king + 6, king + 7, "직업"]]}
    editor(page).get_by_role("button", name="Undo").click()
    keys(page, "z")
    saved(page)
    assert names(page) == wanted and page.get_by_role("button", name="Download them").count() == 0


def test_the_order_can_be_changed_and_the_models_reading_taken(server, page, tagger, sample):
    disputed, doubted = (kattn.review(tagger, sample, order=order)["sentences"] for order in ("disagreement", "doubt"))
    page.goto(server.address("tag", section="review"))
    see(page, "0 reviewed, 248 to go")
    assert sentence(page) == disputed[0]["text"]
    [dispute, *_] = disputed[0]["disagreements"]
    keys(page, "m")
    assert {f"{name['text']}:{name['type']}" for name in dispute["predicted"]} <= set(names(page))
    assert not {f"{name['text']}:{name['type']}" for name in dispute["labelled"]} & set(names(page))
    keys(page, "l", *["Enter"] * 5)  # faster than the server answers
    assert list(reviewed(page)) == [row["text"] for row in disputed[1:6]]
    editor(page).get_by_role("button", name="Accept").dblclick(delay=30)
    assert list(reviewed(page)) == [row["text"] for row in disputed[1:7]] and sentence(page) == disputed[7]["text"]
    press(page, "Least certain first")
    assert sentence(page) == next(row["text"] for row in doubted if row not in disputed[:7])
    press(page, "Open a reviewed sentence again")
    choose(page, "Sentence", disputed[6]["text"][:120])
    see(page, "5 reviewed")
    assert sentence(page) == disputed[6]["text"]


def test_decisions_made_while_the_server_is_away_are_saved_for_their_maker_alone(server, page):
    def open_as_a_new_visitor():
        page.context.clear_cookies()
        server.log_in(page.context, "visitor")
        page.goto(server.address("tag", section="review"))
        see(page, "0 reviewed, 248 to go")

    def accept_while_away():
        settle(page)
        page.route("**/_stcore/**", lambda route: route.abort())
        page.evaluate("socket.close()")
        text = sentence(page)
        editor(page).get_by_role("button", name="Accept").dispatch_event("click")  # Streamlit's dialog may cover it
        see(page, "Kept in this browser")
        return text

    def kept():
        return page.evaluate("Object.entries(localStorage).filter(([key]) => key.startsWith('kattn-review'))")

    page.add_init_script("WebSocket = class extends WebSocket { constructor(...a) { window.socket = super(...a); } };")
    open_as_a_new_visitor()
    first = accept_while_away()
    page.unroute_all()
    see(page, "1 reviewed, 247 to go · Saved")
    second, makers_cookies = accept_while_away(), page.context.cookies()
    assert len(kept()) == 1 and json.dumps(kept(), ensure_ascii=False).isascii()
    page.goto("about:blank")
    page.unroute_all()

    open_as_a_new_visitor()
    assert editor(page).locator(".status").text_content() == "0 reviewed, 248 to go" and sentence(page) == first
    page.context.add_cookies(makers_cookies)
    page.reload()
    see(page, "2 reviewed, 246 to go · Saved")
    assert list(reviewed(page)) == [first, second] and kept() == []


def test_a_file_is_tagged_reviewed_given_a_type_and_trained_on(server, page, sample, tmp_path):
    texts = [f"기자는 {sentence.text}" for sentence in sample.select(24)]
    (tmp_path / "raw.txt").write_text("\n".join(texts), encoding="utf-8")
    page.goto(server.address("tag", section="tag"))
    upload(page, tmp_path / "raw.txt")
    press(page, re.compile(r"Tag \d+ sentences"))
    see(page, "Download the tagged file")
    press(page, "Review")
    press(page, re.compile(r"Review \d+ sentences"))
    see(page, "0 reviewed")
    keys(page, "Enter")
    editor(page).get_by_role("combobox").fill("JOB")
    keys(page, "Enter")
    press(page, "Look at them again")
    for _ in range(20):
        expect(editor(page).locator(".letter").first).to_be_visible()
        if sentence(page).startswith("기자"):
            drag_over(page, "기자")
            keys(page, "7")
        keys(page, "Enter")
    labels = reviewed(page)
    assert len(labels) == 20 and all([0, 2, "JOB"] in spans for text, spans in labels.items() if text in texts)

    press(page, "Train on the 20 reviewed sentences")
    see(page, "It will learn JOB as new.")
    press(page, "Start training")
    see(page, re.compile(r"Is it better\?|too few to judge"))
    press(page, "Test and find errors")
    expect(page.get_by_role("button", name="Test on 20 sentences")).to_be_visible()  # it waits for a press
    press(page, "Review")
    see(page, "20 reviewed")
