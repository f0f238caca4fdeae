"""Pages as a Korean reader meets them: their words, their input method, and their figures on other machines."""

import re

import pytest
from browsing import saved_figure, settle, state
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

TEXT = "이순신은 부산에 갔다."


@pytest.fixture
def korean(tab):
    return tab(locale="ko-KR")


def test_no_english_is_left_in_the_model_view_or_the_menu(server, korean):
    korean.goto(server.address(text=TEXT, view="model", section="heads", spans="0-3-PS"))
    settle(korean)
    frame = korean.frame_locator("iframe")
    frame.locator("#attn_background_2_1").click(force=True)
    expect(frame.locator("text.detail")).to_have_text("레이어 2, 헤드 1")
    settle(korean)
    korean.get_by_test_id("stMainMenuButton").click()
    menu = korean.get_by_test_id("stMainMenuPopover")
    expect(menu).to_contain_text("인쇄")
    assert not re.search("System|Light|Dark|Record|Made with", menu.inner_text())


def test_stop_is_korean(server, korean):
    def withhold_the_end_of_the_run(socket):
        def forward(data):
            message = ForwardMsg.FromString(data)
            if (
                message.WhichOneof("type") != "session_status_changed"
                or message.session_status_changed.script_is_running
            ):
                socket.send(data)

        socket.connect_to_server().on_message(forward)

    korean.route_web_socket(re.compile("_stcore/stream"), withhold_the_end_of_the_run)
    korean.goto(server.address(text=TEXT))
    expect(korean.get_by_test_id("stStatusWidget")).to_contain_text("중지")


def test_a_sentence_composed_by_an_input_method_arrives_whole(server, page):
    page.goto(server.address(text="서울", layer=0, head=0))
    settle(page)
    box, keyboard = page.get_by_role("textbox", name="Sentence", exact=True), page.context.new_cdp_session(page)
    box.fill("")
    page.evaluate("window.events = []; addEventListener('compositionend', event => events.push(event.data), true)")
    syllables = (["ㅂ", "부", "붓", "부"], ["사", "산"], ["ㅇ", "에"], [" "], ["ㄱ", "가", "갔"], ["ㄷ", "다"])
    for steps in syllables:
        for step in steps:
            keyboard.send("Input.imeSetComposition", {"text": step, "selectionStart": 1, "selectionEnd": 1})
        if steps is syllables[-1]:  # Enter first ends the composition, and only then is a key of its own
            keyboard.send(
                "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
            )
        keyboard.send("Input.insertText", {"text": steps[-1]})
        assert state(page)["text"] in ("서울", "부산에 갔다")
    page.keyboard.press("Enter")
    expect(page.locator(".kattn-text").first).to_have_text("부산에 갔다")
    expect(box).to_have_value("부산에 갔다")
    assert "".join(page.evaluate("events")) == "부산에 갔다"


def test_a_saved_svg_has_the_shapes_of_its_hangul_and_needs_no_font(server, korean):
    korean.goto(server.address(text=TEXT, section="heads", spans="0-3-PS"))
    for number in (0, 1):
        svg = saved_figure(korean, number=number, button="그림 저장").decode()
        assert "<text" not in svg and len(set(re.findall(r'<path id="(NanumGothic[^"]*)"', svg))) > 3


def test_a_long_title_stays_inside_a_narrow_figure(server, tab):
    page = tab(locale="ko-KR", viewport={"width": 360, "height": 800})
    text = "한국과학기술연구원의 연구원들이 새로운 배터리 소재를 어제 공개했다."
    page.goto(server.address(text=text, section="link", a=0, a_end=12, b=13, b_end=20))
    expect(page.locator(".gtitle")).to_have_count(2)
    settle(page)
    for figure in page.locator(".js-plotly-plot").all():
        title, whole, grid = (figure.locator(part).first.bounding_box() for part in (".gtitle", "svg", ".nsewdrag"))
        assert title["x"] + title["width"] <= whole["x"] + whole["width"]
        assert whole["y"] <= title["y"] and title["y"] + title["height"] <= grid["y"]


def test_screen_readers_and_the_lost_connection_notice_speak_korean(server, korean):
    sockets = []
    korean.route_web_socket(re.compile("_stcore/stream"), lambda socket: sockets.append(socket.connect_to_server()))
    korean.goto(server.address(text=TEXT))
    settle(korean)
    labels = korean.locator("[aria-label]").evaluate_all("all => all.map(one => one.getAttribute('aria-label'))")
    assert "레이어 도움말" in labels and [label for label in labels if not re.search("[가-힣]|^$", label)] == []
    korean.route(re.compile("_stcore/(health|host-config)"), lambda route: route.abort())
    sockets[0].close()
    notice = korean.get_by_test_id("stDialog")
    expect(notice).to_contain_text("다시 시작")
    assert not re.search("Streamlit|Connection", notice.inner_text())


def test_a_sliders_ends_have_korean_names(server, korean):
    korean.goto(server.address("heads", section="sentence", text=TEXT, cut="alignment"))
    expect(korean.get_by_role("slider").last).to_have_attribute("aria-label", "차단할 레이어: 끝")
