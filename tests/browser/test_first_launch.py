import json
import re
import sys

import pytest
import tiny
import transformers as hf
from browsing import ROOT, Server, choose, downloaded, press, see, settle, state, type_sentence, wait_until
from playwright.sync_api import expect

from kattn_core.studies.atlas.schema import kept_atlas


@pytest.fixture(scope="module")
def offline(browser, starter, tmp_path_factory):
    """A new installation that has the starter's base, and no network."""
    with Server(tmp_path_factory.mktemp("offline"), HF_HUB_OFFLINE="1", OMP_NUM_THREADS="2") as running:
        yield running


def test_the_starter_from_sentence_to_heatmaps_with_no_network(offline, starter, page):
    page.goto(offline.address("corpus", n=40))  # a deep link, as a cold server's first request
    see(page, "not that of Shin and Jang's paper")
    see(page, "starter on 40 sentences of sample")
    expect(page.locator(".gtitle")).to_contain_text(["Cohesion", "Alignment", "Dependency"])
    page.get_by_role("link", name="Sentence", exact=True).click()
    settle(page)
    type_sentence(page, "이순신은 부산에 갔다.")
    expect(page.locator("mark")).to_have_text(["이순신", "부산"])
    tokens = len(starter.tokenizer("이순신은 부산에 갔다."))
    expect(page.frame_locator("iframe").locator("line")).to_have_count(tokens**2)  # of the one head shown
    for part in (page.locator(".kattn-table"), page.locator("iframe")):
        expect(part).to_be_in_viewport(ratio=1)
    press(page, "Model view")
    expect(page.frame_locator("iframe").locator("line")).to_have_count(144 * tokens**2)
    assert "Traceback" not in offline.output()


def test_a_new_installation_shows_the_starters_results_with_no_job(offline, page, tmp_path):
    atlas, scans = kept_atlas("starter"), set(offline.home.glob("scans/*"))
    page.goto(offline.address("heads", layer=10, head=5))
    see(page, atlas.card((10, 5)).description)
    see(page, "of the tags, over 100 names")
    expect(page.locator(".kattn-drawing")).to_have_count(3)
    saved = downloaded(page, lambda: page.get_by_role("button", name="Atlas (HTML)").click())
    choose(page, "Ask", "Which heads tie a particle to its noun?")
    see(page, "looks from a particle to the rest of its word")
    page.goto(offline.address("compare"))
    settle(page)
    press(page, "What heads do")
    see(page, "do another job than in FacebookAI/xlm-roberta-base")
    page.goto(offline.address("corpus", section="placebo"))
    see(page, "ordinary nouns earn")
    assert set(offline.home.glob("scans/*")) == scans and "Traceback" not in offline.output()
    (tmp_path / "atlas.html").write_bytes(saved)
    page.goto((tmp_path / "atlas.html").as_uri())
    page.locator('a[href="#10.5"]').click()
    expect(page.get_by_text(atlas.card((10, 5)).description, exact=True).first).to_be_in_viewport()


def serve_stand_ins(root):
    """The starter's base, wide enough for its adapter but with a tiny vocabulary, and the paper's parts."""
    real = json.loads((ROOT / "models/starter/config.json").read_text(encoding="utf-8"))
    shape = {key: real[key] for key in tiny.ENCODER}
    tiny.save(root / "models/FacebookAI/xlm-roberta-base", "xlm-roberta", hf.AutoModelForMaskedLM, 2, **shape)
    vocabulary = tiny.tokenizer("wordpiece").get_vocab()
    pieces = list(
        dict.fromkeys(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *sorted(vocabulary, key=vocabulary.get)])
    )
    pieces += [f"[unused{number}]" for number in range(32_000 - len(pieces))]
    source = hf.BertTokenizer(vocab={piece: number for number, piece in enumerate(pieces)}, do_lower_case=False)
    shape = {"hidden_size": 24, "num_attention_heads": 12, "num_hidden_layers": 12, "type_vocab_size": 1}
    tiny.save(root / "models/klue/roberta-base", "roberta", hf.AutoModelForMaskedLM, 2, source=source, **shape)
    tiny.klue_data_set(root / "datasets/klue/klue", train=24, validation=8)


def test_from_an_empty_cache_to_the_papers_own_model(page, tab, mock_hub, tmp_path):
    serve_stand_ins(mock_hub.root)
    mock_hub.flowing.clear()
    with Server(tmp_path / "home", OMP_NUM_THREADS="2", **mock_hub.environment(tmp_path / "cache")) as server:
        downloading, second = (
            re.compile(r"downloading FacebookAI/xlm-roberta-base \(MB\): \d+% \(\d+/\d{3}\)"),
            tab(),
        )
        with page.expect_request(re.compile("PlotlyChart")):  # the wait is used to load the charts' script
            for tab in (page, second, page):
                tab.goto(server.url)
                see(tab, downloading)
        second.get_by_role("button", name="Cancel").click()
        see(page, "This job was cancelled")
        second.close()
        mock_hub.flowing.set()
        page.get_by_role("button", name="Run again").click()
        expect(page.locator(".kattn-tokens").first).to_contain_text("부산")
        expect(page.locator(".kattn-tokens")).to_have_count(1)

        expect(page.get_by_role("button", name="Train the paper's model")).to_have_count(0)
        page.get_by_role("link", name="Models", exact=True).click()
        see(page, re.compile(r"download of 450 MB, about \d GB of memory, and about .* on this CPU.*0\.846"))
        page.get_by_role("button", name="Train the paper's model").click()
        see(page, "too few to judge it by")  # so it is not the default
        press(page, "Use this model")
        see(page, "on 8 sentences of klue/klue:ner:validation")
        page.goto(server.address("corpus", section="claims", n=60, model=state(page)["model"]))
        see(page, "is a fine-tuned KLUE RoBERTa, as in the paper")
        see(page, "the raw side tests the paper")
        see(page, re.compile(r"stands out in head 11 of layers 4–7”: (it is|the difference is negligible)"))
        assert "Traceback" not in server.output()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads what GNU OpenMP prints")
@pytest.mark.parametrize("plain", [False, True], ids=["kattn", "streamlit"])
def test_the_servers_idle_threads_dont_spin(plain, tagger_folder, tmp_path):
    arguments, environment = ((), {"KATTN_MODEL": str(tagger_folder)}) if plain else (("--model", tagger_folder), {})
    with Server(tmp_path, *arguments, plain=plain, OMP_DISPLAY_ENV="VERBOSE", **environment) as server:
        assert wait_until(lambda: re.search(r"GOMP_SPINCOUNT = '(\d+)'", server.output()))[1] == "0"
