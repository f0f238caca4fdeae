"""Random walks through each page's controls. After every step, the screen is what a fresh tab shows at its address.

Controls are found by their roles, so new ones are walked too. KATTN_TEST_WALK=STEPS:SEED walks further, or elsewhere.
"""

import os
import random
import re
from contextlib import suppress

import pytest
import tiny
from browsing import PlaywrightTimeout, Server, copy_training_records, new_tab, settle
from transformers import AutoModelForCausalLM, AutoModelForQuestionAnswering, AutoModelForSequenceClassification

from kattn_core.dashboard.navigation import PAGES
from kattn_core.loading import registry

STEPS, SEED = map(int, os.environ.get("KATTN_TEST_WALK", "6:0").split(":"))
TEXTS = ("이순신은 부산에 갔다.", "민수가 서울에 왔다. 지영은 3월에 떠났다.", "부산", "")
# What would fetch a real model or data set, or train for minutes.
TOO_SLOW = re.compile(r"starter|hub|multilingual|Start training|paper's model|recipe|Fit the|Measure|exact figures")
CONTROLS = {
    "option": "[data-testid=stButtonGroup] :is([role=radio], [aria-pressed]), [role=radiogroup] label",
    "button": ":is([data-testid=stButton], [data-testid=stPagination], .heads) button, [data-testid=stCheckbox] label",
    "menu": "[role=combobox]",
    "box": "input[type=text]:not([role=combobox]), textarea",
    "slider": "[data-testid=stSlider] input",
    "submit": "[data-testid=stFormSubmitButton] button",
    "files": "[data-testid=stFileUploader]",
    "cell": ".js-plotly-plot:has(.heatmaplayer image)",
    "link": "[data-testid=stPageLink] a",
    "popover": "[data-testid=stPopoverButton]",
}
_DRAWN = """place => [
  ...[...place.querySelectorAll(".js-plotly-plot")].map((chart) => JSON.stringify(chart.data)),
  ...[...place.querySelectorAll("iframe")].map((frame) => frame.srcdoc),
].map((text) => `picture ${[...text].reduce((hash, letter) => (31 * hash + letter.codePointAt()) | 0, 0)}`)"""


