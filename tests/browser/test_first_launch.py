from browsing import Server, press, see, settle, type_sentence
from playwright.sync_api import expect


def test_the_starter_from_sentence_to_heatmaps_with_no_network(starter, page, tmp_path):
    with Server(tmp_path, HF_HUB_OFFLINE="1", OMP_NUM_THREADS="2") as server:
        page.goto(server.address("corpus", n=40))  # a deep link, as a cold server's first request
        see(page, "It is not the paper's model")
        see(page, "starter on 40 sentences of sample")
        expect(page.locator(".gtitle")).to_contain_text(["Cohesion", "Alignment", "Dependency"])
        page.get_by_role("link", name="Sentence", exact=True).click()
        settle(page)
        type_sentence(page, "이순신은 부산에 갔다.")
        expect(page.locator("mark")).to_have_text(["이순신", "부산"])
        tokens = len(starter.tokenizer("이순신은 부산에 갔다."))
        expect(page.frame_locator("iframe").locator("line")).to_have_count(12 * tokens**2)
        press(page, "Model view")
        expect(page.frame_locator("iframe").locator("line")).to_have_count(144 * tokens**2)
        assert "Traceback" not in server.output()
