from urllib.parse import parse_qs, urlsplit

from browsing import choose, click_cell, downloaded, press, saved_figure, see, settle, state, upload
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core import Slice
from kattn_core.scans import repository


def test_from_a_cell_to_its_sentence_and_back_by_address(server, page, tab, tagger, sample):
    page.goto(server.address("corpus"))
    see(page, "on 248 sentences of sample")
    settle(page)
    click_cell(page, 1, 2, 3, heads=4)
    expect(page.get_by_role("heading", name="Alignment · Layer 2, head 3")).to_be_in_viewport()
    expect(page.locator(".kattn-drawing").first).to_be_in_viewport(ratio=1)
    scan = kattn.scan(tagger, sample)
    best = scan.examples(scan.heatmap("alignment"), (2, 3))["strongest"][0]
    expect(page.locator(".kattn-drawing").first.get_by_role("img")).to_have_attribute("aria-label", best.sentence.text)
    saved = saved_figure(page, number=3).decode()
    assert "tiny-tagger on 248 sentences of sample · pattern = alignment · head = 2.3" in saved
    copied = page.url
    page.get_by_role("link", name="Open sentence").first.click()
    see(page, "At layer 2, head 3,")
    settle(page)
    expect(page.locator("tr.chosen", has_text="Alignment")).to_contain_text(f"{best.value:.3f}")
    assert parse_qs(urlsplit(page.url).query)["text"] == [best.sentence.text]
    other = tab()
    for address, seen in ((page.url, "At layer 2, head 3,"), (copied, "Alignment · Layer 2, head 3")):
        other.goto(address)
        see(other, seen)


def test_a_student_asks_which_heads_tie_a_name_to_its_particle(server, page, tagger, sample):
    page.goto(server.url)
    page.get_by_role("link", name="Corpus").click()
    see(page, "on 248 sentences of sample")
    press(page, "Excess")
    press(page, "Slice")
    choose(page, "What follows the name", "A particle of any kind")
    page.keyboard.press("Escape")
    press(page, "Top heads")
    heatmap = kattn.scan(tagger, sample).heatmap("alignment", Slice(follows="particle"))
    best = heatmap.top_heads()[0]
    expect(page.locator("tr", has_text="Alignment").first).to_contain_text(
        f"{best['layer']}.{best['head']}{best['score']:.3f}"
    )
    figure = saved_figure(page, number=1).decode()
    assert "<svg" in figure and f"{heatmap.baseline_count()} instances" in figure
    assert "A particle of any kind" in figure
    press(page, "The paper's claims")
    see(page, "“Cohesion is strongest in layer 2”")


def test_an_upload_is_previewed_scanned_exported_and_imported(server, page, tmp_path):
    (tmp_path / "기사.csv").write_bytes(
        "번호,문장\n1,=<b>세종대왕</b>은 1446년에 새 글자를 널리 알렸다.\n2,오늘따라 바람이 차다.\n".encode("cp949")
    )
    page.goto(server.address("corpus", **{"from": "file"}))
    upload(page, tmp_path / "기사.csv")
    see(page, "기사.csv · csv · cp949 · 2 sentences · no entity labels")
    press(page, "Scan 2 sentences")
    see(page, "Too little data")
    settle(page)
    assert "'=<b>세종대왕" in downloaded(page, page.get_by_role("button", name="Every instance").click).decode(
        "utf-8-sig"
    )
    (tmp_path / "report.html").write_bytes(downloaded(page, page.get_by_role("button", name="Report").click))
    (tmp_path / "scan.zip").write_bytes(downloaded(page, page.get_by_role("button", name="Export the scan").click))
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible()
    expect(page.locator("b")).to_have_count(0)
    page.goto(server.address("corpus"))
    settle(page)
    press(page, "Saved scans")
    upload(page, tmp_path / "scan.zip")
    see(page, "on 2 sentences of 기사.csv")


def test_dependency_trees_are_scored_by_relation(server, page, tmp_path):
    words = [("민수가", 4, "nsubj"), ("어제", 4, "advmod"), ("책을", 4, "obj"), ("읽었다", 0, "root")]
    tree = "".join(
        f"{i}\t{word}\t_\t_\t_\t_\t{head}\t{relation}\t_\t_\n" for i, (word, head, relation) in enumerate(words, 1)
    )
    (tmp_path / "trees.conllu").write_text(f"{tree}\n" * 3, encoding="utf-8")
    page.goto(server.address("corpus", **{"from": "file"}))
    upload(page, tmp_path / "trees.conllu")
    press(page, "Scan 3 sentences")
    choose(page, "Relation", "obj")
    expect(page.locator(".gtitle").first).to_contain_text("Dependent → governor (obj)Score · 3 instances")

    page.goto(f"{page.url}&distance=1-2")
    settle(page)
    expect(page.locator(".kattn-note", has_text="Baseline: Plain · Words apart: 1–2")).to_have_count(1)
    expect(page.locator(".gtitle", has_text="Baseline:")).to_have_count(0)
    press(page, "Entities")
    assert "distance" not in state(page)


def test_a_pattern_is_built_with_no_code_and_the_placebo_is_a_button(server, page):
    page.goto(server.address("corpus", n=60, section="placebo"))
    press(page, "Run the placebo")
    see(page, "Alignment: placebo")
    press(page, "More patterns")
    page.get_by_role("combobox", name="Also scan").fill("First token → Token b")
    page.get_by_role("option", name="First token → Token before").click()
    expect(page.locator(".gtitle").nth(3)).to_contain_text("First token → Token before")


def test_an_upload_lives_on_after_a_reload_and_back(server, page, tmp_path):
    for name in ("first", "second"):
        (tmp_path / f"{name}.csv").write_text(f"text,title\n부산에 갔다.,{name} 서울 소식\n", encoding="utf-8")
    page.goto(server.address("tag", section="tag"))
    for name in ("first", "second"):
        upload(page, tmp_path / f"{name}.csv")
        see(page, f"{name}.csv · csv")
    settle(page)
    page.go_back()
    see(page, "first.csv · csv")
    page.reload()
    press(page, "Train")
    press(page, "Tag a file")
    press(page, "Correct how it is read")
    page.get_by_role("textbox", name="Text column").fill("title")
    press(page, "Read it this way")
    page.keyboard.press("Escape")
    page.get_by_text("What was read").click()
    see(page, "first 서울 소식")


def test_a_saved_scan_names_its_own_model_and_its_examples_open_with_ours(server, page, bert, sample, tmp_path):
    scan = kattn.scan(bert, sample.select(5))
    (tmp_path / "theirs.zip").write_bytes(repository.export_scan(scan.folder))
    page.goto(server.address("corpus"))
    press(page, "Saved scans")
    upload(page, tmp_path / "theirs.zip")
    see(page, f"{bert.checkpoint.folder.name} on 5 sentences")
    page.keyboard.press("Escape")
    press(page, "Sentences behind a cell")
    page.get_by_role("link", name="Open sentence").first.click()
    see(page, "At layer")
    assert state(page)["model"].endswith("tiny-tagger")
