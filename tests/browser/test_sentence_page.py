import pytest
from browsing import choose, click_cell, downloaded, offered, press, saved_figure, see, settle, state, type_sentence
from playwright.sync_api import expect

import kattn_core as kattn

HOSTILE = (
    "부산 [SEP] <s> </script><b>굵게</b> **별표** $x$ :red[색] 그리고 우리는 오늘 아침 일찍 바다를 보러 먼 길을 떠났다"
)


def test_a_lecturer_sends_a_link_to_one_sentence_at_one_head(server, page, tab, tagger, sample):
    text = sample.sentences[0].text
    page.goto(server.url)
    settle(page)
    type_sentence(page, text)
    expect(page.locator(".kattn-text")).to_have_text(text)
    settle(page)
    press(page, "Every head")
    click_cell(page, 0, 2, 1, heads=4)
    choose(page, "Span", "1. 세종대왕 (PS)")
    student = tab(locale="ko-KR", color_scheme="dark")
    student.goto(page.url)
    expect(student.get_by_role("heading", level=1)).to_contain_text("모델")
    expect(student.locator("mark.chosen")).to_have_text("세종대왕")
    wanted = kattn.analyze(tagger, text).to_json()["instances"][0]["scores"][2][1]
    expect(student.locator("tr.chosen").first).to_contain_text(f"{wanted:.3f}")
    frame = student.frame_locator("iframe")
    expect(frame.locator("#bertviz")).to_contain_text("레이어: 2")
    expect(frame.locator("select")).to_have_count(0)  # no control of its own to disagree with the page's
    expect(student.locator("html")).to_have_attribute("lang", "ko")
    drawn = frame.locator(".headAttention").evaluate_all(
        "heads => heads.map(h => +h.querySelector('line')?.getAttribute('stroke-opacity') > 0)"
    )
    assert drawn == [False, True, False, False]


def test_markup_stays_text_in_every_view(server, page):
    page.goto(server.address(text=HOSTILE, spans="0-2-LC,13-31-PS", unit="word"))
    expect(page.locator(".kattn-text").first).to_have_text(HOSTILE)
    expect(page.locator(".kattn-table")).to_contain_text("</script><b>굵게</b>")
    expect(page.frame_locator("iframe").locator("#left text")).to_have_text(HOSTILE.split())
    saved = saved_figure(page).decode()
    assert "&lt;b&gt;굵게" in saved
    assert saved_figure(page, "PNG").startswith(b"\x89PNG")
    press(page, "Matrix")
    expect(page.locator(".js-plotly-plot").last.locator(".ytick text")).to_have_text(HOSTILE.split())
    press(page, "Correct the spans")
    expect(page.get_by_role("button", name="</script><b>굵게</b>").first).to_be_visible()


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
    see(page, "At layer 0, head 0,")
    expect(page.locator("[data-test-script-state=notRunning]")).to_be_attached()
    holding.append(True)
    for label, option in (("Layer", "2"), ("Head", "3")):
        offered(page, label, option).click()
        page.wait_for_timeout(500)
    while held:
        socket, message = held.pop(0)
        socket.send(message)
    holding.clear()
    see(page, "At layer 2, head 3,")
    page.go_back()
    see(page, "At layer 2, head 0,")


def test_each_correction_uses_what_is_on_screen_and_changes_nothing_else(server, page):
    page.goto(
        server.address(text="오늘따라 바람이 차고 바람이 맵다. 부산에 갔다.", section="correct", part=0, spans0="none")
    )
    settle(page)
    head = state(page)["layer"], state(page)["head"]
    for words, place in (("오늘", "Occurrence 1"), ("차고", "Occurrence 1"), ("바람", "Occurrence 2")):
        choose(page, "Where", place)
        page.get_by_role("textbox", name="Words of the entity").fill(words)
        press(page, "Add span")
    assert state(page)["spans0"] == "0-2-DT,9-11-DT,12-14-DT"
    press(page, "1. 오늘 (DT)")
    page.get_by_role("button", name="Remove", exact=True).dblclick()
    for part in ("2. 부산에 갔다.", "1. 오늘따라 바람이 차고 바람이 맵다."):
        choose(page, "The text has 2 sentences", part)
    assert (state(page)["spans0"], state(page)["layer"], state(page)["head"]) == ("9-11-DT,12-14-DT", *head)
    saved = downloaded(page, page.get_by_role("button", name="Inline marks").click).decode()
    assert saved.startswith("오늘따라 바람이 <차고:DT> <바람:DT>이 맵다.\n")
    press(page, "Link any two stretches")
    expect(page.get_by_text("Highest, as layer.head")).to_have_count(2)


def test_the_language_and_the_sentence_follow_the_visitor(server, page, sample):
    page.goto(server.url)
    settle(page)
    type_sentence(page, sample.sentences[0].text)
    press(page, "Settings")
    page.get_by_text("한국어", exact=True).click()
    settle(page)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="비교").click()
    settle(page)
    page.reload()
    expect(page.get_by_role("textbox", name="문장", exact=True)).to_have_value(sample.sentences[0].text)
    assert saved_figure(page, "PDF", button="그림 저장").startswith(b"%PDF")
    page.get_by_role("textbox", name="문장", exact=True).fill("서울")
    expect(page.get_by_text("Press Enter")).to_be_hidden()


def test_a_paragraph_and_its_corrections_outlive_a_visit_to_the_why_page(server, page):
    typed = {"text": "오늘따라 바람이 맵다. 부산에 갔다.", "part": "1", "spans1": "0-2-OG"}
    page.goto(server.address(**typed))
    settle(page)
    page.get_by_role("link", name="부산").click()
    see(page, "What would change it?")
    page.get_by_role("link", name="Sentence", exact=True).click()
    see(page, "1. 부산 (OG)")
    settle(page)
    assert state(page).items() >= typed.items()


def test_a_long_word_is_whole_in_bertviz_and_its_saved_figure_names_its_head(server, page):
    page.goto(server.address(text="어제 한국과학기술연구원에서 새 소재를 공개했다.", unit="word", layer=2, head=1))
    frame = page.frame_locator("iframe")
    word = frame.locator("#left text", has_text="한국과학기술연구원에서")
    settle(page)
    assert word.bounding_box()["x"] >= frame.locator("svg").bounding_box()["x"]
    assert "Layer 2, head 1" in saved_figure(page).decode()


@pytest.mark.parametrize("name", ["", "why", "corpus", "heads", "compare", "basics", "tag", "models"])
def test_no_page_is_wider_than_a_phone(server, tab, name, sample):
    page = tab(viewport={"width": 390, "height": 800})
    page.goto(server.address(name, text=sample.sentences[0].text))
    settle(page)
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
    assert all(cell.bounding_box()["height"] < 80 for cell in page.locator("td:visible").all()[:8])
    expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)


def test_the_methods_paragraph_is_there_to_copy(server, page):
    page.goto(server.address(text="부산에 갔다."))
    settle(page)
    page.get_by_text("Methods, to copy into a paper").click()
    expect(page.get_by_test_id("stCode")).to_contain_text(f"kattn {kattn.__version__}")
