import pytest
from browsing import fill, press, settle
from playwright.sync_api import expect

from kattn_core.figures.arcs import Arc, arcs_drawing
from kattn_core.text.sentence import Sentence

SENTENCE = {"text": "이순신은 부산에 갔다.", "spans": "0-3-PS"}
PAPER_AND_INK = """html =>
    [getComputedStyle(html).backgroundColor, getComputedStyle(html.querySelector("svg text")).fill]
    .map(colour => colour.match(/\\d+/)[0] > 127 ? "light" : "dark")"""


@pytest.fixture
def phone(tab):
    return tab(viewport={"width": 390, "height": 800})


@pytest.mark.parametrize("where", [{"view": "head"}, {"view": "model"}], ids=str)
def test_drawings_follow_the_theme(server, tab, where):
    page = tab(color_scheme="dark")
    page.goto(server.address(**SENTENCE, **where))
    settle(page)
    drawing = page.frame_locator("iframe >> nth=0").locator("html:has(svg text)")
    expect(drawing).to_have_class("dark")
    assert drawing.evaluate(PAPER_AND_INK) == ["dark", "light"]
    page.get_by_test_id("stMainMenuButton").click()
    page.get_by_test_id("stMainMenuPopover").get_by_role("menuitemradio", name="Light").click()
    expect(drawing).to_have_class("")
    assert drawing.evaluate(PAPER_AND_INK) == ["light", "dark"]


@pytest.mark.parametrize(("theme", "is_light"), [("dark", True), ("light", False)])
def test_arcs_follow_the_theme(server, tab, theme, is_light):
    page = tab(color_scheme=theme)
    page.goto(server.address("corpus", n=12, section="examples"))
    ink = page.locator(".kattn-drawing text").first.evaluate("text => getComputedStyle(text).fill.match(/\\d+/)[0]")
    assert (int(ink) > 127) == is_light


def test_on_a_phone_a_section_is_under_its_button_and_no_hint_covers_the_text(server, phone):
    phone.goto(server.address(**SENTENCE, section="heads"))
    settle(phone)
    button, maps = (
        phone.get_by_role("radio", name="Every head").or_(phone.locator("button", has_text="Every head")),
        ".gtitle",
    )
    assert 0 < phone.locator(maps).first.bounding_box()["y"] - button.first.bounding_box()["y"] < 200
    box, hint = phone.get_by_role("textbox", name="Sentence", exact=True), phone.get_by_test_id("InputInstructions")
    box.fill("부산에 갔다. " * 30)
    expect(hint).to_be_hidden()
    phone.set_viewport_size({"width": 1366, "height": 768})
    expect(hint).to_be_visible()
    assert hint.bounding_box()["y"] >= box.bounding_box()["y"] + box.bounding_box()["height"] - 1


def test_on_a_phone_the_model_view_and_its_enlarged_head_fit(server, phone):
    phone.goto(server.address(**SENTENCE, view="model"))
    settle(phone)
    frame = phone.frame_locator("iframe")
    frame.locator("#attn_background_0_2").click(force=True)
    assert frame.locator("html").evaluate("html => html.scrollWidth <= html.clientWidth")
    detail = frame.locator("rect.detail").bounding_box()
    assert detail["x"] >= 0 and detail["x"] + detail["width"] <= 390 and detail["width"] > 280


def test_on_a_phone_no_figure_of_a_key_is_cut_off_or_covered(server, phone):
    phone.goto(server.address("basics", section="query", text=SENTENCE["text"], layer=1))
    numbers = phone.locator(".ytick text")
    expect(numbers.first).to_be_visible()
    settle(phone)
    figure, products = (
        phone.locator(".js-plotly-plot").bounding_box(),
        phone.locator(".heatmaplayer image").bounding_box(),
    )
    for box in (number.bounding_box() for number in numbers.all()):
        assert figure["x"] <= box["x"] and box["x"] + box["width"] <= products["x"]


def test_on_a_phone_a_long_drawing_wraps_whole_and_stays_legible(phone):
    drawing = arcs_drawing(Sentence("가나다라 " * 8 + "부산에"), [Arc((42, 43), (0, 2), "0.50")])
    phone.set_content(drawing._repr_html_())
    assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown = phone.locator("svg:visible")
    expect(shown).to_be_in_viewport(ratio=1)
    expect(shown).to_contain_text("부산")
    assert shown.bounding_box()["width"] == float(shown.get_attribute("width"))


def test_on_a_phone_a_long_link_wraps(server, phone):
    phone.goto(server.address(**SENTENCE))
    settle(phone)
    label = phone.get_by_test_id("stPageLink-NavLink").locator("p").first
    label.evaluate("label => { label.textContent = 'looks from a name to the rest of its word '.repeat(3); }")
    box = label.bounding_box()
    assert box["x"] + box["width"] <= 390 and label.evaluate("label => label.scrollWidth <= label.clientWidth")


def test_on_a_phone_settings_stay_beside_the_model_and_the_picture_comes_before_the_methods(server, phone):
    phone.goto(server.address(**SENTENCE))
    settle(phone)
    model, settings = phone.get_by_role("combobox", name="Model"), phone.get_by_role("button", name="Settings")
    assert abs(model.bounding_box()["y"] - settings.bounding_box()["y"]) < 10
    assert phone.locator("iframe").bounding_box()["y"] < phone.get_by_text("Methods, to copy").bounding_box()["y"]


def test_log_out_can_be_read_in_the_dark(server, tab):
    page = tab(color_scheme="dark")
    page.goto(server.address(**SENTENCE))
    press(page, "Settings")
    ink = page.get_by_role("link", name="Log out").evaluate("link => getComputedStyle(link).color.match(/\\d+/g)")
    assert min(map(int, ink[:3])) > 200


def test_an_error_is_not_left_behind_the_popover_that_caused_it(server, phone):
    phone.goto(server.address("compare", **SENTENCE))
    press(phone, "Settings of the study")
    fill(phone, "Least distance for dependency", "far")
    expect(phone.get_by_test_id("stAlertContentError")).to_contain_text("far")
    expect(phone.get_by_test_id("stPopoverBody")).to_be_hidden()
