import pytest
import tiny
from browsing import choose, click_cell, press, see, settle
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core import Sentence, Span


def test_switching_heads_off_changes_the_tags_at_once(server, page, tagger):
    text = "세종대왕은 1446년에 부산에 갔다."
    page.goto(server.address("heads", text=text))
    settle(page)
    click_cell(page, 0, 0, 2, heads=4)
    choose(page, "Cut the edges of", "Cohesion")
    tokens = kattn.intervene(tagger, text, silence=[(0, 2)], cut="cohesion")["tokens"]
    wanted = [f"{token['label']}{token['tag_after']}{token['confidence_after']:.0%}" for token in tokens]
    expect(page.locator(".kattn-tokens").last.locator("div")).to_have_text(wanted)


@pytest.mark.parametrize(
    ("section", "button", "result"),
    [
        ("importance", "Compute the exact figures", "The rank correlation between"),
        ("sets", "Judge the top heads", "Random sets beaten"),
        ("knockout", "Run the knockouts", "Attention removed"),
        ("pruning", None, "Least important first"),
    ],
    ids=["importance", "sets", "knockout", "pruning"],
)
def test_ablations_over_a_corpus(server, page, section, button, result):
    page.goto(server.address("heads", section=section, n=70))
    settle(page)
    if button or page.get_by_role("button", name="Compute the exact figures").count():
        press(page, button or "Compute the exact figures")
    see(page, result)
    expect(page.locator(".js-plotly-plot").first).to_be_visible()


def test_a_model_is_compared_with_its_base(server, page, sample):
    page.goto(server.address("compare", text=sample.sentences[0].text))
    expect(page.locator(".gtitle")).to_have_text(
        ["tiny-tagger", "tiny-base", "First minus second", "Mean of each layer's heads"]
    )
    press(page, "A corpus")
    see(page, "● marks a difference")


def test_basics_pair(server, page):
    page.goto(server.address("basics"))
    see(page, "the probability that B follows A")
    frame = page.frame_locator("iframe")
    frame.locator("#filter").select_option(label="B → A")
    expect(frame.locator("#right text").first).to_have_text("[CLS]")
    expect(frame.locator("#left text").first).to_contain_text("그")


def test_basics_mask(server, page):
    page.goto(server.address("basics", section="mask", text="부산에 갔다."))
    expect(page.locator("mark")).to_have_text("부산")
    expect(page.locator("tr").last).to_contain_text("부산 (")


def test_basics_queries_and_keys(server, page):
    page.goto(server.address("basics", section="query", text="부산에 갔다."))
    expect(page.locator(".ytick text")).to_have_text(["[CLS]", "부산", "에", "갔", "다", ".", "[SEP]"])


def test_an_engineer_finds_where_and_why_a_checkpoint_mistags(server, page, tagger_folder, sample, tmp_path):
    from test_checkpoints import edited

    folder = edited(tagger_folder, tmp_path / "theirs", id2label={i: f"LABEL_{i}" for i in range(13)}, label2id={})
    first = sample.sentences[0]
    data = tiny.inline(tmp_path / "labelled.txt", [Sentence(first.text, (Span(0, 4, "LC"), *first.spans[1:]))])
    page.goto(server.address("models", section="add"))
    page.get_by_role("textbox", name="Folder or hub name").fill(str(folder))
    page.keyboard.press("Enter")
    see(page, "labels with numbers for names")
    press(page, "Try both KLUE orders")
    expect(page.locator("tr", has_text="klue-baseline")).to_be_visible()
    choose(page, "Label order", "klue-hub")
    press(page, "Save")
    see(page, "This BERT model tags DT, LC, OG, PS, QT, TI.")
    press(page, "Test and find errors")
    choose(page, "Corpus", "A file of mine")
    page.locator("input[type=file]").set_input_files(data)
    press(page, "Test on 1 sentence")
    press(page, "Type (1)")
    page.get_by_role("link", name="Open sentence").click()
    expect(page.get_by_role("textbox", name="Sentence", exact=True)).to_have_value(first.text)
    for line, kind in enumerate(("LC", "PS")):
        expect(page.locator(".kattn-text").nth(line).locator("mark").first).to_have_attribute("data-type", kind)


def test_training_from_the_page(server, page, base_folder):
    page.goto(server.address("models", section="train", **{"from": "sample"}))
    page.get_by_role("textbox", name="Base model").fill(str(base_folder))
    page.keyboard.press("Enter")
    expect(page.locator("code")).to_contain_text("tiny-base --data sample")
    page.get_by_role("button", name="Start training").click()
    see(page, "Training loss")
    press(page, "Use this model")
    see(page, "measured on 12 sentences of 5% of sample, held out")
