"""Adding a type on the page, from a stand-in for the starter."""

import re
from dataclasses import replace

import tiny
from browsing import choose, copy_training_records, offered, press, see, settle, state, turn_to, upload
from playwright.sync_api import expect

import kattn_core as kattn
from kattn_core.loading import registry


def test_a_slip_is_asked_about_then_a_type_is_added_and_judged(
    server_with_no_runs, page, fused_tagger, sample, tmp_path
):
    places = sample.with_spans(
        tuple(replace(span, type="AREA") for span in sentence.spans if span.type == "LC") for sentence in sample
    )
    path = tiny.inline(tmp_path / "areas.txt", places)
    path.write_text(path.read_text("utf-8").replace(":AREA>", ":ARAE>", 1), encoding="utf-8")
    settings = {"train": "own", "drop_types": "LC", "lora_rank": 0, "learning_rate": 2e-3, "epochs": 4}
    server = server_with_no_runs
    copy_training_records(fused_tagger, server.home)
    page.goto(server.address("tag", section="train", model=registry.add(str(fused_tagger)), **settings))
    settle(page)
    upload(page, path)
    see(page, "It will learn ARAE, AREA as new. It will keep DT, OG, PS, QT, TI. It will forget LC.")
    expect(page.locator(".kattn-metrics")).to_contain_text(re.compile(r"exact.*248.*Time\d+ (s|min).*\d GB"))
    expect(page.get_by_role("button", name="Start training")).to_be_in_viewport()
    page.get_by_role("button", name="Start training").click()
    see(page, "looks like a slip: ARAE (1 name) for AREA")
    page.get_by_role("button", name="Correct it").click()
    see(page, "running · Base model")
    see(page, "Is it better? Yes.")
    see(page, "On the kept types it agrees with exact")
    page.get_by_text("Before and after, by type").click()
    page.get_by_text(re.compile(r"The \d+ held-out sentences that changed")).click()
    expect(page.locator('[data-line="After"] mark[data-type="AREA"]').first).to_be_visible()
    press(page, "Use this model")
    see(page, "Models here")
    assert "AREA" in kattn.load_model(server.home / "models" / state(page)["model"]).types

    page.get_by_role("link", name="Test and find errors").click()
    choose(page, "Corpus", "The model-labelled sample")
    press(page, "Test on 248 sentences")
    see(page, "Entity F1, macro")
    turn_to(page, "Models")
    expect(page.locator("tr.chosen")).to_contain_text("areas.txt, held out")  # it was trained on the sample
    offered(page, "Measured on", "sample (248)")
