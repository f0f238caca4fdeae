import pytest
from browsing import choose, click_cell, downloaded, offered, press, see, settle, type_sentence, visitor
from playwright.sync_api import expect

import kattn_core as kattn

HOSTILE = "부산 [SEP] <s> </script><b>굵게</b> **별표** $x$ :red[색]"


def test_a_lecturer_sends_a_link_to_one_sentence_at_one_head(server, page, browser, tagger, sample):
    text = sample.sentences[0].text
    page.goto(server.url)
    settle(page)
    type_sentence(page, text)
    expect(page.locator(".kattn-text")).to_have_text(text)
    settle(page)
    click_cell(page, 0, 2, 1, heads=4)
    choose(page, "Span", "1. 세종대왕 (PS)")
    student = visitor(browser, locale="ko-KR", color_scheme="dark")
    student.goto(page.url)
    expect(student.get_by_role("heading", level=1)).to_contain_text("모델")
    expect(student.locator("mark.chosen")).to_have_text("세종대왕")
    wanted = kattn.analyze(tagger, text).to_json()["instances"][0]["scores"][2][1]
    expect(student.locator("tr.chosen").first).to_contain_text(f"{wanted:.3f}")
    frame = student.frame_locator("iframe")
    expect(frame.locator("#layer")).to_have_value("2")
    drawn = frame.locator(".headAttention").evaluate_all(
        "heads => heads.map(h => +h.querySelector('line').getAttribute('stroke-opacity') > 0)"
    )
    assert drawn == [False, True, False, False]
    student.context.close()


def test_markup_stays_text_in_every_view(server, page):
    page.goto(server.address(text=HOSTILE, spans="0-2-LC,13-31-PS", unit="word"))
    expect(page.locator(".kattn-text").first).to_have_text(HOSTILE)
    expect(page.locator(".kattn-table")).to_contain_text("</script><b>굵게</b>")
    expect(page.frame_locator("iframe").locator("#left text")).to_have_text(HOSTILE.split())
    saved = downloaded(page, page.frame_locator("iframe").get_by_role("button", name="SVG").click).decode()
    assert "&lt;b&gt;굵게" in saved
    assert downloaded(page, page.frame_locator("iframe").get_by_role("button", name="PNG").click).startswith(b"\x89PNG")
    press(page, "Matrix")
    expect(page.locator(".js-plotly-plot").last.locator(".ytick text")).to_have_text(HOSTILE.split())
    press(page, "Correct the spans")
    expect(page.get_by_role("button", name="</script><b>굵게</b>").first).to_be_visible()


def test_a_missed_entity_can_be_added_and_stretches_linked(server, page):
    page.goto(server.address(text="오늘따라 바람이 차고 바람이 맵다.", section="correct"))
    page.get_by_role("textbox", name="Words of the entity").fill("바람")
    page.keyboard.press("Enter")
    settle(page)
    choose(page, "Where", "12: … 차고 바람이 맵다…")
    press(page, "Add span")
    assert "12-14-DT" in page.url
    press(page, "Scores at this head")
    expect(page.locator(".kattn-table")).to_contain_text("바람 (DT)")
    press(page, "Link any two stretches")
    expect(page.get_by_text("Highest, as layer.head")).to_have_count(2)


@pytest.mark.parametrize(
    ("state", "message"),
    [({"text": "   "}, "Type a sentence"), ({"model": "/etc"}, "not listed here"), ({"spans": "0-999-PS"}, "0-999")],
    ids=["empty", "model", "span"],
)
def test_bad_input_gets_one_message(server, page, state, message):
    page.goto(server.address(**state))
    expect(page.get_by_role("alert")).to_contain_text(message)


def test_a_long_sentence_gets_a_window(server, page):
    page.goto(server.address(text="바람이 불고 비가 오고 " * 154 + "부산에 갔다", spans="2002-2004-LC", entity=0))
    see(page, "overlapping windows")
    expect(page.frame_locator("iframe").locator("#left text")).to_have_count(64)
    expect(page.frame_locator("iframe").locator("#left")).to_contain_text("부산")


def test_no_input_is_lost_while_the_server_lags_and_back_still_works(server, page):
    held, holding = [], []

    def lag(socket):
        socket.connect_to_server().on_message(lambda m: held.append((socket, m)) if holding else socket.send(m))

    page.route_web_socket("**/_stcore/stream", lag)
    page.goto(server.address(text="부산에 갔다.", layer=0, head=0))
    see(page, "At layer 0, head 0.")
    holding.append(True)
    for label, option in (("Layer", "2"), ("Head", "3")):
        offered(page, label, option).click()
        page.wait_for_timeout(500)
    while held:
        socket, message = held.pop(0)
        socket.send(message)
    holding.clear()
    see(page, "At layer 2, head 3.")
    page.go_back()
    see(page, "At layer 2, head 0.")
