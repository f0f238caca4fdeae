"""Writing to a real chat model on the Why page."""

import pytest
from browsing import fill, leads_with, press, see, settle, state
from playwright.sync_api import expect

from kattn_core.loading import registry

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGE = "Which pier does the ferry to Jeju leave from?"
OTHERS = "The museum opens at nine.\n\nThe night market sells fish."
_FIND = """(box, words) => {
  const node = [...box.childNodes].findLast((each) => each.textContent.includes(words));
  const range = new Range(), start = node.textContent.lastIndexOf(words);
  range.setStart(node, start);
  range.setEnd(node, start + words.length);
  return range.getBoundingClientRect().toJSON();
}"""


@pytest.fixture
def chat_server(server, hub_model, monkeypatch):
    hub_model(CHAT)
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    registry.add(CHAT)
    yield server
    registry.remove(CHAT)


def select(page, words):
    """Drags the mouse over their last occurrence in the reply."""
    settle(page)
    page.locator(".kattn-reply").scroll_into_view_if_needed()
    box = page.locator(".kattn-reply").evaluate(_FIND, words)
    middle = box["top"] + box["height"] / 2
    page.mouse.move(box["left"] + 1, middle)
    page.mouse.down()
    page.mouse.move(box["right"] - 1, middle, steps=4)
    page.mouse.up()


def test_a_reply_is_written_selected_traced_and_tested(chat_server, page):
    page.goto(chat_server.address("why", model=CHAT, reply_tokens=20))
    leads_with(page, "rests on the second document")  # the example needs no click
    see(page, "It also rests on the first document and your message.")
    page.get_by_role("textbox", name="Message", exact=True).fill("Where does the ferry to Jeju leave from?")
    page.keyboard.press("Control+Enter")
    press(page, "Write the reply")
    expect(page.locator(".kattn-reply")).to_contain_text("pier 7")
    select(page, "pier 7")
    leads_with(page, "“pier 7” rests on the second document, most of all on its first sentence.")
    expect(page.locator(".kattn-reply mark")).to_have_text("pier 7")
    see(page, "Through which heads?")
    press(page, "Test it")
    see(page, "Without “The ferry to Jeju leaves from pier 7.”: the answer changes")


def test_a_pasted_reply_can_rest_on_no_document(chat_server, page):
    pasted = {"answer": "At 7, from pier 7.", "about": "At"}
    page.goto(chat_server.address("why", model=CHAT, text=MESSAGE, second=OTHERS, task="reply", **pasted))
    select(page, "7")
    leads_with(page, "“7” rests on no")
    see(page, "the model knew it, or made it up.")
    assert (state(page)["about"], state(page)["occurrence"]) == ("7", "2")
    fill(page, "Why these words…", "Monday")
    see(page, "“Monday” stands 0 times in the reply")
