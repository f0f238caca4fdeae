"""A correction applied to all like it, and a table of rules on the Tag page."""

import json
import os
import re
from pathlib import Path

from browsing import Server, choose, downloaded, offered, press, see, settle, state, upload
from playwright.sync_api import expect

from .test_review_page import editor, keys, names, reviewed, saved, sentence

CASES = ("2003나8816", "2019나7", "1998나41")


def cases(path):
    """Each case number's year is labelled a date, by mistake."""
    texts = [f"법원의 {case} 판결과 {case} 결정을 본다." for case in CASES]
    rows = [
        {"text": text, "label": [[4, 8, "DT"], [text.rindex(case), text.rindex(case) + 4, "DT"]]}
        for text, case in zip(texts, CASES, strict=True)
    ]
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path


def picture(page, name):
    if folder := os.environ.get("KATTN_SCREENSHOTS"):
        page.set_viewport_size({"width": 1366, "height": 1400})
        settle(page)
        page.screenshot(path=Path(folder) / f"{name}.png")


def micro_f1(page):
    settle(page)
    return float(re.search(r"Entity F1, micro\s+([\d.]+)", page.locator("#root").inner_text())[1])


def test_a_correction_becomes_a_rule_that_is_listed_undone_and_downloaded(server, page, tab, tmp_path):
    page.goto(server.address("tag", section="review", **{"from": "file"}))
    upload(page, cases(tmp_path / "cases.jsonl"))
    press(page, "Review 3 sentences")
    editor(page).locator("mark").first.click()
    first = sentence(page)
    keys(page, "Delete")
    offers = editor(page).locator(".offer")
    expect(offers.first).to_contain_text("Changes 5 more places: like")
    expect(offers.last).to_contain_text("Changes 1 more place:")
    expect(offers.first.locator("li")).to_have_count(3)
    picture(page, "offer")
    keys(page, "a")
    see(page, "You have made 1 rule.")
    saved(page)
    assert names(page) == [] and offers.count() == 0
    keys(page, "z")
    expect(offers).to_have_count(2)
    assert len(names(page)) == 1
    keys(page, "a")
    see(page, "You have made 1 rule.")
    saved(page)
    keys(page, "Enter", "l")
    see(page, "1 reviewed, 2 to go")
    assert names(page) == [] and reviewed(page) == {first: []}
    table = downloaded(page, page.get_by_role("button", name="Download the rules").click).decode("utf-8-sig")
    assert table.splitlines() == ["text,shape,regex,type", f",{first.split()[1]},,O"]
    picture(page, "listed")

    press(page, "Test with the rules")
    press(page, "Test on 3 sentences")
    see(page, "The rules fixed")
    stranger = tab("visitor")
    stranger.goto(server.address("tag", section="test", rules=state(page)["rules"]))
    see(stranger, "This is not among your files")
    assert "rules-1" not in stranger.locator("#root").inner_text()

    press(page, "Review")
    assert "rules" not in state(page)
    press(page, "→ no name")
    expect(editor(page).locator("mark")).to_have_count(2)
    editor(page).get_by_role("button", name="Accept").click()
    expect(editor(page).locator("mark")).to_have_count(2)  # the one that was put off follows the rules too


def test_an_uploaded_name_list_tags_and_a_runaway_expression_is_refused(server, page, tmp_path):
    (tmp_path / "raw.txt").write_text("한빛은행은 크다.\n" + "가" * 80 + "!", encoding="utf-8")
    (tmp_path / "names.csv").write_bytes("이름,유형\r\n한빛은행,BANK\r\n".encode("cp949"))
    (tmp_path / "slow.csv").write_text("regex,type\n(가|가가)+$,OG\n", encoding="utf-8")
    (tmp_path / "bad.csv").write_text("한빛은행\n", encoding="utf-8")
    page.goto(server.address("tag", section="tag"))
    upload(page, tmp_path / "raw.txt")
    see(page, "Tag 2 sentences")
    for name, said in (
        ("slow.csv", "takes too long"),
        ("bad.csv", "need a column named type"),
        ("names.csv", "BANK 1"),
    ):
        press(page, "Rules")
        page.get_by_test_id("stPopoverBody").locator("input[type=file]").set_input_files(tmp_path / name)
        see(page, f"Rules: {name}")
        keys(page, "Escape")
        settle(page)
        press(page, "Tag 2 sentences")
        see(page, said)


def test_from_a_recurring_mistake_through_its_precedents_and_a_rule_to_a_better_test(starter, page, tmp_path):
    """The starter takes a list's number for a quantity, as do the labels that stand in for its training data."""
    tested = "2. 사기\n3. 공무집행방해\n4. 증거의 요지\n5. 법령의 적용\n<김민수:PS>는 <3명:QT>을 만났다."
    (tmp_path / "rulings.txt").write_text(tested, encoding="utf-8")
    (tmp_path / "taught.txt").write_text("<7.:QT> 영화가 좋았다\n<8.:QT> 배우가 좋았다\n9. 끝이다", encoding="utf-8")
    with Server(tmp_path / "home", "--model", "starter", HF_HUB_OFFLINE="1") as server:
        page.goto(server.address("tag", section="test", **{"from": "file"}))
        upload(page, tmp_path / "rulings.txt")
        press(page, "Test on 5 sentences")
        press(page, "They have no names")
        see(page, "The labels have no name 4 times.")
        before, test_address = micro_f1(page), page.url
        picture(page, "recurring")

        page.get_by_role("link", name="Where did it learn that?").click()
        choose(page, "What it was trained on", "Files of mine")
        upload(page, tmp_path / "taught.txt")
        see(page, "With other digits, it is a quantity 2 times and no name once.")
        see(page, "This is not what the model learnt from: it was trained on 0 of these 3 sentences.")
        picture(page, "precedents")
        precedent = page.locator(".kattn-text").last.text_content()
        page.get_by_role("button", name="Open in the review").last.click()
        press(page, "Review 3 sentences")
        expect(editor(page).locator(".text")).to_have_text(precedent)
        see(page, "0 reviewed, 3 to go")
        picture(page, "opened")

        page.goto(test_address)
        press(page, "Make it a rule")
        press(page, "Test on 5 sentences")
        see(page, "The rules fixed 4 places, and broke 0.")
        picture(page, "better")
        assert micro_f1(page) > before
        page.goto(server.address("models"))  # where a test with rules is not the model's own
        assert offered(page, "Measured on", "rulings.txt (5)").count() == 1
        assert "Traceback" not in server.output()
