import shutil

import planted
import pytest
from browsing import choose, fill, leads_with, press, see, settle, state, upload
from playwright.sync_api import expect

PLACE = "어제 우리는 부산에서 편지를 보냈다"


@pytest.fixture(scope="module")
def tasks_server(server, particle_reader):
    """It also lists the planted reader under every task's head, each by its task, and as itself under "name"."""
    reader = particle_reader.checkpoint.folder
    shutil.copytree(reader, server.home / "models/name", dirs_exist_ok=True)
    for task in ("mask", "next", "class", "answer"):
        planted.save_for_task(reader, server.home / "models" / task, task)
    return server


@pytest.mark.parametrize(
    ("question", "lead", "edited", "outcome"),
    [
        (
            {"model": "name", "text": PLACE},
            "“부산” is a place",
            PLACE.replace("에서", "에게"),
            "부산 is a person. It was a place.",
        ),
        (
            {"model": "mask", "text": "어제 우리는 ▢에서 편지를 보냈다", "answer": "부산", "against": "민수"},
            "It prefers “부산” to “민수”",
            "어제 우리는 ▢에게 편지를 보냈다",
            "the answer is “민수”. It was “부산”.",
        ),
        (
            {"model": "next", "text": "어제 민수에게 편지를"},
            "goes on with “민수”",
            "어제 민수에서 편지를",
            "the answer is “부산”. It was “민수”.",
        ),
        (
            {"model": "class", "text": PLACE},
            "answers “place”",
            PLACE.replace("에서", "에게"),
            "is “person”. It was “place”.",
        ),
        (
            {"model": "answer", "text": "어제", "second": "민수에게 부산에서 편지를"},
            "answers “부산”",
            "오늘",
            "the answer is still “부산”.",
        ),
    ],
    ids=["name", "mask", "next", "class", "answer"],
)
def test_an_answer_of_each_task_is_explained_checked_and_edited(tasks_server, page, question, lead, edited, outcome):
    page.goto(tasks_server.address("why", **question))
    leads_with(page, lead)
    see(page, "The answer settles at layer")
    expect(page.locator(".kattn-drawing text:visible", has_text="head 1.5").first).to_be_visible()
    press(page, "Cut the top 50 links")
    see(page, "Top 50 links cut")
    fill(page, "An edit of your own", edited)
    see(page, outcome)


def test_a_bad_edit_leaves_the_others_and_only_edits_with_heads_offer_them(tasks_server, page):
    page.goto(tasks_server.address("why", model="name", text=PLACE, edited="어제 우리는 편지를 보냈다"))
    see(page, "is gone from your edit")
    see(page, "No particle: 부산 is no name. It was a place.")
    see(page, "most of all through head 1.5")
    offered = page.get_by_role("radiogroup", name="The heads that carry the difference").get_by_role("radio")
    expect(offered).to_have_count(2)
    assert sorted(offered.all_inner_texts()) == ["Conflicting particle", "No particle"]


def test_a_classifiers_error_opens_its_explanation(tasks_server, page, tmp_path):
    rows = ["text,label", f"{PLACE},person", f"{PLACE.replace('에서', '에게')},person"]
    (tmp_path / "rows.csv").write_text("\n".join(rows), encoding="utf-8")
    page.goto(tasks_server.address("why", model="class", section="shares", **{"from": "file"}))
    upload(page, tmp_path / "rows.csv")
    press(page, "Explain 2 sentences")
    see(page, "1 of 2 answers differ from their label")
    page.get_by_role("link", name="Why place, and not person?").click()
    leads_with(page, "It prefers “place” to “person”")


def test_every_name_leads_here_and_back_restores_the_head(server, page, sample):
    text = " ".join(sentence.text.rstrip(".") for sentence in sample.sentences[:6])
    page.goto(server.address(text=text, gold="none"))
    choose(page, "Layer", "1")
    choose(page, "Head", "2")
    count = page.locator(".kattn-text mark").count()
    press(page, f"{count - 8} more")
    links = page.locator("a[href*=span]").locator("visible=true")
    expect(links).to_have_count(count)
    links.last.click()
    see(page, "When does it know?")
    settle(page)
    page.go_back()
    expect(page.get_by_role("combobox", name="Head")).to_have_value("2")
    assert (state(page)["layer"], state(page)["head"]) == ("1", "2")


def test_the_sentence_page_draws_a_classifiers_attention_and_leads_to_its_answer(tasks_server, page):
    page.goto(tasks_server.address(model="class", text=PLACE))
    expect(page.frame_locator("iframe").first.locator("#left text").first).to_have_text("어제")
    page.get_by_role("link", name="Why does it answer as it does?").click()
    leads_with(page, "answers “place”")
