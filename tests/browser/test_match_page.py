import json

import tiny
import transformers as hf
from browsing import leads_with, press, see, settle, state
from playwright.sync_api import expect

import kattn_core as kattn

QUERY, PASSAGE, OTHER = "어제 부산 날씨가 좋았다.", "오늘 서울 하늘은 맑았다.", "친구가 대전에 갔다."


def write(page, label, text):
    box = page.get_by_role("textbox", name=label, exact=True)
    box.fill(text)
    box.blur()
    settle(page)


def test_a_match_is_explained_ranked_checked_and_edited(server, page):
    folder = tiny.save(server.home / "models/embedder", head=hf.AutoModel)
    paths = {"Transformer": "", "Pooling": "1_Pooling"}
    listed = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for kind, path in paths.items()]
    (folder / "modules.json").write_text(json.dumps(listed), encoding="utf-8")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "mean"}', encoding="utf-8")
    model = kattn.load_model(folder, device="cpu")

    def similarity(query, passage):
        return kattn.explain(model, query, second=passage, cut=0)["margin"]

    page.goto(server.address("why", model="embedder", text=QUERY, second=PASSAGE))
    leads_with(page, f"have a similarity of {similarity(QUERY, PASSAGE):.3f}")
    expect(page.locator(".kattn-tokens.words")).to_have_count(2)
    expect(page.get_by_text("Why this answer…").or_(page.get_by_text("Where did it learn that?"))).to_have_count(0)
    press(page, "Cut the top 50 links")
    see(page, "The similarity with 50 links cut")
    write(page, "And of the second text", OTHER)
    see(page, f"Similarity {similarity(QUERY, OTHER):+.2f}")

    write(page, "Another passage, to see why one ranks higher", OTHER)
    leads_with(page, f"{similarity(QUERY, PASSAGE):.3f} to {similarity(QUERY, OTHER):.3f}")
    expect(page.locator(".kattn-tokens.words")).to_have_count(3)
    write(page, "Query", "서울 하늘")
    leads_with(page, f"{similarity('서울 하늘', PASSAGE):.3f} to {similarity('서울 하늘', OTHER):.3f}")
    assert state(page)["against"] == OTHER
