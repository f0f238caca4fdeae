"""Pages as a Korean reader meets them: their words, their input method, and their figures on other machines."""

import re
import sys
from contextlib import closing
from pathlib import Path

import matplotlib
import pytest
from browsing import downloaded, launch, settle, state
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import kattn_core as kattn
from kattn_core.figures.heatmaps import grid_figure

TEXT = "이순신은 부산에 갔다."


@pytest.fixture
def korean(tab):
    return tab(locale="ko-KR")


def save_with_the_camera(page):
    settle(page)
    page.locator(".js-plotly-plot").first.hover()
    return downloaded(page, page.locator(".modebar-btn").first.click)


def test_no_english_is_left_in_the_model_view_the_menu_or_the_cameras_notices(server, korean):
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
    korean.keyboard.press("Escape")
    # A notice fades within two seconds, so the page itself notes each one.
    korean.evaluate("""() => {
        window.notices = [];
        const note = () => document.querySelectorAll(".notifier-note").forEach(one => notices.push(one.textContent));
        new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    }""")
    save_with_the_camera(korean)
    korean.wait_for_function("notices.some(text => text.includes('그림을 내려받았습니다'))")
    assert korean.locator(".modebar-btn").first.get_attribute("data-title") == "그림 내려받기"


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


@pytest.mark.skipif(sys.platform != "linux", reason="it hides fonts through fontconfig")
def test_saved_svgs_show_hangul_whole_on_a_machine_with_no_korean_font(server, korean, playwright, tmp_path):
    korean.goto(server.address(text=TEXT, section="heads", spans="0-3-PS"))
    settle(korean)
    drawing = korean.frame_locator("iframe").get_by_role("button", name="SVG")
    (tmp_path / "bertviz.svg").write_bytes(downloaded(korean, drawing.click))
    (tmp_path / "camera.svg").write_bytes(save_with_the_camera(korean))
    (tmp_path / "bare.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg"><text y="20">부산</text></svg>', "utf-8"
    )
    kattn.save_figure(grid_figure([[1.0]], "부산"), tmp_path / "library.svg")
    latin = Path(matplotlib.get_data_path()) / "fonts/ttf"
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><dir>{latin}</dir><cachedir>{tmp_path}</cachedir></fontconfig>")

    with closing(launch(playwright, FONTCONFIG_FILE=str(tmp_path / "fonts.conf"))) as elsewhere:
        page = elsewhere.new_page()

        def shows_hangul(name):
            """Missing letters are all drawn as one box, so the picture is the same with others in their place."""
            page.goto((tmp_path / name).as_uri())
            page.evaluate("document.fonts.ready")
            before = page.screenshot()
            page.evaluate("""() => {
                const texts = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
                while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replace(/[가-힣]/g, "뷁");
            }""")
            return page.screenshot() != before

        assert [shows_hangul(name) for name in ("bare.svg", "camera.svg", "bertviz.svg")] == [False, True, True]
        page.goto((tmp_path / "bertviz.svg").as_uri())
        right_edges = "texts => texts.map(text => text.getBoundingClientRect().right)"
        assert max(page.locator("text").evaluate_all(right_edges)) <= page.locator("svg").bounding_box()["width"]
    outlined = (tmp_path / "library.svg").read_text(encoding="utf-8")
    assert "<text" not in outlined and len(set(re.findall(r'<path id="(NanumGothic[^"]*)"', outlined))) == 2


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