@pytest.fixture(scope="module")
def own_server(browser, tagger_folder, tmp_path_factory):
    """A walk may delete things, so it has a server to itself, with a tiny model of each kind."""
    home = tmp_path_factory.mktemp("walked")
    copy_training_records(tagger_folder, home)
    tiny.save(home / "models/classifier", head=AutoModelForSequenceClassification, labels=2)
    tiny.save(home / "models/answerer", head=AutoModelForQuestionAnswering, labels=2)
    tiny.save(home / "models/writer", "llama", head=AutoModelForCausalLM, labels=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KATTN_HOME", str(home))
        registry.add(str(tagger_folder))
    with Server(home, "--model", tagger_folder, KATTN_MODELS_IN_MEMORY="8", HF_HUB_OFFLINE="1") as running:
        yield running
        assert "Traceback" not in running.output(), running.output()


class Walker:
    """A method for each kind of control uses it as a person would. The steps are printed, for a failure's report."""

    def __init__(self, page, draw, file):
        self.page, self.draw, self.file = page, draw, file
        self.main, self.popover_body = page.get_by_test_id("stMain"), page.get_by_test_id("stPopoverBody")
        self.opened, self.has_sent_a_form, self.first_address = None, False, page.url

    def step(self):
        self.page.bring_to_front()
        self.opened, self.has_sent_a_form = None, False
        if self.page.url != self.first_address and self.draw.random() < 0.15:
            print("Back")
            self.page.go_back()
        else:
            self.use_one_in(self.main)
        settle(self.page)
        close_popovers(self.page)

    def use_one_in(self, place):
        found = {kind: place.locator(f":is({selector}):not(:disabled):visible") for kind, selector in CONTROLS.items()}
        found = {kind: controls.filter(has_not_text=TOO_SLOW) for kind, controls in found.items()}
        if counts := {kind: count for kind, controls in found.items() if (count := controls.count())}:
            [kind] = self.draw.choices(list(counts), [count**0.5 for count in counts.values()])
            control = found[kind].nth(self.draw.randrange(counts[kind]))
            print(f"{kind}: {control.get_attribute('aria-label') or control.inner_text()[:40]}, at {self.page.url}")
            self.has_sent_a_form = control.evaluate("control => Boolean(control.closest('[data-testid=stForm]'))")
            getattr(self, kind)(control)

    def button(self, control):
        control.click()

    option = link = button

    def menu(self, control):
        options = self.page.get_by_role("option").filter(has_not_text=TOO_SLOW)
        share = self.draw.random()  # drawn once, so that a slow machine takes the same walk
        for _ in range(5):  # a list closes when the page scrolls, as it may for the click
            control.click()
            with suppress(PlaywrightTimeout):
                options.first.wait_for(timeout=2000)
                option = options.nth(int(share * options.count()))
                print(f"  → {option.inner_text(timeout=2000)}")
                option.click(timeout=5000)
                return

    def box(self, control):
        is_number = re.fullmatch(r"[\d.,]*", control.input_value()) and self.draw.random() < 0.8
        text = self.draw.choice(("1", "3", "12", "") if is_number else TEXTS)
        print(f"  → {text}")
        control.fill(text)
        control.press("Control+Enter" if control.evaluate("box => box.tagName") == "TEXTAREA" else "Enter")

    def slider(self, control):
        control.press(self.draw.choice(["ArrowLeft", "ArrowRight"]))
        self.page.wait_for_timeout(400)  # it is sent after a pause

    def submit(self, control):
        for box in control.locator("xpath=ancestor::*[@data-testid='stForm']").locator(CONTROLS["box"]).all()[:1]:
            box.fill("부산")
        control.click()

    def files(self, control):
        with self.page.expect_response("**/upload_file/**"):
            control.locator("input[type=file]").set_input_files(self.file)
        self.page.wait_for_timeout(400)

    def cell(self, control):
        control.scroll_into_view_if_needed()
        box = control.locator(".heatmaplayer").bounding_box()
        x = box["x"] + box["width"] * self.draw.uniform(0.1, 0.9)
        y = box["y"] + box["height"] * self.draw.uniform(0.1, 0.9)
        self.page.mouse.move(x, y, steps=3)
        self.page.wait_for_timeout(200)
        self.page.mouse.click(x, y)

    def popover(self, control):
        self.opened = self.main.locator(CONTROLS["popover"]).all_inner_texts().index(control.inner_text())
        control.click()
        self.popover_body.wait_for()
        settle(self.page)
        self.use_one_in(self.popover_body)


def close_popovers(page):
    while page.locator("[data-testid=stPopoverBody], [role=listbox]").locator("visible=true").count():
        page.keyboard.press("Escape")
        page.wait_for_timeout(100)
    page.mouse.move(0, 0)
    settle(page)


def on_screen(page, popover):
    """Its words, values, links and pictures, and those in its `popover`th popover. A form's are not yet a choice."""
    page.bring_to_front()
    settle(page)
    places, buttons = [page.get_by_test_id("stMain")], page.get_by_test_id("stMain").locator(CONTROLS["popover"])
    if popover is not None and popover < buttons.count():
        buttons.nth(popover).click()
        places.append(page.get_by_test_id("stPopoverBody"))
        places[-1].wait_for()
        settle(page)
    page.get_by_test_id("stForm").evaluate_all("forms => forms.forEach((form) => { form.ariaHidden = true; })")
    lines = [line for place in places for line in (*place.aria_snapshot().splitlines(), *place.evaluate(_DRAWN))]
    page.get_by_test_id("stForm").evaluate_all("forms => forms.forEach((form) => { form.ariaHidden = null; })")
    close_popovers(page)
    return lines


def without_alerts(lines):
    return re.sub(r"(?m)^( *)- (alert|status).*\n(\1 .*\n)*", "", "\n".join([*lines, ""])).splitlines()


def both_screens(walker, fresh):
    """The walker's, and that of the `fresh` tab once it has opened the same address."""
    walked = on_screen(walker.page, walker.opened)
    fresh.goto(walker.page.url)
    screens = walked, on_screen(fresh, walker.opened)
    # A refusal of what a form held is said only once.
    return [without_alerts(screen) if walker.has_sent_a_form else screen for screen in screens]


@pytest.mark.parametrize("name", PAGES)
def test_after_every_step_the_screen_is_what_a_fresh_tab_shows(name, own_server, page, sample, tmp_path):
    page.goto(own_server.address("" if name == "sentence" else name, n=6))  # so that its jobs are short
    settle(page)
    walker = Walker(page, random.Random(f"{name} {SEED}"), tiny.inline(tmp_path / "walk.txt", sample.select(12)))
    fresh = new_tab(page.context)
    for _ in range(STEPS):
        walker.step()
        walked, wanted = both_screens(walker, fresh)
        if walked != wanted:  # a slow machine may still have been drawing, or sending the step; a fault stays
            walked, wanted = both_screens(walker, fresh)
        assert "\n".join(walked) == "\n".join(wanted), page.url
        assert not any("fault in kattn" in line for line in walked)
