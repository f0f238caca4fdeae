"""A correction applied to all like it, and a table of rules on the Tag page."""

import json
import os
from pathlib import Path

from browsing import downloaded, press, see, settle, state, upload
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
    if folder := os.environ.get("KATTN_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / "offer.png", full_page=True)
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
    if folder:
        page.screenshot(path=Path(folder) / "listed.png", full_page=True)

    press(page, "Test with the rules")
    press(page, "Test on 3 sentences")
    see(page, "The rules fixed")
    if folder:
        page.set_viewport_size({"width": 1366, "height": 1500})
        press(page, "Rules: rules-1.csv")
        page.screenshot(path=Path(folder) / "tested.png", full_page=True)
        keys(page, "Escape")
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
