import re

import pytest
import tiny
from browsing import choose, copy_training_records, downloaded, fill, press, see, settle, state, turn_to, upload
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core import Recipe, Sentence, Span
from kattn_core.figures.markup import Chip


@pytest.mark.parametrize(
    ("section", "button", "result"),
    [
        ("importance", "Compute the exact figures", "Rank correlation of the estimate"),
        ("sets", "Judge the top heads", "more than random sets"),
        ("knockout", "Run the knockouts", "For the same dose of attention"),
    ],
    ids=["importance", "sets", "knockout"],
)
def test_ablations_over_a_corpus(server, page, section, button, result):
    page.goto(server.address("heads", section=section, n=70))
    settle(page)
    press(page, button)
    see(page, result)
    expect(page.locator(".js-plotly-plot").first).to_be_visible()


def test_a_model_is_compared_with_its_base(server, page, sample):
    page.goto(server.address("compare", text=sample.sentences[0].text))
    expect(page.locator(".gtitle")).to_contain_text(["tiny-tagger", "tiny-base", "First minus second"])
    press(page, "A corpus")
    press(page, "Compare on 248 sentences")
    see(page, "● marks a difference")


def test_basics_pair(server, page):
    page.goto(server.address("basics", section="pair"))
    see(page, "the probability that B follows A")
    settle(page)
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
    expect(page.locator(".ytick text")).to_contain_text(["[CLS]", "부산", "에", "갔", "다", ".", "[SEP]"])


def test_an_engineer_finds_where_and_why_a_checkpoint_mistags(server, page, tagger_folder, sample, tmp_path):

    folder = tiny.edited(tagger_folder, tmp_path / "theirs", id2label={i: f"LABEL_{i}" for i in range(13)}, label2id={})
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
    turn_to(page, "Tag", "Test and find errors")
    choose(page, "Corpus", "Files of mine")
    upload(page, data)
    press(page, "Test on 1 sentence")
    press(page, "Type (1)")
    page.get_by_role("link", name="Open sentence").click()
    expect(page.get_by_role("textbox", name="Sentence", exact=True)).to_have_value(first.text)
    for line, kind in enumerate(("LC", "PS")):
        expect(page.locator(".kattn-text").nth(line).locator("mark").first).to_have_attribute("data-type", kind)


def test_quick_clicks_on_the_head_grid_all_count(server, page, tagger):
    text, heads = "세종대왕은 1446년에 부산에 갔다.", [(0, 2), (1, 1), (2, 3), (0, 0)]
    page.goto(server.address("heads", section="sentence", text=text))
    settle(page)
    for layer, head in heads:
        page.get_by_role("button", name=f"Layer {layer}, head {head}").click()
    choose(page, "Cut the links of", "Cohesion")
    tokens = kattn.intervene(tagger, text, silence=heads, cut="cohesion")["tokens"]
    chips = [Chip(token["label"], token["tag_after"], token["confidence_after"]) for token in tokens]
    wanted = [f"{chip.label}{chip.tag}{chip.doubt}" for chip in chips]
    expect(page.locator(".kattn-tokens").last.locator("div")).to_have_text(wanted)
    assert state(page)["off"] == "0.0,0.2,1.1,2.3"


def test_jobs_can_be_told_apart_and_start_only_with_what_is_on_screen(server_with_no_runs, page, base_folder):
    page.goto(server_with_no_runs.address("tag", section="train", training_base=base_folder, **{"from": "sample"}))
    settle(page)
    press(page, "Training settings")
    page.get_by_role("textbox", name="Epochs").fill("-1")
    page.get_by_role("button", name="Start training").click()
    see(page, "“Epochs” is -1, which is out of range")
    press(page, "Training settings")
    fill(page, "Epochs", 5000)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Training: tiny-base, sample").first).to_be_in_viewport()
    see(page, "Epochs: 5000")
    see(page, "running · Base model")
    see(page, "Training loss")
    page.get_by_role("button", name="Cancel").click()
    see(page, "This job was cancelled")
    turn_to(page, "Models", "Jobs")
    see(page, "cancelled · Base model")
    press(page, "Stored")
    expect(page.locator("tr", has_text="unfinished")).to_contain_text("tiny-base-ner")


@pytest.mark.parametrize(
    ("section", "button", "result"),
    [
        ("shares", "Explain 6 sentences", "Share of attention"),
        ("edits", "Edit 6 sentences", "In having the right type"),
    ],
    ids=["shares", "edits"],
)
def test_why_over_a_corpus(server, page, section, button, result):
    page.goto(server.address("why", section=section, n=6))
    press(page, button)
    see(page, result)
    choose(page, "Entity type", "LC (place)")
    expect(page.locator("td", has_text="LC").first).to_be_visible()


def test_from_an_error_to_its_explanation_a_cut_and_an_edit(server, page, particle_reader, tmp_path):
    (tmp_path / "labelled.txt").write_text("어제 우리는 <민수:PS>에서 편지를 받았다\n", encoding="utf-8")
    page.goto(server.address("models", section="add"))
    fill(page, "Folder or hub name", particle_reader.checkpoint.folder)
    see(page, "This BERT model tags LC, PS.")
    turn_to(page, "Tag", "Test and find errors")
    choose(page, "Corpus", "Files of mine")
    upload(page, tmp_path / "labelled.txt")
    press(page, "Test on 1 sentence")
    page.get_by_role("link", name="Why this tag?").click()
    see(page, "doesn't take “민수” for a person. It finds a place there")
    see(page, "through head 1.5")
    press(page, "Cut the top 50 links")
    see(page, "Top 50 links against it cut: the answer changes")
    fill(page, "An edit of your own", "어제 우리는 민수에게 편지를 받았다")
    see(page, "With your edit, 민수 is a person. It was a place.")
    see(page, "most of all through head 1.5")


def test_a_file_is_tagged_corrected_tested_and_trained_on(server_with_no_runs, page, fused_tagger, sample, tmp_path):
    """From a stand-in for the starter: an adapter with a character head."""
    server = server_with_no_runs
    copy_training_records(fused_tagger, server.home)
    recipe = Recipe(str(fused_tagger), "sample", "sample", limit=16, epochs=1, lora_rank=2)
    stand_in = kattn.train(recipe, tmp_path / "stand-in", device="cpu")["path"]
    (tmp_path / "raw.txt").write_text(
        "\n".join(f"또 {sentence.text}" for sentence in sample.select(24)), encoding="utf-8"
    )
    page.goto(server.address("models", section="add"))
    fill(page, "Folder or hub name", stand_in)
    see(page, "This XLM-R model tags")
    turn_to(page, "Tag")
    choose(page, "Write as", "Inline marks")
    upload(page, tmp_path / "raw.txt")
    press(page, re.compile(r"Tag \d+ sentences"))
    tagged = downloaded(page, page.get_by_role("button", name="Download the tagged file").click).decode()
    (tmp_path / "corrected.txt").write_text(tagged.replace(":PS>", ":OG>", 1), encoding="utf-8")

    press(page, "Test and find errors")
    upload(page, tmp_path / "corrected.txt")
    see(page, "corrected.txt · inline")
    press(page, "Test on")
    see(page, "Type (1)")
    see(page, "By token, as in the paper")

    press(page, "Train")
    see(page, "corrected.txt · inline")
    page.get_by_role("button", name="Start training").click()
    see(page, "too few to judge it by")
    press(page, "Use this model")
    see(page, "on 1 sentence of corrected.txt, held out from training")
    assert kattn.evaluate(kattn.load_model(server.home / "models" / state(page)["model"]), sample)["entity_f1"] > 0.7
