"""Each visitor's work is their own."""

import pytest
from browsing import Server, downloaded, press, see, settle, state, upload, wait_until
from playwright.sync_api import expect
from stored_home import copy_released_home

from kattn_core.jobs import queue
from kattn_core.jobs.worker import lane_lock

REFUSAL = "This is not among your files and results"
SECRET = "어제 <한빛전자:OG>가 <부산:LC>에서 기밀을 밝혔다.\n"


@pytest.fixture
def visitors(tab):
    return [tab("visitor"), tab("visitor")]


@pytest.fixture(scope="module")
def released_server(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("released") / "home"
    copy_released_home(home)
    with Server(home, KATTN_MODEL="exact") as running:
        yield running


def pick_stored(page, server, name, button):
    page.goto(server.address("models", section="stored"))
    settle(page)
    page.get_by_role("combobox", name="Choose from the list").fill(name)
    page.get_by_role("option", name=name).first.click()
    page.keyboard.press("Escape")
    press(page, button)


def test_b_cant_list_guess_or_cancel_what_is_as_but_opens_the_link_that_a_sends(
    server, visitors, page, tmp_path, monkeypatch
):
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    (a, b), owner = visitors, page
    (tmp_path / "기밀.txt").write_text(SECRET, encoding="utf-8")
    a.goto(server.address("tag", section="tag"))
    upload(a, tmp_path / "기밀.txt")
    a.get_by_role("button", name="Tag 1 sentence").click()
    see(a, "Download the tagged file")
    a.goto(server.address("corpus", data=(source := state(a)["data"])))
    a.get_by_role("button", name="Scan 1 sentence").click()
    expect(a.locator(".gtitle").first).to_be_visible()
    settle(a)
    link, jobs = a.url, {job.kind: job for job in queue.everything() if job.request.data == source}

    for name, section in (("models", "jobs"), ("models", "stored"), ("tag", "tag")):
        b.goto(server.address(name, section=section))
        settle(b)
        assert "기밀" not in b.locator("#root").inner_text() and b.get_by_text("Earlier uploads").count() == 0
    b.goto(server.address("corpus", scan="0" * 16))
    press(b, "Saved scans")
    expect(b.get_by_placeholder("0 saved")).to_be_visible()
    keys = state(a)["key"]
    guesses = [
        server.address("corpus", data=source),
        server.address("corpus", scan=jobs["scan"].status.scan, key="0" * 16),
        server.address("models", section="jobs", job=jobs["tag"].id, key=keys),
        server.address("tag", section="tag", data=source, key=keys),
    ]
    for guess in guesses:
        b.goto(guess)
        see(b, REFUSAL)
        assert b.get_by_text("Download the tagged file").count() == b.locator(".gtitle").count() == 0
    b.goto(link)
    see(b, "on 1 sentence of 기밀.txt")
    expect(b.locator(".gtitle").first).to_be_visible()

    owner.goto(server.address("models", section="jobs"))
    see(owner, "Tagging: tiny-tagger, 기밀.txt (1)")
    pick_stored(owner, server, "Job: Tagging: tiny-tagger, 기밀.txt", "Publish")
    b.goto(server.address("models", section="jobs"))
    press(b, "Open")
    assert "기밀을" in downloaded(b, b.get_by_role("button", name="Download the tagged file").click).decode()

    pick_stored(a, server, "Upload: 기밀.txt", "Delete…")
    see(a, "These were made from it, and go with it")
    see(a, "Tagged file: tiny-tagger, 기밀.txt (1)")
    press(a, "Delete for good")
    see(a, "Nothing is stored yet")
    b.goto(link)
    see(b, "no longer does")
    owner.goto(server.address("models", section="stored"))
    settle(owner)
    assert "기밀" not in owner.locator("#root").inner_text()


def test_cancelling_shared_work_stops_it_only_for_oneself(visitors, page, home, tagger_folder):
    (a, b), owner = visitors, page
    # With its lane's lock held here, no worker takes the job up.
    with Server(home, "--model", tagger_folder) as server, lane_lock("short").acquire(timeout=0):
        address = server.address("heads", section="knockout", n=5)
        a.goto(address)
        a.get_by_role("button", name="Run the knockouts").click()
        [job] = wait_until(queue.active)
        b.goto(server.address("models", section="jobs"))
        see(b, "No job has been run yet")
        b.goto(address)
        see(b, "Run the knockouts")
        assert b.get_by_role("button", name="Cancel").count() == 0
        b.get_by_role("button", name="Run the knockouts").click()
        see(b, "Cancel")
        a.get_by_role("button", name="Cancel").click()
        see(a, "This job was cancelled")
        assert [(active.id, active.state) for active in queue.everything()] == [(job.id, "queued")]
        owner.goto(server.address("models", section="jobs"))
        owner.get_by_role("button", name="Cancel for everyone").click()
        see(b, "This job was cancelled")


def test_a_home_that_the_release_wrote_opens_whole_for_the_owner_alone(released_server, page, visitors, monkeypatch):
    server = released_server
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    jobs = {job.kind: job for job in queue.everything()}
    page.goto(server.address("models", section="stored"))
    for kind, count in (("Scan", 5), ("Upload", 1), ("Model", 3), ("Tagged file", 1), ("Job", 22)):
        expect(page.get_by_role("cell", name=kind, exact=True)).to_have_count(count)
    page.goto(server.address("models", section="jobs", job=jobs["tag"].id))
    assert "세종대왕" in downloaded(page, page.get_by_role("button", name="Download the tagged file").click).decode()
    page.goto(server.address("models", section="jobs", job=jobs["eval"].id))
    expect(page.get_by_role("link", name="Why this tag?").first).to_be_visible()
    page.goto(scan := server.address("corpus", scan=jobs["scan"].status.scan))
    see(page, "on 24 sentences of 기사.txt")
    page.goto(server.address("corpus", **{"from": "file"}))
    settle(page)
    page.get_by_role("combobox", name="Earlier uploads").click()
    page.get_by_role("option", name="기사.txt").click()
    see(page, "Scan 24 sentences")

    visitors[0].goto(server.address("models", section="jobs"))
    see(visitors[0], "No job has been run yet")
    visitors[0].goto(scan)
    see(visitors[0], REFUSAL)
    assert "Traceback" not in server.output()


def test_a_download_on_its_way_outlasts_what_others_do(released_server, page, visitors, monkeypatch):
    server = released_server
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    job = next(job for job in queue.everything() if job.kind == "tag")
    page.goto(server.address("models", section="jobs", job=job.id))
    settle(page)
    # A slow line: the file is made, and the browser has yet to fetch it.
    page.evaluate("() => { HTMLAnchorElement.prototype.click = function () { window.link = this; }; }")
    page.get_by_role("button", name="Download the tagged file").click()
    page.wait_for_function("window.link")
    for other in visitors * 2:
        other.goto(server.address("models", section="jobs"))
        settle(other)
    fetched = downloaded(page, lambda: page.evaluate("HTMLElement.prototype.click.call(window.link)"))
    assert "세종대왕" in fetched.decode()
